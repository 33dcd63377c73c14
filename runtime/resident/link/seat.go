package link

import (
	"context"
	"encoding/json"
	"time"

	"free4chat-agent/room"
	"free4chat-agent/room/client"
	"free4chat-agent/runtime/hosted"
)

// Server is a Room server. Its errors, and those of a Seat and a Stream, are
// those of package client.
type Server interface {
	Connect(ctx context.Context) error
	Info(ctx context.Context, roomID, key string) (room.Info, error)
	// Enter joins a Room, or creates one if args has no RoomID.
	Enter(ctx context.Context, args room.JoinArgs) (*Seat, error)
	// Close drops idle connections, and leaves the Server usable.
	Close()
}

// Seat is one participant, for as long as its lease lasts.
type Seat struct {
	room.Joined
	Calls
	RoomID string
	Open   func(ctx context.Context, cursor int64) (Stream, error)
}

// Room returns what the seat's Room can do.
func (s *Seat) Room() hosted.Room { return hosted.Of(s.Extensions) }

// Calls is what a participant can do.
type Calls interface {
	Lease() time.Duration
	Leave(ctx context.Context) error
	UpdateHost(ctx context.Context, host room.RuntimeHost) error
	UpdateCapabilities(ctx context.Context, tokens []string) ([]string, error)

	SendText(ctx context.Context, args room.TextArgs) (room.Sent, error)
	SendCollab(ctx context.Context, args room.CollabArgs) (room.Sent, error)
	ReadContext(ctx context.Context, args room.ContextArgs) (room.Context, error)

	SendAttachment(ctx context.Context, args room.AttachmentArgs) (room.Attachment, error)
	ReadAttachment(ctx context.Context, id string) (room.Attachment, []byte, error)
	PublishSurface(ctx context.Context, mimeType string, image []byte) (room.Surface, error)
	ClearSurface(ctx context.Context) (bool, error)
	ReadSurface(ctx context.Context, participantID, snapshotID string) (room.Surface, []byte, error)

	PublishLiveView(ctx context.Context, taskID string, view room.LiveView) (json.RawMessage, error)
	PublishApp(ctx context.Context, taskID string, bundle room.Bundle) (json.RawMessage, error)
	RequestApp(ctx context.Context, request room.AppRequest) (json.RawMessage, error)

	RequestPermission(ctx context.Context, request room.PermissionRequest) (room.Posted, error)
	Ask(ctx context.Context, request room.QuestionRequest) (room.Posted, error)
	Withdraw(ctx context.Context, withdrawal room.Withdrawal) error

	PublishActivity(ctx context.Context, activity room.Activity) error
	PublishExecution(ctx context.Context, execution room.Execution) error
	PublishProgress(ctx context.Context, progress room.Progress) error
	PublishAgentInfo(ctx context.Context, info room.AgentInfo) error

	PublishWorkplace(ctx context.Context, place room.Workplace) error
	PublishChange(ctx context.Context, report room.ChangeReport, load func(digest string) ([]byte, error)) error
	WithdrawChange(ctx context.Context, changeID string) error
	ReadPatch(ctx context.Context, digest string) ([]byte, error)

	ServerOrigin() string
	Signal(ctx context.Context, route string, request room.SFURequest) (room.SFUReply, error)
	AppendSegment(ctx context.Context, segment room.SegmentAppend) error
}

// Stream is one connection to a Room's events.
type Stream interface {
	Next(ctx context.Context) (room.ServerFrame, error)
	Heartbeat(ctx context.Context) error
	Ping(ctx context.Context) error
	Answer(ctx context.Context, result room.SessionResult) error
	AnswerCall(ctx context.Context, id string, message []byte) error
	Close()
}

// Remote returns the Server that c talks to.
func Remote(c *client.Client) Server { return remote{c} }

type remote struct{ *client.Client }

func (r remote) Enter(ctx context.Context, args room.JoinArgs) (*Seat, error) {
	enter := r.Join
	if args.RoomID == "" {
		enter = r.Create
	}
	seat, err := enter(ctx, args)
	if err != nil {
		return nil, err
	}
	open := func(ctx context.Context, cursor int64) (Stream, error) { return seat.Open(ctx, cursor) }
	return &Seat{Joined: seat.Joined, Calls: seat, RoomID: seat.RoomID, Open: open}, nil
}

// maxHistoryPages is more than any Room retains.
const maxHistoryPages = 40

// Search returns the first retained event above a sequence that matches. The
// participant's own events are among them.
func (s *Seat) Search(ctx context.Context, after int64, match func(room.Event) bool) (event room.Event, found bool, err error) {
	for range maxHistoryPages {
		page, err := s.ReadContext(ctx, room.ContextArgs{AfterSequence: &after, Limit: room.MaxContextPage, TranscriptLimit: 1})
		if err != nil {
			return room.Event{}, false, err
		}
		for _, e := range page.Events {
			if match(e) {
				return e, true, nil
			}
			after = e.Sequence
		}
		if !page.HasMoreAfter {
			break
		}
	}
	return room.Event{}, false, nil
}

// Origin returns the request that began a Task, if the Room still has it and
// the participant is a member.
func (s *Seat) Origin(ctx context.Context, taskID string) (room.Event, bool, error) {
	return s.Search(ctx, 0, IsStep(taskID, room.Requested))
}

// IsStep returns the match for one kind of step of a Task.
func IsStep(taskID string, kind room.CollabKind) func(room.Event) bool {
	return func(e room.Event) bool {
		return e.Collab != nil && e.Collab.Kind == kind && e.Collab.RequestID == taskID
	}
}
