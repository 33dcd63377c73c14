// Package changes tests copies, Changes and the sandbox through the built binary.
package changes

import (
	"slices"
	"strings"
	"testing"

	"free4chat-agent/acp/acptest"
	"free4chat-agent/cmd/free4chat-agent/e2e/rig"
	"free4chat-agent/room"
	"free4chat-agent/room/server/roomtest"
	"free4chat-agent/runtime/daemon"
	"free4chat-agent/runtime/store"
)

// The project's one check fails while any file says BROKEN, or while two say TAKEN.
const check = `echo checked
! grep -l BROKEN *.txt && [ "$(cat *.txt | grep -c TAKEN)" -lt 2 ]
`

// team is a git project, an Agent that works on it, and Ada, who owns its Room.
type team struct {
	*rig.Machine
	roomtest.Reviewer
	t     *testing.T
	up    *rig.Served
	agent string
}

func newProject(t *testing.T) *rig.Machine {
	t.Parallel()
	m := rig.New(t)
	m.Commit(map[string]string{
		"a.txt": "one\ntwo\nthree\n", "b.txt": "bee\n", ".gitignore": ".env\nnode_modules/\n", "check.sh": check,
		".protoagent/project.json": `{"checks":[{"id":"lint","argv":["sh","check.sh"]}]}`,
	})
	return m
}

// start brings the scripted agent into a new project. Only its checks are in the
// sandbox, unless the flags say otherwise.
func start(t *testing.T, flags ...string) *team { return open(t, newProject(t), flags...) }

func open(t *testing.T, m *rig.Machine, flags ...string) *team {
	if !slices.Contains(flags, "--agent") && !slices.Contains(flags, "--agent-dir") {
		flags = append([]string{"--agent-command", acptest.Agent(t)}, flags...)
	}
	up := m.Up(flags...)
	return &team{Machine: m, Reviewer: roomtest.Join(t, up.OwnerURL, "Ada").Review(), t: t, up: up, agent: up.ParticipantID}
}

// work has the Agent do a Task, and returns its Change once that waits.
func (w *team) work(script string) room.Change {
	w.t.Helper()
	return w.WaitChange(w.StartTask(w.agent, script), room.ChangeOpen)
}

// land chooses an action, and waits for the state that is to follow.
func (w *team) land(c room.Change, action room.ChangeAction, want room.ChangeState) room.Change {
	w.t.Helper()
	w.Choose(c, action)
	return w.WaitFor("the Change to be "+string(want), func(now room.Change) bool {
		return now.ChangeID == c.ChangeID && now.State == want && now.Busy == "" && now.Pending == nil
	})
}

func (w *team) noted(c room.Change, part string) room.Change {
	w.t.Helper()
	return w.WaitFor("a note with "+part, func(now room.Change) bool { return now.ChangeID == c.ChangeID && strings.Contains(now.Note, part) })
}

func (w *team) revised(c room.Change) room.Change {
	w.t.Helper()
	return w.WaitFor("the next revision", func(now room.Change) bool {
		return now.ChangeID == c.ChangeID && now.Revision == c.Revision+1 && now.State == room.ChangeOpen
	})
}

func (w *team) outcome(taskID string, want room.Outcome, state room.TaskState) room.Task {
	w.t.Helper()
	is := func(t room.Task) bool { return t.RequestID == taskID && t.Outcome == want && t.State == state }
	s := w.Wait("the outcome "+string(want), func(s room.State) bool { return slices.ContainsFunc(s.Tasks, is) })
	return s.Tasks[slices.IndexFunc(s.Tasks, is)]
}

func (w *team) wantFile(name, want string) {
	w.t.Helper()
	if got := w.ReadFile(name); got != want {
		w.t.Fatalf("%s holds %q, want %q", name, got, want)
	}
}

func (w *team) wantStatus(want string) {
	w.t.Helper()
	if got := w.Git("status", "--short"); got != want {
		w.t.Fatalf("git status is %q, want %q", got, want)
	}
}

func listed(m *rig.Machine) (all []daemon.Change) {
	m.JSON(&all, "change", "list", "--json")
	return all
}

func audit(m *rig.Machine) (entries []store.Decision) {
	m.JSON(&entries, "audit", "--json")
	return entries
}

func paths(files []room.ChangeFile) string {
	var all []string
	for _, f := range files {
		all = append(all, f.Path)
	}
	return strings.Join(all, " ")
}

func wantText(t *testing.T, text string, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if !strings.Contains(text, part) {
			t.Errorf("%q is not in:\n%s", part, text)
		}
	}
}
