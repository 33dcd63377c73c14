package provider

import (
	"context"
	"encoding/json"
	"maps"
	"slices"
	"strings"

	"github.com/openai/openai-go/v3"

	"free4chat-agent/harness/model"
	"free4chat-agent/harness/model/internal/httpapi"
)

// skipSignature is what Gemini takes for a call that it did not sign.
const skipSignature = "skip_thought_signature_validator"

// chatThoughts is what goes back with a reply, each under the key it came in.
type chatThoughts struct {
	Text    map[string]string       `json:"text,omitempty"`
	Inline  string                  `json:"inline,omitempty"`  // the <think> block that began the content
	Details []object                `json:"details,omitempty"` // OpenRouter's reasoning_details
	Extra   map[int]json.RawMessage `json:"extra,omitempty"`   // Gemini's signatures, by position of the call
}

// sendChat speaks Chat Completions, as every compatible server does.
func sendChat(ctx context.Context, a model.Attempt) (model.Reply, error) {
	const route = "/chat/completions"
	e := httpapi.Endpoint{Spec: a.Spec}
	switch {
	case a.Provider == "deepseek":
		a.Needs = model.NeedsReasoning
	case a.Provider == "gemini", a.Provider == "openrouter" && a.Is("gemini"):
		a.Needs = model.NeedsSignature
	}
	transcript, err := a.Transcript(route, func(turn []model.Message) (messages []any) {
		for _, m := range turn {
			messages = append(messages, chatMessage(a, m))
		}
		return messages
	})
	if err != nil {
		return model.Reply{}, err
	}
	if wantsMarks(a.Spec) {
		transcript = markCache(transcript)
	}
	if a.Schema != nil && a.Provider == "deepseek" { // it takes no schema
		a.System += "\n\nReply with JSON that matches this schema: " + string(a.Schema)
	}
	body, err := e.Infer(ctx, route, chatFields(a), "messages", httpapi.WithSystem(a.System, transcript))
	if err != nil {
		return model.Reply{}, err
	}

	r := chatReply{reasoning: map[string][]byte{}, extra: map[int]json.RawMessage{}, open: map[int64]int{}}
	err = events(a.Spec, body, func(chunk *openai.ChatCompletionChunk) error {
		r.add(chunk, a.OnText)
		return nil
	})
	switch r.finish {
	case "":
		return model.Reply{}, e.Unfinished(err, r.began)
	case "error", "insufficient_system_resource":
		return model.Reply{}, e.InterruptedError(nil)
	case "content_filter":
		return model.Reply{}, a.DeclinedError("")
	}
	r.Text, r.Truncated = r.text.String(), r.finish == "length"
	if t := r.thoughts(); len(t.Text)+len(t.Inline)+len(t.Details)+len(t.Extra) > 0 {
		r.Thoughts = a.Remember(t)
	}
	return r.Reply, nil
}

// wantsMarks reports whether Claude may answer, which caches only what is marked.
func wantsMarks(spec model.Spec) bool {
	return spec.Provider == "openrouter" && spec.Is("claude", "auto")
}

// chatReply gathers a stream. The SDK's accumulator expects OpenAI's own ids
// and indexes, which other servers leave out or repeat.
type chatReply struct {
	model.Reply
	text      strings.Builder
	reasoning map[string][]byte
	details   []object
	extra     map[int]json.RawMessage
	open      map[int64]int // a call's index in the stream to its place in Calls
	began     bool
	finish    string
}

func (r *chatReply) add(chunk *openai.ChatCompletionChunk, onText func(string)) {
	if u := chunk.Usage; u.PromptTokens > 0 {
		r.Usage = model.Usage{
			Input: int(u.PromptTokens), Output: int(u.CompletionTokens),
			Cached: int(u.PromptTokensDetails.CachedTokens), Written: int(u.PromptTokensDetails.CacheWriteTokens),
		}
		decode(u.JSON.ExtraFields["prompt_cache_hit_tokens"].Raw(), &r.Usage.Cached) // DeepSeek's
		r.Usage.Priced = decode(u.JSON.ExtraFields["cost"].Raw(), &r.Usage.Cost)     // OpenRouter's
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

	more := choice.Delta.JSON.ExtraFields
	for _, key := range []string{"reasoning_content", "reasoning"} {
		if piece := ""; decode(more[key].Raw(), &piece) {
			r.reasoning[key] = append(r.reasoning[key], piece...)
		}
	}
	if pieces := []object(nil); decode(more["reasoning_details"].Raw(), &pieces) {
		r.details = append(r.details, pieces...)
	}
	for _, part := range choice.Delta.ToolCalls {
		r.addCall(part)
	}
}

// decode reads a field that the SDK does not know, and reports whether it is set.
func decode(raw string, into any) bool {
	return raw != "" && raw != "null" && json.Unmarshal([]byte(raw), into) == nil
}

func (r *chatReply) addCall(part openai.ChatCompletionChunkChoiceDeltaToolCall) {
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
	if extra := json.RawMessage(nil); decode(part.JSON.ExtraFields["extra_content"].Raw(), &extra) {
		r.extra[i] = extra
	}
}

func (r *chatReply) thoughts() chatThoughts {
	t := chatThoughts{Text: map[string]string{}, Details: joinDetails(r.details), Extra: r.extra}
	if block, _, ok := strings.Cut(r.Text, "</think>"); ok && strings.HasPrefix(strings.TrimSpace(block), "<think>") {
		t.Inline = block + "</think>\n\n"
	}
	if r.details != nil {
		delete(r.reasoning, "reasoning") // the same text, unsigned
	}
	for key, text := range r.reasoning {
		t.Text[key] = string(text)
	}
	return t
}

// joinDetails makes one entry of each run of text, whose signature and format
// come last. Claude and Gemini refuse such an entry without its signature.
func joinDetails(pieces []object) (details []object) {
	var text strings.Builder
	isText := func(i int) bool { return i >= 0 && i < len(pieces) && pieces[i]["type"] == "reasoning.text" }
	for i, piece := range pieces {
		if !isText(i) || !isText(i-1) {
			details = append(details, object{})
			text.Reset()
		}
		entry := details[len(details)-1]
		maps.DeleteFunc(piece, func(key string, value any) bool { return entry[key] != nil && (value == nil || value == "") })
		maps.Copy(entry, piece)
		if more, _ := piece["text"].(string); isText(i) {
			text.WriteString(more)
			entry["text"] = text.String()
		}
	}
	return slices.DeleteFunc(details, func(d object) bool {
		format, _ := d["format"].(string)
		signature, _ := d["signature"].(string)
		return d["type"] == "reasoning.text" && signature == "" && (strings.HasPrefix(format, "anthropic") || strings.HasPrefix(format, "google"))
	})
}

func chatFields(a model.Attempt) object {
	limitKey := "max_tokens"
	if a.Provider == "openai" || a.Is("gpt-5", "gpt-6") || a.Params["max_completion_tokens"] != nil {
		limitKey = "max_completion_tokens"
	}
	fields := a.Fields(limitKey)
	set(fields, "stream_options", "include_usage", true)
	switch {
	case a.Schema == nil:
	case a.Provider == "deepseek":
		fields["response_format"] = object{"type": "json_object"}
	default:
		fields["response_format"] = object{"type": "json_schema", "json_schema": object{"name": "reply", "schema": a.Schema}}
	}
	if a.Brief {
		if fields["reasoning_effort"] = "low"; a.Local {
			set(fields, "chat_template_kwargs", "enable_thinking", false)
		}
	}
	if len(a.Tools) > 0 {
		if fields["tools"] = httpapi.Functions(a.Tools); a.NoCalls {
			fields["tool_choice"] = "none"
		}
	}
	return fields
}

func chatMessage(a model.Attempt, m model.Message) any {
	switch {
	case m.Role == model.Assistant:
		return chatAssistant(a, m)
	case wantsMarks(a.Spec):
		m.Text = filled(m.Text)
	case len(m.Images) == 0:
		return blockMessage{m.Role, m.CallID, m.Text}
	}
	parts := []openai.ChatCompletionContentPartUnionParam{openai.TextContentPart(m.Text)}
	for _, image := range m.Images {
		parts = append(parts, openai.ImageContentPart(openai.ChatCompletionContentPartImageImageURLParam{URL: dataURL(image)}))
	}
	return blockMessage{m.Role, m.CallID, parts}
}

func chatAssistant(a model.Attempt, m model.Message) object {
	var t chatThoughts
	m.Recall(&t)
	message := object{"role": m.Role, "content": t.Inline + m.Text}
	// A reply has no reasoning after compaction, or if another model made it.
	switch unsigned := a.Needs == model.NeedsSignature && len(m.Calls) > 0 && t.Details == nil && t.Extra == nil; {
	case a.Needs == model.NeedsReasoning:
		message["reasoning_content"] = ""
	case unsigned && a.Provider == "openrouter":
		t.Details = []object{{"type": "reasoning.encrypted", "format": "google-gemini-v1", "id": m.Calls[0].ID, "data": skipSignature}}
	case unsigned:
		t.Extra = map[int]json.RawMessage{0: []byte(`{"google":{"thought_signature":"` + skipSignature + `"}}`)}
	}
	for key, text := range t.Text {
		message[key] = text
	}
	if t.Details != nil {
		message["reasoning_details"] = t.Details
	}
	var calls []object
	for i, c := range m.Calls {
		calls = append(calls, object{"id": c.ID, "type": "function", "function": object{"name": c.Name, "arguments": string(c.Args)}})
		if extra := t.Extra[i]; extra != nil {
			calls[i]["extra_content"] = extra
		}
	}
	if calls != nil {
		message["tool_calls"] = calls
	}
	return message
}
