package state

import (
	"free4chat-agent/room"
	"free4chat-agent/room/server/state/apps"
	"free4chat-agent/room/server/state/media"
)

// asRoom and asSeat are what packages media and apps see of a Room and a seat.
type (
	asRoom struct{ *Room }
	asSeat struct{ *seat }
)

func (r asRoom) Now() int64                  { return r.now }
func (r asRoom) NewID() string               { return r.newID() }
func (r asRoom) Changed()                    { r.version++ }
func (r asRoom) RosterChanged()              { r.rosterChanged() }
func (r asRoom) Present() []room.Participant { return r.seats.participants(connected) }

func (r asRoom) User(id string) *apps.User {
	if s := r.seats.byID(id); s != nil {
		return s.User
	}
	return nil
}

func (r asRoom) Routes(agentID, humanID string) []room.CapabilityRoute {
	return r.apps.Routes(r.User(agentID), r.User(humanID))
}

func (s asSeat) Seated() bool                 { return s.standing == seated }
func (s asSeat) Streaming() bool              { return s.stream != nil }
func (s asSeat) Wake()                        { s.wake() }
func (s asSeat) May(least room.Role) error    { return Human{seat: s.seat}.may(least) }
func (s asSeat) LaneTo(humanID string) string { return s.peer.LaneTo(humanID) }

func (s asSeat) Hold() (func(), error) {
	socket, err := Human{seat: s.seat}.Open(false)
	return socket.Close, err
}

func (s asSeat) Speech() room.Speech {
	if s.host == nil {
		return room.Speech{}
	}
	return s.host.Speech
}

func (s asSeat) SpeaksForHost() bool {
	return s.host != nil && (!s.r.Owned() || s.seat == s.r.seats.senior(s.host.ID))
}

func (s asSeat) Offers() ([]room.Descriptor, bool) {
	if s.host != nil && !s.r.rules.Offers(room.ExtAdapters) { // the last writer speaks for all of a host's Agents
		return s.host.Capabilities, false
	}
	return s.offers, s.extensions.Has(room.ExtAdapters)
}

func (s asSeat) Relay(call *room.RelayedCall, backlog int) bool {
	return len(s.stream.controls) < backlog && s.control(call)
}

// Peer returns the participant that a token belongs to. A Human needs no id.
func (r *Room) Peer(id, token string) (*media.Peer, error) {
	var s *seat
	var err error
	if named := r.seats.byID(id); named != nil && named.Kind == room.Agent {
		s, err = r.seats.authenticate(room.Agent, id, token)
	} else {
		var h Human
		h, err = r.Human(token)
		s = h.seat
	}
	if err != nil {
		return nil, err
	}
	return s.peer, s.peer.MaySignal()
}

// AppendSegment adds an utterance to the Live Transcript.
func (a Agent) AppendSegment(s room.SegmentAppend) (room.Appended, error) {
	return a.peer.AppendSegment(s)
}
