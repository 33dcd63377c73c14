package env

import (
	"slices"
	"testing"
)

func TestTheLastEntryOfExactlyThatNameWins(t *testing.T) {
	environ := []string{"A=first", "A=x=y", "AB=other", "EMPTY="}
	if got := Get(environ, "A"); got != "x=y" {
		t.Errorf("A = %q", got)
	}
	for name, want := range map[string]bool{"EMPTY": true, "B": false} {
		if value, set := Lookup(environ, name); value != "" || set != want {
			t.Errorf("%s = %q, set %t", name, value, set)
		}
	}
}

func TestKeepAndWithoutDivideAnEnvironmentByName(t *testing.T) {
	environ := []string{"A=1", "AB=2", "LC_ALL=C", "B=LC_X"}
	if got := Keep(environ, "A", "LC_*"); !slices.Equal(got, []string{"A=1", "LC_ALL=C"}) {
		t.Errorf("Keep = %q", got)
	}
	if got := Without(environ, "A", "LC_*"); !slices.Equal(got, []string{"AB=2", "B=LC_X"}) {
		t.Errorf("Without = %q", got)
	}
}
