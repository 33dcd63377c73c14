package graph_test

import (
	"context"
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	acp "github.com/coder/acp-go-sdk"

	"free4chat-agent/harness/graph/response"
	"free4chat-agent/harness/model/scripted"
	"free4chat-agent/internal/testenv"
)

func TestFailingGoTestBecomesAnApprovedVerifiedChangeThatCanBeUndone(t *testing.T) {
	testenv.Program(t, "go", "https://go.dev/dl")
	const before = "package calc\n\nfunc Sum(a, b int) int { return a - b }\n"
	after := strings.Replace(before, "a - b", "a + b", 1)
	r := newRig(t).empty()
	r.write("go.mod", "module calc\n\ngo 1.22\n")
	r.write("calc.go", before)
	r.write("calc_test.go", "package calc\n\nimport \"testing\"\n\nfunc TestSum(t *testing.T) {\n\tif Sum(1, 2) != 3 {\n\t\tt.Fail()\n\t}\n}\n")
	r.answer = answering("the code")
	r.architect(delegate("explorer"), call("ask_user", obj{"question": "Which is wrong?"}), plan("calc.go"), delegate("coder"),
		call("run_check", obj{"check_id": "go-tests"}), say("Sum now adds."))
	r.script("Explorer", read("calc.go"), say("Sum subtracts."))
	r.coder(read("calc.go"), edit("calc.go", "a - b", "a + b"), done)

	res := r.expect(response.Completed, "fix the failing test")
	equal(t, "file", r.file("calc.go"), after)
	equal(t, "answer", res.Answer, "Sum now adds.")
	equal(t, "line", res.Verification.Line, "Verification: passed (go-tests). Details: /trace.")
	equal(t, "files", res.ChangeReview.Files, []response.FileChange{{Path: "calc.go", Added: 1, Removed: 1}})
	equal(t, "completion", res.CompletionValidation, response.Completion{Applied: true, Verified: true, Satisfied: true, CriteriaSupported: true})
	equal(t, "roles", res.RunReport.Roles, []string{"architect", "explorer", "coder", "verifier"})
	equal(t, "cards", r.titles(), []string{"Edit calc.go", "Final verification go-tests"})
	equal(t, "diff", *r.shown()[0].Diff, acp.ToolCallContentDiff{Type: "diff", Path: filepath.Join(r.dir, "calc.go"), OldText: new(before), NewText: after})

	contains(t, r.expect(response.Completed, "/diff").Answer, "+func Sum(a, b int) int { return a + b }")
	r.expect(response.Completed, "/undo")
	equal(t, "file after undo", r.file("calc.go"), before)
	equal(t, "undo card", r.shown()[2].Diff.NewText, before)
}

func TestRejectedEditStopsTheRunAndLeavesTheFile(t *testing.T) {
	r := newRig(t)
	r.decide = rejecting("Edit")
	r.architect(delegate("coder"))
	r.coder(fix)
	res := r.expect(response.Blocked, "fix the sum")
	equal(t, "file", r.file("calc.src"), buggy)
	equal(t, "answer", res.Answer, `Stopped: "Edit calc.src" was not approved. No files were changed.`)
	equal(t, "applied diff", res.Diff, "")
	contains(t, res.ProposalDiff, "+sum = a + b")

	r.architect(say("Understood."))
	r.expect(response.Completed, "why that line?")
	contains(t, r.sent("Architect")[1].Messages[1].Text, "was not approved", "+sum = a + b")
}

func TestRejectedCheckKeepsTheEditAndSaysItMayBePartial(t *testing.T) {
	r := newRig(t)
	r.decide = rejecting("Final")
	r.scriptFix()
	res := r.expect(response.Blocked, "fix the sum")
	equal(t, "file", r.file("calc.src"), fixed)
	equal(t, "verification", *res.Verification, response.Verification{
		Status: "unverified", Code: "check_not_run", Detail: "unit", Line: "Verification: not run (unit). Details: /trace.",
	})
	contains(t, res.Answer, "was not approved", "possibly only in part: calc.src", "/diff")
	equal(t, "edits in the review", res.ChangeReview.Edits, 1)
}

func TestGraphProposesTheChecksThatArchitectLeftOut(t *testing.T) {
	r := newRig(t)
	r.architect(delegate("coder"), say("Fixed."))
	r.coder(fix, done)
	r.expect(response.Completed, "fix the sum")
	equal(t, "cards", r.titles(), []string{"Edit calc.src", "Final verification unit"})
}

func TestFailedCheckIsRepairedWithItsOutputAfterEveryCheckHasRun(t *testing.T) {
	r := newRig(t)
	r.write(".protoagent/project.json", `{"checks":[{"id":"unit","argv":["/bin/sh","check.sh"]},{"id":"lint","argv":["/bin/sh","-c","true"]}]}`)
	r.architect(delegate("coder"), check("verify"), delegate("coder"), say("Fixed."))
	r.coder(edit("calc.src", "a - b", "a * b"), done, edit("calc.src", "a * b", "a + b"), done)
	res := r.expect(response.Completed, "fix the sum")
	round := []string{"Edit calc.src", "Final verification unit", "Final verification lint"}
	equal(t, "cards", r.titles(), slices.Concat(round, round))
	contains(t, r.heard("Architect", 2), "wrong: sum = a * b", "editing is open again")
	contains(t, r.heard("Coder", 2), "wrong: sum = a * b")
	equal(t, "repairs", res.RunReport.Repairs, 1)
	contains(t, res.Diff, "-sum = a - b\n+sum = a + b\n")
}

func TestChecksThatStillFailAfterTwoRepairsLeaveTheTaskIncomplete(t *testing.T) {
	r := newRig(t)
	for i := range 3 {
		r.architect(delegate("coder"), say("All tests pass."))
		r.coder(create(fmt.Sprint("try", i), "x"), done)
	}
	res := r.expect(response.Incomplete, "fix the sum")
	contains(t, res.Answer, "still fail after 2 of 2 repairs")
	lacks(t, res.Answer, "All tests pass")
	equal(t, "verification", res.Verification.Status, "failed")
	contains(t, res.Trace, "/bin/sh check.sh", "exit code 1", "wrong: sum = a - b")
}

func TestBaselineAndPreparationLeaveEditingOpenAndVerifyNothing(t *testing.T) {
	r := newRig(t)
	r.decide = rejecting("Final")
	r.architect(check("baseline"), call("run_check", obj{"check_id": "unit"}), shell("exit 3"), plan("calc.src"), delegate("coder"), check("baseline"), say("Fixed."))
	r.coder(fix, done)
	res := r.expect(response.Blocked, "fix the sum")
	contains(t, r.heard("Architect", 1), "exit_code=1", "wrong: sum")
	var purposes []any
	for _, c := range r.shown() {
		purposes = append(purposes, c.Input["purpose"])
	}
	equal(t, "purposes", purposes, []any{"baseline", "baseline", "command", nil, "baseline", "verify"})
	equal(t, "verified", res.CompletionValidation.Verified, false)
}

func TestCommandIdenticalToACheckIsAFinalCheckAndClosesEditing(t *testing.T) {
	r := newRig(t)
	r.write(".protoagent/project.json", `{"checks":[{"id":"unit","argv":["/bin/sh","check.sh"],"env":{"PATH":"/bin"}}]}`)
	r.architect(delegate("coder"), call("execute_command", obj{"argv": []string{"sh", "check.sh"}, "env": obj{"PATH": "/bin"}}),
		delegate("coder"), plan("other"), say("Fixed."))
	r.coder(fix, done)
	r.expect(response.Completed, "fix the sum")
	equal(t, "cards", r.titles(), []string{"Edit calc.src", "Final verification unit"})
	contains(t, r.heard("Architect", 3), "editing_closed")
	contains(t, r.heard("Architect", 4), "plan_frozen")
}

func TestClaimOfSuccessWithoutAnEditIsReplaced(t *testing.T) {
	r := newRig(t)
	r.architect(say("I'll fix it now."), say("I have fixed it and the tests pass."))
	res := r.expect(response.Incomplete, "fix the sum")
	contains(t, r.heard("Architect", 1), "a reply edits nothing")
	equal(t, "answer", res.Answer, "No files were changed.")
}

func TestClaimOfAnEditNeedsAReceiptEvenWhereNoKeywordAskedForOne(t *testing.T) {
	r := newRig(t)
	r.architect(say("I've changed it to add."), say("Done."))
	equal(t, "answer", r.expect(response.Incomplete, "it should sum").Answer, "No files were changed.")
	r.architect(say("I changed the sum last time."))
	r.expect(response.Completed, "what did you do?")
}

func TestRepairThatDoesNothingDoesNotAskForTheSameChecksAgain(t *testing.T) {
	r := newRig(t)
	r.architect(delegate("coder"), check("verify"), say("I see no way."))
	r.coder(create("note", "x"), done)
	contains(t, r.expect(response.Incomplete, "fix the sum").Answer, "still fail")
	equal(t, "cards", r.titles(), []string{"Create note", "Final verification unit"})
}

func TestReasonForChangingNothingIsKept(t *testing.T) {
	r := newRig(t)
	r.architect(say("There is no product in this project."))
	equal(t, "answer", r.expect(response.Incomplete, "fix the product").Answer, "No files were changed.\n\nThere is no product in this project.")
}

func TestEditThatIsTakenBackOrOverwrittenDoesNotComplete(t *testing.T) {
	r := newRig(t)
	r.write("calc.src", fixed)
	r.architect(delegate("coder"), say("Done."))
	r.coder(create("note", "x"), call("restore_change", obj{"change_id": "1"}), done)
	contains(t, r.expect(response.Incomplete, "add a note").Answer, "None of this run's changes is still in the files")

	r.architect(delegate("coder"), shell("echo other > note"), say("Done."))
	r.coder(create("note", "x"), done)
	contains(t, r.expect(response.Incomplete, "add a note").ChangeReview.Files[0].Note, "changed since")
}

func TestFileChangedAfterItsCheckMakesTheResultStale(t *testing.T) {
	r := newRig(t)
	r.architect(read("check.sh"), delegate("coder"), check("verify"), shell("echo >> check.sh"), say("Fixed."))
	r.coder(fix, done)
	equal(t, "verification", r.expect(response.Incomplete, "fix the sum").Verification.Status, "stale")
}

func TestMissingDependencyEndsTheRunUnverifiedWithNoRepair(t *testing.T) {
	r := newRig(t)
	r.write("check.sh", "echo \"ModuleNotFoundError: No module named 'numpy'\" >&2; exit 1")
	r.architect(delegate("coder"), check("verify"))
	r.coder(fix, done)
	res := r.expect(response.Unverified, "fix the sum")
	equal(t, "line", res.Verification.Line, "Verification: unavailable (missing numpy). Details: /trace.")
	equal(t, "completion", res.CompletionValidation, response.Completion{Applied: true, Missing: []string{"the checks have not passed"}})
}

func TestCodeChangedWithNoCheckIsIncompleteButProseIsNot(t *testing.T) {
	r := newRig(t).empty()
	r.architect(delegate("coder"), say("Done."))
	r.coder(create("main.c", "int x;\n"), done)
	contains(t, r.expect(response.Incomplete, "add a variable").Answer, ".protoagent/project.json")

	r = newRig(t)
	r.architect(delegate("coder"), say("Done."))
	r.coder(create("README.md", "# Calc\n"), done)
	res := r.expect(response.Completed, "write a README")
	equal(t, "completion", res.CompletionValidation, response.Completion{Applied: true, Satisfied: true})
	equal(t, "line", res.Verification.Line, "Verification: not run (documentation only). Details: /trace.")
	equal(t, "cards", r.titles(), []string{"Create README.md"})
}

func TestWorkerReportOtherThanDoneBlocksCompletionUntilALaterOne(t *testing.T) {
	r := newRig(t)
	r.architect(delegate("coder"), say("Fixed."))
	r.coder(fix, report("blocked"))
	contains(t, r.expect(response.Incomplete, "fix the sum").Answer, "Coder did not finish (my report)")

	r = newRig(t)
	r.architect(delegate("coder"), delegate("coder"), say("Fixed."))
	r.coder(report("needs_context"), fix, done)
	r.expect(response.Completed, "fix the sum")
	equal(t, "messages in the second assignment", len(r.sent("Coder")[1].Messages), 1)
}

func TestRequestInAnyLanguageMayBecomeAChangeTask(t *testing.T) {
	r := newRig(t)
	r.architect(check("verify"), delegate("coder"), say("直しました。"))
	r.coder(fix, done)
	res := r.expect(response.Completed, "合計のバグを直して")
	equal(t, "kind", res.RunContract.Kind, "workspace-change")
	equal(t, "cards", r.titles(), []string{"Final verification unit", "Edit calc.src", "Final verification unit"})
}

func TestRequestToRunTheChecksIsAsGoodAsTheirReceipts(t *testing.T) {
	r := newRig(t)
	r.architect(say("They pass."))
	equal(t, "answer", r.expect(response.Incomplete, "run the tests").Answer, "The checks did not run.")
	r.architect(check("verify"), say("The sum is a difference."))
	equal(t, "answer", r.expect(response.Incomplete, "run the tests").Answer, "The checks failed.\n\nThe sum is a difference.")
	r.architect(shell("true"), say("It exits with 0."))
	equal(t, "answer", r.expect(response.Unverified, "run true").Answer, "It exits with 0.")
	r.write("calc.src", fixed)
	r.architect(check("verify"), say("They pass."))
	equal(t, "repairs", r.expect(response.Completed, "run the tests").RunReport.Repairs, 0)
}

func TestPythonProjectWithoutTestsMustPlanOne(t *testing.T) {
	testenv.Program(t, "python3", "apt install python3")
	r := newRig(t).empty()
	r.write("calc.py", "def total(a, b):\n    return a - b\n")
	r.architect(plan("calc.py"), call("run_check", obj{"check_id": "python-tests", "phase": "baseline"}), plan("calc.py", "test_calc.py"), delegate("coder"), say("Fixed."))
	r.coder(edit("calc.py", "a - b", "a + b"),
		create("test_calc.py", "import unittest, calc\nclass T(unittest.TestCase):\n    def test_total(self):\n        self.assertEqual(calc.total(1, 2), 3)\n"), done)
	r.expect(response.Completed, "fix total")
	contains(t, r.heard("Architect", 1), "regression_scope_missing")
	contains(t, r.heard("Architect", 2), "baseline_unavailable")
}

func TestBrokenChecksFileFailsTheRunBeforeAnyInference(t *testing.T) {
	r := newRig(t)
	r.write(".protoagent/project.json", "{")
	contains(t, r.expect(response.Failed, "fix the sum").Answer, ".protoagent/project.json")
}

func TestSecondChangeRunWaitsItsTurnWhileAQuestionGoesAhead(t *testing.T) {
	r := newRig(t)
	reached, proceed := make(chan struct{}), make(chan struct{})
	r.decide = meanwhile("Edit", func(context.Context) { close(reached); <-proceed })
	r.architect(delegate("coder"), say("It subtracts."), say("Fixed."), say("It is right as it is."))
	r.coder(fix, done)
	first := r.begin(nil, acp.TextBlock("fix the sum"))
	<-reached
	r.newSession()
	second := r.begin(nil, acp.TextBlock("fix the sum again"))
	testenv.Eventually(t, "the second run to say that it waits", func() bool {
		return slices.ContainsFunc(r.received(), func(u acp.SessionUpdate) bool {
			return u.ToolCall != nil && strings.HasPrefix(u.ToolCall.Title, "Waiting for another change")
		})
	})
	r.newSession()
	equal(t, "answer to the question", r.expect(response.Completed, "what does calc.src do?").Answer, "It subtracts.")
	close(proceed)
	equal(t, "first", first().Answer, "Fixed.")
	contains(t, second().Answer, "It is right as it is.")
}

func TestSingleAgentEditsByItselfAndIsJudgedByTheSameEvidence(t *testing.T) {
	r := newRig(t)
	r.opts.SingleAgent = true
	r.architect(edit("calc.src", "a - b", "a * b"), check("verify"), edit("calc.src", "a * b", "a + b"), check("verify"), say("Fixed."))
	r.expect(response.Completed, "fix the sum")
	lacks(t, strings.Join(r.tools("Architect", 0), " "), "coder", "plan_task")

	r.architect(create("note", "x"), say("Done, and the tests pass."))
	r.expect(response.Incomplete, "add a note")
}

func TestModelFailureIsOneLineWithTheNextStep(t *testing.T) {
	for name, c := range map[string]struct {
		reply scripted.Reply
		next  string
	}{
		"401":           {scripted.Fail(401, "bad key"), "OLLAMA_API_KEY"},
		"not a model":   {scripted.Reply{Raw: []byte("<html>\nhello</html>")}, "Check"},
		"empty replies": {scripted.Reply{}, "--model"},
		"unknown tools": {call("teleport", obj{}), "--model"},
	} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t)
			r.improvise = func(string, scripted.Request) scripted.Reply { return c.reply }
			res := r.expect(response.Failed, "what is in calc.src?")
			contains(t, res.Answer, c.next)
			lacks(t, res.Answer, "\n")
			t.Log(res.Answer)
		})
	}
}

func TestScaffoldModeGathersContextAndContactsNoModel(t *testing.T) {
	r := newRig(t, "PROTOAGENT_SCAFFOLD=1")
	res := r.expect(response.Ready, "fix @calc.src and @missing.src")
	contains(t, res.Answer, "no model", "nothing was done")
	contains(t, res.Warning, "missing.src")
	contains(t, res.Trace, "1 tagged")
}

func TestWithNoModelTheSessionAndEachTaskSayHowToAddOne(t *testing.T) {
	const dead = "=http://127.0.0.1:1"
	r := newRig(t, "PROTOAGENT_MODEL=", "OLLAMA_URL"+dead, "LMSTUDIO_URL"+dead, "LLAMACPP_SERVER_URL"+dead)
	res := r.expect(response.Ready, "fix the sum")
	var about response.Session
	r.must(r.opened.Meta.Get(response.MetaKey, &about))
	contains(t, about.Notice, "ANTHROPIC_API_KEY", "--agent")
	contains(t, res.Answer, "nothing was done", about.Notice)
}
