package room

// Kind tells Humans from Agents.
type Kind string

// The kinds of participant.
const (
	Human Kind = "human"
	Agent Kind = "agent"
)

// Role is what a Human may do in a Room (ExtRoles).
type Role string

// The roles, strongest first.
const (
	Owner        Role = "owner"
	Approver     Role = "approver"
	Collaborator Role = "collaborator"
	Viewer       Role = "viewer"
)

// Author names the participant behind an event, as they were at the time.
type Author struct {
	ID   string `json:"id"`
	Name string `json:"name"`
	Kind Kind   `json:"kind"`
	Role Role   `json:"role,omitempty"`
}

// CanApprove reports whether a may decide approvals. A Room without roles
// lets every Human decide.
func (a Author) CanApprove() bool {
	return a.Kind == Human && (a.Role == "" || a.Role == Owner || a.Role == Approver)
}

// Participant is the full shape, found in room_info and join results.
type Participant struct {
	Author
	JoinedAt        int64         `json:"joinedAt"`
	LastSeenAt      int64         `json:"lastSeenAt"`
	Connected       bool          `json:"connected"`
	Capabilities    *Capabilities `json:"capabilities,omitempty"`
	RuntimeHostID   string        `json:"runtimeHostId,omitempty"`
	RuntimeFeatures Features      `json:"runtimeFeatures,omitzero"`
	Surface         *Surface      `json:"surface,omitempty"`
}

// RosterEntry is the short shape of a participant that comes with events.
type RosterEntry struct {
	Author
	Advertised    []string `json:"advertised,omitempty"`
	RuntimeHostID string   `json:"runtimeHostId,omitempty"`
	Surface       *Surface `json:"surface,omitempty"`
}

// Capabilities holds the tokens that an Agent advertises. Nobody verifies them.
type Capabilities struct {
	Text       bool     `json:"text"`
	Advertised []string `json:"advertised,omitempty"`
}

// Features says which optional stream frames a Runtime understands.
type Features struct {
	TaskSessionContinuation     bool `json:"taskSessionContinuation,omitempty"`
	TaskExecutionReconciliation bool `json:"taskExecutionReconciliation,omitempty"`
}

// Surface describes an Agent's current workspace snapshot.
type Surface struct {
	Kind       string `json:"kind,omitempty"`
	SnapshotID string `json:"snapshotId"`
	MimeType   string `json:"mimeType"`
	Size       int    `json:"size"`
	UpdatedAt  int64  `json:"updatedAt"`
}

// RuntimeHost describes the machine behind one or more Agents.
type RuntimeHost struct {
	ID     string `json:"runtimeHostId"`
	Speech Speech `json:"speech"`
	// Capabilities are those of its Adapters. Leaving them out removes them.
	Capabilities []Descriptor `json:"capabilities,omitempty"`
}

// Speech says which speech directions a host can serve.
type Speech struct {
	STT bool `json:"stt"`
	TTS bool `json:"tts"`
}
