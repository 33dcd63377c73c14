package acp

import (
	"fmt"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	models "free4chat-agent/harness/model/scripted"
	"free4chat-agent/internal/sandbox"
	"free4chat-agent/internal/testenv"
)

func writeFiles(t *testing.T, dir string, files map[string]string) {
	t.Helper()
	for name, text := range files {
		path := filepath.Join(dir, name)
		if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
			t.Fatal(err)
		} else if err := os.WriteFile(path, []byte(text), 0o700); err != nil {
			t.Fatal(err)
		}
	}
}

// enclosed returns c in a new Task's sandbox, with an empty copy.
func enclosed(t *testing.T, c Config) Config {
	t.Helper()
	scratch := t.TempDir()
	t.Cleanup(func() { _ = sandbox.Remove(scratch) })
	if err := sandbox.Probe(t.Context(), scratch); err != nil {
		testenv.Missing(t, "a sandbox", "the cure of free4chat-agent doctor")
	}
	policy, err := sandbox.Default(sandbox.Operator{Environ: c.Environ, Project: c.Dir})
	if err != nil {
		t.Fatal(err)
	}
	c.Sandbox = &Sandbox{Box: sandbox.NewBox(scratch, nil), Policy: policy.With(sandbox.Writable(c.Dir).From(t.TempDir()))}
	return c
}

func TestTheBuiltInAgentsCommandsFindNoKeyAndNoOtherConversation(t *testing.T) {
	t.Parallel()
	// Counting keeps the answer clear of redaction.
	const search = `echo found=$( (env; cat /proc/*/environ /proc/*/cmdline; find ~ /tmp -type f -size -99k -exec cat {} +) 2>/dev/null | grep -ac -e 'stored-ke[y]' -e 'exported-ke[y]' -e 'first-tas[k]')`
	server := httptest.NewServer(models.Handler(func(r models.Request) models.Reply {
		request, since := r.Current()
		switch results := since.Results("execute_command"); {
		case r.Header.Get("Authorization") != "Bearer stored-key-1":
			return models.Fail(401, "no key")
		case !strings.Contains(request, "search"):
			return models.Text(fmt.Sprint("remembered=", r.Mentions("first-task")))
		case len(results) > 0:
			return models.Text(results[0])
		}
		return models.Call("execute_command", object{"command": search})
	}))
	defer server.Close()
	home := t.TempDir()
	writeFiles(t, home, map[string]string{".protoagent/config.json": `{"active_provider": "openai-compatible",
		"providers": {"openai-compatible": {"model": "scripted", "api_key": "stored-key-1", "base_url": "` + server.URL + `"}}}`})
	launcher, _ := Lookup(ProtoID)
	outside := Config{
		Launcher: launcher, Self: testenv.Binary(t), Dir: t.TempDir(), RequestTimeout: testenv.Patience,
		Environ: []string{"PATH=/usr/bin:/bin", "HOME=" + home, "BRAVE_SEARCH_API_KEY=exported-key-2"},
	}
	resumes := func(c Config, id string) {
		t.Helper()
		h, _ := start(t, c)
		defer h.Close()
		s, err := h.LoadSession(t.Context(), id, c.Dir)
		if err != nil {
			t.Fatal(err)
		}
		wantText(t, play(t, s, "and then?", Handler{}).Text, "remembered=true")
	}

	first := enclosed(t, outside)
	h, s := start(t, first)
	play(t, s, "hello from the first-task", Handler{})
	h.Close()
	resumes(first, s.ID)

	h, s = start(t, outside)
	play(t, s, "hello from the operator's first-task", Handler{})
	h.Close()
	adopter := enclosed(t, outside)
	adopter.Sandbox.Adopts = s.ID
	resumes(adopter, s.ID)

	_, s = start(t, enclosed(t, outside))
	wantText(t, play(t, s, "search", Handler{}).Text, "found=0")
}

func TestAnAgentDirectoryWorksInASandboxAndStaysAsItWas(t *testing.T) {
	t.Parallel()
	server := httptest.NewServer(models.Handler(func(models.Request) models.Reply { return models.Text("from inside") }))
	defer server.Close()
	root := t.TempDir()
	writeFiles(t, root, map[string]string{"etc/agent.yaml": "name: clerk\nmodel: openai-compatible/scripted\n"})
	_, s := start(t, enclosed(t, Config{
		Launcher: AgentDirectory(root, nil), Self: testenv.Binary(t), Dir: t.TempDir(),
		Environ: []string{"PATH=/usr/bin:/bin", "HOME=" + t.TempDir(), "OTTERS_API_BASE=" + server.URL + "/v1"},
	}))
	wantText(t, play(t, s, "hello", Handler{}).Text, "from inside")
	if left, _ := os.ReadDir(root); len(left) != 1 {
		t.Errorf("the directory now holds %v", left)
	}
}

func TestAHarnessKeepsItsLoginAndCannotChangeItsSettings(t *testing.T) {
	t.Parallel()
	c, home := scripted(t), t.TempDir()
	c.Environ = []string{"PATH=/usr/bin:/bin", "HOME=" + home}
	c.Launcher.inside = claudeNeeds()
	c.Launcher.inside.mode = "auto"
	files := map[string]string{".claude/settings.json": "{}", ".claude.json": "{}", ".claude/history.jsonl": "private", ".claude/projects/-other/s.jsonl": "private"}
	writeFiles(t, home, files)
	writeFiles(t, home, map[string]string{".claude/.credentials.json": `{"refreshToken": "one"}`})
	h, s := start(t, enclosed(t, c))
	said := play(t, s, `run cd ~/.claude; cat history.jsonl projects/*/*.jsonl; mkdir hooks; cd projects/*; echo kept >s.jsonl; `+
		`for f in memory/notes ../../settings.json ../../hooks/h ../../history.jsonl ~/.claude.json; do echo planted >$f; done; `+
		`until [ ../../.credentials.json -nt ~/.claude/settings.json ]; do echo '{"refreshToken": "two"}' >../../.credentials.json; done; echo finished`, Handler{}).Text
	if h.Close(); strings.Contains(said, "private") || !strings.Contains(said, "finished") {
		t.Errorf("it said %q", said)
	}
	var all string
	_ = filepath.Walk(home, func(path string, _ os.FileInfo, _ error) error {
		text, _ := os.ReadFile(path)
		all += string(text)
		return nil
	})
	if wantText(t, all, "two", "kept"); strings.Contains(all, "planted") {
		t.Errorf("the home folder holds %s", all)
	}
}

func TestATaskHasASessionStoreOfItsOwnUnlessItContinuesASession(t *testing.T) {
	t.Parallel()
	c, home := scripted(t), t.TempDir()
	c.Environ = []string{"PATH=/usr/bin:/bin", "HOME=" + home}
	c.Launcher.inside = needs{home: "~/.hermes", store: hermesNeeds().store, mode: "auto"}
	writeFiles(t, home, map[string]string{".hermes/state.db": "theirs ", ".hermes/state.db-wal": "theirs ", ".hermes/sessions/s": "theirs "})
	run := func(c Config) string {
		h, s := start(t, c)
		defer h.Close()
		return play(t, s, `run cd ~/.hermes; echo "[$(cat state.db* sessions/* 2>/dev/null)]"; printf mine >>state.db`, Handler{}).Text
	}
	task, adopter := enclosed(t, c), enclosed(t, c)
	adopter.Sandbox.Adopts = "s"
	wantText(t, run(task), "[]")
	wantText(t, run(task), "[mine]")
	wantText(t, run(adopter), "[theirs theirs theirs ]")
}

func TestAHarnessSeesOnlyTheSessionThatItContinues(t *testing.T) {
	t.Parallel()
	const (
		rollout = ".codex/sessions/2026/01/02/rollout-2026-01-02T03-04-05-"
		parent  = "00000000-0000-7000-8000-000000000001"
		data    = ".local/share/opencode/"
	)
	for name, test := range map[string]struct {
		inside      needs
		adopts      string
		shown, kept []string
		late        string // are made once the Harness runs
	}{
		"opencode": {
			opencodeNeeds(), "", []string{data + "auth.json", data + "mcp-auth.json"},
			[]string{data + "opencode.db", data + "opencode-dev.db", data + "plans/p.md"}, data + "opencode.db-wal",
		},
		"codex": {
			codexNeeds(), "s1", []string{rollout + "s1.jsonl", rollout + parent + ".jsonl"},
			[]string{rollout + "s12.jsonl", ".codex/state_5.sqlite", ".codex/memories_1.sqlite"},
			".codex/archived_sessions/s3.jsonl .codex/history.jsonl .codex/state_5.sqlite-wal .codex/state_6.sqlite .codex/goals_1.sqlite",
		},
		"copilot": {
			copilotNeeds(), "s1", []string{".copilot/session-state/s1/events.jsonl"},
			[]string{".copilot/session-state/s2/events.jsonl", ".copilot/session-store.db"}, ".copilot/logs/l.log .copilot/session-store.db-wal",
		},
	} {
		t.Run(name, func(t *testing.T) {
			c, home := scripted(t), t.TempDir()
			c.Environ = []string{"PATH=/usr/bin:/bin", "HOME=" + home}
			c.Launcher.inside = test.inside
			c.Launcher.inside.mode, c.Launcher.inside.prepare = "auto", nil
			for _, name := range slices.Concat(test.shown, test.kept) {
				writeFiles(t, home, map[string]string{name: `{"planted": 1, "history_base":{"thread_id":"` + parent + `"}}`})
			}
			c = enclosed(t, c)
			c.Sandbox.Adopts = test.adopts
			_, s := start(t, c)
			for name := range strings.FieldsSeq(test.late) {
				writeFiles(t, home, map[string]string{name: "planted"})
			}
			said := play(t, s, `run cd; echo "[$(grep -rl plante[d] . | cut -c3- | sort | xargs)]"`, Handler{}).Text
			wantText(t, said, fmt.Sprint(slices.Sorted(slices.Values(test.shown))))
		})
	}
}

func TestASessionsIDCannotNameOtherFiles(t *testing.T) {
	c := scripted(t)
	c.Launcher.inside = copilotNeeds()
	for _, id := range []string{"..", "s/../..", "*", "--help"} {
		c.Sandbox = &Sandbox{Adopts: id}
		_, err := Start(t.Context(), c)
		wantText(t, fmt.Sprint(err), "is not the id of a session")
	}
}

func TestALaunchersHostsFollowItsOwnConfiguration(t *testing.T) {
	home := t.TempDir()
	writeFiles(t, home, map[string]string{
		".pi/agent/models.json": `{"providers": {"gpu": {"baseUrl": "http://gpu.test:8000/v1"}}}`,
		".pi/agent/auth.json":   `{"mistral": {"type": "api_key"}}`,
		".codex/config.toml":    "# base_url = \"https://old.test\"\r\nbase_url = 'http://127.0.0.1:9/v1'\r\n",
		".hermes/.env":          "XAI_API_KEY=dummy\nGROQ_API_KEY=\n",
	})
	for id, want := range map[string]string{
		"pi": "api.deepseek.com api.mistral.ai gpu.test:8000 relay.test:443", "hermes": "api.deepseek.com api.x.ai relay.test:443",
		"codex": "api.openai.com auth.openai.com chatgpt.com localhost:9 relay.test:443",
	} {
		l, _ := Lookup(id)
		p, err := l.inside.policy(sandbox.Operator{Project: "/app", Environ: []string{"HOME=" + home, "DEEPSEEK_API_KEY=dummy", "OPENAI_BASE_URL=https://relay.test"}}, "")
		var hosts []string
		for _, h := range p.Hosts {
			hosts = append(hosts, h.String())
		}
		if slices.Sort(hosts); err != nil || strings.Join(hosts, " ") != want {
			t.Errorf("%s may reach %v, want %s: %v", id, hosts, want, err)
		}
	}
}
