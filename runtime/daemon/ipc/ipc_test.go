package ipc

import (
	"context"
	"encoding/json"
	"errors"
	"io"
	"net"
	"path/filepath"
	"strings"
	"testing"

	"go.uber.org/goleak"

	"free4chat-agent/internal/testenv"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

type words struct {
	Text string `json:"text,omitempty"`
}

const echo Op[words, string] = "echo"

func serve(t *testing.T, handler func(context.Context, words) (string, error)) (dial func() *net.UnixConn) {
	t.Helper()
	addr := &net.UnixAddr{Name: filepath.Join(testenv.StateDir(t), "s")}
	l, err := net.ListenUnix("unix", addr)
	if err != nil {
		t.Fatal(err)
	}
	mux, done := Mux{}, make(chan struct{})
	echo.Handle(mux, handler)
	go func() { defer close(done); mux.Serve(l) }()
	t.Cleanup(func() { l.Close(); <-done })
	return func() *net.UnixConn {
		conn, err := net.DialUnix("unix", nil, addr)
		if err != nil {
			t.Fatal(err)
		}
		return conn
	}
}

func TestEachRequestLineGetsOneAnswerLine(t *testing.T) {
	dial := serve(t, func(_ context.Context, w words) (string, error) { return w.Text, nil })
	for request, want := range map[string]string{
		`{"op":"echo","text":"hi","unknown":1}` + "\n": `{"ok":true,"result":"hi"}` + "\n",
		`{"op":"echo","text":7}` + "\n":                `{"ok":false,"error":"unreadable arguments`,
		`{"op":"nope"}` + "\n":                         `{"ok":false,"error":"the running daemon has no operation`,
		"hello\n":                                      `{"ok":false,"error":"the request is not`,
		strings.Repeat("x", maxRequestBytes):           `{"ok":false,"error":"the request is larger`,
	} {
		conn := dial()
		_, _ = io.WriteString(conn, request)
		got, _ := io.ReadAll(conn)
		conn.Close()
		if !strings.HasPrefix(string(got), want) {
			t.Errorf("%.40q got %q, want %q", request, got, want)
		}
	}
}

func TestCancelledCallWaitsForTheHandlerToUndo(t *testing.T) {
	undone := make(chan struct{})
	dial := serve(t, func(ctx context.Context, _ words) (string, error) {
		Note(ctx, "started")
		<-ctx.Done()
		close(undone)
		return "", ctx.Err()
	})
	ctx, cancel := context.WithCancel(t.Context())
	_, err := echo.Call(ctx, dial(), words{}, func(json.RawMessage) { cancel() })
	if !errors.Is(err, context.Canceled) {
		t.Errorf("err = %v, want context.Canceled", err)
	}
	select {
	case <-undone:
	default:
		t.Error("Call returned before its handler")
	}
}

func TestRefusalIsToldFromAHangUp(t *testing.T) {
	dial := serve(t, func(ctx context.Context, w words) (string, error) {
		if w.Text == "die" {
			ctx.Value(callerKey{}).(*caller).conn.Close()
		}
		return "", errors.New("no")
	})
	for text, want := range map[string]error{"ask": Refusal("no"), "die": ErrHungUp} {
		if _, err := echo.Call(t.Context(), dial(), words{text}, nil); !errors.Is(err, want) {
			t.Errorf("%s: err = %v, want %v", text, err, want)
		}
	}
}
