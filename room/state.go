package room

// Query selects the events of a State. The bounds are exclusive, and a zero
// field selects all.
type Query struct {
	After  int64
	Before int64
	Scope  string // RoomScope, or that of a Task
	Limit  int    // keeps the newest
	Bytes  int    // keeps the newest that fit, and at least one
}

// State is a Room as one Human sees it. Everything but Events is a whole
// snapshot. An event never changes, and nothing here may be written to.
type State struct {
	RoomID string `json:"roomId"`
	Owned  bool   `json:"owned"`
	Strict bool   `json:"strict,omitempty"` // the hosted rules apply
	You    Author `json:"you"`
	Now    int64  `json:"now"`    // the server's clock, for deadlines
	Cursor int64  `json:"cursor"` // the newest sequence
	// Version rises with every change, those that make no event included.
	Version int64 `json:"version"`

	Events []Event `json:"events"`
	// HasMore says that Query.Limit or Bytes left out older events, and
	// Truncated that some which the Query selects are no longer kept.
	HasMore   bool `json:"hasMore,omitempty"`
	Truncated bool `json:"truncated,omitempty"`

	Participants []Participant `json:"participants"`   // those connected, by time of joining
	Away         []Participant `json:"away,omitempty"` // those who can come back
	Agents       []AgentState  `json:"agents"`         // of each connected Agent

	Tasks     []Task         `json:"tasks"`               // oldest first
	TasksGone int            `json:"tasksGone,omitempty"` // how many finished ones have made way
	Approvals []Approval     `json:"approvals"`           // the open ones, oldest first
	Questions []OpenQuestion `json:"questions"`
	Changes   []Change       `json:"changes"` // oldest first

	Outputs

	Invites []InviteLink `json:"invites,omitempty"` // for an owner only

	Media
}

// AgentState is what an Agent has published about itself.
type AgentState struct {
	ParticipantID string     `json:"participantId"`
	Extensions    Extensions `json:"extensions,omitempty"`
	Info          *AgentInfo `json:"info,omitempty"`
	Activity      []Activity `json:"activity,omitempty"`  // one per scope
	Progress      []Progress `json:"progress,omitempty"`  // one per scope
	Workplace     *Workplace `json:"workplace,omitempty"` // in Room chat
}

// TaskState is where a Task stands.
type TaskState string

// The Task states.
const (
	TaskStarting    TaskState = "starting"
	TaskWorking     TaskState = "working"
	TaskWaiting     TaskState = "waiting" // a card is open, or its outcome is InReview
	TaskCompleted   TaskState = "completed"
	TaskFailed      TaskState = "failed"
	TaskInterrupted TaskState = "interrupted" // stopped, or its Agent is gone
)

// Open reports whether a Task has yet to end.
func (s TaskState) Open() bool { return s == TaskStarting || s == TaskWorking || s == TaskWaiting }

// Task is a collab request and what became of it.
type Task struct {
	RequestID string    `json:"requestId"`
	State     TaskState `json:"state"`
	// Result is that of its latest ending, with no Outcome where the Room was
	// told too little. Verified holds only while the Task stays ended.
	Result
	Cause   string `json:"cause,omitempty"` // why it failed
	Usage   Usage  `json:"usage,omitzero"`
	Summary string `json:"summary"`
	From    Author `json:"from"`
	// Holder is who is to do it: its target, or the Agent it was handed to.
	Holder          Author   `json:"holder"`
	HolderConnected bool     `json:"holderConnected"`
	Members         []string `json:"members"` // the ids of the Agents who see it

	Sequence     int64 `json:"sequence"`            // of its request
	LastSequence int64 `json:"lastSequence"`        // of its newest event
	Truncated    bool  `json:"truncated,omitempty"` // some of its events are no longer kept
	CreatedAt    int64 `json:"createdAt"`
	UpdatedAt    int64 `json:"updatedAt"`

	// These are as in Execution. TurnSequence is what an interrupt names, and
	// 0 when no turn is running.
	TurnSequence int64  `json:"turnSequence,omitempty"`
	Phase        string `json:"phase,omitempty"`
	QueuedCount  int    `json:"queuedCount"`
	Availability string `json:"availability,omitempty"`
	ModeID       string `json:"modeId,omitempty"` // as the Holder reports it

	Workplace *Workplace `json:"workplace,omitempty"` // the Holder's
}

// Card is what open approvals and questions have in common.
type Card struct {
	RequestID     string `json:"requestId"`
	TaskRequestID string `json:"taskRequestId,omitempty"`
	Agent         Author `json:"agent"`
	Sequence      int64  `json:"sequence"` // of its request event
	CreatedAt     int64  `json:"createdAt"`
	ExpiresAt     int64  `json:"expiresAt"`
}

// Approval is an open permission card.
type Approval struct {
	Card
	ToolCall
	Options []Option `json:"options"`
	Diff    string   `json:"diff,omitempty"`    // unified, of all the Review's files
	Command string   `json:"command,omitempty"` // the command line
	Review  *Review  `json:"review,omitempty"`
}

// OpenQuestion is an open question card.
type OpenQuestion struct {
	Card
	Text        string   `json:"text"`
	Suggestions []string `json:"suggestions"` // the choices of the first field
	Fields      []Field  `json:"fields"`
}

// Terms say whom an invite admits.
type Terms struct {
	Role   Role `json:"role"`
	OneUse bool `json:"oneUse,omitempty"`
	// ForAgents admits no person, so that removing one never takes its Agents along.
	ForAgents bool `json:"forAgents,omitempty"`
}

// InviteLink is a key that still admits to an owned Room.
type InviteLink struct {
	ID string `json:"inviteId"`
	Terms
	CreatedAt int64  `json:"createdAt"`
	Key       string `json:"key"`
	URL       string `json:"url"`
}
