package approval

import (
	"cmp"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"fmt"
)

// Kind is what an action does. The values are ACP tool kinds.
type Kind string

// No mode accepts Read, SwitchMode or Other.
const (
	Edit       Kind = "edit"
	Delete     Kind = "delete"
	Move       Kind = "move"
	Execute    Kind = "execute"
	Read       Kind = "read" // of a file that usually holds secrets
	SwitchMode Kind = "switch_mode"
	Other      Kind = "other"
)

// Action is something that needs approval, described completely.
type Action struct {
	Kind  Kind
	Title string
	// Diffs are the file changes, if any.
	Diffs []Diff
	// Note says what neither the diffs nor the input can.
	Note string
	// Input is shown as JSON: a command with its limits, or a call's arguments.
	Input any
	// AlwaysAsk keeps every mode from accepting the action.
	AlwaysAsk bool
	// Grant, if set, lets a person allow for good every action that has this Grant.
	Grant string
	// Subject, if set, tells the action from an equal one on other files.
	Subject string
	// Result, if set, is filled in by a command as it ends, for Frontend.Ended.
	Result *Result
}

// Result is how a command went.
type Result struct {
	ExitCode *int   `json:"exit_code"` // nil if it never ran
	Output   string `json:"output"`
}

// Diff is the text of one file before and after a change.
type Diff struct {
	Path     string // absolute
	Old, New string
	Created  bool // the file does not exist yet
}

// fingerprint identifies the action by everything that it does.
func (a Action) fingerprint() (string, error) {
	input, err := json.Marshal(a.Input)
	if err != nil {
		return "", fmt.Errorf("describe %q: %w", a.Title, err)
	}
	sum := sha256.New()
	// Lengths keep the fields apart; JSON would fold bytes that are not UTF-8.
	field := func(s string) { fmt.Fprintf(sum, "%d:%s", len(s), s) }
	field(string(a.Kind))
	field(a.Note)
	field(string(input))
	field(a.Subject)
	for _, d := range a.Diffs {
		field(d.Path)
		field(d.Old)
		field(d.New)
		field(fmt.Sprint(d.Created))
	}
	return hex.EncodeToString(sum.Sum(nil)), nil
}

// identity is the same for actions that one refusal covers: a command is the
// same whatever its limits.
func (r Request) identity() string { return cmp.Or(r.Action.Grant, r.Fingerprint) + r.Action.Subject }

// Request is an action waiting for a decision.
type Request struct {
	ID          string
	Fingerprint string
	Action      Action
	// TakesReason says that the words of whoever rejects it will be acted on.
	TakesReason bool
}

// Outcome is what became of a request or a question.
type Outcome string

// A request ends as Approved or Denied, a question as Answered or Declined,
// and either may end as TimedOut or Canceled.
const (
	Approved Outcome = "approved"
	Denied   Outcome = "denied"
	Answered Outcome = "answered"
	Declined Outcome = "declined"
	TimedOut Outcome = "timed_out"
	Canceled Outcome = "canceled"
)

// Decision settles the request whose ID and fingerprint it names.
type Decision struct {
	RequestID   string
	Fingerprint string
	Outcome     Outcome
	By          string
	Always      bool   // Approved, with the action's Grant
	Reason      string // of one who Denied it
}

// Refusal is the error for an action that was not approved.
type Refusal struct {
	Title   string
	Outcome Outcome
	Reason  string // the person's words, if any
	Again   bool   // it was refused earlier, so nobody was asked
}

func (r *Refusal) Error() string {
	switch r.Outcome {
	case TimedOut:
		return fmt.Sprintf("nobody approved %q in time", r.Title)
	case Canceled:
		return fmt.Sprintf("the request for %q was withdrawn", r.Title)
	}
	if r.Reason != "" {
		return fmt.Sprintf("%q was not approved. The reviewer says: %s", r.Title, r.Reason)
	}
	return fmt.Sprintf("%q was not approved", r.Title)
}
