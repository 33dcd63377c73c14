package review

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"free4chat-agent/internal/plain"
	"free4chat-agent/room"
)

// How long a closed Change can be restored or reverted.
const (
	KeepDiscarded = 14 * 24 * time.Hour
	KeepLanded    = 90 * 24 * time.Hour
)

// Decision is what someone wants done with a Change.
type Decision struct {
	room.ChangeDecision
	By room.Author
}

// Approval is one person's choice to land the current revision.
type Approval struct {
	room.ChangeApproval
	Person string `json:"person"`
	Force  bool   `json:"force,omitempty"`
}

// Landing is a decision that is being carried out. It is stored first, so that
// after a crash its ID can tell whether it happened.
type Landing struct {
	ID     string            `json:"id"`
	Action room.ChangeAction `json:"action"`
	By     []string          `json:"by"`
	Force  bool              `json:"force,omitempty"`
}

// Refusal says why a decision has no effect, in words for whoever made it.
type Refusal string

func (r Refusal) Error() string { return string(r) }

// Objection says why a decision cannot be taken, or is nil.
func (c *Change) Objection(d Decision) error {
	switch handed := d.Action == room.DoHandOver && c.State.Waits(); {
	case handed && c.Landing == nil && !c.Working: // the Room's own word, and it can be restored
	case !d.By.CanApprove():
		return Refusal("Only the Room's owner or an approver can decide on a Change.")
	case d.Digest != c.Current.Digest:
		return Refusal(fmt.Sprintf("That decision was on another revision, so it did nothing. Read revision %d, and decide again.", c.Number))
	case !c.State.Allows(d.Action):
		return Refusal(fmt.Sprintf("The Change is %s, so %q does nothing.", strings.Replace(string(c.State), "conflict", "in conflict", 1), d.Action))
	case c.Landing != nil:
		return Refusal("Another decision on this Change came first.")
	case c.Working:
		return Refusal("The Agent is still working on this Change. Wait for its turn to end, or stop it.")
	}
	return nil
}

// Decide takes a decision that has no Objection and is in the audit record. Apply
// and Commit need that many different people to choose the same. id is new.
func (c *Change) Decide(d Decision, needed int, id string) {
	c.Note = ""
	landing := &Landing{ID: id, Action: d.Action, By: []string{d.By.Name}}
	switch d.Action {
	case room.DoResolve: // that takes a turn
		return
	case room.DoCheck:
		c.State, c.Allowed, c.Owed, c.Tree = room.ChangeChecking, d.Digest, false, ""
		return
	case room.DoApply, room.DoCommit:
		c.reword(d)
		var forced int
		if landing.By, forced = c.approve(d); len(landing.By) < needed {
			return
		}
		landing.Force = d.Force && forced >= needed
	}
	if c.Landing = landing; c.Owed {
		c.Wait()
	}
}

// reword takes a decision's commit message, which nobody else has approved if it is new.
func (c *Change) reword(d Decision) {
	message := strings.TrimSpace(d.Message)
	if message == "" || message == c.message() {
		return
	}
	void := func(a Approval) bool { return a.Action == room.DoCommit && a.Person != d.Person }
	if c.Message = message; slices.ContainsFunc(c.Approvals, void) {
		c.Approvals = slices.DeleteFunc(slices.Clone(c.Approvals), void)
		c.Note = d.By.Name + " changed the commit message, so those who had chosen Commit must choose it again."
	}
}

// approve returns the names of all who have chosen as d has, and how many of
// them did so in spite of the checks.
func (c *Change) approve(d Decision) (names []string, forced int) {
	c.Approvals = slices.DeleteFunc(slices.Clone(c.Approvals), func(a Approval) bool { return a.Person == d.Person })
	c.Approvals = append(c.Approvals, Approval{room.ChangeApproval{ID: d.By.ID, Name: d.By.Name, Action: d.Action}, d.Person, d.Force})
	for _, a := range c.Approvals {
		if a.Action != d.Action {
			continue
		}
		if names = append(names, a.Name); a.Force {
			forced++
		}
	}
	return names, forced
}

// Landed ends the Landing, which has happened.
func (c *Change) Landed(e Ending) {
	c.Wait()
	action := c.Landing.Action
	e.By = strings.Join(c.Landing.By, " and ")
	c.Landing, c.Conflicts, c.Ending = nil, nil, e
	switch action {
	case room.DoApply:
		c.State = room.ChangeApplied
	case room.DoCommit:
		c.State = room.ChangeCommitted
	case room.DoRevert:
		c.State = room.ChangeReverted
	case room.DoRestore:
		c.State, c.Approvals, c.Ending = room.ChangeOpen, nil, Ending{}
	default:
		c.State, c.Approvals, c.Ending.Handed = room.ChangeDiscarded, nil, action == room.DoHandOver
	}
}

// Failed ends the Landing, which has written nothing. The approvals stand, since
// they are of the revision, so any of those people can try again.
func (c *Change) Failed(why string) {
	c.Wait()
	c.Landing, c.Note = nil, why
}

// Conflicted ends a Landing whose merge overlaps other edits of those files. The
// Agent can resolve that only for an Apply.
func (c *Change) Conflicted(paths []string) {
	list := plain.Cut(plain.Line(strings.Join(paths, ", ")), 400)
	switch c.Landing.Action {
	case room.DoRevert:
		c.Failed("Nothing was reverted, because the same lines have been edited since in " + list + ".")
	case room.DoCommit:
		c.Failed("Nothing was committed, because the Change builds on edits that are not committed, in " + list + ". Apply it, or have the operator commit those first.")
	default:
		c.Failed("")
		c.State, c.Conflicts = room.ChangeConflict, paths
	}
}

// Foresee takes in the files in which an Apply would now conflict, as after
// another Change has landed.
func (c *Change) Foresee(conflicts []string) {
	if !c.AtRest() {
		return
	}
	if c.State, c.Conflicts = room.ChangeOpen, conflicts; len(conflicts) > 0 {
		c.State = room.ChangeConflict
	}
}

// AtRest reports whether a Change waits for people and for nothing else.
func (c *Change) AtRest() bool {
	return c.State.Waits() && c.State != room.ChangeChecking && c.Landing == nil
}

// Expired reports whether a closed Change is to be forgotten.
func (c *Change) Expired(now time.Time) bool {
	keep := KeepLanded
	if c.State == room.ChangeDiscarded {
		keep = KeepDiscarded
	}
	return !c.State.Waits() && c.Landing == nil && now.Sub(c.Ending.At) > keep
}
