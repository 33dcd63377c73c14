package web_test

import (
	"context"
	"encoding/json"
	"net"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/coder/websocket"

	"free4chat-agent/room"
	"free4chat-agent/room/server"
	"free4chat-agent/room/web"
)

// pipes is a listener whose connections have no buffer, so that a write lasts
// until it is read.
type pipes chan net.Conn

func (p pipes) Addr() net.Addr { return &net.TCPAddr{} }
func (p pipes) Close() error   { close(p); return nil }

func (p pipes) Accept() (net.Conn, error) {
	if conn, ok := <-p; ok {
		return conn, nil
	}
	return nil, net.ErrClosed
}

func (p pipes) dial(context.Context, string, string) (net.Conn, error) {
	near, far := net.Pipe()
	p <- far
	return near, nil
}

func TestClosingTellsEachPageAndWaitsForNoStalledOne(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := &stage{tb: t, url: "http://127.0.0.1"}
		srv, listener := server.New(server.Config{}), make(pipes)
		srv.Mount(web.New(srv))
		front := &http.Server{Handler: srv}
		go func() { _ = front.Serve(listener) }()
		defer front.Close()
		keys, err := srv.CreateRoom(s.url)
		s.must(err)
		api := s.url + room.APIPath(keys.RoomID)

		open := func() *websocket.Conn {
			reply := httptest.NewRecorder()
			srv.ServeHTTP(reply, httptest.NewRequest(http.MethodPost, api+"/humans", strings.NewReader(`{"name":"Ada","key":"`+keys.OwnerKey+`"}`)))
			var seat room.Seat
			s.must(json.Unmarshal(reply.Body.Bytes(), &seat))
			page, _, err := websocket.Dial(t.Context(), api+"/live", &websocket.DialOptions{ //nolint:bodyclose // Dial closes it
				HTTPClient: &http.Client{Transport: &http.Transport{DialContext: listener.dial}},
				HTTPHeader: http.Header{"Authorization": {"Bearer " + seat.Token}, "Origin": {s.url}},
			})
			s.must(err)
			t.Cleanup(func() { _ = page.CloseNow() })
			return page
		}
		stalled, slow := open(), open()
		s.must(stalled.Write(t.Context(), websocket.MessageText, []byte(`{"id":1}`)))
		synctest.Wait()

		began, closed := time.Now(), make(chan struct{})
		go func() {
			srv.Close()
			close(closed)
		}()
		time.Sleep(100 * time.Millisecond)
		if _, last, err := slow.Read(t.Context()); err != nil || !strings.Contains(string(last), `"reason":"gone"`) {
			t.Errorf("the slow page was told %s: %v", last, err)
		}
		if <-closed; time.Since(began) > time.Second {
			t.Errorf("closing took %v", time.Since(began))
		}
		time.Sleep(time.Minute) // for the sockets' own timers
	})
}
