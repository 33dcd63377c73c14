package resident

import (
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"syscall"

	"free4chat-agent/acp"
	"free4chat-agent/room"
	"free4chat-agent/room/client"
	"free4chat-agent/runtime/resident/link"
	"free4chat-agent/runtime/resident/prompt"
	"free4chat-agent/runtime/resident/reply"
)

// What one turn takes in.
const (
	maxTurnFiles  = 16
	maxTurnText   = 128_000 // bytes, of all files together
	maxTurnImages = 2
	fetchAttempts = 3
)

// The resident's own folders in its workspace.
const (
	attachmentsDir = ".attachments"
	surfacesDir    = "surfaces"
)

// files brings the Room's files to the Harness, in a prompt or in the workspace.
type files struct{ *core }

// fetchFiles reads a turn's attachments. One that cannot be passed on whole
// never fails the turn, but both the Harness and the Room are told.
func (w files) fetchFiles(ctx context.Context, j *job, turn prompt.Turn, seesImages bool) (all []prompt.File, images []acp.Image) {
	var troubles []string
	budget := maxTurnText
	for i, wanted := range attachmentsOf(turn) {
		f := prompt.File{Attachment: wanted}
		var data []byte
		err := errors.New("too many files")
		if i < maxTurnFiles {
			data, err = w.fetch(ctx, &f.Attachment)
		}
		isImage, trouble := strings.HasPrefix(f.MimeType, "image/"), ""
		switch {
		case err != nil:
			f.Note, trouble = "It is unavailable.", "could not be read"
		case isImage && seesImages && len(images) < maxTurnImages:
			images = append(images, acp.Image{MimeType: f.MimeType, Data: data})
			f.Note = fmt.Sprintf("It is image %d of this prompt.", len(images))
		case isImage:
			f.Note, trouble = "It is not shown here."+w.spill(f.ID, data), "could not be shown to my model"
		case len(data) > budget:
			f.Text, trouble = strings.ToValidUTF8(string(data[:budget]), ""), "was too long to pass on whole"
			f.Note, budget = fmt.Sprintf("Only its first %d bytes are here.", budget)+w.spill(f.ID, data), 0
		default:
			f.Text, budget = strings.ToValidUTF8(string(data), "\uFFFD"), budget-len(data)
		}
		if all = append(all, f); trouble != "" {
			troubles = append(troubles, fmt.Sprintf("The file %s %s.", reply.Code(f.FileName), trouble))
		}
	}
	if troubles != nil && j.Failures == 0 && ctx.Err() == nil {
		w.later(func() { w.mail.notify(&j.task, strings.Join(troubles, " ")) })
	}
	return all, images
}

// attachmentsOf lists a turn's files once each: those of a hand-over, the
// request's own, then the others from the newest back.
func attachmentsOf(turn prompt.Turn) (all []room.Attachment) {
	add := func(a room.Attachment) {
		if !slices.ContainsFunc(all, func(b room.Attachment) bool { return b.ID == a.ID }) {
			all = append(all, a)
		}
	}
	if turn.HandOver != nil {
		all = slices.Clone(turn.HandOver.Files)
	}
	for _, e := range slices.Backward(append(slices.Clip(turn.Context), turn.Trigger)) {
		if e.Attachment != nil {
			add(*e.Attachment)
		}
		if e.Collab != nil {
			for _, id := range e.Collab.AttachmentIDs {
				add(room.Attachment{ID: id, FileName: id})
			}
		}
	}
	return all
}

// fetch downloads a file and completes its description.
func (w files) fetch(ctx context.Context, file *room.Attachment) ([]byte, error) {
	for failures := 0; ; failures++ {
		conn, err := w.link.Ready(ctx)
		if err != nil {
			return nil, err
		}
		described, data, err := conn.ReadAttachment(ctx, file.ID)
		if err == nil {
			*file = described
		}
		if !client.Transient(err) || failures+1 == fetchAttempts || link.Backoff(ctx, failures, err) != nil {
			return data, err
		}
	}
}

// spill saves a file that a prompt has no room for, and says where.
func (w files) spill(id string, data []byte) string {
	path, err := w.save(attachmentsDir, id, data)
	if err != nil {
		w.log.Warn().Err(err).Msg("attachment_not_saved")
		return ""
	}
	return fmt.Sprintf(" The whole file is at %q.", path)
}

// save writes a file from the Room into one of the resident's own folders, and
// removes the oldest there if they are too many.
func (w files) save(folder, name string, data []byte) (string, error) {
	if w.config.Workspace == "" || name != filepath.Base(name) || !filepath.IsLocal(name) {
		return "", fmt.Errorf("cannot save a file named %q", name)
	}
	path := filepath.Join(w.config.Workspace, folder, name)
	return path, w.saved.write(path, data)
}

// removeFiles removes what the resident itself put in its workspace. The Harness
// may have used the same folders.
func (w files) removeFiles() {
	if w.config.Workspace == "" {
		return
	}
	w.saved.removeAll()
	w.notes().Remove()
	for _, folder := range []string{attachmentsDir, surfacesDir, notesDir} {
		_ = syscall.Rmdir(filepath.Join(w.config.Workspace, folder)) // only if it is empty
	}
}
