package web_test

import (
	"encoding/json"
	"testing"

	"free4chat-agent/internal/browsertest"
	"free4chat-agent/room"
	"free4chat-agent/room/server"
	"free4chat-agent/room/server/push"
	"free4chat-agent/room/server/push/pushtest"
	"free4chat-agent/room/server/roomtest"
)

// subscribeTo makes the page's subscriptions those of a stand-in, since real
// ones come from the browser maker's service.
func subscribeTo(t *testing.T, p *browsertest.Page, service *pushtest.Service, roomID string) *pushtest.Browser {
	key := browsertest.Eval[string](p, `async api => (await (await fetch(api + "/push/key")).json()).key`, room.APIPath(roomID))
	phone := service.Subscribe(key)
	subscription, err := json.Marshal(phone)
	if err != nil {
		t.Fatal(err)
	}
	p.Prepare(`if (window.PushManager) Object.assign(PushManager.prototype, {
		getSubscription: async () => null,
		subscribe: async ({applicationServerKey: key}) => key.toBase64({alphabet: "base64url", omitPadding: true}) === "` + key + `" && ` + string(subscription) + `,
	})`)
	return phone
}

// tap waits for a notification, and gives the worker the event of a tap on it.
// Only a real tap lets a worker open or focus a window, so tap returns the
// address that it would have opened, if any.
func tap(w *browsertest.Worker, title string) string {
	w.Wait("the notification "+title, `async title => (self.shown = (await registration.getNotifications()).find(n => n.title === title))`, title)
	return browsertest.Eval[string](w.Page, `() => new Promise(done => {
		clients.openWindow = async url => url;
		WindowClient.prototype.focus = async () => "";
		dispatchEvent(Object.assign(new NotificationEvent("notificationclick", {notification: shown}), {waitUntil: done}));
	})`)
}

func TestAPushShowsANotificationThatOpensItsCard(t *testing.T) {
	t.Parallel()
	service := pushtest.Start(t)
	services, err := push.ParseServices([]string{service.URL})
	if err != nil {
		t.Fatal(err)
	}
	sender := push.Start(services, func(err error) { t.Error(err) })
	t.Cleanup(sender.Close)
	s := &stage{tb: t, url: serve(t, server.Config{Push: sender})}
	s.Keys = roomtest.Create(t, s.url)
	a, p := s.agent("Proto", proto), browsertest.Start(t, "disable-features=NativeNotifications,SystemNotifications").NewTab()
	p.Phone()
	p.Grant("notifications")
	p.Join(s.OwnerURL, "Ada")
	p.StartTask("Fix the sum")
	task := a.takes("Fix the sum")
	phone := subscribeTo(t, p, service, s.RoomID)
	p.Visit("Inbox")
	p.Click("#notify", "Notify me")
	p.See(".toast", "even with the Room closed")
	picture(p, "subscribed")
	worker := p.Worker()

	// With the Room closed, a tap opens it at the card.
	p.Open(s.url)
	a.proposes(task, fix())
	worker.Push(phone.Next())
	p.Open(s.url + tap(worker, "Proto asks for an approval"))
	p.See(openCard+":focus", "Edit calc.go")
	p.Allow()

	// With it open elsewhere, the page goes there.
	p.Visit("Inbox")
	p.See("#notify", "off")
	a.asks("", "Which branch?", room.Field{ID: "answer", Type: room.FieldText})
	message := phone.Next()
	worker.Push(message)
	if opened := tap(worker, "Proto has a question"); opened != "" {
		t.Errorf("a second window opens %s", opened)
	}
	p.See(openCard+":focus", "Which branch?")

	// A settled card takes its notification with it.
	worker.Push(message)
	p.Answer("Which branch?", "main")
	worker.Wait("no notification", `async () => (await registration.getNotifications()).length === 0`)

	// A Change opens on its own page.
	p.Open(s.url)
	a.drafts("").revise(couponFix()...).report()
	worker.Push(phone.Next())
	p.Open(s.url + tap(worker, "Proto has a Change to review"))
	p.WaitChange("open")

	a.finishes(task, room.Completed, "Finished.")
	worker.Push(phone.Next())
	tap(worker, "Proto finished your Task")
	p.WaitTask("completed")
}

func TestAnInstalledPageStartsInItsRoomAndTakesAPastedLink(t *testing.T) {
	t.Parallel()
	s, p := newStage(t), browsertest.Start(t).NewPage()
	p.Phone()
	p.Open(s.OwnerURL)
	start := browsertest.Eval[string](p, `async () => {
		const manifest = await (await fetch(document.querySelector("link[rel=manifest]").href)).json();
		for (const {src, sizes} of manifest.icons) {
			const icon = await createImageBitmap(await (await fetch(src)).blob());
			if (sizes !== icon.width + "x" + icon.height) throw new Error(src + " has another size");
		}
		return manifest.display === "standalone" ? manifest.start_url : "";
	}`)
	if want := "/room?id=" + s.RoomID; start != want {
		t.Fatalf("it starts at %q, want %q", start, want)
	}
	p.Open(s.url + start)
	p.Type("#paste input", s.OwnerURL)
	picture(p, "paste-link")
	p.Click("#paste button", "")
	p.Type("#join input", "Ada")
	p.Click("#join button", "")
	p.See(`[data-role="owner"] #app`, "")
}
