package agentdir

import (
	"strings"
	"testing"
)

func FuzzWordsLoseOnlyQuotesAndSpaces(f *testing.F) {
	f.Add(`a "b 'c" 'd`)
	f.Fuzz(func(t *testing.T, input string) {
		input = strings.TrimSpace(strings.ToValidUTF8(input, ""))
		bare := strings.NewReplacer(`"`, "", "'", "", " ", "", "\t", "").Replace
		if words := splitWords(input); bare(strings.Join(words, "")) != bare(input) {
			t.Errorf("it became %q", words)
		}
	})
}
