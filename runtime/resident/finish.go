package resident

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"free4chat-agent/acp"
	"free4chat-agent/room"
	"free4chat-agent/runtime/resident/reply"
	"free4chat-agent/scope"
)

const unknownEffects = "The effects of that turn are unknown, and I will not run it again by myself. Check the project, then tell me how to go on."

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
func (r *Resident) finish(j *job, a attempt) {
	name := j.task.scope()
	delete(r.jobs, name)
	if r.ending != notEnding {
		return // it stays marked as running, and so is never run again
	}
	t, ending := r.task(name), r.Scopes.Finish(name, a.outcome())
	r.changed, t.LastTurn = true, time.Now()
	t.HadSession = t.HadSession || a.prompted && r.Scopes.Find(name).Session.Used
	if a.prompted {
		r.followMode(t, j)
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
		r.notify(t, fmt.Sprintf("%s\n\nI have kept %s, and will try it again, before anything else, when I am next addressed here.", explain(a.err), quote(j.trigger)))
	case scope.Abandoned:
		r.abandoned(t, a.err, ending.Dropped)
	case scope.Interrupted:
		r.interrupted(t, j, a)
	case scope.Acknowledged:
		if a.err != nil {
			r.failed(t, j, a)
		} else {
			r.replied(t, j, a)
		}
	}
}

func (r *Resident) replied(t *task, j *job, a attempt) {
	said := reply.Read(a.result, r.secrets)
	app := r.postApp(t, &said)
	leave := said.Leave && j.Event.Human
	switch {
	case leave:
	case said.Leave:
		r.notify(t, "I am still here: only a person can ask me to leave.")
	case said.Text != "" || said.Report != nil:
		r.say(t, room.TextArgs{Text: cmp.Or(said.Text, said.Summary), TargetParticipantIDs: said.Targets, Report: said.Report})
		r.speakWhenSent(said.Text)
	case j.Event.Human && said.Status == room.Completed:
		r.notify(t, "I ended that turn without a message.")
	}
	r.attachPatch(t, said.Patch)
	if len(said.Notices) > 0 {
		r.notify(t, strings.Join(said.Notices, "\n\n"))
	}
	if !app || said.Status != room.Completed {
		r.settle(t, j.trigger, verdict{status: said.Status, summary: said.Summary, evidenced: said.Report != nil})
	}
	if leave {
		r.ending = leaving
		r.end(nil, leaving)
	}
}

// attachPatch posts a change that was too large for its report, if there is one.
func (r *Resident) attachPatch(t *task, patch string) {
	if patch != "" {
		r.notify(t, "The change is too large to show here. Its patch is attached as "+r.attachText(t, "changes", ".diff", "text/plain", patch)+".")
	}
}

// failed reports a turn that must not be tried again.
func (r *Resident) failed(t *task, j *job, a attempt) {
	v := verdict{status: room.Failed, summary: explain(a.err)}
	text := v.summary
	if a.result.ToolCalls > 0 {
		text = fmt.Sprintf("%s\n\nThat interrupted my work on %s. %s", text, quote(j.trigger), unknownEffects)
		v.summary, v.interrupted = "Interrupted, with unknown effects. "+v.summary, true
		t.LastOutcome = room.OutcomeInterrupted
	}
	r.notify(t, text)
	r.settle(t, j.trigger, v)
}

// interrupted reports a turn that a person stopped. By now it really has.
func (r *Resident) interrupted(t *task, j *job, a attempt) {
	t.LastOutcome = room.OutcomeInterrupted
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
		r.say(t, notice)
	}
	r.attachPatch(t, said.Patch)
	r.settle(t, j.trigger, verdict{status: room.Failed, summary: "Interrupted.", interrupted: true})
}

// abandoned reports the triggers that will never run.
func (r *Resident) abandoned(t *task, cause error, dropped []scope.Event) {
	switch acp.CodeOf(cause) {
	case acp.CodeControl:
		t.Availability = room.ControlUnavailable
	case errOrphaned.Code:
		t.Availability, t.Orphaned = room.SessionLost, true
	default:
		t.Availability = room.NeedsAttention
	}
	var quotes []string
	for _, e := range dropped {
		quotes = append(quotes, quote(decodeEvent(e)))
	}
	r.notify(t, fmt.Sprintf("%s\n\nI have given up on %s.", explain(cause), strings.Join(quotes, ", ")))
	deciding := slices.ContainsFunc(dropped, func(e scope.Event) bool { return r.decides(t, decodeEvent(e)) })
	if t.Asker != "" && (t.open() || deciding && t.Step != room.Failed) {
		r.conclude(t, verdict{status: room.Failed, summary: explain(cause)})
	}
}
