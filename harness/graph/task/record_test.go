package task

import (
	"errors"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"free4chat-agent/harness/graph/contract"
	"free4chat-agent/harness/graph/response"
	"free4chat-agent/harness/verify"
)

func record(request string) *Record {
	return New(request, contract.For(request), []string{"unit", "lint"})
}

func code(err error) string {
	if rejection, ok := errors.AsType[*Rejection](err); ok {
		return rejection.Code
	}
	return ""
}

func TestRejectedPlanChangesNothingAndListsTheValidChecks(t *testing.T) {
	good, many := []string{"it works"}, slices.Repeat([]string{"unit"}, 17)
	for _, c := range []struct {
		code string
		plan Plan
	}{
		{"invalid_criteria", Plan{}},
		{"invalid_criteria", Plan{Criteria: many[:9]}},
		{"invalid_criteria", Plan{Criteria: []string{strings.Repeat("é", 1001)}}},
		{"invalid_paths", Plan{Criteria: good, Paths: many}},
		{"invalid_paths", Plan{Criteria: good, Paths: []string{"../x"}}},
		{"invalid_check_ids", Plan{Criteria: good, CheckIDs: many}},
		{"unknown_check_ids", Plan{Criteria: good, CheckIDs: []string{"unit", "other"}}},
		{"regression_scope_missing", Plan{Criteria: good, Paths: []string{"tests/test_a.py"}, NeedsRootTest: true}},
	} {
		r := record("it should be blue")
		before := r.View()
		err := r.Adopt(c.plan)
		if code(err) != c.code || !strings.Contains(err.Error(), "unit, lint") {
			t.Errorf("%+v: %v, want %s", c.plan, err, c.code)
		}
		if diff := cmp.Diff(before, r.View()); diff != "" || r.IsChange() {
			t.Errorf("a rejected plan changed the record: %s", diff)
		}
	}
}

func TestOnlyAPlanOfProseForARequestAboutProseSelectsNoCheck(t *testing.T) {
	adopt := func(r *Record, path string, ids ...string) string {
		err := r.Adopt(Plan{Criteria: []string{"ok"}, Paths: []string{path}, CheckIDs: ids})
		return code(err) + strings.Join(r.Selected(), ",")
	}
	docs, bug := record("update the docs"), record("fix the bug")
	got := []string{
		adopt(docs, "a.go", "lint"), adopt(docs, "a.go"), adopt(docs, "README.md"), adopt(docs, "a.go"),
		adopt(bug, "requirements.txt"),
	}
	if diff := cmp.Diff([]string{"lint", "lint", "", "check_required", "unit,lint"}, got); diff != "" {
		t.Error(diff)
	}
}

func TestPoliciesDenyByDefault(t *testing.T) {
	granted := map[Role][]Capability{
		Architect: {Delegate, Manage, Interact, RoomAct},
		Explorer:  {Manage, ReadWorkspace},
		Tester:    {Manage, ReadWorkspace},
		Coder:     {Manage, ReadWorkspace, ReadFile, Write, Restore},
		Verifier:  {Execute},
		Scout:     {ReadNetwork},
		MCP:       {Connect, Invoke},
		Guide:     nil,
	}
	for role, want := range granted {
		for _, c := range []Capability{Delegate, Manage, Interact, RoomAct, ReadWorkspace, ReadFile, ReadNetwork, Write, Restore, Execute, Connect, Invoke} {
			if err := record("fix it").Permit(role, c); (err == nil) != slices.Contains(want, c) {
				t.Errorf("%s, %s: %v", role, c, err)
			}
		}
	}
}

func TestStateOfTheTaskWithdrawsWhatThePolicyGrants(t *testing.T) {
	closed, uncertain := record("fix it"), record("fix it")
	if err := closed.BeginFinalCheck(); err != nil {
		t.Fatal(err)
	}
	uncertain.MarkUncertain()
	for r, want := range map[*Record][]Capability{
		closed:                   {Execute, Connect},
		uncertain:                nil,
		record("change nothing"): {Connect, Invoke},
	} {
		var got []Capability
		for i, owner := range []Role{Coder, Coder, Verifier, MCP, MCP} {
			if r.Permit(owner, gated[i]) == nil {
				got = append(got, gated[i])
			}
		}
		if diff := cmp.Diff(want, got); diff != "" {
			t.Error(diff)
		}
	}
}

func TestReportIsCutToItsLimits(t *testing.T) {
	filed := record("fix it").Report(response.WorkerReport{Summary: strings.Repeat("é", 2000), MissingPaths: make([]string, 9)})
	if n := len([]rune(filed.Summary)); n != 1500 || len(filed.MissingPaths) != 8 {
		t.Errorf("%d characters and %d paths", n, len(filed.MissingPaths))
	}
}

func TestStrongestStatusWins(t *testing.T) {
	edited := func(checks verify.Status, stop response.Status, deferred bool) Evidence {
		return Evidence{Written: []string{"a.go"}, Applied: true, Checks: verify.Verdict{Status: checks}, Stop: stop, Deferred: deferred}
	}
	for _, c := range []struct {
		evidence  Evidence
		uncertain bool
		want      response.Status
	}{
		{edited(verify.Passed, "", false), false, response.Completed},
		{edited(verify.Passed, response.Canceled, true), true, response.Uncertain},
		{edited(verify.Passed, response.Failed, false), false, response.Failed},
		{edited(verify.Unavailable, "", false), false, response.Unverified},
		{edited(verify.Unavailable, response.Canceled, false), false, response.Canceled},
		{edited(verify.Unavailable, response.Blocked, false), false, response.Blocked},
		{edited(verify.Failed, "", true), false, response.Unverified},
		{edited(verify.Failed, "", false), false, response.Incomplete},
		{edited(verify.NotRun, "", false), false, response.Incomplete},
		{Evidence{Checks: verify.Verdict{Status: verify.Passed}, RanFinal: true}, false, response.Incomplete},
		{Evidence{Checks: verify.Verdict{Status: verify.Unavailable}, RanFinal: true}, false, response.Incomplete},
	} {
		r := record("fix it")
		if c.uncertain {
			r.MarkUncertain()
		}
		if got := r.Judge(c.evidence); got.Status != c.want || got.Completion.Satisfied != (c.want == response.Completed) {
			t.Errorf("%+v: %+v, want %s", c.evidence, got, c.want)
		}
	}
}

func TestNoRepairFollowsAnUnfinishedReport(t *testing.T) {
	failed := Evidence{Applied: true, Checks: verify.Verdict{Status: verify.Failed, Repairable: true}}
	for status, want := range map[string]Node{Done: Repair, NeedsContext: End} {
		r := record("fix it")
		r.Report(response.WorkerReport{Role: "explorer", Status: status})
		if err := r.BeginFinalCheck(); err != nil {
			t.Fatal(err)
		}
		if got := r.Next(failed); got != want {
			t.Errorf("after a report of %s: %q, want %q", status, got, want)
		}
	}
}
