package command

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"free4chat-agent/harness/config"
	"free4chat-agent/harness/mcptools"
	"free4chat-agent/harness/terminal/render"
	"free4chat-agent/internal/redact"
)

func (c call) settings(context.Context, string) (Output, error) {
	cfg, err := config.Load(c.configDir)
	if err != nil {
		return Output{}, err
	}
	text, err := json.MarshalIndent(cfg.Masked(), "", "  ")
	about := render.Table(render.Cyan, row("file", config.Path(c.configDir)), row("project", c.project), row("approvals", string(cfg.Mode(c.project))))
	return Output{Block: render.Spaced(about, render.Code("json", string(text))), Data: cfg.Masked()}, err
}

func (c call) agents(_ context.Context, args string) (Output, error) {
	cfg, err := config.Load(c.configDir)
	if err != nil {
		return Output{}, err
	}
	word, rest := cut(args)
	if role, err := config.ParseAgent(word); err == nil {
		return c.toggle(cfg, role, rest)
	}
	if word == "profile" {
		word, rest = cut(rest)
	}
	if word == "" {
		return c.roles(cfg), nil
	}
	profile, err := config.ParseProfile(word)
	if err != nil || rest != "" {
		return Output{}, cmp.Or(err, ErrUsage)
	}
	return say("The prompt profile is %s, from the next run.", profile), c.update(func(cfg *config.Config) { cfg.Profile = profile })
}

func (c call) toggle(cfg *config.Config, role config.Agent, state string) (Output, error) {
	switch state = strings.ToLower(state); state {
	case "":
		return say("The %s role is %s.", role, onOff(cfg.Enabled(role))), nil
	case "on", "off":
		return say("The %s role is %s, from the next run, in every project.", role, state),
			c.update(func(cfg *config.Config) { cfg.SetEnabled(role, state == "on") })
	}
	return Output{}, ErrUsage
}

func (c call) roles(cfg *config.Config) Output {
	profile := string(cmp.Or(cfg.Profile, "auto"))
	enabled := map[string]bool{}
	var rows []render.Row
	for _, role := range [][2]string{
		{"architect", "plans and answers"}, {"explorer", "finds evidence"}, {"coder", "edits"}, {"verifier", "runs commands"},
		{"tester", "advises on tests"}, {"scout", "reads the public web"}, {"mcp", "calls outside tools"},
	} {
		optional, err := config.ParseAgent(role[0])
		enabled[role[0]] = err != nil || cfg.Enabled(optional)
		rows = append(rows, row(role[0], fmt.Sprintf("%-4s", onOff(enabled[role[0]])), render.Muted.Of(role[1])))
	}
	return Output{
		Block: render.Spaced(render.Table(render.Cyan, append(rows, row("profile", profile))...), hint("%s turns a role on. Only tester, scout and mcp can be off.", c.spell("agents scout on"))),
		Data:  map[string]any{"profile": profile, "roles": enabled},
	}
}

func (c call) mcp(ctx context.Context, args string) (Output, error) {
	cfg, err := config.Load(c.configDir)
	if err != nil {
		return Output{}, err
	}
	verb, rest := cut(args)
	name, extra, _ := strings.Cut(rest, " ") // a server's name keeps its case
	extra = strings.TrimSpace(extra)
	servers := mcptools.Configured(cfg)
	i := slices.IndexFunc(servers, func(s mcptools.Server) bool { return s.Name == name })
	switch {
	case (verb == "" || verb == "status") && name == "":
		return c.listServers(cfg), nil
	case (verb == "on" || verb == "off") && name == "":
		return c.toggle(cfg, config.MCP, verb)
	case verb == "add" && extra != "":
		return c.addServer(cfg, name, c.path(extra))
	case name == "" || verb != "tools" && (extra != "" || verb != "remove" && verb != "test"):
		return Output{}, ErrUsage
	case i < 0:
		return Output{}, fmt.Errorf("there is no MCP server %q: %s lists them", name, c.spell("mcp status"))
	case verb == "remove":
		return say("Removed the MCP server %s.", name), c.update(func(cfg *config.Config) { delete(cfg.MCPServers, name) })
	}
	return c.discover(ctx, servers[i], verb == "test", extra)
}

func (c call) listServers(cfg *config.Config) Output {
	out := say("The mcp role is %s, with %s.", onOff(cfg.Enabled(config.MCP)), render.Count(len(cfg.MCPServers), "server"))
	var rows []render.Row
	for _, s := range mcptools.Configured(cfg) {
		rows = append(rows, row(s.Name, s.Target(), render.Muted.Of("\nallows "+cmp.Or(strings.Join(s.AllowTools, ", "), "no tool"))))
	}
	return Output{
		Block: render.Spaced(out.Block, render.Table(render.Cyan, rows...)),
		Data:  map[string]any{"enabled": cfg.Enabled(config.MCP), "servers": cfg.Masked().MCPServers},
	}
}

func (c call) addServer(cfg *config.Config, name, file string) (Output, error) {
	server, err := config.ReadMCPServer(file)
	if err != nil {
		return Output{}, err
	}
	text := fmt.Sprintf("Saved the MCP server %s. %s tries it.", name, c.spell("mcp test "+name))
	if !cfg.Enabled(config.MCP) {
		text += fmt.Sprintf(" The agent will use it after %s.", c.spell("mcp on"))
	}
	return say("%s", text), c.update(func(cfg *config.Config) { cfg.SetMCPServer(name, server) })
}

// discover lists a server's tools or shows one, and calls none.
func (c call) discover(ctx context.Context, server mcptools.Server, test bool, tool string) (Output, error) {
	offset := 0
	if number, paged := strings.CutPrefix(tool, "--offset"); paged {
		var err error
		if offset, err = strconv.Atoi(strings.TrimLeft(number, " =")); err != nil || offset < 0 {
			return Output{}, ErrUsage
		}
		tool = ""
	}
	conn, err := mcptools.Connect(ctx, server, c.project, c.opts.Agent.Environ)
	if err != nil {
		return Output{}, fmt.Errorf("%w. Correct its settings, and test it again", err)
	}
	defer conn.Close()
	secrets := redact.New(server.Secrets(c.getenv)...)
	if tool != "" {
		schema, err := conn.Schema(tool)
		text := json.RawMessage(secrets.String(schema))
		return Output{Block: render.JSON(text), Data: text}, err
	}

	page := conn.List("", offset)
	out := say("%s answers, and has %s. None was called.", server.Name, render.Count(page.Total, "tool"))
	var rows []render.Row
	for i := range page.Tools {
		t, access := &page.Tools[i], " (not allowed)"
		switch t.Description = secrets.String(t.Description); {
		case t.ReadOnly:
			access = " (read-only)"
		case t.Allowed:
			access = " (allowed)"
		}
		rows = append(rows, row(t.Name, t.Description, render.Muted.Of(access)))
	}
	if out.Data = page; !test {
		out.Block = render.Spaced(out.Block, render.Table(render.Cyan, rows...))
		if page.NextOffset > 0 {
			out.Block = render.Spaced(out.Block, hint("%s shows more.", c.spell(fmt.Sprintf("mcp tools %s --offset %d", server.Name, page.NextOffset))))
		}
	}
	return out, nil
}
