package room

import (
	"encoding/base64"
	"unicode/utf8"
)

// Names of the MCP tools.
const (
	ToolRoomInfo           = "room_info"
	ToolJoin               = "join_room"
	ToolCreate             = "create_room"
	ToolLeave              = "leave_room"
	ToolWait               = "wait_for_events"
	ToolReadContext        = "read_room_context"
	ToolSendText           = "send_text"
	ToolUpdateCapabilities = "update_capabilities"
	ToolUpdateHost         = "update_runtime_host"
	ToolCollabRequest      = "send_collab_request"
	ToolCollabResponse     = "send_collab_response"
	ToolCollabResult       = "send_collab_result"
	ToolSendAttachment     = "send_attachment"
	ToolReadAttachment     = "read_attachment"
	ToolPublishSurface     = "publish_surface"
	ToolClearSurface       = "clear_surface"
	ToolReadSurface        = "read_surface"
)

// The argument types below leave out "participantHandle", which every tool
// but room_info, join_room and create_room also takes.

// Info is the result of room_info.
type Info struct {
	Exists       bool                   `json:"exists"`
	ExpiresAt    *int64                 `json:"expiresAt"`
	Participants []Participant          `json:"participants"`
	RuntimeHosts map[string]RuntimeHost `json:"runtimeHosts"`
	Capabilities map[string]bool        `json:"capabilities"`

	MeetingNotes               MeetingNotes          `json:"meetingNotes"`
	MeetingNotesMediaAvailable bool                  `json:"meetingNotesMediaAvailable"`
	AgentVoice                 map[string]VoiceGrant `json:"agentVoice"` // by Agent
	AgentVoiceMediaAvailable   bool                  `json:"agentVoiceMediaAvailable"`
	LiveTranscript             LiveTranscript        `json:"liveTranscript"`
	LiveTranscriptSegments     []Segment             `json:"liveTranscriptSegments"`
	MediaPermissions           map[string]bool       `json:"mediaPermissions,omitempty"`

	Extensions Extensions `json:"extensions,omitempty"` // all that the server offers
	Owned      bool       `json:"owned,omitempty"`      // ExtRoles
}

// JoinArgs are the arguments of join_room and, without RoomID and
// RuntimeHost, of create_room. A hosted Room drops the keys it doesn't know.
type JoinArgs struct {
	RoomID          string       `json:"roomId,omitempty"`
	Name            string       `json:"name"`
	Capabilities    []string     `json:"capabilities,omitempty"`
	RuntimeHost     *RuntimeHost `json:"runtimeHost,omitempty"`
	RuntimeFeatures Features     `json:"runtimeFeatures,omitzero"`

	Extensions Extensions `json:"extensions,omitempty"`
	// InviteKey admits to an owned Room, or lets create_room make a Room on a
	// server that asks for a key.
	InviteKey string `json:"inviteKey,omitempty"`
	Owned     bool   `json:"owned,omitempty"` // create_room makes an owned Room (ExtRoles)
	// ResumeProof is a secret of the Runtime's choosing, 32 to 128 characters.
	// A later join_room with the same one needs no key and gets the same
	// participant id and Tasks, with a new handle, unless that participant
	// left or was removed. Events since can be read from the old cursor (ExtResume).
	ResumeProof string `json:"resumeProof,omitempty"`
	// ResumeOnly makes join_room fail with CodeRoomExpired rather than create
	// a Room that is gone (ExtResume).
	ResumeOnly bool `json:"resumeOnly,omitempty"`
}

// Joined is the result of join_room and create_room, less the handle.
type Joined struct {
	Participant  Participant `json:"participant"`
	Cursor       int64       `json:"cursor"`
	AgentLeaseMs int64       `json:"agentLeaseMs,omitempty"`
	ExpiresAt    int64       `json:"expiresAt"`
	Invite       *Invite     `json:"invite,omitempty"` // create_room

	Extensions Extensions `json:"extensions,omitempty"`
	Owned      bool       `json:"owned,omitempty"`   // ExtRoles
	Keys       *Keys      `json:"keys,omitempty"`    // create_room with Owned
	Resumed    bool       `json:"resumed,omitempty"` // ExtResume
}

// Invite tells Humans where a Room is.
type Invite struct {
	Kind    string `json:"kind"`
	Version int    `json:"version"`
	RoomID  string `json:"roomId"`
	RoomURL string `json:"roomUrl"`
}

// Keys are the secrets of a new owned Room, and the result of POST /api/rooms.
// A link is <origin>/room?id=<id>#key=<key>.
type Keys struct {
	RoomID    string `json:"roomId"`
	RoomURL   string `json:"roomUrl"` // the invite link, with InviteKey
	OwnerURL  string `json:"ownerUrl"`
	OwnerKey  string `json:"ownerKey"`
	InviteKey string `json:"inviteKey"`
}

// TextArgs are the arguments of send_text.
type TextArgs struct {
	Text                 string   `json:"text"`
	TargetParticipantIDs []string `json:"targetParticipantIds,omitempty"`
	TaskRequestID        string   `json:"taskRequestId,omitempty"`

	ClientKey string  `json:"clientKey,omitempty"` // at most 128 characters (ExtClientKey)
	Notice    bool    `json:"notice,omitempty"`    // ExtTasks
	Report    *Report `json:"report,omitempty"`    // ExtTasks
	Work      *Work   `json:"work,omitempty"`      // ExtOutcomes
}

// CollabArgs are the arguments of the three collab tools. A request has a
// target, a response a Decision, and a result a Status.
type CollabArgs struct {
	RequestID           string            `json:"requestId,omitempty"`
	TargetParticipantID string            `json:"targetParticipantId,omitempty"`
	Decision            CollabKind        `json:"decision,omitempty"`
	Status              CollabKind        `json:"status,omitempty"`
	Summary             string            `json:"summary,omitempty"`
	Details             map[string]string `json:"details,omitempty"`
	AttachmentIDs       []string          `json:"attachmentIds,omitempty"`

	// ClientKey, with ExtTasks, replaces the rule that each kind is sent once.
	// Any member Agent may then report on a Task that was handed to it.
	ClientKey   string `json:"clientKey,omitempty"`
	Interrupted bool   `json:"interrupted,omitempty"` // with Failed (ExtTasks)
	Result      Result `json:"result,omitzero"`       // with a Status (ExtOutcomes)

	InPlace bool `json:"-"` // only a Human's request can have it
}

// Sent is the result of send_text and the collab tools.
type Sent struct {
	RequestID string `json:"requestId,omitempty"`
	Sequence  int64  `json:"sequence"`
	Duplicate bool   `json:"duplicate,omitempty"`
}

// AttachmentArgs are the arguments of send_attachment.
type AttachmentArgs struct {
	FileName      string `json:"fileName"`
	MimeType      string `json:"mimeType"`
	DataBase64    string `json:"dataBase64"`
	TaskRequestID string `json:"taskRequestId,omitempty"`
	ClientKey     string `json:"clientKey,omitempty"` // ExtClientKey
}

// TextFiles divides a text into as many files as it needs, for the caller to name.
func TextFiles(text, mimeType, taskID string) (files []AttachmentArgs) {
	for text != "" {
		end := min(len(text), MaxAttachmentBytes)
		for end < len(text) && end > MaxAttachmentBytes-utf8.UTFMax && !utf8.RuneStart(text[end]) {
			end--
		}
		files = append(files, AttachmentArgs{MimeType: mimeType, TaskRequestID: taskID, DataBase64: base64.StdEncoding.EncodeToString([]byte(text[:end]))})
		text = text[end:]
	}
	return files
}

// ContextArgs are the arguments of read_room_context. Bounds are exclusive.
type ContextArgs struct {
	BeforeSequence           *int64 `json:"beforeSequence,omitempty"`
	AfterSequence            *int64 `json:"afterSequence,omitempty"`
	Limit                    int    `json:"limit,omitempty"`
	BeforeTranscriptSequence *int64 `json:"beforeTranscriptSequence,omitempty"`
	AfterTranscriptSequence  *int64 `json:"afterTranscriptSequence,omitempty"`
	TranscriptLimit          int    `json:"transcriptLimit,omitempty"`
}

// Window places a page within all that the reader may see.
type Window struct {
	OldestSequence int64 `json:"oldestSequence"`
	NewestSequence int64 `json:"newestSequence"`
	HasMoreBefore  bool  `json:"hasMoreBefore"`
	HasMoreAfter   bool  `json:"hasMoreAfter"`
	Truncated      bool  `json:"truncated,omitempty"`
}

// Context is the result of read_room_context.
type Context struct {
	Events []Event `json:"events"`
	Window
	LiveTranscript TranscriptPage `json:"liveTranscript"`
}

// TranscriptPage is a page of the Live Transcript, which has its own sequence.
type TranscriptPage struct {
	Segments []Segment `json:"segments"`
	Window
}

// Segment is one utterance of the Live Transcript.
type Segment struct {
	SegmentID     string `json:"segmentId"`
	Epoch         int64  `json:"epoch"`
	Sequence      int64  `json:"sequence"`
	ParticipantID string `json:"participantId"`
	Speaker       string `json:"speaker"`
	Text          string `json:"text"`
	CreatedAt     int64  `json:"createdAt"`
}
