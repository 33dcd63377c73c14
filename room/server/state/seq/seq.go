// Package seq adds to package slices what all parts of a Room need.
package seq

import "slices"

// Find returns the first element that matches, or the zero value.
func Find[T any](list []T, match func(T) bool) (found T) {
	if i := slices.IndexFunc(list, match); i >= 0 {
		return list[i]
	}
	return found
}

// Without removes an element, in place.
func Without[T comparable](list []T, gone T) []T {
	return slices.DeleteFunc(list, func(v T) bool { return v == gone })
}
