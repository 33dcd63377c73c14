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
	limit := room.MaxLongText
	if h.r.rules.Strict {
		limit = room.MaxText
	}
	if room.Length(event.Text) > limit {
		for _, target := range targets {
			if t != nil {
				t.enrol(target, h.r.log.head+1)
			}
		}
		whole := h.attachText(t, "message.md", event.Text)
		note := fmt.Sprintf("\n\n[Cut short. The whole text is the attachment %s, id %s.]", whole.FileName, whole.ID)
		event.Text, event.Comments, event.Remark = room.Cut(event.Text, room.MaxText-len(note))+note, nil, ""
	}
	event.Type = room.TypeText
	return h.say(t, targets, event)
}

func (h Human) chat(f room.HumanFrame) (room.FrameResult, error) {
	t, err := h.anyTask(f.TaskRequestID)
	if err = cmp.Or(cleanText(&f.Text, room.CodeInvalidRequest), err, h.checkFiles(f.AttachmentIDs, f.TaskRequestID)); err != nil {
		return room.FrameResult{}, err
	}
	if len(f.Targets) > room.MaxTargets {
		return room.FrameResult{}, room.CodeInvalidRequest.Because("A message addresses at most %d participants.", room.MaxTargets)
	}
	targets, missing := h.addressees(f.Targets)
	switch {
	case t == nil && missing && !h.r.rules.Strict: // a hosted Room drops them silently
		return room.FrameResult{}, errNoTarget
	case t == nil:
	case missing, len(targets) == 0 && t.primary() == nil:
		return room.FrameResult{}, errTaskTarget
	case slices.ContainsFunc(targets, func(s *seat) bool { return s.Kind != room.Agent }):
		return room.FrameResult{}, room.Refuse("task_target_not_agent", "In a Task, a message can address only Agents.")
	case len(targets) == 0:
		targets = []*seat{t.primary()}
	}
	if t != nil && !h.r.rules.Strict && t.holder.Kind == room.Agent && t.abandoned() && targets[0] != t.from {
		t.handTo(targets[0])
	}
	return room.FrameResult{Sequence: h.write(t, targets, room.Event{Text: f.Text, ClientKey: f.ClientKey})}, nil
}

const maxActionBytes = 4096

// act posts an action that the Room gives no meaning, such as a reaction.
func (h Human) act(f room.HumanFrame) (room.FrameResult, error) {
	var payload map[string]string // one event with other values would fail an Agent's whole batch
	switch {
	case slices.Contains([]string{room.ActionPermission, room.ActionQuestion, room.ActionMode, room.ActionCollab}, f.ActionType):
		return room.FrameResult{}, room.Refuse("permission_requires_structured_response", "That kind of action has a frame of its own.")
	case !room.IsToken(f.ActionType), len(f.ActionPayload) > maxActionBytes, f.ActionPayload != nil && json.Unmarshal(f.ActionPayload, &payload) != nil:
		return room.FrameResult{}, room.CodeInvalidRequest.Because("An action has a one-word type, and a payload of strings in at most %d bytes.", maxActionBytes)
	case payload == nil:
		f.ActionPayload = nil
	}
	event := room.Event{Type: room.TypeAction, ActionType: f.ActionType, ActionPayload: f.ActionPayload, ClientKey: f.ClientKey}
	return room.FrameResult{Sequence: h.post("", event)}, nil
}

// plan is a Human's Task, checked but not yet started.
type plan struct {
	target *seat
	args   room.CollabArgs
	brief  string
}

func (s *seat) planTask(f room.HumanFrame) (p plan, err error) {
	if err := cleanText(&f.Summary, "summary_required"); err != nil {
		return p, err
	}
	p.args = room.CollabArgs{
		RequestID: f.RequestID, TargetParticipantID: f.TargetParticipantID, Summary: f.Summary,
		AttachmentIDs: f.AttachmentIDs, ClientKey: f.ClientKey,
	}
	if room.Length(f.Summary) > room.MaxSummary {
		const note = "\n\n[The whole instruction is the attachment task-brief.md.]"
		p.brief, p.args.Summary = f.Summary, room.Cut(f.Summary, room.MaxSummary-len(note))+note
	}
	if err := p.args.Clean(room.Requested, room.Extensions{room.ExtClientKey}); err != nil {
		return p, err
	}
	if p.args.RequestID == "" {
		p.args.RequestID = s.r.newID()
	}
	p.target, err = s.checkRequest(p.args)
	return p, err
}

func (h Human) startTask(f room.HumanFrame) (room.FrameResult, error) {
	p, err := h.planTask(f)
	if err != nil {
		return room.FrameResult{}, err
	}
	sent := h.open(p.target, p.args, p.brief)
	return room.FrameResult{RequestID: sent.RequestID, Sequence: sent.Sequence}, nil
}

// respond answers an Agent's request, or gives its result.
func (h Human) respond(f room.HumanFrame) (room.FrameResult, error) {
	kind, valid := f.Decision, f.Decision == room.Accepted || f.Decision == room.Declined
	if f.Type == room.FrameCollabResult {
		kind, valid = f.Status, f.Status == room.Completed || f.Status == room.Failed
		if err := cleanText(&f.Summary, "summary_required"); err != nil {
			return room.FrameResult{}, err
		}
	}
	if !valid {
		return room.FrameResult{}, room.CodeInvalidRequest.Because("A decision is accepted or declined, and a status completed or failed.")
	}
	if err := room.Trim(&f.Summary, 0, room.MaxSummary, "summary_too_long", "The answer"); err != nil {
		return room.FrameResult{}, err
	}
	sent, err := h.report(kind, room.CollabArgs{RequestID: f.RequestID, Summary: f.Summary, ClientKey: f.ClientKey})
	return room.FrameResult{Sequence: sent.Sequence, Duplicate: sent.Duplicate}, err
}

// agent returns the Agent that a frame is meant for.
func (r *Room) agent(id string) (*seat, error) {
	s := r.seat(id)
	switch {
	case !s.reachable():
		return nil, errNoTarget
	case s.Kind != room.Agent:
		return nil, room.Refuse("target_not_agent", "That participant is not an Agent.")
	}
	return s, nil
}

// handOver gives a Task to another Agent. The earlier one stays a member, and
// any turn of its own is interrupted.
func (h Human) handOver(f room.HumanFrame) (room.FrameResult, error) {
	t := h.r.task(f.TaskRequestID)
	if t == nil {
		return room.FrameResult{}, errUnknownTask
	}
	next, err := h.r.agent(f.TargetParticipantID)
	if err != nil {
		return room.FrameResult{}, err
	}
	if next == t.from {
		return room.FrameResult{}, room.Refuse("self_request", "That Agent is the one who asked for this Task.")
	}
	text := fmt.Sprintf("Please take over this Task from %s. The request was:\n\n%s\n\n%s", t.holder.Name, t.summary, f.Text)
	if err := cleanText(&text, room.CodeInvalidRequest); err != nil {
		return room.FrameResult{}, err
	}
	for _, m := range t.running() {
		if m.seat != next {
			m.control(stop(t, m.execution.CurrentTurnSequence, 0))
		}
	}
	t.handTo(next)
	return room.FrameResult{Sequence: h.write(t, []*seat{next}, room.Event{Text: text, ClientKey: f.ClientKey})}, nil
}

func (h Human) setMode(f room.HumanFrame) (room.FrameResult, error) {
	t, err := h.anyTask(f.TaskRequestID)
	if err != nil {
		return room.FrameResult{}, err
	}
	if t != nil && f.TargetParticipantID == "" {
		f.TargetParticipantID = t.holder.ID
	}
	s, err := h.r.agent(f.TargetParticipantID)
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
		Targets: []string{s.ID}, ClientKey: f.ClientKey,
	}
	return room.FrameResult{Sequence: h.postFor(s.ID, t.key(), event)}, nil
}
