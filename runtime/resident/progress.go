package resident

import (
	"bytes"
	"cmp"
	"context"
	"strings"
	"sync"
	"time"

	"free4chat-agent/acp"
	"free4chat-agent/internal/plain"
	"free4chat-agent/internal/redact"
	"free4chat-agent/room"
	"free4chat-agent/runtime/output"
	"free4chat-agent/runtime/resident/board"
	"free4chat-agent/runtime/resident/work"
)

// progressInterval is how long output gathers before it is shown. A turn that is
// over by then shows none.
const progressInterval = 80 * time.Millisecond

// liveReply shows a running turn's text, plan, steps and tool activity. It keeps only
// what it shows, however much the Harness says.
type liveReply struct {
	board   *board.Board
	secrets *redact.Secrets
	project string
	steps   *work.Log

	mu       sync.Mutex // guards the fields below
	progress room.Progress
	stream   redact.Stream
	tail     []byte // the end of the text, redacted
	toolID   string
	stepped  bool        // a tool call has moved since the last post
	timer    *time.Timer // set while a post is due
	closed   bool
}

func newLiveReply(b *board.Board, secrets *redact.Secrets, name string, turn int64, steps *work.Log) *liveReply {
	return &liveReply{
		board: b, secrets: secrets, project: steps.Project, steps: steps, stream: redact.Stream{Secrets: secrets},
		progress: room.Progress{ScopeID: name, TurnSequence: turn},
	}
}

func (l *liveReply) text(chunk acp.Chunk) {
	l.change(func() {
		if chunk.Restart {
			l.stream.Flush()
			l.tail = l.tail[:0]
		}
		if l.tail = append(l.tail, l.stream.Next(chunk.Text)...); len(l.tail) >= room.MaxProgressText {
			// In one large step, since pages are sent the whole draft whenever its start moves.
			l.tail = append([]byte("…"), bytes.ToValidUTF8(l.tail[len(l.tail)-room.MaxProgressText/2:], nil)...)
		}
	})
}

// outdating returns ask, which then takes down the text that led up to its
// card. Below the closed card it would read as an answer to the decision.
func outdating[R, A any](l *liveReply, ask func(context.Context, R) A) func(context.Context, R) A {
	return func(ctx context.Context, request R) A {
		defer l.change(func() { l.tail = l.tail[:0] })
		return ask(ctx, request)
	}
}

func (l *liveReply) tool(call acp.ToolCall) {
	l.change(func() {
		l.stepped = true
		switch call.Status {
		case acp.ToolCompleted, acp.ToolFailed, acp.ToolAbandoned:
			if l.toolID == call.ID {
				l.progress.Tool = ""
			}
		default:
			l.toolID, l.progress.Tool = call.ID, l.line(cmp.Or(call.Title, call.Kind))
		}
	})
}

func (l *liveReply) plan(entries []acp.PlanEntry) {
	l.change(func() {
		l.progress.Plan = nil
		for _, e := range entries[:min(len(entries), room.MaxPlanEntries)] {
			if e.Status != "in_progress" && e.Status != "completed" {
				e.Status = "pending"
			}
			l.progress.Plan = append(l.progress.Plan, room.PlanEntry{Text: l.line(e.Content), Status: e.Status})
		}
	})
}

func (l *liveReply) line(text string) string {
	text = strings.ReplaceAll(l.secrets.String(text), l.project+"/", "")
	return room.Cut(plain.Line(text), room.MaxProgressLine)
}

func (l *liveReply) change(apply func()) {
	l.mu.Lock()
	defer l.mu.Unlock()
	apply()
	if l.timer == nil {
		l.timer = time.AfterFunc(progressInterval, l.show)
	}
}

func (l *liveReply) show() {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.timer = nil; l.closed {
		return
	}
	text := string(l.tail)
	if before, _, ok := strings.Cut(text, output.Open); ok {
		text = before + "\n\nWriting an App…"
	}
	if i := strings.LastIndexByte(text, '\n'); strings.HasPrefix(text[i+1:], "[[") {
		text = text[:i+1] // it may be a control line
	}
	if l.stepped {
		l.progress.Work, l.stepped = l.stepsSoFar(), false
	}
	l.progress.Text = text
	l.board.SetProgress(l.progress)
}

// stepsSoFar leaves out the output of a command under way: it may end in half a
// secret, which cannot be told yet.
func (l *liveReply) stepsSoFar() *room.Work {
	w := l.steps.Work()
	for i := range w.Steps {
		if w.Steps[i].Status == room.StepUnknown {
			w.Steps[i].Output = ""
		}
	}
	return &w
}

func (l *liveReply) close() {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.closed = true; l.timer != nil {
		l.timer.Stop()
	}
	l.board.SetProgress(room.Progress{ScopeID: l.progress.ScopeID})
}
