package media

import (
	"slices"

	"github.com/pion/rtp"
	"github.com/thesyncim/gopus"

	"free4chat-agent/runtime/speech/audio"
)

const (
	maxPacketBytes = 1500
	// reorderDepth is how many later packets may wait for a missing one.
	reorderDepth = 8
	// A packet this far behind belongs to a stream that has started over.
	restartDistance = 500

	// Lengths in samples at audio.HeardRate.
	heardFrame   = audio.HeardRate / 50
	maxDecoded   = 6 * heardFrame // the longest Opus packet
	maxConcealed = 5 * heardFrame // a longer guess only drones
	maxGap       = audio.HeardRate

	ticksPerSample = 48000 / audio.HeardRate // Opus's RTP clock
)

// ear turns one speaker's packets, as the network delivers them, into
// utterances. It has no clock: its owner calls rest when packets stop.
type ear struct {
	decoder *gopus.Decoder
	cutter  audio.Cutter
	pcm     [maxDecoded]int16
	cut     [][]int16 // not yet returned

	held     []*rtp.Packet // in order
	started  bool
	nextSeq  uint16
	nextTick uint32
}

func newEar() (*ear, error) {
	decoder, err := gopus.NewDecoder(gopus.DefaultDecoderConfig(audio.HeardRate, 1))
	return &ear{decoder: decoder}, err
}

// hear takes a packet, and returns the utterances that it completes.
func (e *ear) hear(p *rtp.Packet) [][]int16 {
	if e.started && e.ahead(p) < -restartDistance {
		e.drain(0)
		e.started = false
	}
	if !e.started {
		e.started, e.nextSeq, e.nextTick = true, p.SequenceNumber, p.Timestamp
	}
	i, repeated := slices.BinarySearchFunc(e.held, p, func(a, b *rtp.Packet) int { return e.ahead(a) - e.ahead(b) })
	if !repeated && e.ahead(p) >= 0 {
		e.held = slices.Insert(e.held, i, p)
	}
	e.drain(reorderDepth)
	return e.take()
}

// rest gives up on missing packets, and returns the speaker's last words.
func (e *ear) rest() [][]int16 {
	e.drain(0)
	if last := e.cutter.Flush(); last != nil {
		e.cut = append(e.cut, last)
	}
	return e.take()
}

func (e *ear) take() (utterances [][]int16) {
	utterances, e.cut = e.cut, nil
	return utterances
}

func (e *ear) ahead(p *rtp.Packet) int { return int(int16(p.SequenceNumber - e.nextSeq)) }

// drain plays all that is in order, and past gaps until at most keep are held.
func (e *ear) drain(keep int) {
	for len(e.held) > keep || len(e.held) > 0 && e.ahead(e.held[0]) == 0 {
		e.play(e.held[0])
		e.held = slices.Delete(e.held, 0, 1)
	}
}

func (e *ear) play(p *rtp.Packet) {
	// Time is missing where packets were lost, or a silent sender sent none.
	gap := min(int(int32(p.Timestamp-e.nextTick))/ticksPerSample, maxGap)
	for concealed := 0; gap >= heardFrame; gap -= heardFrame {
		frame := e.pcm[:heardFrame]
		if clear(frame); e.ahead(p) > 0 && concealed < maxConcealed {
			concealed += heardFrame
			e.decode(nil, frame)
		}
		e.cut = append(e.cut, e.cutter.Push(frame)...)
	}
	n := 0
	if len(p.Payload) > 0 {
		n = e.decode(p.Payload, e.pcm[:])
	}
	e.cut = append(e.cut, e.cutter.Push(e.pcm[:n])...)
	e.nextSeq, e.nextTick = p.SequenceNumber+1, p.Timestamp+uint32(n*ticksPerSample)
}

// decode returns how many samples it wrote. With no payload it guesses them.
// A damaged packet leaves a gap, and must not take the daemon down with it.
func (e *ear) decode(payload []byte, pcm []int16) (n int) {
	defer func() {
		if recover() != nil {
			e.decoder.Reset()
		}
	}()
	if n, err := e.decoder.DecodeInt16(payload, pcm); err == nil {
		return n
	}
	return 0
}
