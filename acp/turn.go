package acp

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"strings"
	"sync"
	"time"
)

const (
	maxReply    = 4 << 20
	maxOpenAsks = 32
	maxDropped  = 4 // notes; more would say nothing new
)

// wireUpdate has the fields of every kind of session update that is used.
type wireUpdate struct {
	Kind string `json:"sessionUpdate"`
	wireToolCall
	MessageID         string
	Entries           []PlanEntry
	AvailableCommands []Command
	CurrentModeID     string
	ConfigOptions     []wireOption
	Usage
}

func (u wireUpdate) text() string {
	var block struct{ Text string }
	decode(u.Content, &block)
	return block.Text
}

// turn is the state of one running prompt.
type turn struct {
	handler     Handler
	patience    time.Duration // of the Harness, for a permission
	provisional bool          // a new message replaces the earlier ones

	ctx        context.Context // done once the turn is interrupted or over
	interrupt  context.CancelCauseFunc
	cancelSent chan struct{} // closed once session/cancel is sent, or not needed
	asks       sync.WaitGroup

	mu        sync.Mutex // held during the handler's update calls, to order them
	over      bool
	active    bool // the Harness has shown some sign of work
	rejected  bool // a permission request got no approval
	openAsks  int
	silence   time.Duration
	timers    struct{ total, silence *time.Timer }
	text      strings.Builder
	textFull  bool
	messageID string
	tools     toolCalls
	drops     []string
	usage     Usage
	title     string
	late      *lateText // takes over at the end
}

func newTurn(ctx context.Context, c Config, handler Handler) *turn {
	t := &turn{
		handler: handler, patience: c.Launcher.patience, provisional: c.Launcher.builtIn,
		cancelSent: make(chan struct{}), silence: cmp.Or(c.SilenceTimeout, forever),
	}
	t.ctx, t.interrupt = context.WithCancelCause(ctx)
	t.timers.total = time.AfterFunc(cmp.Or(c.TurnTimeout, forever), func() { t.interrupt(errTurnTimeout) })
	t.timers.silence = time.AfterFunc(t.silence, func() { t.interrupt(errSilence) })
	context.AfterFunc(t.ctx, func() {
		t.timers.total.Stop()
		t.timers.silence.Stop()
	})
	return t
}

const forever = 100 * 365 * 24 * time.Hour

// heard restarts the silence timer, which stands still while a person is asked.
func (t *turn) heard() {
	if t.openAsks > 0 || t.ctx.Err() != nil {
		t.timers.silence.Stop()
	} else {
		t.timers.silence.Reset(t.silence)
	}
}

func (t *turn) update(u wireUpdate) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.over {
		t.late.update(u)
		return
	}
	defer t.heard()
	switch u.Kind {
	case "agent_message_chunk":
		text := u.text()
		if text == "" {
			return
		}
		notify(t.handler.Text, t.appendText(u.MessageID, text))
	case "agent_thought_chunk": // a sign of work, but never passed on
	case "tool_call", "tool_call_update":
		notify(t.handler.Tool, t.tools.merge(u.wireToolCall))
	case "plan":
		notify(t.handler.Plan, u.Entries)
	case "usage_update":
		t.usage = u.Usage
		return
	case "session_info_update":
		t.title = cmp.Or(u.Title, t.title)
		return
	default:
		return
	}
	t.active = true
}

func notify[T any](handle func(T), value T) {
	if handle != nil {
		handle(value)
	}
}

// appendText adds to the reply, with a blank line between its messages.
func (t *turn) appendText(messageID, text string) Chunk {
	chunk := Chunk{Text: text}
	if messageID != t.messageID && t.text.Len() > 0 {
		if chunk.Restart = t.provisional; chunk.Restart {
			t.text.Reset()
		} else if !strings.HasSuffix(t.text.String(), "\n\n") {
			chunk.Text = "\n\n" + text
		}
	}
	t.messageID = messageID
	if room := maxReply - t.text.Len(); len(chunk.Text) > room || t.textFull {
		if chunk.Text = strings.ToValidUTF8(chunk.Text[:min(room, len(chunk.Text))], ""); t.textFull {
			chunk.Text = ""
		} else {
			t.drops = append(t.drops, fmt.Sprintf("The reply was cut after %d MiB.", maxReply>>20))
		}
		t.textFull = true
	}
	t.text.WriteString(chunk.Text)
	return chunk
}

// dropped notes a message that was too long to read. If it was about a tool
// call, what is known of that call may be out of date and must not be shown
// for approval.
func (t *turn) dropped(toolCallID string, size int) {
	t.mu.Lock()
	defer t.mu.Unlock()
	defer t.heard()
	t.active = true
	if toolCallID != "" {
		t.tools.merge(wireToolCall{ToolCallID: toolCallID})
		t.tools.forget(toolCallID)
	}
	if len(t.drops) < maxDropped {
		t.drops = append(t.drops, fmt.Sprintf("A message of %.1f MiB from the Harness was dropped; the limit is %d MiB.", float64(size)/(1<<20), maxLine>>20))
	}
}

// ask runs fn, which asks a person, unless the turn is nil, over or has too
// many open requests. It reports whether the answer still stands.
func (t *turn) ask(request context.Context, fn func(context.Context)) bool {
	if t == nil {
		return false
	}
	t.mu.Lock()
	admitted := !t.over && t.ctx.Err() == nil && t.openAsks < maxOpenAsks
	if admitted {
		t.active = true
		t.openAsks++
		t.asks.Add(1)
		t.heard()
	}
	t.mu.Unlock()
	if admitted {
		ctx, cancel := context.WithCancel(t.ctx)
		defer cancel()
		defer context.AfterFunc(request, cancel)()
		fn(ctx)
		t.mu.Lock()
		t.openAsks--
		t.heard()
		t.mu.Unlock()
		t.asks.Done()
	}
	if t.ctx.Err() != nil {
		// An agent that hears of a refusal before the cancel tries its next step.
		<-t.cancelSent
		return false
	}
	return admitted && request.Err() == nil
}

// end closes the turn and returns its result and the calls it left open.
func (t *turn) end(reply json.RawMessage) (Result, []ToolCall) {
	var answered struct {
		StopReason StopReason
		Usage      struct{ TotalTokens, InputTokens, OutputTokens int64 }
		Meta       Meta `json:"_meta"`
	}
	decode(reply, &answered)
	interrupted := t.ctx.Err() != nil
	t.mu.Lock()
	if t.over = true; !interrupted && t.handler.Late != nil {
		t.late = &lateText{deliver: t.handler.Late, until: time.Now().Add(lateLimit)}
	}
	t.mu.Unlock()
	t.interrupt(nil)
	t.asks.Wait()

	t.mu.Lock()
	defer t.mu.Unlock()
	unfinished := t.tools.open()
	for _, call := range unfinished {
		call.Status = ToolAbandoned
		notify(t.handler.Tool, call)
	}
	graph := struct{ Answer string }{t.text.String()}
	t.active = answered.Meta.Decode("protoagent", &graph) || answered.Usage.TotalTokens > 0 || t.active
	t.usage.InputTokens, t.usage.OutputTokens = answered.Usage.InputTokens, answered.Usage.OutputTokens
	result := Result{
		Stop: answered.StopReason, Text: strings.TrimSpace(graph.Answer),
		ToolCalls: t.tools.seen, Dropped: t.drops, Meta: answered.Meta, Usage: t.usage, Title: t.title,
	}
	// Codex reports a turn in which it was refused as cancelled.
	if reply != nil && result.Stop == "" || result.Stop == StopCancelled && t.rejected && !interrupted {
		result.Stop = StopEndTurn
	}
	return result, unfinished
}

func (t *turn) wasEmpty() bool {
	t.mu.Lock()
	defer t.mu.Unlock()
	return !t.active
}
