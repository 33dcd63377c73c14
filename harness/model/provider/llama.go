package provider

import (
	"context"
	"strings"
	"sync/atomic"

	"free4chat-agent/harness/model"
	"free4chat-agent/harness/model/internal/httpapi"
)

// llama is Chat Completions on a llama-server. If the model's chat template has
// no place for tools, that server drops them without a word, so it is asked.
type llama struct {
	spec  model.Spec
	known atomic.Pointer[llamaProps]
}

type llamaProps struct {
	Settings struct {
		Window int `json:"n_ctx"`
	} `json:"default_generation_settings"`
	Template struct {
		Tools *bool `json:"supports_tools"` // older servers do not say
	} `json:"chat_template_caps"`
}

// ask puts a question to one of the server's own routes, which are outside /v1.
func (l *llama) ask(ctx context.Context, route string, out any) error {
	return httpapi.Endpoint{Spec: l.spec}.Ask(ctx, strings.TrimSuffix(l.spec.BaseURL, "/v1")+route, nil, out)
}

// props returns what the server says of itself, or nothing while it does not.
func (l *llama) props(ctx context.Context) llamaProps {
	if known := l.known.Load(); known != nil {
		return *known
	}
	var props llamaProps
	if l.ask(ctx, "/props", &props) == nil {
		l.known.Store(&props)
	}
	return props
}

func (l *llama) Send(ctx context.Context, name string, req model.Request) (model.Reply, error) {
	if len(req.Tools) > 0 {
		if tools := l.props(ctx).Template.Tools; tools != nil && !*tools {
			return model.Reply{}, l.spec.NoToolsError("its chat template has no place for tools")
		}
	}
	return chat{l.spec}.Send(ctx, name, req)
}
