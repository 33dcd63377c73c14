package graph

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"free4chat-agent/harness/approval"
	"free4chat-agent/harness/config"
	"free4chat-agent/harness/graph/response"
	"free4chat-agent/harness/workspace"
	"free4chat-agent/internal/plain"
)

// Command is a slash command.
type Command struct {
	Name, Hint, Description string
	run                     func(r *run, ctx context.Context, args string) (string, error)
}

// Commands lists the slash commands.
func Commands() []Command {
	return []Command{
		{"diff", "[raw | proposed]", "Show what the last change task applied, or all that it proposed", (*run).diffCommand},
		{"undo", "[ID]", "Take back this conversation's latest change, or the one with that ID", (*run).undoCommand},
		{"checkpoints", "", "List the changes that can be undone", (*run).checkpointsCommand},
		{"trace", "", "Show the last run's events, commands and output", (*run).traceCommand},
		{"timeline", "", "Show the last run step by step", (*run).timelineCommand},
		{"approvals", "[ask | edits | auto]", "Show or set what is accepted without asking", (*run).approvalsCommand},
		{"context", "[history | compact [tokens | recent | summary] [LIMIT] | reset | window]", "Show or shorten what the agent remembers", (*run).contextCommand},
		{"help", "[QUESTION]", "List the commands, or ask how to use the agent", (*run).helpCommand},
	}
}

// findCommand leaves "/etc/hosts is wrong" to be a request, and gives a
// mistyped command an answer that costs no model call.
func findCommand(req Request) (c Command, args string, ok bool) {
	text, slashed := strings.CutPrefix(req.Text, "/")
	words := strings.Fields(text)
	if !req.Command || !slashed || len(words) == 0 || strings.ContainsAny(words[0], "/.") {
		return Command{}, "", false
	}
	name, args := strings.ToLower(words[0]), strings.TrimSpace(strings.TrimPrefix(strings.TrimSpace(text), words[0]))
	all := Commands()
	if i := slices.IndexFunc(all, func(c Command) bool { return c.Name == name }); i >= 0 {
		return all[i], args, true
	}
	name = plain.Cut(plain.Line(name), 40)
	return Command{Name: name, run: func(*run, context.Context, string) (string, error) {
		return "", fmt.Errorf("there is no /%s here; /help lists the commands", name)
	}}, args, true
}

// errUsage makes a command answer with its usage.
var errUsage = errors.New("usage")

func (r *run) command(ctx context.Context, c Command, args string) *response.Response {
	r.res.Command = c.Name
	var answer string
	err := cmp.Or(ctx.Err(), r.loadConfig())
	if err == nil {
		answer, err = c.run(r, ctx, args)
	}
	status := response.Completed
	switch {
	case errors.Is(err, errUsage):
		status, answer = response.Failed, strings.TrimSpace("Usage: /"+c.Name+" "+c.Hint)
	case errors.Is(err, workspace.ErrUncertain):
		status, answer = response.Uncertain, sentence("Inspect the file: "+err.Error())
	case err != nil:
		status, answer = r.explain(ctx, err)
	}
	return r.respond(status, answer)
}

// fenced makes text a Markdown code block that nothing in it can close.
func fenced(language, text string) string {
	fence := "```"
	for strings.Contains(text, fence) {
		fence += "`"
	}
	return fence + language + "\n" + strings.TrimRight(text, "\n") + "\n" + fence
}

// diffCommand reads the checkpoints again, so that it flags a file that has
// changed since the run.
func (r *run) diffCommand(_ context.Context, args string) (string, error) {
	r.review(r.session.state.Receipts, r.session.state.Proposals)
	summary := r.res.ChangeReview.Summary
	switch form := strings.ToLower(args); {
	case form == "proposed" && r.res.ProposalDiff == "":
		r.res.Diff = ""
		return "The last change task proposed nothing.", nil
	case form == "proposed":
		r.res.Diff = ""
		return "Proposed, whether or not applied:\n\n" + fenced("diff", r.res.ProposalDiff), nil
	case form != "" && form != "raw":
		return "", errUsage
	case r.res.Diff == "":
		return summary, nil
	}
	return summary + "\n\n" + fenced("diff", r.res.Diff), nil
}

func (r *run) undoCommand(ctx context.Context, id string) (string, error) {
	if err := r.lock(ctx); err != nil {
		return "", err
	}
	change, err := r.project.PrepareUndo(r.session.id, id)
	if err != nil {
		return "", err
	}
	if _, err := r.apply(ctx, change); err != nil {
		return "", err
	}
	r.res.Diff = change.Diff
	r.res.ChangeReview = &response.Review{
		Files: []response.FileChange{{Path: change.Path, Added: change.Added, Removed: change.Removed, Note: "undone"}},
		Edits: 1, Added: change.Added, Removed: change.Removed,
	}
	return fmt.Sprintf("Undid change %s to %s.", change.Undoes, plain.Line(change.Path)), nil
}

// checkpointsCommand lists the whole project's only in the terminal.
func (r *run) checkpointsCommand(_ context.Context, args string) (string, error) {
	if args != "" {
		return "", errUsage
	}
	session := r.session.id
	if r.session.engine.opts.Terminal {
		session = ""
	}
	saved, err := r.project.Checkpoints(session)
	if len(saved) == 0 {
		return "There are no checkpoints yet.", err
	}
	var lines []string
	for _, c := range saved {
		lines = append(lines, fmt.Sprintf("%4s  %s  %-9s %-6s %s +%d -%d",
			c.ID, c.Time.Local().Format(time.DateTime), c.State, c.Kind, plain.Line(strings.Join(c.Paths(), " to ")), c.Added, c.Removed))
	}
	return fenced("text", strings.Join(lines, "\n")) + "\n\n/undo ID takes one back.", err
}

func (r *run) traceCommand(_ context.Context, args string) (string, error) {
	return lastRun(r.session.state.Trace, args)
}

func (r *run) timelineCommand(_ context.Context, args string) (string, error) {
	return lastRun(r.session.state.Timeline, args)
}

func lastRun(text, args string) (string, error) {
	switch {
	case args != "":
		return "", errUsage
	case text == "":
		return "This conversation has no run yet.", nil
	}
	return fenced("text", text), nil
}

// approvalsCommand saves the mode for the project in the terminal. Elsewhere
// it sets it for the session, and widening it is itself an approval.
func (r *run) approvalsCommand(ctx context.Context, args string) (string, error) {
	s, current := r.session, r.broker.Mode
	if args == "" || strings.EqualFold(args, "status") {
		return fmt.Sprintf("Approval mode: %s. %s", current, current.Description()), nil
	}
	mode, err := approval.ParseMode(args)
	if err != nil {
		return "", err
	}
	extent := "for this session"
	switch {
	case s.engine.opts.Terminal:
		extent = "for this project in the terminal"
		err = config.Update(s.engine.configDir, func(c *config.Config) error {
			c.SetMode(r.project.Root(), mode)
			s.SetMode("")
			return nil
		})
	case mode.Wider(current):
		err = r.gate(ctx, "graph", approval.Action{
			Kind: approval.SwitchMode, Title: fmt.Sprintf("Switch approvals from %s to %s", current, mode),
			Note:  "A standing grant for the rest of this session. " + mode.Description(),
			Input: map[string]approval.Mode{"from": current, "to": mode},
		}, func() error { s.SetMode(mode); return nil })
	default:
		s.SetMode(mode)
	}
	if err != nil {
		return "", err
	}
	r.broker.Mode = mode
	r.front.ModeChanged(mode)
	return fmt.Sprintf("Approval mode: %s, %s. %s", mode, extent, mode.Description()), nil
}
