// Package strict is the scripted server with a provider's published rules: it
// refuses what that provider refuses, sends reasoning with every reply, and
// keeps a prompt cache. Only tests import it.
//
// To point the product at one, on loopback:
//
//	provider := strict.New("anthropic", script) // any of [Providers]
//	server := httptest.NewServer(provider)
//	environ := provider.Environ(server.URL) // PROTOAGENT_MODEL, the address and a key
//
// The address is in ANTHROPIC_BASE_URL, OPENAI_BASE_URL, GEMINI_BASE_URL,
// DEEPSEEK_BASE_URL, OPENROUTER_BASE_URL, OPENAI_COMPATIBLE_BASE_URL, OLLAMA_URL,
// LMSTUDIO_URL or LLAMACPP_SERVER_URL. Never set a key without its address.
//
// Afterwards [Server.Refusals] should be empty, since a client may recover from
// a refusal unseen, and [Server.Usage] gives the share that the cache served.
package strict

import (
	"cmp"
	"encoding/json"
	"fmt"
	"net/http"
	"path"
	"slices"
	"strings"
	"sync"

	"free4chat-agent/harness/model/scripted"
)

// Providers are those that [New] knows. openai-compatible is a thinking model
// behind a gateway, which wants reasoning_content back.
var Providers = []string{"anthropic", "openai", "gemini", "deepseek", "openrouter", "openai-compatible", "ollama", "lmstudio", "llama.cpp-server"}

type form struct {
	address, key string // variables
	window       int
	models       []string // the first is the one that Environ names
}

var forms = map[string]form{
	"anthropic":         {"ANTHROPIC_BASE_URL", "ANTHROPIC_API_KEY", 1_000_000, []string{"claude-sonnet-5-5", "claude-opus-5-5", "claude-haiku-5-5", "claude-fable-5-2"}},
	"openai":            {"OPENAI_BASE_URL", "OPENAI_API_KEY", 922_000, []string{"gpt-6.2-sol", "gpt-6.2-astra", "gpt-5.6-terra", "gpt-5.5", "gpt-5.4-mini"}},
	"gemini":            {"GEMINI_BASE_URL", "GEMINI_API_KEY", 1_048_576, []string{"gemini-flash-latest", "gemini-3.8-flash"}},
	"deepseek":          {"DEEPSEEK_BASE_URL", "DEEPSEEK_API_KEY", 1_000_000, []string{"deepseek-flash", "deepseek-v4-pro"}},
	"openrouter":        {"OPENROUTER_BASE_URL", "OPENROUTER_API_KEY", 1_000_000, []string{"anthropic/claude-sonnet-5.5", "google/gemini-3.8-flash", "openrouter/auto"}},
	"openai-compatible": {"OPENAI_COMPATIBLE_BASE_URL", "", 262_144, []string{"kimi-thinking", "gpt-6.2-sol"}},
	"ollama":            {"OLLAMA_URL", "", 262_144, []string{"qwen3:32b", "qwen3:8b"}},
	"lmstudio":          {"LMSTUDIO_URL", "", 65_536, []string{"qwen3-32b"}},
	"llama.cpp-server":  {"LLAMACPP_SERVER_URL", "", 65_536, []string{"qwen3-32b"}},
}

// Server is one provider. Set its fields before it serves.
type Server struct {
	Model     string // the one that Environ names
	Window    int    // in tokens; it is told wherever the provider tells it
	Alternate bool   // the chat template refuses roles that do not alternate

	provider string
	script   func(scripted.Request) scripted.Reply
	lax      http.Handler

	mu       sync.Mutex // guards the fields below
	cache    cache
	usage    scripted.Usage
	refusals []string
}

// New returns the provider's server, which answers with script each request
// that keeps the rules.
func New(provider string, script func(scripted.Request) scripted.Reply) *Server {
	f := forms[provider]
	s := &Server{Model: f.models[0], Window: f.window, provider: provider, script: script, cache: cache{}}
	s.lax = scripted.Handler(s.reply)
	return s
}

// Environ returns the variables that make the product use the server at url.
func (s *Server) Environ(url string) []string {
	f := forms[s.provider]
	environ := []string{"PROTOAGENT_MODEL=" + s.provider + "/" + s.Model, f.address + "=" + url}
	if f.key != "" {
		environ = append(environ, f.key+"=dummy-key-of-a-strict-server")
	}
	return environ
}

// Refusals returns why each request that broke a rule was refused.
func (s *Server) Refusals() []string {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.Clone(s.refusals)
}

// Usage returns the sum over all the requests that kept the rules.
func (s *Server) Usage() scripted.Usage {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.usage
}

func (s *Server) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	if about := s.about(r.URL.Path); about != nil {
		_, _ = w.Write(encode(about))
		return
	}
	s.lax.ServeHTTP(w, r)
}

// about answers the routes on which the provider describes its models.
func (s *Server) about(route string) object {
	list := func(key string, entry func(name string) object) object {
		var entries []object
		for _, name := range forms[s.provider].models {
			entries = append(entries, entry(name))
		}
		return object{key: entries}
	}
	switch {
	case route == "/api/tags":
		return list("models", func(name string) object { return object{"name": name} })
	case route == "/api/show":
		return object{"capabilities": []string{"completion", "tools", "thinking"}, "model_info": object{"qwen3.context_length": s.Window}}
	case route == "/props" && s.provider == "llama.cpp-server":
		return object{"default_generation_settings": object{"n_ctx": s.Window}, "chat_template_caps": object{"supports_tools": true}}
	case route == "/api/v1/models" && s.provider == "lmstudio":
		return list("models", func(name string) object {
			return object{"key": name, "loaded_instances": []object{{"id": name, "config": object{"context_length": s.Window}}}}
		})
	case path.Base(route) != "models":
		return nil
	}
	return list("data", func(name string) object {
		switch s.provider {
		case "anthropic":
			return object{"id": name, "max_input_tokens": s.Window, "max_tokens": 128_000}
		case "openrouter":
			return object{"id": name, "context_length": s.Window, "supported_parameters": []string{"tools"}}
		case "openai-compatible":
			return object{"id": name, "max_model_len": s.Window}
		case "gemini":
			name = "models/" + name
		}
		return object{"id": name}
	})
}

func (s *Server) reply(sent scripted.Request) scripted.Reply {
	r := request{Request: sent, provider: s.provider}
	_ = json.Unmarshal(sent.Body, &r.body) // the lax server has read it already
	r.blocks = r.split()
	status, why := s.judge(r)
	s.mu.Lock()
	if why != "" {
		defer s.mu.Unlock()
		s.refusals = append(s.refusals, why)
		return s.refuse(status, why)
	}
	usage := s.cache.serve(r)
	s.usage = scripted.Usage{Input: s.usage.Input + usage.Input, Cached: s.usage.Cached + usage.Cached, Written: s.usage.Written + usage.Written}
	s.mu.Unlock()

	reply := s.script(sent)
	if choice := r.body["tool_choice"]; choice == "none" || at(choice, "type") == "none" {
		reply.Calls = nil
	}
	reply.Usage = usage
	r.think(&reply)
	return reply
}

// judge returns the status and words of the first rule that r breaks, if any.
func (s *Server) judge(r request) (status int, why string) {
	switch models := forms[s.provider].models; {
	case slices.Contains(models, r.Model), s.provider == "llama.cpp-server":
	case s.provider == "deepseek":
		return http.StatusBadRequest, "The supported API model names are " + strings.Join(models, " or ") + ", but you passed " + r.Model + "."
	default:
		return http.StatusNotFound, "model " + r.Model + " not found"
	}
	if s.Alternate && !r.alternates() {
		return http.StatusInternalServerError, "Conversation roles must alternate user/assistant/user/assistant/..."
	}
	return http.StatusBadRequest, cmp.Or(r.parameters(), r.pairing(), r.reasoning(), r.marks(), s.overflow(r))
}

func (s *Server) overflow(r request) string {
	window, tokens := s.Window, r.tokens()
	if asked, ok := at(r.body, "options", "num_ctx").(float64); ok {
		window = min(window, int(asked))
	}
	switch {
	case tokens <= window:
		return ""
	case s.provider == "anthropic":
		return fmt.Sprintf("prompt is too long: %d tokens > %d maximum", tokens, window)
	case s.provider == "lmstudio":
		return fmt.Sprintf("Cannot truncate prompt with n_keep (%d) >= n_ctx (%d)", tokens, window)
	}
	return fmt.Sprintf("This model's maximum context length is %d tokens. However, you requested %d tokens.", window, tokens)
}

// refuse wraps why as the provider does.
func (s *Server) refuse(status int, why string) scripted.Reply {
	var body any = object{"type": "error", "error": object{"type": "invalid_request_error", "message": why}}
	switch s.provider {
	case "gemini":
		body = []any{body}
	case "openrouter":
		body = object{"error": object{"code": status, "message": "Provider returned error", "metadata": object{"raw": string(encode(body)), "provider_name": "Upstream"}}}
	case "ollama":
		body = object{"error": why}
	}
	return scripted.Reply{Status: status, Raw: encode(body)}
}
