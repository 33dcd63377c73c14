package tui

import (
	"strings"
	"time"

	tea "charm.land/bubbletea/v2"
)

const leaveHint = "Ctrl-C again leaves"

func (m *screen) press(k tea.KeyPressMsg) tea.Cmd {
	key, flash := k.String(), m.flash
	if m.flash = ""; key != "tab" {
		m.draft.stem = ""
	}
	switch {
	case key == "ctrl+l":
		return tea.ClearScreen
	case key == "ctrl+z":
		return tea.Suspend
	case key == "ctrl+c" && m.busy(), key == "esc" && m.busy() && m.prompt == nil && m.finder == nil:
		m.interrupt()
		// What waited was written for a run that goes on.
		m.draft.set(strings.TrimSpace(strings.Join(append(m.queued, m.draft.text), "\n")))
		m.queued = nil
	case key == "ctrl+c" && flash == leaveHint:
		return tea.Quit
	case key == "ctrl+d" && m.draft.text == "" && m.prompt == nil && m.finder == nil:
		m.queued = append(m.queued[:min(len(m.queued), maxQueued-1)], "/quit")
		return m.next()
	case key == "ctrl+c":
		m.draft.set("")
		m.finder, m.flash = nil, leaveHint
	case m.offer(k):
	case m.finder != nil:
		m.guard.typed = m.now()
		m.find(k)
	default:
		return m.compose(k)
	}
	return nil
}

func (m *screen) paste(text string) {
	var target interface{ paste(string) } = &m.draft
	if m.finder != nil {
		target = m.finder
	}
	if m.prompt != nil && !m.reviewing() {
		target = m.prompt
	} else {
		m.guard.typed = m.now()
	}
	target.paste(text)
}

func (m *screen) compose(k tea.KeyPressMsg) tea.Cmd {
	page := max(m.transcript.height-2, 1)
	key := k.String()
	if by, ok := map[string]int{"pgup": -page, "pgdown": page, "ctrl+home": -m.transcript.bottom, "ctrl+end": m.transcript.bottom}[key]; ok {
		m.transcript.scroll(by)
		return nil
	}
	m.guard.typed = m.now()
	switch key {
	case "enter":
		return m.submit()
	case "tab":
		m.draft.complete()
	case "up", "down":
		if !m.draft.climb(key == "up") {
			m.draft.recall(map[string]int{"up": 1, "down": -1}[key])
		}
	case "ctrl+p":
		m.draft.recall(1)
	case "ctrl+n":
		m.draft.recall(-1)
	case "ctrl+r":
		m.finder, m.tagging = newPicker("Search what you sent", m.draft.history()), false
	default:
		before := m.draft.text[:m.draft.cursor]
		if m.draft.press(k); key == "@" && strings.TrimRightFunc(before, inWord) == before {
			m.findFile()
		}
	}
	return nil
}

func (m *screen) submit() tea.Cmd {
	line := strings.TrimSpace(m.draft.text)
	switch {
	case line == "":
		return nil
	case len(m.queued) == maxQueued:
		m.flash = "Wait: no more lines can queue"
		return nil
	}
	if found := completions(line); len(found) == 1 && !strings.Contains(line, " ") {
		line = found[0].Value
	}
	m.draft.sendAs(line)
	m.queued, m.transcript.scrolled = append(m.queued, line), false
	if m.prompt == nil {
		m.guard.typed = time.Time{} // sending ends the typing
	}
	return m.next()
}

func (m *screen) findFile() {
	finder, project := newPicker("Add a file", nil), m.status.Project
	m.finder, m.tagging, finder.empty = finder, true, "Looking…"
	m.work.Go(func() {
		files, err := m.session.Files(m.ctx, project)
		m.link.send(filesMsg{finder, files, err})
	})
}

// find gives a key to the finder. A tag that is typed out stays as typed.
func (m *screen) find(k tea.KeyPressMsg) {
	key, typed := k.String(), m.finder.filter.text
	r := m.finder.press(k)
	switch {
	case m.tagging && key == "backspace" && typed == "":
		m.draft.press(k)
	case m.tagging && r != nil && r.err == nil:
		m.draft.insert(tag(r.text))
	case m.tagging && (r != nil || key == "space" || key == "enter"):
		m.draft.insert(typed + k.Text)
	case r == nil:
		return
	case r.err == nil:
		m.draft.set(r.text)
	}
	m.finder = nil
}
