package speech

import (
	"bytes"
	"compress/gzip"
	"encoding/binary"
	"encoding/json"
	"errors"
	"io"
	"slices"

	"free4chat-agent/runtime/speech/audio"
)

// A frame of Doubao's recognition protocol opens with four bytes, read as
// nibbles: version, header length in words; type, flags; serialisation,
// compression; and zero. Numbers are big-endian.
const (
	frameOpening   = 0x11
	frameAudio     = 0x21
	frameLastAudio = 0x23

	typeResult = 0x9
	typeError  = 0xf

	flagSequence = 1
	flagLast     = 2
	flagEvent    = 4
	gzipped      = 1

	maxDoubaoPayload = 8 << 20
)

// doubaoFrames returns all that a client sends for one utterance.
func doubaoFrames(pcm []int16) [][]byte {
	var frames [][]byte
	zipper := gzip.NewWriter(nil)
	add := func(kind byte, sequence int, payload []byte) {
		var zipped bytes.Buffer
		zipper.Reset(&zipped)
		_, _ = zipper.Write(payload) // to a buffer
		zipper.Close()
		frame := binary.BigEndian.AppendUint32([]byte{0x11, kind, 0x11, 0}, uint32(sequence))
		frame = binary.BigEndian.AppendUint32(frame, uint32(zipped.Len()))
		frames = append(frames, append(frame, zipped.Bytes()...))
	}
	add(frameOpening, 1, []byte(doubaoOpening))
	for chunk := range slices.Chunk(pcm, audio.HeardRate/5) {
		add(frameAudio, len(frames)+1, audio.Bytes(chunk))
	}
	add(frameLastAudio, -(len(frames) + 1), nil)
	return frames
}

type doubaoReply struct {
	code    int32 // of an error
	last    bool
	payload []byte
}

var errDoubaoFrame = errors.New("a frame from Doubao is malformed")

func parseDoubaoReply(frame []byte) (reply doubaoReply, err error) {
	if len(frame) < 4 {
		return reply, errDoubaoFrame
	}
	kind, flags := frame[1]>>4, frame[1]&0xf
	reply.last = flags&flagLast != 0
	if kind != typeResult && kind != typeError {
		return reply, nil
	}
	at := 4 * int(frame[0]&0xf)
	if flags&flagSequence != 0 {
		at += 4
	}
	if flags&flagEvent != 0 {
		at += 4
	}
	if kind == typeError && at+4 <= len(frame) {
		reply.code = int32(binary.BigEndian.Uint32(frame[at:]))
		at += 4
	}
	if at+4 > len(frame) || int64(binary.BigEndian.Uint32(frame[at:])) > int64(len(frame)-at-4) {
		return reply, errDoubaoFrame
	}
	reply.payload = frame[at+4:][:binary.BigEndian.Uint32(frame[at:])]
	if frame[2]&0xf == gzipped && len(reply.payload) > 0 {
		unzipper, err := gzip.NewReader(bytes.NewReader(reply.payload))
		if err == nil {
			reply.payload, err = io.ReadAll(io.LimitReader(unzipper, maxDoubaoPayload))
		}
		if err != nil {
			return reply, errDoubaoFrame
		}
	}
	return reply, nil
}

type utterance struct {
	Text     string `json:"text"`
	Definite bool   `json:"definite"`
	Start    int    `json:"start_time"`
	End      int    `json:"end_time"`
}

// definite returns the final utterances of a payload, whose result is an
// object that lists utterances, or an array of such objects or of utterances.
func definite(payload []byte) []utterance {
	type result struct {
		utterance
		Utterances []utterance `json:"utterances"`
	}
	var one struct{ Result result }
	var many struct{ Result []result }
	if json.Unmarshal(payload, &many) != nil && json.Unmarshal(payload, &one) == nil {
		many.Result = []result{one.Result}
	}
	var all []utterance
	for _, r := range many.Result {
		all = append(append(all, r.utterance), r.Utterances...)
	}
	return slices.DeleteFunc(all, func(u utterance) bool { return !u.Definite })
}
