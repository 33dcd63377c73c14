package resident

import (
	"context"

	"free4chat-agent/room"
	"free4chat-agent/runtime/hosted"
	"free4chat-agent/runtime/resident/board"
	"free4chat-agent/runtime/resident/link"
)

// cardSeat is the seat as approvals use it.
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
	if hosted.Dropped(ctx, s, request.TaskRequestID, err) {
		request.TaskRequestID = ""
		return s.Seat.RequestPermission(ctx, request)
	}
	return posted, err
}

func (s cardSeat) SendAttachment(ctx context.Context, args room.AttachmentArgs) (room.Attachment, error) {
	file, err := s.Seat.SendAttachment(ctx, args)
	// A Room that keeps its Tasks has dropped none, so the id is a mistake.
	if !s.Room().KeepsTasks() && hosted.Dropped(ctx, s, args.TaskRequestID, err) {
		args.TaskRequestID = ""
		return s.Seat.SendAttachment(ctx, args)
	}
	return file, err
}
