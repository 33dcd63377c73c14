package graph_test

import (
	"context"
	"fmt"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	acp "github.com/coder/acp-go-sdk"

	"free4chat-agent/harness/config"
	"free4chat-agent/harness/graph/response"
	"free4chat-agent/harness/model"
	"free4chat-agent/harness/model/provider"
	"free4chat-agent/harness/model/scripted"
	"free4chat-agent/harness/model/scripted/strict"
)

// strictly puts the rig's script behind a provider's own rules.
func (r *rig) strictly(name string) {
	rules := strict.New(name, r.reply)
	server := httptest.NewServer(rules)
	r.t.Cleanup(server.Close)
	r.t.Cleanup(func() { equal(r.t, "requests that "+name+" refused", len(rules.Refusals()), 0) })
	r.opts.Connect, r.opts.Environ = provider.Open, append(r.opts.Environ, rules.Environ(server.URL)...)
}

func (r *rig) restart() {
	r.hangUp()
	r.start()
	_, err := r.conn.ResumeSession(r.t.Context(), acp.ResumeSessionRequest{SessionId: r.session, Cwd: r.dir})
	r.must(err)
}

func TestEachRequestStartsWithTheOneBeforeAcrossPromptsModesAndRestarts(t *testing.T) {
	for _, name := range strict.Providers {
		t.Run(name, func(t *testing.T) {
			r := newRig(t, "FREE4CHAT_AGENT_BIN=/nonexistent")
			r.strictly(name)
			r.configure(func(c *config.Config) { c.Profile = model.API })
			r.write("AGENTS.md", "Be brief.")
			r.architect(say("Looking.").And("read_file", obj{"path": "calc.src"}), call("room_apps", obj{}), plan("calc.src"), call("read_file", "{broken"),
				edit("calc.src", "-", "*"), say("Done."), edit("calc.src", "*", "+"), say("Fixed."), say("It adds."), say("You are welcome."))
			r.expect(response.Completed, "fix the sum")
			r.setMode("read")
			r.write("AGENTS.md", "Be kind.")
			r.expect(response.Completed, "what now?")
			r.restart()
			r.expect(response.Completed, "thanks")
			sent := r.sent("Architect")
			for i, later := range sent[1:] {
				equal(t, fmt.Sprint("start of request ", i+1), []any{later.System, later.Tools, later.Messages[:len(sent[i].Messages)]}, []any{sent[i].System, sent[i].Tools, sent[i].Messages})
			}
			contains(t, r.heard("Architect", 8), "Be kind.", "Mode: read")
		})
	}
}

func TestCompactionIsRareAndKeepsTheRequestTheBriefTheRulesAndTheChangedFiles(t *testing.T) {
	r := newRig(t)
	r.strictly("anthropic")
	r.configure(func(c *config.Config) {
		c.EditProvider("anthropic", func(p *config.Provider) { p.ContextWindow = 32_000 })
	})
	r.write("AGENTS.md", "Be brief.")
	r.write("long.txt", strings.Repeat("some words on a line\n", 200))
	r.architect(slices.Concat(replies{fix}, slices.Repeat(replies{read("long.txt")}, 60), replies{say("Fixed.")})...)
	brief := strings.Repeat("a pasted rule\n", 300) + "the last rule"
	res := r.begin(obj{"text": "fix the sum", "attachments": []obj{{"fileName": "brief.txt", "text": brief}}}, acp.TextBlock(bootstrap))()
	if n := events(res, "context.compacted"); res.Status != response.Completed || n < 2 || n > 4 {
		t.Errorf("%s after %d compactions: %s", res.Status, n, res.Answer)
	}
	for _, kept := range []string{"<request>\nfix the sum", brief, "Be brief.", "Checks: unit", "Files changed in this conversation: calc.src"} {
		equal(t, fmt.Sprintf("%.30q is kept", kept), r.sent("Architect")[61].Mentions(kept), true)
	}
}

func TestRequestThatAServerCallsTooLongIsCompactedAndSentAgain(t *testing.T) {
	r := newRig(t)
	r.window(200_000)
	r.write("long.txt", strings.Repeat("some words on a line\n", 200))
	reads, refusals := 0, 0
	r.improvise = func(_ string, req scripted.Request) scripted.Reply {
		if len(req.Body) > 60_000 {
			refusals++
			return scripted.Fail(400, "prompt is too long")
		}
		if reads++; reads > 40 {
			return say("It is long.")
		}
		return read("long.txt")
	}
	r.expect(response.Completed, "how long is it?")
	equal(t, "refusals", refusals, 1)

	r.improvise = func(string, scripted.Request) scripted.Reply { return scripted.Fail(400, "prompt is too long") }
	contains(t, r.expect(response.Failed, "and now?").Answer, "context window")
}

func TestPastedBriefIsWholeInAFollowUpAndALongerOneCanStillBePaged(t *testing.T) {
	r := newRig(t)
	r.window(32_000)
	brief := strings.Repeat(strings.Repeat("rule ", 20)+"\n", 200) + "the last rule"
	r.architect(say("Read."), say("Read."), call("read_context_artifact", obj{"artifact_id": "a1", "offset": 40_000}), say("Yes."))
	for _, text := range []string{brief, brief + brief + " and the end"} {
		r.begin(obj{"text": "read this", "attachments": []obj{{"fileName": "brief.txt", "text": text}}}, acp.TextBlock(bootstrap))()
	}
	r.restart()
	r.expect(response.Completed, "is it all there?")
	equal(t, "whole", r.sent("Architect")[2].Mentions(brief+"\n</context>"), true)
	contains(t, r.heard("Architect", 3), "and the end")
}

func TestUsageAndCostAreReportedAndTheModelIsAnOption(t *testing.T) {
	r := newRig(t)
	r.strictly("anthropic")
	r.architect(read("calc.src"), say("It subtracts."), say("Hello."))
	report := r.expect(response.Completed, "what does it do?").RunReport
	if report.CachedTokens == 0 || report.CachedTokens >= report.InputTokens || report.Cost == nil || *report.Cost <= 0 {
		t.Fatalf("report: %+v", report)
	}
	var last *acp.SessionUsageUpdate
	for _, u := range r.received() {
		if u.UsageUpdate != nil {
			last = u.UsageUpdate
		}
	}
	equal(t, "update", []any{last.Used > 0, last.Size, *last.Cost}, []any{true, int64(1_000_000), acp.Cost{Amount: *report.Cost, Currency: "USD"}})

	option := r.opened.ConfigOptions[1].Select
	equal(t, "option", []string{string(*option.Category), string(option.CurrentValue)}, []string{"model", "anthropic/" + r.sent("Architect")[0].Model})
	choose := func(name acp.SessionConfigValueId) error {
		_, err := r.conn.SetSessionConfigOption(t.Context(), acp.SetSessionConfigOptionRequest{ValueId: &acp.SetSessionConfigOptionValueId{SessionId: r.session, ConfigId: option.Id, Value: name}})
		return err
	}
	if choose("nonsense/x") == nil {
		t.Error("an unknown provider was accepted")
	}
	r.must(choose("anthropic/claude-opus-5-5"))
	equal(t, "model", r.expect(response.Completed, "hello").Model, "claude-opus-5-5")
}

func TestWaitForAServerIsShownAndWhatWasStreamedIsWithdrawn(t *testing.T) {
	r := newRig(t)
	r.opts.Terminal = true
	r.architect(scripted.Reply{Text: "It sub", Break: true}, say("It subtracts."))
	r.expect(response.Completed, "what does it do?")
	equal(t, "messages", r.messages(), []string{"It sub", "It subtracts."})
	contains(t, strings.Join(r.activities(), "\n"), "Waiting 1 s: ")
}

func TestRunIsSavedBeforeEachCardForAProcessThatIsKilled(t *testing.T) {
	r := newRig(t)
	var saved []string
	r.decide = meanwhile("", func(context.Context) {
		data, _ := os.ReadFile(filepath.Join(r.cfg, "sessions", string(r.session)+".jsonl"))
		saved = append(saved, string(data))
	})
	r.scriptFix()
	r.expect(response.Completed, "fix the sum")
	contains(t, saved[0], `"title":"fix the sum"`, "<request>", "cut off")
	lacks(t, saved[0], "edit_file")
	contains(t, saved[1], "Applied: edit calc.src")
	lacks(t, saved[1], "run_check")
	r.architect(say("Hello."))
	r.prompt("hi")
	lacks(t, r.heard("Architect", 3), "cut off")
}
