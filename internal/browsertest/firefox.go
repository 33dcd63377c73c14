package browsertest

import (
	"context"
	"encoding/json"
	"fmt"
	"net"
	"os"
	"path/filepath"
	"testing"

	"github.com/coder/websocket"
	"github.com/coder/websocket/wsjson"

	"free4chat-agent/internal/testenv"
)

const firefoxSettings = `
user_pref("network.proxy.type", 1);
user_pref("network.proxy.http", %[1]q);
user_pref("network.proxy.http_port", %[2]s);
user_pref("network.proxy.ssl", %[1]q);
user_pref("network.proxy.ssl_port", %[2]s);
user_pref("network.proxy.failover_direct", false);
user_pref("network.proxy.allow_bypass", false);
user_pref("network.dns.disabled", true);
user_pref("network.trr.mode", 5);
user_pref("network.connectivity-service.enabled", false);
user_pref("network.captive-portal-service.enabled", false);
user_pref("dom.push.connection.enabled", false);
user_pref("dom.ipc.processPrelaunch.enabled", false);
user_pref("ui.prefersReducedMotion", 1);
user_pref("ui.primaryPointerCapabilities", 6);
user_pref("ui.allPointerCapabilities", 6);
`

// firefox speaks WebDriver BiDi, which needs no program but the browser.
type firefox struct {
	actions
	conn *websocket.Conn
	tab  string
}

// Firefox starts Firefox, and returns a page for the steps that a driver can take.
func Firefox(tb testing.TB) *Page {
	tb.Helper()
	program, home := testenv.Program(tb, "firefox-esr", "apt-get install firefox-esr"), tb.TempDir()
	host, port, _ := net.SplitHostPort(deadEnd(tb))
	if err := os.WriteFile(filepath.Join(home, "user.js"), fmt.Appendf(nil, firefoxSettings, host, port), 0o600); err != nil {
		tb.Fatal(err)
	}
	launch(tb, home, nil, program, "--headless", "--no-remote", "--profile", home, "--remote-debugging-port", "0", "about:blank")
	var server struct {
		Port int `json:"ws_port"`
	}
	testenv.Eventually(tb, "Firefox to listen", func() bool {
		data, err := os.ReadFile(filepath.Join(home, "WebDriverBiDiServer.json"))
		return err == nil && json.Unmarshal(data, &server) == nil
	})
	f := new(firefox)
	f.actions = func(ctx context.Context, source object) error {
		return f.call(ctx, "input.performActions", object{"context": f.tab, "actions": []object{source}}, nil)
	}
	if err := f.connect(tb.Context(), server.Port); err != nil {
		tb.Fatalf("start Firefox: %v", err)
	}
	tb.Cleanup(func() { _ = f.conn.CloseNow() })
	return watchedPage(tb, f)
}

func (f *firefox) connect(ctx context.Context, port int) (err error) {
	ctx, cancel := context.WithTimeout(ctx, testenv.Patience)
	defer cancel()
	if f.conn, _, err = websocket.Dial(ctx, fmt.Sprintf("ws://127.0.0.1:%d/session", port), nil); err != nil { //nolint:bodyclose // Dial does
		return err
	}
	f.conn.SetReadLimit(16 << 20)
	if err := f.call(ctx, "session.new", object{"capabilities": object{}}, nil); err != nil {
		return err
	}
	var tab struct{ Context string }
	err = f.call(ctx, "browsingContext.create", object{"type": "tab"}, &tab)
	f.tab = tab.Context
	return err
}

// call sends a command. No event is subscribed to, so the next message is its reply.
func (f *firefox) call(ctx context.Context, method string, params object, result any) error {
	if err := wsjson.Write(ctx, f.conn, object{"id": 1, "method": method, "params": params}); err != nil {
		return err
	}
	reply := struct {
		Error, Message string
		Result         any
	}{Result: result}
	if err := wsjson.Read(ctx, f.conn, &reply); err != nil || reply.Error == "" {
		return err
	}
	return fmt.Errorf("%s: %s: %s", method, reply.Error, reply.Message)
}

func (f *firefox) open(ctx context.Context, url string) error {
	return f.call(ctx, "browsingContext.navigate", object{"context": f.tab, "url": url, "wait": "complete"}, nil)
}

func (f *firefox) evaluate(ctx context.Context, promise string) (string, error) {
	var outcome struct {
		Result           struct{ Value string }
		ExceptionDetails struct{ Text string }
	}
	err := f.call(ctx, "script.evaluate", object{"expression": promise, "target": object{"context": f.tab}, "awaitPromise": true}, &outcome)
	if thrown := outcome.ExceptionDetails.Text; thrown != "" {
		err = fmt.Errorf("the script threw %s", thrown)
	}
	return outcome.Result.Value, err
}

func (f *firefox) screenshot(ctx context.Context) ([]byte, error) {
	var picture struct{ Data []byte }
	err := f.call(ctx, "browsingContext.captureScreenshot", object{"context": f.tab}, &picture)
	return picture.Data, err
}
