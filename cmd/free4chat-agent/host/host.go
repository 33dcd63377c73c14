// Package host puts a Room server on the network, for the commands that
// serve one: the listeners, TLS, the pages and the operator's notifications.
package host

import (
	"cmp"
	"context"
	"crypto/rand"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"log"
	"net"
	"net/http"
	"strconv"
	"strings"
	"sync"
	"time"

	"free4chat-agent/internal/plain"
	"free4chat-agent/room"
	"free4chat-agent/room/server"
	"free4chat-agent/room/server/push"
	"free4chat-agent/room/sfu"
	"free4chat-agent/room/web"
	"free4chat-agent/room/web/sandbox"
)

// shutdownGrace is how long Close lets requests finish.
const shutdownGrace = time.Second

// Host is a running Room server.
type Host struct {
	URL       string // the origin of links
	LocalURL  string // the origin for Agents on this machine: plain HTTP on loopback
	Port      int
	PortTaken bool // that of the data file was, so Port is another

	rooms    *server.Server
	sfu      *sfu.SFU // nil without media
	data     *data    // nil if Rooms are only in memory
	http     *http.Server
	detour   detour
	notifier *notifier
	push     *push.Sender
	failed   chan error
	serving  sync.WaitGroup
}

// Start listens and serves. Warnings go to stderr.
func Start(o Options, stderr io.Writer) (_ *Host, err error) {
	public, badURL := o.publicOrigin()
	secure, badTLS := o.tlsConfig()
	createKey, badKey := o.CreateKey()
	notify, badCommand := parseCommand(o.NotifyCommand)
	media, badMedia := o.Media.parse()
	apps, badApps := sandbox.Catalog(o.AppsDir)
	services, badService := o.pushServices()
	if err := cmp.Or(badService, badApps, badURL, badTLS, badKey, badCommand, badMedia); err != nil {
		return nil, err
	}
	h := &Host{failed: make(chan error, 1)}
	var listeners []net.Listener
	defer func() {
		if err != nil {
			for _, listener := range listeners {
				listener.Close()
			}
			h.release()
		}
	}()
	if o.Data != "" {
		if h.data, err = openData(o.Data, h.fail); err != nil {
			return nil, err
		}
		o.lastPort = h.data.site.Port
	}
	if listeners, err = h.listen(o, secure); err != nil {
		return nil, err
	}
	if secure != nil && public == "" {
		warnOfOtherName(secure.Certificates[0].Leaf, h.URL, stderr)
	}
	h.URL = cmp.Or(public, h.URL)
	exposed := !listeners[0].Addr().(*net.TCPAddr).IP.IsLoopback()
	if (exposed && secure == nil) || (strings.HasPrefix(public, "http:") && !server.IsLoopback(public)) {
		fmt.Fprintln(stderr, "Warning: this is plain HTTP beyond this machine, so anyone on the network path can read the Room, take its keys and approve actions. Use --tls-cert, or an HTTPS tunnel with --public-url.")
	}

	if o.Private && createKey == "" && (exposed || public != "") {
		createKey = rand.Text() // which nobody is told
	}

	config := server.Config{Strict: o.Strict, NoRateLimits: o.NoRateLimits, PublicURL: public, CreateKey: createKey, Apps: apps}
	var certified []string
	if secure != nil {
		certified = secure.Certificates[0].Leaf.DNSNames
	}
	config.Hosts = o.names(certified)
	if exposed {
		config.LinkOrigin = h.URL
	}
	if notify != nil {
		h.notifier = startNotifier(notify, h.URL, stderr)
		config.Notify = h.notifier.post
	}
	h.push = push.Start(services, func(err error) { fmt.Fprintf(stderr, "Warning: %s\n", plain.Line(err.Error())) })
	config.Push = h.push
	h.sfu = media.listen(listeners[0].Addr().(*net.TCPAddr).AddrPort(), public, stderr)
	config.SFU, config.ICEServers = h.sfu, media.iceServers
	h.rooms = server.New(config)
	if h.data != nil {
		if err := h.data.serve(h.rooms, h.URL, h.Port); err != nil {
			return nil, err
		}
	}
	h.rooms.Mount(web.New(h.rooms))
	h.detour.next = h.rooms
	h.http = &http.Server{
		Handler: &h.detour, ReadHeaderTimeout: 10 * time.Second, IdleTimeout: 2 * time.Minute, MaxHeaderBytes: 64 << 10,
		ErrorLog: log.New(quiet{stderr}, "", 0),
	}
	for _, listener := range listeners {
		h.serving.Go(func() { h.serve(listener) })
	}
	return h, nil
}

// listen opens the public listener, and a second one if an Agent on this
// machine could not use the first as plain HTTP on loopback.
func (h *Host) listen(o Options, secure *tls.Config) ([]net.Listener, error) {
	public, err := o.listen()
	if err != nil {
		return nil, err
	}
	bound := public.Addr().(*net.TCPAddr).AddrPort()
	h.Port = int(bound.Port())
	h.PortTaken = o.wantsLastPort() && h.Port != o.lastPort
	address, err := o.reachable(bound)
	if err != nil {
		public.Close()
		return nil, err
	}
	h.URL = origin("http", address)
	if secure != nil {
		h.URL, public = origin("https", address), tls.NewListener(public, secure)
	}
	switch {
	case secure == nil && bound.Addr().IsUnspecified():
		h.LocalURL = origin("http", net.JoinHostPort(loopback, strconv.Itoa(h.Port)))
	case secure == nil && bound.Addr().IsLoopback():
		h.LocalURL = h.URL
	case !o.NoLocalAgent:
		local, err := net.Listen("tcp", net.JoinHostPort(loopback, "0"))
		if err != nil {
			public.Close()
			return nil, fmt.Errorf("listen for this machine's Agent: %w", err)
		}
		h.LocalURL = origin("http", local.Addr().String())
		return []net.Listener{public, local}, nil
	}
	return []net.Listener{public}, nil
}

func (h *Host) serve(listener net.Listener) {
	if err := h.http.Serve(listener); !errors.Is(err, http.ErrServerClosed) {
		h.fail(err)
	}
}

func (h *Host) fail(err error) {
	select {
	case h.failed <- fmt.Errorf("the Room server stopped: %w", err):
	default:
	}
}

// quiet keeps what strangers can cause at will out of the operator's terminal.
type quiet struct{ io.Writer }

func (q quiet) Write(line []byte) (int, error) {
	if strings.HasPrefix(string(line), "http: TLS handshake error") {
		return len(line), nil
	}
	return q.Writer.Write(line)
}

// CreateRoom makes an owned Room.
func (h *Host) CreateRoom() (room.Keys, error) { return h.rooms.CreateRoom(h.URL) }

// Invite returns an invite to a Room that CreateRoom or OpenRoom gave.
func (h *Host) Invite(keys room.Keys, terms room.Terms) (room.InviteLink, error) {
	return h.rooms.Invite(h.URL, keys, terms)
}

// Work returns a Room's Tasks, oldest first, and what an Agent is doing in Room chat.
func (h *Host) Work(roomID, agentID string) ([]room.Task, room.Activity, error) {
	return h.rooms.Work(roomID, agentID)
}

// NeedsCreateKey reports whether creating a Room takes a key.
func (h *Host) NeedsCreateKey() bool { return h.rooms.NeedsCreateKey() }

// Failed gives the error that made the server stop by itself.
func (h *Host) Failed() <-chan error { return h.failed }

// Close ends every Room that is not in a data file, and returns once nothing of
// the server is left. It is safe to call twice.
func (h *Host) Close() {
	h.rooms.Close()
	ctx, cancel := context.WithTimeout(context.Background(), shutdownGrace)
	defer cancel()
	if h.http.Shutdown(ctx) != nil {
		h.http.Close()
	}
	h.serving.Wait()
	h.release()
}

// release ends what the Rooms depend on, as far as it was started.
func (h *Host) release() {
	if h.rooms != nil {
		h.rooms.Close()
	}
	if h.push != nil {
		h.push.Close()
	}
	if h.sfu != nil {
		h.sfu.Close()
	}
	if h.data != nil {
		h.data.close()
	}
	if h.notifier != nil {
		h.notifier.close()
	}
}
