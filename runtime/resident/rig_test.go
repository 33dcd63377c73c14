package resident_test

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/google/uuid"
	"go.uber.org/goleak"

	"free4chat-agent/acp"
	"free4chat-agent/acp/acptest"
	"free4chat-agent/internal/testenv"
	"free4chat-agent/room"
	"free4chat-agent/room/client"
	"free4chat-agent/room/server"
	"free4chat-agent/room/server/roomtest"
	"free4chat-agent/runtime/resident"
	"free4chat-agent/runtime/store"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

// rig is a real Room server, a person in one of its Rooms, and a resident whose
// Harness is the scripted agent. The resident reaches the server through a relay.
type rig struct {
	*roomtest.Human
	t      testing.TB
	strict bool
	server *roomtest.Server
	relay  *relay
	keys   room.Keys
	dir    string // the project
	disk   *disk
	config resident.Config

	agent *resident.Resident
	id    string // the Agent's participant id
}

// profiles runs a story under our own rules and under the hosted ones.
func profiles(t *testing.T, story func(t *testing.T, g *rig)) {
	t.Parallel()
	roomtest.Profiles(t, func(t *testing.T, config server.Config) {
		t.Parallel()
		story(t, newRig(t, config))
	})
}

func ours(t *testing.T) *rig {
	t.Parallel()
	return newRig(t, server.Config{})
}

func hosted(t *testing.T) *rig {
	t.Parallel()
	return newRig(t, server.Config{Strict: true, NoRateLimits: true})
}

func newRig(t testing.TB, config server.Config) *rig {
	g := &rig{t: t, strict: config.Strict, server: roomtest.Start(t, config), dir: t.TempDir()}
	g.relay, g.keys = newRelay(t, g.server.URL), g.server.NewRoom()
	g.Human = roomtest.Join(t, room.Link{Origin: g.server.URL, RoomID: g.keys.RoomID, Key: g.keys.OwnerKey}.String(), "Ada")
	state, err := store.Open(filepath.Join(t.TempDir(), store.FileName))
	must(t, err)
	t.Cleanup(func() { _ = state.Close() })
	g.disk = &disk{Store: state}
	g.config = resident.Config{
		InstanceID: uuid.NewString(), Name: "Wren", HostSeed: "the seed of this machine", Store: g.disk,
		Endpoint: g.relay.URL, RoomID: g.keys.RoomID, Key: g.keys.OwnerKey, Workspace: filepath.Join(t.TempDir(), "workspace"),
		Harness: acp.Config{
			Launcher: acp.Custom(acptest.Agent(t), "--log", g.aside("received.jsonl")),
			Dir:      g.dir, Environ: []string{"PATH=" + os.Getenv("PATH")},
		},
	}
	return g
}

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func (g *rig) path(name string) string { return filepath.Join(g.dir, name) }

// aside returns a path for the Harness's own files, which are no part of the project.
func (g *rig) aside(name string) string { return filepath.Join(filepath.Dir(g.dir), name) }

// loadable gives the Harness sessions that can be listed and loaded.
func (g *rig) loadable() *rig {
	g.config.Harness.Launcher.Handoff = true
	return g.with("--sessions", g.aside("sessions"))
}

func (g *rig) with(args ...string) *rig {
	g.config.Harness.Launcher.Args = append(g.config.Harness.Launcher.Args, args...)
	return g
}

func (g *rig) start() *rig {
	g.t.Helper()
	g.agent, g.id = g.seat(g.config)
	return g
}

func (g *rig) seat(config resident.Config) (*resident.Resident, string) {
	g.t.Helper()
	agent, err := resident.Start(g.t.Context(), config)
	must(g.t, err)
	g.t.Cleanup(agent.Close)
	return agent, agent.Status().ParticipantID
}

// crash ends the resident with nothing more reaching the disk or the Room.
func (g *rig) crash() {
	g.disk.full.Store(true)
	g.relay.cut()
	g.agent.Close()
	g.disk.full.Store(false)
	g.relay.mend()
	g.config.Resume = true
}

// peer seats another Agent, which the test speaks for.
func (g *rig) peer() *client.Seat {
	c, err := client.New(g.server.Endpoint, nil)
	must(g.t, err)
	g.t.Cleanup(c.Close)
	seat, err := c.Join(g.t.Context(), room.JoinArgs{RoomID: g.keys.RoomID, Name: "Peer", InviteKey: g.keys.OwnerKey})
	must(g.t, err)
	return seat
}

func (g *rig) task(script string) string { return g.StartTask(g.id, script) }

// run gives the Agent a Task and waits for it to be completed.
func (g *rig) run(script string) string {
	g.t.Helper()
	id := g.task(script)
	g.WaitTask(id, room.TaskCompleted)
	return id
}

// ask says something in a Task, or in Room chat, and returns the Harness's answer.
func (g *rig) ask(taskID, script string) string {
	g.t.Helper()
	mark := "#" + uuid.NewString()
	g.Send(roomtest.Frame{Type: room.FrameChat, TaskRequestID: taskID, Targets: []string{g.id}, Text: script + " && say " + mark})
	text := g.WaitEvent("the answer to "+script, func(e room.Event) bool {
		return e.Participant.ID == g.id && strings.HasSuffix(e.Text, mark)
	}).Text
	return strings.TrimSpace(strings.TrimSuffix(text, mark))
}

// idle waits until the resident has nothing to do or to send.
func (g *rig) idle() {
	g.t.Helper()
	testenv.Eventually(g.t, "the resident to be idle", func() bool {
		e := g.agent.Diagnostics().Execution
		return e.ActiveLanes+len(e.QueuedScopes)+e.UnsentMessages == 0
	})
}

// stopped waits until a Task shows that it was interrupted, which a hosted Room
// shows as failed.
func (g *rig) stopped(taskID string) {
	g.t.Helper()
	if g.strict {
		g.WaitTask(taskID, room.TaskFailed)
	} else {
		g.WaitTask(taskID, room.TaskInterrupted)
	}
}

func (g *rig) waitTask(id, what string, ok func(room.Task) bool) room.Task {
	g.t.Helper()
	match := func(t room.Task) bool { return t.RequestID == id && ok(t) }
	tasks := g.Wait(what, func(s room.State) bool { return slices.ContainsFunc(s.Tasks, match) }).Tasks
	return tasks[slices.IndexFunc(tasks, match)]
}

// proceed lets a script go past "await go".
func (g *rig) proceed() { must(g.t, os.WriteFile(g.path("go"), nil, 0o600)) }

func (g *rig) exists(name string) bool {
	_, err := os.Stat(g.path(name))
	return err == nil
}

func (g *rig) reached(name string) {
	g.t.Helper()
	testenv.Eventually(g.t, "the Harness to create "+name, func() bool { return g.exists(name) })
}

// steps returns what the Agent has said of a Task's state.
func (g *rig) steps(taskID string) (kinds []string) {
	for _, e := range g.State().Events {
		if e.Collab != nil && e.Collab.RequestID == taskID && e.Participant.Name == "Wren" {
			kinds = append(kinds, string(e.Collab.Kind))
		}
	}
	return kinds
}

// count returns how many of the Agents' messages are exactly text.
func (g *rig) count(text string) (n int) {
	for _, e := range g.State().Events {
		if e.Participant.Kind == room.Agent && e.Text == text {
			n++
		}
	}
	return n
}

// message is what the Harness has received.
type message struct {
	Method string
	Params struct {
		SessionID string
		Prompt    []struct{ Type, Text string }
		Meta      struct {
			Free4chat struct {
				Text, Context, Scope, InstanceID, TaskRequestID string
				Author                                          room.Author
				Names                                           []string
				Attachments                                     []struct{ FileName, Text, Note string }
			}
		} `json:"_meta"`
	}
}

func (m message) text() string { return m.Params.Prompt[0].Text }

func (g *rig) received(method string) (all []message) {
	data, _ := os.ReadFile(g.aside("received.jsonl"))
	for line := range bytes.Lines(data) {
		var m message
		if json.Unmarshal(line, &m) == nil && m.Method == method {
			all = append(all, m)
		}
	}
	return all
}

func (g *rig) lastPrompt() message {
	all := g.received("session/prompt")
	return all[len(all)-1]
}

// requests returns what the Harness has been asked, in order.
func (g *rig) requests() (texts []string) {
	for _, m := range g.received("session/prompt") {
		request, _, _ := strings.Cut(m.Params.Meta.Free4chat.Text, " && say #")
		texts = append(texts, request)
	}
	return texts
}

func (g *rig) want(got []string, want ...string) {
	g.t.Helper()
	if !slices.Equal(got, want) {
		g.t.Errorf("got %q, want %q; the Room has:\n%s", got, want, roomtest.Describe(g.State()))
	}
}

func (g *rig) contains(text string, parts ...string) {
	g.t.Helper()
	for _, part := range parts {
		if !strings.Contains(text, part) {
			g.t.Errorf("%q is missing from:\n%.3000s", part, text)
		}
	}
}

func (g *rig) lacks(text string, parts ...string) {
	g.t.Helper()
	for _, part := range parts {
		if strings.Contains(text, part) {
			g.t.Errorf("%q must not be in:\n%.3000s", part, text)
		}
	}
}

// disk is a real store that counts its commits and can fill up.
type disk struct {
	*store.Store
	commits atomic.Int64
	full    atomic.Bool
}

func (d *disk) Commit(id string, change store.Change) error {
	if d.full.Load() {
		return errors.New("no space left on device")
	}
	d.commits.Add(1)
	return d.Store.Commit(id, change)
}

func ended(t testing.TB, agent *resident.Resident) error {
	t.Helper()
	ctx, cancel := context.WithTimeout(t.Context(), testenv.Patience)
	defer cancel()
	select {
	case <-agent.Done():
	case <-ctx.Done():
		t.Fatalf("the resident has not ended: %+v", agent.Status())
	}
	return agent.Err()
}
