// Package grep finds the lines that match a regular expression, many times
// faster than running package regexp over each.
//
// Two filters pass over most of the text: a scan for a literal that every match
// must contain, and a lazily built automaton. Either may let through a line
// that does not match, so package regexp always has the last word. The
// automaton is for patterns with no literal, on which package regexp alone takes
// up to five times as long as git grep.
package grep

import (
	"bytes"
	"iter"
	"regexp"
	"regexp/syntax"
)

// Pattern is a compiled expression. It is safe for concurrent use.
type Pattern struct {
	re      *regexp.Regexp
	literal literal
	prog    *syntax.Prog
}

// Compile parses an expression in the syntax of package regexp.
func Compile(expr string) (*Pattern, error) {
	re, err := regexp.Compile(expr)
	if err != nil {
		return nil, err
	}
	tree, err := syntax.Parse(expr, syntax.Perl)
	if err != nil {
		return nil, err
	}
	tree = tree.Simplify()
	prog, err := syntax.Compile(tree)
	return &Pattern{re: re, literal: literalOf(tree), prog: prog}, err
}

// Index returns the offset of the first match in a line, or -1.
func (p *Pattern) Index(line []byte) int {
	if at := p.re.FindIndex(line); at != nil {
		return at[0]
	}
	return -1
}

// Matcher searches for a Pattern on one goroutine, and gets faster with use.
type Matcher struct {
	*Pattern
	automaton *automaton
	blurred   []byte // a buffer for the text, if the literal is blurred
}

// Matcher returns a new Matcher.
func (p *Pattern) Matcher() *Matcher { return &Matcher{Pattern: p, automaton: newAutomaton(p.prog)} }

// Lines yields each matching line with its number, without its LF or CRLF.
func (m *Matcher) Lines(text []byte) iter.Seq2[int, []byte] {
	return func(yield func(int, []byte) bool) {
		scanned := text
		if m.literal.blurred {
			m.blurred = blur(append(m.blurred[:0], text...))
			scanned = m.blurred
		}
		number, counted := 1, 0
		for from := 0; from < len(text); {
			at := m.candidate(scanned[from:])
			if at < 0 {
				return
			}
			start := from + bytes.LastIndexByte(text[from:from+at], '\n') + 1
			line, _, ended := bytes.Cut(text[start:], []byte("\n"))
			from = start + len(line) + 1
			if len(m.literal.text) > 0 && m.automaton.find(line) < 0 {
				continue
			}
			if ended {
				line = bytes.TrimSuffix(line, []byte("\r"))
			}
			if !m.re.Match(line) {
				continue
			}
			number, counted = number+bytes.Count(text[counted:start], []byte("\n")), start
			if !yield(number, line) {
				return
			}
		}
	}
}

// candidate returns an offset in the first line that may match, or -1.
func (m *Matcher) candidate(text []byte) int {
	if len(m.literal.text) > 0 {
		return m.literal.find(text)
	}
	return m.automaton.find(text)
}
