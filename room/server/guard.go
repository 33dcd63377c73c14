package server

import (
	"crypto/sha256"
	"crypto/subtle"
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

// guard decides which requests reach a Room at all, and how often.
type guard struct {
	config  Config
	limiter limiter
}

// knownHost keeps a web page from reaching the server through a name that the
// page's author controls (DNS rebinding). An IP address cannot be rebound.
func (g *guard) knownHost(hostPort string) bool {
	host := strings.ToLower((&url.URL{Host: hostPort}).Hostname())
	if _, err := netip.ParseAddr(host); err == nil || host == "localhost" {
		return true
	}
	if public, err := url.Parse(g.config.PublicURL); err == nil && host != "" && strings.EqualFold(public.Hostname(), host) {
		return true
	}
	return slices.ContainsFunc(g.config.Hosts, func(known string) bool { return strings.EqualFold(known, host) })
}

// Origin returns the scheme and host that links should start with.
func (g *guard) Origin(r *http.Request) string {
	if g.config.PublicURL != "" {
		return g.config.PublicURL
	}
	if g.config.LinkOrigin != "" && IsLoopback(directOrigin(r)) {
		return g.config.LinkOrigin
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
func (g *guard) SameOrigin(r *http.Request) bool {
	origin := r.Header.Get("Origin")
	return origin != "" && (strings.EqualFold(origin, g.config.PublicURL) || strings.EqualFold(origin, directOrigin(r)))
}

var errOrigin = room.Refuse("forbidden_origin", "This request does not come from the server's own address. Behind a proxy, start the server with --public-url.")

// checkOrigin refuses a request from another origin, and if required one that
// names none.
func (g *guard) checkOrigin(r *http.Request, required bool) error {
	if g.SameOrigin(r) || (!required && r.Header.Get("Origin") == "") {
		return nil
	}
	return errOrigin
}

// client returns what rate limits count r under: its address, or for IPv6 its
// network. With a PublicURL, a peer on this machine or a private network is
// taken to be the proxy, and the last address that it forwarded is believed.
func (g *guard) client(r *http.Request) string {
	peer, err := netip.ParseAddrPort(r.RemoteAddr)
	if err != nil {
		return r.RemoteAddr
	}
	addr := peer.Addr().Unmap()
	if hops := r.Header.Values("X-Forwarded-For"); len(hops) > 0 && g.config.PublicURL != "" && (addr.IsLoopback() || addr.IsPrivate()) {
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
	pushes     = budget{"pushes", 30, time.Minute}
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

func (g *guard) allow(b budget, who string) bool {
	return g.config.NoRateLimits || g.limiter.spend(b, who, 1, g.config.Now())
}

// admit runs something that needs no token, within the client's budget. Wrong
// keys use up a much smaller one.
func (g *guard) admit(r *http.Request, b budget, enter func() error) error {
	if g.config.NoRateLimits {
		return enter()
	}
	client := g.client(r)
	if !g.limiter.spend(guesses, client, 0, g.config.Now()) || !g.allow(b, client) {
		return errRate
	}
	err := enter()
	if errors.Is(err, room.CodeInvalidKey) {
		g.allow(guesses, client)
	}
	return err
}

// NeedsCreateKey reports whether creating a Room takes a key.
func (g *guard) NeedsCreateKey() bool { return g.config.CreateKey != "" }

func (g *guard) mayCreate(key string) error {
	given, want := sha256.Sum256([]byte(strings.TrimSpace(key))), sha256.Sum256([]byte(g.config.CreateKey))
	switch {
	case !g.NeedsCreateKey(), subtle.ConstantTimeCompare(given[:], want[:]) == 1:
		return nil
	case key == "":
		return room.CodeKeyRequired.Because("Creating a Room on this server takes its creation key. Ask whoever runs it.")
	}
	return room.CodeInvalidKey.Because("That is not this server's creation key. Ask whoever runs it.")
}

// credential returns the token of a request, from its Authorization header or
// else its cookie. A browser sends a cookie by itself, so that counts only on
// a request from our own pages.
func (g *guard) credential(r *http.Request) (token string, err error) {
	cookie, missing := r.Cookie(cookieName)
	if token := bearer(r); token != "" || missing != nil {
		return token, g.checkOrigin(r, false)
	}
	if site := r.Header.Get("Sec-Fetch-Site"); site != "" && site != "same-origin" && site != "none" {
		return "", errOrigin
	}
	return cookie.Value, g.checkOrigin(r, r.Method != http.MethodGet || r.Header.Get("Upgrade") != "")
}
