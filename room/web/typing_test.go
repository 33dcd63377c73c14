package web_test

import (
	"strings"
	"testing"

	"github.com/chromedp/chromedp/kb"

	"free4chat-agent/internal/bounds"
	"free4chat-agent/internal/browsertest"
	"free4chat-agent/room"
	"free4chat-agent/room/server/roomtest"
)

func paste(p *browsertest.Page, text string) {
	browsertest.Eval[bool](p, `text => {
		const clipboardData = new DataTransfer();
		clipboardData.setData("text/plain", text);
		return document.querySelector("#message").dispatchEvent(new ClipboardEvent("paste", {clipboardData, cancelable: true}));
	}`, text)
}

func drop(p *browsertest.Page, name string, content ...int) {
	browsertest.Eval[bool](p, `(name, bytes) => {
		const dataTransfer = new DataTransfer();
		dataTransfer.items.add(new File([new Uint8Array(bytes)], name, {type: name.endsWith(".png") ? "image/png" : ""}));
		return document.body.dispatchEvent(new DragEvent("drop", {dataTransfer, bubbles: true, cancelable: true}));
	}`, name, content)
}

func (a *agent) gets(file string) room.Event {
	a.tb.Helper()
	return a.event(file, func(e room.Event) bool { return e.Attachment != nil && e.Attachment.FileName == file })
}

func wantDraft(p *browsertest.Page, text string) {
	p.Wait("the draft "+text, `text => document.querySelector("#message").value === text`, text)
}

func TestAnAnswerOutlivesItsQuestion(t *testing.T) {
	t.Parallel()
	p, a, task := working(t)
	a.asks(task, "Which branch?", room.Field{ID: "answer", Type: room.FieldText})
	p.Type(openCard+" textarea", "The one from Tuesday")
	bo := roomtest.Join(t, a.RoomURL, "Bo")
	bo.Answer(bo.WaitQuestion(), "main")
	wantDraft(p, "The one from Tuesday")
}

func TestTwoTabsShareWhatIsTyped(t *testing.T) {
	t.Parallel()
	s, browser := newStage(t), browsertest.Start(t)
	a, first, second := s.agent("Proto", proto), browser.NewTab(), browser.NewTab()
	a.proposes("", fix())
	first.Join(s.OwnerURL, "Ada")
	second.Open(s.OwnerURL)
	second.See(openCard, "")
	wantComments := func(p *browsertest.Page, texts string) {
		p.Wait("the comments "+texts, `texts => [...document.querySelectorAll(".rows .comment textarea")].map(e => e.value).join() === texts`, texts)
	}

	first.Comment("func Add", "From the first")
	wantComments(second, "From the first")
	second.Comment("a + b", "From the second")
	wantComments(first, "From the first,From the second")
	first.RequestChanges()
	if got := a.hears("From the first").Text; !strings.Contains(got, "From the second") {
		t.Errorf("the Agent heard %q", got)
	}
	second.See(".verdict", "")
	first.Type("#message", "A draft")
	wantDraft(second, "A draft") // and not the comments, which were sent

	a.drafts("").revise(couponFix()...).report()
	for _, p := range []*browsertest.Page{first, second} {
		p.OpenChange()
		p.Gone(".part:empty, .part > .loading")
	}
	first.Click(".part .row", "AddDate")
	first.Type(".comment textarea:focus", "One")
	wantComments(second, "One")
	second.Click(".part .row", "return 0, ErrExpired")
	second.Type(".comment textarea:focus", "Two")
	wantComments(first, "One,Two")
}

func TestFilesAndTextStayWhereTheyWereSentWhileOffline(t *testing.T) {
	t.Parallel()
	s := newStage(t)
	a, w := s.agent("Proto", proto), newWire(t, s.url)
	p := browsertest.Start(t).Join(strings.Replace(s.OwnerURL, s.url, w.origin, 1), "Ada")
	p.StartTask("Fix the sum")
	task := a.takes("Fix the sum")

	w.set(cut)
	p.See("#offline", "Offline")
	drop(p, "first.png", 0x89, 0, 0xff)
	p.See("#staged", "first.png")
	p.Say("With a picture")
	p.See(".unsent", "first.png")
	drop(p, "second.png", 1) // while the first has yet to be uploaded
	p.See("#staged", "second.png")
	p.Click("#sidebar a", "Room chat")
	p.See(".toast", "still goes to this conversation")
	p.Type("#message", "Half a thought")

	w.set(sound)
	e := a.gets("first.png")
	if _, content, err := a.ReadAttachment(t.Context(), e.Attachment.ID); err != nil || string(content) != "\x89\x00\xff" || e.ScopeID != room.Scope(task) {
		t.Errorf("the Agent read %q in %s: %v", content, e.ScopeID, err)
	}
	p.Expect("first.png") // which is no real picture
	p.Read("With a picture")
	p.Reload()
	p.See("#top h1", "Fix the sum")
	p.See("#staged", "second.png")
	wantDraft(p, "Half a thought")
}

func TestANewTasksFilesAreInThatTaskAlone(t *testing.T) {
	t.Parallel()
	s := newStage(t)
	a, other := s.agent("Proto", proto), s.agent("Codex", proto)
	p := browsertest.Start(t).Join(s.OwnerURL, "Ada")
	p.See(".hero", "Proto")
	drop(p, "plan.md", 'h', 'i')
	p.See("#staged", "plan.md")
	p.Say("Follow the plan")
	task, file := a.takes("Follow the plan"), a.gets("plan.md")
	p.See("#feed .attachment", "plan.md")
	if file.ScopeID != room.Scope(task) {
		t.Errorf("the file is in %q", file.ScopeID)
	}
	if _, _, err := other.ReadAttachment(t.Context(), file.Attachment.ID); err == nil {
		t.Error("an Agent outside the Task read its file")
	}
	p.Visit("Room chat")
	p.Read("No messages yet")
}

func TestTheEnterThatEndsACompositionSendsNothing(t *testing.T) {
	t.Parallel()
	p, a, task := working(t)
	a.asks(task, "Which name?", room.Field{ID: "answer", Type: room.FieldText})
	for _, box := range []string{"#message", openCard + " textarea"} {
		p.Type(box, "日本")
		if !browsertest.Eval[bool](p, `box => { // as Safari orders them
			document.querySelector(box).dispatchEvent(new CompositionEvent("compositionend", {bubbles: true}));
			return document.querySelector(box).dispatchEvent(new KeyboardEvent("keydown", {key: "Enter", keyCode: 229, bubbles: true, cancelable: true}));
		}`, box) {
			t.Errorf("%s took the key", box)
		}
	}
}

func TestADoubleClickHasOneEffect(t *testing.T) {
	t.Parallel()
	t.Run("on a checklist", func(t *testing.T) {
		t.Parallel()
		s, _ := appStage(t, "")
		list := browsertest.Start(t).Join(s.OwnerURL, "Ada").OpenRoomApp("Checklist")
		add := func(item string) {
			list.Type("#text", item)
			list.Click("#add", "")
			list.See("label:has(:enabled)", item)
		}
		add("One")
		add("Two")
		list.DoubleClick("#items > :first-child button", "", func() { list.See("#progress", "of 1") })
		add("Three")
		list.See("#items", "Two")
	})
	t.Run("on Leave", func(t *testing.T) {
		t.Parallel()
		p, _, _ := working(t)
		// The transcript's Stop takes the place of Leave, as this button takes that of the first.
		browsertest.Eval[bool](p, `() => {
			const button = (text, onclick) => Object.assign(document.createElement("button"), {textContent: text, onclick});
			document.querySelector("#top").prepend(button("Leave", e => e.target.replaceWith(button("Stop it", () => (window.stopped = true)))));
			return true;
		}`)
		p.DoubleClick("#top button", "Leave", func() { p.See("#top button", "Stop it") })
		if browsertest.Eval[bool](p, `() => Boolean(window.stopped)`) {
			t.Error("the second click pressed what the first had moved there")
		}
	})
}

func TestAFieldsLimitsHoldAndAPasteKeepsItsMention(t *testing.T) {
	t.Parallel()
	p, a, task := working(t)
	a.asks(task, "How many?", room.Field{ID: "n", Type: room.FieldInteger, Range: bounds.Range{Min: new(1.0), Max: new(5.0)}})
	p.See(openCard, "It must be 1 to 5.")
	p.Type(openCard+" input", "9")
	p.See(openCard+" input:out-of-range", "")
	bo := roomtest.Join(t, a.RoomURL, "Bo")
	_, err := bo.Try(roomtest.Frame{Type: room.FrameQuestionResponse, RequestID: bo.WaitQuestion().RequestID, Answer: "9"})
	if err == nil || !strings.Contains(err.Error(), "must be 1 to 5") {
		t.Errorf("a script's 9 got %v", err)
	}
	p.Press(kb.Backspace + "5" + kb.Enter)
	p.See(".answers", "5")

	p.Visit("Room chat")
	paste(p, "@Proto read this log\n"+strings.Repeat("@Bo is in a line of it\n", 200))
	p.See("#staged", "brief.md")
	wantDraft(p, "@Proto ")
	p.Click("#send", "")
	if !a.hears("@Proto").Addressed {
		t.Error("the paste addresses nobody")
	}

	for _, name := range []string{"a.png", "b.png", "c.png"} {
		drop(p, name, 1)
	}
	p.See("#staged", "only 2 images")
	picture(p, "three-images")
}
