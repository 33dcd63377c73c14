package audio_test

import (
	"bytes"
	"errors"
	"math"
	"math/rand/v2"
	"slices"
	"testing"
	"testing/iotest"

	"free4chat-agent/runtime/speech/audio"
)

func tone(ms, rate int) []int16 {
	pcm := make([]int16, ms*rate/1000)
	for i := range pcm {
		pcm[i] = int16(8000 * math.Sin(2*math.Pi*440*float64(i)/float64(rate)))
	}
	return pcm
}

func decode(file []byte, rate int) (pcm []int16, err error) {
	err = audio.Stream(iotest.OneByteReader(bytes.NewReader(file)), rate, func(more []int16) error {
		pcm = append(pcm, more...)
		return nil
	})
	return pcm, err
}

func TestWAVComesBackUnchangedAtItsOwnRate(t *testing.T) {
	want := tone(100, 16000)
	got, err := decode(append(audio.WAV(want, 16000), "LIST\x00\x00\x00\x00"...), 16000)
	if err != nil || !slices.Equal(got, want) {
		t.Errorf("got %d samples and %v, want the same %d", len(got), err, len(want))
	}
}

func TestStreamedWAVIsReadToItsEndAndResampled(t *testing.T) {
	file := audio.WAV(tone(100, 22050), 22050)
	copy(file[40:], "\x00\xf0\xff\x7f") // espeak-ng's placeholder for the length
	got, err := decode(file, audio.SpokenRate)
	want := tone(100, audio.SpokenRate)
	if err != nil || len(got) != len(want) {
		t.Fatalf("got %d samples and %v, want %d", len(got), err, len(want))
	}
	for i := 8; i < len(want)-8; i++ {
		if math.Abs(float64(got[i]-want[i])) > 8 {
			t.Fatalf("sample %d is %d, want %d", i, got[i], want[i])
		}
	}
}

func FuzzStream(f *testing.F) {
	f.Add(audio.WAV(tone(5, 8000), 8000))
	f.Add([]byte("ID3 an MP3 file"))
	f.Fuzz(func(t *testing.T, file []byte) {
		if _, err := decode(file, audio.SpokenRate); err != nil && !errors.Is(err, audio.ErrNotWAV) {
			t.Errorf("error = %v", err)
		}
	})
}

func TestUtterancesAreCutAtPauses(t *testing.T) {
	voice := func(ms int) []int16 { return tone(ms, audio.HeardRate) }
	quiet := func(ms int) []int16 { return make([]int16, ms*audio.HeardRate/1000) }
	for name, c := range map[string]struct {
		pcm   []int16
		noise int
		want  int
	}{
		"silence":                    {quiet(3000), 0, 0},
		"a loud fan":                 {quiet(3000), 1500, 0},
		"a click":                    {slices.Concat(quiet(500), voice(80), quiet(1000)), 0, 0},
		"a breath between two words": {slices.Concat(quiet(500), voice(400), quiet(300), voice(400), quiet(1000)), 0, 1},
		"two sentences beside a fan": {slices.Concat(quiet(500), voice(400), quiet(900), voice(400), quiet(900)), 1500, 2},
		"last words":                 {slices.Concat(quiet(500), voice(400)), 0, 1},
		"a monologue":                {slices.Repeat(slices.Concat(quiet(100), voice(900)), 40), 0, 3},
	} {
		t.Run(name, func(t *testing.T) {
			random := rand.New(rand.NewPCG(1, 2))
			for i := range c.pcm {
				c.pcm[i] += int16(random.IntN(2*c.noise+1) - c.noise)
			}
			var cutter audio.Cutter
			var got [][]int16
			for chunk := range slices.Chunk(c.pcm, 500) {
				got = append(got, cutter.Push(chunk)...)
			}
			if last := cutter.Flush(); last != nil {
				got = append(got, last)
			}
			if len(got) != c.want {
				t.Errorf("got %d utterances, want %d", len(got), c.want)
			}
		})
	}
}
