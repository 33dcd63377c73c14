package provider_test

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"math"
	"net"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"free4chat-agent/harness/model"
	"free4chat-agent/harness/model/scripted"
	"free4chat-agent/harness/model/scripted/strict"
)

// talk is a conversation with the strict form of a provider.
type talk struct {
	peer
	*strict.Server
	t   *testing.T
	req model.Request
}

// converse opens "provider/name", or a provider's usual model.
func converse(t *testing.T, name string, spec model.Spec, script func(step int) scripted.Reply) *talk {
	c := &talk{t: t, req: hello()}
	spec.Provider, spec.Name, _ = strings.Cut(name, "/")
	c.Server = strict.New(spec.Provider, func(r scripted.Request) scripted.Reply {
		c.mu.Lock()
		defer c.mu.Unlock()
		c.seen = append(c.seen, r)
		return script(len(c.seen))
	})
	server := httptest.NewServer(c.Server)
	t.Cleanup(server.Close)
	if spec.BaseURL, spec.APIKey = server.URL, key; spec.Name == "" {
		spec.Name = c.Model
	}
	c.Client = open(t, spec)
	c.req.System, c.req.Thread = strings.Repeat("Work with care. ", 1000), &model.Thread{ID: "thread-1"}
	return c
}

func (c *talk) say(text string) {
	c.req.Messages = append(c.req.Messages, model.Message{Role: model.User, Text: text})
}

// step makes a request, and answers its calls.
func (c *talk) step() model.Reply {
	c.t.Helper()
	reply := complete(c.t, c.Client, c.req)
	c.req.Messages = append(c.req.Messages, reply.Message)
	for _, call := range reply.Calls {
		c.req.Messages = append(c.req.Messages, call.Result(strings.Repeat("if a < b {}\n", 20), false))
	}
	return reply
}

func (c *talk) wantRefusals(n int) {
	c.t.Helper()
	if got := c.Refusals(); len(got) != n {
		c.t.Errorf("want %d refusals, got %q", n, got)
	}
}

// reload is what happens when another process loads the session.
func (c *talk) reload() {
	var stored bytes.Buffer
	enc := json.NewEncoder(&stored)
	enc.SetEscapeHTML(false)
	saveErr := enc.Encode(c.req.Messages)
	c.req.Messages, c.req.Thread = nil, &model.Thread{ID: c.req.Thread.ID}
	if err := errors.Join(saveErr, json.Unmarshal(stored.Bytes(), &c.req.Messages)); err != nil {
		c.t.Fatal(err)
	}
}

func (c *talk) wantOnlyGrowth() {
	c.t.Helper()
	for i, r := range c.requests()[1:] {
		if earlier := sentMessages(c.t, c.requests()[i]); !bytes.HasPrefix(sentMessages(c.t, r), earlier[:len(earlier)-1]) {
			c.t.Fatalf("request %d does not start with the one before", i+2)
		}
	}
}

func reads(int) scripted.Reply { return scripted.Text("Looking.").And("read_file", `{"path": "<a>"}`) }

func eachProvider(t *testing.T, test func(t *testing.T, name string)) {
	for _, name := range append(slices.Clone(strict.Providers), "openrouter/google/gemini-3.8-flash", "openrouter/openrouter/auto") {
		t.Run(name, func(t *testing.T) { test(t, name) })
	}
}

// sentMessages returns a request's messages as sent, cache marks aside.
func sentMessages(t *testing.T, r scripted.Request) []byte {
	var body struct{ Messages, Input json.RawMessage }
	if err := json.Unmarshal(r.Body, &body); err != nil {
		t.Fatal(err)
	}
	return bytes.ReplaceAll(append(body.Messages, body.Input...), []byte(`,"cache_control":{"type":"ephemeral"}`), nil)
}

func TestALongRunKeepsEachProvidersRulesAndHitsItsCache(t *testing.T) {
	script := func(step int) (reply scripted.Reply) {
		switch step {
		case 4:
			for range 25 {
				reply = reply.And("read_file", `{"path":"many"}`)
			}
			return reply
		case 6:
			return scripted.Text("Done.")
		case 8:
			return scripted.Call("read_file", `{"broken`)
		case 11:
			return scripted.Text("")
		case 10:
			return scripted.Fail(http.StatusBadRequest, "not now")
		}
		return reads(step)
	}
	eachProvider(t, func(t *testing.T, name string) {
		for _, mode := range []model.ToolMode{model.NativeTools, model.JSONTools} {
			c := converse(t, name, model.Spec{ToolMode: mode}, script)
			c.req.Sampling = model.Sampling{Temperature: new(0.2), TopK: new(5)}
			var before model.Usage
			for step := 1; step <= 14; step++ {
				switch step {
				case 3, 7, 9, 11, 12:
					c.say("A note.")
				case 10:
					if _, err := c.Complete(t.Context(), c.req); model.KindOf(err) != model.Refused {
						t.Fatalf("err = %v", err)
					}
					continue
				case 13:
					c.reload()
				}
				u := c.step().Usage
				if u.Cached < before.Input && name != "ollama" { // which does not tell
					t.Errorf("%s, step %d: the cache served %d tokens of the %d sent before", mode, step, u.Cached, before.Input)
				}
				before = u
			}
			c.wantRefusals(0)
			c.wantOnlyGrowth()
		}
	})
}

func TestReasoningGoesBackWithEveryReplyInItsPlace(t *testing.T) {
	for name, want := range map[string][]string{
		"anthropic":         {`"type":"thinking"`, `Looking.`, `"type":"thinking"`, `"tool_use"`, `"type":"thinking"`, `Done.`},
		"openai":            {`"prompt_cache_key":"thread-1"`, `encrypted_content`, `"phase":"commentary"`, `"function_call"`, `encrypted_content`, `"phase":"final_answer"`},
		"gemini":            {`"thought_signature":"c2ln`},
		"deepseek":          {`"reasoning_content":"I should think first."`, `"reasoning_content":"I should think first."`},
		"openai-compatible": {`"reasoning_content":"I should think first."`, `"reasoning_content":"I should think first."`},
		"openrouter":        {`"text":"I should think first."`, `"text":"I should think first."`},
		"ollama":            {`"thinking":"I should think first."`, `"thinking":"I should think first."`},

		"openrouter/google/gemini-3.8-flash": {`"data":"c2ln`},
	} {
		c := converse(t, name, model.Spec{}, func(step int) scripted.Reply { return []scripted.Reply{scripted.Text("Done."), reads(step)}[step%2] })
		c.step()
		c.step()
		c.say("Go on.")
		c.step()
		rest := string(c.last().Body)
		for _, piece := range want {
			var found bool
			if _, rest, found = strings.Cut(rest, piece); !found {
				t.Fatalf("%s: no %s in its place in %s", name, piece, sentMessages(t, c.last()))
			}
		}
	}
}

func TestACompatibleServerGetsReasoningUnderItsOwnKeyAndNoOther(t *testing.T) {
	for want, reply := range map[string]scripted.Reply{
		`{"content":"Hi","reasoning":"hm","role":"assistant"}`:                         {Text: "Hi", Reasoning: []map[string]any{{"reasoning": "hm"}}},
		`{"content":"\u003cthink\u003ehm\u003c/think\u003e\n\nHi","role":"assistant"}`: {Text: "<think>hm</think>Hi"},
		`{"content":"Hi","role":"assistant"}`:                                          {Text: "Hi", Reasoning: []map[string]any{{"reasoning_content": nil}}},
	} {
		p, req := serve(t, model.Spec{Provider: "openai-compatible"}, reply), hello()
		req.Messages = append(req.Messages, complete(t, p, req).Message, req.Messages[0])
		if complete(t, p, req); !bytes.Contains(p.last().Body, []byte(want)) {
			t.Errorf("no %s in %s", want, p.last().Body)
		}
	}
}

// The calls below were stored by the first release, and made by other models.
func TestRepliesWithoutThisModelsReasoningAreStillTaken(t *testing.T) {
	const stored = `[{"role":"user","text":"hi"},
		{"role":"assistant","calls":[{"id":"functions.read_file:0","name":"read_file","args":{}}],"thoughts":{"provider":"anthropic","data":[{"thinking":"OLD","signature":"s"}]}},
		{"role":"tool","call_id":"functions.read_file:0","tool":"read_file"},
		{"role":"assistant","calls":[{"id":"b","name":"read_file","args":{}}],"thoughts":{"provider":"deepseek","data":{"reasoning":"OLD"}}},
		{"role":"tool","call_id":"b","tool":"read_file","text":"x"}]`
	eachProvider(t, func(t *testing.T, name string) {
		c := converse(t, name, model.Spec{}, reads)
		c.req.Messages = nil
		if err := json.Unmarshal([]byte(stored), &c.req.Messages); err != nil {
			t.Fatal(err)
		}
		c.step()
		c.step()
		// What a server behind a gateway wants is learned from one refusal.
		c.wantRefusals(map[string]int{"openai-compatible": 1}[name])
		if bytes.Contains(c.last().Body, []byte("OLD")) {
			t.Errorf("sent %s", sentMessages(t, c.last()))
		}
	})
}

func TestThinkingBoundToAnotherPromptIsDroppedForGood(t *testing.T) {
	c := converse(t, "anthropic", model.Spec{}, reads)
	c.step()
	c.step()
	c.req.System += "Changed."
	for range 3 {
		c.step()
	}
	c.wantRefusals(1)
	if n := bytes.Count(c.last().Body, []byte(`"type":"thinking"`)); n != 4 {
		t.Errorf("%d thinking blocks were sent, want those of the last two replies", n)
	}
}

func TestMessagesInARowAreJoinedOnceATemplateRefusesThem(t *testing.T) {
	for _, mode := range []model.ToolMode{model.NativeTools, model.JSONTools} {
		c := converse(t, "llama.cpp-server", model.Spec{ToolMode: mode}, reads)
		c.Alternate = true
		for i := range 3 {
			c.say(fmt.Sprint("Note ", i))
			c.step()
		}
		if c.wantRefusals(1); !c.last().Mentions("Note 0") || !c.last().Mentions("Note 2") {
			t.Errorf("%s: sent %s", mode, sentMessages(t, c.last()))
		}
	}
}

func TestAParameterThatIsRefusedIsLeftOutFromThenOn(t *testing.T) {
	c := converse(t, "openai", model.Spec{Params: map[string]any{"seed": 1.0, "reasoning_effort": "high", "max_completion_tokens": 900.0}}, reads)
	var told []model.Retry
	c.req.OnRetry = func(r model.Retry) { told = append(told, r) }
	c.step()
	c.step()
	c.wantRefusals(1)
	body := string(c.last().Body)
	if len(told) != 1 || !strings.Contains(told[0].Why, "seed") || !strings.Contains(body, `"reasoning":{"effort":"high"}`) || !strings.Contains(body, `"max_output_tokens":900`) {
		t.Errorf("told %v; sent %.200s", told, body[strings.Index(body, `"max_`):])
	}
}

func TestANewGPTBehindAChatOnlyGatewayGetsItsToolsInThePrompt(t *testing.T) {
	c := converse(t, "openai-compatible/gpt-6.2-sol", model.Spec{}, func(int) scripted.Reply {
		return scripted.Text(`{"type":"tool_call","tool":"read_file","args":{}}`)
	})
	if c.step(); len(c.step().Calls) != 1 {
		t.Error("no call was read")
	}
	c.wantRefusals(1)
}

func TestAProxyWithoutTheResponsesAPIGetsChatCompletions(t *testing.T) {
	var asked atomic.Int32
	mux := http.NewServeMux()
	mux.HandleFunc("/responses", func(w http.ResponseWriter, r *http.Request) { asked.Add(1); http.NotFound(w, r) })
	mux.Handle("/", scripted.Handler(func(scripted.Request) scripted.Reply { return scripted.Text("hi") }))
	server := httptest.NewServer(mux)
	defer server.Close()
	client := open(t, model.Spec{Provider: "openai", Name: "m", BaseURL: server.URL})
	if got := complete(t, client, hello()).Text + complete(t, client, hello()).Text; got != "hihi" || asked.Load() != 1 {
		t.Errorf("got %q after %d tries of the missing route", got, asked.Load())
	}
}

func TestNoCallsKeepsTheToolsAndGetsWords(t *testing.T) {
	eachProvider(t, func(t *testing.T, name string) {
		c := converse(t, name, model.Spec{}, reads)
		c.step()
		c.req.NoCalls = true
		reply := c.step()
		if reply.Calls != nil || reply.Text != "Looking." || !c.last().Offers("read_file") || bytes.Contains(c.last().Body, []byte("tool_choice")) == (name == "ollama") {
			t.Errorf("reply = %+v", reply)
		}
		c.wantRefusals(0)
	})
}

func TestRetiredNamesAndOverflowAreToldApart(t *testing.T) {
	if _, err := converse(t, "deepseek/deepseek-chat", model.Spec{}, reads).Complete(t.Context(), hello()); model.KindOf(err) != model.UnknownModel {
		t.Errorf("err = %v", err)
	}
	eachProvider(t, func(t *testing.T, name string) {
		c := converse(t, name, model.Spec{}, reads)
		c.Window = 4000
		if _, err := c.Complete(t.Context(), c.req); model.KindOf(err) != model.Overflow || strings.Contains(err.Error(), "Provider returned") {
			t.Errorf("err = %v", err)
		}
	})
}

func TestAReplySpentOnThinkingGetsMoreRoomThenLessEffort(t *testing.T) {
	for name, want := range map[string][2]string{
		"anthropic": {`"max_tokens":16384`, `"effort":"low"`}, "openai": {`"max_output_tokens":16384`, `"effort":"low"`},
		"deepseek": {`"max_tokens":16384`, `"reasoning_effort":"low"`}, "ollama": {`"num_predict":16384`, `"think":false`},
	} {
		c := converse(t, name, model.Spec{}, func(step int) scripted.Reply {
			return scripted.Reply{Text: map[int]string{3: "At last."}[step], Truncated: step != 3}
		})
		c.req.Sampling.MaxTokens = 4096
		reply := c.step()
		second, third := string(c.requests()[1].Body), string(c.last().Body)
		if reply.Text != "At last." || !strings.Contains(second, want[0]) || strings.Contains(second, want[1]) || !strings.Contains(third, want[1]) || len(c.last().Messages) != 1 {
			t.Errorf("%s: reply = %+v", name, reply)
		}
		c.say("Again.")
		if _, err := c.Complete(t.Context(), c.req); !strings.Contains(fmt.Sprint(err), "whole reply on thinking") || len(c.requests()) != 6 {
			t.Errorf("%s: after %d requests: %v", name, len(c.requests()), err)
		}
	}
}

func TestAStalledOrFailedStreamIsTriedAgain(t *testing.T) {
	eachProtocol(t, func(t *testing.T, spec model.Spec) {
		failed := events(`{"type":"error","error":{"type":"overloaded_error","message":"Overloaded"}}`)
		switch spec.Silence = 300 * time.Millisecond; spec.Provider {
		case "ollama":
			failed.Raw = []byte(`{"error":"Overloaded"}`)
		case "openai":
			failed = events(`{"type":"response.failed","response":{"error":{"code":"server_error","message":"Overloaded"}}}`)
		}
		req, why := hello(), ""
		req.OnRetry = func(r model.Retry) { why += r.Why }
		spec.Patience = time.Minute
		reply := complete(t, serve(t, spec, scripted.Hang("A few"), failed, scripted.Text("Whole.")), req)
		if reply.Text != "Whole." || !strings.Contains(why, "sent nothing for 300ms") || !strings.Contains(why, "Overloaded") {
			t.Errorf("got %q after %s", reply.Text, why)
		}
	})
}

func TestAServerThatTakesARequestAndSaysNothingIsGivenUp(t *testing.T) {
	t.Parallel()
	server := httptest.NewServer(scripted.Handler(func(r scripted.Request) scripted.Reply {
		<-r.Context.Done()
		return scripted.Reply{}
	}))
	defer server.Close()
	_, err := open(t, model.Spec{Provider: "openai", BaseURL: server.URL, Silence: 50 * time.Millisecond}).Complete(t.Context(), hello())
	if !strings.Contains(fmt.Sprint(err), "raise PROTOAGENT_MODEL_SILENCE_SECONDS") {
		t.Errorf("err = %v", err)
	}
}

func TestCostFollowsThePublishedPriceOrTheServersOwn(t *testing.T) {
	c := converse(t, "anthropic", model.Spec{}, reads)
	c.step()
	u := c.step().Usage
	if want := (0.10*float64(u.Cached) + 2.50*float64(u.Written) + 10*float64(u.Output)) / 1e6; !u.Priced || u.Written == 0 || math.Abs(u.Cost-want) > 1e-12 {
		t.Errorf("usage = %+v, want a cost of %v", u, want)
	}
	told := events(`{"choices":[{"delta":{"content":"hi"},"finish_reason":"stop"}],"error":null,"usage":{"prompt_tokens":9,"completion_tokens":1,"cost":0.25}}`)
	if u := complete(t, serve(t, model.Spec{Provider: "openrouter"}, told), hello()).Usage; !u.Priced || u.Cost != 0.25 {
		t.Errorf("usage = %+v", u)
	}
	if u := converse(t, "ollama", model.Spec{}, reads).step().Usage; u.Priced {
		t.Errorf("usage = %+v", u)
	}
}

// canned serves one reply in the provider's form, and does not parse requests.
func canned(tb testing.TB, reply scripted.Reply) (url string, connections *atomic.Int32) {
	lax, connections := scripted.Handler(func(scripted.Request) scripted.Reply { return reply }), new(atomic.Int32)
	server := httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		_, _ = io.Copy(io.Discard, r.Body)
		r.Body = io.NopCloser(strings.NewReader(`{"stream":true}`))
		lax.ServeHTTP(w, r)
	}))
	server.Config.ConnState = func(_ net.Conn, state http.ConnState) {
		if state == http.StateNew {
			connections.Add(1)
		}
	}
	server.Start()
	tb.Cleanup(server.Close)
	return server.URL, connections
}

func TestRequestsShareAConnection(t *testing.T) {
	eachProtocol(t, func(t *testing.T, spec model.Spec) {
		url, connections := canned(t, reads(0))
		spec.BaseURL = url
		client := open(t, spec)
		for range 20 {
			complete(t, client, hello())
		}
		// Closing any test server closes the idle connections of all.
		if n := connections.Load(); n > 10 {
			t.Errorf("20 requests made %d connections", n)
		}
	})
}

// BenchmarkStep times one more step of a conversation whose steps have 2 KB each.
func BenchmarkStep(b *testing.B) {
	result := strings.Repeat("\tif a < b { return \"x\" }\n", 80)
	for _, id := range []string{"anthropic", "openai", "deepseek", "ollama"} {
		for _, steps := range []int{30, 300} {
			b.Run(fmt.Sprint(id, "/", steps), func(b *testing.B) {
				url, _ := canned(b, reads(0))
				client := open(b, model.Spec{Provider: id, BaseURL: url})
				var req model.Request
				step := func() {
					reply := complete(b, client, req)
					req.Messages = append(req.Messages, reply.Message, reply.Calls[0].Result(result, false))
				}
				b.ReportAllocs()
				// A conversation is timed over the 20 steps around that length.
				for i := 0; b.Loop(); i++ {
					if i%20 == 0 {
						b.StopTimer()
						req = hello()
						for req.Thread = new(model.Thread); len(req.Messages) < 2*(steps-10); {
							step()
						}
						b.StartTimer()
					}
					step()
				}
			})
		}
	}
}
