package calls

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/pion/webrtc/v4"

	"free4chat-agent/room"
	"free4chat-agent/runtime/media/peer"
	"free4chat-agent/runtime/resident/link"
)

const (
	maxLanes    = 32 // which is also what one request may open or close
	openTimeout = 10 * time.Second
	retryLanes  = 2 * time.Second
	farewell    = time.Second
	// maxUnsent bounds the answers kept for a lane whose reader has stalled.
	maxUnsent = 16 * room.MaxCallBytes
)

var errNoLane = errors.New("the media server did not open a data channel")

// Run keeps a lane open to each Human with a route, until ctx is done. While
// there is none, it has no connection. It returns once every call has ended.
func (s *Switchboard) Run(ctx context.Context) {
	defer s.close()
	for failures := 0; ; {
		select {
		case <-ctx.Done():
			return
		case <-s.stirred:
		}
		wanted, hangUp := context.WithCancel(ctx)
		s.mu.Lock()
		view := s.view
		s.hangUp = hangUp
		s.mu.Unlock()
		if len(view.callers()) > 0 {
			session := session{Switchboard: s}
			if err := session.run(wanted, view); session.ready {
				failures = 0
			} else if failures == 0 && wanted.Err() == nil {
				s.config.Log.Warn().Err(err).Msg("lanes_not_opened")
			}
			if link.Backoff(wanted, failures, nil) == nil {
				failures++
			}
			s.stir()
		}
		hangUp()
	}
}

func (s *Switchboard) close() {
	s.mu.Lock()
	s.closed = true
	for _, q := range s.grants.asked {
		q.withdraw()
	}
	s.mu.Unlock()
	s.working.Wait()
}

// session is one connection to the Room's media server, with its lanes.
type session struct {
	*Switchboard
	conn  *peer.Conn
	lanes []*lane
	ready bool // the Room has been told so
}

// lane is the data channel of one Human's session.
type lane struct {
	room.DataSource
	id      uint16
	channel *webrtc.DataChannel
	opened  chan struct{}
	alive   context.Context // calls that still wait when it ends are not made
	retire  context.CancelFunc
}

// run serves one connection to its end, and says why that came.
func (s *session) run(ctx context.Context, view View) (err error) {
	if s.conn, err = peer.Dial(ctx, view.Seat, room.PurposeData); err != nil {
		return err
	}
	defer s.conn.Close()
	defer func() {
		ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), farewell)
		defer cancel()
		_ = s.announce(ctx, false) // the Room also notices by itself, later
	}()
	ctx, retireAll := context.WithCancel(ctx)
	defer retireAll()
	for {
		var retry <-chan time.Time
		switch err := s.follow(ctx); {
		case err != nil && len(s.lanes) == 0:
			return err
		case err != nil: // the other lanes keep working
			retry = time.After(retryLanes)
		}
		if !s.ready {
			if err := s.announce(ctx, true); err != nil {
				return err
			}
			s.ready = true
		}
		select {
		case <-ctx.Done():
			return ctx.Err()
		case <-s.conn.Lost():
			return peer.ErrLost
		case <-s.stirred:
		case <-retry:
		}
	}
}

func (s *session) announce(ctx context.Context, ready bool) error {
	_, err := s.conn.Call(ctx, room.SFUDataReady, room.SFURequest{Ready: &ready})
	return err
}

// follow closes and opens lanes until they match the newest View.
func (s *session) follow(ctx context.Context) error {
	s.mu.Lock()
	view := s.view
	s.mu.Unlock()
	callers := view.callers()
	s.prune(ctx, callers)
	missing := slices.DeleteFunc(slices.Clone(callers), func(caller room.DataSource) bool {
		return slices.ContainsFunc(s.lanes, func(l *lane) bool { return l.DataSource == caller })
	})
	if len(missing) == 0 {
		return nil
	}
	err := s.open(ctx, view.Self, missing)
	s.prune(ctx, callers)
	return err
}

// prune closes the lanes that have failed, or are for none of callers.
func (s *session) prune(ctx context.Context, callers []room.DataSource) {
	var gone []room.DataChannel
	s.lanes = slices.DeleteFunc(s.lanes, func(l *lane) bool {
		if l.alive.Err() == nil && slices.Contains(callers, l.DataSource) {
			return false
		}
		if l.retire(); l.channel != nil {
			_ = l.channel.Close() // nothing on it is heard any more
		}
		gone = append(gone, room.DataChannel{ID: &l.id})
		return true
	})
	if len(gone) > 0 {
		_, _ = s.conn.Call(ctx, room.SFUCloseChannels, room.SFURequest{Purpose: room.PurposeData, DataChannels: gone}) // likewise
	}
}

// open adds a lane for each Human. One that does not open is left retired.
func (s *session) open(ctx context.Context, self string, humans []room.DataSource) error {
	request := room.SFURequest{Transport: room.DirectTransport}
	for _, h := range humans {
		request.DataChannels = append(request.DataChannels, room.DataChannel{
			Location: room.Local, Name: room.LaneName(self, h.ParticipantID), Ordered: true, PeerParticipantID: h.ParticipantID,
		})
	}
	reply, err := s.conn.Call(ctx, room.SFUNewChannels, request)
	if err != nil {
		return err
	}
	before := len(s.lanes)
	for i, human := range humans {
		if i >= len(reply.DataChannels) || reply.DataChannels[i].ID == nil || reply.DataChannels[i].ErrorCode != "" {
			err = errNoLane
			continue
		}
		s.lanes = append(s.lanes, s.newLane(ctx, human, request.DataChannels[i].Name, *reply.DataChannels[i].ID))
	}
	patience, cancel := context.WithTimeout(ctx, openTimeout)
	defer cancel()
	for _, l := range s.lanes[before:] {
		select {
		case <-l.opened:
			continue
		case <-l.alive.Done():
		case <-patience.Done():
		}
		l.retire()
		err = errNoLane
	}
	return err
}

func (s *session) newLane(ctx context.Context, human room.DataSource, name string, id uint16) *lane {
	l := &lane{DataSource: human, id: id, opened: make(chan struct{})}
	l.alive, l.retire = context.WithCancel(ctx)
	channel, err := s.conn.PC.CreateDataChannel(name, &webrtc.DataChannelInit{Negotiated: new(true), Ordered: new(true), ID: &id})
	if err != nil {
		l.retire()
		return l
	}
	l.channel = channel
	channel.OnMessage(func(m webrtc.DataChannelMessage) { s.take(l.alive, m.Data, l.send, l.routes) })
	channel.OnOpen(func() { close(l.opened) })
	channel.OnClose(func() {
		if l.alive.Err() == nil {
			l.retire()
			s.stir()
		}
	})
	return l
}

// routes returns what may be called on the lane. A View takes effect here at
// once, however long the lane then takes to close.
func (l *lane) routes(v View) []room.CapabilityRoute {
	if l.alive.Err() != nil || !slices.Contains(v.Transport.Sources, l.DataSource) {
		return nil
	}
	return v.routesOf(l.ParticipantID)
}

func (l *lane) send(data []byte) {
	if l.channel.BufferedAmount() < maxUnsent {
		_ = l.channel.SendText(string(data)) // the App hears a timeout
	}
}
