package checks

import (
	"io"
	"strings"
	"unicode/utf8"

	"free4chat-agent/internal/proc"
	"free4chat-agent/internal/redact"
)

const maxClueLineBytes = 1024

// stream turns one output of a command, of any length, into redacted text.
type stream struct {
	kept   proc.Output
	hidden redact.Stream
	// deliver gets whole characters, and the start of each line that they end.
	deliver func(text string, lines []string)

	partial string // the start of a character
	line    string // the start of the unfinished line
}

func newStream(limit int, secrets *redact.Secrets, deliver func(text string, lines []string)) *stream {
	return &stream{kept: proc.Output{Head: limit, Tail: limit}, hidden: redact.Stream{Secrets: secrets}, deliver: deliver}
}

func (s *stream) Write(data []byte) (int, error) {
	s.take(s.hidden.Next(string(data)), false)
	return len(data), nil
}

func (s *stream) flush() { s.take(s.hidden.Flush(), true) }

func (s *stream) take(text string, last bool) {
	_, _ = io.WriteString(&s.kept, text)
	var lines []string
	for part := range strings.Lines(text) {
		if s.line += part[:min(len(part), maxClueLineBytes-len(s.line))]; strings.HasSuffix(part, "\n") {
			lines, s.line = append(lines, s.line), ""
		}
	}
	text, s.partial = s.partial+text, ""
	if last {
		lines = append(lines, s.line)
	}
	for i := max(0, len(text)-utf8.UTFMax+1); i < len(text) && !last; i++ {
		if !utf8.FullRuneInString(text[i:]) {
			text, s.partial = text[:i], text[i:]
		}
	}
	s.deliver(strings.ToValidUTF8(text, "?"), lines)
}

// text returns what was kept, in at most limit bytes.
func (s *stream) text(limit int) string { return strings.ToValidUTF8(s.kept.Ends(limit), "?") }
