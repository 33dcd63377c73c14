package catalog

import (
	"cmp"
	"context"
	"io"
	"net"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"time"

	"free4chat-agent/harness/config"
	"free4chat-agent/harness/model"
	"free4chat-agent/harness/model/internal/httpapi"
)

const noModel = "No model is set up. To add one, set ANTHROPIC_API_KEY, OPENAI_API_KEY, GEMINI_API_KEY, DEEPSEEK_API_KEY or OPENROUTER_API_KEY; " +
	"or start Ollama, LM Studio or llama-server with a model; or pass --model PROVIDER/NAME. Then start again. " +
	"To use another Harness, pass --agent claude, codex or opencode. To look around without a model, run: free4chat-agent up --demo"

// Choose returns the model to use: the one that flag names, else
// PROTOAGENT_MODEL, else config.json, else that of a provider whose key or
// address is set, else the first of a running local server. With none of these
// it fails with [model.NoModel], in words that say how to add one.
//
// A name is "provider/name", or a provider alone. Choose uses the network only
// to ask a server for a name that nothing else gives.
func Choose(ctx context.Context, cfg *config.Config, flag string, getenv func(string) string) (model.Spec, error) {
	named := cmp.Or(strings.TrimSpace(flag), strings.TrimSpace(getenv("PROTOAGENT_MODEL")), cfg.ActiveProvider)
	if named == "" && cfg.Providers[ollama].Model != "" {
		named = ollama // the default of active_provider
	}
	if named != "" {
		id, name, _ := strings.Cut(named, "/")
		p, err := Lookup(id)
		if err != nil {
			return model.Spec{}, err
		}
		return p.choose(ctx, cfg, name, getenv)
	}

	var servers []Provider
	for _, p := range providers {
		saved := cfg.Providers[p.ID]
		switch set := func(value, variable string) bool { return strings.TrimSpace(value+getenv(variable)) != "" }; {
		case p.Hosted && set(saved.APIKey, p.KeyVariable),
			p.ID == compatible && set(saved.BaseURL, p.urlVariables[0]),
			p.ID == llamaFile && saved.Model != "":
			return p.choose(ctx, cfg, "", getenv)
		case !p.Hosted && p.defaultURL != "":
			servers = append(servers, p)
		}
	}
	return detect(ctx, servers, cfg, getenv)
}

// detect asks the local servers at once, and takes the first that has a model.
func detect(ctx context.Context, servers []Provider, cfg *config.Config, getenv func(string) string) (model.Spec, error) {
	specs, errs := make([]model.Spec, len(servers)), make([]error, len(servers))
	var asking sync.WaitGroup
	for i, p := range servers {
		asking.Go(func() {
			if specs[i], errs[i] = p.choose(ctx, cfg, "", getenv); errs[i] == nil && cfg.Providers[p.ID].Model != "" {
				_, errs[i] = List(ctx, specs[i]) // choose had no need to ask
			}
		})
	}
	asking.Wait()
	if i := slices.Index(errs, nil); i >= 0 {
		return specs[i], nil
	}
	if ctx.Err() != nil {
		return model.Spec{}, ctx.Err()
	}
	for _, err := range errs {
		switch model.KindOf(err) {
		case model.Misconfigured:
			return model.Spec{}, err
		case model.UnknownModel: // running, but empty
			return model.Spec{}, model.Errorf(model.NoModel, "%v %s", err, noModel)
		}
	}
	return model.Spec{}, model.Errorf(model.NoModel, "%s", noModel)
}

func (p Provider) choose(ctx context.Context, cfg *config.Config, name string, getenv func(string) string) (model.Spec, error) {
	spec, err := p.Spec(cfg, name, getenv)
	if err != nil {
		return model.Spec{}, err
	}
	if spec.Name != "" || p.ID == llamaFile {
		return spec, p.ready(spec)
	}
	names, err := List(ctx, spec)
	if err != nil {
		return model.Spec{}, err
	}
	i := slices.IndexFunc(names, func(name string) bool { return !strings.Contains(strings.ToLower(name), "embed") })
	if i < 0 {
		return model.Spec{}, model.Errorf(model.UnknownModel, "%s is running but has no chat model; download or load one.", p.ID)
	}
	return p.Spec(cfg, names[i], getenv)
}

// ready checks what needs no network: a key, or a file and its server.
func (p Provider) ready(spec model.Spec) error {
	if p.Hosted && spec.APIKey == "" {
		return model.Errorf(model.Unauthorized, "%s needs an API key. Set %s, or store one with: free4chat-agent code key %s", p.ID, p.KeyVariable, p.ID)
	}
	if p.ID != llamaFile {
		return nil
	}
	f, err := os.Open(spec.Name)
	if err != nil {
		return model.Errorf(model.UnknownModel, "Cannot open the model file %q. Give its full path, as in: --model %s//path/to/model.gguf", filepath.Base(spec.Name), p.ID)
	}
	defer f.Close()
	if magic, _ := io.ReadAll(io.LimitReader(f, 4)); string(magic) != "GGUF" {
		return model.Errorf(model.UnknownModel, "%q is not a GGUF file. Download the model's .gguf form, and name that.", filepath.Base(spec.Name))
	}
	if _, err := exec.LookPath("llama-server"); err != nil {
		return model.Errorf(model.Misconfigured, "%s needs llama-server on PATH. Install llama.cpp, for example with: brew install llama.cpp", p.ID)
	}
	return nil
}

// List returns the models that spec's server offers, in its own order. For
// llama.cpp-local they are the GGUF files beside the chosen one.
func List(ctx context.Context, spec model.Spec) ([]string, error) {
	p, err := Lookup(spec.Provider)
	if err != nil {
		return nil, err
	}
	if err := p.ready(spec); err != nil {
		return nil, err
	}
	route := "/models"
	switch p.ID {
	case llamaFile:
		return filepath.Glob(filepath.Join(filepath.Dir(spec.Name), "*.gguf"))
	case ollama:
		route = "/api/tags"
	case "anthropic":
		route = "/v1/models?limit=1000"
	}
	ctx, cancel := context.WithTimeout(ctx, patience(spec.BaseURL))
	defer cancel()
	var list struct{ Data, Models []struct{ ID, Name string } }
	if err := (httpapi.Endpoint{Spec: spec}).Ask(ctx, spec.BaseURL+route, nil, &list); err != nil {
		return nil, err
	}
	entries := list.Data
	if p.ID == ollama {
		entries = list.Models
	}
	if entries == nil {
		return nil, spec.NonsenseError(nil) // some other program has the port
	}
	var names []string
	for _, m := range entries {
		name := cmp.Or(m.ID, m.Name)
		if p.ID == "gemini" {
			name = strings.TrimPrefix(name, "models/")
		}
		names = append(names, name)
	}
	return names, nil
}

// patience is short, since looking for a model holds up the start of a session.
func patience(address string) time.Duration {
	if u, err := url.Parse(address); err == nil && (u.Hostname() == "localhost" || net.ParseIP(u.Hostname()).IsLoopback()) {
		return time.Second
	}
	return 3 * time.Second
}

// Preflight reports a missing key, server or model, without inference. It
// waits 1 s for a server on loopback, and 3 s for any other.
func Preflight(ctx context.Context, spec model.Spec) error {
	names, err := List(ctx, spec)
	if err != nil {
		return err
	}
	switch spec.Provider {
	case ollama, lmStudio, "openai", "gemini":
		// The others also answer to names that they do not list.
		if !slices.ContainsFunc(names, func(name string) bool {
			return strings.EqualFold(name, spec.Name) || strings.EqualFold(name, spec.Name+":latest")
		}) {
			return spec.UnknownModelError(names)
		}
	// These two list their models to anyone, which proves nothing of the key.
	case llamaServer:
		return checkKey(ctx, spec, strings.TrimSuffix(spec.BaseURL, "/v1")+"/props")
	case "openrouter":
		return checkKey(ctx, spec, spec.BaseURL+"/key")
	}
	return nil
}

func checkKey(ctx context.Context, spec model.Spec, address string) error {
	ctx, cancel := context.WithTimeout(ctx, patience(address))
	defer cancel()
	if err := (httpapi.Endpoint{Spec: spec}).Ask(ctx, address, nil, new(any)); model.KindOf(err) == model.Unauthorized {
		return err
	}
	return nil
}
