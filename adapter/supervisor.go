package adapter

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"sync"
	"time"

	"free4chat-agent/internal/backoff"
	"free4chat-agent/internal/proc"
	"free4chat-agent/room"
)

const (
	maxWaitingCalls = 8
	firstPause      = 250 * time.Millisecond
	longestPause    = 30 * time.Second // also the uptime after which pauses start over
)

// State is what an Adapter is doing.
type State string

// The states of an Adapter.
const (
	Starting   State = "starting"
	Running    State = "running"
	Restarting State = "restarting"
	Changed    State = "changed" // a pinned file differs, so it waits for a reload
)

// Status describes a registered Adapter to its operator.
type Status struct {
	Registration
	State      State
	Pid        int
	Capability *room.Descriptor // the last known
	Failures   int
	LastError  string

	// Only Statuses sets these.
	Stderr      string // its end
	ChangedFile string // a pinned file that is no longer as registered
}

type call struct {
	ctx    context.Context
	req    request
	record func() error
	reply  chan<- outcome // buffered
}

type outcome struct {
	result json.RawMessage
	err    error
}

// supervisor keeps one Adapter running. Its goroutine owns the process and
// makes the calls, one at a time, so a call's timeout starts at its turn.
type supervisor struct {
	reg      Registration
	ledger   proc.Ledger
	onChange func()
	stderr   proc.Output   // its end, across restarts
	calls    chan call     // ErrBusy when full
	tried    chan struct{} // closed once the first start has worked or failed
	settle   func()        // closes tried
	quit     chan struct{}
	done     chan struct{}

	mu      sync.Mutex // guards current
	current Status
}

func newSupervisor(r Registration, ledger proc.Ledger, onChange func()) *supervisor {
	tried := make(chan struct{})
	return &supervisor{
		tried: tried, settle: sync.OnceFunc(func() { close(tried) }),
		reg: r, ledger: ledger, onChange: onChange, stderr: proc.Output{Tail: stderrTailBytes},
		calls:   make(chan call, maxWaitingCalls),
		quit:    make(chan struct{}),
		done:    make(chan struct{}),
		current: Status{Registration: r, State: Starting},
	}
}

func (s *supervisor) status() Status {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.current
}

func (s *supervisor) update(change func(*Status)) {
	s.mu.Lock()
	change(&s.current)
	s.mu.Unlock()
	s.settle()
	s.onChange()
}

var errChanged = errors.New("has changed since it was registered")

func (s *supervisor) start() (*process, error) {
	if path := s.reg.changedFile(); path != "" {
		return nil, fmt.Errorf("%s %w; check it, then run: free4chat-agent capability adapter reload --name %s", path, errChanged, s.reg.Name)
	}
	p, err := launch(s.reg, s.ledger, &s.stderr, s.quit)
	if err != nil {
		return nil, err
	}
	s.update(func(st *Status) { st.State, st.Pid, st.Capability = Running, p.tree.Pid(), &p.descriptor })
	return p, nil
}

// run supervises until stop is called or a pinned file changes. It begins with
// p, if that is not nil.
func (s *supervisor) run(p *process) {
	defer close(s.done)
	for failures := 0; ; failures++ {
		began := time.Now()
		var err error
		if p == nil {
			p, err = s.start()
		}
		if err == nil {
			if err = s.serve(p); err == nil {
				return
			}
			p = nil
		}
		if time.Since(began) > longestPause {
			failures = 0
		}
		if errors.Is(err, errChanged) {
			s.update(func(st *Status) { st.State, st.LastError = Changed, err.Error() })
			return
		}
		s.update(func(st *Status) {
			st.State, st.Pid, st.Failures, st.LastError = Restarting, 0, st.Failures+1, err.Error()
		})
		if !s.rest(backoff.Policy{First: firstPause, Longest: longestPause}.Pause(failures)) {
			return
		}
	}
}

// serve makes calls until the process fails, or with a nil error until stop.
func (s *supervisor) serve(p *process) error {
	defer p.stop(exitGrace)
	for {
		select {
		case <-s.quit:
			return nil
		case <-p.tree.Done():
			return p.exit()
		case c := <-s.calls:
			// Nobody is waiting for it any more, so it must not act late.
			if c.ctx.Err() != nil {
				continue
			}
			if err := c.record(); err != nil {
				c.reply <- outcome{err: fmt.Errorf("%w: the call could not be put in the audit record: %w", ErrUnavailable, err)}
				continue
			}
			result, err := p.call(c.req, s.reg.Timeout)
			c.reply <- outcome{result, err}
			if p.broken {
				return err
			}
			if err := p.surplus(); err != nil {
				return err
			}
		}
	}
}

// rest refuses calls for a while, and reports whether to carry on.
func (s *supervisor) rest(pause time.Duration) bool {
	over := time.After(pause)
	for {
		select {
		case <-s.quit:
			return false
		case <-over:
			return true
		case c := <-s.calls:
			c.reply <- outcome{err: s.status().unavailable()}
		}
	}
}

func (st Status) unavailable() error {
	if st.LastError == "" {
		return fmt.Errorf("%w: Adapter %s is %s", ErrUnavailable, st.Name, st.State)
	}
	return fmt.Errorf("%w: Adapter %s is down: %s", ErrUnavailable, st.Name, st.LastError)
}

// call queues a request. If ctx ends once its turn has come, the Adapter
// still finishes it.
func (s *supervisor) call(ctx context.Context, req request, record func() error) (json.RawMessage, error) {
	reply := make(chan outcome, 1)
	select {
	case s.calls <- call{ctx, req, record, reply}:
	default:
		return nil, fmt.Errorf("%w: %d calls are waiting; try again shortly", ErrBusy, maxWaitingCalls)
	}
	select {
	case o := <-reply:
		return o.result, o.err
	case <-ctx.Done():
		return nil, ctx.Err()
	case <-s.done:
	}
	select {
	case o := <-reply: // its last act was to answer
		return o.result, o.err
	default:
		return nil, fmt.Errorf("%w: Adapter %s has stopped", ErrUnavailable, s.reg.Name)
	}
}

// stop lets a running call finish, and returns once the process is gone.
func (s *supervisor) stop() {
	close(s.quit)
	<-s.done
}
