package server

import (
	"errors"
	"maps"
	"net"
	"net/http"
	"net/netip"
	"net/url"
	"slices"
	"strings"
	"sync"
	"time"

	"free4chat-agent/room"
)

// knownHost keeps a web page from reaching the server through a name that the
// page's author controls (DNS rebinding). An IP address cannot be rebound.
func (s *Server) knownHost(hostPort string) bool {
	host := strings.ToLower((&url.URL{Host: hostPort}).Hostname())
	if _, err := netip.ParseAddr(host); err == nil || host == "localhost" {
		return true
	}
	if public, err := url.Parse(s.config.PublicURL); err == nil && host != "" && strings.EqualFold(public.Hostname(), host) {
		return true
	}
	return slices.ContainsFunc(s.config.Hosts, func(known string) bool { return strings.EqualFold(known, host) })
}

// Origin returns the scheme and host that links should start with.
func (s *Server) Origin(r *http.Request) string {
	if s.config.PublicURL != "" {
		return s.config.PublicURL
	}
	if s.config.LinkOrigin != "" && IsLoopback(directOrigin(r)) {
		return s.config.LinkOrigin
	}
	return directOrigin(r)
}

// IsLoopback reports whether an origin is good only on this machine.
func IsLoopback(origin string) bool {
	u, err := url.Parse(origin)
	return err == nil && (u.Hostname() == "localhost" || net.ParseIP(u.Hostname()).IsLoopback())
}

func directOrigin(r *http.Request) string {
	if r.TLS != nil {
		return "https://" + r.Host
	}
	return "http://" + r.Host
}

// SameOrigin reports whether r names one of the server's own origins.
func (s *Server) SameOrigin(r *http.Request) bool {
	origin := r.Header.Get("Origin")
	return origin != "" && (strings.EqualFold(origin, s.config.PublicURL) || strings.EqualFold(origin, directOrigin(r)))
}

var errOrigin = room.Refuse("forbidden_origin", "This request does not come from the server's own address. Behind a proxy, start the server with --public-url.")

// checkOrigin refuses a request from another origin, and if required one that
// names none.
func (s *Server) checkOrigin(r *http.Request, required bool) error {
	if s.SameOrigin(r) || (!required && r.Header.Get("Origin") == "") {
		return nil
	}
	return errOrigin
}

// client returns what rate limits count r under: its address, or for IPv6 its
// network. With a PublicURL, a peer on this machine or a private network is
// taken to be the proxy, and the last address that it forwarded is believed.
func (s *Server) client(r *http.Request) string {
	peer, err := netip.ParseAddrPort(r.RemoteAddr)
	if err != nil {
		return r.RemoteAddr
	}
	addr := peer.Addr().Unmap()
	if hops := r.Header.Values("X-Forwarded-For"); len(hops) > 0 && s.config.PublicURL != "" && (addr.IsLoopback() || addr.IsPrivate()) {
		last := hops[len(hops)-1]
		if forwarded, err := netip.ParseAddr(strings.TrimSpace(last[strings.LastIndex(last, ",")+1:])); err == nil {
			addr = forwarded.Unmap()
		}
	}
	if addr.Is6() {
		return netip.PrefixFrom(addr.WithZone(""), 64).Masked().String()
	}
	return addr.String()
}

// budget is a number of calls in a period.
type budget struct {
	name   string
	calls  int
	period time.Duration
}

var (
	// Our own, by address.
	entries = budget{"entries", 600, time.Minute}
	guesses = budget{"guesses", 30, time.Minute}
	// By participant.
	agentCalls = budget{"agent", 5000, 10 * time.Second}
	frames     = budget{"frames", 300, 10 * time.Second}
	// The hosted service's, by address.
	hostedJoins = budget{"joins", 10, time.Minute}
	hostedInfo  = budget{"info", 60, time.Minute}
	hostedCalls = budget{"calls", 240, time.Minute}
)

// limiter counts calls in fixed windows.
type limiter struct {
	mu      sync.Mutex // guards the fields below
	windows map[[2]string]*window
	swept   time.Time
}

type window struct {
	ends  time.Time
	calls int
}

// maxWindows bounds the limiter's memory. Beyond it, newcomers are refused
// until the next sweep.
const maxWindows = 100_000

// spend counts n calls by who, and reports whether the budget had any left.
func (l *limiter) spend(b budget, who string, n int, now time.Time) bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	if now.Sub(l.swept) >= time.Minute {
		l.swept = now
		maps.DeleteFunc(l.windows, func(_ [2]string, w *window) bool { return !now.Before(w.ends) })
	}
	key := [2]string{b.name, who}
	w := l.windows[key]
	if w == nil || !now.Before(w.ends) {
		if w == nil && len(l.windows) >= maxWindows {
			return false
		}
		if l.windows == nil {
			l.windows = map[[2]string]*window{}
		}
		w = &window{ends: now.Add(b.period)}
		l.windows[key] = w
	}
	w.calls += n
	return w.calls-n < b.calls
}

var errRate = room.CodeRateLimited.Because("Too many requests. Wait a minute, then try again.")

func (s *Server) allow(b budget, who string) bool {
	return s.config.NoRateLimits || s.limiter.spend(b, who, 1, s.config.Now())
}

// admit runs something that needs no token, within the client's budget. Wrong
// keys use up a much smaller one.
func (s *Server) admit(r *http.Request, b budget, enter func() error) error {
	if s.config.NoRateLimits {
		return enter()
	}
	client := s.client(r)
	if !s.limiter.spend(guesses, client, 0, s.config.Now()) || !s.allow(b, client) {
		return errRate
	}
	err := enter()
	if errors.Is(err, room.CodeInvalidKey) {
		s.allow(guesses, client)
	}
	return err
}
