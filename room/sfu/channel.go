package sfu

import (
	"slices"
	"sync"

	"github.com/pion/webrtc/v4"
)

const (
	// Lower ids are left to the channels that a peer opens in band. Ids are
	// not reused, and stay below the 1024 that every browser allows.
	firstChannelID = 16
	lastChannelID  = 1023

	maxChannelBacklog = 1 << 20
)

// ChannelOptions say how a subscriber takes part in a channel.
type ChannelOptions struct {
	WaitForAck bool // deliver nothing until the subscriber has sent "ack"
	CanReply   bool // pass the subscriber's messages to the publisher
}

// channel is one session's end of a reliable, ordered data channel.
type channel struct {
	session *Session
	id      uint16
	dc      *webrtc.DataChannel
	name    string   // of a publication
	source  *channel // of a subscription

	mu          sync.Mutex // guards the fields below
	closed      bool
	awaitsAck   bool
	subscribers []*channel // replaced, never changed
}

// PublishChannel opens a channel that others can subscribe to by name. The
// peer opens its end as a negotiated channel with the id returned.
func (s *Session) PublishChannel(name string) (uint16, error) {
	if old := s.findChannel(name); old != nil {
		old.close()
	}
	c := &channel{name: name}
	err := s.open(c, func(message webrtc.DataChannelMessage) {
		c.mu.Lock()
		subscribers := c.subscribers
		c.mu.Unlock()
		for _, sub := range subscribers {
			sub.deliver(message)
		}
	})
	return c.id, err
}

// SubscribeChannel opens a channel that receives a published one, and closes
// when that does.
func (s *Session) SubscribeChannel(source Source, options ChannelOptions) (uint16, error) {
	published := source.Session.findChannel(source.Name)
	if published == nil {
		return 0, ErrNotFound
	}
	c := &channel{source: published, awaitsAck: options.WaitForAck}
	err := s.open(c, func(message webrtc.DataChannelMessage) {
		c.mu.Lock()
		isAck := c.awaitsAck
		c.awaitsAck = false
		closed := c.closed
		c.mu.Unlock()
		if options.CanReply && !isAck && !closed {
			published.deliver(message)
		}
	})
	if err != nil {
		return 0, err
	}
	published.mu.Lock()
	gone := published.closed
	published.subscribers = append(slices.Clip(published.subscribers), c)
	published.mu.Unlock()
	if gone {
		c.close()
		return 0, ErrNotFound
	}
	return c.id, nil
}

// CloseChannel closes a channel, and reports whether it was open.
func (s *Session) CloseChannel(id uint16) bool {
	s.mu.Lock()
	c := s.channels[id]
	s.mu.Unlock()
	if c != nil {
		c.close()
	}
	return c != nil
}

func (s *Session) findChannel(name string) *channel {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, c := range s.channels {
		if c.source == nil && c.name == name {
			return c
		}
	}
	return nil
}

func (s *Session) open(c *channel, onMessage func(webrtc.DataChannelMessage)) (err error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	switch {
	case s.closed:
		return ErrClosed
	case s.lastChannelID == lastChannelID:
		return ErrCapacity
	}
	s.lastChannelID++
	c.session, c.id = s, s.lastChannelID
	if c.dc, err = s.pc.CreateDataChannel("", &webrtc.DataChannelInit{Negotiated: new(true), ID: &c.id}); err != nil {
		return s.misfit("open a data channel")
	}
	c.dc.OnMessage(onMessage)
	c.dc.OnClose(c.close)
	s.channels[c.id] = c
	return nil
}

// deliver sends a message to this end's peer. A reliable channel may not drop
// one, so a peer that falls too far behind loses the channel.
func (c *channel) deliver(message webrtc.DataChannelMessage) {
	c.mu.Lock()
	ready := !c.closed && !c.awaitsAck
	c.mu.Unlock()
	if !ready {
		return
	}
	var err error
	switch {
	case c.dc.BufferedAmount() > maxChannelBacklog:
		err = ErrCapacity
	case message.IsString:
		err = c.dc.SendText(string(message.Data))
	default:
		err = c.dc.Send(message.Data)
	}
	if err != nil {
		c.close()
	}
}

func (c *channel) close() {
	c.mu.Lock()
	wasClosed, subscribers := c.closed, c.subscribers
	c.closed, c.subscribers = true, nil
	c.mu.Unlock()
	if wasClosed {
		return
	}
	c.session.mu.Lock()
	delete(c.session.channels, c.id)
	c.session.mu.Unlock()
	if source := c.source; source != nil {
		source.mu.Lock()
		source.subscribers = slices.DeleteFunc(slices.Clone(source.subscribers), func(sub *channel) bool { return sub == c })
		source.mu.Unlock()
	}
	for _, sub := range subscribers {
		sub.close()
	}
	c.dc.Close()
}
