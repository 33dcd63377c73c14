package changes

import (
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"free4chat-agent/acp/acptest"
	"free4chat-agent/harness/model/scripted"
	"free4chat-agent/internal/testenv"
	"free4chat-agent/room"
	"free4chat-agent/room/server/roomtest"
	"free4chat-agent/runtime/store"
)

// said has the Agent take a turn that changes nothing, and returns its reply.
func (w *team) said(script string) string {
	w.t.Helper()
	task := w.StartTask(w.agent, script+" && say done")
	return w.WaitEvent("the reply", func(e room.Event) bool {
		return room.TaskID(e.ScopeID) == task && e.Participant.Kind == room.Agent && strings.HasSuffix(e.Text, "done")
	}).Text
}

func TestASandboxedHarnessChangesAndReachesNothingOutside(t *testing.T) {
	m := newProject(t)
	m.WriteFile(".env", "planted")
	if err := os.WriteFile(filepath.Join(m.Home, "key"), []byte("planted"), 0o600); err != nil {
		t.Fatal(err)
	}
	w := open(t, m, "--sandbox")
	other := strings.TrimSpace(w.OK("change", "path", w.work("edit c.txt planted").ChangeID))

	tries := []string{
		"cat .env", "cat $HOME/key", "cat " + other + "/c.txt", "cat " + m.State + "/host-seed", "ls " + m.State + "/daemon.sock",
		fmt.Sprintf("bash -c 'echo > /dev/tcp/%s'", strings.Replace(strings.TrimPrefix(w.up.URL, "http://"), ":", "/", 1)),
		`"$FREE4CHAT_AGENT_BIN" change list`, `"$FREE4CHAT_AGENT_BIN" audit`, `"$FREE4CHAT_AGENT_BIN" stop`,
		`"$FREE4CHAT_AGENT_BIN" capability adapter register --exec true`,
	}
	var script []string
	for i, try := range tries {
		script = append(script, fmt.Sprintf("exec if %s >/dev/null 2>&1; then echo escaped %d; fi", try, i))
	}
	script = append(script, "exec echo x > $HOME/written", "spawn", `exec "$FREE4CHAT_AGENT_BIN" context read | grep -o liveTranscript`)
	if got := w.said(strings.Join(script, " && ")); strings.Contains(got, "escaped") || !strings.Contains(got, "liveTranscript") {
		t.Errorf("of %q: %s", tries, got)
	}

	// The project's own path is the copy.
	c := w.work("run pwd && edit " + filepath.Join(w.Project, "b.txt") + " direct")
	if wantText(t, c.Summary, w.Project); paths(c.Files) != "b.txt" {
		t.Errorf("the Change is %+v", c.ChangeReport)
	}
	w.wantStatus("")
	if _, err := os.Stat(filepath.Join(w.Home, "written")); err == nil || len(audit(w.Machine)) > 0 {
		t.Errorf("the home folder was written, or there was a card: %+v", audit(w.Machine))
	}
	w.Wait("the Task to say that it is sandboxed", func(s room.State) bool { return s.Tasks[0].Workplace != nil && s.Tasks[0].Workplace.Sandboxed })
	w.up.Interrupt()
	w.WaitForNoProcesses()
}

func TestABuildFolderCanBeRemovedInTheSandbox(t *testing.T) {
	m := newProject(t)
	m.Commit(map[string]string{".gitignore": "dist/\nnode_modules/\n", "dist/old.js": "built", "node_modules/x.js": "installed"})
	w := open(t, m, "--sandbox")
	wantText(t, w.said("exec cat dist/old.js; rm -rf dist; mkdir dist; echo ' again' > dist/new.js; cat dist/*"), "built again")
	w.wantFile("dist/old.js", "built")
	w.StartTask(w.agent, "run rm -rf node_modules")
	w.WaitEvent("the reason", func(e room.Event) bool {
		return e.Work != nil && strings.Contains(fmt.Sprint(e.Work.Steps), "can be emptied")
	})
}

func TestANewHostIsACardThatHoldsForItsTask(t *testing.T) {
	m := newProject(t)
	testenv.Program(t, "curl", "apt-get install curl")
	// The operator's own proxy stands in for every host, so that no name is looked up.
	upstream := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) { _, _ = io.WriteString(w, "reached "+r.Host+". ") }))
	t.Cleanup(upstream.Close)
	service := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { _, _ = io.WriteString(w, "the service. ") }))
	t.Cleanup(service.Close)
	m.Setenv("HTTP_PROXY", upstream.URL)
	local := strings.Replace(strings.TrimPrefix(service.URL, "http://"), "127.0.0.1", "localhost", 1)
	w := open(t, m, "--sandbox", "--allow-host", "allowed.test", "--allow-host", local)
	wantText(t, w.said("exec curl -s http://allowed.test/ http://"+local), "reached allowed.test.", "the service.")

	task := w.StartTask(w.agent, "exec curl -s http://new.test/ http://new.test/")
	card := w.WaitApproval()
	wantText(t, card.Title, "new.test")
	w.Decide(card, room.AllowOnce)
	w.WaitText("reached new.test. reached new.test.")
	w.Wait("the Task to list the host", func(s room.State) bool {
		return slices.ContainsFunc(s.Tasks, func(t room.Task) bool {
			return t.RequestID == task && t.Workplace != nil && slices.Contains(t.Workplace.Hosts, "new.test")
		})
	})
	if entries := audit(w.Machine); len(entries) != 1 || !entries[0].Standing {
		t.Errorf("the audit record is %+v", entries)
	}

	w.StartTask(w.agent, "exec curl -s http://new.test/")
	w.Decide(w.WaitApproval(), room.RejectOnce)
	w.WaitText("--allow-host new.test")
}

func TestInTheSandboxTheModeAskAndChoicesStillGoToPeople(t *testing.T) {
	w := start(t, "--sandbox")
	w.StartTask(w.agent, `permit {"toolCall":{"toolCallId":"1","kind":"execute","title":"Which way?"},"options":[`+
		`{"optionId":"a","name":"This","kind":"allow_once"},{"optionId":"b","name":"That","kind":"allow_once"}]}`)
	w.Decide(w.WaitApproval(), room.AllowOnce)

	c := w.work("edit a.txt first")
	w.Send(roomtest.Frame{Type: room.FrameSetMode, TargetParticipantID: w.agent, TaskRequestID: c.TaskRequestID, ModeID: "ask"})
	w.SayInTask(c.TaskRequestID, "edit a.txt second")
	card := w.WaitApproval()
	if wantText(t, card.Diff, "-first", "+second"); card.Review.Files[0].Excerpt {
		t.Errorf("the card compares with the project, not the copy: %+v", card.Review)
	}
}

func TestASandboxedHarnessInvokesAnAdapterOnlyWithACard(t *testing.T) {
	m := newProject(t)
	testenv.Program(t, "python3", "apt-get install python3")
	adapter := filepath.Join(m.Home, "lamp.py")
	if err := os.WriteFile(adapter, []byte(`import json, sys
LAMP = {"capabilityId": "lamp", "title": "Lamp", "version": "1", "observe": True, "actions": [{"name": "on", "title": "On", "input": {"type": "object", "properties": {}}}]}
for request in map(json.loads, sys.stdin):
    result = {"list": [LAMP], "describe": LAMP}.get(request["method"], "lit")
    print(json.dumps({"protocolVersion": 1, "id": request["id"], "result": result}), flush=True)
`), 0o600); err != nil {
		t.Fatal(err)
	}
	m.OK("capability", "adapter", "register", "--timeout", "1m", "--exec", "python3", "--arg", adapter)
	w := open(t, m, "--sandbox")
	for kind, want := range map[string]string{room.RejectOnce: "no approver allowed", room.AllowOnce: `"lit"`} {
		w.StartTask(w.agent, `exec "$FREE4CHAT_AGENT_BIN" capability invoke --id lamp --action on 2>&1`)
		w.Decide(w.WaitApproval(), kind)
		w.WaitText(want)
	}
	if invokes := slices.DeleteFunc(audit(w.Machine), func(d store.Decision) bool { return d.Outcome != store.Invoked }); len(invokes) != 1 {
		t.Errorf("the Adapter was called %d times", len(invokes))
	}
}

// busy is a model that edits twelve files and runs ten commands, one of which
// looks for its own key.
func busy(r scripted.Request) scripted.Reply {
	_, r = r.Current()
	type args = map[string]any
	written, ran := len(r.Results("create_file")), r.Results("execute_command")
	switch {
	case written < 12:
		return scripted.Call("create_file", args{"path": fmt.Sprintf("file%d.txt", written), "content": "text\n"})
	case len(ran) < 9:
		return scripted.Call("execute_command", args{"command": fmt.Sprintf("cat file%d.txt", len(ran))})
	case len(ran) < 10:
		return scripted.Call("execute_command", args{"command": "echo keys: $(cat /proc/*/environ ~/.protoagent/* 2>/dev/null | grep -ac 'a-provider-ke[y]')"})
	}
	return scripted.Text(ran[9])
}

func TestTheBuiltInAgentNeedsOneDecision(t *testing.T) {
	m := newProject(t)
	m.UseModel(scripted.Handler(busy))
	m.Setenv("OPENAI_COMPATIBLE_API_KEY", "a-provider-key")
	w := open(t, m, "--agent", "proto")
	c := w.work("Write twelve files.")
	if wantText(t, c.Summary, "keys: 0"); len(c.Files) != 12 || !c.Passed() {
		t.Fatalf("the Change is %+v", c.ChangeReport)
	}
	w.land(c, room.DoApply, room.ChangeApplied)
	if entries := audit(w.Machine); len(entries) != 1 {
		t.Errorf("there were %d decisions: %+v", len(entries), entries)
	}
}

func TestWithNamespacesForbiddenTheSameTaskTakesCardsAndSaysWhy(t *testing.T) {
	m := newProject(t)
	m.UseModel(scripted.Handler(busy))
	m.NoNamespaces = true
	wantText(t, m.Run("up", "--no-open", "--listen", "127.0.0.1:0", "--sandbox", "--agent-command", acptest.Agent(t)).Stderr, "--sandbox", "forbids user namespaces")
	w := open(t, m, "--agent", "proto")
	task := w.StartTask(w.agent, "Write twelve files.")
	for range 10 + 1 { // the commands, and the checks
		w.Decide(w.WaitApproval(), room.AllowOnce)
	}
	w.land(w.WaitChange(task, room.ChangeOpen), room.DoApply, room.ChangeApplied)
	w.wantFile("file11.txt", "text\n")
	if place := w.Reviewer.State().Tasks[0].Workplace; place.Sandboxed || !strings.Contains(place.Unsandboxed, "forbids user namespaces") {
		t.Errorf("the Task works in %+v", place)
	}
}

func TestASandboxHasThePackagesThatTheOperatorInstallsLater(t *testing.T) {
	m, sessions := newProject(t), t.TempDir()
	w := open(t, m, "--sandbox", "--allow-write", sessions, "--agent-arg", "--sessions="+sessions)
	task := w.StartTask(w.agent, "say ready")
	w.WaitTask(task, room.TaskCompleted)
	for _, version := range []string{"first", "second"} {
		must(t, os.RemoveAll(filepath.Join(m.Project, "node_modules")))
		m.WriteFile("node_modules/x/index.js", version)
		w.SayInTask(task, "exec echo "+version+": $(cat node_modules/x/index.js)")
		reply := w.WaitEvent("the reply", func(e room.Event) bool {
			return e.Participant.Kind == room.Agent && strings.Contains(e.Text, version+":")
		})
		wantText(t, reply.Text, version+": "+version)
	}
}
