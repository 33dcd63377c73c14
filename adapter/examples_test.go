package adapter

import (
	"os/exec"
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

func TestTheGuidesAdapterIsShownWholeAndWorks(t *testing.T) {
	g := newRig(t)
	source := g.read("../docs/examples/lamp.py")
	if !strings.Contains(g.read("../docs/dev/adapters.md"), source) {
		t.Error("docs/dev/adapters.md does not show lamp.py")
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
	const before = "\ufeff{\r\n\t" + `"café": "\"newPaymentMethod\": false }", "id":1098765432109876543, "7": 1.0, "old": {"newPaymentMethod": false},` +
		"\"latin\": \"\xe9\",\r\n\t" + `"newPaymentMethod" : false, "database": "private"}`
	g.write("flags.json", before)
	try := g.example("node", "flags.mjs", "flags.json")
	try("set", `{"name":"newPaymentMethod","on":true}`, `{"flags":[{"name":"newPaymentMethod","on":true}],"more":false}`)
	try("set", `{"name":"database","on":true}`, "invalid capability arguments")
	if got, want := g.read(filepath.Join(g.dir, "flags.json")), strings.Replace(before, " : false", " : true", 1); got != want {
		t.Errorf("the file is %q, want %q", got, want)
	}
}

// The daemon would never send one, but whoever copies an example may add an action.
func TestEachExampleRefusesAnActionThatItLacks(t *testing.T) {
	for script, interpreter := range map[string]string{"lamp.py": "python3", "service.py": "python3", "flags.mjs": "node"} {
		run := exec.CommandContext(t.Context(), testenv.Program(t, interpreter, "apt-get install python3 nodejs"), "../docs/examples/"+script, "unused")
		run.Stdin = strings.NewReader(`{"protocolVersion":1,"id":"1","method":"invoke","action":"explode","args":{"on":true}}` + "\n")
		if out, err := run.CombinedOutput(); err != nil || !strings.Contains(string(out), `"unsupported_action"`) {
			t.Errorf("%s: %v: %s", script, err, out)
		}
	}
}
