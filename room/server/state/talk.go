package state

import (
	"cmp"
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	"free4chat-agent/room"
)

// anyTask returns the Task that a Human names, or nil for an empty id.
func (h Human) anyTask(id string) (*task, error) {
	t := h.r.task(id)
	if t == nil && id != "" {
		return nil, errUnknownTask
	}
	return t, nil
}

// checkLength refuses a text that even an attachment could not hold.
func checkLength(text string) error {
	if len(text) > room.MaxAttachmentBytes {
		return room.Refuse("text_too_long", "A text may have at most %d KiB.", room.MaxAttachmentBytes>>10)
	}
	return nil
}

func cleanText(text *string, blank room.Code) error {
	if *text = strings.TrimSpace(*text); *text == "" {
		return blank.Because("There is no text to send.")
	}
	return checkLength(*text)
}

// write posts a Human's text. One too long for a message is attached whole,
// and the message says so.
func (h Human) write(t *task, targets []*seat, event room.Event) int64 {
	if room.Length(event.Text) > h.r.rules.Text {
		for _, target := range targets {
			if t != nil {
				t.enrol(target, h.r.log.head+1)
			}
		}
		whole := h.attachText(t, "message.md", event.Text)
		note := fmt.Sprintf("\n\n[Cut short. The whole text is the attachment %s, id %s.]", whole.FileName, whole.ID)
		event.Text, event.Comments, event.Remark = room.Cut(event.Text, room.MaxText-len(note))+note, nil, ""
	}
	event.Type, event.ClientKey = room.TypeText, h.clientKey
	return h.say(t, targets, event)
}

type chat struct {
	Text, TaskRequestID    string
	Targets, AttachmentIDs []string
}

func (f chat) apply(h Human) (room.FrameResult, error) {
	t, err := h.anyTask(f.TaskRequestID)
	if err = cmp.Or(cleanText(&f.Text, room.CodeInvalidRequest), err, h.checkFiles(f.AttachmentIDs, f.TaskRequestID)); err != nil {
		return room.FrameResult{}, err
	}
	if len(f.Targets) > room.MaxTargets {
		return room.FrameResult{}, room.CodeInvalidRequest.Because("A message addresses at most %d participants.", room.MaxTargets)
	}
	targets, missing := h.addressees(f.Targets)
	switch {
	case t == nil && missing && h.r.rules.RefusesStrays:
		return room.FrameResult{}, errNoTarget
	case t == nil:
	case missing, len(targets) == 0 && t.primary() == nil:
		return room.FrameResult{}, errTaskTarget
	case slices.ContainsFunc(targets, func(s *seat) bool { return s.Kind != room.Agent }):
		return room.FrameResult{}, room.Refuse("task_target_not_agent", "In a Task, a message can address only Agents.")
	case len(targets) == 0:
		targets = []*seat{t.primary()}
	}
	event := room.Event{Text: f.Text}
	if t != nil && h.r.rules.Offers(room.ExtTasks) && t.holder.Kind == room.Agent && t.abandoned() && targets[0] != t.from {
		event.HandOver = h.pass(t, targets[0], f.Text)
	}
	return room.FrameResult{Sequence: h.write(t, targets, event)}, nil
}

const maxActionBytes = 4096

// action is one that the Room gives no meaning, such as a reaction.
type action struct {
	ActionType    string
	ActionPayload json.RawMessage
}

func (f action) apply(h Human) (room.FrameResult, error) {
	var payload map[string]string // one event with other values would fail an Agent's whole batch
	switch {
	case slices.Contains([]string{room.ActionPermission, room.ActionQuestion, room.ActionMode, room.ActionCollab, room.ActionChange}, f.ActionType):
		return room.FrameResult{}, room.Refuse("permission_requires_structured_response", "That kind of action has a frame of its own.")
	case !room.IsToken(f.ActionType), len(f.ActionPayload) > maxActionBytes, f.ActionPayload != nil && json.Unmarshal(f.ActionPayload, &payload) != nil:
		return room.FrameResult{}, room.CodeInvalidRequest.Because("An action has a one-word type, and a payload of strings in at most %d bytes.", maxActionBytes)
	case payload == nil:
		f.ActionPayload = nil
	}
	event := room.Event{Type: room.TypeAction, ActionType: f.ActionType, ActionPayload: f.ActionPayload, ClientKey: h.clientKey}
	return room.FrameResult{Sequence: h.post("", event)}, nil
}

// taskRequest starts a Task. A Summary too long for a request is attached whole.
type taskRequest struct {
	RequestID, TargetParticipantID, Summary string
	AttachmentIDs                           []string
	InPlace                                 bool
}

// check returns the request as it will be posted, and any brief to attach.
func (f taskRequest) check(h Human) (args room.CollabArgs, brief string, err error) {
	if err := cleanText(&f.Summary, "summary_required"); err != nil {
		return args, "", err
	}
	args = room.CollabArgs{
		RequestID: f.RequestID, TargetParticipantID: f.TargetParticipantID, Summary: f.Summary,
		AttachmentIDs: f.AttachmentIDs, ClientKey: h.clientKey, InPlace: f.InPlace,
	}
	if target := h.r.seats.byID(f.TargetParticipantID); f.InPlace && target != nil {
		if err := h.may(room.Approver); err != nil {
			return args, "", err
		}
		args.InPlace = target.extensions.Has(room.ExtChanges) // any other has no copies
	}
	if room.Length(f.Summary) > room.MaxSummary {
		const note = "\n\n[The whole instruction is the attachment task-brief.md.]"
		brief, args.Summary = f.Summary, room.Cut(f.Summary, room.MaxSummary-len(note))+note
	}
	if err := args.Clean(room.Requested, room.Extensions{room.ExtClientKey}); err != nil {
		return args, "", err
	}
	err = h.checkRequest(&args)
	return args, brief, err
}

func (f taskRequest) apply(h Human) (room.FrameResult, error) {
	args, brief, err := f.check(h)
	if err != nil {
		return room.FrameResult{}, err
	}
	sent := h.open(args, brief)
	return room.FrameResult{RequestID: sent.RequestID, Sequence: sent.Sequence}, nil
}

// taskResponse answers an Agent's request.
type taskResponse struct {
	RequestID, Summary string
	Decision           room.CollabKind
}

func (f taskResponse) apply(h Human) (room.FrameResult, error) {
	if f.Decision != room.Accepted && f.Decision != room.Declined {
		return room.FrameResult{}, room.CodeInvalidRequest.Because("A decision is accepted or declined.")
	}
	return h.respond(f.Decision, f.RequestID, f.Summary)
}

// taskResult says how an Agent's request ended.
type taskResult struct {
	RequestID, Summary string
	Status             room.CollabKind
}

func (f taskResult) apply(h Human) (room.FrameResult, error) {
	if err := cleanText(&f.Summary, "summary_required"); err != nil {
		return room.FrameResult{}, err
	}
	if f.Status != room.Completed && f.Status != room.Failed {
		return room.FrameResult{}, room.CodeInvalidRequest.Because("A status is completed or failed.")
	}
	return h.respond(f.Status, f.RequestID, f.Summary)
}

func (h Human) respond(kind room.CollabKind, taskID, summary string) (room.FrameResult, error) {
	if err := room.Trim(&summary, 0, room.MaxSummary, "summary_too_long", "The answer"); err != nil {
		return room.FrameResult{}, err
	}
	sent, err := h.report(kind, room.CollabArgs{RequestID: taskID, Summary: summary, ClientKey: h.clientKey})
	return room.FrameResult{Sequence: sent.Sequence, Duplicate: sent.Duplicate}, err
}

// agent returns the Agent that a frame is meant for.
func (all seats) agent(id string) (*seat, error) {
	s := all.byID(id)
	switch {
	case !s.reachable():
		return nil, errNoTarget
	case s.Kind != room.Agent:
		return nil, room.Refuse("target_not_agent", "That participant is not an Agent.")
	}
	return s, nil
}

type setMode struct{ TaskRequestID, TargetParticipantID, ModeID string }

func (f setMode) apply(h Human) (room.FrameResult, error) {
	t, err := h.anyTask(f.TaskRequestID)
	if err != nil {
		return room.FrameResult{}, err
	}
	if t != nil && f.TargetParticipantID == "" {
		f.TargetParticipantID = t.holder.ID
	}
	s, err := h.r.seats.agent(f.TargetParticipantID)
	switch {
	case err != nil:
		return room.FrameResult{}, err
	case t != nil && t.member(s.ID) == nil:
		return room.FrameResult{}, errTaskTarget
	case s.info == nil || !slices.ContainsFunc(s.info.Modes, func(m room.Mode) bool { return m.ID == f.ModeID }):
		return room.FrameResult{}, room.Refuse("unknown_mode", "This Agent does not offer that mode.")
	}
	event := room.Event{
		Type: room.TypeAction, ActionType: room.ActionMode, Mode: &room.ModeChange{ModeID: f.ModeID},
		Targets: []string{s.ID}, ClientKey: h.clientKey,
	}
	return room.FrameResult{Sequence: h.postFor(s.ID, t.key(), event)}, nil
}
