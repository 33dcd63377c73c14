package provider_test

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"testing"

	"github.com/google/go-cmp/cmp"

	"free4chat-agent/harness/model"
	"free4chat-agent/harness/model/provider"
	"free4chat-agent/harness/model/scripted"
)

const key = "the-key-of-this-provider"

var readFile = model.Tool{
	Name: "read_file", Description: "Reads a file.",
	Schema: json.RawMessage(`{"type":"object","properties":{"path":{"type":"string"},"end":{"type":"integer"}},"required":["path"]}`),
}

func hello() model.Request {
	return model.Request{Messages: []model.Message{{Role: model.User, Text: "hello"}}, Tools: []model.Tool{readFile}}
}

// peer is a client and the scripted server that it talks to.
type peer struct {
	*model.Client
	mu   sync.Mutex
	seen []scripted.Request
}

func (p *peer) requests() []scripted.Request {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.seen
}

func (p *peer) last() scripted.Request { return p.requests()[len(p.requests())-1] }

// serve answers with the replies in order, repeating the last.
func serve(t *testing.T, spec model.Spec, replies ...scripted.Reply) *peer {
	t.Helper()
	p := new(peer)
	server := httptest.NewServer(scripted.Handler(func(r scripted.Request) scripted.Reply {
		p.mu.Lock()
		defer p.mu.Unlock()
		p.seen = append(p.seen, r)
		return replies[min(len(p.seen), len(replies))-1]
	}))
	t.Cleanup(server.Close)
	spec.Name, spec.BaseURL, spec.KeyName = "m", server.URL, "THE_KEY"
	p.Client = open(t, spec)
	return p
}

func open(t testing.TB, spec model.Spec) *model.Client {
	t.Helper()
	client, err := provider.Open(t.Context(), spec)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = client.Close() })
	return client
}

func complete(t testing.TB, m model.Model, req model.Request) model.Reply {
	t.Helper()
	reply, err := m.Complete(t.Context(), req)
	if err != nil {
		t.Fatal(err)
	}
	return reply
}

// eachProtocol runs a test against one provider of each wire protocol.
func eachProtocol(t *testing.T, test func(*testing.T, model.Spec)) {
	t.Parallel()
	for _, id := range []string{"openai", "openai-compatible", "anthropic", "ollama"} {
		t.Run(id, func(t *testing.T) {
			t.Parallel()
			test(t, model.Spec{Provider: id, APIKey: key})
		})
	}
}

func TestAnswerStreamsAndCountsTokens(t *testing.T) {
	eachProtocol(t, func(t *testing.T, spec model.Spec) {
		var deltas []string
		req := hello()
		req.OnText = func(d string) { deltas = append(deltas, d) }
		reply := complete(t, serve(t, spec, scripted.Text("Hello there, 世界")), req)
		if diff := cmp.Diff([]string{"Hello ", "there, ", "世界"}, deltas); diff != "" {
			t.Error(diff)
		}
		if u := reply.Usage; reply.Text != "Hello there, 世界" || u.Input == 0 || u.Output == 0 || u.Estimated {
			t.Errorf("reply = %+v", reply)
		}
	})
}

func TestConversationWithImagesAndToolsArrivesWhole(t *testing.T) {
	eachProtocol(t, func(t *testing.T, spec model.Spec) {
		p := serve(t, spec, scripted.Text("Looking.").And("read_file", `{"path":"a.go"}`).And("read_file", `{"path":"b.go"}`), scripted.Text("Done."))
		req := hello()
		req.System = "Be brief."
		req.Messages[0].Images = []model.Image{{MIME: "image/png", Data: []byte("\x89PNG")}}
		reply := complete(t, p, req)
		if len(reply.Calls) != 2 || string(reply.Calls[1].Args) != `{"path":"b.go"}` {
			t.Fatalf("calls = %+v", reply.Calls)
		}
		req.Messages = append(req.Messages, reply.Message, reply.Calls[0].Result("package a", false), reply.Calls[1].Result("package b", false))
		complete(t, p, req)

		got := p.last()
		if spec.Provider == "ollama" {
			req.Messages[0].Images[0].MIME = "" // its API has no field for it
		}
		req.Messages[1].Thoughts = nil
		if diff := cmp.Diff(req.Messages, got.Messages); diff != "" {
			t.Error(diff)
		}
		if got.System != "Be brief." || len(got.Tools) != 1 || !sameJSON(got.Tools[0].Schema, readFile.Schema) {
			t.Errorf("request = %s", got.Body)
		}
		if first := p.requests()[0]; string(first.Tools[0].Schema) != string(got.Tools[0].Schema) {
			t.Errorf("the tools' bytes changed between requests, which defeats prompt caches:\n%s\n%s", first.Tools[0].Schema, got.Tools[0].Schema)
		}
	})
}

func sameJSON(a, b []byte) bool {
	var x, y any
	return json.Unmarshal(a, &x) == nil && json.Unmarshal(b, &y) == nil && cmp.Equal(x, y)
}

func TestJSONModeNeedsNoFunctionCalling(t *testing.T) {
	eachProtocol(t, func(t *testing.T, spec model.Spec) {
		spec.ToolMode = model.JSONTools
		p := serve(t, spec, scripted.Text(`{"type":"tool_call","tool":"read_file","args":{"path":"a.go"}}`))
		reply := complete(t, p, hello())
		if len(reply.Calls) != 1 || len(p.last().Tools) != 0 || !p.last().Mentions("read_file: Reads a file.") {
			t.Errorf("reply = %+v to %s", reply, p.last().Body)
		}
	})
}

func TestBrokenOrCutCallsNeverRun(t *testing.T) {
	cut := scripted.Call("read_file", `{"path":"a.go"}`)
	cut.Truncated = true
	eachProtocol(t, func(t *testing.T, spec model.Spec) {
		for _, script := range []scripted.Reply{scripted.Call("read_file", `{"path":"a`), cut} {
			if reply := complete(t, serve(t, spec, script), hello()); reply.Malformed == "" || reply.Calls != nil {
				t.Errorf("reply = %+v", reply)
			}
		}
	})
}

func TestFailuresNameTheCauseAndTheNextStep(t *testing.T) {
	dropped := scripted.Call("read_file", `{"path":"a.go"}`)
	dropped.Break = true
	unfinished := scripted.Reply{Text: "A few words", Unfinished: true}
	cases := map[string]struct {
		reply scripted.Reply
		kind  model.Kind
		says  string
		tries int
	}{
		"bad key":       {scripted.Fail(401, "bad key "+key), model.Unauthorized, "Set THE_KEY", 1},
		"unknown model": {scripted.Fail(404, "model m not found"), model.UnknownModel, "code models", 1},
		"overflow":      {scripted.Fail(400, "prompt is too long: 9 > 8"), model.Overflow, "context window", 1},
		"refusal":       {scripted.Fail(400, "no\x1b[2J\n"+key), model.Refused, `no\x1b[2J [REDACTED]`, 1},
		"web page":      {scripted.Reply{Raw: []byte("<html>hi</html>")}, model.Nonsense, "base URL", 1},
		"other JSON":    {scripted.Reply{Raw: []byte(`{"status":"ok"}`)}, model.Nonsense, "base URL", 1},
		"empty body":    {scripted.Reply{Raw: []byte{}}, model.Nonsense, "base URL", 1},
		"overloaded":    {scripted.Fail(503, "overloaded"), model.Busy, "Try again", 3},
		"no ending":     {unfinished, model.Interrupted, "broke off", 3},
		"dropped call":  {dropped, model.Interrupted, "broke off", 3},
	}
	eachProtocol(t, func(t *testing.T, spec model.Spec) {
		var all sync.WaitGroup
		for name, c := range cases {
			p := serve(t, spec, c.reply)
			all.Go(func() {
				_, err := p.Complete(t.Context(), hello())
				text := fmt.Sprint(err)
				if model.KindOf(err) != c.kind || !strings.Contains(text, c.says) || strings.Contains(text, key) || strings.Contains(text, "\n") {
					t.Errorf("%s: got %s: %v; want %s with %q", name, model.KindOf(err), err, c.kind, c.says)
				}
				if n := len(p.requests()); n != c.tries {
					t.Errorf("%s: %d requests, want %d", name, n, c.tries)
				}
			})
		}
		all.Wait()
	})
}

func TestErrorInsideAStreamIsReported(t *testing.T) {
	const failure = `{"type":"error","error":{"type":"x","message":"exceeds the available context size"}}`
	eachProtocol(t, func(t *testing.T, spec model.Spec) {
		body := map[string]string{"openai": "data: %s\n\n", "openai-compatible": "data: %s\n\n", "anthropic": "event: error\ndata: %s\n\n", "ollama": "%s\n"}[spec.Provider]
		_, err := serve(t, spec, scripted.Reply{Raw: fmt.Appendf(nil, body, failure)}).Complete(t.Context(), hello())
		if model.KindOf(err) != model.Overflow {
			t.Errorf("err = %v", err)
		}
	})
}

func TestServerThatHangsUpIsUnreachable(t *testing.T) {
	eachProtocol(t, func(t *testing.T, spec model.Spec) {
		server := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) { panic(http.ErrAbortHandler) }))
		defer server.Close()
		spec.Name, spec.BaseURL, spec.Local = "m", server.URL, true
		_, err := open(t, spec).Complete(t.Context(), hello())
		if model.KindOf(err) != model.Unreachable || !strings.Contains(err.Error(), server.URL) || !strings.Contains(err.Error(), "Start the server") {
			t.Errorf("err = %v", err)
		}
	})
}

func TestCancellingEndsTheRequest(t *testing.T) {
	eachProtocol(t, func(t *testing.T, spec model.Spec) {
		p := serve(t, spec, scripted.Hang("Working"))
		ctx, cancel := context.WithCancel(t.Context())
		req := hello()
		req.OnText = func(string) { cancel() }
		if _, err := p.Complete(ctx, req); !errors.Is(err, context.Canceled) {
			t.Errorf("err = %v", err)
		}
		<-p.last().Context.Done()
	})
}

func TestRedirectDoesNotCarryTheKeyAway(t *testing.T) {
	eachProtocol(t, func(t *testing.T, spec model.Spec) {
		other := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) { t.Error("the redirect was followed") }))
		defer other.Close()
		p := serve(t, spec, scripted.Reply{Status: http.StatusTemporaryRedirect, Header: http.Header{"Location": {other.URL}}})
		if _, err := p.Complete(t.Context(), hello()); model.KindOf(err) != model.Nonsense {
			t.Errorf("err = %v", err)
		}
	})
}

func TestEachServerGetsItsOwnKeyAndNothingFromTheEnvironment(t *testing.T) {
	for _, name := range []string{"OPENAI_API_KEY", "OPENAI_ADMIN_KEY", "OPENAI_ORG_ID", "OPENAI_PROJECT_ID", "ANTHROPIC_API_KEY", "ANTHROPIC_AUTH_TOKEN"} {
		t.Setenv(name, "canary")
	}
	t.Setenv("OPENAI_CUSTOM_HEADERS", "X-Extra: canary")
	for _, id := range []string{"openai", "anthropic", "gemini", "deepseek", "openrouter", "openai-compatible", "lmstudio", "llama.cpp-server", "ollama"} {
		for _, own := range []string{key, ""} {
			if own == "" && id == "anthropic" {
				continue
			}
			p := serve(t, model.Spec{Provider: id, APIKey: own}, scripted.Text("hi"))
			complete(t, p, hello())
			header := p.last().Header
			sent := strings.TrimPrefix(header.Get("Authorization"), "Bearer ") + header.Get("X-Api-Key")
			if sent != own || strings.Contains(fmt.Sprint(header), "canary") {
				t.Errorf("%s with key %q got %v", id, own, header)
			}
		}
	}
}

func TestParametersTakeEachProvidersNames(t *testing.T) {
	for id, want := range map[string][]string{
		"openai":           {`"max_output_tokens":50`, `"text":{"format":{`, `"store":false`},
		"llama.cpp-server": {`"max_tokens":50`, `"top_k":7`, `"schema":{"type":"object"}`},
		"deepseek":         {`"type":"json_object"`},
		"anthropic":        {`"max_tokens":50`, `"top_k":7`, `"schema":{"type":"object"}`, `"cache_control"`},
		"ollama":           {`"num_predict":50`, `"num_ctx":4096`, `"format":{"type":"object"}`},
	} {
		params := map[string]any{"temperature": 0.9, "seed": 3, "max_tokens": 50.0, "model": "other"}
		p := serve(t, model.Spec{Provider: id, APIKey: key, Window: 4096, Params: params}, scripted.Text("{}"))
		req := hello()
		req.Tools, req.Schema = nil, json.RawMessage(`{"type":"object"}`)
		req.Sampling = model.Sampling{Temperature: new(0.0), TopK: new(7)}
		complete(t, p, req)
		for _, field := range append(want, `"seed":3`, `"model":"m"`) {
			if !strings.Contains(string(p.last().Body), field) {
				t.Errorf("%s: no %s in %s", id, field, p.last().Body)
			}
		}
		if body := string(p.last().Body); !strings.Contains(body, `"temperature":0`) || strings.Contains(body, "0.9") || strings.Contains(body, "16384") {
			t.Errorf("%s: the request's own values should win in %s", id, body)
		}
	}
}

func events(lines ...string) scripted.Reply {
	var body []byte
	for _, line := range lines {
		var event struct{ Type string }
		if json.Unmarshal([]byte(line), &event) == nil && event.Type != "" {
			body = fmt.Appendf(body, "event: %s\n", event.Type)
		}
		body = fmt.Appendf(body, "data: %s\n\n", line)
	}
	return scripted.Reply{Raw: body}
}

func TestThoughtsGoBackToTheirOwnProviderAndAreNeverShown(t *testing.T) {
	const call = `"function":{"name":"read_file","arguments":"{}"}`
	for id, script := range map[string]scripted.Reply{
		"deepseek": events(`{"choices":[{"delta":{"reasoning_content":"PRIVATE"}}]}`,
			`{"choices":[{"delta":{"tool_calls":[{"id":"c",`+call+`}]},"finish_reason":"tool_calls"}]}`),
		"gemini": events(`{"choices":[{"delta":{"tool_calls":[{"extra_content":{"google":{"thought_signature":"PRIVATE"}},` + call + `}]},"finish_reason":"stop"}]}`),
		"anthropic": events(`{"type":"message_start","message":{"content":[]}}`,
			`{"type":"content_block_start","index":0,"content_block":{"type":"thinking","thinking":""}}`,
			`{"type":"content_block_delta","index":0,"delta":{"type":"thinking_delta","thinking":"PRIVATE"}}`,
			`{"type":"content_block_start","index":1,"content_block":{"type":"tool_use","id":"c","name":"read_file","input":{}}}`,
			`{"type":"message_delta","delta":{"stop_reason":"tool_use"}}`),
	} {
		p := serve(t, model.Spec{Provider: id, APIKey: key}, script, scripted.Text("ok"))
		req := hello()
		req.OnText = func(d string) { t.Errorf("%s showed %q", id, d) }
		reply := complete(t, p, req)
		req.Messages, req.OnText = append(req.Messages, reply.Message, reply.Calls[0].Result("x", false)), nil

		other := serve(t, model.Spec{Provider: "openai"}, scripted.Text("ok"))
		complete(t, p, req)
		complete(t, other, req)
		if !strings.Contains(string(p.last().Body), "PRIVATE") || strings.Contains(string(other.last().Body), "PRIVATE") {
			t.Errorf("%s got %s\nopenai got %s", id, p.last().Body, other.last().Body)
		}
	}
}

func TestCallsWithoutIDsOrIndexesStayApart(t *testing.T) {
	call := func(path string) string {
		return `{"choices":[{"delta":{"tool_calls":[{"function":{"name":"read_file","arguments":"{\"path\":\"` + path + `\"}"}}]}}]}`
	}
	reply := complete(t, serve(t, model.Spec{Provider: "gemini"}, events(call("a"), call("b"), `{"choices":[{"finish_reason":"stop"}]}`)), hello())
	if len(reply.Calls) != 2 || reply.Calls[0].ID == reply.Calls[1].ID || !reply.Usage.Estimated {
		t.Errorf("reply = %+v", reply)
	}
}

func TestLlamaServerIsAskedForItsWindowAndWhetherToolsWork(t *testing.T) {
	for _, c := range []struct {
		tools string
		mode  model.ToolMode
		want  string
	}{
		{"true", model.AutoTools, "native: true"}, {"null", model.AutoTools, "native: true"},
		{"false", model.AutoTools, "native: false"}, {"false", model.NativeTools, "no_tools"},
		{`true,"supports_tool_calls":true`, model.AutoTools, "native: true"}, {`true,"supports_tool_calls":false`, model.AutoTools, "native: false"},
	} {
		mux := http.NewServeMux()
		mux.HandleFunc("/props", func(w http.ResponseWriter, _ *http.Request) {
			fmt.Fprintf(w, `{"default_generation_settings":{"n_ctx":4096},"chat_template_caps":{"supports_tools":%s}}`, c.tools)
		})
		mux.Handle("/", scripted.Handler(func(r scripted.Request) scripted.Reply {
			return scripted.Text(fmt.Sprint("native: ", r.Offers("read_file")))
		}))
		server := httptest.NewServer(mux)
		t.Cleanup(server.Close)
		client := open(t, model.Spec{Provider: "llama.cpp-server", BaseURL: server.URL + "/v1", ToolMode: c.mode})
		reply, err := client.Complete(t.Context(), hello())
		if got := reply.Text + string(model.KindOf(err)); got != c.want || client.Spec().Window != 4096 {
			t.Errorf("%+v: got %q with window %d", c, got, client.Spec().Window)
		}
	}
}
