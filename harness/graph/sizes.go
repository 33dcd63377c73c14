package graph

import (
	"unicode/utf8"

	"free4chat-agent/harness/history"
	"free4chat-agent/harness/model"
)

// sizes are how much text of each kind a model is given at once, in characters.
type sizes struct {
	room int // of the window, in tokens

	readLines, readChars int
	result               int // of any other tool, before the rest is paged
	output               int // that is kept of a command's
	evidence             int // tagged and related files
}

func sizesFor(spec model.Spec) sizes {
	room := history.Room(history.Window(spec))
	s := sizes{room: room, readLines: 2000, readChars: 64 << 10, result: min(32<<10, room/2), output: 32 << 10, evidence: min(48_000, room)}
	if spec.Profile == model.Small {
		s.readLines, s.readChars, s.result, s.output = 120, 4000, min(3000, room), 8<<10
	}
	if spec.Local {
		s.evidence = min(6000, room)
	}
	return s
}

// charsIn returns how many characters of text fit in so many bytes. In any
// script a byte takes at most half a token, and a character up to a whole one, so
// a share of the window is measured in bytes.
func charsIn(text string, bytes int) int { return utf8.RuneCountInString(text[:min(len(text), bytes)]) }
