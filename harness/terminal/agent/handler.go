package agent

import (
	"cmp"
	"context"
	"slices"
	"strings"
	"sync"

	acp "github.com/coder/acp-go-sdk"

	"free4chat-agent/harness/graph/response"
	"free4chat-agent/harness/history"
)

// Progress is a prompt so far. A value that has been shown never changes.
type Progress struct {
	Steps    []Step
	Activity string   // what is going on now
	Waits    []string // why the run has stood still, each time that it did
	Text     string   // the provisional answer; it may start over
}

// Step is a tool call, or a notice from the graph.
type Step struct {
	id     acp.ToolCallId
	Title  string
	Note   string // such as a command's exit code
	Ended  bool
	Failed bool // it was refused, or did not work
}

// Question is something that Architect asks.
type Question struct {
	Text        string
	Suggestions []string
}

const answerField = "answer"

// handler takes the agent's calls.
type handler struct {
	acp.Client // for files and terminals, which are never offered
	unread     chan struct{}
	closed     <-chan struct{} // from then on, updates may go uncounted

	mu       sync.Mutex // guards the fields below
	project  string
	front    Frontend // nil while a session is being opened
	progress Progress
	message  acp.MessageId
	text     strings.Builder
	turns    []history.Turn
}

func (h *handler) begin(project string, front Frontend) {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.project, h.front, h.progress, h.turns = project, front, Progress{}, nil
	h.text.Reset()
}

func (h *handler) replayed() []history.Turn {
	h.mu.Lock()
	defer h.mu.Unlock()
	return h.turns
}

func (h *handler) current() (project string, front Frontend) {
	h.mu.Lock()
	defer h.mu.Unlock()
	return h.project, h.front
}

func (h *handler) SessionUpdate(_ context.Context, n acp.SessionNotification) error {
	select {
	case <-h.unread:
	case <-h.closed:
		return nil
	}
	h.mu.Lock()
	h.apply(n.Update)
	front, progress := h.front, h.progress
	h.mu.Unlock()
	if front != nil {
		front.Show(progress)
	}
	return nil
}

func (h *handler) apply(u acp.SessionUpdate) {
	p := &h.progress
	switch {
	case u.UserMessageChunk != nil:
		h.turns = append(h.turns, history.Turn{Request: textOf(u.UserMessageChunk.Content)})
	case u.AgentMessageChunk != nil:
		if id := u.AgentMessageChunk.MessageId; id != nil && *id != h.message {
			h.message = *id
			h.text.Reset()
		}
		h.text.WriteString(textOf(u.AgentMessageChunk.Content))
		p.Text = h.text.String()
		if len(h.turns) > 0 {
			h.turns[len(h.turns)-1].Answer = p.Text
		}
	case u.ToolCall != nil:
		p.Steps = append(p.Steps, Step{id: u.ToolCall.ToolCallId, Title: inWords(u.ToolCall.Title)})
	case u.ToolCallUpdate != nil:
		status, _ := u.ToolCallUpdate.Status.Value()
		p.edit(func(s Step) bool { return s.id == u.ToolCallUpdate.ToolCallId }, func(s *Step) {
			s.Failed = s.Failed || status == acp.ToolCallStatusFailed
			s.Ended = s.Failed || status == acp.ToolCallStatusCompleted
		})
	case u.AgentThoughtChunk != nil:
		var e response.Event
		if u.AgentThoughtChunk.Meta.Get(response.MetaKey, &e) == nil {
			p.record(e)
		}
	}
}

// inWords rewords a title that starts with the name of a common tool.
func inWords(title string) string {
	tool, subject, _ := strings.Cut(title, " ")
	verb := map[string]string{
		"read_file": "Read", "list_directory": "List", "search_regex": "Search for", "get_git_status": "Git status",
		"build_context_pack": "Find files for", "web_search": "Search the web for", "fetch_url": "Fetch",
		"explorer": "Explorer:", "coder": "Coder:", "tester": "Tester:",
	}[tool]
	return strings.TrimSpace(cmp.Or(verb, tool) + " " + subject)
}

func (p *Progress) record(e response.Event) {
	if e.Activity != "" {
		p.Activity = e.Activity
	}
	switch e.Type {
	case "command.finished": // "TITLE: exit code N"
		p.edit(func(s Step) bool { return !s.Ended && strings.HasPrefix(e.Text, s.Title+": ") }, func(s *Step) {
			s.Note = strings.TrimPrefix(e.Text, s.Title+": ")
			s.Failed = s.Note != "exit code 0"
		})
	case "workflow.waiting":
		p.Waits = append(p.Waits, e.Text)
	case "trace.limited", "budget.warning", "workflow.repairing":
		p.Steps = append(p.Steps, Step{Title: e.Text, Ended: true})
	}
}

// edit changes a copy of the steps, for a frontend may be reading them.
func (p *Progress) edit(match func(Step) bool, change func(*Step)) {
	if i := slices.IndexFunc(p.Steps, match); i >= 0 {
		p.Steps = slices.Clone(p.Steps)
		change(&p.Steps[i])
	}
}

func textOf(b acp.ContentBlock) string {
	if b.Text == nil {
		return ""
	}
	return b.Text.Text
}

func (h *handler) CreateElicitation(ctx context.Context, req acp.CreateElicitationRequest) (acp.CreateElicitationResponse, error) {
	skipped := acp.CreateElicitationResponse{Decline: &acp.CreateElicitationDecline{Action: "decline"}}
	if req.Form == nil {
		return skipped, nil
	}
	q := Question{Text: req.Form.Message}
	if field := req.Form.RequestedSchema.Properties[answerField].String; field != nil {
		_ = field.Meta.Get("suggestions", &q.Suggestions) // there may be none
	}
	_, front := h.current()
	answer, err := front.Answer(ctx, q)
	if err != nil || answer == "" {
		return skipped, err
	}
	content := map[string]acp.ElicitationContentValue{answerField: acp.NewElicitationContentValueString(answer)}
	return acp.CreateElicitationResponse{Accept: &acp.CreateElicitationAccept{Action: "accept", Content: content}}, nil
}
