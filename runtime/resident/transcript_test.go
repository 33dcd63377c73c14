package resident_test

import (
	"context"
	"slices"
	"sync/atomic"
	"testing"

	"free4chat-agent/room"
	"free4chat-agent/room/server"
	"free4chat-agent/room/server/roomtest"
	"free4chat-agent/runtime/media"
	"free4chat-agent/runtime/speech"
)

// ponderer is a recogniser that answers only once it is released.
type ponderer struct {
	asked    atomic.Bool
	released chan struct{}
}

func (p *ponderer) Recognize(ctx context.Context, _ []int16) (string, error) {
	if p.asked.Swap(true) {
		return "", nil
	}
	select {
	case <-p.released:
		return "the first words", nil
	case <-ctx.Done():
		return "", ctx.Err()
	}
}

// meanwhile does something while the first words are being recognised, and then
// wants them in the transcript.
func meanwhile(t *testing.T, do func(c *call)) {
	t.Parallel()
	c := newCall(t, server.Config{})
	recognizer := &ponderer{released: make(chan struct{})}
	c.config.Media.Use(speech.Providers{Recognizer: recognizer, Synthesizer: &c.provider})
	microphone := c.caller.Unmute()
	c.start()
	c.startTranscript()
	c.humUntil(microphone, "an utterance", recognizer.asked.Load)

	do(c)
	close(recognizer.released)
	c.Wait("the first words", func(s room.State) bool {
		return slices.ContainsFunc(s.Segments, func(s room.Segment) bool { return s.Text == "the first words" })
	})
}

func TestGrantOfVoiceLosesNoWordsThatAreBeingRecognised(t *testing.T) {
	meanwhile(t, func(c *call) {
		c.setVoice(true)
		c.waitMedia(c.agent, "the voice", func(s media.Status) bool { return s.Voice })
	})
}

func TestStoppingTheTranscriptLosesNoWordsThatAreBeingRecognised(t *testing.T) {
	meanwhile(t, func(c *call) {
		c.Send(roomtest.Frame{Type: room.FrameTranscriptStop})
		c.waitMedia(c.agent, "the stop", func(s media.Status) bool { return !s.LiveTranscript })
	})
}
