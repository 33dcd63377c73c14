package history

import (
	"slices"

	"free4chat-agent/harness/model"
)

// Window returns the context window to plan for: the model's own if it is
// known, else a cautious guess.
func Window(spec model.Spec) int {
	switch {
	case spec.Window > 0:
		return spec.Window
	case spec.Profile == model.Small:
		return 8192
	}
	return 32000
}

// Room returns how many tokens of a window a request may take. The rest is
// kept for the reply.
func Room(window int) int { return window - min(max(window/8, 512), 2048) }

// Tokens estimates the room that messages take.
func Tokens(messages []model.Message) int {
	return model.Request{Messages: messages}.Tokens()
}

// elided stands for a tool result that no longer fits.
const elided = "[Result removed to save room. Call the tool again if you need it.]"

// Fit returns req made small enough for the window, leaving the caller's
// messages untouched. Those from index current on are the turn in progress.
//
// Earlier turns go first, oldest first and whole. Then the results of this
// turn's earlier calls are emptied, oldest first. If the prompt, the request
// and the latest results still do not fit, it fails with [model.Overflow].
func Fit(req model.Request, current, window int) (model.Request, error) {
	room := Room(window)
	excess := req.Tokens() - room
	messages := req.Messages

	start := 0
	for start < current && (excess > 0 || start > 0 && messages[start].Role != model.User) {
		excess -= messages[start].Tokens()
		start++
	}
	messages = messages[start:]

	if excess > 0 {
		messages = slices.Clone(messages)
		latest := len(messages) - 1
		for latest > 0 && messages[latest].Role != model.Assistant {
			latest--
		}
		for i := 0; i < latest && excess > 0; i++ {
			if saved := model.Tokens(messages[i].Text) - model.Tokens(elided); messages[i].Role == model.ToolResult && saved > 0 {
				messages[i].Text = elided
				excess -= saved
			}
		}
	}
	if excess > 0 {
		return req, model.Errorf(model.Overflow,
			"The request needs about %d tokens, and a context window of %d has room for %d. Shorten it, or set a larger window with: free4chat-agent code context window SIZE",
			room+excess, window, room)
	}
	req.Messages = messages
	return req, nil
}
