package acp

import (
	"cmp"
	"fmt"
	"strings"

	"free4chat-agent/internal/plain"
)

// maxOutput is how much of the end of a command's output a ToolCall keeps.
const maxOutput = 16 << 10

// Command returns the command line in a call's input, or "".
func (c ToolCall) Command() string {
	var line struct{ Command string }
	var words struct{ Command, Argv []string }
	decode(c.Input, &line)
	decode(c.Input, &words)
	return cmp.Or(line.Command, plain.Shell(words.Command...), plain.Shell(words.Argv...))
}

// takeResult reads a command's output and exit code from an update, wherever one
// agent or another puts them. notes is the update's own text content.
func (c *ToolCall) takeResult(w wireToolCall, notes []string) {
	var text string
	var raw struct {
		Output, Stdout, Stderr string
		Formatted              string `json:"formatted_output"`
		ExitCode               *int
		Code                   *int `json:"exit_code"`
		Metadata               struct{ Exit *int }
	}
	var terminal struct {
		Data string
		Code *int `json:"exit_code"`
	}
	decode(w.RawOutput, &text)
	decode(w.RawOutput, &raw)
	for _, key := range []string{"terminal_output_delta", "terminal_output", "terminal_exit"} {
		w.Meta.Decode(key, &terminal)
	}
	text = cmp.Or(text, raw.Output, raw.Formatted, strings.Trim(raw.Stdout+"\n"+raw.Stderr, "\n"))
	if text == "" && c.Output+terminal.Data == "" && c.finished() { // before that, content describes the command
		text = strings.Join(notes, "\n")
	}
	c.Output = cmp.Or(text, c.Output+terminal.Data)
	c.ExitCode = cmp.Or(raw.ExitCode, raw.Code, raw.Metadata.Exit, terminal.Code, c.ExitCode)
	if code := 0; c.ExitCode == nil && c.Status == ToolFailed { // Claude says so only in words
		if _, err := fmt.Sscanf(c.Output, "Exit code %d", &code); err == nil {
			c.ExitCode = &code
		}
	}
	if c.ExitCode == nil && c.finished() {
		c.readCopilot()
	}
	if extra := len(c.Output) - maxOutput; extra > 0 {
		c.Output = strings.Clone(c.Output[extra:])
	}
}
