// Package task holds the rules of one run as plain values: what is planned,
// what may be spent, and what the facts add up to. It does no I/O, and nothing
// that a model says counts as a fact.
package task

import (
	"cmp"
	"fmt"
	"path"
	"slices"
	"strings"
	"unicode/utf8"

	"free4chat-agent/harness/graph/response"
	"free4chat-agent/harness/loop"
	"free4chat-agent/internal/plain"
)

const (
	maxCriteria     = 8
	maxCriterion    = 1000
	maxPaths        = 200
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

// Record is what all roles know of a task. It lives outside their conversations.
type Record struct{ response.TaskRecord }

// Plan is Architect's proposal for a task.
type Plan struct {
	Paths    []string `json:"paths" help:"files or folders that may change"`
	Criteria []string `json:"criteria" help:"what must be true afterwards"`
	CheckIDs []string `json:"check_ids,omitempty" help:"-"`
}

// Planned reports whether there is a plan.
func (r *Record) Planned() bool { return len(r.Criteria) > 0 }

// Adopt widens the plan by p, or changes nothing and returns a rejection. Its
// paths are clean, with slashes, and relative to the project. A plan can ask for
// more checks than the change needs, never for fewer.
func (r *Record) Adopt(p Plan, checkIDs []string) error {
	badCriterion := func(c string) bool { return strings.TrimSpace(c) == "" || utf8.RuneCountInString(c) > maxCriterion }
	outside := func(p string) bool { return p == "" || p == ".." || path.IsAbs(p) || strings.HasPrefix(p, "../") }
	unknown := func(id string) bool { return !slices.Contains(checkIDs, id) }
	switch paths := plain.Distinct(slices.Concat(r.Paths, p.Paths)); {
	case len(p.Criteria) == 0 || len(p.Criteria) > maxCriteria || slices.ContainsFunc(p.Criteria, badCriterion):
		return loop.Reject("invalid_criteria", "Give 1 to %d criteria, each a sentence of at most %d characters.", maxCriteria, maxCriterion)
	case len(paths) > maxPaths || slices.ContainsFunc(p.Paths, outside):
		return loop.Reject("invalid_paths", "A plan holds at most %d files or folders, all inside the project.", maxPaths)
	case slices.ContainsFunc(p.CheckIDs, unknown):
		return loop.Reject("unknown_check_ids", "Leave check_ids out, or use these: %s.", plain.Cut(List(checkIDs, "none"), 1000))
	default:
		r.Criteria, r.Paths, r.Checks = p.Criteria, paths, plain.Distinct(slices.Concat(r.Checks, p.CheckIDs))
		return nil
	}
}

// Permit rejects a change to a file outside the plan.
func (r *Record) Permit(file string) error {
	if len(r.Paths) == 0 || slices.ContainsFunc(r.Paths, func(p string) bool { return p == "." || p == file || strings.HasPrefix(file, p+"/") }) {
		return nil
	}
	return loop.Reject("outside_plan", "%s is outside the planned paths (%s). Architect can add it with plan_task.", file, plain.Cut(List(r.Paths, ""), 600))
}

// AllowsRootTest reports whether paths leave room for a test_*.py in the root.
func AllowsRootTest(paths []string) bool {
	return len(paths) == 0 || slices.ContainsFunc(paths, func(p string) bool {
		matched, _ := path.Match("test_*.py", p) // the pattern is well formed
		return matched || p == "."
	})
}

// Report files a worker's report and returns it as filed.
func (r *Record) Report(report response.WorkerReport) response.WorkerReport {
	report.Summary = plain.Cut(report.Summary, maxSummary)
	report.MissingPaths = report.MissingPaths[:min(len(report.MissingPaths), maxMissingPaths)]
	r.Reports = append(r.Reports, report)
	return report
}

// Unanswered reports whether the last question got no answer.
func (r *Record) Unanswered() bool {
	return len(r.Answers) > 0 && r.Answers[len(r.Answers)-1].Answer == ""
}

// Describe returns the plan and the answers for a model.
func (r *Record) Describe() string {
	var b strings.Builder
	for _, c := range r.Criteria {
		fmt.Fprintf(&b, "Criterion: %s\n", c)
	}
	if len(r.Paths) > 0 {
		fmt.Fprintf(&b, "Writable: %s\n", List(r.Paths, ""))
	}
	return b.String()
}

// DescribeAnswers returns what the user was asked, for a model that was not there.
func (r *Record) DescribeAnswers() string {
	var b strings.Builder
	for _, a := range r.Answers {
		fmt.Fprintf(&b, "Asked %q: %s %s\n", a.Question, a.Outcome, a.Answer)
	}
	return b.String()
}

// List joins items for a sentence, or returns empty.
func List(items []string, empty string) string {
	return cmp.Or(strings.Join(items, ", "), empty)
}
