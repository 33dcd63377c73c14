package state

import (
	"strings"

	"free4chat-agent/internal/plain"
	"free4chat-agent/room"
	"free4chat-agent/room/server/push"
)

// News is what must reach those who may have no page open.
type News struct {
	Alerts []Alert // for the operator
	Pushes []Push
}

// Alert says that something waits for a person. Agent and Title are Room
// text, and not to be trusted.
type Alert struct {
	RoomID        string    `json:"roomId"`
	Kind          room.Need `json:"kind"`
	Agent         string    `json:"agent"`
	Title         string    `json:"title"`
	TaskRequestID string    `json:"taskRequestId,omitempty"`
}

// Push is a Notification for one person.
type Push struct {
	ParticipantID string
	Device        *push.Device
	Notification
}

// Notification may show on a locked screen, so it has nothing that was written
// in the Room, where there may be code or a key. Nor has it the Room's id.
type Notification struct {
	Title   string `json:"title"`
	Project string `json:"project,omitempty"`
	Task    string `json:"task,omitempty"`
	// Sequence is that of the event which waits, and 0 for the end of a Task.
	Sequence int64 `json:"sequence,omitempty"`
}

const maxProject = 64

var needWords = map[room.Need]string{
	room.NeedApproval: "asks for an approval", room.NeedQuestion: "has a question",
	room.NeedRequest: "has a request for you", room.NeedChange: "has a Change to review",
}

// TakeNews returns what has come up since it was last called.
func (r *Room) TakeNews() News {
	news := r.news
	r.news = News{}
	return news
}

// alert tells the operator, and whoever can settle it, of the event at sequence.
func (r *Room) alert(need room.Need, from *seat, title, taskID string, sequence int64) {
	r.news.Alerts = append(r.news.Alerts, Alert{r.id, need, from.Name, room.Cut(title, room.MaxCardTitle), taskID})
	var askedID string
	if t := r.task(taskID); t != nil {
		askedID = t.holder.ID
	}
	for _, s := range r.seats {
		if need.For(s.Author, askedID) {
			r.news.push(s, from, needWords[need], Notification{Task: taskID, Sequence: sequence})
		}
	}
}

// ended tells whoever asked for a Task that it has ended, unless they are told
// of its Change instead.
func (n *News) ended(t *task) {
	words := "stopped work on your Task"
	switch {
	case t.step.Terminal() && t.inReview() && room.NeedChange.For(t.from.Author, ""):
		return
	case t.step == room.Completed:
		words = "finished your Task"
	case t.step.Terminal() && !t.stopped:
		words = "could not finish your Task"
	}
	n.push(t.from, t.holder, words, Notification{Task: t.id})
}

// deserted is ended for each Task that an Agent was at work on as it went.
func (n *News) deserted(agent *seat) {
	for _, t := range agent.r.tasks {
		if t.holder == agent && agent.standing == seated && t.state().Open() && !t.step.Terminal() {
			n.ended(t)
		}
	}
}

func (n *News) push(to, agent *seat, words string, note Notification) {
	if to.device == nil {
		return
	}
	note.Title = plain.Line(agent.Name) + " " + words
	if agent.info != nil {
		note.Project = room.Cut(strings.TrimSpace(plain.Line(agent.info.Project)), maxProject)
	}
	n.Pushes = append(n.Pushes, Push{to.ID, to.device, note})
}

// Signer is the server's identity towards this person's push service.
func (h Human) Signer() push.Signer { return push.Signer(derive(h.secret, "push")) }

// Subscribe has the person told on a device, in place of any other. nil ends that.
func (h Human) Subscribe(device *push.Device) { h.device = device }

// Unsubscribe forgets a device that can no longer be reached.
func (r *Room) Unsubscribe(device *push.Device) {
	for _, s := range r.seats {
		if s.device == device {
			s.device = nil
		}
	}
}
