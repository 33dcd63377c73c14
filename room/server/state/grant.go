package state

import (
	"cmp"

	"free4chat-agent/room"
)

// media is what a Room knows of sound: what has been granted, who is connected
// to the SFU, and the Live Transcript.
type media struct {
	transcript room.LiveTranscript
	// scribe is the one Agent that an owned Room's transcript lets listen. A
	// host's id is public, so there it proves nothing by itself.
	scribe *seat
	notes  room.MeetingNotes

	epoch     int64 // of the newest transcript
	stamp     int64 // of the newest grant whose epoch is a time
	hostCount int64 // orders the Agents' claims to their hosts

	segments segments
	hungUp   memory[departure] // by participant
	cuts     []Cut
}

// speaker is the part of a seat that is about media.
type speaker struct {
	hostClaim   int64 // when an Agent first named its host, by media.hostCount
	voice       int64 // the epoch of an Agent's voice grant, or 0
	interrupted int64 // when a person last started to talk under that grant
	// The SFU sessions: one for tracks, and one for lanes alone.
	sound, data *session
}

// endMedia ends what s holds only for as long as it is the same presence.
func (s *seat) endMedia() {
	s.sound.end()
	s.data.end()
	s.voice = 0
}

// setHost records an Agent's host. In a Room with no owner the last writer
// speaks for all of the host's Agents; in an owned one each speaks for itself.
func (s *seat) setHost(host *room.RuntimeHost) {
	host = s.offer(*host)
	if s.RuntimeHostID != host.ID {
		s.r.hostCount++
		s.RuntimeHostID, s.hostClaim, s.voice = host.ID, s.r.hostCount, 0
	}
	for _, other := range s.r.seats {
		if other == s || (other.RuntimeHostID == host.ID && !s.r.Owned()) {
			other.host = host
		}
	}
}

// senior returns the Agent that named a host first, or nil. Any other may have
// copied the id from it.
func (r *Room) senior(hostID string) (first *seat) {
	for _, s := range r.seats {
		if s.host != nil && s.host.ID == hostID && s.standing != removed && (first == nil || s.hostClaim < first.hostClaim) {
			first = s
		}
	}
	return first
}

func (s *seat) speech() room.Speech {
	if s == nil || s.host == nil {
		return room.Speech{}
	}
	return s.host.Speech
}

// transcribes reports whether the Live Transcript's grant covers s.
func (s *seat) transcribes() bool {
	r := s.r
	return r.transcript.Active && s.standing == seated && s.speech().STT &&
		s.RuntimeHostID == r.transcript.ProducerRuntimeHostID && (r.scribe == nil || r.scribe == s)
}

func (s *seat) takesNotes() bool {
	return s.standing == seated && s.r.notes.AgentParticipantID == s.ID
}

// mayHear reports whether s may be sent people's audio.
func (s *seat) mayHear() bool { return s.Kind == room.Human || s.transcribes() || s.takesNotes() }

// maySpeak reports whether s may publish a track.
func (s *seat) maySpeak() bool {
	if s.Kind == room.Human {
		return s.Role != room.Viewer
	}
	return s.voice != 0
}

// reviewGrants ends each grant whose conditions no longer hold. None comes
// back by itself.
func (r *Room) reviewGrants() {
	if find(r.seats, (*seat).transcribes) == nil {
		r.transcript, r.scribe = room.LiveTranscript{}, nil
	}
	if find(r.seats, (*seat).takesNotes) == nil {
		r.notes = room.MeetingNotes{}
	}
	for _, s := range r.seats {
		if !s.speech().TTS {
			s.voice = 0
		}
	}
}

// newStamp returns the time, or just after if that has been an epoch already.
func (r *Room) newStamp() int64 {
	r.stamp = max(r.stamp+1, r.now)
	return r.stamp
}

func (r *Room) connectedAgent(id string) *seat {
	return find(r.seats, func(s *seat) bool { return s.ID == id && s.Kind == room.Agent && s.Connected })
}

var errNoAgent = room.Refuse("agent_not_in_room", "That Agent is not in the Room.")

const mediaOff = "This server runs without media."

// StartTranscript lets an Agent, or a host, write the Live Transcript.
type StartTranscript struct{ AgentParticipantID, RuntimeHostID string }

func (f StartTranscript) Apply(h Human) error {
	r := h.r
	agent := r.connectedAgent(f.AgentParticipantID)
	if f.AgentParticipantID == "" {
		agent = find(r.seats, func(s *seat) bool {
			return s.Connected && s.host != nil && s.host.ID == f.RuntimeHostID && (!r.Owned() || s == r.senior(s.host.ID))
		})
	}
	switch {
	case !r.rules.Media:
		return room.Refuse("live_transcript_media_disabled", mediaOff)
	case r.transcript.Active:
		return nil
	case !agent.speech().STT || cmp.Or(f.RuntimeHostID, agent.RuntimeHostID) != agent.RuntimeHostID:
		return room.Refuse("live_transcript_unavailable", "That Agent is not connected, or its machine has no speech recognition. Its operator can run: free4chat-agent speech setup")
	}
	r.epoch++
	r.transcript = room.LiveTranscript{Active: true, ProducerRuntimeHostID: agent.RuntimeHostID, Epoch: r.epoch, StartedAt: r.now}
	if r.Owned() {
		r.scribe = agent
	}
	return nil
}

// StopTranscript ends the Live Transcript.
type StopTranscript struct{}

func (StopTranscript) Apply(h Human) error {
	h.r.transcript = room.LiveTranscript{}
	return nil
}

// StopNotes ends that.
type StopNotes struct{}

func (StopNotes) Apply(h Human) error {
	h.r.notes = room.MeetingNotes{}
	return nil
}

// StartNotes lets an Agent listen.
type StartNotes struct{ AgentParticipantID string }

func (f StartNotes) Apply(h Human) error {
	switch agent := h.r.connectedAgent(f.AgentParticipantID); {
	case !h.r.rules.Media:
		return room.Refuse("meeting_notes_media_disabled", mediaOff)
	case agent == nil:
		return errNoAgent
	case !agent.takesNotes():
		h.r.notes = room.MeetingNotes{Active: true, AgentParticipantID: agent.ID, StartedAt: h.r.newStamp()}
	}
	return nil
}

// SetVoice lets an Agent speak, or ends that.
type SetVoice struct {
	AgentParticipantID string
	Enabled            bool
}

func (f SetVoice) Apply(h Human) error {
	switch agent := h.r.connectedAgent(f.AgentParticipantID); {
	case !f.Enabled && agent != nil:
		agent.voice = 0
	case !f.Enabled:
	case !h.CanApprove():
		return h.may(room.Approver)
	case !h.r.rules.Media:
		return room.Refuse("voice_unavailable", mediaOff)
	case !agent.speech().TTS:
		return room.Refuse("voice_unavailable", "That Agent is not connected, or its machine has no speech synthesis. Its operator can run: free4chat-agent speech setup")
	case agent.voice == 0:
		agent.voice, agent.interrupted = h.r.newStamp(), 0
	}
	return nil
}

// speaking tells the Agents that may speak that a person has started to.
type speaking struct{}

func (speaking) apply(h Human) (room.FrameResult, error) {
	if h.sound == nil {
		return room.FrameResult{}, errNoSession
	}
	for _, s := range h.r.seats {
		if s.voice != 0 && s.stream != nil && !h.sound.muted && h.r.rules.BargeIn {
			s.interrupted, s.stream.dirty = h.r.newStamp(), true
		}
	}
	return room.FrameResult{}, nil
}

// mediaState returns what the Agent s has been granted.
func (s *seat) mediaState() *room.MediaState {
	r := s.r
	state := &room.MediaState{MediaAvailable: r.rules.Media, LiveTranscript: r.transcript, AgentVoiceEnabledAt: s.voice}
	state.LiveTranscript.StartedAt = 0
	if s.voice != 0 {
		state.HumanSpokeAt = s.interrupted
	}
	if s.RuntimeHostID == r.transcript.ProducerRuntimeHostID && !s.transcribes() {
		state.LiveTranscript.ProducerRuntimeHostID = "" // or it would compete with the scribe
	}
	if s.takesNotes() {
		state.MeetingNotes = room.MeetingNotes{Active: true, StartedAt: r.notes.StartedAt}
	}
	return state
}

func (r *Room) voiceGrants() map[string]room.VoiceGrant {
	grants := map[string]room.VoiceGrant{}
	for _, s := range r.seats {
		if s.voice != 0 {
			grants[s.ID] = room.VoiceGrant{Enabled: true, EnabledAt: s.voice}
		}
	}
	return grants
}

// describeMedia fills in the media keys of room_info.
func (r *Room) describeMedia(info *room.Info) {
	info.LiveTranscript, info.LiveTranscriptSegments = r.transcript, r.segments.all()
	info.MeetingNotes, info.AgentVoice = r.notes, r.voiceGrants()
	info.MediaPermissions["canSubscribeHumanAudio"] = r.transcript.Active || r.notes.Active
	info.MediaPermissions["canPublishVoice"] = len(info.AgentVoice) > 0
}

func (h Human) mediaView() room.Media {
	r := h.r
	view := room.Media{
		MediaAvailable: r.rules.Media, LiveTranscript: r.transcript, Segments: r.segments.all(),
		MeetingNotes: r.notes, AgentVoice: r.voiceGrants(),
		Speech: map[string]room.Speech{}, Callers: []room.Caller{}, Transcribers: []room.Author{},
	}
	for _, s := range r.seats {
		if tracks := s.sound.listed(); len(tracks) > 0 || (s.sound != nil && s.Kind == room.Human) {
			view.Callers = append(view.Callers, room.Caller{Author: s.Author, SessionID: s.sound.id, Muted: s.sound.muted, Tracks: tracks})
		}
		if s.Kind != room.Agent {
			continue
		}
		if s.Connected {
			view.Speech[s.ID] = s.speech()
		}
		if s.transcribes() {
			view.Transcribers = append(view.Transcribers, s.Author)
		}
		if s.data.serves(h.data) {
			view.Lanes = append(view.Lanes, room.DataSource{ParticipantID: s.ID, SessionID: s.data.id})
		}
	}
	return view
}
