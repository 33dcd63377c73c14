package scripted

import (
	"cmp"
	"encoding/base64"
	"encoding/json"
	"strings"

	"free4chat-agent/harness/model"
)

// wireRequest is the request of any of the APIs; their fields do not clash.
type wireRequest struct {
	Model                string
	Stream               *bool
	System, Instructions content
	Messages, Input      content
	Tools                []node
	SystemInstruction    geminiTurn
	Contents             []geminiTurn
}

// node is a message, a part of one, a call or a tool, in any of the APIs.
type node struct {
	Type, Role, Text, ID, Name, Description string
	Content, Output                         content
	Arguments, Input, Parameters            json.RawMessage
	Function                                *node
	FunctionDeclarations                    []node
	Images                                  [][]byte
	Source                                  struct {
		Data      []byte
		MediaType string `json:"media_type"`
	}

	ImageURL    json.RawMessage `json:"image_url"`
	InputSchema json.RawMessage `json:"input_schema"`
	ToolCalls   []node          `json:"tool_calls"`
	ToolName    string          `json:"tool_name"`
	CallID      string          `json:"call_id"`
	ToolCallID  string          `json:"tool_call_id"`
	ToolUseID   string          `json:"tool_use_id"`
	IsError     bool            `json:"is_error"`
}

// content is a list of nodes, which the APIs let a plain string stand for.
type content []node

func (c *content) UnmarshalJSON(data []byte) error {
	var text string
	if json.Unmarshal(data, &text) == nil {
		if text != "" {
			*c = content{{Text: text}}
		}
		return nil
	}
	return json.Unmarshal(data, (*[]node)(c))
}

func (c content) text() string {
	var texts []string
	for _, part := range c {
		if part.Text != "" {
			texts = append(texts, part.Text)
		}
	}
	return strings.Join(texts, "\n")
}

func (w wireRequest) request() Request {
	r := Request{Model: w.Model, System: w.System.text() + w.Instructions.text() + w.SystemInstruction.node().Content.text()}
	if len(w.Tools) > 0 && w.Tools[0].FunctionDeclarations != nil {
		w.Tools = w.Tools[0].FunctionDeclarations
	}
	for _, turn := range w.Contents {
		r.add(turn.node())
	}
	for _, t := range w.Tools {
		if t.Function != nil {
			t = *t.Function
		}
		tool := model.Tool{Name: cmp.Or(t.Name, t.Type), Description: t.Description, Schema: t.Parameters}
		if t.InputSchema != nil {
			tool.Schema = t.InputSchema
		}
		r.Tools = append(r.Tools, tool)
	}
	for _, n := range append(w.Messages, w.Input...) {
		r.add(n)
	}
	names := make(map[string]string)
	for i, m := range r.Messages {
		for _, c := range m.Calls {
			names[c.ID] = c.Name
		}
		if m.Role == model.ToolResult && m.Tool == "" {
			r.Messages[i].Tool = names[m.CallID]
		}
	}
	return r
}

func (r *Request) add(n node) {
	switch {
	case n.Role == "system", n.Role == "developer":
		r.System = strings.TrimPrefix(r.System+"\n"+n.Content.text(), "\n")
	case n.Role == "tool", n.Type == "tool_result", strings.HasSuffix(n.Type, "_call_output"):
		r.Messages = append(r.Messages, model.Message{
			Role: model.ToolResult, CallID: cmp.Or(n.ToolCallID, n.ToolUseID, n.CallID), Tool: n.ToolName,
			Text: n.Content.text() + n.Output.text(), Failed: n.IsError,
		})
	case strings.HasSuffix(n.Type, "_call"):
		if r.Last().Role != model.Assistant {
			r.Messages = append(r.Messages, model.Message{Role: model.Assistant})
		}
		reply := &r.Messages[len(r.Messages)-1]
		reply.Calls = append(reply.Calls, n.call())
	case n.Role != "", n.Text != "":
		r.addMessage(n)
	}
}

func (r *Request) addMessage(n node) {
	m := model.Message{Role: model.Role(cmp.Or(n.Role, "user")), Text: n.Text + n.Content.text()}
	for _, data := range n.Images {
		m.Images = append(m.Images, model.Image{Data: data})
	}
	for _, c := range n.ToolCalls {
		m.Calls = append(m.Calls, c.call())
	}
	for _, part := range n.Content {
		switch part.Type {
		case "tool_result":
			r.add(part)
		case "tool_use":
			m.Calls = append(m.Calls, part.call())
		case "image", "image_url", "input_image":
			m.Images = append(m.Images, part.image())
		}
	}
	if m.Text != "" || len(m.Calls)+len(m.Images) > 0 {
		r.Messages = append(r.Messages, m)
	}
}

func (n node) call() model.ToolCall {
	id := cmp.Or(n.CallID, n.ID)
	if n.Function != nil {
		n = *n.Function
	}
	args := n.Arguments
	if args == nil {
		args = n.Input
	}
	var encoded string
	if json.Unmarshal(args, &encoded) == nil {
		args = json.RawMessage(encoded)
	}
	return model.ToolCall{ID: id, Name: n.Name, Args: args}
}

func (n node) image() model.Image {
	if n.ImageURL == nil {
		return model.Image{MIME: n.Source.MediaType, Data: n.Source.Data}
	}
	var ref struct{ URL string }
	if json.Unmarshal(n.ImageURL, &ref) != nil {
		_ = json.Unmarshal(n.ImageURL, &ref.URL)
	}
	mime, encoded, _ := strings.Cut(strings.TrimPrefix(ref.URL, "data:"), ";base64,")
	data, _ := base64.StdEncoding.DecodeString(encoded)
	return model.Image{MIME: mime, Data: data}
}
