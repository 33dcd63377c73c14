package resident

import (
	"cmp"
	"context"
	"encoding/base64"
	"errors"
	"fmt"
	"strings"

	"free4chat-agent/room"
)

// The methods of this file act in the Room for the operator or the Harness.
// Each is one call that is not retried, with known secrets redacted.

// SetCapabilities replaces the advertised tokens, and returns them as the Room
// keeps them.
func (r *Resident) SetCapabilities(ctx context.Context, tokens []string) ([]string, error) {
	kept, err := r.link.Seat().UpdateCapabilities(ctx, tokens)
	if err != nil {
		return nil, err
	}
	r.link.Amend(func(args *room.JoinArgs) { args.Capabilities = kept })
	r.do(func() { r.Capabilities, r.changed = kept, true })
	return kept, nil
}

// Collab posts a step of a Task: a response if args has a Decision, a result if
// it has a Status, and otherwise a request.
func (r *Resident) Collab(ctx context.Context, args room.CollabArgs) (room.Sent, error) {
	args.Summary, args.Details = r.secrets.String(args.Summary), r.redactDetails(args.Details)
	sent, err := r.link.Seat().SendCollab(ctx, args)
	step := cmp.Or(args.Decision, args.Status)
	// A request that the Room has forgotten can never be answered.
	if errors.Is(err, room.CodeUnknownRequest) {
		step = room.Failed
	} else if err != nil || sent.Duplicate {
		return sent, err
	}
	r.do(func() {
		if t := r.findTask(room.Scope(args.RequestID)); t != nil && step != "" {
			r.setStep(t, step)
			r.commitSoon()
		}
	})
	return sent, err
}

func (r *Resident) redactDetails(details map[string]string) map[string]string {
	redacted := make(map[string]string, len(details))
	for key, value := range details {
		redacted[r.secrets.String(key)] = r.secrets.String(value)
	}
	return redacted
}

// Attach uploads a file.
func (r *Resident) Attach(ctx context.Context, args room.AttachmentArgs) (room.Attachment, error) {
	data, err := base64.StdEncoding.DecodeString(args.DataBase64)
	if err != nil {
		return room.Attachment{}, fmt.Errorf("decode the file: %w", err)
	}
	// Whatever type it claims: nobody checks that against the content.
	args.DataBase64 = base64.StdEncoding.EncodeToString([]byte(r.secrets.String(string(data))))
	args.FileName = r.secrets.String(args.FileName)
	return cardSeat{r.link.Seat(), r.board}.SendAttachment(ctx, args)
}

// PublishSurface replaces the Agent's workspace snapshot.
func (r *Resident) PublishSurface(ctx context.Context, mimeType string, image []byte) (room.Surface, error) {
	return r.link.Seat().PublishSurface(ctx, mimeType, []byte(r.secrets.String(string(image))))
}

// ClearSurface removes the Agent's snapshot, and reports whether it had one.
func (r *Resident) ClearSurface(ctx context.Context) (bool, error) {
	return r.link.Seat().ClearSurface(ctx)
}

// ReadSurface saves a participant's present snapshot in the workspace.
func (r *Resident) ReadSurface(ctx context.Context, participantID string) (surface room.Surface, path string, err error) {
	var snapshotID string
	r.view(func() {
		if p := r.present(participantID); p != nil && p.Surface != nil {
			snapshotID = p.Surface.SnapshotID
		}
	})
	if snapshotID == "" {
		return surface, "", fmt.Errorf("no participant with the id %q has a snapshot; see who has one with: free4chat-agent peers", participantID)
	}
	surface, data, err := r.link.Seat().ReadSurface(ctx, participantID, snapshotID)
	if err != nil {
		return surface, "", err
	}
	extension := strings.Replace(strings.TrimPrefix(surface.MimeType, "image/"), "jpeg", "jpg", 1)
	path, err = r.save(surfacesDir, snapshotID+"."+extension, data)
	return surface, path, err
}

// ReadContext reads a page of the Room's history. It moves no cursor.
func (r *Resident) ReadContext(ctx context.Context, args room.ContextArgs) (room.Context, error) {
	return r.link.Seat().ReadContext(ctx, args)
}
