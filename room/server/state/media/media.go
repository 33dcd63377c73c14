// Package media is what a Room knows of sound: what has been granted, who is
// connected to the SFU, and the Live Transcript. Like the Room, it is a plain
// value.
//
// An SFU operation takes time, so most come in two halves: a Peer's May method
// before it, and a method of Media that records its outcome.
package media

import (
	"free4chat-agent/room"
	"free4chat-agent/room/server/rules"
	"free4chat-agent/room/server/state/seq"
)

// Room is what Media needs of the Room around it.
type Room interface {
	Now() int64
	NewID() string
	Owned() bool
	ExpiresAt() int64
	Routes(agentID, humanID string) []room.CapabilityRoute
	Changed()       // tells people
	RosterChanged() // tells everyone, after a Review
}

// Seat is what a Peer needs of its participant.
type Seat interface {
	Seated() bool
	May(room.Role) error
	Speech() room.Speech
	SpeaksForHost() bool
	Wake() // has an Agent sent its Grants
}

// Media is that of one Room. Its exported fields outlast a restart.
type Media struct {
	Epoch    int64 // of the newest transcript
	Stamp    int64 // of the newest grant whose epoch is a time
	Segments Segments

	room  Room
	rules *rules.Rules
	peers []*Peer

	transcript room.LiveTranscript
	// scribe is the one Agent that an owned Room's transcript lets listen. A
	// host's id is public, so there it proves nothing by itself.
	scribe *Peer
	notes  room.MeetingNotes
	hungUp map[string]departure // by participant
	cuts   []Cut
}

// New returns the Media of a Room with nobody in it.
func New(r Room, rules *rules.Rules) *Media {
	return &Media{room: r, rules: rules, hungUp: map[string]departure{}}
}

// Peer is a Human or an Agent, as far as media goes.
type Peer struct {
	*room.Participant
	m    *Media
	seat Seat

	voice       int64     // the epoch of an Agent's voice grant, or 0
	stopped     lastWords // of the transcript that it wrote until someone stopped it
	interrupted int64     // when a person last started to talk under that grant
	// The SFU sessions: one for tracks, and one for lanes alone.
	sound, data *session
}

// Add makes a Peer of a participant, whom it goes on reading through who.
func (m *Media) Add(who *room.Participant, seat Seat) *Peer {
	p := &Peer{Participant: who, m: m, seat: seat}
	m.peers = append(m.peers, p)
	return p
}

// Remove forgets a Peer that has ended.
func (m *Media) Remove(p *Peer) { m.peers = seq.Without(m.peers, p) }

func (m *Media) peer(id string) *Peer {
	return seq.Find(m.peers, func(p *Peer) bool { return p.ID == id })
}

// End ends what p holds only for as long as it is the same presence.
func (p *Peer) End() {
	p.sound.end()
	p.EndLanes()
	p.Silence()
}

// EndLanes ends the data session.
func (p *Peer) EndLanes() { p.data.end() }

// Silence ends an Agent's grant to speak.
func (p *Peer) Silence() { p.voice = 0 }
