package media

import (
	"cmp"

	"free4chat-agent/room"
	"free4chat-agent/room/server/state/seq"
)

// transcribes reports whether the Live Transcript's grant covers p.
func (p *Peer) transcribes() bool {
	m := p.m
	return m.transcript.Active && p.seat.Seated() && p.seat.Speech().STT &&
		p.RuntimeHostID == m.transcript.ProducerRuntimeHostID && (m.scribe == nil || m.scribe == p)
}

func (p *Peer) takesNotes() bool {
	return p.seat.Seated() && p.m.notes.AgentParticipantID == p.ID
}

// mayHear reports whether p may be sent people's audio.
func (p *Peer) mayHear() bool { return p.Kind == room.Human || p.transcribes() || p.takesNotes() }

// maySpeak reports whether p may publish a track.
func (p *Peer) maySpeak() bool {
	if p.Kind == room.Human {
		return p.Role != room.Viewer
	}
	return p.voice != 0
}

// reviewGrants ends each grant whose conditions no longer hold. None comes
// back by itself.
func (m *Media) reviewGrants() {
	if seq.Find(m.peers, (*Peer).transcribes) == nil {
		m.transcript, m.scribe = room.LiveTranscript{}, nil
	}
	if seq.Find(m.peers, (*Peer).takesNotes) == nil {
		m.notes = room.MeetingNotes{}
	}
	for _, s := range m.peers {
		if !s.seat.Speech().TTS {
			s.voice = 0
		}
	}
}

// newStamp returns the time, or just after if that has been an epoch already.
func (m *Media) newStamp() int64 {
	m.Stamp = max(m.Stamp+1, m.room.Now())
	return m.Stamp
}

func (m *Media) connectedAgent(id string) *Peer {
	return seq.Find(m.peers, func(s *Peer) bool { return s.ID == id && s.Kind == room.Agent && s.Connected })
}

var errNoAgent = room.Refuse("agent_not_in_room", "That Agent is not in the Room.")

const mediaOff = "This server runs without media."

// StartTranscript lets an Agent, or a host, write the Live Transcript.
type StartTranscript struct{ AgentParticipantID, RuntimeHostID string }

// Apply does what the frame asks.
func (f StartTranscript) Apply(h *Peer) error {
	m := h.m
	agent := m.connectedAgent(f.AgentParticipantID)
	if f.AgentParticipantID == "" {
		agent = seq.Find(m.peers, func(s *Peer) bool {
			return s.Connected && s.RuntimeHostID == f.RuntimeHostID && s.seat.SpeaksForHost()
		})
	}
	switch {
	case !m.rules.Media:
		return room.Refuse("live_transcript_media_disabled", mediaOff)
	case m.transcript.Active:
		return nil
	case agent == nil || !agent.seat.Speech().STT || cmp.Or(f.RuntimeHostID, agent.RuntimeHostID) != agent.RuntimeHostID:
		return room.Refuse("live_transcript_unavailable", "That Agent is not connected, or its machine has no speech recognition. Its operator can run: free4chat-agent speech setup")
	}
	m.Epoch++
	m.transcript = room.LiveTranscript{Active: true, ProducerRuntimeHostID: agent.RuntimeHostID, Epoch: m.Epoch, StartedAt: m.room.Now()}
	if m.room.Owned() {
		m.scribe = agent
	}
	return nil
}

// StopTranscript ends the Live Transcript. Its Agent gets no more sound, but may
// still write down what it has heard.
type StopTranscript struct{}

// Apply does what the frame asks.
func (StopTranscript) Apply(h *Peer) error {
	m := h.m
	for _, p := range m.peers {
		if p.transcribes() {
			p.stopped = lastWords{m.transcript.Epoch, m.room.Now() + m.rules.LastWords.Milliseconds()}
		}
	}
	m.transcript = room.LiveTranscript{}
	return nil
}

// StopNotes ends that.
type StopNotes struct{}

// Apply does what the frame asks.
func (StopNotes) Apply(h *Peer) error {
	h.m.notes = room.MeetingNotes{}
	return nil
}

// StartNotes lets an Agent listen.
type StartNotes struct{ AgentParticipantID string }

// Apply does what the frame asks.
func (f StartNotes) Apply(h *Peer) error {
	switch agent := h.m.connectedAgent(f.AgentParticipantID); {
	case !h.m.rules.Media:
		return room.Refuse("meeting_notes_media_disabled", mediaOff)
	case agent == nil:
		return errNoAgent
	case !agent.takesNotes():
		h.m.notes = room.MeetingNotes{Active: true, AgentParticipantID: agent.ID, StartedAt: h.m.newStamp()}
	}
	return nil
}

// SetVoice lets an Agent speak, or ends that.
type SetVoice struct {
	AgentParticipantID string
	Enabled            bool
}

// Apply does what the frame asks.
func (f SetVoice) Apply(h *Peer) error {
	switch agent := h.m.connectedAgent(f.AgentParticipantID); {
	case !f.Enabled && agent != nil:
		agent.voice = 0
	case !f.Enabled:
	case !h.CanApprove():
		return h.seat.May(room.Approver)
	case !h.m.rules.Media:
		return room.Refuse("voice_unavailable", mediaOff)
	case agent == nil || !agent.seat.Speech().TTS:
		return room.Refuse("voice_unavailable", "That Agent is not connected, or its machine has no speech synthesis. Its operator can run: free4chat-agent speech setup")
	case agent.voice == 0:
		agent.voice, agent.interrupted = h.m.newStamp(), 0
	}
	return nil
}

// Speaking tells the Agents that may speak that a person has started to.
type Speaking struct{}

// Apply does what the frame asks.
func (Speaking) Apply(h *Peer) error {
	if h.sound == nil {
		return errNoSession
	}
	for _, s := range h.m.peers {
		if s.voice != 0 && !h.sound.muted && h.m.rules.BargeIn {
			s.interrupted = h.m.newStamp()
			s.seat.Wake()
		}
	}
	return nil
}

// Grants returns what the Agent p has been granted.
func (p *Peer) Grants() *room.MediaState {
	m := p.m
	state := &room.MediaState{MediaAvailable: m.rules.Media, LiveTranscript: m.transcript, AgentVoiceEnabledAt: p.voice}
	state.LiveTranscript.StartedAt = 0
	if p.voice != 0 {
		state.HumanSpokeAt = p.interrupted
	}
	if p.RuntimeHostID == m.transcript.ProducerRuntimeHostID && !p.transcribes() {
		state.LiveTranscript.ProducerRuntimeHostID = "" // or it would compete with the scribe
	}
	if p.takesNotes() {
		state.MeetingNotes = room.MeetingNotes{Active: true, StartedAt: m.notes.StartedAt}
	}
	return state
}

func (m *Media) voiceGrants() map[string]room.VoiceGrant {
	grants := map[string]room.VoiceGrant{}
	for _, s := range m.peers {
		if s.voice != 0 {
			grants[s.ID] = room.VoiceGrant{Enabled: true, EnabledAt: s.voice}
		}
	}
	return grants
}

// Describe fills in the media keys of room_info.
func (m *Media) Describe(info *room.Info) {
	info.LiveTranscript, info.LiveTranscriptSegments = m.transcript, m.Segments.All()
	info.MeetingNotes, info.AgentVoice = m.notes, m.voiceGrants()
	info.MediaPermissions["canSubscribeHumanAudio"] = m.transcript.Active || m.notes.Active
	info.MediaPermissions["canPublishVoice"] = len(info.AgentVoice) > 0
}

// View returns the media keys of a State.
func (p *Peer) View() room.Media {
	m := p.m
	view := room.Media{
		MediaAvailable: m.rules.Media, LiveTranscript: m.transcript, Segments: m.Segments.All(),
		MeetingNotes: m.notes, AgentVoice: m.voiceGrants(),
		Speech: map[string]room.Speech{}, Callers: []room.Caller{}, Transcribers: []room.Author{},
	}
	for _, s := range m.peers {
		if tracks := s.sound.listed(); len(tracks) > 0 || (s.sound != nil && s.Kind == room.Human) {
			view.Callers = append(view.Callers, room.Caller{Author: s.Author, SessionID: s.sound.id, Muted: s.sound.muted, Tracks: tracks})
		}
		if s.Kind != room.Agent {
			continue
		}
		if s.Connected {
			view.Speech[s.ID] = s.seat.Speech()
		}
		if s.transcribes() {
			view.Transcribers = append(view.Transcribers, s.Author)
		}
		if s.data.serves(p.data) {
			view.Lanes = append(view.Lanes, room.DataSource{ParticipantID: s.ID, SessionID: s.data.id})
		}
	}
	return view
}
