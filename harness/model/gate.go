package model

import (
	"encoding/json"
	"strings"
)

// gate passes streamed text on as soon as it is known to be part of the
// answer. It drops leading thoughts, holds back whatever may be a tool request,
// and streams the content of a final answer written as JSON.
type gate struct {
	show    func(string)
	actions bool // tools were offered, so the text may hold a request

	raw     strings.Builder
	started bool // past any thoughts
	begin   int  // where in raw the text after the thoughts begins
	next    int  // how much of that text has been dealt with
	state   gateState
	shown   strings.Builder
}

type gateState int

const (
	inProse   gateState = iota
	inRequest           // held until the reply ends
	inFinal             // inside the content string of a final answer
	pastFinal
)

func (g *gate) write(delta string) {
	g.raw.WriteString(delta)
	if !g.started {
		rest, settled := afterThoughts(g.raw.String())
		if !settled {
			return
		}
		g.started, g.begin = true, g.raw.Len()-len(rest)
	}
	text := g.raw.String()[g.begin:]
	if g.state == inProse {
		g.prose(text)
	}
	if g.state == inRequest && g.next == 0 {
		if n := finalOpening(text); n > 0 {
			g.state, g.next = inFinal, n
		}
	}
	if g.state == inFinal {
		g.final(text)
	}
}

func (g *gate) prose(text string) {
	end := len(text)
	if g.actions {
		for end = candidate(text, g.next); end < len(text); end = candidate(text, end+1) {
			yes, undecided := opening(text[end:min(len(text), end+256)])
			if yes {
				g.state = inRequest
			}
			if yes || undecided {
				break
			}
		}
	}
	g.emit(text[g.next:end])
	g.next = end
}

// finalOpening returns the offset of the content of a final answer, or 0.
func finalOpening(text string) int {
	rest := unwrap(text)
	for _, token := range []string{"{", `"type"`, ":", `"final"`, ",", `"content"`, ":", `"`} {
		var ok bool
		if rest, ok = strings.CutPrefix(skipSpace(rest), token); !ok {
			return 0
		}
	}
	return len(text) - len(rest)
}

// final decodes as much of the content string as has fully arrived.
func (g *gate) final(text string) {
	end := g.next
	for end < len(text) {
		if text[end] == '"' {
			g.state = pastFinal
			break
		}
		n := unitLength(text[end:])
		if end+n > len(text) {
			break
		}
		end += n
	}
	var content string
	if json.Unmarshal([]byte(`"`+text[g.next:end]+`"`), &content) != nil {
		g.state = pastFinal
	}
	g.emit(content)
	g.next = end
}

// unitLength is the length of the byte or escape that starts part of a JSON
// string. A surrogate pair is one unit.
func unitLength(s string) int {
	switch {
	case s[0] != '\\':
		return 1
	case !strings.HasPrefix(s, `\u`):
		return 2
	case len(s) >= 4 && strings.ContainsRune("dD", rune(s[2])) && strings.ContainsRune("89abAB", rune(s[3])):
		return 12
	}
	return 6
}

func (g *gate) emit(text string) {
	if text != "" {
		g.shown.WriteString(text)
		g.show(text)
	}
}

// finish shows what is left of the answer, now that it is known.
func (g *gate) finish(answer string) {
	if rest, ok := strings.CutPrefix(answer, g.shown.String()); ok {
		g.emit(rest)
	}
}
