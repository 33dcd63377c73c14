package acp

import (
	"crypto/rand"
	"net/url"
	"slices"
	"strings"

	"free4chat-agent/internal/env"
	"free4chat-agent/internal/redact"
)

// commonVariables are those of the operator's that every Harness gets.
func commonVariables() []string {
	return strings.Fields(`
		PATH HOME USER LANG LC_ALL LC_CTYPE TMPDIR TERM NO_COLOR FREE4CHAT_AGENT_DIR XDG_*
		HTTP_PROXY HTTPS_PROXY ALL_PROXY NO_PROXY http_proxy https_proxy all_proxy no_proxy
		SSL_CERT_FILE SSL_CERT_DIR NODE_EXTRA_CA_CERTS
		OPENAI_API_KEY OPENAI_BASE_URL ANTHROPIC_API_KEY ANTHROPIC_BASE_URL GOOGLE_API_KEY
		GEMINI_API_KEY OPENROUTER_API_KEY DEEPSEEK_API_KEY ZAI_API_KEY GLM_API_KEY NOUS_API_KEY
		MISTRAL_API_KEY XAI_API_KEY COHERE_API_KEY MINIMAX_API_KEY MOONSHOT_API_KEY DASHSCOPE_API_KEY`)
}

// graphVariables are the coding graph's settings, those of its providers, and
// those that the toolchains of its checks need.
func graphVariables() []string {
	return strings.Fields(`
		PROTOAGENT_* OLLAMA_* LMSTUDIO_* LLAMACPP_* OPENAI_COMPATIBLE_* BRAVE_SEARCH_API_KEY
		GEMINI_BASE_URL DEEPSEEK_BASE_URL OPENROUTER_BASE_URL
		GOROOT GOPATH GOCACHE GOMODCACHE GOFLAGS GOPROXY GOPRIVATE GOSUMDB GOTOOLCHAIN GOENV CGO_ENABLED
		CARGO_HOME RUSTUP_HOME RUSTUP_TOOLCHAIN VIRTUAL_ENV PYENV_ROOT PYENV_VERSION`)
}

// Inherited returns the NAME=value entries of environ that the Harness may
// see. The rest of the operator's environment never reaches it.
func (l Launcher) Inherited(environ []string) []string {
	patterns := append(commonVariables(), l.inherits...)
	if l.bridge != (bridge{}) {
		patterns = append(patterns, "npm_config_registry", "NPM_CONFIG_REGISTRY")
	}
	return env.Keep(environ, patterns...)
}

// environment layers the child's variables; of two with one name, os/exec
// keeps the later.
func (c Config) environment() []string {
	l := c.Launcher
	var environ []string
	if l.ID == ProtoID {
		// A run that waits for a Room's people needs more than the graph's
		// own ten minutes.
		environ = append(environ, "PROTOAGENT_RUN_MAX_SECONDS=3600")
	}
	environ = append(environ, slices.Concat(l.Inherited(c.Environ), c.AgentEnv, l.env)...)
	if l.passwordVariable != "" {
		environ = append(environ, l.passwordVariable+"="+rand.Text())
	}
	if l.modelVariable != "" && c.Model != "" {
		environ = append(environ, l.modelVariable+"="+c.Model)
	}
	if c.Self != "" {
		environ = append(environ, "FREE4CHAT_AGENT_BIN="+c.Self)
	}
	return environ
}

// secretsIn returns the values that must not leave this machine.
func secretsIn(environ, agentEnv []string) []string {
	secrets := redact.FromEnv(environ)
	for _, entry := range environ {
		// A proxy's or a registry's address may hold a password.
		_, value, _ := strings.Cut(entry, "=")
		if address, err := url.Parse(value); err == nil {
			password, _ := address.User.Password()
			secrets = append(secrets, password)
		}
	}
	for _, entry := range agentEnv {
		_, value, _ := strings.Cut(entry, "=")
		secrets = append(secrets, value)
	}
	return secrets
}
