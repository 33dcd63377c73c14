package resident

import "sync"

// loop runs the functions that it is handed, in rounds. Its queue needs no
// bound: each sender waits for its function, or sends one for each turn or letter.
type loop struct {
	wake    chan struct{}
	stopped chan struct{} // closed once the loop has returned

	mu    sync.Mutex
	queue []func()
}

func newLoop() *loop { return &loop{wake: make(chan struct{}, 1), stopped: make(chan struct{})} }

// later has the loop run f, unless it stops first.
func (l *loop) later(f func()) {
	l.mu.Lock()
	l.queue = append(l.queue, f)
	l.mu.Unlock()
	select {
	case l.wake <- struct{}{}:
	default:
	}
}

// do is later, but waits, and reports whether f ran.
func (l *loop) do(f func()) bool {
	ran := make(chan struct{})
	l.later(func() {
		defer close(ran)
		f()
	})
	select {
	case <-ran:
		return true
	case <-l.stopped:
	}
	select {
	case <-ran:
		return true
	default:
		return false
	}
}

// view runs f, which only reads the state, even after the loop has stopped.
func (l *loop) view(f func()) {
	if !l.do(f) {
		f()
	}
}

// run calls step after each round, until that returns false.
func (l *loop) run(step func() bool) {
	defer close(l.stopped)
	for more := true; more; more = step() {
		<-l.wake
		l.mu.Lock()
		round := l.queue
		l.queue = nil
		l.mu.Unlock()
		for _, f := range round {
			f()
		}
	}
}
