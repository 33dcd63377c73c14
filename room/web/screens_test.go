package web_test

import (
	"flag"
	"fmt"
	"os"
	"strings"
	"testing"

	"github.com/chromedp/chromedp/kb"

	"free4chat-agent/internal/browsertest"
	"free4chat-agent/internal/diff"
	"free4chat-agent/internal/testenv"
	"free4chat-agent/room"
)

var screenshots = flag.String("screenshots", "", "write a picture of every screen, at both widths and in both themes, to this `folder`")

const cart = `package cart

import (
	"errors"
	"time"
)

// ErrExpired is returned for a coupon past its last day.
var ErrExpired = errors.New("the coupon has expired")

// Total returns the price of the cart in cents.
func (c *Cart) Total(now time.Time) (int, error) {
	total := 0
	for _, item := range c.Items {
		total += item.Price * item.Quantity
	}
	if c.Coupon == nil {
		return total, nil
	}
	if now.After(c.Coupon.LastDay) {
		return 0, ErrExpired
	}
	return total - total*c.Coupon.Percent/100, nil
}
`

func couponFix() []diff.Change {
	fixed := strings.Replace(cart, "\tif now.After(c.Coupon.LastDay) {",
		"\t// A coupon is good for all of its last day.\n\tif now.After(c.Coupon.LastDay.AddDate(0, 0, 1)) {", 1)
	return []diff.Change{change("cart/total.go", cart, fixed), {NewPath: "cart/total_test.go", New: `package cart

func TestCouponWorksOnItsLastDay(t *testing.T) {
	if _, err := withCoupon(june(30)).Total(june(30).Add(time.Hour)); err != nil {
		t.Fatal(err)
	}
}
`}}
}

// inspector checks a screen at both widths and in both themes.
type inspector struct {
	t   *testing.T
	axe string
}

func newInspector(t *testing.T) inspector {
	axe, err := os.ReadFile("node_modules/axe-core/axe.min.js")
	if err != nil {
		testenv.Missing(t, "axe-core", "npm ci --prefix room/web")
	}
	return inspector{t, string(axe)}
}

func (in inspector) inspect(p *browsertest.Page, name string, prepare ...func()) {
	in.t.Helper()
	browsertest.Eval[bool](p, `source => Boolean(window.axe ?? (0, eval)(source + ";true"))`, in.axe)
	for _, width := range []string{"phone", "desktop"} {
		if p.Phone(); width == "desktop" {
			p.Resize(1360, 860)
		}
		for _, step := range prepare {
			step()
		}
		p.Gone("[data-arming], [data-busy]") // such a card is dimmed
		for _, theme := range []string{"dark", "light"} {
			p.SetDark(theme == "dark")
			screen := name + "-" + width + "-" + theme
			// Only the colours differ between themes.
			for _, fault := range browsertest.Eval[[]string](p, `async dark => {
				for (const a of document.getAnimations()) a.cancel(); // a transition jumps to its end
				const {violations} = await axe.run({preload: false, resultTypes: ["violations"], ...(dark && {runOnly: ["color-contrast"]})});
				const wide = [...document.querySelectorAll("html, #scroller, dialog[open]")].filter(e => e.scrollWidth > e.clientWidth);
				return [...wide.map(e => e.localName + " overflows sideways"), ...violations.filter(v => ["serious", "critical"].includes(v.impact))
					.flatMap(v => v.nodes.slice(0, 3).map(n => v.id + " at " + n.target + ": " + n.failureSummary))];
			}`, theme == "dark") {
				in.t.Errorf("%s: %s", screen, fault)
			}
			picture(p, screen)
		}
	}
}

func TestEveryScreenIsAccessibleAndFits(t *testing.T) {
	t.Parallel()
	in, s, browser := newInspector(t), newStage(t), browsertest.Start(t)
	p := browser.NewPage()
	show := func(selector string) func() {
		return func() {
			browsertest.Eval[bool](p, `s => ([...document.querySelectorAll(s)].at(-1).scrollIntoView(), document.querySelector("#scroller").scrollBy(0, 36), true)`, selector)
		}
	}

	p.Open(s.url)
	in.inspect(p, "start")
	p.Open(s.OwnerURL)
	p.See("#join", "")
	in.inspect(p, "join")
	p.Join(s.OwnerURL, "Ada")
	in.inspect(p, "no-agent")

	info := proto
	info.Notices = []string{"This Harness reads files in the project **without asking**."}
	info.SuggestedTasks = []string{"Coupons are refused on their last day. Fix that, and add a test."}
	a := s.agent("Proto", info)
	s.agent("Codex", room.AgentInfo{Harness: "codex"})
	grace := browser.Join(s.RoomURL, "Grace")
	p.See(".suggested", "")
	in.inspect(p, "new-task")

	p.StartSuggestedTask()
	task := a.takes("Coupons")
	a.must(a.PublishProgress(t.Context(), room.Progress{
		ScopeID: room.Scope(task), TurnSequence: 1, Tool: "Read cart/total.go", Text: "`Total` compares the time with **midnight** of the last day, so",
		Plan: []room.PlanEntry{{Text: "Find where coupons expire", Status: "completed"}, {Text: "Fix the comparison", Status: "in_progress"}, {Text: "Run the tests", Status: "pending"}},
	}))
	p.See(".plan", "")
	in.inspect(p, "working")
	a.must(a.PublishProgress(t.Context(), room.Progress{ScopeID: room.Scope(task)}))

	a.asks(task, "In which time zone does a coupon's last day end?", room.Field{
		ID: "answer", Type: room.FieldText, Choices: []room.Choice{{Value: "The shop's"}, {Value: "The customer's"}, {Value: "UTC"}},
	})
	p.See(openCard+":not([data-arming])", "")
	in.inspect(p, "question")
	p.Answer("time zone", "The shop's")

	a.proposes(task, edit("Keep coupons valid through their last day", couponFix()...))
	p.Comment("AddDate", "At midnight exactly, this still accepts it. Use !Before.")
	in.inspect(p, "review", show(openCard))
	p.RequestChanges()

	many := []diff.Change{
		{OldPath: "cart/legacy.go", Old: "package cart\n"}, {NewPath: "cart/doc.go", New: "// Package cart adds up.\npackage cart\n"},
		{OldPath: "cart/sum.go", NewPath: "internal/checkout/pricing/a_rather_long_name_for_a_file.go", Old: cart, New: cart},
	}
	for i := range 9 {
		many = append(many, change(fmt.Sprintf("cart/part%d.go", i), cart, strings.ReplaceAll(cart, "Total", "Sum")))
	}
	a.proposes(task, edit("Edit 12 files", many...))
	p.See(openCard+":not([data-arming])", "12 files")
	in.inspect(p, "many-files", show(openCard))
	p.Reject()

	a.proposes(task, room.PermissionRequest{
		ToolCall: room.ToolCall{Title: "Run the Go tests", Kind: "execute"},
		Options: []room.Option{
			{OptionID: "y", Name: "Allow", Kind: room.AllowOnce}, {OptionID: "a", Name: "Always allow go test", Kind: room.AllowAlways, Standing: true},
			{OptionID: "n", Name: "Reject", Kind: room.RejectOnce},
		},
		Review: &room.Review{Caveats: []string{"One value was redacted."}, Command: &room.Command{
			Line: "go test ./...", Argv: []string{"go", "test", "./..."}, Cwd: ".", Purpose: "verify", TimeoutSeconds: 120, MaxOutputBytes: 64 << 10,
			Env:       map[string]string{"GOFLAGS": "-mod=mod", "SHOP_TOKEN": "[redacted]", "HOME": "/home/ada", "LANG": "C.UTF-8"},
			Inherited: []string{"HOME", "LANG"},
		}},
	})
	p.See(openCard+":not([data-arming])", "go test")
	in.inspect(p, "command", show(openCard))
	p.Visit("Inbox")
	in.inspect(p, "inbox")
	p.Click(".inbox a", "")
	p.Allow()

	a.says(room.TextArgs{TaskRequestID: task, Text: "A coupon now works until the end of its last day, in the shop's time zone. I added `TestCouponWorksOnItsLastDay`.", Report: &room.Report{
		Status: "completed", Verification: room.Verification{Status: "passed", Line: "Verified: go test ./... passed"},
		Files: []room.ChangedFile{{Path: "cart/total.go", Added: 2, Removed: 1}, {Path: "cart/total_test.go", Added: 7, Note: "new"}},
		Diff:  diff.Unified(couponFix()[0]).Text, Trace: "architect: read cart/total.go",
		Timeline: []room.TimelineEntry{{Kind: "tool", Agent: "explorer", Text: "Read cart/total.go", ElapsedMs: 1200}, {Kind: "check", Agent: "verifier", Text: "go test ./...", ElapsedMs: 48_000}},
	}})
	a.ends(task, room.CollabArgs{Status: room.Completed, Summary: "Finished.", Result: room.Result{Outcome: room.Changed, Verified: true}})
	p.WaitTask("completed")
	p.Click(".report summary", "Timeline")
	in.inspect(p, "summary", show(".step"))

	grace.Visit("Room chat")
	grace.Say("@Ada the fix is in. @Proto where else do we compare dates?")
	a.says(room.TextArgs{Text: "Two places, see [the docs](https://pkg.go.dev/time):\n\n| File | Use |\n|---|---|\n| `cart/total.go` | coupons |\n| `ship/eta.go` | delivery |\n\n```go\nif now.After(order.Cutoff) { // ship/eta.go\n\tdays++\n}\n```"})
	a.attaches("", "dates.md", "text/markdown", "# Dates\n")
	a.says(room.TextArgs{Notice: true, Text: "The Harness stopped and was started again."})
	p.Visit("Room chat")
	p.See(".runtime", "started again")
	in.inspect(p, "chat", show(".runtime"))
	p.Type("#message", "/")
	p.See("#completions", "/undo")
	in.inspect(p, "completion")
	p.Press(kb.Backspace)
	in.inspect(p, "menu", func() {
		if p.Count("#drawer", "") > 0 {
			p.Click("#drawer", "")
			p.See("#sidebar", "")
		}
	})
	p.OpenPeople()
	in.inspect(p, "people")
	p.Press(kb.Escape + "?")
	in.inspect(p, "keys")
}
