package memory

import (
	"encoding/json"
	"strings"
	"time"

	"free4chat-agent/harness/model"
)

// The roles of a Row.
const (
	User      = "user"
	Assistant = "assistant"
	System    = "system" // a summary of the rows before it
)

// Row is a request, a summary, or all that the model did about a request.
type Row struct {
	Role    string    `json:"role"`
	Created time.Time `json:"created"`
	Text    string    `json:"text,omitempty"` // of an Assistant, its last step's

	Parts    []Part   `json:"parts,omitempty"` // every step, if any called a tool
	Streamed bool     `json:"streamed,omitempty"`
	Branches []string `json:"branches,omitempty"` // the Content of answers that this one replaced
}

// The kinds and states of a Part.
const (
	TextPart = "text"
	ToolPart = "tool"

	Called   = "input-available"
	Returned = "output-available"
)

// Part is a text or a tool call, in the form in which clients are shown it.
type Part struct {
	Kind       string `json:"kind"`
	Text       string `json:"text,omitempty"`
	ToolID     string `json:"tool_id,omitempty"`
	Name       string `json:"name,omitempty"`
	Input      string `json:"input,omitempty"`
	Output     string `json:"output,omitempty"`
	Failed     bool   `json:"failed,omitempty"`
	State      string `json:"state,omitempty"`
	DurationMs int64  `json:"duration_ms,omitempty"`
}

// Content returns the row as clients read it. Older clients know only plain
// text and newer ones take both, so parts are given only where text would lose
// something that was streamed.
func (r Row) Content() string {
	if !r.Streamed || len(r.Parts) == 0 {
		return r.Text
	}
	parts, _ := json.Marshal(r.Parts) // strings and numbers always encode
	return string(parts)
}

// Messages returns rows as a model is to read them.
func Messages(rows []Row) []model.Message {
	var messages []model.Message
	for _, r := range rows {
		switch {
		case r.Role != Assistant:
			messages = append(messages, model.Message{Role: model.User, Text: r.Text})
		case len(r.Parts) > 0:
			messages = append(messages, replay(r.Parts)...)
		case strings.TrimSpace(r.Text) != "":
			messages = append(messages, model.Message{Role: model.Assistant, Text: r.Text})
		}
	}
	return messages
}

func replay(parts []Part) (messages []model.Message) {
	said := ""
	for _, p := range parts {
		if p.Kind == TextPart {
			said += p.Text
			continue
		}
		call := model.ToolCall{ID: p.ToolID, Name: p.Name, Args: json.RawMessage(p.Input)}
		result := call.Result(p.Output, p.Failed)
		if p.State != Returned {
			result = call.Result("The call was interrupted. It may or may not have had an effect.", true)
		}
		messages = append(messages, model.Message{Role: model.Assistant, Text: said, Calls: []model.ToolCall{call}}, result)
		said = ""
	}
	if said != "" {
		messages = append(messages, model.Message{Role: model.Assistant, Text: said})
	}
	return messages
}
