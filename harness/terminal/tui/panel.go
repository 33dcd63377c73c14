package tui

import (
	"fmt"
	"image/color"
	"strings"

	tea "charm.land/bubbletea/v2"
	"charm.land/lipgloss/v2"

	"free4chat-agent/harness/terminal/render"
)

var promptMark = (render.Cyan | render.Bold).Of("› ")

// What a box takes from its content.
const boxWidth, boxHeight = 4, 2

// panel is a part of the screen.
type panel struct {
	lines  []string
	cursor *tea.Position
	full   bool // it is the whole screen
}

func (p *panel) add(lines ...string) { p.lines = append(p.lines, lines...) }

// join puts another panel under p.
func (p *panel) join(below panel) {
	if below.cursor != nil {
		p.cursor = &tea.Position{X: below.cursor.X, Y: below.cursor.Y + len(p.lines)}
	}
	p.add(below.lines...)
}

func (p *panel) boxed(width int, border color.Color) panel {
	box := lipgloss.NewStyle().Border(lipgloss.RoundedBorder()).BorderForeground(border).Padding(0, 1).Width(width)
	framed := panel{lines: strings.Split(box.Render(strings.Join(p.lines, "\n")), "\n")}
	if p.cursor != nil {
		framed.cursor = &tea.Position{X: p.cursor.X + boxWidth/2, Y: p.cursor.Y + boxHeight/2}
	}
	return framed
}

// keys lists pairs of a key and what it does, and wraps only between pairs.
func keys(width int, pairs ...string) (lines []string) {
	line := ""
	for i := 0; i < len(pairs); i += 2 {
		item := render.Line(width, render.Bold.Of(pairs[i]), render.Muted.Of(" "+pairs[i+1]))
		switch {
		case line == "":
			line = item
		case lipgloss.Width(line+"  "+item) <= width:
			line += "  " + item
		default:
			lines, line = append(lines, line), item
		}
	}
	return append(lines, line)
}

// layout is a block, and its lines at the width last asked for.
type layout struct {
	block render.Block
	width int
	lines []string
}

func (l *layout) at(width int) []string {
	if l.width != width {
		l.width, l.lines = width, render.Stack(l.block)(width)
	}
	return l.lines
}

// pager is a window on a block.
type pager struct {
	layout
	top, height int
}

func (p *pager) scroll(by int) { p.top = max(min(p.top+by, len(p.lines)-p.height), 0) }

func (p *pager) press(key string) {
	page := max(p.height-1, 1)
	p.scroll(map[string]int{
		"up": -1, "down": 1, "pgup": -page, "pgdown": page,
		"home": -len(p.lines), "ctrl+home": -len(p.lines), "end": len(p.lines), "ctrl+end": len(p.lines),
	}[key])
}

func (p *pager) window(width, height int) []string {
	p.height = min(max(height, 1), len(p.at(width)))
	p.scroll(0)
	return p.lines[p.top : p.top+p.height]
}

// excerpt is window with a last line that says so if anything is left out.
func (p *pager) excerpt(width, height int) panel {
	var out panel
	if len(p.at(width)) <= height {
		out.add(p.window(width, height)...)
		return out
	}
	out.add(p.window(width, height-1)...)
	out.add(render.Line(width, render.Yellow.Of(p.position()), render.Muted.Of(" · PgUp, PgDn")))
	return out
}

func (p *pager) position() string {
	return fmt.Sprintf("lines %d-%d of %d", min(p.top+1, len(p.lines)), p.top+p.height, len(p.lines))
}

// screen fills the terminal with the pager, between a title and some keys.
func (p *pager) screen(width, height int, title string, footer []string) panel {
	room := max(height-2-len(footer), 1)
	body := p.window(width, room)
	out := panel{full: true}
	out.add(render.Line(width, (render.Cyan | render.Bold).Of(title)))
	out.add(body...)
	out.add(make([]string, room-len(body))...)
	out.add(render.Line(width, render.Muted.Of("── "+p.position()+" "+strings.Repeat("─", max(width-4-len(p.position()), 0)))))
	out.add(footer...)
	return out
}
