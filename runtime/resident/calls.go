package resident

import (
	"context"

	"free4chat-agent/room"
	"free4chat-agent/runtime/calls"
	"free4chat-agent/runtime/store"
)

// Adapters is what a resident needs of an *adapter.Set.
type Adapters interface {
	calls.Adapters
	Exposed(name, instanceID string, single bool) []room.Descriptor
}

// offered returns the local capabilities that the Room may call. Until it has
// said that it takes several, that is at most one.
func (r *Resident) offered() []room.Descriptor {
	if r.config.Adapters == nil {
		return nil
	}
	return r.config.Adapters.Exposed(r.config.Name, r.config.InstanceID, r.link == nil || !r.has(room.ExtAdapters))
}

func (r *Resident) newSwitchboard() *calls.Switchboard {
	return calls.New(calls.Config{
		Adapters: r.config.Adapters, Offered: r.offered, Secrets: r.secrets, Log: r.log,
		Record: func(by room.Author, call room.Call) error {
			d := store.Invocation(call.CapabilityID, call.Action, call.Args)
			d.InstanceID, d.RoomID, d.TaskID, d.RequestID = r.config.InstanceID, r.welcome.RoomID, call.TaskRequestID, call.RequestID
			d.What, d.Who, d.WhoID = r.secrets.String(d.What), by.Name, by.ID
			return r.config.Store.Record(d)
		},
	})
}

// followRoutes takes a batch's word on who may call. None means nobody.
func (r *Resident) followRoutes(transport *room.ParticipantTransport) {
	seat := r.link.Seat()
	view := calls.View{Seat: seat, Self: seat.Participant.ID, Roster: r.roster}
	if transport != nil {
		view.Transport = *transport
	}
	r.calls.Update(view)
}

// dropRoutes ends all calling until the next batch.
func (r *Resident) dropRoutes() { r.calls.Update(calls.View{}) }

// relay serves a call that came on the stream, and answers on that connection.
func (r *Resident) relay(call *room.RelayedCall) {
	conn, err := r.link.Ready(r.online.ctx)
	if err != nil || !conn.Extensions.Has(room.ExtAdapters) {
		return
	}
	r.calls.Relay(conn.Context(), call, func(message []byte) {
		// A failure ends the stream, and the App hears of that.
		_ = conn.Do(r.online.ctx, func(ctx context.Context) error { return conn.AnswerCall(ctx, call.ID, message) })
	})
}
