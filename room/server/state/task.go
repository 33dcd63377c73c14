package state

import (
	"slices"

	"free4chat-agent/room"
	"free4chat-agent/room/server/state/changes"
	"free4chat-agent/room/server/state/seq"
)

// task is a collab request and what became of it.
type task struct {
	id      string
	summary string
	from    *seat
	target  *seat // whom it was first put to
	holder  *seat // who is to do it now
	members []*member
	view    *room.LiveView

	workplace *room.Workplace // the holder's
	subject   subject         // of a Task that asks for a second opinion

	step  room.CollabKind           // the latest
	steps map[room.CollabKind]int64 // the sequence of the first of each kind
	// settled is the sequence of the latest step that ended the Task.
	settled  int64
	ending   *ending // what that step said; nil before it
	usage    room.Usage
	stopped  bool // its last turn was interrupted
	revising bool // changes were requested, and the Agent has work left
	dead     bool // a hosted Room has evicted its request

	first, last          int64 // sequences
	lost                 int64 // the newest of its events that is no longer kept
	createdAt, updatedAt int64
}

// member is an Agent in a Task.
type member struct {
	*seat
	since     int64           // the first sequence delivered live
	execution *room.Execution // nil until published
}

var (
	errUnknownTask = room.CodeUnknownTask.Because("This Room has no such Task, or no longer keeps it.")
	errTaskTarget  = room.CodeTaskTargetNotInRoom.Because("Nobody is there to receive this. Wait for the Agent to return, or hand the Task to another.")
)

// task returns a Task that is still retained, or nil.
func (r *Room) task(id string) *task {
	if t := r.byID[id]; t != nil && !t.dead {
		return t
	}
	return nil
}

// key returns the id of t, or "" for nil, which stands for the Room.
func (t *task) key() string {
	if t == nil {
		return ""
	}
	return t.id
}

func (t *task) member(id string) *member {
	if t == nil {
		return nil
	}
	return seq.Find(t.members, func(m *member) bool { return m.ID == id })
}

func (t *task) enrol(s *seat, since int64) {
	if s.Kind == room.Agent && t.member(s.ID) == nil {
		t.members = slices.DeleteFunc(t.members, func(m *member) bool { return m.standing == gone })
		t.members = append(t.members, &member{seat: s, since: since})
	}
}

// ownTask returns the Task that an Agent wants to post to, or nil for an empty
// id. outsider is the refusal of an Agent that is no member.
func (a Agent) ownTask(id string, outsider room.Code) (*task, error) {
	t := a.r.task(id)
	switch {
	case id == "":
		return nil, nil
	case t == nil:
		return nil, errUnknownTask
	case t.member(a.ID) == nil:
		return nil, outsider.Because("This Agent is not part of that Task.")
	case !a.reachable():
		return nil, room.CodeTaskTargetNotInRoom.Because("The Agent's event stream is closed.")
	}
	return t, nil
}

// primary returns the Agent that a follow-up with no targets goes to, or nil.
func (t *task) primary() *seat {
	candidates := []*seat{t.holder, t.from}
	for _, m := range t.members {
		candidates = append(candidates, m.seat)
	}
	return seq.Find(candidates, func(s *seat) bool { return s.Kind == room.Agent && s.reachable() })
}

// running returns the members that have a turn under way.
func (t *task) running() []*member {
	return slices.DeleteFunc(slices.Clone(t.members), func(m *member) bool {
		return m.execution == nil || m.execution.CurrentTurnSequence == 0
	})
}

// queued reports whether the holder has, or is about to have, an instruction
// that waits for its turn.
func (t *task) queued() bool {
	e := t.execution()
	return t.step == room.Requested || e.QueuedCount > 0 || e.Phase == room.PhaseQueued || e.Phase == room.PhaseRetrying
}

// execution returns the published state that says most about the Task.
func (t *task) execution() room.Execution {
	var best room.Execution
	for _, m := range t.members {
		if e := m.execution; e != nil && best.CurrentTurnSequence == 0 && (e.CurrentTurnSequence > 0 || m.seat == t.holder) {
			best = *e
		}
	}
	return best
}

// state says where a Task truly stands. Steps and execution state reach
// the Room by different routes, so either may be the older.
func (t *task) state() room.TaskState {
	r := t.from.r
	e := t.execution()
	busy := e.CurrentTurnSequence > 0 || e.QueuedCount > 0
	switch {
	case slices.ContainsFunc(r.cards, func(c *card) bool { return c.TaskRequestID == t.id }):
		return room.TaskWaiting
	case t.step.Terminal() && r.rules.Offers(room.ExtTasks) && (e.CurrentTurnSequence > t.settled || (t.revising && busy)):
		return room.TaskWorking
	case t.step.Terminal() && t.inReview():
		return room.TaskWaiting
	case t.step == room.Completed:
		return room.TaskCompleted
	case t.step.Terminal() && t.stopped:
		return room.TaskInterrupted
	case t.step.Terminal():
		return room.TaskFailed
	case e.CurrentTurnSequence > 0:
		return room.TaskWorking
	case t.stopped && !busy, t.abandoned():
		return room.TaskInterrupted
	case t.step == room.Requested:
		return room.TaskStarting
	}
	return room.TaskWorking
}

// inReview reports whether the Task ended with a Change that someone can still decide.
func (t *task) inReview() bool {
	return t.ending != nil && t.ending.Outcome == room.InReview && (t.holder.standing <= away || len(t.from.r.changes.Waiting(t.id)) > 0)
}

// handTo makes s the holder.
func (t *task) handTo(s *seat) {
	if t.holder != s {
		t.holder, t.workplace = s, nil
	}
}

// abandoned reports whether the one who was to do the Task is gone, or the
// Agent who asked a person for it.
func (t *task) abandoned() bool {
	if t.holder.Kind == room.Human {
		return !t.holder.reachable() || t.from.standing != seated
	}
	return t.holder.standing != seated
}

// checkRequest checks a new request by s, and gives it an id if it has none.
func (s *seat) checkRequest(args *room.CollabArgs) error {
	r := s.r
	if args.RequestID == "" {
		args.RequestID = r.newID()
	}
	target := r.seats.byID(args.TargetParticipantID)
	switch {
	case target == s:
		return room.Refuse("self_request", "A request must go to someone else.")
	case !target.reachable():
		return errNoTarget
	case s.Kind == room.Human && target.Kind != room.Agent:
		return room.Refuse("target_not_agent", "A Task must go to an Agent.")
	case r.byID[args.RequestID] != nil:
		return room.Refuse("task_request_id_in_use", "Another Task has that id.")
	}
	if _, err := r.retention().spareTask(s); err != nil {
		return err
	}
	return s.checkFiles(args.AttachmentIDs, args.RequestID)
}

// open starts a Task that checkRequest has allowed. brief, if not empty, is
// attached first, and then files.
func (s *seat) open(args room.CollabArgs, brief string, files ...room.Upload) room.Sent {
	r, target := s.r, s.r.seats.byID(args.TargetParticipantID)
	if spare, _ := r.retention().spareTask(s); spare != nil {
		r.forget(spare)
	}
	t := &task{
		id: args.RequestID, summary: args.Summary, from: s, target: target, holder: target,
		steps: map[room.CollabKind]int64{}, createdAt: r.now,
	}
	t.enrol(target, 0)
	t.enrol(s, 0)
	r.tasks, r.byID[t.id] = append(r.tasks, t), t
	t.adopt(args.AttachmentIDs)
	if brief != "" {
		args.AttachmentIDs = append([]string{s.attachText(t, "task-brief.md", brief).ID}, args.AttachmentIDs...)
	}
	for _, file := range files {
		args.AttachmentIDs = append(args.AttachmentIDs, s.attach(t, nil, file).ID)
	}
	t.first = r.log.head + 1
	if target.Kind == room.Human {
		r.alert(room.NeedRequest, s, args.Summary, t.id, t.first)
	}
	return s.step(t, room.Requested, target, args)
}

func (r *Room) forget(t *task) {
	r.tasks = seq.Without(r.tasks, t)
	delete(r.byID, t.id)
	r.changes.Drop(func(c *changes.Change) bool { return c.Report.TaskRequestID == t.id })
	r.log.Tasks++
	t.hideStatus()
}

// hideStatus removes what Agents show in a Task that they can no longer post to.
func (t *task) hideStatus() {
	for _, m := range t.members {
		delete(m.activity, room.Scope(t.id))
		delete(m.progress, room.Scope(t.id))
	}
}

// step posts a step of a Task.
func (s *seat) step(t *task, kind room.CollabKind, to *seat, args room.CollabArgs) room.Sent {
	event := room.Event{
		Type: room.TypeAction, ActionType: room.ActionCollab, Targets: []string{to.ID},
		Collab: &room.Collab{
			RequestID: t.id, Kind: kind, FromParticipantID: s.ID, TargetParticipantID: to.ID,
			Summary: args.Summary, Details: args.Details, AttachmentIDs: args.AttachmentIDs, Interrupted: args.Interrupted, Result: args.Result,
			InPlace: args.InPlace,
		},
	}
	if s.Kind == room.Human {
		event.ClientKey = args.ClientKey
	}
	sequence := s.post(t.id, event)
	if kind == room.Requested || s == t.holder { // an earlier holder speaks only of its own turn
		t.step, t.stopped = kind, args.Interrupted
		if kind.Terminal() {
			t.settled = sequence
			t.ending = s.r.log.ending(t, s.extensions.Has(room.ExtOutcomes))
			s.r.news.ended(t)
		}
	}
	if t.steps[kind] == 0 {
		t.steps[kind] = sequence
	}
	return room.Sent{RequestID: t.id, Sequence: sequence}
}

// report answers a request, or gives its result. args must be clean.
func (s *seat) report(kind room.CollabKind, args room.CollabArgs) (room.Sent, error) {
	t := s.r.byID[args.RequestID]
	if t == nil {
		return room.Sent{}, room.CodeUnknownRequest.Because("This Room has no such Task, or no longer keeps it.")
	}
	free := s.extensions.Has(room.ExtTasks) && args.ClientKey != ""
	if handed := free && t.member(s.ID) != nil && s != t.from; s != t.target && s != t.holder && !handed {
		return room.Sent{}, room.Refuse("not_request_target", "Only the one who was asked can answer this request.")
	}
	if first := t.steps[kind]; first != 0 && !free {
		return room.Sent{RequestID: t.id, Sequence: first, Duplicate: true}, nil
	}
	if err := s.checkFiles(args.AttachmentIDs, t.id); err != nil {
		return room.Sent{}, err
	}
	// A late acceptance does not take back a Task that was just handed on.
	if kind == room.Accepted && t.step != room.Requested || t.holder.standing != seated {
		t.handTo(s)
	}
	return s.step(t, kind, t.from, args), nil
}

// Collab sends a step of a Task.
func (a Agent) Collab(kind room.CollabKind, args room.CollabArgs) (room.Sent, error) {
	if err := args.Clean(kind, a.extensions); err != nil {
		return room.Sent{}, err
	}
	return a.once(args.ClientKey, func() (room.Sent, error) {
		if kind != room.Requested {
			return a.report(kind, args)
		}
		if t := a.r.byID[args.RequestID]; t != nil && (!a.r.rules.Offers(room.ExtTasks) || t.from == a.seat) {
			return room.Sent{RequestID: t.id, Sequence: t.first, Duplicate: true}, nil
		}
		if err := a.checkRequest(&args); err != nil {
			return room.Sent{}, err
		}
		return a.open(args, ""), nil
	})
}

// ending is what came of a Task when it last ended.
type ending struct {
	room.Result
	Cause string `json:"cause,omitempty"`
}

// ending reads it from the step that settled t. Of an Agent that tells no Result,
// the last report may still show a change. Nothing shows that there was none.
func (l *log) ending(t *task, told bool) *ending {
	var end ending
	if e := l.at(t.settled); e != nil && e.Collab != nil {
		if end.Result = e.Collab.Result; e.Collab.Kind != room.Completed {
			end.Cause = e.Collab.Summary
		}
	}
	if !told {
		if report := l.lastReport(t, func(*room.Report) bool { return true }); len(report.Files) > 0 {
			end.Result = room.Result{Outcome: room.Changed, Verified: report.Verification.Status == "passed"}
		}
	}
	return &end
}

// lastReport returns the newest of a Task that matches, or an empty one.
func (l *log) lastReport(t *task, match func(*room.Report) bool) *room.Report {
	for _, e := range slices.Backward(l.In(t.id)) {
		if e.Report != nil && match(e.Report) {
			return e.Report
		}
	}
	return new(room.Report)
}
