package sfu

import (
	"fmt"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/pion/sdp/v3"
	"github.com/pion/webrtc/v4"
)

const (
	connectTimeout = time.Minute
	gatherTimeout  = 5 * time.Second
	// maxMediaLines bounds a session's description, in which closed tracks
	// keep their line. A peer that reaches it starts a new session.
	maxMediaLines = 256
)

// Session is one peer's connection. It is safe for concurrent use, and ends by
// itself if the peer never connects or falls silent.
type Session struct {
	sfu     *SFU
	pc      *webrtc.PeerConnection
	done    chan struct{}
	closing sync.Once

	negotiating sync.Mutex // held through each exchange of descriptions

	mu            sync.Mutex // guards the fields below, and is never held with another session's
	closed        bool
	published     map[string]*track        // by mid
	subscriptions map[string]*subscription // by mid
	channels      map[uint16]*channel
	lastChannelID uint16
}

// NewSession returns a session that waits for its first offer.
func (s *SFU) NewSession() (*Session, error) {
	pc, err := s.api.NewPeerConnection(webrtc.Configuration{})
	if err != nil {
		return nil, err
	}
	session := &Session{
		sfu: s, pc: pc, done: make(chan struct{}),
		published:     map[string]*track{},
		subscriptions: map[string]*subscription{},
		channels:      map[uint16]*channel{},
		lastChannelID: firstChannelID - 1,
	}
	if err := s.admit(session); err != nil {
		pc.Close()
		return nil, err
	}
	unused := time.AfterFunc(connectTimeout, session.Close)
	pc.OnTrack(session.receive)
	pc.OnConnectionStateChange(func(state webrtc.PeerConnectionState) {
		switch state {
		case webrtc.PeerConnectionStateConnected:
			unused.Stop()
		case webrtc.PeerConnectionStateFailed, webrtc.PeerConnectionStateClosed:
			unused.Stop()
			session.Close()
		default:
		}
	})
	return session, nil
}

// Done is closed once the session has ended.
func (s *Session) Done() <-chan struct{} { return s.done }

// Close ends the session with its tracks, subscriptions and channels. Nothing
// is forwarded once it returns, but it does not wait for the connection to
// close, as Done does. It is safe to call twice.
func (s *Session) Close() {
	s.closing.Do(func() {
		s.mu.Lock()
		published, subscriptions, channels := s.published, s.subscriptions, s.channels
		s.closed, s.published, s.subscriptions, s.channels = true, nil, nil, nil
		s.mu.Unlock()
		for _, t := range published {
			t.close()
		}
		for _, sub := range subscriptions {
			sub.track.remove(sub)
		}
		for _, c := range channels {
			c.close()
		}
		s.sfu.forget(s)
		go func() {
			defer s.sfu.ending.Done()
			s.pc.Close()
			close(s.done)
		}()
	})
}

// Answer applies an offer that publishes nothing new: the first, or one that
// follows CloseTracks. Media on a line that Publish did not name goes nowhere.
func (s *Session) Answer(offer string) (answer string, err error) {
	s.negotiating.Lock()
	defer s.negotiating.Unlock()
	return s.answer(offer)
}

func (s *Session) answer(offer string) (string, error) {
	if strings.Count(offer, "\nm=") > maxMediaLines {
		return "", ErrCapacity
	}
	if err := s.apply(webrtc.SDPTypeOffer, offer); err != nil {
		return "", s.misfit("apply the offer")
	}
	answer, err := s.pc.CreateAnswer(nil)
	if err != nil {
		return "", s.misfit("answer the offer")
	}
	return s.describe(answer)
}

// Accept applies the answer to the offer that Subscribe gave.
func (s *Session) Accept(answer string) error {
	s.negotiating.Lock()
	defer s.negotiating.Unlock()
	if err := s.apply(webrtc.SDPTypeAnswer, answer); err != nil {
		return s.misfit("apply the answer")
	}
	return nil
}

// apply adopts the peer's description without its candidates. pion would dial
// a TCP one, wherever it points.
func (s *Session) apply(kind webrtc.SDPType, text string) error {
	var description sdp.SessionDescription
	if err := description.UnmarshalString(text); err != nil {
		return err
	}
	for _, line := range description.MediaDescriptions {
		line.Attributes = slices.DeleteFunc(line.Attributes, sdp.Attribute.IsICECandidate)
	}
	stripped, err := description.Marshal()
	if err != nil {
		return err
	}
	return s.pc.SetRemoteDescription(webrtc.SessionDescription{Type: kind, SDP: string(stripped)})
}

// describe adopts our side's description, and returns it with every candidate.
func (s *Session) describe(local webrtc.SessionDescription) (string, error) {
	gathered := webrtc.GatheringCompletePromise(s.pc)
	if err := s.pc.SetLocalDescription(local); err != nil {
		return "", s.misfit("adopt the " + local.Type.String())
	}
	select {
	case <-gathered:
		return s.pc.LocalDescription().SDP, nil
	case <-s.done:
	case <-time.After(gatherTimeout):
	}
	return "", s.misfit("gather candidates")
}

// misfit names the step that failed. pion's own error is dropped, since it may
// quote the description.
func (s *Session) misfit(step string) error {
	if s.pc.ConnectionState() == webrtc.PeerConnectionStateClosed {
		return ErrClosed
	}
	return fmt.Errorf("%w: could not %s", ErrNegotiation, step)
}
