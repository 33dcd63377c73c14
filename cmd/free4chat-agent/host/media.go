package host

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"net/netip"
	"os"
	"strconv"
	"strings"

	"github.com/pion/stun/v4"
	"github.com/spf13/pflag"

	"free4chat-agent/room"
	"free4chat-agent/room/server"
	"free4chat-agent/room/sfu"
)

const (
	usualMediaPort = 4748
	// turnVariable holds the login for the TURN servers, as a flag would show it
	// to every user of the machine.
	turnVariable = "FREE4CHAT_TURN_LOGIN"
)

// MediaOptions say how people and Agents reach the SFU.
type MediaOptions struct {
	Off       bool
	Port      string // a port, or an address with one
	PublicIPs []string
	STUN      []string
	TURN      []string
}

func (o *MediaOptions) addFlags(flags *pflag.FlagSet) {
	flags.BoolVar(&o.Off, "no-media", false, "turn off calls, screen sharing, Live Transcript and Agent Voice")
	flags.StringVar(&o.Port, "media-port", "", fmt.Sprintf("carry media on this UDP and TCP `PORT`, or IP:PORT (default %d, or a free port)", usualMediaPort))
	flags.StringSliceVar(&o.PublicIPs, "public-ip", nil, "the `IP` at which people reach the media port, behind NAT")
	flags.StringSliceVar(&o.STUN, "stun", nil, "tell peers of this STUN server (`URL`; none by default)")
	flags.StringSliceVar(&o.TURN, "turn", nil, "tell peers of this TURN server (`URL`), with the USER:PASSWORD in "+turnVariable)
}

// media is MediaOptions, checked.
type media struct {
	off        bool
	ip         netip.Addr // if the operator chose one
	port       *uint16    // likewise
	publicIPs  []netip.Addr
	iceServers []room.ICEServer
}

func (o MediaOptions) parse() (m media, err error) {
	m.off = o.Off
	if port := strings.TrimPrefix(strings.TrimSpace(o.Port), ":"); port != "" {
		if number, err := strconv.ParseUint(port, 10, 16); err == nil {
			m.port = new(uint16(number))
		} else if address, err := netip.ParseAddrPort(port); err == nil {
			m.ip, m.port = address.Addr(), new(address.Port())
		} else {
			return m, fmt.Errorf("--media-port takes a port or an IP address with one, such as %d or 0.0.0.0:%[1]d", usualMediaPort)
		}
	}
	for _, text := range o.PublicIPs {
		ip, err := netip.ParseAddr(strings.TrimSpace(text))
		if err != nil || ip.IsUnspecified() || ip.IsMulticast() {
			return m, fmt.Errorf("--public-ip takes an IP address, such as 203.0.113.7, not %q", text)
		}
		m.publicIPs = append(m.publicIPs, ip.Unmap())
	}
	m.iceServers, err = o.iceServers()
	return m, err
}

func (o MediaOptions) iceServers() (servers []room.ICEServer, err error) {
	stunURLs, badSTUN := iceURLs("stun", o.STUN)
	turnURLs, badTURN := iceURLs("turn", o.TURN)
	if err := cmp.Or(badSTUN, badTURN); err != nil {
		return nil, err
	}
	if stunURLs != nil {
		servers = append(servers, room.ICEServer{URLs: stunURLs})
	}
	if turnURLs != nil {
		user, password, _ := strings.Cut(strings.TrimSpace(os.Getenv(turnVariable)), ":")
		if user == "" || password == "" {
			return nil, errors.New("--turn needs a login; set " + turnVariable + " to USER:PASSWORD")
		}
		servers = append(servers, room.ICEServer{URLs: turnURLs, Username: user, Credential: password})
	}
	return servers, nil
}

// iceURLs checks the values of the flag named after a scheme, which they may
// leave out. A browser that is given one bad URL cannot connect at all.
func iceURLs(scheme string, values []string) (urls []string, err error) {
	for _, value := range values {
		url := strings.Replace(strings.ToLower(strings.TrimSpace(value)), "://", ":", 1)
		if !strings.HasPrefix(url, scheme+":") && !strings.HasPrefix(url, scheme+"s:") {
			url = scheme + ":" + url
		}
		if _, err := stun.ParseURI(url); err != nil || strings.ContainsAny(url, "@/ ") {
			return nil, fmt.Errorf("--%s takes a URL with no login, such as %[1]s:%[1]s.example.com:3478", scheme)
		}
		urls = append(urls, url)
	}
	return urls, nil
}

// listen opens the media port beside the Room's own address. If it cannot, it
// says so and returns nil: a Room is still of use without sound.
func (m media) listen(beside netip.AddrPort, publicURL string, stderr io.Writer) *sfu.SFU {
	if m.off {
		return nil
	}
	ip := cmp.Or(m.ip, beside.Addr().Unmap())
	if len(m.publicIPs) > 0 && !m.ip.IsValid() && ip.IsLoopback() {
		ip = netip.IPv4Unspecified() // a proxy brings the pages, but not the media
	}
	config := sfu.Config{Listen: netip.AddrPortFrom(ip, *cmp.Or(m.port, new(uint16(usualMediaPort)))), PublicIPs: m.publicIPs}
	s, err := sfu.Listen(config)
	if err != nil && m.port == nil && len(m.publicIPs) == 0 { // else a router forwards that very port
		s, err = sfu.Listen(sfu.Config{Listen: netip.AddrPortFrom(ip, 0)})
	}
	switch {
	case err != nil:
		fmt.Fprintf(stderr, "Warning: calls and speech are off: %v. Pick another port with --media-port.\n", err)
	case ip.IsLoopback() && len(m.publicIPs) == 0 && publicURL != "" && !server.IsLoopback(publicURL):
		fmt.Fprintf(stderr, "Note: calls work only on this machine, as a proxy or tunnel does not carry them. For others, open UDP and TCP port %d and add --public-ip.\n", config.Listen.Port())
	}
	return s
}
