package proxy

import (
	"cmp"
	"fmt"
	"net"
	"net/netip"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"sync"
)

const localhost = "localhost"

// Host is a pattern of hosts, or one host with its port.
type Host struct {
	// Name is in lower case: a name, "*." and a name for all below that, or an
	// address. Every name of the loopback is "localhost".
	Name string
	Port int `json:",omitempty"` // 0 stands for 80 and 443
	// Private lets Name resolve to a private address.
	Private bool `json:",omitempty"`
}

// ParseHost reads HOST[:PORT], as --allow-host takes it.
func ParseHost(text string) (Host, error) {
	name, port, err := net.SplitHostPort(strings.TrimSpace(text))
	if err != nil {
		name = strings.Trim(text, "[] \t\r\n")
	}
	h := Host{Name: canonical(name)}
	number, portErr := strconv.ParseUint(port, 10, 16)
	switch h.Port = int(number); {
	case strings.Contains(text, "/") || !h.isAddress() && !isName(strings.TrimPrefix(h.Name, "*.")):
		return h, fmt.Errorf("%.80q is not a host; give one such as pypi.org, *.example.com or localhost:5432, with no scheme or path", text)
	case err == nil && (portErr != nil || number == 0):
		return h, fmt.Errorf("%.80q has no valid port; give one from 1 to 65535, or none for 80 and 443", text)
	case h.Name == localhost && h.Port == 0:
		return h, fmt.Errorf("%.80q needs the port of the local service, as in localhost:5432", text)
	}
	return h, nil
}

// Hosts returns the patterns in a list of the program's own, with spaces between.
func Hosts(list string) (hosts []Host) {
	for name := range strings.FieldsSeq(list) {
		hosts = append(hosts, Host{Name: name})
	}
	return hosts
}

// Endpoints returns the hosts of those addresses that are HTTP or WebSocket
// URLs. The operator chose them, so they may be private.
func Endpoints(addresses ...string) (hosts []Host) {
	for _, address := range addresses {
		if u, err := url.Parse(strings.TrimSpace(address)); err == nil {
			if h, ok := target(u); ok {
				h.Private = true
				hosts = append(hosts, h)
			}
		}
	}
	return hosts
}

// target returns the one host and port that u names.
func target(u *url.URL) (Host, bool) {
	port := cmp.Or(u.Port(), map[string]string{"http": "80", "ws": "80", "https": "443", "wss": "443"}[u.Scheme])
	h, err := ParseHost(net.JoinHostPort(u.Hostname(), port))
	return h, err == nil && !strings.Contains(h.Name, "*")
}

func canonical(name string) string {
	name = strings.TrimSuffix(strings.ToLower(name), ".")
	address, err := netip.ParseAddr(name)
	switch address = address.Unmap(); {
	case err != nil:
		return name
	case address.IsUnspecified() || address == netip.IPv6Loopback() || address.String() == "127.0.0.1":
		return localhost
	}
	return address.WithZone("").String()
}

// isName keeps all but plain host names from cards and resolvers. A last label
// that starts with a digit is some other spelling of an address.
func isName(name string) bool {
	labels := strings.Split(name, ".")
	return len(name) <= 253 && !slices.Contains(labels, "") && labels[len(labels)-1][0] > '9' &&
		strings.Trim(name, "abcdefghijklmnopqrstuvwxyz0123456789-_.") == ""
}

func (h Host) isAddress() bool {
	_, err := netip.ParseAddr(h.Name)
	return err == nil
}

func (h Host) address() string { return net.JoinHostPort(h.Name, strconv.Itoa(h.Port)) }

// String gives h as ParseHost takes it.
func (h Host) String() string {
	if h.Port == 0 {
		return h.Name
	}
	return h.address()
}

// widened returns the pattern that a person would write for one host.
func (h Host) widened() Host {
	if (h.Port == 80 || h.Port == 443) && h.Name != localhost {
		h.Port = 0
	}
	return h
}

func (h Host) covers(one Host) bool {
	suffix, wild := strings.CutPrefix(h.Name, "*")
	return (h.Name == one.Name || wild && strings.HasSuffix(one.Name, suffix)) && (h.Port == one.Port || h.Port == one.widened().Port)
}

func covered(patterns []Host, one Host) bool {
	return slices.ContainsFunc(patterns, func(h Host) bool { return h.covers(one) })
}

// special holds the ranges that netip counts as global, though the public web
// is not there. Some embed an IPv4 address, which could be a private one.
var special = sync.OnceValue(func() []netip.Prefix {
	var prefixes []netip.Prefix
	for _, cidr := range []string{
		"0.0.0.0/8", "100.64.0.0/10", "192.0.0.0/24", "192.0.2.0/24", "192.88.99.0/24", "198.18.0.0/15",
		"198.51.100.0/24", "203.0.113.0/24", "240.0.0.0/4",
		"168.63.129.16/32", // Azure's host agent
		"2001::/23", "2001:db8::/32", "2002::/16", "3fff::/20",
	} {
		prefixes = append(prefixes, netip.MustParsePrefix(cidr))
	}
	return prefixes
})

// IsPublic reports whether an address is on the public internet.
func IsPublic(ip netip.Addr) bool {
	ip = ip.Unmap().WithZone("")
	unassigned := ip.Is6() && ip.As16()[0]>>5 != 1 // outside 2000::/3
	return ip.IsGlobalUnicast() && !ip.IsPrivate() && !unassigned &&
		!slices.ContainsFunc(special(), func(p netip.Prefix) bool { return p.Contains(ip) })
}
