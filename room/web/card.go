package web

import (
	"cmp"
	"maps"
	"slices"
	"strconv"
	"strings"

	"free4chat-agent/internal/plain"
	"free4chat-agent/room"
	"free4chat-agent/room/web/markup"
)

// cardID tells cards apart: an approval and a question may share a request id.
type cardID struct {
	question  bool
	requestID string
}

// cardOf returns the card that an event is a step of, and which step.
func cardOf(e *room.Event) (cardID, room.CardKind) {
	switch {
	case e.Permission != nil:
		return cardID{false, e.Permission.RequestID}, e.Permission.Kind
	case e.Question != nil:
		return cardID{true, e.Question.RequestID}, e.Question.Kind
	}
	return cardID{}, ""
}

// outcomesOf returns the event that closed each card.
func outcomesOf(events []room.Event) map[cardID]*room.Event {
	outcomes := map[cardID]*room.Event{}
	for i := range events {
		if id, kind := cardOf(&events[i]); kind != "" && kind != room.CardRequested {
			outcomes[id] = &events[i]
		}
	}
	return outcomes
}

// card is an approval or a question, with what became of it.
type card struct {
	entry
	cardState
	Outcome *room.Event // nil while it is open, or if that event is not kept
	earlier []room.Event
}

// cardState is all that can change about a card.
type cardState struct {
	Open bool
	// Blocked says why this person cannot settle the open card.
	Blocked  string
	CanWrite bool
	settled  bool
}

func (s *screen) card(request, outcome *room.Event, earlier []room.Event) block {
	c := card{entry: entry{Event: request, screen: s}, Outcome: outcome, earlier: earlier}
	i := slices.IndexFunc(s.Waiting, func(w waiting) bool { return w.sequence == request.Sequence })
	c.cardState = cardState{Open: i >= 0, CanWrite: s.CanWrite(), settled: outcome != nil}
	template, who := "approval", "an approver to decide"
	if request.Question != nil {
		template, who = "question", "someone to answer"
	}
	switch {
	case !c.Open:
	case !s.Waiting[i].Yours:
		c.Blocked = "Waiting for " + who + "."
	case s.agent(request.Participant.ID) == nil:
		c.Blocked = "The Agent is not connected. This can be settled once it is back."
	}
	return block{key: eventKey(request.Sequence), template: template, data: c, stamp: c.cardState}
}

// AskAgain returns the frame that has the Agent repeat an expired card.
func (c card) AskAgain() (string, error) {
	return frame(room.FrameChat, "taskRequestId", c.screen.Place.Task, "targets", []string{c.Participant.ID},
		"clientKey", "again:"+eventKey(c.Sequence), "text", "Your last request expired before anyone saw it. Please ask again.")
}

// Title returns the card's title, unless it is only the command that the card
// shows anyway, or the start of it.
func (c card) Title() string {
	title, review := c.Permission.ToolCall.Title, c.Permission.Review
	if review == nil || review.Command == nil {
		return title
	}
	start := strings.Trim(strings.TrimPrefix(title, "Run "), "`… ")
	if strings.HasPrefix(plain.Line(review.Command.Line), start) {
		return ""
	}
	return title
}

// Summary returns the card's summary, unless it only counts the lines or
// repeats the command that the card shows anyway.
func (c card) Summary() string {
	summary, review := c.Permission.ToolCall.Summary, c.Permission.Review
	if review != nil && (review.Command != nil && summary == review.Command.Line ||
		len(review.Files) > 0 && strings.Trim(summary, "+-− 0123456789") == "") {
		return ""
	}
	return summary
}

// Details returns the card's details, less those that its Review repeats.
func (c card) Details() map[string]string {
	details, review := maps.Clone(c.Permission.ToolCall.Details), cmp.Or(c.Permission.Review, &room.Review{})
	maps.DeleteFunc(details, func(_, value string) bool {
		return review.Command != nil && (value == review.Command.Line || value == review.Command.Cwd) ||
			slices.ContainsFunc(review.Files, func(f room.FileChange) bool { return f.Path == value })
	})
	return details
}

// Ask completes "the Agent asks to".
func (c card) Ask() string {
	call, review := c.Permission.ToolCall, cmp.Or(c.Permission.Review, &room.Review{})
	if review.Command != nil {
		switch review.Command.Purpose {
		case "baseline":
			return "run a baseline check, before any change"
		case "verify":
			return "run a check that verifies its change"
		}
		return "run a command"
	}
	if len(review.Files) > 1 {
		return "change " + count(len(review.Files), "file")
	}
	return cmp.Or(map[string]string{
		"edit": "change a file", "delete": "delete a file", "move": "move a file", "read": "read a file",
		"execute": "run a command", "fetch": "reach the network", "search": "search", "switch_mode": "change its mode",
	}[call.Kind], "use a tool")
}

// Icon names the picture for the kind of action.
func (c card) Icon() string {
	return cmp.Or(map[string]string{"edit": "diff", "delete": "diff", "move": "diff", "execute": "terminal"}[c.Permission.ToolCall.Kind], "shield")
}

// Source is where a page fetches the diff of a closed card.
func (e entry) Source() string { return e.APIPath() + "/reviews/" + strconv.FormatInt(e.Sequence, 10) }

// HasDiff reports whether the card has a diff or an attached text to review.
func (c card) HasDiff() bool {
	review := c.Permission.Review
	return review != nil && len(review.Files) > 0 || len(attachedTo(c.Event, c.earlier)) > 0
}

// Diff renders what HasDiff reports.
func (c card) Diff() review {
	return reviewOf(c.screen.human, c.Event, c.earlier).rendered(c.Source(), markup.Prompt)
}

// choice is an option as a button.
type choice struct {
	room.Option
	Allows, Rejects bool
	// Key is "allow" or "reject" on the one option that the shortcut picks.
	Key string
}

func choiceOf(o room.Option) choice {
	o.Standing = o.Standing || o.Kind == room.AllowAlways
	return choice{
		Option:  o,
		Allows:  o.Kind == room.AllowOnce || o.Kind == room.AllowAlways,
		Rejects: o.Kind == room.RejectOnce || o.Kind == room.RejectAlways,
	}
}

// Choices returns the options in the Harness's order. A shortcut never makes a
// standing grant, nor chooses between two options of a kind.
func (c card) Choices() []choice {
	once := map[string]int{}
	for _, o := range c.Permission.Options {
		once[o.Kind]++
	}
	var choices []choice
	for _, o := range c.Permission.Options {
		ch := choiceOf(o)
		if once[o.Kind] == 1 && !ch.Standing {
			ch.Key = map[string]string{room.AllowOnce: "allow", room.RejectOnce: "reject"}[o.Kind]
		}
		choices = append(choices, ch)
	}
	return choices
}

// verdict is how a card closed.
type verdict struct {
	Yours bool   // this person gave it
	State string // "allowed", "rejected", "changes", "answered", "skipped", "chosen", "expired", "withdrawn" or "closed"
	Words string
	By    string
	Note  string
	// Standing marks a grant that outlasts the action.
	Standing bool
}

// Verdict tells how the card closed, or has the State "open".
func (c card) Verdict() verdict {
	if c.Open {
		return verdict{State: "open"}
	}
	if c.Outcome == nil {
		return verdict{State: "closed", Words: "Closed"}
	}
	p, q := cmp.Or(c.Outcome.Permission, &room.Permission{}), cmp.Or(c.Outcome.Question, &room.Question{})
	var v verdict
	if by := c.Outcome.Participant; by.Kind == room.Human {
		v.By, v.Yours = by.Name, by.ID == c.screen.You.ID
	}
	switch _, kind := cardOf(c.Outcome); {
	case kind == room.CardExpired:
		v.State, v.Words = "expired", "Expired with no answer"
	case kind == room.CardWithdrawn:
		v.State, v.Words, v.Note = "withdrawn", "Withdrawn", cmp.Or(p.Reason, q.Reason)
	case q.Skipped:
		v.State, v.Words = "skipped", "Skipped"
	case c.Question != nil:
		v.State, v.Words = "answered", "Answered"
	case p.ChangesRequested:
		v.State, v.Words = "changes", "Changes requested"
	default:
		v.describe(c.Permission.Options, p.SelectedOptionID)
	}
	return v
}

// describe goes by the chosen option's kind. Its name is the Harness's to
// choose, so it is only quoted.
func (v *verdict) describe(options []room.Option, id string) {
	v.State, v.Words = "chosen", "Decided"
	i := slices.IndexFunc(options, func(o room.Option) bool { return o.OptionID == id })
	if i < 0 {
		return
	}
	chosen := choiceOf(options[i])
	switch {
	case chosen.Allows:
		v.State, v.Words = "allowed", "Allowed"
	case chosen.Rejects:
		v.State, v.Words = "rejected", "Rejected"
	}
	v.Standing = chosen.Standing
	if name := strings.ToLower(chosen.Name); !slices.Contains([]string{"allow", "allow once", "reject", "reject once"}, name) {
		v.Note = "“" + chosen.Name + "”"
	}
}

// ChoicesOf returns what a field of radio buttons or check boxes offers.
func (card) ChoicesOf(f room.Field) []room.Choice {
	if f.Type == room.FieldBoolean {
		return []room.Choice{{Value: "true", Label: "Yes"}, {Value: "false", Label: "No"}}
	}
	return f.Choices
}

// answer is what a person gave for one field.
type answer struct{ Label, Value string }

// Answers returns a closed question's answers in the order of its fields.
func (c card) Answers() []answer {
	if c.Outcome == nil {
		return nil
	}
	var answers []answer
	for _, f := range c.Question.Fields {
		values, choices := slices.Clone(c.Outcome.Question.Answers[f.ID]), c.ChoicesOf(f)
		for i, value := range values {
			if j := slices.IndexFunc(choices, func(c room.Choice) bool { return c.Value == value }); j >= 0 {
				values[i] = cmp.Or(choices[j].Label, value)
			}
		}
		if len(values) > 0 {
			answers = append(answers, answer{cmp.Or(f.Label, f.ID), strings.Join(values, ", ")})
		}
	}
	return answers
}
