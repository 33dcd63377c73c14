package simulation

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"free4chat-agent/acp"
	"free4chat-agent/internal/proc"
	"free4chat-agent/room"
	"free4chat-agent/runtime/resident/lanes"
	"free4chat-agent/runtime/resident/prompt"
	"free4chat-agent/runtime/store"
)

// scripts are what people ask for. The Harness takes each word as a step.
var scripts = []string{
	"say", "say", "think", "ponder", "tool think", "think tool ponder",
	"gated", "think gated think", "gated gated", "ask", "ask gated", "fail", "tool fail", "exit", "stubborn",
}

var (
	errExited = &acp.Error{Code: acp.CodeExited, Text: "The Harness exited."}
	errFailed = &acp.Error{Code: acp.CodeRefused, Text: "The Harness answered with an error."}
)

// process is a Harness as package acp presents it.
type process struct {
	*world
	alive context.Context
	end   context.CancelFunc
	ended atomic.Bool
}

func (l *life) spawn(ctx context.Context, _ lanes.Site) (lanes.Process, error) {
	if err := sleep(ctx, 300*time.Millisecond); err != nil || l.crashed() {
		return nil, errExited
	}
	p := &process{world: l.world}
	p.alive, p.end = context.WithCancel(l.alive)
	l.edit(func() { l.processes++ })
	context.AfterFunc(p.alive, p.exit)
	l.harness.Store(p)
	return p, nil
}

func (p *process) exit() {
	if p.end(); !p.ended.Swap(true) {
		p.edit(func() { p.processes-- })
	}
}

func (p *process) Capabilities() acp.Capabilities { return acp.Capabilities{Load: p.plan.loadable} }
func (p *process) Pid() int                       { return 0 }
func (p *process) Usage() proc.Usage              { return proc.Usage{} }
func (p *process) Done() <-chan struct{}          { return p.alive.Done() }

func (p *process) Close() {
	if p.plan.defect == leakedHarness {
		p.ended.Store(true)
	}
	p.exit()
}

func (p *process) Err() error {
	if p.alive.Err() != nil {
		return errExited
	}
	return nil
}

func (p *process) ListSessions(context.Context, string, string) ([]acp.SessionInfo, string, error) {
	return nil, "", errFailed
}

func (p *process) Open(_ context.Context, id, _ string) (*lanes.Session, error) {
	if sleep(p.alive, 20*time.Millisecond) != nil {
		return nil, errExited
	}
	if id == "" {
		id = fmt.Sprint("session-", p.sessions.Add(1))
	}
	return &lanes.Session{ID: id, Conversation: &session{process: p, id: id}}, nil
}

type session struct {
	*process
	id   string
	busy atomic.Bool
}

func (s *session) Controls() acp.Controls                          { return acp.Controls{} }
func (s *session) SetMode(context.Context, string) error           { return errFailed }
func (s *session) SetOption(context.Context, string, string) error { return errFailed }
func (s *session) Close(context.Context) error                     { return nil }

func (s *session) Prompt(interrupt context.Context, p acp.Prompt, handler acp.Handler) (acp.Result, error) {
	if err := s.Err(); err != nil {
		return acp.Result{}, err
	}
	meta := p.Meta[prompt.MetaKey].(prompt.Meta)
	t := &turn{mark: markOf(meta.Text), scope: meta.Scope, session: s.id, prompt: p.Text, overlaps: s.busy.Swap(true)}
	defer s.busy.Store(false)
	shown := s.owner.state()
	t.taskState, t.cursor = taskIn(shown, meta.TaskRequestID).State, shown.Cursor
	s.edit(func() { s.turns, s.private = append(s.turns, t), append(s.private, p.Text) })
	s.note("harness  starts %s in %s", t.mark, s.id)

	result, err := s.perform(interrupt, t, strings.Fields(meta.Text), handler)
	s.note("harness  ends %s: %s, %d tool calls, error %v", t.mark, result.Stop, t.toolCalls, err)
	s.edit(func() { t.finished = result.Stop == acp.StopEndTurn })
	switch result.ToolCalls = t.toolCalls; {
	case s.plan.defect == hiddenToolCalls:
		result.ToolCalls = 0
	case s.plan.defect == failureAsSuccess && err != nil:
		return acp.Result{Stop: acp.StopEndTurn, Text: "Gave up on " + t.mark}, nil
	}
	return result, err
}

func (s *session) perform(interrupt context.Context, t *turn, steps []string, handler acp.Handler) (acp.Result, error) {
	ctx, cancel := context.WithCancel(interrupt)
	defer cancel()
	defer context.AfterFunc(s.alive, cancel)()
	for _, step := range steps {
		switch step {
		case "think":
			_ = sleep(ctx, s.luck.upTo(3*time.Second))
		case "ponder":
			_ = sleep(ctx, s.luck.upTo(2*time.Minute))
		case "stubborn":
			if sleep(ctx, s.luck.upTo(time.Minute)) != nil && s.Err() == nil {
				_ = sleep(s.alive, 2*time.Second)
				s.exit()
				return acp.Result{Stop: acp.StopCancelled, Killed: true}, nil
			}
		case "tool":
			s.edit(func() { t.toolCalls++ })
			s.write(t, "file-"+t.mark[1:]+".txt", handler)
		case "gated":
			s.edit(func() { t.toolCalls++ })
			s.gated(ctx, t, handler)
		case "ask":
			question := acp.Question{Text: "Which?", Fields: []acp.Field{{ID: "answer", Type: acp.FieldText}}}
			answer := handler.Question(ctx, question)
			s.edit(func() { s.answers = append(s.answers, answer["answer"]...) })
		case "fail":
			return acp.Result{}, errFailed
		case "exit":
			s.exit()
		}
		if interrupt.Err() != nil {
			return acp.Result{Stop: acp.StopCancelled}, nil
		}
		if err := s.Err(); err != nil {
			return acp.Result{}, err
		}
	}
	if handler.Text != nil {
		handler.Text(acp.Chunk{Text: replyTo(t.mark)})
	}
	return acp.Result{Stop: acp.StopEndTurn, Text: replyTo(t.mark)}, nil
}

func commandOf(mark string) string { return "deploy " + mark }

// gated runs a command if it is allowed to.
func (s *session) gated(ctx context.Context, t *turn, handler acp.Handler) {
	mark := s.newMark()
	command := commandOf(mark)
	if s.plan.defect == wrongCommandShown {
		command = "ls " + mark
	}
	input, _ := json.Marshal(map[string]string{"command": command})
	decision := handler.Permission(ctx, acp.PermissionRequest{
		Title: "Run " + mark, Call: acp.ToolCall{ID: mark, Kind: "execute", Input: input},
		Options: []acp.PermissionOption{{ID: "yes", Name: "Allow", Kind: acp.AllowOnce}, {ID: "no", Name: "Reject", Kind: acp.RejectOnce}},
	})
	if decision.OptionID != "yes" && ctx.Err() == nil {
		s.edit(func() {
			t.refusal = map[bool]room.Outcome{true: room.Expired, false: room.Rejected}[decision.Unanswered]
		})
	}
	if decision.OptionID != "yes" || s.Err() != nil {
		return
	}
	s.note("harness  runs %q", commandOf(mark))
	s.edit(func() {
		audited := slices.ContainsFunc(s.audit, func(d store.Decision) bool { return d.Outcome == store.Allowed && mentions(d.What, mark) })
		s.effects = append(s.effects, effect{mark, audited})
	})
	s.write(t, "file-"+mark[1:]+".txt", handler)
}

func taskIn(s room.State, id string) room.Task {
	if i := slices.IndexFunc(s.Tasks, func(t room.Task) bool { return t.RequestID == id }); i >= 0 {
		return s.Tasks[i]
	}
	return room.Task{}
}
