package prompt

import (
	"fmt"
	"slices"
	"strings"

	"free4chat-agent/room"
)

// MetaKey is the key of a Meta in the _meta of session/prompt.
const MetaKey = "free4chat"

// Meta lets a Harness tell the request from the Room context around it.
type Meta struct {
	Text          string            `json:"text"`
	Author        Author            `json:"author"`
	Names         []string          `json:"names"` // that an @ in Text may mention: the Agent's own, then the roster's
	Scope         string            `json:"scope"`
	InstanceID    string            `json:"instanceId"`
	TaskRequestID string            `json:"taskRequestId,omitempty"`
	Step          string            `json:"step,omitempty"`    // if the request is a step of a Task, such as "request"
	Details       map[string]string `json:"details,omitempty"` // of that step
	Context       string            `json:"context,omitempty"` // the turn's other events, and the local capabilities
	Attachments   []Attachment      `json:"attachments,omitempty"`
	// Reviewed says that the work is done in a copy, whose checks the Runtime runs.
	Reviewed bool `json:"reviewed,omitempty"`
}

// Author is who made a request.
type Author struct {
	Name string    `json:"name"`
	Kind room.Kind `json:"kind"`
	Role room.Role `json:"role,omitempty"` // of a Human
}

// Attachment is a file that came with a turn.
type Attachment struct {
	ID       string `json:"id"`
	FileName string `json:"fileName"`
	MimeType string `json:"mimeType"`
	Text     string `json:"text,omitempty"`
	Note     string `json:"note,omitempty"`
}

// Meta returns the turn in the form that a program reads.
func (t Turn) Meta() Meta {
	from := t.Trigger.Participant
	if from.Role == "" && from.CanApprove() {
		from.Role = room.Approver
	}
	context := &writer{marker: t.Marker}
	context.handOver(t.HandOver)
	context.copy(t.Copy)
	context.context(t)
	context.roomApps(t)
	context.local(t)
	m := Meta{
		Text:          Request(t.Trigger),
		Author:        Author{Name: from.Name, Kind: from.Kind, Role: from.Role},
		Names:         []string{t.Self.Name},
		Scope:         room.Scope(t.TaskID),
		InstanceID:    t.InstanceID,
		TaskRequestID: t.TaskID,
		Context:       context.String(),
		Reviewed:      t.Copy != nil,
	}
	for _, p := range t.Roster {
		if !slices.Contains(m.Names, p.Name) {
			m.Names = append(m.Names, p.Name)
		}
	}
	if c := t.Trigger.Collab; c != nil {
		m.Step, m.Details = string(c.Kind), c.Details
	}
	for _, f := range t.Files {
		m.Attachments = append(m.Attachments, Attachment{ID: f.ID, FileName: f.FileName, MimeType: f.MimeType, Text: f.Text, Note: f.Note})
	}
	return m
}

// Request returns what an event asks, without its surroundings.
func Request(e room.Event) string {
	switch c := e.Collab; {
	case c != nil && c.Kind == room.Requested:
		return c.Summary
	case c != nil:
		return strings.TrimSpace(fmt.Sprintf("Your request is now %s. %s", c.Kind, c.Summary))
	case e.Attachment != nil:
		return fmt.Sprintf("See the attached file %q.", e.Attachment.FileName)
	default:
		return e.Text
	}
}

// Unfold gives the trigger its whole text, where the Room found that too long
// and made a file of it. The file then is the request, and no mere attachment.
func (t *Turn) Unfold() {
	e := &t.Trigger
	i := slices.IndexFunc(t.Files, func(f File) bool {
		if e.Collab != nil {
			return f.Text != "" && f.FileName == "task-brief.md" && e.Collab.Kind == room.Requested && slices.Contains(e.Collab.AttachmentIDs, f.ID)
		}
		return f.Text != "" && f.FileName == "message.md" && strings.Contains(e.Text, f.ID)
	})
	if i < 0 {
		return
	}
	file, short := t.Files[i], Request(*e)
	whole := strings.TrimSpace(file.Text + "\n\n" + file.Note)
	// What stood in for it is either its start, or words of the author's own.
	if !strings.HasPrefix(whole, short[:len(short)/2]) {
		whole = short + "\n\n" + whole
	}
	if e.Collab == nil {
		e.Text = whole
	} else {
		request := *e.Collab
		request.Summary, e.Collab = whole, &request
	}
	t.Files = slices.Delete(t.Files, i, i+1)
}
