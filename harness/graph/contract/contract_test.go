package contract

import "testing"

func TestRequestSetsTheKindAndOnlyNarrows(t *testing.T) {
	var (
		direct    = Contract{Kind: DirectAnswer}
		change    = Contract{Kind: Change, Writes: true, Commands: true}
		docs      = Contract{Kind: Change, Writes: true, Commands: true, Docs: true}
		verify    = Contract{Kind: Verification, Writes: true, Commands: true}
		open      = Contract{Kind: Question, Writes: true, Commands: true}
		lookOnly  = Contract{Kind: Question}
		checkOnly = Contract{Kind: Verification, Commands: true}
	)
	for request, want := range map[string]Contract{
		"":                 direct,
		"Hello there!":     direct,
		"thanks a lot":     direct,
		"What can you do?": direct,

		"hi, fix the failing test":                      change,
		"Could you please FIX the parser":               change,
		"fix it, but don't change the signature":        change,
		"fix the parser and don't change anything else": change,
		"fix it. Don't edit anything, except parser.go": change,
		"explain the bug and then fix it":               change,
		"run the tests, fix what fails":                 change,
		"fix the crash in read-only mode":               change,
		"Make Reverse work for any text.":               change,
		"can you make the field read-only?":             change,
		"make test pass":                                change,
		"update the README and the parser code":         change,
		"update the README":                             docs,
		"polish docs/intro.md":                          docs,

		"run the tests":             verify,
		"build a parser":            verify,
		"check that the tests pass": verify,

		"the button should be blue":              open,
		"make sure that I understand the parser": open,
		"make a short list of the routes":        open,
		"make that answer shorter":               open,
		"make race prints a warning":             open,
		"修复失败的测试":                                open,
		"explain how to add a provider":          open,
		"what does store.update do?":             open,
		"check whether it logs":                  open,
		"is update.go used?":                     open,
		"speed it up; don't change the ui":       open,

		"explain the parser, don’t change anything":      lookOnly,
		"Read-only: how would you fix the parser?":       lookOnly,
		"how would you fix it? Do not modify any files.": lookOnly,
		"review this without making changes":             lookOnly,
		"suggest a fix but do not edit":                  lookOnly,
		"don't change anything, just run the tests":      checkOnly,
	} {
		got := For(request)
		want.Asks = got.Asks
		if got != want {
			t.Errorf("For(%q) = %+v, want %+v", request, got, want)
		}
	}
}

func TestPoliteOrderIsNotAQuestion(t *testing.T) {
	for request, want := range map[string]bool{
		"explain the parser": true, "is it blue?": true, "make it blue": false, "Can you make it blue?": false,
	} {
		if got := For(request).Asks; got != want {
			t.Errorf("For(%q).Asks = %v", request, got)
		}
	}
}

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
