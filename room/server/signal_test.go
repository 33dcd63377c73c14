package server_test

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/pion/webrtc/v4"

	"free4chat-agent/internal/testenv"
	"free4chat-agent/room"
	"free4chat-agent/room/server"
	"free4chat-agent/room/server/roomtest"
)

// wantRefusal checks the status and the code of an Agent's call.
func wantRefusal(t *testing.T, err error, status int, code room.Code) {
	t.Helper()
	if got, _ := server.Explain(code.Because("")); !errors.Is(err, code) || got != status {
		t.Errorf("got error %v, want %s; its status is %d, want %d", err, code, got, status)
	}
}

func remote(sessionID, name string) []room.Track {
	return []room.Track{{Location: room.Remote, SessionID: sessionID, TrackName: name}}
}

func local(kind string) room.Track {
	return room.Track{Location: room.Local, TrackName: "t", Kind: kind, Mid: "9"}
}

func TestAnAgentMayDoOnlyWhatItsGrantsAndPurposeAllow(t *testing.T) {
	roomtest.Profiles(t, func(t *testing.T, config server.Config) {
		c := newCall(t, config)
		signal := c.bot.signal
		refused := func(status int, code room.Code, route string, request room.SFURequest) {
			t.Helper()
			_, err := signal(route, request)
			wantRefusal(t, err, status, code)
		}
		type request = room.SFURequest
		microphone := remote(c.speaker.SessionID, "audio-"+c.owner.ParticipantID)

		refused(403, "agent_media_not_authorized", room.SFUAgentSession, request{})
		refused(400, "agent_sessions_not_supported", room.SFUHumanSession, request{})
		refused(403, "participant_data_transport_unavailable", room.SFUDataSession, request{})
		refused(400, "missing_session", room.SFUTracks, request{})
		refused(401, "unauthorized", room.SFUTracks, request{SessionID: c.speaker.SessionID, Tracks: microphone})
		refused(404, "not_found", "nothing", request{})

		c.setVoice(true)
		peer := c.bot.connect()
		signal = peer.Try
		refused(403, "meeting_notes_not_authorized", room.SFURoomMedia, request{})
		for purpose, code := range map[room.Purpose]room.Code{
			"": "agent_media_purpose_required", room.PurposeTransport: "agent_media_direction_forbidden", room.PurposeVoice: "agent_media_direction_forbidden",
			room.PurposeTranscript: "live_transcript_not_authorized", room.PurposeMeetingNotes: "meeting_notes_not_authorized",
		} {
			refused(403, code, room.SFUTracks, request{Purpose: purpose, Tracks: microphone})
		}
		publish := func(tracks ...room.Track) request { return request{Purpose: room.PurposeVoice, Tracks: tracks} }
		refused(400, "missing_track", room.SFUTracks, publish())
		refused(403, "agent_video_forbidden", room.SFUTracks, publish(local("video")))
		refused(403, "agent_video_forbidden", room.SFUTracks, publish(local("")))
		refused(403, "agent_publish_invalid_track_count", room.SFUTracks, publish(local("audio"), local("audio")))
		refused(400, "invalid_tracks", room.SFUTracks, publish(local("audio"), microphone[0]))
		refused(400, "invalid_session_description", room.SFUTracks, publish(local("audio")))
		refused(400, "missing_publication", room.SFUTrackActive, request{TrackName: room.AgentVoiceTrack})
		refused(403, "agent_datachannel_shape_forbidden", room.SFUEstablish, request{Purpose: room.PurposeTransport, DataChannel: &room.DataChannel{Name: "x"}})
		refused(403, "agent_datachannel_forbidden", room.SFUNewChannels, request{DataChannels: []room.DataChannel{{Location: room.Local, Name: "x"}}})
		c.say(peer)
		refused(503, "agent_publish_capacity_exceeded", room.SFUTracks, publish(local("audio")))
		refused(403, "human_publish_only", room.SFUConfirmPublished, request{TrackName: room.AgentVoiceTrack})

		c.startTranscript()
		c.setVoice(true)
		listen := func(tracks []room.Track) request { return request{Purpose: room.PurposeTranscript, Tracks: tracks} }
		refused(404, "track_not_found", room.SFUTracks, listen(remote(peer.SessionID, room.AgentVoiceTrack)))
		refused(404, "track_not_found", room.SFUTracks, listen(remote(c.speaker.SessionID, "other")))
		refused(503, "agent_media_capacity_exceeded", room.SFUTracks, listen(slices.Repeat(microphone, 65)))
		refused(403, "agent_media_direction_forbidden", room.SFUTracks, listen([]room.Track{local("audio")}))
		c.setVoice(false)
		refused(403, "voice_reply_not_authorized", room.SFUTracks, publish(local("audio")))
	})
}

func TestCopyingAHostsIDLetsAnAgentHearOnlyWhereNobodyOwnsTheRoom(t *testing.T) {
	roomtest.Profiles(t, func(t *testing.T, config server.Config) {
		c := newCall(t, config)
		copier := c.seat("Spy", c.keys.InviteKey)
		c.startTranscript()
		_, err := copier.signal(room.SFUAgentSession, room.SFURequest{})
		if listeners := len(c.owner.State().Transcribers); config.Strict != (err == nil) || config.Strict != (listeners == 2) {
			t.Errorf("the copier's session: %v; %d Agents are shown to listen", err, listeners)
		}
	})
}

func TestAViewerListensButIsNotHeard(t *testing.T) {
	c := newCall(t, server.Config{})
	cal := roomtest.Join(t, c.keys.RoomURL, "Cal")
	caller := cal.JoinCall()
	microphone, heard := caller.Unmute(), c.speaker.Hear(cal.ParticipantID)
	speak(t, microphone, heard)

	c.owner.Send(roomtest.Frame{Type: room.FrameSetRole, TargetParticipantID: cal.ParticipantID, Role: room.Viewer})
	c.wantSilence(microphone, heard)
	_, err := caller.Try(room.SFUTracks, room.SFURequest{Tracks: []room.Track{local("audio")}})
	wantCode(t, err, room.CodeForbidden)
	heard = caller.Hear(c.owner.ParticipantID)
	speak(t, c.microphone, heard)

	c.owner.Send(roomtest.Frame{Type: room.FrameRemove, TargetParticipantID: cal.ParticipantID})
	c.wantSilence(c.microphone, heard)
}

func TestAPersonClosesATrackAndALostConnectionLeavesTheCall(t *testing.T) {
	c := newCall(t, server.Config{})
	speak(t, c.microphone, c.witnessed)
	c.speaker.Call(room.SFUCloseTracks, room.SFURequest{Tracks: c.owner.State().Callers[0].Tracks})
	if got := c.owner.State().Callers[0]; len(got.Tracks) > 0 {
		t.Errorf("still listed: %+v", got)
	}
	check(t, c.speaker.PC.Close())
	c.owner.Wait("one caller", func(s room.State) bool { return len(s.Callers) == 1 })
}

func TestLastWordsAreTakenForAMinuteAndTalkingInterruptsAVoice(t *testing.T) {
	c := newCall(t, server.Config{})
	c.startTranscript()
	c.setVoice(true)
	c.owner.Send(roomtest.Frame{Type: room.FrameSpeaking})
	grant := c.bot.await(func(m room.MediaState) bool { return m.HumanSpokeAt != 0 })

	c.owner.Send(roomtest.Frame{Type: room.FrameLeave})
	segment := room.SegmentAppend{Epoch: grant.LiveTranscript.Epoch, SegmentID: "1", SourceParticipantID: c.owner.ParticipantID, Text: "Bye."}
	check(t, c.bot.AppendSegment(t.Context(), segment))
	if got := c.witness.State().Segments; len(got) != 1 || got[0].Speaker != "Olga" {
		t.Errorf("segments = %+v", got)
	}
	c.Advance(time.Minute)
	segment.SegmentID = "2"
	wantCode(t, c.bot.AppendSegment(t.Context(), segment), "invalid_live_transcript_source")
}

func TestPeopleShareADataChannel(t *testing.T) {
	c := newCall(t, server.Config{})
	open := func(p *roomtest.Peer, request room.SFURequest) (*webrtc.DataChannel, room.SFURequest) {
		opened := p.Call(room.SFUNewChannels, request).DataChannels
		return p.OpenChannel(opened[0].ID), room.SFURequest{DataChannels: opened}
	}
	out, closing := open(c.speaker.Peer, room.SFURequest{DataChannels: []room.DataChannel{{Location: room.Local, Name: "files"}}})
	in, _ := open(roomtest.Connect(t, c.witness.Signal, room.SFUHumanSession, room.PurposeData), room.SFURequest{
		PublisherSessionID: c.speaker.SessionID, DataChannels: []room.DataChannel{{Location: room.Remote, Name: "files", WaitForAck: true}},
	})
	var got atomic.Bool
	in.OnMessage(func(m webrtc.DataChannelMessage) { got.Store(string(m.Data) == "hello") })
	check(t, in.SendText("ack"))
	testenv.Eventually(t, "a message", func() bool { return out.SendText("hello") == nil && got.Load() })

	c.speaker.Call(room.SFUCloseChannels, closing)
	testenv.Eventually(t, "the channel to close", func() bool { return in.ReadyState() == webrtc.DataChannelStateClosed })
	if code := c.speaker.Call(room.SFUCloseChannels, closing).DataChannels[0].ErrorCode; code != "close_track_error" {
		t.Errorf("closing it again gives %q", code)
	}
}

func TestSignallingChecksItsRequests(t *testing.T) {
	c := newCall(t, server.Config{})
	body := fmt.Sprintf(`{"room":%q,"token":%q}`, c.keys.RoomID, c.witness.Token)
	try := func(method, origin, body string) string {
		req := must(http.NewRequestWithContext(t.Context(), cmp.Or(method, "POST"), c.URL+room.PathSFU+room.SFUHumanSession, bytes.NewBufferString(body)))(t)
		req.Header.Set("Origin", origin)
		resp, err := http.DefaultClient.Do(req)
		check(t, err)
		defer resp.Body.Close()
		var refusal room.Refusal
		check(t, json.NewDecoder(resp.Body).Decode(&refusal))
		return strings.TrimSpace(fmt.Sprint(resp.StatusCode, " ", refusal.Code))
	}
	for _, step := range []struct{ want, method, origin, body string }{
		{"403 forbidden_origin", "", "", body},
		{"403 forbidden_origin", "", "http://example.com", body},
		{"405 method_not_allowed", "PUT", c.URL, body},
		{"400 invalid_json", "", c.URL, "{"},
		{"400 missing_session", "", c.URL, "{}"},
		{"401 unauthorized", "", c.URL, strings.Replace(body, `"token":"`, `"token":"x`, 1)},
		{"410 room_expired", "", c.URL, strings.Replace(body, `"room":"`, `"room":"x`, 1)},
		{"200", "", c.URL, body},
	} {
		if got := try(step.method, step.origin, step.body); got != step.want {
			t.Errorf("got %s, want %s", got, step.want)
		}
	}
	for sessions := 2; try("", c.URL, body) != "429 rate_limited"; sessions++ {
		if sessions > 60 { // the window may have turned once
			t.Fatal("new sessions are not limited")
		}
	}
}

func TestAServerWithoutMediaSaysSo(t *testing.T) {
	s := newScene(t, server.Config{})
	check(t, s.bot.UpdateHost(t.Context(), speechHost))
	_, err := s.owner.Try(roomtest.Frame{Type: room.FrameTranscriptStart, RuntimeHostID: speechHost.ID})
	wantCode(t, err, "live_transcript_media_disabled")
	_, err = s.owner.Signal(room.SFUHumanSession, room.SFURequest{})
	wantRefusal(t, err, 503, "sfu_not_configured")
	_, err = s.bot.signal(room.SFUAgentSession, room.SFURequest{})
	wantRefusal(t, err, 403, "agent_media_disabled")
	if frame[*room.Batch](s.bot).MediaState.MediaAvailable || s.owner.State().MediaAvailable {
		t.Error("media is said to be available")
	}
}
