// Package backoff spaces out the attempts at something that keeps failing.
package backoff

import (
	"context"
	"math/rand/v2"
	"time"
)

// Policy is a pause that doubles with each failure, from First up to Longest.
type Policy struct{ First, Longest time.Duration }

// Pause returns how long to wait after a failure that follows that many others.
// It is between half of the pause and all of it, so that those who failed
// together do not all return together.
func (p Policy) Pause(failures int) time.Duration {
	limit := p.First
	for ; failures > 0 && limit < p.Longest; failures-- {
		limit *= 2
	}
	half := min(limit, p.Longest) / 2
	return half + rand.N(half+1)
}

// Sleep waits for d. If ctx ends first, it returns the cause.
func Sleep(ctx context.Context, d time.Duration) error {
	select {
	case <-time.After(d):
	case <-ctx.Done():
	}
	return context.Cause(ctx)
}
