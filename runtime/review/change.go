// Package review is a Change's life: its revisions, its checks, what people
// decide, and how it lands.
//
// A Change is a plain value with no clock, goroutine or I/O. Its methods take
// what has happened, and Next says what is to be done about it. Its JSON form is
// part of the store's format. Package keeper does the work, and the stories in
// testdata show the rules.
package review

import (
	"fmt"
	"slices"
	"time"

	"free4chat-agent/room"
	"free4chat-agent/runtime/workcopy"
)

// MaxRepairs is how often failing checks go back to the Agent for one instruction.
const MaxRepairs = 2

// Change is the work in one copy, from its first revision until it is landed or
// discarded.
type Change struct {
	ID    string           `json:"id"`
	State room.ChangeState `json:"state"`
	Began time.Time        `json:"began"`
	// Continues is the Change of another Agent whose work this one took over.
	Continues string `json:"continues,omitempty"`
	// BuildsOn is the commit of the Task's last Change, which the project lacked.
	BuildsOn room.Base `json:"buildsOn,omitzero"`

	Number   int               `json:"number"` // of the Current revision
	Current  workcopy.Revision `json:"current"`
	Previous workcopy.Revision `json:"previous,omitzero"`
	// Draft says that Current was read in the middle of a turn, for a card. The
	// next reading takes its place and its number.
	Draft   bool   `json:"draft,omitempty"`
	Title   string `json:"title,omitempty"`   // the request, in a line
	Request string `json:"request,omitempty"` // and whole
	Asker   string `json:"asker,omitempty"`   // who made it
	Summary string `json:"summary,omitempty"` // the Agent's

	Verdict
	// Allowed is the digest whose checks may run outside a sandbox.
	Allowed string `json:"allowed,omitempty"`
	// Printed is the digest that the operator last had printed, which their next
	// Apply or Commit is taken to mean.
	Printed string `json:"printed,omitempty"`
	Repairs int    `json:"repairs,omitempty"`
	// Working says that a turn is running in the copy, and Owed that the Agent is
	// to get one for the failing checks. Neither outlasts the daemon.
	Working bool `json:"-"`
	Owed    bool `json:"-"`

	Approvals []Approval `json:"approvals,omitempty"`
	Message   string     `json:"message,omitempty"` // for its commit, as an approver last wrote it
	Landing   *Landing   `json:"landing,omitempty"`
	Conflicts []string   `json:"conflicts,omitempty"`
	Note      string     `json:"note,omitempty"` // why the last decision did not take effect
	Ending    Ending     `json:"ending,omitzero"`
}

// Verdict is what the checks have shown.
type Verdict struct {
	Checks []room.Check `json:"checks,omitempty"`
	// Tree names the files that all of them ran on: the revision's own, or its
	// merge with the project. It is empty until then.
	Tree string `json:"tree,omitempty"`
}

// Ending is how a Change came to be closed.
type Ending struct {
	At     time.Time `json:"at"`
	By     string    `json:"by,omitempty"`
	Branch string    `json:"branch,omitempty"`
	Commit string    `json:"commit,omitempty"`
	Link   string    `json:"link,omitempty"`
	Pushed bool      `json:"pushed,omitempty"`
	// Handed says that it was discarded because another Agent has its work.
	Handed bool `json:"handed,omitempty"`
}

// Step is what a Change needs next.
type Step int

// The steps.
const (
	Rest     Step = iota
	AskLeave      // to run the checks outside a sandbox
	RunChecks
	Land // carry out the Landing
)

// Next returns the step that is due. An Apply waits for checks that can run.
func (c *Change) Next(sandboxed bool) Step {
	due := c.State == room.ChangeChecking && !c.Working && !c.Owed
	switch l := c.Landing; {
	case due && c.MayCheck(sandboxed) && (l == nil || l.Action == room.DoApply && !l.Force):
		return RunChecks
	case l != nil:
		return Land
	case due:
		return AskLeave
	}
	return Rest
}

// MayCheck reports whether the revision's code may be run.
func (c *Change) MayCheck(sandboxed bool) bool { return sandboxed || c.Allowed == c.Current.Digest }

// Begin notes that a turn starts in the copy. Any but a repair is a new
// instruction, whose failures may be given back anew.
func (c *Change) Begin(repair bool) {
	if c.Repairs++; !repair {
		c.Repairs = 0
	}
	c.halt()
	c.State, c.Working, c.Owed, c.Note = room.ChangeChecking, true, false, ""
}

// Revise takes in the copy's files as they are now, and reports whether they are
// another revision. What was checked or approved then no longer counts.
func (c *Change) Revise(r workcopy.Revision) bool {
	if c.Current.Start != "" && r.Start != c.Current.Start { // it is on the project now
		c.BuildsOn = room.Base{}
	}
	if r.Digest == c.Current.Digest {
		if r.Tree != c.Current.Tree { // the same patch, on a start that has moved
			c.State, c.Conflicts, c.Tree = room.ChangeChecking, nil, ""
		}
		c.Current = r
		return false
	}
	if !c.Draft {
		c.Number, c.Previous = c.Number+1, c.Current
	}
	if c.Current, c.Draft, c.State = r, c.Working, room.ChangeChecking; !c.Working {
		c.Repairs, c.Owed = MaxRepairs, false // it is not the Agent's doing
	}
	c.Verdict, c.Approvals, c.Conflicts, c.Note = Verdict{}, nil, nil, ""
	return true
}

// End notes that the turn is over, after a last Revise. A turn that changed
// nothing, such as a repair that the Agent turned down, leaves all as it was.
// After one that was cut short, nothing sets the Agent going again.
func (c *Change) End(summary string, cutShort bool) (revised bool) {
	revised, c.Working, c.Draft = c.Draft, false, false
	switch {
	case !revised || summary == "":
	case c.Summary == "":
		c.Summary = summary
	default: // a later reply tells only of its own turn
		c.Summary = fmt.Sprintf("%s\n\n**Revision %d:** %s", room.Cut(c.Summary, room.MaxChangeText/2), c.Number, summary)
	}
	if cutShort {
		c.Repairs = MaxRepairs
	}
	if c.Tree != "" {
		c.Wait()
	}
	return revised
}

// Checked takes in the results of the revision's checks. A new failure goes back
// to the Agent, if it is there. One that the copy started with does so once: it
// may be what the Agent was asked to mend.
func (c *Change) Checked(v Verdict, agent bool) {
	c.Verdict = v
	failing := slices.ContainsFunc(v.Checks, func(k room.Check) bool { return k.Status == room.CheckFailed })
	c.Owed = agent && c.Landing == nil && failing && (c.Repairs == 0 || c.Repairs < MaxRepairs && c.Broken())
	if !c.Owed {
		c.Wait()
	}
}

// Stale reports whether the work must first be brought onto the project as it is
// now, for the Agent to see what is wrong with it.
func (c *Change) Stale() bool { return len(c.Conflicts) > 0 || c.merged() && c.Broken() }

func (c *Change) merged() bool { return c.Tree != "" && c.Tree != c.Current.Tree }

// Recheck makes the checks due, if the revision waits without their results. That
// is after a restart, or for a command, and so starts no turn.
func (c *Change) Recheck() {
	if c.Wait(); c.State == room.ChangeOpen && c.Tree == "" {
		c.State, c.Repairs = room.ChangeChecking, MaxRepairs
	}
}

// Broken reports whether a check fails in a way that it did not before.
func (v Verdict) Broken() bool {
	return slices.ContainsFunc(v.Checks, func(k room.Check) bool {
		return k.Status == room.CheckFailed && (!k.FailedBefore || len(k.NewFailures) > 0)
	})
}

// Passed reports whether there are checks, and all of them passed.
func (v Verdict) Passed() bool { return (&room.ChangeReport{Checks: v.Checks}).Passed() }

// Wait leaves a Change that was being checked to the people, with whatever is
// known of it.
func (c *Change) Wait() {
	if c.halt(); c.State != room.ChangeChecking {
		return
	}
	if c.State, c.Owed, c.Draft = room.ChangeOpen, false, false; len(c.Conflicts) > 0 {
		c.State = room.ChangeConflict
	}
}

// halt owns up to the checks that will not finish.
func (c *Change) halt() {
	c.Checks = slices.Clone(c.Checks)
	for i, k := range c.Checks {
		if k.Status == room.CheckRunning {
			c.Checks[i].Status, c.Checks[i].Detail = NotRun, "It was stopped before it ended."
		}
	}
}

// NotRun is the status of a check that has no result.
const NotRun = "unverified"
