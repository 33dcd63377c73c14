package state

import (
	"cmp"
	"encoding/json"
	"slices"

	"free4chat-agent/room"
)

const (
	maxSegments     = 500
	maxSegmentBytes = 96 << 10 // of all of them, as JSON
)

// segments is the retained Live Transcript. An element of kept is never
// overwritten, so slices of it may leave the Room.
type segments struct {
	kept  []room.Segment
	bytes int
}

func (s *segments) all() []room.Segment {
	if s.kept == nil {
		return []room.Segment{}
	}
	return slices.Clip(s.kept)
}

func (s *segments) add(segment room.Segment) room.Segment {
	if segment.Sequence = 1; len(s.kept) > 0 {
		segment.Sequence += s.kept[len(s.kept)-1].Sequence
	}
	s.kept, s.bytes = append(s.kept, segment), s.bytes+segmentBytes(segment)
	for len(s.kept) > maxSegments || s.bytes > maxSegmentBytes { // one alone always fits
		s.kept, s.bytes = s.kept[1:], s.bytes-segmentBytes(s.kept[0])
	}
	return segment
}

func segmentBytes(segment room.Segment) int {
	encoded, _ := json.Marshal(segment) // strings and numbers
	return len(encoded) + len(",")
}

// page selects segments as Agent.Context selects events.
func (s *segments) page(args room.ContextArgs) room.TranscriptPage {
	all := s.all()
	if len(all) == 0 {
		return room.TranscriptPage{Segments: all}
	}
	w := room.Window{OldestSequence: all[0].Sequence, NewestSequence: all[len(all)-1].Sequence}
	upTo := func(sequence int64) int { // sequences have no gaps
		return int(min(max(sequence, w.OldestSequence-1), w.NewestSequence) - w.OldestSequence + 1)
	}
	after, before := args.AfterTranscriptSequence, args.BeforeTranscriptSequence
	from, to := 0, len(all)
	if after != nil {
		from, w.Truncated = upTo(*after), max(*after, 0) < w.OldestSequence-1
	}
	if before != nil {
		to = max(from, upTo(max(*before, 0)-1))
	}
	if limit := cmp.Or(args.TranscriptLimit, room.MaxContextPage/2); before != nil && after == nil {
		from = max(from, to-limit)
	} else {
		to = min(to, from+limit)
	}
	w.HasMoreBefore, w.HasMoreAfter = from > 0, to < len(all)
	return room.TranscriptPage{Segments: all[from:to:to], Window: w}
}

// departure is the end of someone's media session.
type departure struct {
	room.Author
	at int64
}

// source returns whom a segment may be attributed to, or nobody.
func (r *Room) source(id string) room.Author {
	if s := r.seat(id); s != nil && s.standing == seated {
		return s.Author
	}
	if d, ok := r.hungUp.get(id); ok && r.now-d.at < r.rules.LastWords.Milliseconds() {
		return d.Author
	}
	return room.Author{}
}

// AppendSegment adds an utterance to the Live Transcript. It wakes no Agent.
func (a Agent) AppendSegment(s room.SegmentAppend) (room.Appended, error) {
	r := a.r
	result := room.Appended{ExpiresAt: r.ExpiresAt()}
	if err := s.Clean(); err != nil {
		return result, err
	}
	result.Duplicate = slices.ContainsFunc(r.segments.kept, func(k room.Segment) bool { return k.Epoch == s.Epoch && k.SegmentID == s.SegmentID })
	source := r.source(s.SourceParticipantID)
	switch {
	case !r.transcript.Active:
		return result, room.Refuse("live_transcript_inactive", "The Live Transcript has been stopped.")
	case s.Epoch != r.transcript.Epoch:
		return result, room.Refuse("live_transcript_epoch_mismatch", "The Live Transcript has been started again since.")
	case !a.transcribes():
		return result, errNotTranscribing
	case result.Duplicate:
		return result, nil
	case source.Kind != room.Human:
		return result, room.Refuse("invalid_live_transcript_source", "sourceParticipantId must be a person in the Room.")
	}
	result.Segment = new(r.segments.add(room.Segment{
		SegmentID: s.SegmentID, Epoch: s.Epoch, ParticipantID: source.ID, Speaker: source.Name, Text: s.Text, CreatedAt: r.now,
	}))
	r.version++
	return result, nil
}
