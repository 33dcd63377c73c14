package host

import (
	"context"
	"errors"
	"sync"

	"free4chat-agent/room"
	"free4chat-agent/room/server"
	"free4chat-agent/room/server/store"
)

// data is the file of --data.
type data struct {
	*store.Store
	site     store.Site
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

// serve gives rooms the stored Rooms, and notes the port of their links.
func (d *data) serve(rooms *server.Server, port int) error {
	if err := rooms.Keep(d.Store); err != nil {
		return err
	}
	d.site.Port = port
	return d.SetSite(d.site)
}

func (d *data) close() {
	d.Close()
	d.stop()
	d.watching.Wait()
}

// OpenRoom returns owner's Room in the data file, and makes it if there is
// none. The Agent last passed to Seated loses its seat. lost reports that the
// Room is new although an Agent was seated before, in one that is not found.
func (h *Host) OpenRoom(owner server.Owner) (keys room.Keys, lost bool, err error) {
	keys, found, err := h.rooms.FindRoom(h.URL, owner)
	switch {
	case err != nil:
	case found:
		err = h.rooms.Dismiss(keys.RoomID, h.data.site.AgentID)
	default:
		keys, err = h.rooms.CreateRoomFor(h.URL, owner)
	}
	if errors.Is(err, server.ErrPaused) {
		err = <-h.failed // which has the cause
	}
	return keys, !found && h.data.site.AgentID != "", err
}

// Seated notes an Agent that ends with this process, so that after a crash the
// next OpenRoom does not leave its cards open with nobody waiting for them.
func (h *Host) Seated(agentID string) {
	if h.data != nil {
		h.data.site.AgentID = agentID
		_ = h.data.SetSite(h.data.site) // Failed gives the error
	}
}
