package daemon

import (
	"context"
	"errors"
	"os"

	"free4chat-agent/runtime/daemon/ipc"
	"free4chat-agent/runtime/resident"
)

var errNotForHarness = errors.New("a Harness may only act in its Room, as its own Agent; the rest is for the operator, in their own shell")

// serveHarness opens the socket that t's Harness has in place of the daemon's.
// Nothing on it seats, registers, approves, lands or stops, and no operation
// takes a path: the client reads a file, with the Harness's own rights.
func (d *daemon) serveHarness(t *tenant) (hangUp func(), err error) {
	dir := d.dir.ForHarness(t.id)
	if err := os.MkdirAll(string(dir), 0o700); err != nil {
		return nil, err
	}
	listener, err := dir.Listen()
	if err != nil {
		return nil, err
	}
	mux := ipc.Mux{ipc.Otherwise: func(context.Context, []byte) (any, error) { return nil, errNotForHarness }}
	opInfo.Handle(mux, always(func() Info { return identity("") }))
	handleActions(func(id string) (*resident.Resident, error) {
		if id != "" && id != t.id {
			return nil, errNotForHarness
		}
		return d.pick(t.id)
	}, mux)
	d.handleCapabilities(mux, t)
	served := make(chan struct{})
	go func() {
		defer close(served)
		mux.Serve(listener)
	}()
	return func() {
		_ = listener.Close()
		<-served
		_ = os.Remove(string(dir)) // a stray file keeps it, and does no harm
	}, nil
}
