package state

import (
	"cmp"
	"strings"

	"free4chat-agent/room"
	"free4chat-agent/room/server/state/changes"
)

// This file has what people do with a Change.

// agentOf returns the Agent of a Change, or nil if it cannot come back. One that
// is away is sent what it missed when it does.
func (r *Room) agentOf(c *changes.Change) *seat {
	if s := r.seats.byID(c.Agent.ID); s != nil && s.standing <= away {
		return s
	}
	return nil
}

var errAgentLeft = room.CodeTaskTargetNotInRoom.Because(
	"This Change's Agent has left the Room. Its operator can still land it with the change command, or you can hand the Task to another Agent.")

// revision returns a Change, if digest names its latest revision.
func (r *Room) revision(changeID, digest string) (*changes.Change, error) {
	c, err := r.changes.Find(changeID)
	if err == nil && digest != c.Report.Digest {
		err = room.CodeStaleChange.Because("That is not the Change's latest revision, which is %d. Read that one first.", c.Report.Revision)
	}
	return c, err
}

type changeDecision room.ChangeDecision

func (f changeDecision) apply(h Human) (room.FrameResult, error) {
	c, err := h.r.revision(f.ChangeID, f.Digest)
	if err = cmp.Or(err, room.Trim(&f.Message, 0, room.MaxChangeText, room.CodeInvalidRequest, "The commit message")); err != nil {
		return room.FrameResult{}, err
	}
	switch left := h.r.agentOf(c) == nil; {
	case !c.Report.State.Allows(f.Action):
		return room.FrameResult{}, room.Refuse("invalid_change_action", "%q is not an action for a Change that is %s.", room.Cut(string(f.Action), 40), c.Report.State)
	case left && f.Action == room.DoDiscard: // or it would wait for ever; its operator still has it
		h.r.changes.Drop(func(other *changes.Change) bool { return other == c })
	case left:
		return room.FrameResult{}, errAgentLeft
	}
	if f.Person = h.ID; h.Role == room.Owner || h.sealed != nil {
		f.Person = string(room.Owner)
	}
	c.Pending = &room.ChangeApproval{ID: h.ID, Name: h.Name, Action: f.Action}
	return room.FrameResult{Sequence: h.decide(c, room.ChangeDecision(f), h.clientKey)}, nil
}

// decide posts a decision on the latest revision, for the Change's Agent alone.
func (s *seat) decide(c *changes.Change, d room.ChangeDecision, clientKey string) int64 {
	d.ChangeID, d.Digest = c.Report.ChangeID, c.Report.Digest
	event := room.Event{Type: room.TypeAction, ActionType: room.ActionChange, Decision: &d, Targets: []string{c.Agent.ID}, ClientKey: clientKey}
	return s.postFor(c.Agent.ID, c.Report.TaskRequestID, event)
}

// revise makes threads of the request's own comments, and sends the Agent every
// thread that is unresolved.
func (f changeRequest) revise(h Human) (room.FrameResult, error) {
	c, err := h.r.changes.Find(f.ChangeID)
	switch {
	case err != nil:
		return room.FrameResult{}, err
	case !c.Report.State.Waits():
		return room.FrameResult{}, room.Refuse("invalid_change_action", "This Change is %s. Write to the Agent instead.", c.Report.State)
	case h.r.agentOf(c) == nil:
		return room.FrameResult{}, errAgentLeft
	}
	notes := c.Notes
	for _, own := range f.Comments {
		comment := room.ChangeComment{Digest: f.Digest, Comment: own}
		if err := comment.Clean(); err != nil {
			return room.FrameResult{}, err
		}
		if notes, err = notes.Comment(c, comment, h.Author, h.r.now); err != nil {
			return room.FrameResult{}, err
		}
	}
	f.Comments = notes.Unresolved(h.ID)
	text, err := reviewText("Please revise your change as follows.", f)
	if err != nil {
		return room.FrameResult{}, err
	}
	h.r.changes.Annotate(c, notes)
	t := h.r.task(c.Report.TaskRequestID)
	if t != nil {
		t.revising = true
	}
	event := room.Event{Text: text, Comments: f.Comments, Remark: strings.TrimSpace(f.Text), ChangeID: f.ChangeID}
	return room.FrameResult{Sequence: h.write(t, []*seat{h.r.agentOf(c)}, event)}, nil
}

// annotate replaces the Notes of a Change with what edit makes of them.
func (r *Room) annotate(changeID string, edit func(*changes.Change) (*changes.Notes, error)) error {
	c, err := r.changes.Find(changeID)
	if err != nil {
		return err
	}
	notes, err := edit(c)
	if err == nil {
		r.changes.Annotate(c, notes)
		r.version++
	}
	return err
}

// comment adds a clean comment.
func (s *seat) comment(comment room.ChangeComment) error {
	return s.r.annotate(comment.ChangeID, func(c *changes.Change) (*changes.Notes, error) {
		return c.Notes.Comment(c, comment, s.Author, s.r.now)
	})
}

func comment(f room.ChangeComment, h Human) error {
	if err := f.Clean(); err != nil {
		return err
	}
	return h.comment(f)
}

type resolution struct {
	ChangeID, ThreadID string
	Resolved           bool
}

func (f resolution) apply(h Human) error {
	by := ""
	if f.Resolved {
		by = h.Name
	}
	return h.r.annotate(f.ChangeID, func(c *changes.Change) (*changes.Notes, error) { return c.Notes.Resolve(f.ThreadID, by) })
}

type viewedMark struct {
	ChangeID, Digest, Path string
	Viewed                 bool
}

func (f viewedMark) apply(h Human) error {
	if _, err := h.r.revision(f.ChangeID, f.Digest); err != nil {
		return err
	}
	return h.r.annotate(f.ChangeID, func(c *changes.Change) (*changes.Notes, error) { return c.Notes.Mark(c, h.ID, f.Path, f.Viewed) })
}

// Change returns a Change as it is now, with its patches.
func (h Human) Change(id string) (changes.Change, error) {
	c, err := h.r.changes.Find(id)
	if err != nil {
		return changes.Change{}, err
	}
	return *c, nil
}

// Read shows others that the Human has a Change open, until stop is called.
func (h Human) Read(changeID string) (stop func()) {
	done := h.r.changes.Read(changeID, &h.Author)
	h.r.version++
	return func() {
		done()
		h.r.version++
	}
}

// shown returns a workplace, which may be nil, as the Human may see it. The names
// of private files are for approvers.
func (h Human) shown(w *room.Workplace) *room.Workplace {
	if w == nil || h.CanApprove() {
		return w
	}
	public := *w
	public.Private, public.PrivateOmitted = nil, 0
	return &public
}
