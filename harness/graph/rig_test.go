package graph_test

import (
	"context"
	"io"
	"log/slog"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"

	acp "github.com/coder/acp-go-sdk"
	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"
	"go.uber.org/goleak"

	"free4chat-agent/harness/config"
	"free4chat-agent/harness/graph"
	"free4chat-agent/harness/graph/acpagent"
	"free4chat-agent/harness/graph/response"
	"free4chat-agent/harness/model"
	"free4chat-agent/harness/model/ollama"
	"free4chat-agent/harness/model/scripted"
	"free4chat-agent/harness/workspace/workspacetest"
	"free4chat-agent/internal/testenv"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

type (
	obj     = map[string]any
	replies = []scripted.Reply
)

var (
	say  = scripted.Text
	call = scripted.Call
)

// The rig's project has a bug, and a check that fails until it is fixed.
const (
	buggy  = "sum = a - b\n"
	fixed  = "sum = a + b\n"
	checks = `{"checks":[{"id":"unit","argv":["/bin/sh","check.sh"]}]}`
	script = "read line < calc.src\n[ \"$line\" = 'sum = a + b' ] || { echo \"wrong: $line\"; exit 1; }\n"
)

func edit(path, old, replacement string) scripted.Reply {
	return call("edit_file", obj{"path": path, "old": old, "new": replacement})
}

func create(path, content string) scripted.Reply {
	return call("create_file", obj{"path": path, "content": content})
}

func read(path string) scripted.Reply     { return call("read_file", obj{"path": path}) }
func delegate(role string) scripted.Reply { return call(role, obj{"task": "do your part"}) }
func check(phase string) scripted.Reply {
	return call("run_check", obj{"check_id": "unit", "phase": phase})
}
func shell(line string) scripted.Reply {
	return call("execute_command", obj{"command": line})
}
func plan(paths ...string) scripted.Reply {
	return call("plan_task", obj{"paths": paths, "criteria": []string{"sums are right"}})
}
func report(status string) scripted.Reply {
	return call("report_task", obj{"status": status, "summary": "my report"})
}

var (
	fix  = edit("calc.src", "a - b", "a + b")
	done = report("done")
)

// rig is the agent on a real project, between a scripted model server and an
// ACP client that plays the person.
type rig struct {
	acp.Client // the methods that the agent must never call
	t          testing.TB
	dir, cfg   string
	opts       graph.Options
	noForms    bool
	servers    []acp.McpServer
	conn       *acp.ClientSideConnection
	hangUp     func() // disconnects, and waits for the agent to end
	session    acp.SessionId
	opened     acp.NewSessionResponse

	// decide returns the option to choose; by default everything is allowed.
	decide func(context.Context, card) string
	// rejection is what the client adds to each rejection.
	rejection obj
	options   obj // sent with each prompt
	// answer returns the answer to a question; empty declines, as is the default.
	answer func(context.Context, *acp.CreateElicitationForm) string
	// improvise, if set, replies for a role whose script has run out.
	improvise func(role string, req scripted.Request) scripted.Reply

	mu       sync.Mutex
	scripts  map[string]replies
	requests map[string][]scripted.Request
	cards    []card
	updates  []acp.SessionUpdate
}

func newRig(t testing.TB, env ...string) *rig {
	r := &rig{t: t, dir: config.Canonical(t.TempDir()), cfg: t.TempDir(), scripts: map[string]replies{}, requests: map[string][]scripted.Request{}}
	server := httptest.NewServer(scripted.Handler(r.reply))
	t.Cleanup(server.Close)
	r.opts = graph.Options{Connect: ollama.Open, Environ: append([]string{
		"PATH=" + os.Getenv("PATH"), "HOME=" + os.Getenv("HOME"), "PROTOAGENT_CONFIG_DIR=" + r.cfg, "PROTOAGENT_MODEL=ollama/scripted",
		"OLLAMA_URL=" + server.URL, "LMSTUDIO_URL=" + server.URL + "/none", "LLAMACPP_SERVER_URL=" + server.URL + "/none",
	}, env...)}
	r.write("calc.src", buggy)
	r.write("check.sh", script)
	r.write(".protoagent/project.json", checks)
	return r
}

// empty leaves the project with no files.
func (r *rig) empty() *rig { r.dir = config.Canonical(r.t.TempDir()); return r }

func (r *rig) must(err error) {
	r.t.Helper()
	if err != nil {
		r.t.Fatal(err)
	}
}

func (r *rig) write(name, content string) {
	path := filepath.Join(r.dir, name)
	r.must(os.MkdirAll(filepath.Dir(path), 0o755))
	r.must(os.WriteFile(path, []byte(content), 0o644))
}

// file returns a file's text, or "(absent)".
func (r *rig) file(name string) string {
	data, err := os.ReadFile(filepath.Join(r.dir, name))
	if err != nil {
		return "(absent)"
	}
	return string(data)
}

func (r *rig) configure(change func(*config.Config)) {
	r.must(config.Update(r.cfg, func(c *config.Config) error { change(c); return nil }))
}

// script adds to what a role will reply, in order.
func (r *rig) script(role string, next ...scripted.Reply) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.scripts[role] = append(r.scripts[role], next...)
}

func (r *rig) architect(next ...scripted.Reply) { r.script("Architect", next...) }
func (r *rig) coder(next ...scripted.Reply)     { r.script("Coder", next...) }

// scriptFix scripts the shortest run that fixes the bug.
func (r *rig) scriptFix() {
	r.architect(fix, check("verify"), say("Fixed the sum."))
}

// small gives the agent a model that takes the guided path.
func (r *rig) small() *rig {
	r.configure(func(c *config.Config) { c.Profile = model.Small })
	return r
}

func (r *rig) window(tokens int) {
	r.configure(func(c *config.Config) {
		c.EditProvider("ollama", func(p *config.Provider) { p.ContextWindow = tokens })
	})
}

// commit makes the project a repository, with all of its files committed.
func (r *rig) commit() *rig {
	r.git("init", "-q", "-b", "main")
	r.git("add", "-A")
	r.git("commit", "-qm", "start")
	return r
}

func (r *rig) git(args ...string) string { return workspacetest.GitIn(r.t, r.dir, args...) }

// together makes one reply of several.
func together(all ...scripted.Reply) (one scripted.Reply) {
	for _, reply := range all {
		one.Calls = append(one.Calls, reply.Calls...)
	}
	return one
}

func (r *rig) reply(req scripted.Request) scripted.Reply {
	role := strings.Trim(strings.Fields(req.System + " - - -")[2], ".,")
	r.mu.Lock()
	r.requests[role] = append(r.requests[role], req)
	script := r.scripts[role]
	r.scripts[role] = script[min(1, len(script)):]
	r.mu.Unlock()
	switch {
	case len(script) > 0:
		return script[0]
	case r.improvise != nil:
		return r.improvise(role, req)
	}
	r.t.Errorf("unexpected model call by %s, after: %s", role, req.Last().Text)
	return scripted.Fail(400, "the script has run out")
}

// sent returns the requests that a role has made.
func (r *rig) sent(role string) []scripted.Request {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.requests[role]
}

// heard returns what was new in a role's nth request, counted from 0.
func (r *rig) heard(role string, n int) string {
	r.t.Helper()
	sent := r.sent(role)
	if n >= len(sent) {
		r.t.Fatalf("%s made only %d requests", role, len(sent))
	}
	var texts []string
	for _, m := range sent[n].Messages {
		if texts = append(texts, m.Text); m.Role == model.Assistant {
			texts = nil
		}
	}
	return strings.Join(texts, "\n")
}

func (r *rig) tools(role string, n int) (names []string) {
	for _, t := range r.sent(role)[n].Tools {
		names = append(names, t.Name)
	}
	return names
}

// start runs a new agent and connects to it.
func (r *rig) start() {
	agentIn, clientOut := io.Pipe()
	clientIn, agentOut := io.Pipe()
	served := make(chan error, 1)
	go func() { served <- acpagent.Serve(context.Background(), r.opts, agentIn, agentOut) }()
	r.hangUp = sync.OnceFunc(func() {
		clientOut.Close()
		if err := <-served; err != nil {
			r.t.Error(err)
		}
		agentOut.Close()
	})
	r.t.Cleanup(r.hangUp)
	r.conn = acp.NewClientSideConnection(r, clientOut, clientIn)
	r.conn.SetLogger(slog.New(slog.DiscardHandler))
	hello := acp.InitializeRequest{ProtocolVersion: acp.ProtocolVersionNumber}
	if !r.noForms {
		hello.ClientCapabilities.Elicitation = &acp.ElicitationCapabilities{Form: &acp.ElicitationFormCapabilities{}}
	}
	_, err := r.conn.Initialize(r.t.Context(), hello)
	r.must(err)
}

// newSession opens a session and makes it the one that prompts go to.
func (r *rig) newSession() acp.SessionId {
	if r.conn == nil {
		r.start()
	}
	var err error
	r.opened, err = r.conn.NewSession(r.t.Context(), acp.NewSessionRequest{Cwd: r.dir, McpServers: append([]acp.McpServer{}, r.servers...)})
	r.must(err)
	r.session = r.opened.SessionId
	return r.session
}

func (r *rig) current() acp.SessionId {
	if r.session == "" {
		return r.newSession()
	}
	return r.session
}

func (r *rig) setMode(mode acp.SessionModeId) {
	id := r.current()
	_, err := r.conn.SetSessionMode(r.t.Context(), acp.SetSessionModeRequest{SessionId: id, ModeId: mode})
	r.must(err)
}

// begin sends a prompt, and returns a function that waits for its response.
func (r *rig) begin(room obj, blocks ...acp.ContentBlock) (wait func() *response.Response) {
	req := acp.PromptRequest{SessionId: r.current(), Prompt: blocks}
	if room != nil {
		r.must(req.Meta.Set("free4chat", room))
	}
	if r.options != nil {
		r.must(req.Meta.Set(response.MetaKey, r.options))
	}
	var (
		reply   acp.PromptResponse
		err     error
		pending sync.WaitGroup
	)
	pending.Go(func() {
		ctx, cancel := context.WithTimeout(r.t.Context(), testenv.Patience)
		defer cancel()
		reply, err = r.conn.Prompt(ctx, req)
	})
	return func() *response.Response {
		r.t.Helper()
		pending.Wait()
		r.must(err)
		var res response.Response
		r.must(reply.Meta.Get(response.MetaKey, &res))
		if res.Status == response.Canceled && reply.StopReason != acp.StopReasonCancelled {
			r.t.Errorf("a canceled run has the stop reason %s", reply.StopReason)
		}
		return &res
	}
}

func (r *rig) prompt(text string) *response.Response {
	r.t.Helper()
	return r.begin(nil, acp.TextBlock(text))()
}

// expect sends a prompt and checks the status of its response.
func (r *rig) expect(status response.Status, text string) *response.Response {
	r.t.Helper()
	res := r.prompt(text)
	if res.Status != status {
		r.t.Fatalf("%q ended as %s, want %s: %s\n%s", text, res.Status, status, res.Answer, res.Trace)
	}
	return res
}

func (r *rig) cancel() {
	if err := r.conn.Cancel(r.t.Context(), acp.CancelNotification{SessionId: r.session}); err != nil {
		r.t.Error(err)
	}
}

func events(res *response.Response, typ string) int {
	return len(slices.DeleteFunc(slices.Clone(res.RunEvents), func(e response.Event) bool { return e.Type != typ }))
}

func equal[T any](t testing.TB, what string, got, want T) {
	t.Helper()
	if diff := cmp.Diff(want, got, cmpopts.EquateEmpty()); diff != "" {
		t.Errorf("%s (-want +got):\n%s", what, diff)
	}
}

func contains(t testing.TB, text string, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if !strings.Contains(text, part) {
			t.Errorf("%q is missing from:\n%s", part, text)
		}
	}
}

func lacks(t testing.TB, text string, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if strings.Contains(text, part) {
			t.Errorf("%q is in:\n%s", part, text)
		}
	}
}
