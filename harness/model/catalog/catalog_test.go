package catalog_test

import (
	"cmp"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"free4chat-agent/harness/config"
	"free4chat-agent/harness/model"
	"free4chat-agent/harness/model/catalog"
	"free4chat-agent/harness/model/scripted/strict"
)

type env map[string]string

type saved = map[string]config.Provider

func serve(t *testing.T, status int, body string) string {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		w.WriteHeader(status)
		fmt.Fprint(w, body)
	}))
	t.Cleanup(server.Close)
	return server.URL
}

// down is the address of a server of this test's that hangs up on everyone.
func down(t *testing.T) string {
	server := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) { panic(http.ErrAbortHandler) }))
	t.Cleanup(server.Close)
	return server.URL
}

// choose points every address that vars leaves open at a server that is down.
func choose(t *testing.T, cfg config.Config, flag string, vars env) (model.Spec, error) {
	nowhere := down(t)
	return catalog.Choose(t.Context(), &cfg, flag, func(name string) string {
		if value, ok := vars[name]; ok || !strings.HasSuffix(name, "_URL") || name == "OPENAI_COMPATIBLE_BASE_URL" {
			return value
		}
		return nowhere
	})
}

func spec(t *testing.T, id string, p config.Provider, vars env) (model.Spec, error) {
	t.Helper()
	provider, err := catalog.Lookup(id)
	if err != nil {
		t.Fatal(err)
	}
	return provider.Spec(&config.Config{Providers: saved{id: p}}, "m", func(name string) string { return vars[name] })
}

func TestFlagBeatsVariableBeatsConfigBeatsKeyBeatsLocalServer(t *testing.T) {
	cfg := config.Config{ActiveProvider: "lmstudio", Providers: saved{"lmstudio": {Model: "saved"}}}
	vars := env{
		"PROTOAGENT_MODEL": "Ollama/from-variable", "DEEPSEEK_API_KEY": "k", "OPENROUTER_API_KEY": "k",
		"LLAMACPP_SERVER_URL": serve(t, 200, `{"data":[{"id":"text-embedding"},{"id":"running"}]}`),
	}
	flag := "openrouter/acme/big"
	for _, step := range []struct {
		want   string
		remove func()
	}{
		{"openrouter/acme/big", func() { flag = "" }},
		{"ollama/from-variable", func() { delete(vars, "PROTOAGENT_MODEL") }},
		{"lmstudio/saved", func() { cfg.ActiveProvider = "" }},
		{"deepseek/deepseek-flash", func() { vars["DEEPSEEK_API_KEY"], vars["OPENROUTER_API_KEY"] = " ", "" }},
		{"llama.cpp-server/running", func() {}},
	} {
		if got, err := choose(t, cfg, flag, vars); err != nil || got.String() != step.want {
			t.Fatalf("chose %v, %v; want %s", got, err, step.want)
		}
		step.remove()
	}
}

func TestWithNoModelTheErrorSaysHowToAddOne(t *testing.T) {
	_, err := choose(t, config.Config{}, "", env{
		"OLLAMA_URL":          serve(t, 200, `{"models":[]}`),
		"LLAMACPP_SERVER_URL": serve(t, 200, `{"some":"other program"}`),
	})
	for _, words := range []string{"ollama is running but has no chat model", "ANTHROPIC_API_KEY", "--model PROVIDER/NAME", "--agent", "up --demo"} {
		if model.KindOf(err) != model.NoModel || !strings.Contains(err.Error(), words) {
			t.Errorf("no %q in %v", words, err)
		}
	}
}

func TestAChoiceThatCannotWorkSaysWhy(t *testing.T) {
	notAModel := filepath.Join(t.TempDir(), "m.gguf")
	if err := os.WriteFile(notAModel, []byte("<html>"), 0o600); err != nil {
		t.Fatal(err)
	}
	for flag, want := range map[string]string{
		"gpt-5":                        "PROVIDER is one of anthropic, openai",
		"openai/gpt-5":                 "Set OPENAI_API_KEY",
		"openai-compatible/m":          "Set OPENAI_COMPATIBLE_BASE_URL",
		"ollama":                       "Cannot reach ollama",
		"llama.cpp-local/missing.gguf": "Cannot open the model file",
		"llama.cpp-local/" + notAModel: "not a GGUF file",
	} {
		if _, err := choose(t, config.Config{}, flag, nil); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: %v; want %q", flag, err, want)
		}
	}
}

func TestStoredKeyBeatsTheVariableAndNoProviderBorrowsOne(t *testing.T) {
	vars := env{"OPENAI_API_KEY": "variable\n", "OPENAI_COMPATIBLE_BASE_URL": "localhost:9"}
	fromVariable, _ := spec(t, "openai", config.Provider{}, vars)
	stored, _ := spec(t, "openai", config.Provider{APIKey: "stored"}, vars)
	other, _ := spec(t, "openai-compatible", config.Provider{}, vars)
	if fromVariable.APIKey != "variable" || stored.APIKey != "stored" || other.APIKey != "" {
		t.Errorf("keys are %q, %q and %q", fromVariable.APIKey, stored.APIKey, other.APIKey)
	}
}

func TestAddressesAreReadAsPeopleGiveThem(t *testing.T) {
	for _, c := range []struct{ id, variable, value, want string }{
		{"ollama", "OLLAMA_HOST", "0.0.0.0", "http://127.0.0.1:11434"},
		{"ollama", "OLLAMA_HOST", ":5000", "http://127.0.0.1:5000"},
		{"ollama", "OLLAMA_HOST", "[::1]:5000", "http://[::1]:5000"},
		{"ollama", "OLLAMA_URL", "https://box.example/v1/", "https://box.example"},
		{"lmstudio", "LMSTUDIO_URL", " localhost:1 ", "http://localhost:1/v1"},
		{"openai-compatible", "OPENAI_COMPATIBLE_BASE_URL", "llm.example/api/chat/completions", "https://llm.example/api"},
		{"anthropic", "ANTHROPIC_BASE_URL", "https://proxy.example/v1", "https://proxy.example"},
		{"openai", "OPENAI_BASE_URL", "https://me:secret@proxy.example", ""},
		{"openai", "OPENAI_BASE_URL", "ftp://proxy.example", ""},
	} {
		got, err := spec(t, c.id, config.Provider{}, env{c.variable: c.value})
		if got.BaseURL != c.want || (err != nil) != (c.want == "") || strings.Contains(fmt.Sprint(err), "secret") {
			t.Errorf("%s=%s gave %q, %v; want %q", c.variable, c.value, got.BaseURL, err, c.want)
		}
	}
}

func TestOllamaWindowAndToolModeFollowTheirPrecedence(t *testing.T) {
	p := config.Provider{ContextWindow: 3000, ModelParams: map[string]any{"num_ctx": 5000.0}, ToolCalling: model.NativeTools}
	vars := env{"PROTOAGENT_OLLAMA_NUM_CTX": "4000", "OLLAMA_CONTEXT_LENGTH": "6000", "PROTOAGENT_OLLAMA_TOOL_CALLING": "JSON"}
	for _, step := range []struct {
		want   string
		remove func()
	}{
		{"3000 native", func() { p.ContextWindow, p.ToolCalling = 0, "" }},
		{"4000 json", func() { vars = env{"OLLAMA_CONTEXT_LENGTH": "6000"} }},
		{"5000 auto", func() { p.ModelParams = nil }},
		{"6000 auto", func() { vars = nil }},
		{"0 auto", func() {}},
	} {
		if got, err := spec(t, "ollama", p, vars); err != nil || fmt.Sprint(got.Window, " ", got.ToolMode) != step.want {
			t.Fatalf("got %d %s, %v; want %s", got.Window, got.ToolMode, err, step.want)
		}
		step.remove()
	}
	if _, err := spec(t, "ollama", p, env{"PROTOAGENT_OLLAMA_NUM_CTX": "lots"}); model.KindOf(err) != model.Misconfigured {
		t.Errorf("err = %v", err)
	}
}

func serveStrict(t *testing.T, id string, window int) string {
	provider := strict.New(id, nil)
	provider.Window = cmp.Or(window, provider.Window)
	server := httptest.NewServer(provider)
	t.Cleanup(server.Close)
	return server.URL
}

func TestEachHostedChoiceIsOneThatItsProviderHas(t *testing.T) {
	vars := env{}
	for _, p := range catalog.Providers() {
		if p.Hosted {
			vars[p.KeyVariable], vars[strings.ToUpper(p.ID)+"_BASE_URL"] = "k", serveStrict(t, p.ID, 0)
		}
	}
	choices := catalog.Choices(&config.Config{}, func(name string) string { return vars[name] })
	if len(choices) < 5 {
		t.Errorf("choices are %q", choices)
	}
	for _, choice := range choices {
		spec, err := choose(t, config.Config{}, choice, vars)
		if err == nil {
			err = catalog.Preflight(t.Context(), spec)
		}
		if spec = catalog.Learn(t.Context(), spec); err != nil || spec.Window < 200_000 || spec.Profile != model.API {
			t.Errorf("%s: %v, with window %d and profile %s", choice, err, spec.Window, spec.Profile)
		}
	}
}

func TestChoicesAreOnlyModelsThatAreSetUp(t *testing.T) {
	cfg := config.Config{Providers: saved{
		"deepseek": {APIKey: "k", Model: "deepseek-v4-pro"}, "openai": {Model: "has-no-key"}, "openai-compatible": {Model: "has-no-address"},
		"ollama": {Model: "a", FallbackModels: []string{"b"}},
	}}
	want := []string{"deepseek/deepseek-v4-pro", "deepseek/deepseek-flash", "ollama/a", "ollama/b"}
	if got := catalog.Choices(&cfg, func(string) string { return "" }); !slices.Equal(got, want) {
		t.Errorf("got %q", got)
	}
}

func TestTheWindowIsTheServersElseThePublishedOne(t *testing.T) {
	for _, c := range []struct {
		spec model.Spec
		want int
	}{
		{model.Spec{Provider: "anthropic", Name: "claude-sonnet-5-5", BaseURL: serveStrict(t, "anthropic", 300_000)}, 300_000},
		{model.Spec{Provider: "anthropic", Name: "claude-sonnet-5-5", BaseURL: down(t)}, 1_000_000},
		{model.Spec{Provider: "openai", Name: "gpt-5.4-mini", BaseURL: down(t)}, 272_000},
		{model.Spec{Provider: "openai", Name: "gpt-5.4-mini", BaseURL: down(t), Window: 9000}, 9000},
		{model.Spec{Provider: "openai-compatible", Name: "kimi-thinking", BaseURL: serveStrict(t, "openai-compatible", 0)}, 262_144},
		{model.Spec{Provider: "openai-compatible", Name: "unheard-of", BaseURL: down(t)}, 0},
		{model.Spec{Provider: "lmstudio", Name: "qwen3-32b", BaseURL: serveStrict(t, "lmstudio", 8192), Window: 32_000}, 8192},
		{model.Spec{Provider: "lmstudio", Name: "m", BaseURL: serve(t, 200, `{"data":[{"id":"m","loaded_context_length":4096}]}`)}, 4096},
		{model.Spec{Provider: "ollama", Name: "big", BaseURL: serveStrict(t, "ollama", 0)}, 65_536},
		{model.Spec{Provider: "ollama", Name: "small", BaseURL: down(t), Profile: model.Small}, 32_768},
		{model.Spec{Provider: "ollama", Name: "short", BaseURL: serveStrict(t, "ollama", 8192)}, 8192},
		{model.Spec{Provider: "ollama", Name: "loaded", BaseURL: serve(t, 200, `{"models":[{"name":"loaded","context_length":131072}]}`)}, 131_072},
	} {
		if got := catalog.Learn(t.Context(), c.spec).Window; got != c.want {
			t.Errorf("%v has window %d, want %d", c.spec, got, c.want)
		}
	}
}

func TestWaitsHaveDefaultsAndVariables(t *testing.T) {
	hosted, _ := spec(t, "openai", config.Provider{}, nil)
	local, _ := spec(t, "ollama", config.Provider{}, nil)
	set, _ := spec(t, "ollama", config.Provider{}, env{"PROTOAGENT_MODEL_SILENCE_SECONDS": "7", "PROTOAGENT_MODEL_RETRY_SECONDS": "0"})
	if hosted.Patience != time.Minute || hosted.Silence != 5*time.Minute || local.Silence != 30*time.Minute || set.Silence != 7*time.Second || set.Patience != 0 {
		t.Error(hosted.Patience, hosted.Silence, local.Silence, set.Silence, set.Patience)
	}
	if _, err := spec(t, "ollama", config.Provider{}, env{"PROTOAGENT_MODEL_SILENCE_SECONDS": "0"}); model.KindOf(err) != model.Misconfigured {
		t.Errorf("err = %v", err)
	}
}

func TestPreflightReportsAModelThatCannotBeUsed(t *testing.T) {
	tags := serve(t, 200, `{"models":[{"name":"qwen:latest"}]}`)
	guarded := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Path != "/models" {
			w.WriteHeader(http.StatusUnauthorized)
		}
		fmt.Fprint(w, `{"data":[{"id":"m"}]}`)
	}))
	defer guarded.Close()
	for _, c := range []struct {
		spec model.Spec
		kind model.Kind
		says string
	}{
		{model.Spec{Provider: "ollama", Name: "qwen", BaseURL: tags}, "", ""},
		{model.Spec{Provider: "ollama", Name: "other", BaseURL: tags}, model.UnknownModel, "It has qwen:latest"},
		{model.Spec{Provider: "gemini", Name: "g", APIKey: "k", BaseURL: serve(t, 200, `{"data":[{"id":"models/g"}]}`)}, "", ""},
		{model.Spec{Provider: "llama.cpp-server", Name: "any", BaseURL: serve(t, 200, `{"data":[{"id":"m"}]}`)}, "", ""},
		{model.Spec{Provider: "llama.cpp-server", BaseURL: guarded.URL}, model.Unauthorized, "needs an API key"},
		{model.Spec{Provider: "openrouter", APIKey: "k", BaseURL: guarded.URL}, model.Unauthorized, "refused the API key"},
		{model.Spec{Provider: "deepseek", Name: "deepseek-chat", APIKey: "k", BaseURL: serveStrict(t, "deepseek", 0)}, model.UnknownModel, "It has deepseek-flash"},
		{model.Spec{Provider: "anthropic", Name: "claude-2", APIKey: "k", BaseURL: serveStrict(t, "anthropic", 0)}, model.UnknownModel, "It has claude-sonnet-5-5"},
		{model.Spec{Provider: "anthropic", Name: "claude-haiku-4-5", APIKey: "k", BaseURL: serve(t, 200, `{"data":[{"id":"claude-haiku-4-5-20251001"}]}`)}, "", ""},
		{model.Spec{Provider: "openrouter", Name: "google/gemini-3.8-flash:nitro", APIKey: "k", BaseURL: serveStrict(t, "openrouter", 0)}, "", ""},
		{model.Spec{Provider: "openrouter", Name: "m", APIKey: "k", ToolMode: model.NativeTools, BaseURL: serve(t, 200, `{"data":[{"id":"m","supported_parameters":["seed"]}]}`)}, model.NoTools, "json"},
		{model.Spec{Provider: "openai-compatible", Name: "gpt-6.2-sol", ToolMode: model.NativeTools, BaseURL: serveStrict(t, "openai-compatible", 0)}, model.NoTools, "Responses API"},
		{model.Spec{Provider: "openai-compatible", Name: "any", BaseURL: serve(t, 200, `{"data":[{"id":"m","owned_by":"llamacpp"}]}`)}, "", ""},
		{model.Spec{Provider: "openai", Name: "text-embedding-3", APIKey: "k", BaseURL: serve(t, 200, `{"data":[{"id":"text-embedding-3"}]}`)}, model.UnknownModel, "not a chat model"},
		{model.Spec{Provider: "lmstudio", Name: "qwen3-32b", BaseURL: serveStrict(t, "lmstudio", 2048)}, model.Overflow, "window of 2048 tokens"},
		{model.Spec{Provider: "ollama", Name: "qwen3:8b", BaseURL: serveStrict(t, "ollama", 2048)}, model.Overflow, "window of 2048 tokens"},
		{model.Spec{Provider: "lmstudio", BaseURL: down(t)}, model.Unreachable, "Cannot reach"},
		{model.Spec{Provider: "openai", BaseURL: down(t)}, model.Unauthorized, "needs an API key"},
		{model.Spec{Provider: "anthropic", APIKey: "k", BaseURL: serve(t, 401, "{}")}, model.Unauthorized, "refused the API key"},
	} {
		if err := catalog.Preflight(t.Context(), c.spec); model.KindOf(err) != c.kind || !strings.Contains(fmt.Sprint(err), c.says) {
			t.Errorf("%v: %v; want %s with %q", c.spec, err, c.kind, c.says)
		}
	}
}
