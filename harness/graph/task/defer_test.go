package task

import "testing"

func TestOnlyAPlainRefusalOfChecksDefersThem(t *testing.T) {
	const checks = "pytest is missing. Shall I install it and run the tests?"
	for _, c := range []struct {
		question, answer string
		want             bool
	}{
		{checks, "don't run it", true},
		{checks, "Skip the tests.", true},
		{checks, "I’ll verify it myself", true},
		{checks, "No, don't run it, I'll do it", true},
		{checks, "yes", false},
		{checks, "don't skip the tests", false},
		{checks, "skip the tests and rename the function", false},
		{checks, "don't install it, run the tests", false},
		{"Which colour?", "skip it", false},
	} {
		if got := Defers(c.question, c.answer); got != c.want {
			t.Errorf("Defers(%q, %q) = %v, want %v", c.question, c.answer, got, c.want)
		}
	}
}
