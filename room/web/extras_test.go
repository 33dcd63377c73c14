package web_test

import (
	"strings"
	"testing"

	"free4chat-agent/internal/browsertest"
	"free4chat-agent/room"
	"free4chat-agent/room/server"
	"free4chat-agent/room/server/roomtest"
)

func TestAWaitingCardNotifiesSomeoneWhoAskedAndIsAway(t *testing.T) {
	t.Parallel()
	p, a, task := working(t)
	p.Grant("notifications")
	browsertest.Eval[bool](p, `() => {
		window.shown = [];
		window.Notification = class extends Notification { constructor(...args) { super(...args); shown.push(this.body); } };
		document.hasFocus = () => false;
		return true;
	}`)
	a.proposes(task, edit("Before asking", change("a", "", "a\n")))
	p.Visit("Inbox")
	p.See(".inbox", "Before asking")
	p.Click("#notify", "Notify me")
	p.See("#notify", "off")
	a.proposes(task, fix())
	p.Wait("one notification", `() => shown.join() === "See the approval."`)
	wantTitle(p, "(2) ")
}

func TestCopyTakesACodeBlockAsItWasWritten(t *testing.T) {
	t.Parallel()
	p, a, task := working(t)
	p.Grant("clipboard-read")
	const code = "if a < b {\n\tsay(\"zero\u200bwidth\")\n}"
	a.says(room.TextArgs{TaskRequestID: task, Text: "```go\n" + code + "\n```"})
	p.Click(".codeblock button", "Copy")
	p.Wait("the code on the clipboard", `async code => await navigator.clipboard.readText() === code`, code)
}

// Beyond loopback, plain HTTP is no secure context, and many of a browser's
// interfaces are missing.
func TestARoomWorksOverPlainHTTP(t *testing.T) {
	t.Parallel()
	const origin = "http://room.test"
	s := &stage{tb: t, url: serve(t, server.Config{PublicURL: origin})}
	s.Keys = roomtest.Create(t, s.url)
	a := s.agent("Proto", proto)
	p := browsertest.Start(t, "host-resolver-rules=MAP room.test "+strings.TrimPrefix(s.url, "http://")+", MAP * ~NOTFOUND").Join(s.OwnerURL, "Ada")
	if browsertest.Eval[bool](p, `() => isSecureContext`) {
		t.Fatal("the page is a secure context")
	}
	p.StartTask("Fix the sum")
	a.proposes(a.takes("Fix the sum"), fix())
	p.Allow()
	p.Visit("Inbox")
	p.Click("#notify-row summary", "need HTTPS")
	p.See("#notify-row", "--public-url https://")
	picture(p, "needs-https")
	p.OpenPeople()
	// The button says so for too short a time to poll.
	browsertest.Eval[bool](p, `() => {
		new MutationObserver(changes => (window.said ??= changes.find(c => c.target.matches("[data-copy]"))?.addedNodes[0].textContent))
			.observe(document.body, {childList: true, subtree: true});
		return true;
	}`)
	p.Click(".copy-line button", "Copy")
	p.Wait("the button to say Copied", `() => window.said === "Copied"`)
}

func TestTheStartPageAsksForTheServersKey(t *testing.T) {
	t.Parallel()
	const key = "a key that only the team knows"
	p := browsertest.Start(t).NewPage()
	p.Open(serve(t, server.Config{CreateKey: key}))
	p.Type("#create input", key[:5])
	p.Click("#create button", "")
	p.See(".problem", "key")
	p.Type("#create input", key[5:])
	p.Click("#create button", "")
	p.Click("#created a", "")
	p.Type("#join input", "Ada")
	p.Click("#join button", "")
	p.See(".roster", "owner")
}
