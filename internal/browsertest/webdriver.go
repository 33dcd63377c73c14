package browsertest

import (
	"context"
	"net/http"
	"net/http/httptest"
	"os"
	"testing"

	"free4chat-agent/internal/proc"
	"free4chat-agent/internal/testenv"
)

type object = map[string]any

// actions are the pointer and keys of WebDriver, which Firefox and WebKit share.
// The function performs those of one source.
type actions func(ctx context.Context, source object) error

func (perform actions) mouse(ctx context.Context, steps ...object) error {
	return perform(ctx, object{"type": "pointer", "id": "mouse", "actions": steps})
}

func (perform actions) point(ctx context.Context, at [2]float64) error {
	return perform.mouse(ctx, object{"type": "pointerMove", "x": int(at[0]), "y": int(at[1])})
}

// click presses where the pointer has been put.
func (perform actions) click(ctx context.Context, _ [2]float64) error {
	return perform.mouse(ctx, object{"type": "pointerDown", "button": 0}, object{"type": "pointerUp", "button": 0})
}

func (perform actions) write(ctx context.Context, text string) error {
	var steps []object
	for _, key := range text {
		steps = append(steps, object{"type": "keyDown", "value": string(key)}, object{"type": "keyUp", "value": string(key)})
	}
	return perform(ctx, object{"type": "key", "id": "keyboard", "actions": steps})
}

// deadEnd returns the address of a proxy that refuses everything. A browser that
// is sent there for all but loopback neither contacts nor looks up any host.
func deadEnd(tb testing.TB) string {
	proxy := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(http.StatusForbidden) }))
	tb.Cleanup(proxy.Close)
	return proxy.Listener.Addr().String()
}

// launch runs a browser's program in an empty home until the test ends.
func launch(tb testing.TB, home string, env []string, argv ...string) {
	tb.Helper()
	output := &proc.Output{Tail: 4 << 10}
	env = append(env, "HOME="+home, "TMPDIR="+home, "XDG_RUNTIME_DIR="+home, "PATH="+os.Getenv("PATH"), "LANG=C.UTF-8",
		"GDK_BACKEND=x11", "NO_AT_BRIDGE=1", "DBUS_SESSION_BUS_ADDRESS=disabled:", "DBUS_SYSTEM_BUS_ADDRESS=disabled:")
	tree, err := proc.Start(proc.Spec{Argv: argv, Env: env, Stdout: output, Stderr: output, Grace: testenv.Patience / 10})
	if err != nil {
		tb.Fatal(err)
	}
	tb.Cleanup(func() {
		if tree.End(); tb.Failed() {
			tb.Logf("%s said:\n%s", argv[0], output)
		}
	})
}

// watched is a driver whose pages note their own errors, from when they have loaded.
type watched struct{ driver }

func (w watched) open(ctx context.Context, url string) error {
	if err := w.driver.open(ctx, url); err != nil {
		return err
	}
	_, err := w.evaluate(ctx, `(async () => {
		window.faults = [];
		for (const type of ["error", "unhandledrejection", "securitypolicyviolation"]) {
			addEventListener(type, e => faults.push(type + ": " + (e.message ?? e.reason ?? e.violatedDirective + " " + e.blockedURI)));
		}
		return "";
	})()`)
	return err
}

func watchedPage(tb testing.TB, d driver) *Page {
	p := &Page{tb: tb, ctx: context.WithoutCancel(tb.Context()), driver: watched{d}}
	tb.Cleanup(func() {
		for _, fault := range Eval[[]string](p, `() => window.faults ?? []`) {
			tb.Errorf("in the page: %s", fault)
		}
	})
	return p
}
