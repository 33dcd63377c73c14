package simulation

import (
	"bytes"
	"context"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"time"

	"free4chat-agent/room"
	"free4chat-agent/runtime/resident/link"
)

// ServeHTTP is a proxy before the Room server that mishandles a share of the
// Runtime's requests.
func (w *world) ServeHTTP(out http.ResponseWriter, r *http.Request) {
	if token, ok := strings.CutPrefix(r.Header.Get("Authorization"), "Bearer "); ok && r.URL.Path == room.PathEvents {
		w.edit(func() { w.tokens = append(w.tokens, token) })
	}
	if r.URL.Path == room.PathEvents || !w.mishap() {
		w.server.ServeHTTP(out, r)
		return
	}
	body, _ := io.ReadAll(r.Body)
	pass := func(out http.ResponseWriter) {
		r := r.Clone(context.WithoutCancel(r.Context()))
		r.Body = io.NopCloser(bytes.NewReader(body))
		w.server.ServeHTTP(out, r)
	}
	how := pick(w.luck, "lost", "refused", "unanswered", "answered with 502", "late", "repeated")
	w.note("fault    %s %s is %s", r.URL.Path, r.Header.Get("Mcp-Name"), how)
	switch how {
	case "unanswered":
		pass(httptest.NewRecorder())
		fallthrough
	case "lost":
		panic(http.ErrAbortHandler)
	case "answered with 502":
		pass(httptest.NewRecorder())
		fallthrough
	case "refused":
		out.WriteHeader(http.StatusBadGateway)
	case "late":
		time.Sleep(w.luck.upTo(time.Minute))
		pass(out)
	case "repeated":
		if !w.strict { // no client can keep a hosted Room from taking both
			pass(httptest.NewRecorder())
		}
		pass(out)
	}
}

func (w *world) mishap() bool {
	return w.stormy.Load() && w.plan.mishaps > 0 && w.luck.oneIn(w.plan.mishaps)
}

// tap stands between the resident and the Room client. It repeats frames, and
// notes the sends that fail.
type tap struct {
	link.Server
	w *world
}

func (t tap) Enter(ctx context.Context, args room.JoinArgs) (*link.Seat, error) {
	seat, err := t.Server.Enter(ctx, args)
	if err != nil {
		return nil, err
	}
	open := seat.Open
	seat.Calls = tappedCalls{seat.Calls, t.w}
	seat.Open = func(ctx context.Context, cursor int64) (link.Stream, error) {
		stream, err := open(ctx, cursor)
		return &tappedStream{Stream: stream, w: t.w}, err
	}
	return seat, nil
}

type tappedCalls struct {
	link.Calls
	w *world
}

func (c tappedCalls) SendText(ctx context.Context, args room.TextArgs) (room.Sent, error) {
	if c.w.plan.defect == noClientKey {
		args.ClientKey = ""
	}
	mark, copies := markOf(args.Text), 0 // a lost Task may hold one already
	isReply := args.Text == replyTo(mark)
	if isReply {
		c.w.edit(func() { copies = len(c.w.replies(mark)) })
	}
	sent, err := c.Calls.SendText(ctx, args)
	if err != nil && isReply {
		c.w.edit(func() { c.w.inFlight[mark] = c.w.inFlight[mark] || len(c.w.replies(mark)) == copies })
	}
	return sent, err
}

func (c tappedCalls) SendCollab(ctx context.Context, args room.CollabArgs) (room.Sent, error) {
	switch result := &args.Result; {
	case c.w.plan.defect == rejectedAsAnswered && result.Outcome == room.Rejected:
		result.Outcome = room.Answered
	case c.w.plan.defect == uncheckedTick && result.Outcome == room.Changed:
		result.Verified = true
	}
	return c.Calls.SendCollab(ctx, args)
}

type tappedStream struct {
	link.Stream
	w    *world
	past []room.ServerFrame
}

func (s *tappedStream) Next(ctx context.Context) (room.ServerFrame, error) {
	if len(s.past) > 0 && s.w.mishap() {
		s.w.note("fault    a frame comes again")
		return pick(s.w.luck, s.past[max(0, len(s.past)-3):]...), nil
	}
	frame, err := s.Stream.Next(ctx)
	if batch, ok := frame.(*room.Batch); ok {
		s.w.plan.defect.spoil(batch, s.w.history)
	}
	if err == nil {
		s.past = append(s.past, frame)
	}
	return frame, err
}
