package state

import (
	"cmp"
	"strings"
	"time"

	"free4chat-agent/room"
	"free4chat-agent/room/server/state/changes"
)

// Reporter is an Agent that was granted room.ExtChanges.
type Reporter struct{ *seat }

// Reporter refuses an Agent that was not.
func (a Agent) Reporter() (Reporter, error) { return Reporter(a), a.need(room.ExtChanges) }

// noAgent, as the one Agent who may see an event, keeps it to Humans.
const noAgent = "-"

// handedOver is the key in Room.closed of a Change that another continues. No
// card's id has a slash.
func handedOver(changeID string) string { return "change/" + changeID }

// AddPatch keeps a patch for the report that is to name it.
func (a Reporter) AddPatch(p *changes.Patch) error {
	a.r.version++ // so that its bytes are counted
	return a.r.changes.AddPatch(p, time.UnixMilli(a.r.now))
}

// Report replaces what the Room shows of one of the Agent's Changes.
func (a Reporter) Report(report room.ChangeReport) (room.ChangeReceipt, error) {
	r := a.r
	t, err := Agent(a).ownTask(report.TaskRequestID, "change_task_participant_mismatch")
	if err = cmp.Or(report.Clean(), err, a.mayReport(&report)); err != nil {
		return room.ChangeReceipt{}, err
	}
	if missing := r.changes.Missing(&report); len(missing) > 0 {
		return room.ChangeReceipt{Missing: missing}, nil
	}
	continued := a.continued(t, report.Continues)
	c, revised, err := r.changes.Put(&report, continued)
	if err != nil {
		return room.ChangeReceipt{}, err
	}
	c.Agent, c.UpdatedAt = a.Author, r.now
	if continued != nil {
		r.closed.put(handedOver(report.Continues), "")
		a.decide(continued, room.ChangeDecision{Action: room.DoHandOver}, "")
	}
	if revised {
		c.Sequence = a.postFor(noAgent, t.key(), room.Event{Type: room.TypeAction, ActionType: room.ActionChange, ChangeID: report.ChangeID, Revision: report.Revision})
	}
	if report.Ready() && !c.Alerted {
		title := cmp.Or(report.Message, "A Change in Room chat")
		if t != nil {
			title = t.summary
		}
		title, _, _ = strings.Cut(title, "\n")
		c.Alerted = true
		r.alert(room.NeedChange, a.seat, title, t.key(), c.Sequence)
	}
	r.version++
	return room.ChangeReceipt{}, nil
}

// Ends reports whether a report lands or discards a Change that waits.
func (a Reporter) Ends(report *room.ChangeReport) bool {
	c, _ := a.r.changes.Find(report.ChangeID)
	return c != nil && c.Ends(report)
}

// mayReport lets an Agent take up the Change of one that has left for good, as
// the same Runtime does when it joins anew.
func (a Reporter) mayReport(report *room.ChangeReport) error {
	if _, gone := a.r.closed.get(handedOver(report.ChangeID)); gone {
		return room.CodeHandedOver.Because("Another Agent has continued this Change.")
	}
	c, _ := a.r.changes.Find(report.ChangeID)
	if c != nil && (c.Report.TaskRequestID != report.TaskRequestID || c.Agent.ID != a.ID && a.r.agentOf(c) != nil) {
		return room.Refuse("change_id_in_use", "Another Change has that id.")
	}
	return nil
}

// continued returns the Change with an id, if it is one that came with t.
func (a Reporter) continued(t *task, id string) *changes.Change {
	c, _ := a.r.changes.Find(id)
	if c == nil || t == nil || t.holder != a.seat || c.Report.TaskRequestID != t.id || c.Agent.ID == a.ID || !c.Report.State.Waits() {
		return nil
	}
	return c
}

// Withdraw removes one of the Agent's own Changes, if the Room has it.
func (a Reporter) Withdraw(w room.ChangeWithdrawal) error {
	a.r.changes.Drop(func(c *changes.Change) bool { return c.Report.ChangeID == w.ChangeID && c.Agent.ID == a.ID })
	a.r.version++
	return nil
}

func (a Reporter) sees(c *changes.Change) bool {
	return c.Report.TaskRequestID == "" || a.r.task(c.Report.TaskRequestID).member(a.ID) != nil
}

// ReadPatch returns a patch of a Change in Room chat, or in one of the Agent's Tasks.
func (a Reporter) ReadPatch(digest string) (*changes.Patch, error) {
	for _, c := range a.r.changes.All {
		for _, p := range []*changes.Patch{c.Patch, c.Since} {
			if p != nil && p.Digest == digest && a.sees(c) {
				return p, nil
			}
		}
	}
	return nil, room.CodeUnknownChange.Because("No Change that this Agent can read has that patch.")
}

// Comment adds the Agent's comment to a Change that it can read.
func (a Reporter) Comment(comment room.ChangeComment) error {
	if c, _ := a.r.changes.Find(comment.ChangeID); c != nil && !a.sees(c) {
		return CodeForeignScope.Because("This Agent is not part of that Task.")
	}
	if err := comment.Clean(); err != nil {
		return err
	}
	_, err := Agent(a).once(comment.ClientKey, func() (room.Sent, error) { return room.Sent{}, a.comment(comment) })
	return err
}

// SetWorkplace replaces where the Agent is shown to work in a scope. In a Task
// only its holder's is shown.
func (a Reporter) SetWorkplace(w room.Workplace) error {
	t, err := Agent(a).ownTask(room.TaskID(w.ScopeID), CodeForeignScope)
	switch err = cmp.Or(w.Clean(), err); {
	case err != nil:
		return err
	case t == nil:
		a.workplace = &w
	case t.holder == a.seat:
		t.workplace = &w
	}
	a.r.version++
	return nil
}
