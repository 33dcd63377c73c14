package state

import "free4chat-agent/room"

// setHost records an Agent's host. In a Room with no owner the last writer
// speaks for all of the host's Agents; in an owned one each speaks for itself.
func (s *seat) setHost(host *room.RuntimeHost) {
	shown := *host // with no more than a hosted Room's one capability
	s.offers, shown.Capabilities = host.Capabilities, host.Capabilities[:min(1, len(host.Capabilities))]
	if s.RuntimeHostID != host.ID {
		s.r.hostCount++
		s.RuntimeHostID, s.hostClaim = host.ID, s.r.hostCount
		s.peer.Silence()
	}
	for _, other := range s.r.seats {
		if other == s || (other.RuntimeHostID == host.ID && !s.r.Owned()) {
			other.host = &shown
		}
	}
}

// senior returns the Agent that named a host first, or nil. Any other may have
// copied the id from it.
func (all seats) senior(hostID string) (first *seat) {
	for _, s := range all {
		if s.host != nil && s.host.ID == hostID && s.standing != removed && (first == nil || s.hostClaim < first.hostClaim) {
			first = s
		}
	}
	return first
}

func (all seats) hosts() map[string]room.RuntimeHost {
	hosts := map[string]room.RuntimeHost{}
	for _, s := range all {
		if s.Connected && s.host != nil {
			hosts[s.host.ID] = *all.senior(s.host.ID).host
		}
	}
	return hosts
}
