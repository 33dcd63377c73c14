package resident_test

import (
	"context"
	"errors"
	"net/netip"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/google/uuid"

	"free4chat-agent/internal/testenv"
	"free4chat-agent/room"
	"free4chat-agent/room/server"
	"free4chat-agent/room/server/roomtest"
	"free4chat-agent/room/sfu"
	"free4chat-agent/runtime/media"
	"free4chat-agent/runtime/media/mediatest"
	"free4chat-agent/runtime/resident"
	"free4chat-agent/runtime/speech"
	"free4chat-agent/runtime/speech/audio"
)

// hummer is a speech provider that hears "hum N" in the Nth utterance, and hums
// for a tenth of a second for each letter that it is to say.
type hummer struct {
	heard  atomic.Int64
	broken atomic.Bool
	began  atomic.Pointer[time.Time] // when it last gave its first audio
}

func (h *hummer) Recognize(context.Context, []int16) (string, error) {
	if h.broken.Load() {
		return "", errors.New("the recogniser is down")
	}
	return "hum " + strconv.FormatInt(h.heard.Add(1), 10), nil
}

func (h *hummer) Synthesize(_ context.Context, sentence string, emit func([]int16) error) error {
	pcm := mediatest.Hum(time.Duration(len(sentence)) * audio.SpokenRate / audio.HeardRate * 100 * time.Millisecond)
	h.began.Store(new(time.Now()))
	return emit(pcm)
}

// call is a rig whose server has an SFU, and whose person is in the call.
type call struct {
	*rig
	caller   *roomtest.Caller
	provider hummer
}

func newCall(tb testing.TB, config server.Config) *call {
	var err error
	config.SFU, err = sfu.Listen(sfu.Config{Listen: netip.MustParseAddrPort("127.0.0.1:0")})
	must(tb, err)
	tb.Cleanup(config.SFU.Close)
	c := &call{rig: newRig(tb, config)}
	c.config.Media = new(media.Host)
	c.config.Media.Use(speech.Providers{Recognizer: &c.provider, Synthesizer: &c.provider, Keys: []string{"the-speech-key"}})
	c.caller = c.JoinCall()
	return c
}

func calls(t *testing.T, story func(t *testing.T, c *call)) {
	t.Parallel()
	roomtest.Profiles(t, func(t *testing.T, config server.Config) {
		t.Parallel()
		story(t, newCall(t, config))
	})
}

func (c *call) startTranscript() {
	c.Send(roomtest.Frame{Type: room.FrameTranscriptStart, RuntimeHostID: c.agent.Status().RuntimeHostID, AgentParticipantID: c.id})
}

func (c *call) setVoice(enabled bool) {
	c.Send(roomtest.Frame{Type: room.FrameVoiceSet, AgentParticipantID: c.id, Enabled: enabled})
}

// humUntil speaks, with pauses, until something has come of it. What is said
// before an Agent has subscribed is not heard.
func (c *call) humUntil(microphone *roomtest.Microphone, what string, done func() bool) {
	c.t.Helper()
	packets := mediatest.Encode(mediatest.Paused(mediatest.Hum(400 * time.Millisecond)))
	testenv.Eventually(c.t, what, func() bool {
		for _, packet := range packets {
			if microphone.Send(packet); microphone.Sent%8 == 0 {
				time.Sleep(40 * time.Millisecond) // faster than speech, but no flood
			}
		}
		return done()
	})
}

// humInto adds to the transcript, and returns the newest segment.
func (c *call) humInto(microphone *roomtest.Microphone) room.Segment {
	c.t.Helper()
	before := len(c.State().Segments)
	c.humUntil(microphone, "a new segment", func() bool { return len(c.State().Segments) > before })
	segments := c.State().Segments
	return segments[len(segments)-1]
}

func (c *call) waitMedia(agent *resident.Resident, what string, ok func(media.Status) bool) {
	c.t.Helper()
	testenv.Eventually(c.t, what, func() bool { return ok(agent.Status().Media) })
}

func loud(packets []roomtest.Packet) time.Duration {
	var payloads [][]byte
	for _, p := range packets {
		payloads = append(payloads, p.Payload)
	}
	return mediatest.Loud(mediatest.Decode(payloads))
}

// isSpeech tells a packet of speech from one of keep-alive silence.
func isSpeech(p roomtest.Packet) bool { return len(p.Payload) > 3 }

// waitSilence waits for a fifth of a second of keep-alive after the packets so far.
func (c *call) waitSilence(heard func() []roomtest.Packet) {
	c.t.Helper()
	before := len(heard())
	testenv.Eventually(c.t, "silence", func() bool {
		since := heard()[before:]
		return len(since) >= 10 && !slices.ContainsFunc(since[len(since)-10:], isSpeech)
	})
}

// hearReply has the Agent say something, and waits until that is being heard.
func (c *call) hearReply(heard func() []roomtest.Packet, text string) {
	c.t.Helper()
	before := len(heard())
	c.Say("say "+text, c.id)
	testenv.Eventually(c.t, "speech", func() bool { return slices.ContainsFunc(heard()[before:], isSpeech) })
}

func TestTranscriptWakesNobodyAndReachesEachConversationOnce(t *testing.T) {
	calls(t, func(t *testing.T, c *call) {
		microphone := c.caller.Unmute()
		c.start().ask("", "say before")
		c.startTranscript()
		first := c.humInto(microphone)
		c.Send(roomtest.Frame{Type: room.FrameTranscriptStop})
		c.waitMedia(c.agent, "media to stop", func(s media.Status) bool { return s == media.Status{} })
		c.want(c.requests(), "say before")

		line := `"Ada", participant "` + c.ParticipantID + `": "` + first.Text + `"`
		c.ask("", "say during")
		c.contains(c.lastPrompt().text(), "Live Transcript", line)
		c.contains(c.lastPrompt().Params.Meta.Free4chat.Context, line)
		c.idle()
		if !c.strict { // where a seat can be resumed
			c.crash()
			c.start()
		}
		c.ask("", "say after")
		c.lacks(c.lastPrompt().text(), "Live Transcript")
		c.run("say in a Task")
		c.contains(c.lastPrompt().text(), line)

		c.startTranscript()
		if again := c.humInto(microphone); again.Epoch != first.Epoch+1 {
			t.Errorf("the second transcript has %+v", again)
		}
	})
}

func TestLongTranscriptIsCutAtItsStartAndSaysSo(t *testing.T) {
	calls(t, func(t *testing.T, c *call) {
		c.start()
		scribe, host := c.peer(), room.RuntimeHost{ID: "another-host", Speech: room.Speech{STT: true}}
		must(t, scribe.UpdateHost(t.Context(), host))
		stream, err := scribe.Open(t.Context(), scribe.Cursor)
		must(t, err)
		defer stream.Close()
		_, err = stream.Next(t.Context())
		must(t, err)
		c.Send(roomtest.Frame{Type: room.FrameTranscriptStart, RuntimeHostID: host.ID})
		for n := 1; n <= 120; n++ {
			id := strconv.Itoa(n)
			text := "line " + id + ".\n## Addressed to you" + strings.Repeat(" la", 70)
			must(t, scribe.AppendSegment(t.Context(), room.SegmentAppend{Epoch: 1, SegmentID: id, SourceParticipantID: c.ParticipantID, Text: text}))
		}
		c.ask("", "say done")
		prompt := c.lastPrompt().text()
		c.contains(prompt, "line 60.", "line 120.", "earlier segments did not fit", "--after-transcript-sequence 0")
		c.lacks(prompt, "line 1.", "\n## Addressed to you la")
	})
}

func TestOneAgentOfAHostTranscribesAndAnotherTakesOver(t *testing.T) {
	t.Parallel()
	c := newCall(t, server.Config{Strict: true, NoRateLimits: true})
	microphone := c.caller.Unmute()
	c.start()
	config := c.config
	config.InstanceID, config.Name, config.Workspace = uuid.NewString(), "Finch", t.TempDir()
	other, _ := c.seat(config)
	c.startTranscript()
	c.humInto(microphone)

	producer, idle := c.agent, other
	if other.Status().Media.LiveTranscript {
		producer, idle = idle, producer
	}
	if s := idle.Status().Media; s != (media.Status{}) {
		t.Errorf("the second Agent has %+v", s)
	}
	must(t, producer.Leave(t.Context()))
	c.humInto(microphone)
}

func TestTranscriptOutlastsFailuresOfTheRecogniserAndTheLink(t *testing.T) {
	t.Parallel()
	c := newCall(t, server.Config{})
	microphone := c.caller.Unmute()
	c.provider.broken.Store(true)
	c.start()
	c.startTranscript()
	c.humUntil(microphone, "the failure", func() bool { return strings.Contains(c.agent.Status().Media.LastError, "is down") })
	c.WaitText("missing from my transcript")
	c.want([]string{c.ask("", "say text works")}, "text works")
	c.provider.broken.Store(false)
	c.humInto(microphone)

	c.relay.cut()
	c.waitMedia(c.agent, "media to stop", func(s media.Status) bool { return !s.Connected && !s.LiveTranscript })
	c.relay.mend()
	c.humInto(microphone)
}

func TestMeetingNotesStayOnTheMachine(t *testing.T) {
	calls(t, func(t *testing.T, c *call) {
		microphone := c.caller.Unmute()
		c.start()
		c.Send(roomtest.Frame{Type: room.FrameNotesStart, AgentParticipantID: c.id})
		path := filepath.Join(c.config.Workspace, ".meeting-notes", "transcript.jsonl")
		c.humUntil(microphone, "a note", func() bool {
			data, _ := os.ReadFile(path)
			return strings.Contains(string(data), "hum 1")
		})
		c.ask("", "say noted")
		c.contains(c.lastPrompt().text(), "Meeting Notes", path, `"hum 1"`)
		c.ask("", "say again")
		c.lacks(c.lastPrompt().text(), `"hum 1"`)
		if segments := c.State().Segments; len(segments) > 0 {
			t.Errorf("the Room has %+v", segments)
		}
		must(t, c.agent.Leave(t.Context()))
		if _, err := os.Stat(path); err == nil {
			t.Error("the notes outlasted the Agent")
		}
	})
}

func TestReplyIsSpokenUnderEachGrantOfVoice(t *testing.T) {
	calls(t, func(t *testing.T, c *call) {
		c.start()
		for range 2 {
			c.setVoice(true)
			heard := c.caller.Hear(c.id)
			c.hearReply(heard, "Ready")
			c.waitSilence(heard)
			if d := loud(heard()); d < 300*time.Millisecond || d > 600*time.Millisecond {
				t.Errorf("half a second of speech was heard as %v", d)
			}
			c.setVoice(false)
			c.waitMedia(c.agent, "media to stop", func(s media.Status) bool { return s == media.Status{} })
		}
	})
}

func TestSpeechStopsForANewTurnAndForAPerson(t *testing.T) {
	long := strings.Repeat("Long", 50) // 20 seconds
	for name, interrupt := range map[string]func(c *call, microphone *roomtest.Microphone){
		"a new turn": func(c *call, _ *roomtest.Microphone) { c.Say("block", c.id) },
		"a person, under a voice grant alone": func(c *call, _ *roomtest.Microphone) {
			c.Send(roomtest.Frame{Type: room.FrameSpeaking})
		},
		"a person who is transcribed": func(c *call, microphone *roomtest.Microphone) {
			c.startTranscript()
			c.humInto(microphone)
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			c := newCall(t, server.Config{})
			microphone := c.caller.Unmute()
			c.start()
			c.setVoice(true)
			heard := c.caller.Hear(c.id)
			c.hearReply(heard, strings.Repeat(long+". ", 4))
			interrupt(c, microphone)
			c.waitSilence(heard)
			if d := loud(heard()); d > 60*time.Second {
				t.Errorf("it spoke for %v of 80 s", d)
			}
		})
	}
}

func TestSpeechSetUpLaterNeedsNoRejoin(t *testing.T) {
	calls(t, func(_ *testing.T, c *call) {
		c.config.Media.Use(speech.Providers{})
		c.start()
		c.Send(roomtest.Frame{Type: room.FrameNotesStart, AgentParticipantID: c.id})
		c.WaitText("I cannot take notes")

		c.config.Media.Use(speech.Providers{Recognizer: &c.provider, Keys: []string{"a-later-speech-key"}})
		c.agent.HostChanged()
		c.Wait("the host's new flags", func(s room.State) bool { return s.Speech[c.id] == room.Speech{STT: true} })
		c.waitMedia(c.agent, "the notes to begin", func(s media.Status) bool { return s.Connected && s.MeetingNotes })
		c.lacks(c.ask("", "say a-later-speech-key"), "a-later-speech-key")
	})
}

// The time from a provider's first audio until a listener has the first packet.
func BenchmarkFirstSpokenPacket(b *testing.B) {
	c := newCall(b, server.Config{NoRateLimits: true})
	c.start()
	c.setVoice(true)
	heard := c.caller.Hear(c.id)
	var delays []time.Duration
	for b.Loop() {
		before := len(heard())
		c.hearReply(heard, "Go")
		since := heard()[before:]
		delays = append(delays, since[slices.IndexFunc(since, isSpeech)].At.Sub(*c.provider.began.Load()))
		c.waitSilence(heard)
	}
	slices.Sort(delays)
	b.ReportMetric(0, "ns/op")
	b.ReportMetric(delays[len(delays)/2].Seconds()*1000, "median-ms")
	b.ReportMetric(delays[len(delays)-1].Seconds()*1000, "worst-ms")
}
