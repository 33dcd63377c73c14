package state

import (
	"maps"
	"slices"

	"free4chat-agent/room"
)

// State returns the Room as the Human sees it. Its cost depends on the events
// asked for, not on how many are kept. Invites lack their URL.
func (h Human) State(q room.Query) room.State {
	r := h.r
	view := room.State{
		RoomID: r.id, Owned: r.Owned(), Strict: r.rules.Strict, You: h.Author,
		Now: r.now, Cursor: r.log.head, Version: r.version, Truncated: q.After < r.lost(q.Scope), TasksGone: r.log.Tasks,
		Participants: r.seats.participants(connected),
		Away:         r.seats.participants(func(s *seat) bool { return !s.Connected && s.standing <= away }),
		Agents:       []room.AgentState{},
		Tasks:        r.Tasks(),
		Outputs:      r.apps.Outputs(r.liveViews()),
		Approvals:    []room.Approval{},
		Questions:    []room.OpenQuestion{},
		Changes:      r.changes.View(h.ID),
		Media:        h.peer.View(),
	}
	view.Events, view.HasMore = h.Events(q)
	for i := range view.Tasks {
		view.Tasks[i].Workplace = h.shown(view.Tasks[i].Workplace)
	}
	for _, s := range r.seats {
		if s.Kind == room.Agent && s.Connected {
			view.Agents = append(view.Agents, room.AgentState{
				ParticipantID: s.ID, Extensions: s.extensions, Info: s.info,
				Activity: byScope(s.activity), Progress: byScope(s.progress), Workplace: h.shown(s.workplace),
			})
		}
	}
	for _, c := range r.cards {
		if c.approval != nil {
			view.Approvals = append(view.Approvals, *c.approval)
			view.Approvals[len(view.Approvals)-1].Card = c.Card
		} else {
			view.Questions = append(view.Questions, *c.question)
			view.Questions[len(view.Questions)-1].Card = c.Card
		}
	}
	if h.Role == room.Owner {
		ownerKey := h.ownerKey()
		for _, forAgents := range []bool{false, true} { // so that the first is one for people
			for _, i := range r.invites {
				if i.ForAgents == forAgents {
					view.Invites = append(view.Invites, i.link(ownerKey))
				}
			}
		}
	}
	return view
}

// Events returns the Events and HasMore of a State, without the rest.
func (h Human) Events(q room.Query) (events []room.Event, more bool) {
	entries := h.r.log.All()
	if q.Scope != "" {
		entries = h.r.log.In(room.TaskID(q.Scope))
	}
	if entries = after(entries, q.After); q.Before > 0 {
		entries = entries[:len(entries)-len(after(entries, q.Before-1))]
	}
	count, bytes := 0, 0
	for _, e := range slices.Backward(entries) {
		if bytes += e.weight; count > 0 && (count == q.Limit || q.Bytes > 0 && bytes > q.Bytes) {
			break
		}
		count++
	}
	events = make([]room.Event, count)
	for i, e := range entries[len(entries)-count:] {
		events[i] = e.forHuman(h.ID)
		events[i].FileGone = e.Attachment != nil && h.r.file(e.Attachment.ID) == nil
		if e.Collab != nil {
			events[i].Files = h.r.named(e.Collab.AttachmentIDs)
		}
	}
	return events, count < len(entries)
}

func byScope[V any](m map[string]V) (list []V) {
	if len(m) == 0 { // as most are; sorting nothing still allocates
		return nil
	}
	for _, scope := range slices.Sorted(maps.Keys(m)) {
		list = append(list, m[scope])
	}
	return list
}

// Tasks returns the Room's Tasks, oldest first.
func (r *Room) Tasks() []room.Task {
	tasks := make([]room.Task, 0, len(r.tasks))
	for _, t := range r.tasks {
		if !t.dead {
			tasks = append(tasks, t.describe())
		}
	}
	return tasks
}

// ChatActivity returns what an Agent is doing in Room chat.
func (r *Room) ChatActivity(agentID string) room.Activity {
	if s := r.seats.byID(agentID); s != nil {
		return s.activity[room.RoomScope]
	}
	return room.Activity{}
}

func (t *task) describe() room.Task {
	r := t.from.r
	e := t.execution()
	view := room.Task{
		RequestID: t.id, State: t.state(), Summary: t.summary,
		From: t.from.Author, Holder: t.holder.Author, HolderConnected: t.holder.Connected,
		Sequence: t.first, LastSequence: t.last, CreatedAt: t.createdAt, UpdatedAt: t.updatedAt,
		TurnSequence: e.CurrentTurnSequence, Phase: e.Phase, QueuedCount: e.QueuedCount, Availability: e.Availability,
		Truncated: r.log.lostOf(t) > 0, Members: make([]string, len(t.members)), Workplace: t.workplace,
	}
	if view.Usage = t.usage; t.ending != nil {
		view.Result = t.ending.Result
		reviewed := view.State == room.TaskWaiting && t.step.Terminal() && t.inReview() && e.CurrentTurnSequence <= t.settled
		view.Verified = view.Verified && t.step.Terminal() && (!view.State.Open() || reviewed)
		if view.State == room.TaskFailed || reviewed && !t.stopped {
			view.Cause = t.ending.Cause
		}
	}
	for i, m := range t.members {
		view.Members[i] = m.ID
	}
	if info := t.holder.info; info != nil {
		if view.ModeID = info.ScopeModes[room.Scope(t.id)]; view.ModeID == "" {
			view.ModeID = info.DefaultModeID
		}
	}
	return view
}
