package agentdir

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"free4chat-agent/harness/agentdir/memory"
	"free4chat-agent/harness/history"
	"free4chat-agent/harness/loop"
	"free4chat-agent/harness/model"
)

const (
	maxPromptBytes    = 1 << 20
	maxSessionIDBytes = 1024
)

// The types of an Event, as they go on the wire.
const (
	StepStart     = "step.start"
	TextDelta     = "text.delta"
	ToolCall      = "tool.call"
	ToolResult    = "tool.result"
	StepFinish    = "step.finish"
	MessageCreate = "message.create"
)

// Event is something that happened in a turn.
type Event struct {
	Type         string
	Step         int // of a StepStart
	Tool, ToolID string
	Content      string
	Failure      string        // of a ToolResult, in place of its Content
	Duration     time.Duration // of a ToolResult
}

// Turn is one request in a session.
type Turn struct {
	Session string
	Prompt  string
	Images  []model.Image // seen in this turn, and not remembered
	// Regenerate answers the session's last request again. Prompt is then used
	// only if there is none.
	Regenerate bool

	Events func(Event) // if not nil, called on the caller's goroutine
	Gate   Gate        // if nil, tools run unasked
}

// Answer is how a turn ended.
type Answer struct {
	Text      string
	StoppedAt Limit // empty if the model finished
}

// Limit is a key of agent.yaml's configs that can cut a turn short.
type Limit string

// The limits on a turn's steps, and on the output of each.
const (
	MaxIterations Limit = "max-iterations"
	MaxTokens     Limit = "max-tokens"
)

// Chat runs a turn. One that fails keeps its request, and the tool calls that
// it made, in the session.
func (a *Agent) Chat(ctx context.Context, t Turn) (Answer, error) {
	if len(t.Session) > maxSessionIDBytes || len(t.Prompt) > maxPromptBytes {
		return Answer{}, fmt.Errorf("%w: a session id may have %d bytes, and a prompt 1 MiB", ErrInvalid, maxSessionIDBytes)
	}
	leave, err := a.queues.enter(ctx, t.Session)
	if err != nil {
		return Answer{}, err
	}
	defer leave()

	r := &run{Agent: a, Turn: t, answer: memory.Row{Role: memory.Assistant, Streamed: t.Events != nil}}
	if err := r.begin(); err != nil {
		return Answer{}, err
	}
	limit, err := r.converse(ctx)
	if err != nil {
		return Answer{}, err
	}
	if err := r.end(ctx); err != nil {
		return Answer{}, err
	}
	r.emit(Event{Type: MessageCreate, Content: r.answer.Text})
	return Answer{Text: r.answer.Text, StoppedAt: limit}, nil
}

// Forget deletes a session, once the turns that came before have ended.
func (a *Agent) Forget(ctx context.Context, session string) error {
	leave, err := a.queues.enter(ctx, session)
	if err != nil {
		return err
	}
	defer leave()
	return a.Memory.Delete(session)
}

// run is a turn in progress, and its policy in the loop. It alone writes to its
// session.
type run struct {
	*Agent
	Turn
	earlier []memory.Row // ends with the request
	answer  memory.Row
	said    *string // in the step whose end has yet to be announced
}

func (r *run) emit(e Event) {
	if r.Events != nil {
		r.Events(e)
	}
}

func (r *run) save(rows []memory.Row) error {
	if err := r.Memory.Save(r.Session, rows); err != nil {
		return fmt.Errorf("save the session: %w", err)
	}
	return nil
}

func (r *run) rows() []memory.Row { return append(slices.Clip(r.earlier), r.answer) }

func (r *run) begin() (err error) {
	if r.earlier, err = r.Memory.Rows(r.Session); err != nil {
		return fmt.Errorf("read the session: %w", err)
	}
	r.answer.Created = time.Now()
	if last := len(r.earlier) - 1; r.Regenerate && last >= 0 {
		// The old answer stays on disk until the new one, which lists it, is saved.
		if old := r.earlier[last]; old.Role == memory.Assistant {
			r.earlier, r.answer.Branches = r.earlier[:last], append(old.Branches, old.Content())
		}
		return nil
	}
	if strings.TrimSpace(r.Prompt) == "" {
		return fmt.Errorf("%w: the prompt is empty", ErrInvalid)
	}
	r.earlier = append(r.earlier, memory.Row{Role: memory.User, Created: time.Now(), Text: r.Prompt})
	return r.save(r.earlier)
}

var errOutOfSteps = errors.New("out of steps")

// converse lets the model call tools until it answers or runs out of steps.
func (r *run) converse(ctx context.Context) (stoppedAt Limit, err error) {
	messages := memory.Messages(r.earlier)
	if last := len(messages) - 1; last >= 0 {
		messages[last].Images, messages[last].Label = r.Images, history.Brief
	}
	role := loop.Role{Model: r.model, Sampling: r.Manifest.Sampling, Policy: r, Warn: r.warn}
	for _, t := range r.tools {
		role.Tools = append(role.Tools, t.bind(r.Gate))
	}
	reply, err := role.Run(ctx, loop.Resume(rand.Text(), "", messages))
	switch {
	case errors.Is(err, errOutOfSteps):
		return MaxIterations, nil
	case err != nil:
		return "", err
	}
	if r.finishStep(); reply.Truncated {
		return MaxTokens, nil
	}
	return "", nil
}

func (r *run) finishStep() {
	if r.said != nil {
		r.emit(Event{Type: StepFinish, Content: *r.said})
	}
}

// Before implements [loop.Policy].
func (r *run) Before(_ context.Context, p loop.Progress) (step loop.Step, err error) {
	if r.finishStep(); p.Steps == r.Manifest.MaxIterations {
		return step, errOutOfSteps
	}
	r.emit(Event{Type: StepStart, Step: p.Steps})
	if r.Events != nil {
		step.OnText = func(delta string) { r.emit(Event{Type: TextDelta, Content: delta}) }
		step.OnRetry = func(model.Retry) { r.emit(Event{Type: StepStart, Step: p.Steps}) } // its text starts over
	}
	step.System, err = r.systemPrompt()
	return step, err
}

// After implements [loop.Policy].
func (r *run) After(reply model.Reply) (objection string) {
	if r.said = new(""); reply.Malformed != "" {
		return ""
	}
	r.said, r.answer.Text = &reply.Text, reply.Text
	if reply.Text != "" && len(r.answer.Parts)+len(reply.Calls) > 0 {
		r.answer.Parts = append(r.answer.Parts, memory.Part{Kind: memory.TextPart, Text: reply.Text})
	}
	return ""
}

func (a *Agent) window() int { return history.Window(a.model.Spec()) }

// Use runs a tool between two saves, so that after a crash the session shows
// what may have happened. A tool's failure is the model's to deal with.
func (r *run) Use(ctx context.Context, tool loop.Tool, call model.ToolCall) (string, error) {
	r.answer.Parts = append(r.answer.Parts, memory.Part{
		Kind: memory.ToolPart, ToolID: call.ID, Name: call.Name, Input: string(call.Args), State: memory.Called,
	})
	if err := r.save(r.rows()); err != nil {
		return "", loop.Stop(err)
	}
	r.emit(Event{Type: ToolCall, Tool: call.Name, ToolID: call.ID, Content: string(call.Args)})

	began := time.Now()
	output, failure := tool.Run(ctx, call.Args)
	if err := ctx.Err(); err != nil {
		return "", err
	}
	event := Event{Type: ToolResult, Tool: call.Name, ToolID: call.ID, Duration: time.Since(began)}
	if failure != nil {
		output = r.secrets.String(failure.Error())
		event.Failure = output
	} else {
		output = r.secrets.String(output)
		event.Content = output
	}
	part := &r.answer.Parts[len(r.answer.Parts)-1]
	part.Output, part.Failed, part.State, part.DurationMs = r.fitOutput(output), failure != nil, memory.Returned, event.Duration.Milliseconds()
	r.emit(event)
	switch err := r.save(r.rows()); {
	case err != nil:
		return "", loop.Stop(err)
	case failure != nil:
		return "", loop.Failure(part.Output)
	}
	return part.Output, nil
}

// fitOutput keeps one result from filling the model's window.
func (a *Agent) fitOutput(output string) string {
	room, tokens := history.Room(a.window())/2, model.Tokens(output)
	if tokens <= room {
		return output
	}
	kept := len(output) * room / tokens
	return strings.ToValidUTF8(output[:kept], "") + fmt.Sprintf("\n[%d more bytes do not fit the context window]", len(output)-kept)
}
