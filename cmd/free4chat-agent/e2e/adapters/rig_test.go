// Package adapters tests the way from a click in an App to an Adapter, through
// the built binary.
package adapters

import (
	"os"
	"strings"
	"testing"

	"free4chat-agent/acp/acptest"
	"free4chat-agent/cmd/free4chat-agent/e2e/rig"
	"free4chat-agent/internal/testenv"
	"free4chat-agent/room"
	"free4chat-agent/room/server/roomtest"
	"free4chat-agent/runtime/store"
)

// panel is a Task that has the scripted agent publish a control panel. The
// App numbers what it hears, so that a test can tell one answer from the last.
const panel = `say Here it is. [[free4chat:task-output generated-app]]<html><head><title>Panel</title></head><body>` +
	`<button id="on">On</button> <button id="off">Off</button> <button id="look">Look</button> ` +
	`<button id="flag">Flag</button> <button id="wrong">Wrong</button><select id="pick"><option>Off<option>On</select><div id="toggle" role="switch">Toggle</div>` +
	`<p id="out"></p><p id="last"></p><script>` +
	`const {capabilities: c, shared, events} = free4chat; let n = 0; window.took = [];` +
	`const show = async (began, call) => { const r = await call; took.push(performance.now() - began);` +
	`out.textContent = "#" + ++n + " " + JSON.stringify(r.ok ? r.result : r.error); if (r.ok) { if (!window.quiet) shared.set(r.result) } };` +
	`on.onclick = () => show(performance.now(), c.invoke("lamp", "switch", {on: true}));` +
	`off.onclick = () => show(performance.now(), c.invoke("lamp", "switch", {on: false}));` +
	`look.onclick = () => show(performance.now(), c.observe("lamp"));` +
	`flag.onclick = () => show(performance.now(), c.invoke("flags", "set", {name: "dark", on: true}));` +
	`wrong.onclick = () => show(performance.now(), c.invoke("lamp", "switch", {on: "yes"}));` +
	`pick.onchange = on.onclick; toggle.onclick = off.onclick; window.unprompted = () => look.onclick();` +
	`events.onSharedChange(state => last.textContent = JSON.stringify(state));` +
	`</script></body></html>[[/free4chat:task-output]]`

// desk is a machine with the lamp of the guide, whose Agent has published the panel.
type desk struct {
	*rig.Machine
	tb      testing.TB
	up      *rig.Served // nil in a hosted Room
	flags   []string    // of up
	link    string      // the owner's, if the Room has one
	owner   *roomtest.Human
	agentID string
	app     room.Publication
}

// newDesk starts a Room with these flags of "up", or with --strict a hosted one.
func newDesk(tb testing.TB, flags ...string) *desk {
	testenv.Program(tb, "python3", "apt-get install python3")
	d := &desk{Machine: rig.New(tb), tb: tb}
	d.register("python3", "lamp.py")
	agent := []string{"--agent-command", acptest.Agent(tb), "--agent-arg", "--log=" + d.Project + "/harness.log", "--name", "Wren"}
	if len(flags) == 1 && flags[0] == "--strict" {
		d.Serve("--strict", "--no-rate-limits")
		var created struct{ Invite room.Invite }
		d.JSON(&created, append([]string{"create"}, agent...)...)
		d.link = created.Invite.RoomURL
	} else {
		d.flags = append(agent, flags...)
		d.up = d.Up(d.flags...)
		d.link = d.up.OwnerURL
	}
	d.owner = roomtest.Join(tb, d.link, "Olga")
	d.agentID = d.owner.WaitAgent().ID
	d.owner.StartTask(d.agentID, panel)
	for _, app := range d.owner.Wait("the App", func(s room.State) bool { return len(s.GeneratedApps) > 0 }).GeneratedApps {
		d.app = app
	}
	return d
}

// register registers an Adapter of docs/examples.
func (d *desk) register(interpreter, script string, flags ...string) {
	source, err := os.ReadFile("../../../../docs/examples/" + script)
	if err != nil {
		d.tb.Fatal(err)
	}
	d.WriteFile(script, string(source))
	d.OK(append([]string{"capability", "adapter", "register", "--timeout", "1m", "--exec", interpreter, "--arg", script}, flags...)...)
}

func (d *desk) invite(role room.Role) string {
	return d.owner.Send(roomtest.Frame{Type: room.FrameInviteCreate, Role: role}).Invite.URL
}

func (d *desk) wantLamp(on bool) {
	d.tb.Helper()
	var got struct{ State struct{ On bool } }
	if d.JSON(&got, "capability", "observe", "--id", "lamp"); got.State.On != on {
		d.tb.Fatalf("the lamp is on: %t, want %t", got.State.On, on)
	}
}

// granted repeats an invoke until it has worked, once. The first try must fail,
// and bring a card, which the owner allows.
func (d *desk) granted(invoke func() (ok bool)) {
	d.tb.Helper()
	if invoke() {
		d.tb.Fatal("an invoke worked before any card")
	}
	d.owner.Decide(d.owner.WaitApproval(), room.AllowAlways)
	testenv.Eventually(d.tb, "the grant", invoke)
}

// wantAudit wants exactly these invokes, each as "who: what".
func (d *desk) wantAudit(want ...string) {
	d.tb.Helper()
	var entries []store.Decision
	d.JSON(&entries, "audit", "--json")
	var got []string
	for _, e := range entries {
		if e.Standing {
			continue // a grant
		}
		if got = append(got, e.Who+": "+e.What); e.Outcome != store.Invoked || e.TaskID != d.app.TaskRequestID {
			d.tb.Errorf("the entry is %+v", e)
		}
	}
	if strings.Join(got, "\n") != strings.Join(want, "\n") {
		d.tb.Errorf("the audit record has %q, want %q", got, want)
	}
}
