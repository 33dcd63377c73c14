// Package boot holds off the garbage collector while the program starts.
//
// The libraries' init functions allocate just enough to set off a collection,
// which frees little and adds a fifth to a short command. Packages are
// initialised in the order of their paths, so this one runs before them.
package boot

import (
	"runtime/debug"
	"sync"
	"time"
)

// respite outlasts a short command, which then never collects at all.
const respite = 100 * time.Millisecond

var (
	mu      sync.Mutex
	percent = debug.SetGCPercent(-1)
)

// ResumeGC lets the collector start again shortly.
func ResumeGC() {
	time.AfterFunc(respite, func() {
		mu.Lock()
		defer mu.Unlock()
		debug.SetGCPercent(percent)
	})
}

// SetGCPercent is [debug.SetGCPercent], except that ResumeGC will not undo it.
func SetGCPercent(p int) {
	mu.Lock()
	defer mu.Unlock()
	percent = p
	debug.SetGCPercent(percent)
}
