package media

import (
	"cmp"
	"slices"

	"free4chat-agent/room"
)

const (
	maxHumanTracks = 4  // published at once
	maxAgentMids   = 64 // subscribed at once
	maxTrackName   = 128
)

var (
	errAgentOnly       = room.Refuse("agent_only", "Only an Agent can do this.")
	errHumanOnly       = room.Refuse("human_publish_only", "Only a person can do this.")
	errNoGrant         = room.Refuse("agent_media_not_authorized", "Nobody has let this Agent listen or speak.")
	errNotTranscribing = room.Refuse("live_transcript_not_authorized", "This Agent does not produce the Live Transcript.")
	errNoNotes         = room.Refuse("meeting_notes_not_authorized", "Nobody has let this Agent listen.")
	errNoVoice         = room.Refuse("voice_reply_not_authorized", "Nobody has let this Agent speak.")
	errDirection       = room.Refuse("agent_media_direction_forbidden", "That purpose does not allow this.")
	errInvalidTrack    = room.Refuse("invalid_track", "A track needs a trackName of at most %d bytes, and either a mid and a kind, or its publisher's sessionId.", maxTrackName)
	errNoPublication   = room.Refuse("missing_publication", "This session publishes no such track.")

	// ErrNoTrack refuses a subscription to a track that is not there, or that
	// the caller may not have.
	ErrNoTrack = room.Refuse("track_not_found", "There is no such track.")
)

// MaySignal checks that the server has an SFU.
func (p *Peer) MaySignal() error {
	switch {
	case p.m.rules.Media:
		return nil
	case p.Kind == room.Agent:
		return room.Refuse("agent_media_disabled", mediaOff)
	}
	return room.Refuse("sfu_not_configured", mediaOff)
}

// Owns checks that a session is one of the peer's current ones.
func (p *Peer) Owns(sessionID string) error {
	switch {
	case sessionID == "":
		return room.Refuse("missing_session", "sessionId is missing.")
	case p.session(sessionID) == nil:
		return room.CodeUnauthorized.Because("That media session has ended, or is not yours. Open a new one.")
	}
	return nil
}

// MayOpen checks a request for a new session on one of the three routes.
func (p *Peer) MayOpen(route string) error {
	switch {
	case route == room.SFUHumanSession && p.Kind == room.Agent:
		return room.Refuse("agent_sessions_not_supported", "An Agent uses %s.", room.SFUAgentSession)
	case route == room.SFUHumanSession:
		return nil
	case p.Kind != room.Agent:
		return errAgentOnly
	case route == room.SFUDataSession:
		return p.granted(room.PurposeData)
	}
	return p.granted(room.PurposeTransport)
}

// Open returns the id of a new session, which replaces the last of its kind.
func (p *Peer) Open(route string, purpose room.Purpose) (string, error) {
	if err := p.MayOpen(route); err != nil {
		return "", err
	}
	slot := &p.sound
	if route == room.SFUDataSession || (route == room.SFUHumanSession && purpose == room.PurposeData) {
		slot = &p.data
	}
	(*slot).end()
	id := p.m.room.NewID()
	*slot = &session{id: id, peer: p}
	p.m.room.RosterChanged()
	return id, nil
}

// granted checks that the Agent holds the grant behind a purpose.
func (p *Peer) granted(purpose room.Purpose) error {
	var held bool
	var refusal error
	switch purpose {
	case room.PurposeTransport:
		held, refusal = p.mayHear() || p.maySpeak(), errNoGrant
	case room.PurposeTranscript:
		held, refusal = p.transcribes(), errNotTranscribing
	case room.PurposeMeetingNotes:
		held, refusal = p.takesNotes(), errNoNotes
	case room.PurposeVoice:
		held, refusal = p.maySpeak(), errNoVoice
	case room.PurposeData:
		held, refusal = len(p.Transport().Routes) > 0, errNoRoutes
	default:
		refusal = room.Refuse("agent_media_purpose_required", "An Agent must name the purpose of this call.")
	}
	if held && p.Connected {
		return nil
	}
	return refusal
}

// MayNegotiate checks an exchange of descriptions that adds no track.
func (p *Peer) MayNegotiate(req room.SFURequest) error {
	if p.Kind == room.Human {
		return nil
	}
	if err := p.granted(req.Purpose); err != nil {
		return err
	}
	if (req.Purpose == room.PurposeData) != (p.session(req.SessionID) == p.data) {
		return errDirection
	}
	return nil
}

// MayEstablish checks a session's first offer.
func (p *Peer) MayEstablish(req room.SFURequest) error {
	switch channel, err := req.DataChannel, p.MayNegotiate(req); {
	case err != nil:
		return err
	case channel == nil:
		return errInvalidChannel
	case p.Kind == room.Agent && (channel.Location != room.Remote || channel.Name != room.ServerEventsChannel):
		return room.Refuse("agent_datachannel_shape_forbidden", "An Agent establishes the remote channel %s alone.", room.ServerEventsChannel)
	}
	return nil
}

// mayCarry checks what publishing and subscribing have in common.
func (p *Peer) mayCarry(req room.SFURequest, location string, purposes ...room.Purpose) error {
	if slices.ContainsFunc(req.Tracks, func(t room.Track) bool { return t.Location != location }) {
		return room.Refuse("invalid_tracks", "The tracks of one call are all local or all remote.")
	}
	switch err := p.MayNegotiate(req); {
	case err != nil:
		return err
	case p.Kind == room.Agent && !slices.Contains(purposes, req.Purpose):
		return errDirection
	case p.session(req.SessionID) != p.sound:
		return room.Refuse("invalid_tracks", "A data session carries no tracks.")
	}
	return nil
}

// MayPublish checks the local tracks of a request.
func (p *Peer) MayPublish(req room.SFURequest) error {
	if err := p.mayCarry(req, room.Local, room.PurposeVoice); err != nil {
		return err
	}
	switch agent := p.Kind == room.Agent; {
	case !p.maySpeak():
		return room.CodeForbidden.Because("A viewer can only listen and watch. Ask the Room's owner for another role.")
	case agent && len(req.Tracks) != 1:
		return room.Refuse("agent_publish_invalid_track_count", "An Agent publishes one track.")
	case agent && req.Tracks[0].Kind != room.AudioTrack:
		return room.Refuse("agent_video_forbidden", "An Agent publishes audio alone.")
	case agent && len(p.sound.published) > 0:
		return room.Refuse("agent_publish_capacity_exceeded", "This session has a voice already.")
	case len(p.sound.published)+len(req.Tracks) > maxHumanTracks:
		return room.Refuse("invalid_tracks", "A person publishes at most %d tracks.", maxHumanTracks)
	}
	for _, t := range req.Tracks {
		if t.TrackName == "" || len(t.TrackName) > maxTrackName || t.Mid == "" || (t.Kind != room.AudioTrack && t.Kind != room.VideoTrack) {
			return errInvalidTrack
		}
	}
	return nil
}

// Published records new tracks. Nobody can have them until they are listed.
func (m *Media) Published(req room.SFURequest) {
	if c := m.session(req.SessionID); c != nil {
		for _, t := range req.Tracks {
			c.published = append(c.published, &publication{Track: room.Track{TrackName: t.TrackName, Kind: t.Kind, Mid: t.Mid}, owner: c})
		}
		m.Review()
	}
}

// Confirm lists a Human's track, once their browser is sending it.
func (p *Peer) Confirm(req room.SFURequest) error {
	track := p.session(req.SessionID).publication(req.TrackName)
	switch {
	case p.Kind != room.Human:
		return errHumanOnly
	case track == nil || cmp.Or(req.Kind, track.Kind) != track.Kind:
		return errNoPublication
	}
	track.list()
	return nil
}

func (p *publication) list() {
	if !p.listed {
		p.listed = true
		p.owner.peer.m.room.Changed()
	}
}

// Announce lists an Agent's track if its packets are arriving, and says
// whether anyone would hear it.
func (p *Peer) Announce(req room.SFURequest, arriving bool) (*room.TrackState, error) {
	if p.Kind != room.Agent {
		return nil, errAgentOnly
	}
	if err := p.granted(room.PurposeVoice); err != nil {
		return nil, err
	}
	track := p.session(req.SessionID).publication(req.TrackName)
	if track == nil {
		return nil, errNoPublication
	}
	status := "waiting"
	if arriving {
		status = "active"
		track.list()
	}
	return &room.TrackState{
		Active: arriving, DownstreamReady: track.played(), MatchingTrackStatus: status,
		PublisherSessionLookupOK: true, MatchingTrackFound: true, MatchingTrackHasMid: true,
	}, nil
}

// MaySubscribe checks the remote tracks of a request.
func (p *Peer) MaySubscribe(req room.SFURequest) error {
	if err := p.mayCarry(req, room.Remote, room.PurposeTranscript, room.PurposeMeetingNotes); err != nil {
		return err
	}
	if p.Kind == room.Agent && len(p.sound.subscribed)+len(req.Tracks) > maxAgentMids {
		return room.Refuse("agent_media_capacity_exceeded", "An Agent listens to at most %d tracks.", maxAgentMids)
	}
	for _, t := range req.Tracks {
		switch {
		case t.SessionID == "" || t.TrackName == "":
			return errInvalidTrack
		case !p.m.session(t.SessionID).publication(t.TrackName).reaches(p):
			return ErrNoTrack
		}
	}
	return nil
}

// Subscribed records the mid on which each track of a request is sent.
func (m *Media) Subscribed(req room.SFURequest, mids []string) {
	if c := m.session(req.SessionID); c != nil {
		for i, t := range req.Tracks {
			c.subscribed = append(c.subscribed, subscription{mid: mids[i], source: m.session(t.SessionID).publication(t.TrackName)})
		}
		m.Review()
	}
}

// CloseTracks ends a Human's publications and subscriptions by their mids.
func (p *Peer) CloseTracks(req room.SFURequest) error {
	if p.Kind != room.Human {
		return errHumanOnly
	}
	named := func(mid string) bool {
		return slices.ContainsFunc(req.Tracks, func(t room.Track) bool { return t.Mid == mid })
	}
	c := p.session(req.SessionID)
	c.withdraw(func(p *publication) bool { return named(p.Mid) })
	c.unsubscribe(func(s subscription) bool { return named(s.mid) })
	p.m.room.RosterChanged()
	return nil
}

// Speakers returns the people whom an Agent may listen to.
func (p *Peer) Speakers() (room.SFUReply, error) {
	switch {
	case p.Kind != room.Agent:
		return room.SFUReply{}, errAgentOnly
	case !p.mayHear():
		return room.SFUReply{}, errNoNotes
	}
	reply := room.SFUReply{Participants: []room.MediaParticipant{}, ExpiresAt: p.m.room.ExpiresAt()}
	for _, s := range p.m.peers {
		if s.Kind == room.Human && s.sound != nil {
			reply.Participants = append(reply.Participants, room.MediaParticipant{ParticipantID: s.ID, Name: s.Name, SessionID: s.sound.id, Tracks: s.sound.listed()})
		}
	}
	return reply, nil
}
