package resident

import (
	"reflect"

	"free4chat-agent/room"
)

// host describes this machine as it is now.
func (r *Resident) host(roomID string) room.RuntimeHost {
	return room.RuntimeHost{ID: HostID(r.config.HostSeed, roomID), Speech: r.config.Media.Speech(), Capabilities: r.offered()}
}

// HostChanged has the resident tell its Room what this machine now offers.
func (r *Resident) HostChanged() { r.later(r.announceHost) }

// announceHost tells the Room of the host, unless it knows. After a failure the
// next batch brings another try.
func (r *Resident) announceHost() {
	host := r.host(r.welcome.RoomID)
	if r.announcing || r.ending != notEnding || reflect.DeepEqual(host, r.announced) {
		return
	}
	r.announcing = true
	r.link.Amend(func(args *room.JoinArgs) { args.RuntimeHost = &host })
	r.online.Go(func() {
		err := r.link.Seat().UpdateHost(r.online.ctx, host)
		r.later(func() {
			if r.announcing, r.announced = false, host; err != nil {
				r.announced = room.RuntimeHost{}
				r.log.Warn().Err(err).Msg("host_not_announced")
				return
			}
			r.announceHost()
		})
	})
}
