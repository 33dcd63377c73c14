package rig

import (
	"os/exec"
	"strings"
)

// Git runs git in the project, as its operator, and returns what it printed.
func (m *Machine) Git(args ...string) string {
	m.tb.Helper()
	cmd := exec.Command("git", args...)
	cmd.Dir, cmd.Env = m.Project, m.Env()
	out, err := cmd.CombinedOutput()
	if err != nil {
		m.tb.Fatalf("git %q: %v\n%s", args, err, out)
	}
	return strings.TrimRight(string(out), "\n")
}

// Commit writes files to the project and commits all that is there. The first
// call makes it a repository, on the branch main.
func (m *Machine) Commit(files map[string]string) {
	m.tb.Helper()
	for name, content := range files {
		m.WriteFile(name, content)
	}
	m.Git("init", "--initial-branch=main")
	m.Git("config", "user.name", "Operator")
	m.Git("config", "user.email", "operator@example.invalid")
	m.Git("add", "--all")
	m.Git("commit", "--allow-empty", "--message=Work so far")
}
