package resident

import (
	"context"
	"encoding/base64"
	"errors"
	"fmt"
	"strings"

	"free4chat-agent/acp"
	"free4chat-agent/room"
	"free4chat-agent/runtime/cards"
	"free4chat-agent/runtime/task"
)

// actions act in the Room for the operator or the Harness. Each is one call that
// is not retried, with known secrets redacted.
type actions struct{ *core }

// SetCapabilities replaces the advertised tokens, and returns them as the Room
// keeps them.
func (a *actions) SetCapabilities(ctx context.Context, tokens []string) ([]string, error) {
	kept, err := a.link.Seat().UpdateCapabilities(ctx, tokens)
	if err != nil {
		return nil, err
	}
	a.link.Amend(func(args *room.JoinArgs) { args.Capabilities = kept })
	a.do(func() { a.Capabilities, a.changed = kept, true })
	return kept, nil
}

// Collab posts a step of a Task: a response if args has a Decision, a result if
// it has a Status, and otherwise a request.
func (a *actions) Collab(ctx context.Context, args room.CollabArgs) (room.Sent, error) {
	args.Summary, args.Details = a.secrets.String(args.Summary), a.redactDetails(args.Details)
	args.Result = a.resultSoFar(args)
	sent, err := a.link.Seat().SendCollab(ctx, a.link.Seat().Room().Step(args))
	// A request that the Room has forgotten can never be answered.
	if errors.Is(err, room.CodeUnknownRequest) {
		args.Decision, args.Status = "", room.Failed
	} else if err != nil || sent.Duplicate {
		return sent, err
	}
	a.do(func() {
		if t := a.findTask(room.Scope(args.RequestID)); t != nil && args.Decision+args.Status != "" {
			t.Report(args)
			a.mail.tell(t)
			a.commitSoon(a.loop)
		}
	})
	return sent, err
}

// resultSoFar returns what the facts say, for a result that the Harness sends in
// the middle of its turn.
func (a *actions) resultSoFar(step room.CollabArgs) room.Result {
	var t task.Task
	var w *witness
	a.do(func() {
		name := room.Scope(step.RequestID)
		if known := a.findTask(name); known != nil && step.Status != "" {
			if t = *known; a.jobs[name] != nil {
				w = a.jobs[name].witness
			}
		}
	})
	if w != nil {
		t.Learn(task.Instruction{}, w.account(acp.Result{}).Facts)
	}
	return t.Shown(task.Verdict{Status: step.Status})
}

// Attach uploads a file.
func (a *actions) Attach(ctx context.Context, args room.AttachmentArgs) (room.Attachment, error) {
	data, err := base64.StdEncoding.DecodeString(args.DataBase64)
	if err != nil {
		return room.Attachment{}, fmt.Errorf("decode the file: %w", err)
	}
	// Whatever type it claims: nobody checks that against the content.
	args.DataBase64 = base64.StdEncoding.EncodeToString([]byte(a.secrets.String(string(data))))
	args.FileName = a.secrets.String(args.FileName)
	return cardSeat{a.link.Seat(), a.board}.SendAttachment(ctx, args)
}

// PublishSurface replaces the Agent's workspace snapshot.
func (a *actions) PublishSurface(ctx context.Context, mimeType string, image []byte) (room.Surface, error) {
	return a.link.Seat().PublishSurface(ctx, mimeType, []byte(a.secrets.String(string(image))))
}

// ClearSurface removes the Agent's snapshot, and reports whether it had one.
func (a *actions) ClearSurface(ctx context.Context) (bool, error) {
	return a.link.Seat().ClearSurface(ctx)
}

// ReadSurface saves a participant's present snapshot in the workspace.
func (a *actions) ReadSurface(ctx context.Context, participantID string) (surface room.Surface, path string, err error) {
	var snapshotID string
	a.view(func() {
		if p := a.present(participantID); p != nil && p.Surface != nil {
			snapshotID = p.Surface.SnapshotID
		}
	})
	if snapshotID == "" {
		return surface, "", fmt.Errorf("no participant with the id %q has a snapshot; see who has one with: free4chat-agent peers", participantID)
	}
	surface, data, err := a.link.Seat().ReadSurface(ctx, participantID, snapshotID)
	if err != nil {
		return surface, "", err
	}
	extension := strings.Replace(strings.TrimPrefix(surface.MimeType, "image/"), "jpeg", "jpg", 1)
	path, err = files{a.core}.save(surfacesDir, snapshotID+"."+extension, data)
	return surface, path, err
}

// ReadContext reads a page of the Room's history. It moves no cursor.
func (a *actions) ReadContext(ctx context.Context, args room.ContextArgs) (room.Context, error) {
	return a.link.Seat().ReadContext(ctx, args)
}

// VetInvoke puts a sandboxed Harness's call of an Adapter to the approvers, since
// the command that makes it needed no card. Outside a sandbox that one did.
func (a *actions) VetInvoke(ctx context.Context, title, call string) error {
	if !a.sandboxed {
		return nil
	}
	var taskID string // its socket does not say which conversation calls, so only a sole one is named
	a.do(func() {
		for _, j := range a.jobs {
			if len(a.jobs) == 1 {
				taskID = j.task.ID
			}
		}
	})
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	defer context.AfterFunc(a.working.ctx, cancel)()
	offer := cards.Offer{Title: "Use " + title + " on the operator's machine", Kind: "other", Command: call, Lapse: "It was refused."}
	if !a.cards.In(cards.Conversation{TaskID: taskID}).Confirm(ctx, offer, "Allow") {
		return errors.New("no approver allowed that call, so it was not made")
	}
	return nil
}
