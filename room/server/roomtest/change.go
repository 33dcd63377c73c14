package roomtest

import (
	"net/http"
	"net/url"
	"slices"

	"free4chat-agent/room"
)

// Reviewer is a Human who reviews Changes.
type Reviewer struct{ *Human }

// Review returns the calls about Changes.
func (h *Human) Review() Reviewer { return Reviewer{h} }

// WaitFor returns the newest Change that matches. what completes "waiting for".
func (r Reviewer) WaitFor(what string, match func(room.Change) bool) room.Change {
	r.tb.Helper()
	return await(r.Human, what, func(s room.State) []room.Change {
		newestFirst := slices.Clone(s.Changes)
		slices.Reverse(newestFirst)
		return newestFirst
	}, match)
}

// WaitChange waits for a Change of a Task, or with no id of Room chat, to be in a
// state, with no decision under way and nothing busy.
func (r Reviewer) WaitChange(taskID string, state room.ChangeState) room.Change {
	r.tb.Helper()
	return r.WaitFor("a Change to be "+string(state), func(c room.Change) bool {
		return c.TaskRequestID == taskID && c.State == state && c.Busy == "" && c.Pending == nil
	})
}

// Decision returns the frame that decides a revision, for Send or Try. Its
// Message and Force may be set.
func Decision(c room.Change, action room.ChangeAction) Frame {
	return Frame{Type: room.FrameChangeDecide, ChangeID: c.ChangeID, Digest: c.Digest, Action: action}
}

// Choose decides a revision.
func (r Reviewer) Choose(c room.Change, action room.ChangeAction) {
	r.tb.Helper()
	r.Send(Decision(c, action))
}

// RequestChanges sends the Agent a note, the comments and every unresolved
// thread, and returns the message's sequence.
func (r Reviewer) RequestChanges(c room.Change, note string, comments ...room.Comment) int64 {
	r.tb.Helper()
	return r.Send(Frame{Type: room.FrameRequestChanges, ChangeID: c.ChangeID, Text: note, Comments: comments}).Sequence
}

// ChangePatch downloads the patch of a Change's latest revision.
func (r Reviewer) ChangePatch(c room.Change) string {
	r.tb.Helper()
	data, err := r.request(http.MethodGet, "/changes/"+url.PathEscape(c.ChangeID)+"/patch", "", nil)
	r.must("download the patch", err)
	return string(data)
}
