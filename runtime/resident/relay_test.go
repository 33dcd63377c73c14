package resident_test

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"log"
	"net"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"sync"
	"sync/atomic"
	"testing"

	"free4chat-agent/room"
)

// relay stands between a resident and its Room server, as a network that fails.
type relay struct {
	*httptest.Server
	forward *httputil.ReverseProxy

	mu    sync.Mutex
	down  bool
	wires []*wire
	spoil func(w http.ResponseWriter, r *http.Request, body []byte) (handled bool)
}

func newRelay(t testing.TB, origin string) *relay {
	target, err := url.Parse(origin)
	must(t, err)
	r := &relay{forward: httputil.NewSingleHostReverseProxy(target)}
	r.forward.Transport = &http.Transport{DialContext: r.dial}
	r.forward.ErrorLog = log.New(io.Discard, "", 0)
	r.Server = httptest.NewServer(r)
	t.Cleanup(func() {
		r.cut()
		r.Close()
	})
	return r
}

func (r *relay) ServeHTTP(w http.ResponseWriter, req *http.Request) {
	body, _ := io.ReadAll(req.Body)
	req.Body = io.NopCloser(bytes.NewReader(body))
	r.mu.Lock()
	spoil := r.spoil
	r.mu.Unlock()
	if spoil == nil || !spoil(w, req, body) {
		r.forward.ServeHTTP(w, req)
	}
}

func (r *relay) dial(ctx context.Context, network, address string) (net.Conn, error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.down {
		return nil, errors.New("the network is down")
	}
	conn, err := new(net.Dialer).DialContext(ctx, network, address)
	if err != nil {
		return nil, err
	}
	w := &wire{Conn: conn}
	r.wires = append(r.wires, w)
	return w, nil
}

// cut closes every connection, and refuses new ones until mend.
func (r *relay) cut() {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.down = true
	for _, w := range r.wires {
		_ = w.Close()
	}
}

func (r *relay) mend() {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.down = false
}

// hush has the present stream swallow everything, without closing.
func (r *relay) hush() {
	r.mu.Lock()
	defer r.mu.Unlock()
	for _, w := range r.wires {
		w.silent.Store(w.stream.Load())
	}
}

// fail answers 502 to the requests that hold part, as long as again says so. If
// delivered, the server has had them first.
func (r *relay) fail(part string, delivered bool, again func() bool) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.spoil = func(w http.ResponseWriter, req *http.Request, body []byte) bool {
		if req.URL.Path != "/mcp" || !bytes.Contains(body, []byte(part)) || !again() {
			return false
		}
		if delivered {
			r.forward.ServeHTTP(httptest.NewRecorder(), req)
		}
		w.WriteHeader(http.StatusBadGateway)
		return true
	}
}

// refuse answers the tool calls that hold part as a Room that refuses them.
func (r *relay) refuse(part string, code room.Code) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.spoil = func(w http.ResponseWriter, req *http.Request, body []byte) bool {
		var call struct{ ID json.RawMessage }
		if req.URL.Path != "/mcp" || !bytes.Contains(body, []byte(part)) || json.Unmarshal(body, &call) != nil {
			return false
		}
		w.Header().Set("Content-Type", "application/json")
		_, _ = fmt.Fprintf(w, `{"jsonrpc":"2.0","id":%s,"result":{"isError":true,"content":[{"type":"text","text":"{\"error\":\"%s\"}"}]}}`, call.ID, code)
		return true
	}
}

type wire struct {
	net.Conn
	stream, silent atomic.Bool
}

func (w *wire) Read(p []byte) (int, error) {
	for {
		if n, err := w.Conn.Read(p); err != nil || !w.silent.Load() {
			return n, err
		}
	}
}

func (w *wire) Write(p []byte) (int, error) {
	if bytes.HasPrefix(p, []byte("GET /api/room/agent-events")) {
		w.stream.Store(true)
	}
	if w.silent.Load() {
		return len(p), nil
	}
	return w.Conn.Write(p)
}
