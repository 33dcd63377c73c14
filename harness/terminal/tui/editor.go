package tui

import (
	"strings"
	"unicode"
	"unicode/utf8"

	tea "charm.land/bubbletea/v2"
	"github.com/charmbracelet/x/ansi"

	"free4chat-agent/harness/terminal/render"
)

// editor is a text with a cursor, and the usual keys of a shell.
type editor struct {
	text    string
	cursor  int  // a byte offset
	limit   int  // in characters
	refused bool // the latest insertion would have passed the limit
}

func (e *editor) set(text string) { e.text, e.cursor, e.refused = text, len(text), false }

func (e *editor) insert(text string) {
	text = strings.NewReplacer("\r\n", "\n", "\r", "\n").Replace(strings.ToValidUTF8(text, "\ufffd"))
	if e.refused = utf8.RuneCountInString(e.text)+utf8.RuneCountInString(text) > e.limit; !e.refused {
		e.text, e.cursor = e.text[:e.cursor]+text+e.text[e.cursor:], e.cursor+len(text)
	}
}

// erase removes the text between the cursor and an offset.
func (e *editor) erase(to int) {
	from, to := min(e.cursor, to), max(e.cursor, to)
	e.text, e.cursor, e.refused = e.text[:from]+e.text[to:], from, false
}

func (e *editor) press(k tea.KeyPressMsg) {
	switch k.String() {
	case "ctrl+j", "shift+enter", "alt+enter":
		e.insert("\n")
	case "left", "ctrl+b":
		e.cursor = e.previous()
	case "right", "ctrl+f":
		e.cursor = e.next(e.cursor)
	case "alt+left", "ctrl+left", "alt+b":
		e.cursor = e.wordStart()
	case "alt+right", "ctrl+right", "alt+f":
		rest := strings.TrimLeftFunc(strings.TrimLeftFunc(e.text[e.cursor:], unicode.IsSpace), inWord)
		e.cursor = len(e.text) - len(rest)
	case "home", "ctrl+a":
		e.cursor = e.lineStart(e.cursor)
	case "end", "ctrl+e":
		e.cursor = e.lineEnd(e.cursor)
	case "backspace", "shift+backspace", "ctrl+h":
		e.erase(e.previous())
	case "delete", "ctrl+d":
		e.erase(e.next(e.cursor))
	case "ctrl+w", "alt+backspace":
		e.erase(e.wordStart())
	case "ctrl+u":
		e.erase(e.lineStart(e.cursor))
	case "ctrl+k":
		e.erase(e.lineEnd(e.cursor))
	default:
		if k.Text != "" {
			e.insert(k.Text)
		}
	}
}

func inWord(r rune) bool { return !unicode.IsSpace(r) }

func (e *editor) wordStart() int {
	return len(strings.TrimRightFunc(strings.TrimRightFunc(e.text[:e.cursor], unicode.IsSpace), inWord))
}

func (e *editor) lineStart(at int) int { return strings.LastIndexByte(e.text[:at], '\n') + 1 }

func (e *editor) lineEnd(at int) int {
	line, _, _ := strings.Cut(e.text[at:], "\n")
	return at + len(line)
}

// next and previous step over what a reader sees as one character.
func (e *editor) next(at int) int {
	if at == len(e.text) {
		return at
	}
	cluster, _ := ansi.FirstGraphemeCluster(e.text[at:], ansi.GraphemeWidth)
	return at + max(len(cluster), 1)
}

func (e *editor) previous() int {
	at := e.lineStart(max(e.cursor-1, 0))
	for at < e.cursor && e.next(at) < e.cursor {
		at = e.next(at)
	}
	return at
}

// climb moves to the line above or below, and reports whether there is one.
func (e *editor) climb(up bool) bool {
	start, end := e.lineStart(e.cursor), e.lineEnd(e.cursor)
	column := utf8.RuneCountInString(e.text[start:e.cursor])
	switch {
	case up && start > 0:
		e.cursor = e.lineStart(start - 1)
	case !up && end < len(e.text):
		e.cursor = end + 1
	default:
		return false
	}
	for end = e.lineEnd(e.cursor); column > 0 && e.cursor < end; column-- {
		e.cursor = e.next(e.cursor)
	}
	return true
}

// view shows the lines around the cursor, after a prompt.
func (e *editor) view(width, height int, placeholder string) panel {
	lines, x, y := render.Field(e.text, e.cursor, width-2)
	if e.text == "" {
		lines = []string{render.Line(width-2, render.Muted.Of(placeholder))}
	}
	top := max(y+1-max(height, 1), 0)
	p := panel{cursor: &tea.Position{X: x + 2, Y: y - top}}
	for i, line := range lines[top:min(top+max(height, 1), len(lines))] {
		mark := "  "
		if top+i == 0 {
			mark = render.Line(2, promptMark)
		}
		p.lines = append(p.lines, mark+line)
	}
	return p
}
