// Package kill ends real processes, and breaks real links, in the middle of
// Tasks. Each round has a machine of its own, and its number seeds its timing.
package kill

import (
	"flag"
	"fmt"
	"io"
	"math/rand/v2"
	"net"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"

	"free4chat-agent/cmd/free4chat-agent/e2e/rig"
	"free4chat-agent/internal/proc"
	"free4chat-agent/internal/testenv"
	"free4chat-agent/room"
	"free4chat-agent/room/server/roomtest"
	"free4chat-agent/runtime/daemon"
)

var rounds = flag.Int("rounds", 0, "how many rounds to run; by default, one of each kind")

var kinds = []struct {
	name   string
	strict bool
	play   func(*round)
}{
	{"daemon", false, duringTasks((*round).killDaemon)},
	{"daemon-strict", true, duringTasks((*round).killDaemon)},
	{"harness", false, duringTasks((*round).killHarness)},
	{"adapter", false, duringTasks((*round).killAdapter)},
	{"server", false, duringTasks((*round).killServer)},
	{"dropped-link", true, duringTasks(func(r *round) { r.link.drop() })},
	{"silent-link", false, duringTasks(func(r *round) { r.link.hush() })},
	{"harness-in-edit", false, duringEdit((*round).killHarness)},
	{"daemon-in-edit", false, duringEdit((*round).killDaemon)},
	{"daemon-in-copy", false, inACopy(work.duringTurn)},
	{"daemon-in-checks", false, inACopy(work.duringChecks)},
	{"daemon-in-apply", false, inACopy(work.duringApply)},
	{"daemon-in-commit", false, inACopy(work.duringCommit)},
	{"daemon-in-revert", false, inACopy(work.duringRevert)},
}

func TestRounds(t *testing.T) {
	for n := range max(*rounds, len(kinds)) {
		kind := kinds[n%len(kinds)]
		t.Run(fmt.Sprint(n, "-", kind.name), func(t *testing.T) {
			t.Parallel()
			link := newRelay(t) // it outlasts the machine
			r := &round{Machine: rig.New(t), t: t, link: link, strict: kind.strict, dice: rand.New(rand.NewPCG(uint64(n), 0))}
			r.serve()
			kind.play(r)
		})
	}
}

// round is a Room server, and a machine that reaches it through a relay.
type round struct {
	*rig.Machine
	t      *testing.T
	strict bool
	dice   *rand.Rand

	server *rig.Served
	link   *relay
	ada    *roomtest.Human
}

func (r *round) serve() {
	profile := []string{"--data", filepath.Join(r.Home, "rooms.db")}
	if r.strict {
		profile = []string{"--strict"}
	}
	r.server = r.Serve(append(profile, "--no-rate-limits", "--no-media")...)
	address := strings.TrimPrefix(r.server.URL, "http://")
	r.link.target.Store(&address)
	r.Setenv("FREE4CHAT_MCP_URL", r.link.url+room.PathMCP)
}

// seat makes a Room with an Agent and Ada in it.
func (r *round) seat(launch ...string) {
	var created struct{ Invite room.Invite }
	r.JSON(&created, append([]string{"create", "--name", "Wren", "--project", "."}, launch...)...)
	r.ada = roomtest.Join(r.t, room.Link{Origin: r.server.URL, RoomID: created.Invite.RoomID}.String(), "Ada")
	r.t.Cleanup(func() {
		if r.t.Failed() {
			r.t.Logf("the Room has:\n%s", roomtest.Describe(r.ada.State()))
		}
	})
}

// agent returns the id of the Agent, once it is connected. It starts the daemon
// if that is not running.
func (r *round) agent() (id string) {
	testenv.Eventually(r.t, "the Agent to be connected", func() bool {
		var all []daemon.Status
		if r.JSON(&all, "status"); len(all) != 1 {
			r.t.Fatalf("the daemon has %+v", all)
		}
		id = all[0].ParticipantID
		return slices.ContainsFunc(r.ada.State().Agents, func(a room.AgentState) bool { return a.ParticipantID == id })
	})
	return id
}

// find returns the machine's processes whose command line has any of the parts.
func (r *round) find(parts ...string) (pids []int) {
	for pid, command := range r.Processes() {
		if slices.ContainsFunc(parts, func(part string) bool { return strings.Contains(command, part) }) {
			pids = append(pids, pid)
		}
	}
	return pids
}

func (r *round) kill(pids ...int) {
	if len(pids) == 0 {
		r.t.Fatalf("nothing to kill among %v", r.Processes())
	}
	for _, pid := range pids {
		_ = syscall.Kill(pid, syscall.SIGKILL) // a fork on its way to exec may be gone
	}
	r.awaitEnd(pids)
}

func (r *round) awaitEnd(pids []int) {
	testenv.Eventually(r.t, fmt.Sprint("the end of the processes ", pids), func() bool { return !slices.ContainsFunc(pids, proc.Alive) })
}

// The command lines of the processes, and of the detached child of each.
const (
	daemonCommand                 = "free4chat-agent daemon"
	scriptedCommand, harnessChild = "scripted-agent", "sleep 600"
	builtInCommand                = "code acp"
	adapterCommand, adapterChild  = "tally.py", "sleep 601"
)

func (r *round) killDaemon() {
	orphans := r.find(scriptedCommand, harnessChild, builtInCommand, adapterCommand, adapterChild)
	r.kill(r.find(daemonCommand)...)
	r.agent()
	r.awaitEnd(orphans)
}

func (r *round) killHarness() {
	orphans := r.find(harnessChild)
	r.kill(r.find(scriptedCommand, builtInCommand)...)
	r.awaitEnd(orphans)
}

func (r *round) killAdapter() {
	orphans := r.find(adapterChild)
	r.kill(r.find(adapterCommand)...)
	r.awaitEnd(orphans)
}

func (r *round) killServer() {
	r.kill(r.server.Pid())
	r.serve()
}

// relay passes connections on to a server.
type relay struct {
	url    string
	target atomic.Pointer[string]

	mu    sync.Mutex
	wires []*wire
}

func newRelay(t *testing.T) *relay {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	r := &relay{url: "http://" + listener.Addr().String()}
	t.Cleanup(func() {
		listener.Close()
		r.drop()
	})
	go func() {
		for near, err := listener.Accept(); err == nil; near, err = listener.Accept() {
			r.connect(near)
		}
	}()
	return r
}

type wire struct {
	near, far net.Conn
	silent    atomic.Bool
}

func (r *relay) connect(near net.Conn) {
	far, err := net.Dial("tcp", *r.target.Load())
	if err != nil {
		near.Close()
		return
	}
	w := &wire{near: near, far: far}
	r.mu.Lock()
	r.wires = append(r.wires, w)
	r.mu.Unlock()
	go w.carry(near, far)
	go w.carry(far, near)
}

func (w *wire) carry(from, to net.Conn) {
	buffer := make([]byte, 32<<10)
	for n, err := from.Read(buffer); err == nil && !w.silent.Load(); n, err = from.Read(buffer) {
		_, _ = to.Write(buffer[:n]) // the other direction notices a close
	}
	if _, _ = io.Copy(io.Discard, from); !w.silent.Load() {
		to.Close()
	}
}

func (r *relay) each(do func(*wire)) {
	r.mu.Lock()
	defer r.mu.Unlock()
	for _, w := range r.wires {
		do(w)
	}
}

// drop closes the present connections.
func (r *relay) drop() {
	r.each(func(w *wire) {
		w.near.Close()
		w.far.Close()
	})
}

// hush has the present connections swallow everything, without closing.
func (r *relay) hush() { r.each(func(w *wire) { w.silent.Store(true) }) }
