package graph

import (
	"context"
	"encoding/json"
	"fmt"
	"strings"

	"free4chat-agent/harness/config"
	"free4chat-agent/harness/model/catalog"
	"free4chat-agent/harness/scout"
	"free4chat-agent/internal/proc"
	"free4chat-agent/internal/sandbox"
	"free4chat-agent/internal/sandbox/proxy"
)

const (
	// settingsVariable carries config.json into a sandbox. As a file, the agent's
	// own commands could read the keys in it.
	settingsVariable = "PROTOAGENT_SETTINGS"
	maxSettingsBytes = 120 << 10 // Linux allows a variable little more
)

func (e *Engine) config() (*config.Config, error) {
	text := e.getenv(settingsVariable)
	if text == "" {
		return config.Load(e.configDir)
	}
	cfg := new(config.Config)
	return cfg, json.Unmarshal([]byte(text), cfg)
}

// Needs returns what the agent needs in order to work on a project in a sandbox.
// Its directory starts empty there, so each Task has conversations, checkpoints,
// an index and a lock of its own. adopts, if set, is a saved session to bring in.
func (e *Engine) Needs(ctx context.Context, project, adopts string) (p sandbox.Policy, err error) {
	cfg, err := e.config()
	if err != nil {
		return p, err
	}
	remembers := cfg.History(project)
	cfg.ActiveProject, cfg.ApprovalModes, cfg.HistoryOff = "", nil, nil // they name other projects
	cfg.SetHistory(project, remembers)
	settings, err := json.Marshal(cfg)
	if err != nil || len(settings) > maxSettingsBytes {
		return p, fmt.Errorf("%s is too large for a sandbox; keep it under 120 KiB", config.Path(e.configDir))
	}
	p = sandbox.Policy{Mounts: []sandbox.Mount{sandbox.Private(e.configDir)}, Env: []string{settingsVariable + "=" + string(settings)}}
	if path, data, err := e.store.File(adopts); err == nil {
		p = p.With(sandbox.Seed(path, data))
	}

	if spec, err := e.choose(ctx, cfg, ""); err == nil { // or the first run says why not
		p = p.And(catalog.Needs(spec))
	}
	for _, choice := range catalog.Choices(cfg, e.getenv) {
		id, name, _ := strings.Cut(choice, "/")
		provider, _ := catalog.Lookup(id) // it gave the id
		if spec, err := provider.Spec(cfg, name, e.getenv); err == nil {
			p = p.And(catalog.Needs(spec))
		}
	}
	if cfg.Enabled(config.Scout) {
		p.Hosts = append(p.Hosts, proxy.Endpoints(scout.New(e.getenv).Engines()...)...)
	}
	if cfg.Enabled(config.MCP) {
		o := sandbox.Operator{Environ: e.opts.Environ, Project: project}
		for _, server := range cfg.MCPServers {
			p.Hosts = append(p.Hosts, proxy.Endpoints(server.URL)...)
			if program, found := proc.LookPath(server.Command, project, o.Environ); found {
				p = p.With(o.Program(program)...).With(o.Arguments(server.Args)...)
			}
		}
	}
	return p, nil
}
