package provider

import (
	"context"
	"encoding/base64"
	"encoding/json"
	"io"
	"strings"

	"github.com/anthropics/anthropic-sdk-go/v2"

	"free4chat-agent/harness/model"
	"free4chat-agent/harness/model/internal/httpapi"
)

// sendMessages speaks Anthropic's Messages API.
func sendMessages(ctx context.Context, a model.Attempt) (model.Reply, error) {
	const route = "/v1/messages"
	e := httpapi.Endpoint{Spec: a.Spec}
	transcript, err := a.Transcript(route, anthropicTurn)
	if err != nil {
		return model.Reply{}, err
	}
	body, err := e.Infer(ctx, route, anthropicFields(a), "messages", markCache(transcript))
	if err != nil {
		return model.Reply{}, err
	}

	var message anthropic.Message
	// The SDK replaces arguments that are not valid JSON, and a broken call must
	// not pass for one with no arguments.
	args := make(map[int64][]byte)
	began := false
	err = events(a.Spec, body, func(event *anthropic.MessageStreamEventUnion) error {
		if began = began || event.Type != ""; event.Type == "message_stop" {
			return io.EOF
		}
		if err := message.Accumulate(*event); err != nil {
			return e.NonsenseError(err)
		}
		args[event.Index] = append(args[event.Index], event.Delta.PartialJSON...)
		a.OnText(event.Delta.Text)
		return nil
	})
	switch message.StopReason {
	case "":
		return model.Reply{}, e.Unfinished(err, began)
	case "refusal":
		return model.Reply{}, a.DeclinedError(message.StopDetails.Explanation)
	}
	return anthropicReply(a, message, args), nil
}

func anthropicReply(a model.Attempt, message anthropic.Message, args map[int64][]byte) model.Reply {
	u := message.Usage
	reply := model.Reply{
		Truncated: message.StopReason == "max_tokens" || message.StopReason == "model_context_window_exceeded",
		Usage: model.Usage{
			Input:  int(u.InputTokens + u.CacheCreationInputTokens + u.CacheReadInputTokens),
			Cached: int(u.CacheReadInputTokens), Written: int(u.CacheCreationInputTokens), Output: int(u.OutputTokens),
		},
	}
	var w whole
	thought := false
	for i, b := range message.Content {
		var block anthropic.ContentBlockParamUnion
		switch b.Type {
		case "text":
			if reply.Text += b.Text; blank(b.Text) {
				continue
			}
			block = anthropic.NewTextBlock(b.Text)
		case "thinking":
			block, thought = anthropic.NewThinkingBlock(b.Signature, b.Thinking), true
		case "redacted_thinking":
			block, thought = anthropic.NewRedactedThinkingBlock(b.Data), true
		case "tool_use":
			call := model.ToolCall{ID: b.ID, Name: b.Name, Args: args[int64(i)]}
			if len(call.Args) == 0 {
				call.Args = b.Input
			}
			reply.Calls, w.Calls = append(reply.Calls, call), append(w.Calls, b.ID)
			block = anthropic.NewToolUseBlock(toolUseID(b.ID), b.Input, b.Name)
		default:
			continue
		}
		part, _ := json.Marshal(block) // it fails only for a broken call, which is never sent back
		w.Parts = append(w.Parts, part)
	}
	if thought {
		w.keep(a, &reply)
	}
	return reply
}

func anthropicFields(a model.Attempt) object {
	fields := a.Fields("max_tokens")
	if a.System != "" {
		fields["system"] = []anthropic.TextBlockParam{{Text: a.System, CacheControl: anthropic.NewCacheControlEphemeralParam()}}
	}
	if a.Schema != nil {
		set(fields, "output_config", "format", object{"type": "json_schema", "schema": a.Schema})
	}
	if a.Brief {
		set(fields, "output_config", "effort", "low")
	}
	var tools []object
	for _, t := range a.Tools {
		tools = append(tools, object{"name": t.Name, "description": t.Description, "input_schema": t.Parameters()})
	}
	if tools != nil {
		if fields["tools"] = tools; a.NoCalls {
			fields["tool_choice"] = object{"type": "none"}
		}
	}
	return fields
}

// anthropicTurn puts the results of one reply's calls in one message, as the API
// requires. Any other message stays its own, so that adding one changes none
// that was sent; the API joins those of one role.
func anthropicTurn(turn []model.Message) (messages []any) {
	var results []any
	for i, m := range turn {
		if m.Role != model.ToolResult {
			messages = append(messages, blockMessage{Role: m.Role, Content: anthropicBlocks(m)})
			continue
		}
		results = append(results, anthropic.NewToolResultBlock(toolUseID(m.CallID), filled(m.Text), m.Failed))
		if i+1 == len(turn) || turn[i+1].Role != model.ToolResult {
			messages, results = append(messages, blockMessage{Role: model.User, Content: results}), nil
		}
	}
	return messages
}

func anthropicBlocks(m model.Message) []any {
	blocks := recallWhole(m)
	if blocks != nil {
		return blocks
	}
	for _, image := range m.Images {
		blocks = append(blocks, anthropic.NewImageBlockBase64(image.MIME, base64.StdEncoding.EncodeToString(image.Data)))
	}
	if !blank(m.Text) || len(m.Images)+len(m.Calls) == 0 {
		blocks = append(blocks, anthropic.NewTextBlock(filled(m.Text)))
	}
	for _, c := range m.Calls {
		blocks = append(blocks, anthropic.NewToolUseBlock(toolUseID(c.ID), c.Args, c.Name))
	}
	return blocks
}

func blank(text string) bool { return strings.TrimSpace(text) == "" }

// filled stands in for blank text, which Claude refuses.
func filled(text string) string {
	if blank(text) {
		return "(empty)"
	}
	return text
}

// toolUseID fits another provider's ID, such as "functions.read:0", to this API.
func toolUseID(id string) string {
	return strings.Map(func(r rune) rune {
		if r == '-' || r >= '0' && r <= '9' || r >= 'a' && r <= 'z' || r >= 'A' && r <= 'Z' {
			return r
		}
		return '_'
	}, id)
}
