package adapters

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/chromedp/chromedp/kb"

	"free4chat-agent/internal/browsertest"
	"free4chat-agent/internal/testenv"
	"free4chat-agent/room"
	"free4chat-agent/room/server/roomtest"
)

// watchLanes keeps what a page sends on data channels.
const watchLanes = `() => {
	const send = RTCDataChannel.prototype.send;
	window.sent = [];
	RTCDataChannel.prototype.send = function (text) { sent.push(text); send.call(this, text); };
	return true;
}`

// blockLanes leaves a page's connections trying, as an HTTP-only tunnel does.
const blockLanes = `() => { RTCPeerConnection.prototype.setRemoteDescription = async () => {}; return true; }`

// way is a means by which a call reaches the Runtime.
type way struct {
	name    string
	flags   []string
	blocked bool
	lane    bool
}

var (
	dataChannel = way{name: "data channel", lane: true}
	noMedia     = way{name: "no media", flags: []string{"--no-media"}}
)

// open has a person open the panel, and returns their page and the App's.
func (w way) open(b *browsertest.Browser, link, name string) (page, app *browsertest.Page) {
	page = b.Join(link, name)
	page.Visit("Room chat")
	browsertest.Eval[bool](page, watchLanes)
	if w.blocked {
		browsertest.Eval[bool](page, blockLanes)
	}
	page.Visit("say Here")
	app = page.App("Panel")
	if w.lane {
		page.Wait("a lane", `() => sent.includes("ack")`)
	}
	return page, app
}

func start(tb testing.TB) *browsertest.Browser {
	return browsertest.Start(tb, browsertest.Devices()...)
}

func allow(page *browsertest.Page) { page.Click("#consent .primary", "Allow") }

// consent allows the App at the cost of one click, which the test then need not
// race to confirm before the App gives up on it.
func consent(page, app *browsertest.Page) {
	app.Click("#wrong", "")
	page.See("#consent", "Panel wants to control Desk lamp on the machine that runs Wren")
	allow(page)
	app.See("#out", `"`)
}

// press clicks something in the App, and returns what the App then hears.
func press(app *browsertest.Page, button string) string {
	next := browsertest.Eval[int](app, `() => took.length + 1`)
	app.Click(button, "")
	return app.See("#out", fmt.Sprintf("#%d ", next))
}

// switchOnce has a person who has consented switch the lamp on, and the owner allow that.
func (d *desk) switchOnce(app *browsertest.Page) {
	d.tb.Helper()
	d.granted(func() bool { return strings.Contains(press(app, "#on"), `{"on":true}`) })
	d.wantLamp(true)
}

func TestAnyControlOfAnAppCanCallAndARefusalSaysWhy(t *testing.T) {
	d := newDesk(t, noMedia.flags...)
	ada, app := noMedia.open(start(t), d.link, "Ada")
	consent(ada, app)
	press(app, "#wrong")
	ada.See(".app-status", `"on" must be a boolean`)
	press(app, "#on")
	ada.See(".app-status", "An approver must first allow")
	ada.Approval("anyone here but a viewer can run these actions")
	d.switchOnce(app)

	press(app, "#toggle")
	d.wantLamp(false)
	browsertest.Eval[bool](app, `() => (pick.focus(), true)`)
	app.Press(kb.ArrowDown)
	app.See("#out", `{"on":true}`)

	browsertest.Eval[bool](app, `() => !!setTimeout(unprompted, 50)`)
	ada.See(".app-status", "one call for each click")
}

func TestAClickInAnAppSwitchesTheLampWithNoTurn(t *testing.T) {
	for _, w := range []way{dataChannel, noMedia, {name: "blocked media", blocked: true}, {name: "hosted rules", flags: []string{"--strict"}, lane: true}} {
		t.Run(w.name, func(t *testing.T) {
			d, b := newDesk(t, w.flags...), start(t)
			ada, app := w.open(b, d.link, "Ada")
			app.Click("#look", "")
			app.See("#out", `#1 {"on":false}`)

			app.Click("#on", "")
			ada.Click("#consent button", "Don’t allow")
			app.See("#out", `#2 "`) // unauthorized, unless the App gave up first
			d.wantLamp(false)

			consent(ada, app)
			app.See("#out", "#3")
			d.switchOnce(app)
			if onLane := browsertest.Eval[bool](ada, `() => sent.some((text) => text.includes('"on":true'))`); onLane != w.lane {
				t.Errorf("the call went on a data channel: %t", onLane)
			}

			bo, bos := w.open(b, d.link, "Bo")
			bos.See("#last", `{"on":true}`)
			consent(bo, bos)
			bos.Click("#off", "")
			app.See("#last", `{"on":false}`)
			d.wantLamp(false)

			d.wantAudit(`Ada: lamp switch {"on":true}`, `Bo: lamp switch {"on":false}`)
			log := d.ReadFile("harness.log")
			if turns := strings.Count(log, `"session/prompt"`); turns != 1 || !strings.Contains(log, `\"capabilityId\":\"lamp\"`) {
				t.Errorf("the Harness had %d turns, and was to be told of the lamp:\n%s", turns, log)
			}
		})
	}
}

func TestThePageFollowsRolesAndRegistrations(t *testing.T) {
	testenv.Program(t, "node", "apt-get install nodejs")
	d := newDesk(t)
	vi, app := way{}.open(start(t), d.invite(room.Viewer), "Vi")
	app.Click("#on", "")
	app.See("#out", `#1 "unauthorized"`)
	vi.See(".app-status", "A viewer can only watch")

	people := d.owner.State().Participants
	id := people[slices.IndexFunc(people, func(p room.Participant) bool { return p.Name == "Vi" })].ID
	d.owner.Send(roomtest.Frame{Type: room.FrameSetRole, TargetParticipantID: id, Role: room.Collaborator})
	vi.Wait("a lane", `() => sent.includes("ack")`)
	consent(vi, app)

	// Each capability is allowed by itself.
	d.WriteFile("flags.json", `{"dark": false}`)
	d.register("node", "flags.mjs", "--arg", "flags.json", "--name", "flags", "--resident", "Wren")
	clicks := 2
	until := func(button, what string, done func(heard string) bool) {
		testenv.Eventually(t, what, func() bool {
			clicks++
			app.Click(button, "")
			testenv.Eventually(t, "an answer", func() bool {
				if vi.Count("#consent", "Feature flags") > 0 {
					allow(vi)
					vi.Gone("#consent")
				}
				for _, card := range d.owner.State().Approvals {
					d.owner.Decide(card, room.AllowAlways)
				}
				return app.Count("#out", fmt.Sprintf("#%d ", clicks)) > 0
			})
			return done(app.See("#out", ""))
		})
	}
	until("#flag", "the flag to be set", func(heard string) bool { return strings.Contains(heard, `{"name":"dark","on":true}`) })
	d.OK("capability", "adapter", "remove")
	until("#look", "the lamp to be gone", func(heard string) bool { return strings.Contains(heard, "unavailable") })
	d.wantAudit(`Vi: flags set {"name":"dark","on":true}`)
}

// The App here goes round the click gate of its bridge, as any App can.
func TestAnAppCannotCallWithoutAClickInIt(t *testing.T) {
	d := newDesk(t)
	const eager = `say [[free4chat:task-output generated-app]]<html><head><title>Panel</title></head><body><p id="out"></p><script>` +
		`addEventListener("message", ({data: {appInstanceId, bundleRevision}, ports: [port]}) => { let n = 0;` +
		`port.addEventListener("message", ({data}) => { if (data.type === "capability_result") out.append(JSON.stringify(data.result), "#" + ++n) });` +
		`setInterval(() => { focus(); port.postMessage({type: "capabilityRequest", appInstanceId, bundleRevision, requestId: "r" + Math.random(),` +
		`capabilityId: "lamp", operation: "observe"}, {includeUserActivation: n % 2 === 0}) }, 100) })` +
		`</script></body></html>[[/free4chat:task-output]]`
	d.owner.SayInTask(d.app.TaskRequestID, eager)
	d.owner.Wait("the new App", func(s room.State) bool { return s.GeneratedApps[d.app.AppInstanceID].BundleRevision == 2 })

	// Opening it is a click, but on the page around it.
	_, app := dataChannel.open(start(t), d.link, "Ada")
	if heard := app.See("#out", "#10"); strings.Count(heard, "#") != strings.Count(heard, `"unauthorized"`) {
		t.Errorf("the App heard %s", heard)
	}
}

// BenchmarkClick reports the time from the start of a click's handler to the
// result in the App, with the audit record's write and the Adapter's own time.
// After a click Chromium holds a frame's messages until it next paints, so each
// way is also measured with that turned off.
func BenchmarkClick(b *testing.B) {
	for _, w := range []way{dataChannel, noMedia} {
		b.Run(w.name+"/stock", func(b *testing.B) { w.timeClicks(b, start(b)) })
		b.Run(w.name+"/unheld", func(b *testing.B) {
			w.timeClicks(b, browsertest.Start(b, append(browsertest.Devices(), "disable-features=DeferRendererTasksAfterInput")...))
		})
	}
}

func (w way) timeClicks(b *testing.B, browser *browsertest.Browser) {
	d := newDesk(b, w.flags...)
	page, app := w.open(browser, d.link, "Ada")
	consent(page, app)
	d.switchOnce(app)
	before := browsertest.Eval[int](app, `() => (window.quiet = true, took.length)`)
	const clicks = 40
	for n := before; b.Loop(); {
		for range clicks {
			n++
			app.Click("#on", "")
			time.Sleep(50 * time.Millisecond) // or looking for the result would hold it up
			app.See("#out", fmt.Sprintf(`#%d {"on":true}`, n))
		}
	}
	took := browsertest.Eval[[]float64](app, `before => took.slice(before)`, before)
	slices.Sort(took)
	b.ReportMetric(took[0], "min-ms")
	b.ReportMetric(took[len(took)/2], "median-ms")
	b.ReportMetric(0, "ns/op")
}

func TestAnAppStillWorksAfterUpIsStartedAgain(t *testing.T) {
	d, b := newDesk(t), start(t)
	before := d.owner.Wait("the turn to end", func(s room.State) bool { return s.Tasks[0].TurnSequence == 0 }).Tasks[0].State
	if said := d.up.Interrupt().Stderr; strings.Contains(said, "cut off") || strings.Contains(said, "Queued") {
		t.Errorf("a delivered App counts as under way:\n%s", said)
	}
	d.Up(d.flags...)

	ada, app := dataChannel.open(b, d.link, "Ada")
	consent(ada, app)
	d.switchOnce(app)
	d.owner.WaitTask(d.app.TaskRequestID, before)
}
