package provider

import (
	"context"
	"encoding/base64"
	"errors"
	"net/http"
	"strings"

	"github.com/anthropics/anthropic-sdk-go/v2"
	"github.com/anthropics/anthropic-sdk-go/v2/option"
	"github.com/anthropics/anthropic-sdk-go/v2/packages/param"

	"free4chat-agent/harness/model"
	"free4chat-agent/harness/model/internal/httpapi"
)

// The API requires an output limit. This one lets a model write a large file.
const anthropicOutputLimit = 16384

// messages speaks Anthropic's Messages API.
type messages struct{ spec model.Spec }

// thought is a thinking block, which must go back with the calls that follow it.
type thought struct {
	Thinking  string `json:"thinking,omitempty"`
	Signature string `json:"signature,omitempty"`
	Redacted  string `json:"redacted,omitempty"`
}

func (b messages) Send(ctx context.Context, name string, req model.Request) (model.Reply, error) {
	e := httpapi.Endpoint{Spec: b.spec}
	e.Name = name
	service := anthropic.NewMessageService(option.WithBaseURL(e.BaseURL+"/"), option.WithAPIKey(e.APIKey), option.WithHTTPClient(e), option.WithMaxRetries(0))
	stream := service.NewStreaming(ctx, messageParams(e, req))
	defer stream.Close()

	var whole anthropic.Message
	// The SDK replaces arguments that are not valid JSON, and a broken call must
	// not pass for one with no arguments.
	args := make(map[int64][]byte)
	began := false
	for stream.Next() {
		event := stream.Current()
		if err := whole.Accumulate(event); err != nil {
			return model.Reply{}, e.NonsenseError(err)
		}
		began = true
		args[event.Index] = append(args[event.Index], event.Delta.PartialJSON...)
		req.OnText(event.Delta.Text)
	}
	if failure, ok := errors.AsType[*anthropic.Error](stream.Err()); ok {
		return model.Reply{}, e.StatusError(http.StatusOK, nil, []byte(failure.RawJSON()))
	}
	switch whole.StopReason {
	case "":
		return model.Reply{}, e.Unfinished(stream.Err(), began)
	case "refusal":
		return model.Reply{}, declined(e.Spec)
	}

	u := whole.Usage
	reply := model.Reply{
		Truncated: whole.StopReason == "max_tokens" || whole.StopReason == "model_context_window_exceeded",
		Usage: model.Usage{
			Input:  int(u.InputTokens + u.CacheCreationInputTokens + u.CacheReadInputTokens),
			Cached: int(u.CacheReadInputTokens), Output: int(u.OutputTokens),
		},
	}
	var thoughts []thought
	for i, block := range whole.Content {
		switch block.Type {
		case "text":
			reply.Text += block.Text
		case "thinking", "redacted_thinking":
			thoughts = append(thoughts, thought{block.Thinking, block.Signature, block.Data})
		case "tool_use":
			call := model.ToolCall{ID: block.ID, Name: block.Name, Args: args[int64(i)]}
			if len(call.Args) == 0 {
				call.Args = block.Input
			}
			reply.Calls = append(reply.Calls, call)
		}
	}
	if len(reply.Calls) > 0 && thoughts != nil {
		reply.Thoughts = remember(e.Provider, thoughts)
	}
	return reply, nil
}

func messageParams(e httpapi.Endpoint, req model.Request) anthropic.MessageNewParams {
	req.Sampling.FrequencyPenalty, req.Sampling.PresencePenalty = nil, nil // it has neither
	params := anthropic.MessageNewParams{Model: e.Name, MaxTokens: anthropicOutputLimit}
	params.SetExtraFields(e.Params(req.Sampling, "max_tokens"))
	// Two cache marks: the fixed prefix, and the conversation so far.
	params.CacheControl = anthropic.NewCacheControlEphemeralParam()
	if req.System != "" {
		params.System = []anthropic.TextBlockParam{{Text: req.System, CacheControl: params.CacheControl}}
	}
	if req.Schema != nil {
		params.OutputConfig.Format.Schema = members(req.Schema)
	}
	for _, t := range req.Tools {
		params.Tools = append(params.Tools, anthropic.ToolUnionParam{OfTool: &anthropic.ToolParam{
			Name: t.Name, Description: anthropic.String(t.Description),
			// Verbatim: the SDK's own type writes its keys in a random order,
			// which would miss the cache.
			InputSchema: param.Override[anthropic.ToolInputSchemaParam](t.Parameters()),
		}})
	}
	var user *anthropic.UserMessageParam // the latest message, if it is the user's
	for _, m := range req.Messages {
		switch blocks := contentBlocks(m, e.Provider); {
		case len(blocks) == 0:
		case m.Role == model.Assistant:
			params.Messages, user = append(params.Messages, anthropic.NewAssistantMessage(blocks...)), nil
		case user != nil: // the results of one reply's calls must share a message
			user.Content = append(user.Content, blocks...)
		default:
			message := anthropic.NewUserMessage(blocks...)
			params.Messages, user = append(params.Messages, message), message.OfUser
		}
	}
	return params
}

// contentBlocks leaves out blank text, which the API refuses.
func contentBlocks(m model.Message, provider string) []anthropic.ContentBlockParamUnion {
	blank := strings.TrimSpace(m.Text) == ""
	if m.Role == model.ToolResult {
		if blank {
			m.Text = "(no output)"
		}
		return []anthropic.ContentBlockParamUnion{anthropic.NewToolResultBlock(m.CallID, m.Text, m.Failed)}
	}
	var blocks []anthropic.ContentBlockParamUnion
	var thoughts []thought
	recall(m, provider, &thoughts)
	for _, t := range thoughts {
		if t.Redacted != "" {
			blocks = append(blocks, anthropic.NewRedactedThinkingBlock(t.Redacted))
		} else {
			blocks = append(blocks, anthropic.NewThinkingBlock(t.Signature, t.Thinking))
		}
	}
	for _, image := range m.Images {
		blocks = append(blocks, anthropic.NewImageBlockBase64(image.MIME, base64.StdEncoding.EncodeToString(image.Data)))
	}
	if !blank {
		blocks = append(blocks, anthropic.NewTextBlock(m.Text))
	}
	for _, c := range m.Calls {
		blocks = append(blocks, anthropic.NewToolUseBlock(c.ID, c.Args, c.Name))
	}
	return blocks
}
