package adapter

import (
	"path/filepath"
	"strings"
	"testing"

	"free4chat-agent/internal/testenv"
)

// example checks and registers an Adapter of docs/examples, and returns a
// function that wants parts in the outcome of an action.
func (g *rig) example(interpreter, script string, args ...string) func(action, args string, parts ...string) {
	g.copy("../docs/examples/" + script)
	r := g.command(append([]string{interpreter, script}, args...)...)
	if report := Check(g.t.Context(), r); !report.OK {
		g.t.Fatalf("the report is %+v", report)
	}
	id := g.add(r).Capability.CapabilityID
	return func(action, args string, parts ...string) {
		g.t.Helper()
		result, err := g.invoke(g.t.Context(), id, action, args)
		if err != nil {
			result = err.Error()
		}
		wantText(g.t, result, parts...)
	}
}

func TestTheGuidesAdapterHasTenLinesAndWorks(t *testing.T) {
	g := newRig(t)
	source := g.read("../docs/examples/lamp.py")
	if strings.Count(source, "\n") != 10 || !strings.Contains(g.read("../docs/adapters.md"), source) {
		t.Error("docs/adapters.md does not show the ten lines of lamp.py")
	}
	g.example("python3", "lamp.py")("switch", `{"on":true}`, `"on": true`)
}

func TestTheServiceExampleRunsAProgram(t *testing.T) {
	g := newRig(t)
	try := g.example("python3", "service.py", `sh -c "echo listening; sleep 3600"`)
	try("start", "{}", `"running": true`, `"starts": 1`)
	testenv.Eventually(t, "its output", func() bool { return strings.Contains(g.Statuses()[0].Stderr, "listening") })
	try("start", "{}", `"starts": 1`)
	try("restart", "{}", `"running": true`, `"starts": 2`)
	try("stop", "{}", `"running": false`)

	g.example("python3", "service.py", "./missing")("start", "{}", "unavailable")
}

func TestTheFlagsExampleChangesOnlyFlags(t *testing.T) {
	g := newRig(t)
	testenv.Program(t, "node", "apt-get install nodejs")
	g.write("flags.json", "\ufeff"+`{"newPaymentMethod": false, "database": "private"}`)
	try := g.example("node", "flags.mjs", "flags.json")
	try("set", `{"name":"newPaymentMethod","on":true}`, `{"flags":[{"name":"newPaymentMethod","on":true}],"more":false}`)
	try("set", `{"name":"database","on":true}`, "invalid capability arguments")
	wantText(t, g.read(filepath.Join(g.dir, "flags.json")), `"newPaymentMethod": true`, `"database": "private"`)
}
