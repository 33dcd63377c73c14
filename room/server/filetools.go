package server

import (
	"strings"

	"free4chat-agent/room"
	"free4chat-agent/room/server/state"
)

// These tools decode and encode their files outside the Room's lock.

func (c *call) upload() (room.Upload, error) {
	args, err := decodeAs[room.AttachmentArgs](c.args)
	if err != nil {
		return room.Upload{}, err
	}
	data, err := decodeBase64(args.DataBase64)
	if err != nil {
		return room.Upload{}, room.Refuse("invalid_attachment", "dataBase64 is not base64.")
	}
	return room.Upload{FileName: args.FileName, MimeType: args.MimeType, Data: data, TaskRequestID: args.TaskRequestID, ClientKey: args.ClientKey}, nil
}

func sendAttachment(c *call) (any, error) {
	u, err := c.upload()
	if err != nil {
		return nil, err
	}
	attachment, err := asAgent(c.Server, c.handle, func(a state.Agent) (room.Attachment, error) { return a.Attach(u) })
	return object{"attachment": attachment}, err
}

func readAttachment(c *call) (any, error) {
	var meta room.Attachment
	var data []byte
	_, err := seated(func(_ *call, a state.Agent, args struct{ AttachmentID string }) (_ any, err error) {
		if meta, data, err = a.ReadFile(args.AttachmentID); err == nil {
			a.Renew()
		}
		return nil, err
	})(c)
	if room.IsImage(meta.MimeType) {
		c.showImage(meta.MimeType, data)
		return meta, err
	}
	return object{"attachment": meta, "data": data, "text": strings.ToValidUTF8(string(data), "\uFFFD")}, err
}

func publishSurface(c *call) (any, error) {
	u, err := c.upload()
	if err != nil {
		return nil, err
	}
	return asAgent(c.Server, c.handle, func(a state.Agent) (any, error) {
		c.expiresAt = a.ExpiresAt()
		surface, err := a.PublishSurface(u.MimeType, u.Data)
		return object{"surface": surface}, err
	})
}

func clearSurface(_ *call, a state.Agent, _ struct{}) (any, error) {
	return object{"ok": true, "cleared": a.ClearSurface()}, nil
}

func readSurface(c *call) (any, error) {
	var surface *room.Surface
	var image []byte
	_, err := seated(func(_ *call, a state.Agent, args struct{ SourceParticipantID, SnapshotID string }) (_ any, err error) {
		if surface, image, err = a.ReadSurface(args.SourceParticipantID, args.SnapshotID); err == nil {
			a.Renew()
		}
		return nil, err
	})(c)
	if err != nil {
		return nil, err
	}
	c.showImage(surface.MimeType, image)
	return object{"surface": surface}, nil
}
