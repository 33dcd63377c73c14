package browsertest

import (
	"strings"
	"sync"
	"testing"
)

// Sharing runs a package's tests, from its TestMain, with one Chromium process
// for each set of flags, since to start one costs as much as a short test. Each
// page still has cookies, storage, a cache and permissions of its own. Only the
// clipboard is common to them.
type Sharing struct{ *testing.M }

// Run runs the tests, and then ends the processes.
func (s Sharing) Run() int {
	shared = &pool{processes: map[string]*chromium{}}
	defer shared.stop()
	return s.M.Run()
}

var shared *pool // nil without Sharing

type pool struct {
	mu        sync.Mutex
	processes map[string]*chromium // by their flags
}

func (p *pool) with(flags []string) *chromium {
	p.mu.Lock()
	defer p.mu.Unlock()
	key := strings.Join(flags, "\x00")
	if p.processes[key] == nil {
		p.processes[key] = newChromium(flags)
	}
	return p.processes[key]
}

func (p *pool) stop() {
	p.mu.Lock()
	defer p.mu.Unlock()
	for _, process := range p.processes {
		process.stop()
	}
}
