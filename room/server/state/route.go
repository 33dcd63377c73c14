package state

import "free4chat-agent/room"

// routes returns the ways in which a Human may call an Agent's capabilities. A
// lane joins the two exactly while there is one, so whatever changes the
// answer must be followed by rosterChanged.
func (r *Room) routes(_, _ *seat) []room.CapabilityRoute { return nil }
