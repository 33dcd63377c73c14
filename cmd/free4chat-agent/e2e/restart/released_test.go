package restart_test

import (
	"encoding/json"
	"errors"
	"maps"
	"net"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"free4chat-agent/acp/acptest"
	"free4chat-agent/cmd/free4chat-agent/e2e/rig"
	"free4chat-agent/room"
	"free4chat-agent/room/server/roomtest"
	"free4chat-agent/runtime/store"
)

// The files of testdata/released were written by the build of commit fb89c65.
// Its daemon was killed with one Task done, one at a card and one queued.
func TestTheStateOfTheReleasedBuildOpensWhole(t *testing.T) {
	t.Parallel()
	m := rig.New(t)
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
	relocate(t, statePath, map[string]any{
		"endpoint": served.MCPURL, "project": m.Project,
		"agentCommand": acptest.Agent(t), "agentArgs": []string{"--sessions=" + m.Home + "/sessions"},
	})
	m.OK("status") // starts the daemon, which seats the Agent again

	bo := roomtest.Join(t, served.URL+strings.TrimSpace(string(link)), "Bo")
	tasks := bo.State().Tasks
	if done := bo.WaitTask(tasks[2].RequestID, room.TaskCompleted); done.Holder.ID != tasks[0].Holder.ID {
		t.Errorf("the queued Task was done by %+v", done.Holder)
	}
	bo.WaitTask(tasks[1].RequestID, room.TaskInterrupted)
	bo.SayInTask(tasks[0].RequestID, "say earlier: && history")
	bo.WaitEvent("the old conversation", func(e room.Event) bool {
		return e.Participant.Kind == room.Agent && strings.Contains(e.Text, "edit done.txt yes")
	})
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
