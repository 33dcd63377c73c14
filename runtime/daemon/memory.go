package daemon

import "runtime/debug"

// shrink returns free memory to the system, at the cost of one collection of a
// small heap. Left alone, Go keeps as much again as is live, and for each
// Harness the ACP SDK holds a 1 MiB buffer that counts as live though it is
// barely touched. So the daemon shrinks after a join, and at each upkeep.
func shrink() { debug.FreeOSMemory() }
