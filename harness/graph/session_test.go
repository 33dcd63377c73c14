package graph_test

import (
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
)

func TestSessionsShareNoHistoryDiffOrUndo(t *testing.T) {
	r := newRig(t)
	r.scriptFix()
	r.expect(response.Completed, "fix the sum")
	r.newSession()
	equal(t, "diff", r.expect(response.Completed, "/diff").Answer, "No files changed.")
	contains(t, r.expect(response.Completed, "/checkpoints").Answer, "no checkpoints")
	r.expect(response.Failed, "/undo")
	r.architect(call("restore_change", obj{"change_id": "1"}), say("I cannot."))
	r.expect(response.Incomplete, "revert it")
	lacks(t, string(r.sent("Architect")[3].Body), "fix the sum")
	contains(t, r.heard("Architect", 4), "unknown_change")

	r.expect(response.Completed, "/undo 1")
	equal(t, "file after an undo by ID", r.file("calc.src"), buggy)
}

func TestSessionIsListedAndLoadedByALaterProcessWithItsHistoryAndUndo(t *testing.T) {
	r := newRig(t)
	r.setMode("auto")
	r.scriptFix()
	r.expect(response.Completed, "fix the sum")
	r.hangUp()
	r.start()
	list, err := r.conn.ListSessions(t.Context(), acp.ListSessionsRequest{Cwd: &r.dir})
	r.must(err)
	equal(t, "listed", []any{list.Sessions[0].SessionId, *list.Sessions[0].Title}, []any{r.session, "fix the sum"})

	seen := len(r.messages())
	_, err = r.conn.ResumeSession(t.Context(), acp.ResumeSessionRequest{SessionId: r.session, Cwd: r.dir})
	r.must(err)
	equal(t, "replayed on resuming", r.messages()[seen:], nil)
	loaded, err := r.conn.LoadSession(t.Context(), acp.LoadSessionRequest{SessionId: r.session, Cwd: r.dir, McpServers: []acp.McpServer{}})
	r.must(err)
	equal(t, "replayed on loading", r.messages()[seen:], []string{"Fixed the sum."})
	equal(t, "mode", loaded.Modes.CurrentModeId, "ask")

	r.architect(say("The sum."))
	r.expect(response.Completed, "what was that about?")
	contains(t, string(r.sent("Architect")[3].Body), "fix the sum", "Fixed the sum.")
	contains(t, r.expect(response.Completed, "/diff").Diff, "+sum = a + b")
	r.expect(response.Completed, "/undo")
	equal(t, "file", r.file("calc.src"), buggy)
}

func TestBadSessionRequestsSayWhatIsWrong(t *testing.T) {
	r := newRig(t)
	r.architect(say("Hello."))
	r.prompt("hi")
	message := func(_ any, err error) string {
		t.Helper()
		if err == nil {
			t.Fatal("there was no error")
		}
		return err.Error()
	}
	ctx := t.Context()
	contains(t, message(r.conn.NewSession(ctx, acp.NewSessionRequest{Cwd: filepath.Join(r.dir, "calc.src"), McpServers: []acp.McpServer{}})), "not a directory")
	contains(t, message(r.conn.ResumeSession(ctx, acp.ResumeSessionRequest{SessionId: "../x", Cwd: r.dir})), "no such session")
	contains(t, message(r.conn.SetSessionMode(ctx, acp.SetSessionModeRequest{SessionId: r.session, ModeId: "yolo"})), "ask, edits or auto")
	contains(t, message(r.conn.Prompt(ctx, acp.PromptRequest{SessionId: r.session, Prompt: []acp.ContentBlock{acp.TextBlock(strings.Repeat("x", 2<<20))}})), "over 1 MiB")
	contains(t, message(r.conn.ResumeSession(ctx, acp.ResumeSessionRequest{SessionId: r.session, Cwd: t.TempDir()})), "belongs to")
	contains(t, message(r.conn.Prompt(ctx, acp.PromptRequest{SessionId: "other", Prompt: []acp.ContentBlock{}})), "not open")
}

func TestResponseHasItsWholeSchemaEvenInScaffoldMode(t *testing.T) {
	r := newRig(t, "PROTOAGENT_SCAFFOLD=1")
	id := r.newSession()
	reply, err := r.conn.Prompt(t.Context(), acp.PromptRequest{SessionId: id, Prompt: []acp.ContentBlock{acp.TextBlock("fix it")}})
	r.must(err)
	var fields map[string]json.RawMessage
	r.must(reply.Meta.Get("protoagent", &fields))
	for name := range strings.FieldsSeq(`status answer diff proposal_diff change_review verification completion_validation task_record
		run_contract events run_events run_report approval_requests approval_decisions provider model warning elapsed_ms trace timeline`) {
		if fields[name] == nil {
			t.Errorf("there is no %s", name)
		}
	}
	equal(t, "an empty list", string(fields["approval_requests"]), "[]")
}

func TestExactlyTheseCommandsAreAdvertisedAndNoneCallsAModel(t *testing.T) {
	r := newRig(t)
	r.newSession()
	var names []string
	for _, c := range r.received()[0].AvailableCommandsUpdate.AvailableCommands {
		names = append(names, c.Name)
		equal(t, "command", r.expect(map[bool]response.Status{true: response.Failed, false: response.Completed}[c.Name == "undo"], "/"+c.Name).Command, c.Name)
	}
	equal(t, "commands", strings.Join(names, " "), "diff undo checkpoints trace timeline approvals context help")
	contains(t, r.expect(response.Failed, "/cat .env").Answer, "no /cat", "/help")
	contains(t, r.expect(response.Failed, "/diff sideways").Answer, "Usage: /diff")
	r.architect(say("It is a file."))
	equal(t, "command of a path", r.expect(response.Completed, "/etc/hosts is what?").Command, "")
}

func TestDiffShowsTheAppliedChangeAndProposedAlsoTheRefusedOne(t *testing.T) {
	r := newRig(t)
	r.decide = rejecting("Create")
	r.architect(fix, create("refused.txt", "```\n"), say("Fixed."), say("Yes."))
	r.expect(response.Completed, "fix the sum")
	r.expect(response.Completed, "is it so?")
	for _, form := range []string{"/diff", "/DIFF raw"} {
		answer := r.expect(response.Completed, form).Answer
		contains(t, answer, "Changed 1 file", "```diff\n", "+sum = a + b")
		lacks(t, answer, "refused.txt")
	}
	contains(t, r.expect(response.Completed, "/diff proposed").Answer, "````diff\n", "+sum = a + b", "refused.txt")

	r.write("calc.src", "by hand\n")
	contains(t, r.expect(response.Completed, "/diff").Answer, "changed since")
	contains(t, r.expect(response.Failed, "/undo").Answer, "changed since")
	equal(t, "file", r.file("calc.src"), "by hand\n")
}

func TestTraceTimelineAndCheckpointsDescribeTheLastRun(t *testing.T) {
	r := newRig(t)
	r.architect(call("ask_user", obj{"question": "Which?"}), delegate("explorer"))
	r.script("Explorer", done)
	r.scriptFix()
	r.expect(response.Completed, "fix the sum")
	trace := r.expect(response.Completed, "/trace").Answer
	contains(t, trace, "approval.decided", "verify: /bin/sh check.sh", "exit code 0")
	lacks(t, trace, "Fixed the sum.")
	contains(t, r.expect(response.Completed, "/timeline").Answer,
		"SEND", "RETURN", "MODEL", "TOOL", "ACTION", "POLICY", "APPROVAL", "QUESTION", "CONTEXT", "TASK")
	contains(t, r.expect(response.Completed, "/checkpoints").Answer, "applied", "calc.src +1 -1")
	if _, err := os.Stat(filepath.Join(r.cfg, "traces.jsonl")); err == nil {
		t.Error("there is a trace file that nobody asked for")
	}
}

func TestContextCommandsShowShortenAndResetTheHistory(t *testing.T) {
	r := newRig(t)
	r.scriptFix()
	r.expect(response.Completed, "fix the sum")
	for range 4 {
		r.architect(say("Hello."))
		r.prompt("hi")
	}
	contains(t, r.expect(response.Completed, "/context").Answer, "History is on: 16 messages")
	contains(t, r.expect(response.Completed, "/context history").Answer, "fix the sum")
	r.improvise = func(string, scripted.Request) scripted.Reply { return say("We mended a sum.") }
	r.expect(response.Completed, "/context compact summary")
	contains(t, r.expect(response.Completed, "/context history").Answer, "We mended a sum.")
	contains(t, r.expect(response.Completed, "/context compact recent 2").Answer, "to 2 ")
	r.expect(response.Failed, "/context compact sideways")
	r.expect(response.Completed, "/context reset")
	contains(t, r.expect(response.Completed, "/context history").Answer, "nothing")
	r.expect(response.Completed, "/undo")
}

func TestContextFormsThatReadFilesOrChangeSettingsAreTheTerminals(t *testing.T) {
	r := newRig(t)
	for _, form := range []string{"calc", "off", "window 16k"} {
		contains(t, r.expect(response.Failed, "/context "+form).Answer, "only in the terminal")
	}
	r = newRig(t)
	r.opts.Terminal = true
	contains(t, r.expect(response.Completed, "/context calc sum").Answer, "sum = a - b")
	r.expect(response.Completed, "/context window 16K")
	contains(t, r.expect(response.Completed, "/context window").Answer, "16384 tokens")
	r.expect(response.Failed, "/context window 1k")
	r.expect(response.Completed, "/context off")
	r.architect(say("Hello."), say("Hello."))
	r.prompt("hi")
	r.prompt("hi")
	equal(t, "messages with history off", len(r.sent("Architect")[1].Messages), len(r.sent("Architect")[0].Messages))
	contains(t, string(r.sent("Architect")[1].Body), `"num_ctx":16384`)
}

func TestHistoryIsCompactedToItsShareOfTheWindowBeforeARun(t *testing.T) {
	r := newRig(t, "PROTOAGENT_HISTORY_BUDGET_RATIO=0.2")
	r.window(8192)
	for range 6 {
		r.architect(say(strings.Repeat("Hello. ", 400)))
		r.prompt("hi")
	}
	sent := r.sent("Architect")
	if first, last := len(sent[0].Body), len(sent[5].Body); last > first+2*2800 || !sent[5].Mentions("To save room") {
		t.Errorf("the requests went from %d to %d bytes", first, last)
	}
}

func TestGuideAnswersFromTheManualWithoutToolsKeysOrHistory(t *testing.T) {
	r := newRig(t)
	r.window(4096) // the manual is a page of the docs, which must not outgrow a small model
	r.configure(func(c *config.Config) {
		c.EditProvider("openai", func(p *config.Provider) { p.APIKey = "sk-stored-key-0123456789" })
	})
	r.script("Guide", say("Use /undo."))
	res := r.expect(response.Completed, "/help how do I go back?")
	equal(t, "answer", []string{res.Answer, r.messages()[0]}, []string{"Use /undo.", "Use /undo."})
	req := r.sent("Guide")[0]
	contains(t, string(req.Body), "how do I go back?", "/checkpoints", "project.json", "approval mode: ask")
	lacks(t, string(req.Body), "sk-", r.dir, "a - b")
	equal(t, "tools", len(req.Tools), 0)
	contains(t, r.expect(response.Completed, "/context").Answer, "0 messages")

	r.script("Guide", slices.Repeat(replies{{}}, 3)...)
	r.expect(response.Failed, "/help why?")
}

func TestTagsThenRelatedFilesAreCutButTheRequestIsNot(t *testing.T) {
	r := newRig(t, "PROTOAGENT_CONTEXT_CHARS=1")
	r.write("long.txt", strings.Repeat(strings.Repeat("§", 49)+"\n", 100))
	request := "explain @long.txt " + strings.Repeat("and why ", 300) + "so?"
	r.architect(say("It is long."))
	r.expect(response.Completed, request)
	message := r.heard("Architect", 0)
	contains(t, message, request)
	if n := strings.Count(message, "§"); n < 500 || n > 1000 {
		t.Errorf("%d characters of the file were sent, with a limit of 1000", n)
	}
}

func TestEditorsMentionsResourcesAndImagesReachArchitect(t *testing.T) {
	r := newRig(t)
	r.architect(scripted.Fail(400, "this model cannot see"), say("It subtracts."))
	res := r.begin(nil, acp.TextBlock("explain"), acp.ResourceLinkBlock("check", "file://"+filepath.Join(r.dir, "check.sh")), acp.ImageBlock("aGk=", "image/png"),
		acp.ResourceBlock(acp.EmbeddedResourceResource{TextResourceContents: &acp.TextResourceContents{Uri: "buffer:1", Text: "fix unsaved text"}}))()
	contains(t, r.heard("Architect", 0), "read line < calc.src", "fix unsaved text")
	equal(t, "images, then none", []int{len(r.sent("Architect")[0].Last().Images), len(r.sent("Architect")[1].Last().Images)}, []int{1, 0})
	equal(t, "status", res.Status, response.Completed)
	contains(t, res.Warning, "images")
}

func TestUndoOfAnotherSessionsChangeDoesNotShowAPrivateFile(t *testing.T) {
	r := newRig(t)
	r.write(".env", "PORT=1\nPASSWORD=hunter2\n")
	r.architect(together(edit(".env", "PORT=1", "PORT=2"), fix), say("Done."))
	r.expect(response.Completed, "change the port")
	r.newSession()
	res := r.expect(response.Completed, "/undo 1")
	undo := r.shown()[len(r.shown())-1]
	lacks(t, undo.Diff.NewText+res.Diff, "hunter2")
	contains(t, undo.Note, "private")
	contains(t, res.Diff, "+"+buggy)
	equal(t, ".env", r.file(".env"), "PORT=1\nPASSWORD=hunter2\n")
}
