package acpagent

import (
	"context"
	"strings"

	acp "github.com/coder/acp-go-sdk"
	"github.com/google/uuid"

	"free4chat-agent/harness/approval"
	"free4chat-agent/harness/graph"
	"free4chat-agent/harness/graph/response"
)

// frontend renders one prompt as ACP updates.
type frontend struct {
	approval.ACP
	ctx      context.Context // outlives a cancellation, whose last updates must still go out
	session  *session
	terminal bool

	message acp.MessageId
	text    strings.Builder // of that message so far
}

func (a *agent) frontend(ctx context.Context, s *session) *frontend {
	<-a.connected
	return &frontend{
		ACP: approval.ACP{Conn: a.conn, Session: acp.SessionId(s.ID()), Forms: a.forms.Load()},
		ctx: context.WithoutCancel(ctx), session: s, terminal: a.terminal, message: newMessage(),
	}
}

func newMessage() acp.MessageId { return acp.MessageId(uuid.NewString()) }

func (f *frontend) update(u acp.SessionUpdate) { f.Update(f.ctx, u) }

func (f *frontend) announceCommands() {
	update := &acp.SessionAvailableCommandsUpdate{}
	for _, c := range graph.Commands() {
		command := acp.AvailableCommand{Name: c.Name, Description: c.Description}
		if c.Hint != "" {
			command.Input = &acp.AvailableCommandInput{Unstructured: &acp.UnstructuredCommandInput{Hint: c.Hint}}
		}
		update.AvailableCommands = append(update.AvailableCommands, command)
	}
	f.update(acp.SessionUpdate{AvailableCommandsUpdate: update})
}

func (f *frontend) Text(chunk string) {
	f.text.WriteString(chunk)
	u := acp.UpdateAgentMessageText(chunk)
	u.AgentMessageChunk.MessageId = new(f.message)
	f.update(u)
}

func (f *frontend) ClearText() {
	if f.text.Len() > 0 {
		f.startMessage("")
	}
}

func (f *frontend) startMessage(text string) {
	f.message = newMessage()
	f.text.Reset()
	f.Text(text)
}

// Event reaches only the terminal. Other clients have the tool calls.
func (f *frontend) Event(e response.Event) {
	if !f.terminal {
		return
	}
	u := acp.UpdateAgentThoughtText(e.Text + "\n")
	if u.AgentThoughtChunk.Meta.Set(response.MetaKey, e) == nil {
		f.update(u)
	}
}

func (f *frontend) Working(kind, title string) (done func(error)) {
	id := acp.ToolCallId(uuid.NewString())
	f.update(acp.StartToolCall(id, title, acp.WithStartKind(acp.ToolKind(kind)), acp.WithStartStatus(acp.ToolCallStatusInProgress)))
	return func(err error) { f.Ended(f.ctx, approval.Request{ID: string(id)}, err) }
}

func (f *frontend) Plan(criteria []string, met bool) {
	status := acp.PlanEntryStatusPending
	if met {
		status = acp.PlanEntryStatusCompleted
	}
	var entries []acp.PlanEntry
	for _, c := range criteria {
		entries = append(entries, acp.PlanEntry{Content: c, Priority: acp.PlanEntryPriorityMedium, Status: status})
	}
	f.update(acp.UpdatePlan(entries...))
}

func (f *frontend) ModeChanged(mode approval.Mode) {
	f.update(acp.SessionUpdate{CurrentModeUpdate: &acp.SessionCurrentModeUpdate{CurrentModeId: acp.SessionModeId(mode)}})
	f.update(acp.SessionUpdate{ConfigOptionUpdate: &acp.SessionConfigOptionUpdate{ConfigOptions: f.session.options()}})
}

func (f *frontend) Usage(u graph.Usage) {
	update := &acp.SessionUsageUpdate{Used: int64(u.Used), Size: int64(u.Window)}
	if u.Cost != nil {
		update.Cost = &acp.Cost{Amount: *u.Cost, Currency: "USD"}
	}
	f.update(acp.SessionUpdate{UsageUpdate: update})
}

// finish makes the streamed text end with the answer. An editor does not read
// the response, so it gets the verdict and any warning as text too.
func (f *frontend) finish(res *response.Response, editor bool) {
	switch rest, streamed := strings.CutPrefix(res.Answer, f.text.String()); {
	case strings.TrimSpace(f.text.String()) == res.Answer:
	case streamed:
		f.Text(rest)
	case editor: // which runs messages together
		f.startMessage("\n\n" + res.Answer)
	default:
		f.startMessage(res.Answer)
	}
	if footer := strings.TrimSpace(res.Footer() + "\n\n" + res.Warning); editor && footer != "" {
		f.Text("\n\n" + footer)
	}
}
