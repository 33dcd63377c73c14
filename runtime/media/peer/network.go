package peer

import (
	"io"
	"net"
	"net/url"
	"strings"
	"time"

	"github.com/pion/ice/v4"
	"github.com/pion/interceptor"
	"github.com/pion/logging"
	"github.com/pion/webrtc/v4"

	"free4chat-agent/room"
)

const hostedSTUN = "stun:stun.cloudflare.com:3478"

// Opus is the one codec that a Conn sends and receives. WebRTC declares two
// channels whatever the content has.
var Opus = webrtc.RTPCodecCapability{MimeType: webrtc.MimeTypeOpus, ClockRate: 48000, Channels: 2, SDPFmtpLine: "minptime=10;useinbandfec=1"}

func newPeerConnection(origin string, offered []room.ICEServer) (*webrtc.PeerConnection, error) {
	// pion's log would show addresses and parts of session descriptions.
	settings := webrtc.SettingEngine{LoggerFactory: &logging.DefaultLoggerFactory{Writer: io.Discard, DefaultLogLevel: logging.LogLevelDisabled}}
	settings.SetICEMulticastDNSMode(ice.MulticastDNSModeDisabled)
	settings.SetICETimeouts(5*time.Second, 10*time.Second, 2*time.Second)
	settings.SetNetworkTypes([]webrtc.NetworkType{
		webrtc.NetworkTypeUDP4, webrtc.NetworkTypeUDP6, webrtc.NetworkTypeTCP4, webrtc.NetworkTypeTCP6,
	})
	if isLoopback(origin) {
		settings.SetIncludeLoopbackCandidate(true)
		settings.SetIPFilter(net.IP.IsLoopback)
		offered = nil // no relay is needed to reach this machine
	}
	codecs := new(webrtc.MediaEngine)
	if err := codecs.RegisterCodec(webrtc.RTPCodecParameters{PayloadType: 111, RTPCodecCapability: Opus}, webrtc.RTPCodecTypeAudio); err != nil {
		return nil, err
	}
	interceptors := new(interceptor.Registry)
	if err := webrtc.ConfigureRTCPReports(interceptors); err != nil {
		return nil, err
	}
	api := webrtc.NewAPI(webrtc.WithSettingEngine(settings), webrtc.WithMediaEngine(codecs), webrtc.WithInterceptorRegistry(interceptors))
	return api.NewPeerConnection(webrtc.Configuration{ICEServers: iceServers(origin, offered)})
}

// iceServers returns those that the Room's server offers. The hosted service
// offers none and expects its own STUN server, which no other Room may cause
// to be contacted.
func iceServers(origin string, offered []room.ICEServer) []webrtc.ICEServer {
	if offered == nil && strings.EqualFold(origin+room.PathMCP, room.HostedEndpoint) {
		return []webrtc.ICEServer{{URLs: []string{hostedSTUN}}}
	}
	var servers []webrtc.ICEServer
	for _, s := range offered {
		servers = append(servers, webrtc.ICEServer{URLs: s.URLs, Username: s.Username, Credential: s.Credential})
	}
	return servers
}

func isLoopback(origin string) bool {
	u, err := url.Parse(origin)
	return err == nil && (strings.EqualFold(u.Hostname(), "localhost") || net.ParseIP(u.Hostname()).IsLoopback())
}
