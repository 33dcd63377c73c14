package resident

import (
	"cmp"
	"encoding/json"
	"fmt"
	"slices"
	"time"

	"free4chat-agent/room"
	"free4chat-agent/runtime/resident/link"
	"free4chat-agent/scope"
)

const maxScopeName = 128

// listener brings what happens on the link to the loop.
type listener struct{ r *Resident }

// Connected returns only after the commit, which ends the round before the
// second function's. Letters are sent from then on, and a restart can find them
// in the Room only if it knows which participant sent them.
func (l listener) Connected(seat *link.Seat) {
	l.r.do(func() { l.r.connected(seat) })
	l.r.do(func() {})
}

func (l listener) Disconnected(cause error) {
	l.r.do(func() {
		l.r.reconnects = true
		l.r.suspendMedia()
		l.r.dropRoutes()
		l.r.fault(linkFault, cause)
	})
}

func (l listener) Frame(frame room.ServerFrame) {
	switch r := l.r; frame := frame.(type) {
	case *room.Batch:
		r.do(func() { r.receive(frame) })
	case *room.TaskControl:
		r.do(func() { r.control(frame) })
	case *room.SessionControl:
		r.do(func() { r.sessionControl(frame) })
	case *room.RelayedCall:
		r.relay(frame)
	case *room.Signal:
		r.board.Resend()
	}
}

func (r *Resident) has(e room.Extension) bool { return r.link.Seat().Extensions.Has(e) }

func (r *Resident) connected(seat *link.Seat) {
	r.fault(linkFault, nil)
	r.board.Resend()
	if seat != r.seated && r.seated != nil {
		r.cards.Reseated()
	}
	if r.seated = seat; seat.Participant.ID == r.ParticipantID {
		return
	}
	r.log.Warn().Msg("rejoined_as_new_participant")
	r.FormerIDs = append(r.FormerIDs[max(0, len(r.FormerIDs)+1-maxFormerIDs):], r.ParticipantID)
	r.ParticipantID = seat.Participant.ID
	for _, t := range r.Tasks {
		if t.Asker = ""; t.open() { // only the old participant could end it
			r.setStep(t, room.Failed)
		}
	}
	r.notify(&r.Chat, "I lost my place in this Room and have joined again as a new participant. "+
		"If you addressed me meanwhile, please send it again. To continue an earlier Task, address me in it.")
}

func (r *Resident) receive(batch *room.Batch) {
	if r.ending > leaving {
		return // the cursor stays, so that the next run gets these events
	}
	if batch.Participants != nil {
		r.roster = batch.Participants
	}
	r.roomApps = batch.RoomApps
	// While connected, a hosted Room also reports gaps that hide nothing.
	if batch.Truncated && (r.reconnects || r.has(room.ExtTasks)) {
		r.notify(&r.Chat, "The Room dropped some messages before I could read them. If one of yours has had no answer, please send it again.")
	}
	r.reconnects = false
	r.followGrants(batch.MediaState)
	r.followRoutes(batch.ParticipantTransport)
	r.announceHost()
	for _, e := range batch.Events {
		if e.Sequence > r.Scopes.Cursor {
			r.take(e)
			r.Scopes.Advance(e.Sequence)
		}
	}
	r.Scopes.Advance(batch.Cursor)
	select {
	case <-r.heard:
	default:
		close(r.heard)
	}
}

// take decides what one new event is for.
func (r *Resident) take(e room.Event) {
	name, valid := scopeOf(e)
	switch {
	case r.cards.Consume(e), e.Permission != nil, e.Question != nil, r.isSelf(e.Participant.ID):
	case !valid:
		r.log.Warn().Int64("sequence", e.Sequence).Msg("event_without_scope")
	case e.Mode != nil:
		r.changeMode(name, e)
	default:
		r.admit(name, e)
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

func (r *Resident) admit(name string, e room.Event) {
	if t := r.findTask(name); t != nil && e.Collab != nil && e.Collab.Kind.Terminal() && (e.Addressed || t.Asker == "") {
		r.setStep(t, e.Collab.Kind)
	}
	// A secret that someone pastes must reach neither the disk nor a prompt.
	if e.Text = r.secrets.String(e.Text); e.Collab != nil {
		e.Collab.Summary, e.Collab.Details = r.secrets.String(e.Collab.Summary), r.redactDetails(e.Collab.Details)
	}
	if command, ok := r.commandAfter("@"+r.config.Name, e.Text); ok && e.Addressed {
		e.Text = command
	}
	body, _ := json.Marshal(e) // it came from JSON
	event := scope.Event{
		Seq: e.Sequence, Scope: name, Addressed: e.Addressed, Urgent: e.ReviewOf != "",
		Human: e.Participant.Kind == room.Human, Body: body,
	}
	if why := r.unable(); e.Addressed && why != "" {
		event.Addressed = false
		r.refuse(name, e, why)
	}
	if event.Addressed {
		r.vacate(name, time.Now())
	}
	a := r.Scopes.Receive(event)
	r.retire(a)
	switch a.Verdict {
	case scope.Queued:
		r.queued(r.task(name), e)
	case scope.QueueFull:
		r.refuse(name, e, fmt.Sprintf("I already have %d messages to work through here. Send it again when I have caught up.", scope.MaxQueue))
	case scope.NoSlot:
		r.refuse(name, e, fmt.Sprintf("I already have %d unfinished Tasks. Send it again when one has ended.", scope.MaxLive))
	case scope.NoNewScope:
		r.refuse(name, e, fmt.Sprintf("Agents have brought me into %d Tasks with no word from a person, so I have paused. I take no new one from an Agent until a person writes in the Room.", r.Scopes.AgentScopes))
	case scope.PauseBegins:
		r.refuse(name, e, fmt.Sprintf("Agents have set me going %d times in a row here, so I have paused. I take no more from Agents until a person writes here.", r.Scopes.Config.MaxAgentTurns))
	case scope.StillPaused, scope.Kept, scope.Duplicate:
	}
}

// unable says why the resident can take on no work at all, if that is so.
func (r *Resident) unable() string {
	switch {
	case r.ending != notEnding:
		return "I am leaving the Room."
	case r.backlog() >= maxBacklog:
		return "I had too many messages of my own waiting for the Room to take them. Please send it again."
	}
	return ""
}

func (r *Resident) queued(t *task, e room.Event) {
	r.changed, t.LastOutcome = true, ""
	if e.Participant.Kind == room.Human && t.Availability == room.NeedsAttention {
		t.Availability = ""
	}
	step := t.Step
	if e.Collab != nil {
		step = e.Collab.Kind
	}
	r.setStep(t, step)
	if !isRequest(e) {
		return
	}
	*t = task{ID: t.ID, Title: title(e), Asker: e.Participant.Kind, Step: step, Choice: t.Choice}
	if t.Asker == room.Human {
		choice, err := r.handoff.Claim(time.Now(), e, r.roster)
		if t.Orphaned = err != nil; !choice.IsZero() {
			t.Choice = choice
		}
	}
}

func isRequest(e room.Event) bool { return e.Collab != nil && e.Collab.Kind == room.Requested }

// retire lets go of the scopes that made room for another.
func (r *Resident) retire(a scope.Admission) {
	if s := a.Released; s != nil {
		r.log.Info().Str("scope", scopeKey(s.Name)).Msg("scope_released")
		r.pool.Drop(s.Lane, s.Session.ID)
		r.board.SetActivity(room.Activity{ScopeID: s.Name}) // its last turn may have ended in this round
	}
	if s := a.Forgotten; s != nil {
		r.sessionLost(s)
		r.board.SetExecution(r.execution(s), true)
	}
	if s := a.Released; s != nil && r.Scopes.Find(s.Name) != nil {
		r.board.SetExecution(r.execution(s), false)
	}
}

func (r *Resident) control(c *room.TaskControl) {
	name, cancel := room.Scope(c.TaskRequestID), false
	switch c.Control {
	case room.Interrupt:
		cancel = r.Scopes.Interrupt(name, c.TurnSequence)
	case room.Steer:
		cancel = r.Scopes.Steer(name, c.TurnSequence, c.SteerInstructionSequence)
		r.commitSoon()
	}
	if j := r.jobs[name]; cancel && j != nil {
		r.log.Info().Str("scope", scopeKey(name)).Int64("sequence", c.TurnSequence).Msg("turn_interrupting")
		j.cancel()
	}
}

// present returns the connected participant with that id, or nil.
func (r *Resident) present(id string) *room.RosterEntry {
	if i := slices.IndexFunc(r.roster, func(p room.RosterEntry) bool { return p.ID == id }); i >= 0 {
		return &r.roster[i]
	}
	return nil
}
