package model

import (
	"bytes"
	"encoding/json"
	"fmt"
	"strings"
)

const jsonRules = `Reply with exactly one JSON object and nothing else.
To use a tool: {"type":"tool_call","tool":"NAME","args":{...}}
To give your answer: {"type":"final","content":"TEXT"}
Tools:`

// asText rewrites a message for a model without function calling. actions is
// whether it is offered tools, and so must answer in JSON.
func asText(m Message, actions bool) Message {
	switch {
	case m.Role == ToolResult && m.Failed:
		return Message{Role: User, Text: "Error from " + m.Tool + ":\n" + m.Text}
	case m.Role == ToolResult:
		return Message{Role: User, Text: "Result of " + m.Tool + ":\n" + m.Text}
	case len(m.Calls) > 0:
		var calls []string
		for _, c := range m.Calls {
			calls = append(calls, fmt.Sprintf(`{"type":"tool_call","tool":%s,"args":%s}`, encode(c.Name), c.Args))
		}
		m.Text, m.Calls = strings.Join(calls, "\n\n"), nil
	case m.Role == Assistant && actions:
		m.Text = fmt.Sprintf(`{"type":"final","content":%s}`, encode(m.Text))
	}
	return m
}

// describeTools moves a request's tools into its system prompt.
func describeTools(req Request, constrain bool) Request {
	tools := req.Tools
	var system strings.Builder
	system.WriteString(strings.TrimSpace(req.System + "\n\n" + jsonRules))
	for _, t := range tools {
		fmt.Fprintf(&system, "\n- %s: %s Arguments: %s", t.Name, t.Description, encode(t.Parameters()))
	}
	req.System, req.Tools, req.Schema = system.String(), nil, nil
	if req.NoCalls {
		tools = nil
	}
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
