package server

import (
	"encoding/base64"
	"encoding/json"
	"errors"
	"net/http"
	"slices"

	"github.com/mark3labs/mcp-go/mcp"

	"free4chat-agent/room"
	"free4chat-agent/room/server/state"
)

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
		case !c.rules.OlderMCP && string(value) == "null":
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
		if c.rules.PerAddress && !t.unmetered && !c.allow(hostedCalls, c.client(c.request)) {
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
func (s endpoint) toolError(t tool, err error) *mcp.CallToolResult {
	_, refusal := Explain(err)
	if errors.Is(err, room.CodeInvalidRequest) {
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
	case !s.rules.Explains:
		body.Code = fold(body.Code)
	}
	if !s.rules.Explains {
		body.Message = ""
	}
	text, _ := json.Marshal(body) // strings and a number
	return mcp.NewToolResultError(string(text))
}

// fold returns the code that most tools of the hosted service give for another.
func fold(code room.Code) room.Code {
	switch code {
	case room.CodeInvalidHandle, room.CodeRoomExpired, room.CodeRateLimited, room.CodeAttachmentUnavailable,
		"invalid_capabilities", "agent_only", "surface_changed", "surface_not_found", "live_view_too_large",
		"live_view_not_authorized", "live_view_surface_mismatch", "live_view_revision_conflict", "live_view_capacity":
		return code
	case room.CodeIngressRateLimited:
		return room.CodeRateLimited
	}
	return room.CodeRoomUnavailable
}
