package server_test

import (
	"strings"
	"testing"
	"time"

	"free4chat-agent/internal/testenv"
	"free4chat-agent/room"
	"free4chat-agent/room/server"
	"free4chat-agent/room/server/roomtest"
)

var (
	speechHost = room.RuntimeHost{ID: "host-0001", Speech: room.Speech{STT: true, TTS: true}}
	opusFrame  = make([]byte, 80) // as long as 20 ms at 32 kbit/s; the SFU does not look inside
)

// call is a scene with an SFU, in which the owner speaks and a witness hears.
type call struct {
	*scene
	tb         testing.TB
	witness    *roomtest.Human
	speaker    *roomtest.Caller
	microphone *roomtest.Microphone
	witnessed  func() []roomtest.Packet
}

func newCall(tb testing.TB, config server.Config) *call {
	tb.Helper()
	c := &call{scene: &scene{Server: roomtest.StartMedia(tb, config)}, tb: tb}
	c.keys = c.NewRoom()
	c.owner = roomtest.Join(tb, c.keys.OwnerURL, "Olga")
	c.bot = c.seat("Bot", c.keys.InviteKey)
	c.speaker = c.owner.JoinCall()
	c.microphone = c.speaker.Unmute()
	c.witness = roomtest.Join(tb, c.keys.OwnerURL, "Wit")
	c.witnessed = c.witness.JoinCall().Hear(c.owner.ParticipantID)
	return c
}

func (c *call) seat(name, key string) *agent {
	args := botArgs(c.keys)
	args.Name, args.InviteKey, args.RuntimeHost, args.ResumeProof = name, key, &speechHost, strings.Repeat(name, 16)
	return joinAgent(c.tb, c.Endpoint, args)
}

func (a *agent) signal(route string, request room.SFURequest) (room.SFUReply, error) {
	return a.Signal(a.tb.Context(), route, request)
}

func (a *agent) connect() *roomtest.Peer {
	return roomtest.Connect(a.tb, a.signal, room.SFUAgentSession, room.PurposeTransport)
}

// await returns the first media state on the Agent's stream for which ok holds.
func (a *agent) await(ok func(room.MediaState) bool) room.MediaState {
	a.tb.Helper()
	for {
		if state := *frame[*room.Batch](a).MediaState; ok(state) {
			return state
		}
	}
}

func (c *call) startTranscript() {
	c.owner.Send(roomtest.Frame{Type: room.FrameTranscriptStart, RuntimeHostID: speechHost.ID})
}

func (c *call) setVoice(enabled bool) {
	c.owner.Send(roomtest.Frame{Type: room.FrameVoiceSet, AgentParticipantID: c.bot.id, Enabled: enabled})
}

// listen has the Agent find the owner's microphone and hear some of it.
func (c *call) listen(peer *roomtest.Peer, purpose room.Purpose) func() []roomtest.Packet {
	c.tb.Helper()
	owner := peer.Call(room.SFURoomMedia, room.SFURequest{}).Participants[0]
	heard := peer.Subscribe(purpose, owner.SessionID, owner.Tracks[0].TrackName)
	speak(c.tb, c.microphone, heard)
	return heard
}

// speak sends packets until three more have been heard.
func speak(tb testing.TB, microphone *roomtest.Microphone, heard func() []roomtest.Packet) {
	tb.Helper()
	n := len(heard()) + 3
	testenv.Eventually(tb, "audio", func() bool {
		microphone.Send(opusFrame)
		return len(heard()) >= n
	})
}

// wantSilence fails if anything that microphone sends from now on is heard, by
// the time that ten packets have reached the witness.
func (c *call) wantSilence(microphone *roomtest.Microphone, heard func() []roomtest.Packet) {
	c.tb.Helper()
	last, n := microphone.Sent, len(c.witnessed())+10
	testenv.Eventually(c.tb, "the witness to hear", func() bool {
		microphone.Send(opusFrame)
		if microphone != c.microphone {
			c.microphone.Send(opusFrame)
		}
		return len(c.witnessed()) >= n
	})
	for _, p := range heard() {
		if p.SequenceNumber > last {
			c.tb.Fatalf("packet %d was heard; the last allowed was %d", p.SequenceNumber, last)
		}
	}
}

// revocations are the ways in which any grant ends, and what they need.
var revocations = map[string]struct {
	owned  bool
	revoke func(*call)
}{
	"stopped": {false, func(c *call) {
		c.owner.Send(roomtest.Frame{Type: room.FrameTranscriptStop})
		c.setVoice(false)
	}},
	"removed": {true, func(c *call) { c.owner.Send(roomtest.Frame{Type: room.FrameRemove, TargetParticipantID: c.bot.id}) }},
	"left":    {false, func(c *call) { check(c.tb, c.bot.Leave(c.tb.Context())) }},
	"lapsed": {false, func(c *call) {
		c.Advance(room.Lease - 10*time.Second)
		c.owner.State()
		c.witness.State()
		c.Advance(10 * time.Second)
	}},
	"disconnected": {false, func(c *call) {
		c.bot.stream.Close()
		c.owner.Wait("the Agent to go", func(s room.State) bool { return len(s.Agents) == 0 })
	}},
	"lost its speech": {false, func(c *call) { check(c.tb, c.bot.UpdateHost(c.tb.Context(), room.RuntimeHost{ID: speechHost.ID})) }},
	"changed host": {false, func(c *call) {
		check(c.tb, c.bot.UpdateHost(c.tb.Context(), room.RuntimeHost{ID: "host-0002", Speech: speechHost.Speech}))
	}},
	"opened a new session": {false, func(c *call) { must(c.bot.signal(room.SFUAgentSession, room.SFURequest{}))(c.tb) }},
}

func TestAnAgentNeitherHearsNorIsHeardOnceItsGrantsEnd(t *testing.T) {
	roomtest.Profiles(t, func(t *testing.T, config server.Config) {
		for name, r := range revocations {
			if r.owned && config.Strict {
				continue
			}
			t.Run(name, func(t *testing.T) {
				t.Parallel()
				c := newCall(t, config)
				c.startTranscript()
				c.setVoice(true)
				peer := c.bot.connect()
				heard := c.listen(peer, room.PurposeTranscript)
				voice, played := c.say(peer)

				r.revoke(c)
				c.wantSilence(c.microphone, heard)
				c.wantSilence(voice, played)
			})
		}
	})
}

// say publishes the Agent's voice, and has the owner hear some of it.
func (c *call) say(peer *roomtest.Peer) (*roomtest.Microphone, func() []roomtest.Packet) {
	c.tb.Helper()
	voice := peer.Publish(room.PurposeVoice, room.AgentVoiceTrack)
	state := func() *room.TrackState {
		return peer.Call(room.SFUTrackActive, room.SFURequest{TrackName: room.AgentVoiceTrack}).TrackState
	}
	if got := state(); got.Active || got.MatchingTrackStatus != "waiting" {
		c.tb.Errorf("before any packet: %+v", got)
	}
	testenv.Eventually(c.tb, "an active track", func() bool {
		voice.Send(opusFrame)
		return state().Active
	})
	if state().DownstreamReady {
		c.tb.Error("ready before anyone has subscribed")
	}
	played := c.speaker.Hear(c.bot.id)
	if !state().DownstreamReady {
		c.tb.Error("not ready though someone has subscribed")
	}
	speak(c.tb, voice, played)
	return voice, played
}

func TestOneGrantOutlivesAnother(t *testing.T) {
	c := newCall(t, server.Config{})
	c.startTranscript()
	c.setVoice(true)
	c.owner.Send(roomtest.Frame{Type: room.FrameNotesStart, AgentParticipantID: c.bot.id})
	peer := c.bot.connect()
	heard := c.listen(peer, room.PurposeTranscript)
	voice, played := c.say(peer)

	c.owner.Send(roomtest.Frame{Type: room.FrameTranscriptStop})
	speak(t, c.microphone, heard)
	c.owner.Send(roomtest.Frame{Type: room.FrameNotesStop})
	c.wantSilence(c.microphone, heard)
	speak(t, voice, played)

	c.startTranscript()
	c.setVoice(false)
	c.wantSilence(c.microphone, heard) // the old subscription stays closed
	c.wantSilence(voice, played)
	c.listen(peer, room.PurposeTranscript)
	c.setVoice(true)
	c.say(peer)
}
