package resident

import (
	"context"
	"errors"

	"free4chat-agent/room"
	"free4chat-agent/runtime/resident/board"
	"free4chat-agent/runtime/resident/link"
	"free4chat-agent/runtime/resident/outbox"
)

// cardSeat is the seat as approvals use it. A hosted Room drops a Task when its
// request leaves the retained history, even in the middle of a turn; the card
// and its diff then go to Room chat, so that the work can still be decided on.
type cardSeat struct {
	*link.Seat
	board *board.Board
}

// Withdraw keeps trying in the background, since a card that stays up shows its
// Task as waiting for a person.
func (s cardSeat) Withdraw(ctx context.Context, withdrawal room.Withdrawal) error {
	if s.Seat.Withdraw(ctx, withdrawal) != nil {
		s.board.Withdraw(withdrawal)
	}
	return nil
}

func (s cardSeat) RequestPermission(ctx context.Context, request room.PermissionRequest) (room.Posted, error) {
	posted, err := s.Seat.RequestPermission(ctx, request)
	if s.dropped(ctx, request.TaskRequestID, err) {
		request.TaskRequestID = ""
		return s.Seat.RequestPermission(ctx, request)
	}
	return posted, err
}

func (s cardSeat) SendAttachment(ctx context.Context, args room.AttachmentArgs) (room.Attachment, error) {
	file, err := s.Seat.SendAttachment(ctx, args)
	// A Room that keeps its Tasks has dropped none, so the id is a mistake.
	if !s.Extensions.Has(room.ExtTasks) && s.dropped(ctx, args.TaskRequestID, err) {
		args.TaskRequestID = ""
		return s.Seat.SendAttachment(ctx, args)
	}
	return file, err
}

// dropped reports whether err means that the Task is closed to the Agent. Some
// of the same codes are given to a member that is only disconnected.
func (s cardSeat) dropped(ctx context.Context, taskID string, err error) bool {
	if taskID == "" || !outbox.TaskRefusal(err) {
		return false
	}
	if errors.Is(err, room.CodeUnknownTask) {
		return true
	}
	_, found, err := s.Origin(ctx, taskID)
	return err == nil && !found
}
