// Package ollama speaks Ollama's own API. Its OpenAI-compatible one cannot set
// the context window, and silently drops what does not fit the default.
package ollama

import (
	"context"
	"encoding/json"
	"net/http"
	"slices"
	"strings"
	"sync"
	"time"

	"free4chat-agent/harness/model"
	"free4chat-agent/harness/model/internal/httpapi"
)

const showLifetime = 5 * time.Minute

// Open returns a client for an Ollama model. It does not fail if the server is
// down: the first request then says so.
func Open(ctx context.Context, spec model.Spec) (*model.Client, error) {
	if spec.ToolMode != model.NativeTools && spec.ToolMode != model.JSONTools {
		if native, known := hasTools(ctx, spec); smallGemma(spec) || known && !native {
			spec.ToolMode = model.JSONTools
		}
	}
	return model.NewClient(spec, backend{spec}), nil
}

// smallGemma reports whether the model is one that advertises tools and
// thinking, but does better without either.
func smallGemma(spec model.Spec) bool {
	name := strings.ReplaceAll(strings.ToLower(spec.Name), "-", "")
	return strings.Contains(name, "gemma4") && model.Auto.For(spec.Name, true) == model.Small
}

type shown struct {
	tools bool
	at    time.Time
}

var shows sync.Map // base URL and model name to shown

func hasTools(ctx context.Context, spec model.Spec) (native, known bool) {
	key := [2]string{spec.BaseURL, spec.Name}
	if v, ok := shows.Load(key); ok && time.Since(v.(shown).at) < showLifetime {
		return v.(shown).tools, true
	}
	var show struct{ Capabilities []string }
	if (httpapi.Endpoint{Spec: spec}).Ask(ctx, spec.BaseURL+"/api/show", map[string]string{"model": spec.Name}, &show) != nil {
		return false, false
	}
	native = slices.Contains(show.Capabilities, "tools")
	shows.Store(key, shown{native, time.Now()})
	return native, true
}

type message struct {
	Role      string   `json:"role"`
	Content   string   `json:"content"`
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

type backend struct{ spec model.Spec }

func (b backend) Send(ctx context.Context, name string, req model.Request) (model.Reply, error) {
	e := httpapi.Endpoint{Spec: b.spec}
	e.Name = name
	body, err := e.Open(ctx, e.BaseURL+"/api/chat", request(e, req))
	if err != nil {
		return model.Reply{}, err
	}
	defer body.Close()

	var reply model.Reply
	var text strings.Builder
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
			req.OnText(m.Content)
			for _, c := range m.ToolCalls {
				reply.Calls = append(reply.Calls, model.ToolCall{ID: c.ID, Name: c.Function.Name, Args: c.Function.Arguments})
			}
		}
		if line.Done {
			reply.Text, reply.Truncated = text.String(), line.DoneReason == "length"
			reply.Usage = model.Usage{Input: line.Input, Output: line.Output}
			return reply, nil
		}
	}
}

func request(e httpapi.Endpoint, req model.Request) map[string]any {
	var messages []message
	if req.System != "" {
		messages = append(messages, message{Role: "system", Content: req.System})
	}
	for _, m := range req.Messages {
		out := message{Role: string(m.Role), Content: m.Text, ToolName: m.Tool, CallID: m.CallID}
		for _, image := range m.Images {
			out.Images = append(out.Images, image.Data)
		}
		for _, c := range m.Calls {
			out.ToolCalls = append(out.ToolCalls, call{c.ID, function{c.Name, c.Args}})
		}
		messages = append(messages, out)
	}
	var tools []any
	for _, t := range req.Tools {
		tools = append(tools, map[string]any{
			"type":     "function",
			"function": map[string]any{"name": t.Name, "description": t.Description, "parameters": t.Parameters()},
		})
	}

	options := e.Params(req.Sampling, "num_predict")
	if e.Window > 0 {
		options["num_ctx"] = e.Window
	}
	if options["num_predict"] == nil && e.Profile == model.Small {
		options["num_predict"] = httpapi.SmallOutputLimit
	}
	body := map[string]any{"model": e.Name, "messages": messages, "stream": true, "options": options}
	if tools != nil {
		body["tools"] = tools
	}
	if req.Schema != nil {
		body["format"] = req.Schema
	}
	if smallGemma(e.Spec) {
		body["think"] = false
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
