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
	"free4chat-agent/runtime/resident/reply"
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

// outcome tells the scope table whether the trigger may be tried again.
func (a attempt) outcome() scope.Outcome {
	switch code := acp.CodeOf(a.err); {
	case a.err == nil && a.result.Killed:
		return scope.Spent
	case a.err == nil && a.command:
		return scope.Bypassed
	case a.err == nil:
		return scope.Read
	case a.result.ToolCalls > 0, code == acp.CodeSignIn, code == acp.CodeEmptyTurn:
		return scope.Spent
	case code == acp.CodeControl, code == errOrphaned.Code:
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
	if r.ending != notEnding {
		return // it stays marked as running, and so is never run again
	}
	t, ending := r.task(name), r.Scopes.Finish(name, a.outcome())
	r.changed, t.LastTurn = true, time.Now()
	t.HadSession = t.HadSession || a.prompted && r.Scopes.Find(name).Session.Used
	if a.prompted {
		r.sessions.followMode(t, j)
	}
	if a.outcome() == scope.Read {
		t.Heard = a.heard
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
			r.mail.tell(t, t.Fail(r.ended(t, j.trigger), explain(a.err), a.result.ToolCalls > 0)...)
		} else {
			r.replied(t, j, a)
		}
	}
}

func (r *runner) replied(t *task.Task, j *job, a attempt) {
	said := reply.Read(a.result, r.secrets)
	app := r.mail.postApp(t, &said)
	leave := said.Leave && j.Event.Human
	switch {
	case leave:
	case said.Leave:
		r.mail.notify(t, "I am still here: only a person can ask me to leave.")
	case said.Text != "" || said.Report != nil:
		r.mail.say(t, room.TextArgs{Text: cmp.Or(said.Text, said.Summary), TargetParticipantIDs: said.Targets, Report: said.Report})
		r.voice.speakWhenSent(said.Text)
	case j.Event.Human && said.Status == room.Completed:
		r.mail.notify(t, "I ended that turn without a message.")
	}
	r.mail.attachPatch(t, said.Patch)
	if len(said.Notices) > 0 {
		r.mail.notify(t, strings.Join(said.Notices, "\n\n"))
	}
	if !app || said.Status != room.Completed {
		r.mail.tell(t, t.End(r.ended(t, j.trigger), task.Verdict{Status: said.Status, Summary: said.Summary, Evidenced: said.Report != nil})...)
	}
	if leave {
		r.ending = leaving
		r.leave()
	}
}

// interrupted reports a turn that a person stopped. By now it really has.
func (r *runner) interrupted(t *task.Task, j *job, a attempt) {
	notice := room.TextArgs{Notice: true}
	said := reply.Read(a.result, r.secrets)
	switch report := said.Report; {
	case a.result.Killed:
		notice.Text = "Stopped. My Harness did not respond to the interrupt, so I ended its processes. What it had already done stays done."
	case report != nil && len(report.Files) > 0:
		notice.Text, notice.Report = "Stopped. These changes had already been applied.", report
	case t.ID == "":
		notice.Text = "Stopped."
	}
	if notice.Text != "" {
		r.mail.say(t, notice)
	}
	r.mail.attachPatch(t, said.Patch)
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
	if !r.loadable {
		for _, s := range r.Scopes.Live {
			r.sessionLost(s)
		}
	}
}
