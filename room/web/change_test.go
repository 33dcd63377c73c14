package web_test

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/chromedp/chromedp"
	"github.com/chromedp/chromedp/kb"

	"free4chat-agent/internal/browsertest"
	"free4chat-agent/internal/diff"
	"free4chat-agent/room"
	"free4chat-agent/room/server/roomtest"
)

// proposal is a Change whose every report the test makes.
type proposal struct {
	room.ChangeReport
	agent   *agent
	patches map[string]string
}

var passed = []room.Check{
	{ID: "go-test", Status: room.CheckPassed, Command: "go test ./...", Output: "ok  \tshop/cart\t0.412s\nok  \tshop/ship\t0.108s", Seconds: 4.8},
	{ID: "go-vet", Status: room.CheckPassed, Command: "go vet ./...", Seconds: 1.2},
}

func (a *agent) drafts(task string) *proposal {
	return &proposal{agent: a, patches: map[string]string{}, ChangeReport: room.ChangeReport{
		ChangeID: "c-" + cmp.Or(task, "chat"), TaskRequestID: task, Checks: passed, Message: "Keep coupons valid through their last day",
		Summary: "`Total` compared the time with **midnight** at the start of the last day. It now adds a day first, and a test covers it.",
		Base:    room.Base{Branch: "main", Commit: "9c41e0b7aa12", Uncommitted: true},
	}}
}

// patch keeps the patch of some files, and returns its digest.
func (c *proposal) patch(files ...diff.Change) string {
	var text strings.Builder
	for _, f := range files {
		text.WriteString(diff.Unified(f).Text)
	}
	digest := room.Digest([]byte(text.String()))
	c.patches[digest] = text.String()
	return digest
}

// revise makes the next revision, without reporting it.
func (c *proposal) revise(files ...diff.Change) *proposal {
	c.Revision, c.Digest, c.Files, c.State = c.Revision+1, c.patch(files...), nil, room.ChangeOpen
	for _, f := range files {
		path, patch := cmp.Or(f.NewPath, f.OldPath), diff.Unified(f)
		c.Files = append(c.Files, room.ChangeFile{Path: path, Added: patch.Added, Removed: patch.Removed, Binary: f.Binary, Generated: path == "go.sum"})
	}
	return c
}

func (c *proposal) report() {
	c.agent.tb.Helper()
	c.agent.must(c.agent.PublishChange(c.agent.tb.Context(), c.ChangeReport, func(digest string) ([]byte, error) { return []byte(c.patches[digest]), nil }))
}

// becomes waits for a decision on this revision, and then reports a state.
func (c *proposal) becomes(action room.ChangeAction, state room.ChangeState) room.ChangeDecision {
	c.agent.tb.Helper()
	e := c.agent.event("the decision "+string(action), func(e room.Event) bool {
		return e.Decision != nil && e.Decision.Action == action && e.Decision.Digest == c.Digest
	})
	c.State, c.DecidedBy = state, e.Participant.Name
	c.report()
	return *e.Decision
}

// inReview returns an owner's page in a Task that has ended in a Change.
func inReview(tb testing.TB, files ...diff.Change) (*browsertest.Page, *proposal) {
	tb.Helper()
	p, a, task := working(tb)
	c := a.drafts(task).revise(files...)
	c.report()
	a.ends(task, room.CollabArgs{Status: room.Completed, Summary: "Finished.", Result: room.Result{Outcome: room.InReview, Verified: true}})
	p.See("#task-state", "Ready for review")
	return p, c
}

func TestAChangeGoesFromALineCommentToApplyAndRevert(t *testing.T) {
	for _, width := range []string{"phone", "desktop"} {
		t.Run(width, func(t *testing.T) {
			t.Parallel()
			first := couponFix()
			p, c := inReview(t, first...)
			if width == "phone" {
				p.Phone()
			}
			p.Visit("Inbox")
			p.Click(".inbox a", "Keep coupons valid")
			p.See(".checks", "2 checks passed")
			p.See("#change", "From main at 9c41e0b, with uncommitted edits")

			p.CommentOnChange("now.After(c.Coupon.LastDay.AddDate", "Use !Before.")
			p.Click(`.file[data-path="cart/total_test.go"] .viewed`, "")
			p.Gone(`.file[data-path="cart/total_test.go"] .rows`)
			p.See(".files-bar", "1 of 2 viewed")
			p.Click(".part .row", "return 0, ErrExpired")
			p.Type(".comment textarea:focus", "Not posted yet.")
			p.Reload()
			p.See(".rows .comment textarea", "")
			p.RequestRevision("Nearly.")
			if got := c.agent.hears("Nearly."); got.ChangeID != c.ChangeID || !got.Addressed || !strings.Contains(got.Text, "cart/total.go:21\n> \tif now.After") ||
				!strings.Contains(got.Text, "cart/total.go:22\n> \t\treturn 0, ErrExpired\n\nNot posted yet.") {
				t.Errorf("the Agent heard %+v", got)
			}

			second := strings.Replace(first[0].New, "\tif now.After(c.Coupon.LastDay.AddDate(0, 0, 1)) {", "\tend := c.Coupon.LastDay.AddDate(0, 0, 1)\n\tif !now.Before(end) {", 1)
			c.revise(change("cart/total.go", cart, second), first[1]).Since = c.patch(change("cart/total.go", first[0].New, second))
			c.report()
			p.See("#conversation .thread[data-outdated]", "Use !Before.")
			p.See(`.row[data-new="23"] + .thread`, "Not posted yet.")
			p.See(`.file[data-path="cart/total_test.go"] .viewed[aria-pressed="true"]`, "")
			p.Gone(".part:empty, .part > .loading")
			p.Click(".tabs a", "Since revision 1")
			p.See(".row del", "AddDate")
			wantNone(t, p, `.file[data-path="cart/total_test.go"]`)

			p.Choose("Apply")
			c.becomes(room.DoApply, room.ChangeApplied)
			p.See(".decision", "Applied by Ada")
			p.Choose("Revert")
			c.becomes(room.DoRevert, room.ChangeReverted)
			p.WaitChange("reverted")
			p.Click("#back", "")
			p.See(".change-card", "Reverted by Ada")
			p.Read("Ada chose Apply")
		})
	}
}

func TestThreePeopleAndAnAgentReviewTogether(t *testing.T) {
	t.Parallel()
	s, browser := newStage(t), browsertest.Start(t)
	c := s.agent("Proto", proto).drafts("").revise(couponFix()...)
	c.Needed = 2
	c.report()
	ada, grace, vera := browser.Join(s.OwnerURL, "Ada"), browser.Join(s.RoomURL, "Grace"), browser.Join(s.link(room.Viewer), "Vera")
	sequence := roomtest.Join(t, s.RoomURL, "script").State().Changes[0].Sequence
	ada.Open(fmt.Sprintf("%s/room?id=%s&view=chat&card=e%d", s.url, s.RoomID, sequence)) // as a notification does
	grace.OpenChange()
	ada.See(".readers", "Grace is reading too")
	vera.OpenChange()
	ada.See(".readers", "Grace, Vera are reading too")
	grace.See(".decision", "Waiting for an approver")
	wantNone(t, grace, ".decision button")
	vera.Click(".part .row", "AddDate")
	wantNone(t, vera, "textarea")

	grace.CommentOnChange("AddDate", "Which <b>zone</b>?")
	ada.Type(".rows .thread textarea", "The shop's")
	s.must(s.agent("Codex", room.AgentInfo{}).Comment(t.Context(), room.ChangeComment{ChangeID: c.ChangeID, ThreadID: "t1", Comment: room.Comment{Text: "It is UTC."}}))
	ada.See(".said:has(.avatar.agent)", "CodexAgent")
	ada.Press(".") // a reply from another has left her typing
	ada.Press(kb.Enter, chromedp.ModifierCtrl)
	vera.See(".thread", "The shop's.")
	vera.See(".thread", "Which <b>zone</b>?")
	grace.Click(".thread button", "Resolve")
	ada.See(".thread[data-resolved]:not([open])", "Resolved by Grace")

	grace.Click(".viewed", "")
	grace.See(".files-bar", "1 of 2 viewed")
	wantNone(t, ada, `.viewed[aria-pressed="true"]`)
	vera.Visit("Inbox")
	ada.See(".readers", "Grace is reading too")

	ada.Choose("Commit")
	ada.Click("#commit-dialog textarea", "")
	browsertest.Eval[bool](ada, `() => (document.activeElement.select(), true)`)
	ada.Press("Fix coupons")
	ada.Click("#commit-dialog form button", "Commit")
	grace.See(".decision", "Ada chose Commit. Waiting for the Agent.")
	c.Approvals = []room.ChangeApproval{{ID: "ada", Name: "Ada", Action: room.DoCommit}}
	if got := c.becomes(room.DoCommit, room.ChangeOpen); got.Message != "Fix coupons" {
		t.Errorf("the Agent heard %+v", got)
	}
	grace.See(".approvals", "1 of 2 approvals · Ada chose Commit")

	// What was typed for a Change outlives both its line and the Change.
	ada.Click(".part .row", "AddDate")
	ada.Type(".comment textarea:focus", "Half a thought")
	c.revise(couponFix()[1]).report()
	ada.See("#conversation .comment", "AddDate")
	s.must(c.agent.WithdrawChange(t.Context(), c.ChangeID))
	ada.See(".empty", "This Change is not in the Room")
	ada.Visit("Room chat")
	ada.Wait("the rescued comment", `() => document.querySelector("#message").value.includes("Half a thought")`)
}

func TestEveryStateOfAChangeIsAccessibleAndOffersItsDecisions(t *testing.T) {
	t.Parallel()
	in := newInspector(t)
	p, c := inReview(t, append(couponFix(), change("go.sum", "a v1\n", "a v2\n"), diff.Change{NewPath: "docs/coupon.png", Binary: true})...)
	a := c.agent
	a.must(a.PublishWorkplace(t.Context(), room.Workplace{
		ScopeID: room.Scope(c.TaskRequestID), Base: c.Base, Private: []string{".env"}, Sandboxed: true, Hosts: []string{"localhost:11434"},
	}))
	p.Click(".workplace summary", "In a copy, sandboxed · 1 private file left out")
	p.See(".workplace", "--share PATH")
	in.inspect(p, "change-card")

	grace := roomtest.Join(t, a.RoomURL, "Grace")
	grace.Send(roomtest.Frame{Type: room.FrameComment, ChangeID: c.ChangeID, Path: "cart/total.go", Line: 21, Text: "At midnight exactly, this still accepts it. Use `!Before`."})
	a.must(a.Comment(t.Context(), room.ChangeComment{ChangeID: c.ChangeID, ThreadID: "t1", Comment: room.Comment{Text: "Agreed. That is one nanosecond too long."}}))
	c.Touches = []room.Touch{{Kind: room.TouchTests, Paths: []string{"cart/total_test.go"}}}
	c.report()
	p.OpenChange()
	p.See(".rows .thread", "Agreed")
	p.See(`.file[data-folded][data-path="go.sum"]`, "Generated")
	p.See(`.file[data-folded][data-path="docs/coupon.png"]`, "Binary")
	scroll := func(selector string) func() {
		return func() { browsertest.Eval[bool](p, `s => (document.querySelector(s).scrollIntoView(), true)`, selector) }
	}
	in.inspect(p, "change", scroll("#content"))
	p.Click(".part .row", "ErrExpired")
	p.Type(".comment textarea:focus", "Say which day.")
	in.inspect(p, "change-diff", scroll("#feed > .file"))
	p.Choose("Commit")
	in.inspect(p, "change-commit")
	p.Press(kb.Escape)

	offers := func(want ...string) {
		t.Helper()
		c.report()
		p.Wait(fmt.Sprint("the buttons ", want), `want => [...document.querySelectorAll(".decision button")].map(b => b.textContent).join() === want`, strings.Join(want, ","))
	}
	c.Busy = "The Agent is still working"
	offers("Request changes")
	c.Busy, c.State, c.ChecksWait, c.Checks = "", room.ChangeChecking, true, nil
	offers("Discard", "Request changes", "Commit", "Apply", "Run checks")
	wantNone(t, p, "#main .verified")
	p.Choose("Run checks")
	c.ChecksWait, c.Forceable, c.Merged, c.Note = false, true, true, "Not applied: a check fails on the merged result."
	c.Checks = []room.Check{
		{ID: "go-test", Status: room.CheckFailed, Command: "go test ./...", Seconds: 5.1, FailedBefore: true, NewFailures: []string{"TestTotal"},
			Output: "--- FAIL: TestTotal (0.00s)\n    total_test.go:31: got 900, want 1000\nFAIL\tshop/cart\t0.4s"},
		{ID: "lint", Status: room.CheckFailed, Command: "golangci-lint run", FailedBefore: true, Seconds: 12},
	}
	c.becomes(room.DoCheck, room.ChangeOpen)
	p.See(".check[open]", "New with this Change: TestTotal")
	p.See(".check:not([open])", "Fails without this Change too")
	wantNone(t, p, "#main .verified")
	in.inspect(p, "change-failed", scroll("#change"))
	offers("Discard", "Request changes", "Commit", "Apply", "Apply anyway")
	p.Choose("Apply anyway")
	p.Click(".decision [data-sure]", "")
	c.Forceable, c.Merged, c.Conflicts, c.Note, c.Checks = false, false, []string{"cart/total.go"}, "", passed
	if got := c.becomes(room.DoApply, room.ChangeConflict); !got.Force {
		t.Errorf("the Agent heard %+v", got)
	}
	p.See(".caveat.grave", "cart/total.go")
	in.inspect(p, "change-conflict", scroll(".change-talk"))
	p.Choose("resolve")
	c.Conflicts = nil
	c.becomes(room.DoResolve, room.ChangeOpen)
	offers("Discard", "Request changes", "Commit", "Apply")
	c.Stacked, c.Pushes, c.Base = true, true, room.Base{Branch: "free4chat/earlier", Commit: "5d39f17c"}
	c.report()
	p.See(".caveat", "free4chat/earlier")
	p.See(".decision .primary", "Commit")
	in.inspect(p, "change-stacked", scroll(".change-files"))
	p.Choose("Commit")
	p.See("#commit-dialog[open] .primary", "Commit and push")
	p.Click("#commit-dialog [data-do=close]", "")
	p.Choose("Discard")
	c.becomes(room.DoDiscard, room.ChangeDiscarded)
	offers("Restore")
	c.State, c.Branch, c.Link = room.ChangeCommitted, "change/coupons", "https://git.example/shop/pull/new/change/coupons"
	c.Pushed = true
	offers()
	p.See(".decision", "and pushed")
	p.See(".decision a", c.Link)
}

func TestAnApproverStartsATaskInPlaceAndACardLeadsToTheChangeSoFar(t *testing.T) {
	t.Parallel()
	s, browser, info := newStage(t), browsertest.Start(t), proto
	info.Copies = true
	a, ada, grace := s.agent("Proto", info), browser.Join(s.OwnerURL, "Ada"), browser.Join(s.RoomURL, "Grace")
	grace.See(".hero", "")
	wantNone(t, grace, ".in-place")
	ada.Click(".in-place input", "")
	ada.Say("Tidy up")
	a.event("a Task in place", func(e room.Event) bool { return e.Collab != nil && e.Collab.InPlace })
	task := a.takes("Tidy up")
	a.must(a.PublishWorkplace(t.Context(), room.Workplace{ScopeID: room.Scope(task), InPlace: true}))
	ada.See(".workplace", "In place, not sandboxed")

	c := a.drafts(task).revise(couponFix()...)
	c.Busy = "The Agent is still working"
	c.report()
	a.proposes(task, room.PermissionRequest{ToolCall: room.ToolCall{Title: "Test"}, Review: &room.Review{Command: &room.Command{Line: "make"}, ChangeID: c.ChangeID}})
	ada.Click(openCard+" a", "See the Change so far")
	ada.See(".row ins", "AddDate")
	ada.Click(".decision a", "Test")
	ada.See(openCard, "make")
}

// longChange has one file of about that many lines, and then many small ones.
func longChange(lines, files int) []diff.Change {
	var before strings.Builder
	for i := range lines / 4 {
		fmt.Fprintf(&before, "func step%[1]d(ctx context.Context) error { // step %[1]d\n\treturn run(ctx, \"old\", %[1]d)\n}\n", i)
	}
	all := []diff.Change{change("big.go", before.String(), strings.ReplaceAll(before.String(), "old", "new"))}
	for i := range files {
		all = append(all, change(fmt.Sprintf("part/%04d.go", i), "a\n", "b\n"))
	}
	return all
}

func TestALargeChangeLoadsAsItIsRead(t *testing.T) {
	t.Parallel()
	p, c := inReview(t, longChange(50_000, 250)...)
	p.OpenChange()
	p.See(".row ins", `"new", 0)`)
	if rows := browsertest.Eval[int](p, `() => document.querySelectorAll(".row").length`); rows > 1000 {
		t.Errorf("the first screen came with %d rows", rows)
	}
	browsertest.Eval[bool](p, `() => (document.querySelector(".part:last-child").scrollIntoView(), true)`)
	p.Wait("the last line", `() => document.querySelector('.row[data-new="37500"]') !== null`)
	p.Click(`[data-do="earlier"]`, "51 left")
	p.Click("#jump summary", "")
	p.Click("#jump button", "part/0249.go")
	p.See(`.file[data-path="part/0249.go"] ins`, "b")
	if got := roomtest.Join(t, c.agent.RoomURL, "script").Review().ChangePatch(room.Change{ChangeReport: c.ChangeReport}); got != c.patches[c.Digest] {
		t.Errorf("the download has %d bytes of %d", len(got), len(c.patches[c.Digest]))
	}
}

// BenchmarkReview runs from a click on a Change's card until its first rows are
// drawn, and then scrolls through it for the longest time that the page stalls.
func BenchmarkReview(b *testing.B) {
	for name, files := range map[string][]diff.Change{"20-lines": couponFix(), "50000-lines": longChange(50_000, 0), "5000-files": longChange(20, 5000)} {
		b.Run(name, func(b *testing.B) {
			p, _ := inReview(b, files...)
			var times, stalls []float64
			for b.Loop() {
				p.See(".change-card", "")
				got := browsertest.Eval[[2]float64](p, `async pause => {
					const frame = () => new Promise(done => requestAnimationFrame(() => setTimeout(done)));
					let stall = 0;
					new PerformanceObserver(list => stall = Math.max(stall, ...list.getEntries().map(e => e.duration))).observe({type: "longtask"});
					const start = performance.now();
					document.querySelector(".change-card a").click();
					do await frame(); while (!document.querySelector(".row"));
					await frame();
					const painted = performance.now() - start, scroller = document.querySelector("#scroller");
					for (let i = 0; i < 20; i++) {
						scroller.scrollTop += scroller.scrollHeight / 20;
						await new Promise(done => setTimeout(done, pause));
					}
					return [painted, stall];
				}`, (150 * time.Millisecond).Milliseconds())
				times, stalls = append(times, got[0]), append(stalls, got[1])
				p.Click("#back", "")
			}
			reportMedian(b, times)
			b.ReportMetric(slices.Max(stalls), "ms-longest-stall")
		})
	}
}
