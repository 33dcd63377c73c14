package restart_test

import (
	"encoding/json"
	"errors"
	"maps"
	"net"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"testing"

	"free4chat-agent/acp/acptest"
	"free4chat-agent/cmd/free4chat-agent/e2e/rig"
	"free4chat-agent/room"
	"free4chat-agent/room/server/roomtest"
	"free4chat-agent/runtime/review/keeper"
	"free4chat-agent/runtime/store"
)

// The files of testdata/released were written by the build of commit fb89c65. Its
// daemon was killed with a message of Room chat answered, one Task done, one at a
// card and one queued. upgrade starts today's on them, with a launch that may
// have further fields, and brings in Bo, who is a collaborator.
func upgrade(t *testing.T, m *rig.Machine, launch map[string]any) (bo *roomtest.Human) {
	t.Helper()
	statePath := filepath.Join(m.State, store.FileName)
	m.Restore("testdata/released/state.db.gz", statePath)
	m.Restore("testdata/released/host-seed.gz", filepath.Join(m.State, "host-seed"))
	m.Restore("testdata/released/rooms.db.gz", dataFile(m))
	link, err := os.ReadFile("testdata/released/link.txt")
	if err := errors.Join(err, os.CopyFS(filepath.Join(m.Home, "sessions"), os.DirFS("testdata/released/sessions"))); err != nil {
		t.Fatal(err)
	}

	var audit []store.Decision
	if m.JSON(&audit, "audit", "--json"); len(audit) != 1 || audit[0].Who != "Ada" || !strings.Contains(audit[0].What, "done.txt") {
		t.Errorf("the audit record is %+v", audit)
	}
	served := m.Serve("--data", dataFile(m), "--listen", freeAddress(t))
	fields := map[string]any{
		"endpoint": served.MCPURL, "project": m.Project,
		"agentCommand": acptest.Agent(t), "agentArgs": []string{"--sessions=" + m.Home + "/sessions"},
	}
	maps.Copy(fields, launch)
	relocate(t, statePath, fields)
	m.OK("status") // starts the daemon, which seats the Agent again

	bo = roomtest.Join(t, served.URL+strings.TrimSpace(string(link)), "Bo")
	tasks := bo.State().Tasks
	if done := bo.WaitTask(tasks[2].RequestID, room.TaskCompleted); done.Holder.ID != tasks[0].Holder.ID {
		t.Errorf("the queued Task was done by %+v", done.Holder)
	}
	bo.WaitTask(tasks[1].RequestID, room.TaskInterrupted)
	return bo
}

func hears(bo *roomtest.Human, text string) {
	bo.WaitEvent("the Agent to say "+text, func(e room.Event) bool {
		return e.Participant.Kind == room.Agent && strings.Contains(e.Text, text)
	})
}

func TestTheStateOfTheReleasedBuildOpensWhole(t *testing.T) {
	t.Parallel()
	bo := upgrade(t, rig.New(t), nil)
	bo.SayInTask(bo.State().Tasks[0].RequestID, "history")
	hears(bo, "history: edit done.txt yes")
	bo.Say("history", bo.WaitAgent().ID)
	hears(bo, "history: say plums")
}

func TestInAGitProjectAReleasedTaskGoesOnInPlaceAndRoomChatInACopy(t *testing.T) {
	t.Parallel()
	m := rig.New(t)
	m.Commit(map[string]string{"done.txt": "yes"})
	bo := upgrade(t, m, nil)
	tasks := bo.State().Tasks
	bo.SayInTask(tasks[0].RequestID, "exec touch finished.txt && history")
	hears(bo, "history: edit done.txt yes")
	bo.SayInTask(tasks[1].RequestID, "exec touch interrupted.txt && say gone on")
	hears(bo, "gone on")

	bo.Say("exec touch chat.txt && history", bo.WaitAgent().ID)
	hears(bo, "history: say plums")
	if c := bo.Review().WaitChange("", room.ChangeOpen); len(c.Files) != 1 || c.Files[0].Path != "chat.txt" || len(bo.State().Changes) != 1 {
		t.Errorf("the Changes are %+v", bo.State().Changes)
	}
	if status := m.Git("status", "--short"); status != "?? finished.txt\n?? interrupted.txt" {
		t.Errorf("git status is %q", status)
	}
}

func TestAReleasedTaskIsOutsideTheSandboxAndSoTakesNoUnaskedWorkFromACollaborator(t *testing.T) {
	if runtime.GOOS != "linux" {
		t.Skip("only Linux has a sandbox")
	}
	t.Parallel()
	m := rig.New(t)
	m.Commit(map[string]string{"done.txt": "yes"})
	bo := upgrade(t, m, map[string]any{"mode": "auto", "copies": keeper.Options{Sandbox: true}})
	tasks := bo.State().Tasks
	bo.SayInTask(tasks[0].RequestID, "edit done.txt no")
	hears(bo, "--trust-collaborators")

	// The Task that had not begun is like a new one.
	bo.SayInTask(tasks[2].RequestID, "edit done.txt no")
	bo.Review().WaitChange(tasks[2].RequestID, room.ChangeOpen)
	if status := m.Git("status", "--short"); status != "" {
		t.Errorf("git status is %q", status)
	}
}

func freeAddress(t *testing.T) string {
	t.Helper()
	l, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	defer l.Close()
	return l.Addr().String()
}

// relocate gives the one resident of a state file this test's paths and port.
// All else stays as it was written.
func relocate(t *testing.T, path string, fields map[string]any) {
	t.Helper()
	db, err := store.Open(path)
	if err != nil {
		t.Fatal(err)
	}
	defer db.Close()
	saved, err := db.Residents()
	if err != nil || len(saved) != 1 {
		t.Fatalf("the residents are %v, %v", saved, err)
	}
	var launch map[string]any
	err = json.Unmarshal(saved[0].Launch, &launch)
	maps.Copy(launch, fields)
	data, _ := json.Marshal(launch)
	if err := errors.Join(err, db.Put(saved[0].ID, data)); err != nil {
		t.Fatal(err)
	}
}
