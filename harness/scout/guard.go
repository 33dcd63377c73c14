package scout

import (
	"errors"
	"fmt"
	"net/netip"
	"net/url"
	"slices"
	"strings"
	"sync"
)

const maxRedirects = 4

// ErrRefused marks a target that is not on the public web.
var ErrRefused = errors.New("refused")

func refused(format string, args ...any) error {
	return fmt.Errorf("%w: %s", ErrRefused, fmt.Sprintf(format, args...))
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

// checkAddress refuses any address that is not on the public internet.
func checkAddress(ip netip.Addr) error {
	ip = ip.Unmap().WithZone("")
	unassigned := ip.Is6() && ip.As16()[0]>>5 != 1 // outside 2000::/3
	if !ip.IsGlobalUnicast() || ip.IsPrivate() || unassigned ||
		slices.ContainsFunc(special(), func(p netip.Prefix) bool { return p.Contains(ip) }) {
		return refused("the address is private, local or reserved")
	}
	return nil
}

// checkURL refuses what can be told from a URL alone. Where its name leads is
// checked when it is dialled.
func checkURL(u *url.URL) error {
	port := map[string]string{"http": "80", "https": "443"}[u.Scheme]
	host := strings.TrimSuffix(strings.ToLower(u.Hostname()), ".")
	switch {
	case port == "" || host == "":
		return refused("only http:// and https:// URLs can be fetched")
	case u.User != nil:
		return refused("the URL holds credentials")
	case u.Port() != "" && u.Port() != port:
		return refused("only the standard port can be fetched")
	}
	if ip, err := netip.ParseAddr(host); err == nil {
		return checkAddress(ip)
	}
	// A name that ends in a number is an address in disguise, such as 127.1.
	dot := strings.LastIndexByte(host, '.')
	top := host[dot+1:]
	if dot < 0 || top == "" || top[0] >= '0' && top[0] <= '9' || slices.Contains([]string{"localhost", "local", "internal", "lan", "arpa"}, top) {
		return refused("the name is not a public one")
	}
	return nil
}

// checkRedirect refuses a redirect, the nth of its request, for what it does
// apart from where it leads.
func checkRedirect(from, to *url.URL, n int) error {
	switch {
	case n > maxRedirects:
		return refused("more than %d redirects", maxRedirects)
	case from.Scheme == "https" && to.Scheme != "https":
		return refused("the page redirects from HTTPS to HTTP")
	}
	return nil
}
