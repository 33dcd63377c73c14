package catalog

import (
	"cmp"
	"context"
	"net"
	"net/url"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"time"

	"free4chat-agent/harness/model"
	"free4chat-agent/harness/model/internal/httpapi"
)

// listing is a list of models. Each server fills in the fields that it has.
type listing struct{ Data, Models []entry }

type entry struct {
	ID, Name, Key string
	Owner         string `json:"owned_by"`

	MaxInput      int      `json:"max_input_tokens"`      // Anthropic
	MaxOutput     int      `json:"max_tokens"`            // Anthropic
	ContextLength int      `json:"context_length"`        // OpenRouter, and Ollama once loaded
	Parameters    []string `json:"supported_parameters"`  // OpenRouter
	MaxModelLen   int      `json:"max_model_len"`         // vLLM
	LoadedLength  int      `json:"loaded_context_length"` // LM Studio, v0
	Instances     []struct {
		Config entry
	} `json:"loaded_instances"` // LM Studio, v1
}

func (e entry) name() string { return cmp.Or(e.ID, e.Key, e.Name) }

// is reports whether the entry is the model, or what an alias stands for.
func (e entry) is(spec model.Spec) bool {
	listed, name := strings.ToLower(e.name()), strings.ToLower(spec.Name)
	switch spec.Provider {
	case "anthropic":
		if strings.HasPrefix(listed, strings.TrimSuffix(name, "-latest")+"-20") {
			return true
		}
	case "openrouter": // a suffix such as :nitro only routes
		if base, _, _ := strings.Cut(name, ":"); listed == base {
			return true
		}
	}
	return listed == name || listed == name+":latest" || listed == "models/"+name
}

func (l listing) find(spec model.Spec) (entry, bool) {
	all := slices.Concat(l.Data, l.Models)
	if i := slices.IndexFunc(all, func(e entry) bool { return e.is(spec) }); i >= 0 {
		return all[i], true
	}
	return entry{}, false
}

// ask puts a question to one of the server's own routes, which are outside /v1.
func ask(ctx context.Context, spec model.Spec, route string, in map[string]string, out any) error {
	return httpapi.Endpoint{Spec: spec}.Ask(ctx, strings.TrimSuffix(spec.BaseURL, "/v1")+route, in, out)
}

func list(ctx context.Context, spec model.Spec) (l listing, err error) {
	route := cmp.Or(map[string]string{ollama: "/api/tags", "anthropic": "/v1/models?limit=1000"}[spec.Provider], "/models")
	if err := (httpapi.Endpoint{Spec: spec}).Ask(ctx, spec.BaseURL+route, nil, &l); err != nil {
		return l, err
	}
	if spec.Provider == ollama {
		l.Data = l.Models
	}
	if l.Models = nil; l.Data == nil {
		return l, spec.NonsenseError(nil) // some other program has the port
	}
	return l, nil
}

func (l listing) names(spec model.Spec) (names []string) {
	for _, e := range l.Data {
		if spec.Provider == "gemini" {
			e.ID = strings.TrimPrefix(e.ID, "models/")
		}
		names = append(names, e.name())
	}
	return names
}

// List returns the models that spec's server offers, in its own order. For
// llama.cpp-local they are the GGUF files beside the chosen one.
func List(ctx context.Context, spec model.Spec) ([]string, error) {
	if err := ready(spec); err != nil {
		return nil, err
	}
	if spec.Provider == llamaFile {
		return filepath.Glob(filepath.Join(filepath.Dir(spec.Name), "*.gguf"))
	}
	ctx, cancel := briefly(ctx, spec)
	defer cancel()
	l, err := list(ctx, spec)
	return l.names(spec), err
}

// briefly bounds a question, since looking for a model holds up a session's start.
func briefly(ctx context.Context, spec model.Spec) (context.Context, context.CancelFunc) {
	if u, err := url.Parse(spec.BaseURL); err == nil && (u.Hostname() == "localhost" || net.ParseIP(u.Hostname()).IsLoopback()) {
		return context.WithTimeout(ctx, time.Second)
	}
	return context.WithTimeout(ctx, 3*time.Second)
}

// Told is what a server says of a model. The zero value is that it said nothing.
type Told struct {
	Window, MaxOutput int
	NoTools           bool

	loaded int // the window with which Ollama has it in memory
	noChat bool
	at     time.Time
}

var told sync.Map // base URL and model name to Told

// Ask returns what spec's server says of its model, within 5 s. The answer is
// kept for 5 minutes, unless loading the model again could change it.
func Ask(ctx context.Context, spec model.Spec) (t Told) {
	key := [2]string{spec.BaseURL, spec.Name}
	if kept, ok := told.Load(key); ok && time.Since(kept.(Told).at) < 5*time.Minute {
		return kept.(Told)
	}
	ctx, cancel := context.WithTimeout(ctx, 5*time.Second)
	defer cancel()
	var l listing
	var err error
	switch spec.Provider {
	case "openai", "gemini", "deepseek": // they tell nothing
		return t
	case llamaServer, llamaFile:
		var props struct {
			Settings struct {
				Window int `json:"n_ctx"`
			} `json:"default_generation_settings"`
			Template map[string]any `json:"chat_template_caps"`
		}
		if spec.BaseURL != "" && ask(ctx, spec, "/props", nil, &props) == nil {
			// Some templates, such as SmolLM3's, show the tools and drop the calls already made.
			t.Window, t.NoTools = props.Settings.Window, props.Template["supports_tools"] == false || props.Template["supports_tool_calls"] == false
		}
		return t
	case ollama:
		t, err = askOllama(ctx, spec)
	case lmStudio:
		if ask(ctx, spec, "/api/v1/models", nil, &l) != nil || l.Models == nil {
			err = ask(ctx, spec, "/api/v0/models", nil, &l)
		}
	default:
		l, err = list(ctx, spec)
	}
	if e, ok := l.find(spec); ok {
		t.Window, t.MaxOutput = cmp.Or(e.MaxInput, e.ContextLength, e.MaxModelLen, e.LoadedLength), e.MaxOutput
		t.NoTools = len(e.Parameters) > 0 && !slices.Contains(e.Parameters, "tools")
		if len(e.Instances) > 0 {
			t.Window = e.Instances[0].Config.ContextLength
		}
	}
	if err == nil && (spec.Provider == ollama || !spec.Local) {
		t.at = time.Now()
		told.Store(key, t)
	}
	return t
}

func askOllama(ctx context.Context, spec model.Spec) (t Told, err error) {
	var show struct {
		Capabilities []string
		Info         map[string]any `json:"model_info"`
	}
	if err := ask(ctx, spec, "/api/show", map[string]string{"model": spec.Name}, &show); err != nil {
		return t, err
	}
	t.NoTools, t.noChat = !slices.Contains(show.Capabilities, "tools"), slices.Equal(show.Capabilities, []string{"embedding"})
	for key, value := range show.Info {
		if n, ok := value.(float64); ok && strings.Count(key, ".") == 1 && strings.HasSuffix(key, ".context_length") {
			t.Window = int(n)
		}
	}
	var running listing
	if ask(ctx, spec, "/api/ps", nil, &running) == nil {
		e, _ := running.find(spec)
		t.loaded = e.ContextLength
	}
	return t, nil
}

// Learn completes spec with what its server tells, and then with what is
// published. A server that is down tells nothing.
func Learn(ctx context.Context, spec model.Spec) model.Spec { return Ask(ctx, spec).complete(spec) }

func (t Told) complete(spec model.Spec) model.Spec {
	if spec.Provider == ollama && spec.Window == 0 { // there, the request sets it
		spec.Window = max(t.loaded, localWindow)
		if spec.Profile == model.Small {
			spec.Window = max(t.loaded, smallWindow)
		}
	}
	// A setting can lower the window that a server tells, but not raise it.
	spec.Window = min(cmp.Or(spec.Window, t.Window), cmp.Or(t.Window, spec.Window))
	spec.MaxOutput = cmp.Or(spec.MaxOutput, t.MaxOutput)
	if t.NoTools && spec.ToolMode != model.NativeTools {
		spec.ToolMode = model.JSONTools
	}
	return spec.Published()
}
