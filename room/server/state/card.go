package state

import (
	"cmp"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	"free4chat-agent/room"
	"free4chat-agent/room/server/state/seq"
)

// card is an open approval or question. Exactly one of the two is set.
type card struct {
	room.Card
	agent    *seat
	approval *room.Approval
	question *room.OpenQuestion
	content  digest // tells a retry from another request with the same id
	size     int
}

// noun is the word that the card's error codes are built from.
func (c *card) noun() room.Code {
	if c.question != nil {
		return "question"
	}
	return "permission"
}

// event returns a step in the card's life, for the caller to complete.
func (c *card) event(kind room.CardKind) room.Event {
	event := room.Event{Type: room.TypeAction, Targets: []string{c.agent.ID}}
	if q := c.question; q != nil {
		event.ActionType = room.ActionQuestion
		event.Question = &room.Question{RequestID: c.RequestID, Kind: kind, AgentParticipantID: c.agent.ID, CreatedAt: c.CreatedAt, ExpiresAt: c.ExpiresAt}
		if kind == room.CardRequested {
			event.Question.Text, event.Question.Fields = q.Text, q.Fields
		}
		return event
	}
	event.ActionType = room.ActionPermission
	event.Permission = &room.Permission{RequestID: c.RequestID, Kind: kind, AgentParticipantID: c.agent.ID, CreatedAt: c.CreatedAt, ExpiresAt: c.ExpiresAt}
	if a := c.approval; kind == room.CardRequested {
		event.Permission.ToolCall, event.Permission.Options, event.Permission.Review = &a.ToolCall, a.Options, a.Review
	}
	return event
}

func (r *Room) card(id string) *card {
	return seq.Find(r.cards, func(c *card) bool { return c.RequestID == id })
}

// RequestPermission posts an approval card.
func (a Agent) RequestPermission(p room.PermissionRequest) (room.Posted, error) {
	if err := p.Clean(a.extensions); err != nil {
		return room.Posted{}, err
	}
	approval := &room.Approval{ToolCall: p.ToolCall, Options: p.Options, Review: p.Review, Command: p.ToolCall.Details["command"]}
	if review := p.Review; review != nil {
		var diff strings.Builder
		for _, f := range review.Files {
			diff.WriteString(f.Diff)
		}
		approval.Diff = diff.String()
		if review.Command != nil {
			approval.Command = review.Command.Line
		}
	}
	c := &card{approval: approval, Card: room.Card{RequestID: p.RequestID, TaskRequestID: p.TaskRequestID}}
	return a.postCard(c, p.ExpiresInMs, []any{p.ToolCall, p.Options, p.Review})
}

// Ask posts a question card.
func (a Agent) Ask(q room.QuestionRequest) (room.Posted, error) {
	if err := cmp.Or(a.need(room.ExtQuestions), q.Clean()); err != nil {
		return room.Posted{}, err
	}
	question := &room.OpenQuestion{Text: q.Text, Fields: q.Fields, Suggestions: []string{}}
	for _, choice := range q.Fields[0].Choices {
		question.Suggestions = append(question.Suggestions, choice.Value)
	}
	c := &card{question: question, Card: room.Card{RequestID: q.RequestID, TaskRequestID: q.TaskRequestID}}
	return a.postCard(c, q.ExpiresInMs, []any{q.Text, q.Fields})
}

func (a Agent) postCard(c *card, lifetime int64, content any) (room.Posted, error) {
	r := a.r
	if _, err := a.ownTask(c.TaskRequestID, c.noun()+"_task_participant_mismatch"); err != nil {
		return room.Posted{}, err
	}
	encoded, _ := json.Marshal(content) // plain data
	c.agent, c.Agent, c.content, c.size = a.seat, a.Author, sha256.Sum256(encoded), len(encoded)
	c.CreatedAt, c.ExpiresAt = r.now, r.now+lifetime

	first := r.card(c.RequestID)
	_, closed := r.closed.get(c.RequestID)
	switch {
	case closed:
		return room.Posted{}, room.Refuse(c.noun()+"_request_closed", "That card is closed. Post another under a new id.")
	case first != nil && (first.agent != c.agent || first.TaskRequestID != c.TaskRequestID || first.content != c.content):
		return room.Posted{}, room.Refuse(c.noun()+"_request_conflict", "Another card has that id.")
	case first != nil:
		c = first
	case len(r.cards) >= room.MaxPendingRequests:
		return room.Posted{}, room.Refuse("too_many_pending_permissions", "This Room has %d open cards, which is the limit.", room.MaxPendingRequests)
	case !r.retention().fitsCard(c):
		return room.Posted{}, room.CodeOverBudget.Because("The Room's open cards leave no space for this one.")
	default:
		r.cards = append(r.cards, c)
	}
	if r.log.at(c.Sequence) == nil { // new, or evicted while it was open
		c.Sequence = a.postFor(a.ID, c.TaskRequestID, c.event(room.CardRequested))
	}
	switch {
	case first != nil:
	case c.question != nil:
		r.alert(room.NeedQuestion, a.seat, c.question.Text, c.TaskRequestID, c.Sequence)
	default:
		r.alert(room.NeedApproval, a.seat, c.approval.Title, c.TaskRequestID, c.Sequence)
	}
	a.renew()
	return room.Posted{RequestID: c.RequestID, Sequence: c.Sequence, ExpiresAt: c.ExpiresAt, Duplicate: first != nil}, nil
}

// Withdraw closes one of the Agent's own cards, if it is open. One that has yet
// to arrive, because the network held it up, will be refused.
func (a Agent) Withdraw(w room.Withdrawal) error {
	if !a.extensions.Has(room.ExtQuestions) {
		if err := a.need(room.ExtReview); err != nil {
			return err
		}
	}
	_, closed := a.r.closed.get(w.RequestID)
	switch c := a.r.card(w.RequestID); {
	case c != nil && c.agent == a.seat:
		a.r.endCard(c, room.CardWithdrawn, room.Cut(w.Reason, room.MaxCardSummary))
	case c == nil && !closed && room.IsRequestID(w.RequestID):
		a.r.closed.put(w.RequestID, outcomeWithdrawn)
	}
	return nil
}

func (s *seat) endCards(kind room.CardKind, reason string) {
	for _, c := range slices.Clone(s.r.cards) {
		if c.agent == s {
			s.r.endCard(c, kind, reason)
		}
	}
}

// outcomeExpired marks a closed card that ran out; others have a sentence.
const (
	outcomeExpired   = ""
	outcomeWithdrawn = "The Agent withdrew this card."
)

// endCard closes a card that nobody decided.
func (r *Room) endCard(c *card, kind room.CardKind, reason string) {
	event, outcome := c.event(kind), outcomeExpired
	if kind == room.CardWithdrawn {
		outcome = outcomeWithdrawn
	}
	if c.question != nil {
		event.Question.Reason = reason
	} else {
		event.Permission.Reason = reason
	}
	c.agent.closeCard(c, event, outcome)
}

// closeCard posts the last event of a card. outcome is what anyone who comes
// too late is told.
func (s *seat) closeCard(c *card, event room.Event, outcome string) int64 {
	s.r.cards = seq.Without(s.r.cards, c)
	s.r.closed.put(c.RequestID, outcome)
	return s.postFor(c.agent.ID, c.TaskRequestID, event)
}

// openCard returns the card that a Human wants to decide.
func (r *Room) openCard(id string, noun room.Code) (*card, error) {
	if c := r.card(id); c != nil && c.noun() == noun {
		return c, nil
	}
	switch outcome, closed := r.closed.get(id); {
	case !closed:
		return nil, room.Refuse("unknown_"+noun+"_request", "This Room has no such card.")
	case outcome == outcomeExpired:
		return nil, room.Refuse(noun+"_request_expired", "This card expired, or its Agent left. Ask the Agent to try again.")
	default:
		return nil, room.Refuse(noun+"_request_closed", "%s", outcome)
	}
}

type decision struct {
	RequestID, SelectedOptionID string
	Comments                    []room.Comment
}

func (f decision) apply(h Human) (room.FrameResult, error) {
	if len(f.Comments) > 0 {
		// Comments must not be dropped, and must never ride on an approval.
		return room.FrameResult{}, room.CodeInvalidRequest.Because("Send comments in a %s frame.", room.FrameRequestChanges)
	}
	c, err := h.r.openCard(f.RequestID, "permission")
	if err != nil {
		return room.FrameResult{}, err
	}
	option := seq.Find(c.approval.Options, func(o room.Option) bool { return o.OptionID == f.SelectedOptionID })
	if option.OptionID == "" {
		return room.FrameResult{}, room.Refuse("invalid_permission_option", "The card does not offer that option.")
	}
	return room.FrameResult{Sequence: h.resolve(c, option, false)}, nil
}

func (h Human) resolve(c *card, option room.Option, changes bool) int64 {
	event := c.event(room.CardResolved)
	p := event.Permission
	p.SelectedOptionID, p.HumanParticipantID, p.HumanName, p.ChangesRequested = option.OptionID, h.ID, h.Name, changes
	outcome := fmt.Sprintf("%s already chose %q.", h.Name, option.Name)
	if changes {
		outcome = h.Name + " already requested changes."
	}
	return h.closeCard(c, event, outcome)
}

// changeRequest rejects an action, or names a Change, and sends the comments as
// an instruction.
type changeRequest struct {
	ChangeID, Digest string // Digest is as in room.ChangeComment
	RequestID, Text  string
	Comments         []room.Comment
	SelectedOptionID string // set if they are the reason for choosing this option
}

// rejection returns the option that goes with the comments, if the card has one.
func (f changeRequest) rejection(a *room.Approval) room.Option {
	return seq.Find(a.Options, func(o room.Option) bool {
		if f.SelectedOptionID == "" {
			return o.Kind == room.RejectOnce
		}
		return o.OptionID == f.SelectedOptionID && (o.Kind == room.RejectOnce || o.Kind == room.RejectAlways)
	})
}

// preface tells an Agent that knows no reviews what the comments are about.
func (f changeRequest) preface(a *room.Approval) string {
	switch {
	case a.Command != "":
		return fmt.Sprintf("I did not approve %q, so it was not run.", a.Title)
	case f.SelectedOptionID != "":
		return fmt.Sprintf("I did not approve %q.", a.Title)
	}
	return fmt.Sprintf("I did not approve %q, so it was not applied. Change it as follows and propose it again.", a.Title)
}

func (f changeRequest) apply(h Human) (room.FrameResult, error) {
	if len(f.Comments) > maxComments {
		return room.FrameResult{}, codeInvalidComment.Because("A review has at most %d comments.", maxComments)
	}
	if f.ChangeID != "" {
		return f.revise(h)
	}
	c, err := h.r.openCard(f.RequestID, "permission")
	if err != nil {
		return room.FrameResult{}, err
	}
	native, chosen := c.agent.extensions.Has(room.ExtReview), f.SelectedOptionID != ""
	var preface string
	if !native {
		preface = f.preface(c.approval)
	}
	text, err := reviewText(preface, f)
	if err != nil {
		return room.FrameResult{}, err
	}
	reject := f.rejection(c.approval)
	if chosen && reject.OptionID == "" {
		return room.FrameResult{}, room.Refuse("invalid_permission_option", "Comments go only with an option of the card that rejects.")
	}
	if !native && reject.OptionID == "" {
		return room.FrameResult{}, room.Refuse("invalid_permission_option", "This card has no plain way to reject. Choose an option, then send your comments as a message.")
	}
	t, err := h.anyTask(c.TaskRequestID)
	if err != nil {
		return room.FrameResult{}, err
	}
	event := room.Event{Text: text, Comments: f.Comments, Remark: strings.TrimSpace(f.Text)}
	if native {
		event.ReviewOf = c.RequestID
	}
	sequence := h.write(t, []*seat{c.agent}, event)
	if t != nil {
		t.revising = true
	}
	h.resolve(c, reject, native && !chosen)
	return room.FrameResult{Sequence: sequence}, nil
}

const (
	maxComments = 200

	codeInvalidComment room.Code = "invalid_comment"
)

// reviewText spells out a review so that any Harness can act on it.
func reviewText(preface string, f changeRequest) (string, error) {
	note := strings.TrimSpace(f.Text)
	switch {
	case note != "" || len(f.Comments) > 0:
	case f.ChangeID != "":
		return "", codeInvalidComment.Because("Say what should change, or comment on a line.")
	default:
		return "", codeInvalidComment.Because("Say what should change, or reject the card.")
	}
	var b strings.Builder
	b.WriteString(preface)
	if note != "" {
		b.WriteString("\n\n" + note)
	}
	for _, c := range f.Comments {
		if strings.TrimSpace(c.Text) == "" || c.Line < 0 || len(c.Side) > len("old") {
			return "", codeInvalidComment.Because("A comment needs a text, and a line that is not negative.")
		}
		b.WriteString("\n\n" + cmp.Or(c.Path, "On the whole change:"))
		if c.Line > 0 {
			fmt.Fprintf(&b, ":%d", c.Line)
		}
		if c.Side == "old" {
			b.WriteString(" (a removed line)")
		}
		if c.Quote != "" {
			b.WriteString("\n> " + strings.ReplaceAll(c.Quote, "\n", "\n> ") + "\n")
		}
		b.WriteString("\n" + strings.TrimSpace(c.Text))
	}
	text := strings.TrimSpace(b.String())
	return text, checkLength(text)
}

type answer struct {
	RequestID string
	Answer    string              // to the first field
	Answers   map[string][]string // by field id
	Skip      bool
}

func (f answer) apply(h Human) (room.FrameResult, error) {
	c, err := h.r.openCard(f.RequestID, "question")
	if err != nil {
		return room.FrameResult{}, err
	}
	event := c.event(room.CardResolved)
	q := event.Question
	q.HumanParticipantID, q.HumanName, q.Skipped = h.ID, h.Name, f.Skip
	outcome := h.Name + " already skipped this question."
	if !f.Skip {
		if f.Answer != "" {
			f.Answers = with(f.Answers, c.question.Fields[0].ID, []string{f.Answer})
		}
		if q.Answers, err = room.CleanAnswers(c.question.Fields, f.Answers); err != nil {
			return room.FrameResult{}, err
		}
		outcome = h.Name + " already answered this question."
	}
	return room.FrameResult{Sequence: h.closeCard(c, event, outcome)}, nil
}
