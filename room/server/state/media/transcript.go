package media

import (
	"cmp"
	"encoding/json"
	"maps"
	"slices"

	"free4chat-agent/room"
)

const (
	maxSegments     = 500
	maxSegmentBytes = 96 << 10 // of all of them, as JSON
)

// Segments is the retained Live Transcript. An element of kept is never
// overwritten, so slices of it may leave the Room.
type Segments struct {
	kept  []room.Segment
	bytes int
}

// All returns them, oldest first.
func (s *Segments) All() []room.Segment {
	if s.kept == nil {
		return []room.Segment{}
	}
	return slices.Clip(s.kept)
}

// Bytes is their size as JSON.
func (s *Segments) Bytes() int { return s.bytes }

// Add appends a segment. The first keeps any sequence that it has.
func (s *Segments) Add(segment room.Segment) room.Segment {
	if segment.Sequence = max(segment.Sequence, 1); len(s.kept) > 0 {
		segment.Sequence = s.kept[len(s.kept)-1].Sequence + 1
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

// Page selects segments as read_context selects events.
func (s *Segments) Page(args room.ContextArgs) room.TranscriptPage {
	all := s.All()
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
	until int64 // when they can no longer be quoted
}

// depart records that someone has hung up. Recognition ends after the speech does.
func (m *Media) depart(who room.Author) {
	now := m.room.Now()
	maps.DeleteFunc(m.hungUp, func(_ string, d departure) bool { return now >= d.until })
	m.hungUp[who.ID] = departure{who, now + m.rules.LastWords.Milliseconds()}
}

// source returns whom a segment may be attributed to, or nobody.
func (m *Media) source(id string) room.Author {
	if p := m.peer(id); p != nil && p.seat.Seated() {
		return p.Author
	}
	if d := m.hungUp[id]; m.room.Now() < d.until {
		return d.Author
	}
	return room.Author{}
}

// lastWords is an Agent's leave to finish a transcript that has been stopped.
type lastWords struct{ epoch, until int64 }

// AppendSegment adds an utterance to the Live Transcript. It wakes no Agent.
func (p *Peer) AppendSegment(s room.SegmentAppend) (room.Appended, error) {
	m := p.m
	result := room.Appended{ExpiresAt: m.room.ExpiresAt()}
	if err := s.Clean(); err != nil {
		return result, err
	}
	result.Duplicate = slices.ContainsFunc(m.Segments.kept, func(k room.Segment) bool { return k.Epoch == s.Epoch && k.SegmentID == s.SegmentID })
	source := m.source(s.SourceParticipantID)
	finishing := s.Epoch == p.stopped.epoch && m.room.Now() < p.stopped.until
	switch {
	case !finishing && !m.transcript.Active:
		return result, room.Refuse("live_transcript_inactive", "The Live Transcript has been stopped.")
	case !finishing && s.Epoch != m.transcript.Epoch:
		return result, room.Refuse("live_transcript_epoch_mismatch", "The Live Transcript has been started again since.")
	case !finishing && !p.transcribes():
		return result, errNotTranscribing
	case result.Duplicate:
		return result, nil
	case source.Kind != room.Human:
		return result, room.Refuse("invalid_live_transcript_source", "sourceParticipantId must be a person in the Room.")
	}
	result.Segment = new(m.Segments.Add(room.Segment{
		SegmentID: s.SegmentID, Epoch: s.Epoch, ParticipantID: source.ID, Speaker: source.Name, Text: s.Text, CreatedAt: m.room.Now(),
	}))
	m.room.Changed()
	return result, nil
}
