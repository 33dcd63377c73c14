// Package cli tests every command through the built binary.
package cli

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/rogpeppe/go-internal/testscript"

	"free4chat-agent/acp/acptest"
	"free4chat-agent/cmd/free4chat-agent/e2e/rig"
	"free4chat-agent/internal/proc"
	"free4chat-agent/internal/testenv"
	"free4chat-agent/room"
	"free4chat-agent/room/server/roomtest"
	"free4chat-agent/runtime/daemon"
	"free4chat-agent/runtime/resident"
)

// The scripts in testdata/local need no Room.
func TestCommandsWithoutARoom(t *testing.T) {
	t.Parallel()
	runScripts(t, "local", func(*rig.Machine) {})
}

// The scripts in testdata/room find a Room server at $FREE4CHAT_MCP_URL.
func TestCommandsInARoom(t *testing.T) {
	inBothProfiles(t, func(t *testing.T, profile []string) {
		runScripts(t, "room", func(m *rig.Machine) { m.Serve(profile...) })
	})
}

// runScripts gives each script a machine of its own, and these commands:
//
//	exits CODE ARGS...   run free4chat-agent, which must exit with CODE
//	pick NAME PATH       set $NAME to the value at a dotted path in the JSON just printed
//	fill FILE BYTES      make a file of that size
func runScripts(t *testing.T, folder string, prepare func(*rig.Machine)) {
	scripts, err := filepath.Glob(filepath.Join("testdata", folder, "*.txtar"))
	if err != nil || len(scripts) == 0 {
		t.Fatalf("no scripts in %s: %v", folder, err)
	}
	for _, script := range scripts {
		t.Run(strings.TrimSuffix(filepath.Base(script), ".txtar"), func(t *testing.T) {
			t.Parallel()
			m := rig.New(t)
			prepare(m)
			m.Setenv("AGENT", acptest.Agent(t))
			m.Setenv("BIN", m.Binary)
			m.Setenv("DEAD", rig.DeadURL(t))
			testscript.Run(t, testscript.Params{
				Files: []string{script},
				Setup: func(env *testscript.Env) error {
					env.Vars = append(env.Vars, m.Env()...)
					return nil
				},
				Cmds: map[string]func(*testscript.TestScript, bool, []string){"exits": exits, "pick": pick, "fill": fill},
			})
		})
	}
}

func exits(ts *testscript.TestScript, _ bool, args []string) {
	got := "0"
	if err := ts.Exec(ts.Getenv("BIN"), args[1:]...); err != nil {
		got = strings.TrimPrefix(err.Error(), "exit status ")
	}
	if got != args[0] {
		ts.Fatalf("exit %s, want %s", got, args[0])
	}
	if stderr := ts.ReadFile("stderr"); got == "1" && strings.Count(stderr, "\n") != 1 {
		ts.Fatalf("a failure must print one line, not %q", stderr)
	}
}

func pick(ts *testscript.TestScript, _ bool, args []string) {
	var value any
	ts.Check(json.Unmarshal([]byte(ts.ReadFile("stdout")), &value))
	for key := range strings.SplitSeq(args[1], ".") {
		if list, ok := value.([]any); ok && len(list) > 0 {
			value = list[0]
		}
		object, _ := value.(map[string]any)
		if value = object[key]; value == nil {
			ts.Fatalf("the output has no %s", args[1])
		}
	}
	ts.Setenv(args[0], fmt.Sprint(value))
}

func fill(ts *testscript.TestScript, _ bool, args []string) {
	var size int
	_, err := fmt.Sscan(args[1], &size)
	ts.Check(err)
	ts.Check(os.WriteFile(ts.MkAbs(args[0]), []byte(strings.Repeat("x", size)), 0o644))
}

// inBothProfiles runs test with the flags of "room serve" for our own rules,
// and for the hosted service's.
func inBothProfiles(t *testing.T, test func(t *testing.T, profile []string)) {
	t.Parallel()
	for name, profile := range map[string][]string{"ours": nil, "strict": {"--strict"}} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			test(t, profile)
		})
	}
}

// agent is what "create" and "join" print.
type agent struct {
	resident.Status
	Invite room.Invite
}

// create seats the scripted agent in a new Room, with a Human beside it.
func create(t *testing.T, m *rig.Machine, flags ...string) (agent, *roomtest.Human) {
	t.Helper()
	if !slices.Contains(flags, "--agent-command") {
		flags = append(flags, "--agent-command", acptest.Agent(t))
	}
	var a agent
	m.JSON(&a, append([]string{"create", "--name", "Wren"}, flags...)...)
	return a, roomtest.Join(t, a.Invite.RoomURL, "Ada")
}

// settled waits until the machine's one resident is in the given state.
func settled(t *testing.T, m *rig.Machine, want resident.State) daemon.Status {
	t.Helper()
	var all []daemon.Status
	testenv.Eventually(t, "the Agent to be "+string(want), func() bool {
		all = nil
		m.JSON(&all, "status")
		return len(all) == 1 && all[0].State == want
	})
	return all[0]
}

// signalDaemon signals the machine's daemon, and waits for it to end.
func findDaemon(t *testing.T, m *rig.Machine) (pid int) {
	t.Helper()
	for pid, command := range m.Processes() {
		if strings.HasPrefix(command, "free4chat-agent daemon") {
			return pid
		}
	}
	t.Fatalf("no daemon among %v", m.Processes())
	return 0
}

func signalDaemon(t *testing.T, m *rig.Machine, signal syscall.Signal) {
	t.Helper()
	pid := findDaemon(t, m)
	if err := syscall.Kill(pid, signal); err != nil {
		t.Fatal(err)
	}
	testenv.Eventually(t, "the daemon to end", func() bool { return !proc.Alive(pid) })
}

// numberAfter returns the number that follows label in text.
func numberAfter(t *testing.T, text, label string) (n int) {
	t.Helper()
	_, rest, _ := strings.Cut(text, label)
	if _, err := fmt.Sscanf(rest, "%d", &n); err != nil {
		t.Fatalf("no number after %q in %q", label, text)
	}
	return n
}

func wantText(t *testing.T, text string, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if !strings.Contains(text, part) {
			t.Errorf("%q is missing from:\n%s", part, text)
		}
	}
}

// stateFiles returns the content of every small file in the state directory.
func stateFiles(t *testing.T, m *rig.Machine) string {
	t.Helper()
	var all strings.Builder
	err := filepath.Walk(m.State, func(path string, info os.FileInfo, err error) error {
		if err == nil && info.Mode().IsRegular() && info.Size() < 8<<20 {
			data, _ := os.ReadFile(path) // it may just have gone
			all.Write(data)
		}
		return err
	})
	if err != nil {
		t.Fatal(err)
	}
	return all.String()
}

// reply waits for an Agent's message that holds part, and returns its text.
func reply(h *roomtest.Human, part string) string {
	return h.WaitEvent("an Agent to say "+part, func(e room.Event) bool {
		return e.Participant.Kind == room.Agent && strings.Contains(e.Text, part)
	}).Text
}
