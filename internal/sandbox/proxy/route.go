package proxy

import (
	"bufio"
	"cmp"
	"context"
	"crypto/tls"
	"encoding/base64"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/netip"
	"net/url"
	"slices"
	"time"

	"golang.org/x/net/http/httpproxy"
	socks "golang.org/x/net/proxy"

	"free4chat-agent/internal/env"
)

const dialTimeout = 30 * time.Second

// Refusal is the sandbox's no to a host. Programs show little of a proxy's
// answer, so its text is the status line too.
type Refusal struct {
	Host    Host
	Private netip.Addr // the address that it has, if that is why
}

// RefusalMark starts the text of every Refusal.
const RefusalMark = "The sandbox refused"

func (r Refusal) Error() string {
	if r.Private.IsValid() {
		return fmt.Sprintf("%s %s, which has a private address. The operator can allow that with --allow-host %s",
			RefusalMark, r.Host.widened(), Host{Name: canonical(r.Private.String()), Port: r.Host.Port})
	}
	return fmt.Sprintf("%s %s. The operator can allow it with --allow-host %[2]s", RefusalMark, r.Host.widened())
}

// route is the way to a host that may be reached.
type route struct {
	host      Host
	addresses []netip.Addr // vetted; these are dialled, and the name is not looked up again
	upstream  *url.URL     // or else the operator's proxy is
	inside    bool         // or it is a server of the sandbox's own
}

func loopbacks() []netip.Addr { return []netip.Addr{netip.MustParseAddr(IP), netip.IPv6Loopback()} }

// route decides on a host. A lookup would itself carry data out, so none is made
// before the host is allowed.
func (s *Server) route(h Host, scheme string) (route, error) {
	allowed := covered(s.Allowed, h)
	if h.Name == localhost {
		return route{host: h, addresses: loopbacks(), inside: !allowed}, nil
	}
	literal, err := netip.ParseAddr(h.Name)
	isPrivate := err == nil && !IsPublic(literal)
	if !allowed && (isPrivate || covered(s.Refused, h) || !s.Gate.admits(s.ctx, h)) {
		return route{}, Refusal{Host: h}
	}
	r := route{host: h, addresses: []netip.Addr{literal}}
	if r.upstream, err = s.upstream(&url.URL{Scheme: scheme, Host: h.address()}); err != nil {
		return r, errors.New("the operator's proxy variable is not a URL")
	}
	if !literal.IsValid() {
		ctx, cancel := context.WithTimeout(s.ctx, dialTimeout)
		defer cancel()
		// Behind a proxy, only that may be able to look names up.
		if r.addresses, err = s.Lookup(ctx, "ip", h.Name); err != nil && r.upstream == nil {
			return r, err
		}
	}
	if slices.ContainsFunc(s.Allowed, func(a Host) bool { return a.Private && a.covers(h) }) {
		return r, nil
	}
	found := slices.Clone(r.addresses)
	r.addresses = slices.DeleteFunc(r.addresses, func(a netip.Addr) bool {
		return !IsPublic(a) && !covered(s.Allowed, Host{Name: canonical(a.String()), Port: h.Port})
	})
	if len(r.addresses) == 0 && len(found) > 0 {
		return r, Refusal{h, found[0]}
	}
	return r, nil
}

func upstreamIn(environ []string) func(*url.URL) (*url.URL, error) {
	get := func(upper, lower string) string { return cmp.Or(env.Get(environ, upper), env.Get(environ, lower)) }
	all := get("ALL_PROXY", "all_proxy")
	return (&httpproxy.Config{
		HTTPProxy: cmp.Or(get("HTTP_PROXY", "http_proxy"), all), HTTPSProxy: cmp.Or(get("HTTPS_PROXY", "https_proxy"), all),
		NoProxy: get("NO_PROXY", "no_proxy"),
	}).ProxyFunc()
}

// dial opens a stream to the route's host.
func (s *Server) dial(r route) (conn net.Conn, err error) {
	ctx, cancel := context.WithTimeout(s.ctx, dialTimeout)
	defer cancel()
	if r.upstream != nil {
		return tunnel(ctx, r.upstream, r.host.address())
	}
	err = errors.New("it has no address")
	for i, address := range r.addresses {
		to := netip.AddrPortFrom(address.Unmap(), uint16(r.host.Port))
		if r.inside {
			conn, err = s.DialInside(to)
		} else {
			conn, err = (&net.Dialer{Timeout: dialTimeout / time.Duration(len(r.addresses)-i+1)}).DialContext(ctx, "tcp", to.String())
		}
		if err == nil {
			return conn, nil
		}
	}
	if r.inside {
		return nil, Refusal{Host: r.host}
	}
	return nil, err
}

// tunnel opens a stream to address through the operator's proxy.
func tunnel(ctx context.Context, via *url.URL, address string) (net.Conn, error) {
	var dialer socks.ContextDialer = new(net.Dialer)
	switch via.Scheme {
	case "socks5", "socks5h":
		d, err := socks.FromURL(via, socks.Direct)
		if err != nil {
			return nil, err
		}
		return d.(socks.ContextDialer).DialContext(ctx, "tcp", address)
	case "https":
		dialer = new(tls.Dialer)
	}
	conn, err := dialer.DialContext(ctx, "tcp", net.JoinHostPort(via.Hostname(), cmp.Or(via.Port(), via.Scheme)))
	if err != nil {
		return nil, err
	}
	defer context.AfterFunc(ctx, func() { _ = conn.Close() })()
	request := &http.Request{Method: http.MethodConnect, URL: &url.URL{Opaque: address}, Host: address, Header: http.Header{}}
	if via.User != nil {
		password, _ := via.User.Password()
		request.Header.Set("Proxy-Authorization", "Basic "+base64.StdEncoding.EncodeToString([]byte(via.User.Username()+":"+password)))
	}
	_ = request.Write(conn)                                                    // the read fails too
	response, err := http.ReadResponse(bufio.NewReader(byByte{conn}), request) //nolint:bodyclose // its body is the stream
	if err == nil && response.StatusCode != http.StatusOK {
		err = fmt.Errorf("the operator's proxy answered %d", response.StatusCode)
	}
	if err != nil {
		_ = conn.Close()
		return nil, err
	}
	return conn, nil
}

// byByte keeps a buffer from reading past the end of a header.
type byByte struct{ io.Reader }

func (r byByte) Read(p []byte) (int, error) { return r.Reader.Read(p[:1]) }
