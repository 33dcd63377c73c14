package state

import (
	"cmp"
	"strings"

	"free4chat-agent/room"
	"free4chat-agent/room/server/state/changes"
)

// subject is the revision that a Task is to give an opinion of.
type subject struct {
	ChangeID string `json:"changeId"`
	Digest   string `json:"digest"`
}

// opinionRequest has another Agent review a Change, in a Task of its own. Any
// Agent can: it needs only to read its files and reply.
type opinionRequest struct{ ChangeID, TargetParticipantID, RequestID string }

func (f opinionRequest) apply(h Human) (room.FrameResult, error) {
	c, err := h.r.changes.Find(f.ChangeID)
	switch {
	case err != nil:
		return room.FrameResult{}, err
	case f.TargetParticipantID == c.Agent.ID:
		return room.FrameResult{}, room.Refuse("self_request", "That Agent made this Change. Ask another one.")
	case c.Patch == nil || len(c.Patch.Text) > room.MaxAttachmentBytes:
		return room.FrameResult{}, room.Refuse("patch_too_large", "An Agent can be given a patch of at most %d KiB.", room.MaxAttachmentBytes>>10)
	}
	request := c.Report.Message
	if t := h.r.task(c.Report.TaskRequestID); t != nil {
		request = t.summary
	}
	title, _, _ := strings.Cut(cmp.Or(c.Report.Message, request), "\n")
	args, _, err := taskRequest{RequestID: f.RequestID, TargetParticipantID: f.TargetParticipantID, Summary: "Second opinion: " + room.Cut(title, 200)}.check(h)
	if err != nil {
		return room.FrameResult{}, err
	}
	sent := h.open(args, c.Briefing(request), room.Upload{FileName: changes.PatchFile, MimeType: "text/plain", Data: []byte(c.Patch.Text)})
	h.r.task(sent.RequestID).subject = subject{f.ChangeID, c.Report.Digest}
	return room.FrameResult{RequestID: sent.RequestID, Sequence: sent.Sequence, Message: "Its findings will appear here as comments."}, nil
}

// opine makes comments of what an Agent replies while it is reviewing for t. One
// that the Change has no room for still stands in the reply.
func (a Agent) opine(t *task, reply string) {
	if t == nil || t.holder != a.seat || t.steps[room.Completed] != 0 {
		return
	}
	c, err := a.r.changes.Find(t.subject.ChangeID)
	if err != nil {
		return
	}
	for _, found := range c.Findings(reply) {
		if t.subject.Digest != c.Report.Digest && strings.TrimSpace(found.Text) != "" { // its lines may have moved
			found.Line, found.Text = 0, "(Said of an earlier revision.) "+found.Text
		}
		found.Text = room.Cut(found.Text, room.MaxChangeText)
		if comment := (room.ChangeComment{ChangeID: t.subject.ChangeID, Comment: found}); comment.Clean() == nil {
			_ = a.comment(comment)
		}
	}
}
