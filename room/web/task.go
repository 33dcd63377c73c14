package web

import (
	"slices"

	"free4chat-agent/room"
)

// task is a Task as one person sees it.
type task struct {
	room.Task
	screen *screen
}

func (s *screen) taskLinks() []block {
	if len(s.Tasks) == 0 {
		return []block{{key: "none", template: "no-tasks"}}
	}
	type link struct {
		Href, Title, Label, Holder string
		State                      room.TaskState
		Queued                     int
		Last                       int64
		Current                    bool
	}
	var blocks []block
	for _, each := range slices.Backward(s.Tasks) {
		t := task{each, s}
		l := link{
			Href: s.Href(viewTask, "task", t.RequestID), Title: t.Title(), Label: t.Label(), Holder: t.Holder.Name,
			State: t.State, Queued: t.QueuedCount, Last: t.LastSequence, Current: t.RequestID == s.Place.Task,
		}
		blocks = append(blocks, block{key: "task:" + t.RequestID, template: "task-link", data: l, stamp: l})
	}
	if s.TasksGone > 0 {
		blocks = append(blocks, block{key: "gone", template: "tasks-gone", data: s.TasksGone, stamp: s.TasksGone})
	}
	return blocks
}

// Title names the Task in a line.
func (t task) Title() string { return headline(t.Summary) }

// Label says where the Task stands.
func (t task) Label() string {
	switch {
	case t.Phase == room.PhaseInterrupting:
		return "Stopping"
	case t.onTrial():
		return "Ready to try"
	case t.State == room.TaskWorking && t.Phase == room.PhaseQueued:
		return "Queued"
	case t.State == room.TaskWorking && t.Phase == room.PhaseRetrying:
		return "Retrying"
	}
	return map[room.TaskState]string{
		room.TaskStarting: "Starting", room.TaskWorking: "Working", room.TaskWaiting: "Waiting",
		room.TaskCompleted: "Completed", room.TaskFailed: "Failed", room.TaskInterrupted: "Interrupted",
	}[t.State]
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
	switch {
	case t.Holder.Kind == room.Agent && !t.HolderConnected:
		return "This Task's Agent is not connected. Wait for it, or hand the Task to another Agent."
	case t.Availability == room.SessionLost:
		return "The Agent lost this Task's session, and with it what was said so far."
	case t.Availability != "":
		return "The Agent may have missed an instruction in this Task. Check its last reply before you go on."
	}
	return ""
}
