// Package task holds the rules of one run as a plain value: what is planned,
// what each role may do, and what the evidence adds up to. It does no I/O, and
// nothing that a model says counts as evidence.
package task

import (
	"fmt"
	"path"
	"slices"
	"strings"
	"unicode/utf8"

	"free4chat-agent/harness/graph/contract"
	"free4chat-agent/harness/graph/response"
	"free4chat-agent/internal/plain"
)

const (
	maxCriteria     = 8
	maxCriterion    = 1000
	maxPaths        = 16
	maxCheckIDs     = 16
	maxSummary      = 1500
	maxMissingPaths = 8
)

// The statuses of a worker's report, and the codes of Coder's handoffs.
const (
	Done         = "done"
	NeedsContext = "needs_context"
	Blocked      = "blocked"

	TurnLimit  = "worker_turn_limit"
	NoProgress = "worker_no_progress"
)

// Rejection is typed feedback for a model. It has no effect, and the model may
// try again.
type Rejection struct{ Code, Advice string }

func (r *Rejection) Error() string { return r.Code + ": " + r.Advice }

// Reject returns a *Rejection.
func Reject(code, format string, args ...any) error {
	return &Rejection{code, fmt.Sprintf(format, args...)}
}

// Record is the state of a task. It lives outside every role's history.
type Record struct {
	objective string
	contract  contract.Contract
	available []string // IDs of the project's checks

	criteria []string // empty: the objective
	paths    []string // empty: the whole project
	selected []string
	reports  []response.WorkerReport
	answers  []response.UserAnswer

	frozen    bool // the plan can no longer change
	closed    bool // editing is over for this attempt
	uncertain bool

	repairs, continuations int
}

// New returns the record of a task that is to pass all of the project's checks.
func New(objective string, c contract.Contract, checkIDs []string) *Record {
	return &Record{objective: objective, contract: c, available: checkIDs, selected: checkIDs}
}

// IsChange reports whether the task must change files to be complete.
func (r *Record) IsChange() bool { return r.contract.Kind == contract.Change }

// BecomeChange makes it so, if the request allows.
func (r *Record) BecomeChange() {
	if r.contract.Writes {
		r.contract.Kind = contract.Change
	}
}

// BecomeQuestion undoes that, for a request that has been met outside the project.
func (r *Record) BecomeQuestion() {
	if r.IsChange() {
		r.contract.Kind = contract.Question
	}
}

// Contract returns what the request allows, and the task's kind by now.
func (r *Record) Contract() contract.Contract { return r.contract }

// Selected returns the IDs of the checks that must pass.
func (r *Record) Selected() []string { return r.selected }

// Plan is Architect's proposal for a task.
type Plan struct {
	Paths    []string `json:"paths"` // clean, with slashes, relative to the project
	Criteria []string `json:"criteria"`
	CheckIDs []string `json:"check_ids"`
	// NeedsRootTest says that the only check would find no test to run.
	NeedsRootTest bool `json:"-"`
}

// Adopt makes p the plan, or changes nothing and returns a *Rejection.
func (r *Record) Adopt(p Plan) error {
	selected := r.selected
	switch {
	case len(p.CheckIDs) > 0:
		selected = slices.DeleteFunc(slices.Clone(r.available), func(id string) bool { return !slices.Contains(p.CheckIDs, id) })
	case r.docsOnly(p.Paths):
		selected = nil
	}
	if code, advice := r.fault(p, selected); code != "" {
		return Reject(code, "%s Valid check IDs: %s.", advice, list(r.available, "none"))
	}
	r.criteria, r.paths, r.selected = p.Criteria, p.Paths, selected
	r.BecomeChange()
	return nil
}

func (r *Record) fault(p Plan, selected []string) (code, advice string) {
	badCriterion := func(c string) bool { return strings.TrimSpace(c) == "" || utf8.RuneCountInString(c) > maxCriterion }
	outside := func(p string) bool { return p == "" || p == ".." || path.IsAbs(p) || strings.HasPrefix(p, "../") }
	unknown := func(id string) bool { return !slices.Contains(r.available, id) }
	switch {
	case r.frozen:
		return "plan_frozen", "Work has begun, so the plan is fixed. Go on with it."
	case len(p.Criteria) == 0 || len(p.Criteria) > maxCriteria || slices.ContainsFunc(p.Criteria, badCriterion):
		return "invalid_criteria", fmt.Sprintf("Give 1 to %d criteria, each a sentence of at most %d characters.", maxCriteria, maxCriterion)
	case len(p.Paths) > maxPaths || slices.ContainsFunc(p.Paths, outside):
		return "invalid_paths", fmt.Sprintf("Give at most %d files or folders inside the project.", maxPaths)
	case len(p.CheckIDs) > maxCheckIDs || slices.Contains(p.CheckIDs, ""):
		return "invalid_check_ids", fmt.Sprintf("Give at most %d check IDs, or leave check_ids out.", maxCheckIDs)
	case slices.ContainsFunc(p.CheckIDs, unknown):
		return "unknown_check_ids", "Use valid IDs, or leave check_ids out."
	case len(selected) == 0 && len(r.available) > 0 && !r.docsOnly(p.Paths):
		return "check_required", "A change to code needs a check: name one in check_ids."
	case p.NeedsRootTest && len(selected) > 0 && !allowsRootTest(p.Paths):
		return "regression_scope_missing", "The project has no tests yet. Add a new test_NAME.py in the project's root to paths."
	}
	return "", ""
}

func allowsRootTest(scope []string) bool {
	return covers(scope, ".") || slices.ContainsFunc(scope, func(p string) bool {
		matched, _ := path.Match("test_*.py", p) // the pattern is well formed
		return matched
	})
}

// docsOnly reports whether changing these files is a matter of prose alone.
func (r *Record) docsOnly(paths []string) bool {
	return r.contract.Docs && len(paths) > 0 && !slices.ContainsFunc(paths, func(p string) bool { return !contract.IsDoc(p) })
}

// ProposeWrite notes that a write was put up for approval: the plan is now fixed.
func (r *Record) ProposeWrite() { r.frozen = true }

// BeginFinalCheck fixes the plan and closes editing for this attempt. A task
// that is not yet a change has neither, and may still become one.
func (r *Record) BeginFinalCheck() error {
	if r.handoff() != "" {
		return Reject("coder_handoff_unresolved", "Coder has not finished. Give coder the remaining work first.")
	}
	if r.IsChange() {
		r.frozen, r.closed = true, true
	}
	return nil
}

// Closed reports whether editing is over for this attempt.
func (r *Record) Closed() bool { return r.closed }

// MarkUncertain notes an effect that may or may not have happened.
func (r *Record) MarkUncertain() { r.uncertain = true }

// Report files a worker's report and returns it as filed.
func (r *Record) Report(report response.WorkerReport) response.WorkerReport {
	report.Summary = plain.Cut(report.Summary, maxSummary)
	report.MissingPaths = report.MissingPaths[:min(len(report.MissingPaths), maxMissingPaths)]
	r.reports = append(r.reports, report)
	return report
}

// OpenReports returns each worker's latest report, where that is not done.
func (r *Record) OpenReports() []response.WorkerReport {
	var open []response.WorkerReport
	for _, report := range r.reports {
		open = slices.DeleteFunc(open, func(o response.WorkerReport) bool { return o.Role == report.Role })
		if report.Status != Done {
			open = append(open, report)
		}
	}
	return open
}

// handoff returns the code of the handoff that Coder's latest assignment ended in.
func (r *Record) handoff() string {
	for _, report := range r.OpenReports() {
		if report.Code != "" {
			return report.Code
		}
	}
	return ""
}

// Answer files what became of a question.
func (r *Record) Answer(a response.UserAnswer) { r.answers = append(r.answers, a) }

// View returns the record for a client.
func (r *Record) View() response.TaskRecord {
	criteria := r.criteria
	if len(criteria) == 0 {
		criteria = []string{r.objective}
	}
	return response.TaskRecord{
		Objective: r.objective, Criteria: criteria, Paths: r.paths, Checks: r.selected,
		Frozen: r.frozen, Reports: r.reports, Answers: r.answers,
	}
}

// Describe returns the record for a model, in as few words as will do.
func (r *Record) Describe() string {
	var b strings.Builder
	fmt.Fprintf(&b, "Objective: %s\n", plain.Cut(r.objective, maxSummary))
	for _, c := range r.criteria {
		fmt.Fprintf(&b, "Criterion: %s\n", c)
	}
	switch {
	case !r.contract.Writes:
		b.WriteString("Writable: nothing, as the user asked\n")
	case r.closed:
		b.WriteString("Writable: nothing, the final checks have begun\n")
	default:
		fmt.Fprintf(&b, "Writable: %s\n", list(r.paths, "the whole project"))
	}
	if r.contract.Commands {
		fmt.Fprintf(&b, "Checks: %s\n", list(r.selected, "none"))
	}
	for _, a := range r.answers {
		fmt.Fprintf(&b, "Asked %q: %s %s\n", a.Question, a.Outcome, a.Answer)
	}
	for _, report := range r.OpenReports() {
		fmt.Fprintf(&b, "Unfinished: %s reported %s: %s\n", report.Role, report.Status, report.Summary)
	}
	return b.String()
}

func list(items []string, empty string) string {
	if len(items) == 0 {
		return empty
	}
	return strings.Join(items, ", ")
}
