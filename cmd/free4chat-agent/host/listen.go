package host

import (
	"cmp"
	"errors"
	"fmt"
	"net"
	"net/netip"
	"os"
	"strconv"
	"strings"
	"syscall"
)

const (
	loopback  = "127.0.0.1"
	usualPort = "4747"
)

// address returns the host and port to listen on. The port is empty unless
// the operator chose it.
func (o Options) address() (host, port string) {
	listen := strings.TrimSpace(o.Listen)
	host, port, err := net.SplitHostPort(listen)
	if err == nil {
		return host, port
	}
	switch _, err := strconv.ParseUint(listen, 10, 64); {
	case err == nil:
		port = listen
	case listen != "":
		return strings.Trim(listen, "[]"), ""
	}
	if o.LAN {
		return "", port
	}
	return loopback, port
}

func (o Options) wantsLastPort() bool {
	_, port := o.address()
	return o.lastPort != 0 && (port == "" || port == "0")
}

func (o Options) listen() (net.Listener, error) {
	host, port := o.address()
	again := o.wantsLastPort()
	if again {
		port = strconv.Itoa(o.lastPort)
	}
	listener, err := net.Listen("tcp", net.JoinHostPort(host, cmp.Or(port, usualPort)))
	if (port == "" || again && o.AnyPort) && errors.Is(err, syscall.EADDRINUSE) {
		listener, err = net.Listen("tcp", net.JoinHostPort(host, "0"))
	}
	switch {
	case again && errors.Is(err, syscall.EADDRINUSE):
		return nil, fmt.Errorf("the links of the Rooms in %s lead to port %s, which is in use; stop what holds it, or name another with --listen and hand out new links", o.Data, port)
	case errors.Is(err, syscall.EADDRINUSE):
		return nil, fmt.Errorf("port %s is already in use; stop what holds it, or pick another with --listen", port)
	case err != nil:
		return nil, fmt.Errorf("%w; --listen takes an address of this machine, such as %s:%s", err, loopback, usualPort)
	}
	return listener, nil
}

// reachable returns the address that others should use for a listener.
func (o Options) reachable(bound netip.AddrPort) (string, error) {
	host, _ := o.address()
	if o.LAN && bound.Addr().IsLoopback() {
		return "", errors.New("--lan cannot work with a loopback address; leave out --listen, or give it only a port")
	}
	if bound.Addr().IsUnspecified() {
		if host = lanAddress(); host == "" && o.LAN && o.PublicURL == "" {
			return "", errors.New("this machine has no network address; connect it to the phone's network, or leave out --lan")
		} else if host == "" {
			host = loopback
		}
	}
	return net.JoinHostPort(strings.ToLower(host), strconv.Itoa(int(bound.Port()))), nil
}

// lanAddress returns the IPv4 address that a neighbour most likely reaches,
// or "". Container bridges and tunnels come last.
func lanAddress() string {
	interfaces, _ := net.Interfaces() // none is an answer too
	best, bestScore := "", 0
	for _, nic := range interfaces {
		addresses, _ := nic.Addrs() // likewise
		for _, address := range addresses {
			network, ok := address.(*net.IPNet)
			if !ok || nic.Flags&net.FlagUp == 0 || network.IP.To4() == nil || !network.IP.IsGlobalUnicast() {
				continue
			}
			score := 1
			if strings.HasPrefix(nic.Name, "e") || strings.HasPrefix(nic.Name, "w") { // eth0, en0, wlan0
				score += 2
			}
			if network.IP.IsPrivate() {
				score++
			}
			if score > bestScore {
				best, bestScore = network.IP.String(), score
			}
		}
	}
	return best
}

// names returns the host names, besides addresses, that lead to this machine.
func (o Options) names(certificateNames []string) []string {
	host, _ := o.address()
	names := append([]string{host}, certificateNames...)
	if own, err := os.Hostname(); err == nil && host != loopback {
		names = append(names, own, strings.TrimSuffix(own, ".local")+".local")
	}
	return names
}
