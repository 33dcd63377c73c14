package env

import "testing"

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
