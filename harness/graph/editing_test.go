package graph_test

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"free4chat-agent/harness/config"
	"free4chat-agent/harness/graph/response"
	"free4chat-agent/harness/model"
	"free4chat-agent/harness/model/scripted"
)

func TestPolicyStopsAWriteThatIsOutOfBoundsEvenInAutoMode(t *testing.T) {
	for name, c := range map[string]struct {
		plan  scripted.Reply
		write scripted.Reply
	}{
		"outside the plan":     {plan("calc.src"), edit("check.sh", "exit 1", "exit 0")},
		"a sibling of a dir":   {plan("calc"), fix},
		"moved out of plan":    {plan("calc.src"), call("move_file", obj{"from": "calc.src", "to": "other.src"})},
		"the project's checks": {plan("."), call("replace_file", obj{"path": ".protoagent/project.json", "content": "{}"})},
		"a git hook":           {plan("."), create(".git/hooks/pre-commit", "x")},
	} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t)
			r.setMode("auto")
			before := r.snapshot()
			r.architect(c.plan, delegate("coder"))
			r.coder(c.write)
			res := r.expect(response.Blocked, "fix the sum")
			equal(t, "files", r.snapshot(), before)
			equal(t, "denials", events(res, "policy.denied"), 1)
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
	r.architect(call("execute_command", obj{"argv": []string{"/bin/sh", "-c", "true"}, "cwd": t.TempDir()}))
	r.expect(response.Blocked, "run something")
	equal(t, "cards", r.titles(), nil)
}

func TestRequestDecidesWhichToolsArchitectHas(t *testing.T) {
	const reading = "read_file list_directory search_regex "
	const asking = "ask_user task_status read_context_artifact"
	for request, want := range map[string]string{
		"hello":                             "",
		"explain it, don't change anything": reading + "explorer worker_packet " + asking,
		"read-only: run the tests":          reading + "explorer worker_packet run_check execute_command " + asking,
		"it should be blue":                 reading + "plan_task coder explorer tester worker_packet run_check execute_command " + asking,
	} {
		r := newRig(t)
		r.architect(say("Here it is."))
		r.prompt(request)
		equal(t, request, strings.Join(r.tools("Architect", 0), " "), want)
	}
}

func TestCoderIsOutOfReachWhenTheRequestForbidsChanges(t *testing.T) {
	r := newRig(t)
	r.architect(delegate("coder"), fix, say("It subtracts."))
	r.expect(response.Completed, "look at it, but change nothing")
	contains(t, r.heard("Architect", 2), "unknown_tool")
	equal(t, "file", r.file("calc.src"), buggy)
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
	contains(t, last.Results("task_status")[0], "which cases are missing?")
	contains(t, r.heard("Architect", 1), "tester reported done: my report")
}

func TestOnlyCoderReadsWithoutLineNumbers(t *testing.T) {
	r := newRig(t)
	r.architect(read("calc.src"), delegate("coder"), say("Fixed."))
	r.coder(read("calc.src"), fix, done)
	r.expect(response.Completed, "fix the sum")
	contains(t, r.heard("Architect", 1), "\n1: "+buggy)
	contains(t, r.heard("Coder", 1), "\n"+buggy, "revision=")
}

func TestEveryRequestCarriesTheTaskRecordOnce(t *testing.T) {
	r := newRig(t)
	r.answer = answering("use integers")
	r.architect(call("ask_user", obj{"question": "Which type?"}), plan("calc.src"), delegate("coder"), say("Fixed."))
	r.coder(fix, done)
	r.expect(response.Completed, "fix the sum")
	for _, req := range slices.Concat(r.sent("Architect"), r.sent("Coder")) {
		contains(t, req.Last().Text, "Objective: fix the sum")
		equal(t, "records in a request", strings.Count(string(req.Body), "Objective:"), 1)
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
	r.configure(func(c *config.Config) {
		c.EditProvider("ollama", func(p *config.Provider) { p.MaxToolCorrections = new(5) })
	})
	r.architect(delegate("coder"), plan("calc.src"), say("I see no way."))
	r.coder(edit("calc.src", "sum  =  a - b", "x"), edit("calc.src", "sum", "sum"), edit("data.json", "}", ""), call("edit_file", obj{"path": "calc.src"}),
		call("edit_file", obj{"path": "calc.src", "old": "-", "new": "+", "expected_revision": "0"}), report("blocked"))
	r.expect(response.Incomplete, "fix the sum")
	for i, want := range []string{"ambiguous_source_match", "unchanged_source", "introduced_json_syntax", "old is missing", "stale_source_revision"} {
		contains(t, r.heard("Coder", i+1), want)
	}
	contains(t, r.heard("Coder", 1), buggy)
	contains(t, r.heard("Architect", 2), "The plan is set")
	equal(t, "cards", r.titles(), nil)
}

func TestFirstProposedWriteFreezesThePlan(t *testing.T) {
	r := newRig(t)
	r.architect(plan("calc.src"), delegate("coder"), plan("."), say("Fixed."))
	r.coder(fix, done)
	res := r.expect(response.Completed, "fix the sum")
	contains(t, r.heard("Architect", 3), "plan_frozen")
	equal(t, "paths", res.TaskRecord.Paths, []string{"calc.src"})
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
	r.architect(delegate("coder"))
	r.coder(fix)
	contains(t, r.expect(response.Blocked, "fix the sum").Answer, "changed after this change was proposed")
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
			r.architect(step...)
			r.expect(response.Blocked, request)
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
	r := newRig(t)
	r.write("long.txt", strings.Repeat("needle "+strings.Repeat("x", 90)+"\n", 70)+"needle last\n")
	r.architect(call("search_regex", obj{"pattern": "needle"}), call("read_context_artifact", obj{"artifact_id": "a1", "offset": "6000"}), say("Many."))
	r.expect(response.Completed, "how many?")
	lacks(t, r.heard("Architect", 1), "needle last")
	contains(t, r.heard("Architect", 2), "needle last")
}

func TestSmallModelsSlipsAreForgivenWhereTheyCannotBeMisread(t *testing.T) {
	r := newRig(t)
	r.architect(read("nope"), read("nope"), read("../nope"),
		call("plan_task", obj{"paths": `["./calc.src"]`, "criteria": "sums are right", "check_ids": nil, "extra": 1}),
		say(`{"name":"coder","arguments":{"task":"fix it"}}`), say("Fixed."))
	r.coder(say("Here is the fix:\n```\nsum = a + b\n```"), fix, say("I changed it."))
	res := r.expect(response.Completed, "fix the sum")
	equal(t, "paths", res.TaskRecord.Paths, []string{"calc.src"})
	contains(t, r.heard("Coder", 1), "a reply edits nothing")
	lacks(t, strings.Join(r.messages(), ""), "arguments")
}
