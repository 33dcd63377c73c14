// Package catalog knows the providers, and chooses a model from the flag, the
// settings and the environment. It links no provider SDK and runs no inference.
package catalog

import (
	"cmp"
	"fmt"
	"net"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"time"
	"unicode"

	"free4chat-agent/harness/config"
	"free4chat-agent/harness/model"
)

// Provider is a kind of model server.
type Provider struct {
	ID          string
	KeyVariable string // "" if it takes no key
	Hosted      bool   // it needs a key

	urlVariables []string
	defaultURL   string
	models       string // current ones, the default first
}

const (
	ollama      = "ollama"
	lmStudio    = "lmstudio"
	llamaServer = "llama.cpp-server"
	llamaFile   = "llama.cpp-local"
	compatible  = "openai-compatible"

	// Ollama advises 64,000 tokens for a coding agent. A small model is likely
	// to be on a machine without the memory for that.
	localWindow, smallWindow = 65_536, 32_768

	defaultCorrections = 2
)

// providers is in the order in which one is chosen when nothing names it.
var providers = []Provider{
	{"anthropic", "ANTHROPIC_API_KEY", true, []string{"ANTHROPIC_BASE_URL"}, "https://api.anthropic.com", "claude-sonnet-5-5 claude-opus-5-5 claude-haiku-5-5 claude-fable-5-2"},
	{"openai", "OPENAI_API_KEY", true, []string{"OPENAI_BASE_URL"}, "https://api.openai.com/v1", "gpt-6.2-sol gpt-6.2-astra gpt-5.4-mini"},
	{"gemini", "GEMINI_API_KEY", true, []string{"GEMINI_BASE_URL"}, "https://generativelanguage.googleapis.com/v1beta/openai", "gemini-flash-latest"},
	{"deepseek", "DEEPSEEK_API_KEY", true, []string{"DEEPSEEK_BASE_URL"}, "https://api.deepseek.com/v1", "deepseek-flash deepseek-v4-pro"},
	{"openrouter", "OPENROUTER_API_KEY", true, []string{"OPENROUTER_BASE_URL"}, "https://openrouter.ai/api/v1", "openrouter/auto"},
	{compatible, "OPENAI_COMPATIBLE_API_KEY", false, []string{"OPENAI_COMPATIBLE_BASE_URL"}, "", ""},
	{ollama, "OLLAMA_API_KEY", false, []string{"OLLAMA_URL", "OLLAMA_HOST"}, "http://127.0.0.1:11434", ""},
	{lmStudio, "LMSTUDIO_API_KEY", false, []string{"LMSTUDIO_URL"}, "http://127.0.0.1:1234/v1", ""},
	{llamaServer, "LLAMACPP_SERVER_API_KEY", false, []string{"LLAMACPP_SERVER_URL"}, "http://127.0.0.1:8080/v1", ""},
	{ID: llamaFile},
}

// Providers returns every provider.
func Providers() []Provider { return slices.Clone(providers) }

// Lookup finds a provider by its ID, in any letter case.
func Lookup(id string) (Provider, error) {
	var ids []string
	for _, p := range providers {
		if strings.EqualFold(p.ID, strings.TrimSpace(id)) {
			return p, nil
		}
		ids = append(ids, p.ID)
	}
	return Provider{}, model.Errorf(model.Misconfigured, "Unknown provider %q. Name a model as PROVIDER/NAME, where PROVIDER is one of %s.", id, strings.Join(ids, ", "))
}

// Spec returns the settings for one of the provider's models, without using the
// network. An empty name stands for the configured or default model, and stays
// empty if there is neither.
func (p Provider) Spec(cfg *config.Config, name string, getenv func(string) string) (model.Spec, error) {
	env := func(variable string) string { return strings.TrimSpace(getenv(variable)) }
	saved := cfg.Providers[p.ID]
	usual, _, _ := strings.Cut(p.models, " ")
	spec := model.Spec{
		Provider: p.ID, Name: cmp.Or(name, saved.Model, usual),
		APIKey: cmp.Or(saved.APIKey, env(p.KeyVariable)), KeyName: p.KeyVariable,
		Local: !p.Hosted, Window: saved.ContextWindow, Params: saved.ModelParams,
		ToolMode: saved.ToolCalling, Fallbacks: saved.FallbackModels, MaxCorrections: defaultCorrections,
	}
	if saved.MaxToolCorrections != nil {
		spec.MaxCorrections = *saved.MaxToolCorrections
	}
	if strings.ContainsFunc(spec.APIKey, func(r rune) bool { return r > unicode.MaxASCII || unicode.IsControl(r) }) {
		return spec, model.Errorf(model.Misconfigured, "The API key for %s holds a line break or another character that no key has. Set it again.", p.ID)
	}

	var err error
	switch p.ID {
	case llamaFile:
		spec.Window, spec.Fallbacks = cmp.Or(spec.Window, smallWindow), nil
		if rest, ok := strings.CutPrefix(spec.Name, "~/"); ok {
			spec.Name = env("HOME") + "/" + rest
		}
	case ollama:
		if err = tuneOllama(&spec, env); err != nil {
			return spec, err
		}
		fallthrough
	default:
		var base *url.URL
		if base, err = p.baseURL(saved.BaseURL, env); err != nil {
			return spec, err
		}
		spec.BaseURL = base.String()
		if p.ID == compatible {
			spec.Local = nearby(base.Hostname())
		}
	}
	spec.ToolMode = cmp.Or(spec.ToolMode, model.AutoTools)
	spec.Profile = cfg.Profile.For(spec.Name, spec.Local)
	return spec, setWaits(&spec, env)
}

func setWaits(spec *model.Spec, env func(string) string) error {
	spec.Patience, spec.Silence = time.Minute, 5*time.Minute
	if spec.Local { // on a CPU, just reading a prompt can take many minutes
		spec.Silence = 30 * time.Minute
	}
	for variable, wait := range map[string]*time.Duration{"PROTOAGENT_MODEL_RETRY_SECONDS": &spec.Patience, "PROTOAGENT_MODEL_SILENCE_SECONDS": &spec.Silence} {
		if value := env(variable); value != "" {
			n, err := strconv.Atoi(value)
			if err != nil || n < 0 || n > 86400 || n == 0 && wait == &spec.Silence {
				return model.Errorf(model.Misconfigured, "%s must be a number of seconds up to 86400, such as 600.", variable)
			}
			*wait = time.Duration(n) * time.Second
		}
	}
	return nil
}

// baseURL accepts an address as people give it: with or without its scheme, its
// /v1, or a last slash.
func (p Provider) baseURL(saved string, env func(string) string) (*url.URL, error) {
	raw, source := saved, "providers."+p.ID+".base_url in config.json"
	for _, variable := range p.urlVariables {
		if raw == "" {
			raw, source = env(variable), variable
		}
	}
	if raw = cmp.Or(raw, p.defaultURL); raw == "" {
		return nil, model.Errorf(model.Misconfigured, "%s needs an address. Set %s, for example to http://127.0.0.1:8000/v1.", p.ID, source)
	}
	bare := !strings.Contains(raw, "://")
	if bare {
		raw = "http://" + raw
	}
	u, err := url.Parse(raw)
	if err != nil || u.Host == "" || u.Scheme != "http" && u.Scheme != "https" || u.User != nil || u.RawQuery != "" || u.Fragment != "" {
		return nil, model.Errorf(model.Misconfigured, "%s must be an http:// or https:// address with no credentials or query. Put a key in %s.", source, p.KeyVariable)
	}
	if bare && !nearby(u.Hostname()) && p.ID != ollama {
		u.Scheme = "https" // never guess that a key may travel in the clear
	}
	u.Path = strings.TrimSuffix(strings.TrimRight(u.Path, "/"), "/chat/completions")
	switch {
	case p.ID == ollama:
		// OLLAMA_HOST is also where the server listens, as in "0.0.0.0" or ":11434".
		host, port := u.Hostname(), u.Port()
		if host == "" || net.ParseIP(host).IsUnspecified() {
			host = "127.0.0.1"
		}
		if bare || port != "" {
			u.Host = net.JoinHostPort(host, cmp.Or(port, "11434"))
		}
		u.Path = strings.TrimSuffix(strings.TrimSuffix(u.Path, "/v1"), "/api")
	case p.ID == "anthropic":
		u.Path = strings.TrimSuffix(u.Path, "/v1")
	case u.Path == "":
		u.Path = "/v1"
	}
	return u, nil
}

// nearby reports whether host names this machine or its private network.
func nearby(host string) bool {
	if ip := net.ParseIP(host); ip != nil {
		return ip.IsLoopback() || ip.IsPrivate() || ip.IsUnspecified()
	}
	return !strings.Contains(host, ".") || strings.HasSuffix(host, ".local") || strings.HasSuffix(host, ".internal")
}

// tuneOllama fills in the window and tool mode that config.json leaves open.
func tuneOllama(spec *model.Spec, env func(string) string) error {
	param := ""
	if n, ok := spec.Params["num_ctx"].(float64); ok {
		param = fmt.Sprint(int64(n))
	}
	for _, source := range [][2]string{
		{"PROTOAGENT_OLLAMA_NUM_CTX", env("PROTOAGENT_OLLAMA_NUM_CTX")},
		{"model_params.num_ctx", param},
		{"OLLAMA_CONTEXT_LENGTH", env("OLLAMA_CONTEXT_LENGTH")},
	} {
		if spec.Window != 0 || source[1] == "" {
			continue
		}
		n, err := strconv.Atoi(source[1])
		if err != nil || n < 0 {
			return model.Errorf(model.Misconfigured, "%s must be a number of tokens, such as 16384.", source[0])
		}
		if n > 0 { // to Ollama, 0 means its default
			spec.Window = min(max(n, config.MinWindow), config.MaxWindow)
		}
	}

	if mode := env("PROTOAGENT_OLLAMA_TOOL_CALLING"); mode != "" && spec.ToolMode == "" {
		var err error
		if spec.ToolMode, err = config.ParseToolMode(mode); err != nil {
			return model.Errorf(model.Misconfigured, "PROTOAGENT_OLLAMA_TOOL_CALLING: %v", err)
		}
	}
	return nil
}
