package workspace

import (
	"bytes"
	"io/fs"
	"testing"
)

func FuzzTextEncodesToTheSameBytes(f *testing.F) {
	for _, seed := range []string{"plain\r\n", "\xef\xbb\xbfmarked\xff", "caf\xe9 \x80\x81", "\xff\xfea\x00\x00\xd8", "\x00a\x00b\x00\n"} {
		f.Add([]byte(seed))
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		if doc, ok := decode(data); ok {
			if again, err := doc.encode(); err != nil || !bytes.Equal(again, data) {
				t.Errorf("as %s it became %q: %v", doc.charset, again, err)
			}
		}
	})
}

func FuzzIgnoreRuleIsUndoneByItsNegation(f *testing.F) {
	f.Add("**/b[![:digit:]]/**", "a/bc/d")
	f.Add(`*.o\ `, "x.o ")
	f.Fuzz(func(t *testing.T, line, path string) {
		rule, ok := parseIgnoreRule(line, "")
		if !ok || rule.negated || !fs.ValidPath(path) {
			return
		}
		negation, _ := parseIgnoreRule("!"+line, "")
		if (ignoreRules{rule, negation}).ignores(path, true) {
			t.Error("it is still ignored")
		}
	})
}
