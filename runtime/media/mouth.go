package media

import (
	"context"
	"sync/atomic"
	"time"

	"github.com/thesyncim/gopus"

	"free4chat-agent/runtime/speech/audio"
)

const (
	frameTime   = 20 * time.Millisecond
	spokenFrame = audio.SpokenRate / 50 // samples
	maxFrames   = 512                   // that wait to be played: about 1 MiB
	// maxLag is how far the pace may fall behind and still catch up. A burst
	// of more would be thrown away by the listeners.
	maxLag  = 250 * time.Millisecond
	bitrate = 32_000
)

// silence is 20 ms of nothing, as Opus spells it.
var silence = []byte{0xf8, 0xff, 0xfe}

// mouth sends one packet every 20 ms: speech if there is some, and silence
// otherwise, since the hosted SFU deletes a track that goes quiet.
type mouth struct{ playing atomic.Pointer[playback] }

// playback is one reply on its way from a synthesiser to a mouth.
type playback struct {
	ctx    context.Context // once it is done, no further frame is played
	frames chan []int16
	played chan struct{} // closed after the last frame

	// Used by the writer alone.
	partial []int16
	length  time.Duration
}

func newPlayback(ctx context.Context) *playback {
	return &playback{ctx: ctx, frames: make(chan []int16, maxFrames), played: make(chan struct{})}
}

// write queues audio, and waits while the queue is full.
func (p *playback) write(pcm []int16) error {
	for p.partial = append(p.partial, pcm...); len(p.partial) >= spokenFrame; p.partial = p.partial[spokenFrame:] {
		select {
		case p.frames <- p.partial[:spokenFrame]:
			p.length += frameTime
		case <-p.ctx.Done():
			return p.ctx.Err()
		}
	}
	return nil
}

// end fills up the last frame, and says that no more will come.
func (p *playback) end() {
	_ = p.write(make([]int16, spokenFrame-1)) // fails only if nobody is listening
	close(p.frames)
}

// play returns once p has been played, or called off.
func (m *mouth) play(p *playback) {
	m.playing.Store(p)
	defer m.playing.Store(nil)
	select {
	case <-p.played:
	case <-p.ctx.Done():
	}
}

// next returns the frame to play now, or nil.
func (m *mouth) next() []int16 {
	p := m.playing.Load()
	if p == nil || p.ctx.Err() != nil {
		return nil
	}
	select {
	case frame, more := <-p.frames:
		if !more && m.playing.CompareAndSwap(p, nil) {
			close(p.played)
		}
		return frame
	default:
		return nil
	}
}

// run sends packets until ctx is done or send fails.
func (m *mouth) run(ctx context.Context, send func(packet []byte) error) error {
	encoder, err := newEncoder()
	if err != nil {
		return err
	}
	buffer := make([]byte, maxPacketBytes)
	for due := time.Now(); sleep(ctx, time.Until(due)); due = due.Add(frameTime) {
		if time.Since(due) > maxLag {
			due = time.Now()
		}
		packet := silence
		if frame := m.next(); frame != nil {
			n, err := encoder.EncodeInt16(frame, buffer)
			if err != nil {
				return err
			}
			packet = buffer[:n]
		}
		if err := send(packet); err != nil {
			return err
		}
	}
	return nil
}

func newEncoder() (*gopus.Encoder, error) {
	encoder, err := gopus.NewEncoder(gopus.EncoderConfig{SampleRate: audio.SpokenRate, Channels: 1, Application: gopus.ApplicationVoIP})
	if err != nil {
		return nil, err
	}
	return encoder, encoder.SetBitrate(bitrate)
}
