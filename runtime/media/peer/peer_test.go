package peer_test

import (
	"context"
	"errors"
	"strings"
	"testing"

	"free4chat-agent/room"
	"free4chat-agent/room/client"
	"free4chat-agent/room/server"
	"free4chat-agent/room/server/roomtest"
	"free4chat-agent/runtime/media/peer"
)

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

// tap is a real seat whose calls a test can see, and whose replies it can change.
type tap struct {
	*client.Seat
	each func(request room.SFURequest, reply *room.SFUReply)
}

func (t tap) Signal(ctx context.Context, route string, request room.SFURequest) (room.SFUReply, error) {
	reply, err := t.Seat.Signal(ctx, route, request)
	t.each(request, &reply)
	return reply, err
}

// listeningSeat returns an Agent that may listen, on a loopback server.
func listeningSeat(t *testing.T) (*client.Seat, *roomtest.Human) {
	s := roomtest.StartMedia(t, server.Config{})
	keys := s.NewRoom()
	ada := roomtest.Join(t, keys.OwnerURL, "Ada")
	seat := must(must(client.New(s.Endpoint, nil)).Join(t.Context(), room.JoinArgs{RoomID: keys.RoomID, Name: "Wren", InviteKey: keys.OwnerKey}))
	stream := must(seat.Open(t.Context(), seat.Cursor))
	t.Cleanup(stream.Close)
	must(stream.Next(t.Context()))
	ada.Send(roomtest.Frame{Type: room.FrameNotesStart, AgentParticipantID: seat.Participant.ID})
	return seat, ada
}

func TestServerThatActsHostedGetsEveryCandidateInTheOffer(t *testing.T) {
	seat, _ := listeningSeat(t)
	var offer string
	conn := must(peer.Dial(t.Context(), tap{seat, func(request room.SFURequest, reply *room.SFUReply) {
		if reply.ICEServers = nil; request.Description != nil {
			offer = request.Description.SDP
		}
	}}, room.PurposeTransport))
	defer conn.Close()
	candidates := strings.Count(offer, "a=candidate:")
	if loopback := strings.Count(offer, " 127.0.0.1 ") + strings.Count(offer, " ::1 "); !conn.Hosted || candidates == 0 || loopback != candidates {
		t.Errorf("the offer has %d candidates, %d of them on loopback", candidates, loopback)
	}
}

func TestOnlyAMissingTrackLeavesTheConnectionUsable(t *testing.T) {
	seat, ada := listeningSeat(t)
	caller := ada.JoinCall()
	caller.Unmute()
	conn := must(peer.Dial(t.Context(), tap{seat, func(request room.SFURequest, reply *room.SFUReply) {
		if request.Tracks != nil && reply.Description != nil {
			reply.Description.SDP = "a=ice-pwd:private"
		}
	}}, room.PurposeTransport))
	defer conn.Close()
	subscribe := func(name string) error {
		return conn.Subscribe(t.Context(), room.PurposeMeetingNotes, room.Track{SessionID: caller.SessionID, TrackName: name}, func(string) {})
	}
	if err := subscribe("gone"); !errors.Is(err, peer.ErrNoTrack) {
		t.Errorf("a missing track gave %v", err)
	}
	if err := subscribe("audio-" + ada.ParticipantID); err == nil || !strings.Contains(err.Error(), "could not apply") || strings.Contains(err.Error(), "private") {
		t.Errorf("a broken offer gave %v", err)
	}
	<-conn.Lost()
}
