package socket

import "sync"

// Errand runs a job when asked, and has no goroutine in between. Runs never
// overlap, and any number of requests during one lead to one more. The zero
// value holds a request until Start.
type Errand struct {
	mu             sync.Mutex
	job            func()
	asked, running bool
}

// Start gives the Errand its job.
func (e *Errand) Start(job func()) {
	e.mu.Lock()
	defer e.mu.Unlock()
	e.job = job
	e.dispatch()
}

// Ask has the job run soon. It never blocks.
func (e *Errand) Ask() {
	e.mu.Lock()
	defer e.mu.Unlock()
	e.asked = true
	e.dispatch()
}

func (e *Errand) dispatch() {
	if e.asked && !e.running && e.job != nil {
		e.running = true
		go func() {
			for e.take() {
				e.job()
			}
		}()
	}
}

func (e *Errand) take() bool {
	e.mu.Lock()
	defer e.mu.Unlock()
	e.running, e.asked = e.asked, false
	return e.running
}
