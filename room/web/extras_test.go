package web_test

import (
	"testing"

	"free4chat-agent/internal/browsertest"
	"free4chat-agent/room"
	"free4chat-agent/room/server"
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
	p.Wait("one notification", `() => shown.join() === "Edit calc.go"`)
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
	p.Type("#join input", "Ada")
	p.Click("#join button", "")
	p.See(".roster", "owner")
}
