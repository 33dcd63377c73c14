// Package env reads an environment that is held as NAME=value entries, which
// need not be this process's own.
package env

import (
	"slices"
	"strings"
)

// Lookup finds a variable. Of two entries the later wins, as in os/exec.
func Lookup(environ []string, name string) (value string, set bool) {
	for _, entry := range slices.Backward(environ) {
		if value, set = strings.CutPrefix(entry, name+"="); set {
			return value, true
		}
	}
	return "", false
}

// Get is Lookup for a caller to whom unset and empty are the same.
func Get(environ []string, name string) string {
	value, _ := Lookup(environ, name)
	return value
}
