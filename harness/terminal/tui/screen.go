// Package tui is the coding agent's interactive terminal: the full screen, and
// the progress and prompts of a shell command.
//
// Commands run one at a time, each on a goroutine of its own, and reach the
// screen only by messages. Pasting never sends or decides anything.
package tui

import (
	"context"
	"errors"
	"path/filepath"
	"strings"
	"sync"
	"time"

	tea "charm.land/bubbletea/v2"
	"charm.land/lipgloss/v2"

	"free4chat-agent/harness/terminal/command"
	"free4chat-agent/harness/terminal/render"
)

// maxQueued bounds the lines that wait for a command to end. One more stays in the draft.
const maxQueued = 8

// Run shows the full screen until the person leaves or ctx ends. It returns
// once the command that was running has stopped.
func Run(ctx context.Context, t Terminal, session *command.Session) error {
	lasting, cancel := context.WithCancel(ctx)
	m := newScreen(lasting, session)
	program := t.program(m, tea.WithContext(lasting))
	m.link.send = program.Send
	_, err := program.Run()
	cancel()
	m.work.Wait()
	if ctx.Err() != nil {
		return ctx.Err()
	}
	return err
}

type screen struct {
	stage
	ctx     context.Context
	session *command.Session // the running command's, while there is one
	work    sync.WaitGroup

	status     command.Status
	transcript transcript
	draft      composer
	queued     []string
	finder     *picker // of a file or an earlier line, for the draft
	tagging    bool    // the finder is of a file
	flash      string  // a hint, until the next key
}

type (
	doneMsg struct {
		out    command.Output
		status command.Status
		err    error
	}
	filesMsg struct {
		finder *picker
		files  []command.Choice
		err    error
	}
)

func newScreen(ctx context.Context, session *command.Session) *screen {
	session.OnScreen = true
	m := &screen{stage: stage{link: &link{}, now: time.Now, width: 80, height: 24}, ctx: ctx, session: session, status: session.Status()}
	m.draft.limit = maxDraft
	return m
}

func (m *screen) Init() tea.Cmd { return m.do("/start") }

func (m *screen) do(line string) tea.Cmd {
	ctx, cancel := context.WithCancel(m.ctx)
	m.work.Go(func() {
		out, err := m.session.Do(ctx, m.link, line)
		m.link.send(doneMsg{out, m.session.Status(), err})
	})
	return m.begin(cancel)
}

func (m *screen) Update(msg tea.Msg) (tea.Model, tea.Cmd) {
	cmd := m.update(msg)
	switch msg := msg.(type) {
	case doneMsg:
		cmd = m.finish(msg)
	case filesMsg:
		msg.finder.choices, msg.finder.empty = msg.files, "No file matches"
		if msg.finder.narrow(); msg.err != nil {
			msg.finder.empty = msg.err.Error()
		}
	case tea.KeyPressMsg:
		cmd = m.press(msg)
	case tea.PasteMsg:
		m.paste(msg.Content)
	case tea.MouseWheelMsg:
		m.wheel(map[tea.MouseButton]int{tea.MouseWheelUp: -3, tea.MouseWheelDown: 3}[msg.Button])
	}
	return m, cmd
}

func (m *screen) finish(done doneMsg) tea.Cmd {
	m.catchUp()
	out, steps := done.out, m.progress.Steps
	m.end()
	if done.status.Debug != m.status.Debug {
		m.transcript.refresh()
	}
	m.status = done.status
	switch {
	case errors.Is(done.err, command.ErrDismissed) || errors.Is(done.err, context.Canceled):
	case done.err != nil:
		m.transcript.add(failure(done.err))
	case out.Quit:
		return tea.Quit
	case out.Clear || out.Opened:
		m.transcript = transcript{}
		m.transcript.add(out.Block)
		for _, turn := range out.Turns {
			m.draft.remember(turn.Request)
			m.transcript.add(request(turn.Request))
			m.transcript.add(command.Recall(turn))
		}
	case out.Speaker != "":
		m.transcript.add(render.Spaced(Steps(steps), Answer(out), func(width int) []string {
			if !m.status.Debug {
				return nil
			}
			return render.Debug(out.Response)(width)
		}))
	default:
		m.transcript.add(out.Block)
	}
	return m.next()
}

// next runs the oldest line that waits.
func (m *screen) next() tea.Cmd {
	if m.busy() || len(m.queued) == 0 {
		return nil
	}
	line := m.queued[0]
	m.queued = m.queued[1:]
	m.transcript.add(request(command.Echo(line)))
	return m.do(line)
}

func (m *screen) wheel(by int) {
	switch {
	case m.prompt != nil:
		m.prompt.scroll(by)
	case m.finder != nil:
		m.finder.scroll(by)
	default:
		m.transcript.scroll(by)
	}
}

func (m *screen) View() tea.View {
	var below panel
	switch {
	case m.prompt != nil:
		below = m.promptView(max(m.height-6, m.height*3/4, min(m.height-2, 14)))
		if draft := []rune(m.draft.text[max(len(m.draft.text)-4*m.width, 0):]); len(draft) > 0 && !below.full {
			below.add(render.Line(m.width, render.Muted.Of(" Draft: "+string(draft[max(len(draft)-m.width+10, 0):]))))
		}
	case m.finder != nil:
		below = m.finder.view(m.width, m.height-4)
		fallthrough
	default:
		below = m.draftView(below)
	}
	p := below
	if !below.full {
		below.add(m.statusBar())
		p = panel{lines: m.transcript.window(m.width, max(m.height-len(below.lines), 0), m.live(m.width))}
		p.join(below)
	}
	v := display(p, m.height)
	v.AltScreen, v.MouseMode = true, tea.MouseModeCellMotion
	return v
}

// draftView is the draft in its box, over a finder or the matching commands.
func (m *screen) draftView(finder panel) (p panel) {
	for _, line := range m.queued {
		p.add(render.Line(m.width, render.Muted.Of("  next: "+command.Echo(line))))
	}
	rows := m.height / 3
	if m.finder != nil {
		rows = 1
	}
	field := m.draft.view(m.width-boxWidth, rows, "Ask, or describe a change")
	p.join(field.boxed(m.width, lipgloss.BrightBlack))
	if p.join(finder); m.finder == nil {
		p.add(m.draft.menu(m.width, m.height/4)...)
	}
	return p
}

// statusBar always has the mode. The model and the project give way to what
// is happening when the window is narrow.
func (m *screen) statusBar() string {
	modeStyle := render.Muted
	if m.status.Mode != "ask" {
		modeStyle = render.Yellow | render.Bold
	}
	right := render.Line(m.width, modeStyle.Of(m.status.Mode+" mode "))
	left := render.Muted.Of(" /help")
	switch {
	case m.draft.refused:
		left = render.Yellow.Of(" Over 1 MiB: put it in a file, and use @")
	case m.flash != "":
		left = render.Yellow.Of(" " + m.flash)
	case m.transcript.scrolled:
		left = render.Yellow.Of(" Scrolled · Ctrl-End returns")
	case m.prompt != nil && m.speaker == "":
		left = render.Plain.Of("")
	case m.prompt != nil:
		left = render.Muted.Of(" Ctrl-C cancels the run")
	case m.busy():
		left = render.Muted.Of(" " + m.spinner() + m.elapsed() + " · Esc cancels · " + m.activity())
	}
	wanted := min(lipgloss.Width(render.Line(m.width, left)), 50)
	for _, fact := range []string{m.status.Model, filepath.Base(m.status.Project)} {
		if more := render.Line(m.width, render.Muted.Of(fact+" · ")) + right; wanted+2+lipgloss.Width(more) <= m.width {
			right = more
		}
	}
	room := m.width - lipgloss.Width(right)
	text := render.Line(room-1, left)
	return text + strings.Repeat(" ", max(room-lipgloss.Width(text), 0)) + right
}
