package hosted

import (
	"context"
	"errors"
	"slices"

	"free4chat-agent/room"
	"free4chat-agent/room/client"
)

// Seat is the part of a seat that the fallbacks look into.
type Seat interface {
	Search(ctx context.Context, after int64, match func(room.Event) bool) (room.Event, bool, error)
	Origin(ctx context.Context, taskID string) (room.Event, bool, error)
}

// Dropped reports whether err means that a Task is closed to the Agent. A hosted
// Room drops a Task when its request leaves the retained history, even in the
// middle of a turn. Its cards and files then go to Room chat, so that the work
// can still be decided on.
func Dropped(ctx context.Context, seat Seat, taskID string, err error) bool {
	if taskID == "" || !TaskRefusal(err) {
		return false
	}
	if errors.Is(err, room.CodeUnknownTask) {
		return true
	}
	_, found, err := seat.Origin(ctx, taskID) // a member that is only disconnected gets the same codes
	return err == nil && !found
}

// TaskRefusal reports whether err may mean that the Room has dropped a Task, or
// that the sender is no member of it.
func TaskRefusal(err error) bool {
	refusal, ok := errors.AsType[*client.Error](err)
	return ok && slices.Contains([]room.Code{
		room.CodeRoomUnavailable, room.CodeUnknownTask, room.CodeTaskTargetNotInRoom,
		"task_attachment_not_participant", "permission_task_participant_mismatch",
	}, refusal.Code)
}
