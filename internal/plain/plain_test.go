package plain_test

import (
	"testing"

	"free4chat-agent/internal/plain"
)

func TestControlCharactersAreSpelledOut(t *testing.T) {
	const hostile = "a\x1b[2J\u009b\u202e\r\n\tb\xff"
	if got, want := plain.Line(hostile), `a\x1b[2J\x9b\u202e\r\n\tb`+"\ufffd"; got != want {
		t.Errorf("Line = %q, want %q", got, want)
	}
	if got, want := plain.Text(hostile), `a\x1b[2J\x9b\u202e\r`+"\n\tb\ufffd"; got != want {
		t.Errorf("Text = %q, want %q", got, want)
	}
}

func TestCutCountsCharacters(t *testing.T) {
	for n, want := range []string{"", "…", "日…", "日本語", "日本語"} {
		if got := plain.Cut("日本語", n); got != want {
			t.Errorf("Cut(%d) = %q, want %q", n, got, want)
		}
	}
}

func TestShellQuotesOnlyWhatAShellWouldReadDifferently(t *testing.T) {
	if got, want := plain.Shell("go", "./...", "", "it's", "$HOME", "a b"), `go ./... '' 'it'\''s' '$HOME' 'a b'`; got != want {
		t.Errorf("got %s, want %s", got, want)
	}
}
