package tui

import (
	"context"
	"io"
	"sync"
	"time"

	tea "charm.land/bubbletea/v2"

	"free4chat-agent/harness/terminal/command"
	"free4chat-agent/harness/terminal/render"
)

// Terminal is the keyboard and the screen.
type Terminal struct {
	In      io.Reader
	Out     io.Writer
	Environ []string
}

func (t Terminal) program(m tea.Model, opts ...tea.ProgramOption) *tea.Program {
	return tea.NewProgram(m, append(opts, tea.WithInput(t.In), tea.WithOutput(t.Out), tea.WithEnvironment(t.Environ), tea.WithoutSignalHandler())...)
}

// replyTime is how long a terminal gets to answer the queries sent at the
// start. A later answer would be typed into the person's shell.
const replyTime = 150 * time.Millisecond

// Inline runs a shell command with its progress and prompts under the shell's
// own lines, and erases them at the end. It leaves the terminal alone unless
// the command streams or asks.
func Inline(ctx context.Context, t Terminal, run func(context.Context, command.UI)) (err error) {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	l := &link{}
	m := &inline{stage: stage{link: l, now: time.Now, width: 80, height: 24}, stop: cancel}
	program := t.program(m)

	var running sync.WaitGroup
	var started time.Time
	start := sync.OnceFunc(func() {
		started = time.Now()
		running.Go(func() {
			defer cancel()
			_, err = program.Run()
		})
	})
	l.send = func(msg tea.Msg) { start(); program.Send(msg) }

	run(ctx, l)
	if !started.IsZero() {
		time.Sleep(replyTime - time.Since(started))
		program.Send(doneMsg{})
		running.Wait()
	}
	return err
}

type inline struct {
	stage
	stop context.CancelFunc
}

func (m *inline) Init() tea.Cmd { return m.begin(m.stop) }

func (m *inline) Update(msg tea.Msg) (tea.Model, tea.Cmd) {
	if !m.busy() {
		return m, nil
	}
	cmd := m.update(msg)
	switch msg := msg.(type) {
	case doneMsg:
		m.end()
		return m, tea.Quit
	case tea.PasteMsg:
		if m.prompt != nil {
			m.prompt.paste(msg.Content)
		}
	case tea.KeyPressMsg:
		if msg.String() == "ctrl+c" {
			m.interrupt()
		} else if !m.offer(msg) && msg.Text != "" {
			m.guard.typed = m.now()
		}
	}
	return m, cmd
}

func (m *inline) View() tea.View {
	p := panel{lines: m.live(m.width)}
	switch {
	case m.prompt != nil:
		if below := m.promptView(m.height - 1); below.full {
			p = below
		} else {
			p.join(below)
		}
	case m.speaker != "":
		p.add(render.Line(m.width, render.Muted.Of(m.elapsed()+" · Ctrl-C cancels")))
	}
	if p.full {
		v := display(p, m.height)
		v.AltScreen = true
		return v
	}
	// Some terminals save to their scrollback whatever is erased from the top row.
	return display(p, m.height-1)
}
