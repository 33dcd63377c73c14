// Package boot holds off the garbage collector while the program starts.
//
// The libraries' init functions allocate just enough to set off a collection,
// which frees little and adds a fifth to a short command. Packages are
// initialised in the order of their paths, so this one runs before them.
package boot

import (
	"runtime/debug"
	"time"
)

// respite outlasts a short command, which then never collects at all.
const respite = 100 * time.Millisecond

var usual = debug.SetGCPercent(-1)

// ResumeGC lets the collector start again shortly.
func ResumeGC() { time.AfterFunc(respite, func() { debug.SetGCPercent(usual) }) }
