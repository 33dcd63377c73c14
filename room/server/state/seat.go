package state

import (
	"slices"

	"free4chat-agent/room"
	"free4chat-agent/room/server/push"
	"free4chat-agent/room/server/state/apps"
	"free4chat-agent/room/server/state/media"
	"free4chat-agent/room/server/state/seq"
)

// standing is how a participant relates to the Room.
type standing int

const (
	seated  standing = iota
	away             // the lease ran out, but a token or a proof brings them back
	removed          // by the owner; kept so that they can be told so
	gone             // no longer among the Room's seats
)

// maxSeats bounds the participants that a Room remembers, absent ones included.
const maxSeats = 128

// seat is a participant. The Participant's pointers are replaced, never
// written through, because copies of it leave the Room.
type seat struct {
	room.Participant
	r        *Room
	standing standing
	deadline int64 // of the lease
	token    digest
	keys     []*invite // those they have shown
	sent     memory[receipt]
	peer     *media.Peer
	User     *apps.User

	// Humans only.
	sockets int
	vouched bool         // the owner gave them their role
	device  *push.Device // replaced, never written through
	sealed  []byte       // an owner's key, readable with this seat's token

	// Agents only.
	extensions room.Extensions
	proof      *digest
	host       *room.RuntimeHost
	hostClaim  int64             // when it first named its host, by Room.hostCount
	offers     []room.Descriptor // all of its own capabilities
	stream     *Stream
	call       *Call
	info       *room.AgentInfo
	infoBytes  int
	workplace  *room.Workplace // in Room chat
	activity   map[string]room.Activity
	progress   map[string]room.Progress
	snapshot   []byte
	lost       int64 // the newest evicted event that it would have been sent
	lastWait   int64
}

// receipt is what a send with a client key gave.
type receipt struct {
	room.FrameResult
	File room.Attachment `json:"file,omitzero"`
}

// seats are the participants that a Room remembers, by time of joining.
type seats []*seat

func (all seats) byID(id string) *seat {
	return seq.Find(all, func(s *seat) bool { return s.ID == id })
}

func (all seats) occupants() (n int) {
	for _, s := range all {
		if s.standing == seated {
			n++
		}
	}
	return n
}

// ownerSeats are kept back, so that a full Room's owner can come and make space.
const ownerSeats = 2

func (all seats) checkSpace(role room.Role) error {
	limit := room.MaxParticipants
	if role == room.Owner {
		limit += ownerSeats
	}
	if all.occupants() >= limit {
		return room.Refuse("room_full", "This Room has %d participants, which is the limit. Try again when someone has left.", room.MaxParticipants)
	}
	return nil
}

// addSeat makes a seat that nobody has taken yet. If the Room remembers too
// many, it forgets the one that has been absent longest.
func (r *Room) addSeat(kind room.Kind) *seat {
	if len(r.seats) >= maxSeats {
		absent := slices.DeleteFunc(slices.Clone(r.seats), func(s *seat) bool { return s.standing == seated })
		slices.MinFunc(absent, func(a, b *seat) int { return int(a.LastSeenAt - b.LastSeenAt) }).unseat(gone)
	}
	s := &seat{r: r, standing: away}
	s.ID, s.Kind, s.JoinedAt = r.newID(), kind, r.now
	s.equip()
	r.seats = append(r.seats, s)
	return s
}

// equip gives a new seat its part in media and Apps.
func (s *seat) equip() {
	s.peer, s.User = s.r.Media.Add(&s.Participant, asSeat{s}), s.r.apps.User(&s.Participant, asSeat{s})
}

// sit makes s present.
func (s *seat) sit() {
	s.standing, s.Connected = seated, true
	s.renew()
	s.r.rosterChanged()
}

func (s *seat) renew() {
	s.LastSeenAt, s.deadline = s.r.now, s.r.now+s.r.rules.Lease.Milliseconds()
}

// leased reports whether only its lease keeps s seated.
func (s *seat) leased() bool { return s.standing == seated && s.sockets == 0 }

func (s *seat) lapse() {
	if s.r.rules.KeepsSeats && (s.Kind == room.Human || s.proof != nil) {
		s.unseat(away)
	} else {
		s.unseat(gone)
	}
}

// unseat takes s out of the Room, with everything that depends on its presence.
func (s *seat) unseat(to standing) {
	r := s.r
	r.news.deserted(s)
	s.dropStream(room.CloseGone)
	s.endCards(room.CardExpired, "")
	s.peer.End()
	s.standing, s.Connected, s.Surface, s.snapshot = to, false, nil, nil
	if to == gone {
		r.seats = seq.Without(r.seats, s)
		r.Media.Remove(s.peer)
	}
	if to != away {
		s.device = nil
		s.sent, s.sealed, s.info, s.infoBytes, s.workplace = memory[receipt]{}, nil, nil, 0, nil
	}
	r.rosterChanged()
}

// reachable reports whether an event addressed to s will get there. Ours
// replays it after a reconnect, and a Human reads it on returning.
func (s *seat) reachable() bool {
	switch {
	case s == nil:
		return false
	case !s.r.rules.KeepsSeats:
		return s.Connected
	}
	return s.standing == seated || (s.standing == away && s.Kind == room.Human)
}

var (
	errUnauthorized = room.CodeUnauthorized.Because("This Room does not know you, or no longer does. Join it again.")
	errRemoved      = room.CodeRemoved.Because("The Room's owner removed you. Ask them for a new invite link.")
)

// authenticate returns the seat that a token belongs to.
func (all seats) authenticate(kind room.Kind, id, token string) (*seat, error) {
	s := all.byID(id)
	switch {
	case s == nil || !s.token.matches(token):
		return nil, errUnauthorized
	case s.standing == removed:
		return nil, errRemoved
	case s.Kind == room.Human && kind == room.Agent:
		return nil, room.Refuse("agent_only", "Only an Agent can do this.")
	case s.Kind != kind, s.Kind == room.Agent && s.standing != seated:
		return nil, errUnauthorized
	}
	return s, nil
}

func (all seats) participants(match func(*seat) bool) []room.Participant {
	list := []room.Participant{}
	for _, s := range all {
		if match(s) {
			list = append(list, s.Participant)
		}
	}
	return list
}

func connected(s *seat) bool { return s.Connected }

func (all seats) roster() []room.RosterEntry {
	list := []room.RosterEntry{}
	for _, p := range all.participants(connected) {
		entry := room.RosterEntry{Author: p.Author, RuntimeHostID: p.RuntimeHostID, Surface: p.Surface}
		if p.Capabilities != nil {
			entry.Advertised = p.Capabilities.Advertised
		}
		list = append(list, entry)
	}
	return list
}
