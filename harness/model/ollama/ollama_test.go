package ollama_test

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"

	"free4chat-agent/harness/model"
	"free4chat-agent/harness/model/ollama"
	"free4chat-agent/harness/model/scripted"
)

// echo serves a model with the given capabilities that answers with the body of
// each request, and counts the questions about it.
func echo(t *testing.T, capabilities string) (url string, shows *atomic.Int32) {
	shows = new(atomic.Int32)
	mux := http.NewServeMux()
	mux.HandleFunc("/api/show", func(w http.ResponseWriter, _ *http.Request) {
		shows.Add(1)
		fmt.Fprintf(w, `{"capabilities":%s}`, capabilities)
	})
	mux.Handle("/", scripted.Handler(func(r scripted.Request) scripted.Reply { return scripted.Text("Got " + string(r.Body)) }))
	server := httptest.NewServer(mux)
	t.Cleanup(server.Close)
	return server.URL, shows
}

func sent(t *testing.T, spec model.Spec) string {
	t.Helper()
	client, err := ollama.Open(t.Context(), spec)
	if err != nil {
		t.Fatal(err)
	}
	reply, err := client.Complete(t.Context(), model.Request{Tools: []model.Tool{{Name: "look"}}})
	if err != nil {
		t.Fatal(err)
	}
	return reply.Text
}

func TestAutoModeIsNativeOnlyIfTheModelAdvertisesTools(t *testing.T) {
	for _, c := range []struct {
		name, capabilities string
		mode               model.ToolMode
		want               []string
	}{
		{"qwen:8b", `["tools"]`, model.AutoTools, []string{`"tools":[`}},
		{"old:8b", `["completion"]`, model.AutoTools, []string{`"format":{`}},
		{"forced:8b", `["completion"]`, model.NativeTools, []string{`"tools":[`}},
		{"gemma4:e4b", `["tools"]`, model.AutoTools, []string{`"format":{`, `"think":false`}},
		{"gemma4:31b", `["tools"]`, model.AutoTools, []string{`"tools":[`}},
	} {
		url, _ := echo(t, c.capabilities)
		body := sent(t, model.Spec{Provider: "ollama", Name: c.name, BaseURL: url, ToolMode: c.mode})
		for _, want := range c.want {
			if !strings.Contains(body, want) {
				t.Errorf("%s: no %s in %s", c.name, want, body)
			}
		}
	}
}

func TestCapabilitiesAreAskedForOnce(t *testing.T) {
	url, shows := echo(t, `["tools"]`)
	for range 3 {
		sent(t, model.Spec{Provider: "ollama", Name: t.Name(), BaseURL: url})
	}
	if n := shows.Load(); n != 1 {
		t.Errorf("asked %d times", n)
	}
}

func TestSmallModelsGetAnOutputLimit(t *testing.T) {
	url, _ := echo(t, `["tools"]`)
	spec := model.Spec{Provider: "ollama", BaseURL: url, Local: true, Profile: model.Small, Window: 8192, Params: map[string]any{"keep_alive": "1h"}}
	body := sent(t, spec)
	if !strings.Contains(body, `"options":{"num_ctx":8192,"num_predict":4096}`) || !strings.Contains(body, `"keep_alive":"1h"`) {
		t.Error(body)
	}
	if spec.Profile = model.Large; strings.Contains(sent(t, spec), "num_predict") {
		t.Error("a large model got a limit")
	}
}
