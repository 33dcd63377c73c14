package agentdir_test

import (
	"fmt"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"free4chat-agent/cmd/free4chat-agent/e2e/rig"
	"free4chat-agent/harness/model/scripted"
	"free4chat-agent/internal/testenv"
	"free4chat-agent/room"
	"free4chat-agent/room/server/roomtest"
)

func TestExampleWorksAsWrittenAndThroughALinkNamedRuntime(t *testing.T) {
	m := newDirectory(t, obedient, "")
	m.OK("agentdir", "init", "books")
	if r := m.Run("agentdir", "init", "books"); r.Code != 1 || !strings.Contains(r.Stderr, "not empty") {
		t.Errorf("a second init: %+v", r)
	}
	link := filepath.Join(m.Home, "runtime")
	if err := os.Symlink(m.Binary, link); err != nil {
		t.Fatal(err)
	}
	binary := m.Binary
	m.Binary = link
	r := m.Run("prompt", "--root", "books", "--model", "local/scripted", `use find_book {"args":["flatland"]}`)
	m.Binary = binary
	if want := "Flatland,Edwin A. Abbott,mathematics,C1\n"; r.Code != 0 || strings.TrimSpace(r.Stdout)+"\n" != want {
		t.Errorf("%+v, want the output %q", r, want)
	}
	wantAll(t, r.Stderr, "tools: 4\n", `[tool.call] find_book: {"args":["flatland"]}`, `[tool.result] find_book: Flatland`)
}

func TestBadSetUpGetsOneLineWithTheNextStep(t *testing.T) {
	m := newDirectory(t, obedient, "")
	m.WriteFile("broken/etc/agent.yaml", "name: a\ntools: jq\n")
	m.WriteFile("damaged/var/lib/memory.bolt", "not a database")
	m.WriteFile("spare/etc/agent.yaml", "model: local/x")
	taken := strings.TrimPrefix(serve(t, m).url, "http://")
	for line, want := range map[string]string{
		"agentdir serve --root nowhere":                     "agentdir init",
		"agentdir serve --root broken":                      "agent.yaml: line 2",
		"up --no-open --agent-dir broken":                   "agent.yaml: line 2",
		"agentdir prompt hi --model qwen3":                  "PROVIDER/NAME",
		"agentdir prompt hi --model anthropic/x":            "ANTHROPIC_API_KEY",
		"agentdir prompt hi --max-tokens 0":                 "--max-tokens must be",
		"agentdir prompt hi":                                "in use by another process; stop",
		"agentdir prompt hi --root damaged --model local/x": "move it aside",
		"agentdir acp --root spare --allow-tool rm":         `there is no tool "rm"`,
		"agentdir serve --root spare --addr " + taken:       "choose another --addr",
	} {
		if r := m.Run(strings.Fields(line)...); r.Code != 1 || strings.Count(r.Stderr, "\n") != 1 || !strings.Contains(r.Stderr, want) {
			t.Errorf("%s: %+v, want %q", line, r, want)
		}
	}
}

func TestInARoomEachToolCallIsACardUnlessAllowed(t *testing.T) {
	m := newDirectory(t, obedient, "capabilities: [note_list, job_submit]")
	server := m.Serve()
	keys := roomtest.Create(t, server.URL)
	wantAll(t, m.OK("room", "join", keys.OwnerURL, "--agent-dir", ".", "--allow-tool", "note_list,job_submit"), "helper", "without asking: note_list, job_submit")
	ada := roomtest.Join(t, keys.OwnerURL, "Ada")
	agent := ada.WaitAgent().ID

	task := ada.StartTask(agent, "use note_list {}\n"+`use sh {"args":["-c","cat > made; echo wrote-it"],"stdin":"from stdin"}`)
	card := ada.WaitApproval()
	if card.Command != "/bin/sh -c 'cat > made; echo wrote-it'" || !strings.Contains(card.Review.Input, "from stdin") || exists(m, "made") {
		t.Errorf("card = %+v, with %+v", card, card.Review)
	}
	ada.Decide(card, room.AllowOnce)
	ada.WaitTask(task, room.TaskCompleted)
	wantAll(t, ada.WaitText("wrote-it").Text, "| Key |")
	if got := m.ReadFile("made"); got != "from stdin" {
		t.Errorf("the file holds %q", got)
	}

	ada.SayInTask(task, `use job_submit {"bin":"sh","args":["-c","touch refused"]}`)
	ada.Decide(ada.WaitApproval(), room.RejectOnce)
	ada.WaitText("Run sh in the background")
	if exists(m, "refused") {
		t.Error("a rejected job ran")
	}

	ada.StartTask(agent, "a fresh start")
	if reply := ada.WaitText("a fresh start").Text; reply != "a fresh start" {
		t.Errorf("the second Task's model heard %q", reply)
	}
}

func TestRoomReachesAnyProviderAndIsToldWhatIsMissingOrCutShort(t *testing.T) {
	m := rig.New(t)
	model := httptest.NewServer(scripted.Handler(func(r scripted.Request) scripted.Reply {
		reply := scripted.Text(fmt.Sprint("has the key: ", r.Header.Get("Authorization") == "Bearer dummy-acme-key"))
		reply.Truncated = true
		return reply
	}))
	t.Cleanup(model.Close)
	m.Setenv("ACME_API_BASE", model.URL+"/v1")
	m.Setenv("ACME_API_KEY", "dummy-acme-key")
	m.Setenv("CITY", "Oslo")
	m.WriteFile("etc/agent.yaml", "model: acme/big\nenvs: [CITY]")
	keys := roomtest.Create(t, m.Serve().URL)
	wantAll(t, m.OK("room", "join", keys.OwnerURL, "--agent-dir", "."), "--agent-env): CITY")

	ada := roomtest.Join(t, keys.OwnerURL, "Ada")
	ada.WaitTask(ada.StartTask(ada.WaitAgent().ID, "hello"), room.TaskFailed)
	ada.WaitText("has the key: true")
	ada.WaitEvent("the reason", func(e room.Event) bool { return e.Collab != nil && strings.Contains(e.Collab.Summary, "token") })
}

func TestTasksRunSideBySideAndAnInterruptEndsTheToolButNotTheHistory(t *testing.T) {
	m := newDirectory(t, obedient, "")
	ada := roomtest.Join(t, m.Up("--agent-dir", ".", "--allow-tool", "sh").OwnerURL, "Ada")
	agent := ada.WaitAgent().ID
	slow := ada.StartTask(agent, shell("sleep 600 & echo $! > pid; mv pid child; wait"))
	testenv.Eventually(t, "the tool to start", func() bool { return exists(m, "child") })
	ada.WaitTask(ada.StartTask(agent, "meanwhile"), room.TaskCompleted)

	ada.Interrupt(slow)
	ada.WaitTask(slow, room.TaskInterrupted)
	waitUntilEnded(t, m, "child")
	ada.SayInTask(slow, "what happened?")
	ada.WaitText("The call was interrupted")
}
