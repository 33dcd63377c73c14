package room

// PathTranscript takes a SegmentAppend, with the headers of a private route.
const PathTranscript = "/api/room/live-transcript/append"

// MediaState is what one Agent has been granted. It comes in every Batch on
// the stream; a Batch without it changes nothing.
type MediaState struct {
	MediaAvailable      bool           `json:"mediaAvailable"`
	LiveTranscript      LiveTranscript `json:"liveTranscript"`
	MeetingNotes        MeetingNotes   `json:"meetingNotes"` // active only for the chosen Agent
	AgentVoiceEnabledAt int64          `json:"agentVoiceEnabledAt,omitempty"`
	// HumanSpokeAt changes when a person starts to talk, so that an Agent which
	// may speak but not listen can stop. The hosted service has no such key.
	HumanSpokeAt int64 `json:"humanSpokeAt,omitempty"`
}

// LiveTranscript is the grant that lets one host transcribe every Human.
type LiveTranscript struct {
	Active                bool   `json:"active"`
	ProducerRuntimeHostID string `json:"producerRuntimeHostId,omitempty"`
	Epoch                 int64  `json:"epoch,omitempty"` // rises with each start
	StartedAt             int64  `json:"startedAt,omitempty"`
}

// MeetingNotes is the older grant that lets one Agent listen, and keep the
// text on its own machine.
type MeetingNotes struct {
	Active             bool   `json:"active"`
	AgentParticipantID string `json:"agentParticipantId,omitempty"`
	StartedAt          int64  `json:"startedAt,omitempty"`
}

// VoiceGrant lets an Agent speak.
type VoiceGrant struct {
	Enabled   bool  `json:"enabled"`
	EnabledAt int64 `json:"enabledAt"`
}

// SegmentAppend adds an utterance to the Live Transcript. Repeating its Epoch
// and SegmentID is safe.
type SegmentAppend struct {
	Epoch               int64  `json:"epoch"`
	SegmentID           string `json:"segmentId"`
	SourceParticipantID string `json:"sourceParticipantId"`
	Text                string `json:"text"`
}

// ParticipantTransport tells an Agent, on its stream alone, which Humans may
// call its capabilities from which Generated Apps.
type ParticipantTransport struct {
	Routes  []CapabilityRoute `json:"routes"`
	Sources []DataSource      `json:"sources"`
}

// CapabilityRoute lets one Human call capabilities from one Generated App.
type CapabilityRoute struct {
	AppInstanceID      string   `json:"appInstanceId"`
	BundleRevision     int64    `json:"bundleRevision"`
	TaskRequestID      string   `json:"taskRequestId"`
	AgentParticipantID string   `json:"agentParticipantId"`
	HumanParticipantID string   `json:"humanParticipantId"`
	RuntimeHostID      string   `json:"runtimeHostId"`
	CapabilityIDs      []string `json:"capabilityIds"`
}

// DataSource is one end of a lane: a participant and their data session.
type DataSource struct {
	ParticipantID string `json:"participantId"`
	SessionID     string `json:"sessionId"`
}

// Limits of the Live Transcript.
const (
	MaxSegmentID   = 128
	MaxSegmentText = 4000
)

// Clean checks the segment's id and text, and trims them.
func (s *SegmentAppend) Clean() error {
	if s.Epoch < 1 {
		return CodeInvalidRequest.Because("epoch must be that of the Live Transcript.")
	}
	if s.SegmentID == "" || len(s.SegmentID) > MaxSegmentID || !isIDText(s.SegmentID) {
		return Refuse("invalid_live_transcript_segment_id", "segmentId must be 1 to %d letters, digits or ._:- signs.", MaxSegmentID)
	}
	return Trim(&s.Text, 1, MaxSegmentText, "invalid_live_transcript_text", "text")
}

// Appended answers a SegmentAppend.
type Appended struct {
	Duplicate bool     `json:"duplicate"`
	Segment   *Segment `json:"segment,omitempty"`
	ExpiresAt int64    `json:"expiresAt"`
}

// Types of a Human's frame about media, each with the fields that it reads.
const (
	FrameTranscriptStart = "live-transcript-start" // RuntimeHostID or AgentParticipantID
	FrameTranscriptStop  = "live-transcript-stop"
	FrameNotesStart      = "meeting-notes-start" // AgentParticipantID
	FrameNotesStop       = "meeting-notes-stop"
	FrameVoiceSet        = "agent-voice-set"   // AgentParticipantID, Enabled
	FrameVoiceReady      = "agent-voice-ready" // AgentParticipantID, and its SessionID and TrackName
	FrameMute            = "mute"              // Muted
	FrameSpeaking        = "speaking"          // the person has started to talk
	FrameUnpublish       = "unpublish"         // TrackName
	FrameHangUp          = "hang-up"           // SessionID
	FrameDataReady       = "datachannel-ready" // AppDataChannelReady
)

// Media is the part of a State that is about sound and screens.
type Media struct {
	MediaAvailable bool                  `json:"mediaAvailable"`
	LiveTranscript LiveTranscript        `json:"liveTranscript"`
	Segments       []Segment             `json:"liveTranscriptSegments"`
	MeetingNotes   MeetingNotes          `json:"meetingNotes"`
	AgentVoice     map[string]VoiceGrant `json:"agentVoice"` // by Agent
	Speech         map[string]Speech     `json:"speech"`     // what each connected Agent can do

	// Callers are the people who can hear, and the Agents whose voice is on
	// the air. Transcribers are the Agents that the Live Transcript lets hear
	// people. Nobody else gets any audio, but the Agent of MeetingNotes.
	Callers      []Caller `json:"callers"`
	Transcribers []Author `json:"transcribers"`

	// Lanes are the Agents that have a data channel ready for this Human.
	Lanes []DataSource `json:"lanes,omitempty"`
}

// Caller is a participant with a media session, and what they publish.
type Caller struct {
	Author
	SessionID string  `json:"sessionId"`
	Muted     bool    `json:"muted,omitempty"`
	Tracks    []Track `json:"tracks"`
}
