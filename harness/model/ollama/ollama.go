// Package ollama speaks Ollama's own API. Its OpenAI-compatible one cannot set
// the context window, and silently drops what does not fit the default.
package ollama

import (
	"context"
	"encoding/json"
	"net/http"
	"strings"

	"free4chat-agent/harness/model"
	"free4chat-agent/harness/model/catalog"
	"free4chat-agent/harness/model/internal/httpapi"
)

// Open returns a client for an Ollama model. It does not fail if the server is
// down: the first request then says so.
func Open(ctx context.Context, spec model.Spec) (*model.Client, error) {
	if spec.ToolMode != model.NativeTools && smallGemma(spec) {
		spec.ToolMode = model.JSONTools
	}
	return model.NewClient(catalog.Learn(ctx, spec), model.BackendFunc(send)), nil
}

// smallGemma reports whether the model is one that advertises tools and
// thinking, but does better without either.
func smallGemma(spec model.Spec) bool {
	name := strings.ReplaceAll(strings.ToLower(spec.Name), "-", "")
	return strings.Contains(name, "gemma4") && model.Auto.For(spec.Name, true) == model.Small
}

type message struct {
	Role      string   `json:"role"`
	Content   string   `json:"content"`
	Thinking  string   `json:"thinking,omitempty"`
	Images    [][]byte `json:"images,omitempty"`
	ToolCalls []call   `json:"tool_calls,omitempty"`
	ToolName  string   `json:"tool_name,omitempty"`
	CallID    string   `json:"tool_call_id,omitempty"`
}

type call struct {
	ID       string   `json:"id,omitempty"`
	Function function `json:"function"`
}

type function struct {
	Name      string          `json:"name"`
	Arguments json.RawMessage `json:"arguments"`
}

func send(ctx context.Context, a model.Attempt) (model.Reply, error) {
	e := httpapi.Endpoint{Spec: a.Spec}
	transcript, err := a.Transcript("/api/chat", messages)
	if err != nil {
		return model.Reply{}, err
	}
	body, err := e.Infer(ctx, "/api/chat", fields(a), "messages", httpapi.WithSystem(a.System, transcript))
	if err != nil {
		return model.Reply{}, err
	}
	defer body.Close()

	var reply model.Reply
	var text, thinking strings.Builder
	dec := json.NewDecoder(body)
	for began := false; ; {
		var line struct {
			Message    *message
			Error      json.RawMessage
			Done       bool
			DoneReason string `json:"done_reason"`
			Input      int    `json:"prompt_eval_count"`
			Output     int    `json:"eval_count"`
		}
		if err := dec.Decode(&line); err != nil {
			return model.Reply{}, e.Unfinished(err, began)
		}
		if line.Error != nil {
			return model.Reply{}, e.StatusError(http.StatusOK, nil, line.Error)
		}
		if m := line.Message; m != nil {
			began = true
			text.WriteString(m.Content)
			thinking.WriteString(m.Thinking)
			a.OnText(m.Content)
			for _, c := range m.ToolCalls {
				reply.Calls = append(reply.Calls, model.ToolCall{ID: c.ID, Name: c.Function.Name, Args: c.Function.Arguments})
			}
		}
		if line.Done {
			reply.Text, reply.Truncated = text.String(), line.DoneReason == "length"
			reply.Usage = model.Usage{Input: line.Input, Output: line.Output}
			if thinking.Len() > 0 {
				reply.Thoughts = a.Remember(thinking.String())
			}
			return reply, nil
		}
	}
}

func messages(turn []model.Message) (list []any) {
	for _, m := range turn {
		out := message{Role: string(m.Role), Content: m.Text, ToolName: m.Tool, CallID: m.CallID}
		m.Recall(&out.Thinking)
		for _, image := range m.Images {
			out.Images = append(out.Images, image.Data)
		}
		for _, c := range m.Calls {
			out.ToolCalls = append(out.ToolCalls, call{c.ID, function{c.Name, c.Args}})
		}
		list = append(list, out)
	}
	return list
}

func fields(a model.Attempt) httpapi.Object {
	options := a.Fields("num_predict")
	options["num_ctx"] = a.Window
	// Unless told, Ollama drops the start of a request that is too long.
	body := httpapi.Object{"options": options, "truncate": false}
	if len(a.Tools) > 0 {
		body["tools"] = httpapi.Functions(a.Tools)
	}
	if a.Schema != nil {
		body["format"] = a.Schema
	}
	if a.Brief || smallGemma(a.Spec) && options["think"] == nil {
		options["think"] = false
	}
	// These two are set like options, but travel beside them.
	for _, key := range []string{"think", "keep_alive"} {
		if value, ok := options[key]; ok {
			body[key] = value
			delete(options, key)
		}
	}
	return body
}
