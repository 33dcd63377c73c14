package web

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"
	"unicode/utf8"
)

func FuzzASpliceMakesOneTextOfAnother(f *testing.F) {
	f.Add("<p>é</p>", "<p>è</p>")
	f.Add("aéb", "aũb") // the same last byte
	f.Add("aaa", "aa")
	f.Add(strings.Repeat("ab", 300), strings.Repeat("ab", 301))
	f.Fuzz(func(t *testing.T, before, after string) {
		before, after = strings.ToValidUTF8(before, ""), strings.ToValidUTF8(after, "")
		s := spliceOf(before, after)
		if got := before[:s[0].(int)] + s[2].(string) + before[len(before)-s[1].(int):]; got != after || !utf8.ValidString(s[2].(string)) {
			t.Errorf("%v gives %q", s, got)
		}
	})
}

func TestADraftCostsAPageAFewTimesItsSize(t *testing.T) {
	var reply string
	for i := 0; len(reply) < 10_000; i++ {
		reply += fmt.Sprintf("Step %d reads the `callers`, and finds that none of them depends on the **last** field.\n\n- Keep it.\n- Test it.\n\n", i)
	}
	var page drafts
	sent := 0
	for n := 16; n < len(reply); n += 16 {
		data, _ := json.Marshal(words{page.update([]string{reply[:n]})})
		sent += len(data)
	}
	if sent > 7*len(reply) {
		t.Errorf("a reply of %d bytes took %d", len(reply), sent)
	}
}
