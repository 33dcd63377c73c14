package acp

import (
	"strings"
	"sync"
	"time"
)

// Some agents answer a prompt before they have sent all of its text.
const (
	// lateWait is how long a turn that has said nothing is kept open for its text.
	lateWait = 500 * time.Millisecond
	// lateQuiet is the pause that ends such text.
	lateQuiet = 150 * time.Millisecond
	// lateLimit is how long after a turn text is still taken for the turn's.
	lateLimit = 5 * time.Second
)

// linger waits for the text of a turn that was answered with none. A turn that
// has some is not held up: see lateText.
func (t *turn) linger(exited <-chan struct{}) {
	said := func() int {
		t.mu.Lock()
		defer t.mu.Unlock()
		return t.text.Len()
	}
	if t.provisional || said() > 0 {
		return
	}
	for began, before := time.Now(), 0; time.Since(began) < lateLimit; {
		select {
		case <-time.After(lateQuiet):
		case <-t.ctx.Done():
			return
		case <-exited:
			return
		}
		now := said()
		if now == before && (now > 0 || time.Since(began) >= lateWait) {
			return
		}
		before = now
	}
}

// lateText gathers what a Harness says just after a turn, for Handler.Late.
type lateText struct {
	deliver func(text string)
	until   time.Time

	mu    sync.Mutex // guards the fields below
	text  strings.Builder
	timer *time.Timer
}

func (l *lateText) update(u wireUpdate) {
	if l == nil || u.Kind != "agent_message_chunk" || time.Now().After(l.until) {
		return
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.text.Len() < maxReply {
		l.text.WriteString(u.text())
	}
	if l.timer != nil {
		l.timer.Stop()
	}
	l.timer = time.AfterFunc(lateQuiet, l.flush)
}

func (l *lateText) flush() {
	l.mu.Lock()
	text := strings.TrimSpace(l.text.String())
	l.text.Reset()
	l.mu.Unlock()
	if text != "" {
		l.deliver(text)
	}
}
