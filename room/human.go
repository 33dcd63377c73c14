package room

// The types of this file and of state.go are the Human API of our own server.
// Agents never see them.

// PathRooms creates an owned Room with a POST, and gives Keys.
const PathRooms = "/api/rooms"

// APIPath returns the prefix of a Room's Human API, with no final slash. Under
// it are "/humans", "/state", "/frames", "/attachments", "/changes" and "/surfaces".
func APIPath(roomID string) string { return PathRooms + "/" + escapeComponent(roomID) }

// Entry asks for a Human's seat. The key decides the role.
type Entry struct {
	Name string `json:"name"`
	Key  string `json:"key,omitempty"`
}

// Seat answers an Entry.
type Seat struct {
	ParticipantID string `json:"participantId"`
	Token         string `json:"token"`
	Role          Role   `json:"role"`
}

// The frames of a Human, each with its fields. Any may have a clientKey, which
// makes it safe to send again: a repeat does nothing, and gets the first result.
const (
	FrameChat               = "chat"                    // Text, Targets, TaskRequestID
	FrameCollabRequest      = "collab-request"          // TargetParticipantID, Summary, RequestID, AttachmentIDs, InPlace
	FrameCollabResponse     = "collab-response"         // RequestID, Decision, Summary
	FrameCollabResult       = "collab-result"           // RequestID, Status, Summary
	FramePermissionResponse = "permission-response"     // RequestID, SelectedOptionID
	FrameRequestChanges     = "request-changes"         // RequestID or ChangeID, Text, Comments
	FrameChangeDecide       = "change-decide"           // a ChangeDecision, less its Person
	FrameComment            = "change-comment"          // a ChangeComment
	FrameOpinion            = "change-ask"              // ChangeID, TargetParticipantID, RequestID
	FrameResolve            = "change-resolve"          // ChangeID, ThreadID, Resolved
	FrameViewed             = "change-viewed"           // ChangeID, Digest, Path, Viewed
	FrameQuestionResponse   = "question-response"       // RequestID; Answer, Answers or Skip
	FrameInterrupt          = "task-interrupt"          // TaskRequestID (none for the Room's own turn), TurnSequence (none cancels what is queued)
	FrameInterruptAndSend   = "task-interrupt-and-send" // the same, and Text
	FrameHandOver           = "task-handover"           // TaskRequestID, TargetParticipantID, Text
	FrameSessionList        = "task-session-list"       // TargetParticipantID, ProjectToken, PageToken
	FrameSessionStart       = "task-session-start"      // as FrameCollabRequest; SessionToken or ProjectToken; ModeID, ConfigOptions
	FrameSetMode            = "set-mode"                // ModeID; TaskRequestID or TargetParticipantID
	FrameAction             = "action"                  // ActionType, ActionPayload
	FrameSetRole            = "set-role"                // TargetParticipantID, Role
	FrameRemove             = "remove"                  // TargetParticipantID
	FrameInviteCreate       = "invite-create"           // the Terms
	FrameInviteRevoke       = "invite-revoke"           // InviteID
	FrameHumanResync        = "resync"
	FrameLeave              = "leave"
)

// Comment is a reviewer's remark on one line of a diff, or on a whole file if
// Line is 0.
type Comment struct {
	Path  string `json:"path"`
	Line  int    `json:"line,omitempty"`
	Side  string `json:"side,omitempty"`  // "old" for a removed line, else "new"
	Quote string `json:"quote,omitempty"` // the text of the line
	Text  string `json:"text"`
}

// Values of FrameResult.Notice.
const (
	NoticeTurnFinished       = "interrupt_turn_finished"
	NoticeQueuedTurnFinished = "instruction_queued_turn_finished"
	NoticeQueuedNoInterrupt  = "instruction_queued_interrupt_unavailable"
	NoticeInviteReplaced     = "invite_replaced" // by FrameRemove or FrameSetRole
)

// FrameResult answers a frame that was accepted.
type FrameResult struct {
	OK        bool   `json:"ok"`
	Type      string `json:"type,omitempty"`      // of a session list or start: the frame's, plus "-result"
	RequestID string `json:"requestId,omitempty"` // of a new Task
	Sequence  int64  `json:"sequence,omitempty"`  // of the event that the frame made
	Duplicate bool   `json:"duplicate,omitempty"`
	Notice    string `json:"notice,omitempty"`
	Message   string `json:"message,omitempty"` // Notice, as a sentence

	Invite *InviteLink `json:"invite,omitempty"` // FrameInviteCreate

	Sessions      []SessionEntry   `json:"sessions,omitempty"`
	Projects      []ProjectEntry   `json:"projects,omitempty"`
	NextPageToken string           `json:"nextPageToken,omitempty"`
	HasMore       bool             `json:"hasMore,omitempty"`
	Controls      *HarnessControls `json:"controls,omitempty"`
}

// Upload is a Human's file. Over HTTP, Data is the body and the other fields
// are query parameters and the Content-Type.
type Upload struct {
	FileName      string
	MimeType      string
	Data          []byte
	TaskRequestID string
	// Wake addresses the file to the Task's Agents. Leave it unset when a
	// message follows.
	Wake bool
	// Ahead sends the file for a Task that is yet to be requested under
	// TaskRequestID. Nobody sees it until that request names it.
	Ahead     bool
	ClientKey string
}

// Refusal is a Code with a sentence for a person, and the body of every error
// of the Human API.
type Refusal struct {
	Code    Code   `json:"error"`
	Message string `json:"message,omitempty"`
}

func (r *Refusal) Error() string { return r.Message }
func (r *Refusal) Unwrap() error { return r.Code }
