package web

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"free4chat-agent/room"
)

// changeView is a Change as one person sees it, on its card or on its page.
type changeView struct {
	room.Change
	screen *screen
}

// change returns nil if the Room has no such Change.
func (s *screen) change(id string) *changeView {
	if i := slices.IndexFunc(s.Changes, func(c room.Change) bool { return c.ChangeID == id }); i >= 0 {
		return &changeView{s.Changes[i], s}
	}
	return nil
}

// waitingChanges returns those of a Task, or with no id of Room chat.
func (s *screen) waitingChanges(taskID string) (waiting []*changeView) {
	for _, c := range s.Changes {
		if c.TaskRequestID == taskID && c.State.Waits() {
			waiting = append(waiting, &changeView{c, s})
		}
	}
	return waiting
}

func changeKey(id string) string { return "change:" + id }

func (c *changeView) card() block {
	return block{key: changeKey(c.ChangeID), template: "change-card", data: c}
}

// revisionBlock is what stands in a feed where a revision was announced. A
// Change that waits has its card at the end instead.
func (e entry) revisionBlock() block {
	switch c := e.screen.change(e.ChangeID); {
	case c == nil || c.Sequence != e.Sequence:
		return block{key: eventKey(e.Sequence), template: "revision", stamp: true}
	case !c.State.Waits():
		return c.card()
	}
	return block{}
}

// Href is the address of its review page.
func (c *changeView) Href() string { return c.screen.Href(viewReview, "change", c.ChangeID) }

// Home is the address of its Task, or of Room chat.
func (c *changeView) Home() string {
	if c.TaskRequestID == "" {
		return c.screen.Href(viewChat)
	}
	return c.screen.Href(viewTask, "task", c.TaskRequestID)
}

// Title names the Change in a line.
func (c *changeView) Title() string {
	asked := "A Change in Room chat"
	if i := slices.IndexFunc(c.screen.Tasks, func(t room.Task) bool { return t.RequestID == c.TaskRequestID }); i >= 0 {
		asked = c.screen.Tasks[i].Summary
	}
	if subject := headline(c.Message); !strings.HasPrefix(asked, subject) { // or it may be cut short
		return subject
	}
	return headline(asked)
}

// Size counts the files, and sums their lines.
func (c *changeView) Size() (size struct{ Files, Added, Removed int }) {
	size.Files = len(c.Files) + c.FilesOmitted
	for _, f := range c.Files {
		size.Added, size.Removed = size.Added+f.Added, size.Removed+f.Removed
	}
	return size
}

// Reviewers returns the Agents that this person can ask for a second opinion.
func (c *changeView) Reviewers() []*agent {
	if !c.State.Waits() || c.screen.You.Role == room.Viewer {
		return nil
	}
	return slices.DeleteFunc(c.screen.AgentList(), func(a *agent) bool { return a.ID == c.Agent.ID || !a.Connected })
}

// Unresolved counts the open threads.
func (c *changeView) Unresolved() (n int) {
	for _, t := range c.Threads {
		if t.ResolvedBy == "" {
			n++
		}
	}
	return n
}

// Standing says where the Change stands.
func (c *changeView) Standing() standing {
	landed := "unverified"
	if c.Passed() {
		landed = "verified"
	}
	switch {
	case c.Busy != "":
		return standing{Label: headline(c.Busy), Mark: "working"}
	case c.State == room.ChangeConflict:
		return standing{Label: "In conflict", Mark: "failed"}
	case c.Ready():
		return standing{Label: "Ready for review", Mark: "waiting"}
	case c.State == room.ChangeChecking:
		return standing{Label: "Checking", Mark: "working"}
	case c.State == room.ChangeApplied:
		return standing{Label: "Applied", Mark: landed}
	case c.State == room.ChangeCommitted:
		return standing{Label: "Committed", Mark: landed}
	case c.State == room.ChangeReverted:
		return standing{Label: "Reverted", Mark: "halted"}
	}
	return standing{Label: "Discarded", Mark: "halted"}
}

// check is a Check, and how it is put to a person.
type check struct {
	room.Check
	Standing standing
}

// Took says how long the check ran.
func (c check) Took() string { return elapsed(int64(c.Seconds * 1000)) }

// CheckList returns the checks, each with its standing.
func (c *changeView) CheckList() (checks []check) {
	for _, ran := range c.Checks {
		s := standing{Label: "Not run", Mark: "halted"}
		switch failed := ran.Status == room.CheckFailed; {
		case ran.Status == room.CheckPassed:
			s = standing{Label: "Passed", Mark: "verified"}
		case ran.Status == room.CheckRunning:
			s = standing{Label: "Running", Mark: "working"}
		case failed && ran.FailedBefore && len(ran.NewFailures) == 0:
			s = standing{Label: "Fails without this Change too", Mark: "known"}
		case failed && ran.FailedBefore:
			s = standing{Label: "Failed before, and has " + count(len(ran.NewFailures), "new failure"), Mark: "failed"}
		case failed:
			s = standing{Label: "Failed", Mark: "failed"}
		case ran.Status != "unverified" && ran.Status != "deferred":
			s.Label = "No result: " + ran.Status
		}
		checks = append(checks, check{ran, s})
	}
	return checks
}

// Verdict sums up the checks.
func (c *changeView) Verdict() standing {
	marks := map[string]int{}
	for _, ran := range c.CheckList() {
		marks[ran.Standing.Mark]++
	}
	all := count(len(c.Checks), "check")
	of := func(n int) string {
		if n == len(c.Checks) {
			return all
		}
		return fmt.Sprintf("%d of %s", n, all)
	}
	s := standing{Label: "No checks were run", Mark: "halted"}
	switch {
	case c.Passed():
		s = standing{Label: all + " passed", Mark: "verified"}
	case marks["failed"] > 0:
		s = standing{Label: of(marks["failed"]+marks["known"]) + " failed", Mark: "failed"}
		if marks["known"] > 0 {
			s.Label += fmt.Sprintf(", %d as before this Change", marks["known"])
		}
	case marks["working"] > 0, c.State == room.ChangeChecking && !c.ChecksWait && c.Busy == "":
		s = standing{Label: "Checks are running", Mark: "working"}
	case c.ChecksWait && c.State.Waits():
		s = standing{"Checks wait for an approver", "With no sandbox they run this Change's code on the operator's machine, so read it first.", "queued"}
	case marks["known"] > 0:
		s = standing{Label: of(marks["known"]) + " failed, as before this Change", Mark: "known"}
	case len(c.Checks) > 0:
		s.Label = of(marks["halted"]) + " gave no result"
	}
	if c.Merged {
		s.Detail = "On this Change merged with the project as it is now."
	}
	return s
}

// warning is a line above the diff.
type warning struct {
	Text  string
	Paths []string
	Grave bool
}

var touches = map[string]string{
	room.TouchTests:    "It changes tests, so a pass may prove less than it did.",
	room.TouchChecks:   "It changes how the project is checked. The checks here ran as they were defined before.",
	room.TouchCI:       "It changes CI, which runs with the project's secrets.",
	room.TouchHooks:    "It changes hooks, which run on the machines of those who work on the project.",
	room.TouchSettings: "It changes an agent's settings or instructions, which later runs will follow.",
}

// Warnings returns what to know before reading the diff.
func (c *changeView) Warnings() (all []warning) {
	if c.State == room.ChangeConflict {
		all = append(all, warning{"It conflicts with the project as it is now, so nothing was written.", c.Conflicts, true})
	}
	if c.Stacked && c.State.Waits() {
		all = append(all, warning{Text: "It builds on this Task's last commit. Commit goes on from there. Apply writes only this Change, so first merge the branch", Paths: []string{c.Base.Branch}})
	}
	if c.NoPatch != "" {
		all = append(all, warning{Text: c.NoPatch, Grave: true})
	}
	if c.Redacted {
		all = append(all, warning{Text: "It holds a credential. That is redacted here and in the download, but would land as it is.", Grave: true})
	}
	for _, t := range c.Touches {
		all = append(all, warning{Text: cmp.Or(touches[t.Kind], "It changes "+t.Kind+"."), Paths: t.Paths})
	}
	return all
}

var actionNames = map[room.ChangeAction]string{
	room.DoCheck: "Run checks", room.DoApply: "Apply", room.DoCommit: "Commit", room.DoDiscard: "Discard",
	room.DoRestore: "Restore", room.DoRevert: "Revert", room.DoResolve: "Resolve", room.DoHandOver: "Hand over",
}

func actionName(action room.ChangeAction) string { return cmp.Or(actionNames[action], string(action)) }

// decision is the bar under a review: what this person can do, and what they wait for.
type decision struct {
	*changeView
	offer
	Absent string // says so if the Agent is not there
}

// offer is the buttons of a decision.
type offer struct {
	Check, Resolve, Land, Force, Revise, Discard, Restore, Revert bool
}

func (c *changeView) decision() decision {
	d := decision{changeView: c}
	left := !slices.ContainsFunc(c.screen.Everyone(), func(p room.Participant) bool { return p.ID == c.Agent.ID })
	switch {
	case left && c.State.Waits():
		d.Absent = "Its Agent has left the Room. The operator can still land it with the change command, and Discard here only takes it off the page."
	case !left && c.screen.agent(c.Agent.ID) == nil:
		d.Absent = "Its Agent is not connected. A decision takes effect once it is back."
	}
	if !c.screen.You.CanApprove() {
		return d
	}
	if left {
		d.Discard = c.State.Waits()
		return d
	}
	can := func(action room.ChangeAction) bool { return c.Busy == "" && c.State.Allows(action) }
	d.offer = offer{
		Check: can(room.DoCheck) && c.ChecksWait, Resolve: can(room.DoResolve), Land: can(room.DoApply), Force: can(room.DoApply) && c.Forceable,
		Revise: c.State.Waits(), Discard: can(room.DoDiscard), Restore: can(room.DoRestore), Revert: can(room.DoRevert),
	}
	return d
}

// Frame returns the frame that chooses an action, with further pairs as for frame.
func (d decision) Frame(action string, pairs ...any) (string, error) {
	return frame(room.FrameChangeDecide, append([]any{"changeId", d.ChangeID, "digest", d.Digest, "action", action}, pairs...)...)
}

// Cards returns what holds up the Agent or the checks, such as a new host.
func (d decision) Cards() []waiting {
	return slices.DeleteFunc(slices.Clone(d.screen.Waiting), func(w waiting) bool {
		return w.task != d.TaskRequestID || w.Kind != room.NeedApproval && w.Kind != room.NeedQuestion || d.ChecksWait || !d.State.Waits()
	})
}

// Blocked reports whether it waits for someone else.
func (d decision) Blocked() bool { return d.Ready() && !d.screen.You.CanApprove() }

// workplace returns where the Agent of this place works, if it has said.
func (s *screen) workplace() *room.Workplace {
	if s.Task != nil {
		return s.Task.Workplace
	}
	if agents := s.AgentList(); s.Place.View == viewChat && len(agents) == 1 {
		return agents[0].state.Workplace
	}
	return nil
}
