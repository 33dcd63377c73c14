package scripted

import (
	"encoding/json"

	"free4chat-agent/harness/model"
)

// geminiTurn is a message of Gemini's own API.
type geminiTurn struct {
	Role  string
	Parts []struct {
		Text                           string
		FunctionCall, FunctionResponse *struct {
			ID, Name       string
			Args, Response json.RawMessage
		}
	}
}

// node returns the message as Anthropic's API would have it.
func (t geminiTurn) node() node {
	n := node{Role: string(model.User)}
	if t.Role == "model" {
		n.Role = string(model.Assistant)
	}
	for _, p := range t.Parts {
		part := node{Text: p.Text}
		if call := p.FunctionCall; call != nil {
			part = node{Type: "tool_use", ID: call.ID, Name: call.Name, Input: call.Args}
		} else if result := p.FunctionResponse; result != nil {
			part = node{Type: "tool_result", ToolUseID: result.ID, ToolName: result.Name, Content: content{{Text: string(result.Response)}}}
		}
		n.Content = append(n.Content, part)
	}
	return n
}

func generateContent(x *exchange) {
	reply := func(finish any, parts ...object) object {
		return object{
			"candidates":    []object{{"content": object{"role": "model", "parts": parts}, "finishReason": finish}},
			"usageMetadata": object{"promptTokenCount": x.Usage.Input, "candidatesTokenCount": x.output},
		}
	}
	data := func(v object) { x.send("text/event-stream", "data: %s\n\n", mustJSON(v)) }
	var parts []object
	for _, text := range x.Chunks {
		parts = append(parts, object{"text": text})
	}
	for _, c := range x.Calls {
		parts = append(parts, object{"functionCall": object{"id": c.ID, "name": c.Name, "args": embedded(c.Args)}})
	}
	for _, part := range parts {
		data(reply(nil, part))
	}
	if finish := x.reason("STOP", "STOP", "MAX_TOKENS"); x.ends() {
		data(reply(finish, object{"text": ""}))
		x.whole(reply(finish, parts...))
	}
}
