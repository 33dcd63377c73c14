package resident

import (
	"context"
	"crypto/rand"
	"fmt"
	"strings"

	"free4chat-agent/acp"
	"free4chat-agent/room"
	"free4chat-agent/runtime/projection"
	"free4chat-agent/runtime/resident/lanes"
	"free4chat-agent/runtime/resident/prompt"
	"free4chat-agent/runtime/resident/reply"
	"free4chat-agent/scope"
)

// job is one attempt at a turn.
type job struct {
	// These never change.
	scope.Turn
	trigger room.Event
	task    task // as it was at the start
	cancel  context.CancelFunc

	// The loop owns these.
	prompting bool
	waiting   bool // for a person
}

// attempt is how a job went.
type attempt struct {
	prompted bool // the Harness was sent the prompt
	command  bool // which was a slash command
	heard    marks
	result   acp.Result
	err      error
}

// begin runs a turn on a goroutine of its own, unless the commit that marks it
// as running has failed.
func (r *Resident) begin(turn scope.Turn, uncommitted error) {
	t := r.task(turn.Event.Scope)
	t.LastOutcome = ""
	r.media.Hush()
	ctx, cancel := context.WithCancel(r.working.ctx)
	j := &job{Turn: turn, trigger: decodeEvent(turn.Event), task: *t, cancel: cancel}
	r.jobs[t.scope()] = j
	r.log.Info().Str("scope", scopeKey(t.scope())).Int64("sequence", turn.Event.Seq).Int("lane", turn.Lane).Msg("turn_started")
	r.working.Go(func() {
		defer cancel()
		a := attempt{err: errUnsaved}
		if uncommitted == nil {
			a = r.run(ctx, j)
		}
		r.later(func() { r.finish(j, a) })
	})
}

func (r *Resident) run(ctx context.Context, j *job) attempt {
	turn := prompt.Turn{
		InstanceID: r.config.InstanceID, TaskID: j.task.ID, Trigger: j.trigger,
		Omitted: j.Omitted, OmittedAfter: j.Delivered, Marker: strings.ToLower(rand.Text()[:10]),
	}
	if r.config.Harness.Launcher.Handoff {
		turn.Title = title(j.trigger)
	}
	hadSession := r.trace(ctx, j, &turn) || j.task.HadSession
	for _, e := range j.Context {
		turn.Context = append(turn.Context, decodeEvent(e))
	}
	if j.task.Orphaned {
		return attempt{err: errOrphaned}
	}
	hold, err := r.pool.Acquire(ctx, j.Lane)
	if err != nil {
		return attempt{err: err}
	}
	defer hold.Release()
	session, err := r.openSession(ctx, j, hold)
	if err != nil {
		return attempt{err: err}
	}

	var command, chosen bool
	var accepted uint64
	r.do(func() {
		turn.Opening = r.opened(j, session, hadSession)
		turn.Self, turn.Roster, turn.Capabilities = r.link.Seat().Participant.Author, r.roster, r.Capabilities
		turn.Self.Name, turn.Local = r.config.Name, r.offered()
		t := r.task(j.task.scope())
		turn.RoomApps, turn.AppFault = r.roomApps, t.AppFault
		command, chosen, accepted = r.isCommand(j), !t.Choice.IsZero(), r.accept(t, j.trigger)
	})
	if err = r.outbox.Wait(ctx, accepted); err == nil && chosen {
		err = r.applyChoice(ctx, j.task.scope(), session)
	}
	if err != nil {
		return attempt{err: err}
	}
	p := acp.Prompt{Text: strings.TrimSpace(prompt.Request(j.trigger))}
	var heard marks
	if !command {
		heard = r.overhear(ctx, j, &turn)
		turn.Files, p.Images = r.fetchFiles(ctx, j, turn, hold.Capabilities().Images)
		turn.Unfold()
		p.Text = turn.Text()
	}
	p.Meta = map[string]any{prompt.MetaKey: turn.Meta()}
	if err := ctx.Err(); err != nil {
		return attempt{err: err}
	}
	result, err := r.converse(ctx, j, session, p, turn.Roster)
	return attempt{prompted: true, command: command, heard: heard, result: result, err: err}
}

// isCommand reports whether a job's request goes to the Harness as it is.
func (r *Resident) isCommand(j *job) bool {
	command, from := r.commandIn(j.trigger), j.trigger.Participant
	if command != "" && from.Kind == room.Human && !from.CanApprove() && j.Failures == 0 {
		r.notify(&j.task, fmt.Sprintf("Only an approver can run %s, so I am passing it on as an ordinary message.", reply.Code(command)))
	}
	return command != "" && from.CanApprove()
}

// trace looks up the request of a Task that a Human has brought the Agent into,
// or that it has forgotten. It reports whether the Task was the Agent's own.
func (r *Resident) trace(ctx context.Context, j *job, turn *prompt.Turn) (forgotten bool) {
	if j.task.ID == "" || j.task.Step != "" {
		return false
	}
	origin, found := r.link.Origin(ctx, j.task.ID)
	if !found { // then the Agent is a guest
		return false
	}
	r.do(func() {
		t, target := r.task(j.task.scope()), origin.Collab.TargetParticipantID
		forgotten = target == r.ParticipantID
		inherited := r.has(room.ExtTasks) && r.present(target) == nil && j.trigger.Participant.Kind == room.Human
		if t.Title = r.secrets.String(title(origin)); origin.Participant.Kind == room.Human && (forgotten || inherited) {
			t.Asker = room.Human
		}
		r.setStep(t, room.Declined) // whatever it was, nothing is owed on it yet
	})
	if !forgotten {
		turn.Context = append(turn.Context, origin)
	}
	return forgotten
}

func (r *Resident) converse(ctx context.Context, j *job, session *lanes.Session, p acp.Prompt, roster []room.RosterEntry) (acp.Result, error) {
	project := r.projectOf(j.task.Choice)
	asks := r.cards.Turn(projection.Turn{
		TaskID: j.task.ID, Project: project, Human: humanFor(j.trigger, roster),
		Notify:  func(text string) { r.later(func() { r.notify(r.task(j.task.scope()), text) }) },
		Waiting: func(open bool) { r.later(func() { j.waiting = open }) },
		Words: func(ctx context.Context, rejection room.Event) (words string) {
			r.do(func() { words = r.wordsWith(ctx, j.task.scope(), rejection) })
			return words
		},
	})
	handler := acp.Handler{Permission: asks.Permission, Question: asks.Question}
	if r.has(room.ExtProgress) {
		live := newLiveReply(r.board, r.secrets, j.task.scope(), j.Event.Seq, project)
		defer live.close()
		handler.Text, handler.Tool, handler.Plan = live.text, live.tool, live.plan
	}
	r.later(func() { j.prompting = true })
	return session.Prompt(ctx, p, handler)
}

// humanFor returns whom a hosted Room's questions go to.
func humanFor(trigger room.Event, roster []room.RosterEntry) (id string) {
	for _, p := range roster {
		if p.Kind == room.Human && (id == "" || p.ID == trigger.Participant.ID) {
			id = p.ID
		}
	}
	if id == "" && trigger.Participant.Kind == room.Human {
		return trigger.Participant.ID
	}
	return id
}
