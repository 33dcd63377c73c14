package roomtest

import (
	"net"
	"net/http"
	"net/netip"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/pion/ice/v4"
	"github.com/pion/rtp"
	"github.com/pion/webrtc/v4"

	"free4chat-agent/internal/testenv"
	"free4chat-agent/room"
	"free4chat-agent/room/server"
	"free4chat-agent/room/sfu"
)

// StartMedia is Start for a server with an SFU, on loopback.
func StartMedia(tb testing.TB, config server.Config) *Server {
	tb.Helper()
	var err error
	if config.SFU, err = sfu.Listen(sfu.Config{Listen: netip.MustParseAddrPort("127.0.0.1:0")}); err != nil {
		tb.Fatal(err)
	}
	tb.Cleanup(config.SFU.Close)
	return Start(tb, config)
}

// Signaller calls one of the SFU's routes as some participant.
type Signaller func(route string, request room.SFURequest) (room.SFUReply, error)

// Signal calls one of the SFU's routes, which may refuse.
func (h *Human) Signal(route string, request room.SFURequest) (reply room.SFUReply, err error) {
	method := http.MethodPost
	if route == room.SFURenegotiate || route == room.SFUCloseTracks || route == room.SFUCloseChannels {
		method = http.MethodPut
	}
	err = h.callWith(method, "/sfu/"+route, request, &reply)
	return reply, err
}

// Peer is a real WebRTC client on loopback, which ends with its test.
type Peer struct {
	SessionID string
	PC        *webrtc.PeerConnection

	tb     testing.TB
	signal Signaller

	mu    sync.Mutex          // guards heard
	heard map[string][]Packet // by mid
}

// Packet is an RTP packet that a Peer received.
type Packet struct {
	*rtp.Packet
	At time.Time
}

// Connect opens a session on a route, such as room.SFUAgentSession, and waits
// until it is connected. A Human's purpose is empty, or room.PurposeData.
func Connect(tb testing.TB, signal Signaller, route string, purpose room.Purpose) *Peer {
	tb.Helper()
	var settings webrtc.SettingEngine
	settings.SetIncludeLoopbackCandidate(true)
	settings.SetIPFilter(net.IP.IsLoopback)
	settings.SetICEMulticastDNSMode(ice.MulticastDNSModeDisabled)
	settings.SetNetworkTypes([]webrtc.NetworkType{webrtc.NetworkTypeUDP4})
	p := &Peer{tb: tb, signal: signal, heard: map[string][]Packet{}}
	var err error
	p.PC, err = webrtc.NewAPI(webrtc.WithSettingEngine(settings)).NewPeerConnection(webrtc.Configuration{})
	p.must(err)
	tb.Cleanup(func() { p.PC.Close() })
	p.PC.OnTrack(p.receive)
	_, err = p.PC.CreateDataChannel(room.ServerEventsChannel, nil)
	p.must(err)

	p.SessionID = p.Call(route, room.SFURequest{Purpose: purpose}).SessionID
	p.apply(p.Call(room.SFUEstablish, room.SFURequest{
		Purpose: purpose, Description: p.describe(p.PC.CreateOffer(nil)),
		DataChannel: &room.DataChannel{Location: room.Remote, Name: room.ServerEventsChannel},
	}))
	testenv.Eventually(tb, "a media connection", func() bool { return p.PC.ConnectionState() == webrtc.PeerConnectionStateConnected })
	return p
}

func (p *Peer) must(err error) {
	p.tb.Helper()
	if err != nil {
		p.tb.Fatalf("media: %v", err)
	}
}

// Try calls a route in the peer's session, and may be refused.
func (p *Peer) Try(route string, request room.SFURequest) (room.SFUReply, error) {
	request.SessionID = p.SessionID
	return p.signal(route, request)
}

// Call calls a route in the peer's session.
func (p *Peer) Call(route string, request room.SFURequest) room.SFUReply {
	p.tb.Helper()
	reply, err := p.Try(route, request)
	p.must(err)
	return reply
}

// describe adopts a description. The SFU needs no candidates in it.
func (p *Peer) describe(d webrtc.SessionDescription, err error) *room.Description {
	p.tb.Helper()
	p.must(err)
	p.must(p.PC.SetLocalDescription(d))
	return &room.Description{Type: d.Type.String(), SDP: d.SDP}
}

func (p *Peer) apply(reply room.SFUReply) {
	p.tb.Helper()
	p.must(p.PC.SetRemoteDescription(webrtc.SessionDescription{Type: webrtc.NewSDPType(reply.Description.Type), SDP: reply.Description.SDP}))
}

// Microphone is a published Opus track.
type Microphone struct {
	// Track takes packets as they are, to lose or reorder some.
	Track *webrtc.TrackLocalStaticRTP
	Sent  uint16 // the sequence number of the last packet of Send
}

// Send sends one Opus packet of 20 ms, without waiting for its time.
func (m *Microphone) Send(payload []byte) {
	m.Sent++
	header := rtp.Header{Version: 2, SequenceNumber: m.Sent, Timestamp: 960 * uint32(m.Sent)}
	_ = m.Track.WriteRTP(&rtp.Packet{Header: header, Payload: payload}) // a session that has ended is silent
}

// Publish offers an audio track. It is not listed yet.
func (p *Peer) Publish(purpose room.Purpose, name string) *Microphone {
	p.tb.Helper()
	track, err := webrtc.NewTrackLocalStaticRTP(webrtc.RTPCodecCapability{MimeType: webrtc.MimeTypeOpus}, "audio", "peer")
	p.must(err)
	line, err := p.PC.AddTransceiverFromTrack(track, webrtc.RTPTransceiverInit{Direction: webrtc.RTPTransceiverDirectionSendonly})
	p.must(err)
	offer := p.describe(p.PC.CreateOffer(nil))
	p.apply(p.Call(room.SFUTracks, room.SFURequest{
		Purpose: purpose, Description: offer,
		Tracks: []room.Track{{Location: room.Local, TrackName: name, Kind: room.AudioTrack, Mid: line.Mid()}},
	}))
	return &Microphone{Track: track}
}

// Subscribe asks for a track, and returns a function that gives every packet of
// it so far.
func (p *Peer) Subscribe(purpose room.Purpose, sessionID, name string) (heard func() []Packet) {
	p.tb.Helper()
	reply := p.Call(room.SFUTracks, room.SFURequest{Purpose: purpose, Tracks: []room.Track{{Location: room.Remote, SessionID: sessionID, TrackName: name}}})
	p.apply(reply)
	p.Call(room.SFURenegotiate, room.SFURequest{Purpose: purpose, Description: p.describe(p.PC.CreateAnswer(nil))})
	return func() []Packet {
		p.mu.Lock()
		defer p.mu.Unlock()
		return slices.Clip(p.heard[reply.Tracks[0].Mid])
	}
}

func (p *Peer) receive(in *webrtc.TrackRemote, receiver *webrtc.RTPReceiver) {
	mid := receiver.RTPTransceiver().Mid()
	for packet, _, err := in.ReadRTP(); err == nil; packet, _, err = in.ReadRTP() {
		p.mu.Lock()
		p.heard[mid] = append(p.heard[mid], Packet{packet, time.Now()})
		p.mu.Unlock()
	}
}

// OpenChannel opens this end of a channel that the SFU has given an id.
func (p *Peer) OpenChannel(id *uint16) *webrtc.DataChannel {
	p.tb.Helper()
	dc, err := p.PC.CreateDataChannel("", &webrtc.DataChannelInit{Negotiated: new(true), ID: id})
	p.must(err)
	testenv.Eventually(p.tb, "a data channel", func() bool { return dc.ReadyState() == webrtc.DataChannelStateOpen })
	return dc
}

// Caller is a Human in the call, who signals as a browser does.
type Caller struct {
	*Peer
	human *Human
}

// JoinCall connects the Human to the SFU, with no microphone.
func (h *Human) JoinCall() *Caller {
	h.tb.Helper()
	return &Caller{Connect(h.tb, h.Signal, room.SFUHumanSession, ""), h}
}

// Unmute publishes the Human's microphone.
func (c *Caller) Unmute() *Microphone {
	c.tb.Helper()
	name := "audio-" + c.human.ParticipantID
	microphone := c.Publish("", name)
	c.Call(room.SFUConfirmPublished, room.SFURequest{TrackName: name, Kind: room.AudioTrack})
	return microphone
}

// Hear waits for a person's or an Agent's track, and subscribes to it.
func (c *Caller) Hear(participantID string) (heard func() []Packet) {
	c.tb.Helper()
	speaker := await(c.human, "a voice", func(s room.State) []room.Caller { return s.Callers }, func(other room.Caller) bool {
		return other.ID == participantID && len(other.Tracks) > 0
	})
	name := speaker.Tracks[0].TrackName
	heard = c.Subscribe("", speaker.SessionID, name)
	if speaker.Kind == room.Agent {
		c.human.Send(Frame{Type: room.FrameVoiceReady, AgentParticipantID: speaker.ID, SessionID: speaker.SessionID, TrackName: name})
	}
	return heard
}
