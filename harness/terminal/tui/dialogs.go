package tui

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"unicode/utf8"

	tea "charm.land/bubbletea/v2"
	"charm.land/lipgloss/v2"

	"free4chat-agent/harness/approval"
	"free4chat-agent/harness/terminal/agent"
	"free4chat-agent/harness/terminal/command"
	"free4chat-agent/harness/terminal/render"
)

// dialog takes the keyboard until it has a result.
type dialog interface {
	press(tea.KeyPressMsg) *result // nil while it stays open
	paste(text string)
	scroll(by int)
	view(width, height int) panel
}

type result struct {
	text             string
	approved, always bool
	err              error
	next             dialog // if set, nothing is settled: it takes this dialog's place
}

// viewer shows a long text on the whole screen.
type viewer struct {
	pager
	title string
}

func (*viewer) paste(string) {}

func (v *viewer) press(k tea.KeyPressMsg) *result {
	key := k.String()
	if key == "esc" || key == "q" || key == "enter" {
		return &result{}
	}
	v.pager.press(cmp.Or(map[string]string{"k": "up", "j": "down", "b": "pgup", "space": "pgdown", "g": "home", "G": "end"}[key], key))
	return nil
}

func (v *viewer) view(width, height int) panel {
	return v.screen(width, height, v.title, keys(width, "Esc", "close", "↑↓ PgUp PgDn Home End", "scroll"))
}

// review is an approval: a prompt, and behind it the details and the diff.
type review struct {
	agent.Approval
	preview pager
	behind  *viewer // the details or the diff, while one is open
	held    string  // why no key decides just now, if none does
}

// alwaysKey makes a standing grant, and so is no letter: no word starts with it.
const alwaysKey = "!"

func newReview(a agent.Approval) *review {
	r := &review{Approval: a}
	r.preview.block = render.Spaced(render.FileList(a.Diff), r.substance(), render.JSON(a.Brief))
	return r
}

func (r *review) substance() render.Block {
	var line render.Block
	if r.Command != "" {
		line = render.Hang(render.Muted.Of("$ "), render.Exact(render.Bold.Of(r.Command)))
	}
	return render.Spaced(render.Warning(r.Note), line, render.Diff(r.Diff))
}

func (*review) paste(string) {}

func (r *review) pager() *pager {
	if r.behind != nil {
		return &r.behind.pager
	}
	return &r.preview
}

func (r *review) scroll(by int) { r.pager().scroll(by) }

// takes reports whether a key that makes a character means something here.
func (r *review) takes(k tea.KeyPressMsg) bool {
	return r.behind != nil || slices.Contains([]string{"y", "n", "v", "d"}, strings.ToLower(k.Text)) || r.Repeatable && k.Text == alwaysKey
}

func (r *review) press(k tea.KeyPressMsg) *result {
	switch key := strings.ToLower(k.String()); {
	case key == "y" || key == "n" || key == "esc" && r.behind == nil:
		return &result{approved: key == "y"}
	case k.Text == alwaysKey && r.Repeatable:
		return &result{approved: true, always: true}
	case key == "tab" && r.TakesReason:
		why := newQuestion(agent.Question{Text: r.Title})
		why.denies = r
		return &result{next: why}
	case key == "d" && r.Diff != "":
		r.behind = &viewer{title: "Diff: " + r.Title}
		r.behind.block = render.Diff(r.Diff)
	case key == "v":
		fact := func(label, value string) render.Row {
			return render.Row{Label: label, Value: []render.Span{render.Plain.Of(value)}}
		}
		r.behind = &viewer{title: "Details: " + r.Title}
		r.behind.block = render.Spaced(
			render.Table(render.Muted, fact("kind", r.Kind), fact("action", r.Title), fact("request", cmp.Or(r.ID, "your own"))),
			r.substance(), render.JSON(r.Input))
	case r.behind == nil:
		r.preview.press(key)
	case r.behind.press(k) != nil:
		r.behind = nil
	}
	return nil
}

func (r *review) view(width, height int) panel {
	choices := []string{"Y", "approve", "N", "deny"}
	if r.TakesReason {
		choices = append(choices, "Tab", "deny and say why")
	}
	if r.Repeatable {
		choices = append(choices, alwaysKey, "always allow this exact command")
	}
	choices = append(choices, "V", "details")
	if r.Diff != "" {
		choices = append(choices, "D", "diff")
	}
	if r.behind != nil {
		return r.behind.screen(width, height, r.behind.title, keys(width, append(choices, "Esc", "back")...))
	}
	inner := width - boxWidth
	footer := keys(inner, choices...)
	if r.held != "" {
		clear(footer)
		footer[0] = render.Line(inner, render.Muted.Of(r.held))
	}
	subject := strings.TrimSpace(strings.TrimPrefix(r.Title, r.Kind))
	if r.Kind == "Command" {
		subject = "" // the title only abridges the command
	}
	var p panel
	p.add(render.Text((render.Yellow | render.Bold).Of(r.Kind), render.Bold.Of("  "+subject))(inner)...)
	p.lines = append(p.lines[:min(len(p.lines), 3)], "")
	p.join(r.preview.excerpt(inner, height-boxHeight-len(p.lines)-len(footer)-1))
	p.add("")
	p.add(footer...)
	return p.boxed(width, lipgloss.Yellow)
}

// question takes a free answer, which Tab fills with each suggestion in turn.
type question struct {
	pager
	suggestions []string
	answer      editor
	denies      *review // if set, the answer is the reason for denying it
}

func newQuestion(q agent.Question) *question {
	d := &question{suggestions: q.Suggestions, answer: editor{limit: approval.MaxAnswer}}
	d.block = render.Text(render.Plain.Of(q.Text))
	return d
}

func (q *question) paste(text string) { q.answer.insert(text) }

func (q *question) press(k tea.KeyPressMsg) *result {
	switch key := k.String(); key {
	case "esc":
		if q.denies != nil {
			return &result{next: q.denies}
		}
		return &result{}
	case "enter":
		if text := strings.TrimSpace(q.answer.text); text != "" {
			return &result{text: text}
		}
	case "tab":
		if n := len(q.suggestions); n > 0 {
			q.answer.set(q.suggestions[(slices.Index(q.suggestions, q.answer.text)+1)%n])
		}
	case "pgup", "pgdown":
		q.pager.press(key)
	case "up", "down":
		q.answer.climb(key == "up")
	default:
		q.answer.press(k)
	}
	return nil
}

func (q *question) view(width, height int) panel {
	inner := width - boxWidth
	title, placeholder, choices := "Architect asks", "Your answer", []string{"Enter", "answer", "Esc", "skip", "Ctrl-C", "cancel the run"}
	if q.denies != nil {
		title, placeholder, choices = "Deny", "Why not, or what to do instead", []string{"Enter", "deny", "Esc", "back"}
	}
	var below panel
	for _, s := range q.suggestions {
		mark, style := "○ ", render.Muted
		if s == q.answer.text {
			mark, style = "● ", render.Cyan
		}
		below.add(render.Line(inner, style.Of(mark+s)))
	}
	if len(q.suggestions) > 0 {
		choices = append([]string{"Tab", "suggestion"}, choices...)
	}
	below.add("")
	below.join(q.answer.view(inner, height/5, placeholder))
	below.add("")
	if q.answer.refused {
		below.add(render.Warning(fmt.Sprintf("That does not fit: an answer holds %d characters.", approval.MaxAnswer))(inner)...)
	}
	below.add(keys(inner, choices...)...)

	var p panel
	p.add(render.Line(inner, (render.Cyan | render.Bold).Of(title)))
	p.join(q.excerpt(inner, height-boxHeight-1-len(below.lines)))
	p.join(below)
	return p.boxed(width, lipgloss.Cyan)
}

// secret reads a key, and shows only dots.
type secret struct {
	title string
	field editor
}

func (*secret) scroll(int) {}

func (s *secret) paste(text string) { s.field.insert(strings.TrimSpace(text)) }

func (s *secret) press(k tea.KeyPressMsg) *result {
	switch k.String() {
	case "esc":
		return &result{err: command.ErrDismissed}
	case "enter":
		return &result{text: s.field.text}
	}
	s.field.press(k)
	return nil
}

func (s *secret) view(width, _ int) panel {
	inner := width - boxWidth
	var dots editor
	dots.set(strings.Repeat("•", utf8.RuneCountInString(s.field.text)))
	var p panel
	p.add(render.Line(inner, render.Bold.Of(s.title)))
	p.join(dots.view(inner, 3, "Paste or type it"))
	p.add(keys(inner, "Enter", "store", "Esc", "cancel")...)
	return p.boxed(width, lipgloss.Cyan)
}
