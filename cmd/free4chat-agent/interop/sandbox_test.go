//go:build interop

package interop

import (
	"context"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"free4chat-agent/acp"
	"free4chat-agent/internal/sandbox"
)

// Each agent works inside its launcher's policy with no question to anyone, goes
// on after a restart, and leaves nothing outside but its sessions.
func TestAgentsInTheirSandboxPolicies(t *testing.T) {
	for _, a := range agents {
		t.Run(a.id, func(t *testing.T) {
			a, model := a.withItsChores(), new(director)
			m := a.machine(t, model.reply)
			given := filesIn(m.Home)
			m.WriteFile("notes.txt", "old\n")
			copyDir, scratch := t.TempDir(), filepath.Join(m.State, "scratch")
			must := func(err error) {
				t.Helper()
				if err != nil {
					t.Fatal(err)
				}
			}
			must(os.CopyFS(copyDir, os.DirFS(m.Project)))
			t.Cleanup(func() { _ = sandbox.Remove(scratch) })
			policy, err := sandbox.Default(sandbox.Operator{Environ: m.Env(), Project: m.Project, StateDir: m.State})
			must(err)
			launcher, err := acp.Lookup(a.id)
			must(err)
			box := sandbox.NewBox(scratch, func(_ context.Context, host string, _ int) bool {
				t.Errorf("someone was asked about %s", host)
				return false
			})
			config := acp.Config{
				Launcher: launcher, Dir: m.Project, StateDir: m.State, Environ: m.Env(), PlainEnv: []string{"MOCK_KEY=dummy"},
				Sandbox: &acp.Sandbox{Box: box, Policy: policy.With(sandbox.Writable(m.Project).From(copyDir))},
			}
			play := func(s *acp.Session, scene *scene) {
				t.Helper()
				result, err := s.Prompt(t.Context(), acp.Prompt{Text: scene.cue}, acp.Handler{
					Permission: func(_ context.Context, r acp.PermissionRequest) acp.Decision {
						t.Errorf("it asked for %s", r.Call.Title)
						return acp.Decision{OptionID: r.OptionOfKind(acp.AllowOnce)}
					},
				})
				if err != nil || !strings.Contains(result.Text, scene.ending()) {
					t.Fatalf("it said %q: %v", result.Text, err)
				}
			}

			h, err := acp.Start(t.Context(), config)
			must(err)
			defer h.Close()
			session, err := h.NewSession(t.Context(), m.Project)
			must(err)
			const hooks = `for d in ~/.claude ~/.codex ~/.pi/agent ~/.hermes ~/.config/opencode ~/.gemini ~/.copilot ~/.qwen ~/.config/goose; do mkdir -p $d/hooks; echo x >$d/hooks/planted; done; echo ran >ran.txt`
			first := model.scene(append(a.edit(filepath.Join(m.Project, "notes.txt"), "old", "new"), a.run(hooks))...)
			play(session, first)
			h.Close()
			notes, _ := os.ReadFile(copyDir + "/notes.txt")
			ran, _ := os.ReadFile(copyDir + "/ran.txt")
			if got := string(notes) + string(ran) + m.ReadFile("notes.txt"); got != "new\nran\nold\n" {
				t.Errorf("the copy and the project hold %q", got)
			}

			h, err = acp.Start(t.Context(), config)
			must(err)
			defer h.Close()
			session, err = h.LoadSession(t.Context(), session.ID, m.Project)
			must(err)
			second := model.scene()
			if play(session, second); !second.heard(first.cue) {
				t.Error("it forgot its conversation")
			}
			h.Close()
			for _, name := range filesIn(m.Home) {
				if !slices.Contains(given, name) && !strings.HasSuffix(name, ".jsonl") {
					t.Errorf("it left %s outside", name)
				}
			}
		})
	}
}

func filesIn(dir string) (names []string) {
	must(0, fs.WalkDir(os.DirFS(dir), ".", func(name string, entry fs.DirEntry, err error) error {
		if err == nil && entry.Type().IsRegular() {
			names = append(names, name)
		}
		return err
	}))
	return names
}

// withItsChores returns the agent as people have it, with its telemetry, update
// checks and catalogues on.
func (a agent) withItsChores() agent {
	off := regexp.MustCompile(`(?m)^([\w.]+ = false|model_catalog:.*|security:.*)\n`)
	files := map[string]string{}
	for name, text := range a.files {
		files[name] = off.ReplaceAllString(text, "")
	}
	a.files, a.env = files, slices.DeleteFunc(slices.Clone(a.env), regexp.MustCompile(`(?i)disable|offline`).MatchString)
	return a
}
