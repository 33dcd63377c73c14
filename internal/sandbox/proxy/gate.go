package proxy

import (
	"context"
	"sync"
	"time"
)

// Ask decides whether a sandbox may reach a host. It must return once ctx ends,
// which it does with the program that wanted the host. A yes is good for the
// Gate's life, and one for port 80 or 443 is good for both.
type Ask func(ctx context.Context, host string, port int) bool

const (
	maxOpenQuestions = 4   // further hosts are refused unasked, for the moment
	maxAnswers       = 256 // so are those past this many
	// refusalLasts keeps a program that retries from asking again at once.
	refusalLasts = time.Minute
)

// Gate asks about each host once, however many connections wait for it.
type Gate struct {
	ask Ask

	mu      sync.Mutex // guards the fields below, and those of each answer
	answers map[Host]*answer
	open    int
}

type answer struct {
	given   chan struct{} // closed once the others are set
	yes     bool
	expires time.Time // of a no
}

// NewGate returns a Gate that asks ask, or with nil refuses every host.
func NewGate(ask Ask) *Gate { return &Gate{ask: ask, answers: map[Host]*answer{}} }

func (g *Gate) admits(ctx context.Context, h Host) bool {
	a, mine := g.question(h.widened())
	if a == nil {
		return false
	}
	if mine {
		yes := g.ask(ctx, h.Name, h.Port)
		g.mu.Lock()
		if a.yes, g.open = yes, g.open-1; !yes && ctx.Err() != nil {
			delete(g.answers, h.widened()) // nobody has said no
		} else if !yes {
			a.expires = time.Now().Add(refusalLasts)
		}
		g.mu.Unlock()
		close(a.given)
		return yes
	}
	select {
	case <-a.given:
		return a.yes
	case <-ctx.Done():
		return false
	}
}

// question returns the answer for h, or nil if there can be none now. If it is
// new, it is for the caller to give.
func (g *Gate) question(h Host) (a *answer, isNew bool) {
	g.mu.Lock()
	defer g.mu.Unlock()
	for host, a := range g.answers {
		if !a.expires.IsZero() && time.Now().After(a.expires) {
			delete(g.answers, host)
		}
	}
	if a = g.answers[h]; a != nil || g.ask == nil || g.open == maxOpenQuestions || len(g.answers) == maxAnswers {
		return a, false
	}
	a = &answer{given: make(chan struct{})}
	g.answers[h], g.open = a, g.open+1
	return a, true
}
