package tui

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	tea "charm.land/bubbletea/v2"
	"charm.land/lipgloss/v2"

	"free4chat-agent/harness/terminal/command"
	"free4chat-agent/harness/terminal/render"
)

const (
	pickerRows = 10
	maxField   = 4096 // characters of a filter or a key
)

// picker chooses from a list, narrowed by what is typed.
type picker struct {
	title    string
	empty    string // shown when nothing matches
	choices  []command.Choice
	filter   editor
	matches  []command.Choice
	selected int
}

func newPicker(title string, choices []command.Choice) *picker {
	p := &picker{title: title, empty: "Nothing matches", choices: choices, filter: editor{limit: maxField}}
	p.narrow()
	p.selected = max(slices.IndexFunc(p.matches, func(c command.Choice) bool { return c.Current }), 0)
	return p
}

// narrow keeps the choices that hold the filter: first those whose last part
// starts with it, and last those that only have its letters in order.
func (p *picker) narrow() {
	want := strings.ToLower(p.filter.text)
	var starts, holds, spread []command.Choice
	for _, c := range p.choices {
		switch label := strings.ToLower(cmp.Or(c.Label, c.Value)); {
		case strings.HasPrefix(label[strings.LastIndexByte(label, '/')+1:], want):
			starts = append(starts, c)
		case strings.Contains(label, want):
			holds = append(holds, c)
		case inOrder(label, want):
			spread = append(spread, c)
		}
	}
	p.matches, p.selected = slices.Concat(starts, holds, spread), 0
}

func inOrder(text, letters string) bool {
	for _, r := range letters {
		var found bool
		if _, text, found = strings.Cut(text, string(r)); !found {
			return false
		}
	}
	return true
}

func (p *picker) scroll(by int) { p.selected = max(min(p.selected+by, len(p.matches)-1), 0) }

func (p *picker) paste(text string) {
	p.filter.insert(strings.Join(strings.Fields(text), " "))
	p.narrow()
}

func (p *picker) press(k tea.KeyPressMsg) *result {
	key := k.String()
	moves := map[string]int{"up": -1, "ctrl+p": -1, "down": 1, "ctrl+n": 1, "ctrl+r": 1, "pgup": -pickerRows, "pgdown": pickerRows}
	switch {
	case key == "esc":
		return &result{err: command.ErrDismissed}
	case (key == "enter" || key == "tab") && len(p.matches) > 0:
		return &result{text: p.matches[p.selected].Value}
	case moves[key] != 0:
		p.scroll(moves[key])
	default:
		before := p.filter.text
		if p.filter.press(k); p.filter.text != before {
			p.narrow()
		}
	}
	return nil
}

func (p *picker) view(width, height int) panel {
	inner := width - boxWidth
	footer := keys(inner, "↑↓", "move", "Enter", "choose", "Esc", "close")
	rows := max(min(pickerRows, len(p.choices), height-boxHeight-2-len(footer)), 1)
	var out panel
	out.add(render.Line(inner, render.Bold.Of(p.title), render.Muted.Of(fmt.Sprintf("  %d/%d", min(p.selected+1, len(p.matches)), len(p.matches)))))
	out.join(p.filter.view(inner, 1, "Type to filter"))

	list := make([]string, rows)
	list[0] = render.Line(inner, render.Muted.Of("  "+p.empty))
	top := p.selected / rows * rows
	for i, c := range p.matches[top:min(top+rows, len(p.matches))] {
		mark, style, current := "  ", render.Plain, ""
		if top+i == p.selected {
			mark, style = "▸ ", render.Cyan|render.Bold
		}
		if c.Current {
			current = " (current)"
		}
		list[i] = render.Line(inner, style.Of(mark+cmp.Or(c.Label, c.Value)), render.Green.Of(current), render.Muted.Of(strings.TrimRight("  "+c.Detail, " ")))
	}
	out.add(list...)
	out.add(footer...)
	return out.boxed(width, lipgloss.Cyan)
}
