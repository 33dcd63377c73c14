package media

import (
	"context"
	"errors"
	"slices"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/rs/zerolog"

	"free4chat-agent/internal/redact"
	"free4chat-agent/internal/testenv"
	"free4chat-agent/room"
	"free4chat-agent/room/client"
	"free4chat-agent/room/server"
	"free4chat-agent/room/server/roomtest"
	"free4chat-agent/runtime/speech"
)

// shakySeat is a real seat whose signalling can be out of reach.
type shakySeat struct {
	*client.Seat
	down atomic.Bool
}

func (s *shakySeat) Signal(ctx context.Context, route string, request room.SFURequest) (room.SFUReply, error) {
	if s.down.Load() {
		return room.SFUReply{}, errors.New("out of reach")
	}
	return s.Seat.Signal(ctx, route, request)
}

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

func TestFailedStartAndFailedConnectionMendThemselves(t *testing.T) {
	s := roomtest.StartMedia(t, server.Config{})
	keys := s.NewRoom()
	ada := roomtest.Join(t, keys.OwnerURL, "Ada")
	caller := ada.JoinCall()
	host := &room.RuntimeHost{ID: "host-0001", Speech: room.Speech{TTS: true}}
	seat := &shakySeat{Seat: must(must(client.New(s.Endpoint, nil)).Join(t.Context(), room.JoinArgs{RoomID: keys.RoomID, Name: "Wren", InviteKey: keys.OwnerKey, RuntimeHost: host}))}
	stream := must(seat.Open(t.Context(), seat.Cursor))
	defer stream.Close()
	must(stream.Next(t.Context()))
	ada.Send(roomtest.Frame{Type: room.FrameVoiceSet, AgentParticipantID: seat.Participant.ID, Enabled: true})

	h := new(Host)
	h.Use(speech.Providers{Synthesizer: new(reciter)})
	session := h.NewSession(Config{Secrets: redact.New(), Log: zerolog.Nop(), Notify: func(string) {}, Failing: func(bool) {}})
	var running sync.WaitGroup
	t.Cleanup(running.Wait)
	running.Go(func() { session.Run(t.Context()) })
	seat.down.Store(true)
	session.Update(seat, voiced) // and never again
	testenv.Eventually(t, "the failure", func() bool { return session.Status().LastError == "out of reach" })
	seat.down.Store(false)

	for range 2 {
		heard := caller.Hear(seat.Participant.ID)
		session.Say("Hello.")
		testenv.Eventually(t, "speech", func() bool {
			return slices.ContainsFunc(heard(), func(p roomtest.Packet) bool { return len(p.Payload) > len(silence) })
		})
		if got, want := session.Status(), (Status{Connected: true, Voice: true}); got != want {
			t.Errorf("status = %+v", got)
		}
		// The server ends a session when its Agent asks for another.
		must(seat.Seat.Signal(t.Context(), room.SFUAgentSession, room.SFURequest{}))
	}
}
