package tui

import (
	"slices"
	"strings"

	"free4chat-agent/harness/terminal/command"
	"free4chat-agent/harness/terminal/render"
)

const (
	maxDraft  = 1 << 20 // characters; the agent takes no more bytes than that
	maxRecall = 500
	menuRows  = 6
)

// composer is the draft, with its history and completion.
type composer struct {
	editor
	sent     []string // oldest first
	recalled int      // how far back the draft is from; 0 if it is new
	unsent   string   // the new draft, while an old one is shown
	stem     string   // the draft before the first of a run of Tabs
}

func (c *composer) remember(line string) {
	c.sent = slices.DeleteFunc(c.sent, func(old string) bool { return old == line })
	c.sent, c.recalled = append(c.sent[max(len(c.sent)+1-maxRecall, 0):], line), 0
}

// sendAs empties the draft, and remembers the line that it made.
func (c *composer) sendAs(line string) {
	c.remember(command.Echo(line))
	c.set("")
}

func (c *composer) paste(text string) { c.insert(text) }

// recall goes back through what was sent, or forward if by is negative.
func (c *composer) recall(by int) {
	if c.recalled == 0 {
		c.unsent = c.text
	}
	if c.recalled = max(min(c.recalled+by, len(c.sent)), 0); c.recalled == 0 {
		c.set(c.unsent)
	} else {
		c.set(c.sent[len(c.sent)-c.recalled])
	}
}

func (c *composer) history() (choices []command.Choice) {
	for _, line := range slices.Backward(c.sent) {
		choices = append(choices, command.Choice{Value: line})
	}
	return choices
}

// completions lists the drafts that text can grow into: commands, or after a
// command its fixed words.
func completions(text string) (found []command.Choice) {
	typed, slashed := strings.CutPrefix(text, "/")
	name, word, spaced := strings.Cut(strings.ToLower(typed), " ")
	if !slashed {
		return nil
	}
	if c, ok := command.Find(name); ok && spaced {
		for _, w := range c.Words() {
			if strings.HasPrefix(w, word) {
				found = append(found, command.Choice{Value: "/" + name + " " + w})
			}
		}
		return found
	}
	for _, c := range command.All() {
		names := append([]string{c.Name}, c.Aliases...)
		if i := slices.IndexFunc(names, func(n string) bool { return strings.HasPrefix(n, name) }); i >= 0 && !spaced {
			found = append(found, command.Choice{Value: "/" + names[i], Detail: c.Summary})
		}
	}
	return found
}

// complete moves to the next completion of the stem.
func (c *composer) complete() {
	if c.stem == "" {
		c.stem = c.text
	}
	switch found := completions(c.stem); len(found) {
	case 0:
	case 1:
		c.set(found[0].Value + " ")
		c.stem = ""
	default:
		c.set(found[(c.among(found)+1)%len(found)].Value)
	}
}

func (c *composer) among(found []command.Choice) int {
	return slices.IndexFunc(found, func(f command.Choice) bool { return f.Value == c.text })
}

// menu shows the commands that match the draft, or the arguments of the one it names.
func (c *composer) menu(width, height int) (lines []string) {
	text := c.text
	if c.stem != "" {
		text = c.stem
	}
	if name, _, spaced := strings.Cut(text, " "); spaced {
		if cmd, ok := command.Find(strings.TrimPrefix(name, "/")); ok && name[0] == '/' && cmd.Hint != "" {
			return render.Indent(render.Plain.Of("  "), render.Text(render.Muted.Of(name+" "+cmd.Hint)))(width)
		}
		return nil
	}
	found, rows := completions(text), max(min(menuRows, height), 1)
	at := c.among(found)
	top := max(at, 0) / rows * rows
	for i, f := range found[top:min(top+rows, len(found))] {
		mark, style := "  ", render.Cyan
		if top+i == at {
			mark, style = "▸ ", render.Cyan|render.Bold
		}
		lines = append(lines, render.Line(width, style.Of(mark+f.Value+strings.Repeat(" ", max(14-len(f.Value), 1))), render.Muted.Of(f.Detail)))
	}
	return lines
}

// tag returns a path as a request names it.
func tag(path string) string {
	if strings.ContainsAny(path, " \t") || strings.TrimRight(path, ".,;:)]}") != path {
		return `"` + path + `" `
	}
	return path + " "
}
