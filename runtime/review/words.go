package review

import (
	"cmp"
	"fmt"
	"strings"
	"unicode"

	"free4chat-agent/internal/plain"
	"free4chat-agent/internal/project/checks"
	"free4chat-agent/room"
)

const maxBranchName = 40

// Report returns what a Room is shown, but for the digests of the patches.
func (c *Change) Report() room.ChangeReport {
	r := room.ChangeReport{
		ChangeID: c.ID, Revision: c.Number, Digest: c.Current.Digest, State: c.State, Continues: c.Continues,
		Base: cmp.Or(c.BuildsOn, room.Base(c.Current.Base)), Stacked: c.BuildsOn != room.Base{},
		Summary: c.Summary, Message: c.message(), Conflicts: c.Conflicts, Note: c.Note, Busy: c.busy(),
		Checks: c.Checks, Merged: c.merged(),
		Touches: c.touches(), DecidedBy: c.Ending.By, Branch: c.Ending.Branch, Pushed: c.Ending.Pushed, Link: c.Ending.Link,
	}
	if c.State.Waits() && c.State != room.ChangeChecking {
		r.ChecksWait = c.Tree == "" && len(c.Checks) > 0
		r.Forceable = c.Broken() || r.ChecksWait && c.Note != ""
	}
	for _, f := range c.Current.Files {
		r.Files = append(r.Files, room.ChangeFile{
			Path: f.Path, From: f.From, Status: string(f.Status), Added: f.Added, Removed: f.Removed, Binary: f.Binary, Generated: f.Generated,
		})
	}
	for _, a := range c.Approvals {
		r.Approvals = append(r.Approvals, a.ChangeApproval)
	}
	return r
}

// touches returns the files that decide whether checks pass, or run later unasked.
func (c *Change) touches() (all []room.Touch) {
	byRole := map[checks.Role][]string{}
	for _, path := range c.Paths() {
		role := checks.RoleOf(path)
		byRole[role] = append(byRole[role], path)
	}
	for _, t := range []struct {
		kind string
		role checks.Role
	}{
		{room.TouchSettings, checks.AgentSettings}, {room.TouchHooks, checks.Hooks}, {room.TouchCI, checks.CI},
		{room.TouchChecks, checks.Definitions}, {room.TouchTests, checks.Tests},
	} {
		if paths := byRole[t.role]; paths != nil {
			all = append(all, room.Touch{Kind: t.kind, Paths: paths})
		}
	}
	return all
}

func (c *Change) busy() string {
	switch {
	case c.Landing != nil:
		return map[room.ChangeAction]string{
			room.DoApply: "Applying", room.DoCommit: "Committing", room.DoRevert: "Reverting", room.DoRestore: "Restoring",
			room.DoDiscard: "Discarding", room.DoHandOver: "Handing over",
		}[c.Landing.Action]
	case c.Working:
		return "The Agent is still working"
	case c.Owed:
		return "The failing checks are going back to the Agent"
	}
	return ""
}

// Result returns what the Change makes of its Task.
func (c *Change) Result() room.Result {
	switch c.State {
	case room.ChangeDiscarded, room.ChangeReverted:
		return room.Result{Outcome: room.Outcome(c.State)}
	case room.ChangeApplied, room.ChangeCommitted:
		return room.Result{Outcome: room.Outcome(c.State), Verified: c.Passed()}
	}
	return room.Result{Outcome: room.InReview, Verified: c.Passed()}
}

// News tells the Agent what has become of a Change that is closed.
func (c *Change) News() string {
	switch c.State {
	case room.ChangeApplied:
		return "Your last Change was applied to the project."
	case room.ChangeCommitted:
		return fmt.Sprintf("Your last Change was committed on the branch %q.", c.Ending.Branch)
	}
	return fmt.Sprintf("Your last Change was %s, so its edits are no longer in your copy.", c.State)
}

// Paths returns every path that the Change touches.
func (c *Change) Paths() (paths []string) {
	for _, f := range c.Current.Files {
		if paths = append(paths, f.Path); f.From != "" {
			paths = append(paths, f.From)
		}
	}
	return paths
}

// Extent says how large the Change is, as in "2 files, +10 -3".
func (c *Change) Extent() string {
	var added, removed int
	for _, f := range c.Current.Files {
		added, removed = added+f.Added, removed+f.Removed
	}
	what := fmt.Sprint(len(c.Current.Files), " files")
	if len(c.Current.Files) == 1 {
		what = plain.Cut(plain.Line(c.Current.Files[0].Path), 200)
	}
	return fmt.Sprintf("%s, +%d -%d", what, added, removed)
}

// message suggests a commit's: a subject of whole words, and the request below if
// that is not all of it.
func (c *Change) message() string {
	if c.Message != "" {
		return c.Message
	}
	subject, cut := strings.CutSuffix(cmp.Or(c.Title, "Change "+c.ID), "…")
	if at := strings.LastIndexByte(subject, ' '); cut && at > 0 {
		subject = strings.TrimRight(subject[:at], " ,;:(")
	}
	if c.Request == subject {
		return subject
	}
	return strings.TrimSpace(subject + "\n\n" + c.Request)
}

// CommitMessage returns the message of the commit that is being made.
func (c *Change) CommitMessage() string {
	var text strings.Builder
	text.WriteString(c.message() + "\n\n")
	if c.Asker != "" {
		fmt.Fprintf(&text, "Requested-by: %s\n", plain.Line(c.Asker))
	}
	for _, name := range c.Landing.By {
		fmt.Fprintf(&text, "Approved-by: %s\n", plain.Line(name))
	}
	return text.String()
}

// Branch returns a name for that commit's branch, from its subject.
func (c *Change) Branch() string {
	subject, _, _ := strings.Cut(c.CommitMessage(), "\n")
	var name string
	for _, word := range strings.FieldsFunc(strings.ToLower(subject), func(r rune) bool { return !unicode.IsLetter(r) && !unicode.IsDigit(r) }) {
		if len(name)+len(word) > maxBranchName {
			break
		}
		name += "-" + word
	}
	return "free4chat/" + cmp.Or(strings.TrimPrefix(name, "-"), c.ID)
}

// Failures returns the failing checks for the Agent to read, or "".
func (v Verdict) Failures() string {
	var text strings.Builder
	for _, k := range v.Checks {
		if k.Status == room.CheckFailed {
			fmt.Fprintf(&text, "$ %s\n%s\n%s. %s\n\n", k.Command, strings.TrimSpace(k.Output), strings.TrimSuffix(k.Detail, "."), History(k))
		}
	}
	return strings.TrimSpace(text.String())
}

// History says whether a check's failure is the Change's doing.
func History(k room.Check) string {
	switch {
	case !k.FailedBefore:
		return ""
	case len(k.NewFailures) > 0:
		return "It failed before this Change too, but these failures are new: " + plain.Cut(plain.Line(strings.Join(k.NewFailures, ", ")), 600) + "."
	}
	return "It failed before this Change too."
}
