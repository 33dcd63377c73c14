package resident

import (
	"context"
	"crypto/rand"
	"strings"

	"free4chat-agent/acp"
	"free4chat-agent/room"
	"free4chat-agent/runtime/hosted"
	"free4chat-agent/runtime/resident/lanes"
	"free4chat-agent/runtime/resident/link"
	"free4chat-agent/runtime/resident/prompt"
	"free4chat-agent/runtime/task"
	"free4chat-agent/scope"
)

// runner runs turns, and draws their consequences.
type runner struct {
	*core
	sessions *sessions
	copies   *copies
	host     *host
	voice    *voice
	leave    func() // begins the resident's leaving
}

// job is one attempt at a turn.
type job struct {
	// These never change.
	scope.Turn
	trigger room.Event
	task    task.Task // as it was at the start
	process lanes.Key
	cancel  context.CancelFunc

	// The loop owns these.
	witness   *witness // set once the prompt is sent
	late      []string // what the Harness said after the turn, while its files were read
	stoppedBy string   // the name of whoever interrupted it
}

// attempt is how a job went.
type attempt struct {
	prompted bool // the Harness was sent the prompt
	command  bool // which was a slash command
	heard    task.Marks
	result   acp.Result
	err      error
	account
}

// begin runs a turn on a goroutine of its own, unless the commit that marks it
// as running has failed.
func (r *runner) begin(turn scope.Turn, uncommitted error) {
	t := r.task(turn.Event.Scope)
	t.LastOutcome, t.Where = "", r.copies.where(t, room.Event{}) // an earlier run may have queued it
	r.voice.media.Hush()
	ctx, cancel := context.WithCancel(r.working.ctx)
	j := &job{Turn: turn, trigger: decodeEvent(turn.Event), task: *t, process: r.process(t.Scope(), turn.Lane), cancel: cancel}
	r.jobs[t.Scope()] = j
	r.log.Info().Str("scope", scopeKey(t.Scope())).Int64("sequence", turn.Event.Seq).Int("lane", turn.Lane).Msg("turn_started")
	r.working.Go(func() {
		defer cancel()
		a := attempt{err: errUnsaved}
		if uncommitted == nil {
			a = r.run(ctx, j)
		}
		r.later(func() { r.finish(j, a) })
	})
}

func (r *runner) run(ctx context.Context, j *job) attempt {
	if j.task.Orphaned {
		return attempt{err: errOrphaned}
	}
	at, err := r.copies.enter(ctx, j)
	if err != nil {
		return attempt{err: err}
	}
	a := r.attempt(ctx, j, at)
	r.copies.leave(at, &a, ctx.Err() != nil)
	return a
}

func (r *runner) attempt(ctx context.Context, j *job, at site) attempt {
	turn := prompt.Turn{
		Copy:       at.brief,
		InstanceID: r.config.InstanceID, TaskID: j.task.ID, Trigger: j.trigger, HandOver: j.task.HandOver,
		Omitted: j.Omitted, OmittedAfter: j.Delivered, Marker: strings.ToLower(rand.Text()[:10]),
	}
	if r.config.Harness.Launcher.Handoff {
		turn.Title = title(j.trigger)
	}
	hadSession := r.trace(ctx, j, &turn) || j.task.HadSession
	for _, e := range j.Context {
		turn.Context = append(turn.Context, decodeEvent(e))
	}
	if at.Outdated && (r.loadable || !j.Session.Used) { // but not at the cost of its conversation
		r.pool.Renew(j.process)
	}
	hold, err := r.pool.Acquire(ctx, j.process, at.Adapt)
	if err != nil {
		return attempt{err: err}
	}
	defer hold.Release()
	session, err := r.sessions.open(ctx, j, hold, at.Dir)
	if err != nil {
		return attempt{err: err}
	}

	var command, chosen bool
	var accepted uint64
	r.do(func() {
		turn.Opening = r.sessions.opened(j, session, hadSession)
		turn.Self, turn.Roster, turn.Capabilities = r.link.Seat().Participant.Author, r.roster, r.Capabilities
		turn.Self.Name, turn.Local = r.config.Name, r.host.offered()
		t := r.task(j.task.Scope())
		turn.RoomApps, turn.AppFault = r.roomApps, t.AppFault
		command, chosen = r.commandIn(j.trigger) != "" && j.trigger.Participant.CanApprove(), !t.Choice.IsZero()
		t.Acceptance = max(t.Acceptance, r.mail.tell(t, t.Begin(r.instruction(j.trigger))...))
		accepted = t.Acceptance
	})
	if err = r.mail.outbox.Wait(ctx, accepted); err == nil && chosen {
		err = r.sessions.applyChoice(ctx, j.task.Scope(), session)
	}
	if err != nil {
		return attempt{err: err}
	}
	p := acp.Prompt{Text: strings.TrimSpace(prompt.Request(j.trigger))}
	var heard task.Marks
	if !command {
		heard = r.voice.overhear(ctx, j, &turn)
		turn.Files, p.Images = files{r.core}.fetchFiles(ctx, j, turn, hold.Capabilities().Images)
		turn.Unfold()
		p.Text = turn.Text()
	}
	p.Meta = map[string]any{prompt.MetaKey: turn.Meta()}
	w := newWitness(ctx, r.core, j, at)
	defer w.close()
	if err := ctx.Err(); err != nil {
		return attempt{err: err}
	}
	result, err := r.converse(ctx, j, w, session, p, turn.Roster)
	return attempt{prompted: true, command: command, heard: heard, result: result, err: err, account: w.account(result)}
}

// trace looks up the request of a Task that a Human has brought the Agent into,
// or that it has forgotten. It reports whether the Agent has worked on it before.
func (r *runner) trace(ctx context.Context, j *job, turn *prompt.Turn) (forgotten bool) {
	if j.task.ID == "" || j.task.Step != "" {
		return false
	}
	origin, found := r.link.Search(ctx, 0, link.IsStep(j.task.ID, room.Requested))
	if !found { // then the Agent is a guest
		return false
	}
	accepts := link.IsStep(j.task.ID, room.Accepted)
	next, _ := r.link.Search(ctx, origin.Sequence, func(e room.Event) bool { return accepts(e) || e.Sequence >= j.trigger.Sequence })
	unbegun := next.Sequence >= j.trigger.Sequence // as when it was refused for want of a slot
	r.do(func() {
		t, target := r.task(j.task.Scope()), origin.Collab.TargetParticipantID
		forgotten = target == r.ParticipantID
		inherited := r.link.Seat().Room().KeepsTasks() && r.present(target) == nil && j.trigger.Participant.Kind == room.Human
		var asker room.Kind
		if origin.Participant.Kind == room.Human && (forgotten || inherited) {
			asker = room.Human
		}
		t.Trace(r.secrets.String(title(origin)), asker, unbegun)
	})
	if forgotten = forgotten && !unbegun; !forgotten {
		turn.Context = append(turn.Context, origin)
	}
	return forgotten
}

func (r *runner) converse(ctx context.Context, j *job, w *witness, session *lanes.Session, p acp.Prompt, roster []room.RosterEntry) (acp.Result, error) {
	conversation := r.copies.conversation(j, w.site, session)
	conversation.Human = hosted.HumanFor(j.trigger, roster)
	conversation.Words = func(ctx context.Context, rejection room.Event) (words string) {
		r.do(func() { words = r.wordsWith(ctx, j.task.Scope(), rejection) })
		return words
	}
	asks := r.cards.In(conversation)
	handler := acp.Handler{
		Tool: w.tool, Question: asks.Question,
		Permission: func(ctx context.Context, request acp.PermissionRequest) acp.Decision {
			return w.permission(ctx, request, asks.Permission)
		},
		Late: func(text string) { r.later(func() { r.late(j, text) }) },
	}
	if r.link.Seat().Room().ShowsProgress() {
		live := newLiveReply(r.board, r.secrets, j.task.Scope(), j.Event.Seq, w.steps)
		defer live.close()
		handler.Text, handler.Plan = live.text, live.plan
		handler.Tool = func(call acp.ToolCall) { w.tool(call); live.tool(call) }
		handler.Permission, handler.Question = outdating(live, handler.Permission), outdating(live, handler.Question)
	}
	r.later(func() { j.witness = w })
	return session.Prompt(ctx, p, handler)
}
