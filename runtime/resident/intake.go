package resident

import (
	"cmp"
	"encoding/json"
	"fmt"
	"time"

	"free4chat-agent/room"
	"free4chat-agent/runtime/resident/link"
	"free4chat-agent/runtime/resident/reply"
	"free4chat-agent/runtime/task"
	"free4chat-agent/scope"
)

const maxScopeName = 128

// intake brings what happens on the link to the loop, and decides what it is for.
type intake struct {
	*core
	sessions   *sessions
	copies     *copies
	reviews    *reviews
	handoffs   *handoffs
	host       *host
	voice      *voice
	heard      chan struct{} // closed at the first batch
	seated     *link.Seat    // at the last connection
	reconnects bool          // the next batch is the first after a gap
}

// Connected returns only after the commit, which ends the round before the
// second function's. Letters are sent from then on, and a restart can find them
// in the Room only if it knows which participant sent them.
func (in *intake) Connected(seat *link.Seat) {
	in.do(func() { in.connected(seat) })
	in.do(func() {})
}

func (in *intake) Disconnected(cause error) {
	in.do(func() {
		in.reconnects = true
		in.voice.suspend()
		in.host.dropRoutes()
		in.fault(linkFault, cause)
	})
}

func (in *intake) Frame(frame room.ServerFrame) {
	switch frame := frame.(type) {
	case *room.Batch:
		in.do(func() { in.receive(frame) })
	case *room.TaskControl:
		in.do(func() { in.control(frame) })
	case *room.SessionControl:
		in.do(func() { in.handoffs.sessionControl(frame) })
	case *room.RelayedCall:
		in.host.relay(frame)
	case *room.Signal:
		in.board.Resend()
	}
}

func (in *intake) connected(seat *link.Seat) {
	in.fault(linkFault, nil)
	in.board.Resend()
	in.reviews.board.Resend()
	if seat != in.seated && in.seated != nil {
		in.cards.Reseated()
	}
	if in.seated = seat; seat.Participant.ID == in.ParticipantID {
		return
	}
	in.log.Warn().Msg("rejoined_as_new_participant")
	in.FormerIDs = append(in.FormerIDs[max(0, len(in.FormerIDs)+1-maxFormerIDs):], in.ParticipantID)
	in.ParticipantID = seat.Participant.ID
	in.Shelf.trim(0)
	for _, t := range in.Tasks {
		t.Disown()
		in.mail.tell(t)
	}
	in.mail.notify(&in.Chat, "I lost my place in this Room and have joined again as a new participant. "+
		"If you addressed me meanwhile, please send it again. To continue an earlier Task, address me in it.")
}

func (in *intake) receive(batch *room.Batch) {
	if in.ending > leaving {
		return // the cursor stays, so that the next run gets these events
	}
	if batch.Participants != nil {
		approvers{in.core}.meet(batch.Participants, in.roster == nil)
		in.roster = batch.Participants
	}
	in.roomApps = batch.RoomApps
	// While connected, a hosted Room also reports gaps that hide nothing.
	if batch.Truncated && (in.reconnects || in.seated.Room().KeepsTasks()) {
		in.mail.notify(&in.Chat, "The Room dropped some messages before I could read them. If one of yours has had no answer, please send it again.")
	}
	in.reconnects = false
	in.voice.followGrants(in.seated, batch.MediaState)
	in.host.followRoutes(batch.ParticipantTransport)
	in.host.announce()
	for _, e := range batch.Events {
		if e.Sequence > in.Scopes.Cursor {
			in.take(e)
			in.Scopes.Advance(e.Sequence)
		}
	}
	in.Scopes.Advance(batch.Cursor)
	select {
	case <-in.heard:
	default:
		close(in.heard)
	}
}

// take decides what one new event is for.
func (in *intake) take(e room.Event) {
	name, valid := scopeOf(e)
	approvers{in.core}.vet(name, &e)
	switch {
	case in.cards.Consume(e), e.Permission != nil, e.Question != nil, in.isSelf(e.Participant.ID):
	case !valid:
		in.log.Warn().Int64("sequence", e.Sequence).Msg("event_without_scope")
	case e.Decision != nil:
		in.reviews.heard(name, e)
	case e.ActionType == room.ActionChange, in.reviews.askedAgain(name, e):
	case e.Mode != nil:
		in.sessions.changeMode(name, e)
	default:
		in.admit(name, e)
	}
}

func scopeOf(e room.Event) (name string, valid bool) {
	if name = e.ScopeID; name == "" {
		var payload struct{ ScopeID, TaskID string }
		_ = json.Unmarshal(e.ActionPayload, &payload) // a Human's action may hold anything
		name = room.Scope(cmp.Or(room.TaskID(payload.ScopeID), payload.ScopeID, payload.TaskID))
	}
	return name, len(name) <= maxScopeName && (name == scope.Room || room.TaskID(name) != "")
}

func (in *intake) admit(name string, e room.Event) {
	if t := in.findTask(name); t != nil && e.Collab != nil && e.Collab.Kind.Terminal() && (e.Addressed || t.Asker == "") {
		t.Step = e.Collab.Kind
		in.mail.tell(t)
	}
	if t := in.findTask(name); t != nil && t.Asker == room.Human && e.Collab != nil && e.Collab.Result.Outcome == room.Changed {
		in.mail.tell(t, t.Inherit()...) // from the turn that a hand-over stopped
	}
	// A secret that someone pastes must reach neither the disk nor a prompt.
	if e.Text = in.secrets.String(e.Text); e.Collab != nil {
		e.Collab.Summary, e.Collab.Details = in.secrets.String(e.Collab.Summary), in.redactDetails(e.Collab.Details)
	}
	if command, ok := in.commandAfter("@"+in.config.Name, e.Text); ok && e.Addressed {
		e.Text = command
	}
	over := in.handOverIn(&e)
	if over != nil && over.Finished() {
		in.takeOver(in.task(name), over)
		return
	}
	body, _ := json.Marshal(e) // it came from JSON
	event := scope.Event{
		Seq: e.Sequence, Scope: name, Addressed: e.Addressed, Urgent: e.ReviewOf != "",
		Human: e.Participant.Kind == room.Human, Body: body,
	}
	if why := in.objection(name, e); e.Addressed && why != "" {
		event.Addressed = false
		in.mail.refuse(name, e, why)
	}
	if event.Addressed {
		in.vacate(name, time.Now())
	}
	a := in.Scopes.Receive(event)
	in.sessions.retire(a)
	switch a.Verdict {
	case scope.Queued:
		if in.queued(in.task(name), e); over != nil {
			in.takeOver(in.task(name), over)
		}
	case scope.QueueFull:
		in.mail.refuse(name, e, fmt.Sprintf("I already have %d messages to work through here. Send it again when I have caught up.", scope.MaxQueue))
	case scope.NoSlot:
		in.mail.refuse(name, e, fmt.Sprintf("I already have %d unfinished Tasks. Send it again when one has ended.", scope.MaxLive))
	case scope.NoNewScope:
		in.mail.refuse(name, e, fmt.Sprintf("Agents have brought me into %d Tasks with no word from a person, so I have paused. I take no new one from an Agent until a person writes in the Room.", in.Scopes.AgentScopes))
	case scope.PauseBegins:
		in.mail.refuse(name, e, fmt.Sprintf("Agents have set me going %d times in a row here, so I have paused. I take no more from Agents until a person writes here.", in.Scopes.Config.MaxAgentTurns))
	case scope.StillPaused, scope.Kept, scope.Duplicate:
	}
}

// objection says why the resident will not take on e in any scope, if that is so.
func (in *intake) objection(name string, e room.Event) string {
	switch {
	case in.ending != notEnding:
		return "I am leaving the Room."
	case in.mail.backlog() >= maxBacklog:
		return "I had too many messages of my own waiting for the Room to take them. Please send it again."
	case in.commandIn(e) != "" && !e.Participant.CanApprove():
		return "Only the Room's owner or an approver can run a slash command. Anyone can read the diff and the trace in a reply's report."
	case in.copies.tooTrusting(name, e):
		return "My Harness acts without asking and has no sandbox, so I take work only from the Room's owner and approvers. My operator can lift that with `--trust-collaborators`."
	}
	return ""
}

func (in *intake) queued(t *task.Task, e room.Event) {
	in.changed = true
	t.Queue(in.instruction(e))
	in.sessions.restore(t)
	switch {
	case isRequest(e):
		if t.Request(title(e), e.Participant.Kind); t.Asker == room.Human {
			choice, err := in.handoffs.choices.Claim(time.Now(), e, in.roster)
			if t.Orphaned = err != nil; !choice.IsZero() {
				t.Choice = choice
			}
		}
		in.giveMode(t)
	case e.Collab != nil:
		t.Step = e.Collab.Kind
	}
	t.Where = in.copies.where(t, e)
	in.mail.tell(t)
}

// giveMode starts a Task in the Agent's mode, unless it has one of its own.
func (in *intake) giveMode(t *task.Task) {
	if in.ModeForTasks && !t.HadSession {
		t.Choice.Mode = cmp.Or(t.Choice.Mode, in.Chat.Choice.Mode)
	}
}

// handOverIn takes from an event what passes its Task to this Agent, or nil.
func (in *intake) handOverIn(e *room.Event) *room.HandOver {
	over := e.HandOver
	if e.HandOver = nil; over == nil || !e.Addressed || e.Participant.Kind != room.Human || room.TaskID(e.ScopeID) == "" {
		return nil
	}
	over.Request, over.Remark = in.secrets.String(over.Request), in.secrets.String(over.Remark)
	return over
}

func (in *intake) takeOver(t *task.Task, over *room.HandOver) {
	in.mail.tell(t, t.TakeOver(title(room.Event{Text: over.Request}), over)...)
	in.giveMode(t)
}

// vacate makes room for the named scope, if it needs a slot and none can be
// released, by giving up a request between Agents that has been neglected.
func (in *intake) vacate(name string, now time.Time) {
	switch t := in.neglected(name, now); {
	case t == nil:
	case t.Asker == room.Agent:
		in.mail.tell(t, t.Displace()...)
	default:
		in.Scopes.SetClosed(t.Scope(), true) // its result still gets a turn
	}
}

func isRequest(e room.Event) bool { return e.Collab != nil && e.Collab.Kind == room.Requested }

func (in *intake) control(c *room.TaskControl) {
	name, cancel := room.Scope(c.TaskRequestID), false
	by := reply.Name(in.secrets.String(c.By))
	switch c.Control {
	case room.Cancel:
		var dropped []scope.Event
		if dropped, cancel = in.Scopes.Cancel(name, c.TurnSequence); len(dropped) > 0 {
			t := in.task(name)
			in.mail.tell(t, t.Cancel(in.instructions(dropped), by, reply.Name(in.secrets.String(c.HandedTo)), len(in.Scopes.Find(name).Queue) > 0)...)
		}
	case room.Interrupt:
		cancel = in.Scopes.Interrupt(name, c.TurnSequence)
	case room.Steer:
		cancel = in.Scopes.Steer(name, c.TurnSequence, c.SteerInstructionSequence)
		in.commitSoon(in.loop)
	}
	if j := in.jobs[name]; cancel && j != nil {
		in.log.Info().Str("scope", scopeKey(name)).Int64("sequence", c.TurnSequence).Msg("turn_interrupting")
		j.stoppedBy = by
		j.cancel()
	}
}
