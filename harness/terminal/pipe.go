package terminal

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"

	"free4chat-agent/harness/terminal/agent"
	"free4chat-agent/harness/terminal/command"
	"free4chat-agent/harness/terminal/render"
	"free4chat-agent/harness/terminal/tui"
	"free4chat-agent/internal/plain"
)

// pipe is the UI when nobody can be asked. It assumes nothing: every approval
// is denied and every question skipped, and a run never reads stdin. Progress
// goes to stderr, since a pipe cannot take provisional text back.
type pipe struct {
	shell        Shell
	streaming    bool
	steps, waits int    // those already written
	text         string // of the provisional answer, as far as written
}

func (p *pipe) Begin(string) { p.streaming = !p.shell.Quiet && !p.shell.JSON }

func (p *pipe) Show(now agent.Progress) {
	if !p.streaming || now.Activity == "" { // there is no activity when live previews are off
		return
	}
	if !strings.HasPrefix(now.Text, p.text) {
		p.endLine()
	}
	for ; p.steps < len(now.Steps) && now.Steps[p.steps].Ended; p.steps++ {
		if !slices.Contains(now.Waits, now.Steps[p.steps].Title) {
			p.shell.remark(tui.Steps(now.Steps[p.steps : p.steps+1]))
		}
	}
	for ; p.waits < len(now.Waits); p.waits++ { // of use only before they end
		p.shell.remark(render.Warning(now.Waits[p.waits]))
	}
	fmt.Fprint(p.shell.Err, plain.Text(now.Text[len(p.text):]))
	p.text = now.Text
}

func (p *pipe) endLine() {
	if p.text != "" {
		fmt.Fprintln(p.shell.Err)
	}
	p.text = ""
}

func (p *pipe) Approve(_ context.Context, a agent.Approval) (agent.Decision, error) {
	const advice = "Edits and commands can be accepted in advance with `--mode` or `free4chat-agent code approvals`; undo, MCP and secret files cannot."
	p.shell.remark(render.Warning(fmt.Sprintf("Denied, since there is no terminal to ask: %s. %s", a.Title, advice)))
	return agent.Decision{Reason: "This run is unattended: nobody can approve anything in it, so whatever else needs approval will be rejected too. " +
		"Do what you can without approval, then say what is left to do."}, nil
}

func (p *pipe) Answer(_ context.Context, q agent.Question) (string, error) {
	p.shell.remark(render.Warning("Skipped, since there is no terminal to ask: " + q.Text))
	return "", nil
}

func (*pipe) Pick(context.Context, string, []command.Choice) (string, error) {
	return "", fmt.Errorf("%w; without one, name your choice on the command line", command.ErrNoTerminal)
}

// Secret reads one line of stdin, so that a key need never be an argument.
func (p *pipe) Secret(ctx context.Context, _ string) (string, error) {
	const maxKey = 4096
	if _, terminal := columns(p.shell.In); terminal {
		return "", command.ErrNoTerminal // it would be echoed
	}
	read := make(chan string, 1)
	go func() { // until a line comes, or the process ends
		line, _ := bufio.NewReader(io.LimitReader(p.shell.In, maxKey+1)).ReadString('\n')
		read <- line
	}()
	select {
	case line := <-read:
		if len(line) > maxKey {
			return "", errors.New("that is too long for a key")
		}
		return line, nil
	case <-ctx.Done():
		return "", ctx.Err()
	}
}

func (p *pipe) View(_ context.Context, _ string, content render.Block) error {
	if p.shell.JSON {
		return nil
	}
	return p.shell.print(p.shell.Out, content)
}
