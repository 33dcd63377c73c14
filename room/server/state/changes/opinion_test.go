package changes

import (
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"free4chat-agent/room"
)

func TestAReplyBecomesCommentsAndNoneOfItIsLost(t *testing.T) {
	c := new(Change)
	c.Report = &room.ChangeReport{Files: []room.ChangeFile{{Path: "src/cart.go"}, {Path: "read me.md"}}}
	got := c.Findings("I read it.\r\n\r\nsrc/cart.go:3: Plain.\r\n" +
		"- **`cart.go:12-14`** — Marked up,\n  over two lines.\n\n```go\nsrc/cart.go:9: no finding\n\nx := 1\n```\n" +
		"2. read me.md:1\n\nOn the next line.\n\nother.go:4: Not in the Change.\n\nSound overall.")
	for i := range got {
		got[i].Text = strings.Join(strings.Fields(got[i].Text), " ")
	}
	want := []room.Comment{
		{Path: "src/cart.go", Line: 3, Text: "Plain."},
		{Path: "src/cart.go", Line: 12, Text: "Marked up, over two lines. ```go src/cart.go:9: no finding x := 1 ```"},
		{Path: "read me.md", Line: 1, Text: "On the next line."},
		{Text: "I read it. other.go:4: Not in the Change. Sound overall."},
	}
	if diff := cmp.Diff(want, got); diff != "" {
		t.Errorf("(-want +got)\n%s", diff)
	}
}
