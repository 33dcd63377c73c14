package daemon

import (
	"context"
	"encoding/json"

	"free4chat-agent/room"
	"free4chat-agent/runtime/daemon/ipc"
	"free4chat-agent/runtime/resident"
)

// The operations on Task outputs and Room Apps. Each gives the Room's own result.
const (
	OpLiveViewPublish ipc.Op[For[Draft], json.RawMessage]           = "live-view-publish"
	OpAppPublish      ipc.Op[For[Draft], json.RawMessage]           = "generated-app-publish"
	OpAppRequest      ipc.Op[For[room.AppRequest], json.RawMessage] = "room-app-request"
)

// Draft is a Live View or a bundle, for a Task.
type Draft struct {
	TaskRequestID string          `json:"taskRequestId"`
	Content       json.RawMessage `json:"content"`
}

func handleOutputs(pick picker, mux ipc.Mux) {
	act(pick, mux, OpLiveViewPublish, func(r *resident.Resident, ctx context.Context, draft Draft) (json.RawMessage, error) {
		return r.PublishLiveView(ctx, draft.TaskRequestID, draft.Content)
	})
	act(pick, mux, OpAppPublish, func(r *resident.Resident, ctx context.Context, draft Draft) (json.RawMessage, error) {
		return r.PublishApp(ctx, draft.TaskRequestID, draft.Content)
	})
	act(pick, mux, OpAppRequest, (*resident.Resident).RequestApp)
}
