package strict

import (
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"

	"free4chat-agent/harness/model"
)

// Each rule returns the provider's words for how the request breaks it, or "".

// fields are all that an API takes, where it refuses any other.
var fields = map[string]string{
	"messages":  "model messages system tools tool_choice stream max_tokens temperature top_p top_k stop_sequences thinking output_config cache_control metadata",
	"responses": "model input instructions tools tool_choice stream store include max_output_tokens temperature top_p reasoning text prompt_cache_key parallel_tool_calls",
}

func (r request) parameters() string {
	var refused []string
	switch r.provider {
	case "anthropic", "openai":
		refused = []string{"temperature", "top_p", "top_k", "frequency_penalty", "presence_penalty"}
	case "gemini":
		refused = []string{"top_k"}
	}
	for _, key := range slices.Sorted(maps.Keys(r.body)) {
		if known := fields[r.api()]; slices.Contains(refused, key) || known != "" && !slices.Contains(strings.Fields(known), key) {
			return fmt.Sprintf("Unsupported parameter: '%s' is not supported with this model.", key)
		}
	}
	switch r.api() {
	case "messages":
		return r.messagesShape()
	case "responses":
		for _, tool := range list(r.body, "tools") {
			properties, _ := at(tool, "parameters", "properties").(object)
			if at(tool, "strict") != false && len(list(tool, "parameters", "required")) < len(properties) {
				return "Invalid schema for function '" + text(tool, "name") + "': 'required' must include every key in properties."
			}
		}
	case "completions":
		if len(r.Tools) > 0 && r.provider != "openrouter" && (r.is("gpt-6") || r.is("gpt-5.6") && r.body["reasoning_effort"] != "none") {
			return "Function tools with reasoning_effort are not supported for " + r.Model + " in /v1/chat/completions. Please use /v1/responses instead."
		}
	}
	return ""
}

var toolUseID = regexp.MustCompile(`^[a-zA-Z0-9_-]+$`)

func (r request) messagesShape() string {
	switch limit, _ := r.body["max_tokens"].(float64); {
	case limit < 1 || limit > 128_000:
		return "max_tokens: must be between 1 and 128000"
	case r.body["thinking"] != nil && text(r.body, "thinking", "type") != "adaptive":
		return "thinking.type: this model takes only adaptive"
	case r.Last().Role == model.Assistant:
		return "This model does not support assistant message prefill."
	}
	used, due := map[string]bool{}, 0
	for i, m := range r.messages() {
		calls := 0
		for j, b := range list(m, "content") {
			switch kind, id := text(b, "type"), text(b, "id"); {
			case kind == "text" && strings.TrimSpace(text(b, "text")) == "":
				return "messages: text content blocks must contain non-whitespace text"
			case kind == "tool_use" && (used[id] || !toolUseID.MatchString(id)):
				return fmt.Sprintf("messages.%d.content.%d: tool_use ids must be unique, and match %s", i, j, toolUseID)
			case kind == "tool_use":
				used[id] = true
				calls++
			case kind == "tool_result" && j == 0, kind == "tool_result" && text(list(m, "content")[j-1], "type") == kind:
				due--
			}
		}
		if due != 0 {
			return fmt.Sprintf("messages.%d: tool_use ids were found without tool_result blocks immediately after", i)
		}
		due = calls
	}
	return ""
}

// pairing wants each call answered, in order, before anything else.
func (r request) pairing() string {
	var open []model.ToolCall
	for _, m := range r.Messages {
		switch {
		case m.Role == model.ToolResult && (len(open) == 0 || open[0].ID != m.CallID):
			return "No tool call found for the result with id " + m.CallID
		case m.Role == model.ToolResult:
			open = open[1:]
		case len(open) > 0:
			return "No tool output found for call " + open[0].ID
		default:
			open = m.Calls
		}
	}
	if len(open) > 0 {
		return "No tool output found for call " + open[0].ID
	}
	return ""
}

// alternates is the rule of Gemma's and Mistral's templates, which do not count
// calls and results.
func (r request) alternates() bool {
	last := model.Assistant
	for _, m := range r.Messages {
		if m.Role != model.ToolResult && len(m.Calls) == 0 {
			if m.Role == last {
				return false
			}
			last = m.Role
		}
	}
	return true
}

func (r request) marks() string {
	n := 0
	for _, b := range r.blocks {
		if b.marked {
			n++
		}
	}
	if n > 4 {
		return "A maximum of 4 blocks with cache_control may be provided."
	}
	return ""
}
