package media

import (
	"cmp"
	"slices"
	"strings"

	"free4chat-agent/room"
)

// maxChannels bounds the channels of one request.
const maxChannels = 33

var (
	errNoRoutes       = room.Refuse("participant_data_transport_unavailable", "Nobody may call this Agent's capabilities at present.")
	errInvalidChannel = room.Refuse("invalid_data_channel", "Name 1 to %d data channels, each local or remote.", maxChannels)
	errLaneShape      = room.Refuse("participant_direct_channel_shape_forbidden", "A lane is ordered and named after its pair. The Agent publishes it, and the person subscribes with waitForAck and canReply.")
	errLanePair       = room.Refuse("participant_direct_pair_not_authorized", "No route joins this Agent and this person.")

	// ErrNoChannel refuses a subscription to a channel that is not there.
	ErrNoChannel = room.Refuse("datachannel_session_not_found", "There is no such data channel.")
)

// lane is a private data channel from an Agent to one Human's data session.
type lane struct {
	id   uint16
	peer *session
}

// mayServe reports whether the Agent p may have a lane to a Human's session.
func (p *Peer) mayServe(c *session) bool { return len(p.routesTo(c)) > 0 }

func (p *Peer) routesTo(c *session) []room.CapabilityRoute {
	if c == nil || !c.ready || c.peer.data != c || c.peer.Kind != room.Human || p.Kind != room.Agent {
		return nil
	}
	return p.m.room.Routes(p.ID, c.peer.ID)
}

// Transport returns who may call the Agent p.
func (p *Peer) Transport() *room.ParticipantTransport {
	t := &room.ParticipantTransport{Routes: []room.CapabilityRoute{}, Sources: []room.DataSource{}}
	for _, human := range p.m.peers {
		if routes := p.routesTo(human.data); len(routes) > 0 {
			t.Routes = append(t.Routes, routes...)
			t.Sources = append(t.Sources, room.DataSource{ParticipantID: human.ID, SessionID: human.data.id})
		}
	}
	return t
}

// serves reports whether an Agent's session has a lane ready for a Human's.
func (c *session) serves(peer *session) bool {
	return c != nil && c.ready && slices.ContainsFunc(c.lanes, func(l lane) bool { return l.peer == peer })
}

// LaneTo returns the session on which the Agent has a lane ready for a Human, if any.
func (p *Peer) LaneTo(humanID string) string {
	if human := p.m.peer(humanID); human != nil && p.data.serves(human.data) {
		return p.data.id
	}
	return ""
}

func (c *session) closeLanes(match func(lane) bool) {
	if c != nil {
		c.cut(Cut{Channels: extract(&c.lanes, match, func(l lane) uint16 { return l.id })})
	}
}

// DataReady says whether a page can take lanes.
type DataReady struct{ AppDataChannelReady bool }

// Apply does what the frame asks.
func (f DataReady) Apply(h *Peer) error {
	if h.data == nil {
		return errNoSession
	}
	h.data.ready = f.AppDataChannelReady
	return nil
}

// SetReady says whether an Agent's lanes are open.
func (p *Peer) SetReady(req room.SFURequest) error {
	switch {
	case p.Kind != room.Agent:
		return errAgentOnly
	case p.session(req.SessionID) != p.data:
		return room.CodeUnauthorized.Because("That is not the current data session.")
	case req.Ready == nil:
		return room.CodeInvalidRequest.Because("ready must be true or false.")
	case *req.Ready && p.granted(room.PurposeData) != nil:
		return errNoRoutes
	}
	p.data.ready = *req.Ready
	p.m.room.Changed()
	return nil
}

// MayOpenChannels checks the channels of a request, each of which must have its
// publisher's SessionID if it is remote.
func (p *Peer) MayOpenChannels(req room.SFURequest) error {
	check := p.mayShare
	switch {
	case len(req.DataChannels) == 0 || len(req.DataChannels) > maxChannels:
		return errInvalidChannel
	case req.Transport == room.DirectTransport && p.session(req.SessionID) == p.data:
		check = p.mayPair
	case req.Transport != "":
		return room.Refuse("participant_direct_transport_forbidden", "Lanes need the transport %s, on a data session.", room.DirectTransport)
	case p.Kind == room.Agent:
		return room.Refuse("agent_datachannel_forbidden", "An Agent has no data channels but its lanes.")
	}
	for _, channel := range req.DataChannels {
		if err := check(channel); err != nil {
			return err
		}
	}
	return nil
}

// mayShare checks a channel among people.
func (p *Peer) mayShare(c room.DataChannel) error {
	switch publisher := p.m.session(c.SessionID); {
	case c.Name == "" || len(c.Name) > maxTrackName || (c.Location != room.Local && c.Location != room.Remote):
		return errInvalidChannel
	case strings.HasPrefix(c.Name, room.DirectTransport):
		return errLaneShape
	case (c.Location == room.Local || c.CanReply) && !p.maySpeak():
		return room.CodeForbidden.Because("A viewer can only receive.")
	case c.Location == room.Remote && (publisher == nil || publisher.peer.Kind != room.Human):
		return ErrNoChannel
	}
	return nil
}

// mayPair checks one end of a lane.
func (p *Peer) mayPair(c room.DataChannel) error {
	peer := cmp.Or(p.m.peer(c.PeerParticipantID), &Peer{Participant: new(room.Participant)})
	switch {
	case p.Kind == room.Agent && (!c.Ordered || c.Location != room.Local || c.Name != room.LaneName(p.ID, c.PeerParticipantID)),
		p.Kind == room.Human && (!c.Ordered || c.Location != room.Remote || c.Name != room.LaneName(c.PeerParticipantID, p.ID) || !c.WaitForAck || !c.CanReply):
		return errLaneShape
	case p.Kind == room.Agent && !p.mayServe(peer.data),
		p.Kind == room.Human && (!peer.data.serves(p.data) || peer.data.id != c.SessionID):
		return errLanePair
	}
	return nil
}

// ChannelOpened records a channel that was checked. Only an Agent's end of a
// lane is kept, since closing that closes the other.
func (m *Media) ChannelOpened(sessionID string, channel room.DataChannel, id uint16) {
	c := m.session(sessionID)
	if c == nil || c.peer.Kind != room.Agent {
		return
	}
	peer := cmp.Or(m.peer(channel.PeerParticipantID), &Peer{Participant: new(room.Participant)}).data
	c.closeLanes(func(l lane) bool { return l.peer == peer })
	c.lanes = append(c.lanes, lane{id, peer})
	m.room.Changed()
	m.Review()
}

// CloseChannels forgets the channels of a request, which the caller then closes.
func (p *Peer) CloseChannels(req room.SFURequest) error {
	c := p.session(req.SessionID)
	switch n := len(req.DataChannels); {
	case p.Kind == room.Agent && c != p.data:
		return room.Refuse("agent_datachannel_forbidden", "An Agent has no data channels but its lanes.")
	case n == 0 || n > maxChannels || slices.ContainsFunc(req.DataChannels, func(d room.DataChannel) bool { return d.ID == nil }):
		return room.Refuse("invalid_data_channel", "Name 1 to %d data channels by id.", maxChannels)
	}
	c.lanes = slices.DeleteFunc(c.lanes, func(l lane) bool {
		return slices.ContainsFunc(req.DataChannels, func(d room.DataChannel) bool { return *d.ID == l.id })
	})
	p.m.room.Changed()
	return nil
}
