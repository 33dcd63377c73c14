// Package bounds holds the limits of a form's field, which a Harness sets and
// both the Room and the Runtime hold an answer to.
package bounds

import (
	"strconv"
	"strings"
	"unicode/utf8"
)

// Range limits a number, the characters of a text, or how many choices are made.
// Both ends are included, and nil leaves one open.
type Range struct {
	Min *float64 `json:"min,omitempty"`
	Max *float64 `json:"max,omitempty"`
}

// Admits reports whether the values of a field are within r. kind is the field's
// type, and the values are at least one and valid for it.
func (r Range) Admits(kind string, values []string) bool {
	var n float64
	switch kind {
	case "text":
		n = float64(utf8.RuneCountInString(values[0]))
	case "choices":
		n = float64(len(values))
	case "number", "integer":
		n, _ = strconv.ParseFloat(strings.TrimSpace(values[0]), 64)
	default:
		return true
	}
	return (r.Min == nil || n >= *r.Min) && (r.Max == nil || n <= *r.Max)
}

// Words completes "must be", as in "at most 80 characters". It is empty if r is open.
func (r Range) Words(kind string) string {
	unit := map[string]string{"text": " characters", "choices": " of the choices"}[kind]
	spell := func(n *float64) string { return strconv.FormatFloat(*n, 'f', -1, 64) }
	switch {
	case r.Min != nil && r.Max != nil:
		return spell(r.Min) + " to " + spell(r.Max) + unit
	case r.Min != nil:
		return "at least " + spell(r.Min) + unit
	case r.Max != nil:
		return "at most " + spell(r.Max) + unit
	}
	return ""
}
