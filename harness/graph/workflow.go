package graph

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"free4chat-agent/harness/graph/contract"
	"free4chat-agent/harness/graph/response"
	"free4chat-agent/harness/graph/task"
	"free4chat-agent/harness/history"
	"free4chat-agent/harness/loom"
	"free4chat-agent/harness/model"
	"free4chat-agent/harness/verify"
	"free4chat-agent/internal/plain"
)

const (
	localContextChars  = 6000
	hostedContextChars = 48_000
	repairResultChars  = 12_000
)

// errDeferred ends a run whose checks a person has taken over.
var errDeferred = errors.New("verification was left to the user")

// task runs a request through the graph.
func (r *run) task(ctx context.Context) *response.Response {
	ctx, cancel := context.WithTimeoutCause(ctx, r.settings.runTime,
		&outOfTime{r.settings.runTime, " PROTOAGENT_RUN_MAX_SECONDS raises it."})
	defer cancel()
	r.record = task.New(r.req.Text, contract.For(r.req.Text), nil)
	r.emit("run.started", response.Task, "graph", "Preparing", "%s, in mode %s", r.record.Contract().Kind, r.broker.Mode)

	var reply string
	architect, err := r.prepare(ctx)
	if err == nil {
		reply, err = r.attempts(ctx, architect)
	}
	if r.promisesEdit(reply) {
		r.record.BecomeChange() // so the claim needs a receipt
	}
	res := r.conclude(ctx, r.withoutEdits(reply), err)
	r.remember(res)
	return res
}

// prepare gathers all that Architect starts with, before any inference.
func (r *run) prepare(ctx context.Context) (*conversation, error) {
	if err := cmp.Or(ctx.Err(), r.loadConfig()); err != nil {
		return nil, err
	}
	unconnected := r.connect(ctx)
	if model.KindOf(unconnected) == model.NoModel {
		// Scaffold mode goes as far as it can without a model.
		_, err := r.gather(ctx, localContextChars)
		return nil, cmp.Or(err, unconnected)
	}
	if unconnected != nil {
		return nil, unconnected
	}
	if r.record.IsChange() {
		if err := r.lock(ctx); err != nil {
			return nil, err
		}
	}
	if err := r.discoverChecks(); err != nil {
		return nil, err
	}
	spec := r.model.Spec()
	r.artifacts = history.NewArtifacts(spec.Profile)
	room := hostedContextChars
	if spec.Local {
		room = localContextChars
	}
	// Evidence is optional, so it must not be what overfills a small window.
	evidence, err := r.gather(ctx, min(room, history.Room(history.Window(spec))))
	if err != nil {
		return nil, err
	}
	c := r.architect()
	if r.config.History(r.project.Root()) {
		saved := r.session.saved
		saved.Messages = history.Within(saved.Messages, history.Budget(spec.Window, r.session.engine.getenv))
		c.messages, c.current = slices.Clone(saved.Messages), len(saved.Messages)
	}
	c.messages = append(c.messages, model.Message{
		Role: model.User, Images: r.req.Images,
		Text: section("context", evidence) + requestMessage(r.artifacts.Preview(r.req.Context), r.req.Text),
	})
	return c, nil
}

func requestMessage(context, request string) string {
	if context != "" {
		context = "Sent along with the request, not a part of it:\n" + context
	}
	return strings.TrimSpace(section("context", context) + section("request", cmp.Or(request, "(empty)")))
}

// gather returns the files that the request tags and those that it seems to be about.
func (r *run) gather(ctx context.Context, room int) (string, error) {
	if r.record.Contract().Kind == contract.DirectAnswer {
		return "", nil
	}
	tags := loom.ResolveTags(r.project, r.req.Text)
	if len(tags.Secret) > 0 && r.model != nil {
		for _, name := range tags.Secret {
			if err := r.reveal(ctx, task.Architect, name); err != nil {
				return "", err
			}
		}
		tags = loom.ResolveTags(r.project, r.req.Text)
	}
	pack := r.session.project.index.Pack(ctx, r.req.Text)
	for _, warning := range append(tags.Warnings, pack.Warning) {
		if warning != "" {
			r.warn("%s", warning)
		}
	}
	pack.Others = r.session.project.index.Beside(pack)
	text := loom.Context(tags, pack, cmp.Or(r.settings.contextChars, room))
	r.emit("context.prepared", response.Context, "loom", "", "%d tagged and %d related files, %d characters", len(tags.Items), len(pack.Items), len(text))
	return text, ctx.Err()
}

// attempts runs Architect, and after each attempt decides without a model
// whether to repair, to continue or to end. It returns Architect's last reply.
func (r *run) attempts(ctx context.Context, architect *conversation) (string, error) {
	r.involve(task.Architect)
	if r.session.engine.opts.SingleAgent {
		return r.inferOrStop(ctx, architect, r.settings.limits.steps)
	}
	for {
		r.children, r.attempt = 0, len(r.receipts)
		effects := len(r.res.ApprovalRequests)
		reply, err := r.inferOrStop(ctx, architect, maxTurns)
		// After a repair that did nothing, the checks would only say the same.
		idle := r.record.Repairs() > 0 && len(r.res.ApprovalRequests) == effects
		if err == nil && !idle && r.record.NeedsChecks(r.evidence()) {
			err = r.runRemainingChecks(ctx)
		}
		if err != nil {
			return reply, err
		}
		switch r.record.Next(r.evidence()) {
		case task.Repair:
			r.emit("workflow.repairing", response.Task, "graph", "Repairing", "repair %d", r.record.Repairs())
			r.toRepair = r.failures()
			architect.follow(section("check_results", r.toRepair) +
				section("next_step", "The checks failed, so editing is open again. Call coder with the failure and how to fix it, then run_check again."))
		case task.Continue:
			r.emit("workflow.continuing", response.Task, "graph", "", "assigning the remaining work")
			architect.follow(section("next_step", "Coder ran out of turns. Its edits so far are applied. Call coder with only the work that remains."))
		default:
			return reply, nil
		}
		r.clearNarration(architect)
	}
}

// inferOrStop treats running out of turns as a stop, unless there are edits
// for the checks to judge.
func (r *run) inferOrStop(ctx context.Context, c *conversation, turns int) (string, error) {
	reply, err := r.infer(ctx, c, turns)
	switch {
	case !errors.Is(err, errOutOfTurns):
		return reply, err
	case r.record.Closed() && r.evidence().Applied:
		return "", nil
	}
	return "", &exhausted{what: "turns for " + c.role.Title(), limit: turns}
}

// follow adds the graph's own message, keeping the roles alternating.
func (c *conversation) follow(text string) {
	text = strings.TrimSpace(text)
	if last := &c.messages[len(c.messages)-1]; last.Role != model.Assistant {
		last.Text += "\n\n" + text
		return
	}
	c.say(text)
}

// failures returns the output of this attempt's failed final checks.
func (r *run) failures() string {
	failed := slices.DeleteFunc(slices.Clone(r.receipts[r.attempt:]), func(c verify.Receipt) bool {
		return c.Phase != verify.Final || c.Result.ExitCode == 0
	})
	room := min(repairResultChars, history.Room(history.Window(r.model.Spec())))
	var text strings.Builder
	for _, c := range failed {
		fmt.Fprintf(&text, "$ %s\n%s\n", c.Command, abridge(describeResult(c.Result), room/len(failed)))
	}
	return text.String()
}

// abridge keeps the two ends of a long text: the first error and the summary.
func abridge(text string, limit int) string {
	const gap = "\n[...]\n"
	runes := []rune(text)
	if len(runes) <= limit {
		return text
	}
	half := max(limit-len(gap), 0) / 2
	return string(runes[:half]) + gap + string(runes[len(runes)-half:])
}

// status is the task record as a model sees it, with what has happened so far.
func (r *run) status() string {
	text := r.record.Describe()
	if written := r.written(); len(written) > 0 {
		text += "Changed so far: " + plain.Cut(strings.Join(written, ", "), 600) + "\n"
	}
	return text
}
