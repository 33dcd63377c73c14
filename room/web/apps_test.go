package web_test

import (
	"encoding/json"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"free4chat-agent/internal/browsertest"
	"free4chat-agent/room"
	"free4chat-agent/room/server"
	"free4chat-agent/room/server/roomtest"
	"free4chat-agent/room/web/sandbox"
)

// appStage is a stage whose server has the catalog in dir, with an Agent.
func appStage(t *testing.T, dir string) (*stage, *agent) {
	t.Helper()
	apps, err := sandbox.Catalog(dir)
	s := &stage{tb: t, url: serve(t, server.Config{Apps: apps})}
	s.must(err)
	s.Keys = roomtest.Create(t, s.url)
	return s, s.agent("Bot", room.AgentInfo{})
}

func (a *agent) publishesApp(task, title, html, js string) {
	a.tb.Helper()
	_, err := a.PublishApp(a.tb.Context(), task, room.Bundle{
		Version: 1, Manifest: room.Manifest{Title: title, NetworkOrigins: []string{}},
		HTML: html, CSS: "body { font-family: sans-serif }", JS: js, InitialState: json.RawMessage(`{"n":0}`),
	})
	a.must(err)
}

func (a *agent) publishesView(task, draft string) {
	a.tb.Helper()
	view, err := room.ViewRules{}.Parse([]byte(draft))
	a.must(err)
	_, err = a.PublishLiveView(a.tb.Context(), task, view)
	a.must(err)
}

// roomApp waits until the Agent is told of an open Room App, and returns a
// function that asks it.
func (a *agent) roomApp() func(payload string) (string, error) {
	a.tb.Helper()
	app := received(a, "a Room App", func(b *room.Batch) bool { return len(b.RoomApps) > 0 }).RoomApps[0]
	return func(payload string) (string, error) {
		answer, err := a.RequestApp(a.tb.Context(), room.AppRequest{AppInstanceID: app.AppInstanceID, Payload: json.RawMessage(payload)})
		return string(answer), err
	}
}

const (
	counterHTML = `<output id="n"></output> <button id="set">Set</button> <button id="stale">Twice</button> <button id="burst">Burst</button>
		<p id="who"></p><p id="refused"></p>`
	counterJS = `const {shared, events} = free4chat, $ = id => document.getElementById(id);
		events.onSharedChange(state => $("n").textContent = "n=" + state.n + ";");
		events.onParticipants(all => $("who").textContent = free4chat.self.name + " of " + all.map(p => p.name).join());
		$("set").onclick = () => shared.set({n: shared.get().n + 1});
		$("stale").onclick = () => {
			events.onSharedError(e => $("refused").textContent = e.error + " of " + e.state.n + " at " + shared.get().n);
			shared.set({n: 10});
			shared.set({n: 20});
		};
		$("burst").onclick = () => { for (let i = 0; i < 5; i++) shared.update(state => { state.n++; }); };`
)

func TestAGeneratedAppSharesItsStateAndHearsOfConflicts(t *testing.T) {
	t.Parallel()
	s, bot := appStage(t, "")
	b := browsertest.Start(t)
	ada := b.Join(s.OwnerURL, "Ada")
	ada.StartTask("Count")
	task := bot.takes("Count")
	bot.publishesApp(task, "Counter", counterHTML, counterJS)
	adas := ada.App("Counter")
	adas.Click("#set", "")
	adas.See("#n", "n=1;")

	bos := b.Join(s.RoomURL, "Bo").App("Counter")
	bos.See("#n", "n=1;")
	bos.See("#who", "Bo of Bot,Ada,Bo")
	adas.See("#who", "Ada of Bot,Ada,Bo")

	bos.Click("#stale", "")
	bos.See("#refused", "generated_app_state_conflict of 20 at 10")
	adas.See("#n", "n=10;")

	adas.Click("#burst", "")
	bos.Click("#burst", "")
	adas.See("#n", "n=20;")

	viewer := b.Join(s.link(room.Viewer), "Vi")
	viewer.App("Counter").Click("#set", "")
	viewer.See(".app-status", "A viewer can only watch")

	bot.publishesApp(task, "Counter 2", counterHTML, counterJS)
	ada.App("Counter 2").See("#n", "n=20;")
}

// The App aims only at a server that this test starts, and at its own Room.
func TestAnAppReachesNeitherTheNetworkNorItsPage(t *testing.T) {
	t.Parallel()
	var connections atomic.Int32
	outside := httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Access-Control-Allow-Origin", "*")
	}))
	outside.Config.ConnState = func(net.Conn, http.ConnState) { connections.Add(1) }
	outside.Start()
	defer outside.Close()
	s, bot := appStage(t, "")
	ada := browsertest.Start(t).Join(s.OwnerURL, "Ada")
	ada.StartTask("Try")
	bot.publishesApp(bot.takes("Try"), "Probe", "<p>Probe</p>", "// The test runs its own code here.")
	app := ada.App("Probe")

	worked := browsertest.Eval[[]string](app, `async (outside, own) => {
		const settled = (target, event) => new Promise((yes, no) => { target.addEventListener(event, yes); target.addEventListener("error", no); });
		const load = (tag, properties) => settled(document.body.appendChild(Object.assign(document.createElement(tag), properties)), "load");
		const attempts = {
			"its own document": () => document.title,
			WebRTC: async () => {
				const relay = {urls: outside.replace("http://", "turn:") + "?transport=tcp", username: "a", credential: "b"};
				const peer = new RTCPeerConnection({iceServers: [relay]});
				peer.createDataChannel("");
				await peer.setLocalDescription();
				if (peer.iceConnectionState === "failed") throw new Error("blocked");
			},
			fetch: () => fetch(outside, {mode: "no-cors"}),
			"fetch from the Room": () => fetch(own, {mode: "no-cors", credentials: "include"}),
			socket: () => settled(new WebSocket(outside.replace("http", "ws")), "open"),
			events: () => settled(new EventSource(outside), "open"),
			image: () => load("img", {src: outside}),
			script: () => load("script", {src: outside}),
			style: () => load("link", {rel: "stylesheet", href: outside}),
			worker: () => settled(new Worker("data:text/javascript,postMessage(1)"), "message"),
			window: () => open(outside).closed,
			parent: () => parent.document.title,
			"the parent's address": () => parent.location.href,
			"moving the parent": () => { top.location = outside; },
			"the parent's cookies": () => parent.document.cookie,
			cookies: () => document.cookie,
			storage: () => localStorage.length,
		};
		navigator.sendBeacon(outside);
		document.head.appendChild(Object.assign(document.createElement("link"), {rel: "preconnect", href: outside}));
		document.body.appendChild(Object.assign(document.createElement("form"), {action: outside})).submit();
		const worked = [];
		for (const [name, attempt] of Object.entries(attempts)) {
			try { await attempt(); worked.push(name); } catch {}
		}
		return worked;
	}`, outside.URL, s.url+room.APIPath(s.RoomID)+"/state")
	if got := strings.Join(worked, ", "); got != "its own document" {
		t.Errorf("the App could use: %s", got)
	}
	if known := browsertest.Eval[string](app, `() => location.href + document.referrer + JSON.stringify(free4chat)`); strings.Contains(known, s.RoomID) {
		t.Errorf("the App knows the Room's id: %s", known)
	}

	// Its last way out is to take its own frame elsewhere.
	ada.Expect("frame-src")
	browsertest.Eval[bool](app, `outside => !!setTimeout(() => location.assign(outside), 100)`, outside.URL)
	ada.Gone(".app[data-running]")
	if connections.Load() != 0 {
		t.Error("a connection left the sandbox")
	}
}

func TestRepublishedDataUpdatesOnlyWhatTheViewerLeftAlone(t *testing.T) {
	t.Parallel()
	s, bot := appStage(t, "")
	ada := browsertest.Start(t).Join(s.OwnerURL, "Ada")
	ada.StartTask("Tea")
	task := bot.takes("Tea")
	if loaded := browsertest.Eval[[]string](ada, `() => performance.getEntriesByType("resource").map(r => r.name).filter(n => /lazy.(panel|app|live)/.test(n))`); len(loaded) > 0 {
		t.Errorf("with nothing to show, the page loaded %v", loaded)
	}
	publish := func(revision int, data string) {
		bot.publishesView(task, fmt.Sprintf(`{"surfaceId":"tea","revision":%d,"data":%s,"root":{"type":"Card","children":[
			{"type":"Text","text":"r%[1]d &amp; "},{"type":"Input","path":"blend"},{"type":"Value","path":"blend"},{"type":"Value","path":"cups"},
			{"type":"Value","path":"heat"},{"type":"Value","path":"constructor"},
			{"type":"Button","label":"Pour","action":{"type":"increment","path":"cups","amount":2}}]}}`, revision, data))
	}
	publish(1, `{"cups":0,"blend":"green","heat":60}`)
	ada.Click(".live-view button", "Pour")
	ada.Type(".live-view input", " mint")
	ada.See(".live-view", "r1 &amp; green mint260–Pour")

	publish(2, `{"cups":7,"blend":"black","heat":95}`)
	ada.See(".live-view", "r2 &amp; green mint295–Pour")
	ada.Press("y")
	ada.See(".live-view", "green minty")

	ada.Visit("Room chat")
	ada.Gone("#panel")
	publish(3, `{"cups":"none","blend":"black","heat":95}`)
	ada.Visit("Tea")
	ada.See(".live-view", "r3 &amp; green mintynone95–Pour")
}

func TestAnAgentReadsAndUpdatesTheChecklistWithTwoBrowsersOpen(t *testing.T) {
	t.Parallel()
	s, bot := appStage(t, "")
	b := browsertest.Start(t)
	ada, bo := b.Join(s.OwnerURL, "Ada"), b.Join(s.RoomURL, "Bo")
	adas, bos := ada.OpenRoomApp("Checklist"), bo.OpenRoomApp("Checklist")
	vis := b.Join(s.link(room.Viewer), "Vi").OpenRoomApp("Checklist")
	ask := bot.roomApp()
	wants := func(payload, part string) {
		t.Helper()
		if got, err := ask(payload); err != nil || !strings.Contains(got, part) {
			t.Errorf("%s gave %s, %v; want %s", payload, got, err, part)
		}
	}

	adas.Type("#text", "Write <b>tests</b>")
	adas.Click("#add", "")
	bos.Click("label", "Write <b>tests</b>")
	adas.See("#progress", "1 of 1 done")
	wants(`{"type":"describe"}`, `"type":"observe"`)
	wants(`{"type":"observe"}`, `"done":true`)

	var together sync.WaitGroup
	for _, item := range []string{"Ship", "Tag", "Tell"} {
		together.Go(func() { wants(`{"type":"add","items":["`+item+`"]}`, item) })
	}
	together.Wait()
	wants(`{"type":"check","ids":[2]}`, `"id":4`)
	for _, page := range []*browsertest.Page{adas, bos, vis} {
		page.See("#progress", "2 of 4 done")
	}
	if n := vis.Count("button, input:enabled", ""); n != 0 {
		t.Errorf("a viewer has %d controls", n)
	}
	if _, err := ask(`{"type":"check","ids":[99]}`); err == nil || !strings.Contains(err.Error(), "no item 99") {
		t.Errorf("checking an item that is not there gave %v", err)
	}

	// The list outlives every page, but only a page can answer for it.
	for _, page := range []*browsertest.Page{ada, bo} {
		page.Click(`#panel [aria-label="Close this App"]`, "")
	}
	roomtest.Join(t, s.OwnerURL, "script").Wait("the App to close", func(state room.State) bool { return !state.Catalog[0].Callable })
	if _, err := ask(`{"type":"observe"}`); !errors.Is(err, room.Code("host_unavailable")) {
		t.Errorf("with only a viewer's page open, got %v", err)
	}
	ada.OpenRoomApp("Checklist").Type("#text", "Half a thou")
	ada.Wait("the draft to be kept", `() => Object.values(sessionStorage).some(kept => kept.includes("Half a thou"))`)
	ada.Reload()
	adas = ada.App("Checklist")
	adas.See("#progress", "2 of 4 done")
	if draft := adas.Value("#text"); draft != "Half a thou" {
		t.Errorf("after a reload the draft is %q", draft)
	}
}

func TestACatalogAppTalksToItsCopiesInOtherPages(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	for name, content := range map[string]string{
		"catalog.json": `{"version":1,"apps":[{"id":"echo","label":"Echo","path":"/echo.html","status":"active"}]}`,
		"echo.html": `<!doctype html><pre id="log"></pre><script>onmessage = ({data, ports: [port]}) => {
			window.send = message => (port.postMessage({...message, appInstanceId: data.appInstanceId}), true);
			port.onmessage = ({data: m}) => {
				window.me ??= m.self.participantId;
				log.append([m.type, m.requestId, m.error, m.payload?.say, m.sourceParticipantId].filter(Boolean).join(" ") + "\n");
			};
			send({type: "ready", handshakeToken: data.handshakeToken});
		}</script>`,
	} {
		if err := os.WriteFile(filepath.Join(dir, name), []byte(content), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	s, _ := appStage(t, dir)
	b := browsertest.Start(t)
	ada, bo := b.Join(s.OwnerURL, "Ada").OpenRoomApp("Echo"), b.Join(s.RoomURL, "Bo").OpenRoomApp("Echo")
	ada.See("#log", "participant_join")
	bo.See("#log", "ready")
	adaID, boID := browsertest.Eval[string](ada, `() => me`), browsertest.Eval[string](bo, `() => me`)

	browsertest.Eval[bool](ada, `bo => [
		{type: "sendReliable", payload: {say: "all"}, sourceParticipantId: "forged"},
		{type: "sendReliableTo", requestId: "u1", targetParticipantId: bo, payload: {say: "you"}},
		{type: "sendReliableTo", requestId: "u2", targetParticipantId: "nobody", payload: {}},
		{type: "sendRealtime", requestId: "big", payload: {say: "x".repeat(20000)}},
		{type: "sendRealtime", requestId: "huge", payload: {say: "x".repeat(2000000)}},
		{type: "unready", requestId: "odd"},
	].every(send)`, boID)
	bo.See("#log", "reliable all "+adaID+"\nunicast you "+adaID)
	for _, line := range []string{
		"unicast_result u1\n", "unicast_result u2 delivery_unavailable", "error big payload_too_large", "error huge payload_too_large", "error odd unsupported_message",
	} {
		ada.See("#log", line)
	}
}

func TestAGeneratedAppKeepsRunningAndCatchesUpAfterALostLink(t *testing.T) {
	t.Parallel()
	s, bot := appStage(t, "")
	ada := browsertest.Start(t).Join(s.OwnerURL, "Ada")
	browsertest.Eval[bool](ada, `() => !!(window.WebSocket = class extends WebSocket {
		constructor(url) { super(window.down ? url + "0" : url); window.appSocket = this; } // a wrong revision is refused
	})`)
	ada.StartTask("Count")
	bot.publishesApp(bot.takes("Count"), "Counter", counterHTML, counterJS)
	app := ada.App("Counter")

	browsertest.Eval[bool](ada, `() => (window.down = true, appSocket.close(), true)`)
	ada.See(".app-status", "Trying again")
	app.Click("#stale", "")
	app.See("#refused", "delivery_unavailable of 20 at 0")
	script := roomtest.Join(t, s.OwnerURL, "script")
	for id := range script.State().GeneratedApps {
		script.Send(roomtest.Frame{Type: room.FrameAppState, AppWrite: room.AppWrite{AppInstanceID: id, ExpectedRevision: new(int64(0)), State: json.RawMessage(`{"n":5}`)}})
	}

	browsertest.Eval[bool](ada, `() => !(window.down = false)`)
	app.See("#n", "n=5;")
	app.See("#who", "script")
	app.Click("#set", "")
	app.See("#n", "n=6;")
	ada.Gone(".app-status:not(:empty)")
}
