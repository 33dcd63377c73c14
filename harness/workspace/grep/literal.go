package grep

import (
	"bytes"
	"regexp/syntax"
	"slices"
	"strings"
	"unicode/utf8"
)

// byFrequency lists the commonest bytes of source code, the commonest first.
const byFrequency = " et\tnrsaio0lcdu,pf.m/1)(gx2h=b_\"v"

// required returns the most telling text that every match of re contains.
func required(re *syntax.Regexp) string {
	switch re.Op {
	case syntax.OpLiteral:
		// The replacement character also matches bytes that do not spell it.
		if re.Flags&syntax.FoldCase == 0 && !slices.Contains(re.Rune, utf8.RuneError) {
			return string(re.Rune)
		}
	case syntax.OpCapture, syntax.OpPlus:
		return required(re.Sub[0])
	case syntax.OpConcat:
		best := ""
		for _, sub := range re.Sub {
			if text := required(sub); worth(text) > worth(best) {
				best = text
			}
		}
		return best
	}
	return ""
}

func rarity(b byte) int {
	if rank := strings.IndexByte(byFrequency, b); rank >= 0 {
		return rank
	}
	return len(byFrequency)
}

func worth(text string) int {
	sum := 0
	for _, b := range []byte(text) {
		sum += 10 + rarity(b)
	}
	return sum
}

// literal is text to look for by its rarest byte, which the processor can scan
// for many bytes at a time.
type literal struct {
	text []byte
	rare int // index in text
}

// newLiteral returns an empty literal for text too common to be worth it.
func newLiteral(text string) literal {
	if worth(text) < 30 {
		return literal{}
	}
	l := literal{text: []byte(text)}
	for i, b := range l.text {
		if rarity(b) > rarity(l.text[l.rare]) {
			l.rare = i
		}
	}
	return l
}

// find returns the offset of the literal's first occurrence, or -1.
func (l literal) find(text []byte) int {
	for at := l.rare; at < len(text); at++ {
		i := bytes.IndexByte(text[at:], l.text[l.rare])
		if i < 0 {
			break
		}
		if at += i; bytes.HasPrefix(text[at-l.rare:], l.text) {
			return at - l.rare
		}
	}
	return -1
}
