package web

import (
	"cmp"
	"slices"
	"strings"

	"free4chat-agent/room"
)

// agent is a connected Agent, with all that it has published.
type agent struct {
	room.Participant
	room.AgentInfo
	state room.AgentState
}

// AgentList returns the connected Agents, by time of joining.
func (s *screen) AgentList() []*agent {
	var agents []*agent
	for _, p := range s.Participants {
		if p.Kind != room.Agent {
			continue
		}
		a := &agent{Participant: p}
		if i := slices.IndexFunc(s.Agents, func(a room.AgentState) bool { return a.ParticipantID == p.ID }); i >= 0 {
			a.state = s.Agents[i]
		}
		if a.state.Info != nil {
			a.AgentInfo = *a.state.Info
		}
		agents = append(agents, a)
	}
	return agents
}

// agent returns nil unless that Agent is connected.
func (s *screen) agent(id string) *agent {
	agents := s.AgentList()
	if i := slices.IndexFunc(agents, func(a *agent) bool { return a.ID == id }); i >= 0 {
		return agents[i]
	}
	return nil
}

// Chosen returns the Agent who would get a new Task, or nil if there is none.
func (s *screen) Chosen() *agent {
	if agents := s.AgentList(); len(agents) > 0 {
		return cmp.Or(s.agent(s.Place.Agent), agents[0])
	}
	return nil
}

func (a *agent) activity(scope string) *room.Activity {
	if i := slices.IndexFunc(a.state.Activity, func(x room.Activity) bool { return x.ScopeID == scope && x.State != nil }); i >= 0 {
		return &a.state.Activity[i]
	}
	return nil
}

// Status sums up what the Agent is doing in all scopes.
func (a *agent) Status() string {
	status := "Ready"
	for _, x := range a.state.Activity {
		switch {
		case x.State == nil:
		case *x.State == room.WaitingApproval:
			return "Waiting"
		default:
			status = "Working"
		}
	}
	return status
}

// modeMenu shows the mode of one scope, and offers the others.
type modeMenu struct {
	Current     room.Mode
	Modes       []room.Mode // none for someone who may not change it
	Task, Agent string
	Covers      string // what a choice applies to
}

// Mode returns the menu for this place, or nil if no one Agent's mode applies.
func (s *screen) Mode() *modeMenu {
	var a *agent
	if agents := s.AgentList(); s.Place.View == viewChat && len(agents) == 1 {
		a = agents[0]
	} else if s.Task != nil {
		a = s.Task.Agent()
	} else if chosen := s.Chosen(); s.Place.View == viewNew && chosen != nil && chosen.state.Extensions.Has(room.ExtOutcomes) {
		a = chosen
	}
	if a == nil || len(a.Modes) == 0 {
		return nil
	}
	id := cmp.Or(a.ScopeModes[room.Scope(s.Place.Task)], a.DefaultModeID)
	menu := &modeMenu{Current: room.Mode{ID: id}, Task: s.Place.Task, Agent: a.ID, Covers: "Room chat only"}
	if s.Task != nil {
		menu.Covers = "this Task"
	} else if a.state.Extensions.Has(room.ExtOutcomes) {
		menu.Covers = "Room chat and new Tasks"
	}
	if i := slices.IndexFunc(a.Modes, func(m room.Mode) bool { return m.ID == id }); i >= 0 {
		menu.Current = a.Modes[i]
	}
	if s.You.CanApprove() {
		menu.Modes = a.Modes
	}
	return menu
}

// notices returns what the Runtimes concerned want kept on show. The view for
// a new Task has them in its body instead.
func (s *screen) notices() []block {
	var blocks []block
	if w := s.workplace(); w != nil {
		blocks = append(blocks, block{key: "workplace:" + w.ScopeID, template: "workplace", data: w})
	}
	for _, a := range s.AgentList() {
		concerned := s.Place.View == viewChat || s.Task != nil && s.Task.Holder.ID == a.ID
		if concerned && len(a.Notices) > 0 {
			blocks = append(blocks, block{key: a.ID, template: "notice-strip", data: a, stamp: a.Name + strings.Join(a.Notices, "\n")})
		}
	}
	return blocks
}

// Everyone returns the people and Agents who are here, then those away.
func (s *screen) Everyone() []room.Participant { return slices.Concat(s.Participants, s.Away) }

// roleChoice is a role that an owner can give.
type roleChoice struct {
	Role room.Role
	Can  string
}

// Roles returns the roles that an owner can give.
func (*screen) Roles() []roleChoice {
	return []roleChoice{
		{room.Approver, "Lands Changes, and decides what runs on the Agent's machine"},
		{room.Collaborator, "Talks, starts Tasks and answers questions"},
		{room.Viewer, "Only reads"},
	}
}

// APIPath is the prefix of the Room's files.
func (s *screen) APIPath() string { return room.APIPath(s.RoomID) }
