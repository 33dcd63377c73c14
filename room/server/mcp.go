package server

import (
	"bytes"
	"context"
	"encoding/json"
	"io"
	"log/slog"
	"net/http"
	"strings"

	"github.com/mark3labs/mcp-go/mcp"
	mcpserver "github.com/mark3labs/mcp-go/server"

	"free4chat-agent/room"
)

const (
	statelessRevision = "2026-07-28"
	maxMCPBytes       = 4 << 20
	handleKey         = "participantHandle"
)

type requestKey struct{}

// endpoint is the MCP side of a Server.
type endpoint struct{ *Server }

func (s endpoint) handler() http.Handler {
	tools := mcpserver.NewMCPServer("free4chat-agent-room", "1.0.0",
		mcpserver.WithToolCapabilities(true), mcpserver.WithRecovery(), mcpserver.WithCacheHints(0, mcp.CacheScopePrivate))
	for _, t := range s.tools() {
		tools.AddTool(t.describe(), func(ctx context.Context, request mcp.CallToolRequest) (*mcp.CallToolResult, error) {
			c := &call{Server: s.Server, request: ctx.Value(requestKey{}).(*http.Request), args: request.Params.RawArguments}
			result, err := c.run(t)
			if err != nil {
				return s.toolError(t, err), nil
			}
			return c.reply(result)
		})
	}
	options := []mcpserver.StreamableHTTPOption{
		mcpserver.WithStateLess(true),
		mcpserver.WithDisableStreaming(true),
		mcpserver.WithDisableLocalhostProtection(true), // knownHost does this, and knows of proxies
		mcpserver.WithStreamableHTTPLogger(slog.New(slog.DiscardHandler)),
		mcpserver.WithHTTPContextFunc(func(ctx context.Context, r *http.Request) context.Context {
			return context.WithValue(ctx, requestKey{}, r)
		}),
	}
	if !s.rules.OlderMCP {
		options = append(options, mcpserver.WithStreamableHTTPProtocolVersions(statelessRevision))
	}
	transport := mcpserver.NewStreamableHTTPServer(tools, options...)

	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body, err := s.readMCP(w, r)
		if err != nil {
			status, refusal := Explain(err)
			writeRPCError(w, status, nil, object{"code": -32000, "message": refusal.Message})
			return
		}
		if !s.intercept(w, r, body, tools) {
			r.Body = io.NopCloser(bytes.NewReader(body))
			limitWrite(w)
			transport.ServeHTTP(w, r)
		}
	})
}

func (s endpoint) readMCP(w http.ResponseWriter, r *http.Request) ([]byte, error) {
	if err := s.checkOrigin(r, false); err != nil {
		return nil, err
	}
	if r.Method != http.MethodPost {
		w.Header().Set("Allow", http.MethodPost)
		return nil, room.Refuse("method_not_allowed", "This is an MCP endpoint, and takes POSTs. See /agent.md.")
	}
	if kind, _, _ := strings.Cut(r.Header.Get("Content-Type"), ";"); !strings.EqualFold(strings.TrimSpace(kind), "application/json") {
		return nil, room.Refuse("unsupported_media_type", "Content-Type must be application/json.")
	}
	return readBody(w, r, maxMCPBytes, "request_too_large")
}

// intercept covers the cases in which mcp-go differs from the hosted service,
// and reports whether it has answered the request.
func (s endpoint) intercept(w http.ResponseWriter, r *http.Request, body []byte, tools *mcpserver.MCPServer) bool {
	if r.Header.Get(mcp.HeaderProtocolVersion) == statelessRevision && tools.GetTool(r.Header.Get(mcp.HeaderName)) != nil {
		return false // the usual call, which need not be decoded twice
	}
	var message struct {
		ID     any
		Method mcp.MCPMethod
		Params struct {
			Name string
			Meta object `json:"_meta"`
		}
	}
	malformed := json.Unmarshal(body, &message) != nil
	revision, _ := message.Params.Meta[mcp.MetaKeyProtocolVersion].(string)
	switch {
	case bytes.HasPrefix(bytes.TrimSpace(body), []byte("[")):
		writeRPCError(w, http.StatusBadRequest, nil, object{"code": mcp.INVALID_REQUEST, "message": "Send one message, not a batch."})
	case malformed:
		return false
	case !s.rules.OlderMCP && revision != statelessRevision:
		writeRPCError(w, http.StatusBadRequest, message.ID, object{
			"code": -32022, "message": "This server speaks only MCP " + statelessRevision + ".",
			"data": object{"supported": []string{statelessRevision}},
		})
	case message.Method == mcp.MethodToolsCall && tools.GetTool(message.Params.Name) == nil:
		writeRPCError(w, http.StatusOK, message.ID, object{"code": mcp.INVALID_PARAMS, "message": "There is no such tool."})
	default:
		// The official Runtime leaves out the header by which mcp-go knows a
		// stateless request.
		if revision != "" && r.Header.Get(mcp.HeaderProtocolVersion) == "" {
			r.Header.Set(mcp.HeaderProtocolVersion, revision)
		}
		return false
	}
	return true
}

func writeRPCError(w http.ResponseWriter, status int, id any, fault object) {
	writeJSON(w, status, object{"jsonrpc": mcp.JSONRPC_VERSION, "id": id, "error": fault})
}
