package backoff_test

import (
	"context"
	"errors"
	"math"
	"testing"
	"testing/synctest"
	"time"

	"free4chat-agent/internal/backoff"
)

func TestPausesDoubleUpToTheLongestWithJitter(t *testing.T) {
	policy := backoff.Policy{First: time.Second, Longest: 10 * time.Second}
	for failures, limit := range map[int]time.Duration{0: time.Second, 3: 8 * time.Second, 4: 10 * time.Second, math.MaxInt: 10 * time.Second} {
		seen := make(map[time.Duration]bool)
		for range 100 {
			pause := policy.Pause(failures)
			if seen[pause] = true; pause < limit/2 || pause > limit {
				t.Fatalf("after %d failures the pause is %v, want up to %v", failures, pause, limit)
			}
		}
		if len(seen) == 1 {
			t.Errorf("after %d failures there is no jitter", failures)
		}
	}
}

func TestSleepEndsWithItsContext(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		cause, start := errors.New("closed"), time.Now()
		ctx, cancel := context.WithTimeoutCause(t.Context(), time.Minute, cause)
		defer cancel()
		short, long := backoff.Sleep(ctx, time.Second), backoff.Sleep(ctx, time.Hour)
		if short != nil || !errors.Is(long, cause) || time.Since(start) != time.Minute {
			t.Errorf("got %v, then %v after %v", short, long, time.Since(start))
		}
	})
}
