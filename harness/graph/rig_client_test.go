package graph_test

import (
	"context"
	"encoding/json"
	"strings"

	acp "github.com/coder/acp-go-sdk"

	"free4chat-agent/harness/graph/response"
)

// card is a permission request.
type card struct {
	Kind, Title string
	Note        string
	Diff        *acp.ToolCallContentDiff
	Input       obj
	Files       int
	Options     []string
}

func (r *rig) RequestPermission(ctx context.Context, req acp.RequestPermissionRequest) (acp.RequestPermissionResponse, error) {
	kind, _ := req.ToolCall.Kind.Value()
	c := card{Kind: string(kind)}
	c.Title, _ = req.ToolCall.Title.Value()
	if content, _ := req.ToolCall.Content.Value(); len(content) > 0 {
		c.Diff = content[0].Diff
		if note := content[len(content)-1].Content; note != nil {
			c.Note = note.Content.Text.Text
		}
	}
	places, _ := req.ToolCall.Locations.Value()
	c.Files = len(places)
	for _, option := range req.Options {
		c.Options = append(c.Options, string(option.Kind))
	}
	if input, ok := req.ToolCall.RawInput.Value(); ok {
		if err := json.Unmarshal(input, &c.Input); err != nil {
			return acp.RequestPermissionResponse{}, err
		}
	}
	r.mu.Lock()
	r.cards = append(r.cards, c)
	r.mu.Unlock()
	option := "allow_once"
	if r.decide != nil {
		option = r.decide(ctx, c)
	}
	reply := acp.RequestPermissionResponse{Outcome: acp.NewRequestPermissionOutcomeSelected(acp.PermissionOptionId(option))}
	if option == "reject_once" && r.rejection != nil {
		r.must(reply.Meta.Set(response.MetaKey, r.rejection))
	}
	return reply, nil
}

// rejecting is a person who rejects the cards whose title starts so.
func rejecting(title string) func(context.Context, card) string {
	return func(_ context.Context, c card) string {
		if strings.HasPrefix(c.Title, title) {
			return "reject_once"
		}
		return "allow_once"
	}
}

// meanwhile is a person who allows everything, but first does something if a
// card's title starts so.
func meanwhile(title string, do func(context.Context)) func(context.Context, card) string {
	return func(ctx context.Context, c card) string {
		if strings.HasPrefix(c.Title, title) {
			do(ctx)
		}
		return "allow_once"
	}
}

func answering(text string) func(context.Context, *acp.CreateElicitationForm) string {
	return func(context.Context, *acp.CreateElicitationForm) string { return text }
}

func (r *rig) CreateElicitation(ctx context.Context, req acp.CreateElicitationRequest) (acp.CreateElicitationResponse, error) {
	if r.answer != nil {
		if text := r.answer(ctx, req.Form); text != "" {
			content := map[string]acp.ElicitationContentValue{"answer": acp.NewElicitationContentValueString(text)}
			return acp.CreateElicitationResponse{Accept: &acp.CreateElicitationAccept{Action: "accept", Content: content}}, nil
		}
	}
	return acp.CreateElicitationResponse{Decline: &acp.CreateElicitationDecline{Action: "decline"}}, nil
}

func (r *rig) SessionUpdate(_ context.Context, n acp.SessionNotification) error {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.updates = append(r.updates, n.Update)
	return nil
}

func (r *rig) shown() []card {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.cards
}

func (r *rig) titles() (titles []string) {
	for _, c := range r.shown() {
		titles = append(titles, c.Title)
	}
	return titles
}

func (r *rig) received() []acp.SessionUpdate {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.updates
}

// messages returns the text of each streamed message.
func (r *rig) messages() (texts []string) {
	var id acp.MessageId
	for _, u := range r.received() {
		if chunk := u.AgentMessageChunk; chunk != nil {
			if *chunk.MessageId != id {
				id, texts = *chunk.MessageId, append(texts, "")
			}
			texts[len(texts)-1] += chunk.Content.Text.Text
		}
	}
	return texts
}

// activities returns the labels that a terminal was sent.
func (r *rig) activities() (labels []string) {
	for _, u := range r.received() {
		var e response.Event
		if u.AgentThoughtChunk != nil && u.AgentThoughtChunk.Meta.Get(response.MetaKey, &e) == nil && e.Activity != "" {
			labels = append(labels, e.Activity)
		}
	}
	return labels
}
