package socket_test

import (
	"sync/atomic"
	"testing"
	"testing/synctest"

	"free4chat-agent/room/server/socket"
)

// The bubble fails the test if a goroutine outlasts the last run.
func TestRequestsMergeAndNoneIsMissed(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var errand socket.Errand
		var begun atomic.Int32
		finish := make(chan struct{})
		want := func(when string, runs int32) {
			t.Helper()
			if synctest.Wait(); begun.Load() != runs {
				t.Fatalf("%s, %d runs have begun, want %d", when, begun.Load(), runs)
			}
		}

		errand.Ask()
		errand.Start(func() {
			begun.Add(1)
			<-finish
		})
		want("asked before its start", 1)
		errand.Ask()
		errand.Ask()
		want("asked during a run", 1)
		finish <- struct{}{}
		want("after that run", 2)
		finish <- struct{}{}
		want("unasked", 2)
		errand.Ask()
		want("asked at rest", 3)
		close(finish)
	})
}
