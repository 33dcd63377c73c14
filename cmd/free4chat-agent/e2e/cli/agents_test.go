package cli

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"free4chat-agent/acp/acptest"
	"free4chat-agent/cmd/free4chat-agent/e2e/rig"
	"free4chat-agent/harness/model/scripted"
	"free4chat-agent/internal/testenv"
)

// withAgents returns a machine whose PATH has only git and these programs.
func withAgents(t *testing.T, scripts map[string]string) *rig.Machine {
	t.Parallel()
	m, bin := rig.New(t), t.TempDir()
	scripts["git"] = "exec " + testenv.Program(t, "git", "apt-get install git") + ` "$@"`
	for name, script := range scripts {
		if err := os.WriteFile(filepath.Join(bin, name), []byte("#!/bin/sh\n"+script+"\n"), 0o755); err != nil {
			t.Fatal(err)
		}
	}
	m.Setenv("PATH", bin)
	return m
}

func TestWithNoModelUpOffersTheAgentsThatCouldStart(t *testing.T) {
	m := withAgents(t, map[string]string{"goose": "", "codex": "", "claude": "", "node": "echo v20.1.0"})
	said := m.Up().Interrupt().Stderr
	if !strings.Contains(said, "up --agent codex") || !strings.Contains(said, "up --agent goose") || strings.Count(said, "free4chat-agent up --agent") != 2 {
		t.Errorf("with a Node.js too old for Claude, it said:\n%s", said)
	}
	m.UseModel(scripted.Handler(func(scripted.Request) scripted.Reply { return scripted.Text("Hello.") }))
	if said := m.Up().Interrupt().Stderr; strings.Contains(said, "--agent goose") {
		t.Errorf("with a model, it said:\n%s", said)
	}
}

func TestAnUntestedAgentIsMarkedAndLeftOutsideTheSandbox(t *testing.T) {
	m := withAgents(t, map[string]string{"cursor-agent": "exec " + acptest.Agent(t) + ` --auth '[{"id":"cursor_login"}]'`})
	m.Commit(nil)
	if report := m.OK("doctor"); !strings.Contains(report, "cursor: ready | native | trusted-room\n    Untested") || strings.Count(report, "Untested") != 1 {
		t.Errorf("doctor said:\n%s", report)
	}
	said := m.Up("--agent", "cursor").Interrupt().Stderr
	if !strings.Contains(said, "Cursor is untested") || !strings.Contains(said, "takes work only from") {
		t.Errorf("it said:\n%s", said)
	}
}
