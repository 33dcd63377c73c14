//go:build interop

package interop

import (
	"maps"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"free4chat-agent/acp"
	"free4chat-agent/internal/proc"
	"free4chat-agent/internal/sandbox"
	"free4chat-agent/room"
	"free4chat-agent/room/server/roomtest"
)

func agentNamed(id string) agent {
	return agents[slices.IndexFunc(agents, func(a agent) bool { return a.id == id })]
}

// converse has a conversation in dir as the operator does, outside any sandbox.
func (r *trial) converse(t *testing.T, dir, text string) *scene {
	h, err := acp.Start(t.Context(), acp.Config{
		Launcher: r.launcher, Dir: dir, StateDir: r.State, Environ: r.Env(), PlainEnv: []string{"MOCK_KEY=dummy"},
	})
	defer must(h, err).Close()
	s := r.model.scene()
	must(must(h.NewSession(t.Context(), dir)).Prompt(t.Context(), acp.Prompt{Text: s.cue + " " + text}, acp.Handler{}))
	return s
}

// startSandboxed starts the agent as for a new Task, with an empty copy.
func (r *trial) startSandboxed(t *testing.T, adopts string) (*acp.Harness, error) {
	scratch := t.TempDir()
	t.Cleanup(func() { _ = sandbox.Remove(scratch) })
	policy := must(sandbox.Default(sandbox.Operator{Environ: r.Env(), Project: r.Project}))
	return acp.Start(t.Context(), acp.Config{
		Launcher: r.launcher, Dir: r.Project, StateDir: r.State, Environ: r.Env(), PlainEnv: []string{"MOCK_KEY=dummy"},
		Sandbox: &acp.Sandbox{Box: sandbox.NewBox(scratch, nil), Policy: policy.With(sandbox.Writable(r.Project).From(t.TempDir())), Adopts: adopts},
	})
}

func TestASandboxedAgentFindsNoConversationOfAnotherProject(t *testing.T) {
	for _, a := range agents {
		t.Run(a.id, func(t *testing.T) {
			r := review(t, a, true)
			r.converse(t, filepath.Dir(r.trace), "other-project")
			// OpenCode's is exported, and so is made longer than a pipe holds.
			earlier := r.converse(t, r.Project, map[string]string{"opencode": strings.Repeat("Go on. ", 10_000)}[a.id])

			search := r.run("{ echo found:; grep -rla 'other-projec[t]' ~/.local ~/.claude ~/.codex ~/.pi ~/.hermes ~/.gemini ~/.copilot ~/.qwen; } >c.txt; true")
			findsNothing := func(task string) {
				c, _ := r.change(task, 1)
				if patch := r.ada.Review().ChangePatch(c); !strings.HasSuffix(patch, "+found:\n") {
					r.t.Errorf("the search gave:\n%s", patch)
				}
			}
			r.play(t, []step{{"handoff", func() {
				if !r.launcher.Handoff {
					r.t.Skip("it cannot list its sessions")
				}
				sessions := r.ada.Send(roomtest.Frame{Type: room.FrameSessionList, TargetParticipantID: r.up.ParticipantID}).Sessions
				i := slices.IndexFunc(sessions, func(s room.SessionEntry) bool { return s.ProjectLabel == filepath.Base(r.Project) })
				if i < 0 {
					r.t.Fatalf("sessions = %+v", sessions)
				}
				first := r.model.scene(search)
				task := r.ada.Send(roomtest.Frame{
					Type: room.FrameSessionStart, TargetParticipantID: r.up.ParticipantID, SessionToken: sessions[i].Token, Summary: "Go on with " + first.cue,
				}).RequestID
				if a.id == "hermes" || a.id == "goose" { // each has one database, and no way to take a session out of it
					r.change(task, 1)
				} else {
					findsNothing(task)
				}

				r.up.Interrupt()
				r.WaitForNoProcesses()
				r.open()
				r.ada = roomtest.Join(r.t, r.up.OwnerURL, "Ada")
				next := r.model.scene(r.run("echo more >>c.txt"))
				r.ada.SayInTask(task, "And now "+next.cue)
				if r.change(task, 2); !first.remembers(earlier) || !next.remembers(earlier) || !next.remembers(first) {
					r.t.Errorf("the operator's turn is remembered: %t, and after a restart: %t; the Task's: %t",
						first.remembers(earlier), next.remembers(earlier), next.remembers(first))
				}
			}}, {"new Task", func() {
				task, _ := r.start(search)
				findsNothing(task)
			}}})
		})
	}
}

func TestASandboxedCodexContinuesAFork(t *testing.T) {
	r := newTrial(t, agentNamed("codex"))
	codex := func(args ...string) (id string) {
		var events strings.Builder
		argv := append([]string{"codex", "exec", "--json", "--skip-git-repo-check"}, args...)
		must(0, proc.Run(t.Context(), proc.Spec{Argv: argv, Dir: r.Project, Env: r.Env(), Stdout: &events}))
		return regexp.MustCompile(`"thread_id":"(.+?)"`).FindStringSubmatch(events.String())[1]
	}
	first, second, third := r.model.scene(), r.model.scene(), r.model.scene()
	fork := codex("fork", codex(first.cue), second.cue)
	h := must(r.startSandboxed(t, fork))
	defer h.Close()
	must(must(h.LoadSession(t.Context(), fork, r.Project)).Prompt(t.Context(), acp.Prompt{Text: third.cue}, acp.Handler{}))
	if !third.remembers(first) || !third.remembers(second) {
		t.Errorf("it remembers the turn before the fork: %t, and the one after: %t", third.remembers(first), third.remembers(second))
	}
}

func TestASandboxedOpenCodeHasTheOperatorsLogin(t *testing.T) {
	const config = ".config/opencode/opencode.json"
	a := agentNamed("opencode")
	a.files = maps.Clone(a.files)
	a.files[config] = strings.Replace(a.files[config], `, "apiKey": "dummy"`, "", 1)
	a.files[".local/share/opencode/auth.json"] = `{"mock": {"type": "api", "key": "stored-dummy"}}`
	r := review(t, a, true)
	r.play(t, []step{{"answers", func() {
		task, s := r.start()
		if r.finish(task, s); s.seen()[0].Header.Get("Authorization") != "Bearer stored-dummy" {
			r.t.Errorf("the model was sent %v", s.seen()[0].Header)
		}
	}}})
}

func TestASandboxedOpenCodeSaysThatItsConsoleLoginIsHidden(t *testing.T) {
	a := agentNamed("opencode")
	a.files = nil
	r := newTrial(t, a)
	start := func(statement string) error {
		must(0, proc.Run(t.Context(), proc.Spec{Argv: []string{"opencode", "db", statement}, Dir: r.Project, Env: r.Env()}))
		h, err := r.startSandboxed(t, "")
		if err == nil {
			h.Close()
		}
		return err
	}
	if err := start("SELECT 1"); err != nil {
		t.Errorf("with no login: %v", err)
	}
	err := start("INSERT INTO account VALUES ('a', 'ada@example.test', 'http://console.test', 'dummy', 'dummy', 1, 1, 1)")
	if acp.CodeOf(err) != acp.CodeSignIn || !strings.Contains(err.Error(), "opencode auth login") {
		t.Errorf("with the console's login: %v", err)
	}
}
