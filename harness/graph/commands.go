package graph

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"free4chat-agent/harness/approval"
	"free4chat-agent/harness/config"
	"free4chat-agent/harness/graph/response"
	"free4chat-agent/harness/graph/task"
	"free4chat-agent/harness/history"
	"free4chat-agent/harness/workspace"
	"free4chat-agent/internal/plain"
)

// slash is the run of a slash command.
type slash struct{ *run }

// Command is a slash command.
type Command struct {
	Name, Hint, Description string
	do                      func(r slash, ctx context.Context, args string) (string, error)
}

// Commands lists the slash commands.
func Commands() []Command {
	return []Command{
		{"diff", "[raw | proposed]", "Show what was changed, or all that was last proposed", slash.diffCommand},
		{"undo", "[ID | all]", "Take back this conversation's latest change, the one with that ID, or all of them", slash.undoCommand},
		{"checkpoints", "", "List the changes that can be undone", slash.checkpointsCommand},
		{"trace", "", "Show the last run's events, commands and output", slash.traceCommand},
		{"timeline", "", "Show the last run step by step", slash.timelineCommand},
		{"approvals", "[read | ask | edits | auto]", "Show or set what is accepted without asking", slash.approvalsCommand},
		{"context", "[history | compact [tokens | recent | summary] [LIMIT] | reset | window]", "Show or shorten what the agent remembers", slash.contextCommand},
		{"help", "[QUESTION]", "List the commands, or ask how to use the agent", slash.helpCommand},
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
	return Command{Name: name, do: func(slash, context.Context, string) (string, error) {
		return "", fmt.Errorf("there is no /%s here; /help lists the commands", name)
	}}, args, true
}

// errUsage makes a command answer with its usage.
var errUsage = errors.New("usage")

func (r slash) answer(ctx context.Context, c Command, args string) *response.Response {
	r.log.res.Command = c.Name
	var answer string
	err := r.prepare(ctx)
	if err == nil {
		answer, err = c.do(r, ctx, args)
	}
	status := response.Completed
	switch {
	case errors.Is(err, errUsage):
		status, answer = response.Failed, strings.TrimSpace("Usage: /"+c.Name+" "+c.Hint)
	case r.changes.uncertain:
		status, answer = response.Uncertain, sentence("Inspect the files: "+err.Error())
	case err != nil:
		status, answer = r.explain(ctx, err)
	}
	return r.log.respond(status, answer)
}

// changedElsewhere returns the conversation of a Room or an editor that has
// changed the project since this terminal's own last did, if there is one.
func (r slash) changedElsewhere() (history.Info, bool) {
	if !r.session.engine.opts.Terminal {
		return history.Info{}, false
	}
	// With what cannot be read, the command goes by its own conversation.
	recent, _ := r.project.Checkpoints("")
	saved, _ := r.session.engine.Sessions(r.project.Root())
	for _, c := range recent {
		i := slices.IndexFunc(saved, func(info history.Info) bool { return info.ID == c.Session })
		switch {
		case c.State == workspace.Restored:
		case c.Session == r.session.id:
			return history.Info{}, false
		case i < 0: // it was cut off before it was first saved
			return history.Info{ID: c.Session}, true
		case saved[i].Client != response.TerminalClient:
			return saved[i], true
		}
	}
	return history.Info{}, false
}

func madeElsewhere(info history.Info) string {
	return strings.TrimSuffix("From another conversation: "+strings.TrimRight(plain.Line(info.Title), "."), ": ") + "."
}

// diffCommand shows the whole Task in a Room, and elsewhere the last run that
// changed anything, or the whole of a Task that did so later. It flags a file
// that has changed since.
func (r slash) diffCommand(ctx context.Context, args string) (string, error) {
	state, change := r.session.state, r.changes.standing()
	other, elsewhere := r.changedElsewhere()
	if elsewhere {
		r.log.warn(madeElsewhere(other))
		var err error
		if change, err = r.project.Standing(other.ID); err != nil {
			return "", err
		}
	} else if r.req.Room == nil {
		change = slices.DeleteFunc(change, func(c workspace.Checkpoint) bool { return !slices.Contains(state.Receipts, receiptID{c.ID}) })
	}
	show(&r.log.res, r.project.Review(ctx, change))
	r.log.res.ProposalDiff = state.Proposals
	summary := r.log.res.ChangeReview.Summary
	switch form := strings.ToLower(args); {
	case form == "proposed" && r.log.res.ProposalDiff == "":
		r.log.res.Diff, r.log.res.Patch = "", ""
		return "Nothing was proposed.", nil
	case form == "proposed":
		r.log.res.Diff, r.log.res.Patch = "", ""
		return "Proposed, whether or not applied:\n\n" + plain.Fenced("diff", r.log.res.ProposalDiff), nil
	case form != "" && form != "raw":
		return "", errUsage
	case r.log.res.Diff == "":
		return summary, nil
	}
	return summary + "\n\n" + plain.Fenced("diff", r.log.res.Diff), nil
}

func (r slash) undoCommand(ctx context.Context, id string) (string, error) {
	if err := r.changes.lock(ctx); err != nil {
		return "", err
	}
	id = strings.ToLower(id)
	other, elsewhere := r.changedElsewhere()
	change, err := r.project.PrepareUndo(cmp.Or(other.ID, r.session.id), id)
	if err != nil {
		return "", err
	}
	if elsewhere && (id == "" || id == workspace.All) {
		change.Files[0].Note = strings.TrimSpace(madeElsewhere(other) + " " + change.Files[0].Note)
	}
	receipt, err := r.changes.apply(ctx, task.Graph, change)
	if err != nil {
		return "", err
	}
	review := &response.Review{Edits: len(change.Undoes)}
	for _, f := range change.Files {
		review.Files = append(review.Files, response.FileChange{Path: f.Path, Added: f.Added, Removed: f.Removed, Note: "undone"})
		review.Added, review.Removed = review.Added+f.Added, review.Removed+f.Removed
	}
	if r.log.res.Diff, r.log.res.ChangeReview = change.Diff, review; r.req.Room != nil { // which is always told of the whole Task
		show(&r.log.res, r.project.Review(ctx, r.changes.standing()))
	}
	what := fmt.Sprintf("%s to %s.", undone(change), listPaths(receipt.Paths()))
	r.session.state.Meanwhile = paragraphs(r.session.state.Meanwhile, "The user undid "+what+" Read a file again before you edit it.")
	if len(r.session.saved.Turns) > 0 {
		if err := r.session.save(); err != nil {
			r.log.warn("The session could not be saved: " + err.Error())
		}
	}
	return "Undid " + what, nil
}

// checkpointsCommand lists the whole project's only in the terminal.
func (r slash) checkpointsCommand(_ context.Context, args string) (string, error) {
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
		var added, removed int
		for _, e := range c.Effects {
			added, removed = added+e.Added, removed+e.Removed
		}
		lines = append(lines, fmt.Sprintf("%4s  %s  %-9s %s +%d -%d", c.ID, c.Time.Local().Format(time.DateTime), c.State, plain.Cut(listPaths(c.Paths()), 200), added, removed))
	}
	return plain.Fenced("text", strings.Join(lines, "\n")) + "\n\n/undo ID takes one back.", err
}

func (r slash) traceCommand(_ context.Context, args string) (string, error) {
	return lastRun(r.session.state.Trace, args)
}

func (r slash) timelineCommand(_ context.Context, args string) (string, error) {
	return lastRun(r.session.state.Timeline, args)
}

func lastRun(text, args string) (string, error) {
	switch {
	case args != "":
		return "", errUsage
	case text == "":
		return "This conversation has no run yet.", nil
	}
	return plain.Fenced("text", text), nil
}

// approvalsCommand saves the mode for the project in the terminal. Elsewhere
// it sets it for the session, and widening it is itself an approval.
func (r slash) approvalsCommand(ctx context.Context, args string) (string, error) {
	s, current := r.session, r.gate.broker.Mode
	if args == "" || strings.EqualFold(args, "status") {
		text := fmt.Sprintf("Approval mode: %s. %s", current, current.Description())
		if granted := slices.Sorted(maps.Values(s.granted())); len(granted) > 0 {
			text = paragraphs(text, "These were allowed for this conversation, and are not asked again. Setting any mode, as with /approvals ask, withdraws them.",
				plain.Fenced("text", strings.Join(granted, "\n")))
		}
		return text, nil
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
		err = r.gate.do(ctx, task.Graph, approval.Action{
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
	r.gate.broker.Mode = mode
	r.log.front.ModeChanged(mode)
	return fmt.Sprintf("Approval mode: %s, %s. %s", mode, extent, mode.Description()), nil
}
