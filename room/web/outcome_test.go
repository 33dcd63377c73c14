package web_test

import (
	"fmt"
	"strings"
	"testing"

	"free4chat-agent/internal/browsertest"
	"free4chat-agent/internal/diff"
	"free4chat-agent/room"
	"free4chat-agent/room/server/roomtest"
)

func (a *agent) ends(task string, args room.CollabArgs) {
	a.tb.Helper()
	a.must(a.PublishProgress(a.tb.Context(), room.Progress{ScopeID: room.Scope(task)}))
	a.must(a.PublishExecution(a.tb.Context(), room.Execution{TaskRequestID: task}))
	args.RequestID = task
	a.step(args)
}

func TestOnlyAChangeWhoseChecksPassedIsGreen(t *testing.T) {
	t.Parallel()
	in, s := newInspector(t), newStage(t)
	a, ada := s.agent("Proto", proto), roomtest.Join(t, s.OwnerURL, "Grace")
	p := browsertest.Start(t).Join(s.OwnerURL, "Ada")
	done := func(r room.Result) room.CollabArgs {
		return room.CollabArgs{Status: room.Completed, Summary: "Finished.", Result: r}
	}
	for _, tc := range []struct {
		title, label, detail string
		end                  room.CollabArgs
	}{
		{"Tidy the imports", "Finished", "did not report what changed", done(room.Result{})},
		{"Explain the cart", "Answered", "No files changed", done(room.Result{Outcome: room.Answered})},
		{"Drop the old table", "Rejected", "A card was refused", done(room.Result{Outcome: room.Rejected})},
		{"Bump the version", "Expired", "Nobody answered", done(room.Result{Outcome: room.Expired})},
		{"Try another layout", "Reverted", "taken back", done(room.Result{Outcome: room.Reverted})},
		{"Rename the package", "Changed, not verified", "", done(room.Result{Outcome: room.Changed})},
		{"Fix the coupons", "Changed, checks passed", "", done(room.Result{Outcome: room.Changed, Verified: true})},
		{"Port the tests", "Failed, files changed", "out of credit", room.CollabArgs{
			Status: room.Failed, Summary: "The model's account is out of credit.", Result: room.Result{Outcome: room.Changed},
		}},
	} {
		ada.StartTask(a.Participant.ID, tc.title)
		a.ends(a.takes(tc.title), tc.end)
		p.See(".task-link", tc.label)
		p.Visit(tc.title)
		p.See("#task-state", tc.label)
		p.See(".header", tc.detail)
		p.See(".step", tc.label)
		if green := p.Count("#task-state .verified", "") == 1; green != tc.end.Result.Verified {
			t.Errorf("%s is green: %v", tc.label, green)
		}
	}
	in.inspect(p, "failed")
	p.Visit("Inbox")
	p.See(".ended a", "Failed, files changed · Proto · The model's account is out of credit.")
	if all, green := p.Count(".ended a", ""), p.Count(".ended .verified", ""); all != 8 || green != 1 {
		t.Errorf("the inbox lists %d Tasks, %d of them green", all, green)
	}
	in.inspect(p, "outcomes")
}

func TestStepsAndUsageShowAsTheyHappenAndStay(t *testing.T) {
	t.Parallel()
	in, s := newInspector(t), newStage(t)
	a := s.agent("Codex", room.AgentInfo{Harness: "codex"})
	p := browsertest.Start(t).Join(s.OwnerURL, "Ada")
	p.StartTask("Fix the coupons")
	task := a.takes("Fix the coupons")
	work := room.Work{
		Steps: []room.Step{{Kind: room.StepCommand, Text: "go test ./cart", Status: room.StepUnknown}},
		Usage: room.Usage{ContextUsed: 9000, ContextSize: 200_000},
	}
	show := func() {
		a.must(a.PublishProgress(t.Context(), room.Progress{ScopeID: room.Scope(task), TurnSequence: 1, Work: &work}))
	}
	show()
	p.See(".usage", "context 9k of 200k")
	p.Click(".steps:not([open]) summary", "1 step")
	p.See(".steps li", "under way")
	work.Steps = []room.Step{
		{Kind: room.StepCommand, Text: "go test ./cart", Status: room.StepFailed, ExitCode: new(1), Output: "--- FAIL: TestLastDay\n    total_test.go:12: got <b>expired</b>\nFAIL"},
		{Kind: room.StepEdit, Text: "cart/total.go", Status: room.StepDone},
		{Kind: room.StepCommand, Text: "git push --force origin " + strings.Repeat("a-long-branch-name/", 5), Status: room.StepRefused},
		{Kind: room.StepCommand, Text: "go test ./cart", Status: room.StepDone, ExitCode: new(0), Output: "ok  shop/cart  0.012s"},
	}
	show()
	p.See(`.steps[open] [data-status="failed"]`, "exit 1")
	p.See(".steps pre", "got <b>expired</b>")
	in.inspect(p, "steps")

	work.Usage = room.Usage{InputTokens: 48_210, OutputTokens: 950, ContextUsed: 21_400, ContextSize: 200_000, Cost: 0.184, Currency: "USD"}
	patch := diff.Unified(couponFix()[0])
	a.says(room.TextArgs{TaskRequestID: task, Text: "A coupon now works on its last day.", Work: &work, Report: &room.Report{
		Files: []room.ChangedFile{{Path: "cart/total.go", Added: patch.Added, Removed: patch.Removed}}, Diff: patch.Text,
	}})
	a.ends(task, room.CollabArgs{Status: room.Completed, Summary: "Finished.", Result: room.Result{Outcome: room.Changed}})
	p.Reload()
	p.See(".message .steps:not([open])", "2 commands, 1 file written, 1 failed")
	p.See(".usage", "48.2k tokens in, 950 out · context 21.4k of 200k · 0.18 USD")
	p.See(".report", "cart/total.go")
	in.inspect(p, "changed")
}

func TestAQueuedTaskSaysSoAndCanBeCancelled(t *testing.T) {
	t.Parallel()
	in, s := newInspector(t), newStage(t)
	a := s.agent("Proto", proto)
	p := browsertest.Start(t).Join(s.OwnerURL, "Ada")
	p.Click("#mode summary", "")
	p.See("#mode", "Room chat and new Tasks")
	p.Click("#mode button", "Edits")
	a.event("the mode", func(e room.Event) bool { return e.Mode != nil && e.ScopeID == "" })

	p.StartTask("Fix the coupons")
	task := a.event("the Task", func(e room.Event) bool { return e.Collab != nil }).Collab.RequestID
	a.must(a.PublishExecution(t.Context(), room.Execution{TaskRequestID: task, QueuedCount: 1, Phase: room.PhaseQueued}))
	p.See("#task-state", "Queued")
	in.inspect(p, "queued")
	p.Click(".turn button", "Cancel")
	received(a, "the cancellation", func(c *room.TaskControl) bool {
		return c.Control == room.Cancel && c.TaskRequestID == task && c.By == "Ada"
	})
	a.ends(task, room.CollabArgs{Status: room.Failed, Summary: "Ada cancelled it.", Interrupted: true, Result: room.Result{Outcome: room.Cancelled}})
	p.See("#task-state", "Cancelled")
	p.Gone(".turn")
}

func TestAHandOverShowsWhoGaveTheTaskToWhomAndWithWhat(t *testing.T) {
	t.Parallel()
	in, s := newInspector(t), newStage(t)
	a := s.agent("Proto", proto)
	p := browsertest.Start(t).Join(s.OwnerURL, "Ada")
	p.StartTask("Fix the coupons")
	task := a.takes("Fix the coupons")
	p.Say("Leave prod.yaml alone.")
	a.hears("prod.yaml")
	a.ends(task, room.CollabArgs{Status: room.Completed, Summary: "Finished.", Result: room.Result{Outcome: room.Changed, Verified: true}})
	s.agent("Codex", room.AgentInfo{Harness: "codex"})
	p.See("#task-state", "checks passed")
	p.Click("#hand-over summary", "")
	p.Click("#hand-over button", "Codex")
	p.See(".step", "Ada handed this Task from Proto to Codex")
	p.See(".header", "Codex")
	p.See(`#task-state[data-state="completed"]`, "checks passed")
	p.Click(".attachment summary", "handover-conversation")
	p.See(".attachment .preview", "Leave prod.yaml alone.")
	in.inspect(p, "handed-over")
}

func TestAPageGetsLongHistoryInPartsAndSaysWhatIsGone(t *testing.T) {
	t.Parallel()
	in, s := newInspector(t), newStage(t)
	grace := roomtest.Join(t, s.RoomURL, "Grace")
	p := browsertest.Start(t).Join(s.OwnerURL, "Ada")
	p.Visit("Room chat")
	p.Say("Mine stays.")
	grace.WaitEvent("Ada's message", func(e room.Event) bool { return e.Text == "Mine stays." })
	for range 90 {
		grace.Say(strings.Repeat("<", room.MaxLongText))
	}
	for i := range 129 {
		grace.Upload(room.Upload{FileName: fmt.Sprint(i, ".txt"), MimeType: "text/plain", Data: []byte("x")})
	}
	grace.Say(strings.Repeat("A long story. ", 2000) + "The end.")
	grace.Say("That was all.")
	for _, when := range []string{"while open", "after a reload"} {
		p.Read("That was all.")
		if size := browsertest.Eval[int](p, `() => document.querySelector("#feed").innerHTML.length`); size > 200<<10 {
			t.Errorf("%s, the page holds %d bytes", when, size)
		}
		p.Reload()
	}
	in.inspect(p, "long-history")
	p.Click(".message:nth-last-child(2) .whole summary", "")
	p.See(".whole .md", "The end.")
	p.Wait("the start", `() => (document.querySelector('[data-do="earlier"]')?.click(), document.querySelector("#feed").textContent.includes("Mine stays."))`)
	p.Read("0.txt is no longer kept")
	p.Read("Some earlier messages are no longer kept")
	browsertest.Eval[bool](p, `() => (document.querySelector("#scroller").scrollTo(0, 0), true)`)
	picture(p, "history-gone")
}

func TestLargeOpenCardsShowAFewAtATime(t *testing.T) {
	t.Parallel()
	p, a, task := working(t)
	for i := range 4 {
		a.proposes(task, room.PermissionRequest{
			ToolCall: room.ToolCall{Title: fmt.Sprint("Run script ", i)},
			Review:   &room.Review{Command: &room.Command{Line: strings.Repeat("echo and so on\n", 40_000)}},
		})
	}
	p.See("#feed", "2 more cards will show")
	p.Reject()
	p.See(openCard, "Run script 2")
	p.See("#feed", "1 more card will show")
}
