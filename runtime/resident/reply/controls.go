// Package reply turns what a Harness said into what a Room is told: the text
// without its control lines, the true status of the turn, and parts that fit a
// message. It does no I/O.
package reply

import (
	"slices"
	"strings"

	"free4chat-agent/room"
)

const (
	leaveLine     = "[[free4chat:lifecycle leave]]"
	targetsPrefix = "[[free4chat:targets "
	maxTargetID   = 64
)

// Controls are what the last line of a reply asks of the Runtime.
type Controls struct {
	Targets []string
	Leave   bool
}

// cutControls takes the control line off a reply. One that is not exact stays
// in the text, where people can see that it did nothing.
func cutControls(text string) (string, Controls) {
	text = strings.TrimSpace(text)
	if hasAppMarker(text) {
		return text, Controls{}
	}
	body, last := cutLastLine(text)
	if targets := parseTargets(last); targets != nil {
		return body, Controls{Targets: targets}
	}
	if _, before := cutLastLine(body); last == leaveLine && parseTargets(before) == nil {
		return body, Controls{Leave: true}
	}
	return text, Controls{}
}

func cutLastLine(text string) (rest, line string) {
	i := strings.LastIndexByte(text, '\n')
	return strings.TrimSpace(text[:max(i, 0)]), text[i+1:]
}

func parseTargets(line string) []string {
	list, opened := strings.CutPrefix(line, targetsPrefix)
	list, closed := strings.CutSuffix(list, "]]")
	if !opened || !closed {
		return nil
	}
	var ids []string
	for id := range strings.SplitSeq(list, ",") {
		if id == "" || len(id) > maxTargetID || strings.ContainsFunc(id, notInID) {
			return nil
		}
		if len(ids) < room.MaxTargets && !slices.Contains(ids, id) {
			ids = append(ids, id)
		}
	}
	return ids
}

func notInID(r rune) bool {
	alphanumeric := 'a' <= r && r <= 'z' || 'A' <= r && r <= 'Z' || '0' <= r && r <= '9'
	return !alphanumeric && !strings.ContainsRune("._:-", r)
}
