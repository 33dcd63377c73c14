package agentdir_test

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"connectrpc.com/connect"

	"free4chat-agent/cmd/free4chat-agent/e2e/rig"
	v1 "free4chat-agent/harness/agentdir/rpc/agentv1"
	"free4chat-agent/harness/model"
	"free4chat-agent/harness/model/scripted"
)

// obedient is a model that calls the tool named on each "use TOOL JSON" line
// of the request, and then says what came back. To any other request it
// repeats all that it was sent, short of its own earlier answers.
func obedient(r scripted.Request) scripted.Reply {
	var results, heard []string
	var request string
	for _, m := range r.Messages {
		switch m.Role {
		case model.User:
			request, results, heard = m.Text, nil, append(heard, m.Text)
		case model.ToolResult:
			results, heard = append(results, m.Text), append(heard, m.Text)
		}
	}
	var uses []string
	for line := range strings.Lines(request) {
		if use, ok := strings.CutPrefix(line, "use "); ok {
			uses = append(uses, use)
		}
	}
	switch {
	case strings.HasPrefix(request, "Summarize"):
		return scripted.Text(fmt.Sprint(strings.Count(request, "\n[user]: "), " requests"))
	case request == "system":
		return scripted.Text(r.System)
	case len(results) < len(uses):
		tool, args, _ := strings.Cut(uses[len(results)], " ")
		if len(results) > 0 && strings.HasPrefix(results[0], `{"job_id"`) {
			args = strings.Replace(args, "JOB", results[0], 1)
		}
		return scripted.Call(tool, args)
	case len(uses) > 0:
		return scripted.Text(strings.Join(results, "\n"))
	}
	return scripted.Text(strings.Join(heard, " | "))
}

// newDirectory returns a machine whose project is an agent directory, with the
// shell as its one program and a scripted model.
func newDirectory(tb testing.TB, script func(scripted.Request) scripted.Reply, yaml string) *rig.Machine {
	tb.Helper()
	m := rig.New(tb)
	server := httptest.NewServer(scripted.Handler(script))
	tb.Cleanup(server.Close)
	m.Setenv("OTTERS_API_BASE", server.URL+"/v1")
	m.WriteFile("etc/agent.yaml", "name: helper\nmodel: local/scripted\ntools: [{name: sh, binary: /bin/sh}]\n"+yaml)
	return m
}

// server is a running "agentdir serve", and a gRPC client of it.
type server struct {
	*rig.Process
	tb    testing.TB
	url   string
	token string
	http  *http.Client
}

func serve(tb testing.TB, m *rig.Machine, flags ...string) *server {
	tb.Helper()
	p := m.Start(append([]string{"agentdir", "serve", "--json", "--addr", "127.0.0.1:0"}, flags...)...)
	var ready struct{ Addr string }
	if err := json.NewDecoder(strings.NewReader(p.WaitFor("\"}\n"))).Decode(&ready); err != nil {
		tb.Fatal(err)
	}
	transport := &http.Transport{Protocols: new(http.Protocols)}
	transport.Protocols.SetUnencryptedHTTP2(true)
	tb.Cleanup(transport.CloseIdleConnections)
	return &server{Process: p, tb: tb, url: "http://" + ready.Addr, http: &http.Client{Transport: transport}}
}

func method[Req, Res any](s *server, name string) *connect.Client[Req, Res] {
	return connect.NewClient[Req, Res](s.http, s.url+"/"+v1.Service+"/"+name, connect.WithGRPC())
}

// try calls the method that req's type is named after.
func try[Res, Req any](ctx context.Context, s *server, req *Req) (*Res, error) {
	name := strings.TrimSuffix(strings.TrimPrefix(fmt.Sprintf("%T", req), "*agentv1."), "Request")
	request := connect.NewRequest(req)
	request.Header().Set("Authorization", "Bearer "+cmp.Or(s.token, "none"))
	res, err := method[Req, Res](s, name).CallUnary(ctx, request)
	if err != nil {
		return nil, err
	}
	return res.Msg, nil
}

func call[Res, Req any](s *server, req *Req) *Res {
	s.tb.Helper()
	res, err := try[Res](s.tb.Context(), s, req)
	if err != nil {
		s.tb.Fatalf("%T: %v", req, err)
	}
	return res
}

func refused[Res, Req any](s *server, req *Req, code connect.Code, text string) {
	s.tb.Helper()
	if _, err := try[Res](s.tb.Context(), s, req); connect.CodeOf(err) != code || !strings.Contains(fmt.Sprint(err), text) {
		s.tb.Errorf("%v: error = %v, want %v with %q", req, err, code, text)
	}
}

func (s *server) chat(session, prompt string) string {
	s.tb.Helper()
	return call[v1.ChatResponse](s, &v1.ChatRequest{SessionId: session, Prompt: prompt}).Response
}

func (s *server) stream(req *v1.ChatStreamRequest) (events []*v1.ChatStreamEvent) {
	s.tb.Helper()
	stream, err := method[v1.ChatStreamRequest, v1.ChatStreamEvent](s, "ChatStream").CallServerStream(s.tb.Context(), connect.NewRequest(req))
	for err == nil && stream.Receive() {
		events = append(events, stream.Msg())
	}
	if err != nil || stream.Err() != nil {
		s.tb.Fatal(err, stream.Err())
	}
	return events
}

func (s *server) messages(session string) []*v1.SessionMessage {
	s.tb.Helper()
	return call[v1.ListSessionMessagesResponse](s, &v1.ListSessionMessagesRequest{SessionId: session}).Messages
}

func shell(script string) string {
	args, _ := json.Marshal(map[string][]string{"args": {"-c", script}})
	return "use sh " + string(args)
}

func exists(m *rig.Machine, name string) bool {
	_, err := os.Stat(filepath.Join(m.Project, name))
	return err == nil
}

func wantAll(tb testing.TB, got string, parts ...string) {
	tb.Helper()
	for _, part := range parts {
		if !strings.Contains(got, part) {
			tb.Errorf("%q is missing from:\n%s", part, got)
		}
	}
}
