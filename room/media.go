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

// DataSource is a Human behind a route.
type DataSource struct {
	ParticipantID string `json:"participantId"`
	SessionID     string `json:"sessionId"`
}
