// Package proxy is a sandbox's only way to other hosts. It runs in the Runtime,
// and listens on the sandbox's loopback: for CONNECT and plain HTTP at [Port],
// and at the port of each local service that is forwarded.
//
// It decides by host and port alone, and never reads what a tunnel carries.
package proxy

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log"
	"net"
	"net/http"
	"net/http/httputil"
	"net/netip"
	"net/url"
	"sync"
)

// maxConnections is how many each listener serves at once. Others wait.
const maxConnections = 256

// Config says what a Server lets through, and how it reaches into its sandbox.
type Config struct {
	Allowed, Refused []Host
	Gate             *Gate    // decides on all others
	Upstream         []string // the operator's own proxy variables, as NAME=value

	Listen     func(netip.AddrPort) (net.Listener, error)
	DialInside func(netip.AddrPort) (net.Conn, error)
	Lookup     func(ctx context.Context, network, name string) ([]netip.Addr, error) // nil for the system's
}

// Server serves one sandbox.
type Server struct {
	Config
	upstream func(*url.URL) (*url.URL, error)
	ctx      context.Context // ends with Close, and every connection with it
	stop     context.CancelFunc
	running  sync.WaitGroup
}

// NewServer returns a Server that its owner must Start and Close.
func NewServer(c Config) *Server {
	if c.Lookup == nil {
		c.Lookup = net.DefaultResolver.LookupNetIP
	}
	s := &Server{Config: c, upstream: upstreamIn(c.Upstream)}
	s.ctx, s.stop = context.WithCancel(context.Background())
	return s
}

// Start opens the listeners.
func (s *Server) Start() error {
	l, err := s.listen(loopbacks()[0], Port)
	if err != nil {
		return err
	}
	server := &http.Server{
		Handler: http.HandlerFunc(s.serve), MaxHeaderBytes: 64 << 10, ErrorLog: quiet(),
		BaseContext: func(net.Listener) context.Context { return s.ctx },
		ConnState: func(_ net.Conn, state http.ConnState) {
			switch state {
			case http.StateNew:
				s.running.Add(1)
			case http.StateClosed, http.StateHijacked:
				s.running.Done()
			}
		},
	}
	context.AfterFunc(s.ctx, func() { _ = server.Close() })
	s.running.Go(func() { _ = server.Serve(l) })

	forwarded := map[int]bool{Port: true}
	for _, h := range s.Allowed {
		if h.Name != localhost || forwarded[h.Port] {
			continue
		}
		forwarded[h.Port] = true
		for _, address := range loopbacks() {
			if l, err := s.listen(address, h.Port); err == nil {
				s.running.Go(func() { s.forward(l, h) })
			} else if address.Is4() { // a kernel may have no IPv6
				return err
			}
		}
	}
	return nil
}

// Close ends every connection and question, and returns once they are gone.
func (s *Server) Close() {
	s.stop()
	s.running.Wait()
}

func quiet() *log.Logger { return log.New(io.Discard, "", 0) }

func (s *Server) listen(address netip.Addr, port int) (net.Listener, error) {
	l, err := s.Listen(netip.AddrPortFrom(address, uint16(port)))
	if err != nil {
		return nil, err
	}
	l = &limited{Listener: l, places: make(chan struct{}, maxConnections), done: s.ctx.Done()}
	context.AfterFunc(s.ctx, func() { _ = l.Close() })
	return l, nil
}

func (s *Server) forward(l net.Listener, to Host) {
	for {
		client, err := l.Accept()
		if err != nil {
			return
		}
		s.running.Go(func() {
			defer client.Close()
			if service, err := s.dial(route{host: to, addresses: loopbacks()}); err == nil {
				s.join(client, client, service)
			}
		})
	}
}

func (s *Server) serve(w http.ResponseWriter, request *http.Request) {
	s.running.Add(1) // for a connection that is taken over
	defer s.running.Done()
	h, ok := target(request.URL)
	isTunnel := request.Method == http.MethodConnect
	if !ok || !isTunnel && request.URL.Scheme != "http" {
		http.Error(w, "This is the sandbox's proxy. It takes CONNECT HOST:PORT, and requests for http:// URLs.", http.StatusBadRequest)
		return
	}
	scheme := "http"
	if isTunnel && h.Port != 80 {
		scheme = "https"
	}
	r, err := s.route(h, scheme)
	switch {
	case err != nil:
		fail(w, h, err)
	case isTunnel:
		s.connect(w, r)
	default:
		s.relay(w, request, r)
	}
}

func (s *Server) connect(w http.ResponseWriter, r route) {
	far, err := s.dial(r)
	if err != nil {
		fail(w, r.host, err)
		return
	}
	defer far.Close()
	client, buffered, err := http.NewResponseController(w).Hijack()
	if err != nil {
		return
	}
	defer client.Close()
	_, _ = io.WriteString(client, "HTTP/1.1 200 OK\r\n\r\n") // if the client is gone, join ends at once
	s.join(client, io.MultiReader(io.LimitReader(buffered, int64(buffered.Reader.Buffered())), client), far)
}

func (s *Server) relay(w http.ResponseWriter, request *http.Request, r route) {
	transport := &http.Transport{DisableKeepAlives: true, DisableCompression: true}
	if r.upstream != nil {
		transport.Proxy = http.ProxyURL(r.upstream)
	} else {
		transport.DialContext = func(context.Context, string, string) (net.Conn, error) { return s.dial(r) }
	}
	(&httputil.ReverseProxy{
		Rewrite:   func(p *httputil.ProxyRequest) { p.Out.URL.RawQuery = p.In.URL.RawQuery },
		Transport: transport, FlushInterval: -1, ErrorLog: quiet(),
		ErrorHandler: func(w http.ResponseWriter, _ *http.Request, err error) { fail(w, r.host, err) },
	}).ServeHTTP(w, request)
}

// fail answers by hand, since net/http writes only the standard status lines.
func fail(w http.ResponseWriter, h Host, err error) {
	status, body := "502 Bad Gateway", fmt.Sprintf("The sandbox allows %s, but it could not be reached: %v", h, err)
	if refusal, ok := errors.AsType[Refusal](err); ok {
		status, body = "403 "+refusal.Error(), refusal.Error()
	}
	if client, _, err := http.NewResponseController(w).Hijack(); err == nil {
		defer client.Close()
		_, _ = fmt.Fprintf(client, "HTTP/1.1 %s\r\nContent-Type: text/plain\r\nContent-Length: %d\r\nConnection: close\r\n\r\n%s\n", status, len(body)+1, body)
	}
}

// join copies both ways until both have ended, and closes far.
func (s *Server) join(client net.Conn, fromClient io.Reader, far net.Conn) {
	hangUp := func() { _, _ = client.Close(), far.Close() }
	defer hangUp()
	defer context.AfterFunc(s.ctx, hangUp)()
	pass := func(to net.Conn, from io.Reader) {
		_, err := io.Copy(to, from)
		if half, ok := to.(halfCloser); err != nil || !ok || half.CloseWrite() != nil {
			hangUp()
		}
	}
	var both sync.WaitGroup
	both.Go(func() { pass(far, fromClient) })
	pass(client, far)
	both.Wait()
}

type halfCloser interface{ CloseWrite() error }

// limited is netutil.LimitListener with connections that can be half closed.
type limited struct {
	net.Listener
	places chan struct{}
	done   <-chan struct{}
}

func (l *limited) Accept() (net.Conn, error) {
	select {
	case l.places <- struct{}{}:
	case <-l.done:
		return nil, net.ErrClosed
	}
	conn, err := l.Listener.Accept()
	if err != nil {
		<-l.places
		return nil, err
	}
	return placed{conn.(*net.TCPConn), sync.OnceFunc(func() { <-l.places })}, nil
}

type placed struct {
	*net.TCPConn
	leave func()
}

func (c placed) Close() error {
	c.leave()
	return c.TCPConn.Close()
}
