package client

import (
	"context"
	"encoding/json"

	"free4chat-agent/room"
)

// These return the tool's result as it came, which is what the commands print.

// PublishLiveView replaces a Task's Live View.
func (s *Seat) PublishLiveView(ctx context.Context, taskID string, view room.LiveView) (json.RawMessage, error) {
	return ask[json.RawMessage](ctx, s, room.ToolPublishLiveView, map[string]any{"taskRequestId": taskID, "surface": view})
}

// PublishApp gives a Task its Generated App, or a new revision of it. A repeat
// changes nothing.
func (s *Seat) PublishApp(ctx context.Context, taskID string, bundle room.Bundle) (json.RawMessage, error) {
	return ask[json.RawMessage](ctx, s, room.ToolPublishApp, map[string]any{"taskRequestId": taskID, "bundle": bundle})
}

// RequestApp asks a Room App, and waits for its answer. The event stream must
// be open. A request that fails may still have reached the App.
func (s *Seat) RequestApp(ctx context.Context, request room.AppRequest) (json.RawMessage, error) {
	return ask[json.RawMessage](ctx, s, room.ToolAppRequest, request)
}
