package up

import (
	"io"
	"os"
	"strings"

	"github.com/charmbracelet/x/ansi"
	"golang.org/x/term"

	"free4chat-agent/internal/plain"
)

// screen writes for a person, with styles only where a terminal wants them.
type screen struct {
	w        io.Writer
	terminal bool
	colour   bool
	width    int // 0 for no wrapping
}

func newScreen(w io.Writer) screen {
	s := screen{w: w}
	if file, ok := w.(*os.File); ok && term.IsTerminal(int(file.Fd())) && os.Getenv("TERM") != "dumb" {
		s.terminal, s.colour = true, os.Getenv("NO_COLOR") == ""
		s.width, _, _ = term.GetSize(int(file.Fd()))
	}
	return s
}

// print writes lines that are already safe for a terminal, all at once.
func (s screen) print(lines ...string) {
	if len(lines) > 0 {
		_, _ = io.WriteString(s.w, strings.Join(lines, "\n")+"\n") // the Room outlives its terminal
	}
}

// note writes one line of anyone's text.
func (s screen) note(text string) { s.print("  " + plain.Line(text)) }

// wrap makes text safe and breaks it at spaces, after a two-column lead on the
// first line and an indent on the others.
func (s screen) wrap(lead, text string) []string {
	const indent = "  "
	var lines []string
	for line := range strings.SplitSeq(ansi.Wordwrap(plain.Line(text), s.width-len(indent), ""), "\n") {
		lines, lead = append(lines, strings.TrimRight(lead+line, " ")), indent
	}
	return lines
}

func (s screen) style(code, text string) string {
	if !s.colour {
		return text
	}
	return "\x1b[" + code + "m" + text + "\x1b[0m"
}

func (s screen) bold(text string) string { return s.style("1", text) }
func (s screen) dim(text string) string  { return s.style("2", text) }
func (s screen) link(text string) string { return s.style("36", text) }
func (s screen) warn(text string) string { return s.style("1;33", text) }
func (s screen) tick() string            { return s.style("32", "✓") }
