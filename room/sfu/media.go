package sfu

import (
	"fmt"
	"slices"

	"github.com/pion/sdp/v3"
	"github.com/pion/webrtc/v4"
)

// Publication names the track on one line of a peer's offer.
type Publication struct {
	Mid  string
	Name string
	Kind Kind
}

// Source is a published track.
type Source struct {
	Session *Session
	Name    string
}

// Publish applies an offer, and lets others subscribe to the tracks named.
// Each must be on a line of the kind that it claims.
func (s *Session) Publish(offer string, publications ...Publication) (answer string, err error) {
	s.negotiating.Lock()
	defer s.negotiating.Unlock()
	var description sdp.SessionDescription
	if description.UnmarshalString(offer) != nil {
		return "", s.misfit("read the offer")
	}
	var mids []string
	for _, p := range publications {
		if err = s.register(p, &description); err != nil {
			break
		}
		mids = append(mids, p.Mid)
	}
	if err == nil {
		answer, err = s.answer(offer)
	}
	if err != nil {
		s.CloseTracks(mids...)
	}
	return answer, err
}

func (s *Session) register(p Publication, offer *sdp.SessionDescription) error {
	offered := slices.ContainsFunc(offer.MediaDescriptions, func(line *sdp.MediaDescription) bool {
		mid, _ := line.Attribute(sdp.AttrKeyMID)
		return mid == p.Mid && Kind(line.MediaName.Media) == p.Kind
	})
	s.mu.Lock()
	defer s.mu.Unlock()
	switch {
	case s.closed:
		return ErrClosed
	case !offered || (p.Kind != Audio && p.Kind != Video):
		return fmt.Errorf("%w: the offer has no line of that mid and kind", ErrNegotiation)
	case s.published[p.Mid] != nil || s.subscriptions[p.Mid] != nil || s.named(p.Name) != nil:
		return fmt.Errorf("%w: that mid or name is in use", ErrNegotiation)
	}
	s.published[p.Mid] = &track{Publication: p, publisher: s.pc}
	return nil
}

// named needs s.mu.
func (s *Session) named(name string) *track {
	for _, t := range s.published {
		if t.Name == name {
			return t
		}
	}
	return nil
}

func (s *Session) find(name string) *track {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.named(name)
}

// Published reports whether the session publishes a track, and whether any of
// its packets has arrived.
func (s *Session) Published(name string) (found, active bool) {
	t := s.find(name)
	return t != nil, t != nil && t.active.Load()
}

// receive runs on a goroutine of its own, from a track's first packet.
func (s *Session) receive(in *webrtc.TrackRemote, receiver *webrtc.RTPReceiver) {
	s.mu.Lock()
	t := s.published[receiver.RTPTransceiver().Mid()]
	s.mu.Unlock()
	if t == nil || Kind(in.Kind().String()) != t.Kind {
		return
	}
	go func() { // reading the publisher's reports lets ours be made
		for buffer := make([]byte, maxPacketBytes); ; {
			if _, _, err := receiver.Read(buffer); err != nil {
				return
			}
		}
	}()
	t.forward(in)
}

// Subscribe adds the sources to the session, and returns the offer to be
// answered through Accept, with the mid of each source.
func (s *Session) Subscribe(sources ...Source) (offer string, mids []string, err error) {
	s.negotiating.Lock()
	defer s.negotiating.Unlock()
	if s.pc.SignalingState() != webrtc.SignalingStateStable || s.pc.RemoteDescription() == nil {
		return "", nil, s.misfit("make an offer before the last exchange is complete")
	}
	if len(s.pc.GetTransceivers())+len(sources) > maxMediaLines {
		return "", nil, ErrCapacity
	}
	subscriptions := make([]*subscription, len(sources))
	for i, source := range sources {
		t := source.Session.find(source.Name)
		if t == nil {
			return "", nil, ErrNotFound
		}
		subscriptions[i] = &subscription{track: t}
	}
	if offer, err = s.offer(subscriptions); err != nil {
		s.Close() // it has lines that its peer will never hear of
		return "", nil, err
	}

	s.mu.Lock()
	defer s.mu.Unlock()
	if s.closed {
		return "", nil, ErrClosed
	}
	for _, sub := range subscriptions {
		mid := sub.transceiver.Mid()
		s.subscriptions[mid], mids = sub, append(mids, mid)
		sub.track.add(sub)
		go sub.relayFeedback(sub.transceiver.Sender())
	}
	return offer, mids, nil
}

func (s *Session) offer(subscriptions []*subscription) (string, error) {
	sendOnly := webrtc.RTPTransceiverInit{Direction: webrtc.RTPTransceiverDirectionSendonly}
	for _, sub := range subscriptions {
		// The ids are ours: a peer's name for its track must not reach a description.
		id := fmt.Sprint("track-", len(s.pc.GetTransceivers()))
		var err error
		if sub.out, err = webrtc.NewTrackLocalStaticRTP(sub.track.Kind.codec(), id, id); err == nil {
			sub.transceiver, err = s.pc.AddTransceiverFromTrack(sub.out, sendOnly)
		}
		if err != nil {
			return "", s.misfit("add a track")
		}
	}
	offer, err := s.pc.CreateOffer(nil)
	if err != nil {
		return "", s.misfit("make an offer")
	}
	return s.describe(offer)
}

// CloseTracks ends publications and subscriptions, with no need for the peer's
// consent. Once it returns, no further packet of theirs is forwarded. Unknown
// mids are ignored.
func (s *Session) CloseTracks(mids ...string) {
	for _, mid := range mids {
		s.mu.Lock()
		t, sub := s.published[mid], s.subscriptions[mid]
		delete(s.published, mid)
		delete(s.subscriptions, mid)
		s.mu.Unlock()
		if t != nil {
			t.close()
		}
		if sub != nil {
			sub.track.remove(sub)
			_ = sub.transceiver.Stop() // only tidies the next offer
		}
	}
}
