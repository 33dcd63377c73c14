package apps

import (
	"reflect"
	"slices"
	"time"

	"free4chat-agent/room"
	"free4chat-agent/room/server/state/seq"
)

const (
	// maxRelays bounds the calls that wait for one Agent. It is low enough that
	// calls alone cannot get its stream cut off.
	maxRelays    = 16
	relayTimeout = 12 * time.Second
)

// callable returns what a Human may call from an App, and the Agent that serves
// it: the one that published the App.
func (a *Apps) callable(p *App, human *User) (agent *User, capabilities []room.Descriptor, relayed bool) {
	agent = a.room.User(p.AgentID)
	if p.Bundle != nil && agent != nil && agent.seat.Streaming() && human.Connected && human.Role != room.Viewer {
		capabilities, relayed = agent.seat.Offers()
	}
	return agent, capabilities, relayed
}

func route(p *App, agent, human *User, capabilities []room.Descriptor) room.CapabilityRoute {
	route := room.CapabilityRoute{
		AppInstanceID: p.AppInstanceID, BundleRevision: p.BundleRevision, TaskRequestID: p.TaskRequestID,
		AgentParticipantID: agent.ID, HumanParticipantID: human.ID, RuntimeHostID: agent.RuntimeHostID,
	}
	for _, d := range capabilities {
		route.CapabilityIDs = append(route.CapabilityIDs, d.CapabilityID)
	}
	return route
}

// Routes returns the ways in which a Human may call an Agent's capabilities. A
// lane joins the two exactly while there is one, so whatever changes the
// answer must be followed by RosterChanged.
func (a *Apps) Routes(agent, human *User) (routes []room.CapabilityRoute) {
	for _, p := range a.All {
		if server, capabilities, _ := a.callable(p, human); server == agent && len(capabilities) > 0 {
			routes = append(routes, route(p, agent, human, capabilities))
		}
	}
	return routes
}

// accessNews tells the page what its App may call, if that has changed.
func (l *Link) accessNews() []room.AppMessage {
	a := l.user.apps
	var access *room.CapabilityAccess
	if agent, capabilities, relays := a.callable(l.app, l.user); len(capabilities) > 0 {
		access = &room.CapabilityAccess{
			Agent: appPerson(agent.Author), TaskRequestID: l.app.TaskRequestID, Capabilities: capabilities,
			Media: a.rules.Media, Relay: relays, LaneSessionID: agent.seat.LaneTo(l.user.ID),
		}
	}
	if reflect.DeepEqual(access, l.access) {
		return nil
	}
	l.access = access
	return []room.AppMessage{{Type: room.AppCapabilities, Access: access}}
}

// relayed is a call that an Agent has yet to answer.
type relayed struct {
	id       string
	from     *Link
	deadline int64
}

// relayCall passes a call to the Agent, for a page that has no lane. The Room
// reads none of it: it vouches for who calls from which App.
func (l *Link) relayCall(m room.AppMessage) error {
	a := l.user.apps
	agent, capabilities, relays := a.callable(l.app, l.user)
	switch {
	case l.mayWrite() != nil:
		return room.Refuse(room.CallUnauthorized, "A viewer cannot call capabilities.")
	case len(capabilities) == 0 || !relays:
		return room.Refuse(room.CallUnavailable, "This App has no capability to call at present.")
	case len(m.Payload) == 0 || len(m.Payload) > room.MaxCallBytes:
		return room.Refuse(room.CallInvalid, "A call has at most %d bytes.", room.MaxCallBytes)
	}
	agent.relays = slices.DeleteFunc(agent.relays, func(c relayed) bool { return a.room.Now() >= c.deadline })
	// Half each, so that one person's unanswered calls cannot shut out the rest.
	theirs := slices.DeleteFunc(slices.Clone(agent.relays), func(c relayed) bool { return c.from.user != l.user })
	c := relayed{a.room.NewID(), l, a.room.Now() + relayTimeout.Milliseconds()}
	call := &room.RelayedCall{Type: room.FrameCall, ID: c.id, Route: new(route(l.app, agent, l.user, capabilities)), Message: m.Payload}
	if len(theirs) >= maxRelays/2 || len(agent.relays) >= maxRelays || !agent.seat.Relay(call, maxRelays) {
		return room.Refuse(room.CallBusy, "The Agent has too many calls to answer. Try again shortly.")
	}
	agent.relays = append(agent.relays, c)
	return nil
}

// CallResult passes an Agent's answer to the page that asked. An unknown or
// repeated one is dropped.
func (u *User) CallResult(answer room.RelayedCall) {
	c := seq.Find(u.relays, func(c relayed) bool { return c.id == answer.ID })
	if c.from == nil {
		return
	}
	u.relays = seq.Without(u.relays, c)
	if len(answer.Message) <= room.MaxCallBytes && c.from.mayWrite() == nil {
		c.from.push(room.AppMessage{Type: room.AppCallResult, Payload: answer.Message})
	}
}
