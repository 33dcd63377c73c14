package tui

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	tea "charm.land/bubbletea/v2"

	"free4chat-agent/harness/terminal/agent"
	"free4chat-agent/harness/terminal/render"
)

const frameTime = 33 * time.Millisecond

type frameMsg struct{}

// stage shows one command at work: its steps, its growing answer and its
// prompts. The full screen and a shell command are both built on it.
type stage struct {
	link          *link
	width, height int
	now           func() time.Time

	cancel    context.CancelFunc // nil while no command runs
	canceling bool
	began     time.Time
	ticking   bool

	speaker  string // empty unless an answer is streaming
	progress agent.Progress
	answer   layout
	redraw   time.Time // when the answer may be laid out again

	prompt *prompt
	guard  guard
}

func (s *stage) busy() bool { return s.cancel != nil }

func (s *stage) begin(cancel context.CancelFunc) tea.Cmd {
	s.cancel, s.canceling, s.began = cancel, false, s.now()
	return s.tick()
}

func (s *stage) end() {
	s.cancel()
	s.cancel, s.speaker, s.progress, s.answer, s.prompt = nil, "", agent.Progress{}, layout{}, nil
}

// interrupt asks the command to stop. The stage stays until it has.
func (s *stage) interrupt() {
	s.canceling, s.prompt = true, nil
	s.cancel()
}

func (s *stage) tick() tea.Cmd {
	if s.ticking || !s.busy() {
		return nil
	}
	s.ticking = true
	return tea.Tick(frameTime, func(time.Time) tea.Msg { return frameMsg{} })
}

func (s *stage) update(msg tea.Msg) (cmd tea.Cmd) {
	switch msg := msg.(type) {
	case tea.WindowSizeMsg:
		s.width, s.height = cmp.Or(msg.Width, 80), cmp.Or(msg.Height, 24)
	case beginMsg:
		s.speaker = msg.speaker
	case *prompt:
		if s.busy() && !s.canceling {
			s.prompt, s.guard.shown = msg, s.now()
		}
	case frameMsg:
		s.ticking = false
		s.catchUp()
		cmd = s.tick()
	}
	if s.prompt != nil && s.prompt.waiting.Err() != nil {
		s.prompt = nil
	}
	return cmd
}

// catchUp takes the latest progress. A long answer is laid out less often, so
// that the keyboard stays quick.
func (s *stage) catchUp() {
	latest := s.link.progress.Load()
	if latest == nil || s.speaker == "" {
		return
	}
	s.progress.Steps, s.progress.Activity = latest.Steps, latest.Activity
	if start := s.now(); latest.Text != s.progress.Text && !start.Before(s.redraw) {
		s.progress.Text, s.answer = latest.Text, layout{block: answerBody(latest.Text)}
		s.answer.at(s.width)
		s.redraw = start.Add(4 * s.now().Sub(start))
	}
}

// answerBody keeps the last column for the cursor, whether or not there is
// one, so that no word moves when the answer ends.
func answerBody(text string) render.Block {
	body := render.Markdown(text)
	return func(width int) []string { return body(width - 1) }
}

// offer gives a key to the open prompt. It reports false if the key is the draft's.
func (s *stage) offer(k tea.KeyPressMsg) bool {
	if s.prompt == nil {
		return false
	}
	typing, early := s.guard.typing(s.now()), s.guard.early(s.now())
	switch d := s.prompt.dialog.(type) {
	case *review:
		// Any other letter starts a word, and the y of "okay" approves nothing.
		if typing || k.Text != "" && !d.takes(k) {
			return k.String() == "esc"
		}
		if early {
			s.guard.shown = s.now() // so that a key held down never decides
			return true
		}
	case *question, *picker:
		if _, asked := d.(*question); asked && early && k.String() == "esc" {
			return true
		}
		if typing {
			return k.String() == "esc"
		}
	}
	switch r := s.prompt.press(k); {
	case r == nil:
	case r.next != nil:
		s.prompt.dialog, s.guard.shown = r.next, s.now()
	default:
		s.prompt.reply <- *r
		s.prompt = nil
	}
	return true
}

func (s *stage) reviewing() bool {
	_, ok := s.prompt.dialog.(*review)
	return ok
}

// promptView gives a viewer the whole screen, and another dialog up to height.
func (s *stage) promptView(height int) panel {
	_, full := s.prompt.dialog.(*viewer)
	if r, ok := s.prompt.dialog.(*review); ok {
		full = r.behind != nil
		switch now := s.now(); {
		case s.guard.typing(now):
			r.held = "Stop typing to decide"
		case s.guard.early(now):
			r.held = "…"
		default:
			r.held = ""
		}
	}
	if full {
		height = s.height
	}
	return s.prompt.view(s.width, height)
}

// Steps lists what a run has done, one line each.
func Steps(steps []agent.Step) render.Block {
	return func(width int) (lines []string) {
		for _, step := range steps {
			mark := render.Muted.Of("○ ")
			switch {
			case step.Failed:
				mark, step.Note = render.Red.Of("✗ "), cmp.Or(step.Note, "not done")
			case step.Ended:
				mark = render.Cyan.Of("● ")
			}
			note := strings.TrimSuffix(" · "+step.Note, " · ")
			lines = append(lines, render.Line(width-len([]rune(note)), mark, render.Plain.Of(step.Title))+render.Line(width, render.Muted.Of(note)))
		}
		return lines
	}
}

func (s *stage) spinner() string {
	if s.prompt != nil {
		return "? "
	}
	frames := []rune("⠋⠙⠹⠸⠼⠴⠦⠧⠇⠏")
	return string(frames[int(s.now().Sub(s.began)/(100*time.Millisecond))%len(frames)]) + " "
}

func (s *stage) activity() string {
	if s.canceling {
		return "Canceling"
	}
	return cmp.Or(s.progress.Activity, "Working")
}

func (s *stage) elapsed() string {
	return fmt.Sprint(s.now().Sub(s.began).Truncate(time.Second))
}

// live is the answer so far or, until there is one, the activity line.
func (s *stage) live(width int) []string {
	if s.speaker == "" {
		return nil
	}
	body := slices.Clone(s.answer.at(width))
	if len(body) == 0 {
		body = []string{render.Line(width, render.Muted.Of(s.spinner()+s.activity()))}
	} else {
		body[len(body)-1] += render.Line(1, render.Mint.Of("_"))
	}
	return render.Spaced(Steps(s.progress.Steps), render.Stack(render.Heading(s.speaker, ""), func(int) []string { return body }))(width)
}

// display turns a panel into a view, keeping its last lines if it is too tall.
func display(p panel, height int) tea.View {
	hidden := max(len(p.lines)-max(height, 1), 0)
	v := tea.NewView(strings.Join(p.lines[hidden:], "\n"))
	if p.cursor != nil && p.cursor.Y >= hidden {
		v.Cursor = tea.NewCursor(p.cursor.X, p.cursor.Y-hidden)
		v.Cursor.Shape = tea.CursorBar
	}
	return v
}
