package resident

import (
	"context"
	"reflect"

	"free4chat-agent/acp"
	"free4chat-agent/room"
	"free4chat-agent/runtime/calls"
	"free4chat-agent/runtime/cards"
	"free4chat-agent/runtime/store"
)

// host is this machine as the Room knows it, and the calls to what it offers.
type host struct {
	*core
	calls      *calls.Switchboard
	announced  room.RuntimeHost
	announcing bool
}

// describe returns this machine as it is now.
func (h *host) describe(roomID string) room.RuntimeHost {
	return room.RuntimeHost{ID: HostID(h.config.HostSeed, roomID), Speech: h.config.Media.Speech(), Capabilities: h.offered()}
}

// announce tells the Room of the host, unless it knows. After a failure the
// next batch brings another try.
func (h *host) announce() {
	host := h.describe(h.welcome.RoomID)
	if h.announcing || h.ending != notEnding || reflect.DeepEqual(host, h.announced) {
		return
	}
	h.announcing = true
	h.link.Amend(func(args *room.JoinArgs) { args.RuntimeHost = &host })
	h.online.Go(func() {
		err := h.link.Seat().UpdateHost(h.online.ctx, host)
		h.later(func() {
			if h.announcing, h.announced = false, host; err != nil {
				h.announced = room.RuntimeHost{}
				h.log.Warn().Err(err).Msg("host_not_announced")
				return
			}
			h.announce()
		})
	})
}

// Adapters is what a resident needs of an *adapter.Set.
type Adapters interface {
	calls.Adapters
	Exposed(name, instanceID string, single bool) []room.Descriptor
}

// offered returns the local capabilities that the Room may call. Until it has
// said that it takes several, that is at most one.
func (h *host) offered() []room.Descriptor {
	if h.config.Adapters == nil {
		return nil
	}
	return h.config.Adapters.Exposed(h.config.Name, h.config.InstanceID, h.link == nil || !h.link.Seat().Room().RelaysCalls())
}

func (h *host) newSwitchboard() *calls.Switchboard {
	return calls.New(calls.Config{
		Adapters: h.config.Adapters, Offered: h.offered, Secrets: h.secrets, Log: h.log,
		Ask: func(ctx context.Context, taskID string, card acp.PermissionRequest) acp.Decision {
			return h.cards.In(cards.Conversation{TaskID: taskID, Project: h.config.Harness.Dir, Again: "Use the App"}).Permission(ctx, card)
		},
		Record: func(by room.Author, call room.Call) error {
			d := store.Invocation(call.CapabilityID, call.Action, call.Args)
			d.InstanceID, d.RoomID, d.TaskID, d.RequestID = h.config.InstanceID, h.welcome.RoomID, call.TaskRequestID, call.RequestID
			d.What, d.Who, d.WhoID = h.secrets.String(d.What), by.Name, by.ID
			return h.config.Store.Record(d)
		},
	})
}

// followRoutes takes a batch's word on who may call. None means nobody.
func (h *host) followRoutes(transport *room.ParticipantTransport) {
	seat := h.link.Seat()
	view := calls.View{Seat: seat, Self: seat.Participant.ID, Roster: h.roster, Explains: seat.Room().RelaysCalls()}
	if transport != nil {
		view.Transport = *transport
	}
	h.calls.Update(view)
}

// dropRoutes ends all calling until the next batch.
func (h *host) dropRoutes() { h.calls.Update(calls.View{}) }

// relay serves a call that came on the stream, and answers on that connection.
func (h *host) relay(call *room.RelayedCall) {
	conn, err := h.link.Ready(h.online.ctx)
	if err != nil || !conn.Room().RelaysCalls() {
		return
	}
	h.calls.Relay(conn.Context(), call, func(message []byte) {
		// A failure ends the stream, and the App hears of that.
		_ = conn.Do(h.online.ctx, func(ctx context.Context) error { return conn.AnswerCall(ctx, call.ID, message) })
	})
}
