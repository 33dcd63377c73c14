package state_test

import (
	"cmp"
	"encoding/json"
	"fmt"
	"strings"
	"testing"

	"free4chat-agent/room"
	"free4chat-agent/room/server/state"
)

// showGrants reports an Agent's media state, if it has changed.
func (s *stage) showGrants(a *actor, m *room.MediaState) {
	const start = 1_800_000_000_000
	var parts []string
	if m.LiveTranscript.Active {
		parts = append(parts, fmt.Sprintf("transcript %d by %s", m.LiveTranscript.Epoch, cmp.Or(m.LiveTranscript.ProducerRuntimeHostID, "another")))
	}
	if m.MeetingNotes.Active {
		parts = append(parts, fmt.Sprint("notes ", m.MeetingNotes.StartedAt-start))
	}
	if m.AgentVoiceEnabledAt != 0 {
		parts = append(parts, fmt.Sprint("voice ", m.AgentVoiceEnabledAt-start))
	}
	if grants := strings.Join(parts, ", "); grants != a.grants {
		a.grants = grants
		s.say("to %s: %s", a.name, cmp.Or(grants, "no grant"))
	}
}

func (s *stage) appendSegment(agent state.Agent, segment room.SegmentAppend) error {
	switch result, err := agent.AppendSegment(segment); {
	case err != nil:
		return err
	case result.Duplicate:
		s.say("a duplicate")
	default:
		s.say("segment %d, %s: %q", result.Segment.Sequence, result.Segment.Speaker, result.Segment.Text)
	}
	return nil
}

// transcribed returns the Agent of a Room in which n segments of a text were said.
func transcribed(t *testing.T, n int, text string) state.Agent {
	s := &stage{t: t}
	for line := range strings.Lines(`room ownerless
		ada enters
		bot joins
		bot host {runtimeHostId:"laptop-1", speech:{stt:true}}
		ada live-transcript-start {runtimeHostId:"laptop-1"}`) {
		s.play(strings.TrimSpace(line))
	}
	bot, _ := s.room.Agent(s.actor("bot").id, s.actor("bot").token)
	for i := range n {
		if _, err := bot.AppendSegment(room.SegmentAppend{Epoch: 1, SegmentID: fmt.Sprint(i), SourceParticipantID: s.actor("ada").id, Text: text}); err != nil {
			t.Fatal(err)
		}
	}
	if info, _ := s.room.Info(""); n > 0 {
		encoded, _ := json.Marshal(info.LiveTranscriptSegments)
		if kept := info.LiveTranscriptSegments; len(kept) > 500 || len(encoded) > 96<<10 || kept[len(kept)-1].Sequence != int64(n) {
			t.Errorf("%d segments are kept, in %d bytes", len(kept), len(encoded))
		}
	}
	return bot
}

func TestTheTranscriptKeepsItsNewestSegmentsWithinBothLimits(t *testing.T) {
	for text, oldest := range map[string]int64{"Hi.": 101, strings.Repeat("é", 4000): 589} {
		page, _ := transcribed(t, 600, text).Context(room.ContextArgs{})
		if got := page.LiveTranscript.OldestSequence; got != oldest {
			t.Errorf("of segments of %d bytes, the oldest is %d, want %d", len(text), got, oldest)
		}
	}
}

func TestTheTranscriptIsReadInPages(t *testing.T) {
	bot := transcribed(t, 600, "Hi.")
	at := func(n int64) *int64 { return &n }
	for want, args := range map[string]room.ContextArgs{
		"101-125 after":           {},
		"101-103 after truncated": {AfterTranscriptSequence: at(99), TranscriptLimit: 3},
		"101-103 after":           {AfterTranscriptSequence: at(100), TranscriptLimit: 3},
		"599-600 before":          {AfterTranscriptSequence: at(598)},
		"197-199 before after":    {BeforeTranscriptSequence: at(200), TranscriptLimit: 3},
		"151-152 before after":    {AfterTranscriptSequence: at(150), BeforeTranscriptSequence: at(153)},
		"none before":             {AfterTranscriptSequence: at(1<<63 - 1)},
		"none after":              {BeforeTranscriptSequence: at(-1 << 63)},
	} {
		result, _ := bot.Context(args)
		page, got := result.LiveTranscript, "none"
		if n := len(page.Segments); n > 0 {
			got = fmt.Sprint(page.Segments[0].Sequence, "-", page.Segments[n-1].Sequence)
		}
		got += map[bool]string{true: " before"}[page.HasMoreBefore] + map[bool]string{true: " after"}[page.HasMoreAfter] + map[bool]string{true: " truncated"}[page.Truncated]
		if got != want {
			t.Errorf("got %s, want %s", got, want)
		}
	}
}
