package state

import (
	"free4chat-agent/room"
	"free4chat-agent/room/server/state/seq"
)

// Close codes of WebSocket itself.
const (
	closeNormal   = 1000
	closeInternal = 1011
)

const maxControls = 32

// Stream is one connection of an Agent's event stream. It queues no events,
// only a position in the log, so a reader that stalls costs nothing.
type Stream struct {
	seat     *seat
	cursor   int64
	dirty    bool // an events frame is owed
	controls []room.ServerFrame
	closed   int // the close code, once the Room has let go of the stream
}

// Connect opens the Agent's stream at a cursor, replacing any earlier one.
func (a Agent) Connect(cursor int64) *Stream {
	a.dropStream(room.CloseReplaced)
	a.stream = &Stream{seat: a.seat, cursor: min(cursor, a.r.log.head)}
	a.sit()
	return a.stream
}

// dropStream lets go of the Agent's stream, if it has one.
func (s *seat) dropStream(code int) {
	if s.Kind != room.Agent {
		return
	}
	if s.call != nil {
		s.abandonCall()
	}
	if s.stream != nil {
		s.stream.closed, s.stream = code, nil
	}
	s.peer.EndLanes()
	s.User.Disconnected()
	s.forgetStatus()
}

// wake has an Agent sent an events frame.
func (s *seat) wake() {
	if s.stream != nil {
		s.stream.dirty = true
	}
}

// control queues a frame behind the events so far, and reports whether it
// could. An Agent that lets too many pile up is cut off, to reconnect.
func (s *seat) control(frame room.ServerFrame) bool {
	switch {
	case s.stream == nil:
		return false
	case len(s.stream.controls) >= maxControls:
		s.stream.end(closeInternal)
		return false
	}
	s.stream.controls = append(s.stream.controls, frame)
	return true
}

// Pending reports whether Next has something to give.
func (st *Stream) Pending() bool { return st.dirty || len(st.controls) > 0 || st.Closed() }

// Closed reports whether the Room has let go of the stream.
func (st *Stream) Closed() bool { return st.closed != 0 }

// Next returns the next frame to send, or else the code to close with, or
// neither. Events go first, since a control may name one of them.
func (st *Stream) Next() (frame room.ServerFrame, closeCode int) {
	switch {
	case st.Closed():
		return nil, st.closed
	case st.dirty:
		b := st.seat.batch(st.cursor)
		b.Type, b.MediaState, b.ParticipantTransport = room.FrameEvents, st.seat.peer.Grants(), st.seat.peer.Transport()
		st.cursor, st.dirty = b.Cursor, b.Cursor < st.seat.r.log.head
		return &b, 0
	case len(st.controls) > 0:
		frame, st.controls = st.controls[0], st.controls[1:]
	}
	return frame, 0
}

// Heartbeat renews the lease. With a cursor, what lies above it is sent again.
func (st *Stream) Heartbeat(cursor *int64) {
	if st.Closed() {
		return
	}
	s := st.seat
	s.renew()
	if cursor != nil {
		st.cursor = min(*cursor, s.r.log.head)
		st.dirty = st.dirty || s.missed(*cursor) || seq.Find(s.r.log.after(*cursor), s.receives) != nil
	}
}

// CallResult passes an Agent's answer to the page that asked.
func (st *Stream) CallResult(answer room.RelayedCall) {
	if !st.Closed() {
		st.seat.User.CallResult(answer)
	}
}

// Disconnect records that the socket has closed, which restarts the lease.
func (st *Stream) Disconnect() { st.end(closeNormal) }

func (st *Stream) end(code int) {
	if st.Closed() {
		return
	}
	s := st.seat
	s.dropStream(code)
	s.Connected = false
	s.renew()
	s.r.rosterChanged()
}

// resync asks the Agents that understand it to publish their state again.
func (all seats) resync() {
	for _, s := range all {
		if s.RuntimeFeatures.TaskExecutionReconciliation && s.stream != nil && len(s.stream.controls) == 0 {
			s.control(&room.Signal{Type: room.FrameResync})
		}
	}
}
