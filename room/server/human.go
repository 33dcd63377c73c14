package server

import (
	"cmp"
	"context"
	"net/http"
	"slices"
	"sync"

	"free4chat-agent/room"
	"free4chat-agent/room/server/state"
)

const cookieName = "free4chat"

// Human is a person in a Room. It holds no right of its own: every method
// checks the token again, so a removal or a new role takes effect at once.
type Human struct {
	hub    *hub
	token  string
	origin string // of their links
}

// Authenticate returns the person behind a request, and checks its Origin. A
// browser sends its cookie only to paths under room.APIPath.
func (s *Server) Authenticate(r *http.Request, roomID string) (*Human, error) {
	token, err := s.credential(r)
	if err != nil {
		return nil, err
	}
	h := &Human{token: token, origin: s.Origin(r)}
	if h.hub, err = s.hub(roomID); err != nil {
		return nil, err
	}
	if err := h.do(func(state.Human) error { return nil }); err != nil {
		return nil, err
	}
	return h, nil
}

func (h *Human) do(f func(state.Human) error) error {
	return h.hub.do(func(r *state.Room) error {
		human, err := r.Human(h.token)
		if err != nil {
			return err
		}
		return f(human)
	})
}

// send is do for something that counts against the person's rate limit.
func (h *Human) send(f func(state.Human) error) error {
	return h.do(func(human state.Human) error {
		if !h.hub.server.allow(frames, human.ID) {
			return room.Refuse("message_rate_limited", "You are sending too fast. Wait a few seconds.")
		}
		return f(human)
	})
}

func (h *Human) complete(link *room.InviteLink) {
	link.URL = room.Link{Origin: h.origin, RoomID: h.hub.id, Key: link.Key}.String()
}

// State returns the Room as the person sees it. Its cost depends on the events
// that q selects, not on how many the Room keeps.
func (h *Human) State(q room.Query) (view room.State, err error) {
	err = h.do(func(human state.Human) error {
		view = human.State(q)
		return nil
	})
	for i := range view.Invites {
		h.complete(&view.Invites[i])
	}
	return view, err
}

// Ownership returns what only an owner is shown.
func (h *Human) Ownership() (o state.Ownership, err error) {
	err = h.do(func(human state.Human) error {
		o = human.Ownership()
		return nil
	})
	return o, err
}

// Events returns the Events and HasMore of a State, without the rest.
func (h *Human) Events(q room.Query) (events []room.Event, more bool, err error) {
	err = h.do(func(human state.Human) error {
		events, more = human.Events(q)
		return nil
	})
	return events, more, err
}

// Drafts is state.Room.Drafts, for a page that is kept current. It is cheap enough
// for each word, and so does not check the person: whatever ends their right to
// read also changes the layout.
func (h *Human) Drafts(scope string, agentIDs []string) (texts []string, layout int64, err error) {
	h.hub.mu.Lock()
	defer h.hub.mu.Unlock()
	if h.hub.ended != nil {
		return nil, 0, h.hub.ended
	}
	texts, layout = h.hub.room.Drafts(scope, agentIDs)
	return texts, layout, nil
}

// Apply does what a frame asks. A session list or start waits for the Agent,
// for up to 20 seconds.
func (h *Human) Apply(ctx context.Context, frame state.Frame) (room.FrameResult, error) {
	s := h.hub.server
	if slices.Contains([]string{room.FrameChat, room.FrameCollabRequest, room.FrameAction, room.FrameHandOver, room.FrameComment, room.FrameOpinion}, frame.Type) {
		if err := s.checkBytes(); err != nil {
			return room.FrameResult{}, err
		}
	}
	var call *state.Call
	var outcome state.Call // a copy, to read without the lock
	err := h.send(func(human state.Human) error {
		call = human.Apply(frame)
		outcome = *call
		return nil
	})
	if err == nil && !outcome.Done {
		err = s.hold(ctx, h.hub.id, func() (bool, error) {
			err := h.hub.do(func(*state.Room) error {
				outcome = *call
				return nil
			})
			return outcome.Done, err
		})
	}
	if err == nil && !outcome.Done {
		err = ctx.Err()
	}
	if err = cmp.Or(err, outcome.Err); err != nil {
		return room.FrameResult{}, err
	}
	if link := outcome.Result.Invite; link != nil {
		h.complete(link)
	}
	return outcome.Result, nil
}

// Upload posts a file.
func (h *Human) Upload(u room.Upload) (attachment room.Attachment, err error) {
	if err := h.hub.server.checkBytes(); err != nil {
		return attachment, err
	}
	err = h.send(func(human state.Human) error {
		attachment, err = human.Attach(u)
		return err
	})
	return attachment, err
}

// Attachment returns a file. Its bytes must not be written to.
func (h *Human) Attachment(id string) (attachment room.Attachment, data []byte, err error) {
	err = h.do(func(human state.Human) error {
		attachment, data, err = human.ReadFile(id)
		return err
	})
	return attachment, data, err
}

// Watch keeps a person present, and calls changed, which must not block, after
// any change to their Room. The caller must call stop, at least once, and
// Server.Close waits for that: it counts as a change, after which State fails.
func (h *Human) Watch(changed func()) (stop func(), err error) { return h.watch(true, changed) }

func (h *Human) watch(page bool, changed func()) (stop func(), err error) {
	release, err := h.hub.server.takeSocket()
	if err != nil {
		return nil, err
	}
	var changes *reader
	var socket state.Socket
	if err := h.do(func(human state.Human) error {
		if socket, err = human.Open(page); err == nil {
			changes = h.hub.subscribe(reader{signal: changed})
		}
		return err
	}); err != nil {
		release()
		return nil, err
	}
	return sync.OnceFunc(func() {
		h.hub.unsubscribe(changes, socket.Close)
		release()
	}), nil
}
