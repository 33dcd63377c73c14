package graph

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"

	"free4chat-agent/harness/graph/response"
	"free4chat-agent/harness/graph/task"
	"free4chat-agent/harness/history"
	"free4chat-agent/harness/model"
	"free4chat-agent/internal/plain"
)

// maxTurns is how many model calls one inference may make.
const maxTurns = 10

// errOutOfTurns ends an inference whose model was still calling tools.
var errOutOfTurns = errors.New("out of turns")

// conversation is one role's exchange with the model.
type conversation struct {
	role     task.Role
	system   string
	tools    []tool
	messages []model.Message
	current  int // where this run's messages start
	// pushBack, if set, may object to a final reply, once in each inference.
	pushBack func(reply string) string

	// ended is set by a tool to end the inference without another model call.
	ended       bool
	corrections int
}

func (c *conversation) say(text string) {
	c.messages = append(c.messages, model.Message{Role: model.User, Text: text})
}

// infer lets the model work until it replies in text, which it returns, or a
// tool ends the inference. Every call in the conversation has its result by
// then, even after an error.
func (r *run) infer(ctx context.Context, c *conversation, turns int) (string, error) {
	c.ended, c.corrections = false, 0
	pushBack := c.pushBack
	for left := turns; left > 0; left-- {
		reply, err := r.complete(ctx, c, left)
		if err != nil {
			return "", err
		}
		c.messages = append(c.messages, reply.Message)
		if rest, echoed := withoutRecord(reply.Text); echoed && len(reply.Calls) == 0 {
			if reply.Text = rest; rest == "" && len(r.writes) == 0 {
				reply.Malformed = "That reply only repeats <task_record>. Call a tool, or answer the request in your own words."
			}
		}
		switch {
		case reply.Malformed != "":
			r.clearNarration(c)
			if err := r.correct(c, reply.Malformed); err != nil {
				return "", err
			}
			c.say(reply.Malformed)
		case len(reply.Calls) > 0:
			r.clearNarration(c)
			if err := r.callAll(ctx, c, reply.Calls); err != nil || c.ended {
				return "", err
			}
		case pushBack != nil && left > 1 && pushBack(reply.Text) != "":
			r.clearNarration(c)
			c.say(pushBack(reply.Text))
			pushBack = nil
		default:
			if reply.Truncated {
				r.warn("%s's reply was cut short by the model's output limit.", c.role.Title())
			}
			r.emit("llm_final", response.Model, c.role, "", "replied with %d characters", len(reply.Text))
			return reply.Text, nil
		}
	}
	return "", errOutOfTurns
}

// withoutRecord cuts from a reply the task record, which a small model may copy
// from the end of its prompt, with or without the label.
func withoutRecord(reply string) (rest string, echoed bool) {
	before, record, labelled := strings.Cut(reply, "<task_record>")
	if !labelled {
		before, record = "", reply
	}
	record, after, _ := strings.Cut(record, "</task_record>")
	if !strings.HasPrefix(strings.TrimSpace(record), "Objective: ") || !strings.Contains(record, "\nWritable: ") {
		return reply, false
	}
	return strings.TrimSpace(before + after), true
}

// complete makes one model call, with left calls remaining in the inference.
func (r *run) complete(ctx context.Context, c *conversation, left int) (model.Reply, error) {
	if err := r.spend(ctx, c.role, usage{steps: 1, modelCalls: 1}); err != nil {
		return model.Reply{}, err
	}
	req := model.Request{System: c.system, Messages: slices.Clone(c.messages)}
	for _, t := range c.tools {
		req.Tools = append(req.Tools, t.Tool)
	}
	if len(c.tools) > 0 {
		// Added to the last message, not as a new one: some chat templates
		// insist that the roles alternate.
		last := &req.Messages[len(req.Messages)-1]
		last.Text += "\n\n" + strings.TrimSpace(section("task_record", r.status()+turnsLeft(c.role, left)))
	}
	spec := r.model.Spec()
	req, err := history.Fit(req, c.current, history.Window(spec))
	if err != nil {
		return model.Reply{}, err
	}
	if r.settings.stream {
		req.OnText = func(delta string) { r.narrate(c, delta) }
	}
	r.emit("llm_request", response.Model, c.role, r.activity(c.role), "model call %d, about %d tokens", r.budget.used.modelCalls, req.Tokens())
	reply, err := r.model.Complete(ctx, req)
	if request := &c.messages[c.current]; model.KindOf(err) == model.Refused && len(request.Images) > 0 {
		r.warn("The model refused the request with its images, so it was sent without them.")
		request.Images, request.Text = nil, request.Text+"\n(Its images could not be shown to you.)"
		return r.complete(ctx, c, left)
	}
	if err != nil {
		return reply, err
	}
	if !r.settings.stream && !speaksToUser(c.role) {
		r.narrate(c, reply.Text)
	}
	return reply, r.spend(ctx, c.role, usage{inputTokens: reply.Usage.Input, outputTokens: reply.Usage.Output})
}

// turnsLeft warns a model in time to hand over or to reply. Coder needs no
// warning, since progress earns it more turns.
func turnsLeft(role task.Role, left int) string {
	switch {
	case role == task.Coder || left > maxTurns/2:
		return ""
	case left == 1:
		return "This is your last turn. Reply now with what you have."
	}
	return fmt.Sprintf("You have %d turns left, your final reply included.", left)
}

// spend charges the run's budget, and fails once the run is over.
func (r *run) spend(ctx context.Context, role task.Role, cost usage) error {
	warning, err := r.budget.spend(cost)
	if warning != "" {
		r.emit("budget.warning", response.Budget, role, "", "%s", warning)
	}
	if err != nil {
		return err
	}
	return ctx.Err()
}

// correct counts a mistake, and fails once the model has made too many.
func (r *run) correct(c *conversation, mistake string) error {
	c.corrections++
	r.emit("llm_correction", response.Model, c.role, "", "%s", mistake)
	if spec := r.model.Spec(); c.corrections > spec.MaxCorrections {
		first, _, _ := strings.Cut(mistake, "\n")
		return model.Errorf(model.Nonsense, "%s made %d unusable replies as %s (the last: %s). Try again, or choose a more capable model with --model PROVIDER/NAME.",
			spec.Label(), c.corrections, c.role.Title(), plain.Cut(strings.TrimRight(first, ".: "), 160))
	}
	return nil
}

// callAll runs a reply's calls in order, and answers each of them. Those after
// a rejection do not run, since they were written on the strength of it. Nor do
// those whose results would crowd the request out of the window.
func (r *run) callAll(ctx context.Context, c *conversation, calls []model.ToolCall) (stop error) {
	skip, room := false, history.Room(history.Window(r.model.Spec()))/3
	for _, call := range calls {
		switch {
		case skip || stop != nil || c.ended:
			c.messages = append(c.messages, call.Result("Not run, because of the result before it.", true))
			continue
		case room <= 0:
			c.messages = append(c.messages, call.Result("Not run, for lack of room. Call it again if you still need it.", true))
			continue
		}
		result, err := r.callTool(ctx, c, call)
		if err != nil {
			result = "Error: " + err.Error()
		}
		if is[*task.Rejection](err) {
			skip, stop = true, r.correct(c, err.Error())
		} else if !is[miss](err) {
			stop = err
		}
		room -= model.Tokens(result)
		c.messages = append(c.messages, call.Result(result, err != nil))
	}
	return stop
}

func (r *run) callTool(ctx context.Context, c *conversation, call model.ToolCall) (result string, err error) {
	i := slices.IndexFunc(c.tools, func(t tool) bool { return t.Name == call.Name })
	if i < 0 {
		return "", unknownTool(c, call.Name)
	}
	t := c.tools[i]
	if err := r.spend(ctx, c.role, usage{toolCalls: 1}); err != nil {
		return "", err
	}
	if err := r.record.Permit(t.owner, t.needs); err != nil {
		return "", err
	}
	title := callTitle(call)
	r.emit("tool.started", response.Tool, c.role, c.role.Title()+": "+title, "%s", title)
	if t.kind != "" {
		done := r.front.Working(t.kind, r.secrets.String(title))
		defer func() { done(err) }()
	}
	if result, err = t.call(ctx, call.Args); err != nil {
		r.emit("tool.failed", response.Tool, c.role, "", "%s: %v", call.Name, err)
		return "", err
	}
	r.emit("tool.finished", response.Tool, c.role, "", "%s: %d characters", call.Name, len(result))
	if !t.paged {
		result = r.artifacts.Preview(result)
	}
	return result, nil
}

func unknownTool(c *conversation, name string) error {
	var names []string
	for _, t := range c.tools {
		names = append(names, t.Name)
	}
	advice := "Your tools are: " + strings.Join(names, ", ") + "."
	switch {
	case len(names) == 0:
		advice = "Reply in plain text."
	case slices.Contains(names, "coder") && strings.HasSuffix(name, "_file"):
		advice = "To change a file, call coder(task)."
	}
	return task.Reject("unknown_tool", "You have no tool %q. %s", plain.Cut(name, 64), advice)
}

// callTitle names a call by its tool and its most telling argument.
func callTitle(call model.ToolCall) string {
	var args map[string]any
	_ = json.Unmarshal(call.Args, &args) // the tool reports bad arguments
	for _, key := range []string{"pattern", "query", "url", "path", "from", "check_id", "task", "tool", "server"} {
		if value, ok := args[key].(string); ok && value != "" {
			return fmt.Sprintf("%s %s", call.Name, plain.Cut(strings.Join(strings.Fields(value), " "), 120))
		}
	}
	return call.Name
}
