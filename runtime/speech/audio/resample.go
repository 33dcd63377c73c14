package audio

import "math"

// resampler changes the rate of a stream by Catmull-Rom interpolation. It has
// no low-pass filter: speech engines are nearly always raised to SpokenRate.
type resampler struct {
	from, to int
	window   [4]float64 // output falls between the middle two
	position int        // of the next output past window[1], in units of 1/to
}

func newResampler(from, to int) *resampler {
	return &resampler{from: from, to: to, position: 2 * to} // until the first sample reaches window[1]
}

// push takes one sample, and appends those that it completes.
func (r *resampler) push(out []int16, sample float64) []int16 {
	r.window = [4]float64{r.window[1], r.window[2], r.window[3], sample}
	a, b, c, d := r.window[0], r.window[1], r.window[2], r.window[3]
	for ; r.position < r.to; r.position += r.from {
		t := float64(r.position) / float64(r.to)
		v := b + t/2*(c-a+t*(2*a-5*b+4*c-d+t*(3*(b-c)+d-a)))
		out = append(out, int16(max(math.MinInt16, min(math.MaxInt16, math.Round(v)))))
	}
	r.position -= r.to
	return out
}

// flush appends what the window still holds.
func (r *resampler) flush(out []int16) []int16 { return r.push(r.push(out, 0), 0) }
