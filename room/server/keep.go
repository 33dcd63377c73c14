package server

import (
	"crypto/rand"

	"free4chat-agent/room"
	"free4chat-agent/room/server/state"
	"free4chat-agent/room/server/store"
)

// ErrPaused is the refusal of a server with a store that is closing, or that
// can no longer write. What it refused may still have been stored, so a retry
// needs the same client key.
var ErrPaused = room.CodeServerClosing.Because("The Room server is stopping. This Room is kept, and comes back with it.")

// Keep serves the Rooms of a store, and keeps every Room there from now on.
// Call it at most once, before serving. Close the Server before the store, and
// also as soon as the store has failed.
func (s *Server) Keep(data *store.Store) error {
	hubs := map[string]*hub{}
	if err := data.Load(func(roomID string, records []state.Record) error {
		r, err := state.Restore(roomID, records, s.rules, rand.Reader, s.config.Now())
		hubs[roomID] = s.newHub(roomID, r)
		return err
	}); err != nil {
		return err
	}
	s.store, s.hubs = data, hubs
	s.Tick() // starts their timers
	return nil
}

func (s *Server) whyClosing() error {
	if s.store != nil {
		return ErrPaused
	}
	return errClosing
}

// save queues what has changed in the Room. The caller holds h.mu, which puts
// the Room's changes in order.
func (h *hub) save() {
	if h.server.store == nil {
		return
	}
	if changes := h.room.TakeChanges(); len(changes) > 0 {
		h.commit = h.server.store.Save(h.id, changes)
	}
}

// unsave queues the removal of the Room, before its id can be taken again.
func (h *hub) unsave() {
	if h.server.store != nil {
		h.commit = h.server.store.Drop(h.id)
	}
}

// Owner gives the owner's key of the Room with an id: always the same 32 bytes
// of text, and never those of another Owner.
type Owner func(roomID string) (key string)

// FindRoom returns the Room that CreateRoomFor made for owner, if the server
// still has it, with its oldest lasting invite for collaborators. If all of
// those were revoked, it makes another.
func (s *Server) FindRoom(origin string, owner Owner) (keys room.Keys, found bool, err error) {
	for _, h := range s.allHubs() {
		keys = room.Keys{RoomID: h.id, OwnerKey: owner(h.id)}
		err = h.do(func(r *state.Room) error {
			if found = r.OwnedBy(keys.OwnerKey); !found {
				return nil
			}
			r.Hold()
			link, err := r.FindInvite(keys.OwnerKey, room.Terms{Role: room.Collaborator})
			keys.InviteKey = link.Key
			return err
		})
		if found {
			return withLinks(origin, keys), true, err
		}
	}
	return room.Keys{}, false, nil
}

// CreateRoomFor is CreateRoom for someone who must come by the owner's key
// again without its being stored. Neither this Room nor one that FindRoom gave
// ends for being empty.
func (s *Server) CreateRoomFor(origin string, owner Owner) (room.Keys, error) {
	keys := room.Keys{RoomID: newRoomID()}
	r := s.newRoom(keys.RoomID)
	keys.OwnerKey = owner(keys.RoomID)
	keys.InviteKey = r.OwnWith(keys.OwnerKey)
	r.Hold()
	return withLinks(origin, keys), s.add(keys.RoomID, r)
}

// Dismiss tells the Room of an Agent that has stopped without leaving. Its
// cards expire, and its Tasks show as interrupted. One that may return is away.
func (s *Server) Dismiss(roomID, agentID string, mayReturn bool) error {
	return s.in(roomID, func(r *state.Room) error {
		r.Dismiss(agentID, mayReturn)
		return nil
	})
}

// Work returns a Room's Tasks, oldest first, and what an Agent is doing in Room chat.
func (s *Server) Work(roomID, agentID string) (tasks []room.Task, chat room.Activity, err error) {
	err = s.in(roomID, func(r *state.Room) error {
		tasks, chat = r.Tasks(), r.ChatActivity(agentID)
		return nil
	})
	return tasks, chat, err
}
