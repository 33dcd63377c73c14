// Package response defines what the coding graph tells its ACP clients under
// _meta.protoagent. It imports no SDK, so a client can use it for free.
//
// All text in these types has had known secrets removed, but it comes from
// models, files and commands: a client must still show it as plain text.
package response

import "strings"

// MetaKey is the _meta key that carries a Response in a prompt's result, a
// Session in the result of opening a session, and an Event in a thought chunk.
const MetaKey = "protoagent"

// TerminalClient marks, in a saved session's history.Info, one that the
// terminal started.
const TerminalClient = "terminal"

// Status is how a run ended.
type Status string

// The statuses of a run, strongest first.
const (
	Uncertain     Status = "uncertain"      // an effect may or may not have happened
	Unverified    Status = "unverified"     // files changed, and no check could run or they were left to a person
	Canceled      Status = "canceled"       // a person stopped the run
	Failed        Status = "failed"         // the provider or the engine failed
	Blocked       Status = "blocked"        // the change was refused, or a budget ran out
	InputRequired Status = "input_required" // the run ended for want of an answer
	Incomplete    Status = "incomplete"     // the evidence is missing or failing
	Completed     Status = "completed"
	Ready         Status = "ready" // scaffold mode: no model was contacted and nothing was done
)

// Label is the status as shown to a person.
func (s Status) Label() string {
	if s == Completed {
		return "answered"
	}
	return string(s)
}

// Session describes a session that was just opened.
type Session struct {
	Provider string `json:"provider"`
	Model    string `json:"model"`
	// Notice says, when there is no usable model, how to get one.
	Notice string `json:"notice,omitempty"`
}

// Label is "provider/model", or empty if there is no usable model.
func (s Session) Label() string {
	if s.Notice != "" {
		return ""
	}
	return s.Provider + "/" + s.Model
}

// Options is what a client may put in a prompt's _meta.
type Options struct {
	// ExpectChange makes a run that changes no file Incomplete.
	ExpectChange bool `json:"expect_change,omitempty"`
}

// Response is the result of one prompt.
type Response struct {
	Status Status `json:"status"`
	// Answer is the final text. It replaces whatever was streamed, and repeats
	// neither the verification line nor the change summary.
	Answer string `json:"answer"`
	// Note is the facts to show beside the answer, such as that no file changed.
	Note string `json:"note,omitempty"`
	// Command is the slash command's name when the prompt was one.
	Command string `json:"command,omitempty"`

	Diff         string `json:"diff"`          // unified, for reading: what this run changed, or in a Room its Task
	ProposalDiff string `json:"proposal_diff"` // unified: what it proposed, applied or not
	// Patch is the change exactly, for git apply at the repository's root.
	Patch string `json:"patch,omitempty"`
	// PatchNote says what Patch leaves out, or why there is none.
	PatchNote string `json:"patch_note,omitempty"`

	ChangeReview         *Review       `json:"change_review"` // nil unless the run changed files
	Verification         *Verification `json:"verification"`  // nil when there was nothing to verify
	CompletionValidation Completion    `json:"completion_validation"`
	TaskRecord           TaskRecord    `json:"task_record"`
	RunContract          Contract      `json:"run_contract"`

	Events    []string `json:"events"`     // the summaries that were shown live
	RunEvents []Event  `json:"run_events"` // every event
	RunReport Report   `json:"run_report"`
	Trace     string   `json:"trace"`
	Timeline  []Step   `json:"timeline"`

	ApprovalRequests  []ApprovalRequest  `json:"approval_requests"`
	ApprovalDecisions []ApprovalDecision `json:"approval_decisions"`

	Provider  string `json:"provider"`
	Model     string `json:"model"`
	Warning   string `json:"warning"`
	ElapsedMS int64  `json:"elapsed_ms"`
}

// Footer is the verdict to show under the answer, for a client that has only
// text: the change summary or the note, and the verification line.
func (r *Response) Footer() string {
	var parts []string
	if r.Command == "" && r.ChangeReview != nil && len(r.ChangeReview.Files) > 0 {
		parts = append(parts, r.ChangeReview.Summary)
	}
	if r.Note != "" {
		parts = append(parts, r.Note)
	}
	if r.Verification != nil {
		parts = append(parts, r.Verification.Line)
	}
	return strings.Join(parts, "\n\n")
}

// Review is the model-free summary of what a run changed.
type Review struct {
	Files   []FileChange `json:"files"`
	Edits   int          `json:"edits"`
	Added   int          `json:"added"`
	Removed int          `json:"removed"`
	Summary string       `json:"summary"` // the same as plain text, with at most 12 files
}

// FileChange is one file of a Review.
type FileChange struct {
	Path    string `json:"path"`
	Added   int    `json:"added"`
	Removed int    `json:"removed"`
	Note    string `json:"note,omitempty"` // such as "changed since this run"
}

// Verification says what the project's checks showed.
type Verification struct {
	// Status is passed, failed, unverified (a check was not run), stale,
	// unavailable, deferred or uncertain.
	Status string `json:"status"`
	Code   string `json:"code,omitempty"` // such as check_not_run or runner_unavailable
	Detail string `json:"detail"`
	Line   string `json:"line"` // the one line to show
}

// Completion is the evidence behind a status.
type Completion struct {
	Applied           bool     `json:"applied"`            // an approved change is still in the files
	Verified          bool     `json:"verified"`           // every selected check passed on those files
	Satisfied         bool     `json:"satisfied"`          // the run met the rules for its kind of task
	CriteriaSupported bool     `json:"criteria_supported"` // satisfied, and by checks
	Missing           []string `json:"missing,omitempty"`  // what stands in the way
}

// Contract is what the mode allowed, and the kind of run that it turned out to be.
type Contract struct {
	Kind     string `json:"kind"`
	Writes   bool   `json:"writes"`
	Commands bool   `json:"commands"`
	DocsOnly bool   `json:"docs_only"`
	Mode     string `json:"approval_mode"`
}

// TaskRecord is the state that all roles of a run share.
type TaskRecord struct {
	Objective string         `json:"objective"`
	Criteria  []string       `json:"criteria"`
	Paths     []string       `json:"paths"` // empty: the whole project
	Checks    []string       `json:"check_ids"`
	Reports   []WorkerReport `json:"reports"`
	Answers   []UserAnswer   `json:"user_answers"`
}

// WorkerReport is a worker's own account of an assignment. It proves nothing.
type WorkerReport struct {
	Role         string   `json:"role"`
	Status       string   `json:"status"`         // done, needs_context or blocked
	Code         string   `json:"code,omitempty"` // worker_turn_limit or worker_no_progress, for a handoff
	Summary      string   `json:"summary"`
	MissingPaths []string `json:"missing_paths,omitempty"`
}

// UserAnswer is a question and what became of it.
type UserAnswer struct {
	Question string `json:"question"`
	Outcome  string `json:"outcome"` // answered, declined, timed_out or canceled
	Answer   string `json:"answer,omitempty"`
}

// Report holds a run's totals and receipts.
type Report struct {
	RunID        string    `json:"run_id"`
	Profile      string    `json:"profile,omitempty"`
	Cause        string    `json:"cause,omitempty"` // why the run stopped early
	Roles        []string  `json:"roles"`           // in order of first use
	Repairs      int       `json:"repairs"`
	Steps        int       `json:"steps"`
	ToolCalls    int       `json:"tool_calls"`
	ModelCalls   int       `json:"model_calls"`
	InputTokens  int       `json:"input_tokens"`
	OutputTokens int       `json:"output_tokens"`
	CachedTokens int       `json:"cached_tokens"`      // the part of the input that a cache served
	Cost         *float64  `json:"cost_usd,omitempty"` // nil unless the model's price is known
	Commands     []Command `json:"commands"`
	Streams      []Stream  `json:"streams"`
}

// Command is the receipt of a command that ran.
type Command struct {
	CheckID  string   `json:"check_id,omitempty"`
	Purpose  string   `json:"purpose"` // baseline, verify or command
	Argv     []string `json:"argv"`
	Cwd      string   `json:"cwd"`
	ExitCode int      `json:"exit_code"`
	TimedOut bool     `json:"timed_out,omitempty"`
	Canceled bool     `json:"canceled,omitempty"`
	Stdout   string   `json:"stdout"`
	Stderr   string   `json:"stderr"`
}

// Stream is the tail of a worker's text or a command's output.
type Stream struct {
	Agent   string `json:"agent"`
	Channel string `json:"channel"` // text, stdout or stderr
	Text    string `json:"text"`
}

// ApprovalRequest is a gated action that was put to the broker.
type ApprovalRequest struct {
	ID          string   `json:"request_id"`
	Fingerprint string   `json:"fingerprint"`
	Kind        string   `json:"kind"`
	Title       string   `json:"title"`
	Paths       []string `json:"paths,omitempty"`
}

// ApprovalDecision is what became of an ApprovalRequest.
type ApprovalDecision struct {
	RequestID   string `json:"request_id"`
	Fingerprint string `json:"fingerprint"`
	Outcome     string `json:"outcome"` // approved, denied, timed_out or canceled
	DecidedBy   string `json:"decided_by"`
	Always      bool   `json:"always,omitempty"` // it is a standing grant for that command
}

// Kind sorts events for the timeline.
type Kind string

// The kinds of timeline step.
const (
	Send     Kind = "SEND"     // a delegation
	Return   Kind = "RETURN"   // its result
	Model    Kind = "MODEL"    // a model step or final response
	Tool     Kind = "TOOL"     // a tool call's start or end
	Action   Kind = "ACTION"   // a request for a gated action
	Policy   Kind = "POLICY"   // a policy's evaluation or denial
	Approval Kind = "APPROVAL" // an approval request or decision
	Question Kind = "QUESTION" // a question or its outcome
	Context  Kind = "CONTEXT"  // context was prepared
	Budget   Kind = "BUDGET"   // a budget warning or excess
	Task     Kind = "TASK"     // status or progress
	Error    Kind = "ERROR"    // a failure
)

// Step is one line of the timeline.
type Step struct {
	Kind      Kind   `json:"kind"`
	Agent     string `json:"agent"`
	Text      string `json:"text"`
	ElapsedMS int64  `json:"elapsed_ms"`
}

// Event is something that happened in a run.
type Event struct {
	Type string `json:"type"` // such as approval.decided or worker.handoff
	Step
	// Activity, if set, replaces the one-line label of what is going on now,
	// such as "Awaiting approval" or "Coder continuing".
	Activity string `json:"activity,omitempty"`
}
