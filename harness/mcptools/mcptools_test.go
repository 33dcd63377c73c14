package mcptools_test

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"testing"

	"github.com/coder/acp-go-sdk"
	"github.com/mark3labs/mcp-go/mcp"
	"github.com/mark3labs/mcp-go/server"

	"free4chat-agent/harness/config"
	"free4chat-agent/harness/mcptools"
	"free4chat-agent/internal/proc"
	"free4chat-agent/internal/testenv"
)

const (
	serveArg = "serve-mcp"
	token    = "canary-token-value"
)

// The test binary is also the stdio server.
func TestMain(m *testing.M) {
	if len(os.Args) > 1 && os.Args[1] == serveArg {
		fmt.Println("Starting up...") // as real servers do
		_ = server.ServeStdio(newServer())
		return
	}
	m.Run()
}

func newServer() *server.MCPServer {
	s := server.NewMCPServer("test", "1", server.WithPaginationLimit(7))
	add := func(name, schema string, run func(text string) *mcp.CallToolResult) {
		s.AddTool(mcp.NewToolWithRawSchema(name, "The "+name+" tool.", json.RawMessage(schema)),
			func(_ context.Context, r mcp.CallToolRequest) (*mcp.CallToolResult, error) {
				return run(r.GetString("text", "")), nil
			})
	}
	const anything = `{"type":"object"}`
	add("echo", `{"type":"object","properties":{"text":{"type":"string"}},"required":["text"]}`, mcp.NewToolResultText)
	add("fail", anything, mcp.NewToolResultError)
	add("env", anything, func(string) *mcp.CallToolResult { return mcp.NewToolResultText(strings.Join(os.Environ(), "\n")) })
	add("crash", anything, func(string) *mcp.CallToolResult { os.Exit(1); return nil })
	add("block", anything, func(marker string) *mcp.CallToolResult { _ = os.WriteFile(marker, nil, 0o600); select {} })
	add("spawn", anything, func(string) *mcp.CallToolResult {
		child := exec.Command("sleep", "600")
		_ = child.Start()
		return mcp.NewToolResultText(strconv.Itoa(child.Process.Pid))
	})
	add("huge", `{"type":"object","description":"`+strings.Repeat("x", 12_000)+`"}`, mcp.NewToolResultText)
	add("linked", `{"type":"object","properties":{"a":{"$ref":"file://`+os.Args[len(os.Args)-1]+`"}}}`, mcp.NewToolResultText)
	for i := range 15 {
		add(fmt.Sprintf("spare%02d", i), anything, mcp.NewToolResultText)
	}
	return s
}

var environ = []string{"PATH=" + os.Getenv("PATH"), "TOKEN=Bearer " + token, "OPENAI_API_KEY=canary"}

func stdio(allow ...string) mcptools.Server {
	self, _ := os.Executable()
	return mcptools.Server{Name: "test", MCPServer: config.MCPServer{Transport: config.Stdio, Command: self, Args: []string{serveArg}, AllowTools: allow}}
}

// remote serves over HTTP, to those who have the token.
func remote(t *testing.T, transport config.Transport) mcptools.Server {
	var handler http.Handler = server.NewStreamableHTTPServer(newServer())
	if transport == config.SSE {
		handler = server.NewSSEServer(newServer())
	}
	web := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.Header.Get("Authorization") != "Bearer "+token {
			http.Error(w, "who are you?", http.StatusUnauthorized)
			return
		}
		handler.ServeHTTP(w, r)
	}))
	t.Cleanup(web.Close)
	return mcptools.Server{Name: "test", MCPServer: config.MCPServer{
		Transport: transport, URL: web.URL + "/sse", HeadersEnv: map[string]string{"Authorization": "TOKEN"}, AllowTools: []string{"echo", "fail"},
	}}
}

func connect(t *testing.T, s mcptools.Server) *mcptools.Conn {
	t.Helper()
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel() // the connection must outlive it
	conn, err := mcptools.Connect(ctx, s, t.TempDir(), environ)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(conn.Close)
	return conn
}

func text(s string) json.RawMessage { return json.RawMessage(`{"text":` + strconv.Quote(s) + `}`) }

func call(t *testing.T, conn *mcptools.Conn, tool, arg string) mcptools.Result {
	t.Helper()
	result, err := conn.Call(t.Context(), tool, text(arg), false)
	if err != nil {
		t.Fatal(err)
	}
	return result
}

func TestToolsAreCalledOverEveryTransport(t *testing.T) {
	for _, s := range []mcptools.Server{stdio("echo", "fail"), remote(t, config.SSE), remote(t, config.StreamableHTTP)} {
		t.Run(string(s.Transport), func(t *testing.T) {
			conn := connect(t, s)
			if got := call(t, conn, "echo", "héllo"); got != (mcptools.Result{Text: "héllo"}) {
				t.Errorf("echo = %+v", got)
			}
			if got := call(t, conn, "fail", "no"); !got.Failed {
				t.Errorf("fail = %+v", got)
			}
			if got := call(t, conn, "echo", strings.Repeat("é", 6001)); !got.Truncated || got.Text != strings.Repeat("é", 6000) {
				t.Errorf("a long result has %d bytes, truncated %v", len(got.Text), got.Truncated)
			}
			if got := call(t, conn, "echo", token); s.Transport != config.Stdio && strings.Contains(got.Text, token) {
				t.Error("the server's token came back in a result")
			}
		})
	}
}

func TestToolsAreListedTwelveAtATime(t *testing.T) {
	s := stdio("echo")
	s.ReadOnlyTools = s.AllowTools
	conn := connect(t, s)
	first, second, beyond := conn.List("", 0), conn.List("", 12), conn.List("", 99)
	if first.Total != 23 || len(first.Tools) != 12 || first.NextOffset != 12 || len(second.Tools) != 11 || second.NextOffset != 0 || len(beyond.Tools) != 0 {
		t.Errorf("pages: %+v, %+v, %+v", first, second, beyond)
	}
	if got := conn.List("THE ECHO", 0).Tools; len(got) != 1 || !got[0].Allowed || !got[0].ReadOnly || first.Tools[0].Allowed {
		t.Errorf("got %+v", got)
	}
	if schema, err := conn.Schema("echo"); err != nil || !strings.Contains(schema, `"required":["text"]`) {
		t.Errorf("schema = %s, %v", schema, err)
	}
	if _, err := conn.Schema("huge"); err == nil {
		t.Error("an oversized schema was returned")
	}
}

func TestCallsOutsideTheRulesAreRefusedUnsent(t *testing.T) {
	local := filepath.Join(t.TempDir(), "schema.json")
	if err := os.WriteFile(local, []byte("{}"), 0o600); err != nil {
		t.Fatal(err)
	}
	s := stdio("echo", "crash", "linked")
	s.Args, s.ReadOnlyTools = append(s.Args, local), []string{"echo"}
	conn := connect(t, s)
	for _, c := range []struct {
		tool, args string
		readOnly   bool
		want       string
	}{
		{"nothing", `{}`, false, "has no tool"},
		{"env", `{}`, false, "allow_tools"},
		{"crash", `{}`, true, "read_only_tools"},
		{"crash", `[]`, false, "JSON object"},
		{"crash", string(text(strings.Repeat("x", 16_000))), false, "longer than 16000"},
		{"echo", `{"text":1}`, true, "want string"},
		{"linked", `{}`, false, "unusable"}, // a schema may not read this machine's files
	} {
		_, err := conn.Call(t.Context(), c.tool, json.RawMessage(c.args), c.readOnly)
		if err == nil || !strings.Contains(err.Error(), c.want) || errors.Is(err, mcptools.ErrUncertain) {
			t.Errorf("%s: %v; want %q", c.tool, err, c.want)
		}
	}
	if got, err := conn.Call(t.Context(), "echo", text("alive"), true); err != nil || got.Text != "alive" {
		t.Errorf("got %+v, %v", got, err)
	}
}

func TestCallWithNoResultIsUncertain(t *testing.T) {
	if _, err := connect(t, stdio("crash")).Call(t.Context(), "crash", nil, false); !errors.Is(err, mcptools.ErrUncertain) {
		t.Errorf("after a crash: %v", err)
	}

	conn, marker := connect(t, stdio("block")), filepath.Join(t.TempDir(), "started")
	ctx, cancel := context.WithCancel(t.Context())
	done := make(chan error, 1)
	go func() { _, err := conn.Call(ctx, "block", text(marker), false); done <- err }()
	testenv.Eventually(t, "the tool to start", func() bool { _, err := os.Stat(marker); return err == nil })
	cancel()
	if err := <-done; !errors.Is(err, mcptools.ErrUncertain) {
		t.Errorf("after a cancellation: %v", err)
	}
	if _, err := conn.Call(ctx, "block", nil, false); err == nil || errors.Is(err, mcptools.ErrUncertain) {
		t.Errorf("cancelled before it was sent: %v", err)
	}
}

func TestStdioServerGetsNoKeysAndEndsWithItsChildren(t *testing.T) {
	t.Setenv("OPENAI_API_KEY", "canary")
	conn := connect(t, stdio("env", "spawn"))
	if env := call(t, conn, "env", "").Text; strings.Contains(env, "canary") || !strings.Contains(env, "PATH=") {
		t.Errorf("environment:\n%s", env)
	}
	pid, _ := strconv.Atoi(call(t, conn, "spawn", "").Text)
	if !proc.Alive(pid) {
		t.Fatal("the child did not start")
	}
	if conn.Close(); proc.Alive(pid) {
		t.Error("the server's child outlived the connection")
	}
}

func TestFailureToConnectNamesTheCause(t *testing.T) {
	missing, broken, unset, refused := stdio(), stdio(), remote(t, config.SSE), remote(t, config.StreamableHTTP)
	missing.Command = "no-such-mcp-server"
	broken.Command, broken.Args = "sh", []string{"-c", "echo 'database is locked' >&2; exit 1"}
	unset.HeadersEnv["Authorization"] = "UNSET"
	refused.HeadersEnv = nil
	for want, s := range map[string]mcptools.Server{"not found": missing, "database is locked": broken, "UNSET, which is not set": unset, "authoriz": refused} {
		if _, err := mcptools.Connect(t.Context(), s, t.TempDir(), environ); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%v; want %q", err, want)
		}
	}
}

func TestServersOfTheSessionAreUsedBesideConfiguredOnes(t *testing.T) {
	own, web := stdio(), remote(t, config.StreamableHTTP)
	var passed []acp.McpServer
	if err := json.Unmarshal(fmt.Appendf(nil, `[
		{"name":"My Tools","command":%q,"args":[%q],"env":[{"name":"GIVEN","value":"yes"}]},
		{"type":"http","name":"web","url":%q,"headers":[{"name":"Authorization","value":%q}]},
		{"name":"docs","command":"other","args":[],"env":[]}]`, own.Command, serveArg, web.URL+"?key="+token, "Bearer "+token), &passed); err != nil {
		t.Fatal(err)
	}
	configured := mcptools.Configured(&config.Config{MCPServers: map[string]config.MCPServer{"docs": {Transport: config.Stdio, Command: "docs", Args: []string{"a b"}}}})
	servers, warnings := mcptools.WithSession(configured, passed)
	if len(servers) != 3 || len(warnings) != 1 || servers[0].Target() != `docs "a b"` || servers[1].Name != "My-Tools" || servers[2].Target() != web.URL {
		t.Fatalf("servers %+v, warnings %q", servers, warnings)
	}
	if env := call(t, connect(t, servers[1]), "env", "").Text; !strings.Contains(env, "GIVEN=yes") {
		t.Errorf("environment:\n%s", env)
	}
	conn := connect(t, servers[2])
	if call(t, conn, "echo", "hi").Text != "hi" || conn.Check("echo", text("hi"), true) == nil {
		t.Error("its tools should all be callable, and none read-only")
	}
}
