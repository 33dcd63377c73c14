package acp

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"go.uber.org/goleak"

	"free4chat-agent/acp/acptest"
	"free4chat-agent/internal/proc"
	"free4chat-agent/internal/project/checks"
	"free4chat-agent/internal/redact"
	"free4chat-agent/internal/testenv"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

// scripted configures the scripted agent with flags, in a new directory.
func scripted(t testing.TB, flags ...string) Config {
	t.Helper()
	return Config{
		Launcher: Custom(acptest.Agent(t), flags...), Dir: t.TempDir(),
		Environ: []string{"PATH=" + os.Getenv("PATH")}, CancelGrace: testenv.Patience,
	}
}

func start(t testing.TB, c Config) (*Harness, *Session) {
	t.Helper()
	h, err := Start(t.Context(), c)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(h.Close)
	s, err := h.NewSession(t.Context(), c.Dir)
	if err != nil {
		t.Fatal(err)
	}
	return h, s
}

// play runs a turn that must succeed.
func play(t testing.TB, s *Session, script string, handler Handler) Result {
	t.Helper()
	result, err := s.Prompt(t.Context(), Prompt{Text: script}, handler)
	if err != nil {
		t.Fatalf("%s: %v", script, err)
	}
	return result
}

func wantError(t *testing.T, err error, code Code, says ...string) {
	t.Helper()
	if CodeOf(err) != code {
		t.Fatalf("error = %v (%q), want the code %q", err, CodeOf(err), code)
	}
	wantText(t, err.Error(), says...)
}

func wantText(t *testing.T, text string, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if !strings.Contains(text, part) {
			t.Errorf("%q lacks %q", text, part)
		}
	}
}

func readFile(t *testing.T, path string) string {
	t.Helper()
	data, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	return string(data)
}

func TestOutputThatIsNotACPIsLoggedAndSkipped(t *testing.T) {
	c := scripted(t, "--noisy")
	c.LogFile = filepath.Join(t.TempDir(), "logs", "harness.log")
	h, s := start(t, c)
	if got := h.Capabilities().Name; got != "scripted-agent" {
		t.Errorf("name = %q: a log line was taken for the initialize reply", got)
	}
	stray := `raw 50% {done}{"jsonrpc":"2.0","method":"session/update","params":{"sessionId":"$SESSION","update":{"sessionUpdate":"agent_message_chunk","content":{"text":"kept"}}}}`
	unknown := `raw {"jsonrpc":"2.0","method":"session/update","params":{"sessionId":"$SESSION","update":{"sessionUpdate":"novel","content":7}}}`
	if got := play(t, s, stray+"\n"+unknown+"\nsay !", Handler{}).Text; got != "kept\n\n!" {
		t.Errorf("reply = %q, want the message that followed stray text", got)
	}
	wantText(t, readFile(t, c.LogFile), "Migrating...", `"hi"`, `{"id":1,"level":"info"}`, "50% {done}")
}

func TestAFailedStartSaysWhyAndLeavesNothing(t *testing.T) {
	for name, c := range map[string]struct {
		change func(*Config)
		code   Code
		says   []string
	}{
		"no such command":     {func(c *Config) { c.Launcher = Custom("no-such-agent --acp") }, CodeNotFound, []string{"no-such-agent", "--agent-arg"}},
		"not executable":      {func(c *Config) { c.Launcher = Custom("./harness_test.go") }, CodeNotFound, []string{"not executable", "./harness_test.go"}},
		"no directory":        {func(c *Config) { c.Dir += "/gone" }, CodeStart, []string{"--project"}},
		"no trace file":       {func(c *Config) { c.TraceFile = c.Dir }, CodeStart, []string{"--acp-trace"}},
		"exits at once":       {func(c *Config) { c.Launcher.Args = []string{"--fail=exit"} }, CodeExited, []string{"exit status 3", "scripted crash", "doctor"}},
		"another version":     {func(c *Config) { c.Launcher.Args = []string{"--fail=version"} }, CodeProtocol, []string{`version "2"`}},
		"a missing launcher":  {func(c *Config) { c.Launcher, _ = Lookup("OpenCode"); c.Environ = nil }, CodeNotFound, []string{"npm install -g opencode-ai"}},
		"a bridge, no Node":   {func(c *Config) { c.Launcher, _ = Lookup("codex"); c.Environ = nil }, CodeNoNode, []string{"Node.js"}},
		"never says anything": {func(c *Config) { c.Launcher.Args, c.RequestTimeout = []string{"--fail=hang"}, 50*time.Millisecond }, CodeTimeout, []string{"initialize"}},
	} {
		t.Run(name, func(t *testing.T) {
			config := scripted(t)
			config.Ledger = proc.Ledger(t.TempDir())
			c.change(&config)
			_, err := Start(t.Context(), config)
			wantError(t, err, c.code, c.says...)
			if running, _ := os.ReadDir(string(config.Ledger)); len(running) > 0 {
				t.Errorf("%d process trees are left", len(running))
			}
		})
	}
}

func TestAStartCanBeAbandoned(t *testing.T) {
	ctx, cancel := context.WithTimeout(t.Context(), 20*time.Millisecond)
	defer cancel()
	if _, err := Start(ctx, scripted(t, "--fail=hang")); !errors.Is(err, context.DeadlineExceeded) {
		t.Errorf("error = %v, want that of the context", err)
	}
}

func TestNoDescendantOutlivesTheHarness(t *testing.T) {
	for name, end := range map[string]func(*Harness, *Session){
		"close": func(h *Harness, _ *Session) { h.Close() },
		"crash": func(_ *Harness, s *Session) { _, _ = s.Prompt(t.Context(), Prompt{Text: "crash"}, Handler{}) },
	} {
		t.Run(name, func(t *testing.T) {
			c := scripted(t)
			c.Launcher = Custom("sh", "-c", `"$0"; exit`, c.Launcher.Command)
			h, s := start(t, c)
			child, err := strconv.Atoi(strings.TrimPrefix(play(t, s, "spawn", Handler{}).Text, "child="))
			if err != nil || !proc.Alive(child) || h.Usage().Descendants != 2 {
				t.Fatalf("child %d (%v) is not running; usage %+v", child, err, h.Usage())
			}
			end(h, s)
			if proc.Alive(child) || proc.Alive(h.Pid()) || h.Err() == nil {
				t.Errorf("child alive = %v, root alive = %v, Err = %v", proc.Alive(child), proc.Alive(h.Pid()), h.Err())
			}
			_, err = s.Prompt(t.Context(), Prompt{Text: "hello"}, Handler{})
			if err == nil {
				t.Error("a prompt to an ended Harness succeeded")
			}
		})
	}
}

func TestTheHarnessSeesOnlyAllowedVariables(t *testing.T) {
	t.Setenv("DAEMON_CANARY", "1")
	c := scripted(t)
	c.Self = "/opt/free4chat-agent"
	c.Environ = []string{"CANARY=1", "USER=ada", "XDG_DATA_HOME=/d", "https_proxy=p", "CODEX_HOME=/c", "PROTOAGENT_MODEL=m", "LANG=C", "FREE4CHAT_MCP_URL=u"}
	c.AgentEnv = []string{"LANG=en", "EXTRA=2", "FREE4CHAT_AGENT_BIN=/bin/false"}
	_, s := start(t, c)
	got := slices.DeleteFunc(strings.Split(play(t, s, "env", Handler{}).Text, "\n"), func(entry string) bool {
		return strings.HasPrefix(entry, proc.MarkerVariable+"=")
	})
	slices.Sort(got)
	want := []string{"EXTRA=2", "FREE4CHAT_AGENT_BIN=/opt/free4chat-agent", "LANG=en", "USER=ada", "XDG_DATA_HOME=/d", "https_proxy=p"}
	if !slices.Equal(got, want) {
		t.Errorf("environment = %q\nwant %q", got, want)
	}
}

func TestTheBuiltInAgentCanGiveItsCommandsTheOperatorsShell(t *testing.T) {
	c := scripted(t)
	c.Self, c.Launcher = c.Launcher.Command, Launcher{ID: ProtoID, builtIn: true, inherits: graphVariables()}
	c.Environ = []string{"CANARY=1", "JAVA_HOME=/jdk", "GIT_AUTHOR_NAME=Ada", "OPENAI_API_KEY=sk-provider-key"}
	c.AgentEnv, c.PlainEnv = []string{"DEPLOY_TOKEN=forwarded-secret"}, []string{"APP_ENV=development"}
	shell := checks.Shell{Root: "/", Environ: c.environment()}
	command, err := shell.Prepare(checks.Command{Argv: []string{"env"}})
	if err != nil {
		t.Fatal(err)
	}
	for name, want := range map[string]string{
		"JAVA_HOME": "/jdk", "GIT_AUTHOR_NAME": "Ada", "DEPLOY_TOKEN": "forwarded-secret", "APP_ENV": "development",
		"CANARY": "", "OPENAI_API_KEY": "", "FREE4CHAT_AGENT_BIN": "",
	} {
		if command.Env[name] != want {
			t.Errorf("%s = %q, want %q", name, command.Env[name], want)
		}
	}
	if shown := shell.Shown(command); shown["APP_ENV"] != "development" || shown["DEPLOY_TOKEN"] == "forwarded-secret" {
		t.Errorf("a card shows %v", shown)
	}
}

func TestSecretsStayOutOfLogsTracesAndErrors(t *testing.T) {
	const key, passed, handle, password = "sk-provider-key", "passed-by-flag", "participant-handle", "proxy-password"
	c := scripted(t)
	c.Environ = []string{"OPENAI_API_KEY=" + key, "HTTPS_PROXY=http://ada:" + password + "@127.0.0.1:1"}
	c.AgentEnv, c.Secrets = []string{"X=" + passed}, redact.New(handle)
	c.LogFile, c.TraceFile = filepath.Join(c.Dir, "log"), filepath.Join(c.Dir, "trace")
	_, s := start(t, c)
	secrets := []string{key, passed, handle, password}
	all := strings.Join(secrets, " ")
	_, refused := s.Prompt(t.Context(), Prompt{Text: "error -32603 " + all}, Handler{})
	_, crashed := s.Prompt(t.Context(), Prompt{Text: "stderr " + all + " && crash"}, Handler{})
	for _, text := range []string{refused.Error(), crashed.Error(), readFile(t, c.LogFile), readFile(t, c.TraceFile)} {
		wantText(t, text, redact.Mark+" "+redact.Mark+" "+redact.Mark)
		if slices.ContainsFunc(secrets, func(secret string) bool { return strings.Contains(text, secret) }) {
			t.Errorf("a secret is in %q", text)
		}
	}
	var sides []string
	for line := range strings.Lines(readFile(t, c.TraceFile)) {
		var entry struct {
			From    string
			Message struct{ Method string }
		}
		if err := json.Unmarshal([]byte(line), &entry); err != nil {
			t.Fatal(err)
		}
		sides = append(sides, entry.From+" "+entry.Message.Method)
	}
	if want := []string{"client initialize", "harness ", "client session/new"}; !slices.Equal(sides[:3], want) {
		t.Errorf("the trace starts %q, want %q", sides[:3], want)
	}
}

func TestTheStderrLogIsBoundedAndItsTailKeepsTheCause(t *testing.T) {
	const limit = 8 << 10
	path := filepath.Join(t.TempDir(), "log")
	log := &stderrLog{file: cappedFile{path, limit}}
	_, _ = log.Write(bytes.Repeat([]byte("x"), 1<<20))
	_, _ = log.Write([]byte("\nError: Cannot find module\n"))
	for range 2000 {
		_, _ = log.Write([]byte("    at \x1b[31mrequire\n"))
	}
	if size := len(readFile(t, path)) + len(readFile(t, path+".old")); size > 3*limit {
		t.Errorf("the log holds %d bytes", size)
	}
	wantText(t, log.tail(), `Error: Cannot find module | at \x1b[31mrequire`)
}

func TestCheckTriesEachStepAndStopsAtAFailure(t *testing.T) {
	steps := Check(t.Context(), scripted(t))
	if len(steps) != 3 || !steps[2].OK || !strings.Contains(steps[2].Detail, "You said") {
		t.Errorf("steps = %+v, want three that pass", steps)
	}
	steps = Check(t.Context(), scripted(t, "--fail=login"))
	if len(steps) != 2 || !steps[0].OK || steps[1].OK || !strings.Contains(steps[1].Detail, "not signed in") {
		t.Errorf("steps = %+v, want session/new to fail", steps)
	}
}
