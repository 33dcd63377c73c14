package state

import (
	"free4chat-agent/room"
	"free4chat-agent/room/server/state/seq"
)

const (
	maxSurfaces    = 3
	surfacePauseMs = 2000
	chunkBytes     = 64 << 10 // only to report a chunkCount, which the protocol has
)

type file struct {
	room.Attachment
	data []byte
}

func (r *Room) file(id string) *file {
	return seq.Find(r.files.All(), func(f *file) bool { return f.ID == id })
}

// Account makes a file a fair.Item.
func (f *file) Account() (scope, sender string, bytes int) {
	return f.TaskRequestID, f.SenderID, f.Size
}

// brief returns the fields of a that an event or a read shows.
func brief(a room.Attachment) room.Attachment {
	return room.Attachment{ID: a.ID, FileName: a.FileName, MimeType: a.MimeType, Size: a.Size, TaskRequestID: a.TaskRequestID}
}

// attach stores a clean upload and, unless it is sent ahead, posts its event.
func (s *seat) attach(t *task, targets []*seat, u room.Upload) room.Attachment {
	r := s.r
	if !u.Ahead {
		u.TaskRequestID = t.key()
	}
	f := &file{data: u.Data, Attachment: room.Attachment{
		ID: r.newID(), FileName: u.FileName, MimeType: u.MimeType, Size: len(u.Data), TaskRequestID: u.TaskRequestID,
		SenderID: s.ID, SenderName: s.Name, SenderKind: s.Kind, ChunkCount: (len(u.Data) + chunkBytes - 1) / chunkBytes,
		CreatedAt: r.now, TaskWake: len(targets) > 0,
	}}
	if !u.Ahead {
		f.announce(s, t, targets)
	}
	r.files.Add(f)
	r.retention().trimFiles()
	s.sent.put(u.ClientKey, receipt{File: f.Attachment})
	return f.Attachment
}

func (f *file) announce(s *seat, t *task, targets []*seat) {
	f.Sequence = s.say(t, targets, room.Event{Type: room.TypeAttachment, Attachment: new(brief(f.Attachment))})
}

// adopt posts to a new Task those of its files that were sent ahead of it.
func (t *task) adopt(ids []string) {
	for _, id := range ids {
		if f := t.from.r.file(id); f != nil && f.Sequence == 0 {
			f.announce(t.from, t, nil)
		}
	}
}

// named describes the files of a step. One that is no longer kept has no name.
func (r *Room) named(ids []string) []room.Attachment {
	return each(ids, func(id string) room.Attachment {
		if f := r.file(id); f != nil {
			return brief(f.Attachment)
		}
		return room.Attachment{ID: id}
	})
}

func (s *seat) attachText(t *task, name, text string) room.Attachment {
	return s.attach(t, nil, room.Upload{FileName: name, MimeType: "text/markdown", Data: []byte(text)})
}

// checkFiles checks the attachments that a step of a Task refers to.
func (s *seat) checkFiles(ids []string, taskID string) error {
	for _, id := range ids {
		switch f := s.r.file(id); {
		case f == nil, s.Kind == room.Human && f.SenderID != s.ID:
			return room.Refuse("unknown_attachment", "An attached file is unknown, or no longer kept. Attach it again.")
		case f.TaskRequestID != "" && f.TaskRequestID != taskID:
			return room.Refuse("attachment_task_mismatch", "An attached file belongs to another Task.")
		}
	}
	return nil
}

// Attach posts an Agent's file.
func (a Agent) Attach(u room.Upload) (room.Attachment, error) {
	if err := u.Clean(a.extensions); err != nil {
		return room.Attachment{}, err
	}
	if first, ok := a.sent.get(u.ClientKey); ok {
		return first.File, nil
	}
	t, err := a.ownTask(u.TaskRequestID, "task_attachment_not_participant")
	if err != nil {
		return room.Attachment{}, err
	}
	a.renew()
	return a.attach(t, nil, u), nil
}

// Attach posts a Human's file.
func (h Human) Attach(u room.Upload) (room.Attachment, error) {
	if err := h.may(room.Collaborator); err != nil {
		return room.Attachment{}, err
	}
	if err := u.Clean(room.Extensions{room.ExtClientKey}); err != nil {
		return room.Attachment{}, err
	}
	if first, ok := h.sent.get(u.ClientKey); ok {
		return first.File, nil
	}
	if u.Ahead {
		if !room.IsRequestID(u.TaskRequestID) || h.r.byID[u.TaskRequestID] != nil {
			return room.Attachment{}, room.CodeInvalidRequest.Because("A file sent ahead needs the taskRequestId of a Task that is yet to be requested.")
		}
		return h.attach(nil, nil, u), nil
	}
	t, err := h.anyTask(u.TaskRequestID)
	if err != nil {
		return room.Attachment{}, err
	}
	var targets []*seat
	if t != nil && u.Wake {
		for _, m := range t.members {
			if m.reachable() {
				targets = append(targets, m.seat)
			}
		}
		if targets == nil {
			return room.Attachment{}, errTaskTarget
		}
	}
	return h.attach(t, targets, u), nil
}

// ReadFile returns an attachment. An Agent can read none of a Task that it is
// not in.
func (s *seat) ReadFile(id string) (room.Attachment, []byte, error) {
	f := s.r.file(id)
	if f == nil || (s.Kind == room.Agent && f.TaskRequestID != "" && s.r.task(f.TaskRequestID).member(s.ID) == nil) {
		return room.Attachment{}, nil, room.CodeAttachmentUnavailable.Because("That file is unknown, or no longer kept.")
	}
	return brief(f.Attachment), f.data, nil
}

// PublishSurface replaces the Agent's workspace snapshot.
func (a Agent) PublishSurface(mimeType string, image []byte) (*room.Surface, error) {
	r := a.r
	switch {
	case !room.IsImage(mimeType):
		return nil, room.CodeInvalidRequest.Because("mimeType must be image/png, image/jpeg or image/webp.")
	case len(image) == 0:
		return nil, room.Refuse("surface_empty", "The image is empty.")
	case len(image) > room.MaxAttachmentBytes:
		return nil, room.Refuse("surface_too_large", "An image may have at most %d KiB.", room.MaxAttachmentBytes>>10)
	case a.Surface != nil && r.now-a.Surface.UpdatedAt < surfacePauseMs:
		return nil, room.Refuse("surface_rate_limited", "Wait two seconds between snapshots.")
	case a.Surface == nil && len(r.seats.participants(func(s *seat) bool { return s.Surface != nil })) >= maxSurfaces:
		return nil, room.Refuse("surface_capacity_exceeded", "%d Agents already show a snapshot, which is the limit.", maxSurfaces)
	}
	a.snapshot = image
	a.Surface = &room.Surface{Kind: "workspace-snapshot", SnapshotID: r.newID(), MimeType: mimeType, Size: len(image), UpdatedAt: r.now}
	r.rosterChanged()
	return a.Surface, nil
}

// ClearSurface removes the Agent's snapshot, and reports whether it had one.
func (a Agent) ClearSurface() bool {
	a.renew()
	if a.Surface == nil {
		return false
	}
	a.Surface, a.snapshot = nil, nil
	a.r.rosterChanged()
	return true
}

// ReadSurface returns an Agent's snapshot, if it is still the current one.
func (s *seat) ReadSurface(participantID, snapshotID string) (*room.Surface, []byte, error) {
	switch source := s.r.seats.byID(participantID); {
	case source == nil || source.Surface == nil:
		return nil, nil, room.Refuse("surface_not_found", "That participant shows no snapshot.")
	case source.Surface.SnapshotID != snapshotID:
		return nil, nil, room.Refuse("surface_changed", "There is a newer snapshot.")
	default:
		return source.Surface, source.snapshot, nil
	}
}
