package media

import (
	"slices"

	"free4chat-agent/room"
	"free4chat-agent/room/server/state/seq"
)

// The Room knows every track and lane that flows through the SFU on its
// behalf. After any change it goes over them all, and cuts those that the
// rules no longer allow. So there is no list of occasions on which to revoke,
// and an SFU operation that races with a revocation needs no undoing: it is
// recorded, and cut like any other.

// Cut is something that the SFU must stop at once.
type Cut struct {
	SessionID string
	Whole     bool // the session itself
	Mids      []string
	Channels  []uint16
}

// TakeCuts returns the cuts made since it was last called.
func (m *Media) TakeCuts() []Cut {
	cuts := m.cuts
	m.cuts = nil
	return cuts
}

// session is a participant's connection to the SFU.
type session struct {
	id   string
	peer *Peer

	published  []*publication
	subscribed []subscription
	muted      bool

	lanes []lane // an Agent's
	ready bool   // for lanes
}

type publication struct {
	room.Track
	owner  *session
	listed bool // others may subscribe
}

type subscription struct {
	mid     string
	source  *publication // nil if it ended as it was subscribed to
	playing bool         // the browser has said that it is ready
}

func (m *Media) session(id string) *session {
	for _, s := range m.peers {
		if found := s.session(id); found != nil {
			return found
		}
	}
	return nil
}

func (p *Peer) session(id string) *session {
	return seq.Find([]*session{p.sound, p.data}, func(own *session) bool { return own != nil && own.id == id })
}

// end cuts the whole session, if there is one.
func (c *session) end() {
	if c == nil {
		return
	}
	s := c.peer
	if c.published = nil; c == s.sound {
		s.sound = nil
		s.m.depart(s.Author)
	} else {
		s.data = nil
	}
	s.m.cuts = append(s.m.cuts, Cut{SessionID: c.id, Whole: true})
}

// SessionEnded records that the SFU has lost a session.
func (m *Media) SessionEnded(id string) {
	if c := m.session(id); c != nil {
		c.end()
		m.room.RosterChanged()
	}
}

func (c *session) publication(name string) *publication {
	if c == nil {
		return nil
	}
	return seq.Find(c.published, func(p *publication) bool { return p.TrackName == name })
}

func (c *session) listed() []room.Track {
	tracks := []room.Track{}
	if c != nil {
		for _, p := range c.published {
			if p.listed {
				tracks = append(tracks, p.Track)
			}
		}
	}
	return tracks
}

// reaches reports whether p may flow to s. An Agent gets people's audio alone.
func (p *publication) reaches(s *Peer) bool {
	return p != nil && p.listed && slices.Contains(p.owner.published, p) && s.mayHear() &&
		(s.Kind == room.Human || (p.Kind == room.AudioTrack && p.owner.peer.Kind == room.Human))
}

// Review cuts whatever may no longer flow.
func (m *Media) Review() {
	m.reviewGrants()
	for _, s := range m.peers {
		if !s.Connected {
			s.End()
		}
		if !s.maySpeak() {
			s.sound.withdraw(func(*publication) bool { return true })
		}
	}
	for _, s := range m.peers {
		s.sound.unsubscribe(func(sub subscription) bool { return !sub.source.reaches(s) })
		s.data.closeLanes(func(l lane) bool { return !s.mayServe(l.peer) })
	}
}

func (c *session) withdraw(match func(*publication) bool) {
	if c != nil {
		c.cut(Cut{Mids: extract(&c.published, match, func(p *publication) string { return p.Mid })})
	}
}

func (c *session) unsubscribe(match func(subscription) bool) {
	if c != nil {
		c.cut(Cut{Mids: extract(&c.subscribed, match, func(s subscription) string { return s.mid })})
	}
}

func (c *session) cut(cut Cut) {
	if cut.SessionID = c.id; len(cut.Mids)+len(cut.Channels) > 0 {
		c.peer.m.cuts = append(c.peer.m.cuts, cut)
	}
}

// extract removes the elements that match, and returns their keys.
func extract[T, K any](list *[]T, match func(T) bool, key func(T) K) (keys []K) {
	*list = slices.DeleteFunc(*list, func(v T) bool {
		gone := match(v)
		if gone {
			keys = append(keys, key(v))
		}
		return gone
	})
	return keys
}

var errNoSession = room.Refuse("media_unavailable", "You have no such media session. Join the call again.")

// Mute says whether a person is muted.
type Mute struct{ Muted bool }

// Apply does what the frame asks.
func (f Mute) Apply(h *Peer) error {
	if h.sound == nil {
		return errNoSession
	}
	h.sound.muted = f.Muted
	return nil
}

// Unpublish ends a track.
type Unpublish struct{ TrackName string }

// Apply does what the frame asks.
func (f Unpublish) Apply(h *Peer) error {
	h.sound.withdraw(func(p *publication) bool { return p.TrackName == f.TrackName })
	return nil
}

// HangUp ends a session.
type HangUp struct{ SessionID string }

// Apply does what the frame asks.
func (f HangUp) Apply(h *Peer) error {
	h.session(f.SessionID).end()
	return nil
}

// VoiceReady records that a browser plays an Agent's voice, so that the Agent
// may start to speak.
type VoiceReady struct{ AgentParticipantID, SessionID, TrackName string }

// Apply does what the frame asks.
func (f VoiceReady) Apply(h *Peer) error {
	agent := h.m.connectedAgent(f.AgentParticipantID)
	switch {
	case agent == nil:
		return errNoAgent
	case !agent.maySpeak():
		return errNoVoice
	case h.sound == nil:
		return errNoSession
	}
	voice := agent.session(f.SessionID).publication(f.TrackName)
	i := slices.IndexFunc(h.sound.subscribed, func(sub subscription) bool { return sub.source == voice })
	if i < 0 {
		return room.Refuse("agent_publication_not_ready", "Subscribe to the Agent's current track first.")
	}
	h.sound.subscribed[i].playing = true
	return nil
}

// played reports whether any browser plays p.
func (p *publication) played() bool {
	return slices.ContainsFunc(p.owner.peer.m.peers, func(s *Peer) bool {
		return s.sound != nil && slices.ContainsFunc(s.sound.subscribed, func(sub subscription) bool { return sub.source == p && sub.playing })
	})
}
