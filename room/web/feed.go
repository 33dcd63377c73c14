package web

import (
	"cmp"
	"slices"
	"strconv"
	"strings"
	"time"

	"free4chat-agent/room"
)

// sameBreath is how soon a message must follow another of the same author to
// be shown under the same heading.
const sameBreath = 3 * time.Minute

func eventKey(sequence int64) string { return "e" + strconv.FormatInt(sequence, 10) }

// entry is an event in the feed.
type entry struct {
	*room.Event
	Continues bool
	screen    *screen
}

// feed returns the conversation at this place, oldest first.
func (s *screen) feed() []block {
	blocks := make([]block, 0, len(s.Events)+4)
	if s.Truncated {
		blocks = append(blocks, block{key: "gone", template: "history-gone", stamp: true})
	}
	if s.HasMore {
		blocks = append(blocks, block{key: "earlier", template: "earlier"})
	}
	events := s.Events
	if strays := s.strayCards(); len(strays) > 0 {
		events = append(strays, events...)
		slices.SortFunc(events, func(a, b room.Event) int { return cmp.Compare(a.Sequence, b.Sequence) })
	}
	outcomes := outcomesOf(events)
	var previous *room.Event
	var open openCards
	for i := range events {
		e := entry{Event: &events[i], screen: s}
		b := block{key: eventKey(e.Sequence), stamp: true}
		switch {
		case e.Permission != nil || e.Question != nil:
			if id, kind := cardOf(e.Event); kind == room.CardRequested {
				b = open.admit(s.card(e.Event, outcomes[id], events[:i]))
			}
		case e.Collab != nil:
			if b.template = e.collabTemplate(); e.restates(previous) {
				blocks = blocks[:len(blocks)-1]
			}
		case e.Mode != nil:
			b.template = "mode-change"
		case e.Revision > 0:
			b = e.revisionBlock()
		case e.Decision != nil:
			b.template = "change-decision"
		case e.HandOver != nil:
			b.template = "hand-over"
		case e.Notice:
			b.template = "runtime-notice"
		case e.Type == room.TypeAction:
			b.template = "action"
		default:
			e.Continues = e.follows(previous)
			b.template, b.stamp = "message", [2]bool{e.Continues, e.FileGone}
		}
		if b.template == "" {
			continue
		}
		if b.data == nil {
			b.data = e
		}
		blocks, previous = append(blocks, b), e.Event
	}
	if len(blocks) == 0 && s.Task == nil {
		blocks = append(blocks, block{key: "empty", template: "empty-chat", data: s})
	}
	// Work under way goes above the cards that it waits for, so that a page
	// ends in what needs a person.
	end := len(blocks)
	for end > 0 && blocks[end-1].isOpenCard() {
		end--
	}
	if open.held > 0 {
		blocks = append(blocks, block{key: "held", template: "held-cards", data: open.held})
	}
	var now []block
	for _, c := range s.waitingChanges(s.Place.Task) {
		now = append(now, c.card())
	}
	return append(slices.Insert(blocks, end, append(now, s.turns()...)...), s.Task.needs()...)
}

// openCards holds back the open cards beyond a part's worth of diffs, since
// each is sent whole. They show as the earlier ones are settled.
type openCards struct{ bytes, held int }

func (o *openCards) admit(b block) block {
	if c := b.data.(card); c.Open && c.Permission != nil {
		if o.bytes >= partBytes {
			o.held++
			return block{}
		}
		o.bytes += c.Permission.Review.Size()
	}
	return b
}

func (b block) isOpenCard() bool {
	c, ok := b.data.(card)
	return ok && c.Open
}

func (e entry) follows(previous *room.Event) bool {
	return previous != nil && previous.Type != room.TypeAction && !previous.Notice && previous.Report == nil && previous.HandOver == nil &&
		!e.IsReview() && previous.Participant == e.Participant && slices.Equal(previous.Targets, e.Targets) &&
		e.CreatedAt-previous.CreatedAt < sameBreath.Milliseconds()
}

// restates reports whether a step only brings the one before it up to date, as
// when the checks of its Change have passed.
func (e entry) restates(previous *room.Event) bool {
	return previous != nil && previous.Collab != nil && previous.Participant == e.Participant && len(previous.Files) == 0 &&
		e.Collab.Result.Outcome == room.InReview && previous.Collab.Result.Outcome == room.InReview && previous.Collab.Summary == e.Collab.Summary
}

func (e entry) collabTemplate() string {
	switch {
	case e.Collab.Kind == room.Requested:
		return "request"
	case e.Collab.Kind == room.Accepted && e.Participant.Kind == room.Agent && e.Collab.Summary == "":
		return "" // the header says Working
	}
	return "task-step"
}

// APIPath is the prefix of the Room's files.
func (e entry) APIPath() string { return e.screen.APIPath() }

// NameOf names a participant.
func (e entry) NameOf(id string) string {
	if id == e.screen.You.ID {
		return "you"
	}
	for _, p := range e.screen.Everyone() {
		if p.ID == id {
			return p.Name
		}
	}
	return "someone who has left"
}

// Opening returns the start of a text so long that a page fetches the whole only
// on request.
func (e entry) Opening() string { return room.Cut(e.Text, 2000) }

// OtherFiles returns the files of a step that the conversation does not show anyway.
func (e entry) OtherFiles() []room.Attachment {
	return slices.DeleteFunc(slices.Clone(e.Files), func(f room.Attachment) bool {
		return slices.ContainsFunc(e.screen.Events, func(other room.Event) bool { return other.Attachment != nil && other.Attachment.ID == f.ID })
	})
}

// IsImage reports whether the attachment can be shown as a picture.
func (e entry) IsImage() bool { return strings.HasPrefix(e.Attachment.MimeType, "image/") }

// ChangeHref is the address of a Change's review page.
func (e entry) ChangeHref(id string) string { return e.screen.Href(viewReview, "change", id) }

// IsReview reports whether the text only spells out a remark and line comments
// for the Harness, which people read better as they were written.
func (e entry) IsReview() bool { return e.Remark != "" || len(e.Comments) > 0 }

// turn is an Agent at work.
type turn struct {
	Agent *agent
	room.Progress
	Doing  standing
	Cancel string // the Task, if this person can cancel it
}

// turns returns the work under way at this place, and what it has cost.
func (s *screen) turns() []block {
	var blocks []block
	var usage room.Usage
	if s.Task != nil {
		usage = s.Task.Usage
	}
	scope := room.Scope(s.Place.Task)
	for _, a := range s.AgentList() {
		t := turn{Agent: a, Doing: s.doing(a, scope)}
		if i := slices.IndexFunc(a.state.Progress, func(p room.Progress) bool { return p.ScopeID == scope }); i >= 0 {
			t.Progress = a.state.Progress[i]
		}
		if s.Task != nil && s.Task.Holder.ID == a.ID && s.Task.Cancellable() {
			t.Cancel = s.Task.RequestID
		}
		if t.Doing.Label != "" || t.Text != "" || len(t.Plan) > 0 {
			blocks = append(blocks, block{key: "turn:" + a.ID, template: "turn", data: t})
		}
		// A block of its own, so that a word of the draft does not send it again.
		if w := t.Work; w != nil {
			usage = cmp.Or(w.Usage, usage)
			if len(w.Steps) > 0 {
				blocks = append(blocks, block{key: "steps:" + a.ID, template: "live-steps", data: work{w, true}, stamp: w})
			}
		}
	}
	if usage != (room.Usage{}) {
		blocks = append(blocks, block{key: "usage", template: "usage", data: usageLine(usage), stamp: usage})
	}
	return blocks
}

// needs returns what a Task, if there is one, needs from this person.
func (t *task) needs() (blocks []block) {
	if t == nil {
		return nil
	}
	if t.Warning() != "" {
		blocks = append(blocks, block{key: "warning", template: "task-warning", data: t})
	}
	if t.AwaitsHuman() && t.Holder.ID == t.screen.You.ID {
		blocks = append(blocks, block{key: "respond:" + t.RequestID, template: "respond", data: t})
	}
	return blocks
}

// doing says what an Agent is busy with here. It is empty while a card is
// open, which speaks for itself.
func (s *screen) doing(a *agent, scope string) standing {
	if t := s.Task; t != nil && t.Holder.ID == a.ID {
		if now := t.Standing(); t.inReview() == nil && (now.Mark == "working" || now.Mark == "queued") {
			return now
		}
		return standing{}
	}
	switch activity := a.activity(scope); {
	case activity == nil || *activity.State == room.WaitingApproval:
		return standing{}
	case *activity.State == room.Queued:
		return standing{Label: "Queued", Mark: "queued"}
	}
	return standing{Label: "Working", Mark: "working"}
}

// strayCards returns request events for the open cards of this place that are
// not among the history on show.
func (s *screen) strayCards() []room.Event {
	var strays []room.Event
	add := func(c room.Card, e room.Event) {
		if c.TaskRequestID == s.Place.Task && !slices.ContainsFunc(s.Events, func(e room.Event) bool { return e.Sequence == c.Sequence }) {
			e.Sequence, e.Type, e.Participant, e.CreatedAt = c.Sequence, room.TypeAction, c.Agent, c.CreatedAt
			strays = append(strays, e)
		}
	}
	for _, a := range s.Approvals {
		add(a.Card, room.Event{Permission: &room.Permission{
			RequestID: a.RequestID, Kind: room.CardRequested, ExpiresAt: a.ExpiresAt, ToolCall: &a.ToolCall, Options: a.Options, Review: a.Review,
		}})
	}
	for _, q := range s.Questions {
		add(q.Card, room.Event{Question: &room.Question{
			RequestID: q.RequestID, Kind: room.CardRequested, ExpiresAt: q.ExpiresAt, Text: q.Text, Fields: q.Fields,
		}})
	}
	return strays
}
