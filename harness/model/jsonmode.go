package model

import (
	"bytes"
	"encoding/json"
	"fmt"
	"slices"
	"strings"
)

const jsonRules = `Reply with exactly one JSON object and nothing else.
To use a tool: {"type":"tool_call","tool":"NAME","args":{...}}
To give your answer: {"type":"final","content":"TEXT"}
Tools:`

// asJSON rewrites a request for a model without function calling: the tools
// move into the system prompt, and earlier calls and results become text.
func asJSON(req Request, constrain bool) Request {
	tools := req.Tools
	messages := make([]Message, 0, len(req.Messages))
	// Many chat templates insist that roles alternate.
	add := func(role Role, text string, images []Image) {
		if n := len(messages) - 1; n >= 0 && messages[n].Role == role {
			last := &messages[n]
			last.Text += "\n\n" + text
			last.Images = slices.Concat(last.Images, images)
			return
		}
		messages = append(messages, Message{Role: role, Text: text, Images: images})
	}
	for _, m := range req.Messages {
		switch {
		case m.Role == ToolResult && m.Failed:
			add(User, "Error from "+m.Tool+":\n"+m.Text, nil)
		case m.Role == ToolResult:
			add(User, "Result of "+m.Tool+":\n"+m.Text, nil)
		case len(m.Calls) > 0:
			for _, c := range m.Calls {
				add(Assistant, fmt.Sprintf(`{"type":"tool_call","tool":%s,"args":%s}`, encode(c.Name), c.Args), nil)
			}
		case m.Role == Assistant && len(tools) > 0:
			add(Assistant, fmt.Sprintf(`{"type":"final","content":%s}`, encode(m.Text)), nil)
		default:
			add(m.Role, m.Text, m.Images)
		}
	}
	req.Messages, req.Tools = messages, nil
	if len(tools) == 0 {
		return req
	}

	var system strings.Builder
	system.WriteString(strings.TrimSpace(req.System + "\n\n" + jsonRules))
	for _, t := range tools {
		fmt.Fprintf(&system, "\n- %s: %s Arguments: %s", t.Name, t.Description, encode(t.Parameters()))
	}
	req.System, req.Schema = system.String(), nil
	if constrain {
		req.Schema = actionSchema(tools)
	}
	return req
}

// actionSchema describes every valid reply of JSON mode. It is built as text
// because servers generate the properties in the order given.
func actionSchema(tools []Tool) json.RawMessage {
	b := []byte(`{"anyOf":[`)
	for _, t := range tools {
		b = fmt.Appendf(b, `{"type":"object","properties":{"type":{"const":"tool_call"},"tool":{"const":%s},"args":%s},"required":["type","tool","args"]},`,
			encode(t.Name), t.Parameters())
	}
	return append(b, `{"type":"object","properties":{"type":{"const":"final"},"content":{"type":"string"}},"required":["type","content"]}]}`...)
}

// encode is compact JSON that leaves <, > and & alone, as a model writes them.
func encode(v any) []byte {
	var b bytes.Buffer
	enc := json.NewEncoder(&b)
	enc.SetEscapeHTML(false)
	if enc.Encode(v) != nil {
		return []byte("null")
	}
	return bytes.TrimSpace(b.Bytes())
}
