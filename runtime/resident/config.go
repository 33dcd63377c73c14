package resident

import (
	"crypto/hmac"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"errors"
	"time"

	"github.com/rs/zerolog"

	"free4chat-agent/acp"
	"free4chat-agent/runtime/changes"
	"free4chat-agent/runtime/media"
	"free4chat-agent/runtime/review/keeper"
	"free4chat-agent/runtime/store"
)

// What a zero value in a Config stands for.
const (
	DefaultApprovalTimeout = 10 * time.Minute
	DefaultIdleStop        = 10 * time.Minute
	DefaultMaxAgentTurns   = 8
)

// CopyLanes is how many Tasks run at once in copies, where each has a process of
// its own.
const CopyLanes = 4

// MaxLanes is the most that Config.Lanes may be.
const MaxLanes = 8

// ErrRoomGone means that the Room has expired or was closed.
var ErrRoomGone = errors.New("the Room no longer exists (room_expired); ask for a new invite")

// Config says which Harness to seat in which Room.
type Config struct {
	InstanceID   string
	Name         string // the launcher's, if empty
	Capabilities []string

	Endpoint string
	RoomID   string // empty to create a Room; joining one that does not exist creates it too
	Key      string // admits to an owned Room; not needed with Resume where the server resumes seats
	Owned    bool   // a Room that is created gets an owner, if the server can
	// Resume carries on from what the Store holds for InstanceID. It needs the
	// RoomID, and fails with ErrRoomGone rather than create the Room.
	Resume bool

	// Harness.Dir is the project, or else the Workspace. Harness.Secrets may be
	// nil; the handle and the Harness's own secrets are added to it.
	Harness acp.Config
	// Workspace is the resident's private directory. What the resident itself
	// puts there, it removes when it ends.
	Workspace string

	// Keeper has the daemon's copies, and Copies says how this Agent uses them; Start
	// fills in the rest of that. With no Keeper, or InPlace, new work gets no copy.
	Keeper  *keeper.Keeper
	Copies  keeper.Agent
	InPlace bool
	// TrustCollaborators lets anyone give work to a Harness that acts unasked
	// outside a sandbox.
	TrustCollaborators bool
	// AnyApprover takes decisions from anyone, even in a Room whose id can be guessed.
	AnyApprover bool

	Lanes           int           // Tasks that may run at once; if zero, CopyLanes or the launcher's
	ApprovalTimeout time.Duration // for approvals and questions
	IdleStop        time.Duration // after which an idle Harness that can load its sessions is stopped
	MaxAgentTurns   int           // in a row in one scope; negative for no limit

	// Notices stay on show in the Room, beside the Harness's own.
	Notices        []string
	SuggestedTasks []string

	// Turns are those of all this machine's residents, or nil if there is no other.
	Turns *changes.Turns
	// Files reads the project, and is closed at the end. Nil stands for the disk.
	Files changes.Reader

	// Media is the speech of this machine, or nil for none.
	Media *media.Host
	// Adapters are its local capabilities, or nil for none.
	Adapters Adapters

	HostSeed string // this machine's secret, from which public ids and proofs derive
	Store    Store
	Log      zerolog.Logger // gets no text of messages and no secret
}

// Store is what a resident needs of a *store.Store.
type Store interface {
	Load(id string) (store.Work, error)
	LoadPart(id string, part store.TaskPart) (json.RawMessage, error)
	Commit(id string, change store.Change) error
	Record(decision store.Decision) error
}

// HostID returns the id by which a Room knows this machine. It differs from
// Room to Room, and does not give the seed away.
func HostID(seed, roomID string) string { return derive(seed, roomID) }

// resumeProof lets only this machine take the resident's seat again. A Room id
// is too short to give the same message.
func (c Config) resumeProof() string {
	return derive(c.HostSeed, "free4chat-agent proof for resuming the seat of the instance with the id "+c.InstanceID)
}

func derive(seed, message string) string {
	mac := hmac.New(sha256.New, []byte(seed))
	mac.Write([]byte(message))
	return hex.EncodeToString(mac.Sum(nil))
}
