package media

import (
	"context"
	"errors"
	"sync"
	"time"

	"github.com/pion/webrtc/v4"
	"github.com/pion/webrtc/v4/pkg/media"
	"golang.org/x/sync/errgroup"

	"free4chat-agent/room"
	"free4chat-agent/runtime/media/peer"
	"free4chat-agent/runtime/speech"
)

const (
	// A reply that is not begun within staleAfter, for want of a connection,
	// would come out of nowhere.
	staleAfter = 30 * time.Second
	// No sentence is begun past wrapUpAfter, so that a reply seldom meets the
	// end of its time on the floor.
	wrapUpAfter = 90 * time.Second
	floorTime   = 120 * time.Second

	askEvery         = 250 * time.Millisecond
	audiencePatience = 10 * time.Second

	cannotSpeak = "I could not say my reply aloud. My operator can see why with `free4chat-agent status`."
)

var errTrackInactive = errors.New("the media server does not receive the Agent's voice")

// reply is a text to be spoken, unless its context ends first.
type reply struct {
	ctx      context.Context
	markdown string
	made     time.Time
}

// Say speaks a reply if the Agent has a voice, in place of any before it.
func (s *Session) Say(markdown string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.hush(); granted(s.state, s.config.HostID).voice == 0 {
		return
	}
	r := &reply{markdown: markdown, made: time.Now()}
	r.ctx, s.hush = context.WithCancel(context.Background())
	select {
	case <-s.replies:
	default:
	}
	s.replies <- r // there is room, since all senders hold the lock
}

// Hush stops the Agent's speech, and drops what it has yet to say.
func (s *Session) Hush() {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.hush()
}

// speak publishes the Agent's voice on one connection, and says its replies.
func (s *Session) speak(ctx context.Context, c *call) error {
	track, err := webrtc.NewTrackLocalStaticSample(peer.Opus, room.AgentVoiceTrack, "free4chat-agent")
	if err != nil {
		return err
	}
	if err := c.Publish(ctx, room.PurposeVoice, track); err != nil {
		return err
	}
	return newVoice(s, c.trackState).run(ctx, func(packet []byte) error {
		return track.WriteSample(media.Sample{Data: packet, Duration: frameTime})
	})
}

// trackState also announces the track to the browsers, once it is active.
func (c *call) trackState(ctx context.Context) (room.TrackState, error) {
	reply, err := c.Call(ctx, room.SFUTrackActive, room.SFURequest{TrackName: room.AgentVoiceTrack})
	if err != nil || reply.TrackState == nil {
		return room.TrackState{}, err
	}
	return *reply.TrackState, nil
}

// voice says replies on one published track.
type voice struct {
	session   *Session
	mouth     mouth
	ask       func(context.Context) (room.TrackState, error)
	apologize func()
}

func newVoice(s *Session, ask func(context.Context) (room.TrackState, error)) *voice {
	return &voice{session: s, ask: ask, apologize: sync.OnceFunc(func() { s.config.Notify(cannotSpeak) })}
}

func (v *voice) run(ctx context.Context, send func(packet []byte) error) error {
	group, ctx := errgroup.WithContext(ctx)
	group.Go(func() error { return v.mouth.run(ctx, send) })
	group.Go(func() error {
		// Announced now, the track has its listeners before the first reply.
		_, err := v.await(ctx, false)
		for err == nil {
			select {
			case r := <-v.session.replies:
				err = v.say(ctx, r)
			case <-ctx.Done():
				return nil
			}
		}
		return err
	})
	return group.Wait()
}

// await waits a while for the track to be active and, if asked, heard by a
// browser, and reports whether it is. An error calls for a new connection.
func (v *voice) await(ctx context.Context, audience bool) (ready bool, err error) {
	for deadline := time.Now().Add(audiencePatience); ; {
		state, err := v.ask(ctx)
		switch late := time.Now().After(deadline); {
		case state.Active && (state.DownstreamReady || !audience):
			return true, nil
		case late && state.Active:
			return false, nil
		case late:
			return false, errors.Join(errTrackInactive, err)
		case !sleep(ctx, askEvery):
			return false, nil
		}
	}
}

// say speaks one reply. An error calls for a new connection.
func (v *voice) say(ctx context.Context, r *reply) error {
	sentences := speech.Sentences(r.markdown)
	if len(sentences) == 0 || r.ctx.Err() != nil || time.Since(r.made) > staleAfter {
		return nil
	}
	ctx, cancel := either(r.ctx, ctx)
	defer cancel()
	floor := v.session.stage.floor
	select {
	case floor <- struct{}{}:
		defer func() { <-floor }()
	case <-ctx.Done():
		return nil
	}

	var synthesis sync.WaitGroup
	defer synthesis.Wait()
	ctx, stop := context.WithTimeout(ctx, floorTime)
	defer stop()
	p := newPlayback(ctx)
	synthesis.Go(func() {
		defer p.end()
		err := v.synthesize(p, sentences)
		if v.session.report(ctx, synthesizing, err); err != nil && ctx.Err() == nil {
			v.apologize()
		}
	})
	ready, err := v.await(ctx, true)
	if ready {
		v.mouth.play(p)
	} else if ctx.Err() == nil {
		v.session.config.Log.Info().Msg("voice_downstream_not_ready")
	}
	return err
}

func (v *voice) synthesize(p *playback, sentences []string) error {
	synthesizer := v.session.host.current().Synthesizer
	if synthesizer == nil {
		return errors.New("no voice is set up")
	}
	for _, sentence := range sentences {
		if p.length > wrapUpAfter {
			return synthesizer.Synthesize(p.ctx, speech.RestIsWritten, p.write)
		}
		if err := synthesizer.Synthesize(p.ctx, sentence, p.write); err != nil {
			return err
		}
	}
	return nil
}
