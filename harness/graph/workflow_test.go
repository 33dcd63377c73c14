package graph_test

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	acp "github.com/coder/acp-go-sdk"

	"free4chat-agent/harness/graph/response"
	"free4chat-agent/harness/model/scripted"
	"free4chat-agent/harness/workspace/workspacetest"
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

func TestRejectedEditGoesBackToTheModelAndIsNotAskedTwice(t *testing.T) {
	r := newRig(t)
	r.decide = rejecting("Edit")
	r.architect(read("calc.src"), fix, fix, say("I leave it."))
	res := r.expect(response.Blocked, "fix the sum")
	equal(t, "file", r.file("calc.src"), buggy)
	equal(t, "result", []string{res.Answer, res.Note, res.Diff}, []string{"I leave it.", "No files changed.", ""})
	equal(t, "cards", r.titles(), []string{"Edit calc.src"})
	contains(t, r.heard("Architect", 2), `turned down "Edit calc.src"`)
	contains(t, r.heard("Architect", 3), "not asked twice")
	contains(t, r.sent("Architect")[3].Results("read_file")[0], buggy)
	contains(t, res.ProposalDiff, "+sum = a + b")
}

func TestWordsOfARejectionReachTheModelAndTheRunGoesOn(t *testing.T) {
	r := newRig(t)
	r.rejection = obj{"reason": "calc.src:1 Looks good, no changes. But add, please"}
	r.decide = func(_ context.Context, c card) string {
		return map[bool]string{true: "reject_once", false: "allow_once"}[c.Diff != nil && c.Diff.NewText != fixed]
	}
	r.architect(together(edit("calc.src", "-", "*"), check("verify")), fix, say("It adds."))
	r.expect(response.Completed, "fix the sum")
	contains(t, r.heard("Architect", 1), "But add, please", "Not run")

	r.decide = rejecting("Create")
	r.architect(delegate("coder"), say("No."))
	r.coder(create("other", "x"), report("blocked"))
	r.expect(response.Blocked, "and another")
	contains(t, r.heard("Coder", 1), "But add, please")
	contains(t, r.heard("Architect", 4), "But add, please")
}

func TestWordsOnACheckThatTheGraphProposedReachTheModel(t *testing.T) {
	r := newRig(t)
	r.rejection = obj{"reason": "write a note first"}
	r.decide = func(ctx context.Context, c card) string {
		if r.file("note") == "(absent)" {
			return rejecting("Final")(ctx, c)
		}
		return "allow_once"
	}
	r.architect(fix, say("Fixed."), create("note", "x"), say("Fixed and noted."))
	equal(t, "answer", r.expect(response.Completed, "fix the sum").Answer, "Fixed and noted.")
	contains(t, r.heard("Architect", 2), "write a note first")
}

func TestRejectedCommandLeavesAQuestionAnswered(t *testing.T) {
	r := newRig(t)
	r.decide = rejecting("Run")
	r.architect(shell("git log"), call("execute_command", obj{"command": "git log", "timeout_seconds": 5}), say("It subtracts."))
	res := r.expect(response.Completed, "why does it subtract?")
	equal(t, "result", []string{res.Answer, res.Note}, []string{"It subtracts.", "Answered. No files changed."})
	equal(t, "cards", r.titles(), []string{"Run git log"})
}

func TestRejectedCheckLeavesTheEditUnverified(t *testing.T) {
	r := newRig(t)
	r.decide = rejecting("Final")
	r.scriptFix()
	res := r.expect(response.Unverified, "fix the sum")
	equal(t, "file", r.file("calc.src"), fixed)
	equal(t, "verification", *res.Verification, response.Verification{
		Status: "unverified", Code: "check_not_run", Detail: "unit", Line: "Verification: not run (unit). Details: /trace.",
	})
	equal(t, "cards", r.titles(), []string{"Edit calc.src", "Final verification unit"})
}

func TestGraphProposesTheChecksThatArchitectLeftOut(t *testing.T) {
	r := newRig(t)
	r.architect(delegate("coder"), say("Fixed."))
	r.coder(fix, done)
	equal(t, "note", r.expect(response.Completed, "fix the sum").Note, "Checks ran after this reply was written.")
	equal(t, "cards", r.titles(), []string{"Edit calc.src", "Final verification unit"})
}

func TestFailedCheckIsRepairedWithItsOutputAfterEveryCheckHasRun(t *testing.T) {
	r := newRig(t)
	r.write(".protoagent/project.json", `{"checks":[{"id":"unit","argv":["/bin/sh","check.sh"]},{"id":"lint","argv":["/bin/sh","-c","true"]}]}`)
	r.architect(delegate("coder"), say("Fixed."), delegate("coder"), say("Fixed."))
	r.coder(edit("calc.src", "a - b", "a * b"), done, edit("calc.src", "a * b", "a + b"), done)
	res := r.expect(response.Completed, "fix the sum")
	round := []string{"Edit calc.src", "Final verification unit", "Final verification lint"}
	equal(t, "cards", r.titles(), slices.Concat(round, round))
	contains(t, r.heard("Architect", 2), "wrong: sum = a * b", "<check_results>")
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
	contains(t, res.Note, "still fail after 2 of 2 repairs", "unit failed before this change too")
	equal(t, "answer", res.Answer, "All tests pass.")
	equal(t, "verification", res.Verification.Status, "failed")
	contains(t, res.Trace, "/bin/sh check.sh", "exit code 1", "wrong: sum = a - b")
}

func TestCheckBeforeAnEditVerifiesNothing(t *testing.T) {
	r := newRig(t)
	r.write("calc.src", fixed)
	r.decide = rejecting("Final")
	r.architect(check("baseline"), shell("exit 3"), create("other", "x"), say("Done."))
	res := r.expect(response.Unverified, "add another")
	contains(t, r.heard("Architect", 2), "exit_code=3")
	var purposes []any
	for _, c := range r.shown() {
		purposes = append(purposes, c.Input["purpose"])
	}
	equal(t, "purposes", purposes, []any{"baseline", "command", nil, "verify"})
	equal(t, "verification", res.Verification.Status, "stale")
}

func TestOldFailuresAreToldFromNewOnes(t *testing.T) {
	const failing = "for name in $(cat broken); do echo \"--- FAIL: $name (0.00s)\"; done; [ ! -s broken ]"
	for _, c := range []struct{ before, after, want string }{
		{"TestOld", "TestOld TestNew", "unit failed before this change too, but these failures are new: TestNew."},
		{"TestOld TestOther", "TestOld", "unit failed before this change too, and no failure is new."},
		{"", "TestNew", "unit passed before this change."},
	} {
		for _, baseline := range []replies{nil, {check("baseline")}} {
			r := newRig(t)
			r.write("check.sh", failing)
			r.write("broken", c.before)
			r.commit().architect(append(baseline, call("replace_file", obj{"path": "broken", "content": c.after}), say("Done."), say("I see no way."))...)
			contains(t, r.expect(response.Incomplete, "change it").Note, c.want)
			equal(t, "cards", len(r.shown()), 3)
			equal(t, "file", r.file("broken"), c.after)
		}
	}
}

func TestCommandThatIsACheckCountsAsItAndALaterEditMakesItStale(t *testing.T) {
	r := newRig(t)
	r.architect(fix, shell("/bin/sh check.sh"), say("Fixed."))
	r.expect(response.Completed, "fix the sum")
	r.architect(create("a", "x"), check("verify"), create("b", "x"), say("Done."))
	r.expect(response.Completed, "add two")
	const verify = "Final verification unit"
	equal(t, "cards", r.titles(), []string{"Edit calc.src", verify, "Create a", verify, "Create b", verify})
}

func TestTwoChecksInOneReplyBothRunThoughTheFirstFails(t *testing.T) {
	r := newRig(t)
	r.write(".protoagent/project.json", `{"checks":[{"id":"unit","argv":["/bin/sh","check.sh"]},{"id":"lint","argv":["/bin/echo"," M indented"]}]}`)
	r.architect(check("verify").And("run_check", obj{"check_id": "lint"}), say("One fails."))
	res := r.expect(response.Completed, "run the tests")
	contains(t, r.heard("Architect", 1), "Check unit: failed", "Check lint: passed", "<stdout>\n M indented\n")
	equal(t, "result", []string{res.Note, res.Verification.Status}, []string{"Answered. No files changed.", "failed"})
}

func TestNoWordInARequestGrantsOrRemovesATool(t *testing.T) {
	for _, request := range []string{
		"Add a --dry-run flag that prints the plan without writing files", "The Save button makes no changes. Fix it",
		"Looks good, no changes.", "hello", "合計のバグを直して",
	} {
		r := newRig(t)
		r.scriptFix()
		equal(t, request, r.expect(response.Completed, request).RunContract.Kind, "workspace-change")
		equal(t, "file", r.file("calc.src"), fixed)
	}
}

func TestNoWordInARequestOrAReplySetsTheStatus(t *testing.T) {
	r := newRig(t)
	for request, reply := range map[string]string{
		"Write a short summary of calc.src": "It subtracts.", "Find the off-by-one and correct it": "I have fixed it and the tests pass.",
		"¿Puedes arreglar la suma?": "Ya lo he arreglado.", "thanks": "You are welcome.",
	} {
		r.architect(say(reply))
		res := r.expect(response.Completed, request)
		equal(t, request, []string{res.Answer, res.Footer()}, []string{reply, "Answered. No files changed."})
	}
}

func TestChangeThatWasPlannedTriedOrExpectedMustBeInTheFiles(t *testing.T) {
	for _, first := range []replies{{plan("calc.src")}, {edit("calc.src", "absent", "x")}, {together(fix, edit("calc.src", "+", "-"))}, nil} {
		r := newRig(t)
		if first == nil {
			r.options = obj{"expect_change": true}
		}
		r.architect(append(first, say("Fixed."))...)
		res := r.expect(response.Incomplete, "fix the sum")
		equal(t, "result", []string{res.Answer, res.Note}, []string{"Fixed.", "No files changed."})
	}
}

func TestRepairThatDoesNothingDoesNotAskForTheSameChecksAgain(t *testing.T) {
	r := newRig(t)
	r.architect(create("note", "x"), check("verify"), say("Done."), say("I see no way."))
	contains(t, r.expect(response.Incomplete, "fix the sum").Note, "still fail")
	equal(t, "cards", r.titles(), []string{"Create note", "Final verification unit", "Baseline check unit, on a copy without the change"})
}

func TestEditThatIsTakenBackOrOverwrittenDoesNotComplete(t *testing.T) {
	r := newRig(t)
	r.write("calc.src", fixed)
	r.architect(create("note", "x"), call("restore_change", obj{"change_id": "1"}), say("Done."))
	equal(t, "note", r.expect(response.Incomplete, "add a note").Note, "No files changed.")

	r.architect(create("note", "x"))
	r.improvise = func(string, scripted.Request) scripted.Reply {
		r.must(os.Remove(filepath.Join(r.dir, "note")))
		return say("Done.")
	}
	res := r.expect(response.Incomplete, "add a note")
	contains(t, res.Note, "None of this run's changes is still in the files")
	contains(t, res.ChangeReview.Files[0].Note, "changed since")
}

func TestWhatACommandChangesIsShownCheckedAndUndone(t *testing.T) {
	r := newRig(t)
	r.write("mine.txt", "the operator's\n")
	r.commit().write("mine.txt", "the operator's, edited\n")
	r.architect(read("calc.src"), edit("calc.src", "-", "  +"), check("verify"), shell("sed -i.bak 's/  *+/ +/' calc.src && rm calc.src.bak"))
	r.improvise = func(string, scripted.Request) scripted.Reply { r.write("meanwhile.txt", "x"); return say("Formatted.") }
	res := r.expect(response.Completed, "fix and format")
	equal(t, "files", res.ChangeReview.Files, []response.FileChange{{Path: "calc.src", Added: 1, Removed: 1}})
	contains(t, res.Patch, "-"+buggy+"+"+fixed)
	contains(t, r.heard("Architect", 4), "It changed: calc.src")

	r.expect(response.Completed, "/undo all")
	equal(t, "uncommitted", r.git("status", "--porcelain"), " M mine.txt\n?? meanwhile.txt\n")
	r.architect(fix, say("Again."))
	r.prompt("do it again")
	contains(t, r.heard("Architect", 5), "The user undid 2 changes to calc.src")
}

func TestCheckThatRewritesTheChangeRunsOnWhatItLeft(t *testing.T) {
	r := newRig(t)
	r.write("check.sh", "sed -i.bak 's/  *+/ +/' calc.src; mv calc.src.bak last.log; date +%N >> last.log")
	r.architect(edit("calc.src", "-", "  +"), say("Fixed."))
	r.expect(response.Completed, "fix the sum")
	equal(t, "cards", r.titles(), []string{"Edit calc.src", "Final verification unit", "Final verification unit"})
}

func TestCommitOnABranchIsAnAnswer(t *testing.T) {
	r := newRig(t).commit()
	r.write("calc.src", fixed)
	r.architect(shell("git switch -qc topic"), shell("git -c user.name=A -c user.email=a@example.com commit -qam fix"), say("Committed."))
	equal(t, "note", r.expect(response.Completed, "Create a branch and commit this").Note, "Answered. No files changed.")
	equal(t, "head", r.git("log", "-1", "--format=%s %D"), "fix HEAD -> topic\n")
}

func TestEditsAndChecksSeeTheSameTree(t *testing.T) {
	r := newRig(t).commit()
	r.architect(say("It subtracts."))
	r.prompt("what does it do?")
	moved := filepath.Join(t.TempDir(), "moved")
	r.must(os.Rename(r.dir, moved))
	workspacetest.GitIn(t, moved, "clone", "-q", ".", r.dir)
	r.scriptFix()
	r.expect(response.Completed, "fix the sum")
	equal(t, "files", []string{r.file("calc.src"), workspacetest.GitIn(t, moved, "status", "--porcelain")}, []string{fixed, ""})

	for want, disturb := range map[string]func(*rig){
		"switched from main to other": func(r *rig) { r.git("switch", "-qc", "other") },
		"Stopped":                     func(r *rig) { r.must(os.Rename(r.dir, filepath.Join(t.TempDir(), "gone"))); r.write("calc.src", buggy) },
	} {
		r := newRig(t).commit()
		r.decide = meanwhile("Edit", func(context.Context) { disturb(r) })
		r.architect(fix)
		contains(t, r.expect(response.Blocked, "fix the sum").Answer, want)
		equal(t, "file", r.file("calc.src"), buggy)
	}
}

func TestMissingDependencyEndsTheRunUnverifiedWithNoRepair(t *testing.T) {
	r := newRig(t)
	r.write("check.sh", "echo \"ModuleNotFoundError: No module named 'numpy'\" >&2; exit 1")
	r.scriptFix()
	res := r.expect(response.Unverified, "fix the sum")
	equal(t, "line", res.Verification.Line, "Verification: unavailable (missing numpy). Details: /trace.")
	equal(t, "completion", res.CompletionValidation, response.Completion{Applied: true, Missing: []string{"the checks have not passed"}})
}

func TestCodeChangedWithNoCheckIsUnverifiedButProseIsComplete(t *testing.T) {
	r := newRig(t).empty()
	r.architect(create("main.c", "int x;\n"), say("Done."))
	contains(t, r.expect(response.Unverified, "add a variable").Note, ".protoagent/project.json")

	r = newRig(t)
	r.architect(create("README.md", "# Calc\n"), say("Done."))
	res := r.expect(response.Completed, "describe it")
	equal(t, "completion", res.CompletionValidation, response.Completion{Applied: true, Satisfied: true})
	equal(t, "line", res.Verification.Line, "Verification: not run (documentation only). Details: /trace.")
	equal(t, "cards", r.titles(), []string{"Create README.md"})
}

func TestTextFilesAndProseAfterCodeAreChecked(t *testing.T) {
	r := newRig(t)
	r.improvise = func(string, scripted.Request) scripted.Reply { return say("Done.") }
	r.architect(create("requirements.txt", "x\n"))
	r.expect(response.Incomplete, "update the docs in requirements.txt")
	r.architect(create("README.md", "# Calc\n"))
	equal(t, "verification", r.expect(response.Incomplete, "write a README").Verification.Status, "failed")
}

func TestInARoomTheSummaryAndTheDiffCoverTheWholeTask(t *testing.T) {
	r := newRig(t)
	task := func(text string) *response.Response {
		return r.begin(obj{"text": text, "taskRequestId": "t1"}, acp.TextBlock(text))()
	}
	r.scriptFix()
	task("fix the sum")
	r.architect(create("note", "x\n"), say("Noted."))
	for _, res := range []*response.Response{task("add a note"), task("/diff")} {
		contains(t, res.ChangeReview.Summary, "Changed 2 files")
		contains(t, res.Patch, "+"+fixed, "+x\n")
	}
	r.architect(create("third", "x\n"), say("Noted."))
	contains(t, r.prompt("and outside a Room?").ChangeReview.Summary, "Changed 1 file")
}

func TestWorkerReportOtherThanDoneBlocksCompletionUntilALaterOne(t *testing.T) {
	r := newRig(t)
	r.architect(delegate("coder"), say("Fixed."))
	r.coder(fix, report("blocked"))
	contains(t, r.expect(response.Incomplete, "fix the sum").Note, "Coder did not finish (my report)")

	r = newRig(t)
	r.architect(delegate("coder"), delegate("coder"), say("Fixed."))
	r.coder(report("needs_context"), fix, done)
	r.expect(response.Completed, "fix the sum")
	equal(t, "messages in the second assignment", len(r.sent("Coder")[1].Messages), len(r.sent("Coder")[0].Messages))

	r = newRig(t)
	r.architect(delegate("coder"), fix, say("I did it myself."))
	r.coder(report("blocked"))
	r.expect(response.Completed, "fix the sum")
}

func TestPythonProjectWithoutTestsMustPlanOne(t *testing.T) {
	testenv.Program(t, "python3", "apt install python3")
	r := newRig(t).empty().small()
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
	r.architect(fix, fix, read("calc.src"), say("It subtracts."))
	r.improvise = func(_ string, req scripted.Request) scripted.Reply {
		return say(map[bool]string{false: "Fixed.", true: "It is right as it is."}[req.Mentions("old does not occur")])
	}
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

	r.architect(edit("calc.src", "a + b", "a * b"), say("Done, and the tests pass."), say("They do."))
	r.expect(response.Incomplete, "multiply")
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
