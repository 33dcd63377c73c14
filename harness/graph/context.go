package graph

import (
	"context"
	"errors"
	"fmt"
	"strconv"
	"strings"

	"free4chat-agent/harness/config"
	"free4chat-agent/harness/history"
	"free4chat-agent/harness/model"
	"free4chat-agent/harness/model/catalog"
	"free4chat-agent/internal/plain"
)

var errTerminalOnly = errors.New("that form of /context reads files or changes settings, so it works only in the terminal: free4chat-agent code")

func (r slash) contextCommand(ctx context.Context, args string) (string, error) {
	form, rest, _ := strings.Cut(strings.Join(strings.Fields(strings.ToLower(args)), " "), " ")
	s := r.session
	switch {
	case form == "compact":
		return r.compact(ctx, strings.Fields(rest))
	case rest == "" && (form == "" || form == "memory" || form == "window"):
		return r.describeContext(ctx), nil
	case rest == "" && form == "history":
		return describeHistory(s.conversation.Messages(), s.secrets.String), nil
	case rest == "" && form == "reset":
		s.conversation.Replace(nil)
		s.state.Seen.Files, s.state.Artifacts.Texts, s.state.Meanwhile = nil, nil, ""
		return "The agent has forgotten this conversation. Checkpoints are kept.", r.session.save()
	case !r.session.engine.opts.Terminal:
		return "", errTerminalOnly
	case form == "window":
		return r.setWindow(ctx, rest)
	case rest == "" && (form == "on" || form == "off"):
		return "History is " + form + " for this project.", config.Update(r.session.engine.configDir, func(c *config.Config) error {
			c.SetHistory(r.project.Root(), form == "on")
			return nil
		})
	}
	return plain.Fenced("text", relatedFiles(ctx, r.project.index, args)), nil
}

func (r slash) describeContext(ctx context.Context) string {
	memory := "off"
	if r.config.History(r.project.Root()) {
		memory = "on"
	}
	messages := r.session.conversation.Messages()
	text := fmt.Sprintf("History is %s: %d messages, about %d tokens.", memory, len(messages), history.Tokens(messages))
	spec, err := r.choose(ctx)
	if err != nil {
		return text + " There is no model, and so no context window."
	}
	if spec = catalog.Learn(ctx, spec); spec.Window == 0 {
		return text + fmt.Sprintf(" The context window of %s is not known, so %d tokens are assumed.", spec.Label(), history.Window(spec))
	}
	return text + fmt.Sprintf(" The context window of %s is %d tokens.", spec.Label(), spec.Window)
}

func describeHistory(messages []model.Message, hide func(string) string) string {
	if len(messages) == 0 {
		return "The agent remembers nothing of this conversation."
	}
	var lines []string
	for _, m := range messages {
		text := m.Text
		for _, call := range m.Calls {
			text += " " + callTitle(call)
		}
		if m.Role == model.ToolResult {
			text = fmt.Sprintf("%d characters from %s", len(m.Text), m.Tool) // a whole Room may read this
		}
		lines = append(lines, fmt.Sprintf("%-9s %s", m.Role, plain.Cut(plain.Line(strings.Join(strings.Fields(hide(text)), " ")), 200)))
	}
	return plain.Fenced("text", strings.Join(lines, "\n"))
}

func (r slash) compact(ctx context.Context, args []string) (string, error) {
	var c history.Compaction
	for i, arg := range args {
		switch limit, err := strconv.Atoi(arg); {
		case err != nil && i == 0:
			c.Strategy = arg
		case err == nil && limit > 0 && i == len(args)-1:
			c.Limit = limit
		default:
			return "", errUsage
		}
	}
	if c.Strategy == "summary" {
		if err := r.connect(ctx); err != nil {
			return "", err
		}
		c.Model, c.Window = r.model, history.Window(r.model.Spec())
	}
	messages := r.session.conversation.Messages()
	shorter, err := c.Apply(ctx, messages)
	if err != nil {
		return "", err
	}
	text := fmt.Sprintf("History went from %d messages (about %d tokens) to %d (about %d).",
		len(messages), history.Tokens(messages), len(shorter), history.Tokens(shorter))
	r.session.conversation.Replace(shorter)
	return text, r.session.save()
}

func (r slash) setWindow(ctx context.Context, size string) (string, error) {
	tokens, err := parseWindow(size)
	if err != nil {
		return "", err
	}
	spec, err := r.choose(ctx)
	if err != nil {
		return "", err
	}
	text := fmt.Sprintf("The context window for %s is now %d tokens.", spec.Provider, tokens)
	if tokens == 0 {
		text = fmt.Sprintf("The context window for %s is now automatic.", spec.Provider)
	}
	return text, config.Update(r.session.engine.configDir, func(c *config.Config) error {
		c.EditProvider(spec.Provider, func(p *config.Provider) { p.ContextWindow = tokens })
		return nil
	})
}

// parseWindow reads "16k", "16384" or "auto", which is 0.
func parseWindow(size string) (int, error) {
	if size == "auto" {
		return 0, nil
	}
	digits, thousands := strings.CutSuffix(size, "k")
	n, err := strconv.Atoi(digits)
	if thousands {
		n = min(n, config.MaxWindow) << 10
	}
	if err != nil || n < config.MinWindow || n > config.MaxWindow {
		return 0, fmt.Errorf("a context window is auto, or from %d to %d tokens, such as 16k", config.MinWindow, config.MaxWindow)
	}
	return n, nil
}
