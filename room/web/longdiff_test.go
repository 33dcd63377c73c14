package web_test

import (
	"fmt"
	"strings"
	"testing"

	"free4chat-agent/room"
)

// longCard returns a card whose diff has n rows of Go, half of them changed.
func longCard(n int) room.PermissionRequest {
	var before strings.Builder
	for i := range n / 4 {
		fmt.Fprintf(&before, "func step%[1]d(ctx context.Context) error { // step %[1]d\n\treturn run(ctx, \"old\", %[1]d)\n}\n", i)
	}
	return edit("Rename everything", change("big.go", before.String(), strings.ReplaceAll(before.String(), "old", "new")))
}

// The diff takes longer to colour than a reader is kept waiting. The colour
// that follows has a budget of time too, so no other browser runs meanwhile.
func TestALongDiffGainsItsColour(t *testing.T) {
	p, a, task := working(t)
	a.proposes(task, longCard(2400))
	p.Wait("colour in the first new line", `() => document.querySelector(".row ins .k")`)
}

func TestACommentOnALineNotYetFetchedIsKeptAndSent(t *testing.T) {
	t.Parallel()
	p, a, task := working(t)
	a.proposes(task, longCard(6000))
	goTo := func(part string) {
		p.Wait("the part", `part => (document.querySelector(part)?.scrollIntoView(), document.querySelector(part + " .row"))`, part)
	}
	goTo(".part:last-child")
	p.Comment(`"new", 1499)`, "About the end")
	goTo(".part:first-child")
	p.Reload()
	goTo(".part:first-child")
	p.Comment(`"new", 0)`, "About the start")
	goTo(".part:last-child")
	p.See(".part:last-child .comment", "")
	p.RequestChanges()
	if text := a.hears("About the start").Text; strings.Count(text, "About the end") != 1 {
		t.Errorf("the Agent heard %q", text)
	}
}

func TestALongDiffIsWhole(t *testing.T) {
	t.Parallel()
	p, a, task := working(t)
	a.proposes(task, longCard(5000))
	p.Wait("every part", `() => {
		const next = document.querySelector(".part:not(:has(.row))");
		return !(next?.scrollIntoView(), next) && document.querySelector(".row");
	}`)
	if got := len(p.Changes()); got != 2500 {
		t.Errorf("the card has %d changed lines", got)
	}
	p.Comment(`"new", 1249`, "The last one.")
	p.RequestChanges()
	a.hears("big.go:3749")
}
