package web_test

import (
	"encoding/base64"
	"fmt"
	"math"
	"slices"
	"strings"
	"testing"

	"github.com/chromedp/chromedp"
	"github.com/chromedp/chromedp/kb"

	"free4chat-agent/internal/browsertest"
	"free4chat-agent/internal/diff"
	"free4chat-agent/internal/plain"
	"free4chat-agent/internal/testenv"
	"free4chat-agent/room"
	"free4chat-agent/room/server"
)

// working returns an owner's page in a Task that the Agent has taken.
func working(t testing.TB) (p *browsertest.Page, a *agent, task string) {
	t.Helper()
	s := newStage(t)
	a = s.agent("Proto", proto)
	p = browsertest.Start(t).Join(s.OwnerURL, "Ada")
	p.StartTask("Fix the sum")
	return p, a, a.takes("Fix the sum")
}

func wantNone(t *testing.T, p *browsertest.Page, selector string) {
	t.Helper()
	if n := p.Count(selector, ""); n > 0 {
		t.Errorf("the page shows %d of %s", n, selector)
	}
}

func wantTitle(p *browsertest.Page, prefix string) {
	p.Wait("the title "+prefix, `prefix => document.title.startsWith(prefix)`, prefix)
}

func TestThreeRolesReviewOneChange(t *testing.T) {
	t.Parallel()
	s, browser := newStage(t), browsertest.Start(t)
	a := s.agent("Proto", proto)
	approver, collaborator, viewer := browser.Join(s.link(room.Approver), "Ada"), browser.Join(s.RoomURL, "Grace"), browser.Join(s.link(room.Viewer), "Vera")

	collaborator.StartTask("Fix the sum")
	card := a.proposes(a.takes("Fix the sum"), fix())
	wantTitle(approver, "(1) ")
	approver.Visit("Inbox")
	approver.Click(".inbox a", "Edit calc.go")
	viewer.Visit("Fix the sum")
	for _, p := range []*browsertest.Page{approver, collaborator, viewer} {
		if got := p.Changes(); !slices.Equal(got, []string{"-\treturn a - b", "+\treturn a + b"}) {
			t.Errorf("the card shows %q", got)
		}
		p.See(".deadline", " left")
	}
	for _, p := range []*browsertest.Page{collaborator, viewer} {
		p.See(openCard, "Waiting for an approver")
		wantNone(t, p, "[data-decide]")
		wantTitle(p, "Fix the sum")
		// The missing button is a courtesy. The server is the guard.
		status := browsertest.Eval[int](p, `async (path, requestId) => (await fetch(path, {method: "POST", headers: {"Content-Type": "application/json"},
			body: JSON.stringify({type: "permission-response", requestId, selectedOptionId: "yes"})})).status`, room.APIPath(s.RoomID)+"/frames", card)
		if status != 403 {
			t.Errorf("a decision without the role got status %d", status)
		}
	}
	wantNone(t, viewer, "#composer")
	viewer.Click(".row", "a + b")
	wantNone(t, viewer, ".comment")

	collaborator.Comment("a + b", "This is the fix.")
	collaborator.Click(`[data-do="share-comments"]`, "")
	collaborator.Click("#send", "")
	approver.Read("calc.go:4")
	approver.Allow()

	if got := a.decision(card); got.SelectedOptionID != "yes" || got.HumanName != "Ada" {
		t.Errorf("the Agent heard %+v", got)
	}
	collaborator.See(".verdict", "Allowed by Ada")
	viewer.Reload()
	viewer.See(".verdict", "Allowed by Ada")
	viewer.Click(".card-diff summary", "")
	viewer.See(".row ins", "a + b")
	wantTitle(approver, "Fix the sum")
}

func TestAPhoneReviewsByTouch(t *testing.T) {
	t.Parallel()
	s := newStage(t)
	a, p := s.agent("Proto", proto), browsertest.Start(t).NewPage()
	p.Phone()
	p.Join(s.OwnerURL, "Ada")
	p.StartTask("Fix the sum")
	task := a.takes("Fix the sum")

	a.proposes(task, fix())
	p.Comment("a - b", "Keep a test for this.")
	if widths := browsertest.Eval[[]string](p, `() => [...new Set([...document.querySelectorAll(".row > *")].map(e => getComputedStyle(e).tabSize))]`); len(widths) != 1 {
		t.Errorf("changed and unchanged lines are indented differently: tabs are %v wide", widths)
	}
	p.RequestChanges()
	if got := a.hears("Keep a test").Text; !strings.Contains(got, "calc.go:4 (a removed line)") {
		t.Errorf("the Agent heard %q", got)
	}

	long := diff.Change{NewPath: "a/very/long/path/" + strings.Repeat("x", 80) + ".go", New: strings.Repeat("// "+strings.Repeat("wide", 40)+"\n", 80)}
	card := a.proposes(task, edit("Add a long file", long))
	p.Wait("the card's start and its buttons to be on the screen, and nothing off its side", `() => {
		const inView = s => { const r = document.querySelector(s)?.getBoundingClientRect(); return r && r.top >= 0 && r.bottom <= innerHeight && r.right <= 360; };
		return ['[data-state="open"] h2', '[data-state="open"] .row ins', ".allow"].every(inView) && document.querySelector(".allow").offsetHeight >= 44;
	}`)
	p.Allow()
	if got := a.decision(card).SelectedOptionID; got != "yes" {
		t.Errorf("the Agent heard %q", got)
	}
	p.Visit("Inbox")
	p.See(".empty", "Nothing is waiting")
	wantNone(t, p, "#notify")
}

func TestKeysDecideOnlyOnPurpose(t *testing.T) {
	t.Parallel()
	p, a, task := working(t)
	// Press and click at the very moment when the card appears.
	browsertest.Eval[bool](p, `() => {
		new MutationObserver((_, observer) => {
			const card = document.querySelector(".approval");
			if (!card) return;
			observer.disconnect();
			card.focus();
			card.dispatchEvent(new KeyboardEvent("keydown", {key: "a", altKey: true, bubbles: true}));
			card.querySelector(".allow").click();
		}).observe(document.querySelector("#feed"), {childList: true});
		return true;
	}`)
	first := a.proposes(task, fix())
	p.See(openCard+":not([data-arming])", "")
	p.Press("Actually, ar")
	p.Press("m")
	p.Press("a", kb.ModifierAlt) // in the message box
	p.Press(kb.Escape)
	p.Press("a", kb.ModifierAlt) // on no card

	standing := fix()
	standing.Options = []room.Option{{OptionID: "always", Name: "Always", Kind: room.AllowAlways}, {OptionID: "no", Name: "Reject", Kind: room.RejectOnce}}
	second := a.proposes(task, standing)
	p.See(openCard+":not([data-arming])", "Standing grant")
	focus := func(card string) {
		p.Press("n")
		p.Wait("the focus on the next card", `id => document.activeElement.dataset.request === id`, card)
	}
	focus(first)
	focus(second)
	p.Press("a", kb.ModifierAlt) // no key makes a standing grant
	p.Press("r", kb.ModifierAlt)
	if got := a.decision(second).SelectedOptionID; got != "no" {
		t.Errorf("the second card was decided %q", got)
	}
	p.See(`[data-state="rejected"]:not([data-busy])`, "")

	// The first card is still open, and can be reviewed with keys alone.
	focus(first)
	testenv.Eventually(t, "Tab to reach the diff", func() bool {
		p.Press(kb.Tab)
		return p.Count(".rows:focus", "") > 0
	})
	p.Press(strings.Repeat(kb.ArrowDown, 5) + kb.Enter + "Why?" + kb.Escape)
	p.See(".comment", "Comment on line 4")
	p.Gone("[data-arming]") // the other card's closing moved this one
	p.Press("a", kb.ModifierAlt)
	if got := a.decision(first).SelectedOptionID; got != "yes" {
		t.Errorf("the first card was decided %q", got)
	}
	p.Wait("the unsent comment to be kept", `() => document.querySelector("#message").value.includes("Why?")`)
}

func TestADiffIsSideBySideWhenThereIsRoom(t *testing.T) {
	t.Parallel()
	p, a, task := working(t)
	a.proposes(task, edit("Edit", couponFix()...))
	sideBySide := func(want bool) {
		t.Helper()
		p.Wait(fmt.Sprint("side by side to be ", want), `want => {
			const [gone, come] = [".del", ".add"].map(s => document.querySelector(s)?.getBoundingClientRect());
			return gone && (gone.top === come.top && gone.right <= come.left + 1) === want;
		}`, want)
	}
	sideBySide(true)
	p.Resize(1000, 800)
	sideBySide(false)
	p.Resize(1400, 800)
	p.Click(".layout", "")
	p.Reload()
	sideBySide(false)

	if p.Count(".row", "package cart") != 1 { // of the new file
		t.Error("far context is not folded")
	}
	p.Click(".fold summary", "")
	p.See(".fold .row", "package cart")
}

func TestQuestionsTakeEveryKindOfAnswer(t *testing.T) {
	t.Parallel()
	p, a, task := working(t)
	colours := []room.Choice{{Value: "r", Label: "Red"}, {Value: "g", Label: "Green"}}
	a.asks(task, "How should it look?",
		room.Field{ID: "name", Type: room.FieldText, Choices: []room.Choice{{Value: "Total"}}},
		room.Field{ID: "one", Type: room.FieldChoice, Choices: colours[:1], Required: true},
		room.Field{ID: "many", Type: room.FieldChoices, Choices: colours[1:]},
		room.Field{ID: "bold", Type: room.FieldBoolean},
		room.Field{ID: "size", Type: room.FieldInteger},
		room.Field{ID: "unset", Type: room.FieldText})
	p.See(openCard, "How should it look?")
	wantNone(t, p, "input:checked")
	p.Click(".suggestions button", "Total")
	for _, choice := range []string{"Red", "Green", "No"} {
		p.Click(".choice", choice)
	}
	p.Type("input[type=number]", "12")
	p.Click("form.answer .primary", "")
	got := a.event("the answer", func(e room.Event) bool { return e.Question != nil }).Question.Answers
	if want := "map[bold:[false] many:[g] name:[Total] one:[r] size:[12]]"; fmt.Sprint(got) != want {
		t.Errorf("answers = %v, want %s", got, want)
	}
	p.See(".answers", "Green")

	a.asks(task, "Anything else?", room.Field{ID: "answer", Type: room.FieldText})
	p.Click(`[data-decide="skip"]`, "")
	p.See(".verdict", "Skipped by Ada")
}

func TestAnExpiredCardCanBeAskedAgain(t *testing.T) {
	t.Parallel()
	p, a, task := working(t)
	card := fix()
	card.ExpiresInMs = room.MinCardLifetime.Milliseconds()
	a.proposes(task, card)
	p.See(".verdict", "Expired")
	p.DoubleClick(".verdict button", "ask again", func() { p.Read("Please ask again") })
	p.Click(".verdict button", "ask again")
	p.See(".toast", "done that already")
	if n := p.Count("#feed .message", "Please ask again"); n != 1 {
		t.Errorf("the Agent was asked %d times", n)
	}
	if e := a.hears("ask again"); !e.Addressed || e.ScopeID != room.Scope(task) {
		t.Errorf("the Agent heard %+v", e)
	}
}

func TestAStrictRoomShowsTheAttachedDiffOnItsCard(t *testing.T) {
	t.Parallel()
	s := &stage{tb: t, url: serve(t, server.Config{Strict: true})}
	p := browsertest.Start(t).NewPage()
	p.Open(s.url)
	p.Click("#create button", "")
	p.Type("#join input", "Ada")
	p.Press(kb.Enter)
	link, err := room.ParseLink(strings.Split(p.See(".copy-line code", "room join"), "'")[1])
	s.must(err)
	s.RoomID = link.RoomID
	a := s.agent("Proto", proto)
	p.StartTask("Fix the sum")
	task := a.takes("Fix the sum")

	patch := fix().Review.Files[0].Diff
	a.attaches(task, "change-part1.diff", "text/plain", patch[:40])
	a.attaches(task, "change-part2.diff", "text/plain", patch[40:])
	card := a.proposes(task, room.PermissionRequest{ToolCall: room.ToolCall{
		Title: "Edit calc.go", Kind: "edit", Summary: "Read change-part1.diff and change-part2.diff.", Details: map[string]string{"path": "calc.go"},
	}})
	p.Comment("a + b", "Add a test too.")
	p.Click(`[data-decide="changes"]`, "")
	a.hears("Add a test too.")
	if got := a.decision(card).SelectedOptionID; got != "no" {
		t.Errorf("the card was decided %q", got)
	}
}

func TestACommandStandsApartFromItsInheritedVariables(t *testing.T) {
	t.Parallel()
	p, a, task := working(t)
	const line = `grep -l 'a b' *.go | wc -l`
	a.proposes(task, room.PermissionRequest{ToolCall: room.ToolCall{Title: "Count", Kind: "execute"}, Review: &room.Review{Command: &room.Command{
		Line: line, Argv: []string{"/bin/sh", "-c", line}, Env: map[string]string{"HOME": "/home/ada", "LD_PRELOAD": "x.so"}, Inherited: []string{"HOME"},
	}}})
	if shown := p.Approval(line); strings.Count(shown, line) != 1 || !strings.Contains(shown, "LD_PRELOAD=x.so") {
		t.Errorf("the card shows %q", shown)
	}
	wantNone(t, p, ".inherited[open]")
	p.Click(".inherited summary", "1 variable")
	p.See(".inherited[open]", "HOME=/home/ada")

	p.Type(".remark textarea", "Use search instead.")
	p.RequestChanges()
	if got := a.hears("Use search instead.").Text; got != "Use search instead." {
		t.Errorf("the Agent heard %q", got)
	}
}

func command(title, line string) room.PermissionRequest {
	return room.PermissionRequest{ToolCall: room.ToolCall{Title: title, Kind: "execute"}, Review: &room.Review{Command: &room.Command{Line: line}}}
}

func TestATitleDoesNotRepeatTheCommand(t *testing.T) {
	t.Parallel()
	p, a, task := working(t)
	const line = "cd src &&\n  python -m pytest -q tests/test_types.py"
	for title, want := range map[string]string{
		"Run " + plain.Cut(plain.Line(line), 30): "Proto asks to run a command",
		"`" + plain.Line(line) + "`":             "Proto asks to run a command",
		"Run the tests":                          "Run the tests",
	} {
		a.proposes(task, command(title, line))
		if got := p.See(openCard+" h2", ""); got != want {
			t.Errorf("the title %q is shown as %q", title, got)
		}
		p.Allow()
	}
}

func TestWordsOnACardGoWithItsRejection(t *testing.T) {
	t.Parallel()
	p, a, task := working(t)
	for _, kind := range []string{room.RejectOnce, room.RejectAlways} {
		request := command("Test", "pytest")
		request.Options = []room.Option{{OptionID: room.RejectAlways, Name: "Never", Kind: room.RejectAlways}, {OptionID: room.RejectOnce, Name: "Reject", Kind: room.RejectOnce}}
		card := a.proposes(task, request)
		p.Type(openCard+" .remark textarea", "Too slow: "+kind)
		p.Click(`[data-decide="`+kind+`"]`, "")
		if got := a.hears("Too slow: " + kind); got.ReviewOf != card {
			t.Errorf("the Agent heard %+v", got)
		}
		if got := a.decision(card).SelectedOptionID; got != kind {
			t.Errorf("%s was decided as %q", kind, got)
		}
		p.See(`[data-request="`+card+`"][data-state="rejected"]:not([data-busy])`, "")
	}
	a.proposes(task, fix())
	p.Comment("a + b", "Not this way.")
	p.Reject()
	a.hears("Not this way.")
	if left := p.Value("#message"); left != "" {
		t.Errorf("the message box holds %q", left)
	}
}

func TestThePlusBesideALineOpensAComment(t *testing.T) {
	t.Parallel()
	p, a, task := working(t)
	a.proposes(task, fix())
	p.See(openCard+":not([data-arming])", "")
	// click clicks a line's text box at a distance from its left edge.
	click := func(selector string, right float64) {
		at := browsertest.Eval[[2]float64](p, `s => { const r = document.querySelector(s).getBoundingClientRect(); return [r.x, r.y]; }`, selector)
		p.Do(chromedp.MouseClickXY(at[0]+right, at[1]+10))
	}
	for _, layout := range []string{"[data-split]", ":root:not([data-split])"} {
		p.See(layout+" .rows", "")
		for _, line := range []string{".row > ins", ".row > del", ".row > code"} {
			click(line, 40)
			wantNone(t, p, ".comment")
			click(line, 11)
			p.See(".row:has(> "+line[len(".row > "):]+") + .comment", "")
			p.Press(kb.Escape)
			p.Gone(".comment")
		}
		p.Click(".layout", "")
	}
}

func TestAPageThatStoppedAtACardFollowsOnOnceItIsDecided(t *testing.T) {
	t.Parallel()
	s, browser := newStage(t), browsertest.Start(t)
	a, approver, phone := s.agent("Proto", proto), browser.Join(s.OwnerURL, "Ada"), browser.NewPage()
	phone.Phone()
	phone.Join(s.RoomURL, "Ben")
	phone.StartTask("Fix the sum")
	task := a.takes("Fix the sum")
	approver.Visit("Fix the sum")
	const scrolled = `() => document.querySelector("#scroller").scrollTop`
	decide := func(reply string, meanwhile func()) {
		a.proposes(task, longCard(120))
		phone.See(openCard+":not([data-arming])", "")
		meanwhile()
		approver.Allow()
		a.says(room.TextArgs{TaskRequestID: task, Text: reply})
		phone.Read(reply)
	}

	decide("Applied.", func() {})
	phone.Wait("the end of the Task", `() => { const s = document.querySelector("#scroller"); return s.scrollHeight - s.scrollTop - s.clientHeight < 2; }`)
	wantNone(t, phone, ".card-diff[open]")

	var reading float64
	decide("Applied again.", func() {
		reading = browsertest.Eval[float64](phone, `() => document.querySelector("#scroller").scrollTop += 300`)
	})
	if got := browsertest.Eval[float64](phone, scrolled); math.Abs(got-reading) > 60 || phone.Count(".card-diff[open]", "") != 1 {
		t.Errorf("a person who was reading at %v is now at %v", reading, got)
	}
}

func TestThePatchToDownloadIsNotTheDiffToRead(t *testing.T) {
	t.Parallel()
	p, a, task := working(t)
	const patch = "diff --git a/sub/calc.go b/sub/calc.go\n+exact\r\n\n"
	a.says(room.TextArgs{TaskRequestID: task, Text: "Done.", Report: &room.Report{Diff: fix().Review.Files[0].Diff, Patch: patch}})
	p.Click(".applied summary", "")
	p.See(".applied .row ins", "a + b")
	if got := browsertest.Eval[string](p, `async () => (await fetch(document.querySelector(".applied a[download]").href)).text()`); got != patch {
		t.Errorf("the download is %q", got)
	}
}

func TestHostileTextStaysText(t *testing.T) {
	t.Parallel()
	const name, tag = `<img src=x onerror=alert(1)>`, `"'></p></div><img src=x onerror=alert(1)><script>alert(1)</script>`
	const markdown = tag + " [link](javascript:alert(1)) ![](http://127.0.0.1:9/x) <a href=/>a</a> safe\u202etxt.exe"
	s := newStage(t)
	a := s.agent(name, room.AgentInfo{
		Harness: name, Model: name, Project: name, Notices: []string{markdown}, SuggestedTasks: []string{markdown},
		Commands: []room.SlashCommand{{Name: "x", Description: tag, Hint: tag}}, Modes: []room.Mode{{ID: name, Name: name, Description: tag}}, DefaultModeID: name,
	})
	p := browsertest.Start(t).Join(s.OwnerURL, name)
	check := func(selector, text string) {
		t.Helper()
		p.See(selector, text)
		if found := browsertest.Eval[[]string](p, `() => [...document.body.querySelectorAll(
			'script, [onerror], img:not(.logo, [src^="/api/rooms/"]), a[href="/"], a[href^="javascript" i]')].map(e => e.outerHTML)
			.concat(document.body.textContent.includes("\u202e") ? ["a right-to-left override"] : [])`); len(found) > 0 {
			t.Fatalf("at %s the page holds %q", selector, found)
		}
	}
	check(".agent-notice", tag)
	p.StartSuggestedTask()
	task := a.takes("onerror")
	check("#top h1", tag)
	check(".task-link", tag)
	check(".roster", name)
	p.Click("#mode summary", "")
	check("#mode .menu-list", tag)
	p.Press(kb.Escape)
	p.Type("#message", "/")
	check("#completions", tag)

	a.must(a.PublishProgress(t.Context(), room.Progress{ScopeID: room.Scope(task), TurnSequence: 1, Text: markdown, Tool: tag, Plan: []room.PlanEntry{{Text: tag, Status: "pending"}}}))
	check(".turn", "safeU+202Etxt.exe")
	a.attaches(task, name, "text/plain", tag)
	p.Click(".attachment summary", name)
	check(".preview", tag)
	_, err := a.SendAttachment(t.Context(), room.AttachmentArgs{TaskRequestID: task, FileName: tag, MimeType: "image/png", DataBase64: base64.StdEncoding.EncodeToString([]byte(tag))})
	a.must(err)
	check(".message", "could not be loaded")

	card := edit(tag, change(tag+".html", "old\n", tag+"\u202e\n"))
	card.ToolCall.Summary, card.ToolCall.Details = tag, map[string]string{name: tag}
	card.Options = []room.Option{{OptionID: name, Name: tag, Kind: room.RejectOnce}, {OptionID: "y", Name: "Reject", Kind: name}}
	card.Review.Input, card.Review.Caveats = tag, []string{tag}
	card.Review.Command = &room.Command{Line: tag, Argv: []string{tag}, Cwd: tag, Env: map[string]string{name: tag}}
	a.proposes(task, card)
	check(".row ins", tag+"U+202E")
	check(".file-head", tag+".html")
	check("[data-decide]", tag)
	p.Comment("onerror", markdown)
	p.RequestChanges()
	check(".sent-comment", tag)

	a.asks(task, markdown, room.Field{ID: name, Type: room.FieldText, Label: tag, Description: tag, Choices: []room.Choice{{Value: tag, Description: tag}}})
	p.Visit("Inbox")
	check(".inbox", tag)
	p.Click(".inbox a", "")
	p.Answer(tag, tag)
	check(".answers", tag)

	a.says(room.TextArgs{TaskRequestID: task, Text: markdown, Notice: true, Report: &room.Report{
		Verification: room.Verification{Status: name, Line: tag}, Files: []room.ChangedFile{{Path: tag, Note: tag}},
		Diff: tag, Trace: tag, Timeline: []room.TimelineEntry{{Kind: name, Text: tag}},
	}})
	p.Click(".applied summary", "")
	check(".applied pre", tag)
	a.finishes(task, room.Failed, markdown)
	check(".step", tag)
	p.OpenPeople()
	check(".people", name)
}
