// Package peer connects a WebRTC PeerConnection to a Room's SFU through the
// signalling routes. It serves the media session and the data session alike.
//
// A Conn never repairs itself: the protocol has no ICE restart, so whoever
// sees Lost closes it and dials again. No error quotes a session description.
package peer

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/pion/webrtc/v4"

	"free4chat-agent/room"
)

const (
	callTimeout    = 30 * time.Second
	gatherTimeout  = 20 * time.Second
	connectTimeout = 30 * time.Second
)

// ErrLost means that the connection has failed or was closed.
var ErrLost = errors.New("the connection to the media server was lost")

// ErrNoTrack means that a track has gone, or has yet to send its first packet.
var ErrNoTrack = errors.New("the media server has no such track")

// Signaler calls a Room's signalling routes. A *client.Seat is one.
type Signaler interface {
	Signal(ctx context.Context, route string, request room.SFURequest) (room.SFUReply, error)
	// ServerOrigin returns the scheme and host of the Room's server.
	ServerOrigin() string
}

// Conn is a connected session. It is safe for concurrent use.
type Conn struct {
	// PC takes handlers, tracks and channels. Its descriptions and its
	// connection state handler belong to the Conn.
	PC        *webrtc.PeerConnection
	SessionID string
	// Hosted says that the server is the hosted service, or acts like it.
	Hosted bool

	signaler  Signaler
	connected chan struct{}
	lost      chan struct{}

	negotiating sync.Mutex // held through each exchange of descriptions
}

// Dial opens a session and returns once it is connected. The purpose is
// room.PurposeTransport for media, or room.PurposeData.
func Dial(ctx context.Context, signaler Signaler, purpose room.Purpose) (*Conn, error) {
	c := &Conn{signaler: signaler, connected: make(chan struct{}), lost: make(chan struct{})}
	route := room.SFUAgentSession
	if purpose == room.PurposeData {
		route = room.SFUDataSession
	}
	session, err := c.Call(ctx, route, room.SFURequest{})
	if err != nil {
		return nil, err
	}
	c.SessionID, c.Hosted = session.SessionID, session.ICEServers == nil
	if c.PC, err = newPeerConnection(signaler.ServerOrigin(), session.ICEServers); err != nil {
		return nil, fmt.Errorf("set up WebRTC: %w", err)
	}
	connected, lost := sync.OnceFunc(func() { close(c.connected) }), sync.OnceFunc(func() { close(c.lost) })
	c.PC.OnConnectionStateChange(func(state webrtc.PeerConnectionState) {
		switch state {
		case webrtc.PeerConnectionStateConnected:
			connected()
		case webrtc.PeerConnectionStateFailed, webrtc.PeerConnectionStateClosed:
			lost()
		default:
		}
	})
	if err := c.establish(ctx, purpose); err != nil {
		c.Close()
		return nil, err
	}
	return c, nil
}

func (c *Conn) establish(ctx context.Context, purpose room.Purpose) error {
	// Nothing is read from this channel; it gives the offer a line to connect.
	if _, err := c.PC.CreateDataChannel(room.ServerEventsChannel, nil); err != nil {
		return fmt.Errorf("set up WebRTC: %w", err)
	}
	err := c.offer(ctx, room.SFUEstablish, func() room.SFURequest {
		return room.SFURequest{Purpose: purpose, DataChannel: &room.DataChannel{Location: room.Remote, Name: room.ServerEventsChannel}}
	})
	if err != nil {
		return err
	}
	select {
	case <-c.connected:
		return nil
	case <-ctx.Done():
		return ctx.Err()
	case <-c.lost:
	case <-time.After(connectTimeout):
	}
	return errors.New("could not reach the media server; check that its media port is open to this machine")
}

// Lost is closed once the connection has failed or was closed.
func (c *Conn) Lost() <-chan struct{} { return c.lost }

// Close ends the session, with its tracks and channels. It is safe to call twice.
func (c *Conn) Close() { c.PC.Close() }

// Call calls a route for this session, and leaves descriptions alone.
func (c *Conn) Call(ctx context.Context, route string, request room.SFURequest) (room.SFUReply, error) {
	ctx, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	request.SessionID = c.SessionID
	reply, err := c.signaler.Signal(ctx, route, request)
	if err == nil && reply.ErrorCode != "" {
		err = fmt.Errorf("the media server refused %s: %.64q", route, reply.ErrorCode)
	}
	return reply, err
}

// Subscribe asks for a remote track. It passes the track's mid to expect
// before any packet can arrive. Any failure but ErrNoTrack closes the Conn,
// since the server may be waiting for an answer that will not come.
func (c *Conn) Subscribe(ctx context.Context, purpose room.Purpose, track room.Track, expect func(mid string)) error {
	c.negotiating.Lock()
	defer c.negotiating.Unlock()
	track.Location = room.Remote
	reply, err := c.Call(ctx, room.SFUTracks, room.SFURequest{Purpose: purpose, Tracks: []room.Track{track}})
	switch {
	case errors.Is(err, room.Code("track_not_found")), errors.Is(err, room.Code("agent_subscription_unverifiable")):
		return ErrNoTrack
	case err != nil:
	case len(reply.Tracks) == 0 || reply.Tracks[0].Mid == "":
		return ErrNoTrack
	default:
		expect(reply.Tracks[0].Mid)
		err = c.apply(ctx, purpose, reply.Description)
	}
	if err != nil {
		c.Close()
	}
	return err
}

// Publish sends a local audio track, named by its id. A failure closes the Conn.
func (c *Conn) Publish(ctx context.Context, purpose room.Purpose, track webrtc.TrackLocal) error {
	c.negotiating.Lock()
	defer c.negotiating.Unlock()
	// Reusing a line that receives would spoil the hosted SFU's next answer.
	line, err := c.PC.AddTransceiverFromTrack(track, webrtc.RTPTransceiverInit{Direction: webrtc.RTPTransceiverDirectionSendonly})
	if err == nil {
		err = c.offer(ctx, room.SFUTracks, func() room.SFURequest {
			published := room.Track{Location: room.Local, TrackName: track.ID(), Kind: room.AudioTrack, Mid: line.Mid()}
			return room.SFURequest{Purpose: purpose, Tracks: []room.Track{published}, Announce: new(false)}
		})
	}
	if err != nil {
		c.Close()
	}
	return err
}

// offer sends an offer and applies the reply. The request is made only once
// the offer is in place, since that gives each line its mid.
func (c *Conn) offer(ctx context.Context, route string, request func() room.SFURequest) error {
	offer, err := c.PC.CreateOffer(nil)
	if err != nil {
		return misfit("make an offer")
	}
	local, err := c.describe(ctx, offer)
	if err != nil {
		return err
	}
	r := request()
	r.Description = local
	reply, err := c.Call(ctx, route, r)
	if err != nil {
		return err
	}
	return c.apply(ctx, r.Purpose, reply.Description)
}

// apply takes the server's description, and answers it if it is an offer.
func (c *Conn) apply(ctx context.Context, purpose room.Purpose, remote *room.Description) error {
	if remote == nil {
		return errors.New("the media server sent no session description")
	}
	kind := webrtc.NewSDPType(remote.Type)
	if c.PC.SetRemoteDescription(webrtc.SessionDescription{Type: kind, SDP: remote.SDP}) != nil {
		return misfit("apply the server's description")
	}
	if kind != webrtc.SDPTypeOffer {
		return nil
	}
	answer, err := c.PC.CreateAnswer(nil)
	if err != nil {
		return misfit("answer the server's offer")
	}
	local, err := c.describe(ctx, answer)
	if err == nil {
		_, err = c.Call(ctx, room.SFURenegotiate, room.SFURequest{Purpose: purpose, Description: local})
	}
	return err
}

// describe adopts our description, and returns it as the server needs it.
func (c *Conn) describe(ctx context.Context, local webrtc.SessionDescription) (*room.Description, error) {
	gathered := webrtc.GatheringCompletePromise(c.PC)
	if c.PC.SetLocalDescription(local) != nil {
		return nil, misfit("adopt the " + local.Type.String())
	}
	if !c.Hosted { // our server only answers, and so needs no candidates
		return &room.Description{Type: local.Type.String(), SDP: local.SDP}, nil
	}
	select {
	case <-gathered:
	case <-time.After(gatherTimeout): // those found so far may do
	case <-c.lost:
		return nil, ErrLost
	case <-ctx.Done():
		return nil, ctx.Err()
	}
	return &room.Description{Type: local.Type.String(), SDP: c.PC.LocalDescription().SDP}, nil
}

// misfit names the step that failed. pion's own error may quote the description.
func misfit(step string) error { return errors.New("WebRTC negotiation failed: could not " + step) }
