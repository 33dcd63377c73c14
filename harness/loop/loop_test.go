package loop_test

import (
	"context"
	"errors"
	"net/http/httptest"
	"strings"
	"sync"
	"testing"

	"github.com/google/go-cmp/cmp"

	"free4chat-agent/harness/loop"
	"free4chat-agent/harness/model"
	"free4chat-agent/harness/model/ollama"
	"free4chat-agent/harness/model/scripted"
	"free4chat-agent/internal/testenv"
)

type permissive struct{}

func (permissive) Before(context.Context, loop.Progress) (loop.Step, error) { return loop.Step{}, nil }
func (permissive) After(model.Reply) string                                 { return "" }
func (permissive) Use(ctx context.Context, t loop.Tool, call model.ToolCall) (string, error) {
	return t.Run(ctx, call.Args)
}

// run has a model make the named calls in one reply, and returns their results.
func run(t *testing.T, role loop.Role, calls string) (results []string, err error) {
	server := httptest.NewServer(scripted.Handler(func(req scripted.Request) (reply scripted.Reply) {
		if req.Last().Role == model.ToolResult {
			return scripted.Text("Done.")
		}
		for name := range strings.FieldsSeq(calls) {
			reply = reply.And(name, nil)
		}
		return reply
	}))
	defer server.Close()
	role.Policy = permissive{}
	if role.Model, err = ollama.Open(t.Context(), model.Spec{Provider: "ollama", Name: scripted.Name, BaseURL: server.URL, MaxCorrections: 2}); err != nil {
		t.Fatal(err)
	}
	ctx, cancel := context.WithTimeout(t.Context(), testenv.Patience)
	defer cancel()
	c := loop.Resume("test", "", nil)
	_, err = role.Run(ctx, c, model.Message{Role: model.User, Text: "go"})
	for _, m := range c.Messages() {
		if m.Role == model.ToolResult {
			results = append(results, m.Text)
		}
	}
	return results, err
}

func TestCallsOfOneReplyRunInThisOrderAndEachGetsAResult(t *testing.T) {
	const skipped = "Not run, since an earlier call of this reply was turned back."
	errOver := errors.New("over")
	for _, c := range []struct {
		calls, order string
		refuse       bool
		results      []string
		err          error
	}{
		{calls: "read edit read plan edit run edit", order: "read edit plan edit commit read run edit commit"},
		{calls: "fail run", order: "fail run", results: []string{"exit 1", "run"}},
		{calls: "edit bad edit run read", order: "edit bad edit commit read", results: []string{"edit", "Error: no: Try again.", "edit, saved", skipped, "read"}},
		{calls: "edit edit run", refuse: true, order: "edit edit commit", results: []string{"refused", "Not applied, like the first of this reply's edits.", skipped}},
		{calls: "edit stop read", order: "edit commit stop", results: []string{"edit, saved", "over", skipped}, err: errOver},
	} {
		var order []string
		tool := func(o loop.Order, name string, err error) loop.Tool {
			return loop.Define(o, name, "", func(context.Context, struct{}) (string, error) { order = append(order, name); return name, err })
		}
		results, err := run(t, loop.Role{
			Tools: []loop.Tool{
				tool(loop.Read, "read", nil), tool(loop.Staged, "edit", nil), tool(loop.Inline, "plan", nil), tool(loop.Serial, "run", nil),
				tool(loop.Staged, "bad", loop.Reject("no", "Try again.")), tool(loop.Serial, "fail", errors.New("exit 1")), tool(loop.Serial, "stop", loop.Stop(errOver)),
			},
			Commit: func(context.Context) (string, error) {
				if order = append(order, "commit"); c.refuse {
					return "", errors.New("refused")
				}
				return ", saved", nil
			},
		}, c.calls)
		if got := strings.Join(order, " "); got != c.order || !errors.Is(err, c.err) || len(results) != len(strings.Fields(c.calls)) {
			t.Errorf("%s ran as %s, with %d results and the error %v", c.calls, got, len(results), err)
		}
		if diff := cmp.Diff(c.results, results); c.results != nil && diff != "" {
			t.Errorf("%s: %s", c.calls, diff)
		}
	}
}

func TestReadsOfOneReplyRunSideBySide(t *testing.T) {
	var begun sync.WaitGroup
	begun.Add(3)
	together := make(chan struct{})
	go func() { begun.Wait(); close(together) }()
	read := loop.Define(loop.Read, "read", "", func(ctx context.Context, _ struct{}) (string, error) {
		begun.Done()
		select {
		case <-together:
			return "met", nil
		case <-ctx.Done():
			return "", ctx.Err()
		}
	})
	if results, err := run(t, loop.Role{Tools: []loop.Tool{read}}, "read read read"); err != nil || strings.Join(results, " ") != "met met met" {
		t.Errorf("%q, %v", results, err)
	}
}

func TestSchemaAndArgumentsComeFromAGoType(t *testing.T) {
	type shared struct {
		Paths []string `json:"paths" help:"which"`
	}
	type args struct {
		Kind string `json:"kind" enum:"a b"`
		shared
		All    *bool `json:"all,omitempty"`
		Hidden int   `json:"hidden,omitempty" help:"-"`
	}
	var got args
	tool := loop.Define(loop.Read, "t", "", func(_ context.Context, a args) (string, error) { got = a; return "", nil })
	const schema = `{"type":"object","properties":{"kind":{"type":"string","enum":["a","b"]},"paths":{"type":"array","items":{"type":"string"},"description":"which"},"all":{"type":"boolean"}},"required":["kind","paths"]}`
	if string(tool.Schema) != schema {
		t.Errorf("schema: %s", tool.Schema)
	}
	if _, err := tool.Run(t.Context(), []byte(`{"kind":"a","paths":"x","all":"true","hidden":"7"}`)); err != nil || got.Paths[0] != "x" || !*got.All || got.Hidden != 7 {
		t.Errorf("%+v, %v", got, err)
	}
	for given, want := range map[string]string{`{"kind":"c","paths":[]}`: "one of a, b", `{"kind":"a"}`: "paths is missing", `{"kind":"a","paths":7}`: "JSON array", `[]`: "not a JSON object"} {
		if _, err := tool.Run(t.Context(), []byte(given)); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: %v", given, err)
		}
	}
}
