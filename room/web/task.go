package web

import (
	"cmp"
	"slices"

	"free4chat-agent/room"
)

// task is a Task as one person sees it.
type task struct {
	room.Task
	screen *screen
}

// taskLink is a Task in a list.
type taskLink struct {
	standing
	Href, Title, Holder string
	Behind              int
	Last                int64
	Current             bool
}

func (t task) link() taskLink {
	return taskLink{
		standing: t.Standing(), Href: t.screen.Href(viewTask, "task", t.RequestID), Title: t.Title(), Holder: t.Holder.Name,
		Behind: t.Behind(), Last: t.LastSequence,
		Current: t.RequestID == t.screen.Place.Task || t.screen.Reading != nil && t.RequestID == t.screen.Reading.TaskRequestID,
	}
}

func (s *screen) taskLinks() []block {
	if len(s.Tasks) == 0 {
		return []block{{key: "none", template: "no-tasks"}}
	}
	var blocks []block
	for _, t := range slices.Backward(s.Tasks) {
		l := task{t, s}.link()
		blocks = append(blocks, block{key: "task:" + t.RequestID, template: "task-link", data: l, stamp: l})
	}
	if s.TasksGone > 0 {
		blocks = append(blocks, block{key: "gone", template: "tasks-gone", data: s.TasksGone, stamp: s.TasksGone})
	}
	return blocks
}

// Ended returns the Tasks that ended last, for the inbox.
func (s *screen) Ended() (links []taskLink) {
	const most = 8
	tasks := slices.DeleteFunc(slices.Clone(s.Tasks), func(t room.Task) bool { return t.State.Open() || t.Phase != "" })
	slices.SortFunc(tasks, func(a, b room.Task) int { return cmp.Compare(b.LastSequence, a.LastSequence) })
	for _, t := range tasks[:min(most, len(tasks))] {
		links = append(links, task{t, s}.link())
	}
	return links
}

// Title names the Task in a line.
func (t task) Title() string { return headline(t.Summary) }

// Standing says where the Task stands.
func (t task) Standing() standing {
	switch c := t.inReview(); {
	case t.Phase == room.PhaseInterrupting:
		return standing{Label: "Stopping", Mark: "working"}
	case c != nil:
		s := c.Standing()
		s.Detail = headline(t.Cause)
		return s
	case t.State == room.TaskWaiting && t.Outcome == room.InReview && t.onTrial(): // its Change has yet to come, or has just ended
		return outcomes[room.InReview]
	case t.State == room.TaskWaiting && t.onTrial():
		return standing{Label: "Ready to try", Mark: "waiting"}
	case t.State == room.TaskWaiting:
		return standing{Label: "Waiting", Mark: "waiting"}
	case t.Phase == room.PhaseQueued:
		return standing{Label: "Queued", Mark: "queued"}
	case t.Phase == room.PhaseRetrying:
		return standing{Label: "Retrying", Mark: "working"}
	case t.State == room.TaskStarting:
		return standing{Label: "Starting", Mark: "working"}
	case t.State == room.TaskWorking, t.Phase == room.PhaseRunning: // a slash command leaves the state as it is
		return standing{Label: "Working", Mark: "working"}
	}
	s := ended(t.State, t.Result, t.Holder.Kind)
	s.Detail = cmp.Or(headline(t.Cause), s.Detail)
	return s
}

// inReview returns the Task's Change, if that is all that the Task waits for.
func (t task) inReview() *changeView {
	if t.State != room.TaskWaiting || t.Phase != "" ||
		slices.ContainsFunc(t.screen.Waiting, func(w waiting) bool { return w.task == t.RequestID && w.Kind != room.NeedChange }) {
		return nil
	}
	if changes := t.screen.waitingChanges(t.RequestID); len(changes) > 0 {
		return changes[0]
	}
	return nil
}

// Behind counts the instructions that wait behind the one that the label is about.
func (t task) Behind() int {
	if t.Phase == room.PhaseQueued {
		return max(t.QueuedCount-1, 0)
	}
	return t.QueuedCount
}

// Cancellable reports whether this person can drop what the Task has queued.
func (t task) Cancellable() bool {
	a := t.Agent()
	return t.TurnSequence == 0 && (t.Phase == room.PhaseQueued || t.Phase == room.PhaseRetrying) &&
		t.screen.CanWrite() && a != nil && a.state.Extensions.Has(room.ExtOutcomes)
}

// AwaitsHuman reports whether an Agent asked this of a person who has yet to
// finish it.
func (t task) AwaitsHuman() bool { return t.Holder.Kind == room.Human && t.State.Open() }

// Agent returns the connected Agent who reads the Task's messages, or nil.
func (t task) Agent() *agent {
	if t.Holder.Kind == room.Human {
		return t.screen.agent(t.From.ID)
	}
	return t.screen.agent(t.Holder.ID)
}

// Others returns the Agents to whom this person could hand the Task.
func (t task) Others() []*agent {
	if !t.screen.CanWrite() || t.Holder.Kind == room.Human {
		return nil
	}
	return slices.DeleteFunc(t.screen.AgentList(), func(a *agent) bool { return a.ID == t.Holder.ID })
}

// Warning says what keeps the Task from going on as usual, if anything.
func (t task) Warning() string {
	known := func(p room.Participant) bool { return p.ID == t.Holder.ID }
	switch {
	case t.Holder.Kind == room.Agent && !t.HolderConnected && !slices.ContainsFunc(t.screen.Away, known):
		return "This Task's Agent is not connected, and has left for good. To go on, hand the Task to another Agent."
	case t.Holder.Kind == room.Agent && !t.HolderConnected:
		return "This Task's Agent is not connected. Wait for it, or hand the Task to another Agent."
	case t.Availability == room.SessionLost:
		return "The Agent lost this Task's session, and with it what was said so far."
	case t.Availability != "":
		return "The Agent may have missed an instruction in this Task. Check its last reply before you go on."
	}
	return ""
}
