package media

import (
	"context"
	"errors"
	"sync"
	"time"

	"github.com/pion/rtp"

	"free4chat-agent/room"
	"free4chat-agent/runtime/media/peer"
)

const (
	// A Room does not tell an Agent when a track comes or goes, so it is asked.
	// What a person says before the next poll is not heard.
	pollEvery       = 500 * time.Millisecond
	hostedPollEvery = 5 * time.Second
	// restAfter is how long without a packet ends an utterance.
	restAfter  = 700 * time.Millisecond
	maxPackets = 128 // that wait for one speaker's ear
)

// source is one microphone.
type source struct{ participantID, sessionID, trackName string }

// hear passes what is said to a scribe until ctx is done, including what was
// heard on a connection that fails.
func (s *Session) hear(ctx context.Context, line *line, scribe *scribe) {
	purpose := room.PurposeTranscript
	if scribe.grants.notes != 0 {
		purpose = room.PurposeMeetingNotes
	}
	line.use(ctx, func(ctx context.Context, c *call) error {
		l := listener{session: s, call: c, purpose: purpose, scribe: scribe, sources: map[source]context.CancelFunc{}}
		return l.run(ctx)
	})
}

// listener follows every microphone of a Room, on one connection.
type listener struct {
	session *Session
	call    *call
	purpose room.Purpose
	scribe  *scribe
	sources map[source]context.CancelFunc
	ears    sync.WaitGroup
}

func (l *listener) run(ctx context.Context) error {
	defer l.ears.Wait()
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	pause := pollEvery
	if l.call.Hosted {
		pause = hostedPollEvery
	}
	for {
		err := l.poll(ctx)
		if errors.Is(err, room.CodeUnauthorized) { // the server has ended this session
			return err
		}
		if l.session.report(ctx, subscribing, err); !sleep(ctx, pause) {
			return nil
		}
	}
}

// poll follows the microphones that are new, and lets go of those that are gone.
func (l *listener) poll(ctx context.Context) error {
	reply, err := l.call.Call(ctx, room.SFURoomMedia, room.SFURequest{})
	if err != nil {
		return err
	}
	listed := map[source]bool{}
	for _, p := range reply.Participants {
		for _, track := range p.Tracks {
			src := source{p.ParticipantID, p.SessionID, track.TrackName}
			if listed[src] = true; track.Kind == room.AudioTrack && l.sources[src] == nil {
				err = errors.Join(err, l.follow(ctx, src, p.Name))
			}
		}
	}
	for src, stop := range l.sources {
		if !listed[src] {
			stop()
			delete(l.sources, src)
		}
	}
	return err
}

func (l *listener) follow(ctx context.Context, src source, name string) error {
	ear, err := newEar()
	if err != nil {
		return err
	}
	err = l.call.Subscribe(ctx, l.purpose, room.Track{SessionID: src.sessionID, TrackName: src.trackName}, func(mid string) {
		packets := make(chan *rtp.Packet, maxPackets)
		l.call.route(mid, packets)
		ctx, stop := context.WithCancel(ctx)
		l.sources[src] = stop
		l.ears.Go(func() {
			defer l.call.route(mid, nil)
			var talking int32 // this speaker's part of the session's talkers
			setTalking := func(now int32) { l.session.talkers.Add(now - talking); talking = now }
			attend(ctx, ear, packets,
				func() { setTalking(1); l.session.host.hushAll(l.session.stage) },
				func(pcm []int16) { l.scribe.add(src.participantID, name, pcm); setTalking(0) })
		})
	})
	if errors.Is(err, peer.ErrNoTrack) {
		return nil // the next poll tries again
	}
	return err
}

// attend feeds an ear until ctx is done. It calls began as each utterance
// begins, and said with each that ends, the unfinished last one too.
func attend(ctx context.Context, e *ear, packets <-chan *rtp.Packet, began func(), said func(pcm []int16)) {
	pass := func(utterances [][]int16) {
		for _, pcm := range utterances {
			said(pcm)
		}
	}
	idle := time.NewTimer(restAfter)
	defer idle.Stop()
	for ctx.Err() == nil || len(packets) > 0 {
		select {
		case p := <-packets:
			wasTalking := e.cutter.Talking()
			if pass(e.hear(p)); e.cutter.Talking() && !wasTalking {
				began()
			}
			idle.Reset(restAfter)
		case <-idle.C:
			if len(packets) == 0 { // or it is this machine that paused
				pass(e.rest())
			}
		case <-ctx.Done():
		}
	}
	pass(e.rest())
}
