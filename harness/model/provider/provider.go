// Package provider opens a model on its provider's own client. It links the
// OpenAI and Anthropic SDKs, which are slow to build, so only wiring code should
// import it.
//
// The SDKs' top-level clients read keys, addresses and headers from the
// environment, and would send OpenAI's key to any compatible server. Only their
// services are used here, which read nothing.
package provider

import (
	"context"
	"encoding/json"

	"free4chat-agent/harness/model"
	"free4chat-agent/harness/model/ollama"
)

// Open returns a client for spec, which the caller must close. A provider that
// it does not know is taken to be OpenAI-compatible. It makes no inference, and
// a server that is down is reported by the first request.
func Open(ctx context.Context, spec model.Spec) (*model.Client, error) {
	switch spec.Provider {
	case "ollama":
		return ollama.Open(ctx, spec)
	case "anthropic":
		return model.NewClient(spec, messages{spec}), nil
	case "llama.cpp-local":
		return model.NewClient(spec, &llamaFile{spec: spec}), nil
	case "llama.cpp-server":
		server := &llama{spec: spec}
		if spec.Window == 0 {
			spec.Window = server.props(ctx).Settings.Window
		}
		return model.NewClient(spec, server), nil
	}
	return model.NewClient(spec, chat{spec}), nil
}

// members opens a JSON object one level, for an SDK that wants a map. The values
// stay raw, so a schema's properties keep their order.
func members(object json.RawMessage) map[string]any {
	var raw map[string]json.RawMessage
	_ = json.Unmarshal(object, &raw) // the server explains a schema that is no object
	fields := make(map[string]any, len(raw))
	for key, value := range raw {
		fields[key] = value
	}
	return fields
}

// recall decodes the thoughts that provider left on a message, if any.
func recall(m model.Message, provider string, into any) {
	if m.Thoughts != nil && m.Thoughts.Provider == provider {
		_ = json.Unmarshal(m.Thoughts.Data, into) // without them, the server decides
	}
}

func remember(provider string, thoughts any) *model.Thoughts {
	data, err := json.Marshal(thoughts)
	if err != nil {
		return nil
	}
	return &model.Thoughts{Provider: provider, Data: data}
}
