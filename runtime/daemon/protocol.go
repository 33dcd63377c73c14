package daemon

import (
	"free4chat-agent/acp"
	"free4chat-agent/room"
	"free4chat-agent/runtime/daemon/ipc"
	"free4chat-agent/runtime/resident"
	"free4chat-agent/runtime/store"
)

// The operations. Free4Chat's own Runtime shares the default state directory,
// so "status", "daemon-info" and "stop" keep its shapes, now and in every later
// version. The others are private, and change with the build.
const (
	OpStatus      ipc.Op[None, []Status]          = "status"
	OpLeave       ipc.Op[For[None], Left]         = "leave"
	OpDiagnostics ipc.Op[For[int], []Diagnostics] = "diagnostics" // with so many log lines

	OpCapabilities   ipc.Op[For[*[]string], Capabilities]       = "update-capabilities" // nil only reads
	OpCollab         ipc.Op[For[room.CollabArgs], room.Sent]    = "collab"
	OpAttach         ipc.Op[For[room.AttachmentArgs], Attached] = "attach"
	OpSurfacePublish ipc.Op[For[Image], Snapshot]               = "surface-publish"
	OpSurfaceClear   ipc.Op[For[None], Cleared]                 = "surface-clear"
	OpSurfaceRead    ipc.Op[For[string], Snapshot]              = "surface-read" // of a participant
	OpContextRead    ipc.Op[For[room.ContextArgs], History]     = "context-read"

	OpApprovers ipc.Op[For[string], resident.Approvers] = "approvers" // adds the participant, if one is named

	OpHandoffList  ipc.Op[For[SessionQuery], SessionPage] = "handoff-list"
	OpHandoffAdopt ipc.Op[For[Adoption], None]            = "handoff-adopt"
	OpHandoffState ipc.Op[For[None], resident.Handoff]    = "handoff-state"
	OpHandoffClear ipc.Op[For[None], None]                = "handoff-clear"

	opInfo    ipc.Op[None, Info]                  = "daemon-info"
	opStop    ipc.Op[None, Left]                  = "stop"
	opJoin    ipc.Op[JoinRequest, Joined]         = "seat"
	opHold    ipc.Op[JoinRequest, holdEnd]        = "seat-and-hold"
	opRelease ipc.Op[None, None]                  = "release"
	opAudit   ipc.Op[store.PageQuery, store.Page] = "audit-page"
)

// None stands where an operation has no arguments or no result.
type None struct{}

// For addresses arguments to one resident. With no InstanceID it means the
// only one.
type For[T any] struct {
	InstanceID string `json:"instanceId,omitempty"`
	Args       T      `json:"args"`
}

// Info identifies a daemon.
type Info struct {
	DaemonVersion       string `json:"daemonVersion"`
	BuildIdentity       string `json:"buildIdentity,omitempty"`
	RuntimeRootIdentity string `json:"runtimeRootIdentity,omitempty"`
	ResidentCount       int    `json:"residentCount"`
	Pid                 int    `json:"pid,omitempty"`
	Goroutines          int    `json:"goroutines,omitempty"`
}

// JoinRequest asks for a new resident. Only its Launch is ever stored.
type JoinRequest struct {
	Launch
	Environ []string `json:"environ"` // of the command that joins

	Key       string `json:"key,omitempty"`       // admits to the Room, or allows creating one
	Owned     bool   `json:"owned,omitempty"`     // a new Room gets an owner, if the server can
	MustExist bool   `json:"mustExist,omitempty"` // or else joining an unknown Room creates it

	Notices        []string `json:"notices,omitempty"`
	SuggestedTasks []string `json:"suggestedTasks,omitempty"`

	HolderPid int `json:"holderPid,omitempty"` // set by Hold
	// Kept is for Hold, in a Room that outlasts its server. The resident then
	// stops without leaving, and the next request with the same RoomID and
	// Identity carries on as it. Only OpLeave, or the Room, ends it for good.
	Kept bool `json:"kept,omitempty"`
}

// Joined describes a resident that has just been seated.
type Joined struct {
	Status  resident.Status  `json:"status"`
	Welcome resident.Welcome `json:"welcome"`
	Dir     string           `json:"dir"` // where its Harness works
}

// joinNote is what a join says on the way. One field is set.
type joinNote struct {
	Progress string  `json:"progress,omitempty"`
	Joined   *Joined `json:"joined,omitempty"`
}

// holdEnd says why a held resident is no longer seated.
type holdEnd struct {
	Reason string `json:"reason"`
	// Signalled means that the daemon was ended from outside, not by a command.
	Signalled bool `json:"signalled,omitempty"`
	// Unverified has the ids of its Tasks with changes that no check has passed.
	Unverified []string `json:"unverified,omitempty"`
}

// NeedsRejoin is the state of a resident that a crash unseated, and that the
// daemon could not seat again by itself.
const NeedsRejoin resident.State = "needs_rejoin"

// Status is one entry of the status command.
type Status struct {
	resident.Status
	Participating string `json:"participating,omitempty"`
	Project       string `json:"project,omitempty"`
	Rejoin        string `json:"rejoin,omitempty"` // the command to run, with NeedsRejoin
}

// Left is the result of leave and stop.
type Left struct {
	InstanceID string         `json:"instanceId,omitempty"`
	State      resident.State `json:"state"`
	Unknown    bool           `json:"unknown,omitempty"` // no resident had the id
	// KeptWorkspaces lists the workspaces that stay because they hold files.
	KeptWorkspaces []string `json:"keptWorkspaces,omitempty"`
}

// Diagnostics is one entry of the diagnostics command.
type Diagnostics struct {
	resident.Status
	resident.Diagnostics
	Schema          int      `json:"schema"`
	Build           Build    `json:"build"`
	Settings        Settings `json:"settings"`
	RecentLifecycle []string `json:"recentLifecycle"`
}

// Build describes the daemon's binary.
type Build struct {
	Version string `json:"version"`
	OS      string `json:"os"`
	Arch    string `json:"arch"`
}

// Capabilities holds what a resident advertises; nil for nothing.
type Capabilities struct {
	Tokens []string `json:"capabilities"`
}

// Attached describes an uploaded file.
type Attached struct {
	OK         bool            `json:"ok"`
	Attachment room.Attachment `json:"attachment"`
}

// Image is a snapshot to publish.
type Image struct {
	MimeType string `json:"mimeType"`
	Data     []byte `json:"dataBase64"`
}

// Snapshot describes a snapshot that was published, or read to LocalPath.
type Snapshot struct {
	Surface   room.Surface `json:"surface"`
	LocalPath string       `json:"localPath,omitempty"`
}

// Cleared says that a resident has no snapshot now.
type Cleared struct {
	OK      bool `json:"ok"`
	Cleared bool `json:"cleared"`
}

// History is a page of what a Room holds.
type History struct {
	Room           EventPage           `json:"room"`
	LiveTranscript room.TranscriptPage `json:"liveTranscript"`
}

// EventPage is a page of events.
type EventPage struct {
	Events []room.Event `json:"events"`
	room.Window
}

// SessionQuery asks for a page of a Harness's sessions, in Cwd or anywhere.
type SessionQuery struct{ Cwd, Cursor string }

// SessionPage answers a SessionQuery.
type SessionPage struct {
	Sessions   []acp.SessionInfo
	NextCursor string
}

// Adoption names a session for the next Task of a Human.
type Adoption struct{ SessionID, HumanID, Cwd string }
