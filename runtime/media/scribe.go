package media

import (
	"context"
	"crypto/rand"
	"errors"
	"sync"
	"time"

	"free4chat-agent/room"
	"free4chat-agent/room/client"
)

const (
	maxWaiting     = 32 // utterances; one more is given up
	maxRecognizing = 3  // at once
	maxSegmentText = 4000
	appendTimeout  = 30 * time.Second
	// finishWithin is how long what was heard under a grant is worked on after it.
	finishWithin = 30 * time.Second

	missedWords = "Some of what was said is missing from my transcript. My operator can see why with `free4chat-agent status`."
)

var (
	errBacklog      = errors.New("speech recognition is too slow for the Room, so an utterance was dropped; use a smaller model")
	errNoRecognizer = errors.New("no speech recogniser is set up")
)

// scribe recognises utterances side by side, and writes them down in the order
// in which they ended. A failure costs one utterance, and the Room is told of
// the first.
type scribe struct {
	session   *Session
	seat      Seat
	grants    grants
	waiting   chan *utterance
	apologize func()
	ended     chan struct{} // closed when run returns
}

type utterance struct {
	room.Segment
	pcm []int16

	recognized chan struct{} // closed once Text or err is set
	err        error
	written    chan struct{} // closed once that has been acted on
	abandoned  <-chan struct{}
}

func newScribe(s *Session, seat Seat, g grants) *scribe {
	return &scribe{
		session: s, seat: seat, grants: g, waiting: make(chan *utterance, maxWaiting), ended: make(chan struct{}),
		apologize: sync.OnceFunc(func() { s.config.Notify(missedWords) }),
	}
}

// add queues an utterance. It never blocks.
func (s *scribe) add(participantID, name string, pcm []int16) {
	segment := room.Segment{SegmentID: "lt_" + rand.Text(), ParticipantID: participantID, Speaker: name, CreatedAt: time.Now().UnixMilli()}
	u := &utterance{Segment: segment, pcm: pcm, recognized: make(chan struct{}), written: make(chan struct{}), abandoned: s.ended}
	select {
	case s.waiting <- u:
		s.session.lastHeard.Store(u)
	default:
		s.report(context.Background(), errBacklog)
	}
}

func (s *scribe) report(ctx context.Context, err error) {
	if s.session.report(ctx, transcribing, err); err != nil && ctx.Err() == nil {
		s.apologize()
	}
}

// start runs the scribe. After finish nothing may be added, and what was said
// before is still written down.
func (s *scribe) start(ctx context.Context, running *sync.WaitGroup) (finish func()) {
	ctx, cancel := context.WithCancel(ctx)
	running.Go(func() { s.run(ctx) })
	return func() {
		close(s.waiting)
		running.Go(func() {
			defer cancel()
			select {
			case <-s.ended:
			case <-time.After(finishWithin):
				s.apologize()
			}
		})
	}
}

// run works until all is written, or ctx is done.
func (s *scribe) run(ctx context.Context) {
	defer close(s.ended)
	var workers sync.WaitGroup
	defer workers.Wait()
	begun := make(chan *utterance, maxRecognizing-1) // and one is waited for
	defer close(begun)
	workers.Go(func() {
		for u := range begun {
			if <-u.recognized; ctx.Err() == nil {
				s.report(ctx, s.write(ctx, u))
			}
			u.pcm = nil
			close(u.written)
		}
	})
	for {
		select {
		case u, more := <-s.waiting:
			if !more {
				return
			}
			begun <- u
			workers.Go(func() { s.recognize(ctx, u) })
		case <-ctx.Done():
			return
		}
	}
}

func (s *scribe) recognize(ctx context.Context, u *utterance) {
	defer close(u.recognized)
	always := func(error) bool { return true }
	u.err = retry(ctx, always, []time.Duration{500 * time.Millisecond}, func() (err error) {
		recognizer := s.session.host.current().Recognizer
		if recognizer == nil {
			return errNoRecognizer
		}
		u.Text, err = recognizer.Recognize(ctx, u.pcm)
		return err
	})
}

func (s *scribe) write(ctx context.Context, u *utterance) error {
	if u.err != nil || u.Text == "" {
		return u.err
	}
	u.Text = room.Cut(s.session.config.Secrets.String(u.Text), maxSegmentText)
	if s.grants.notes != 0 {
		s.session.config.Note(u.Segment)
	}
	if s.grants.transcript == 0 {
		return nil
	}
	segment := room.SegmentAppend{Epoch: s.grants.transcript, SegmentID: u.SegmentID, SourceParticipantID: u.ParticipantID, Text: u.Text}
	err := retry(ctx, client.Transient, []time.Duration{150 * time.Millisecond, 400 * time.Millisecond, 2 * time.Second}, func() error {
		ctx, cancel := context.WithTimeout(ctx, appendTimeout)
		defer cancel()
		return s.seat.AppendSegment(ctx, segment)
	})
	if errors.Is(err, room.Code("live_transcript_inactive")) || errors.Is(err, room.Code("live_transcript_epoch_mismatch")) {
		return nil // it was stopped, and this Room takes no last words
	}
	return err
}

// retry calls try, and again after each pause for as long as that is worth it.
func retry(ctx context.Context, worthIt func(error) bool, pauses []time.Duration, try func() error) error {
	err := try()
	for _, pause := range pauses {
		if err == nil || !worthIt(err) || !sleep(ctx, pause) {
			break
		}
		err = try()
	}
	return err
}
