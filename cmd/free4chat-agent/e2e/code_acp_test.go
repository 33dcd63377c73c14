package e2e_test

import (
	"context"
	"io"
	"log/slog"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"testing"

	acp "github.com/coder/acp-go-sdk"

	"free4chat-agent/cmd/free4chat-agent/e2e/rig"
	"free4chat-agent/harness/model/scripted"
	"free4chat-agent/internal/proc"
	"free4chat-agent/internal/testenv"
)

// silentEditor is an ACP client that is never asked anything.
type silentEditor struct{ acp.Client }

func (silentEditor) SessionUpdate(context.Context, acp.SessionNotification) error { return nil }

func TestCodeACPEndsItsCommandWhenItIsStoppedOrItsClientDies(t *testing.T) {
	for name, end := range map[string]func(agent *exec.Cmd, stdin, stdout io.Closer){
		"SIGTERM":     func(agent *exec.Cmd, _, _ io.Closer) { _ = agent.Process.Signal(syscall.SIGTERM) },
		"dead client": func(_ *exec.Cmd, stdin, stdout io.Closer) { stdout.Close(); stdin.Close() },
	} {
		t.Run(name, func(t *testing.T) {
			must := func(err error) {
				t.Helper()
				if err != nil {
					t.Fatal(err)
				}
			}
			m := rig.New(t)
			m.UseModel(scripted.Handler(func(scripted.Request) scripted.Reply {
				return scripted.Call("execute_command", map[string]any{"argv": []string{"/bin/sh", "-c", "sleep 600 & echo $! > pid; wait"}})
			}))
			agent := m.Command("code", "acp")
			stdin, err := agent.StdinPipe()
			must(err)
			stdout, err := agent.StdoutPipe()
			must(err)
			must(agent.Start())
			conn := acp.NewClientSideConnection(silentEditor{}, stdin, stdout)
			conn.SetLogger(slog.New(slog.DiscardHandler))
			_, err = conn.Initialize(t.Context(), acp.InitializeRequest{ProtocolVersion: acp.ProtocolVersionNumber})
			must(err)
			session, err := conn.NewSession(t.Context(), acp.NewSessionRequest{Cwd: m.Project, McpServers: []acp.McpServer{}})
			must(err)
			_, err = conn.SetSessionMode(t.Context(), acp.SetSessionModeRequest{SessionId: session.SessionId, ModeId: "auto"})
			must(err)
			go conn.Prompt(t.Context(), acp.PromptRequest{ //nolint:errcheck // the agent ends under it
				SessionId: session.SessionId, Prompt: []acp.ContentBlock{acp.TextBlock("run the server")},
			})

			var pid int
			testenv.Eventually(t, "the command to start", func() bool {
				data, _ := os.ReadFile(filepath.Join(m.Project, "pid"))
				pid, _ = strconv.Atoi(strings.TrimSpace(string(data)))
				return pid > 0
			})
			end(agent, stdin, stdout)
			must(agent.Wait())
			if proc.Alive(pid) {
				t.Error("the command's child outlived the agent")
			}
		})
	}
}
