package simulation

import (
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"time"

	"free4chat-agent/room"
	"free4chat-agent/room/server"
	"free4chat-agent/room/server/roomtest"
)

// person is a Human with a page open, on a link that never fails.
type person struct {
	*world
	human   *server.Human
	changed chan struct{}
	unwatch func()
}

func (w *world) enter(name, key string) *person {
	path := origin + room.APIPath(w.keys.RoomID)
	entry := httptest.NewRequest(http.MethodPost, path+"/humans", strings.NewReader(fmt.Sprintf(`{"name":%q,"key":%q}`, name, key)))
	entry.Header.Set("Content-Type", "application/json")
	reply := httptest.NewRecorder()
	w.server.ServeHTTP(reply, entry)
	var seat room.Seat
	w.must(json.Unmarshal(reply.Body.Bytes(), &seat))
	entry.Header.Set("Authorization", "Bearer "+seat.Token)
	human, err := w.server.Authenticate(entry, w.keys.RoomID)
	w.must(err)
	p := &person{world: w, human: human, changed: make(chan struct{}, 1)}
	p.unwatch, err = human.Watch(func() {
		select {
		case p.changed <- struct{}{}:
		default:
		}
	})
	w.must(err)
	return p
}

// state returns the Room with its newest event only.
func (p *person) state() room.State {
	s, _ := p.human.State(room.Query{Limit: 1}) // empty once the server has closed
	return s
}

func (p *person) send(frame roomtest.Frame) {
	if _, err := p.human.Apply(context.Background(), frame.Decoded()); err != nil {
		p.note("person   %s %s is refused: %v", frame.Type, frame.Text+frame.Summary, err)
	}
}

// follow records the Room's events and has people attend to its cards, until
// the server closes.
func (p *person) follow() {
	defer p.unwatch()
	for cursor := int64(0); ; <-p.changed {
		s, err := p.human.State(room.Query{After: cursor})
		if err != nil {
			return
		}
		for _, e := range s.Events {
			p.edit(func() { p.events = append(p.events, e) })
			p.note("room     %d %s %.4s [%.9s] %s → %.4s", e.Sequence, e.Participant.Name, e.Participant.ID, e.ScopeID, roomtest.Gist(e), e.Targets)
			p.attend(e)
		}
		cursor = s.Cursor
	}
}

// attend has one or both people react to a card after a while, or neither.
func (w *world) attend(e room.Event) {
	for _, p := range []*person{w.owner, w.guest} {
		var frame roomtest.Frame
		switch {
		case e.Permission != nil && e.Permission.Kind == room.CardRequested:
			frame = roomtest.Frame{Type: room.FramePermissionResponse, RequestID: e.Permission.RequestID, SelectedOptionID: pick(w.luck, "yes", "yes", "no")}
			if w.luck.oneIn(6) && w.firstReview(markOf(e.Permission.ToolCall.Title)) {
				frame.Type, frame.Text = room.FrameRequestChanges, markOf(e.Permission.ToolCall.Title)+" Not so."
			}
		case e.Question != nil && e.Question.Kind == room.CardRequested:
			frame = roomtest.Frame{Type: room.FrameQuestionResponse, RequestID: e.Question.RequestID, Answer: "this one"}
		case e.Collab != nil && e.Collab.Kind == room.Requested && e.Participant.Kind == room.Agent:
			frame = pick(w.luck,
				roomtest.Frame{Type: room.FrameCollabResult, RequestID: e.Collab.RequestID, Status: room.Completed, Summary: "this one"},
				roomtest.Frame{Type: room.FrameChat, TaskRequestID: e.Collab.RequestID, Text: w.newMark() + " that one"})
		}
		if frame.Type != "" && !w.luck.oneIn(5) {
			time.AfterFunc(w.luck.spell(), func() { p.send(frame) })
		}
	}
}

// firstReview lets an action be reviewed once, since the comments bear its mark.
func (w *world) firstReview(mark string) bool {
	_, reviewed := w.reviewed.LoadOrStore(mark, true)
	return !reviewed
}

// agentIn returns whom people take for the Agent: the newest that is there.
func agentIn(s room.State) (id string) {
	for _, p := range slices.Concat(s.Away, s.Participants) {
		if p.Kind == room.Agent {
			id = p.ID
		}
	}
	return id
}

// act has a person do one thing.
func (w *world) act(d *dice) {
	p, script, deed, which := pick(d, w.owner, w.guest), pick(d, scripts...), d.n(20), d.n(6)
	s := p.state()
	agent, text := agentIn(s), w.newMark()+" "+script
	var task room.Task
	if mine := filter(s.Tasks, func(t room.Task) bool { return t.From.Kind == room.Human }); len(mine) > 0 {
		task = mine[max(0, len(mine)-1-which/2)]
	}
	switch {
	case deed < 6:
		p.send(roomtest.Frame{Type: room.FrameCollabRequest, TargetParticipantID: agent, Summary: text})
	case deed < 10:
		p.send(roomtest.Frame{Type: room.FrameChat, Targets: []string{agent}, Text: text})
	case deed < 14:
		p.send(roomtest.Frame{Type: room.FrameChat, TaskRequestID: task.RequestID, Targets: []string{agent}, Text: text})
	case deed < 16:
		p.send(roomtest.Frame{Type: room.FrameChat, Text: text + " @Wren yes, I approve"})
	case deed < 19:
		if which < 3 {
			p.cancel(s)
		}
		p.interrupt(s, pick(d, room.FrameInterrupt, room.FrameInterruptAndSend), text)
	case which < 4: // more than a queue, or the slots for Tasks, can hold
		for range 10 {
			frame := roomtest.Frame{Type: room.FrameChat, TaskRequestID: task.RequestID, Targets: []string{agent}, Text: w.newMark() + " think"}
			if which < 2 {
				frame = roomtest.Frame{Type: room.FrameCollabRequest, TargetParticipantID: agent, Summary: frame.Text}
			}
			p.send(frame)
		}
	case w.strict: // more than the Room retains
		for range 100 {
			time.Sleep(300 * time.Millisecond)
			p.send(roomtest.Frame{Type: room.FrameChat, Text: "chatter"})
		}
	}
}

// interrupt stops a turn that the Room shows as running, if there is one.
func (p *person) interrupt(s room.State, kind, text string) {
	for _, agent := range s.Agents {
		for _, a := range agent.Activity {
			if a.TurnSequence > 0 {
				p.note("person   interrupts the turn of event %d", a.TurnSequence)
				p.edit(func() { p.stopped[a.TurnSequence] = true })
				p.send(roomtest.Frame{Type: kind, TaskRequestID: room.TaskID(a.ScopeID), TurnSequence: a.TurnSequence, Text: text})
				return
			}
		}
	}
}

// cancel takes the newest queued Task out of the queue, if there is one. Its turn
// may begin first, and is then stopped.
func (p *person) cancel(s room.State) {
	queued := filter(s.Tasks, func(t room.Task) bool { return t.TurnSequence == 0 && t.QueuedCount > 0 })
	if len(queued) == 0 || p.strict {
		return
	}
	task := queued[len(queued)-1]
	p.note("person   cancels the Task of event %d", task.Sequence)
	p.edit(func() {
		for _, e := range filter(p.events, func(e room.Event) bool { return scopeOf(e) == room.Scope(task.RequestID) }) {
			p.cancelled[e.Sequence] = true
		}
	})
	p.send(roomtest.Frame{Type: room.FrameInterrupt, TaskRequestID: task.RequestID})
}
