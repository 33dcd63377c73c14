// Package roomtest runs a real Room server for a test, and drives a person
// through the real Human API of any server.
package roomtest

import (
	"net/http/httptest"
	"sync/atomic"
	"testing"
	"time"

	"free4chat-agent/room"
	"free4chat-agent/room/server"
)

// Server is a Room server on loopback, which ends with its test.
type Server struct {
	*server.Server
	URL      string // the origin
	Endpoint string // of MCP

	tb     testing.TB
	http   *httptest.Server
	offset atomic.Int64 // of the clock
}

// Start starts a server. Set config.Strict for the hosted rules, NoRateLimits
// to lift their budgets, and Lease to shorten leases. Now is set here.
func Start(tb testing.TB, config server.Config) *Server {
	tb.Helper()
	s := &Server{tb: tb}
	config.Now = func() time.Time { return time.Now().Add(time.Duration(s.offset.Load())) }
	s.Server = server.New(config)
	s.http = httptest.NewServer(s.Server)
	s.URL, s.Endpoint = s.http.URL, s.http.URL+room.PathMCP
	tb.Cleanup(func() {
		s.Close()
		s.http.Close()
	})
	return s
}

// Profiles runs f as two subtests: under our own rules, and under the hosted
// ones without their rate limits.
func Profiles(t *testing.T, f func(t *testing.T, config server.Config)) {
	t.Run("ours", func(t *testing.T) { f(t, server.Config{}) })
	t.Run("strict", func(t *testing.T) { f(t, server.Config{Strict: true, NoRateLimits: true}) })
}

// Advance moves the server's clock forward. What runs out has ended by the
// time it returns.
func (s *Server) Advance(d time.Duration) {
	s.offset.Add(int64(d))
	s.Tick()
}

// NewRoom creates a Room: an owned one, unless the server is strict.
func (s *Server) NewRoom() room.Keys {
	s.tb.Helper()
	keys, err := s.CreateRoom(s.URL)
	if err != nil {
		s.tb.Fatalf("create a Room: %v", err)
	}
	return keys
}
