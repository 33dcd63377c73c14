package browsertest

// The methods of this file are what a person does in a Room.

// OpenCard selects the cards that wait for a decision or an answer.
const OpenCard = `.card[data-state="open"]`

// Join opens a Room's link in a new page and enters under a name.
func (b *Browser) Join(link, name string) *Page {
	b.tb.Helper()
	p := b.NewPage()
	p.Join(link, name)
	return p
}

// Join opens a Room's link and enters under a name.
func (p *Page) Join(link, name string) {
	p.tb.Helper()
	p.Open(link)
	p.Type("#join input", name)
	p.Click("#join button", "")
	p.See(`[data-link="online"] #app`, "")
}

// Visit follows the sidebar's link that contains text: "New Task", "Inbox",
// "Room chat" or a part of a Task's title.
func (p *Page) Visit(text string) {
	p.tb.Helper()
	p.openSidebar()
	p.Click("#sidebar a", text)
	p.Wait("the view "+text, `text => document.querySelector("#sidebar [aria-current]")?.textContent.includes(text)`, text)
}

// OpenPeople opens the dialog of people and invites.
func (p *Page) OpenPeople() {
	p.tb.Helper()
	p.openSidebar()
	p.Click(`[data-open="people-dialog"]`, "")
}

func (p *Page) openSidebar() {
	p.tb.Helper()
	if p.Count("#drawer", "") > 0 {
		p.Click("#drawer", "")
	}
}

// StartTask gives the first Agent a Task, and ends up in it.
func (p *Page) StartTask(text string) {
	p.tb.Helper()
	p.Visit("New Task")
	p.Say(text)
	p.See("#task-state", "")
}

// StartSuggestedTask starts the Task that the Agent suggests, and ends up in it.
func (p *Page) StartSuggestedTask() {
	p.tb.Helper()
	p.Visit("New Task")
	p.Click(".suggested", "")
	p.See("#task-state", "")
}

// Say sends a message at the current place.
func (p *Page) Say(text string) {
	p.tb.Helper()
	p.Type("#message", text)
	p.Click("#send", "")
	p.Wait("the message box to empty", `() => document.querySelector("#message").value === ""`)
}

// Approval waits for an open approval card that contains text, and returns all
// of its text.
func (p *Page) Approval(text string) string {
	p.tb.Helper()
	return p.See(OpenCard+".approval", text)
}

// Changes returns the changed lines of the open card, each led by + or -.
func (p *Page) Changes() []string {
	p.tb.Helper()
	p.See(OpenCard+" .rows", "")
	return Eval[[]string](p, `card => [...document.querySelectorAll(card + " .row > :is(ins, del)")]
		.map(line => (line.matches("ins") ? "+" : "-") + line.textContent)`, OpenCard)
}

// Allow allows the open approval once, and waits until the card says so.
func (p *Page) Allow() {
	p.tb.Helper()
	p.settle(`[data-decide="allow_once"]`, "allowed")
}

// Reject rejects the open approval, and waits until the card says so.
func (p *Page) Reject() {
	p.tb.Helper()
	p.settle(`[data-decide="reject_once"]`, "rejected")
}

// Comment writes a comment on the open card's line that contains line.
func (p *Page) Comment(line, text string) {
	p.tb.Helper()
	p.Click(OpenCard+" .row", line)
	p.Type(".comment textarea:focus", text)
}

// RequestChanges sends the open card's comments, and waits until it says so.
func (p *Page) RequestChanges() {
	p.tb.Helper()
	p.settle(`[data-decide="changes"]`, "changes")
}

// Answer waits for a question that contains question, and answers it.
func (p *Page) Answer(question, answer string) {
	p.tb.Helper()
	p.See(OpenCard+".question", question)
	p.Type(OpenCard+".question textarea", answer)
	p.settle("form button.primary", "answered")
}

func (p *Page) settle(button, state string) {
	p.tb.Helper()
	key := await[string](p, "an open card with "+button,
		`selector => document.querySelector(selector)?.closest(".card").dataset.key ?? null`, OpenCard+" "+button)
	card := `.card[data-key="` + key + `"]`
	p.Click(card+" "+button, "")
	p.See(card+`[data-state="`+state+`"]:not([data-busy])`, "")
}

// WaitTask waits until the current Task shows a state, such as "completed".
func (p *Page) WaitTask(state string) {
	p.tb.Helper()
	p.See(`#task-state[data-state="`+state+`"]`, "")
}

// Read waits until the conversation contains text, and returns all of it.
func (p *Page) Read(text string) string {
	p.tb.Helper()
	return p.See("#feed", text)
}

// Summary waits for the Runtime's summary card that contains text, and returns
// its text: the verification line, then each file as in "calc.go +1 −1".
func (p *Page) Summary(text string) string {
	p.tb.Helper()
	return p.See(".report", text)
}
