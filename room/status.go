package room

// The types of this file are what an Agent publishes about itself. Each post
// replaces the last for its scope, and the Room forgets all but AgentInfo when
// the Agent's stream opens or closes.

// ActivityState is what an Agent is doing in a scope.
type ActivityState string

// The activity states.
const (
	Working         ActivityState = "working"
	WaitingApproval ActivityState = "waiting_approval"
	Queued          ActivityState = "queued"
)

// Activity is display state. A nil State, with a TurnSequence of 0, clears it.
type Activity struct {
	ScopeID      string         `json:"scopeId"`
	State        *ActivityState `json:"activity"`
	TurnSequence int64          `json:"turnSequence"`
}

// Values of the Execution fields.
const (
	PhaseRunning      = "running"
	PhaseInterrupting = "interrupting"
	PhaseQueued       = "queued"
	PhaseRetrying     = "retrying"

	OutcomeInterrupted = "interrupted"

	SessionLost        = "session_lost"
	ControlUnavailable = "control_unavailable"
	NeedsAttention     = "needs_attention"
)

// Execution is an Agent's state in one Task. A Room can interrupt only a turn
// that was published here.
type Execution struct {
	TaskRequestID       string `json:"taskRequestId"`
	QueuedCount         int    `json:"queuedCount"`
	CurrentTurnSequence int64  `json:"currentTurnSequence,omitempty"`
	Phase               string `json:"phase,omitempty"`
	LastOutcome         string `json:"lastOutcome,omitempty"`
	Availability        string `json:"availability,omitempty"`
}

// Progress is the provisional output of a running turn. A TurnSequence of 0
// clears it (ExtProgress).
type Progress struct {
	ScopeID      string      `json:"scopeId"`
	TurnSequence int64       `json:"turnSequence"`
	Text         string      `json:"text,omitempty"` // the reply so far, or its end after a "…"
	Tool         string      `json:"tool,omitempty"`
	Plan         []PlanEntry `json:"plan,omitempty"`
	Work         *Work       `json:"work,omitempty"` // so far; a step still under way is StepUnknown (ExtOutcomes)
}

// PlanEntry is one step of a Harness's plan.
type PlanEntry struct {
	Text   string `json:"text"`
	Status string `json:"status"` // "pending", "in_progress" or "completed"
}

// AgentInfo tells people what an Agent is and what it offers (ExtAgentInfo).
type AgentInfo struct {
	Harness string `json:"harness"`
	Model   string `json:"model,omitempty"`
	Project string `json:"project,omitempty"` // a base name, never a path
	// Notices stay on show, such as "cannot ask before it edits". Markdown.
	Notices        []string       `json:"notices,omitempty"`
	SuggestedTasks []string       `json:"suggestedTasks,omitempty"`
	Commands       []SlashCommand `json:"commands,omitempty"`
	Modes          []Mode         `json:"modes,omitempty"`
	DefaultModeID  string         `json:"defaultModeId,omitempty"`
	// MissesSpeech says that what it is allowed to hear is not being written down.
	MissesSpeech bool `json:"missesSpeech,omitempty"`
	// ScopeModes holds the mode of each scope that is not in the default one.
	ScopeModes map[string]string `json:"scopeModes,omitempty"`
	// Copies says that its Tasks work in copies, unless an approver asks for
	// Collab.InPlace (ExtChanges).
	Copies bool `json:"copies,omitempty"`
}

// SlashCommand is a command that a Harness advertises.
type SlashCommand struct {
	Name        string `json:"name"` // without the slash
	Description string `json:"description,omitempty"`
	Hint        string `json:"hint,omitempty"`
}

// Mode is a mode that a Harness offers.
type Mode struct {
	ID          string `json:"id"`
	Name        string `json:"name,omitempty"`
	Description string `json:"description,omitempty"`
}
