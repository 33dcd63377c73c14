// Package mcptools is the Harness's client for MCP servers, over stdio, SSE or
// streamable HTTP. It uses their tools only: no resources, prompts or OAuth.
//
// It holds each server to its allowlist, and arguments to their schema, but asks
// nobody: the caller gets approval before [Connect] and before [Conn.Call].
// Whatever a server says is untrusted.
package mcptools

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/coder/acp-go-sdk"

	"free4chat-agent/harness/config"
	"free4chat-agent/internal/redact"
)

// Server is an MCP server that a run may use.
type Server struct {
	Name string
	config.MCPServer

	// A server from session/new comes with values, not names of variables, and
	// with no allowlist: any of its tools may be called, and none is read-only.
	fromSession bool
	env         []string
	headers     map[string]string
}

// Configured returns the servers of config.json, by name.
func Configured(cfg *config.Config) []Server {
	var servers []Server
	for _, name := range slices.Sorted(maps.Keys(cfg.MCPServers)) {
		servers = append(servers, Server{Name: name, MCPServer: cfg.MCPServers[name]})
	}
	return servers
}

// WithSession adds the servers that an ACP client passed. One that cannot be
// used is left out, with a warning for the person; a configured server keeps
// its name and its limits.
func WithSession(configured []Server, passed []acp.McpServer) (servers []Server, warnings []string) {
	servers = slices.Clone(configured)
	for _, p := range passed {
		s, ok := fromSession(p)
		why := ""
		switch {
		case !ok:
			why = "its transport is not stdio, http or sse"
		case slices.ContainsFunc(servers, func(other Server) bool { return other.Name == s.Name }):
			why = "another has that name"
		case len(servers) >= config.MaxMCPServers:
			why = fmt.Sprintf("at most %d are used", config.MaxMCPServers)
		default:
			servers = append(servers, s)
			continue
		}
		warnings = append(warnings, fmt.Sprintf("MCP server %q is not used: %s.", s.Name, why))
	}
	return servers, warnings
}

func fromSession(p acp.McpServer) (s Server, ok bool) {
	s = Server{fromSession: true, headers: make(map[string]string)}
	var headers []acp.HttpHeader
	switch {
	case p.Stdio != nil:
		s.Name, s.Transport, s.Command, s.Args = p.Stdio.Name, config.Stdio, p.Stdio.Command, p.Stdio.Args
		for _, v := range p.Stdio.Env {
			s.env = append(s.env, v.Name+"="+v.Value)
		}
	case p.Http != nil:
		s.Name, s.Transport, s.URL, headers = p.Http.Name, config.StreamableHTTP, p.Http.Url, p.Http.Headers
	case p.Sse != nil:
		s.Name, s.Transport, s.URL, headers = p.Sse.Name, config.SSE, p.Sse.Url, p.Sse.Headers
	}
	for _, h := range headers {
		s.headers[h.Name] = h.Value
	}
	s.Name = cmp.Or(slug(s.Name), "unnamed")
	return s, s.Transport != ""
}

// slug turns an editor's name for a server into one that config.json allows.
func slug(name string) string {
	name = strings.Join(strings.FieldsFunc(name, func(r rune) bool {
		return (r < 'a' || r > 'z') && (r < 'A' || r > 'Z') && (r < '0' || r > '9') && r != '_'
	}), "-")
	return name[:min(len(name), 48)]
}

// Target says what connecting does, for an approval: the command that it runs,
// or the URL that it opens.
func (s Server) Target() string {
	if s.Transport != config.Stdio {
		address, _, _ := strings.Cut(s.URL, "?") // a session's URL may hold a token
		return address
	}
	words := append([]string{s.Command}, s.Args...)
	for i, word := range words {
		if word == "" || strings.ContainsAny(word, " \t\n\"'\\") {
			words[i] = fmt.Sprintf("%q", word)
		}
	}
	return strings.Join(words, " ")
}

// Secrets returns the credentials that the server is given, for redaction.
func (s Server) Secrets(getenv func(string) string) []string {
	values := slices.Collect(maps.Values(s.headers))
	for _, variable := range s.HeadersEnv {
		values = append(values, getenv(variable))
	}
	for _, value := range values {
		if _, token, ok := strings.Cut(value, " "); ok { // "Bearer TOKEN"
			values = append(values, token)
		}
	}
	return append(values, redact.FromEnv(s.env)...)
}

func (s Server) allows(tool string) bool {
	return s.fromSession || slices.Contains(s.AllowTools, tool)
}
