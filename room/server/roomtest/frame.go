package roomtest

import (
	"encoding/json"

	"free4chat-agent/room"
	"free4chat-agent/room/server/state"
)

// Frame spells any frame of a Human as a script would, apart from the server's
// own types, so that tests hold the server to the wire.
type Frame struct {
	Type string `json:"type"`
	// ClientKey makes a frame safe to send again: a repeat does nothing, and
	// gets the first result.
	ClientKey string `json:"clientKey,omitempty"`

	RequestID           string   `json:"requestId,omitempty"`
	TaskRequestID       string   `json:"taskRequestId,omitempty"`
	TargetParticipantID string   `json:"targetParticipantId,omitempty"`
	Targets             []string `json:"targets,omitempty"`

	// A Text or Summary too long for a message is attached whole, as a brief.
	Text          string          `json:"text,omitempty"`
	Summary       string          `json:"summary,omitempty"`
	AttachmentIDs []string        `json:"attachmentIds,omitempty"`
	Decision      room.CollabKind `json:"decision,omitempty"`
	Status        room.CollabKind `json:"status,omitempty"`
	TurnSequence  int64           `json:"turnSequence,omitempty"`

	SelectedOptionID string              `json:"selectedOptionId,omitempty"`
	Comments         []room.Comment      `json:"comments,omitempty"`
	Answer           string              `json:"answer,omitempty"`  // to the first field
	Answers          map[string][]string `json:"answers,omitempty"` // by field id
	Skip             bool                `json:"skip,omitempty"`

	ChangeID string            `json:"changeId,omitempty"`
	Digest   string            `json:"digest,omitempty"`
	Action   room.ChangeAction `json:"action,omitempty"`
	Message  string            `json:"message,omitempty"`
	Force    bool              `json:"force,omitempty"`
	InPlace  bool              `json:"inPlace,omitempty"`
	ThreadID string            `json:"threadId,omitempty"`
	Path     string            `json:"path,omitempty"`
	Line     int               `json:"line,omitempty"`
	Side     string            `json:"side,omitempty"`
	Quote    string            `json:"quote,omitempty"`
	Resolved bool              `json:"resolved,omitempty"`
	Viewed   bool              `json:"viewed,omitempty"`

	SessionToken  string            `json:"sessionToken,omitempty"`
	ProjectToken  string            `json:"projectToken,omitempty"`
	PageToken     string            `json:"pageToken,omitempty"`
	ModeID        string            `json:"modeId,omitempty"`
	ConfigOptions map[string]string `json:"configOptions,omitempty"`

	ActionType    string          `json:"actionType,omitempty"`
	ActionPayload json.RawMessage `json:"actionPayload,omitempty"`

	Role      room.Role `json:"role,omitempty"`
	OneUse    bool      `json:"oneUse,omitempty"`
	ForAgents bool      `json:"forAgents,omitempty"`
	InviteID  string    `json:"inviteId,omitempty"`

	room.AppWrite

	RuntimeHostID       string `json:"runtimeHostId,omitempty"`
	AgentParticipantID  string `json:"agentParticipantId,omitempty"`
	Enabled             bool   `json:"enabled,omitempty"`
	SessionID           string `json:"sessionId,omitempty"`
	TrackName           string `json:"trackName,omitempty"`
	Muted               bool   `json:"muted,omitempty"`
	AppDataChannelReady bool   `json:"appDataChannelReady,omitempty"`
}

// Decoded returns the frame as the server reads it, for a test with no network.
func (f Frame) Decoded() (read state.Frame) {
	data, _ := json.Marshal(f) // plain data
	if err := json.Unmarshal(data, &read); err != nil {
		panic(err)
	}
	return read
}
