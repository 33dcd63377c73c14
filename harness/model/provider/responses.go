package provider

import (
	"context"
	"encoding/json"
	"errors"
	"io"
	"net/http"
	"sync/atomic"

	"github.com/openai/openai-go/v3/responses"

	"free4chat-agent/harness/model"
	"free4chat-agent/harness/model/internal/httpapi"
)

// openAI speaks the Responses API, the only one by which current GPT models
// take tools. A proxy that lacks it gets Chat Completions.
type openAI struct{ chatOnly atomic.Bool }

func (o *openAI) Send(ctx context.Context, a model.Attempt) (model.Reply, error) {
	if !o.chatOnly.Load() {
		if reply, err := sendResponses(ctx, a); !errors.Is(err, model.ErrNoRoute) {
			return reply, err
		}
	}
	reply, err := sendChat(ctx, a)
	if err == nil {
		o.chatOnly.Store(true)
	}
	return reply, err
}

// responseEvent is the part of an event that is read. The SDK's union of all
// events would decode the tools and the prompt that several of them repeat.
type responseEvent struct {
	Type, Delta string
	Item        json.RawMessage
	Response    struct {
		Usage      responses.ResponseUsage
		Error      json.RawMessage
		Incomplete responses.ResponseIncompleteDetails `json:"incomplete_details"`
	}
}

func sendResponses(ctx context.Context, a model.Attempt) (model.Reply, error) {
	const route = "/responses"
	e := httpapi.Endpoint{Spec: a.Spec}
	transcript, err := a.Transcript(route, responsesTurn)
	if err != nil {
		return model.Reply{}, err
	}
	body, err := e.Infer(ctx, route, responsesFields(a), "input", transcript)
	if err != nil {
		return model.Reply{}, err
	}

	var w whole
	var last *responseEvent
	began := false
	err = events(a.Spec, body, func(event *responseEvent) error {
		switch began = began || event.Type != ""; event.Type {
		case "response.output_text.delta", "response.refusal.delta":
			a.OnText(event.Delta)
		case "response.output_item.done": // until then, its reasoning may be partial
			w.Parts = append(w.Parts, event.Item)
		case "response.failed":
			return a.StatusError(http.StatusOK, nil, event.Response.Error)
		case "response.completed", "response.incomplete":
			last = event
			return io.EOF
		}
		return nil
	})
	switch {
	case last == nil:
		return model.Reply{}, e.Unfinished(err, began)
	case last.Response.Incomplete.Reason == "content_filter":
		return model.Reply{}, a.DeclinedError("")
	}

	u := last.Response.Usage
	reply := model.Reply{Truncated: last.Type == "response.incomplete", Usage: model.Usage{
		Input: int(u.InputTokens), Output: int(u.OutputTokens),
		Cached: int(u.InputTokensDetails.CachedTokens), Written: int(u.InputTokensDetails.CacheWriteTokens),
	}}
	for _, part := range w.Parts {
		var item responses.ResponseOutputItemUnion
		if err := json.Unmarshal(part, &item); err != nil {
			return model.Reply{}, a.NonsenseError(err)
		}
		switch item.Type {
		case "message":
			for _, content := range item.Content {
				reply.Text += content.Text + content.Refusal
			}
		case "function_call":
			call := item.AsFunctionCall()
			reply.Calls, w.Calls = append(reply.Calls, model.ToolCall{ID: call.CallID, Name: call.Name, Args: []byte(call.Arguments)}), append(w.Calls, call.CallID)
		}
	}
	w.keep(a, &reply)
	return reply, nil
}

func responsesFields(a model.Attempt) object {
	fields := a.Fields("max_output_tokens")
	fields["store"] = false // so each reply's reasoning comes with it, encrypted
	if a.System != "" {
		fields["instructions"] = a.System
	}
	if a.Thread.ID != "" {
		fields["prompt_cache_key"] = a.Thread.ID[:min(len(a.Thread.ID), 64)]
	}
	if a.Brief {
		fields["reasoning_effort"] = "low"
	}
	// These may be configured under their names in Chat Completions.
	for name, place := range map[string][2]string{"reasoning_effort": {"reasoning", "effort"}, "verbosity": {"text", "verbosity"}} {
		if value, ok := fields[name]; ok {
			set(fields, place[0], place[1], value)
			delete(fields, name)
		}
	}
	// A strict schema would have to require every field.
	if a.Schema != nil {
		set(fields, "text", "format", object{"type": "json_schema", "name": "reply", "schema": a.Schema, "strict": false})
	}
	var tools []object
	for _, t := range a.Tools {
		tools = append(tools, object{"type": "function", "name": t.Name, "description": t.Description, "parameters": t.Parameters(), "strict": false})
	}
	if tools != nil {
		if fields["tools"] = tools; a.NoCalls {
			fields["tool_choice"] = "none"
		}
	}
	return fields
}

func responsesTurn(turn []model.Message) (items []any) {
	for _, m := range turn {
		switch parts := recallWhole(m); {
		case parts != nil:
			items = append(items, parts...)
		case m.Role == model.ToolResult:
			items = append(items, object{"type": "function_call_output", "call_id": m.CallID, "output": m.Text})
		case len(m.Images) > 0:
			content := []object{{"type": "input_text", "text": m.Text}}
			for _, image := range m.Images {
				content = append(content, object{"type": "input_image", "image_url": dataURL(image), "detail": "auto"})
			}
			items = append(items, blockMessage{Role: m.Role, Content: content})
		default:
			if m.Text != "" || len(m.Calls) == 0 {
				items = append(items, blockMessage{Role: m.Role, Content: m.Text})
			}
			for _, c := range m.Calls {
				items = append(items, responses.ResponseInputItemParamOfFunctionCall(string(c.Args), c.ID, c.Name))
			}
		}
	}
	return items
}
