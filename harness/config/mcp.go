package config

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"net/url"
	"slices"
	"strings"

	"free4chat-agent/internal/textfile"
)

// MaxMCPServers is how many MCP servers may be in use at once.
const MaxMCPServers = 8

// Transport is how an MCP server is reached.
type Transport string

// The MCP transports.
const (
	Stdio          Transport = "stdio"
	SSE            Transport = "sse"
	StreamableHTTP Transport = "streamable_http"
)

// MCPServer is an entry of mcp_servers.
type MCPServer struct {
	Transport     Transport         `json:"transport,omitempty"`
	Command       string            `json:"command,omitempty"`
	Args          []string          `json:"args,omitempty"`
	URL           string            `json:"url,omitempty"`
	HeadersEnv    map[string]string `json:"headers_env,omitempty"`     // header to the variable that holds its value
	AllowTools    []string          `json:"allow_tools,omitempty"`     // the only tools that may be called
	ReadOnlyTools []string          `json:"read_only_tools,omitempty"` // those of them that change nothing
}

// UnmarshalJSON refuses unknown keys: a misspelt restriction must not pass
// unnoticed, nor a credential be stored under "env" or "headers".
func (s *MCPServer) UnmarshalJSON(data []byte) error {
	type fields MCPServer
	dec := json.NewDecoder(bytes.NewReader(data))
	dec.DisallowUnknownFields()
	if err := dec.Decode((*fields)(s)); err != nil {
		return fmt.Errorf("MCP server: %s; its keys are transport, command, args, url, headers_env, allow_tools and read_only_tools", textfile.JSONFault(err))
	}
	return nil
}

// ReadMCPServer reads a file that holds one entry of mcp_servers. [Update]
// checks the entry once it is added.
func ReadMCPServer(path string) (MCPServer, error) {
	var s MCPServer
	data, err := readText(path)
	if err != nil {
		return s, err
	}
	return s, decode(path, data, &s)
}

// SetMCPServer adds or replaces a server.
func (c *Config) SetMCPServer(name string, s MCPServer) { set(&c.MCPServers, name, s) }

func (s *MCPServer) normalize(name string) (err error) {
	if !isName(name, "_-") || len(name) > 48 {
		return fmt.Errorf("the name %q must be 1 to 48 letters, digits, _ or -", name)
	}
	if s.Transport, err = oneOf("transport", cmp.Or(s.Transport, Stdio), Stdio, SSE, StreamableHTTP); err == nil {
		err = cmp.Or(s.checkAddress(), s.checkTools())
	}
	if err != nil {
		return fmt.Errorf("%s: %w", name, err)
	}
	return nil
}

func (s *MCPServer) checkAddress() error {
	if s.Transport == Stdio {
		switch {
		case s.URL != "" || len(s.HeadersEnv) > 0:
			return errors.New(`url and headers_env need "transport": "streamable_http" or "sse"`)
		case strings.TrimSpace(s.Command) == "":
			return errors.New("a stdio server needs a command")
		}
		return nil
	}
	u, err := url.Parse(s.URL)
	switch {
	case s.Command != "" || len(s.Args) > 0:
		return errors.New("command and args are for the stdio transport")
	case err != nil || u.Host == "" || u.Scheme != "http" && u.Scheme != "https":
		return errors.New("url must start with http:// or https://")
	case u.User != nil || u.RawQuery != "" || u.Fragment != "":
		return errors.New("url may hold no credentials, query or fragment; pass a token with headers_env")
	}
	for header, variable := range s.HeadersEnv {
		if !isName(header, "_-") || !isName(variable, "_") {
			return fmt.Errorf("headers_env must map the header %q to the name of a variable, not to its value", header)
		}
	}
	return nil
}

func (s *MCPServer) checkTools() error {
	for _, tool := range s.AllowTools {
		if tool == "" || strings.ContainsAny(tool, "*?") {
			return fmt.Errorf("allow_tools takes exact names, not %q", tool)
		}
	}
	for _, tool := range s.ReadOnlyTools {
		if !slices.Contains(s.AllowTools, tool) {
			return fmt.Errorf("read_only_tools lists %q, which allow_tools does not; add it there too", tool)
		}
	}
	return nil
}

// isName reports whether s is made of ASCII letters, digits and the extras.
func isName(s, extras string) bool {
	return s != "" && !strings.ContainsFunc(s, func(r rune) bool {
		return (r < 'a' || r > 'z') && (r < 'A' || r > 'Z') && (r < '0' || r > '9') && !strings.ContainsRune(extras, r)
	})
}
