// Package sfu forwards media and data between WebRTC sessions, through one
// port. It knows nothing of Rooms or grants: the server decides who may
// publish and subscribe, and closes what may no longer flow.
package sfu

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"net"
	"net/netip"
	"sync"
	"time"

	"github.com/pion/ice/v4"
	"github.com/pion/interceptor"
	"github.com/pion/logging"
	"github.com/pion/webrtc/v4"
)

const (
	defaultMaxSessions = 1024
	maxMessageBytes    = 64 << 10 // on a data channel
	socketBufferBytes  = 4 << 20  // all sessions share the one UDP socket
	tcpBacklogBytes    = 1 << 20  // past this, a slow TCP peer loses packets
)

// The ways in which a call is refused.
var (
	ErrClosed      = errors.New("the media session has ended")
	ErrCapacity    = errors.New("the media server's limit is reached")
	ErrNotFound    = errors.New("no such track or channel")
	ErrNegotiation = errors.New("the session description does not fit")
)

// Config says where an SFU listens.
type Config struct {
	// Listen is served over UDP, and over TCP for networks that block UDP.
	// Port 0 picks one that is free for both.
	Listen netip.AddrPort
	// PublicIPs are offered beside the machine's own addresses, for a server
	// behind a NAT that forwards the port.
	PublicIPs   []netip.Addr
	MaxSessions int // 0 means 1024
}

// SFU owns the port and every Session. It is an ICE-lite agent that ignores a
// peer's candidates, so it sends only to addresses that have called it.
type SFU struct {
	api         *webrtc.API
	maxSessions int
	muxes       []io.Closer

	ending sync.WaitGroup // one for each session, until its connection is closed

	mu       sync.Mutex        // guards sessions
	sessions map[*Session]bool // nil once closed
}

// Listen opens the port.
func Listen(config Config) (*SFU, error) {
	udp, tcp, err := listenBoth(config.Listen)
	if err != nil {
		return nil, fmt.Errorf("listen for media on %s: %w", config.Listen, err)
	}
	_ = udp.SetReadBuffer(socketBufferBytes) // a wish that the system may trim
	_ = udp.SetWriteBuffer(socketBufferBytes)

	// pion's log would show addresses and parts of session descriptions.
	quiet := &logging.DefaultLoggerFactory{Writer: io.Discard, DefaultLogLevel: logging.LogLevelDisabled}
	udpMux := ice.NewUDPMuxDefault(ice.UDPMuxParams{UDPConn: udp, Logger: quiet.NewLogger("udp")})
	tcpMux := ice.NewTCPMuxDefault(ice.TCPMuxParams{
		Listener: tcp, Logger: quiet.NewLogger("tcp"), ReadBufferSize: 64, WriteBufferSize: tcpBacklogBytes,
	})
	s := &SFU{
		maxSessions: cmp.Or(config.MaxSessions, defaultMaxSessions),
		muxes:       []io.Closer{udpMux, tcpMux},
		sessions:    map[*Session]bool{},
	}
	settings := webrtc.SettingEngine{LoggerFactory: quiet}
	settings.SetICEUDPMux(udpMux)
	settings.SetICETCPMux(tcpMux)
	if s.api, err = newAPI(settings, config); err != nil {
		s.Close()
		return nil, fmt.Errorf("set up the media server: %w", err)
	}
	return s, nil
}

func listenBoth(addr netip.AddrPort) (udp *net.UDPConn, tcp *net.TCPListener, err error) {
	for range 10 {
		if udp, err = net.ListenUDP("udp", net.UDPAddrFromAddrPort(addr)); err != nil {
			break
		}
		chosen := netip.AddrPortFrom(addr.Addr(), uint16(udp.LocalAddr().(*net.UDPAddr).Port))
		if tcp, err = net.ListenTCP("tcp", net.TCPAddrFromAddrPort(chosen)); err == nil {
			break
		}
		if udp.Close(); addr.Port() != 0 {
			break
		}
	}
	return udp, tcp, err
}

func newAPI(settings webrtc.SettingEngine, config Config) (*webrtc.API, error) {
	own := config.Listen.Addr()
	settings.SetLite(true)
	settings.SetICEMulticastDNSMode(ice.MulticastDNSModeDisabled)
	settings.SetIncludeLoopbackCandidate(true)
	settings.SetIPFilter(func(ip net.IP) bool { return own.IsUnspecified() || ip.Equal(own.AsSlice()) })
	settings.SetNetworkTypes([]webrtc.NetworkType{
		webrtc.NetworkTypeUDP4, webrtc.NetworkTypeUDP6, webrtc.NetworkTypeTCP4, webrtc.NetworkTypeTCP6,
	})
	settings.SetICETimeouts(10*time.Second, 20*time.Second, 2*time.Second)
	settings.SetSCTPMaxMessageSize(maxMessageBytes)
	if len(config.PublicIPs) > 0 {
		rule := webrtc.ICEAddressRewriteRule{AsCandidateType: webrtc.ICECandidateTypeHost, Mode: webrtc.ICEAddressRewriteAppend}
		for _, ip := range config.PublicIPs {
			rule.External = append(rule.External, ip.String())
		}
		if err := settings.SetICEAddressRewriteRules(rule); err != nil {
			return nil, err
		}
	}

	// One codec of each kind, which every browser has, so that whatever is
	// published can be forwarded to anyone.
	media, interceptors := new(webrtc.MediaEngine), new(interceptor.Registry)
	err := errors.Join(
		media.RegisterCodec(webrtc.RTPCodecParameters{PayloadType: 111, RTPCodecCapability: Audio.codec()}, webrtc.RTPCodecTypeAudio),
		media.RegisterCodec(webrtc.RTPCodecParameters{PayloadType: 96, RTPCodecCapability: Video.codec()}, webrtc.RTPCodecTypeVideo),
		webrtc.ConfigureNack(media, interceptors),
		webrtc.ConfigureRTCPReports(interceptors),
	)
	return webrtc.NewAPI(
		webrtc.WithSettingEngine(settings), webrtc.WithMediaEngine(media), webrtc.WithInterceptorRegistry(interceptors),
	), err
}

// Close ends every session and frees the port. It is safe to call twice.
func (s *SFU) Close() {
	s.mu.Lock()
	sessions := s.sessions
	s.sessions = nil
	s.mu.Unlock()
	for session := range sessions {
		session.Close()
	}
	s.ending.Wait()
	for _, mux := range s.muxes {
		mux.Close()
	}
}

func (s *SFU) admit(session *Session) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	switch {
	case s.sessions == nil:
		return ErrClosed
	case len(s.sessions) >= s.maxSessions:
		return ErrCapacity
	}
	s.sessions[session] = true
	s.ending.Add(1)
	return nil
}

func (s *SFU) forget(session *Session) {
	s.mu.Lock()
	defer s.mu.Unlock()
	delete(s.sessions, session)
}
