package resident

import (
	"bytes"
	"context"
	"encoding/json"

	"free4chat-agent/room"
)

// PublishLiveView replaces a Task's Live View, and returns the Room's result.
func (a *actions) PublishLiveView(ctx context.Context, taskID string, draft json.RawMessage) (json.RawMessage, error) {
	view, err := a.link.Seat().Room().ViewRules().Parse(a.redactJSON(draft))
	if err != nil {
		return nil, err
	}
	return a.link.Seat().PublishLiveView(ctx, taskID, view)
}

// PublishApp gives a Task its Generated App, and returns the Room's result.
func (a *actions) PublishApp(ctx context.Context, taskID string, draft json.RawMessage) (json.RawMessage, error) {
	bundle, err := room.PreflightBundle(a.redactJSON(draft))
	if err != nil {
		return nil, err
	}
	return a.link.Seat().PublishApp(ctx, taskID, bundle)
}

// RequestApp asks a Room App, and returns the Room's result.
func (a *actions) RequestApp(ctx context.Context, request room.AppRequest) (json.RawMessage, error) {
	request.Payload = a.redactJSON(request.Payload)
	return a.link.Seat().RequestApp(ctx, request)
}

// redactJSON looks for secrets in the decoded strings, where no escape can hide
// one. It gives nothing for what is not JSON.
func (a *actions) redactJSON(data json.RawMessage) json.RawMessage {
	var walk func(any) any
	walk = func(v any) any {
		switch v := v.(type) {
		case string:
			return a.secrets.String(v)
		case []any:
			for i := range v {
				v[i] = walk(v[i])
			}
		case map[string]any:
			redacted := make(map[string]any, len(v))
			for key, value := range v {
				redacted[a.secrets.String(key)] = walk(value)
			}
			return redacted
		}
		return v
	}
	var value any
	decoder := json.NewDecoder(bytes.NewReader(data))
	decoder.UseNumber()
	if decoder.Decode(&value) != nil {
		return nil
	}
	data, _ = json.Marshal(walk(value)) // it was JSON before
	return data
}
