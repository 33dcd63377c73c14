package server

import (
	"context"
	"errors"
	"time"

	"free4chat-agent/room"
	"free4chat-agent/room/server/state"
)

// object is the result of a tool that has no type of its own.
type object = map[string]any

// entryBudget returns the budget of a tool that takes no handle.
func (c *call) entryBudget(hosted budget) budget {
	if c.rules.PerAddress {
		return hosted
	}
	return entries
}

func cleanRoomID(id *string) error {
	return room.Trim(id, 1, room.MaxRoomID, room.CodeInvalidRequest, "roomId")
}

func roomInfo(c *call) (any, error) {
	args, err := decodeAs[room.JoinArgs](c.args)
	if err == nil {
		err = cleanRoomID(&args.RoomID)
	}
	if err != nil {
		return nil, err
	}
	info := state.NoInfo(c.rules)
	err = c.admit(c.request, c.entryBudget(hostedInfo), func() error {
		return c.in(args.RoomID, func(r *state.Room) error {
			info, err = r.Info(args.InviteKey)
			return err
		})
	})
	if errors.Is(err, room.CodeRoomExpired) {
		err = nil
	}
	return info, err
}

type joined struct {
	room.Joined
	Handle string `json:"participantHandle"`
}

// enter decodes the arguments of a join, lets prepare find or make the Room,
// and seats the Agent.
func (c *call) enter(prepare func(*room.JoinArgs) error) (result joined, err error) {
	args, err := decodeAs[room.JoinArgs](c.args)
	if err == nil {
		err = args.Clean(c.rules.Extensions)
	}
	if err != nil {
		return result, err
	}
	err = c.admit(c.request, c.entryBudget(hostedJoins), func() error {
		if err := prepare(&args); err != nil {
			return err
		}
		return c.in(args.RoomID, func(r *state.Room) error {
			seat, token, err := r.Join(args)
			result = joined{seat, handle{args.RoomID, seat.Participant.ID, token}.encode()}
			return err
		})
	})
	return result, err
}

func joinRoom(c *call) (any, error) {
	return c.enter(func(args *room.JoinArgs) error {
		if err := cleanRoomID(&args.RoomID); err != nil {
			return err
		}
		if exists, _ := c.Lookup(args.RoomID); exists || args.ResumeOnly {
			return nil
		}
		err := c.mayCreate(args.InviteKey)
		// Whoever brings an invite expects an owned Room. Making one with no
		// owner would let anyone who knows the id approve for this Agent.
		if args.InviteKey != "" && c.rules.Offers(room.ExtRoles) && (err != nil || !c.NeedsCreateKey()) {
			return errNoRoom
		}
		if err != nil {
			return err
		}
		return c.add(args.RoomID, c.newRoom(args.RoomID))
	})
}

func createRoom(c *call) (any, error) {
	var keys room.Keys
	result, err := c.enter(func(args *room.JoinArgs) (err error) {
		if err = c.mayCreate(args.InviteKey); err == nil {
			keys, err = c.create(c.Origin(c.request), args.Owned)
		}
		args.RoomID, args.InviteKey, args.RuntimeHost = keys.RoomID, keys.OwnerKey, nil
		return err
	})
	result.Invite = &room.Invite{Kind: "free4chat.room-invite", Version: 1, RoomID: keys.RoomID, RoomURL: keys.RoomURL}
	if result.Owned {
		result.Keys = &keys
	}
	return result, err
}

func leaveRoom(_ *call, a state.Agent, _ struct{}) (any, error) {
	a.Leave()
	return done{OK: true}, nil
}

const maxWaitSeconds = 25

type polled struct {
	room.Batch
	LongPoll     string `json:"longPoll,omitempty"`
	RetryAfterMs int64  `json:"retryAfterMs,omitempty"`
}

func waitForEvents(c *call) (any, error) {
	args := struct{ Cursor, TimeoutSeconds int64 }{TimeoutSeconds: 20}
	if err := decode(c.args, &args); err != nil {
		return nil, err
	}
	if args.Cursor < 0 || args.TimeoutSeconds < 0 || args.TimeoutSeconds > maxWaitSeconds {
		return nil, room.CodeInvalidRequest.Because("cursor is at least 0, and timeoutSeconds 0 to %d.", maxWaitSeconds)
	}
	result := polled{LongPoll: "immediate"}
	poll := func() (news bool, err error) {
		result.Batch, err = asAgent(c.Server, c.handle, func(a state.Agent) (room.Batch, error) {
			if c.rules.PerAddress && !c.config.NoRateLimits && !a.Poll() {
				return room.Batch{}, room.CodeWaitRateLimited.Because("Poll less often.")
			}
			a.Renew()
			return a.Events(args.Cursor), nil
		})
		return len(result.Events) > 0 || result.Truncated, err
	}
	news, err := poll()
	switch {
	case err != nil || news:
	case !c.rules.HoldsPolls && result.Cursor == args.Cursor:
		result.RetryAfterMs = 15_000
	case c.rules.HoldsPolls && args.TimeoutSeconds > 0:
		result.LongPoll = "held"
		ctx, cancel := context.WithTimeout(c.request.Context(), time.Duration(args.TimeoutSeconds)*time.Second)
		defer cancel()
		err = c.hold(ctx, c.handle.Room, poll)
	}
	return result, err
}

// hold calls ready, at once and after each change of a Room, until it says so
// or ctx ends.
func (s *Server) hold(ctx context.Context, roomID string, ready func() (bool, error)) error {
	release, err := s.takeSocket()
	if err != nil {
		return err
	}
	defer release()
	h, err := s.hub(roomID)
	if err != nil {
		return err
	}
	changed := newBell()
	var changes *reader
	if err := h.do(func(*state.Room) error {
		changes = h.subscribe(reader{signal: changed.ring})
		return nil
	}); err != nil {
		return err
	}
	defer h.unsubscribe(changes, func() {})
	return changed.until(ctx, ready)
}

func updateCapabilities(_ *call, a state.Agent, args struct{ Capabilities []string }) (any, error) {
	capabilities, err := a.SetCapabilities(args.Capabilities)
	return object{"capabilities": capabilities}, err
}

func updateHost(_ *call, a state.Agent, args struct{ RuntimeHost room.RuntimeHost }) (any, error) {
	hosts, err := a.SetHost(args.RuntimeHost)
	return object{"runtimeHost": args.RuntimeHost, "runtimeHosts": hosts}, err
}

func readContext(_ *call, a state.Agent, args room.ContextArgs) (any, error) { return a.Context(args) }

func sendText(_ *call, a state.Agent, args room.TextArgs) (any, error) { return a.SendText(args) }

func collabRequest(_ *call, a state.Agent, args room.CollabArgs) (any, error) {
	return a.Collab(room.Requested, args)
}

func collabResponse(_ *call, a state.Agent, args room.CollabArgs) (any, error) {
	if args.Decision != room.Accepted && args.Decision != room.Declined {
		return nil, room.CodeInvalidRequest.Because("decision must be accepted or declined.")
	}
	return a.Collab(args.Decision, args)
}

func collabResult(_ *call, a state.Agent, args room.CollabArgs) (any, error) {
	if args.Status != room.Completed && args.Status != room.Failed {
		return nil, room.CodeInvalidRequest.Because("status must be completed or failed.")
	}
	return a.Collab(args.Status, args)
}
