package acp

import (
	"context"
	"errors"
	"slices"
	"strings"
	"time"
)

// Prompt is what starts a turn.
type Prompt struct {
	Text   string
	Images []Image        // left out unless Capabilities.Images
	Meta   map[string]any // sent as _meta
}

// Image is a picture in a prompt.
type Image struct {
	MimeType string
	Data     []byte
}

// Handler receives what happens during a turn. Any field may be nil, and none
// but Late is called after Prompt has returned.
//
// Text, Tool and Plan are called one at a time, in order, while the
// Harness's output waits: they may block briefly but must not call the Harness.
//
// Permission and Question each run on a goroutine of their own, at most 32 at
// once, and must return when ctx is done: at an interrupt, at the end of the
// turn, or when the Harness takes the request back.
type Handler struct {
	Text func(Chunk)
	Tool func(ToolCall)
	Plan func([]PlanEntry)
	// Late gets text that the Harness sends just after a turn that had some.
	Late func(text string)

	Permission func(ctx context.Context, request PermissionRequest) Decision
	Question   func(ctx context.Context, question Question) Answer
}

// Chunk is the next piece of the reply.
type Chunk struct {
	Text    string
	Restart bool // what came before was provisional: discard it
}

// PlanEntry is one step of the Harness's plan.
type PlanEntry struct {
	Content string `json:"content"`
	Status  string `json:"status"` // "pending", "in_progress" or "completed"
}

// StopReason says why a turn ended.
type StopReason string

// The stop reasons. Only StopEndTurn is a turn that ran to its end.
const (
	StopEndTurn   StopReason = "end_turn"
	StopMaxTokens StopReason = "max_tokens"
	StopMaxTurns  StopReason = "max_turn_requests"
	StopRefusal   StopReason = "refusal"
	StopCancelled StopReason = "cancelled"
)

// Result is how a turn went. Beside an error it holds what was seen until then.
type Result struct {
	Stop StopReason
	// Text is the whole reply, trimmed: _meta.protoagent.answer if there is
	// one, else what was streamed.
	Text string
	// Title is what the Harness named the session in this turn, if in its own words.
	Title string
	// ToolCalls counts the calls and permission requests that the Harness
	// showed. After any, a failed turn may have had effects.
	ToolCalls int
	Dropped   []string // sentences on output that was too large to keep
	Killed    bool     // it did not stop cleanly, so the whole Harness was ended
	Meta      Meta
	Usage     Usage
}

// Usage is what a Harness reports of a turn's cost. Any of it may be missing.
type Usage struct {
	InputTokens, OutputTokens int64    // of this turn
	Used, Size                int64    // tokens in the model's window, and its size
	Cost                      struct { // of the whole session
		Amount   float64
		Currency string
	}
}

var (
	errTurnTimeout = errors.New("turn timeout")
	errSilence     = errors.New("silence timeout")
)

// Prompt runs one turn. Cancelling ctx interrupts it: open requests are
// cancelled, the Harness is told, and it is killed if it has not stopped within
// CancelGrace. Prompt returns only once the turn has really stopped, and an
// interrupt is no error.
func (s *Session) Prompt(ctx context.Context, p Prompt, handler Handler) (Result, error) {
	h := s.h
	if ctx.Err() != nil {
		return Result{Stop: StopCancelled}, nil
	}
	t := newTurn(ctx, h.config, handler)
	defer t.interrupt(nil)
	if err := s.begin(t); err != nil {
		return Result{}, err
	}
	var before []int
	if h.config.Launcher.answersCancelEarly {
		before = h.tree.Pids()
	}
	r, killed := s.await(t, h.send("session/prompt", p.params(s.ID, h.capabilities.Images)))
	if r.err == nil {
		t.linger(h.Done())
	}
	interruption := context.Cause(t.ctx)
	result, unfinished := t.end(r.result)
	if p.beginsWith(result.Title) {
		result.Title = ""
	}
	h.mu.Lock()
	s.turn, s.late = nil, t.late
	h.mu.Unlock()

	if interruption != nil {
		if result.Killed = killed || !s.recoverFromCancel(r.err, unfinished); result.Killed {
			h.kill()
		} else if before != nil && result.ToolCalls > 0 {
			h.awaitNewcomers(before)
		}
		if r.err != nil {
			result.Stop = StopCancelled
		}
		return result, s.timeoutError(interruption)
	}
	if r.err != nil {
		return result, h.settled(r.err)
	}
	if result.Stop == StopEndTurn && t.wasEmpty() && !s.Controls().IsCommand(p.Text) {
		return result, h.errorf(CodeEmptyTurn, "ended its turn without saying or doing anything. Its login may have expired: on its machine, %s, then try again.", h.config.Launcher.signIn)
	}
	return result, nil
}

// beginsWith reports whether a title is only the start of the prompt.
func (p Prompt) beginsWith(title string) bool {
	unspaced := func(s string) string { return strings.Join(strings.Fields(s), "") }
	return title != "" && strings.HasPrefix(unspaced(p.Text), unspaced(strings.TrimRight(title, ".…")))
}

func (p Prompt) params(sessionID string, images bool) object {
	blocks := []object{{"type": "text", "text": p.Text}}
	for _, image := range p.Images {
		if images {
			blocks = append(blocks, object{"type": "image", "mimeType": image.MimeType, "data": image.Data})
		}
	}
	params := object{"sessionId": sessionID, "prompt": blocks}
	if p.Meta != nil {
		params["_meta"] = p.Meta
	}
	return params
}

// begin makes t the session's turn. Many agents take a second prompt to mean
// that the first is cancelled, so there is never one.
func (s *Session) begin(t *turn) error {
	s.h.mu.Lock()
	defer s.h.mu.Unlock()
	switch {
	case s.h.sessions[s.ID] != s:
		return s.h.errorf(CodeRefused, "has closed this conversation.")
	case s.turn != nil:
		return s.h.errorf(CodeBusy, "is still in a turn of this conversation.")
	}
	s.turn = t
	return nil
}

// await waits for the prompt's reply, and enforces an interrupt.
func (s *Session) await(t *turn, call *call) (r reply, killed bool) {
	select {
	case r := <-call.reply:
		close(t.cancelSent)
		return r, false
	case <-t.ctx.Done():
	}
	sending := s.h.link.goCall(func() {
		defer close(t.cancelSent)
		<-call.written // a cancel that overtook its prompt would be ignored
		_ = s.h.conn.SendNotification(context.Background(), "session/cancel", object{"sessionId": s.ID})
	})
	if !sending {
		close(t.cancelSent)
	}
	grace := time.NewTimer(s.h.config.CancelGrace)
	defer grace.Stop()
	select {
	case r := <-call.reply:
		return r, false
	case <-grace.C:
		s.h.kill()
		return <-call.reply, true
	}
}

// recoverFromCancel ends what an interrupted turn has left running, and reports
// whether the Harness is fit for another.
func (s *Session) recoverFromCancel(failure error, unfinished []ToolCall) bool {
	l := s.h.config.Launcher
	if CodeOf(failure) == CodeExited || failure != nil && l.stuckAfterFailedCancel {
		return false
	}
	running := slices.ContainsFunc(unfinished, func(c ToolCall) bool { return c.Kind == "execute" })
	if !running || !l.commandsOutliveCancel {
		return !running || !l.commandsOutliveSession
	}
	ctx := context.Background() // each request has its own limit
	return s.Close(ctx) == nil && s.reopen(ctx) == nil
}

// awaitNewcomers waits until the Harness has no processes but those of before.
// It kills none and soon gives up, since they may belong to another session.
func (h *Harness) awaitNewcomers(before []int) {
	isNew := func(pid int) bool { return !slices.Contains(before, pid) }
	for began := time.Now(); time.Since(began) < h.config.CancelGrace && slices.ContainsFunc(h.tree.Pids(), isNew); {
		time.Sleep(20 * time.Millisecond)
	}
}

// reopen loads the session again, with the mode and options that it had.
func (s *Session) reopen(ctx context.Context) error {
	before := s.Controls()
	if _, err := s.attach(ctx); err != nil {
		return err
	}
	for _, o := range before.Options {
		now, _ := s.Controls().option(func(n Option) bool { return n.ID == o.ID })
		if o.Category != "mode" && now.Current != o.Current {
			if err := s.SetOption(ctx, o.ID, o.Current); err != nil {
				return err
			}
		}
	}
	if before.Mode == "" {
		return nil
	}
	return s.SetMode(ctx, before.Mode)
}

func (s *Session) timeoutError(interruption error) error {
	switch c := s.h.config; {
	case errors.Is(interruption, errTurnTimeout):
		return s.h.errorf(CodeTimeout, "was stopped because its turn took over %s. Give it a smaller step, or raise FREE4CHAT_ACP_TURN_TIMEOUT_MS.", c.TurnTimeout)
	case errors.Is(interruption, errSilence):
		return s.h.errorf(CodeTimeout, "was stopped after %s of silence. Try again, or raise FREE4CHAT_ACP_TURN_IDLE_TIMEOUT_MS.", c.SilenceTimeout)
	}
	return nil
}
