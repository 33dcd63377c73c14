package host

import (
	"context"
	"errors"
	"sync"

	"free4chat-agent/room"
	"free4chat-agent/room/server"
	"free4chat-agent/room/server/store"
)

// data is the file that keeps the Rooms.
type data struct {
	*store.Store
	site     store.Site
	last     store.Site // as the file had it
	stop     context.CancelFunc
	watching sync.WaitGroup
}

// openData opens the file, and calls fail if it later cannot be written.
func openData(path string, fail func(error)) (*data, error) {
	file, err := store.Open(path)
	if err != nil {
		return nil, err
	}
	d := &data{Store: file}
	if d.site, err = file.Site(); err != nil {
		file.Close()
		return nil, err
	}
	d.last = d.site
	ctx, stop := context.WithCancel(context.Background())
	d.stop = stop
	d.watching.Go(func() {
		select {
		case err := <-file.Failed():
			fail(err)
		case <-ctx.Done():
		}
	})
	return d, nil
}

// serve gives rooms the stored Rooms, and notes where their links lead.
func (d *data) serve(rooms *server.Server, origin string, port int) error {
	if err := rooms.Keep(d.Store); err != nil {
		return err
	}
	d.site.Origin, d.site.Port = origin, port
	return d.SetSite(d.site)
}

func (d *data) close() {
	d.Close()
	d.stop()
	d.watching.Wait()
}

// Last describes the run before this one on the data file.
func (h *Host) Last() store.Site { return h.data.last }

// OpenRoom returns owner's Room in the data file, and makes it if none is found.
func (h *Host) OpenRoom(owner server.Owner) (keys room.Keys, found bool, err error) {
	keys, found, err = h.rooms.FindRoom(h.URL, owner)
	if err == nil && !found {
		keys, err = h.rooms.CreateRoomFor(h.URL, owner)
	}
	if errors.Is(err, server.ErrPaused) {
		err = <-h.failed // which has the cause
	}
	return keys, found, err
}

// Seated notes an Agent that stops with this process, and the flags that bring
// it back, if any do.
func (h *Host) Seated(agentID, flags string) {
	if h.data != nil {
		h.data.site.AgentID, h.data.site.AgentFlags = agentID, flags
		_ = h.data.SetSite(h.data.site) // Failed gives the error
	}
}

// Dismiss tells the Room that the Agent last passed to Seated has stopped, so
// that nobody writes to it or decides a card that it no longer waits for.
func (h *Host) Dismiss(roomID string) {
	if h.data != nil {
		_ = h.rooms.Dismiss(roomID, h.data.site.AgentID, h.data.site.AgentFlags != "") // Failed gives the error
	}
}
