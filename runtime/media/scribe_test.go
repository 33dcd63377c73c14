package media

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/rs/zerolog"

	"free4chat-agent/internal/redact"
	"free4chat-agent/room"
	"free4chat-agent/room/client"
	"free4chat-agent/runtime/speech"
)

// ledger is a Room that only takes segments and notices.
type ledger struct {
	Seat
	mu       sync.Mutex
	failing  atomic.Bool
	refusals int // of the appends to come
	ids      []string
	lines    []string
}

func (l *ledger) AppendSegment(_ context.Context, segment room.SegmentAppend) error {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.ids = append(l.ids, segment.SegmentID)
	if l.refusals--; l.refusals >= 0 {
		return &client.Error{Status: http.StatusBadGateway}
	}
	l.lines = append(l.lines, segment.Text)
	return nil
}

func (l *ledger) notify(text string) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.lines = append(l.lines, text)
}

func (l *ledger) want(t *testing.T, lines ...string) {
	t.Helper()
	l.mu.Lock()
	defer l.mu.Unlock()
	if !slices.Equal(l.lines, lines) {
		t.Errorf("the Room has %q, want %q", l.lines, lines)
	}
}

func (l *ledger) session(h *Host) *Session {
	return h.NewSession(Config{Room: "r", HostID: "h", Secrets: redact.New("the-hidden-key"), Log: zerolog.Nop(), Notify: l.notify, Failing: l.failing.Store})
}

// slowRecognizer takes as many seconds as an utterance has samples, and fails
// on an empty one.
type slowRecognizer struct{}

func (slowRecognizer) Recognize(ctx context.Context, pcm []int16) (string, error) {
	if len(pcm) == 0 {
		return "", errors.New("the-hidden-key was refused")
	}
	sleep(ctx, time.Duration(len(pcm))*time.Second)
	return fmt.Sprint(len(pcm)), nil
}

func withScribe(t *testing.T, story func(t *testing.T, l *ledger, s *scribe, stop func())) {
	synctest.Test(t, func(t *testing.T) {
		l, h := new(ledger), new(Host)
		h.Use(speech.Providers{Recognizer: slowRecognizer{}})
		s := newScribe(l.session(h), l, grants{transcript: 1})
		ctx, stop := context.WithCancel(t.Context())
		defer stop()
		go s.run(ctx)
		story(t, l, s, stop)
	})
}

func (s *scribe) take(lengths ...int) {
	for _, n := range lengths {
		s.add("p", "Ada", make([]int16, n))
	}
}

func TestUtterancesAreRecognisedTogetherAndWrittenInOrder(t *testing.T) {
	withScribe(t, func(t *testing.T, l *ledger, s *scribe, _ func()) {
		s.take(3, 1, 2)
		time.Sleep(3*time.Second + time.Millisecond)
		l.want(t, "3", "1", "2")
	})
}

func TestRecognitionErrorCostsOneUtteranceAndOneNotice(t *testing.T) {
	withScribe(t, func(t *testing.T, l *ledger, s *scribe, _ func()) {
		s.take(0, 0)
		time.Sleep(time.Minute)
		if got := s.session.Status().LastError; got != redact.Mark+" was refused" || !l.failing.Load() {
			t.Errorf("the status says %q", got)
		}
		s.take(1)
		time.Sleep(time.Minute)
		if l.want(t, missedWords, "1"); s.session.Status().LastError != "" || l.failing.Load() {
			t.Error("the fault outlasted the recovery")
		}
	})
}

func TestFailedAppendIsRepeatedUnderTheSameID(t *testing.T) {
	withScribe(t, func(t *testing.T, l *ledger, s *scribe, _ func()) {
		l.refusals = 2
		s.take(1)
		time.Sleep(time.Minute)
		if l.want(t, "1"); len(l.ids) != 3 || len(slices.Compact(l.ids)) != 1 {
			t.Errorf("ids: %q", l.ids)
		}
	})
}

func TestResultsAfterTheSessionHasEndedAreDiscarded(t *testing.T) {
	withScribe(t, func(t *testing.T, l *ledger, s *scribe, stop func()) {
		s.take(5)
		time.Sleep(time.Second)
		stop()
		time.Sleep(time.Minute)
		l.want(t)
	})
}

func TestATurnWaitsForWordsThatAnyAgentOfTheMachineIsRecognising(t *testing.T) {
	withScribe(t, func(t *testing.T, l *ledger, s *scribe, _ func()) {
		s.take(2, 1)
		s.session.talkers.Add(1)
		time.AfterFunc(restAfter, func() { s.take(3) })
		l.session(s.session.host).CatchUp(t.Context())
		l.want(t, "2", "1", "3")
	})
}

func TestAfterAGrantWhatWasHeardIsFinishedOrOwnedUpTo(t *testing.T) {
	withScribe(t, func(t *testing.T, l *ledger, first *scribe, _ func()) {
		var running sync.WaitGroup
		s := newScribe(first.session, l, grants{transcript: 2})
		finish := s.start(t.Context(), &running)
		s.take(5, 3600)
		finish()
		running.Wait()
		l.want(t, "5", missedWords)
	})
}

func TestRecogniserThatFallsBehindIsOwnedUpTo(t *testing.T) {
	withScribe(t, func(t *testing.T, l *ledger, s *scribe, _ func()) {
		s.take(slices.Repeat([]int{60}, 2*maxWaiting)...)
		l.want(t, missedWords)
	})
}

func TestNotesAreBoundedAndSurviveADamagedLine(t *testing.T) {
	notes := Notes(filepath.Join(t.TempDir(), "notes", "transcript.jsonl"))
	add := func(sequence int64, text string) {
		if err := notes.Append(room.Segment{Sequence: sequence, Text: text}); err != nil {
			t.Fatal(err)
		}
	}
	add(1, strings.Repeat("x", maxNotesBytes))
	add(2, "two")
	data, _ := os.ReadFile(string(notes))
	if err := os.WriteFile(string(notes), append(data, "{\"seq\n"...), 0o600); err != nil {
		t.Fatal(err)
	}
	add(3, "three")
	if all, last := notes.After(0), notes.After(2); len(all) != 2 || len(last) != 1 || last[0].Text != "three" {
		t.Errorf("got %d segments in all, and %v after the second", len(all), last)
	}
}
