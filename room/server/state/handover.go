package state

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"free4chat-agent/room"
	"free4chat-agent/room/server/state/changes"
	"free4chat-agent/room/server/state/seq"
)

// handOver gives a Task to another Agent. The earlier one stays a member, and
// whatever it has running or queued there is stopped.
type handOver struct{ TaskRequestID, TargetParticipantID, Text string }

func (f handOver) apply(h Human) (room.FrameResult, error) {
	t := h.r.task(f.TaskRequestID)
	if t == nil {
		return room.FrameResult{}, errUnknownTask
	}
	next, err := h.r.seats.agent(f.TargetParticipantID)
	if err != nil {
		return room.FrameResult{}, err
	}
	if next == t.from {
		return room.FrameResult{}, room.Refuse("self_request", "That Agent is the one who asked for this Task.")
	}
	text := fmt.Sprintf("Please take over this Task from %s. The request was:\n\n%s\n\n%s", t.holder.Name, t.summary, f.Text)
	if err := cleanText(&text, room.CodeInvalidRequest); err != nil {
		return room.FrameResult{}, err
	}
	event := room.Event{Text: text, HandOver: h.pass(t, next, strings.TrimSpace(f.Text))}
	if over := event.HandOver; over != nil {
		event.Text += "\n\nFirst read the conversation so far, in the attachment " + over.Files[0].FileName + " and any that follow it. What people asked and turned down there still holds."
		if over.Finished() {
			event.Text += " The Task is finished: do not do it again."
		}
	}
	return room.FrameResult{Sequence: h.write(t, []*seat{next}, event)}, nil
}

// pass makes next the holder, and returns what it needs to go on, or nil in a
// Room that has no way to say so.
func (h Human) pass(t *task, next *seat, remark string) *room.HandOver {
	view := t.describe()
	over := &room.HandOver{
		From: t.holder.Name, Asker: t.from.Kind, Request: t.summary, Remark: room.Cut(remark, room.MaxText), State: view.State, Result: view.Result,
	}
	last, queued := t.holder, t.queued()
	if t.handTo(next); last != next && queued && last.extensions.Has(room.ExtOutcomes) {
		h.stop(last, t, room.Cancel, t.last, 0)
	}
	for _, m := range t.running() {
		if m.seat != next {
			h.stop(m.seat, t, room.Interrupt, m.execution.CurrentTurnSequence, 0)
		}
	}
	if next.extensions.Has(room.ExtTasks) && !over.Finished() { // no other would report on it
		t.step, t.stopped = room.Requested, false
	}
	if !h.r.rules.Offers(room.ExtOutcomes) {
		return nil
	}
	t.enrol(next, h.r.log.head+1)
	var patch string
	over.Change, patch = t.carried(last, next)
	over.Files = h.handOverFiles(t, patch)
	return over
}

// carried returns the Task's work so far: as a Change for a holder that has a
// copy to put it in, and for any other as a patch to attach.
func (t *task) carried(last, next *seat) (change *room.CarriedChange, patch string) {
	r := last.r
	waiting := slices.DeleteFunc(r.changes.Waiting(t.id), func(c *changes.Change) bool { return c.Patch == nil || c.Agent.ID == next.ID })
	if len(waiting) > 0 {
		c := cmp.Or(seq.Find(waiting, func(c *changes.Change) bool { return c.Agent.ID == last.ID }), waiting[len(waiting)-1])
		if next.extensions.Has(room.ExtChanges) && next.info != nil && next.info.Copies {
			return &room.CarriedChange{ChangeID: c.Report.ChangeID, Patch: c.Patch.Digest, Redacted: c.Report.Redacted, Base: c.Report.Base}, ""
		}
		return nil, c.Patch.Text
	}
	if t.ending != nil && t.ending.Outcome == room.Reverted {
		return nil, ""
	}
	report := r.log.lastReport(t, func(report *room.Report) bool { return len(report.Files) > 0 })
	return nil, cmp.Or(report.Patch, report.Diff)
}

// handOverPrefix starts the name of each file that the Room writes for a new holder.
const handOverPrefix = "handover-"

// handOverFiles attaches a Task's conversation and its latest patch, and returns them
// with its own files.
func (h Human) handOverFiles(t *task, patch string) (files []room.Attachment) {
	r := h.r
	own := slices.Clone(r.files.In(t.id))
	if request := r.log.at(t.first); request != nil {
		for _, id := range request.Collab.AttachmentIDs {
			if f := r.file(id); f != nil && f.TaskRequestID == "" {
				own = slices.Insert(own, 0, f)
			}
		}
	}
	for i, part := range conversation(r.log.In(t.id), r.log.lostOf(t) > 0) {
		files = append(files, brief(h.attachText(t, fmt.Sprintf("%sconversation-%d.md", handOverPrefix, i+1), part)))
	}
	if len(patch) > room.MaxAttachmentBytes {
		patch = "The Task's change is too large to attach. It still waits for review, with the earlier Agent.\n"
	}
	if patch != "" {
		files = append(files, brief(h.attach(t, nil, room.Upload{FileName: handOverPrefix + "change.patch", MimeType: "text/plain", Data: []byte(patch)})))
	}
	for _, f := range slices.Backward(own) {
		if len(files) < room.MaxHandOverFiles && !strings.HasPrefix(f.FileName, handOverPrefix) && r.file(f.ID) != nil {
			files = append(files, brief(f.Attachment))
		}
	}
	return files
}
