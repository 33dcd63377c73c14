package server_test

import (
	"net/http"
	"net/http/httptest"
	"path/filepath"
	"sync"
	"testing"
	"time"

	"free4chat-agent/room"
	"free4chat-agent/room/server"
	"free4chat-agent/room/server/roomtest"
	"free4chat-agent/room/server/store"
)

func TestARoomThatEndsLeavesTheFileAndOneInUseStays(t *testing.T) {
	path := filepath.Join(t.TempDir(), "rooms.db")
	start := func() (*roomtest.Server, *store.Store) {
		s, data := roomtest.Start(t, server.Config{}), must(store.Open(path))(t)
		t.Cleanup(data.Close)
		check(t, s.Keep(data))
		return s, data
	}
	s, data := start()
	empty, used := s.NewRoom(), s.NewRoom()
	var people sync.WaitGroup
	for range 4 {
		h := roomtest.Join(t, used.RoomURL, "Ann")
		people.Go(func() {
			for range 10 {
				if _, err := h.Try(roomtest.Frame{Type: room.FrameChat, Text: "hello"}); err != nil {
					t.Error(err)
				}
			}
		})
	}
	people.Wait()
	s.Advance(25 * time.Hour)
	s.Close()
	health := httptest.NewRecorder()
	if s.ServeHTTP(health, httptest.NewRequest(http.MethodGet, "/healthz", nil)); health.Code != http.StatusServiceUnavailable {
		t.Errorf("a closed server's health is %d", health.Code)
	}
	data.Close()

	s, _ = start()
	if exists, _ := s.Lookup(empty.RoomID); exists {
		t.Error("the Room that had ended is back")
	}
	link := room.Link{Origin: s.URL, RoomID: used.RoomID, Key: used.InviteKey}
	if got := len(roomtest.Join(t, link.String(), "Bo").State().Events); got != 40 {
		t.Errorf("the other Room has %d of 40 messages", got)
	}
}

func TestTheRoomOfAnOwnerDoesNotEndWhileEmpty(t *testing.T) {
	path, owner := filepath.Join(t.TempDir(), "rooms.db"), func(string) string { return "0123456789abcdef0123456789abcdef" }
	for run := range 3 {
		s, data := roomtest.Start(t, server.Config{}), must(store.Open(path))(t)
		s.Advance(time.Duration(run) * 90 * 24 * time.Hour) // while it was down
		check(t, s.Keep(data))
		if run == 0 {
			must(s.CreateRoomFor(s.URL, owner))(t)
		} else if _, found, err := s.FindRoom(s.URL, owner); !found {
			t.Fatalf("at start %d the Room is gone: %v", run, err)
		}
		s.Advance(25 * time.Hour)
		s.Close()
		data.Close()
	}
}
