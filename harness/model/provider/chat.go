package provider

import (
	"context"
	"encoding/base64"
	"encoding/json"
	"errors"
	"net/http"
	"strings"

	"github.com/openai/openai-go/v3"
	"github.com/openai/openai-go/v3/option"
	"github.com/openai/openai-go/v3/packages/ssestream"

	"free4chat-agent/harness/model"
	"free4chat-agent/harness/model/internal/httpapi"
)

// chat speaks Chat Completions: OpenAI's, and that of every compatible server.
type chat struct{ spec model.Spec }

// chatThoughts is what must go back with a tool call: DeepSeek's reasoning, and
// the signature that Gemini puts on each call.
type chatThoughts struct {
	Reasoning string                  `json:"reasoning,omitempty"`
	Extra     map[int]json.RawMessage `json:"extra,omitempty"` // by position of the call
}

func (c chat) Send(ctx context.Context, name string, req model.Request) (model.Reply, error) {
	e := httpapi.Endpoint{Spec: c.spec}
	e.Name = name
	options := []option.RequestOption{option.WithBaseURL(e.BaseURL + "/"), option.WithHTTPClient(e), option.WithMaxRetries(0)}
	if e.APIKey != "" {
		options = append(options, option.WithAPIKey(e.APIKey))
	}
	service := openai.NewChatCompletionService(options...)
	stream := service.NewStreaming(ctx, chatParams(e, req))
	defer stream.Close()

	var r chatReply
	for stream.Next() {
		r.add(stream.Current(), req.OnText)
	}
	if failure, ok := errors.AsType[*ssestream.StreamError](stream.Err()); ok {
		return model.Reply{}, e.StatusError(http.StatusOK, nil, failure.Event.Data)
	}
	switch r.finish {
	case "":
		return model.Reply{}, e.Unfinished(stream.Err(), r.began)
	case "error", "insufficient_system_resource":
		return model.Reply{}, e.InterruptedError(nil)
	case "content_filter":
		return model.Reply{}, declined(e.Spec)
	}
	r.Text, r.Truncated = r.text.String(), r.finish == "length"
	if e.Provider == "deepseek" {
		r.thoughts.Reasoning = r.reasoning.String()
	}
	if len(r.Calls) > 0 && (r.thoughts.Reasoning != "" || r.thoughts.Extra != nil) {
		r.Thoughts = remember(e.Provider, r.thoughts)
	}
	return r.Reply, nil
}

func declined(spec model.Spec) error {
	return model.Errorf(model.Refused, "%s declined to answer. Reword the request, or choose another model with --model.", spec.Label())
}

// chatReply gathers a stream. The SDK's accumulator expects OpenAI's own ids
// and indexes, which other servers leave out or repeat.
type chatReply struct {
	model.Reply
	text, reasoning strings.Builder
	thoughts        chatThoughts
	open            map[int64]int // a call's index in the stream to its place in Calls
	began           bool
	finish          string
}

func (r *chatReply) add(chunk openai.ChatCompletionChunk, onText func(string)) {
	if u := chunk.Usage; u.PromptTokens > 0 {
		r.Usage = model.Usage{Input: int(u.PromptTokens), Cached: int(u.PromptTokensDetails.CachedTokens), Output: int(u.CompletionTokens)}
	}
	if len(chunk.Choices) == 0 {
		return
	}
	choice := chunk.Choices[0]
	r.began = true
	if choice.FinishReason != "" {
		r.finish = choice.FinishReason
	}
	text := choice.Delta.Content + choice.Delta.Refusal
	r.text.WriteString(text)
	onText(text)

	var reasoning string
	if raw := choice.Delta.JSON.ExtraFields["reasoning_content"].Raw(); raw != "" && json.Unmarshal([]byte(raw), &reasoning) == nil {
		r.reasoning.WriteString(reasoning)
	}
	for _, part := range choice.Delta.ToolCalls {
		r.addCall(part)
	}
}

func (r *chatReply) addCall(part openai.ChatCompletionChunkChoiceDeltaToolCall) {
	if r.open == nil {
		r.open = make(map[int64]int)
	}
	i, known := r.open[part.Index]
	// Some servers give every call index 0, so a name after whole arguments, or
	// with another id, starts the next call.
	if !known || part.Function.Name != "" && (part.ID != "" && part.ID != r.Calls[i].ID || part.Function.Arguments != "" && json.Valid(r.Calls[i].Args)) {
		i = len(r.Calls)
		r.open[part.Index] = i
		r.Calls = append(r.Calls, model.ToolCall{ID: part.ID})
	}
	call := &r.Calls[i]
	if part.Function.Name != "" {
		call.Name = part.Function.Name
	}
	call.Args = append(call.Args, part.Function.Arguments...)
	if extra := part.JSON.ExtraFields["extra_content"].Raw(); extra != "" {
		if r.thoughts.Extra == nil {
			r.thoughts.Extra = make(map[int]json.RawMessage)
		}
		r.thoughts.Extra[i] = json.RawMessage(extra)
	}
}

func chatParams(e httpapi.Endpoint, req model.Request) openai.ChatCompletionNewParams {
	limitKey := "max_tokens"
	if e.Provider == "openai" {
		limitKey, req.Sampling.TopK = "max_completion_tokens", nil
	}
	extra := e.Params(req.Sampling, limitKey)
	if extra[limitKey] == nil && e.Local && e.Profile == model.Small {
		extra[limitKey] = httpapi.SmallOutputLimit
	}
	switch {
	case req.Schema == nil:
	case e.Provider == "deepseek": // it takes no schema
		req.System += "\n\nReply with JSON that matches this schema: " + string(req.Schema)
		extra["response_format"] = map[string]any{"type": "json_object"}
	default:
		extra["response_format"] = map[string]any{"type": "json_schema", "json_schema": map[string]any{"name": "reply", "schema": req.Schema}}
	}

	params := openai.ChatCompletionNewParams{Model: e.Name}
	params.StreamOptions.IncludeUsage = openai.Bool(true)
	params.SetExtraFields(extra)
	if req.System != "" {
		params.Messages = append(params.Messages, openai.SystemMessage(req.System))
	}
	for _, m := range req.Messages {
		params.Messages = append(params.Messages, chatMessage(m, e.Provider))
	}
	for _, t := range req.Tools {
		params.Tools = append(params.Tools, openai.ChatCompletionFunctionTool(openai.FunctionDefinitionParam{
			Name: t.Name, Description: openai.String(t.Description), Parameters: members(t.Parameters()),
		}))
	}
	return params
}

func chatMessage(m model.Message, provider string) openai.ChatCompletionMessageParamUnion {
	switch {
	case m.Role == model.ToolResult:
		return openai.ToolMessage(m.Text, m.CallID)
	case m.Role == model.Assistant:
		return chatAssistant(m, provider)
	case len(m.Images) == 0:
		return openai.UserMessage(m.Text)
	}
	parts := []openai.ChatCompletionContentPartUnionParam{openai.TextContentPart(m.Text)}
	for _, image := range m.Images {
		url := "data:" + image.MIME + ";base64," + base64.StdEncoding.EncodeToString(image.Data)
		parts = append(parts, openai.ImageContentPart(openai.ChatCompletionContentPartImageImageURLParam{URL: url}))
	}
	return openai.UserMessage(parts)
}

func chatAssistant(m model.Message, provider string) openai.ChatCompletionMessageParamUnion {
	var thoughts chatThoughts
	recall(m, provider, &thoughts)
	message := openai.AssistantMessage(m.Text)
	if thoughts.Reasoning != "" {
		message.OfAssistant.SetExtraFields(map[string]any{"reasoning_content": thoughts.Reasoning})
	}
	for i, c := range m.Calls {
		call := openai.ChatCompletionMessageFunctionToolCallParam{ID: c.ID}
		call.Function.Name, call.Function.Arguments = c.Name, string(c.Args)
		if extra := thoughts.Extra[i]; extra != nil {
			call.SetExtraFields(map[string]any{"extra_content": extra})
		}
		message.OfAssistant.ToolCalls = append(message.OfAssistant.ToolCalls, openai.ChatCompletionMessageToolCallUnionParam{OfFunction: &call})
	}
	return message
}
