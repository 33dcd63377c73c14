package command

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"free4chat-agent/harness/approval"
	"free4chat-agent/harness/graph/response"
	"free4chat-agent/harness/history"
	"free4chat-agent/harness/terminal/agent"
	"free4chat-agent/harness/terminal/render"
)

func (c call) prompt(ctx context.Context, text string) (*response.Response, error) {
	if err := c.connect(ctx); ctx.Err() != nil {
		return agent.NeverSent(), nil
	} else if err != nil {
		return nil, err
	}
	defer func() { c.synced = time.Now() }()
	return c.client.Prompt(ctx, text, response.Options{ExpectChange: c.opts.ExpectChange}, c.ui)
}

func (c call) task(ctx context.Context, text string) (Output, error) {
	if text == "" {
		return Output{}, ErrUsage
	}
	return c.answer(ctx, "architect", text)
}

// answer streams a model's answer.
func (c call) answer(ctx context.Context, speaker, text string) (Output, error) {
	c.ui.Begin(speaker)
	res, err := c.prompt(ctx, text)
	if err != nil {
		return Output{}, err
	}
	c.model = cmp.Or(label(res.Provider, res.Model), c.model)
	c.last = Output{Speaker: speaker, Response: res, Data: res}
	return c.last, nil
}

func (c call) again(ctx context.Context, _ string) (Output, error) {
	if err := c.connect(ctx); err != nil || c.last.Data == nil {
		return say("There is no answer yet."), err
	}
	return c.last, nil
}

// relay is a command that the agent itself carries out.
func relay(name string) func(call, context.Context, string) (Output, error) {
	return func(c call, ctx context.Context, args string) (Output, error) {
		res, err := c.prompt(ctx, "/"+name+" "+args)
		if err != nil {
			return Output{}, err
		}
		if strings.HasPrefix(res.Answer, "Usage: ") {
			return Output{}, ErrUsage
		}
		// Only a code block is Markdown: a sentence may name __init__.py.
		block := render.Text(render.Plain.Of(res.Answer))
		if strings.HasPrefix(res.Answer, "```") {
			block = render.Markdown(res.Answer)
		}
		return Output{Block: render.Spaced(block, render.Warning(res.Warning)), Data: res, Response: res, Failed: res.Status != response.Completed}, nil
	}
}

func (c call) diff(ctx context.Context, form string) (Output, error) {
	out, err := relay("diff")(c, ctx, form)
	if err != nil || out.Failed {
		return out, err
	}
	res := out.Response
	switch form = strings.ToLower(form); {
	case form == "proposed" && res.ProposalDiff != "":
		out.Block, err = nil, c.ui.View(ctx, "Proposed, whether or not applied", render.Diff(res.ProposalDiff))
	case res.Diff == "":
	case form == "raw":
		out.Block = render.RawDiff(res.Diff)
	default:
		out.Block, err = nil, c.ui.View(ctx, "Applied changes", render.Spaced(render.Verdict(res), render.Diff(res.Diff)))
	}
	return out, err
}

func (c call) approvals(ctx context.Context, mode string) (_ Output, err error) {
	if mode == "" && c.OnScreen {
		var choices []Choice
		for _, m := range approval.Modes() {
			choices = append(choices, Choice{Value: string(m), Detail: m.Description(), Current: string(m) == c.Status().Mode})
		}
		if mode, err = c.ui.Pick(ctx, "Approvals in this project", choices); err != nil {
			return Output{}, err
		}
	}
	return relay("approvals")(c, ctx, mode)
}

func (c call) start(ctx context.Context, _ string) (Output, error) {
	if !c.OnScreen {
		return Output{Opened: true}, nil
	}
	if err := cmp.Or(c.Close(), c.connect(ctx)); err != nil {
		return Output{}, err
	}
	return c.welcome(), nil
}

// welcome heads the transcript of a session that was just opened.
func (c call) welcome() Output {
	greeting := hint("Describe a change or ask a question. @ adds a file, and /help lists the commands.")
	if len(c.opened.Turns) > 0 {
		greeting = hint("Resumed this project's session. /session new starts afresh.")
	}
	var advice render.Block
	if c.opened.Notice != "" {
		advice = hint("Here, /key stores a key and /model chooses a model.")
	}
	return Output{Opened: true, Turns: c.opened.Turns, Block: render.Spaced(
		render.Stack(
			render.Text(render.Bold.Of("free4chat-agent code"), render.Muted.Of(" in "), render.Plain.Of(c.short(c.project))),
			greeting),
		render.Warning(c.Notice()), render.Warning(c.opened.Notice), advice)}
}

func (c call) sessionChoices() ([]history.Info, []Choice, error) {
	saved, err := c.sessions()
	var choices []Choice
	for _, s := range saved {
		detail := s.Updated.Local().Format(time.DateOnly + " 15:04")
		if s.Client != response.TerminalClient {
			detail += ", from a Room or an editor"
		}
		choices = append(choices, Choice{Value: s.ID, Label: s.Title, Detail: detail, Current: s.ID == c.opened.ID})
	}
	return saved, choices, err
}

// shortID is as much of a session's ID as people are shown.
const shortID = 8

func (c call) listSessions(context.Context, string) (Output, error) {
	saved, choices, err := c.sessionChoices()
	out := say("This project has no saved session yet.")
	out.Data = append([]history.Info{}, saved...)
	var rows []render.Row
	for _, s := range choices {
		if s.Current {
			s.Detail += ", open now"
		}
		rows = append(rows, row(s.Value[:min(len(s.Value), shortID)], s.Label, render.Muted.Of(" ("+s.Detail+")")))
		out.Block = render.Spaced(render.Table(render.Cyan, rows...), hint("%s opens one.", c.spell("session resume ID")))
	}
	return out, err
}

func (c call) sessionCommand(ctx context.Context, args string) (Output, error) {
	var id string
	var err error
	switch verb, rest := cut(args); {
	case verb == "":
		return c.listSessions(ctx, "")
	case verb == "rename" && rest != "":
		return c.rename(ctx, rest)
	case verb == "new" && rest == "":
	case verb == "resume" || verb == "choose" || verb == "open":
		id, err = c.chooseSession(ctx, rest)
	default:
		err = ErrUsage
	}
	if err == nil {
		err = c.open(ctx, id)
	}
	if err != nil {
		return Output{}, err
	}
	c.debug = false
	return c.welcome(), nil
}

// chooseSession finds a session by its name or the start of its ID, or asks.
func (c call) chooseSession(ctx context.Context, name string) (string, error) {
	_, choices, err := c.sessionChoices()
	choices = slices.DeleteFunc(choices, func(s Choice) bool { return !strings.HasPrefix(s.Value, name) && !strings.EqualFold(s.Label, name) })
	switch {
	case err != nil:
		return "", err
	case len(choices) == 0:
		return "", fmt.Errorf("there is no such session: %s lists them", c.spell("sessions"))
	case len(choices) == 1 && name != "":
		return choices[0].Value, nil
	}
	return c.ui.Pick(ctx, "Resume a session", choices)
}

func (c call) rename(ctx context.Context, name string) (Output, error) {
	err := c.connect(ctx)
	if err == nil {
		err = history.NewStore(c.configDir).Rename(c.opened.ID, name)
	}
	if errors.Is(err, history.ErrNotFound) {
		err = errors.New("this session is not saved yet: send a request first")
	}
	return say("The session is now called %q.", name), err
}
