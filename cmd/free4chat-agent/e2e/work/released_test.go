package work_test

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"strings"
	"testing"

	acp "github.com/coder/acp-go-sdk"

	"free4chat-agent/cmd/free4chat-agent/e2e/rig"
	"free4chat-agent/harness/model/scripted"
)

// testdata/released is what the first release left of two "code run" prompts in
// /tmp/released/project. The first edited README.md and created NEWS.md.
const (
	releasedProject = "/tmp/released/project"
	releasedSession = "3e65ad1d-35aa-47e1-8de3-7fda9766330e"
)

// upgraded returns a machine with that data, moved to its own project's path.
func upgraded(t *testing.T) *rig.Machine {
	t.Helper()
	m := rig.New(t)
	config := filepath.Join(m.Home, ".protoagent")
	errs := []error{os.CopyFS(m.Project, os.DirFS("testdata/released/project")), os.CopyFS(config, os.DirFS("testdata/released/protoagent"))}
	key := func(project string) string { return fmt.Sprintf("%.12x", sha256.Sum256([]byte(project))) }
	for _, dir := range []string{"recovery", "indexes"} {
		errs = append(errs, os.Rename(filepath.Join(config, dir, key(releasedProject)), filepath.Join(config, dir, key(m.Project))))
	}
	for _, name := range []string{"config.json", "sessions/" + releasedSession + ".jsonl"} {
		file := filepath.Join(config, name)
		data, err := os.ReadFile(file)
		errs = append(errs, err, os.WriteFile(file, []byte(strings.ReplaceAll(string(data), releasedProject, m.Project)), 0o600))
	}
	if err := errors.Join(errs...); err != nil {
		t.Fatal(err)
	}
	return m
}

func TestDataOfTheFirstReleaseOpensWhole(t *testing.T) {
	t.Parallel()
	m, model := upgraded(t), newPlayer(t)
	m.UseModel(scripted.Handler(model.script))
	m.Setenv("PROTOAGENT_MODEL", "") // the config names it

	for command, wants := range map[string][]string{
		"sessions":    {"Greeting Grace"},
		"diff":        {"Hello, world.", "Hello, Grace.", "We greet Grace."},
		"checkpoints": {"README.md", "NEWS.md"},
		"trace":       {"replied with 16 characters"},
		"last":        {"It is for Grace."},
	} {
		shown := m.OK("code", command)
		for _, want := range wants {
			if !strings.Contains(shown, want) {
				t.Errorf("code %s does not show %q:\n%s", command, want, shown)
			}
		}
	}

	// With nobody to ask, only the saved mode lets this edit through.
	model.codeRun(m, "Greet Ada too.", func() {
		heard := model.hear()
		for _, earlier := range []string{"add NEWS.md", "The README now greets Grace", "Who is it for?", "It is for Grace."} {
			if !heard.Mentions(earlier) {
				t.Errorf("the model does not remember %q", earlier)
			}
		}
		if heard.Offers("tester") {
			t.Error("Tester was turned off, and is offered")
		}
		model.call("read_file", args{"path": "README.md"})
		model.call("edit_file", args{"path": "README.md", "old": "Grace", "new": "Grace and Ada"})
		model.say("Done.")
	})

	prompt := openInEditor(t, m, releasedSession)
	for _, want := range []struct {
		greeting string
		news     bool
	}{{"Grace", true}, {"Grace", false}, {"world", false}} {
		prompt("/undo")
		_, err := os.Stat(filepath.Join(m.Project, "NEWS.md"))
		if readme := m.ReadFile("README.md"); readme != "# Greeter\n\nHello, "+want.greeting+".\n" || (err == nil) != want.news {
			t.Fatalf("after an undo, want %+v; README.md is %q, and of NEWS.md: %v", want, readme, err)
		}
	}
}

// editor is an ACP client whose user allows everything.
type editor struct{ acp.Client }

func (editor) SessionUpdate(context.Context, acp.SessionNotification) error { return nil }

func (editor) RequestPermission(context.Context, acp.RequestPermissionRequest) (acp.RequestPermissionResponse, error) {
	return acp.RequestPermissionResponse{Outcome: acp.NewRequestPermissionOutcomeSelected("allow_once")}, nil
}

// openInEditor loads a session over ACP, and returns a way to prompt it.
func openInEditor(t *testing.T, m *rig.Machine, session acp.SessionId) (prompt func(string)) {
	t.Helper()
	must := func(_ any, err error) {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
	}
	agent := m.Command("code", "acp")
	stdin, inErr := agent.StdinPipe()
	stdout, outErr := agent.StdoutPipe()
	must(nil, errors.Join(inErr, outErr, agent.Start()))
	t.Cleanup(func() { must(nil, errors.Join(stdin.Close(), agent.Wait())) })
	conn := acp.NewClientSideConnection(editor{}, stdin, stdout)
	conn.SetLogger(slog.New(slog.DiscardHandler))
	must(conn.Initialize(t.Context(), acp.InitializeRequest{ProtocolVersion: acp.ProtocolVersionNumber}))
	must(conn.LoadSession(t.Context(), acp.LoadSessionRequest{SessionId: session, Cwd: m.Project, McpServers: []acp.McpServer{}}))
	return func(text string) {
		must(conn.Prompt(t.Context(), acp.PromptRequest{SessionId: session, Prompt: []acp.ContentBlock{acp.TextBlock(text)}}))
	}
}
