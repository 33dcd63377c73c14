package e2e_test

import (
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"free4chat-agent/cmd/free4chat-agent/e2e/rig"
	"free4chat-agent/harness/model/scripted"
	"free4chat-agent/internal/proc"
	"free4chat-agent/internal/testenv"
)

func TestTheCommandOfAKilledTerminalEndsAtItsNextStart(t *testing.T) {
	t.Parallel()
	m := rig.New(t)
	m.UseModel(scripted.Handler(func(scripted.Request) scripted.Reply {
		return scripted.Call("execute_command", map[string]any{"argv": []string{"/bin/sh", "-c", "sleep 600 & echo $! > pid; wait"}})
	}))
	m.OK("code", "approvals", "auto")
	run := m.Start("code", "run", "wait a while")
	var sleeper int
	testenv.Eventually(t, "the command to be running and recorded", func() bool {
		data, _ := os.ReadFile(filepath.Join(m.Project, "pid"))
		sleeper, _ = strconv.Atoi(strings.TrimSpace(string(data)))
		records, _ := filepath.Glob(filepath.Join(m.Home, ".protoagent/processes/*.json"))
		return sleeper != 0 && len(records) == 1
	})

	if m.OK("code", "diff"); !proc.Alive(sleeper) {
		t.Fatal("a second terminal ended the command of one that is still running")
	}
	if err := syscall.Kill(run.Pid(), syscall.SIGKILL); err != nil {
		t.Fatal(err)
	}
	run.Wait()
	if m.OK("code", "diff"); proc.Alive(sleeper) {
		t.Error("the command outlived the next start")
	}
}
