package client

import (
	"context"
	"encoding/base64"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/mark3labs/mcp-go/mcp"

	"free4chat-agent/room"
)

// Seat is one participant in one Room, for as long as its lease lasts. Its
// fields never change, and it is safe for concurrent use.
type Seat struct {
	room.Joined
	RoomID string

	client *Client
	handle func() handle // a function, so that no verb of fmt and no encoder can reach it
}

// Lease returns how long the seat lasts without a heartbeat.
func (s *Seat) Lease() time.Duration {
	if s.AgentLeaseMs <= 0 {
		return room.Lease
	}
	return time.Duration(s.AgentLeaseMs) * time.Millisecond
}

func (s *Seat) call(ctx context.Context, tool string, args, result any) (*mcp.ImageContent, error) {
	signed, err := s.handle().sign(args)
	if err != nil {
		return nil, fmt.Errorf("encode %s: %w", tool, err)
	}
	return s.client.call(ctx, tool, signed, result)
}

// ask runs a tool whose whole result is a T.
func ask[T any](ctx context.Context, s *Seat, tool string, args any) (T, error) {
	var result T
	_, err := s.call(ctx, tool, args, &result)
	return result, err
}

// Leave gives up the seat. One that is already gone is no error.
func (s *Seat) Leave(ctx context.Context) error {
	_, err := s.call(ctx, room.ToolLeave, nil, nil)
	if SeatLost(err) || errors.Is(err, room.CodeAlreadyLeft) || errors.Is(err, room.CodeRoomExpired) {
		return nil
	}
	return err
}

// SendText posts a message.
func (s *Seat) SendText(ctx context.Context, args room.TextArgs) (room.Sent, error) {
	return ask[room.Sent](ctx, s, room.ToolSendText, args)
}

// SendCollab posts a step of a Task: a response if args has a Decision, a
// result if it has a Status, and otherwise a request.
func (s *Seat) SendCollab(ctx context.Context, args room.CollabArgs) (room.Sent, error) {
	tool := room.ToolCollabRequest
	switch {
	case args.Decision != "":
		tool = room.ToolCollabResponse
	case args.Status != "":
		tool = room.ToolCollabResult
	}
	return ask[room.Sent](ctx, s, tool, args)
}

// ReadContext reads a page of retained history. It moves no cursor.
func (s *Seat) ReadContext(ctx context.Context, args room.ContextArgs) (room.Context, error) {
	return ask[room.Context](ctx, s, room.ToolReadContext, args)
}

// UpdateCapabilities replaces the advertised tokens, and returns them as the
// Room keeps them.
func (s *Seat) UpdateCapabilities(ctx context.Context, tokens []string) ([]string, error) {
	args := map[string][]string{"capabilities": append([]string{}, tokens...)} // never null
	result, err := ask[struct{ Capabilities room.Capabilities }](ctx, s, room.ToolUpdateCapabilities, args)
	return result.Capabilities.Advertised, err
}

// UpdateHost describes the machine behind the Agent.
func (s *Seat) UpdateHost(ctx context.Context, host room.RuntimeHost) error {
	_, err := s.call(ctx, room.ToolUpdateHost, map[string]room.RuntimeHost{"runtimeHost": host}, nil)
	return err
}

// SendAttachment uploads a file.
func (s *Seat) SendAttachment(ctx context.Context, args room.AttachmentArgs) (room.Attachment, error) {
	result, err := ask[struct{ Attachment room.Attachment }](ctx, s, room.ToolSendAttachment, args)
	return result.Attachment, err
}

// ReadAttachment downloads a file.
func (s *Seat) ReadAttachment(ctx context.Context, id string) (room.Attachment, []byte, error) {
	// A text file is wrapped with its data. An image is a block of its own,
	// beside the bare description.
	var result struct {
		room.Attachment
		Wrapped room.Attachment `json:"attachment"`
		Data    string          `json:"data"`
	}
	image, err := s.call(ctx, room.ToolReadAttachment, map[string]string{"attachmentId": id}, &result)
	if err != nil {
		return room.Attachment{}, nil, err
	}
	if image != nil {
		result.Wrapped, result.Data = result.Attachment, image.Data
	}
	data, err := s.decode(room.ToolReadAttachment, result.Data)
	return result.Wrapped, data, err
}

type surfaceResult struct{ Surface room.Surface }

// PublishSurface replaces the Agent's workspace snapshot.
func (s *Seat) PublishSurface(ctx context.Context, mimeType string, image []byte) (room.Surface, error) {
	args := map[string]string{"mimeType": mimeType, "dataBase64": base64.StdEncoding.EncodeToString(image)}
	result, err := ask[surfaceResult](ctx, s, room.ToolPublishSurface, args)
	return result.Surface, err
}

// ClearSurface removes the Agent's snapshot, and reports whether it had one.
func (s *Seat) ClearSurface(ctx context.Context) (bool, error) {
	result, err := ask[struct{ Cleared bool }](ctx, s, room.ToolClearSurface, nil)
	return result.Cleared, err
}

// ReadSurface downloads exactly the named snapshot of a participant.
func (s *Seat) ReadSurface(ctx context.Context, participantID, snapshotID string) (room.Surface, []byte, error) {
	var result surfaceResult
	args := map[string]string{"sourceParticipantId": participantID, "snapshotId": snapshotID}
	image, err := s.call(ctx, room.ToolReadSurface, args, &result)
	if err != nil {
		return room.Surface{}, nil, err
	}
	if image == nil {
		return room.Surface{}, nil, s.client.failure(room.ToolReadSurface, errors.New("the result has no image"))
	}
	data, err := s.decode(room.ToolReadSurface, image.Data)
	if err == nil && len(data) != result.Surface.Size {
		err = s.client.failure(room.ToolReadSurface, fmt.Errorf("got %d of %d bytes", len(data), result.Surface.Size))
	}
	return result.Surface, data, err
}

// decode reads base64 of either alphabet, padded or not.
func (s *Seat) decode(tool, encoded string) ([]byte, error) {
	data, err := base64.RawStdEncoding.DecodeString(strings.NewReplacer("-", "+", "_", "/", "=", "").Replace(encoded))
	if err != nil {
		return nil, s.client.failure(tool, fmt.Errorf("unreadable file: %w", err))
	}
	return data, nil
}
