package rig

import (
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strconv"
	"strings"
	"syscall"
	"time"

	"free4chat-agent/internal/testenv"
)

// Processes returns the command line of each live process that descends from
// the machine's commands, by pid. It knows them by their inherited HOME, and so
// does not rely on the bookkeeping that it is there to check.
func (m *Machine) Processes() map[int]string {
	found := map[int]string{}
	mark := "HOME=" + m.Home
	if runtime.GOOS != "linux" {
		table, err := exec.Command("ps", "-axEww", "-o", "pid=,command=").Output()
		m.must(err)
		for line := range strings.Lines(string(table)) {
			id, command, _ := strings.Cut(strings.TrimSpace(line), " ")
			if pid, err := strconv.Atoi(id); err == nil && strings.Contains(command, mark) {
				found[pid] = command
			}
		}
		return found
	}
	dirs, _ := filepath.Glob("/proc/[0-9]*")
	for _, dir := range dirs {
		// A process may end at any point in here; it then reads as empty.
		if env, _ := os.ReadFile(dir + "/environ"); strings.Contains(string(env), mark+"\x00") {
			pid, _ := strconv.Atoi(filepath.Base(dir))
			command, _ := os.ReadFile(dir + "/cmdline")
			found[pid] = strings.TrimSpace(strings.ReplaceAll(string(command), "\x00", " "))
		}
	}
	return found
}

// WaitForNoProcesses fails the test unless every process of the machine ends.
func (m *Machine) WaitForNoProcesses() {
	m.tb.Helper()
	deadline := time.Now().Add(testenv.Patience / 3)
	testenv.Eventually(m.tb, "processes to end", func() bool {
		return len(m.Processes()) == 0 || time.Now().After(deadline)
	})
	for pid, command := range m.Processes() {
		m.tb.Errorf("process %d survived: %s", pid, command)
		_ = syscall.Kill(pid, syscall.SIGKILL)
	}
}
