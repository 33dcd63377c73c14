package approval

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	acp "github.com/coder/acp-go-sdk"

	"free4chat-agent/internal/diff"
	"free4chat-agent/internal/plain"
)

const (
	metaKey     = "protoagent"
	answerField = "answer"
	allowID     = "allow_once"
	alwaysID    = "allow_always"
	rejectID    = "reject_once"

	// An ACP peer closes the connection on a line of 10 MiB. Past wholeText, an
	// action's diffs are sent without the lines that lie far from the change,
	// and past shownText, as JSON, they are only named.
	wholeText    = 1 << 20
	shownText    = 4 << 20
	contextLines = 3

	maxReason = 64 << 10 // characters
)

// ACP is the Frontend of one ACP session. Each action is a tool call plus,
// when a person is asked, a permission request; a question is a form.
type ACP struct {
	Conn    *acp.AgentSideConnection
	Session acp.SessionId
	// Forms says that the client offered form elicitation. Without it every
	// question is declined at once.
	Forms bool
}

// ModeState lists the modes for a session that is in the given one.
func ModeState(current Mode) *acp.SessionModeState {
	state := &acp.SessionModeState{CurrentModeId: acp.SessionModeId(current)}
	for _, m := range modes {
		state.AvailableModes = append(state.AvailableModes, acp.SessionMode{
			Id: acp.SessionModeId(m), Name: string(m), Description: new(m.Description()),
		})
	}
	return state
}

// Show starts the action's tool call.
func (c ACP) Show(ctx context.Context, r Request) {
	opts := []acp.ToolCallStartOpt{
		acp.WithStartKind(acp.ToolKind(r.Action.Kind)),
		acp.WithStartStatus(acp.ToolCallStatusPending),
		acp.WithStartContent(content(r.Action)),
		acp.WithStartLocations(locations(r.Action)),
	}
	if r.Action.Input != nil {
		opts = append(opts, acp.WithStartRawInput(r.Action.Input))
	}
	c.Update(ctx, acp.StartToolCall(acp.ToolCallId(r.ID), r.Action.Title, opts...))
}

// Started marks the tool call as running.
func (c ACP) Started(ctx context.Context, r Request) {
	c.Update(ctx, acp.UpdateToolCall(acp.ToolCallId(r.ID), acp.WithUpdateStatus(acp.ToolCallStatusInProgress)))
}

// Ended gives the tool call its final status, and a command its result.
func (c ACP) Ended(ctx context.Context, r Request, err error) {
	var opts []acp.ToolCallUpdateOpt
	status := acp.ToolCallStatusCompleted
	if err != nil {
		status = acp.ToolCallStatusFailed
	}
	if result := r.Action.Result; result != nil && result.ExitCode != nil {
		text := strings.TrimSpace(fmt.Sprintf("%s\n\nExit code %d", plain.Fenced("", result.Output), *result.ExitCode))
		opts = append(opts, acp.WithUpdateRawOutput(result), acp.WithUpdateContent([]acp.ToolCallContent{acp.ToolContent(acp.TextBlock(text))}))
	}
	c.Update(ctx, acp.UpdateToolCall(acp.ToolCallId(r.ID), append(opts, acp.WithUpdateStatus(status))...))
}

// Update sends a session update. It drops the error, since a client that is
// gone also fails the next request.
func (c ACP) Update(ctx context.Context, u acp.SessionUpdate) {
	_ = c.Conn.SessionUpdate(ctx, acp.SessionNotification{SessionId: c.Session, Update: u})
}

// correlation travels in a permission request's _meta. A client need not send
// it back, since JSON-RPC already pairs a reply with its request; one that
// does is held to it.
type correlation struct {
	RequestID   string `json:"request_id"`
	Fingerprint string `json:"fingerprint"`
	TakesReason bool   `json:"takes_reason,omitempty"`

	// A client may add these to a rejection.
	Reason     string `json:"reason,omitempty"`
	Unanswered bool   `json:"unanswered,omitempty"`
}

// Decide sends a permission request. It repeats the whole action, so that a
// client needs no earlier update to show what it approves.
func (c ACP) Decide(ctx context.Context, r Request) (Decision, error) {
	call := acp.ToolCallUpdate{
		ToolCallId: acp.ToolCallId(r.ID),
		Title:      acp.PatchSet(r.Action.Title),
		Kind:       acp.PatchSet(acp.ToolKind(r.Action.Kind)),
		Status:     acp.PatchSet(acp.ToolCallStatusPending),
		Content:    acp.PatchSet(content(r.Action)),
		Locations:  acp.PatchSet(locations(r.Action)),
	}
	if r.Action.Input != nil {
		input, err := json.Marshal(r.Action.Input)
		if err != nil {
			return Decision{}, fmt.Errorf("describe the action: %w", err)
		}
		call.RawInput = acp.PatchSet(json.RawMessage(input))
	}
	about := correlation{RequestID: r.ID, Fingerprint: r.Fingerprint, TakesReason: r.TakesReason}
	meta, err := acp.NewMeta(map[string]any{metaKey: about})
	if err != nil {
		return Decision{}, err
	}
	options := []acp.PermissionOption{{OptionId: allowID, Kind: acp.PermissionOptionKindAllowOnce, Name: "Allow"}}
	offersAlways := r.Action.Grant != "" && !r.Action.AlwaysAsk
	if offersAlways {
		options = append(options, acp.PermissionOption{OptionId: alwaysID, Kind: acp.PermissionOptionKindAllowAlways, Name: "Allow this exact command for this conversation"})
	}
	options = append(options, acp.PermissionOption{OptionId: rejectID, Kind: acp.PermissionOptionKindRejectOnce, Name: "Reject"})
	reply, err := c.Conn.RequestPermission(ctx, acp.RequestPermissionRequest{Meta: meta, SessionId: c.Session, ToolCall: call, Options: options})
	if err != nil {
		return Decision{}, fmt.Errorf("ask for permission: %w", err)
	}
	if err := reply.Meta.Get(metaKey, &about); err != nil && !errors.Is(err, acp.ErrMetaKeyNotFound) {
		return Decision{}, err
	}
	d := Decision{RequestID: about.RequestID, Fingerprint: about.Fingerprint}
	switch chosen := reply.Outcome.Selected; {
	case chosen == nil:
		d.Outcome = Canceled
	case chosen.OptionId == allowID:
		d.Outcome = Approved
	case chosen.OptionId == alwaysID && offersAlways:
		d.Outcome, d.Always = Approved, true
	case chosen.OptionId == rejectID && about.Unanswered:
		d.Outcome = TimedOut
	case chosen.OptionId == rejectID:
		d.Outcome, d.Reason = Denied, plain.Cut(about.Reason, maxReason)
	default:
		return Decision{}, nil // an option of some other request
	}
	return d, nil
}

// Ask sends a form with one free-text field. An enum would forbid free text,
// so suggestions go in the field's _meta, and in its description for clients
// that do not look there.
func (c ACP) Ask(ctx context.Context, q Question) (Answer, error) {
	if !c.Forms {
		return Answer{Outcome: Declined}, nil
	}
	field := &acp.ElicitationPropertySchemaString{Type: "string", Title: new("Answer"), MaxLength: new(int64(MaxAnswer))}
	if len(q.Suggestions) > 0 {
		field.Description = new("Suggestions: " + strings.Join(q.Suggestions, " | "))
		if err := field.Meta.Set("suggestions", q.Suggestions); err != nil {
			return Answer{}, err
		}
	}
	reply, err := c.Conn.CreateElicitation(ctx, acp.CreateElicitationRequest{Form: &acp.CreateElicitationForm{
		Mode: "form", Message: q.Text, Session: &acp.ElicitationSessionScope{SessionId: c.Session},
		RequestedSchema: acp.ElicitationSchema{
			Type:       "object",
			Properties: map[string]acp.ElicitationPropertySchema{answerField: {String: field}},
			Required:   []string{answerField},
		},
	}})
	if err != nil {
		return Answer{}, fmt.Errorf("ask a question: %w", err)
	}
	if reply.Accept == nil || reply.Accept.Content[answerField].String == nil {
		return Answer{Outcome: Declined}, nil
	}
	return Answer{Outcome: Answered, Text: string(*reply.Accept.Content[answerField].String)}, nil
}

func content(a Action) []acp.ToolCallContent {
	items := []acp.ToolCallContent{}
	notes := []string{a.Note}
	size := 0
	for _, d := range a.Diffs {
		size += len(d.Old) + len(d.New)
	}
	if size > wholeText && len(a.Diffs) > 1 {
		notes = append(notes, "The files are large, so only their changed parts are sent, and line numbers may not be their own.")
	}
	room := shownText
	for _, d := range a.Diffs {
		if whole := d; size > wholeText {
			var skipped int
			d.Old, d.New, skipped = excerpt(d.Old, d.New)
			sent, _ := json.Marshal(d) // strings always encode
			if len(sent) > room {
				notes = append(notes, fmt.Sprintf("The change to %s is too large to show.", filepath.Base(d.Path)))
				continue
			}
			if room -= len(sent); d != whole && d.Old != d.New && len(a.Diffs) == 1 {
				notes = append(notes, fmt.Sprintf("Only the changed part of %s is shown, from its line %d.", filepath.Base(d.Path), skipped+1))
			}
		}
		if d.Created {
			items = append(items, acp.ToolDiffContent(d.Path, d.New))
		} else {
			items = append(items, acp.ToolDiffContent(d.Path, d.New, d.Old))
		}
	}
	if note := strings.TrimSpace(strings.Join(notes, " ")); note != "" {
		items = append(items, acp.ToolContent(acp.TextBlock(note)))
	}
	return items
}

// excerpt drops the lines that both texts share, but for a few around each change.
func excerpt(before, after string) (_, _ string, skipped int) {
	a, b := strings.SplitAfter(before, "\n"), strings.SplitAfter(after, "\n")
	runs := diff.Lines(a, b)
	if len(runs) == 0 { // a move
		return "", "", 0
	}
	var was, now []string
	skipped = max(runs[0].Start-contextLines, 0)
	at := skipped
	for _, run := range runs {
		shared := a[at:run.Start]
		if len(shared) > 2*contextLines {
			shared = slices.Concat(shared[:contextLines], []string{"⋯\n"}, shared[len(shared)-contextLines:])
		}
		was, now = append(append(was, shared...), a[run.Start:run.End]...), append(append(now, shared...), b[run.ReplStart:run.ReplEnd]...)
		at = run.End
	}
	end := strings.Join(a[at:min(at+contextLines, len(a))], "")
	return strings.Join(was, "") + end, strings.Join(now, "") + end, skipped
}

func locations(a Action) []acp.ToolCallLocation {
	places := []acp.ToolCallLocation{}
	for _, d := range a.Diffs {
		places = append(places, acp.ToolCallLocation{Path: d.Path})
	}
	return places
}
