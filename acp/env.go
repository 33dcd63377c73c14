package acp

import (
	"crypto/rand"
	"net/url"
	"slices"
	"strings"

	"free4chat-agent/internal/env"
	"free4chat-agent/internal/redact"
)

// graphVariables are the coding graph's settings, those of its providers, and
// those that its commands need.
func graphVariables() []string {
	return append(env.Development(), strings.Fields(`
		PROTOAGENT_* OLLAMA_* LMSTUDIO_* LLAMACPP_* OPENAI_COMPATIBLE_* BRAVE_SEARCH_API_KEY
		GEMINI_BASE_URL DEEPSEEK_BASE_URL OPENROUTER_BASE_URL`)...)
}

// Inherited returns the NAME=value entries of environ that the Harness may
// see. The rest of the operator's environment never reaches it.
func (l Launcher) Inherited(environ []string) []string {
	patterns := slices.Concat(env.Login(), env.ProviderKeys(), []string{"OPENAI_BASE_URL", "ANTHROPIC_BASE_URL"}, l.inherits)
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
		environ = append(environ, c.lists()...)
	}
	environ = append(environ, slices.Concat(l.Inherited(c.Environ), c.AgentEnv, c.PlainEnv, l.env)...)
	if c.unasked() {
		environ = append(environ, l.inside.env...)
	}
	if c.RoomDir != "" {
		environ = append(environ, "FREE4CHAT_AGENT_DIR="+c.RoomDir)
	}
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

// lists name the variables that are handed on to commands, and say which of them
// are kept out of cards and records.
func (c Config) lists() []string {
	return []string{env.SecretList + "=" + names(c.AgentEnv), env.PlainList + "=" + names(c.PlainEnv)}
}

// ShellEnviron returns what the project's checks get, whichever the Harness is.
func (c Config) ShellEnviron() []string {
	return slices.Concat(env.Keep(c.Environ, append(env.Login(), env.Development()...)...), c.lists(), c.AgentEnv, c.PlainEnv)
}

func names(entries []string) string {
	var list []string
	for _, entry := range entries {
		name, _, _ := strings.Cut(entry, "=")
		list = append(list, name)
	}
	return strings.Join(list, ",")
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
