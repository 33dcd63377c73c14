package tui

import (
	"context"
	"sync/atomic"

	tea "charm.land/bubbletea/v2"

	"free4chat-agent/harness/terminal/agent"
	"free4chat-agent/harness/terminal/command"
	"free4chat-agent/harness/terminal/render"
)

// link is the command.UI through which a command's goroutine reaches the model.
type link struct {
	send func(tea.Msg)
	// The model reads this at each frame, so a burst of chunks costs one layout.
	progress atomic.Pointer[agent.Progress]
}

// prompt is a dialog that a command waits for.
type prompt struct {
	dialog
	waiting context.Context
	reply   chan result // has room for the one result
}

type (
	beginMsg    struct{ speaker string }
	withdrawMsg struct{}
)

func (l *link) Begin(speaker string) {
	l.progress.Store(nil)
	l.send(beginMsg{speaker})
}

func (l *link) Show(p agent.Progress) { l.progress.Store(&p) }

func (l *link) ask(ctx context.Context, d dialog) result {
	p := &prompt{d, ctx, make(chan result, 1)}
	l.send(p)
	select {
	case r := <-p.reply:
		return r
	case <-ctx.Done():
		l.send(withdrawMsg{})
		return result{err: ctx.Err()}
	}
}

func (l *link) Approve(ctx context.Context, a agent.Approval) (agent.Decision, error) {
	r := l.ask(ctx, newReview(a))
	return agent.Decision{Approved: r.approved, Always: r.always, Reason: r.text}, r.err
}

func (l *link) Answer(ctx context.Context, q agent.Question) (string, error) {
	r := l.ask(ctx, newQuestion(q))
	return r.text, r.err
}

func (l *link) Pick(ctx context.Context, title string, choices []command.Choice) (string, error) {
	r := l.ask(ctx, newPicker(title, choices))
	return r.text, r.err
}

func (l *link) Secret(ctx context.Context, title string) (string, error) {
	r := l.ask(ctx, &secret{title, editor{limit: maxField}})
	return r.text, r.err
}

func (l *link) View(ctx context.Context, title string, content render.Block) error {
	v := &viewer{title: title}
	v.block = content
	return l.ask(ctx, v).err
}
