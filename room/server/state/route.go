package state

import (
	"reflect"
	"slices"
	"time"

	"free4chat-agent/room"
)

const (
	// maxRelays bounds the calls that wait for one Agent. It is below
	// maxControls, so that calls alone cannot get its stream cut off.
	maxRelays    = 16
	relayTimeout = 12 * time.Second
)

// offer records a host's capabilities as the Agent's own, and returns the host
// as others are shown it: with no more than a hosted Room's one.
func (s *seat) offer(host room.RuntimeHost) *room.RuntimeHost {
	s.offers, host.Capabilities = host.Capabilities, host.Capabilities[:min(1, len(host.Capabilities))]
	return &host
}

// callable returns the capabilities that a Human may call from an App, and the
// Agent that serves them: the one that published it.
func (r *Room) callable(p *app, human *seat) (*seat, []room.Descriptor) {
	agent := r.seat(p.AgentID)
	switch {
	case p.bundle == nil || agent == nil || agent.stream == nil || agent.host == nil:
		return nil, nil
	case !human.Connected || human.Role == room.Viewer:
		return nil, nil
	case !r.rules.Offers(room.ExtAdapters): // where the last writer speaks for all of a host's Agents
		return agent, agent.host.Capabilities
	}
	return agent, agent.offers
}

func route(p *app, agent, human *seat, capabilities []room.Descriptor) room.CapabilityRoute {
	route := room.CapabilityRoute{
		AppInstanceID: p.AppInstanceID, BundleRevision: p.BundleRevision, TaskRequestID: p.TaskRequestID,
		AgentParticipantID: agent.ID, HumanParticipantID: human.ID, RuntimeHostID: agent.RuntimeHostID,
	}
	for _, d := range capabilities {
		route.CapabilityIDs = append(route.CapabilityIDs, d.CapabilityID)
	}
	return route
}

// routes returns the ways in which a Human may call an Agent's capabilities. A
// lane joins the two exactly while there is one, so whatever changes the
// answer must be followed by rosterChanged.
func (r *Room) routes(agent, human *seat) (routes []room.CapabilityRoute) {
	for _, p := range r.apps {
		if server, capabilities := r.callable(p, human); server == agent && len(capabilities) > 0 {
			routes = append(routes, route(p, agent, human, capabilities))
		}
	}
	return routes
}

// accessNews tells the page what its App may call, if that has changed.
func (l *AppLink) accessNews() []room.AppMessage {
	r := l.seat.r
	var access *room.CapabilityAccess
	if agent, capabilities := r.callable(l.app, l.seat); len(capabilities) > 0 {
		access = &room.CapabilityAccess{
			Agent: appPerson(agent.Author), TaskRequestID: l.app.TaskRequestID, Capabilities: capabilities,
			Media: r.rules.Media, Relay: agent.extensions.Has(room.ExtAdapters),
		}
		if agent.data.serves(l.seat.data) {
			access.LaneSessionID = agent.data.id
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
	from     *AppLink
	deadline int64
}

// relayCall passes a call to the Agent, for a page that has no lane. The Room
// reads none of it: it vouches for who calls from which App.
func (l *AppLink) relayCall(m room.AppMessage) error {
	r := l.seat.r
	agent, capabilities := r.callable(l.app, l.seat)
	switch {
	case l.mayWrite() != nil:
		return room.Refuse(room.CallUnauthorized, "A viewer cannot call capabilities.")
	case len(capabilities) == 0 || !agent.extensions.Has(room.ExtAdapters):
		return room.Refuse(room.CallUnavailable, "This App has no capability to call at present.")
	case len(m.Payload) == 0 || len(m.Payload) > room.MaxCallBytes:
		return room.Refuse(room.CallInvalid, "A call has at most %d bytes.", room.MaxCallBytes)
	}
	st := agent.stream
	st.relays = slices.DeleteFunc(st.relays, func(c relayed) bool { return r.now >= c.deadline })
	// Half each, so that one person's unanswered calls cannot shut out the rest.
	theirs := slices.DeleteFunc(slices.Clone(st.relays), func(c relayed) bool { return c.from.seat != l.seat })
	if len(theirs) >= maxRelays/2 || len(st.relays) >= maxRelays || len(st.controls) >= maxRelays {
		return room.Refuse(room.CallBusy, "The Agent has too many calls to answer. Try again shortly.")
	}
	c := relayed{r.newID(), l, r.now + relayTimeout.Milliseconds()}
	st.relays = append(st.relays, c)
	agent.control(&room.RelayedCall{Type: room.FrameCall, ID: c.id, Route: new(route(l.app, agent, l.seat, capabilities)), Message: m.Payload})
	return nil
}

// CallResult passes an Agent's answer to the page that asked. An unknown or
// repeated one is dropped.
func (st *Stream) CallResult(answer room.RelayedCall) {
	c := find(st.relays, func(c relayed) bool { return c.id == answer.ID })
	if c.from == nil || st.Closed() {
		return
	}
	st.relays = without(st.relays, c)
	if len(answer.Message) <= room.MaxCallBytes && c.from.mayWrite() == nil {
		c.from.push(room.AppMessage{Type: room.AppCallResult, Payload: answer.Message})
	}
}
