package graph

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"free4chat-agent/harness/approval"
	"free4chat-agent/harness/graph/response"
	"free4chat-agent/harness/graph/task"
	"free4chat-agent/harness/history"
	"free4chat-agent/harness/loom"
	"free4chat-agent/harness/loop"
	"free4chat-agent/harness/model"
	"free4chat-agent/internal/project/checks"
)

const (
	maxContinuations = 2
	// saveEvery is how much of a run's conversation a crash may cost, besides its last step.
	saveEvery = time.Second
)

// workflow takes one request from Architect's first call to its facts. Whatever
// follows one of Architect's replies is decided without a model.
type workflow struct {
	*team
	repairs, continuations int
	checkedLate            bool // a check ran after the last reply
	repairedAt             int  // how many checkpoints the run had when failures were last given back
}

// task runs a request through the graph.
func (r *run) task(ctx context.Context) *response.Response {
	ctx, cancel := context.WithTimeoutCause(ctx, r.settings.runTime, outOfTime(r.settings.runTime))
	defer cancel()
	r.log.emit("run.started", response.Task, task.Graph, "Preparing", "in mode %s", r.gate.broker.Mode)
	r.gate.broker.TakesReason = true
	r.log.res.TaskRecord.Objective = r.req.Text

	err := r.prepare(ctx)
	if err == nil {
		err = r.connect(ctx)
	}
	if model.KindOf(err) == model.NoModel && ctx.Err() == nil {
		r.gather(ctx, r.project.Project) // scaffold mode goes as far as it can without a model
		return r.remember(r.log.respond(response.Ready, "There is no model, so nothing was done.\n\n"+err.Error()))
	}
	var w workflow
	if err == nil {
		w.team, err = newTeam(ctx, r)
	}
	if err != nil {
		return r.remember(r.log.respond(r.explain(ctx, err)))
	}
	reply, err := w.converse(ctx)
	return r.remember(w.conclude(ctx, reply, err))
}

// converse runs Architect until nothing is left to give back to it, and returns
// its last reply.
func (w *workflow) converse(ctx context.Context) (reply string, err error) {
	say, err := w.opening(ctx)
	if err != nil {
		return "", err
	}
	c := w.session.conversation
	if !w.config.History(w.project.Root()) {
		c = loop.Resume(w.session.id, "", nil)
	} else if share := history.Budget(history.Window(w.model.Spec()), w.session.engine.getenv); c.Tokens() > share {
		c.Replace(history.Compact(c.Messages(), share))
		say = slices.Insert(say, 0, history.Note("recap", section("recap", w.planner.recap())))
	}
	architect := w.architect()
	if c == w.session.conversation {
		architect.acting = w.saver()
	}
	for {
		if reply, err = architect.work(ctx, c, say...); cmp.Or(err, w.budget.halted) != nil {
			return reply, cmp.Or(err, w.budget.halted)
		}
		next, err := w.next(ctx)
		if refusal, ok := errors.AsType[*approval.Refusal](err); ok && refusal.Outcome == approval.Denied {
			next, err = nextStep("%s", rejected(refusal)), nil
		}
		if next == "" || err != nil {
			return reply, err
		}
		say = []model.Message{{Role: model.User, Text: next}}
	}
}

// saver returns a function that saves the conversation for the next process, in
// case this one is killed: the first time, after each change, and now and then.
func (w *workflow) saver() func() {
	s, last, checkpoints := w.session, time.Time{}, 0
	return func() {
		if time.Since(last) >= saveEvery || len(w.changes.made) > checkpoints {
			s.saved.Title = cmp.Or(s.saved.Title, history.Title(s.secrets.String(w.req.Text)))
			s.state.Meanwhile = "The last run was cut off. It may have done more than you see here, so look at the files."
			_ = s.save() // the save at the run's end reports a failure
			s.state.Meanwhile, last, checkpoints = "", time.Now(), len(w.changes.made)
		}
	}
}

// opening returns the messages that put the request to Architect.
func (w *workflow) opening(ctx context.Context) ([]model.Message, error) {
	var withheld string
	for _, name := range loom.ResolveTags(w.reader.view(), w.req.Text).Secret {
		err := w.reader.reveal(ctx, task.Architect, name)
		if refusal, ok := errors.AsType[*approval.Refusal](err); ok && refusal.Outcome == approval.Denied {
			withheld = paragraphs(withheld, rejected(refusal))
		} else if err != nil {
			return nil, err
		}
	}
	state := w.session.state
	evidence, tagged := w.gather(ctx, w.reader.view())
	for _, tag := range tagged {
		if w.reader.instructions.touch(tag.Path); tag.Revision != "" {
			state.Seen.set(tag.Path, tag.Revision)
		}
	}
	if evidence != "" {
		w.evidence = []model.Message{{Role: model.User, Label: history.Evidence, Text: section("context", evidence)}}
	}
	var attached string
	if w.req.Context != "" {
		attached = "Sent along with the request, not a part of it:\n" + state.Artifacts.Preview(w.req.Context, charsIn(w.req.Context, w.sizes().room))
	}
	var author string
	if w.req.Room != nil && w.req.Room.Author != "" {
		author = fmt.Sprintf("From %q, in the Room (a chat that a team shares with you):", w.req.Room.Author)
	}
	text := paragraphs(section("meanwhile", paragraphs(state.Meanwhile, withheld)), section("context", attached), author, section("request", cmp.Or(w.req.Text, "(empty)")))
	state.Meanwhile = ""
	return append(w.evidence, model.Message{Role: model.User, Label: history.Brief, Images: w.req.Images, Text: text}), nil
}

// next sees to the checks once Architect has replied, and returns what to tell
// it if the task is not over.
func (w *workflow) next(ctx context.Context) (string, error) {
	w.checkedLate = false
	f, files := w.facts(ctx)
	if f.Unfinished != "" && w.unfinished.code == task.TurnLimit && w.continuations < maxContinuations {
		w.continuations++
		w.log.emit("workflow.continuing", response.Task, task.Graph, "", "assigning the remaining work")
		return nextStep("Coder ran out of turns. Its edits so far are applied. See to the work that remains."), nil
	}
	if !f.Changed || !f.Present || !f.NeedsTest || f.Unfinished != "" || w.req.reviewed() {
		return "", nil
	}
	commands := len(w.log.res.RunReport.Commands)
	err := w.verifier.complete(ctx, files)
	if w.checkedLate = len(w.log.res.RunReport.Commands) > commands; err != nil {
		return "", err
	}
	f.Checks, f.Before = w.verifier.verdict(ctx, files, true), w.verifier.before
	failing := f.Failing()
	mendable := slices.ContainsFunc(failing, func(o checks.Outcome) bool { return o.Code != checks.CheckTimedOut })
	// After a repair that changed nothing, the model has said its piece.
	if !mendable || w.repairs == task.MaxRepairs || w.repairs > 0 && w.repairedAt == len(w.changes.made) {
		return "", w.verifier.compare(ctx, failing)
	}
	w.repairs, w.repairedAt = w.repairs+1, len(w.changes.made)
	w.log.emit("workflow.repairing", response.Task, task.Graph, "Repairing", "repair %d", w.repairs)
	w.briefing = w.verifier.failures(f, w.sizes().result)
	advice := "The checks fail on the files as they are now. Mend what your change broke or left undone, and never weaken a test. Then reply with a whole account of the task: it replaces your last reply."
	if w.small() {
		advice = "The checks failed. Call coder with the failure and how to fix it, then run_check again."
	}
	return paragraphs(w.briefing, nextStep("%s", advice)), nil
}

// facts reads the run against the files as they are now, all but the checks. It
// also returns the files that the checks must cover: a change to prose does not
// excuse an earlier one to code.
func (w *workflow) facts(ctx context.Context) (task.Facts, []string) {
	review := w.project.Review(ctx, w.changes.made)
	f := task.Facts{
		Changed: len(review.Files) > 0, Present: review.Present, Repairs: w.repairs, CheckedLate: w.checkedLate,
		Meant:   w.changes.meant || w.record.Planned() || w.req.ExpectChange,
		Refused: w.gate.refused, Unanswered: w.record.Unanswered(), Uncertain: w.changes.uncertain,
	}
	if w.unfinished.checkpoints == len(w.changes.made) {
		f.Unfinished = w.unfinished.summary
	}
	if !f.Changed {
		return f, nil
	}
	files := touched(w.changes.made, w.changes.standing())
	f.NeedsTest = task.NeedsTest(files)
	return f, files
}

// conclude turns the end of a task into its response.
func (w *workflow) conclude(ctx context.Context, reply string, err error) *response.Response {
	res, after := &w.log.res, context.WithoutCancel(ctx)
	f, files := w.facts(after)
	f.Checks, f.Checked, f.Before = w.verifier.verdict(after, files, f.Changed && f.NeedsTest), len(w.verifier.latest) > 0, w.verifier.before
	if f.Deferred = errors.Is(err, errDeferred); f.Deferred {
		reply = "I have stopped, and left the checks to you."
	} else if err != nil {
		f.Stop, res.RunReport.Cause = w.explain(ctx, err)
	}
	f.Deferred = f.Deferred || f.Changed && w.req.reviewed()
	status := f.Status()
	res.Note, res.Verification, res.CompletionValidation = f.Note(), f.Verification(), f.Completion()
	res.TaskRecord, res.ProposalDiff = w.record.TaskRecord, joinProposals(w.changes.proposals)
	res.RunReport.Repairs, res.RunReport.ToolCalls = w.repairs, w.budget.toolCalls.Used
	res.TaskRecord.Checks = nil
	for _, o := range f.Checks.Checks {
		res.TaskRecord.Checks = append(res.TaskRecord.Checks, o.ID)
	}
	switch {
	case f.Changed || f.Meant:
		res.RunContract.Kind, res.RunContract.DocsOnly = "workspace-change", f.Changed && !f.NeedsTest
	case f.Checked:
		res.RunContract.Kind = "workspace-verification"
	}
	if f.Changed || f.Uncertain && len(w.changes.made) > 0 {
		change := w.change()
		if f.Uncertain {
			change = w.changes.made // one in doubt does not stand, and must be shown
		}
		show(res, w.project.Review(after, change))
	}
	if status == response.Completed && w.record.Planned() {
		w.planner.showPlan(true)
	}
	return w.log.respond(status, paragraphs(res.RunReport.Cause, reply))
}
