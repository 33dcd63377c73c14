package catalog

import (
	"cmp"
	"context"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"

	"free4chat-agent/harness/config"
	"free4chat-agent/harness/model"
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
		switch {
		case p.setUp(cfg, getenv):
			return p.choose(ctx, cfg, "", getenv)
		case !p.Hosted && p.defaultURL != "":
			servers = append(servers, p)
		}
	}
	return detect(ctx, servers, cfg, getenv)
}

// setUp reports whether the provider was given its key, address or file.
func (p Provider) setUp(cfg *config.Config, getenv func(string) string) bool {
	saved := cfg.Providers[p.ID]
	set := func(value, variable string) bool { return strings.TrimSpace(value+getenv(variable)) != "" }
	return p.Hosted && set(saved.APIKey, p.KeyVariable) ||
		p.ID == compatible && set(saved.BaseURL, p.urlVariables[0]) ||
		p.ID == llamaFile && saved.Model != ""
}

// Choices returns the models that can be offered without using the network, as
// "provider/name": of each provider that has what it needs, the configured model,
// its fallbacks, and the current hosted ones.
func Choices(cfg *config.Config, getenv func(string) string) []string {
	var choices []string
	for _, p := range providers {
		if !p.setUp(cfg, getenv) && (p.Hosted || p.defaultURL == "") {
			continue
		}
		saved := cfg.Providers[p.ID]
		for _, name := range slices.Concat([]string{saved.Model}, saved.FallbackModels, strings.Fields(p.models)) {
			if choice := p.ID + "/" + name; name != "" && !slices.Contains(choices, choice) {
				choices = append(choices, choice)
			}
		}
	}
	return choices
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
		return spec, ready(spec)
	}
	names, err := List(ctx, spec)
	if err != nil {
		return model.Spec{}, err
	}
	i := slices.IndexFunc(names, func(name string) bool { return !notForChat(name) })
	if i < 0 {
		return model.Spec{}, model.Errorf(model.UnknownModel, "%s is running but has no chat model; download or load one.", p.ID)
	}
	return p.Spec(cfg, names[i], getenv)
}

// ready checks what needs no network: a key, or a file and its server.
func ready(spec model.Spec) error {
	p, err := Lookup(spec.Provider)
	if err != nil {
		return err
	}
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
