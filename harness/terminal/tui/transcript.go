package tui

import (
	"slices"
	"strings"

	"free4chat-agent/harness/terminal/command"
	"free4chat-agent/harness/terminal/render"
)

const (
	maxEntries   = 1000 // older ones leave the screen, but not the saved session
	requestLines = 20   // of a request that are repeated
)

// transcript is the conversation on the screen. It follows its end unless it
// has been scrolled.
type transcript struct {
	entries  []*layout
	scrolled bool
	top      int // the first line shown
	bottom   int // what top is at the end
	height   int
}

func (t *transcript) add(b render.Block) {
	if b != nil {
		t.entries = append(t.entries[max(len(t.entries)+1-maxEntries, 0):], &layout{block: b})
	}
}

// refresh has every entry laid out again.
func (t *transcript) refresh() {
	for _, e := range t.entries {
		e.width = 0
	}
}

func (t *transcript) scroll(by int) {
	t.top = max(min(t.top+by, t.bottom), 0)
	t.scrolled = t.top < t.bottom
}

// window returns exactly height lines of the entries and, after them, live.
func (t *transcript) window(width, height int, live []string) []string {
	var parts [][]string
	total := 0
	include := func(lines []string) {
		if len(lines) > 0 {
			parts, total = append(parts, lines, []string{""}), total+len(lines)+1
		}
	}
	for _, e := range t.entries {
		include(e.at(width))
	}
	include(live)
	if t.height, t.bottom = height, max(total-height, 0); !t.scrolled {
		t.top = t.bottom
	}
	t.scroll(0)

	shown, skip := make([]string, 0, height), t.top
	for _, lines := range parts {
		lines, skip = lines[min(skip, len(lines)):], max(skip-len(lines), 0)
		shown = append(shown, lines[:min(len(lines), height-len(shown))]...)
	}
	return shown[:height]
}

func request(text string) render.Block {
	return render.Hang(promptMark, func(width int) []string {
		lines := render.Text(render.Bold.Of(text))(width)
		if more := len(lines) - requestLines; more > 1 {
			return append(slices.Clip(lines[:requestLines]), render.Line(width, render.Muted.Of("… "+render.Count(more, "more line"))))
		}
		return lines
	})
}

// Answer is a finished answer with its verdict.
func Answer(out command.Output) render.Block {
	res := out.Response
	return render.Spaced(render.Stack(render.Heading(out.Speaker, res.Status), answerBody(res.Answer)), render.Verdict(res))
}

func failure(err error) render.Block {
	text := err.Error()
	return render.Hang(render.Red.Of("✗ "), render.Text(render.Plain.Of(strings.Replace(text, "usage: ", "Usage: ", 1))))
}
