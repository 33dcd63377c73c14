// Package server is our Room server: the MCP endpoint, event stream and
// private routes for Agents, and the Human API for people and scripts.
//
// The rules live in package state. This package adds the clock, the sockets,
// and the limits that span Rooms. Each Room has its own lock, which is never
// held during I/O, and no goroutine of its own. With a store, nothing leaves a
// Room before it is on disk.
package server

import (
	"cmp"
	"context"
	"crypto/rand"
	"maps"
	"net/http"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"free4chat-agent/room"
	"free4chat-agent/room/server/push"
	"free4chat-agent/room/server/rules"
	"free4chat-agent/room/server/state"
	"free4chat-agent/room/server/store"
	"free4chat-agent/room/sfu"
)

// Alert says that something waits for a person.
type Alert = state.Alert

// Config sets up a Server. The zero value is usable.
type Config struct {
	// Strict turns off every extension and applies the hosted service's
	// limits, retention and error folding.
	Strict bool
	// PublicURL is the origin at which people reach the server, if that is not
	// the one in their requests, as behind a proxy.
	PublicURL string
	// LinkOrigin replaces a loopback origin in links, which are for others. It
	// is not needed with a PublicURL.
	LinkOrigin string
	// Hosts are more names that the server answers to. Loopback names, IP
	// addresses and the host of PublicURL always work.
	Hosts []string
	// CreateKey, if set, is needed to create a Room.
	CreateKey string
	// Notify is told of each Alert. It must not block.
	Notify func(Alert)
	// Push tells people on their own devices, and nil turns that off. Close it
	// after the Server.
	Push *push.Sender
	// Apps are the Room Apps that every Room offers.
	Apps []room.CatalogApp
	// SFU carries the Rooms' media, and nil turns that off. Close it after the
	// Server. ICEServers are passed on to whoever connects to it.
	SFU        *sfu.SFU
	ICEServers []room.ICEServer

	NoRateLimits bool
	MaxRooms     int              // default 2,000
	MaxSockets   int              // streams, pages, long polls and media sessions; default 10,000
	MaxBytes     int64            // the content of all Rooms; default 1 GiB
	Lease        time.Duration    // default room.Lease
	Now          func() time.Time // default time.Now
}

// Server is an http.Handler that serves any number of Rooms.
type Server struct {
	guard
	rules rules.Rules
	mux   *http.ServeMux
	bytes atomic.Int64
	store *store.Store // nil if Rooms are only in memory

	closing context.Context // done once Close has been called
	cancel  context.CancelFunc
	sockets context.Context // done closeGrace later
	cut     context.CancelFunc
	active  sync.WaitGroup // one for each socket

	mu   sync.RWMutex // guards the fields below; a hub may take it while locked, so never the reverse
	hubs map[string]*hub
	open int // sockets
}

// New returns a server with no Rooms.
func New(config Config) *Server {
	config.PublicURL = strings.TrimSuffix(config.PublicURL, "/")
	config.MaxRooms = cmp.Or(config.MaxRooms, 2000)
	config.MaxSockets = cmp.Or(config.MaxSockets, 10_000)
	config.MaxBytes = cmp.Or(config.MaxBytes, 1<<30)
	if config.Now == nil {
		config.Now = time.Now
	}
	s := &Server{guard: guard{config: config}, rules: rules.New(config.Strict), mux: http.NewServeMux(), hubs: map[string]*hub{}}
	s.rules.Apps = config.Apps
	s.rules.Lease = cmp.Or(config.Lease, room.Lease)
	s.rules.Media = config.SFU != nil
	s.closing, s.cancel = context.WithCancel(context.Background())
	s.sockets, s.cut = context.WithCancel(context.Background())
	s.mux.Handle(room.PathMCP, endpoint{s}.handler())
	s.mux.HandleFunc("GET /agent.md", s.serveGuide)
	s.mux.HandleFunc("GET "+pathHealth, s.serveHealth)
	s.addAgentRoutes()
	s.addHumanRoutes()
	s.addChangeRoutes()
	s.addOutputRoutes()
	s.addMediaRoutes()
	return s
}

// Mount gives pages every request that is not the server's own, once its Host
// has been checked. Call it at most once, before serving.
func (s *Server) Mount(pages http.Handler) { s.mux.Handle("/", pages) }

func (s *Server) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	w.Header().Set("X-Content-Type-Options", "nosniff")
	if !s.knownHost(r.Host) && r.URL.Path != pathHealth {
		writeError(w, room.Refuse("forbidden_host", "This server does not answer to that host name. Start it with --public-url set to the address that people use."))
		return
	}
	s.mux.ServeHTTP(w, r)
}

// Close ends every Room that is not stored, and returns once all sockets are
// closed.
func (s *Server) Close() {
	s.mu.Lock()
	s.cancel()
	s.mu.Unlock()
	defer time.AfterFunc(closeGrace, s.cut).Stop()
	s.Tick()
	s.active.Wait()
}

// closeGrace is how long a peer has to take its last message while the server closes.
const closeGrace = 500 * time.Millisecond

// SocketContext is the context for writing to a socket that Close waits for. It
// ends when Close has waited long enough for peers that do not read.
func (s *Server) SocketContext() context.Context { return s.sockets }

// Tick makes every Room look at the clock. Rooms keep their own timers, so
// only a caller that moves Config.Now by hand needs it.
func (s *Server) Tick() {
	for _, h := range s.allHubs() {
		h.tick()
	}
}

func (s *Server) allHubs() []*hub {
	s.mu.RLock()
	defer s.mu.RUnlock()
	return slices.Collect(maps.Values(s.hubs))
}

var (
	errNoRoom  = room.CodeRoomExpired.Because("There is no such Room. It has ended, or the link is wrong.")
	errClosing = room.CodeServerClosing.Because("The Room server is shutting down.")
	errFull    = room.CodeOverBudget.Because("This server holds as much as it may. Try again when some Rooms have ended.")
)

func (s *Server) hub(roomID string) (*hub, error) {
	s.mu.RLock()
	defer s.mu.RUnlock()
	if h := s.hubs[roomID]; h != nil {
		return h, nil
	}
	if s.closing.Err() != nil {
		return nil, s.whyClosing()
	}
	return nil, errNoRoom
}

// in runs f on a Room.
func (s *Server) in(roomID string, f func(*state.Room) error) error {
	h, err := s.hub(roomID)
	if err != nil {
		return err
	}
	return h.do(f)
}

// add starts to serve a Room, unless there already is one of that id.
func (s *Server) add(roomID string, r *state.Room) error {
	h := s.newHub(roomID, r)
	s.mu.Lock()
	var err error
	switch {
	case s.hubs[roomID] != nil:
		s.mu.Unlock()
		return nil
	case s.closing.Err() != nil:
		err = s.whyClosing()
	case len(s.hubs) >= s.config.MaxRooms:
		err = room.Refuse("too_many_rooms", "This server has %d Rooms, which is its limit. Try again when some have ended.", s.config.MaxRooms)
	default:
		s.hubs[roomID] = h
	}
	s.mu.Unlock()
	if err != nil {
		return err
	}
	return h.do(func(*state.Room) error { return nil }) // stores it, and starts its timer
}

func (s *Server) newRoom(roomID string) *state.Room {
	return state.New(roomID, s.rules, rand.Reader, s.config.Now())
}

// CreateRoom makes an owned Room whose links start with origin. Under the
// strict rules the Room has no owner, and the keys are empty.
func (s *Server) CreateRoom(origin string) (room.Keys, error) { return s.create(origin, true) }

func (s *Server) create(origin string, owned bool) (room.Keys, error) {
	keys := room.Keys{RoomID: newRoomID()}
	r := s.newRoom(keys.RoomID)
	if owned && s.rules.Offers(room.ExtRoles) {
		keys.OwnerKey, keys.InviteKey = r.Own()
	}
	return withLinks(origin, keys), s.add(keys.RoomID, r)
}

func withLinks(origin string, keys room.Keys) room.Keys {
	keys.RoomURL = room.Link{Origin: origin, RoomID: keys.RoomID, Key: keys.InviteKey}.String()
	keys.OwnerURL = room.Link{Origin: origin, RoomID: keys.RoomID, Key: keys.OwnerKey}.String()
	return keys
}

// Invite returns an invite to a Room that CreateRoom made, and makes one unless
// the Room has such a one already.
func (s *Server) Invite(origin string, keys room.Keys, terms room.Terms) (link room.InviteLink, err error) {
	err = s.in(keys.RoomID, func(r *state.Room) error {
		link, err = r.FindInvite(keys.OwnerKey, terms)
		return err
	})
	link.URL = room.Link{Origin: origin, RoomID: keys.RoomID, Key: link.Key}.String()
	return link, err
}

// Lookup reports whether a Room exists, and whether it admits only by key.
func (s *Server) Lookup(roomID string) (exists, owned bool) {
	err := s.in(roomID, func(r *state.Room) error {
		owned = r.Owned()
		return nil
	})
	return err == nil, owned
}

// checkBytes refuses new content while the server is full. Decisions and
// everything else that lets work finish do not ask.
func (s *Server) checkBytes() error {
	if s.bytes.Load() >= s.config.MaxBytes {
		return errFull
	}
	return nil
}

// takeSocket claims one of the server's sockets, and holds Close until release.
func (s *Server) takeSocket() (release func(), err error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	switch {
	case s.closing.Err() != nil:
		return nil, s.whyClosing()
	case s.open >= s.config.MaxSockets:
		return nil, room.Refuse("too_many_sockets", "This server has as many connections as it may. Try again shortly.")
	}
	s.open++
	s.active.Add(1)
	return sync.OnceFunc(func() {
		s.mu.Lock()
		s.open--
		s.mu.Unlock()
		s.active.Done()
	}), nil
}

// newRoomID returns two words and twelve random characters, which is more than
// 64 bits, from an alphabet without look-alikes.
func newRoomID() string {
	first := strings.Fields("amber brisk calm clear deep early fair gentle keen lucid mild nimble quiet swift warm wise")
	second := strings.Fields("brook cedar cove dune fern field grove harbor heron lark maple meadow otter ridge spruce wren")
	var random [14]byte
	rand.Read(random[:])
	id := []byte(first[random[0]%16] + "-" + second[random[1]%16] + "-")
	for _, b := range random[2:] {
		id = append(id, room.IDAlphabet[int(b)%len(room.IDAlphabet)])
	}
	return string(id)
}
