package speech_test

import (
	"slices"
	"strings"
	"testing"

	"free4chat-agent/runtime/speech"
)

func TestOnlyProseIsSpoken(t *testing.T) {
	for markdown, want := range map[string][]string{
		"# Done\n\nIt is **2.5** times\nfaster. (Really!) Yes":           {"Done", "It is 2.5 times faster.", "(Really!)", "Yes"},
		"Fixed `Split`:\n\n```go\nx := 1\n```\n\n- one\n- [x] two":       {"Fixed Split:", "one", "two"},
		"See [the docs](https://x.example) or http://localhost:80/a.":    {"See the docs or a link."},
		"Run `go test -count=1 -race -run TestEverything ./...` first.":  {"Run some code first."},
		"| a |\n|---|\n| b |\n\n![chart](c.png)\n\n---\n\n... <b>ok</b>": {"ok"},
		"构建通过了。「好！」继续":                                                   {"构建通过了。", "「好！」", "继续"},
	} {
		if got := speech.Sentences(markdown); !slices.Equal(got, want) {
			t.Errorf("Sentences(%q) = %q, want %q", markdown, got, want)
		}
	}
}

func TestLongSentenceIsCutAtAPauseAndLosesNothing(t *testing.T) {
	first, second := strings.Repeat("word ", 30)+"so,", strings.Repeat("more ", 30)+"end"
	if got, want := speech.Sentences(first+" "+second), []string{first, second}; !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
}

func TestLongReplySaysThatItIsNotReadWhole(t *testing.T) {
	got := speech.Sentences(strings.Repeat("More. ", 100))
	if len(got) != 64 || got[63] != "The rest is in the chat." {
		t.Errorf("got %d sentences, ending in %q", len(got), got[len(got)-1])
	}
}
