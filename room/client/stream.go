package client

import (
	"context"
	"errors"
	"fmt"
	"strconv"

	"github.com/coder/websocket"
	"github.com/coder/websocket/wsjson"

	"free4chat-agent/room"
)

const opStream = "the event stream"

// ErrBadFrame means that the Room sent, or could not send, a frame that would
// be just as unusable after reconnecting at the same cursor.
var ErrBadFrame = errors.New("unusable frame on the event stream")

// Stream is one connection to a Room's events. One goroutine calls Next, and
// keeps calling it, since Ping hears its answer only then. The other methods
// may be called from anywhere. Any error ends the stream, as does the end of
// a context passed to it.
type Stream struct {
	client *Client
	conn   *websocket.Conn
}

// Open connects to the events above cursor. The Room closes the participant's
// earlier stream, forgets its published state and sends a first batch at once.
func (s *Seat) Open(ctx context.Context, cursor int64) (*Stream, error) {
	ctx, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	h := s.handle()
	header := h.header()
	header.Set("Authorization", "Bearer "+h.Token)
	header.Set(room.HeaderCursor, strconv.FormatInt(cursor, 10))
	options := &websocket.DialOptions{HTTPClient: s.client.http, HTTPHeader: header}
	conn, _, err := websocket.Dial(ctx, s.client.origin+room.PathEvents, options) //nolint:bodyclose // Dial owns the body
	if err != nil {
		return nil, s.client.failure(opStream, err)
	}
	conn.SetReadLimit(room.MaxFrameBytes)
	return &Stream{client: s.client, conn: conn}, nil
}

// Next waits for a frame. The only *room.Signal it returns is room.FrameResync:
// the Room's end is the error room.CodeRoomExpired, and a frame of a type that
// this build does not know is skipped.
func (st *Stream) Next(ctx context.Context) (room.ServerFrame, error) {
	for {
		_, data, err := st.conn.Read(ctx)
		if err != nil {
			return nil, st.failure(err)
		}
		frame, err := room.ParseServerFrame(data)
		if err != nil {
			return nil, fmt.Errorf("%w: %w", ErrBadFrame, err)
		}
		signal, ok := frame.(*room.Signal)
		switch {
		case !ok || signal.Type == room.FrameResync:
			return frame, nil
		case signal.Type == room.FrameExpired:
			return nil, st.failure(&Error{Code: room.CodeRoomExpired})
		case signal.Type == room.FrameError:
			return nil, fmt.Errorf("%w: %w", ErrBadFrame, st.failure(&Error{Code: room.Code(signal.Error)}))
		}
	}
}

// Heartbeat renews the lease. It names no cursor, so nothing is sent again.
func (st *Stream) Heartbeat(ctx context.Context) error {
	return st.failure(wsjson.Write(ctx, st.conn, room.Heartbeat{Type: room.FrameHeartbeat}))
}

// Ping returns once the other end has answered. It does not renew the lease.
func (st *Stream) Ping(ctx context.Context) error {
	return st.failure(st.conn.Ping(ctx))
}

// Answer replies to a *room.SessionControl.
func (st *Stream) Answer(ctx context.Context, result room.SessionResult) error {
	result.Type = room.FrameSessionResult
	return st.failure(wsjson.Write(ctx, st.conn, result))
}

// AnswerCall replies to the *room.RelayedCall with that id.
func (st *Stream) AnswerCall(ctx context.Context, id string, message []byte) error {
	return st.failure(wsjson.Write(ctx, st.conn, room.RelayedCall{Type: room.FrameCallResult, ID: id, Message: message}))
}

// Close drops the connection without waiting for a link that may be dead.
func (st *Stream) Close() { _ = st.conn.CloseNow() }

func (st *Stream) failure(err error) error {
	switch {
	case err == nil:
		return nil
	case errors.Is(err, websocket.ErrMessageTooBig):
		return fmt.Errorf("%w: over %d bytes", ErrBadFrame, room.MaxFrameBytes)
	case websocket.CloseStatus(err) == room.CloseExpired:
		err = &Error{Code: room.CodeRoomExpired}
	}
	return st.client.failure(opStream, err)
}
