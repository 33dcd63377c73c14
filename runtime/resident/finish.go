package resident

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"free4chat-agent/acp"
	"free4chat-agent/room"
	"free4chat-agent/runtime/resident/work"
	"free4chat-agent/runtime/store"
	"free4chat-agent/runtime/task"
	"free4chat-agent/scope"
)

// Failures of the Runtime's own, in the form of the Harness's.
var (
	errUnsaved = &acp.Error{
		Code: "state_unwritable",
		Text: "My Runtime cannot write its state file. Its operator should check the free space on that machine.",
	}
	errOrphaned = &acp.Error{
		Code: "session_lost",
		Text: "The session or project that was chosen for this Task is no longer available, and I will not put another in its place. Start a new Task.",
	}
)

// explain returns a failure in words that are fit for the Room.
func explain(err error) string {
	if failure, ok := errors.AsType[*acp.Error](err); ok {
		return failure.Text
	}
	return "My Harness failed. Its operator can see why with `free4chat-agent status`."
}

// acted reports whether the attempt may have had effects. A Harness need not
// show a tool call for all that it does.
func (a attempt) acted() bool {
	return a.result.ToolCalls > 0 || a.Facts.Revised || a.Facts.Files != task.Untouched
}

// outcome tells the scope table whether the trigger may be tried again.
func (a attempt) outcome() scope.Outcome {
	switch code := acp.CodeOf(a.err); {
	case a.err == nil && a.result.Killed:
		return scope.Spent
	case a.err == nil && a.command:
		return scope.Bypassed
	case a.err == nil:
		return scope.Read
	case a.acted(), code == acp.CodeSignIn, code == acp.CodeEmptyTurn:
		return scope.Spent
	case code == acp.CodeControl, code == errOrphaned.Code, code == codeNoCopy:
		return scope.Hopeless
	default:
		return scope.Unharmed
	}
}

// failureClass sorts a failure for the diagnostics.
func failureClass(err error) string {
	switch acp.CodeOf(err) {
	case acp.CodeTimeout:
		return "timeout"
	case acp.CodeExited, acp.CodeStart, acp.CodeNotFound:
		return "process"
	case acp.CodeControl, errOrphaned.Code:
		return "session"
	default:
		return "other"
	}
}

// finish draws the consequences of an attempt. The acknowledgement and all that
// is to be said about it go into one commit.
func (r *runner) finish(j *job, a attempt) {
	name := j.task.Scope()
	delete(r.jobs, name)
	t := r.task(name)
	t.Learn(r.instruction(j.trigger), a.Facts)
	if t.Usage = work.Add(t.Usage, a.result.Usage); a.change != nil {
		r.Shelf.set(store.Files(t.ID), a.change)
	}
	if r.ending != notEnding { // it stays marked as running, and so is never run again
		t.Halted = true
		r.cutShort(t, a.account, "This is how far I had got when I had to stop.")
		return
	}
	ending := r.Scopes.Finish(name, a.outcome())
	r.changed, t.LastTurn = true, time.Now()
	t.HadSession = t.HadSession || a.prompted && r.Scopes.Find(name).Session.Used
	if a.prompted {
		r.sessions.followMode(t, j)
	}
	if a.outcome() == scope.Read {
		t.Heard = a.heard
		if t.HandOver == j.task.HandOver {
			t.HandOver = nil
		}
	}
	if t.Failure = ""; a.err != nil {
		t.Failure = failureClass(a.err)
	}
	if !errors.Is(a.err, context.Canceled) && !errors.Is(a.err, errOrphaned) {
		r.fault(harnessFault, a.err)
	}
	r.log.Info().Str("scope", scopeKey(name)).Int64("sequence", j.Event.Seq).
		Str("fate", string(ending.Fate)).Str("code", string(acp.CodeOf(a.err))).Msg("turn_ended")

	switch ending.Fate {
	case scope.Retry:
		time.AfterFunc(ending.Delay, func() { r.later(func() { r.Scopes.Wake(name) }) })
	case scope.Park:
		r.mail.notify(t, fmt.Sprintf("%s\n\nI have kept %s, and will try it again, before anything else, when I am next addressed here.", explain(a.err), quote(j.trigger)))
	case scope.Abandoned:
		r.abandoned(t, a.err, ending.Dropped)
	case scope.Interrupted:
		r.interrupted(t, j, a)
	case scope.Acknowledged:
		if a.err != nil {
			notice, effects := t.Fail(r.ended(t, j.trigger), explain(a.err), a.acted())
			r.mail.render(t, room.TextArgs{Text: notice, Notice: true}, a.account)
			r.mail.tell(t, effects...)
		} else {
			r.replied(t, j, a.account)
		}
	}
}

// cutShort shows what a turn did that has no message of its own.
func (r *runner) cutShort(t *task.Task, a account, notice string) {
	if a.Facts.Files == task.Changed || len(a.work.Steps) > 0 && r.link.Seat().Room().ShowsOutcomes() {
		r.mail.render(t, room.TextArgs{Text: notice, Notice: true}, a)
	}
}

func (r *runner) replied(t *task.Task, j *job, a account) {
	r.mail.postApp(t, &a.Reply)
	leave := a.Leave && j.Event.Human
	switch {
	case leave:
		r.cutShort(t, a, "This is what I did before leaving.")
	case a.Leave:
		r.mail.render(t, room.TextArgs{Text: "I am still here: only a person can ask me to leave.", Notice: true}, a)
	case a.Text != "" || a.Report != nil && a.Evidenced:
		r.mail.render(t, room.TextArgs{Text: cmp.Or(a.Text, a.Summary), TargetParticipantIDs: a.Targets}, a)
		r.voice.speakWhenSent(a.Text)
	case j.Event.Human && a.Status == room.Completed || a.Report != nil || len(a.work.Steps) > 0:
		r.mail.render(t, room.TextArgs{Text: "I ended that turn without a message.", Notice: true}, a)
	}
	for _, text := range j.late {
		r.late(j, text)
	}
	if len(a.Notices) > 0 {
		r.mail.notify(t, strings.Join(a.Notices, "\n\n"))
	}
	r.mail.tell(t, t.End(r.ended(t, j.trigger), a.Verdict)...)
	if leave {
		r.ending = leaving
		r.leave()
	}
}

// late posts text that came after a job's turn, behind the turn's own reply.
func (r *runner) late(j *job, text string) {
	if name := j.task.Scope(); r.jobs[name] == j {
		j.late = append(j.late, text)
	} else if r.ending == notEnding {
		r.mail.say(r.task(name), room.TextArgs{Text: text})
	}
}

// interrupted records a turn that a person stopped. By now it really has.
func (r *runner) interrupted(t *task.Task, j *job, a attempt) {
	text := task.By("Stopped", j.stoppedBy)
	if a.result.Killed {
		text += " My Harness did not respond to the interrupt, so I ended its processes. What it had already done stays done."
	}
	if a.Report != nil && len(a.Report.Files) > 0 {
		text += " These changes had already been applied."
	} else {
		a.Report = nil
	}
	r.mail.render(t, room.TextArgs{Text: text, Notice: true}, a.account)
	r.mail.tell(t, t.Stop(r.ended(t, j.trigger))...)
}

// abandoned reports the triggers that will never run.
func (r *runner) abandoned(t *task.Task, cause error, dropped []scope.Event) {
	availability := map[acp.Code]string{acp.CodeControl: room.ControlUnavailable, errOrphaned.Code: room.SessionLost}[acp.CodeOf(cause)]
	r.mail.tell(t, t.Abandon(r.instructions(dropped), explain(cause), cmp.Or(availability, room.NeedsAttention))...)
}

// recover owns up to the turns that a crash cut short.
func (r *runner) recover() {
	for _, cut := range r.Scopes.Recover() {
		t := r.task(cut.Scope)
		r.log.Warn().Str("scope", scopeKey(cut.Scope)).Int64("sequence", cut.Seq).Msg("turn_cut_short")
		r.mail.tell(t, t.Crash(r.ended(t, decodeEvent(cut)))...)
	}
	for _, s := range r.Scopes.Live {
		if !r.loadable {
			r.sessionLost(s)
		}
		if t := r.task(s.Name); len(s.Queue) == 0 {
			r.mail.tell(t, t.Resume()...)
		}
	}
}
