package graph

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"

	"free4chat-agent/harness/approval"
	"free4chat-agent/harness/config"
	"free4chat-agent/harness/graph/task"
	"free4chat-agent/harness/loop"
	"free4chat-agent/harness/mcptools"
)

// mcpRole is the MCP role in one run. A connection, once approved, lasts
// until the run ends.
type mcpRole struct {
	run     *run
	servers []mcptools.Server
	conns   map[string]*mcptools.Conn
}

// mcpServers returns the configured servers if the role is on, and those that
// the client passed unless someone has turned it off.
func mcpServers(r *run) []mcptools.Server {
	var configured []mcptools.Server
	switch {
	case r.config.Enabled(config.MCP):
		configured = mcptools.Configured(r.config)
	case r.config.OptionalAgents[config.MCP].Enabled != nil:
		return nil
	}
	servers, warnings := mcptools.WithSession(configured, r.session.servers)
	r.log.warn(warnings...)
	return servers
}

func mcpTools(r *run) []tool {
	m := &mcpRole{run: r, servers: mcpServers(r), conns: map[string]*mcptools.Conn{}}
	if len(m.servers) == 0 {
		return nil
	}
	for _, s := range m.servers {
		r.log.secrets.Add(s.Secrets(r.session.engine.getenv)...)
	}
	return []tool{
		define(loop.Serial, "list_mcp_tools", "List the tools of an MCP server: "+m.names()+".", m.list),
		define(loop.Serial, "mcp_tool_schema", "Show an MCP tool's arguments.", m.schema),
		define(loop.Serial, "call_mcp_tool", "Call an MCP tool.", m.call),
	}
}

func (m *mcpRole) names() string {
	var names []string
	for _, s := range m.servers {
		names = append(names, s.Name)
	}
	return strings.Join(names, ", ")
}

func (m *mcpRole) connect(ctx context.Context, name string) (*mcptools.Conn, error) {
	r := m.run
	i := slices.IndexFunc(m.servers, func(s mcptools.Server) bool { return s.Name == name })
	switch {
	case i < 0:
		return nil, loop.Reject("unknown_server", "server must be one of: %s.", m.names())
	case m.conns[name] != nil:
		return m.conns[name], nil
	}
	r.log.involve(task.MCP)
	action := approval.Action{
		Kind: approval.Other, Title: "Connect to MCP server " + name,
		Input: map[string]string{"server": name, "target": m.servers[i].Target()},
	}
	err := r.gate.do(ctx, task.MCP, action, func() error {
		conn, err := mcptools.Connect(ctx, m.servers[i], r.project.Root(), r.session.engine.opts.Environ)
		if err != nil {
			return fmt.Errorf("%w. Check its settings with: free4chat-agent code mcp test %s", err, name)
		}
		m.conns[name], r.cleanups = conn, append(r.cleanups, conn.Close)
		return nil
	})
	return m.conns[name], err
}

type mcpListArgs struct {
	Server string `json:"server"`
	Query  string `json:"query,omitempty"`
	Offset int    `json:"offset,omitempty"`
}

func (m *mcpRole) list(ctx context.Context, a mcpListArgs) (string, error) {
	conn, err := m.connect(ctx, a.Server)
	if err != nil {
		return "", err
	}
	page, err := json.Marshal(conn.List(a.Query, a.Offset))
	return untrusted(a.Server, string(page)), err
}

type mcpSchemaArgs struct {
	Server string `json:"server"`
	Tool   string `json:"tool"`
}

func (m *mcpRole) schema(ctx context.Context, a mcpSchemaArgs) (string, error) {
	conn, err := m.connect(ctx, a.Server)
	if err != nil {
		return "", err
	}
	schema, err := conn.Schema(a.Tool)
	if err != nil {
		return "", err
	}
	return untrusted(a.Server, schema), nil
}

type mcpCallArgs struct {
	Server    string                     `json:"server"`
	Tool      string                     `json:"tool"`
	Arguments map[string]json.RawMessage `json:"arguments,omitempty"`
}

func (m *mcpRole) call(ctx context.Context, a mcpCallArgs) (string, error) {
	r := m.run
	conn, err := m.connect(ctx, a.Server)
	if err != nil {
		return "", err
	}
	if a.Arguments == nil {
		a.Arguments = map[string]json.RawMessage{}
	}
	arguments, err := json.Marshal(a.Arguments)
	if err != nil {
		return "", err
	}
	readOnly := r.gate.broker.Mode == approval.ReadOnly
	if err := conn.Check(a.Tool, arguments, readOnly); err != nil {
		return "", loop.Reject("invalid_mcp_call", "%v", err)
	}
	var result mcptools.Result
	action := approval.Action{Kind: approval.Other, Title: fmt.Sprintf("Call %s on MCP server %s", a.Tool, a.Server), Input: a}
	err = r.gate.do(ctx, task.MCP, action, func() error {
		var failed error
		_, err := r.changes.during(ctx, func() { result, failed = conn.Call(ctx, a.Tool, arguments, readOnly) })
		if errors.Is(failed, mcptools.ErrUncertain) {
			return r.changes.doubt(failed)
		}
		return errors.Join(err, failed)
	})
	if err != nil {
		return "", err
	}
	text := untrusted(a.Server, listing([]string{result.Text}, result.Truncated, "(no text)"))
	if result.Failed {
		return "", loop.Failure(text)
	}
	return text, nil
}
