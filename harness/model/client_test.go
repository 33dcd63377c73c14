package model_test

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/google/go-cmp/cmp"
	"pgregory.net/rapid"

	"free4chat-agent/harness/model"
)

var tools = []model.Tool{{Name: "read_file", Description: "Reads."}, {Name: "coder"}}

type backend func(name string, req model.Request) (model.Reply, error)

func (b backend) Send(_ context.Context, a model.Attempt) (model.Reply, error) {
	return b(a.Name, a.Request)
}

func says(req model.Request, chunks ...string) (model.Reply, error) {
	for _, chunk := range chunks {
		req.OnText(chunk)
	}
	return model.Reply{Message: model.Message{Text: strings.Join(chunks, "")}}, nil
}

// hear returns what a client makes of text, and what it shows before and after
// the server ends the reply.
func hear(tb testing.TB, mode model.ToolMode, chunks []string) (reply model.Reply, live, shown string) {
	var all strings.Builder
	client := model.NewClient(model.Spec{ToolMode: mode}, backend(func(_ string, req model.Request) (model.Reply, error) {
		defer func() { live = all.String() }()
		return says(req, chunks...)
	}))
	reply, err := client.Complete(tb.Context(), model.Request{Tools: tools, OnText: func(d string) { all.WriteString(d) }})
	if err != nil {
		tb.Fatal(err)
	}
	return reply, live, all.String()
}

// eachWay hears text in both tool modes, whole and a character at a time.
func eachWay(t *testing.T, text string, check func(reply model.Reply, live, shown string) bool) {
	t.Helper()
	for _, mode := range []model.ToolMode{model.NativeTools, model.JSONTools} {
		for _, chunks := range [][]string{{text}, strings.Split(text, "")} {
			if reply, live, shown := hear(t, mode, chunks); !check(reply, live, shown) {
				t.Errorf("%q in %s mode, %d chunks:\ntext %q, calls %s, malformed %q\nlive %q, shown %q", text, mode, len(chunks), reply.Text, calls(reply), reply.Malformed, live, shown)
				return
			}
		}
	}
}

func calls(r model.Reply) string {
	var list []string
	for _, c := range r.Calls {
		list = append(list, c.Name+string(c.Args))
	}
	return strings.Join(list, " ")
}

func TestToolRequestsSentAsTextBecomeCallsAndAreNeverShown(t *testing.T) {
	const read, bare = `read_file{"path":"a"}`, `{"name":"read_file","arguments":{"path":"a"}}`
	const typed = `{"type":"tool_call","tool":"read_file","args":{"path":"a"}}`
	for text, want := range map[string]string{
		typed:                           read,
		"\n  " + typed + "\n":           read,
		typed + "\nResult: it is empty": read,
		"```json\n" + typed + "\n```":   read,
		"<think>hm\n{</think>" + typed:  read,
		bare:                            read,
		"[" + bare + ", " + bare + "]":  read + " " + read,
		"[TOOL_CALLS][" + bare + "]":    read,
		"<tool_call>\n" + bare + "\n</tool_call>\n<tool_call>" + bare + "</tool_call>":                         read + " " + read,
		`{"name":"read_file","parameters":{"path":"a"}}`:                                                       read,
		`{"name":"read_file","arguments":"{\"path\":\"a\"}"}`:                                                  read,
		`{"tool_calls":[{"type":"function","function":` + bare + `}]}`:                                         read,
		`{"type":"tool_call","tool":"invented"}`:                                                               `invented{}`,
		`{"type":"agent_call","agent":"Coder","action":"infer","prompt":"a < b"}`:                              `coder{"task":"a < b"}`,
		`{"type":"agent_call","agent":"explorer","action":"tool_call","tool":"read_file","args":{"path":"a"}}`: read,
	} {
		eachWay(t, text, func(r model.Reply, _, shown string) bool {
			return calls(r) == want && r.Calls[0].ID != "" && r.Text == "" && strings.TrimSpace(shown) == ""
		})
	}
	for _, text := range []string{"I will look.\n" + typed, "I will look.\n```json\n" + bare + "\n```", "I will look. <tool_call>" + bare + "</tool_call>"} {
		eachWay(t, text, func(r model.Reply, _, shown string) bool {
			return calls(r) == read && r.Text == "I will look." && strings.TrimSpace(shown) == r.Text
		})
	}
}

func TestAnswersStayIntactEvenIfTheyAreJSON(t *testing.T) {
	for _, text := range []string{
		`{"name":"my-package","version":"1.0.0"}`,
		`{"name":"deploy","arguments":{}}`,
		`{"name":"read_file","description":"Reads.","parameters":{}}`,
		`{"type":"object","properties":{}}`,
		`{"name": oops`,
		`[1, 2, 3]`, "{", "<", "```",
		"A call looks like\n" + `{"type":"tool_call","tool":"read_file","args":{}}` + "\nand so on.",
	} {
		eachWay(t, text, func(r model.Reply, _, shown string) bool {
			return r.Text == text && shown == text && r.Calls == nil && r.Malformed == ""
		})
	}
}

func TestProseAndCodeStreamWithoutWaitingForTheEnd(t *testing.T) {
	for _, text := range []string{"Plain.", "Use:\n```go\nif a < b {\n}\n```\n[docs](x) done", "{\n  \"port\": 80\n} is it"} {
		eachWay(t, text, func(_ model.Reply, live, _ string) bool { return live == text })
	}
}

func TestFinalContentStreamsDecodedAndIsNotReadAgain(t *testing.T) {
	for text, want := range map[string]string{
		`{ "type": "final", "content": "a\n\"b\" \u00e9 \ud83d\ude00 世" }`:             "a\n\"b\" é 😀 世",
		`{"type":"final","content":"{\"type\":\"tool_call\",\"tool\":\"read_file\"}"}`: `{"type":"tool_call","tool":"read_file"}`,
	} {
		eachWay(t, text, func(r model.Reply, live, shown string) bool {
			return r.Text == want && live == want && shown == want && r.Calls == nil
		})
	}
	eachWay(t, `{"content":{"ok":true},"type":"final"}`, func(r model.Reply, _, shown string) bool { return r.Text == `{"ok":true}` && shown == r.Text })
}

func TestThoughtsAreNeverShown(t *testing.T) {
	eachWay(t, "\n<think>secret plan</think>\n\nHello", func(r model.Reply, _, shown string) bool { return r.Text == "Hello" && shown == "Hello" })
}

func TestUnusableRepliesGetACorrection(t *testing.T) {
	for _, text := range []string{
		"", " \n", "<think>never ends",
		`{"type":"tool_call","tool":"read_file","args":{"path":"a`,
		`{"type":"tool_call","tool":"read_file","args":[1]}`,
		`{"type":"tool_call","args":{}}`,
		`{"type":"final"}`,
		`<tool_call>{"name":"read_file","arguments":{path: a}}</tool_call>`,
	} {
		eachWay(t, text, func(r model.Reply, _, shown string) bool {
			return r.Malformed != "" && r.Calls == nil && r.Text != "" && shown == ""
		})
	}
}

func FuzzShownTextDoesNotDependOnChunks(f *testing.F) {
	f.Add("Hi\n```json\n{\"name\":\"read_file\",\"arguments\":{}}\n```", 5)
	f.Add(`{"type":"final","content":"a\u00e9b"}`, 30)
	f.Fuzz(func(t *testing.T, text string, at int) {
		runes := []rune(text)
		at = min(max(at, 0), len(runes))
		whole, _, wantShown := hear(t, model.NativeTools, []string{string(runes)})
		split, _, shown := hear(t, model.NativeTools, []string{string(runes[:at]), string(runes[at:])})
		if whole.Text != split.Text || calls(whole) != calls(split) || whole.Malformed == "" && shown != wantShown {
			t.Errorf("split at %d: %+v showing %q; whole: %+v showing %q", at, split, shown, whole, wantShown)
		}
	})
}

// transcript returns the messages that a backend would send.
func transcript(t *testing.T, a model.Attempt, encoded *int) (messages []model.Message) {
	t.Helper()
	pieces, err := a.Transcript("test", func(turn []model.Message) (values []any) {
		for _, m := range turn {
			values = append(values, m)
			*encoded++
		}
		return values
	})
	if err == nil {
		err = json.Unmarshal(fmt.Appendf(nil, "[%s]", bytes.TrimSuffix(bytes.Join(pieces, nil), []byte(","))), &messages)
	}
	if err != nil {
		t.Fatal(err)
	}
	return messages
}

func TestJSONModeRewritesTheConversationAsText(t *testing.T) {
	call := model.ToolCall{ID: "1", Name: "read_file", Args: json.RawMessage(`{"path":"a"}`)}
	var sent model.Attempt
	client := model.NewClient(model.Spec{Provider: "ollama", ToolMode: model.JSONTools}, model.BackendFunc(func(_ context.Context, a model.Attempt) (model.Reply, error) {
		sent = a
		return says(a.Request, "ok")
	}))
	_, err := client.Complete(t.Context(), model.Request{System: "Be brief.", Tools: tools, Messages: []model.Message{
		{Role: model.User, Text: "hi"}, {Role: model.Assistant, Text: "Hello."}, {Role: model.User, Text: "read a"},
		{Role: model.Assistant, Calls: []model.ToolCall{call}}, call.Result("no such file", true), {Role: model.User, Text: "Task record"},
	}})
	if err != nil {
		t.Fatal(err)
	}
	want := []model.Message{
		{Role: model.User, Text: "hi"}, {Role: model.Assistant, Text: `{"type":"final","content":"Hello."}`}, {Role: model.User, Text: "read a"},
		{Role: model.Assistant, Text: `{"type":"tool_call","tool":"read_file","args":{"path":"a"}}`},
		{Role: model.User, Text: "Error from read_file:\nno such file"}, {Role: model.User, Text: "Task record"},
	}
	if diff := cmp.Diff(want, transcript(t, sent, new(int))); diff != "" {
		t.Error(diff)
	}
	if sent.Tools != nil || !strings.HasPrefix(sent.System, "Be brief.\n") || !json.Valid(sent.Schema) {
		t.Errorf("sent %+v", sent.Request)
	}
}

func TestAThreadEncodesEachMessageOnce(t *testing.T) {
	a, encoded := model.Attempt{Request: model.Request{Thread: new(model.Thread)}}, 0
	for range 50 {
		a.Messages = append(a.Messages, model.Message{Role: model.User, Text: "q"})
		transcript(t, a, &encoded)
		a.Messages = append(a.Messages, model.Message{Role: model.Assistant, Text: "a"})
	}
	if encoded != 99 {
		t.Errorf("99 messages took %d encodings", encoded)
	}
}

func TestAThreadSendsItsMessagesHoweverTheyChanged(t *testing.T) {
	message := rapid.Custom(func(t *rapid.T) model.Message {
		role := rapid.SampledFrom([]model.Role{model.User, model.Assistant, model.ToolResult}).Draw(t, "role")
		return model.Message{Role: role, Text: rapid.StringN(0, 1, -1).Draw(t, "text"), Calls: []model.ToolCall{{Args: []byte("{}")}}, Thoughts: &model.Thoughts{Data: []byte("1")}}
	})
	rapid.Check(t, func(r *rapid.T) {
		a := model.Attempt{Request: model.Request{Thread: new(model.Thread)}}
		for range 20 {
			a.Messages = append(a.Messages, message.Draw(r, "message"))
			switch i := rapid.IntRange(0, len(a.Messages)-1).Draw(r, "at"); rapid.IntRange(0, 7).Draw(r, "change") {
			case 0:
				a.Messages = slices.Delete(a.Messages, 0, i)
			case 1:
				a.Messages = a.Messages[:i+1]
			case 2:
				a.Messages[i].Thoughts = nil
			case 3:
				a.Messages[i].Calls[0].Args = []byte(`{"shortened":true}`)
			case 4:
				a.Messages[i] = message.Draw(r, "other")
			}
			if diff := cmp.Diff(a.Messages, transcript(t, a, new(int))); diff != "" {
				r.Fatal(diff)
			}
		}
	})
}

// attempts runs one inference in virtual time against a server that answers
// each model as told, and lists the requests as "model mode".
func attempts(t *testing.T, spec model.Spec, answer backend) (log []string, took time.Duration, reply model.Reply, err error) {
	synctest.Test(t, func(t *testing.T) {
		spec.Name = "main"
		client := model.NewClient(spec, backend(func(name string, req model.Request) (model.Reply, error) {
			log = append(log, name+map[bool]string{true: " json", false: " native"}[req.Tools == nil])
			return answer(name, req)
		}))
		start := time.Now()
		reply, err = client.Complete(t.Context(), model.Request{Tools: tools, OnText: func(string) {}})
		took = time.Since(start)
	})
	return log, took, reply, err
}

func status(code int, message string, header http.Header) (model.Reply, error) {
	return model.Reply{}, model.Spec{}.StatusError(code, header, []byte(message))
}

func TestRetriesAndFallbacks(t *testing.T) {
	fallbacks := model.Spec{Fallbacks: []string{"b", "c", "d"}}
	for name, c := range map[string]struct {
		spec   model.Spec
		answer backend
		tries  string
		result string
	}{
		"a transient failure is retried, then each of two fallbacks tried once in JSON mode": {
			fallbacks, func(string, model.Request) (model.Reply, error) { return status(503, "", nil) },
			"main native, main native, main native, b json, c json", "busy",
		},
		"the reply names the fallback that gave it": {
			fallbacks, func(name string, req model.Request) (model.Reply, error) {
				if name == "c" {
					return says(req, "ok")
				}
				return status(map[string]int{"main": 429, "b": 400}[name], "", nil)
			},
			"main native, main native, main native, b json, c json", "c",
		},
		"a lasting failure is not repeated": {
			fallbacks, func(string, model.Request) (model.Reply, error) { return status(401, "", nil) },
			"main native", "unauthorized",
		},
		"an empty account is not a rate limit": {
			fallbacks, func(string, model.Request) (model.Reply, error) { return status(429, "insufficient_quota", nil) },
			"main native", "refused",
		},
		"a server that never answered is not waited for": {
			model.Spec{Patience: time.Minute}, func(string, model.Request) (model.Reply, error) {
				return model.Reply{}, model.Spec{}.ConnectionError(errors.New("refused"))
			},
			"main native, main native, main native", "unreachable",
		},
		"moderation is not a bad key": {
			fallbacks, func(string, model.Request) (model.Reply, error) { return status(403, "Your input was flagged", nil) },
			"main native", "refused",
		},
		"a long Retry-After goes straight to the fallbacks": {
			fallbacks, func(string, model.Request) (model.Reply, error) {
				return status(429, "", http.Header{"Retry-After": {"3600"}})
			},
			"main native, b json, c json", "busy",
		},
		"auto mode turns to JSON if the model has no tools": {
			model.Spec{ToolMode: model.AutoTools}, func(_ string, req model.Request) (model.Reply, error) {
				if req.Tools != nil {
					return status(400, "m does not support tools", nil)
				}
				return says(req, "ok")
			},
			"main native, main json", "main",
		},
		"native mode does not": {
			model.Spec{ToolMode: model.NativeTools}, func(string, model.Request) (model.Reply, error) {
				return status(400, "m does not support tools", nil)
			},
			"main native", "no_tools",
		},
	} {
		t.Run(name, func(t *testing.T) {
			log, _, reply, err := attempts(t, c.spec, c.answer)
			if tries, result := strings.Join(log, ", "), reply.Model+string(model.KindOf(err)); tries != c.tries || result != c.result {
				t.Errorf("tried %s with result %s; want %s with %s", tries, result, c.tries, c.result)
			}
		})
	}
}

func TestRetryWaitsAsLongAsTheServerAsks(t *testing.T) {
	for body, header := range map[string]http.Header{
		"rate limited": {"Retry-After": {"45"}},
		`[{"error":{"message":"over the maximum number of tokens a minute","details":[{"retryDelay": "45s"}]}}]`: nil,
	} {
		_, took, _, err := attempts(t, model.Spec{Patience: time.Minute}, func(string, model.Request) (model.Reply, error) { return status(429, body, header) })
		if took != 90*time.Second || model.KindOf(err) != model.Busy {
			t.Errorf("%s: two retries took %v: %v", body, took, err)
		}
	}
}

func TestAServerThatAnsweredIsRetriedForAMinuteAndEachWaitIsTold(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		start, tries := time.Now(), 0
		client := model.NewClient(model.Spec{Patience: time.Minute}, backend(func(_ string, req model.Request) (model.Reply, error) {
			switch tries++; {
			case tries == 1:
				req.OnText("Half an ans")
				return status(529, "Overloaded", nil)
			case time.Since(start) < time.Minute:
				return model.Reply{}, model.Spec{}.ConnectionError(errors.New("refused"))
			}
			return says(req, "Whole.")
		}))
		var shown, why string
		var waited time.Duration
		reply, err := client.Complete(t.Context(), model.Request{
			OnText:  func(d string) { shown += d },
			OnRetry: func(r model.Retry) { shown, why, waited = "", why+r.Why, waited+r.Wait },
		})
		if err != nil || reply.Text != "Whole." || shown != reply.Text || waited != time.Since(start) || !strings.Contains(why, "HTTP 529: Overloaded") {
			t.Errorf("got %q, %v, showing %q; told of %v in %v because %s", reply.Text, err, shown, waited, time.Since(start), why)
		}
	})
}

func TestCancellingDuringAPauseEndsTheInference(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	client := model.NewClient(model.Spec{Fallbacks: []string{"b"}}, backend(func(name string, _ model.Request) (model.Reply, error) {
		if ctx.Err() != nil {
			t.Errorf("asked %q after the cancellation", name)
		}
		cancel()
		return status(503, "", nil)
	}))
	if _, err := client.Complete(ctx, model.Request{}); !errors.Is(err, context.Canceled) {
		t.Errorf("err = %v", err)
	}
}

func TestProfileIsReadFromTheName(t *testing.T) {
	for name, want := range map[string]model.Profile{
		"gpt-5-nano": model.API, "claude-opus-5": model.API, "gemini-2.5-pro": model.API, "gemini-flash-latest": model.API,
		"qwen3:8b": model.Small, "gemma4:e4b": model.Small, "/m/SmolLM2-135M.gguf": model.Small, "Llama-3.2-1.5B_Q4": model.Small,
		"qwen:14b": model.Medium, "mistral-small:24b": model.Medium, "qwen3-30b-a3b": model.Large, "mixtral:8x7b": model.Large,
		"gpt-5.4-mini": model.API, "gpt-6.2-sol": model.API, "gpt-6-mini": model.API, "claude-haiku-5-5": model.API, "deepseek-flash": model.API,
		"gpt-4o-mini": model.Small, "mistral-medium": model.Medium, "mistral-large": model.Large, "qwen-turbo-1m": model.API,
	} {
		if got := model.Auto.For(name, false); got != want {
			t.Errorf("%s is %s, want %s", name, got, want)
		}
	}
	if local, chosen := model.Auto.For("mystery", true), model.Large.For("qwen3:8b", true); local != model.Medium || chosen != model.Large {
		t.Errorf("an unknown local model is %s; a chosen profile became %s", local, chosen)
	}
}

func TestSpecNeverPrintsItsKey(t *testing.T) {
	spec := model.Spec{Provider: "llama.cpp-local", Name: "/home/me/m.gguf", APIKey: "canary-key"}
	if got := fmt.Sprintf("%v %+v", spec, &spec); strings.Contains(got, "canary") || spec.Label() != "llama.cpp-local/m.gguf" {
		t.Errorf("printed %s, labelled %s", got, spec.Label())
	}
}

func BenchmarkStreamedAnswer(b *testing.B) {
	for _, lines := range []int{100, 10_000} {
		text := strings.Repeat("Some words, then `if a < b { run() }` as code.\n", lines)
		chunks := strings.SplitAfter(text, " ")
		b.Run(fmt.Sprint(lines, "lines"), func(b *testing.B) {
			b.SetBytes(int64(len(text)))
			for b.Loop() {
				hear(b, model.NativeTools, chunks)
			}
		})
	}
}
