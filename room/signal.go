package room

import "fmt"

// PathSFU is the prefix of the signalling routes. Each takes an SFURequest and
// gives an SFUReply, by POST unless noted.
const PathSFU = "/api/sfu/"

// The signalling routes.
const (
	SFUAgentSession     = "agent-session"
	SFUEstablish        = "datachannels/establish"
	SFURoomMedia        = "agent-room-media"
	SFUTracks           = "tracks"
	SFURenegotiate      = "renegotiate" // PUT
	SFUTrackActive      = "agent-track-active"
	SFUDataSession      = "agent-participant-data-session"
	SFUDataReady        = "agent-participant-data-ready"
	SFUNewChannels      = "datachannels/new"
	SFUCloseChannels    = "datachannels/close" // PUT
	SFUHumanSession     = "session"
	SFUConfirmPublished = "publish-confirm"
	SFUCloseTracks      = "tracks/close" // PUT
)

// Purpose names the grant under which an Agent signals.
type Purpose string

// The purposes.
const (
	PurposeTransport    Purpose = "agent-transport"
	PurposeTranscript   Purpose = "live-transcript"
	PurposeMeetingNotes Purpose = "meeting-notes"
	PurposeVoice        Purpose = "voice-reply"
	PurposeData         Purpose = "participant-reliable"
)

// Fixed names in signalling.
const (
	Local  = "local"  // the caller publishes it
	Remote = "remote" // the caller subscribes to it

	AudioTrack = "audio"
	VideoTrack = "video"

	ServerEventsChannel = "server-events"
	AgentVoiceTrack     = "agent-voice"
	DirectTransport     = "participant-direct-reliable"
)

// LaneName returns the name of the data channel between an Agent and a Human.
func LaneName(agentID, humanID string) string {
	return fmt.Sprintf("%s-%d-%s-%s", DirectTransport, len(agentID), agentID, humanID)
}

// SFURequest is the body of every signalling call. Each route reads some of it.
type SFURequest struct {
	// An Agent's credentials go here, not in headers.
	Room          string `json:"room"`
	ParticipantID string `json:"participantId"`
	Token         string `json:"token"`

	SessionID   string       `json:"sessionId,omitempty"` // the caller's own
	Purpose     Purpose      `json:"purpose,omitempty"`
	Description *Description `json:"sessionDescription,omitempty"`

	Tracks    []Track `json:"tracks,omitempty"`
	TrackName string  `json:"trackName,omitempty"`
	Kind      string  `json:"kind,omitempty"`
	Announce  *bool   `json:"announce,omitempty"`

	DataChannel        *DataChannel  `json:"dataChannel,omitempty"`
	DataChannels       []DataChannel `json:"dataChannels,omitempty"`
	Transport          string        `json:"transport,omitempty"`
	PublisherSessionID string        `json:"publisherSessionId,omitempty"`
	Ready              *bool         `json:"ready,omitempty"`
}

// SFUReply is the result of every signalling call. Each route sets some of it.
type SFUReply struct {
	SessionID    string             `json:"sessionId,omitempty"`
	Description  *Description       `json:"sessionDescription,omitempty"`
	Renegotiate  bool               `json:"requiresImmediateRenegotiation,omitempty"` // act on Description.Type instead
	Tracks       []Track            `json:"tracks,omitempty"`
	DataChannels []DataChannel      `json:"dataChannels,omitempty"`
	Participants []MediaParticipant `json:"participants,omitzero"`
	ExpiresAt    int64              `json:"expiresAt,omitempty"`
	ErrorCode    string             `json:"errorCode,omitempty"` // the hosted SFU's, even under 200
	*TrackState

	// ICEServers comes with a new session from our server, empty if it has
	// none. Only the hosted service leaves it out.
	ICEServers []ICEServer `json:"iceServers,omitzero"`
}

// Description is a WebRTC offer or answer, with all its candidates.
type Description struct {
	Type string `json:"type"`
	SDP  string `json:"sdp"`
}

// Track is an audio or video track.
type Track struct {
	Location  string `json:"location,omitempty"`
	SessionID string `json:"sessionId,omitempty"` // the publisher's, if Remote
	TrackName string `json:"trackName,omitempty"`
	Kind      string `json:"kind,omitempty"`
	Mid       string `json:"mid,omitempty"`
	ErrorCode string `json:"errorCode,omitempty"`
}

// TrackState answers SFUTrackActive.
type TrackState struct {
	Active                   bool   `json:"active"`
	DownstreamReady          bool   `json:"downstreamReady"` // a browser has subscribed
	PublisherSessionLookupOK bool   `json:"publisherSessionLookupOk"`
	MatchingTrackFound       bool   `json:"matchingTrackFound"`
	MatchingTrackHasMid      bool   `json:"matchingTrackHasMid"`
	MatchingTrackStatus      string `json:"matchingTrackStatus"`
}

// DataChannel is a reliable, ordered channel.
type DataChannel struct {
	ID                *uint16 `json:"id,omitempty"`
	Location          string  `json:"location,omitempty"`
	Name              string  `json:"dataChannelName,omitempty"`
	Ordered           bool    `json:"ordered,omitempty"`
	SessionID         string  `json:"sessionId,omitempty"`
	PeerParticipantID string  `json:"peerParticipantId,omitempty"`
	WaitForAck        bool    `json:"waitForAck,omitempty"`
	CanReply          bool    `json:"canReply,omitempty"`
	ErrorCode         string  `json:"errorCode,omitempty"`
}

// MediaParticipant is a connected Human and what they publish.
type MediaParticipant struct {
	ParticipantID string  `json:"participantId"`
	Name          string  `json:"name"`
	SessionID     string  `json:"sessionId"`
	Tracks        []Track `json:"tracks"`
}

// ICEServer is a STUN or TURN server, as a browser takes it.
type ICEServer struct {
	URLs       []string `json:"urls"`
	Username   string   `json:"username,omitempty"`
	Credential string   `json:"credential,omitempty"`
}
