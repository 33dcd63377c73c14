package terminal_test

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/mark3labs/mcp-go/mcp"
	"github.com/mark3labs/mcp-go/server"

	"free4chat-agent/harness/approval"
	"free4chat-agent/harness/config"
	"free4chat-agent/harness/graph/response"
	"free4chat-agent/harness/terminal"
	"free4chat-agent/harness/terminal/command"
	"free4chat-agent/harness/terminal/terminaltest"
	"free4chat-agent/internal/testenv"
)

// script uses the terminal through pipes, as a script would.
type script struct {
	*terminaltest.Project
	t              *testing.T
	ctx            context.Context
	stdin          io.Reader
	json, quiet    bool
	stdout, stderr string
}

func newScript(t *testing.T, env ...string) *script {
	return &script{Project: terminaltest.New(t, env...), t: t, ctx: t.Context(), stdin: unread{t}}
}

type unread struct{ t *testing.T }

func (u unread) Read([]byte) (int, error) {
	u.t.Error("stdin was read")
	return 0, io.EOF
}

func (s *script) try(line string) (int, error) {
	s.t.Helper()
	name, args, _ := strings.Cut(line, " ")
	c, ok := command.Find(name)
	if !ok {
		s.t.Fatalf("there is no command %s", name)
	}
	var stdout, stderr strings.Builder
	code, err := terminal.Shell{Options: s.Options, In: s.stdin, Out: &stdout, Err: &stderr, JSON: s.json, Quiet: s.quiet}.Run(s.ctx, c, args)
	s.stdout, s.stderr = stdout.String(), stderr.String()
	if strings.ContainsAny(s.stdout+s.stderr, "\x1b\x07\u009b") {
		s.t.Errorf("%s wrote an escape to a pipe: %q %q", line, s.stdout, s.stderr)
	}
	return code, err
}

// exits checks the exit code and stdout. A text that starts with ! must not be there.
func (s *script) exits(want int, line string, texts ...string) {
	s.t.Helper()
	if code, err := s.try(line); code != want || err != nil {
		s.t.Fatalf("%s exited with %d (%v), want %d:\n%s%s", line, code, err, want, s.stdout, s.stderr)
	}
	for _, text := range texts {
		if text, absent := strings.CutPrefix(text, "!"); strings.Contains(s.stdout, text) == absent {
			s.t.Errorf("want %q in the output of %s to be %t:\n%s", text, line, !absent, s.stdout)
		}
	}
}

func (s *script) ok(line string, texts ...string) {
	s.t.Helper()
	s.exits(0, line, texts...)
}

func (s *script) refuses(line, reason string) {
	s.t.Helper()
	if _, err := s.try(line); err == nil || !strings.Contains(err.Error(), reason) {
		s.t.Errorf("%s gave %v, want an error with %q", line, err, reason)
	}
}

func TestARunPrintsTraceTimelineAnswerAndDiffInOrder(t *testing.T) {
	s := newScript(t)
	s.ok("approvals auto")
	s.ok("run fix the sum")
	rest := s.stdout
	for _, part := range []string{"AGENT TRACE", "AGENT TIMELINE", "The sum is **right** now.", "1 file changed", "Verification: passed", "-sum = a - b\n+sum = a + b"} {
		var found bool
		if _, rest, found = strings.Cut(rest, part); !found {
			t.Fatalf("%q is missing or out of place in:\n%s", part, s.stdout)
		}
	}
	if !strings.Contains(s.stderr, "Let me see.\n") || !strings.Contains(s.stderr, "Edit calc.src") {
		t.Errorf("the progress was not streamed: %q", s.stderr)
	}
	s.WantSource(terminaltest.Fixed)
	s.ok("diff", "1 + sum = a + b")
	s.ok("checkpoints", "calc.src")
	s.ok("last", "The sum is right now.")
	s.exits(5, "undo", "not approved")
	s.WantSource(terminaltest.Fixed)
}

func TestQuietAndStreamOffPrintNoProgress(t *testing.T) {
	s := newScript(t)
	s.quiet = true
	s.ok("run what is this", "You said", "!AGENT TRACE")
	off := newScript(t, "PROTOAGENT_STREAM=0")
	if off.ok("run what is this", "You said"); s.stderr+off.stderr != "" {
		t.Errorf("progress was printed: %q, %q", s.stderr, off.stderr)
	}
}

func TestWithoutATerminalNothingIsAssumed(t *testing.T) {
	s := newScript(t)
	if s.exits(5, "run fix the sum", "blocked", "nobody can approve anything"); !strings.Contains(s.stderr, "Denied, since there is no terminal") {
		t.Errorf("stderr does not say why: %q", s.stderr)
	}
	s.WantSource(terminaltest.Buggy)
	s.ok("approvals edits")
	s.exits(4, "run fix the sum", "Verification: not run")
	s.WantSource(terminaltest.Fixed)
	s.ExpectChange = true
	if s.exits(6, "run ask me, then change it", "!Heard: north"); !strings.Contains(s.stderr, "Which way?") {
		t.Errorf("stderr does not name the question: %q", s.stderr)
	}
	s.refuses("cat .env", "not approved")
	s.refuses("start", "needs a terminal")
	s.refuses("session choose", "needs a terminal")
}

func TestOnlyACompletedRunExitsWithZero(t *testing.T) {
	newScript(t).exits(1, "run fail please", "no such luck")
	strict := newScript(t)
	strict.ok("run rename the sum", "Answered. No files changed.")
	strict.ExpectChange = true
	strict.exits(3, "run rename the sum", "incomplete", "No files changed.")
	newScript(t, "PROTOAGENT_SCAFFOLD=1").exits(8, "run fix the sum", "no model")

	s := newScript(t)
	s.Write(".protoagent/project.json", `{"checks":[{"id":"unit","argv":["/bin/sh","-c","echo No module named absent >&2; exit 1"]}]}`)
	s.ok("approvals auto")
	s.exits(4, "run fix the sum", "Verification: unavailable")
}

func TestAModeForOneRunBeatsTheSavedOneAndIsNotSaved(t *testing.T) {
	s := newScript(t)
	s.ok("approvals edits")
	s.Mode = approval.ReadOnly
	s.exits(5, "run fix the sum")
	s.WantSource(terminaltest.Buggy)
	s.Mode = approval.Auto
	s.ok("run fix the sum", "Verification: passed")
	s.Mode = ""
	s.ok("approvals", "edits")
}

func TestCancellingWaitsForTheCommandToEnd(t *testing.T) {
	s := newScript(t)
	s.ok("approvals auto")
	ctx, cancel := context.WithCancel(t.Context())
	s.ctx = ctx
	go func() {
		defer cancel()
		testenv.Eventually(t, "the command", func() bool { _, err := os.Stat(filepath.Join(s.Dir, "started")); return err == nil })
	}()
	s.exits(130, "run sleep a while", "canceled")
	s.exits(130, "run fix the sum", "before it began")
}

func TestJSONIsTheWholeResponseAndNothingElse(t *testing.T) {
	s := newScript(t)
	s.json = true
	s.ok("run say " + terminaltest.Escapes)
	var res response.Response
	if err := json.Unmarshal([]byte(s.stdout), &res); err != nil || res.Status != response.Completed || !strings.Contains(res.Answer, terminaltest.Escapes) {
		t.Errorf("got %+v (%v)", res, err)
	}
	for _, line := range []string{
		"dashboard", "project", "ls", "browse", "open calc.src", "cat notes/read me.txt", "model", "models", "config", "check", "version",
		"agents", "approvals", "context", "index refresh", "sessions", "checkpoints", "mcp", "help", "diff", "trace", "timeline", "last",
	} {
		if s.ok(line); !json.Valid([]byte(s.stdout)) || s.stdout == "null\n" {
			t.Errorf("%s printed %q", line, s.stdout)
		}
	}
}

func TestRunsShareTheProjectsLastSession(t *testing.T) {
	s := newScript(t)
	s.ok("sessions", "no saved session")
	s.ok("run remember me")
	s.ok("context history", "remember me")
	s.ok("session rename Kept", "Kept")
	s.Fresh = true
	s.ok("run another")
	s.Fresh = false
	s.ok("loom history", "another", "!remember me")
	s.ok("sessions", "Kept", "another")
	s.ok("context window 16k", "16384")
	s.ok("context compact recent 2", "History went")
	s.ok("context reset", "forgotten")
	s.ok("context calc sum", "calc.src")
}

func TestFileCommandsStayInTheProjectAndSayWhatTheyCut(t *testing.T) {
	s := newScript(t)
	s.ok("ls", "notes/", "calc.src")
	s.ok("files notes", "read me.txt")
	s.ok("cat notes/read me.txt", "first", `\x1b]0;owned\x07`)
	s.ok("index refresh", "4 files")
	s.Write("a.go", "\ufefffunc f() {\r\n\treturn\r\n}\r\n")
	if s.ok("cat a.go"); s.stdout != "func f() {\n\treturn\n}\n" {
		t.Errorf("cat printed %q", s.stdout)
	}
	s.Write("big.txt", strings.Repeat("0123456789abcde\n", 70_000))
	if s.ok("cat big.txt", "Cut at 32768"); strings.Count(s.stdout, "abcde") != 2048 {
		t.Errorf("cat printed %d lines", strings.Count(s.stdout, "abcde"))
	}
	s.ok("open big.txt", "65536 0123", "!65537 0123", "first 1 MiB")
	for i := range 2001 {
		s.Write(fmt.Sprintf("many/%d", i), "")
	}
	s.ok("ls many", "first 2000 entries")
	s.refuses("cat ../outside", "outside")
	s.refuses("cat missing.txt", "missing.txt")
}

func TestASavedProjectIsUsedAndAnnounced(t *testing.T) {
	s := newScript(t)
	notes := filepath.Join(s.Dir, "notes")
	s.refuses("project set "+filepath.Join(s.Dir, "nowhere"), "not a folder")
	s.ok("project set " + notes)
	s.ok("ls", "read me.txt")
	if s.ok("run hello"); !strings.Contains(s.stderr, "saved project") {
		t.Errorf("the run did not say where it works: %q", s.stderr)
	}
	if err := os.RemoveAll(notes); err != nil {
		t.Fatal(err)
	}
	s.refuses("run hello", "project clear")
	s.ok("project clear")
	s.ok("project", s.Dir+"\n")
}

func TestSettingsAreSavedAndShown(t *testing.T) {
	s := newScript(t, "PROTOAGENT_MODEL=")
	s.ok("model ollama/other", "ollama/other")
	s.exits(1, "check", "✓ "+s.Dir, "✗")
	s.ok("models set ollama/scripted")
	s.ok("check", "✓ ollama/scripted")
	s.ok("models", "scripted", "no key", "no file")
	s.ok("agents scout ON")
	s.ok("agents tester off")
	s.ok("agents small")
	s.ok("agents profile large")
	s.ok("approvals edits")
	s.ok("status", "ollama/scripted", "approvals  edits", "scout      on", "tester     off", "profile    large")
	s.ok("config", "approvals  edits")
	s.refuses("agents coder off", "coder")
	s.refuses("model nobody/x", "nobody")
}

func TestAKeyComesFromStdinAndIsMasked(t *testing.T) {
	const key = "sk-very-secret-0123456789"
	s := newScript(t)
	s.stdin = strings.NewReader("\ufeff" + key + "\r\n")
	s.ok("key OpenAI", "Stored", "!very-secret")
	s.ok("config", "api_key", "!very-secret")
	s.refuses("key openai", "nothing was stored")
	if cfg, err := config.Load(s.ConfigDir); err != nil || cfg.Providers["openai"].APIKey != key {
		t.Errorf("the settings are %+v (%v)", cfg, err)
	}
}

func TestMCPCommandsOnlyDiscover(t *testing.T) {
	tools := server.NewMCPServer("docs", "1")
	for i := range 14 {
		tools.AddTool(mcp.NewTool(fmt.Sprintf("tool%02d", i), mcp.WithString("query")), func(context.Context, mcp.CallToolRequest) (*mcp.CallToolResult, error) {
			t.Error("a tool was called")
			return mcp.NewToolResultText(""), nil
		})
	}
	remote := httptest.NewServer(server.NewStreamableHTTPServer(tools))
	defer remote.Close()
	s := newScript(t)
	s.ok("mcp add Docs "+s.Write("my docs.json", `{"transport":"streamable_http","url":"`+remote.URL+`/mcp","allow_tools":["tool00"]}`), "mcp on")
	s.ok("mcp on")
	s.ok("mcp status", "is on, with 1 server", "allows tool00")
	s.ok("mcp test Docs", "14 tools")
	s.ok("mcp tools Docs", "(allowed)", "tool11", "!tool12", "--offset 12")
	s.ok("mcp tools Docs --offset 12", "tool13", "!tool11")
	s.ok("mcp tools Docs tool00", `"query"`)
	s.ok("mcp remove Docs")
	s.refuses("mcp test Docs", "no MCP server")
}

func TestWrongArgumentsAreUsageErrors(t *testing.T) {
	s := newScript(t)
	for _, line := range []string{"run", "cat", "index", "key", "version now", "mcp add x", "mcp frob x", "agents scout maybe", "session rename", "diff sideways", "project set"} {
		if _, err := s.try(line); !errors.Is(err, command.ErrUsage) {
			t.Errorf("%s gave %v", line, err)
		}
	}
}

func TestTheDocsAndGuideKnowEveryCommand(t *testing.T) {
	for _, page := range []string{"../../docs/terminal.md", "../../docs/built-in-agent.md"} {
		text, err := os.ReadFile(page)
		if err != nil {
			t.Fatal(err)
		}
		for _, c := range command.All() {
			if !strings.Contains(string(text), "`"+c.Name) {
				t.Errorf("%s does not mention %s", page, c.Name)
			}
		}
	}
}

func TestACommandsErrorGoesToStderr(t *testing.T) {
	s := newScript(t)
	for line, want := range map[string]string{"approvals always": "ask, edits or auto", "context window 1": "16k", "undo": "no applied change"} {
		if s.exits(1, line); s.stdout != "" || !strings.Contains(s.stderr, want) {
			t.Errorf("%s printed %q, and %q on stderr", line, s.stdout, s.stderr)
		}
	}
}
