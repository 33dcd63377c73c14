package agentdir

import (
	"context"
	"errors"
	"sync"
)

const (
	maxTurns           = 1024 // running and waiting, in all
	maxTurnsPerSession = 64
)

// ErrBusy refuses a turn for which there is no room.
var ErrBusy = errors.New("too many turns are waiting; try again when some have ended")

// queues lets the turns of each session go one at a time, in order of arrival.
type queues struct {
	mu       sync.Mutex // guards the fields below
	sessions map[string]*queue
	total    int
}

type queue struct {
	running chan struct{} // holds one; a channel serves its senders in order
	members int
}

// enter waits for the session's earlier turns.
func (qs *queues) enter(ctx context.Context, session string) (leave func(), err error) {
	q, err := qs.join(session)
	if err != nil {
		return nil, err
	}
	select {
	case q.running <- struct{}{}:
		return func() {
			<-q.running
			qs.drop(session, q)
		}, nil
	case <-ctx.Done():
		qs.drop(session, q)
		return nil, ctx.Err()
	}
}

func (qs *queues) join(session string) (*queue, error) {
	qs.mu.Lock()
	defer qs.mu.Unlock()
	q := qs.sessions[session]
	if qs.total >= maxTurns || (q != nil && q.members >= maxTurnsPerSession) {
		return nil, ErrBusy
	}
	if qs.sessions == nil {
		qs.sessions = map[string]*queue{}
	}
	if q == nil {
		q = &queue{running: make(chan struct{}, 1)}
		qs.sessions[session] = q
	}
	q.members++
	qs.total++
	return q, nil
}

func (qs *queues) drop(session string, q *queue) {
	qs.mu.Lock()
	defer qs.mu.Unlock()
	qs.total--
	if q.members--; q.members == 0 {
		delete(qs.sessions, session)
	}
}
