package prompt

import (
	"fmt"
	"strings"

	"free4chat-agent/room"
)

// maxSpokenBytes bounds each kind of speech in a prompt. The newest is kept.
const maxSpokenBytes = 24_000

// Spoken is what people have said aloud since a conversation last heard.
type Spoken struct {
	Segments []room.Segment // oldest first
	After    int64          // the last sequence that it heard
	Path     string         // of the file that has all of it, if one does
}

// Last returns the sequence up to which the conversation has now heard.
func (s Spoken) Last() int64 {
	if len(s.Segments) == 0 {
		return s.After
	}
	return s.Segments[len(s.Segments)-1].Sequence
}

func (w *writer) spoken(name string, s Spoken) {
	if len(s.Segments) == 0 {
		return
	}
	first := len(s.Segments) - 1
	for size := 0; first > 0; first-- {
		if size += len(spokenLine(s.Segments[first])); size+len(spokenLine(s.Segments[first-1])) > maxSpokenBytes {
			break
		}
	}
	w.line("%s: said aloud and not addressed to you. A machine wrote it down, so words may be wrong.", name)
	switch missing := s.Segments[first].Sequence - s.After - 1; {
	case s.Path != "":
		w.line("All of it is in the file %q.", s.Path)
	case missing > 0:
		w.line("%d earlier segments did not fit here. To read those that remain: context read --after-transcript-sequence %d", missing, s.After)
	}
	var lines []string
	for _, segment := range s.Segments[first:] {
		lines = append(lines, spokenLine(segment))
	}
	w.data(strings.Join(lines, "\n"))
}

func spokenLine(s room.Segment) string {
	return fmt.Sprintf("(%d) %q, participant %q: %q", s.Sequence, s.Speaker, s.ParticipantID, s.Text)
}
