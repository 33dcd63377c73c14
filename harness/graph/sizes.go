package graph

import (
	"free4chat-agent/harness/history"
	"free4chat-agent/harness/model"
)

// sizes are how much text of each kind a model is given at once, in characters.
// A character takes at most a token, so a size that is a share of the window's
// room fits whatever the script.
type sizes struct {
	readLines, readChars int
	result               int // of any other tool, before the rest is paged
	output               int // that is kept of a command's
	evidence             int // tagged and related files
	brief                int // pasted or attached to a request
}

func sizesFor(spec model.Spec) sizes {
	room := history.Room(history.Window(spec))
	s := sizes{readLines: 2000, readChars: min(64<<10, room), result: min(32<<10, room/2), output: 32 << 10, evidence: min(48_000, room), brief: room}
	if spec.Profile == model.Small {
		s.readLines, s.readChars, s.result, s.output = 120, min(4000, room), min(3000, room), 8<<10
	}
	if spec.Local {
		s.evidence = min(6000, room)
	}
	return s
}
