// Package render lays text out for a terminal: Markdown, code, diffs and the
// coding agent's reports. It does no I/O.
//
// Text reaches a line only as a [Span], whose control characters are spelled
// out on the way. So nothing that a model or a file says can act on a terminal.
package render

import (
	"math"
	"slices"
	"strings"
	"unicode/utf8"

	"charm.land/lipgloss/v2"
	"github.com/charmbracelet/x/ansi"

	"free4chat-agent/internal/plain"
)

// Style is a colour and any number of attributes, joined with |.
type Style uint16

// The colours. All but Mint come from the terminal's own palette, and so suit
// light and dark themes alike.
const (
	Plain Style = iota
	Red
	Green
	Yellow
	Blue
	Magenta
	Cyan
	Mint

	colours Style = 7
)

// The attributes.
const (
	Bold Style = 8 << iota
	Muted
	Italic
	Underline
	Struck
)

func (s Style) paint(text string) string {
	if s == Plain || text == "" {
		return text
	}
	var sgr ansi.Style
	switch colour := s & colours; colour {
	case Plain:
	case Mint:
		sgr = sgr.ForegroundColor(lipgloss.ANSIColor(121))
	default:
		sgr = sgr.ForegroundColor(ansi.BasicColor(colour))
	}
	for i, attr := range []ansi.Style{ansi.NewStyle().Bold(), ansi.NewStyle().Faint(), ansi.NewStyle().Italic(true), ansi.NewStyle().Underline(true), ansi.NewStyle().Strikethrough(true)} {
		if s&(Bold<<i) != 0 {
			sgr = append(sgr, attr...)
		}
	}
	return sgr.Styled(text)
}

// Span is untrusted text in one style.
type Span struct {
	text   string // with each tab as spaces
	tabbed string
	style  Style
}

// Of returns text in the style, made harmless.
func (s Style) Of(text string) Span {
	text = plain.Text(text)
	return Span{strings.ReplaceAll(text, "\t", "    "), text, s}
}

// Endless is the width of a pipe or a file. Nothing wraps there, and tabs stay tabs.
const Endless = math.MaxInt32

// Block is content that can be laid out at any width. No line that it returns
// is wider than that.
type Block func(width int) []string

// String returns the block's lines, each ended by a newline.
func (b Block) String(width int) string {
	var text strings.Builder
	for _, line := range b(width) {
		text.WriteString(line + "\n")
	}
	return text.String()
}

// Line returns spans as one line, cut with an ellipsis to fit.
func Line(width int, spans ...Span) string {
	var line strings.Builder
	for _, s := range spans {
		line.WriteString(s.style.paint(strings.ReplaceAll(s.text, "\n", " ")))
	}
	return ansi.Truncate(line.String(), max(width, 0), "…")
}

// Text is prose, wrapped between words.
func Text(spans ...Span) Block {
	return func(width int) []string { return wrap(spans, width, true) }
}

// Exact is text in which every space counts. It wraps at the last column.
func Exact(spans ...Span) Block {
	return func(width int) []string { return wrap(spans, width, false) }
}

// Stack puts blocks one under another, leaving out those that are nil.
func Stack(blocks ...Block) Block {
	return func(width int) (lines []string) {
		for _, b := range blocks {
			if b != nil {
				lines = append(lines, b(width)...)
			}
		}
		return lines
	}
}

// Spaced is Stack with an empty line between blocks.
func Spaced(blocks ...Block) Block {
	return func(width int) (lines []string) {
		for _, b := range blocks {
			more := Stack(b)(width)
			if len(lines) > 0 && len(more) > 0 {
				lines = append(lines, "")
			}
			lines = append(lines, more...)
		}
		return lines
	}
}

// Hang puts a mark before a block's first line, and indents the rest to match.
func Hang(mark Span, b Block) Block {
	return prefixed(mark, Plain.Of(strings.Repeat(" ", ansi.StringWidth(mark.text))), b)
}

// Indent puts the same mark before each line.
func Indent(mark Span, b Block) Block { return prefixed(mark, mark, b) }

func prefixed(first, rest Span, b Block) Block {
	return func(width int) []string {
		room := width - ansi.StringWidth(first.text)
		if room < 4 { // the text matters more than its margin
			return b(width)
		}
		lines := b(room)
		mark, later := first.style.paint(first.text), rest.style.paint(rest.text)
		for i, line := range lines {
			lines[i], mark = mark+line, later
		}
		return lines
	}
}

// Row is a label and what it stands for.
type Row struct {
	Label string
	Value []Span
}

// Table lines up values beside their labels, or under them if that leaves the
// values too little room.
func Table(style Style, rows ...Row) Block {
	const longLabel, shortValue = 34, 22
	column := 0
	for _, r := range rows {
		if n := ansi.StringWidth(style.Of(r.Label).text); n <= longLabel {
			column = max(column, n+2)
		}
	}
	return func(width int) (lines []string) {
		indent := column
		if width-column < shortValue {
			indent = 0
		}
		for _, r := range rows {
			label := style.Of(plain.Line(r.Label))
			row := Stack(Text(label), Indent(Plain.Of(strings.Repeat(" ", max(indent, 2))), Text(r.Value...)))
			if gap := indent - ansi.StringWidth(label.text); gap >= 2 {
				row = Hang(style.Of(label.text+strings.Repeat(" ", gap)), Text(r.Value...))
			}
			lines = append(lines, row(width)...)
		}
		return lines
	}
}

// Field lays out text that is being edited, and finds the cell of the cursor,
// which is a byte offset in it. The last column is kept for the cursor.
func Field(text string, cursor, width int) (lines []string, x, y int) {
	at, shown := len(Plain.Of(text[:cursor]).text), Plain.Of(text).text
	for i, r := range breaks(shown, width-1, true) {
		lines = append(lines, shown[r.from:r.to])
		if at >= r.from {
			x, y = min(ansi.StringWidth(shown[r.from:min(at, len(shown), r.to+1)]), max(width-1, 0)), i
		}
	}
	return lines, x, y
}

func wrap(spans []Span, width int, words bool) (lines []string) {
	if width > Endless/2 { // margins have taken some of it
		spans = slices.Clone(spans)
		for i := range spans {
			spans[i].text = spans[i].tabbed
		}
	}
	var whole strings.Builder
	for _, s := range spans {
		whole.WriteString(s.text)
	}
	start := 0 // of spans[0]
	for _, r := range breaks(whole.String(), width, words) {
		var line strings.Builder
		for len(spans) > 0 && start < r.to {
			s := spans[0]
			if from := max(r.from-start, 0); from < len(s.text) {
				line.WriteString(s.style.paint(s.text[from:min(r.to-start, len(s.text))]))
			}
			if start+len(s.text) > r.to {
				break
			}
			start, spans = start+len(s.text), spans[1:]
		}
		lines = append(lines, line.String())
	}
	return lines
}

type extent struct{ from, to int }

// breaks divides text into lines. Between words, the space at a break is dropped.
func breaks(text string, width int, words bool) (lines []extent) {
	from, space, used, usedAtSpace := 0, -1, 0, 0
	for i := 0; i < len(text); {
		size, cells := 1, 1
		if text[i] >= utf8.RuneSelf || text[i] != '\n' && i+1 < len(text) && text[i+1] >= utf8.RuneSelf {
			cluster, n := ansi.FirstGraphemeCluster(text[i:], ansi.GraphemeWidth)
			size, cells = len(cluster), n
		}
		full, gap := used+cells > width && used > 0, words && text[i:i+size] == " "
		switch {
		case text[i] == '\n' || full && gap:
			lines, from, space, used = append(lines, extent{from, i}), i+1, -1, 0
		case full && space > from:
			lines, from, space, used = append(lines, extent{from, space}), space+1, -1, used-usedAtSpace
			continue
		case full:
			lines, from, space, used = append(lines, extent{from, i}), i, -1, 0
			continue
		default:
			if used += cells; gap {
				space, usedAtSpace = i, used
			}
		}
		i += size
	}
	return append(lines, extent{from, len(text)})
}
