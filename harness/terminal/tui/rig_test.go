package tui

import (
	"context"
	"strings"
	"testing"
	"time"

	tea "charm.land/bubbletea/v2"
	"github.com/charmbracelet/x/ansi"

	"free4chat-agent/harness/terminal/command"
	"free4chat-agent/harness/terminal/terminaltest"
	"free4chat-agent/internal/testenv"
)

func TestMain(m *testing.M) { testenv.RunWithHighlighter(m) }

// person sits at the full screen, over the real graph. Their clock moves only
// when they pause.
type person struct {
	*terminaltest.Project
	t      *testing.T
	screen *screen
	inbox  chan tea.Msg
	clock  time.Time
	leave  func()
}

func sit(t *testing.T, env ...string) *person {
	p := &person{Project: terminaltest.New(t, env...), t: t, clock: time.Now()}
	p.open()
	return p
}

func (p *person) open() {
	session, err := command.Open(p.Options)
	if err != nil {
		p.t.Fatal(err)
	}
	ctx, cancel := context.WithCancel(context.Background())
	m, inbox := newScreen(ctx, session), make(chan tea.Msg, 64)
	m.now, m.link.send = func() time.Time { return p.clock }, func(msg tea.Msg) { inbox <- msg }
	p.screen, p.inbox, p.leave = m, inbox, func() {
		cancel()
		m.work.Wait()
		if err := session.Close(); err != nil {
			p.t.Error(err)
		}
	}
	p.t.Cleanup(p.leave)
	m.Update(tea.WindowSizeMsg{Width: 100, Height: 40})
	m.Init()
	p.idle()
}

func (p *person) text() string {
	return ansi.Strip(p.screen.View().Content)
}

func (p *person) until(what string, cond func() bool) {
	p.t.Helper()
	for deadline := time.After(testenv.Patience); !cond(); {
		select {
		case msg := <-p.inbox:
			p.screen.Update(msg)
		case <-time.After(5 * time.Millisecond):
			p.screen.Update(frameMsg{})
		case <-deadline:
			p.t.Fatalf("waiting for %s:\n%s", what, p.text())
		}
	}
}

func (p *person) awaits(text string) {
	p.t.Helper()
	p.until(text, func() bool { return strings.Contains(p.text(), text) })
}

func (p *person) idle() {
	p.t.Helper()
	p.until("the command to end", func() bool { return !p.screen.busy() })
}

// prompted waits for a dialog, and does not pause to read it.
func (p *person) prompted() {
	p.t.Helper()
	p.until("a prompt", func() bool { return p.screen.prompt != nil })
}

// reads waits for a dialog, and takes the time to read it.
func (p *person) reads(texts ...string) {
	p.t.Helper()
	p.prompted()
	p.pause(typingPause)
	p.sees(texts...)
}

func (p *person) pause(d time.Duration) { p.clock = p.clock.Add(d) }

// sees checks the screen. A text that starts with ! must not be on it.
func (p *person) sees(texts ...string) {
	p.t.Helper()
	for _, text := range texts {
		if text, absent := strings.CutPrefix(text, "!"); strings.Contains(p.text(), text) == absent {
			p.t.Fatalf("want %q on the screen to be %t:\n%s", text, !absent, p.text())
		}
	}
}

func (p *person) types(text string) {
	for _, r := range text {
		p.screen.Update(tea.KeyPressMsg{Code: r, Text: string(r)})
	}
}

func (p *person) presses(keys ...string) (last tea.Cmd) {
	codes := map[string]rune{
		"enter": tea.KeyEnter, "esc": tea.KeyEscape, "tab": tea.KeyTab, "up": tea.KeyUp, "down": tea.KeyDown, "left": tea.KeyLeft,
		"pgup": tea.KeyPgUp, "pgdown": tea.KeyPgDown, "home": tea.KeyHome, "end": tea.KeyEnd, "backspace": tea.KeyBackspace,
	}
	for _, key := range keys {
		var k tea.KeyPressMsg
		if mod, rest, ok := strings.Cut(key, "+"); ok {
			k.Mod, key = map[string]tea.KeyMod{"ctrl": tea.ModCtrl, "alt": tea.ModAlt, "shift": tea.ModShift}[mod], rest
		}
		if k.Code = codes[key]; k.Code == 0 {
			k.Code = rune(key[0])
		}
		_, last = p.screen.Update(k)
	}
	return last
}

func (p *person) pastes(text string) { p.screen.Update(tea.PasteMsg{Content: text}) }

func (p *person) sends(line string) {
	p.pastes(line)
	p.presses("enter")
}

// runs sends a line, waits for its end and checks the screen.
func (p *person) runs(line string, texts ...string) {
	p.t.Helper()
	p.sends(line)
	p.idle()
	p.sees(texts...)
}

func (p *person) fixes() {
	p.t.Helper()
	p.sends("fix the sum")
	for range 2 {
		p.reads("Y approve")
		p.types("y")
	}
	p.idle()
}

func (p *person) wantDraft(want string) {
	p.t.Helper()
	if got := p.screen.draft.text; got != want {
		p.t.Fatalf("the draft is %q, want %q", got, want)
	}
}
