package web_test

import (
	"testing"

	"free4chat-agent/internal/browsertest"
	"free4chat-agent/room"
)

func TestDraftsGrowInPlaceAndFollowTheirAgents(t *testing.T) {
	t.Parallel()
	s := newStage(t)
	one, two := s.agent("One", proto), s.agent("Two", proto)
	p := browsertest.Start(t).Join(s.OwnerURL, "Ada")
	p.Visit("Room chat")
	write := func(a *agent, text, tool string) {
		s.must(a.PublishProgress(t.Context(), room.Progress{ScopeID: room.RoomScope, TurnSequence: 1, Text: text, Tool: tool}))
	}
	want := func(html ...string) {
		t.Helper()
		p.Wait("the drafts", `want => JSON.stringify([...document.querySelectorAll(".turn .md")].map(e => e.innerHTML.trim())) === JSON.stringify(want)`, html)
	}
	write(two, "Tea 🍵 is **re", "")
	want("<p>Tea 🍵 is **re</p>")
	write(two, "Tea 🍶 is **ready**", "")
	want("<p>Tea 🍶 is <strong>ready</strong></p>")
	write(one, "First", "")
	write(two, "Tea 🍶 is **ready** <now>", "pour")
	want("<p>First</p>", "<p>Tea 🍶 is <strong>ready</strong> &lt;now&gt;</p>")

	p.Visit("Inbox")
	write(two, "Cold", "pour")
	p.Visit("Room chat")
	want("<p>First</p>", "<p>Cold</p>")
	write(one, "", "")
	want("<p>Cold</p>")
	p.Reload()
	write(two, "Cold again", "pour")
	want("<p>Cold again</p>")
}
