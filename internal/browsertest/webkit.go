package browsertest

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"net"
	"net/http"
	"strconv"
	"testing"

	"free4chat-agent/internal/testenv"
)

// webKit speaks classic WebDriver to WebKitGTK, which has Safari's engine.
type webKit struct {
	actions
	url string // of the driver, and then of its session
}

// WebKit starts WebKitGTK on a display of its own, and returns a page for the
// steps that a driver can take.
func WebKit(tb testing.TB) *Page {
	tb.Helper()
	program := testenv.Program(tb, "WebKitWebDriver", "apt-get install webkit2gtk-driver")
	display := testenv.Program(tb, "xvfb-run", "apt-get install xvfb xauth")
	address := reserve(tb)
	proxy := "http://" + deadEnd(tb)
	env := []string{"http_proxy=" + proxy, "https_proxy=" + proxy, "no_proxy=127.0.0.1", "WEBKIT_DISABLE_COMPOSITING_MODE=1", "GSETTINGS_BACKEND=memory"}
	launch(tb, testenv.StateDir(tb), env, display, "--auto-servernum", "--server-args=-screen 0 1360x900x24",
		program, "--host=127.0.0.1", "--port="+strconv.Itoa(address.Port))

	w := &webKit{url: "http://" + address.String()}
	w.actions = func(ctx context.Context, source object) error {
		return w.call(ctx, "/actions", object{"actions": []object{source}}, nil)
	}
	ctx, cancel := context.WithTimeout(tb.Context(), 2*testenv.Patience)
	defer cancel()
	testenv.Eventually(tb, "WebKit's driver to listen", func() bool { return w.call(ctx, "/status", nil, nil) == nil })
	var session struct{ SessionID string }
	if err := w.call(ctx, "/session", object{"capabilities": object{}}, &session); err != nil {
		tb.Fatalf("start WebKit: %v", err)
	}
	w.url += "/session/" + session.SessionID
	return watchedPage(tb, w)
}

// reserve finds a port for a program that cannot pick its own. It leaves a closed
// connection on it, so that for a minute the kernel offers it to no other test.
func reserve(tb testing.TB) *net.TCPAddr {
	tb.Helper()
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		tb.Fatal(err)
	}
	defer listener.Close()
	client, err := net.Dial("tcp", listener.Addr().String())
	if err != nil {
		tb.Fatal(err)
	}
	defer client.Close()
	if server, err := listener.Accept(); err == nil {
		server.Close()
	}
	return listener.Addr().(*net.TCPAddr)
}

// call posts params, or with none makes a GET.
func (w *webKit) call(ctx context.Context, path string, params object, result any) error {
	method, body := http.MethodGet, []byte(nil)
	if params != nil {
		method = http.MethodPost
		body, _ = json.Marshal(params) // plain data
	}
	request, err := http.NewRequestWithContext(ctx, method, w.url+path, bytes.NewReader(body))
	if err != nil {
		return err
	}
	request.Close = true
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	reply := struct{ Value any }{result}
	if response.StatusCode != http.StatusOK {
		reply.Value = nil
	}
	if err := json.NewDecoder(response.Body).Decode(&reply); err != nil || response.StatusCode == http.StatusOK {
		return err
	}
	return fmt.Errorf("%s: %v", path, reply.Value)
}

func (w *webKit) open(ctx context.Context, url string) error {
	return w.call(ctx, "/url", object{"url": url}, nil)
}

func (w *webKit) evaluate(ctx context.Context, promise string) (text string, err error) {
	err = w.call(ctx, "/execute/sync", object{"script": "return " + promise, "args": []any{}}, &text)
	return text, err
}

func (w *webKit) screenshot(ctx context.Context) (picture []byte, err error) {
	err = w.call(ctx, "/screenshot", nil, &picture)
	return picture, err
}
