// Package mediatest makes the audio that tests send, and reads what they hear.
// All of it is mono, at audio.HeardRate.
package mediatest

import (
	"bytes"
	"math"
	"os"
	"path/filepath"
	"slices"
	"testing"
	"time"

	"github.com/thesyncim/gopus"

	"free4chat-agent/internal/testenv"
	"free4chat-agent/runtime/speech"
	"free4chat-agent/runtime/speech/audio"
)

const frame = audio.HeardRate / 50

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

// Silence returns that much silence.
func Silence(d time.Duration) []int16 { return make([]int16, d*audio.HeardRate/time.Second) }

// Hum returns a tone, which passes for a voice for up to two seconds.
func Hum(d time.Duration) []int16 {
	pcm := Silence(d)
	for i := range pcm {
		pcm[i] = int16(8000 * math.Sin(2*math.Pi*220*float64(i)/audio.HeardRate))
	}
	return pcm
}

// Spoken returns a sentence as flite says it, between two pauses.
func Spoken(tb testing.TB, sentence string) []int16 {
	tb.Helper()
	settings := speech.Settings{Dir: tb.TempDir(), Env: []string{"FREE4CHAT_KEYRING=off"}}
	slot, _, _ := speech.Preset(speech.Slot{Provider: "flite"})
	slot.Command[0] = testenv.Program(tb, "flite", "apt install flite")
	if err := settings.Choose(speech.TTS, slot); err != nil {
		tb.Fatal(err)
	}
	return Paused(must(speech.Record(tb.Context(), settings.Load().Synthesizer, sentence)))
}

// File saves audio as a WAV file, for a browser's microphone.
func File(tb testing.TB, pcm []int16) (path string) {
	path = filepath.Join(tb.TempDir(), "speech.wav")
	must(0, os.WriteFile(path, audio.WAV(pcm, audio.HeardRate), 0o600))
	return path
}

// Paused puts audio between two pauses, which makes it an utterance.
func Paused(pcm []int16) []int16 {
	return slices.Concat(Silence(300*time.Millisecond), pcm, Silence(time.Second))
}

// Encode returns audio as Opus packets of 20 ms, as a browser would send them.
func Encode(pcm []int16) (packets [][]byte) {
	encoder := must(gopus.NewEncoder(gopus.EncoderConfig{SampleRate: audio.SpokenRate, Channels: 1, Application: gopus.ApplicationVoIP}))
	must(0, encoder.SetBitrate(32_000))
	var raised []int16
	must(0, audio.StreamRaw(bytes.NewReader(audio.Bytes(pcm)), audio.HeardRate, audio.SpokenRate, func(more []int16) error {
		raised = append(raised, more...)
		return nil
	}))
	for ; len(raised) >= 3*frame; raised = raised[3*frame:] {
		packets = append(packets, must(encoder.EncodeInt16Slice(raised[:3*frame])))
	}
	return packets
}

// Decode returns the audio of Opus packets.
func Decode(packets [][]byte) (pcm []int16) {
	decoder, buffer := must(gopus.NewDecoder(gopus.DefaultDecoderConfig(audio.HeardRate, 1))), make([]int16, 6*frame)
	for _, packet := range packets {
		pcm = append(pcm, buffer[:must(decoder.DecodeInt16(packet, buffer))]...)
	}
	return pcm
}

// Loud returns for how long audio is not silent.
func Loud(pcm []int16) (d time.Duration) {
	for samples := range slices.Chunk(pcm, frame) {
		if slices.Max(samples) > 500 {
			d += 20 * time.Millisecond
		}
	}
	return d
}
