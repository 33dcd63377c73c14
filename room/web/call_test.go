package web_test

import (
	"net/netip"
	"strings"
	"sync"
	"testing"
	"time"

	"free4chat-agent/internal/browsertest"
	"free4chat-agent/internal/testenv"
	"free4chat-agent/room"
	"free4chat-agent/room/server"
	"free4chat-agent/room/server/roomtest"
	"free4chat-agent/room/sfu"
)

// newCallStage is newStage with an SFU.
func newCallStage(tb testing.TB) *stage {
	tb.Helper()
	media, err := sfu.Listen(sfu.Config{Listen: netip.MustParseAddrPort("127.0.0.1:0")})
	if err != nil {
		tb.Fatal(err)
	}
	tb.Cleanup(media.Close)
	s := &stage{tb: tb, url: serve(tb, server.Config{SFU: media, Hosts: []string{insecureHost}})}
	s.Keys = roomtest.Create(tb, s.url)
	return s
}

// speaker is an Agent whose machine can transcribe and speak.
func (s *stage) speaker(name string) *agent {
	s.tb.Helper()
	a := s.agent(name, proto)
	s.must(a.UpdateHost(s.tb.Context(), room.RuntimeHost{ID: "host-of-" + name, Speech: room.Speech{STT: true, TTS: true}}))
	return a
}

// spy keeps the page's connections and devices where a test can reach them.
func spy(p *browsertest.Page) {
	browsertest.Eval[bool](p, `() => {
		Object.assign(window, {connections: [], devices: []});
		window.RTCPeerConnection = class extends RTCPeerConnection { constructor(c) { super(c); connections.push(this); } };
		const open = navigator.mediaDevices.getUserMedia.bind(navigator.mediaDevices);
		navigator.mediaDevices.getUserMedia = async c => { const s = await open(c); devices.push(...s.getTracks()); return s; };
		return true;
	}`)
}

func waitForDevicesOff(p *browsertest.Page) {
	p.Wait("the microphone to be let go", `() => devices.length > 0 && devices.every(d => d.readyState === "ended")`)
}

func seeScreen(p *browsertest.Page, name string) {
	p.See(".screen", name)
	p.Wait("a picture that is not blank", `() => {
		const video = document.querySelector(".screen video"), canvas = new OffscreenCanvas(32, 32).getContext("2d");
		if (!video.videoWidth) return false;
		canvas.drawImage(video, 0, 0, 32, 32);
		return new Set(canvas.getImageData(0, 0, 32, 32).data).size > 4;
	}`)
}

func TestTwoPeopleHearEachOtherAndSeeASharedScreen(t *testing.T) {
	s, browser := newCallStage(t), browsertest.Start(t, browsertest.Microphone("")...)
	ada, grace := browser.Join(s.OwnerURL, "Ada"), browser.Join(s.RoomURL, "Grace")
	if browsertest.Eval[bool](ada, `() => performance.getEntries().some(e => e.name.includes("/lazy/"))`) {
		t.Error("the call's code was fetched before anyone joined")
	}
	spy(ada)
	ada.JoinCall()
	grace.See(".caller", "Ada") // from outside the call
	grace.JoinCall()
	grace.Hear("Ada")
	ada.Hear("Grace")

	ada.Click("#call-mute", "Mute")
	grace.See(".caller", "Ada muted")
	grace.Wait("two seconds of silence from Ada", `() => new Promise(done => {
		const heard = () => document.querySelector(".caller").hasAttribute("data-speaking");
		const timer = setInterval(() => heard() && (clearInterval(timer), done(false)), 50);
		setTimeout(() => (clearInterval(timer), done(true)), 2000);
	})`)
	ada.Click("#call-mute", "Unmute")
	grace.Hear("Ada")

	for range 2 {
		ada.Click("#call-share", "Share screen")
		seeScreen(grace, "Ada")
		ada.Click("#call-share", "Stop sharing")
		grace.Gone(".screen")
	}
	grace.Click("#call-share", "Share screen")
	seeScreen(ada, "Grace")

	ada.Click(`[data-do="call-leave"]`, "")
	waitForDevicesOff(ada)
	ada.Gone(".screen")
	grace.Wait("Ada to leave the call", `() => document.querySelectorAll(".caller").length === 1 && !document.querySelector("audio")`)
	ada.JoinCall()
	seeScreen(ada, "Grace") // though it began before she came
}

func TestACallRecoversOverTCPAndGivesWayToAnotherTab(t *testing.T) {
	s, browser := newCallStage(t), browsertest.Start(t, browsertest.Microphone("")...)
	ada, grace := browser.Join(s.OwnerURL, "Ada"), browser.Join(s.RoomURL, "Grace")
	spy(ada)
	ada.JoinCall()
	grace.JoinCall()
	grace.Hear("Ada")

	browsertest.Eval[bool](grace, `() => Boolean(window.before = document.querySelector("audio"))`)
	browsertest.Eval[bool](ada, `() => {
		const apply = RTCPeerConnection.prototype.setRemoteDescription;
		RTCPeerConnection.prototype.setRemoteDescription = function ({type, sdp}) { // as if UDP were blocked
			return apply.call(this, {type, sdp: sdp.replace(/a=candidate:.* udp .*\r\n/g, "")});
		};
		return !connections[0].close();
	}`)
	ada.Wait("a new connection", `() => connections.at(-1).connectionState === "connected" && document.querySelector("audio")`)
	grace.Wait("Ada's new track", `() => (document.querySelector("audio") ?? before) !== before`)
	grace.Hear("Ada")
	ada.Hear("Grace")

	browsertest.Eval[bool](ada, `async path => (await fetch(path, {method: "POST", body: "{}"})).ok`, room.APIPath(s.RoomID)+"/sfu/"+room.SFUHumanSession)
	ada.See(".toast", "another tab")
	waitForDevicesOff(ada)
}

func TestAnAgentIsHeardAndToldWhenSomeoneTalksOverIt(t *testing.T) {
	s, browser := newCallStage(t), browsertest.Start(t, browsertest.Microphone("")...)
	a, ada := s.speaker("Proto"), browser.Join(s.OwnerURL, "Ada")
	browsertest.Eval[bool](ada, `() => { // or the browser would take the echo below for one, and remove both
		const open = navigator.mediaDevices.getUserMedia.bind(navigator.mediaDevices);
		return Boolean(navigator.mediaDevices.getUserMedia = () => open({audio: {echoCancellation: false}}));
	}`)
	ada.JoinCall()
	ada.Hear("Ada")
	ada.StartTranscript()
	ada.GrantVoice()

	// The Agent says whatever it hears.
	peer := roomtest.Connect(t, func(route string, r room.SFURequest) (room.SFUReply, error) {
		return a.Signal(t.Context(), route, r)
	}, room.SFUAgentSession, room.PurposeTransport)
	var source room.MediaParticipant
	testenv.Eventually(t, "Ada's microphone", func() bool {
		source = peer.Call(room.SFURoomMedia, room.SFURequest{}).Participants[0]
		return len(source.Tracks) > 0
	})
	heard := peer.Subscribe(room.PurposeTranscript, source.SessionID, source.Tracks[0].TrackName)
	voice := peer.Publish(room.PurposeVoice, room.AgentVoiceTrack)
	var echo sync.WaitGroup
	t.Cleanup(echo.Wait)
	echo.Go(func() {
		for said := 0; t.Context().Err() == nil; time.Sleep(10 * time.Millisecond) {
			for _, packet := range heard()[said:] {
				voice.Send(packet.Payload)
				said++
			}
		}
	})
	testenv.Eventually(t, "the page to be ready", func() bool {
		return peer.Call(room.SFUTrackActive, room.SFURequest{TrackName: room.AgentVoiceTrack}).DownstreamReady
	})
	ada.Hear("Proto")
	received(a, "an interruption", func(b *room.Batch) bool { return b.MediaState.HumanSpokeAt != 0 })
}

func TestAViewerOnlyListensAndARemovedPersonIsCutOff(t *testing.T) {
	s, browser := newCallStage(t), browsertest.Start(t, browsertest.Microphone("")...)
	owner := roomtest.Join(t, s.OwnerURL, "Olga")
	ada, vic := browser.Join(s.RoomURL, "Ada"), browser.Join(s.link(room.Viewer), "Vic")
	spy(ada)
	spy(vic)
	ada.JoinCall()
	vic.JoinCall()
	vic.Hear("Ada")
	if vic.Count("#call-mute, #call-share", "") > 0 || browsertest.Eval[int](vic, `() => devices.length`) > 0 {
		t.Error("a viewer has a microphone or a screen to share")
	}

	owner.Send(roomtest.Frame{Type: room.FrameRemove, TargetParticipantID: owner.State().Callers[0].ID})
	waitForDevicesOff(ada)
	vic.Wait("Ada's voice to go", `() => !document.querySelector("audio")`)
}

func TestAPersonWithoutAMicrophoneIsToldWhyAndCanListen(t *testing.T) {
	s := newCallStage(t)
	// To a browser, 127.0.0.1 under any other name is not a secure context.
	insecure := strings.Replace(s.RoomURL, "127.0.0.1", insecureHost, 1)
	browser := browsertest.Start(t, append(browsertest.Devices(), "deny-permission-prompts",
		"host-resolver-rules=MAP "+insecureHost+" 127.0.0.1, MAP * ~NOTFOUND, EXCLUDE 127.0.0.1")...)
	microphone := roomtest.Join(t, s.OwnerURL, "Olga").JoinCall().Unmute()
	for link, why := range map[string]string{s.RoomURL: "The microphone was refused", insecure: "only to pages on HTTPS"} {
		p := browser.Join(link, "Ada")
		browsertest.Eval[bool](p, `() => Boolean(window.RTCPeerConnection = class extends RTCPeerConnection { constructor(c) { super(c); window.connection = this; } })`)
		p.JoinCall()
		p.See("#call-status", why)
		p.See("#call-mute", "Unmute")
		picture(p, "call-without-microphone")
		testenv.Eventually(t, "packets to arrive", func() bool {
			microphone.Send([]byte{0xf8, 0xff, 0xfe}) // 20 ms of silence
			return browsertest.Eval[bool](p, `async () => [...(await connection.getStats()).values()].some(s => s.type === "inbound-rtp" && s.packetsReceived)`)
		})
	}
}

const insecureHost = "room.test"

func TestEveryoneSeesWhoIsListeningAndWhatItHeard(t *testing.T) {
	s, browser := newCallStage(t), browsertest.Start(t, browsertest.Microphone("")...)
	in := newInspector(t)
	a := s.speaker("Proto")
	s.agent("Codex", room.AgentInfo{Harness: "codex"})
	ada, grace, vic := browser.Join(s.OwnerURL, "Ada"), browser.Join(s.RoomURL, "Grace"), browser.Join(s.link(room.Viewer), "Vic")
	vic.Phone()
	ada.JoinCall()
	grace.Click(`#call-bar [data-do="call-join"]`, "")
	grace.See(`[data-call="connected"] #call-bar`, "") // joining moves the bar's buttons
	grace.Click("#speech summary", "")
	grace.See("#speech p", "Only an approver")
	if grace.Count("#speech button", "") > 0 {
		t.Error("a collaborator is offered a grant")
	}
	ada.Click("#speech summary", "")
	in.inspect(ada, "call-menu")
	ada.Click("#speech summary", "")
	ada.StartTranscript()
	ada.GrantVoice()

	grant := received(a, "both grants", func(b *room.Batch) bool { return b.MediaState.AgentVoiceEnabledAt != 0 }).MediaState
	for i, c := range roomtest.Join(t, s.OwnerURL, "script").State().Callers {
		s.must(a.AppendSegment(t.Context(), room.SegmentAppend{
			Epoch: grant.LiveTranscript.Epoch, SegmentID: c.Name, SourceParticipantID: c.ID,
			Text: []string{"The coupon should work on its <b>last</b> day.", "Agreed, and let's add a test for the time zone before we merge it."}[i],
		}))
	}
	for _, p := range []*browsertest.Page{ada, grace, vic} {
		p.See(".listening", "is listening for the Live Transcript")
		p.See(".listening a", "Grace: Agreed")
	}
	if vic.Count(".listening button", "") > 0 {
		t.Error("a viewer is offered Stop")
	}
	vic.ReadTranscript("its <b>last</b> day")
	in.inspect(vic, "transcript")
	grace.Click("#call-share", "")
	seeScreen(ada, "Grace")
	picture(ada, "call-screen-desktop")
	ada.Phone()
	picture(ada, "call-screen-phone")
	grace.Click("#call-share", "")
	ada.Gone(".screen")
	in.inspect(ada, "call")

	grace.Click(".listening button", "Stop")
	vic.Gone(".listening")
	vic.Read("The Live Transcript is off")
	vic.Read("Agreed")
}
