package daemon

import (
	"context"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"sync"
	"testing"

	"free4chat-agent/acp/acptest"
	"free4chat-agent/internal/testenv"
	"free4chat-agent/room/server"
	"free4chat-agent/room/server/roomtest"
	"free4chat-agent/runtime/daemon/statedir"
	"free4chat-agent/runtime/store"
)

// The calls here are made with Call, which unlike Join would never start the
// test binary as a daemon.
func TestStopAmidJoinsAndLeavesLeavesNothing(t *testing.T) {
	rooms := roomtest.Start(t, server.Config{NoRateLimits: true})
	keys, agent := rooms.NewRoom(), acptest.Agent(t)
	dir := statedir.Dir(testenv.StateDir(t))
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	ended := make(chan error, 1)
	go func() { ended <- Run(ctx, dir, Lasting, io.Discard) }()
	testenv.Eventually(t, "the daemon", func() bool { _, err := Identify(ctx, dir); return err == nil })

	seated := make(chan struct{}, 1)
	var callers sync.WaitGroup
	for i := range 4 {
		request := JoinRequest{Key: keys.OwnerKey, Launch: Launch{
			Endpoint: rooms.Endpoint, RoomID: keys.RoomID, Name: fmt.Sprint("Agent ", i), AgentCommand: agent,
		}}
		callers.Go(func() {
			for { // until the daemon refuses
				joined, err := Call(ctx, dir, opJoin, request)
				if err != nil {
					return
				}
				select {
				case seated <- struct{}{}:
				default:
				}
				_, _ = Call(ctx, dir, OpDiagnostics, For[int]{})
				_, _ = Call(ctx, dir, OpLeave, For[None]{InstanceID: joined.Status.InstanceID})
			}
		})
	}
	joins := 0
	testenv.Eventually(t, "some joins", func() bool {
		select {
		case <-seated:
			joins++
		default:
		}
		return joins == 6
	})
	if _, err := Call(ctx, dir, opStop, None{}); err != nil {
		t.Error(err)
	}
	callers.Wait()
	if err := <-ended; err != nil {
		t.Fatal(err)
	}

	for _, folder := range []string{dir.Workspaces(), dir.Processes(), filepath.Join(string(dir), "runtime-executables")} {
		if left, _ := os.ReadDir(folder); len(left) > 0 {
			t.Errorf("%s still holds %v", folder, left)
		}
	}
	db, err := store.Open(storePath(dir))
	if err != nil {
		t.Fatal(err)
	}
	defer db.Close()
	if saved, err := db.Residents(); err != nil || len(saved) > 0 {
		t.Errorf("still stored: %v, %v", saved, err)
	}
}
