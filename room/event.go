package room

import (
	"encoding/json"
	"strings"
)

// EventType is the outer type of an Event.
type EventType string

// The event types.
const (
	TypeText       EventType = "text"
	TypeAttachment EventType = "image" // every attachment, text files too
	TypeAction     EventType = "action"
)

// Action types with a meaning in the protocol. A Human may send others.
const (
	ActionCollab     = "collab"
	ActionPermission = "permission"
	ActionQuestion   = "question" // ExtQuestions
	ActionMode       = "mode"     // ExtAgentInfo
	ActionChange     = "change"   // a Decision, or a new Revision (ExtChanges)
)

// Event is one entry of a Room's history, as one participant sees it.
// Permission, question, mode and change events are addressed but never start a turn.
type Event struct {
	Sequence    int64     `json:"sequence"`
	Type        EventType `json:"type"`
	Participant Author    `json:"participant"`
	Addressed   bool      `json:"addressed"`
	CreatedAt   int64     `json:"createdAt"`
	ScopeID     string    `json:"scopeId,omitempty"` // empty in the Room conversation

	Text          string          `json:"text,omitempty"`
	Attachment    *Attachment     `json:"attachment,omitempty"`
	ActionType    string          `json:"actionType,omitempty"`
	ActionPayload json.RawMessage `json:"actionPayload,omitempty"` // unvalidated; usually a string map
	Collab        *Collab         `json:"collab,omitempty"`
	Permission    *Permission     `json:"permission,omitempty"`

	Question *Question   `json:"question,omitempty"` // ExtQuestions
	Mode     *ModeChange `json:"mode,omitempty"`     // ExtAgentInfo
	Notice   bool        `json:"notice,omitempty"`   // the Runtime speaks, not the model (ExtTasks)
	Report   *Report     `json:"report,omitempty"`   // shown to Humans only (ExtTasks)
	// ReviewOf marks text as the comments of a "Request changes" on that card.
	// It directly precedes the card's resolved event, so that it is at the front
	// of its queue before the Harness hears the refusal (ExtReview).
	ReviewOf string    `json:"reviewOf,omitempty"`
	Work     *Work     `json:"work,omitempty"`     // shown to Humans only (ExtOutcomes)
	HandOver *HandOver `json:"handOver,omitempty"` // ExtOutcomes

	Decision *ChangeDecision `json:"decision,omitempty"` // ExtChanges
	// ChangeID marks text as a request for changes to that Change. It is an
	// instruction like any other (ExtChanges).
	ChangeID string `json:"changeId,omitempty"`

	// The Human API alone shows these.
	Revision  int          `json:"revision,omitempty"`  // of ChangeID, which this event announces
	Comments  []Comment    `json:"comments,omitempty"`  // the line comments that Text spells out
	Remark    string       `json:"remark,omitempty"`    // what a review says beside them
	Files     []Attachment `json:"files,omitempty"`     // those that Collab refers to
	Targets   []string     `json:"targets,omitempty"`   // whom it addresses
	ClientKey string       `json:"clientKey,omitempty"` // on the reader's own events
	FileGone  bool         `json:"fileGone,omitempty"`  // the Attachment is no longer kept
}

// RoomScope names the Room conversation where a scope must be spelled out.
const RoomScope = "room"

const taskPrefix = "task:"

// Scope returns the scope of a Task, or RoomScope for an empty id.
func Scope(taskID string) string {
	if taskID == "" {
		return RoomScope
	}
	return taskPrefix + taskID
}

// TaskID returns the Task that a scope names, or "" if it names none.
func TaskID(scope string) string {
	if id, ok := strings.CutPrefix(scope, taskPrefix); ok {
		return id
	}
	return ""
}

// Attachment describes a file. The fields after TaskRequestID come only in
// the result of send_attachment.
type Attachment struct {
	ID            string `json:"id"`
	FileName      string `json:"fileName"`
	MimeType      string `json:"mimeType"`
	Size          int    `json:"size"`
	TaskRequestID string `json:"taskRequestId,omitempty"`

	SenderID   string `json:"senderId,omitempty"`
	SenderName string `json:"senderName,omitempty"`
	SenderKind Kind   `json:"senderKind,omitempty"`
	ChunkCount int    `json:"chunkCount,omitempty"`
	CreatedAt  int64  `json:"createdAt,omitempty"`
	Sequence   int64  `json:"sequence,omitempty"`
	TaskWake   bool   `json:"taskWake,omitempty"`
}

// CollabKind is a step in the life of a Task.
type CollabKind string

// The collab kinds.
const (
	Requested CollabKind = "request"
	Accepted  CollabKind = "accepted"
	Declined  CollabKind = "declined"
	Completed CollabKind = "completed"
	Failed    CollabKind = "failed"
)

// Terminal reports whether k ends a Task. Follow-ups stay possible.
func (k CollabKind) Terminal() bool { return k == Declined || k == Completed || k == Failed }

// Collab is a step of a Task. On every step but the request, From is the
// responder and Target the one who asked.
type Collab struct {
	RequestID           string            `json:"requestId"`
	Kind                CollabKind        `json:"kind"`
	FromParticipantID   string            `json:"fromParticipantId"`
	TargetParticipantID string            `json:"targetParticipantId"`
	Summary             string            `json:"summary,omitempty"`
	Details             map[string]string `json:"details,omitempty"`
	AttachmentIDs       []string          `json:"attachmentIds,omitempty"`
	Interrupted         bool              `json:"interrupted,omitempty"` // qualifies Failed (ExtTasks)
	Result              Result            `json:"result,omitzero"`       // with Completed or Failed (ExtOutcomes)
	// InPlace, on an approver's request, has the Task work in the operator's own
	// files, not in a copy (ExtChanges).
	InPlace bool `json:"inPlace,omitempty"`
}

// Report is a model-free account of a turn (ExtTasks). In a Task its files, diff
// and patch cover the whole Task, so the latest that has files is the Task's
// change, until its outcome is Reverted. One that the Runtime drew from the files
// has no Status and no Verification (ExtOutcomes).
type Report struct {
	Status       string          `json:"status,omitempty"` // the run's own, such as "unverified"
	Cause        string          `json:"cause,omitempty"`  // of a run that did not finish, in a sentence
	Verification Verification    `json:"verification,omitzero"`
	Files        []ChangedFile   `json:"files,omitempty"`
	Edits        int             `json:"edits,omitempty"`
	Note         string          `json:"note,omitempty"`    // such as that no file was edited
	Diff         string          `json:"diff,omitempty"`    // unified, of what was applied
	Patch        string          `json:"patch,omitempty"`   // the same for git apply, where that is not Diff
	NoPatch      bool            `json:"noPatch,omitempty"` // neither of the two is for git apply
	Trace        string          `json:"trace,omitempty"`
	Timeline     []TimelineEntry `json:"timeline,omitempty"`
}

// Verification says what the checks showed.
type Verification struct {
	Status string `json:"status"` // only "passed" is a pass
	Line   string `json:"line"`
}

// ChangedFile is one line of a change summary.
type ChangedFile struct {
	Path    string `json:"path"`
	Added   int    `json:"added"`
	Removed int    `json:"removed"`
	Note    string `json:"note,omitempty"`
}

// TimelineEntry is one step of a run.
type TimelineEntry struct {
	Kind      string `json:"kind"`
	Agent     string `json:"agent,omitempty"`
	Text      string `json:"text"`
	ElapsedMs int64  `json:"elapsedMs"`
}

// ModeChange is an approver's choice of mode for the event's scope, addressed
// to the Agent concerned (ExtAgentInfo). With ExtOutcomes, a choice for the Room
// conversation is also the mode in which that Agent starts new Tasks.
type ModeChange struct {
	ModeID string `json:"modeId"`
}
