package graph

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"free4chat-agent/harness/approval"
	"free4chat-agent/harness/graph/response"
	"free4chat-agent/harness/graph/task"
	"free4chat-agent/harness/history"
	"free4chat-agent/harness/loop"
	"free4chat-agent/harness/model"
	"free4chat-agent/harness/workspace"
	"free4chat-agent/internal/plain"
)

// tool is a tool of the loop, and how its calls are shown.
type tool struct {
	loop.Tool
	// kind is the ACP tool kind of a call. It is empty for a tool that is not
	// worth showing, or that the gate shows.
	kind string
	// paged says that the tool limits its own result, and says how to go on.
	paged bool
}

func define[A any](order loop.Order, name, description string, run func(context.Context, A) (string, error)) tool {
	return tool{Tool: loop.Define(order, name, description, run)}
}

func (t tool) shownAs(kind string) tool { t.kind = kind; return t }
func (t tool) selfPaged() tool          { t.paged = true; return t }

// maxObjections is how often a role's replies in words are turned back.
const maxObjections = 2

// agent is one role at work: the policy that all roles share in the loop.
type agent struct {
	role   task.Role
	system string
	tools  []tool
	editor *editor // nil for a role that cannot edit

	run    *run
	budget *budget

	// These are what a role adds to the policy. Each may be nil.
	notes  func() []loop.Note
	recap  func() string
	pace   func(loop.Progress, *loop.Step) error // comes before each model call
	object func(reply string) string             // may turn back a reply in words
	acting func()                                // is called before the calls of a reply run
	turns  *task.Meter                           // its own model calls

	activity   string
	objections int
	waited     func(error) // ends the showing of a wait for the model's server
}

// work runs the role until it replies in words.
func (a *agent) work(ctx context.Context, c *loop.Conversation, say ...model.Message) (string, error) {
	a.run.log.involve(a.role)
	role := loop.Role{Model: a.run.model, System: a.system, Policy: a, Recap: a.compacted, Warn: func(w string) { a.run.log.warn(w) }}
	for _, t := range a.tools {
		role.Tools = append(role.Tools, t.Tool)
	}
	if a.editor != nil {
		role.Commit = func(ctx context.Context) (string, error) {
			note, err := a.editor.commit(ctx)
			return note, a.forModel(ctx, err)
		}
	}
	a.objections = 0
	reply, err := role.Run(ctx, c, say...)
	if a.endWait(err); err != nil || reply.Malformed != "" {
		return "", err
	}
	if reply.Truncated {
		a.run.log.warn(a.role.Title() + "'s reply was cut short by the model's output limit.")
	}
	a.run.log.emit("llm_final", response.Model, a.role, "", "replied with %d characters", len(reply.Text))
	return withoutRecord(reply.Text), nil
}

// Before implements [loop.Policy].
func (a *agent) Before(ctx context.Context, p loop.Progress) (loop.Step, error) {
	log := a.run.log
	log.withdraw(a.role)
	step := loop.Step{OnRetry: a.retrying}
	if a.pace != nil {
		if err := a.pace(p, &step); err != nil {
			return step, err
		}
	}
	step.Say = paragraphs(a.budget.admit(ctx, a.role, p.Stuck, a.turns), step.Say)
	if why := a.budget.halted; why != nil {
		if a.role != task.Architect {
			return step, why
		}
		step.Last, step.Say = true, paragraphs(step.Say, nextStep("The run must stop: %v. Call no tool. Reply with what is done and what remains.", why))
	}
	if a.notes != nil {
		step.Notes = a.notes()
	}
	if a.run.settings.stream {
		step.OnText = func(delta string) { a.endWait(nil); log.narrate(a.role, delta) }
	}
	log.emit("llm_request", response.Model, a.role, a.activity, "model call %d", a.budget.modelCalls.Used+1)
	return step, ctx.Err()
}

func (a *agent) retrying(r model.Retry) {
	a.endWait(nil)
	a.run.log.withdraw(a.role)
	why := "Trying again: " + r.Why
	if r.Wait > 0 {
		why = fmt.Sprintf("Waiting %.0f s: %s", max(r.Wait, time.Second).Seconds(), r.Why)
	}
	a.waited = a.run.log.waiting(a.role, why)
}

func (a *agent) endWait(err error) {
	if a.waited != nil {
		a.waited(err)
		a.waited = nil
	}
}

// After implements [loop.Policy].
func (a *agent) After(reply model.Reply) (objection string) {
	log := a.run.log
	a.endWait(nil)
	a.budget.replied(a.role, reply.Usage, history.Window(a.run.model.Spec()))
	if a.turns != nil {
		a.turns.Add(1)
	}
	if !a.run.settings.stream && !a.role.SpeaksToUser() {
		log.narrate(a.role, reply.Text)
	}
	switch {
	case reply.Malformed != "":
		log.emit("llm_correction", response.Model, a.role, "", "%s", reply.Malformed)
	case len(reply.Calls) > 0:
		if log.withdraw(a.role); a.acting != nil {
			a.acting()
		}
	case a.objections == maxObjections:
	case withoutRecord(reply.Text) == "":
		objection = "That reply only repeats <task_record>. Call a tool, or answer the request in your own words."
	case a.object != nil:
		objection = a.object(reply.Text)
	}
	if objection != "" {
		a.objections++
	}
	return nextStep("%s", objection)
}

// withoutRecord cuts from a reply the task record, which a small model may copy.
func withoutRecord(reply string) string {
	before, rest, _ := strings.Cut(reply, "<task_record>\n")
	_, after, _ := strings.Cut(rest, "</task_record>")
	return strings.TrimSpace(before + after)
}

func (a *agent) compacted() string {
	a.run.log.emit("context.compacted", response.Context, a.role, "", "earlier steps were cut down to make room")
	if a.recap == nil {
		return ""
	}
	return section("recap", a.recap())
}

// Use implements [loop.Policy].
func (a *agent) Use(ctx context.Context, t loop.Tool, call model.ToolCall) (result string, err error) {
	if err := a.budget.take(a.role, &a.budget.toolCalls); err != nil {
		return "", err
	}
	if (a.role == task.Architect || a.editor != nil) && slices.Contains(editTools, t.Name) {
		a.run.changes.meant = true
	}
	var shown tool
	if i := slices.IndexFunc(a.tools, func(own tool) bool { return own.Name == t.Name }); i >= 0 {
		shown = a.tools[i]
	}
	log, title := a.run.log, callTitle(call)
	log.emit("tool.started", response.Tool, a.role, a.role.Title()+": "+title, "%s", title)
	if shown.kind != "" {
		done := log.front.Working(shown.kind, log.secrets.String(title))
		defer func() { done(err) }()
	}
	preview := func(text string) string { return a.run.session.state.Artifacts.Preview(text, a.run.sizes().result) }
	switch result, err = t.Run(ctx, call.Args); {
	case err != nil:
		log.emit("tool.failed", response.Tool, a.role, "", "%s: %v", call.Name, err)
		if output, ok := errors.AsType[loop.Failure](err); ok {
			return "", loop.Failure(preview(string(output)))
		}
		return "", a.forModel(ctx, err)
	case !shown.paged:
		result = preview(result)
	}
	log.emit("tool.finished", response.Tool, a.role, "", "%s: %d characters", call.Name, len(result))
	return result, nil
}

// forModel words a tool's error as what the model should do next.
func (a *agent) forModel(ctx context.Context, err error) error {
	if rejection, ok := errors.AsType[*workspace.Rejection](err); ok {
		return loop.Reject(string(rejection.Code), "%s", rejection.Message)
	}
	refusal, refused := errors.AsType[*approval.Refusal](err)
	switch {
	case err != nil && ctx.Err() != nil && !refused:
		return loop.Failure("The run was interrupted during this call, which may have had part of its effect.")
	case !refused:
		return err
	case refusal.Outcome == approval.Canceled:
		return loop.Stop(err)
	case refusal.Outcome == approval.TimedOut:
		a.budget.halt(err)
		return loop.Reject("unanswered", "Nothing was done: %v.", err)
	}
	return loop.Reject("not_approved", "%s", rejected(refusal))
}

// rejected tells a model of a person's no.
func rejected(r *approval.Refusal) string {
	switch {
	case r.Reason != "" && !r.Again:
		return fmt.Sprintf("The user turned down %q, so nothing of it was done. Act on this review:\n%s", r.Title, section("review", r.Reason))
	case r.Again:
		return fmt.Sprintf("The user has already turned down %q, and is not asked twice. Do something else, or reply.", r.Title)
	}
	return fmt.Sprintf("The user turned down %q and gave no reason, so nothing was done. Do not try to get the same effect another way: go on without it, or reply.", r.Title)
}

// declined reports whether err is a no that leaves nothing to act on.
func declined(err error) bool {
	r, ok := errors.AsType[*approval.Refusal](err)
	return errors.Is(err, errReadOnly) || ok && r.Outcome == approval.Denied && (r.Reason == "" || r.Again)
}

// callTitle names a call by its tool and its most telling argument.
func callTitle(call model.ToolCall) string {
	var args map[string]any
	_ = json.Unmarshal(call.Args, &args) // the tool reports bad arguments
	for _, key := range []string{"pattern", "query", "url", "path", "from", "check_id", "command", "task", "tool", "server"} {
		if value, ok := args[key].(string); ok && value != "" {
			return fmt.Sprintf("%s %s", call.Name, plain.Cut(strings.Join(strings.Fields(value), " "), 120))
		}
	}
	return call.Name
}
