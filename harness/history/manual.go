package history

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"

	"free4chat-agent/harness/model"
	"free4chat-agent/internal/plain"
)

const (
	keepRecent    = 6 // messages that outlast a summary
	defaultRecent = 20
	defaultTokens = 4000

	// SummaryPrefix begins the message that stands for those summarized.
	SummaryPrefix = "[Conversation summary]: "
)

// Recent returns the last n messages, and as many before them as it takes to
// start with the request that they answer.
func Recent(messages []model.Message, n int) []model.Message {
	start := min(max(0, len(messages)-n), len(messages))
	for start > 0 && start < len(messages) && messages[start].Role != model.User {
		start--
	}
	return messages[start:]
}

// Summarize asks the model for a brief account of messages. Those too long for
// one request are read in parts, each with the summary so far.
func Summarize(ctx context.Context, m model.Model, messages []model.Message, window int) (string, error) {
	const ask = "Summarize this conversation briefly. Keep the facts, decisions, file names and open questions needed to go on with it. Reply with the summary alone.\n"
	part := Room(window) / 2 // the other half is for the summary so far
	summary := ""
	for len(messages) > 0 {
		var prompt strings.Builder
		prompt.WriteString(ask)
		if summary != "" {
			prompt.WriteString("\n" + SummaryPrefix + plain.Cut(summary, part))
		}
		for used := 0; len(messages) > 0; messages = messages[1:] {
			line := transcribe(messages[0], part)
			if used > 0 && used+model.Tokens(line) > part {
				break
			}
			used += model.Tokens(line)
			prompt.WriteString(line)
		}
		reply, err := m.Complete(ctx, model.Request{Messages: []model.Message{{Role: model.User, Text: prompt.String()}}})
		if err != nil {
			return "", err
		}
		if reply.Malformed != "" || reply.Truncated || len(reply.Calls) > 0 {
			return "", model.Errorf(model.Nonsense, "The model gave no usable summary, so the history is unchanged. Try again, or use another strategy.")
		}
		summary = strings.TrimSpace(reply.Text)
	}
	return summary, nil
}

// transcribe writes a message as a line of at most about limit tokens.
func transcribe(m model.Message, limit int) string {
	var b strings.Builder
	fmt.Fprintf(&b, "\n[%s]: %s", m.Role, m.Text)
	for _, c := range m.Calls {
		fmt.Fprintf(&b, " (called %s %s)", c.Name, plain.Cut(string(c.Args), 200))
	}
	if model.Tokens(b.String()) > limit {
		return plain.Cut(b.String(), limit)
	}
	return b.String()
}

// Compaction is a compaction that a person asked for.
type Compaction struct {
	Strategy string // "tokens" (the default), "recent" or "summary"
	Limit    int    // tokens or messages to keep; 0 for the strategy's default

	Window int         // from [Window], for "summary"
	Model  model.Model // for "summary"
}

// Apply returns the shorter history. On an error the caller keeps its own.
func (c Compaction) Apply(ctx context.Context, messages []model.Message) ([]model.Message, error) {
	if c.Limit < 0 {
		return nil, errors.New("the limit must be a positive number")
	}
	switch strings.ToLower(c.Strategy) {
	case "", "tokens":
		if limit := cmp.Or(c.Limit, max(Tokens(messages)/2, defaultTokens)); Tokens(messages) > limit {
			return Compact(messages, limit), nil
		}
		return messages, nil
	case "recent":
		return Recent(messages, cmp.Or(c.Limit, defaultRecent)), nil
	case "summary":
		kept := Recent(messages, cmp.Or(c.Limit, keepRecent))
		if len(kept) == len(messages) {
			return messages, nil
		}
		if c.Model == nil {
			return nil, errors.New("a summary needs a model; add one, or use tokens or recent")
		}
		summary, err := Summarize(ctx, c.Model, messages[:len(messages)-len(kept)], c.Window)
		if err != nil {
			return nil, err
		}
		// As an exchange, since many chat templates insist that roles alternate.
		return append([]model.Message{
			{Role: model.User, Text: SummaryPrefix + summary},
			{Role: model.Assistant, Text: "Noted."},
		}, kept...), nil
	}
	return nil, fmt.Errorf("unknown strategy %q: use tokens, recent or summary", c.Strategy)
}
