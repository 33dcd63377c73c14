package server

import (
	"bytes"
	"context"
	"encoding/base64"
	"encoding/json"
	"io"
	"log/slog"
	"net/http"
	"slices"
	"strings"

	"github.com/mark3labs/mcp-go/mcp"
	mcpserver "github.com/mark3labs/mcp-go/server"

	"free4chat-agent/room"
	"free4chat-agent/room/server/state"
)

const (
	statelessRevision = "2026-07-28"
	maxMCPBytes       = 4 << 20
	handleKey         = "participantHandle"
)

type requestKey struct{}

func (s *Server) mcpHandler() http.Handler {
	tools := mcpserver.NewMCPServer("free4chat-agent-room", "1.0.0",
		mcpserver.WithToolCapabilities(true), mcpserver.WithRecovery(), mcpserver.WithCacheHints(0, mcp.CacheScopePrivate))
	for _, t := range s.tools() {
		tools.AddTool(t.describe(), func(ctx context.Context, request mcp.CallToolRequest) (*mcp.CallToolResult, error) {
			c := &call{Server: s, request: ctx.Value(requestKey{}).(*http.Request), args: request.Params.RawArguments}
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
	if s.rules.Strict {
		options = append(options, mcpserver.WithStreamableHTTPProtocolVersions(statelessRevision))
	}
	transport := mcpserver.NewStreamableHTTPServer(tools, options...)

	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if err := s.prepareMCP(w, r); err != nil {
			status, refusal := Explain(err)
			writeJSON(w, status, map[string]any{"jsonrpc": "2.0", "id": nil, "error": map[string]any{"code": -32000, "message": refusal.Message}})
			return
		}
		transport.ServeHTTP(w, r)
	})
}

// prepareMCP checks a request and reads its body. The official Runtime leaves
// out the header that mcp-go needs to see a stateless request, so it is added
// from the body.
func (s *Server) prepareMCP(w http.ResponseWriter, r *http.Request) error {
	if err := s.checkOrigin(r, false); err != nil {
		return err
	}
	if r.Method != http.MethodPost {
		w.Header().Set("Allow", http.MethodPost)
		return room.Refuse("method_not_allowed", "This is an MCP endpoint, and takes POSTs. See /agent.md.")
	}
	if kind, _, _ := strings.Cut(r.Header.Get("Content-Type"), ";"); !strings.EqualFold(strings.TrimSpace(kind), "application/json") {
		return room.Refuse("unsupported_media_type", "Content-Type must be application/json.")
	}
	body, err := readBody(w, r, maxMCPBytes, "request_too_large")
	if err != nil {
		return err
	}
	r.Body = io.NopCloser(bytes.NewReader(body))
	limitWrite(w)
	if r.Header.Get(mcp.HeaderProtocolVersion) == "" {
		var message struct {
			Params struct {
				Meta map[string]any `json:"_meta"`
			}
		}
		_ = json.Unmarshal(body, &message) // mcp-go reports what is wrong with it
		if revision, ok := message.Params.Meta[mcp.MetaKeyProtocolVersion].(string); ok {
			r.Header.Set(mcp.HeaderProtocolVersion, revision)
		}
	}
	return nil
}

// call is one use of a tool.
type call struct {
	*Server
	request *http.Request
	args    json.RawMessage
	handle  handle

	// What the reply has besides the tool's result.
	expiresAt int64
	image     *mcp.ImageContent
}

func (c *call) run(t tool) (any, error) {
	var fields map[string]json.RawMessage
	if err := decode(c.args, &fields); err != nil {
		return nil, err
	}
	for _, p := range t.params() {
		switch value, given := fields[p.name]; {
		case p.required && (!given || string(value) == "null"):
			return nil, room.CodeInvalidRequest.Because("%s is required.", p.name)
		case c.rules.Strict && string(value) == "null":
			return nil, room.CodeInvalidRequest.Because("%s must be left out, not null.", p.name)
		}
	}
	if !t.open {
		var encoded string
		err := decode(fields[handleKey], &encoded)
		if err == nil {
			c.handle, err = parseHandle(encoded)
		}
		if err != nil {
			return nil, err
		}
		if c.rules.Strict && !t.unmetered && !c.allow(hostedCalls, c.client(c.request)) {
			return nil, room.CodeIngressRateLimited.Because("Too many calls from this address.")
		}
	}
	if t.grows {
		if err := c.checkBytes(); err != nil {
			return nil, err
		}
	}
	result, err := t.run(c)
	if t.undated {
		c.expiresAt = 0
	}
	return result, err
}

// seated returns a tool that decodes an A and runs as the handle's Agent.
func seated[A any](f func(*call, state.Agent, A) (any, error)) func(*call) (any, error) {
	return func(c *call) (any, error) {
		var args A
		if err := decode(c.args, &args); err != nil {
			return nil, err
		}
		return asAgent(c.Server, c.handle, func(a state.Agent) (any, error) {
			c.expiresAt = a.ExpiresAt()
			return f(c, a, args)
		})
	}
}

func (c *call) showImage(mimeType string, data []byte) {
	c.image = new(mcp.NewImageContent(base64.StdEncoding.EncodeToString(data), mimeType))
}

func (c *call) reply(result any) (*mcp.CallToolResult, error) {
	text, err := json.Marshal(result)
	if err != nil {
		return nil, err
	}
	if c.expiresAt != 0 { // every result is an object with at least one key
		dated, _ := json.Marshal(map[string]int64{"expiresAt": c.expiresAt}) // a number
		text = slices.Concat(text[:len(text)-1], []byte(","), dated[1:])
	}
	reply := mcp.NewToolResultText(string(text))
	if c.image != nil {
		reply.Content = slices.Insert(reply.Content, 0, mcp.Content(*c.image))
	}
	return reply, nil
}

// toolError words a refusal as the hosted service would. Ours keeps the true
// code, and adds a sentence, except where a Runtime acts on the hosted one.
func (s *Server) toolError(t tool, err error) *mcp.CallToolResult {
	_, refusal := Explain(err)
	if refusal.Code == room.CodeInvalidRequest {
		return mcp.NewToolResultError("Input validation error: " + refusal.Message)
	}
	body := struct {
		room.Refusal
		RetryAfterMs int64 `json:"retryAfterMs,omitempty"`
	}{Refusal: *refusal}
	switch {
	case body.Code == room.CodeWaitRateLimited:
		body.RetryAfterMs = state.PollPace.Milliseconds()
	case body.Code == room.CodeUnauthorized && t.name == room.ToolLeave:
		body.Code = room.CodeAlreadyLeft
	case t.raw:
	case body.Code == room.CodeUnauthorized:
		body.Code = room.CodeInvalidHandle
	case s.rules.Strict:
		body.Code = fold(body.Code)
	}
	if s.rules.Strict {
		body.Message = ""
	}
	text, _ := json.Marshal(body) // strings and a number
	return mcp.NewToolResultError(string(text))
}

// fold returns the code that most tools of the hosted service give for another.
func fold(code room.Code) room.Code {
	switch code {
	case room.CodeInvalidHandle, room.CodeRoomExpired, room.CodeRateLimited, room.CodeAttachmentUnavailable,
		"invalid_capabilities", "agent_only", "surface_changed", "surface_not_found":
		return code
	case room.CodeIngressRateLimited:
		return room.CodeRateLimited
	}
	return room.CodeRoomUnavailable
}
