package room

import (
	"crypto/sha256"
	"encoding/hex"
	"slices"
)

// The types of this file come with ExtChanges. The Runtime alone decides and
// lands a Change. The Room shows what it is told, and carries people's clicks.

// Digest returns the SHA-256 of a patch in lower-case hex, which is its name.
func Digest(patch []byte) string {
	sum := sha256.Sum256(patch)
	return hex.EncodeToString(sum[:])
}

// ChangeState is where a Change stands.
type ChangeState string

// The states of a Change.
const (
	ChangeChecking  ChangeState = "checking"
	ChangeOpen      ChangeState = "open"
	ChangeConflict  ChangeState = "conflict"
	ChangeApplied   ChangeState = "applied"
	ChangeCommitted ChangeState = "committed"
	ChangeDiscarded ChangeState = "discarded"
	ChangeReverted  ChangeState = "reverted"
)

// Waits reports whether a Change has yet to be landed or discarded. While it
// does, the Room drops neither it nor its Task.
func (s ChangeState) Waits() bool {
	return s == ChangeChecking || s == ChangeOpen || s == ChangeConflict
}

// ChangeReport is all that a Runtime says of one Change. It sends one whenever
// any of it moves, and again after it reconnects. Each replaces the last, so
// those of one Change must be sent one at a time. Any member of a Task may
// report a Change in it, and only that Agent can then replace or withdraw it.
type ChangeReport struct {
	ChangeID      string      `json:"changeId"`                // see IsRequestID
	TaskRequestID string      `json:"taskRequestId,omitempty"` // empty in Room chat
	Revision      int         `json:"revision"`                // from 1
	Digest        string      `json:"digest"`                  // of the revision; what a decision names
	State         ChangeState `json:"state"`

	// Patch is the Digest of the patch that people see, in git's format with
	// --binary. Leave it out unless that is not Digest, as after Redacted.
	Patch string `json:"patch,omitempty"`
	// Since is the Digest of the patch from the revision before to this one.
	Since    string `json:"since,omitempty"`
	Redacted bool   `json:"redacted,omitempty"` // credentials were taken out of Patch
	// NoPatch says why the Room gets no patch, such as that it is over
	// MaxPatchBytes, and how to read it. Patch and Since are then ignored.
	NoPatch string `json:"noPatch,omitempty"`

	Files        []ChangeFile `json:"files"`
	FilesOmitted int          `json:"filesOmitted,omitempty"` // past MaxChangeFiles
	Touches      []Touch      `json:"touches,omitempty"`
	Conflicts    []string     `json:"conflicts,omitempty"` // paths
	Base         Base         `json:"base,omitzero"`
	Stacked      bool         `json:"stacked,omitempty"` // Base is the branch of the Task's last Change
	Summary      string       `json:"summary,omitempty"` // the Agent's, in Markdown
	Message      string       `json:"message,omitempty"` // suggested for the commit

	Checks []Check `json:"checks"`
	Merged bool    `json:"merged,omitempty"` // Checks ran on the merge with the project as it is now
	// ChecksWait says that the checks run only when an approver chooses
	// DoCheck, as they do with no sandbox.
	ChecksWait bool `json:"checksWait,omitempty"`
	Forceable  bool `json:"forceable,omitempty"` // a failing check stopped a landing, and Force is on offer

	Approvals []ChangeApproval `json:"approvals,omitempty"` // of this revision, each person once
	Needed    int              `json:"needed,omitempty"`    // approvals to land; 0 means 1
	DecidedBy string           `json:"decidedBy,omitempty"` // the name of whoever brought about State
	Branch    string           `json:"branch,omitempty"`    // ChangeCommitted
	Pushes    bool             `json:"pushes,omitempty"`    // a Commit sends its branch to the operator's remote
	Pushed    bool             `json:"pushed,omitempty"`    // and it has
	Link      string           `json:"link,omitempty"`      // what the remote printed for the pushed Branch

	// Busy is a sentence, such as "Applying". Pages then offer no decision.
	Busy string `json:"busy,omitempty"`
	// Note says why the last decision did not take effect.
	Note string `json:"note,omitempty"`

	// Continues is the ChangeID of a HandOver's Change, once this Change holds
	// its work. The Room then drops that one, and sends its Agent DoHandOver.
	Continues string `json:"continues,omitempty"`
}

// ChangeFile is one file of a Change.
type ChangeFile struct {
	Path      string `json:"path"`           // from the repository's root, as in the patch
	From      string `json:"from,omitempty"` // the path before a move
	Status    string `json:"status"`         // "added", "modified", "deleted" or "renamed"
	Added     int    `json:"added"`
	Removed   int    `json:"removed"`
	Binary    bool   `json:"binary,omitempty"`
	Generated bool   `json:"generated,omitempty"`
}

// Touch names the files of one kind that a reviewer should look at twice.
type Touch struct {
	Kind  string   `json:"kind"`
	Paths []string `json:"paths"`
}

// The kinds of Touch. Pages show any other as it is spelled.
const (
	TouchTests    = "tests"
	TouchChecks   = "checks"
	TouchCI       = "ci"
	TouchHooks    = "hooks"
	TouchSettings = "agent-settings"
)

// Base is the project as it was when a copy was made of it.
type Base struct {
	Branch      string `json:"branch,omitempty"`      // none for a detached HEAD
	Commit      string `json:"commit,omitempty"`      // none before the first
	Uncommitted bool   `json:"uncommitted,omitempty"` // the operator's uncommitted edits are part of it
}

// Check is one of the project's checks, as the Runtime ran it on a revision.
type Check struct {
	ID      string  `json:"id"`
	Status  string  `json:"status"` // that of a verification line, or CheckRunning
	Detail  string  `json:"detail,omitempty"`
	Command string  `json:"command,omitempty"`
	Output  string  `json:"output,omitempty"` // or its end after a "…"
	Seconds float64 `json:"seconds,omitempty"`
	// FailedBefore says that it also fails on the copy's start, and NewFailures
	// names the tests that fail only with the Change.
	FailedBefore bool     `json:"failedBefore,omitempty"`
	NewFailures  []string `json:"newFailures,omitempty"`
}

// The values of Check.Status that pages tell apart from the rest.
const (
	CheckPassed  = "passed"
	CheckFailed  = "failed"
	CheckRunning = "running"
)

// ChangeApproval is one person's choice to land a revision.
type ChangeApproval struct {
	ID     string       `json:"id"` // the participant's
	Name   string       `json:"name"`
	Action ChangeAction `json:"action"`
}

// ChangeReceipt answers a ChangeReport. If any patch is Missing, the report has
// had no effect: send those, then the report again.
type ChangeReceipt struct {
	Missing []string `json:"missing,omitempty"` // digests
}

// ChangeWithdrawal removes one of the sender's Changes from the Room, because it
// became empty or can no longer be restored. An unknown one is no error.
type ChangeWithdrawal struct {
	ChangeID string `json:"changeId"`
}

// ChangeAction is what someone wants done with a Change.
type ChangeAction string

// The actions.
const (
	DoCheck   ChangeAction = "check"
	DoApply   ChangeAction = "apply"
	DoCommit  ChangeAction = "commit"
	DoDiscard ChangeAction = "discard"
	DoRestore ChangeAction = "restore"
	DoRevert  ChangeAction = "revert"
	DoResolve ChangeAction = "resolve" // the Agent is to resolve the conflict in its copy

	// DoHandOver is the Room's own, and in no frame: another Agent's Change now
	// holds this work, so close this one. Its author is that Agent, and the Room
	// refuses further reports of the Change with CodeHandedOver.
	DoHandOver ChangeAction = "hand-over"
)

// Allows reports whether an action makes sense in a state. The Room refuses any
// other at once, and the Runtime has the last word on these.
func (s ChangeState) Allows(action ChangeAction) bool {
	switch action {
	case DoCheck, DoApply, DoCommit, DoDiscard:
		return s.Waits()
	case DoResolve:
		return s == ChangeConflict
	case DoRestore:
		return s == ChangeDiscarded || s == ChangeReverted
	case DoRevert:
		return s == ChangeApplied
	}
	return false
}

// ChangeDecision is the body of an ActionChange event: a click, addressed to the
// Change's Agent in the Change's scope. It starts no turn. The event's
// Participant has the Human's id, name and role. The Room has already refused
// non-approvers and stale digests, and the Runtime checks both again.
//
// Pages show the decision as under way until the next ChangeReport, so answer
// each with one, even if it is the same as the last.
type ChangeDecision struct {
	ChangeID string       `json:"changeId"`
	Digest   string       `json:"digest"`
	Action   ChangeAction `json:"action"`
	Message  string       `json:"message,omitempty"` // with DoCommit; if empty, the suggested one
	Force    bool         `json:"force,omitempty"`   // land in spite of a failing check
	// Person is the same for all seats from the owner's key, and otherwise the
	// participant's id. Count approvals by it.
	Person string `json:"person,omitempty"`
}

// CarriedChange is the waiting Change of a Task that is handed over. The new
// holder reads its Patch from the Room, puts it in its own copy, and reports a
// Change that Continues it. Until then it stays with the earlier holder, so
// that a hand-over which fails loses nothing.
type CarriedChange struct {
	ChangeID string `json:"changeId"`
	Patch    string `json:"patch"` // a Digest
	Redacted bool   `json:"redacted,omitempty"`
	Base     Base   `json:"base,omitzero"`
}

// Workplace says where an Agent works in one scope. A Runtime sends it whenever
// any of it moves, and again after it reconnects. Each replaces the last.
type Workplace struct {
	ScopeID string `json:"scopeId"`
	InPlace bool   `json:"inPlace,omitempty"` // in the operator's own files, not a copy
	Base    Base   `json:"base,omitzero"`
	// Preparing is a sentence on how far a slow copy is.
	Preparing string `json:"preparing,omitempty"`
	// Private are the files left out of the copy. Only approvers see them.
	Private        []string `json:"private,omitempty"`
	PrivateOmitted int      `json:"privateOmitted,omitempty"` // past MaxListed
	Absent         []string `json:"absent,omitempty"`         // submodules that the copy lacks

	Sandboxed   bool     `json:"sandboxed,omitempty"`
	Hosts       []string `json:"hosts,omitempty"`       // that the sandbox may reach
	Unsandboxed string   `json:"unsandboxed,omitempty"` // why not, in a sentence
}

// ChangeComment starts a Thread on a Change, or with ThreadID adds to one. A
// Human sends it as FrameComment. Any Agent that can read the Change may send it
// too, and is shown as an Agent.
type ChangeComment struct {
	ChangeID string `json:"changeId"`
	ThreadID string `json:"threadId,omitempty"`
	// Digest is the revision whose line a new Thread names. If that is no longer
	// the latest, the Thread follows its Quote there, or is outdated at once.
	Digest string `json:"digest,omitempty"`
	// Comment has no Path if it is on the whole Change.
	Comment
	ClientKey string `json:"clientKey,omitempty"`
}

// Change is a ChangeReport as one Human sees it, with what people have made of it.
type Change struct {
	ChangeReport
	Agent     Author `json:"agent"`
	Sequence  int64  `json:"sequence"` // of the event that announced this revision
	UpdatedAt int64  `json:"updatedAt"`

	// ApprovedBy has the ids of those who chose the action with most Approvals.
	ApprovedBy []string `json:"approvedBy"`
	// Pending is a decision that the Agent has yet to answer.
	Pending *ChangeApproval `json:"pending,omitempty"`
	Threads []Thread        `json:"threads,omitempty"` // oldest first
	Viewed  []string        `json:"viewed,omitempty"`  // the paths that this Human has marked
	Readers []Author        `json:"readers,omitempty"` // the others who have it open
}

// Thread is a conversation about one line of a Change, a file if Line is 0, or
// all of it if there is no Path. Line is that in the latest revision.
type Thread struct {
	ID    string `json:"threadId"`
	Path  string `json:"path,omitempty"`
	Line  int    `json:"line,omitempty"`
	Side  string `json:"side,omitempty"` // as in Comment
	Quote string `json:"quote,omitempty"`
	// Outdated says that the latest revision no longer shows its line. Line is
	// then the last that it had.
	Outdated   bool    `json:"outdated,omitempty"`
	ResolvedBy string  `json:"resolvedBy,omitempty"` // a name; empty while it is open
	Replies    []Reply `json:"replies"`              // at least one
}

// Reply is one comment in a Thread.
type Reply struct {
	Author    Author `json:"author"`
	Text      string `json:"text"`
	Revision  int    `json:"revision"`
	CreatedAt int64  `json:"createdAt"`
}

// Patches returns the digests of the patches that r names. r must be clean.
func (r *ChangeReport) Patches() []string {
	return slices.DeleteFunc(slices.Compact([]string{r.Patch, r.Since}), func(digest string) bool { return digest == "" })
}

// Passed reports whether there are checks, and all of them passed.
func (r *ChangeReport) Passed() bool {
	return len(r.Checks) > 0 && !slices.ContainsFunc(r.Checks, func(c Check) bool { return c.Status != CheckPassed })
}

// Ready reports whether a Change now waits for people rather than for its Runtime.
func (r *ChangeReport) Ready() bool {
	return r.State.Waits() && r.Busy == "" && (r.State != ChangeChecking || r.ChecksWait)
}
