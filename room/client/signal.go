package client

import (
	"context"
	"net/http"

	"free4chat-agent/room"
)

// Signal calls one of the SFU's routes, such as room.SFUTracks. It fills in
// the request's credentials.
func (s *Seat) Signal(ctx context.Context, route string, request room.SFURequest) (room.SFUReply, error) {
	h := s.handle()
	request.Room, request.ParticipantID, request.Token = h.Room, h.Participant, h.Token
	method := http.MethodPost
	if route == room.SFURenegotiate || route == room.SFUCloseChannels {
		method = http.MethodPut
	}
	var reply room.SFUReply
	err := s.send(ctx, method, room.PathSFU+route, request, &reply)
	return reply, err
}

// AppendSegment adds an utterance to the Live Transcript.
func (s *Seat) AppendSegment(ctx context.Context, segment room.SegmentAppend) error {
	return s.post(ctx, room.PathTranscript, segment, nil)
}

// ServerOrigin returns the scheme and host of the Room's server.
func (s *Seat) ServerOrigin() string { return s.client.origin }
