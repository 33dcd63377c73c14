package room

import (
	"encoding/json"
	"fmt"
)

// Frame types of the event stream.
const (
	FrameEvents         = "events"
	FrameTaskControl    = "task-control"
	FrameSessionControl = "task-session-control"
	FrameResync         = "task-execution-resync"
	FrameExpired        = "expired"
	FrameError          = "error"

	FrameHeartbeat     = "heartbeat"
	FrameSessionResult = "task-session-result"
)

// Close codes of the event stream, beyond those of WebSocket itself.
const (
	CloseReplaced = 4000
	CloseExpired  = 4001
	CloseGone     = 4003
)

// ServerFrame is a frame from the Room: *Batch, *TaskControl, *SessionControl,
// *RelayedCall or *Signal.
type ServerFrame interface{ serverFrame() }

func (*Batch) serverFrame()          {}
func (*TaskControl) serverFrame()    {}
func (*SessionControl) serverFrame() {}
func (*Signal) serverFrame()         {}

// ParseServerFrame decodes a frame. One of an unknown type is a *Signal.
func ParseServerFrame(data []byte) (ServerFrame, error) {
	var head Signal
	if err := json.Unmarshal(data, &head); err != nil {
		return nil, fmt.Errorf("decode frame: %w", err)
	}
	var frame ServerFrame
	switch head.Type {
	case FrameEvents:
		frame = new(Batch)
	case FrameTaskControl:
		frame = new(TaskControl)
	case FrameSessionControl:
		frame = new(SessionControl)
	case FrameCall:
		frame = new(RelayedCall)
	default:
		return &head, nil
	}
	if err := json.Unmarshal(data, frame); err != nil {
		return nil, fmt.Errorf("decode %s frame: %w", head.Type, err)
	}
	return frame, nil
}

// Signal is a frame with no body of its own: resync, expired or error.
type Signal struct {
	Type  string `json:"type"`
	Error string `json:"error,omitempty"`
}

// Batch holds the events above a cursor, and snapshots of the Room's state.
// Delivery is at least once, and gaps between sequences are normal.
type Batch struct {
	Type         string                 `json:"type,omitempty"` // FrameEvents, on the stream
	Events       []Event                `json:"events"`
	Cursor       int64                  `json:"cursor"`
	ExpiresAt    int64                  `json:"expiresAt"`
	Truncated    bool                   `json:"truncated,omitempty"`
	Participants []RosterEntry          `json:"participants"`
	RuntimeHosts map[string]RuntimeHost `json:"runtimeHosts"`
	RoomApps     []App                  `json:"roomApps"`

	// These come on the stream alone, and are for their recipient alone.
	MediaState           *MediaState           `json:"mediaState,omitempty"`
	ParticipantTransport *ParticipantTransport `json:"participantTransport,omitempty"`
}

// Values of TaskControl.Control.
const (
	Interrupt = "interrupt"
	Steer     = "steer"
	Cancel    = "cancel" // ExtOutcomes
)

// TaskControl stops exactly the named turn. Steer first moves an instruction
// that is already queued to the front.
//
// Cancel is for a Task that is queued, which its Execution shows as PhaseQueued
// or PhaseRetrying. It drops the Task's instructions up to the sequence in
// TurnSequence, and stops the turn of one that has begun meanwhile. The Room
// sends it after those events. A Task that never had a turn then ends as Failed
// and Interrupted, with the outcome Cancelled.
//
// The record of a stop is a notice that the Runtime posts once the turn has
// really ended, and that names By.
type TaskControl struct {
	Type                     string `json:"type"`
	Control                  string `json:"control"`
	TaskRequestID            string `json:"taskRequestId,omitempty"` // empty only with ExtRoomInterrupt
	TurnSequence             int64  `json:"turnSequence"`
	SteerInstructionSequence int64  `json:"steerInstructionSequence,omitempty"`
	By                       string `json:"by,omitempty"`       // the Human's name (ExtOutcomes)
	HandedTo                 string `json:"handedTo,omitempty"` // with Cancel, the name of the Agent that has the Task now
}

// Values of SessionControl.Operation.
const (
	OpList    = "list"
	OpPrepare = "prepare"
	OpCancel  = "cancel"
)

// SessionControl asks a Runtime about its Harness's own sessions. It must be
// answered with a SessionResult within 20 seconds, except for OpCancel.
type SessionControl struct {
	Type               string            `json:"type"`
	Operation          string            `json:"operation"`
	RequestID          string            `json:"requestId"`
	HumanParticipantID string            `json:"humanParticipantId"`
	ProjectToken       string            `json:"projectToken,omitempty"`
	PageToken          string            `json:"pageToken,omitempty"`
	TaskRequestID      string            `json:"taskRequestId,omitempty"`
	SessionToken       string            `json:"sessionToken,omitempty"`
	ModeID             string            `json:"modeId,omitempty"`
	ConfigOptions      map[string]string `json:"configOptions,omitempty"`
}

// Heartbeat renews the lease. With a Cursor it also asks for everything above
// it to be sent again.
type Heartbeat struct {
	Type   string `json:"type"`
	Cursor *int64 `json:"cursor,omitempty"`
}

// SessionResult answers a SessionControl.
type SessionResult struct {
	Type          string           `json:"type"`
	Operation     string           `json:"operation"`
	RequestID     string           `json:"requestId"`
	OK            bool             `json:"ok"`
	Error         Code             `json:"error,omitempty"`
	Sessions      []SessionEntry   `json:"sessions,omitempty"`
	Projects      []ProjectEntry   `json:"projects,omitempty"`
	NextPageToken string           `json:"nextPageToken,omitempty"`
	HasMore       bool             `json:"hasMore,omitempty"`
	Controls      *HarnessControls `json:"controls,omitempty"`
}

// SessionEntry is a Harness session behind opaque tokens.
type SessionEntry struct {
	Token        string `json:"token"`
	Title        string `json:"title"`
	ProjectToken string `json:"projectToken"`
	ProjectLabel string `json:"projectLabel"`
	UpdatedAt    string `json:"updatedAt,omitempty"` // RFC 3339
}

// ProjectEntry is a project directory behind an opaque token.
type ProjectEntry struct {
	Token string `json:"token"`
	Label string `json:"label"`
}

// HarnessControls lists what a person may choose for a new Task.
type HarnessControls struct {
	CurrentModeID string         `json:"currentModeId,omitempty"`
	Modes         []Mode         `json:"modes,omitempty"`
	ConfigOptions []ConfigOption `json:"configOptions,omitempty"`
}

// ConfigOption is a setting of a Harness.
type ConfigOption struct {
	ID           string        `json:"id"`
	Name         string        `json:"name,omitempty"`
	Description  string        `json:"description,omitempty"`
	Category     string        `json:"category,omitempty"`
	Type         string        `json:"type,omitempty"`
	CurrentValue string        `json:"currentValue,omitempty"`
	Options      []ConfigValue `json:"options"`
}

// ConfigValue is one value of a ConfigOption.
type ConfigValue struct {
	Value       string `json:"value"`
	Name        string `json:"name,omitempty"`
	Description string `json:"description,omitempty"`
}
