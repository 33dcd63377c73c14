package task

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"free4chat-agent/harness/graph/response"
	"free4chat-agent/harness/loop"
	"free4chat-agent/internal/project/checks"
)

func TestRejectedPlanChangesNothing(t *testing.T) {
	good := []string{"it works"}
	var many []string
	for i := range maxPaths + 1 {
		many = append(many, fmt.Sprint(i))
	}
	for _, c := range []struct {
		code string
		plan Plan
	}{
		{"invalid_criteria", Plan{}},
		{"invalid_criteria", Plan{Criteria: many[:9]}},
		{"invalid_criteria", Plan{Criteria: []string{strings.Repeat("é", 1001)}}},
		{"invalid_paths", Plan{Criteria: good, Paths: many}},
		{"invalid_paths", Plan{Criteria: good, Paths: []string{"../x"}}},
		{"unknown_check_ids", Plan{Criteria: good, CheckIDs: []string{"unit", "other"}}},
	} {
		var r Record
		if rejection, ok := errors.AsType[*loop.Rejection](r.Adopt(c.plan, []string{"unit"})); !ok || rejection.Code != c.code {
			t.Errorf("%+v: %v, want %s", c.plan, rejection, c.code)
		}
		if diff := cmp.Diff(Record{}, r); diff != "" {
			t.Errorf("a rejected plan changed the record: %s", diff)
		}
	}
}

func TestReportIsCutToItsLimits(t *testing.T) {
	report := new(Record).Report(response.WorkerReport{Summary: strings.Repeat("é", 2000), MissingPaths: slices.Repeat([]string{"x"}, 9)})
	if len([]rune(report.Summary)) != maxSummary || len(report.MissingPaths) != maxMissingPaths {
		t.Errorf("%d characters and %d paths", len([]rune(report.Summary)), len(report.MissingPaths))
	}
}

func TestStatusComesFromTheFacts(t *testing.T) {
	code := func(statuses ...checks.Status) Facts {
		var outcomes []checks.Outcome
		for _, s := range statuses {
			outcomes = append(outcomes, checks.Outcome{Status: s})
		}
		return Facts{Changed: true, Present: true, NeedsTest: true, Checks: checks.Combine(outcomes)}
	}
	with := func(f Facts, change func(*Facts)) Facts { change(&f); return f }
	for want, cases := range map[response.Status][]Facts{
		response.Completed: {{}, {Refused: true}, {Unanswered: true}, code(checks.Passed), {Changed: true, Present: true},
			with(code(checks.Passed), func(f *Facts) { f.Refused = true })},
		response.Unverified: {code(), code(checks.Passed, checks.Unavailable), code(checks.NotRun), code(checks.Stale),
			with(code(checks.Failed), func(f *Facts) { f.Deferred = true })},
		response.Incomplete: {{Meant: true}, code(checks.Failed), code(checks.Stale, checks.Failed), code(checks.Unavailable, checks.Failed),
			with(code(checks.Passed), func(f *Facts) { f.Present = false }), with(code(checks.Passed), func(f *Facts) { f.Unfinished = "more" })},
		response.Blocked:       {{Meant: true, Refused: true}, with(code(checks.Passed), func(f *Facts) { f.Stop = response.Blocked })},
		response.InputRequired: {{Meant: true, Unanswered: true}},
		response.Uncertain:     {{Uncertain: true, Stop: response.Canceled}},
	} {
		for _, f := range cases {
			if got := f.Status(); got != want {
				t.Errorf("%+v is %s, want %s", f, got, want)
			}
		}
	}
}

func TestOnlyAPlainNoHaltsARun(t *testing.T) {
	for answer, want := range map[string]bool{"": true, Halt: true, "No.": true, "stop here": true, GoOn: false, "no problem, go on": false, "now try grep": false} {
		if Halts(answer) != want {
			t.Errorf("Halts(%q) = %t", answer, !want)
		}
	}
}
