package room

import (
	"cmp"
	"slices"
)

// The types of this file come with ExtOutcomes.

// Outcome is what came of a whole Task, as its files show it.
type Outcome string

// The outcomes.
const (
	Answered  Outcome = "answered"  // no file changed
	Changed   Outcome = "changed"   // files changed in the project itself
	Rejected  Outcome = "rejected"  // nothing changed, and a card was refused
	Expired   Outcome = "expired"   // nothing changed, and nobody answered a card
	Cancelled Outcome = "cancelled" // stopped before its turn began
	InReview  Outcome = "review"    // a Change waits, and so does its Task
	Applied   Outcome = "applied"
	Committed Outcome = "committed"
	Discarded Outcome = "discarded"
	Reverted  Outcome = "reverted" // all that it changed was taken back
)

// Result is how a whole Task stands. A Runtime sends it with each Completed or
// Failed step, and it replaces the one before. A Task that has ended gets such a
// step again, with no Accepted before it, when only its Result moves, as after
// an undo or a decision on its Change.
//
// The Result of a Failed step has no Outcome if there is none to tell: nothing
// changed and no card was refused, or a crash hid what happened. That step's
// Summary is the failure's one cause, in a sentence.
type Result struct {
	Outcome Outcome `json:"outcome,omitempty"`
	// Verified says that the checks passed on the files as the Task left them.
	// Nothing else earns a green tick.
	Verified bool `json:"verified,omitempty"`
}

// Check refuses a Result that contradicts itself.
func (r Result) Check() error {
	change := slices.Contains([]Outcome{Changed, InReview, Applied, Committed}, r.Outcome)
	switch {
	case !change && !slices.Contains([]Outcome{"", Answered, Rejected, Expired, Cancelled, Discarded, Reverted}, r.Outcome):
		return CodeInvalidRequest.Because("That is not an outcome of a Task.")
	case r.Verified && !change:
		return CodeInvalidRequest.Because("Only a change can be verified.")
	}
	return nil
}

// Work is what an Agent did in one turn. A Runtime sends it once, with the
// turn's last message, and it is shown to Humans only.
type Work struct {
	Steps   []Step `json:"steps,omitempty"`   // in order; they follow those of the earlier turns
	Omitted int    `json:"omitted,omitempty"` // steps of this turn before those
	Usage   Usage  `json:"usage,omitzero"`    // of the whole scope so far; it replaces the last
}

// StepKind is what a Step did.
type StepKind string

// The kinds of Step.
const (
	StepCommand StepKind = "command"
	StepEdit    StepKind = "edit"
	StepDelete  StepKind = "delete"
	StepMove    StepKind = "move"
)

// StepStatus is how a Step ended.
type StepStatus string

// The ends of a Step.
const (
	StepDone    StepStatus = "done"
	StepFailed  StepStatus = "failed"
	StepRefused StepStatus = "refused" // its card was rejected or expired, so it did not run
	StepUnknown StepStatus = "unknown" // the turn ended first
)

// Step is one command that an Agent ran, or one file that it wrote, as its
// Harness reported it.
type Step struct {
	Kind     StepKind   `json:"kind"`
	Text     string     `json:"text"` // the command line, or the path in the project
	Status   StepStatus `json:"status"`
	ExitCode *int       `json:"exitCode,omitempty"` // where the Harness gave one
	Output   string     `json:"output,omitempty"`   // a command's, or its end after a "…"
}

// Usage is what a conversation has cost. A field is zero unless the Harness
// reports it.
type Usage struct {
	InputTokens  int64   `json:"inputTokens,omitempty"`
	OutputTokens int64   `json:"outputTokens,omitempty"`
	ContextUsed  int64   `json:"contextUsed,omitempty"` // tokens in the model's window now
	ContextSize  int64   `json:"contextSize,omitempty"`
	Cost         float64 `json:"cost,omitempty"`
	Currency     string  `json:"currency,omitempty"` // ISO 4217
}

// Check refuses Work that breaks a limit. w may be nil.
func (w *Work) Check() error {
	if w == nil {
		return nil
	}
	u := w.Usage
	if min(u.InputTokens, u.OutputTokens, u.ContextUsed, u.ContextSize, int64(w.Omitted)) < 0 || u.Cost < 0 || len(u.Currency) > MaxCurrency {
		return CodeInvalidRequest.Because("Usage has no negative figure, and a currency of at most %d letters.", MaxCurrency)
	}
	err := atMost(len(w.Steps), MaxSteps, CodeInvalidRequest, "steps")
	for _, s := range w.Steps {
		if !slices.Contains([]StepKind{StepCommand, StepEdit, StepDelete, StepMove}, s.Kind) ||
			!slices.Contains([]StepStatus{StepDone, StepFailed, StepRefused, StepUnknown}, s.Status) {
			return CodeInvalidRequest.Because("A step has an unknown kind or status.")
		}
		err = cmp.Or(err,
			atMost(Length(s.Text), MaxStepText, CodeInvalidRequest, "characters in a step"),
			atMost(Length(s.Output), MaxStepOutput, CodeInvalidRequest, "characters in a step's output"))
	}
	return err
}

// HandOver marks the addressed text with which a Task passes to another Agent,
// be it by task-handover or by a message in a Task whose holder is gone. It is
// what the Room knew at that moment.
//
// The new holder accepts the Task and works on it, unless it is Finished. Then
// it starts no turn, repeats the Completed step with the same Result, and gives
// all this to its Harness with the next instruction.
type HandOver struct {
	From    string    `json:"from"`             // the name of the earlier holder
	Asker   Kind      `json:"asker"`            // who asked for the Task
	Request string    `json:"request"`          // the Task's summary
	Remark  string    `json:"remark,omitempty"` // the Human's own words, if any; cut to MaxText
	State   TaskState `json:"state"`
	Result  Result    `json:"result,omitzero"`
	// Files are attachments of the Task that the new holder can read. The Room
	// writes the first ones for it: the whole conversation, as Markdown, and the
	// latest patch, if there is one. The Task's own files follow, newest first,
	// up to MaxHandOverFiles in all.
	Files []Attachment `json:"files,omitempty"`
	// Change is the earlier holder's, if one waits (ExtChanges).
	Change *CarriedChange `json:"change,omitempty"`
}

// Finished reports whether there is nothing to do: the Task was completed, and
// the Human asked for no more.
func (h *HandOver) Finished() bool { return h.State == TaskCompleted && h.Remark == "" }
