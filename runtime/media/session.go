// Package media lets a resident hear a Room and speak in it, as far as the
// people there have granted.
//
// A Session is told the Room's latest state and works towards it by itself. No
// call to it blocks or fails, so nothing here can hold up a join or a turn.
// Without a grant there is no connection. docs/dev/voice.md tells the rest.
package media

import (
	"cmp"
	"context"
	"sync"
	"sync/atomic"

	"github.com/rs/zerolog"

	"free4chat-agent/internal/redact"
	"free4chat-agent/room"
	"free4chat-agent/runtime/media/peer"
)

// Seat is what a Session needs of a participant. Two values must be equal only
// if they are the same seat.
type Seat interface {
	peer.Signaler
	AppendSegment(ctx context.Context, segment room.SegmentAppend) error
}

// Config connects a Session. Its functions must not block.
type Config struct {
	Room    string // the same for the Sessions of one Room, and for no others
	HostID  string
	Secrets *redact.Secrets // gains the providers' keys
	Log     zerolog.Logger  // gets nothing that was said

	// Notify posts the Runtime's own words in the Room.
	Notify func(text string)
	// Failing is told whether what is said is being missed, whenever that may have changed.
	Failing func(bool)
	// Note takes an utterance heard under Meeting Notes. It has no Sequence.
	Note func(segment room.Segment)
}

// Status says which grants a Session is serving.
type Status struct {
	Connected      bool   `json:"connected"`
	LiveTranscript bool   `json:"liveTranscript"`
	MeetingNotes   bool   `json:"meetingNotes"`
	Voice          bool   `json:"voice"`
	LastError      string `json:"lastError,omitempty"` // until the same thing next succeeds
}

// Session is the media of one resident. It is safe for concurrent use.
type Session struct {
	host    *Host
	stage   *stage
	config  Config
	stirred chan struct{}
	replies chan *reply // holds the one that waits to be spoken

	talkers   atomic.Int32 // the people in the middle of an utterance
	lastHeard atomic.Pointer[utterance]

	mu        sync.Mutex // guards the fields below; taken after the host's
	seat      Seat
	state     room.MediaState
	serving   grants
	connected bool
	hush      context.CancelFunc // ends the latest reply
	faults    [activities]string
}

// NewSession returns a Session with no grants. The caller must call Run.
func (h *Host) NewSession(config Config) *Session {
	s := &Session{host: h, config: config, stirred: make(chan struct{}, 1), replies: make(chan *reply, 1), hush: func() {}}
	s.stage = h.enter(s)
	return s
}

// Update tells the Session what a seat is now granted. Pass the zero state when
// the event stream is lost, since a revocation could then go unseen.
func (s *Session) Update(seat Seat, state room.MediaState) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if seat == s.seat && state == s.state {
		return
	}
	revoked := granted(state, s.config.HostID).voice != granted(s.state, s.config.HostID).voice
	if revoked || state.HumanSpokeAt > s.state.HumanSpokeAt {
		s.hush()
	}
	s.seat, s.state = seat, state
	s.stir()
}

func (s *Session) stir() {
	select {
	case s.stirred <- struct{}{}:
	default:
	}
}

// Run serves the grants until ctx is done, and returns once all has stopped.
func (s *Session) Run(ctx context.Context) {
	defer s.host.exit(s)
	defer s.Hush()
	var (
		running work
		excused excuses
	)
	defer running.scribes.Wait()
	defer running.follow(ctx, s, plan{})
	for {
		select {
		case <-ctx.Done():
			return
		case <-s.stirred:
		}
		s.mu.Lock()
		seat, g := s.seat, granted(s.state, s.config.HostID)
		s.mu.Unlock()
		can := s.host.Speech()
		for _, notice := range excused.due(g, can) {
			s.config.Notify(notice)
		}
		if g = g.servable(can); !s.host.produce(s, g.transcript != 0) {
			g.transcript = 0
		}
		running.follow(ctx, s, newPlan(seat, g))
		s.serve(g)
	}
}

// work is the running parts of a plan.
type work struct {
	line                       *line
	scribe                     *scribe
	finishScribe               func()         // nil while there is none
	scribes                    sync.WaitGroup // the present one, and those that are finishing
	dialing, hearing, speaking part
}

func (w *work) follow(ctx context.Context, s *Session, p plan) {
	// The scribe outlasts a line, which a grant of voice replaces in mid-sentence.
	if w.hearing.key != p.hearing {
		w.replaceScribe(ctx, s, p.hearing)
	}
	if w.dialing.key != p.line {
		w.speaking.stop()
		w.hearing.stop()
		w.dialing.stop()
		w.line = newLine(s, p.line.seat)
	}
	line, scribe := w.line, w.scribe
	w.dialing.ensure(ctx, p.line, line.run)
	w.hearing.ensure(ctx, p.hearing, func(ctx context.Context) { s.hear(ctx, line, scribe) })
	w.speaking.ensure(ctx, p.speaking, func(ctx context.Context) { line.use(ctx, s.speak) })
}

func (w *work) replaceScribe(ctx context.Context, s *Session, k key) {
	w.hearing.stop() // which hands over any unfinished utterance
	if w.finishScribe != nil {
		w.finishScribe()
	}
	if w.scribe, w.finishScribe = nil, nil; k != (key{}) {
		w.scribe = newScribe(s, k.seat, k.grants)
		w.finishScribe = w.scribe.start(ctx, &w.scribes)
	}
}

// CatchUp returns once what this machine has heard in the Room so far is written
// down, or ctx is done. It does not wait for someone who goes on talking.
func (s *Session) CatchUp(ctx context.Context) {
	for _, other := range s.host.beside(s) {
		if other.talkers.Load() > 0 {
			sleep(ctx, restAfter*3/2) // it takes a pause to know that they have finished
		}
		if u := other.lastHeard.Load(); u != nil {
			select {
			case <-u.written:
			case <-u.abandoned:
			case <-ctx.Done():
			}
		}
	}
}

// part is a goroutine that runs for as long as its key stays the same.
type part struct {
	key    key
	cancel context.CancelFunc
	done   sync.WaitGroup
}

func (p *part) ensure(ctx context.Context, k key, run func(context.Context)) {
	if k == p.key {
		return
	}
	if p.stop(); k != (key{}) {
		ctx, p.cancel = context.WithCancel(ctx)
		p.key = k
		p.done.Go(func() { run(ctx) })
	}
}

func (p *part) stop() {
	if p.key != (key{}) {
		p.key = key{}
		p.cancel()
		p.done.Wait()
	}
}

func (s *Session) serve(g grants) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if g == s.serving {
		return
	}
	s.config.Log.Info().Bool("transcript", g.transcript != 0).Bool("notes", g.notes != 0).Bool("voice", g.voice != 0).Msg("media_granted")
	if s.serving = g; g == (grants{}) {
		s.faults[connecting], s.faults[subscribing] = "", ""
		s.tellFailing()
	}
}

// tellFailing is called with s.mu held, so that the last word is the true one.
func (s *Session) tellFailing() {
	s.config.Failing(cmp.Or(s.faults[connecting], s.faults[subscribing], s.faults[transcribing]) != "")
}

// Status returns what the Session is doing, or the zero value for nothing.
func (s *Session) Status() Status {
	s.mu.Lock()
	defer s.mu.Unlock()
	return Status{
		Connected: s.connected, LastError: cmp.Or(s.faults[:]...),
		LiveTranscript: s.serving.transcript != 0, MeetingNotes: s.serving.notes != 0, Voice: s.serving.voice != 0,
	}
}

// activity sorts failures, which last until the next success of the same kind.
type activity int

const (
	connecting activity = iota
	subscribing
	transcribing
	synthesizing
	activities
)

// report records how an activity went, unless it was called off.
func (s *Session) report(ctx context.Context, a activity, err error) {
	if ctx.Err() != nil {
		return
	}
	text := ""
	if err != nil {
		text = s.config.Secrets.String(err.Error())
	}
	s.mu.Lock()
	changed := text != s.faults[a]
	if s.faults[a] = text; changed {
		s.tellFailing()
	}
	s.mu.Unlock()

	event := [...]string{connecting: "media_connection", subscribing: "subscription", transcribing: "transcription", synthesizing: "synthesis"}[a]
	switch {
	case !changed:
	case err == nil:
		s.config.Log.Info().Msg(event + "_recovered")
	case a == transcribing || a == synthesizing: // a provider's error may quote what was said
		s.config.Log.Warn().Msg(event + "_failed")
	default:
		s.config.Log.Warn().Str("error", text).Msg(event + "_failed")
	}
}
