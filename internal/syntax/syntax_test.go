package syntax_test

import (
	"strings"
	"testing"

	"github.com/alecthomas/chroma/v3"

	"free4chat-agent/internal/syntax"
)

func TestLanguageIsFoundByItsNameOrAFiles(t *testing.T) {
	for name, want := range map[string]string{"go": "func", "cmd/main.go": "func", "": "", "no such language": ""} {
		got := ""
		syntax.Find(name).Lex("func f() {}", func(_ chroma.TokenType, text string) bool {
			got += text
			return false
		})
		if got != want {
			t.Errorf("%q: the first token is %q, want %q", name, got, want)
		}
	}
}

func FuzzTokensSpellTheStartOfTheSource(f *testing.F) {
	f.Add("go", "a := 1 // no last line end")
	f.Add("python", "s = '\xff'\r\nprint(s)\r")
	f.Fuzz(func(t *testing.T, language, source string) {
		var read strings.Builder
		syntax.Find(language).Lex(source, func(_ chroma.TokenType, text string) bool {
			read.WriteString(text)
			return true
		})
		if !strings.HasPrefix(source, read.String()) {
			t.Errorf("%q was read as %q", source, &read)
		}
	})
}
