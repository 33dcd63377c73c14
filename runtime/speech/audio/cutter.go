package audio

import (
	"math"
	"slices"
)

// Lengths in frames of 20 ms.
const (
	frameSamples = HeardRate / 50

	leadFrames    = 15   // kept from before the voice began
	onsetFrames   = 3    // voiced in a row, to begin an utterance
	talkingFrames = 8    // voiced in all, to be more than a click or a cough
	pauseFrames   = 35   // silent in a row, to end one
	longFrames    = 750  // past this, the shortest pause ends it
	longestFrames = 1250 // and here it ends anyway
	floorFrames   = 150  // the quietest of these is the room's noise
)

// A frame is voiced if it is this loud, and this many times louder than the noise.
const (
	quietestVoice = 150
	aboveNoise    = 3
)

// Cutter cuts one speaker's audio, at HeardRate, into utterances by loudness
// against the background noise. The zero value is ready for use.
type Cutter struct {
	partial []int16 // less than a frame
	clip    []int16 // the utterance so far, or the lead before one
	levels  [floorFrames]float64
	frames  int

	open           bool
	voiced, silent int
}

// Talking reports whether the speaker is in the middle of an utterance.
func (c *Cutter) Talking() bool { return c.open && c.voiced >= talkingFrames }

// Push takes more audio, and returns the utterances that it completes.
func (c *Cutter) Push(pcm []int16) (utterances [][]int16) {
	c.partial = append(c.partial, pcm...)
	whole := len(c.partial) - len(c.partial)%frameSamples
	for frame := range slices.Chunk(c.partial[:whole], frameSamples) {
		if c.step(frame) {
			if utterance := c.Flush(); utterance != nil {
				utterances = append(utterances, utterance)
			}
		}
	}
	c.partial = slices.Delete(c.partial, 0, whole)
	return utterances
}

// Flush ends the current utterance, for when audio stops coming. It returns
// nil if nothing was said.
func (c *Cutter) Flush() (utterance []int16) {
	if c.Talking() {
		utterance = c.clip
	}
	c.clip, c.open, c.voiced, c.silent = nil, false, 0, 0
	return utterance
}

// step adds a frame, and reports whether it ends an utterance.
func (c *Cutter) step(frame []int16) (ends bool) {
	c.clip = append(c.clip, frame...)
	switch {
	case c.isVoiced(frame):
		c.voiced, c.silent = c.voiced+1, 0
	case c.open:
		c.silent++
	default:
		c.voiced = 0
	}
	if c.open = c.open || c.voiced >= onsetFrames; !c.open {
		c.clip = slices.Delete(c.clip, 0, max(0, len(c.clip)-leadFrames*frameSamples))
		return false
	}
	length := len(c.clip) / frameSamples
	return c.silent >= pauseFrames || (length >= longFrames && c.silent >= onsetFrames) || length >= longestFrames
}

func (c *Cutter) isVoiced(frame []int16) bool {
	var energy float64
	for _, s := range frame {
		energy += float64(s) * float64(s)
	}
	level := math.Sqrt(energy / float64(len(frame)))
	c.levels[c.frames%floorFrames] = level
	c.frames++
	noise := slices.Min(c.levels[:min(c.frames, floorFrames)])
	return level >= max(quietestVoice, aboveNoise*noise)
}
