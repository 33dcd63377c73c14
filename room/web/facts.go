package web

import (
	"strings"

	"free4chat-agent/internal/plain"
	"free4chat-agent/room"
)

// facts is what a page's scripts need to know, beside the HTML.
type facts struct {
	Build    string        `json:"build"`
	You      room.Author   `json:"you"`
	Place    place         `json:"place"`
	Title    string        `json:"title"`
	Project  string        `json:"project,omitempty"`
	Waiting  []waiting     `json:"waiting"`
	People   []mention     `json:"people"`
	Composer composer      `json:"composer"`
	Outputs  outputs       `json:"outputs"`
	Callers  []room.Caller `json:"callers"`
	Changes  []string      `json:"changes"` // the ids of all in the Room
}

// mention is someone whom a message can address.
type mention struct {
	room.Author
	Note     string              `json:"note,omitempty"` // an Agent's Harness and project
	Commands []room.SlashCommand `json:"commands,omitempty"`
}

// composer says what the message box does at this place.
type composer struct {
	// Closed, if set, is why nothing can be written here.
	Closed      string `json:"closed,omitempty"`
	Placeholder string `json:"placeholder,omitempty"`
	// Agent gets a message that mentions nobody.
	Agent string `json:"agent,omitempty"`
	// Turn is the running turn that can be interrupted, if any.
	Turn int64 `json:"turn,omitempty"`
}

func (s *screen) facts() *facts {
	f := &facts{
		Build: assets().Build, Project: plain.Line(s.project()), You: s.You, Place: s.Place, Composer: s.composer(), Outputs: s.outputs(),
		Title:   plain.Line(s.Heading() + " · " + s.Title()),
		Waiting: append([]waiting{}, s.Waiting...), People: []mention{}, Callers: s.Callers, Changes: []string{},
	}
	for _, c := range s.Changes {
		f.Changes = append(f.Changes, c.ChangeID)
	}
	for _, a := range s.AgentList() {
		m := mention{Author: a.Author, Note: plain.Line(strings.TrimSpace(a.Harness + " " + a.Project))}
		if s.You.CanApprove() { // nobody else's commands reach a Harness
			m.Commands = a.Commands
		}
		f.People = append(f.People, m)
	}
	for _, p := range s.Participants {
		if p.Kind == room.Human && p.ID != s.You.ID && s.Place.View == viewChat {
			f.People = append(f.People, mention{Author: p.Author})
		}
	}
	return f
}

func (s *screen) composer() composer {
	switch {
	case s.Place.View == viewReview:
	case !s.CanWrite():
		return composer{Closed: "You are a viewer: you can read everything, but not write or decide."}
	case s.Place.View == viewChat:
		c := composer{Placeholder: "Message the Room"}
		for _, a := range s.AgentList() {
			if activity := a.activity(room.RoomScope); activity != nil && a.state.Extensions.Has(room.ExtRoomInterrupt) {
				c.Turn = activity.TurnSequence
			}
		}
		return c
	case s.Task != nil:
		c := composer{Placeholder: "Reply in this Task", Turn: s.Task.TurnSequence}
		if a := s.Task.Agent(); a != nil {
			c.Agent, c.Placeholder = a.ID, "Message "+plain.Line(a.Name)
		}
		return c
	case s.Place.View == viewNew && s.Chosen() != nil:
		return composer{Agent: s.Chosen().ID, Placeholder: "Describe the Task"}
	}
	return composer{}
}
