package mcptools

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/mark3labs/mcp-go/mcp"
	"github.com/santhosh-tekuri/jsonschema/v6"

	"free4chat-agent/internal/plain"
)

// Limits, in characters where they are of text.
const (
	pageSize       = 12
	maxDescription = 300
	maxSchema      = 12_000
	maxArguments   = 16_000
	maxResult      = 6_000
)

// ErrUncertain marks a call that was sent and got no result, so that the tool
// may or may not have acted. It must not be repeated.
var ErrUncertain = errors.New("its effect is unknown")

// Tool is an entry of a listing.
type Tool struct {
	Name        string `json:"name"`
	Description string `json:"description,omitempty"`
	Allowed     bool   `json:"allowed"`             // it may be called
	ReadOnly    bool   `json:"read_only,omitempty"` // by the operator's word, never the server's
}

// Page is part of a server's tools.
type Page struct {
	Tools      []Tool `json:"tools"`
	Total      int    `json:"total"`                 // of those that match
	NextOffset int    `json:"next_offset,omitempty"` // 0 on the last page
}

// List returns up to 12 of the tools whose name or description holds query, in
// any letter case, starting at offset.
func (c *Conn) List(query string, offset int) Page {
	page := Page{Tools: []Tool{}}
	offset = max(offset, 0)
	for _, t := range c.tools {
		if !strings.Contains(strings.ToLower(t.Name+" "+t.Description), strings.ToLower(strings.TrimSpace(query))) {
			continue
		}
		if page.Total++; page.Total > offset && len(page.Tools) < pageSize {
			page.Tools = append(page.Tools, Tool{
				Name: t.Name, Description: plain.Cut(t.Description, maxDescription),
				Allowed: c.server.allows(t.Name), ReadOnly: slices.Contains(c.server.ReadOnlyTools, t.Name),
			})
		}
	}
	if page.Total-offset > pageSize {
		page.NextOffset = offset + pageSize
	}
	return page
}

func (c *Conn) find(name string) (mcp.Tool, error) {
	i := slices.IndexFunc(c.tools, func(t mcp.Tool) bool { return t.Name == name })
	if i < 0 {
		return mcp.Tool{}, fmt.Errorf("%s has no tool %q; list its tools", c.server.Name, plain.Cut(name, 128))
	}
	return c.tools[i], nil
}

// Schema returns a tool's name, whole description and input schema, as JSON. It
// fails rather than cut one that is over 12,000 characters.
func (c *Conn) Schema(name string) (string, error) {
	t, err := c.find(name)
	if err != nil {
		return "", err
	}
	data, err := json.Marshal(map[string]any{"name": t.Name, "description": t.Description, "input_schema": t.InputSchema})
	if err == nil && utf8.RuneCount(data) > maxSchema {
		return "", fmt.Errorf("the schema of %s is longer than %d characters; use another tool", name, maxSchema)
	}
	return string(data), err
}

// Check reports why a call would be refused, in words for the model, and sends
// nothing. With readOnly, only the server's read_only_tools pass. Use it before
// asking for approval.
func (c *Conn) Check(name string, args json.RawMessage, readOnly bool) error {
	t, err := c.find(name)
	switch {
	case err != nil:
		return err
	case !c.server.allows(name):
		return fmt.Errorf("%s is not among the allow_tools of %s", name, c.server.Name)
	case readOnly && !slices.Contains(c.server.ReadOnlyTools, name):
		return fmt.Errorf("%s is not among the read_only_tools of %s, and this task may change nothing", name, c.server.Name)
	case utf8.RuneCount(args) > maxArguments:
		return fmt.Errorf("the arguments are longer than %d characters", maxArguments)
	}
	value, err := jsonschema.UnmarshalJSON(bytes.NewReader(orEmpty(args)))
	if _, isObject := value.(map[string]any); err != nil || !isObject {
		return errors.New("the arguments must be a JSON object")
	}
	schema, err := compile(t.InputSchema)
	if err != nil {
		return fmt.Errorf("the schema of %s is unusable, so its arguments cannot be checked: %s", name, c.quote(err.Error()))
	}
	if err := schema.Validate(value); err != nil {
		_, faults, _ := strings.Cut(err.Error(), "\n") // the first line names only the schema
		return fmt.Errorf("the arguments do not match the schema of %s:\n%s", name, plain.Cut(faults, 1000))
	}
	return nil
}

func orEmpty(args json.RawMessage) json.RawMessage {
	if len(args) == 0 {
		return json.RawMessage("{}")
	}
	return args
}

func compile(input mcp.ToolInputSchema) (*jsonschema.Schema, error) {
	data, err := json.Marshal(input)
	if err != nil {
		return nil, err
	}
	doc, err := jsonschema.UnmarshalJSON(bytes.NewReader(data))
	if err != nil {
		return nil, err
	}
	const location = "mcp://tool/input"
	compiler := jsonschema.NewCompiler()
	compiler.UseLoader(jsonschema.SchemeURLLoader{}) // by default a $ref may read local files
	if err := compiler.AddResource(location, doc); err != nil {
		return nil, err
	}
	return compiler.Compile(location)
}

// Result is what a tool returned.
type Result struct {
	Text      string `json:"text"`
	Failed    bool   `json:"failed,omitempty"` // the tool itself reported an error
	Truncated bool   `json:"truncated,omitempty"`
}

// Call checks the call, then makes it once and waits up to 45 s. Any error after
// it was sent, cancellation included, is [ErrUncertain].
func (c *Conn) Call(ctx context.Context, name string, args json.RawMessage, readOnly bool) (Result, error) {
	if err := errors.Join(c.Check(name, args, readOnly), ctx.Err()); err != nil {
		return Result{}, err
	}
	ctx, cancel := context.WithTimeoutCause(ctx, timeLimit, errTimeLimit)
	defer cancel()
	var call mcp.CallToolRequest
	call.Params.Name, call.Params.Arguments = name, orEmpty(args)
	reply, err := c.client.CallTool(ctx, call)
	if err != nil {
		return Result{}, fmt.Errorf("%s on %s gave no result (%s): %w", name, c.server.Name, c.explain(ctx, err), ErrUncertain)
	}
	result := Result{Text: c.secrets.String(resultText(reply)), Failed: reply.IsError}
	if runes := []rune(result.Text); len(runes) > maxResult {
		result.Text, result.Truncated = string(runes[:maxResult]), true
	}
	return result, nil
}

func resultText(reply *mcp.CallToolResult) string {
	var parts []string
	for _, content := range reply.Content {
		part := "[content that is not text]"
		switch content := content.(type) {
		case mcp.TextContent:
			part = content.Text
		case mcp.ResourceLink:
			part = "[link: " + content.URI + "]"
		case mcp.EmbeddedResource:
			if resource, ok := content.Resource.(mcp.TextResourceContents); ok {
				part = resource.Text
			}
		}
		parts = append(parts, part)
	}
	if parts == nil && reply.StructuredContent != nil {
		data, _ := json.Marshal(reply.StructuredContent) // it came from JSON
		return string(data)
	}
	return strings.Join(parts, "\n")
}
