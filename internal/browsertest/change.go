package browsertest

// OpenChange goes from a conversation to the review page of its last Change.
func (p *Page) OpenChange() {
	p.tb.Helper()
	p.Click(".change-card a", "")
	p.See("#change", "")
}

// WaitChange waits until the review page shows a state, such as "applied".
func (p *Page) WaitChange(state string) {
	p.tb.Helper()
	p.See(`#change-state[data-state="`+state+`"]`, "")
}

// CommentOnChange starts a thread on the last line that contains line, in a
// Change that is small enough to be loaded whole.
func (p *Page) CommentOnChange(line, text string) {
	p.tb.Helper()
	p.Gone(".part:empty, .part > .loading") // rows that arrive move the others
	p.Click(".part .row", line)
	p.Type(".comment textarea:focus", text)
	p.Click(".comment:focus-within .primary", "Comment")
	p.See(".thread", text)
	p.Gone(".comment[data-busy]")
}

// Choose presses the review's button that contains label, such as "Apply".
// "Commit" and "Request changes" only open their dialogs.
func (p *Page) Choose(label string) {
	p.tb.Helper()
	p.Click(".decision:not([data-arming]) button", label)
}

// RequestRevision sends the Agent a note, with the review's unresolved threads.
func (p *Page) RequestRevision(note string) {
	p.tb.Helper()
	p.Choose("Request changes")
	p.Type("#revise-dialog textarea", note)
	p.Click("#revise-dialog form button", "Send")
	p.Gone("#revise-dialog")
}

// WaitChecked waits in a conversation until a revision of its Change has passed
// its checks. With no sandbox, it allows them to run.
func (p *Page) WaitChecked(revision int) {
	p.tb.Helper()
	for await[bool](p, "the checks to pass", `(card, revision) => {
		const text = document.querySelector(".change-card[data-ready]")?.textContent ?? "";
		if (/checks? passed/.test(text) && (revision === 1 || text.includes("revision " + revision))) return false;
		return document.querySelector(card) ? true : null;
	}`, OpenCard+".approval", revision) {
		p.Allow()
	}
}
