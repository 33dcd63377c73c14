package web_test

import (
	"fmt"
	"io"
	"net"
	"net/url"
	"strings"
	"sync"
	"testing"

	"github.com/chromedp/chromedp/kb"

	"free4chat-agent/internal/browsertest"
	"free4chat-agent/internal/testenv"
	"free4chat-agent/room"
	"free4chat-agent/room/server/roomtest"
)

// wire is a network between a browser and the server, which a test can break.
type wire struct {
	origin string

	mu    sync.Mutex // guards the fields below
	fault fault
	open  []net.Conn
}

type fault int

const (
	sound fault = iota
	cut         // connections are closed
	deaf        // requests arrive and replies are lost, with no sign of it
)

func newWire(t *testing.T, upstream string) *wire {
	t.Helper()
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	w := &wire{origin: "http://" + listener.Addr().String()}
	var running sync.WaitGroup
	running.Go(func() {
		for {
			near, err := listener.Accept()
			if err != nil {
				return
			}
			far, err := net.Dial("tcp", strings.TrimPrefix(upstream, "http://"))
			if err != nil || !w.carry(near, far) {
				near.Close()
				continue
			}
			running.Go(func() { _, _ = io.Copy(far, near); far.Close() })
			running.Go(func() { _, _ = io.Copy(replies{w, near}, far); near.Close() })
		}
	})
	t.Cleanup(func() {
		listener.Close()
		w.set(cut)
		running.Wait()
	})
	return w
}

func (w *wire) carry(near, far net.Conn) bool {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.fault == cut {
		far.Close()
		return false
	}
	w.open = append(w.open, near, far)
	return true
}

func (w *wire) set(f fault) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.fault = f; f == cut {
		for _, conn := range w.open {
			conn.Close()
		}
		w.open = nil
	}
}

type replies struct {
	wire *wire
	to   net.Conn
}

func (r replies) Write(p []byte) (int, error) {
	r.wire.mu.Lock()
	lost := r.wire.fault == deaf
	r.wire.mu.Unlock()
	if lost {
		return len(p), nil
	}
	return r.to.Write(p)
}

func TestADroppedConnectionLosesAndRepeatsNothing(t *testing.T) {
	t.Parallel()
	s := newStage(t)
	a, w := s.agent("Proto", proto), newWire(t, s.url)
	p := browsertest.Start(t).Join(strings.Replace(s.OwnerURL, s.url, w.origin, 1), "Ada")
	p.StartTask("Fix the sum")
	task := a.takes("Fix the sum")
	card := a.proposes(task, fix())
	p.Comment("a + b", "Half a thought")

	// The server gets this message, but the page cannot know it.
	w.set(deaf)
	p.Say("First, unconfirmed")
	a.hears("First, unconfirmed")
	p.See("#offline", "Offline") // noticed from the silence alone
	w.set(cut)
	p.Gone("[data-decide]:enabled")
	p.Say("Second, offline")
	p.See(".unsent", "when the connection is back")
	p.Type("#message", "Third, a draft")
	a.says(room.TextArgs{TaskRequestID: task, Text: "Said meanwhile"})

	w.set(sound)
	a.hears("Second, offline")
	for _, when := range []string{"reconnecting", "a reload"} {
		p.Read("Second, offline")
		p.Gone(".unsent, #offline:not(:empty)")
		for _, text := range []string{"First, unconfirmed", "Second, offline", "Said meanwhile"} {
			if n := p.Count("#feed .message", text); n != 1 {
				t.Errorf("after %s, %q shows %d times", when, text, n)
			}
		}
		if draft, comment := p.Value("#message"), p.Value(".comment textarea"); draft != "Third, a draft" || comment != "Half a thought" {
			t.Errorf("after %s, the draft is %q and the comment %q", when, draft, comment)
		}
		p.Reload()
	}
	p.Allow()
	if got := a.decision(card); got.HumanParticipantID != a.hears("First").Participant.ID {
		t.Errorf("the decision came from someone else: %+v", got)
	}
}

// fill sends n messages of the kind that people write.
func fill(tb testing.TB, s *stage, n int) *roomtest.Human {
	tb.Helper()
	people := []*roomtest.Human{roomtest.Join(tb, s.RoomURL, "Grace"), roomtest.Join(tb, s.RoomURL, "Linus")}
	for i := range n {
		text := fmt.Sprintf("Message %d. The **retry loop** in `client.go` should back off, and say so in the log.", i)
		if i%10 == 0 {
			text += "\n```go\nfor try := range 3 {\n\ttime.Sleep(backoff(try))\n}\n```"
		}
		people[i%2].Say(text)
	}
	return people[0]
}

func TestAReaderKeepsTheirPlace(t *testing.T) {
	t.Parallel()
	s := newStage(t)
	grace := fill(t, s, 150)
	p := browsertest.Start(t).Join(s.OwnerURL, "Ada")
	at := func(text string) {
		t.Helper()
		p.Wait(text+" to be on the screen", `text => {
			const top = [...document.querySelectorAll(".message")].find(m => m.textContent.includes(text))?.getBoundingClientRect().top;
			return top > 0 && top < innerHeight;
		}`, text)
	}
	at("Message 149.")
	p.Click(`[data-do="earlier"]`, "")
	p.Read("Message 0.")
	at("Message 50.")

	p.Click(".message .md", "Message 20.")
	grace.Say("Something new")
	p.Read("Something new")
	at("Message 20.")
	p.Reload()
	at("Message 20.")
	p.Visit("Inbox")
	browsertest.Eval[bool](p, `() => (history.back(), true)`)
	at("Message 20.")
	p.Click("#latest", "")
	at("Something new")
}

func TestTheOwnerPromotesRemovesAndRevokes(t *testing.T) {
	t.Parallel()
	s, browser := newStage(t), browsertest.Start(t)
	a := s.agent("Proto", proto)
	owner, guest := browser.Join(s.OwnerURL, "Ada"), browser.Join(s.RoomURL, "Grace")
	if address := browsertest.Eval[string](owner, `() => location.href`); strings.Contains(address, s.OwnerKey) {
		t.Errorf("the owner's key stays in the address %s", address)
	}
	a.proposes("", fix())
	guest.Visit("Room chat")
	guest.See(openCard, "Waiting for an approver")
	if browsertest.Eval[bool](guest, `key => document.body.innerHTML.includes(key)`, s.InviteKey) {
		t.Error("a collaborator's page holds an invite key")
	}

	owner.OpenPeople()
	owner.See(".invite code", s.RoomURL)
	owner.See(".invite .qr svg", "")
	manage := func(what string) {
		owner.Click(".people summary", "Grace")
		owner.Click(".people .menu-list button", what)
	}
	manage("approver")
	guest.See(`[data-decide="allow_once"]`, "")
	manage("Remove")
	if browsertest.Eval[bool](owner, `() => {
		const button = document.querySelector("[data-sure]");
		button.dispatchEvent(new MouseEvent("click", {detail: 2, bubbles: true}));
		return button.hasAttribute("data-busy");
	}`) {
		t.Error("a double click removed someone")
	}
	owner.Click("[data-sure]", "")
	guest.See("#gate", "You were removed")
	wantNone(t, guest, "#app")

	owner.Click(".invite-more button", "viewers")
	owner.See(".invite[open]", "viewer")
	link := owner.See(".invite:has(.qr) code", "#key=")
	owner.Click(".invite:has(.qr) .danger", "Revoke")
	owner.Click("[data-sure]", "")
	testenv.Eventually(t, "the link to go", func() bool { return owner.Count(".invite", "viewer") == 0 })
	guest.Open(link)
	guest.See("#join", "")
	guest.Press(kb.Enter) // the name is remembered
	guest.See("#join .problem", " ")
	wantNone(t, guest, "#app")
}

func TestABadLinkSaysWhatToDo(t *testing.T) {
	t.Parallel()
	s, p := newStage(t), browsertest.Start(t).NewPage()
	for path, want := range map[string]string{
		"/room":                                 "names no Room",
		"/room?id=nowhere":                      "This Room is not here",
		"/room?id=" + url.QueryEscape(s.RoomID): "You need an invite link",
		"/nonsense":                             "no such page",
	} {
		p.Open(s.url + path)
		p.See("h1", want)
	}
	p.Join(s.OwnerURL+"&x", "Ada")
	p.Open(s.url + "/room?task=none&id=" + url.QueryEscape(s.RoomID))
	p.Read("This Task is not in the Room")
}
