package scout

import (
	"errors"
	"fmt"
	"net/netip"
	"net/url"
	"slices"
	"strings"

	"free4chat-agent/internal/sandbox/proxy"
)

const maxRedirects = 4

// ErrRefused marks a target that is not on the public web.
var ErrRefused = errors.New("refused")

func refused(format string, args ...any) error {
	return fmt.Errorf("%w: %s", ErrRefused, fmt.Sprintf(format, args...))
}

// checkAddress refuses any address that is not on the public internet.
func checkAddress(ip netip.Addr) error {
	if !proxy.IsPublic(ip) {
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
