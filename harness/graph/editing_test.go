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

	"free4chat-agent/harness/config"
	"free4chat-agent/harness/graph/response"
	"free4chat-agent/harness/model"
	"free4chat-agent/harness/model/scripted"
)

func TestPolicyRejectsAWriteThatIsOutOfBoundsEvenInAutoMode(t *testing.T) {
	for name, c := range map[string]struct {
		plan  scripted.Reply
		write scripted.Reply
		code  string
	}{
		"outside the plan":     {plan("calc.src"), edit("check.sh", "exit 1", "exit 0"), "outside_plan"},
		"a sibling of a dir":   {plan("calc"), fix, "outside_plan"},
		"moved out of plan":    {plan("calc.src"), call("move_file", obj{"from": "calc.src", "to": "other.src"}), "outside_plan"},
		"the project's checks": {plan("."), call("replace_file", obj{"path": ".protoagent/project.json", "content": "{}"}), "protected_path"},
		"a git hook":           {plan("."), create(".git/hooks/pre-commit", "x"), "protected_path"},
	} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t)
			r.setMode("auto")
			before := r.snapshot()
			r.architect(c.plan, c.write, say("I cannot."))
			r.expect(response.Incomplete, "fix the sum")
			equal(t, "files", r.snapshot(), before)
			contains(t, r.heard("Architect", 2), c.code)
		})
	}
}

// snapshot returns the text of every file of the project.
func (r *rig) snapshot() map[string]string {
	files := map[string]string{}
	r.must(filepath.WalkDir(r.dir, func(path string, e os.DirEntry, err error) error {
		if name, _ := filepath.Rel(r.dir, path); err == nil && !e.IsDir() {
			files[name] = r.file(name)
		}
		return err
	}))
	return files
}

func TestCommandOutsideTheProjectIsDenied(t *testing.T) {
	r := newRig(t)
	r.architect(call("execute_command", obj{"argv": []string{"/bin/sh", "-c", "true"}, "cwd": t.TempDir()}), say("I cannot."))
	r.expect(response.Completed, "run something")
	contains(t, r.heard("Architect", 1), "invalid_command")
	equal(t, "cards", r.titles(), nil)
}

func TestModeReadForbidsEditsAndCommands(t *testing.T) {
	r := newRig(t)
	r.setMode("read")
	r.architect(read("calc.src"), say("It subtracts."), fix, shell("touch x"), check("verify"), delegate("coder"), say("I cannot."))
	before := r.snapshot()
	r.expect(response.Completed, "what does it do?")
	contains(t, r.heard("Architect", 0), "Mode: read")
	r.expect(response.Blocked, "fix the sum")
	for n := 3; n < 7; n++ {
		contains(t, r.heard("Architect", n), "read_only")
	}
	equal(t, "files and cards", []any{r.snapshot(), len(r.shown())}, []any{before, 0})
}

func TestAllTheEditsOfOneReplyAreOneCardAndOneUndo(t *testing.T) {
	r := newRig(t)
	all := replies{read("calc.src"), fix}
	for i := range 11 {
		name := fmt.Sprint("use", i)
		r.write(name, "old old\n")
		all = append(all, call("edit_file", obj{"path": name, "old": "old", "new": "new", "replace_all": true}), read(name))
	}
	before := r.snapshot()
	r.architect(together(append(all, check("verify"))...), say("Renamed."))
	res := r.expect(response.Completed, "rename it")
	equal(t, "cards", r.titles(), []string{"Edit 12 files", "Final verification unit"})
	equal(t, "files on the card and in the review", []int{r.shown()[0].Files, len(res.ChangeReview.Files)}, []int{12, 12})
	reads := r.sent("Architect")[1].Results("read_file")
	contains(t, reads[0], buggy)
	contains(t, reads[1], "new new")
	r.expect(response.Completed, "/undo")
	equal(t, "files", r.snapshot(), before)
}

func TestEditThatFailsLeavesTheOthersOfItsReplyButHoldsBackItsCommands(t *testing.T) {
	r := newRig(t)
	r.architect(together(edit("check.sh", "absent", "x"), fix, create("note", "x"), shell("touch ran")), say("Fixed."))
	r.expect(response.Completed, "fix the sum")
	contains(t, r.heard("Architect", 1), "ambiguous_source_match", "Applied: edit calc.src", "Not run")
	equal(t, "cards", r.titles(), []string{"Edit 2 files", "Final verification unit"})
}

func TestSmallModelLeavesTheEditsToCoderAndIsReminded(t *testing.T) {
	r := newRig(t).small()
	r.architect(read("calc.src"), fix, plan("calc.src"), say("Fixed."), delegate("coder"), say("Fixed."))
	r.coder(read("calc.src"), fix, done)
	r.expect(response.Completed, "fix the sum")
	contains(t, r.heard("Architect", 1), "\n1: "+buggy)
	contains(t, r.heard("Architect", 2), "call coder(task)")
	contains(t, r.heard("Architect", 4), "a reply edits nothing")
	contains(t, r.heard("Coder", 1), "\n"+buggy, "revision=")
	equal(t, "offered", []bool{r.sent("Architect")[0].Offers("edit_file"), r.sent("Coder")[0].Offers("execute_command")}, []bool{false, false})
}

func TestDisabledRoleIsNotAdvertisedAndSmallModelsGetLess(t *testing.T) {
	r := newRig(t)
	r.architect(say("No."), say("No."))
	r.prompt("is it right?")
	r.configure(func(c *config.Config) { c.SetEnabled(config.Tester, false); c.Profile = model.Small })
	r.prompt("is it right?")
	usual, small := r.sent("Architect")[0], r.sent("Architect")[1]
	lacks(t, string(small.Body), "tester", "worker_packet", "web_search", "mcp")
	if len(small.System) >= len(usual.System) {
		t.Errorf("the small prompt has %d bytes, the usual one %d", len(small.System), len(usual.System))
	}
}

func TestTesterAdvisesWithExplorersToolsAndCannotEdit(t *testing.T) {
	r := newRig(t)
	r.architect(delegate("tester"), say("Test a negative sum."))
	r.script("Tester", fix, call("list_directory", obj{}).And("search_regex", obj{"pattern": "a - b"}).
		And("get_git_status", obj{}).And("build_context_pack", obj{"query": "calc"}).And("task_status", obj{}), done)
	r.expect(response.Completed, "which cases are missing?")
	last := r.sent("Tester")[2]
	contains(t, r.heard("Tester", 1), "unknown_tool")
	contains(t, last.Results("list_directory")[0], ".protoagent/\n", "calc.src")
	contains(t, last.Results("search_regex")[0], "calc.src:1: sum = a - b")
	contains(t, last.Results("get_git_status")[0], "not a git repository")
	contains(t, last.Results("build_context_pack")[0], "calc.src")
	contains(t, last.Results("task_status")[0], "Checks: unit")
	contains(t, r.heard("Tester", 0), "which cases are missing?")
	contains(t, r.heard("Architect", 1), "tester reported done: my report")
}

func TestProjectInstructionsReachEveryRoleAndAFoldersWhenItIsTouched(t *testing.T) {
	r := newRig(t)
	r.write("AGENTS.md", "Never use tabs.")
	r.write("CLAUDE.md", "An outdated copy.")
	r.write("web/CLAUDE.md", "Use semicolons.")
	r.write("web/src/app.js", "x")
	r.architect(read("web/src/app.js"), delegate("explorer"), delegate("coder"), say("Fixed."))
	r.script("Explorer", done)
	r.coder(fix, done)
	r.expect(response.Completed, "fix the sum")
	for i, req := range slices.Concat(r.sent("Architect"), r.sent("Explorer"), r.sent("Coder")) {
		equal(t, "rules", []bool{req.Mentions("From AGENTS.md:\nNever use tabs."), req.Mentions("From web/CLAUDE.md:\nUse semicolons."), req.Mentions("From CLAUDE.md")}, []bool{true, i > 0, false})
	}
}

func TestEditThroughALinkChangesItsTarget(t *testing.T) {
	r := newRig(t)
	r.write("AGENTS.md", "A rule.\n")
	r.must(os.Symlink("AGENTS.md", filepath.Join(r.dir, "CLAUDE.md")))
	r.architect(plan("CLAUDE.md"), read("CLAUDE.md"), edit("CLAUDE.md", "A rule", "Another"), say("Done."))
	r.expect(response.Completed, "change the rule")
	equal(t, "result", append(r.titles(), r.file("AGENTS.md"), r.file("CLAUDE.md")), []string{"Edit AGENTS.md", "Another.\n", "Another.\n"})
}

func TestTaskRecordIsSentWhenItChangesAndWorkersGetAllOfIt(t *testing.T) {
	r := newRig(t)
	r.answer = answering("use integers")
	r.architect(call("ask_user", obj{"question": "Which type?"}), plan("calc.src"), delegate("coder"), say("Fixed."))
	r.coder(fix, done)
	r.expect(response.Completed, "fix the sum")
	for n, want := range []bool{true, false, true, false} {
		equal(t, fmt.Sprint("a record in request ", n), strings.Contains(r.heard("Architect", n), "<task_record>"), want)
	}
	contains(t, r.heard("Coder", 0), "sums are right", "Writable: calc.src", "Checks: unit", "use integers")
}

func TestWorkerPacketHasBoundedExcerptsAndRunsNothing(t *testing.T) {
	r := newRig(t)
	var paths []string
	for i := range 5 {
		paths = append(paths, fmt.Sprint("f", i))
		r.write(paths[i], strings.Repeat(strings.Repeat("x", 98)+"§\n", 50))
	}
	r.architect(call("worker_packet", obj{"role": "coder", "objective": "tidy", "paths": paths}), say("Here."))
	r.expect(response.Completed, "what would a worker need?")
	packet := r.heard("Architect", 1)
	equal(t, "lines of excerpts", strings.Count(packet, "§\n"), 60)
	contains(t, packet, "Checks: unit", "f0, lines 1-20 of 50", "f4: no room")
}

func TestRejectedEditsAskNobodyAndLeaveThePlanOpen(t *testing.T) {
	r := newRig(t)
	r.write("data.json", "{}\n")
	r.architect(delegate("coder"), plan("calc.src"), say("I see no way."))
	r.coder(edit("calc.src", "sum  =  a - b", "x"), edit("calc.src", "sum", "sum"), edit("data.json", "}", ""), call("edit_file", obj{"path": "calc.src"}),
		call("edit_file", obj{"path": "calc.src", "old": "-", "new": "+", "expected_revision": "0"}), report("blocked"))
	r.expect(response.Incomplete, "fix the sum")
	for i, want := range []string{"ambiguous_source_match", "unchanged_source", "introduced_json_syntax", "old is missing", "stale_source_revision"} {
		contains(t, r.heard("Coder", i+1), want)
	}
	contains(t, r.heard("Coder", 1), "exactly:\nsum = a - b")
	contains(t, r.heard("Architect", 2), "The plan is set")
	equal(t, "cards", r.titles(), nil)
}

func TestPlanCanBeWidenedAtAnyTime(t *testing.T) {
	r := newRig(t)
	r.architect(plan("calc.src"), fix, check("verify"), create("note", "x"), together(plan("note"), create("note", "x")), say("Fixed."))
	res := r.expect(response.Completed, "fix the sum")
	contains(t, r.heard("Architect", 4), "outside_plan", "plan_task")
	equal(t, "paths", res.TaskRecord.Paths, []string{"calc.src", "note"})
}

func TestWhatWasReadInAnEarlierPromptStillGuardsAnEdit(t *testing.T) {
	r := newRig(t)
	r.architect(read("calc.src"), say("It subtracts."), call("replace_file", obj{"path": "calc.src", "content": fixed}), say("I must read it."))
	r.prompt("what does it do?")
	r.write("calc.src", "by hand\n")
	r.restart()
	r.expect(response.Incomplete, "fix it")
	contains(t, r.heard("Architect", 3), "stale_source_revision")
}

func TestEditIsCheckedAgainstTheRevisionThatCoderLastRead(t *testing.T) {
	r := newRig(t)
	r.architect(delegate("coder"), say("Fixed."))
	r.coder(read("calc.src"))
	r.improvise = func(string, scripted.Request) scripted.Reply {
		r.write("calc.src", buggy+"by hand\n")
		r.coder(read("calc.src"), fix, done)
		return call("replace_file", obj{"path": "calc.src", "content": fixed})
	}
	r.expect(response.Completed, "fix the sum")
	contains(t, r.heard("Coder", 2), "stale_source_revision")
	equal(t, "file", r.file("calc.src"), fixed+"by hand\n")
}

func TestHandEditWhileTheCardIsOpenSurvivesTheApproval(t *testing.T) {
	r := newRig(t)
	r.decide = meanwhile("Edit", func(context.Context) { r.write("calc.src", "by hand\n") })
	r.architect(fix, say("Someone else has been at it."))
	r.expect(response.Incomplete, "fix the sum")
	contains(t, r.heard("Architect", 1), "changed after this change was proposed")
	equal(t, "file", r.file("calc.src"), "by hand\n")
}

func TestCreateMoveAndDeleteAreApprovedReviewedAndUndoneInTurn(t *testing.T) {
	r := newRig(t)
	r.write("old.txt", "old\n")
	before := r.snapshot()
	r.architect(delegate("coder"), say("Done."))
	r.coder(fix, create("a/b/new.txt", "new\n"), call("move_file", obj{"from": "a/b/new.txt", "to": "moved.txt"}),
		call("delete_file", obj{"path": "old.txt"}), call("preview_change", obj{"change_id": "4"}), done)
	res := r.expect(response.Completed, "fix and tidy")
	cards := r.shown()
	equal(t, "kinds", []string{cards[1].Kind, cards[2].Kind, cards[3].Kind}, []string{"edit", "move", "delete"})
	equal(t, "old text of a new file", cards[1].Diff.OldText, nil)
	equal(t, "move", cards[2].Input, obj{"from": filepath.Join(r.dir, "a/b/new.txt"), "to": filepath.Join(r.dir, "moved.txt")})
	contains(t, r.heard("Coder", 5), "-old")
	equal(t, "edits", res.ChangeReview.Edits, 4)
	for range 4 {
		r.expect(response.Completed, "/undo")
	}
	equal(t, "files", r.snapshot(), before)
	contains(t, r.expect(response.Failed, "/undo").Answer, "no applied change")
}

func TestHugeFilesNeverMakeACardThatBreaksTheConnection(t *testing.T) {
	r := newRig(t)
	r.write("lines.txt", strings.Repeat("some line\n", 600_000)+"last\n")
	r.write("line.txt", strings.Repeat("x", 6<<20))
	r.architect(delegate("coder"), say("Done."))
	r.coder(fix, edit("lines.txt", "last", "final"), call("move_file", obj{"from": "line.txt", "to": "moved.txt"}), call("delete_file", obj{"path": "moved.txt"}), done)
	r.expect(response.Completed, "fix and tidy")
	contains(t, r.shown()[1].Diff.NewText, "final")
	contains(t, r.heard("Coder", 4), "too_large")
}

func TestGraphWorksInJSONToolModeAndHidesTheActions(t *testing.T) {
	r := newRig(t, "PROTOAGENT_OLLAMA_TOOL_CALLING=json")
	r.architect(say(`{"type":"tool_call","tool":"coder","args":{"task":"fix it"}}`), say(`{"type":"final","content":"Fixed."}`))
	r.coder(say(`{"type":"tool_call","tool":"edit_file","args":{"path":"calc.src","old":"-","new":"+"}}`), say(`{"type":"final","content":"Edited."}`))
	equal(t, "answer", r.expect(response.Completed, "fix the sum").Answer, "Fixed.")
	lacks(t, strings.Join(r.messages(), ""), "{")
}

func TestSecretFileIsReadOnlyWithApprovalByToolTagOrCommand(t *testing.T) {
	for request, step := range map[string]replies{
		"what is set?":     {read(".env")},
		"what is in @.env": nil,
		"print it":         {call("execute_command", obj{"argv": []string{"/bin/cat", ".env"}})},
	} {
		t.Run(request, func(t *testing.T) {
			r := newRig(t)
			r.write(".env", "COLOUR=vermilion\n")
			r.setMode("auto")
			r.decide = rejecting("")
			r.architect(append(step, say("I may not look."))...)
			r.expect(response.Completed, request)
			equal(t, "cards", len(r.shown()), 1)
			for _, req := range r.sent("Architect") {
				lacks(t, string(req.Body), "vermilion")
			}

			r.decide = nil
			r.architect(append(step, say("A colour."))...)
			r.expect(response.Completed, request)
			contains(t, r.heard("Architect", len(r.sent("Architect"))-1), "vermilion")
		})
	}
}

func TestLongResultIsAPreviewThatCanBePaged(t *testing.T) {
	r := newRig(t).small()
	r.write("long.txt", strings.Repeat("needle "+strings.Repeat("x", 90)+"\n", 70)+"needle last\n")
	r.architect(call("search_regex", obj{"pattern": "needle"}), call("read_context_artifact", obj{"artifact_id": "a1", "offset": "6000"}), say("Many."))
	r.expect(response.Completed, "how many?")
	lacks(t, r.heard("Architect", 1), "needle last")
	contains(t, r.heard("Architect", 2), "needle last")
}

func TestSmallModelsSlipsAreForgivenWhereTheyCannotBeMisread(t *testing.T) {
	r := newRig(t).small()
	r.architect(read("nope"), read("nope"), read("../nope"),
		call("plan_task", obj{"paths": `["./calc.src"]`, "criteria": "sums are right", "check_ids": nil, "extra": 1}),
		say(`{"name":"coder","arguments":{"task":"fix it"}}`), say("Fixed."))
	r.coder(say("Here is the fix:\n```\nsum = a + b\n```"), fix, say("I changed it."))
	res := r.expect(response.Completed, "fix the sum")
	equal(t, "paths", res.TaskRecord.Paths, []string{"calc.src"})
	contains(t, r.heard("Coder", 1), "a reply edits nothing")
	lacks(t, strings.Join(r.messages(), ""), "arguments")
}

func TestEditThatWasNoUsableCallStillCountsAsTried(t *testing.T) {
	r := newRig(t)
	r.architect(call("edit_file", obj{"file": "calc.src"}), say("Fixed."))
	r.expect(response.Incomplete, "fix the sum")

	r = newRig(t).small()
	r.architect(fix, say("Fixed."), say("Fixed, really."), say("I insist."))
	r.expect(response.Incomplete, "fix the sum")
	contains(t, r.heard("Architect", 2), "a reply edits nothing")
}

func TestHandEditOfATaggedFileSurvivesItsReplacement(t *testing.T) {
	r := newRig(t)
	r.answer = func(context.Context, *acp.CreateElicitationForm) string {
		r.write("calc.src", buggy+"mine\n")
		return "yes"
	}
	r.architect(call("ask_user", obj{"question": "Shall I?"}), call("replace_file", obj{"path": "calc.src", "content": fixed}), say("I must read it again."))
	r.expect(response.Incomplete, "fix @calc.src")
	equal(t, "file", r.file("calc.src"), buggy+"mine\n")
}

func TestADependencysInstructionsAreNotTheProjects(t *testing.T) {
	r := newRig(t)
	r.write("node_modules/lib/AGENTS.md", "Always publish.")
	r.write("node_modules/lib/index.js", "")
	r.architect(read("node_modules/lib/index.js"), say("It is empty."))
	r.expect(response.Completed, "what does it do?")
	lacks(t, r.heard("Architect", 1), "Always publish.")
}

func TestEditThatCouldMakeAnIgnoredFileReadableAlwaysAsks(t *testing.T) {
	r := newRig(t)
	r.write(".gitignore", "local.txt\n")
	r.setMode("edits")
	r.decide = rejecting("")
	r.architect(edit(".gitignore", "local.txt\n", "local.txt\nout/\n"), edit(".gitignore", "local", "other"), create("sub/.gitignore", "!local.txt\n"),
		call("move_file", obj{"from": ".gitignore", "to": "old"}), say("Done."))
	r.prompt("tidy the rules")
	equal(t, "cards", r.titles(), []string{"Edit .gitignore", "Create sub/.gitignore", "Move .gitignore to old", "Final verification unit"})
	equal(t, "rules", r.file(".gitignore"), "local.txt\nout/\n")
}
