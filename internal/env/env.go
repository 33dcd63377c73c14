// Package env reads and filters an environment that is held as NAME=value
// entries, which need not be this process's own.
package env

import (
	"maps"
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

// Keep returns the entries of the named variables. A name may end in *, which
// stands for any ending.
func Keep(environ []string, names ...string) []string {
	return slices.DeleteFunc(slices.Clone(environ), func(entry string) bool { return !named(entry, names) })
}

// Without returns the entries that Keep leaves out.
func Without(environ []string, names ...string) []string {
	return slices.DeleteFunc(slices.Clone(environ), func(entry string) bool { return named(entry, names) })
}

func named(entry string, names []string) bool {
	name, _, _ := strings.Cut(entry, "=")
	return slices.ContainsFunc(names, func(pattern string) bool {
		prefix, open := strings.CutSuffix(pattern, "*")
		return name == pattern || open && strings.HasPrefix(name, prefix)
	})
}

// List returns variables as entries, sorted by name.
func List(variables map[string]string) []string {
	var environ []string
	for _, name := range slices.Sorted(maps.Keys(variables)) {
		environ = append(environ, name+"="+variables[name])
	}
	return environ
}

// Map is the reverse of List.
func Map(environ []string) map[string]string {
	variables := map[string]string{}
	for _, entry := range environ {
		name, value, _ := strings.Cut(entry, "=")
		variables[name] = value
	}
	return variables
}
