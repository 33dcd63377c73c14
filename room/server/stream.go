package server

import (
	"cmp"
	"context"
	"encoding/json"
	"net/http"
	"strconv"
	"strings"

	"github.com/coder/websocket"

	"free4chat-agent/room"
	"free4chat-agent/room/server/socket"
	"free4chat-agent/room/server/state"
)

const maxAgentFrame = 256 << 10

// serveStream starts an Agent's event stream, which lasts until either side ends it.
func (s *Server) serveStream(w http.ResponseWriter, r *http.Request) (any, error) {
	h, err := headerHandle(r)
	if err = cmp.Or(s.checkOrigin(r, false), err); err != nil {
		return nil, err
	}
	cursor, err := strconv.ParseInt(cmp.Or(r.Header.Get(room.HeaderCursor), "0"), 10, 64)
	switch {
	case !strings.EqualFold(r.Header.Get("Upgrade"), "websocket"):
		return nil, room.Refuse("websocket_upgrade_required", "This route is a WebSocket. A proxy must pass the Upgrade header on.")
	case err != nil || cursor < 0:
		return nil, room.Refuse("missing_room_capability", "%s must be a sequence.", room.HeaderCursor)
	}
	release, err := s.takeSocket()
	if err != nil {
		return nil, err
	}

	// Connect before the handshake ends, so that an Agent whose dial has
	// returned can already publish its state.
	l, err := s.connect(h, cursor)
	if err != nil {
		release()
		return nil, err
	}
	l.conn, err = socket.Accept(w, r, websocket.AcceptOptions{})
	go func() {
		defer release()
		defer l.hub.unsubscribe(l.reader, l.stream.Disconnect)
		if err == nil {
			l.run(s.sockets)
		}
	}()
	return nil, nil // Accept has answered
}

// link joins an Agent's WebSocket to its stream in the Room.
type link struct {
	*reader
	hub    *hub
	conn   *websocket.Conn
	writer socket.Errand
}

func (s *Server) connect(h handle, cursor int64) (l *link, err error) {
	l = new(link)
	if l.hub, err = s.hub(h.Room); err != nil {
		return nil, err
	}
	return l, l.hub.do(func(r *state.Room) error {
		agent, err := s.agent(r, h)
		if err == nil {
			l.reader = l.hub.subscribe(reader{signal: l.writer.Ask, stream: agent.Connect(cursor)})
		}
		return err
	})
}

// run returns once the connection is closed.
func (l *link) run(ctx context.Context) {
	// Cancelling ctx cuts the connection, without a close frame.
	ctx, cut := context.WithCancel(ctx)
	defer cut()

	// Either side may end it, and the Agent hears the code of the first.
	end := func(code websocket.StatusCode) {
		_ = l.conn.Close(code, "") // nothing is left to do for a peer that has gone
		cut()
	}
	l.conn.SetReadLimit(maxAgentFrame)
	l.writer.Start(func() {
		if ctx.Err() != nil {
			return
		}
		if code := l.writeNext(ctx); code != 0 {
			end(code)
		}
	})
	end(l.read(ctx))
}

// writeNext sends a frame, or returns a reason to close. The hub signals again
// while more is pending.
func (l *link) writeNext(ctx context.Context) websocket.StatusCode {
	var frame room.ServerFrame
	var code int
	if err := l.hub.do(func(*state.Room) error {
		frame, code = l.stream.Next()
		return nil
	}); err != nil {
		return websocket.StatusGoingAway // a Room with a stream cannot expire
	}
	if code == 0 && frame != nil && l.send(ctx, frame) != nil {
		return websocket.StatusInternalError
	}
	return websocket.StatusCode(code)
}

func (l *link) send(ctx context.Context, frame room.ServerFrame) error {
	data, err := json.Marshal(frame)
	if err != nil {
		return err
	}
	ctx, cancel := context.WithTimeout(ctx, ioTimeout)
	defer cancel()
	return l.conn.Write(ctx, websocket.MessageText, data)
}

// read takes the Agent's frames until one ends the stream, and returns why.
func (l *link) read(ctx context.Context) websocket.StatusCode {
	for {
		kind, data, err := l.conn.Read(ctx)
		switch {
		case err != nil:
			return websocket.StatusNormalClosure
		case kind != websocket.MessageText || !json.Valid(data):
			return websocket.StatusUnsupportedData
		}
		apply := l.parse(data)
		if apply == nil {
			return websocket.StatusPolicyViolation
		}
		_ = l.hub.do(func(*state.Room) error { // the writer hears of a Room's end
			apply()
			return nil
		})
	}
}

// parse returns what a frame does, or nil if the protocol has no such frame.
func (l *link) parse(data []byte) func() {
	var beat room.Heartbeat
	if json.Unmarshal(data, &beat) != nil {
		return nil
	}
	switch {
	case beat.Type == room.FrameHeartbeat && (beat.Cursor == nil || *beat.Cursor >= 0):
		return func() { l.stream.Heartbeat(beat.Cursor) }
	case beat.Type == room.FrameSessionResult:
		var result room.SessionResult
		if json.Unmarshal(data, &result) != nil {
			result.OK = false
		}
		return func() { l.stream.SessionResult(result) }
	case beat.Type == room.FrameCallResult && l.hub.server.rules.Offers(room.ExtAdapters):
		var result room.RelayedCall
		_ = json.Unmarshal(data, &result) // without its id it is dropped
		return func() { l.stream.CallResult(result) }
	}
	return nil
}
