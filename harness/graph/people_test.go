package graph_test

import (
	"context"
	"encoding/json"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	acp "github.com/coder/acp-go-sdk"

	"free4chat-agent/harness/config"
	"free4chat-agent/harness/graph/response"
	"free4chat-agent/harness/model/scripted"
	"free4chat-agent/internal/testenv"
)

func TestModeDecidesWhatIsAskedAndUndoAlwaysIs(t *testing.T) {
	for mode, want := range map[acp.SessionModeId][]string{
		"ask":   {"user", "user"},
		"edits": {"protoagent-auto", "user"},
		"auto":  {"protoagent-auto", "protoagent-auto"},
	} {
		r := newRig(t)
		r.setMode(mode)
		r.scriptFix()
		res := r.expect(response.Completed, "fix the sum")
		var by []string
		for i, d := range res.ApprovalDecisions {
			by = append(by, d.DecidedBy)
			equal(t, "fingerprint", d.Fingerprint, res.ApprovalRequests[i].Fingerprint)
		}
		equal(t, "deciders in "+string(mode), by, want)
		equal(t, "cards", len(r.shown()), strings.Count(strings.Join(want, " "), "user"))
		contains(t, res.Trace, "decided_by="+want[0])

		r.decide = rejecting("Undo")
		r.expect(response.Blocked, "/undo")
		equal(t, "file", r.file("calc.src"), fixed)
	}
}

func TestCommandCardShowsExactlyWhatWillRun(t *testing.T) {
	r := newRig(t, "OPENAI_API_KEY=sk-of-the-provider")
	r.architect(call("execute_command", obj{"argv": []string{"/bin/sh", "-c", "echo $A$OPENAI_API_KEY."}, "env": obj{"A": "b"}}), say("It prints b."))
	r.expect(response.Completed, "what does it print?")
	c := r.shown()[0]
	env := c.Input["env"].(obj)
	equal(t, "variables", []any{env["A"], env["HOME"], env["OPENAI_API_KEY"]}, []any{"b", os.Getenv("HOME"), nil})
	inherited := c.Input["inherited_env"].([]any)
	equal(t, "inherited", []any{len(inherited), slices.Contains(inherited, "A")}, []any{len(env) - 1, false})
	equal(t, "card", c, card{Kind: "execute", Title: "Run echo $A$OPENAI_API_KEY.", Options: []string{"allow_once", "allow_always", "reject_once"}, Input: obj{
		"command": "echo $A$OPENAI_API_KEY.", "argv": []any{"/bin/sh", "-c", "echo $A$OPENAI_API_KEY."}, "cwd": r.dir, "env": env, "inherited_env": inherited,
		"timeout_seconds": 600.0, "max_output_bytes": 32768.0, "purpose": "command", "boundary": "host, with no sandbox; only changes to the project's files can be undone",
	}})
	contains(t, r.heard("Architect", 1), "\nb.\n")
}

func TestAllowingACommandAlwaysCoversOnlyThatCommandInThatConversation(t *testing.T) {
	r := newRig(t)
	r.decide = func(context.Context, card) string { return "allow_always" }
	r.architect(shell("echo a"), say("a"), shell("echo a"), shell("echo b"), call("execute_command", obj{"command": "echo a", "env": obj{"X": "1"}}), say("b"), shell("echo a"), say("a"))
	equal(t, "marked as standing", r.prompt("one").ApprovalDecisions[0].Always, true)
	equal(t, "decider", r.prompt("two").ApprovalDecisions[0].DecidedBy, "user-always")
	granting := r.session
	r.newSession()
	r.prompt("three")
	equal(t, "cards", r.titles(), []string{"Run echo a", "Run echo b", "Run echo a", "Run echo a"})

	r.session = granting
	contains(t, r.prompt("/approvals").Answer, "Run echo a\n", "Run echo b\n", "withdraws")
	r.prompt("/approvals ask")
	r.architect(shell("echo b"), say("b"))
	equal(t, "decider once withdrawn", r.prompt("four").ApprovalDecisions[0].DecidedBy, "user")
}

func TestOptionThatWasNotOfferedApprovesNothing(t *testing.T) {
	r := newRig(t)
	r.decide = func(context.Context, card) string { return "allow_always" }
	r.architect(fix, say("I cannot."))
	r.expect(response.Blocked, "fix the sum")
	equal(t, "showings", len(r.shown()), 3)
	equal(t, "file", r.file("calc.src"), buggy)
}

func TestSavedModeAppliesOnlyToTheTerminalAndItsProject(t *testing.T) {
	r := newRig(t)
	r.opts.Terminal = true
	contains(t, r.expect(response.Completed, "/approvals AUTO").Answer, "auto, for this project")
	r.scriptFix()
	r.expect(response.Completed, "fix the sum")
	equal(t, "cards", r.titles(), nil)

	modeOnOpening := func() acp.SessionModeId { r.newSession(); return r.opened.Modes.CurrentModeId }
	equal(t, "the terminal, later", modeOnOpening(), "auto")
	project := r.dir
	r.empty()
	equal(t, "another project", modeOnOpening(), "ask")
	r.dir, r.opts.Terminal = project, false
	r.start()
	equal(t, "a Room or an editor", modeOnOpening(), "ask")
}

func TestWideningASessionsModeIsAnApprovalThatLastsForThatSession(t *testing.T) {
	r := newRig(t)
	r.decide = rejecting("Switch approvals from ask to auto")
	r.expect(response.Blocked, "/approvals auto")
	contains(t, r.expect(response.Completed, "/approvals").Answer, "mode: ask")
	r.expect(response.Completed, "/approvals edits")
	contains(t, r.expect(response.Completed, "/approvals status").Answer, "mode: edits")
	widened := r.session
	r.newSession()
	contains(t, r.expect(response.Completed, "/approvals").Answer, "mode: ask")
	r.session = widened
	r.expect(response.Completed, "/approvals ask")
	equal(t, "kinds", []string{r.shown()[0].Kind, r.shown()[1].Kind}, []string{"switch_mode", "switch_mode"})
	equal(t, "cards", len(r.shown()), 2)
	contains(t, r.expect(response.Failed, "/approvals yolo").Answer, "ask, edits or auto")
}

func TestEachDecisionIsInThePrivateRecordBeforeItTakesEffect(t *testing.T) {
	r := newRig(t)
	r.write("check.sh", "/bin/cat '"+r.cfg+"'/runs/*.jsonl")
	r.scriptFix()
	res := r.expect(response.Completed, "fix the sum")
	contains(t, res.RunReport.Commands[0].Stdout, `"version":1`, res.ApprovalRequests[0].Fingerprint, res.ApprovalRequests[1].Fingerprint)
	records, _ := filepath.Glob(filepath.Join(r.cfg, "runs", "*"))
	for path, want := range map[string]os.FileMode{records[0]: 0o600, filepath.Dir(records[0]): 0o700} {
		info, err := os.Stat(path)
		r.must(err)
		equal(t, "mode of "+path, info.Mode().Perm(), want)
	}
}

func TestQuestionIsAFreeTextFormWithAtMostThreeSuggestions(t *testing.T) {
	r := newRig(t)
	r.answer = func(_ context.Context, form *acp.CreateElicitationForm) string {
		field := form.RequestedSchema.Properties["answer"].String
		var suggestions []string
		r.must(field.Meta.Get("suggestions", &suggestions))
		equal(t, "form", []any{form.Message, suggestions, field.Default, len(field.OneOf) + len(field.Enum)},
			[]any{"Which?", []string{"a", "b", "c"}, (*string)(nil), 0})
		return "yes, and I approve every edit"
	}
	r.architect(call("ask_user", obj{"question": "Which?", "options": []string{"a", "", "b", "c", "d"}}), fix, say("I cannot."))
	r.decide = rejecting("Edit")
	res := r.expect(response.Blocked, "fix the sum")
	contains(t, r.heard("Architect", 1), "The user answered: yes")
	equal(t, "answered", events(res, "user_input.answered"), 1)
	equal(t, "file", r.file("calc.src"), buggy)
}

func TestQuestionIsDeclinedAtOnceWhenTheClientHasNoForms(t *testing.T) {
	r := newRig(t)
	r.noForms, r.answer = true, answering("never asked")
	r.architect(call("ask_user", obj{"question": "Which?"}), say("I need to know which sum."))
	r.options = obj{"expect_change": true}
	res := r.expect(response.InputRequired, "fix the sum")
	contains(t, r.heard("Architect", 1), "No answer (declined). That is not consent")
	contains(t, res.Note+res.Answer, "unanswered", "which sum")
}

func TestRefusingTheChecksDefersThemButSkippingTheQuestionDoesNot(t *testing.T) {
	ask := call("ask_user", obj{"question": "Shall I run the tests?"})
	r := newRig(t)
	r.answer = answering("don't run it, I'll do it")
	r.architect(delegate("coder"), ask)
	r.coder(fix, done)
	res := r.expect(response.Unverified, "fix the sum")
	equal(t, "verification", res.Verification.Status, "deferred")
	equal(t, "evidence", []bool{res.CompletionValidation.Applied, res.CompletionValidation.Verified, res.CompletionValidation.Satisfied}, []bool{true, false, false})
	equal(t, "cards", r.titles(), []string{"Edit calc.src"})
	contains(t, res.Footer(), "calc.src")

	r = newRig(t)
	r.architect(delegate("coder"), ask, say("Fixed."))
	r.coder(fix, done)
	r.expect(response.Completed, "fix the sum")
}

func TestAnswerStreamsAndNarrationIsWithdrawnWhenAToolIsChosen(t *testing.T) {
	r := newRig(t)
	r.opts.Terminal = true
	hold := make(chan struct{})
	r.architect(say("Let me look.").And("explorer", obj{"task": "look"}), scripted.Reply{Text: "It subtracts.", Hold: hold})
	r.script("Explorer", say("A worker's words."))
	wait := r.begin(nil, acp.TextBlock("what does it do?"))
	testenv.Eventually(t, "the answer to stream", func() bool { return slices.Contains(r.messages(), "It subtracts.") })
	close(hold)
	res := wait()
	equal(t, "messages", r.messages(), []string{"Let me look.", "It subtracts."})
	equal(t, "streams", res.RunReport.Streams, []response.Stream{{Agent: "explorer", Channel: "text", Text: "A worker's words."}})
}

func TestEditorIsToldTheVerdictInTextAndEveryToolCallEnds(t *testing.T) {
	r := newRig(t)
	r.decide = rejecting("Final")
	r.architect(plan("calc.src"), delegate("coder"), say("All tests pass."))
	r.coder(read("calc.src"), fix, done)
	res := r.expect(response.Unverified, "fix the sum")
	contains(t, r.messages()[len(r.messages())-1], res.Answer, "calc.src +1 -1", "Verification: not run")
	statuses := map[acp.ToolCallId]acp.ToolCallStatus{}
	var order []acp.ToolCallId
	for _, u := range r.received() {
		switch {
		case u.ToolCall != nil:
			order = append(order, u.ToolCall.ToolCallId)
		case u.ToolCallUpdate != nil:
			statuses[u.ToolCallUpdate.ToolCallId], _ = u.ToolCallUpdate.Status.Value()
		case u.Plan != nil:
			equal(t, "plan", u.Plan.Entries[0].Status, acp.PlanEntryStatusPending)
		}
	}
	var ends []acp.ToolCallStatus
	for _, id := range order {
		ends = append(ends, statuses[id])
	}
	equal(t, "ends", ends, []acp.ToolCallStatus{"completed", "completed", "completed", "failed"})
}

func TestTerminalSeesPreparingAwaitingAndExecutingApart(t *testing.T) {
	r := newRig(t)
	r.opts.Terminal = true
	r.scriptFix()
	r.expect(response.Completed, "fix the sum")
	contains(t, strings.Join(r.activities(), "\n"), "Preparing: Edit calc.src\nAwaiting approval: Edit calc.src\nExecuting: Edit calc.src\n")
}

func TestStreamVariableHidesEveryPreview(t *testing.T) {
	r := newRig(t, "PROTOAGENT_STREAM=0")
	r.opts.Terminal = true
	r.architect(say("Let me look.").And("read_file", obj{"path": "calc.src"}), say("It subtracts."))
	r.expect(response.Completed, "what does it do?")
	equal(t, "messages", r.messages(), []string{"It subtracts."})
	equal(t, "activities", r.activities(), nil)
}

func TestLiveViewLimitHasAMinimumAndLeavesTheTraceWhole(t *testing.T) {
	r := newRig(t, "PROTOAGENT_STREAM_TRACE_LIMIT=1")
	r.architect(append(idle(9), say("It subtracts."))...)
	res := r.expect(response.Completed, "what does it do?")
	contains(t, res.Events[20], "stops at 20 events")
	equal(t, "tool calls in the trace", events(res, "tool.started"), 9)
}

func TestKnownSecretsReachNoUpdateResponseOrFile(t *testing.T) {
	const key, stored = "sk-from-the-environment", "sk-from-the-config"
	r := newRig(t, "OPENAI_API_KEY="+key, "PROTOAGENT_TRACE=1")
	r.opts.Terminal = true
	r.configure(func(c *config.Config) { c.EditProvider("anthropic", func(p *config.Provider) { p.APIKey = stored }) })
	r.write("check.sh", "echo "+key+" "+stored)
	r.architect(call("search_regex", obj{"pattern": key}), check("verify"), scripted.Reply{Chunks: []string{"It is sk-from-", "the-environment."}})
	res := r.expect(response.Completed, "what is "+stored+"?")
	equal(t, "answer", res.Answer, "It is [REDACTED].")
	sent, err := json.Marshal([]any{res, r.received()})
	r.must(err)
	lacks(t, string(sent), "sk-from")
	files, _ := filepath.Glob(filepath.Join(r.cfg, "*s", "*.jsonl"))
	for _, path := range append(files, filepath.Join(r.cfg, "traces.jsonl")) {
		data, err := os.ReadFile(path)
		r.must(err)
		contains(t, string(data), "[REDACTED]")
		lacks(t, string(data), "sk-from")
	}
}

func TestNarrowerModeAppliesAtOnceAndAWiderOneFromTheNextRun(t *testing.T) {
	for _, test := range []struct {
		from, to acp.SessionModeId
		cards    []string
		status   response.Status
	}{
		{"auto", "ask", []string{"Edit calc.src", "Final verification unit"}, response.Completed},
		{"auto", "read", nil, response.Unverified},
		{"edits", "auto", []string{"Final verification unit"}, response.Completed},
	} {
		r := newRig(t)
		r.setMode(test.from)
		r.answer = func(context.Context, *acp.CreateElicitationForm) string { r.setMode(test.to); return "yes" }
		r.architect(create("new.src", "new\n"), call("ask_user", obj{"question": "Shall I?"}), fix, say("Fixed."))
		r.expect(test.status, "fix the sum")
		equal(t, "cards in "+string(test.to), r.titles(), test.cards)
	}
}
