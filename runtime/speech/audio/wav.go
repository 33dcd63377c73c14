// Package audio holds the signal rules of speech: WAV framing, resampling and
// cutting a stream into utterances. All audio is mono, 16 bits a sample.
package audio

import (
	"bufio"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"math"
)

// Sample rates, in Hz.
const (
	HeardRate  = 16000 // what recognisers are given
	SpokenRate = 48000 // what is sent to a Room
)

var le = binary.LittleEndian

// Bytes returns pcm as little-endian bytes.
func Bytes(pcm []int16) []byte {
	data := make([]byte, 0, 2*len(pcm))
	for _, s := range pcm {
		data = le.AppendUint16(data, uint16(s))
	}
	return data
}

// WAV returns pcm as a WAV file.
func WAV(pcm []int16, rate int) []byte {
	size := uint32(2 * len(pcm))
	file := le.AppendUint32([]byte("RIFF"), 36+size)
	file = le.AppendUint32(append(file, "WAVEfmt "...), 16)
	file, _ = binary.Append(file, le, wavFormat{integerPCM, 1, uint32(rate), uint32(2 * rate), 2, 16}) // fixed size
	file = le.AppendUint32(append(file, "data"...), size)
	return append(file, Bytes(pcm)...)
}

const (
	integerPCM = 1
	floatPCM   = 3
	extensible = 0xfffe
)

type wavFormat struct {
	Encoding, Channels   uint16
	Rate, BytesPerSecond uint32
	FrameBytes, Bits     uint16
}

// ErrNotWAV means that a stream is not a WAV file that Stream can read.
var ErrNotWAV = errors.New("not a WAV file of 16-bit or floating-point samples")

// Stream reads a WAV file and emits it at the given rate as it arrives, in
// slices that emit may keep.
func Stream(file io.Reader, rate int, emit func([]int16) error) error {
	r := bufio.NewReader(file)
	format, size, err := readHeader(r)
	if err != nil {
		return err
	}
	// A program that streams cannot know the length, and writes a placeholder.
	if size == 0 || size >= 0x7fff0000 {
		return format.stream(r, rate, emit)
	}
	return format.stream(io.LimitReader(r, int64(size)), rate, emit)
}

// StreamRaw is Stream for little-endian samples at rate from, with no header.
func StreamRaw(r io.Reader, from, rate int, emit func([]int16) error) error {
	return wavFormat{Encoding: integerPCM, Channels: 1, Rate: uint32(from), Bits: 16}.stream(r, rate, emit)
}

func readHeader(r *bufio.Reader) (format wavFormat, dataSize uint32, err error) {
	var riff [12]byte
	if _, err := io.ReadFull(r, riff[:]); err != nil || string(riff[:4]) != "RIFF" || string(riff[8:]) != "WAVE" {
		return format, 0, ErrNotWAV
	}
	for {
		var chunk struct {
			ID   [4]byte
			Size uint32
		}
		if binary.Read(r, le, &chunk) != nil {
			return format, 0, ErrNotWAV
		}
		if string(chunk.ID[:]) == "data" {
			return format, chunk.Size, format.check()
		}
		body := make([]byte, min(chunk.Size, 1<<20)+chunk.Size%2)
		if _, err := io.ReadFull(r, body); err != nil {
			return format, 0, ErrNotWAV
		}
		if string(chunk.ID[:]) == "fmt " {
			_, _ = binary.Decode(body, le, &format) // check refuses a short one
			if format.Encoding == extensible && len(body) >= 26 {
				format.Encoding = le.Uint16(body[24:])
			}
		}
	}
}

func (f wavFormat) check() error {
	known := (f.Encoding == integerPCM && f.Bits == 16) || (f.Encoding == floatPCM && f.Bits == 32)
	if !known || f.Channels < 1 || f.Channels > 8 || f.Rate < 8000 || f.Rate > 192_000 {
		return fmt.Errorf("%w (encoding %d, %d bits, %d channels, %d Hz)", ErrNotWAV, f.Encoding, f.Bits, f.Channels, f.Rate)
	}
	return nil
}

func (f wavFormat) stream(r io.Reader, rate int, emit func([]int16) error) error {
	frameBytes := int(f.Channels * f.Bits / 8)
	resampler := newResampler(int(f.Rate), rate)
	buffer := make([]byte, 2048*frameBytes)
	for held := 0; ; {
		n, err := r.Read(buffer[held:])
		held += n
		whole := held - held%frameBytes
		var pcm []int16
		for at := 0; at < whole; at += frameBytes {
			pcm = resampler.push(pcm, f.mix(buffer[at:at+frameBytes]))
		}
		held = copy(buffer, buffer[whole:held])
		if errors.Is(err, io.EOF) {
			pcm = resampler.flush(pcm)
		}
		if len(pcm) > 0 {
			if err := emit(pcm); err != nil {
				return err
			}
		}
		if errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return err
		}
	}
}

// mix averages the channels of one frame.
func (f wavFormat) mix(frame []byte) float64 {
	var sum float64
	for ; len(frame) > 0; frame = frame[f.Bits/8:] {
		if f.Encoding == floatPCM {
			sum += float64(math.Float32frombits(le.Uint32(frame))) * math.MaxInt16
		} else {
			sum += float64(int16(le.Uint16(frame)))
		}
	}
	return sum / float64(f.Channels)
}
