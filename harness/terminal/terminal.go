// Package terminal is the coding agent for a person at a shell: one command
// with its output, or the full screen. Both are ACP clients of the agent that
// serves Rooms and editors, and share the commands of package command.
package terminal

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"

	"github.com/charmbracelet/colorprofile"
	"golang.org/x/term"

	"free4chat-agent/harness/graph/response"
	"free4chat-agent/harness/terminal/command"
	"free4chat-agent/harness/terminal/render"
	"free4chat-agent/harness/terminal/tui"
)

// Shell is one use of the terminal.
type Shell struct {
	command.Options
	In       io.Reader
	Out, Err io.Writer
	JSON     bool // print the command's data in place of its text
	Quiet    bool // leave out a run's trace, timeline and progress
}

// exitCode is the process's exit code for a run that ended so.
func exitCode(s response.Status) int {
	if code, ok := map[response.Status]int{
		response.Completed: 0, response.Incomplete: 3, response.Unverified: 4, response.Blocked: 5,
		response.InputRequired: 6, response.Uncertain: 7, response.Ready: 8, response.Canceled: 130,
	}[s]; ok {
		return code
	}
	return 1
}

// Run carries out a command. With no error, it has said all that there is to
// say and code is the exit code. Nothing that it started outlives it.
func (s Shell) Run(ctx context.Context, c command.Command, args string) (code int, err error) {
	session, err := command.Open(s.Options)
	if err != nil {
		return 0, err
	}
	defer func() { err = errors.Join(err, session.Close()) }()
	if c.Name == "run" {
		s.remark(render.Warning(session.Notice()))
	}

	var out command.Output
	terminal := tui.Terminal{In: s.In, Out: s.Out, Environ: s.Agent.Environ}
	if s.interactive() {
		broken := tui.Inline(ctx, terminal, func(ctx context.Context, ui command.UI) { out, err = c.Run(ctx, session, ui, args) })
		err = errors.Join(err, broken)
	} else {
		ui := &pipe{shell: s}
		out, err = c.Run(ctx, session, ui, args)
		ui.endLine()
	}
	switch {
	case errors.Is(err, command.ErrDismissed) || errors.Is(err, context.Canceled):
		return exitCode(response.Canceled), nil
	case err != nil:
		return 0, err
	case out.Opened && !s.interactive():
		return 0, errors.New("the full screen needs a terminal on both stdin and stdout; in a script, use: free4chat-agent code run TASK")
	case out.Opened:
		return 0, tui.Run(ctx, terminal, session)
	case out.Response != nil && c.Name != "last":
		code = exitCode(out.Response.Status)
	case out.Failed:
		code = 1
	}
	return code, s.report(out, c.Name == "run" && !s.Quiet)
}

func (s Shell) report(out command.Output, records bool) error {
	if s.JSON {
		return s.printJSON(out.Data)
	}
	block := out.Block
	if out.Speaker == "" && out.Response != nil && out.Response.Status == response.Failed {
		return s.print(s.Err, block) // a command's error, which a script must not take for its output
	}
	if out.Speaker != "" {
		res := out.Response
		answer, changes := tui.Answer(out), render.Diff(res.Diff)
		if _, onTerminal := columns(s.Out); !onTerminal { // for a program, keep the usual formats
			answer = render.Spaced(render.Stack(render.Heading(out.Speaker, res.Status), render.Exact(render.Plain.Of(res.Answer))), render.Verdict(res))
			changes = render.RawDiff(res.Diff)
		}
		if block = render.Spaced(answer, changes); records {
			block = render.Spaced(render.Records(res), block)
		}
	}
	return s.print(s.Out, block)
}

// printJSON also escapes the control characters that JSON allows.
func (s Shell) printJSON(data any) error {
	text, err := json.MarshalIndent(data, "", "  ")
	if err != nil {
		return err
	}
	safe := make([]byte, 0, len(text))
	for _, r := range string(text) {
		if r >= 0x7f && r <= 0x9f {
			safe = fmt.Appendf(safe, `\u%04x`, r)
		} else {
			safe = append(safe, string(r)...)
		}
	}
	_, err = s.Out.Write(append(safe, '\n'))
	return err
}

// print lays a block out for w, in the colours that it and NO_COLOR allow.
func (s Shell) print(w io.Writer, b render.Block) error {
	width, _ := columns(w)
	_, err := colorprofile.NewWriter(w, s.Agent.Environ).WriteString(render.Stack(b).String(width))
	return err
}

// remark writes to stderr, where a failure has no one to be told to.
func (s Shell) remark(b render.Block) { _ = s.print(s.Err, b) }

// columns returns a terminal's width. A pipe or a file has no edge.
func columns(stream any) (width int, terminal bool) {
	file, ok := stream.(*os.File)
	if !ok || !term.IsTerminal(int(file.Fd())) {
		return render.Endless, false
	}
	if width, _, err := term.GetSize(int(file.Fd())); err == nil && width > 0 {
		return width, true
	}
	return 80, true
}

func (s Shell) interactive() bool {
	_, in := columns(s.In)
	_, out := columns(s.Out)
	return in && out
}
