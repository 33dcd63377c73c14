package room

import (
	"maps"
	"slices"

	"free4chat-agent/internal/bounds"
)

// CardKind is a step in the life of a permission or question card.
type CardKind string

// The card kinds. Only the Agent that posted a card gets its events, and
// CardRequested only through read_room_context.
const (
	CardRequested CardKind = "request"
	CardResolved  CardKind = "resolved"
	CardExpired   CardKind = "expired"
	CardWithdrawn CardKind = "withdrawn" // ExtReview, ExtQuestions
)

// Posted answers a new card.
type Posted struct {
	RequestID string `json:"requestId"`
	Sequence  int64  `json:"sequence"`
	ExpiresAt int64  `json:"expiresAt"` // the card's deadline
	Duplicate bool   `json:"duplicate,omitempty"`
}

// Withdrawal closes one of the sender's open cards. An unknown or closed card
// is no error.
type Withdrawal struct {
	RequestID string `json:"requestId"`
	Reason    string `json:"reason,omitempty"`
}

// PermissionRequest asks a Room for a decision.
type PermissionRequest struct {
	RequestID     string   `json:"requestId"`
	TaskRequestID string   `json:"taskRequestId,omitempty"`
	ExpiresInMs   int64    `json:"expiresInMs,omitempty"`
	ToolCall      ToolCall `json:"toolCall"`
	Options       []Option `json:"options"`
	Review        *Review  `json:"review,omitempty"` // ExtReview
}

// ToolCall is the short description of a gated action.
type ToolCall struct {
	Title   string            `json:"title"`
	Kind    string            `json:"kind,omitempty"`
	Summary string            `json:"summary,omitempty"`
	Details map[string]string `json:"details,omitempty"`
}

// Option kinds, as ACP names them. A Harness may use others.
const (
	AllowOnce    = "allow_once"
	AllowAlways  = "allow_always"
	RejectOnce   = "reject_once"
	RejectAlways = "reject_always"
)

// Option is one button of a permission card.
type Option struct {
	OptionID string `json:"optionId"`
	Name     string `json:"name"`
	Kind     string `json:"kind,omitempty"`
	Standing bool   `json:"standing,omitempty"` // grants more than this one action (ExtReview)
}

// Review is the whole of what a card asks to have approved (ExtReview).
type Review struct {
	Files   []FileChange `json:"files,omitempty"`
	Command *Command     `json:"command,omitempty"`
	Input   string       `json:"input,omitempty"` // the arguments of any other tool, as text
	// Caveats say what was redacted or could not be shown.
	Caveats     []string `json:"caveats,omitempty"`
	Fingerprint string   `json:"fingerprint,omitempty"` // as in the operator's audit record
	ChangeID    string   `json:"changeId,omitempty"`    // the Change so far, which a command will run (ExtChanges)
}

// FileChange is the proposed change of one file.
type FileChange struct {
	Path    string `json:"path"`              // relative to the project, if inside it
	OldPath string `json:"oldPath,omitempty"` // set for a move
	Diff    string `json:"diff"`              // unified, with file headers
	Added   int    `json:"added"`
	Removed int    `json:"removed"`
	// Excerpt means that the Harness sent part of the file, so that line
	// numbers may not be the file's own.
	Excerpt bool `json:"excerpt,omitempty"`
}

// Command is a proposed command.
type Command struct {
	Line           string            `json:"line"`
	Argv           []string          `json:"argv,omitempty"`
	Cwd            string            `json:"cwd,omitempty"`
	Env            map[string]string `json:"env,omitempty"`
	Inherited      []string          `json:"inherited,omitempty"` // the names in Env that every command gets
	Purpose        string            `json:"purpose,omitempty"`   // "baseline", "verify" or "command"
	TimeoutSeconds int               `json:"timeoutSeconds,omitempty"`
	MaxOutputBytes int               `json:"maxOutputBytes,omitempty"`
}

// Shell returns the start of Argv if the rest of it is Line, as it is when a
// shell runs the line.
func (c *Command) Shell() []string {
	if last := len(c.Argv) - 1; last > 0 && c.Argv[last] == c.Line {
		return c.Argv[:last]
	}
	return nil
}

// OwnEnv returns the part of Env that is set for this command.
func (c *Command) OwnEnv() map[string]string {
	own := maps.Clone(c.Env)
	maps.DeleteFunc(own, func(name, _ string) bool { return slices.Contains(c.Inherited, name) })
	return own
}

// Permission is the body of a permission event.
type Permission struct {
	RequestID          string   `json:"requestId"`
	Kind               CardKind `json:"kind"`
	AgentParticipantID string   `json:"agentParticipantId"`
	CreatedAt          int64    `json:"createdAt"`
	ExpiresAt          int64    `json:"expiresAt"`

	ToolCall *ToolCall `json:"toolCall,omitempty"` // CardRequested
	Options  []Option  `json:"options,omitempty"`  // CardRequested
	Review   *Review   `json:"review,omitempty"`   // CardRequested; shown to Humans only

	// SelectedOptionID is empty only with ChangesRequested on a card that
	// offered no RejectOnce option.
	SelectedOptionID   string `json:"selectedOptionId,omitempty"`
	HumanParticipantID string `json:"humanParticipantId,omitempty"`
	HumanName          string `json:"humanName,omitempty"`
	ChangesRequested   bool   `json:"changesRequested,omitempty"` // see Event.ReviewOf
	Reason             string `json:"reason,omitempty"`           // CardWithdrawn
}

// QuestionRequest asks the people of a Room a question (ExtQuestions).
type QuestionRequest struct {
	RequestID     string  `json:"requestId"`
	TaskRequestID string  `json:"taskRequestId,omitempty"`
	ExpiresInMs   int64   `json:"expiresInMs,omitempty"`
	Text          string  `json:"text"`
	Fields        []Field `json:"fields"` // at least one; a plain answer goes to the first
}

// FieldType is the type of a form field.
type FieldType string

// The field types.
const (
	FieldText    FieldType = "text"    // any text; Choices are suggestions
	FieldChoice  FieldType = "choice"  // one of Choices
	FieldChoices FieldType = "choices" // any number of Choices
	FieldBoolean FieldType = "boolean" // "true" or "false"
	FieldNumber  FieldType = "number"
	FieldInteger FieldType = "integer"
)

// Field is one input of a question card. Nothing is ever preselected.
type Field struct {
	ID          string    `json:"id"`
	Type        FieldType `json:"type"`
	Label       string    `json:"label,omitempty"`
	Description string    `json:"description,omitempty"`
	Required    bool      `json:"required,omitempty"`
	Choices     []Choice  `json:"choices,omitempty"`
	bounds.Range
}

// Limit spells the field's Range, if it has one.
func (f Field) Limit() string { return f.Words(string(f.Type)) }

// Choice is an offered value of a Field.
type Choice struct {
	Value       string `json:"value"`
	Label       string `json:"label,omitempty"`
	Description string `json:"description,omitempty"`
}

// Question is the body of a question event (ExtQuestions).
type Question struct {
	RequestID          string   `json:"requestId"`
	Kind               CardKind `json:"kind"`
	AgentParticipantID string   `json:"agentParticipantId"`
	CreatedAt          int64    `json:"createdAt"`
	ExpiresAt          int64    `json:"expiresAt"`

	Text   string  `json:"text,omitempty"`   // CardRequested
	Fields []Field `json:"fields,omitempty"` // CardRequested

	// Answers holds the values by field id; only FieldChoices has several.
	Answers            map[string][]string `json:"answers,omitempty"`
	Skipped            bool                `json:"skipped,omitempty"`
	HumanParticipantID string              `json:"humanParticipantId,omitempty"`
	HumanName          string              `json:"humanName,omitempty"`
	Reason             string              `json:"reason,omitempty"` // CardWithdrawn
}
