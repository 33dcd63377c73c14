package resident

import (
	"free4chat-agent/room"
	"free4chat-agent/runtime/media"
)

// Welcome is what the operator is told of a join. It never changes.
type Welcome struct {
	RoomID  string
	Invite  *room.Invite // of a Room that was created
	Keys    *room.Keys   // of an owned Room that was created
	Owned   bool         // only the owner and approvers decide; otherwise every Human does
	Limited bool         // but only those who were there first, since its id can be guessed
	Model   string       // "provider/model", if the Harness says
	Notice  string       // the Harness's own, such as how to add a model
	Caveats []string     // what the Harness does unasked
	// Copies says that work is done in copies, and Sandboxed that it is in a sandbox too.
	Copies, Sandboxed bool
}

// Where says how the Agent works, for its operator.
func (w Welcome) Where() string {
	switch {
	case w.Sandboxed:
		return "in a sandboxed copy for each Task"
	case w.Copies:
		return "in a copy for each Task, with a card for each command"
	}
	return "in the folder itself"
}

// State is what a resident is doing.
type State string

// The states.
const (
	Starting     State = "starting"
	Waiting      State = "waiting"
	InTurn       State = "turn"
	Reconnecting State = "reconnecting" // or some other failure is unresolved
	Stopped      State = "stopped"
)

// Status is a resident as the commands print it.
type Status struct {
	InstanceID         string           `json:"instanceId"`
	RoomID             string           `json:"roomId,omitempty"`
	Name               string           `json:"name"`
	Adapter            string           `json:"adapter"`
	State              State            `json:"state"`
	ParticipantID      string           `json:"participantId,omitempty"`
	LastError          string           `json:"lastError,omitempty"`
	ParticipatingSince int64            `json:"participatingSince,omitempty"`
	HarnessSessions    []HarnessSession `json:"harnessSessions,omitempty"`
	Capabilities       []string         `json:"capabilities,omitempty"`
	RuntimeHostID      string           `json:"runtimeHostId,omitempty"`
	Speech             *room.Speech     `json:"speech,omitempty"`
	Media              media.Status     `json:"media,omitzero"`
}

// HarnessSession is the ACP session of a scope.
type HarnessSession struct {
	Scope      string `json:"scope"`
	SessionID  string `json:"sessionId"`
	Generation int    `json:"generation"`
}

// Diagnostics shows the queues and processes, and can be shared: scopes and
// sessions appear only as hashes.
type Diagnostics struct {
	Execution ExecutionReport `json:"execution"`
	Harness   HarnessReport   `json:"harness"`
}

// ExecutionReport describes the scopes.
type ExecutionReport struct {
	ActiveLanes    int          `json:"activeLanes"`
	ConfiguredCap  int          `json:"configuredCap"`
	RuntimeCeiling int          `json:"runtimeCeiling"`
	ActiveScopes   []string     `json:"activeScopes"`
	QueuedScopes   []string     `json:"queuedScopes"`
	Tasks          []TaskReport `json:"tasks"`
	UnsentMessages int          `json:"unsentMessages"`
}

// TaskReport describes the scope of one Task.
type TaskReport struct {
	ScopeKey            string `json:"scopeKey"`
	ScopeKind           string `json:"scopeKind"`
	State               string `json:"state"`
	QueuedCount         int    `json:"queuedCount"`
	CurrentTurnSequence int64  `json:"currentTurnSequence,omitempty"`
	LaneSequence        int64  `json:"laneSequence,omitempty"`
	HeadSequence        int64  `json:"headSequence,omitempty"`
	RetryAttempt        int    `json:"retryAttempt,omitempty"`
	RetryFailureClass   string `json:"retryFailureClass,omitempty"`
	RetryScheduled      bool   `json:"retryScheduled,omitempty"`
	Availability        string `json:"availability,omitempty"`
	AvailabilityReason  string `json:"availabilityReason,omitempty"`
}

// HarnessReport describes the Harness's processes.
type HarnessReport struct {
	Provider          string       `json:"provider"`
	Capacity          int          `json:"capacity"`
	ActiveLanes       int          `json:"activeLanes"`
	MaterializedLanes int          `json:"materializedLanes"`
	Lanes             []LaneReport `json:"lanes"`
}

// LaneReport describes one lane. Lanes may share a process.
type LaneReport struct {
	Lane              int    `json:"lane"`
	State             string `json:"state"`
	Scope             string `json:"scope,omitempty"`
	SessionHash       string `json:"sessionHash,omitempty"`
	SessionGeneration int    `json:"sessionGeneration,omitempty"`
	ProviderPid       int    `json:"providerPid,omitempty"`
	ProcessGroupID    int    `json:"processGroupId,omitempty"`
	ProviderAlive     bool   `json:"providerAlive"`
	DescendantCount   int    `json:"descendantCount"`
	RSSKb             int64  `json:"rssKb"`
	TurnActive        bool   `json:"turnActive"`
}

// Handoff says whether a session waits for the next Human Task.
type Handoff struct {
	Armed              bool   `json:"armed"`
	HumanParticipantID string `json:"humanParticipantId"`
}
