package media

import (
	"bytes"
	"context"
	"errors"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"free4chat-agent/room"
	"free4chat-agent/runtime/speech"
	"free4chat-agent/runtime/speech/audio"
)

// reciter takes no time, and gives 100 ms of audio for each word.
type reciter struct {
	mu        sync.Mutex
	sentences []string
}

func (r *reciter) Synthesize(_ context.Context, sentence string, emit func([]int16) error) error {
	r.mu.Lock()
	r.sentences = append(r.sentences, sentence)
	r.mu.Unlock()
	if sentence == "Fail." {
		return errors.New("no voice")
	}
	return emit(slices.Repeat([]int16{3000, -3000}, len(strings.Fields(sentence))*audio.SpokenRate/20))
}

var voiced = room.MediaState{MediaAvailable: true, AgentVoiceEnabledAt: 1}

// speaker is a voice, and a record of when it sent speech.
type speaker struct {
	*Session
	room     ledger
	deaf     atomic.Bool // no browser has subscribed
	mu       sync.Mutex
	packets  int
	speeches []time.Time
}

func newSpeaker(t *testing.T, h *Host) *speaker {
	s := new(speaker)
	s.Session = s.room.session(h)
	s.Update(&s.room, voiced)
	v := newVoice(s.Session, func(context.Context) (room.TrackState, error) {
		return room.TrackState{Active: true, DownstreamReady: !s.deaf.Load()}, nil
	})
	go func() {
		err := v.run(t.Context(), func(packet []byte) error {
			s.mu.Lock()
			defer s.mu.Unlock()
			if s.packets++; !bytes.Equal(packet, silence) {
				s.speeches = append(s.speeches, time.Now())
			}
			return nil
		})
		if err != nil {
			t.Error(err)
		}
	}()
	time.Sleep(frameTime / 2) // so that nothing in a story coincides with a packet
	return s
}

func (s *speaker) spoken() []time.Time {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.speeches
}

func (s *speaker) wantSpoken(t *testing.T, want time.Duration) {
	t.Helper()
	if got := time.Duration(len(s.spoken())) * frameTime; got != want {
		t.Errorf("spoke for %v, want %v", got, want)
	}
}

func withVoice(t *testing.T, story func(t *testing.T, s *speaker, r *reciter)) {
	synctest.Test(t, func(t *testing.T) {
		h, r := new(Host), new(reciter)
		h.Use(speech.Providers{Synthesizer: r})
		story(t, newSpeaker(t, h), r)
	})
}

const oneSecond = "One two three four five six seven eight nine ten."

func TestSpeechIsPacedAndSilenceKeepsTheTrackAlive(t *testing.T) {
	withVoice(t, func(t *testing.T, s *speaker, r *reciter) {
		began := time.Now()
		s.Say("**Done** now.\n\n```go\nfunc main() {}\n```\n\nAll `tests` pass.")
		time.Sleep(time.Minute)
		s.wantSpoken(t, 500*time.Millisecond)
		times := s.spoken()
		if times[0].Sub(began) > frameTime || times[24].Sub(times[0]) != 24*frameTime || s.packets != 3001 {
			t.Errorf("speech from %v to %v, among %d packets", times[0].Sub(began), times[24].Sub(began), s.packets)
		}
		if want := []string{"Done now.", "All tests pass."}; !slices.Equal(r.sentences, want) {
			t.Errorf("said %q", r.sentences)
		}
	})
}

func TestWhatCutsSpeechOff(t *testing.T) {
	interrupted := voiced
	interrupted.HumanSpokeAt = 5
	for name, cut := range map[string]func(*speaker){
		"a new turn":                   func(s *speaker) { s.Hush() },
		"a reply of code alone":        func(s *speaker) { s.Say("    go test") },
		"a revocation":                 func(s *speaker) { s.Update(&s.room, room.MediaState{MediaAvailable: true}) },
		"a lost stream":                func(s *speaker) { s.Update(nil, room.MediaState{}) },
		"a person, says the server":    func(s *speaker) { s.Update(&s.room, interrupted) },
		"a person whom the host hears": func(s *speaker) { s.host.hushAll(s.stage) },
	} {
		t.Run(name, func(t *testing.T) {
			withVoice(t, func(t *testing.T, s *speaker, _ *reciter) {
				s.Say(oneSecond)
				time.Sleep(200 * time.Millisecond)
				cut(s)
				time.Sleep(time.Second)
				s.wantSpoken(t, 200*time.Millisecond)

				s.Update(&s.room, voiced)
				s.Say("Again.")
				time.Sleep(time.Second)
				s.wantSpoken(t, 300*time.Millisecond)
			})
		})
	}
}

func TestAgentsOfAHostSpeakOneAtATime(t *testing.T) {
	withVoice(t, func(t *testing.T, first *speaker, _ *reciter) {
		second := newSpeaker(t, first.host)
		first.Say(oneSecond)
		synctest.Wait()
		second.Say(oneSecond)
		time.Sleep(3 * time.Second)
		first.wantSpoken(t, time.Second)
		if second.wantSpoken(t, time.Second); !second.spoken()[0].After(first.spoken()[49]) {
			t.Error("they spoke at once")
		}
	})
}

func TestSpeechWaitsAWhileForABrowser(t *testing.T) {
	withVoice(t, func(t *testing.T, s *speaker, _ *reciter) {
		s.deaf.Store(true)
		s.Say("Dropped.")
		time.Sleep(audiencePatience + time.Second)
		s.deaf.Store(false)
		time.Sleep(time.Second)
		s.deaf.Store(true)
		s.Say(oneSecond)
		time.Sleep(audiencePatience / 2)
		s.wantSpoken(t, 0)
		s.deaf.Store(false)
		time.Sleep(2 * time.Second)
		s.wantSpoken(t, time.Second)
	})
}

func TestSynthesisErrorEndsOneReply(t *testing.T) {
	withVoice(t, func(t *testing.T, s *speaker, _ *reciter) {
		for _, text := range []string{"Heard. Fail. Unheard.", "Fail.", "Heard."} {
			s.Say(text)
			time.Sleep(time.Second)
		}
		s.wantSpoken(t, 200*time.Millisecond)
		s.room.want(t, cannotSpeak)
	})
}

func TestLongReplyEndsBySayingWhereTheRestIs(t *testing.T) {
	withVoice(t, func(t *testing.T, s *speaker, r *reciter) {
		s.Say(strings.Repeat(strings.Repeat("on ", 49)+"end. ", 40))
		time.Sleep(2 * floorTime)
		if s.wantSpoken(t, 95*time.Second+600*time.Millisecond); r.sentences[len(r.sentences)-1] != speech.RestIsWritten {
			t.Errorf("it ended with %q", r.sentences[len(r.sentences)-1])
		}
	})
}

func TestPaceStartsOverAfterAStall(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		ctx, cancel := context.WithTimeout(t.Context(), 2*time.Second-time.Millisecond)
		defer cancel()
		sent := 0
		_ = new(mouth).run(ctx, func([]byte) error {
			if sent++; sent == 1 {
				time.Sleep(time.Second)
			}
			return nil
		})
		if sent != 51 {
			t.Errorf("sent %d packets, want one and then a second's worth", sent)
		}
	})
}
