// Package config owns the built-in Harness's directory and its config.json.
//
// Reading is generous: a missing or empty file, a byte order mark and other
// letter case are all fine. Writing is atomic, takes a lock shared with other
// processes, and keeps every key that this version does not know.
package config

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"path/filepath"
	"slices"
	"strings"

	"free4chat-agent/harness/approval"
	"free4chat-agent/harness/model"
)

// Dir returns the directory that holds config.json, history and checkpoints:
// PROTOAGENT_CONFIG_DIR, else PROTOAGENT_HOME, else ~/.protoagent. It creates
// nothing.
func Dir(getenv func(string) string) (string, error) {
	dir := cmp.Or(getenv("PROTOAGENT_CONFIG_DIR"), getenv("PROTOAGENT_HOME"), "~/.protoagent")
	if rest, ok := strings.CutPrefix(dir, "~/"); ok {
		if getenv("HOME") == "" {
			return "", errors.New("cannot tell where to keep settings: set HOME or PROTOAGENT_CONFIG_DIR")
		}
		dir = filepath.Join(getenv("HOME"), rest)
	}
	return filepath.Abs(dir)
}

// Config is the content of config.json. The zero value holds the defaults.
type Config struct {
	ActiveProvider string                   `json:"active_provider,omitempty"`
	ActiveProject  string                   `json:"active_project,omitempty"` // the terminal's chosen project
	Profile        model.Profile            `json:"agent_prompt_profile,omitempty"`
	OptionalAgents map[Agent]Toggle         `json:"optional_agents,omitempty"`
	ApprovalModes  map[string]approval.Mode `json:"approval_modes,omitempty"` // by canonical project path
	HistoryOff     map[string]bool          `json:"history_off,omitempty"`    // by canonical project path
	MCPServers     map[string]MCPServer     `json:"mcp_servers,omitempty"`
	Providers      map[string]Provider      `json:"providers,omitempty"`
}

// Provider holds the settings of one provider.
type Provider struct {
	Model              string         `json:"model,omitempty"`
	BaseURL            string         `json:"base_url,omitempty"`
	APIKey             string         `json:"api_key,omitempty"`
	ContextWindow      int            `json:"context_window,omitempty"`
	ModelParams        map[string]any `json:"model_params,omitempty"`
	ToolCalling        model.ToolMode `json:"tool_calling,omitempty"`
	MaxToolCorrections *int           `json:"max_tool_corrections,omitempty"`
	FallbackModels     []string       `json:"fallback_models,omitempty"`
}

// The bounds of a configured context window, in tokens.
const (
	MinWindow = 2048
	MaxWindow = 2 << 20
)

// EditProvider changes the settings of one provider.
func (c *Config) EditProvider(id string, edit func(*Provider)) {
	p := c.Providers[id]
	edit(&p)
	set(&c.Providers, id, p)
}

func set[K comparable, V any](m *map[K]V, key K, value V) {
	if *m == nil {
		*m = make(map[K]V)
	}
	(*m)[key] = value
}

// Agent names a role that can be turned on or off.
type Agent string

// The optional roles. Only Tester is on by default.
const (
	Tester Agent = "tester"
	Scout  Agent = "scout"
	MCP    Agent = "mcp"
)

// Toggle is the setting of an optional role.
type Toggle struct {
	Enabled *bool `json:"enabled,omitempty"`
}

// Enabled reports whether a role is on.
func (c *Config) Enabled(a Agent) bool {
	if on := c.OptionalAgents[a].Enabled; on != nil {
		return *on
	}
	return a == Tester
}

// SetEnabled turns a role on or off.
func (c *Config) SetEnabled(a Agent, on bool) { set(&c.OptionalAgents, a, Toggle{&on}) }

// Mode returns the approval mode saved for a project, or Ask.
func (c *Config) Mode(project string) approval.Mode {
	return cmp.Or(c.ApprovalModes[Canonical(project)], approval.Ask)
}

// SetMode saves the approval mode of one project.
func (c *Config) SetMode(project string, m approval.Mode) {
	set(&c.ApprovalModes, Canonical(project), m)
}

// History reports whether a project's conversations are remembered.
func (c *Config) History(project string) bool { return !c.HistoryOff[Canonical(project)] }

// SetHistory turns the memory of one project's conversations on or off.
func (c *Config) SetHistory(project string, on bool) {
	if on {
		delete(c.HistoryOff, Canonical(project))
	} else {
		set(&c.HistoryOff, Canonical(project), true)
	}
}

// Canonical returns the one name of a project, however it was reached.
func Canonical(project string) string {
	if abs, err := filepath.Abs(project); err == nil {
		project = abs
	}
	if resolved, err := filepath.EvalSymlinks(project); err == nil {
		project = resolved
	}
	return project
}

// Secrets returns the stored keys, for redaction.
func (c *Config) Secrets() []string {
	var keys []string
	for _, p := range c.Providers {
		if p.APIKey != "" {
			keys = append(keys, p.APIKey)
		}
	}
	return keys
}

// Masked returns a copy that is safe to show to the operator or a model.
func (c *Config) Masked() *Config {
	masked := *c
	masked.Providers = maps.Clone(c.Providers)
	for id, p := range masked.Providers {
		p.APIKey, p.BaseURL = Mask(p.APIKey), maskURL(p.BaseURL)
		masked.Providers[id] = p
	}
	masked.MCPServers = maps.Clone(c.MCPServers)
	for name, s := range masked.MCPServers {
		s.Args = maskArgs(s.Args)
		masked.MCPServers[name] = s
	}
	return &masked
}

// ParseAgent reads the name of an optional role.
func ParseAgent(s string) (Agent, error) {
	return oneOf("optional agent", Agent(s), Tester, Scout, MCP)
}

// ParseProfile reads the name of a prompt profile.
func ParseProfile(s string) (model.Profile, error) {
	return oneOf("profile", model.Profile(s), model.Auto, model.Small, model.Medium, model.Large, model.API)
}

// ParseToolMode reads the name of a tool mode.
func ParseToolMode(s string) (model.ToolMode, error) {
	return oneOf("tool mode", model.ToolMode(s), model.AutoTools, model.NativeTools, model.JSONTools)
}

func fold[T ~string](s T) T { return T(strings.ToLower(strings.TrimSpace(string(s)))) }

func oneOf[T ~string](what string, value T, choices ...T) (T, error) {
	if slices.Contains(choices, fold(value)) {
		return fold(value), nil
	}
	names := make([]string, len(choices))
	for i, c := range choices {
		names[i] = string(c)
	}
	return "", fmt.Errorf("unknown %s %q: use one of %s", what, value, strings.Join(names, ", "))
}

// normalize puts names and values in their plain form, and checks them.
func (c *Config) normalize() (err error) {
	c.ActiveProvider = fold(c.ActiveProvider)
	if c.Profile != "" {
		if c.Profile, err = ParseProfile(string(c.Profile)); err != nil {
			return fmt.Errorf("agent_prompt_profile: %w", err)
		}
	}
	for project, m := range c.ApprovalModes {
		if c.ApprovalModes[project], err = approval.ParseMode(string(m)); err != nil {
			return fmt.Errorf("approval_modes: %w", err)
		}
	}
	if c.OptionalAgents, err = foldKeys(c.OptionalAgents); err != nil {
		return fmt.Errorf("optional_agents: %w", err)
	}
	if c.Providers, err = foldKeys(c.Providers); err != nil {
		return fmt.Errorf("providers: %w", err)
	}
	for id, p := range c.Providers {
		if err := p.normalize(); err != nil {
			return fmt.Errorf("providers.%s.%w", id, err)
		}
		c.Providers[id] = p
	}
	if len(c.MCPServers) > MaxMCPServers {
		return fmt.Errorf("mcp_servers: at most %d servers are allowed; remove one", MaxMCPServers)
	}
	for name, s := range c.MCPServers {
		if err := s.normalize(name); err != nil {
			return fmt.Errorf("mcp_servers: %w", err)
		}
		c.MCPServers[name] = s
	}
	return nil
}

func foldKeys[K ~string, V any](m map[K]V) (map[K]V, error) {
	var folded map[K]V
	for key, value := range m {
		if _, twice := folded[fold(key)]; twice {
			return nil, fmt.Errorf("%q appears twice; keep one", fold(key))
		}
		set(&folded, fold(key), value)
	}
	return folded, nil
}

func (p *Provider) normalize() (err error) {
	p.Model, p.BaseURL, p.APIKey = strings.TrimSpace(p.Model), strings.TrimSpace(p.BaseURL), strings.TrimSpace(p.APIKey)
	if p.ToolCalling != "" {
		if p.ToolCalling, err = ParseToolMode(string(p.ToolCalling)); err != nil {
			return fmt.Errorf("tool_calling: %w", err)
		}
	}
	switch w, n := p.ContextWindow, p.MaxToolCorrections; {
	case w != 0 && (w < MinWindow || w > MaxWindow):
		return fmt.Errorf("context_window: %d is not between %d and %d tokens", w, MinWindow, MaxWindow)
	case n != nil && (*n < 0 || *n > 10):
		return fmt.Errorf("max_tool_corrections: %d is not between 0 and 10", *n)
	case len(p.FallbackModels) > 2:
		return errors.New("fallback_models: at most 2 are allowed")
	}
	return nil
}
