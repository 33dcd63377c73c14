package server

import (
	"cmp"
	"errors"

	"free4chat-agent/room"
	"free4chat-agent/room/server/state"
	"free4chat-agent/room/server/state/media"
	"free4chat-agent/room/sfu"
)

// The types of a description.
const (
	offer  = "offer"
	answer = "answer"
)

// sdp returns the request's description, once rule has allowed the request.
func (c *signal) sdp(kind string, rule func(*media.Peer, room.SFURequest) error) (string, error) {
	if err := c.ask(rule); err != nil {
		return "", err
	}
	if d := c.Description; d == nil || d.Type != kind || d.SDP == "" {
		return "", room.Refuse("invalid_session_description", "sessionDescription must be an %s.", kind)
	}
	return c.Description.SDP, nil
}

func describe(kind, sdp string, tracks []room.Track) room.SFUReply {
	return room.SFUReply{Description: &room.Description{Type: kind, SDP: sdp}, Renegotiate: kind == offer, Tracks: tracks}
}

func (c *signal) establish() (room.SFUReply, error) {
	sdp, err := c.sdp(offer, (*media.Peer).MayEstablish)
	if err == nil {
		sdp, err = c.own.Answer(sdp)
	}
	return describe(answer, sdp, nil), err
}

// renegotiate applies an answer even if its grant has just gone, and then says
// so. The answer adds nothing, and without it the session could not negotiate
// again under another grant.
func (c *signal) renegotiate() (room.SFUReply, error) {
	var refusal error
	sdp, err := c.sdp(answer, func(p *media.Peer, req room.SFURequest) error {
		refusal = p.MayNegotiate(req)
		return nil
	})
	if err == nil {
		err = c.own.Accept(sdp)
	}
	return room.SFUReply{}, cmp.Or(refusal, err)
}

func (c *signal) tracks() (room.SFUReply, error) {
	switch {
	case len(c.Tracks) == 0:
		return room.SFUReply{}, room.Refuse("missing_track", "Name at least one track.")
	case c.Tracks[0].Location == room.Local:
		return c.publish()
	}
	return c.subscribe()
}

func (c *signal) publish() (room.SFUReply, error) {
	sdp, err := c.sdp(offer, (*media.Peer).MayPublish)
	if err != nil {
		return room.SFUReply{}, err
	}
	var publications []sfu.Publication
	for _, t := range c.Tracks {
		publications = append(publications, sfu.Publication{Mid: t.Mid, Name: t.TrackName, Kind: sfu.Kind(t.Kind)})
	}
	if sdp, err = c.own.Publish(sdp, publications...); err != nil {
		return room.SFUReply{}, err
	}
	return describe(answer, sdp, c.Tracks), c.record(func(r *state.Room) { r.Media.Published(c.SFURequest) })
}

func (c *signal) subscribe() (room.SFUReply, error) {
	var sources []sfu.Source
	if err := c.as(func(p *media.Peer) error {
		if err := p.MaySubscribe(c.SFURequest); err != nil {
			return err
		}
		for _, t := range c.Tracks {
			sources = append(sources, sfu.Source{Session: c.hub.connections[t.SessionID].Session, Name: t.TrackName})
		}
		return nil
	}); err != nil {
		return room.SFUReply{}, err
	}
	sdp, mids, err := c.own.Subscribe(sources...)
	if errors.Is(err, sfu.ErrNotFound) {
		err = media.ErrNoTrack
	}
	if err != nil {
		return room.SFUReply{}, err
	}
	for i, mid := range mids {
		c.Tracks[i].Mid = mid
	}
	return describe(offer, sdp, c.Tracks), c.record(func(r *state.Room) { r.Media.Subscribed(c.SFURequest, mids) })
}

// closeTracks answers an offer if there is one. The tracks end either way.
func (c *signal) closeTracks() (room.SFUReply, error) {
	if len(c.Tracks) == 0 {
		return room.SFUReply{}, room.Refuse("invalid_tracks", "Name at least one track by its mid.")
	}
	if c.Description == nil {
		return room.SFUReply{Tracks: c.Tracks}, c.ask((*media.Peer).CloseTracks)
	}
	sdp, err := c.sdp(offer, (*media.Peer).CloseTracks)
	if err == nil {
		sdp, err = c.own.Answer(sdp)
	}
	return describe(answer, sdp, c.Tracks), err
}

func (c *signal) speakers() (reply room.SFUReply, err error) {
	err = c.as(func(p *media.Peer) error {
		reply, err = p.Speakers()
		return err
	})
	return reply, err
}

func (c *signal) announce() (reply room.SFUReply, err error) {
	_, arriving := c.own.Published(c.TrackName)
	err = c.as(func(p *media.Peer) error {
		reply.TrackState, err = p.Announce(c.SFURequest, arriving)
		return err
	})
	return reply, err
}

// openChannels opens each channel in turn. One that cannot be opened has an
// ErrorCode in place of its id.
func (c *signal) openChannels() (room.SFUReply, error) {
	for i := range c.DataChannels {
		d := &c.DataChannels[i]
		d.SessionID, d.ID, d.ErrorCode = cmp.Or(d.SessionID, c.PublisherSessionID), nil, ""
	}
	publishers := make([]*connection, len(c.DataChannels))
	if err := c.as(func(p *media.Peer) error {
		for i, d := range c.DataChannels {
			publishers[i] = c.hub.connections[d.SessionID]
		}
		return p.MayOpenChannels(c.SFURequest)
	}); err != nil {
		return room.SFUReply{}, err
	}
	for i, d := range c.DataChannels {
		if id, err := c.openChannel(d, publishers[i]); err != nil {
			_, refusal := Explain(explainSFU(err))
			c.DataChannels[i].ErrorCode = string(refusal.Code)
		} else {
			c.DataChannels[i].ID = &id
		}
	}
	return room.SFUReply{DataChannels: c.DataChannels}, nil
}

func (c *signal) openChannel(d room.DataChannel, publisher *connection) (id uint16, err error) {
	if d.Location == room.Local {
		id, err = c.own.PublishChannel(d.Name)
	} else {
		options := sfu.ChannelOptions{WaitForAck: d.WaitForAck, CanReply: d.CanReply}
		id, err = c.own.SubscribeChannel(sfu.Source{Session: publisher.Session, Name: d.Name}, options)
	}
	if errors.Is(err, sfu.ErrNotFound) {
		err = media.ErrNoChannel
	}
	if err != nil {
		return 0, err
	}
	return id, c.record(func(r *state.Room) { r.Media.ChannelOpened(c.SessionID, d, id) })
}

func (c *signal) closeChannels() (room.SFUReply, error) {
	if err := c.ask((*media.Peer).CloseChannels); err != nil {
		return room.SFUReply{}, err
	}
	for i, d := range c.DataChannels {
		if c.DataChannels[i] = (room.DataChannel{ID: d.ID}); !c.own.CloseChannel(*d.ID) {
			c.DataChannels[i].ErrorCode = "close_track_error"
		}
	}
	return room.SFUReply{DataChannels: c.DataChannels}, nil
}
