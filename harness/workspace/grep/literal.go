package grep

import (
	"bytes"
	"encoding/binary"
	"regexp/syntax"
	"strings"
	"unicode/utf8"
)

const (
	// byFrequency lists the commonest bytes of source code, the commonest first.
	byFrequency = " et\tnrsaio0lcdu,pf.m/1)(gx2h=b_\"v"
	// minWorth is that of three common letters, or one rare one.
	minWorth = 30
)

// literal is text to look for by its rarest byte, which the processor can scan
// for many bytes at a time.
type literal struct {
	text    []byte
	rare    int  // index in text
	blurred bool // text went through blur, and so must what is searched
}

// literalOf returns the most telling literal that every match of re contains,
// or an empty one if none is worth looking for.
func literalOf(re *syntax.Regexp) literal {
	var best literal
	for _, l := range required(re) {
		if l.worth() >= max(minWorth, best.worth()+1) {
			best = l
		}
	}
	for i, b := range best.text {
		if rarity(b) > rarity(best.text[best.rare]) {
			best.rare = i
		}
	}
	return best
}

func required(re *syntax.Regexp) []literal {
	var all []literal
	switch re.Op {
	case syntax.OpLiteral:
		anyCase := re.Flags&syntax.FoldCase != 0
		// These match bytes that do not spell them: the replacement character
		// any invalid one, and k and s the Kelvin sign and the long s.
		irregular := func(r rune) bool {
			return r == utf8.RuneError || anyCase && (r >= utf8.RuneSelf || strings.ContainsRune("kKsS", r))
		}
		for _, text := range bytes.FieldsFunc([]byte(string(re.Rune)), irregular) {
			if anyCase {
				blur(text)
			}
			all = append(all, literal{text: text, blurred: anyCase})
		}
	case syntax.OpCapture, syntax.OpPlus, syntax.OpConcat:
		for _, sub := range re.Sub {
			all = append(all, required(sub)...)
		}
	}
	return all
}

// blur sets the bit that tells an ASCII letter's cases apart, in every byte.
func blur(text []byte) []byte {
	rest := text
	for ; len(rest) >= 8; rest = rest[8:] {
		binary.LittleEndian.PutUint64(rest, binary.LittleEndian.Uint64(rest)|0x2020202020202020)
	}
	for i := range rest {
		rest[i] |= 0x20
	}
	return text
}

func rarity(b byte) int {
	if rank := strings.IndexByte(byFrequency, b); rank >= 0 {
		return rank
	}
	return len(byFrequency)
}

func (l literal) worth() int {
	sum := 0
	for _, b := range l.text {
		sum += 10 + rarity(b)
	}
	return sum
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
