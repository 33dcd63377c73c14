package grep

import (
	"encoding/binary"
	"regexp/syntax"
	"slices"
	"unicode/utf8"
)

// maxStates bounds an automaton at 2 MiB. Past that it passes lines on.
const maxStates = 2048

// A transition is the offset in the table of the next state's row, or one of
// these. Row 0 is the start of a line.
const (
	unbuilt   = -1
	candidate = -2
)

// automaton is a deterministic form of a program, built as the text asks for
// its states. It knows ASCII only: at any other byte, the line is a candidate.
type automaton struct {
	prog   *syntax.Prog
	table  []int32 // a row of 256 transitions for each state
	states []state
	rows   map[string]int32 // by state.key
}

// state is a place between two bytes of a line.
type state struct {
	threads  []uint32 // instructions reached, before following empty ones
	previous rune     // -1 at the start, else a stand-in for a word or other character
}

func (s state) key() string {
	key, _ := binary.Append([]byte{byte(s.previous)}, binary.LittleEndian, s.threads)
	return string(key)
}

func newAutomaton(prog *syntax.Prog) *automaton {
	a := &automaton{prog: prog, rows: map[string]int32{}}
	a.row(state{previous: -1})
	return a
}

// find returns an offset in the first line that may match, or -1.
func (a *automaton) find(text []byte) int {
	table, row := a.table, int32(0)
	for i, b := range text {
		next := table[int(row)+int(b)]
		if next < 0 {
			if next = a.step(row, b); next == candidate {
				return i
			}
			table = a.table
		}
		row = next
	}
	if len(text) > 0 && text[len(text)-1] != '\n' && a.step(row, '\n') == candidate {
		return len(text) - 1
	}
	return -1
}

func (a *automaton) step(row int32, b byte) int32 {
	at := int(row) + int(b)
	if a.table[at] == unbuilt {
		next := a.build(a.states[row/256], b)
		a.table[at] = next
	}
	return a.table[at]
}

func (a *automaton) build(s state, b byte) int32 {
	if b >= utf8.RuneSelf {
		return candidate
	}
	if b == '\n' || b == '\r' { // a CR may or may not be part of the line's end
		if _, matched := a.advance(s, -1); matched {
			return candidate
		}
	}
	if b == '\n' {
		return 0
	}
	threads, matched := a.advance(s, rune(b))
	if matched {
		return candidate
	}
	next := state{threads: threads, previous: ' '}
	if syntax.IsWordChar(rune(b)) {
		next.previous = 'a'
	}
	return a.row(next)
}

// advance returns the threads that survive r, which is -1 at the end of a line,
// and whether one of them had matched before it. A match may begin anywhere.
func (a *automaton) advance(s state, r rune) (threads []uint32, matched bool) {
	context := syntax.EmptyOpContext(s.previous, r)
	seen := make([]bool, len(a.prog.Inst))
	for pending := append([]uint32{uint32(a.prog.Start)}, s.threads...); len(pending) > 0; {
		pc := pending[len(pending)-1]
		if pending = pending[:len(pending)-1]; seen[pc] {
			continue
		}
		seen[pc] = true
		switch inst := &a.prog.Inst[pc]; inst.Op {
		case syntax.InstMatch:
			return nil, true
		case syntax.InstAlt, syntax.InstAltMatch:
			pending = append(pending, inst.Out, inst.Arg)
		case syntax.InstCapture, syntax.InstNop:
			pending = append(pending, inst.Out)
		case syntax.InstEmptyWidth:
			if syntax.EmptyOp(inst.Arg)&^context == 0 {
				pending = append(pending, inst.Out)
			}
		case syntax.InstRune, syntax.InstRune1, syntax.InstRuneAny, syntax.InstRuneAnyNotNL:
			if inst.MatchRune(r) {
				threads = append(threads, inst.Out)
			}
		}
	}
	slices.Sort(threads)
	return slices.Compact(threads), false
}

// row returns the row of s, adding one if there is room.
func (a *automaton) row(s state) int32 {
	key := s.key()
	if row, ok := a.rows[key]; ok {
		return row
	}
	if len(a.states) == maxStates {
		return candidate
	}
	a.rows[key] = int32(len(a.table))
	a.states = append(a.states, s)
	a.table = append(a.table, slices.Repeat([]int32{unbuilt}, 256)...)
	return a.rows[key]
}
