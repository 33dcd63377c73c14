package sfu_test

import (
	"errors"
	"fmt"
	"net"
	"net/netip"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/pion/ice/v4"
	"github.com/pion/rtp"
	"github.com/pion/webrtc/v4"

	"free4chat-agent/internal/testenv"
	"free4chat-agent/room/sfu"
)

func must[T any](v T, err error) T {
	check(err)
	return v
}

func check(err error) {
	if err != nil {
		panic(err)
	}
}

func listen(tb testing.TB, publicIPs ...netip.Addr) *sfu.SFU {
	s := must(sfu.Listen(sfu.Config{Listen: netip.MustParseAddrPort("127.0.0.1:0"), PublicIPs: publicIPs, MaxSessions: 16}))
	tb.Cleanup(s.Close)
	return s
}

// peer is a real WebRTC client on loopback.
type peer struct {
	*sfu.Session
	pc      *webrtc.PeerConnection
	voice   *webrtc.TrackLocalStaticRTP
	sent    uint16
	packets atomic.Int64
	latest  atomic.Uint32 // the sequence number of the last packet heard
}

func newPeer(tb testing.TB, s *sfu.SFU, network webrtc.NetworkType) *peer {
	var settings webrtc.SettingEngine
	settings.SetIncludeLoopbackCandidate(true)
	settings.SetIPFilter(net.IP.IsLoopback)
	settings.SetICEMulticastDNSMode(ice.MulticastDNSModeDisabled)
	settings.SetNetworkTypes([]webrtc.NetworkType{network})
	p := &peer{Session: must(s.NewSession())}
	p.pc = must(webrtc.NewAPI(webrtc.WithSettingEngine(settings)).NewPeerConnection(webrtc.Configuration{}))
	tb.Cleanup(func() { p.pc.Close() })
	p.pc.OnTrack(func(in *webrtc.TrackRemote, _ *webrtc.RTPReceiver) {
		for packet, _, err := in.ReadRTP(); err == nil; packet, _, err = in.ReadRTP() {
			p.packets.Add(1)
			p.latest.Store(uint32(packet.SequenceNumber))
		}
	})
	must(p.pc.CreateDataChannel("server-events", nil))
	return p
}

func connect(tb testing.TB, s *sfu.SFU, network webrtc.NetworkType) *peer {
	p := newPeer(tb, s, network)
	p.apply(webrtc.SDPTypeAnswer, must(p.Answer(p.offer())))
	testenv.Eventually(tb, "the connection", func() bool { return p.pc.ConnectionState() == webrtc.PeerConnectionStateConnected })
	return p
}

func (p *peer) offer() string {
	gathered := webrtc.GatheringCompletePromise(p.pc)
	check(p.pc.SetLocalDescription(must(p.pc.CreateOffer(nil))))
	<-gathered
	return p.pc.LocalDescription().SDP
}

func (p *peer) apply(kind webrtc.SDPType, sdp string) {
	check(p.pc.SetRemoteDescription(webrtc.SessionDescription{Type: kind, SDP: sdp}))
}

func (p *peer) publish(mime string) error {
	p.voice = must(webrtc.NewTrackLocalStaticRTP(webrtc.RTPCodecCapability{MimeType: mime}, "voice", "peer"))
	line := must(p.pc.AddTransceiverFromTrack(p.voice, webrtc.RTPTransceiverInit{Direction: webrtc.RTPTransceiverDirectionSendonly}))
	offer := p.offer()
	answer, err := p.Publish(offer, sfu.Publication{Mid: line.Mid(), Name: "voice", Kind: sfu.Audio})
	if err == nil {
		p.apply(webrtc.SDPTypeAnswer, answer)
	}
	return err
}

func (p *peer) hear(speaker *peer) (mid string) {
	offer, mids, err := p.Subscribe(sfu.Source{Session: speaker.Session, Name: "voice"})
	check(err)
	p.apply(webrtc.SDPTypeOffer, offer)
	answer := must(p.pc.CreateAnswer(nil))
	check(p.pc.SetLocalDescription(answer))
	check(p.Accept(answer.SDP))
	return mids[0]
}

// speakUntil sends packets until the listener has heard n more of them.
func (p *peer) speakUntil(tb testing.TB, listener *peer, n int64) {
	n += listener.packets.Load()
	testenv.Eventually(tb, "packets", func() bool {
		p.sent++
		header := rtp.Header{Version: 2, SequenceNumber: p.sent, Timestamp: 960 * uint32(p.sent)}
		check(p.voice.WriteRTP(&rtp.Packet{Header: header, Payload: make([]byte, 80)}))
		return listener.packets.Load() >= n
	})
}

func TestPeersHearEachOtherOverUDPAndTCP(t *testing.T) {
	s := listen(t)
	ada, bo := connect(t, s, webrtc.NetworkTypeUDP4), connect(t, s, webrtc.NetworkTypeTCP4)
	check(ada.publish(webrtc.MimeTypeOpus))
	if found, active := ada.Published("voice"); !found || active {
		t.Errorf("before any packet: found %v, active %v", found, active)
	}
	bo.hear(ada)
	check(bo.publish(webrtc.MimeTypeOpus))
	ada.hear(bo)
	ada.speakUntil(t, bo, 3)
	bo.speakUntil(t, ada, 3)
	if _, active := ada.Published("voice"); !active {
		t.Error("the track is not active")
	}
}

func TestNoPacketFollowsAClosedSubscription(t *testing.T) {
	s := listen(t)
	speaker, revoked, other := connect(t, s, webrtc.NetworkTypeUDP4), connect(t, s, webrtc.NetworkTypeUDP4), connect(t, s, webrtc.NetworkTypeUDP4)
	check(speaker.publish(webrtc.MimeTypeOpus))
	mid := revoked.hear(speaker)
	other.hear(speaker)
	speaker.speakUntil(t, revoked, 3)

	revoked.CloseTracks(mid)
	lastAllowed := uint32(speaker.sent)
	speaker.speakUntil(t, other, 10)
	if got := revoked.latest.Load(); got > lastAllowed {
		t.Errorf("heard packet %d, sent after the last allowed, %d", got, lastAllowed)
	}

	revoked.hear(speaker)
	speaker.speakUntil(t, revoked, 3)
}

func TestVideoCannotPassForAudio(t *testing.T) {
	p := connect(t, listen(t), webrtc.NetworkTypeUDP4)
	if err := p.publish(webrtc.MimeTypeVP8); !errors.Is(err, sfu.ErrNegotiation) {
		t.Errorf("error = %v", err)
	}
}

func TestPublicAddressIsOfferedBesideTheLocalOne(t *testing.T) {
	p := newPeer(t, listen(t, netip.MustParseAddr("127.0.0.9")), webrtc.NetworkTypeUDP4)
	answer := must(p.Answer(p.offer()))
	for _, want := range []string{"a=ice-lite", " 127.0.0.1 ", " 127.0.0.9 ", "tcptype passive"} {
		if !strings.Contains(answer, want) {
			t.Errorf("the answer lacks %q:\n%s", want, answer)
		}
	}
}

func TestAPeersCandidatesAreNeverCalled(t *testing.T) {
	bait := must(net.ListenTCP("tcp", &net.TCPAddr{IP: net.IPv4(127, 0, 0, 1)}))
	defer bait.Close()
	var called atomic.Bool
	go func() {
		if conn, err := bait.Accept(); err == nil {
			called.Store(true)
			conn.Close()
		}
	}()
	p := newPeer(t, listen(t), webrtc.NetworkTypeUDP4)
	candidate := fmt.Sprintf("a=candidate:1 1 tcp 2130706431 127.0.0.1 %d typ host tcptype passive\r\n", bait.Addr().(*net.TCPAddr).Port)
	p.apply(webrtc.SDPTypeAnswer, must(p.Answer(strings.Replace(p.offer(), "a=candidate", candidate+"a=candidate", 1))))
	testenv.Eventually(t, "the connection", func() bool { return p.pc.ConnectionState() == webrtc.PeerConnectionStateConnected })
	if called.Load() {
		t.Error("the SFU dialled an address from the offer")
	}
}

func TestChannelCarriesARequestAndItsReplyAndEndsWithItsPublisher(t *testing.T) {
	s := listen(t)
	agent, human := connect(t, s, webrtc.NetworkTypeUDP4), connect(t, s, webrtc.NetworkTypeUDP4)
	open := func(p *peer, id uint16) *webrtc.DataChannel {
		dc := must(p.pc.CreateDataChannel("lane", &webrtc.DataChannelInit{Negotiated: new(true), ID: &id}))
		testenv.Eventually(t, "the channel", func() bool { return dc.ReadyState() == webrtc.DataChannelStateOpen })
		return dc
	}
	served := open(agent, must(agent.PublishChannel("lane")))
	served.OnMessage(func(m webrtc.DataChannelMessage) { check(served.SendText("re: " + string(m.Data))) })
	source := sfu.Source{Session: agent.Session, Name: "lane"}
	lane := open(human, must(human.SubscribeChannel(source, sfu.ChannelOptions{WaitForAck: true, CanReply: true})))
	var reply atomic.Value
	lane.OnMessage(func(m webrtc.DataChannelMessage) { reply.CompareAndSwap(nil, string(m.Data)) })

	check(errors.Join(lane.SendText("ack"), lane.SendText("ping")))
	testenv.Eventually(t, "the reply", func() bool { return reply.Load() != nil })
	if got := reply.Load(); got != "re: ping" {
		t.Errorf("reply = %q", got)
	}
	agent.Close()
	testenv.Eventually(t, "the lane to close", func() bool { return lane.ReadyState() == webrtc.DataChannelStateClosed })
}

func TestSessionsAreBounded(t *testing.T) {
	s := listen(t)
	for range 15 {
		must(s.NewSession())
	}
	last := must(s.NewSession())
	if _, err := s.NewSession(); !errors.Is(err, sfu.ErrCapacity) {
		t.Fatalf("error = %v", err)
	}
	last.Close()
	must(s.NewSession())
}
