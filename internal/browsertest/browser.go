// Package browsertest drives Chromium for tests, with real clicks and keys, and
// for the plainest steps also Firefox and WebKit.
//
// Every step waits until it can be taken, and fails the test after
// testenv.Patience. An uncaught exception, a console error or a breach of the
// page's Content-Security-Policy fails the test too.
package browsertest

import (
	"context"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/chromedp/cdproto/browser"
	"github.com/chromedp/cdproto/cdp"
	"github.com/chromedp/cdproto/emulation"
	"github.com/chromedp/cdproto/performance"
	"github.com/chromedp/chromedp"

	"free4chat-agent/internal/testenv"
)

// Browser is a test's use of Chromium. Its pages end with the test.
type Browser struct {
	tb    testing.TB
	flags []string
	own   *chromium
}

// Start returns a Chromium with further flags in the form "name" or "name=value".
func Start(tb testing.TB, flags ...string) *Browser {
	tb.Helper()
	testenv.Program(tb, "chromium", "apt-get install chromium")
	return &Browser{tb: tb, flags: flags}
}

// alone returns a process that no other test uses.
func (b *Browser) alone() *chromium {
	if b.own == nil {
		b.own = newChromium(b.flags)
		b.tb.Cleanup(b.own.stop)
	}
	return b.own
}

// Page is a tab with cookies and storage of its own: one person.
type Page struct {
	tb     testing.TB
	driver driver
	ctx    context.Context // chromedp's, in Chromium
	touch  bool
	// outer is the page around this one, if this is an App's frame.
	outer *Page
	// expected is part of a console error that fails no test.
	expected atomic.Pointer[string]
}

// NewPage opens a blank tab the size of a laptop's, in the light theme.
func (b *Browser) NewPage() *Page {
	b.tb.Helper()
	if shared == nil {
		return b.newPage(b.alone(), chromedp.WithNewBrowserContext())
	}
	return b.newPage(shared.with(b.flags), chromedp.WithNewBrowserContext())
}

// NewTab is NewPage in the browser's own profile, which all such tabs of one
// Browser share. The others count as private, and get no pushes.
func (b *Browser) NewTab() *Page {
	b.tb.Helper()
	return b.newPage(b.alone())
}

func (b *Browser) newPage(process *chromium, options ...chromedp.ContextOption) *Page {
	b.tb.Helper()
	if err := process.start(); err != nil {
		b.tb.Fatalf("start Chromium: %v", err)
	}
	ctx, cancel := chromedp.NewContext(process.ctx, options...)
	p := &Page{tb: b.tb, ctx: ctx, driver: devTools{}}
	messages, watched := chromedp.Console(ctx), make(chan struct{})
	go func() {
		defer close(watched)
		for m, err := range messages {
			if err != nil {
				return
			}
			if part := p.expected.Load(); part != nil && strings.Contains(m.Text, *part) {
				continue
			}
			// A refused request or a lost socket is logged too, but is the page's to handle.
			network := strings.HasPrefix(m.Text, "Failed to load resource") || strings.HasPrefix(m.Text, "WebSocket connection")
			if m.Type == chromedp.ConsoleException || m.Type == "error" && !network {
				b.tb.Errorf("browser console: %s (%s:%d)", m.Text, m.URL, m.Line+1)
			}
		}
	}()
	b.tb.Cleanup(func() {
		cancel()
		<-watched
	})
	p.Resize(1360, 860)
	p.SetDark(false)
	call(p, emulation.SetFocusEmulationEnabled, emulation.SetFocusEmulationEnabledParams{Enabled: true})
	return p
}

// Expect lets pass, from now on, the console errors that contain part.
func (p *Page) Expect(part string) { p.expected.Store(&part) }

// Do runs chromedp's own actions.
func (p *Page) Do(steps ...chromedp.Action[chromedp.Void]) {
	p.tb.Helper()
	run(p, chromedp.Steps(steps...))
}

func run[T any](p *Page, action chromedp.Action[T]) (result T) {
	p.tb.Helper()
	p.drive(func(ctx context.Context) (err error) {
		result, err = chromedp.Run(ctx, action)
		return err
	})
	return result
}

func (p *Page) drive(step func(context.Context) error) {
	p.tb.Helper()
	ctx, cancel := context.WithTimeout(p.ctx, testenv.Patience)
	defer cancel()
	if err := step(ctx); err != nil {
		p.tb.Fatalf("browser: %v", err)
	}
}

// Resize makes the page a desktop window.
func (p *Page) Resize(width, height int64) {
	p.tb.Helper()
	p.touch = false
	p.Do(chromedp.EmulateViewport(width, height))
}

// Phone makes the page a small phone: 360 px wide, and worked by touch.
func (p *Page) Phone() {
	p.tb.Helper()
	p.touch = true
	p.Do(chromedp.EmulateViewport(360, 740, chromedp.EmulateMobile, chromedp.EmulateTouch, chromedp.EmulatePortrait, chromedp.EmulateScale(2)))
}

// SetDark sets the system's theme. Motion is always reduced, since a spinner
// costs a software renderer most of a core.
func (p *Page) SetDark(dark bool) {
	p.tb.Helper()
	scheme := map[bool]string{false: "light", true: "dark"}[dark]
	call(p, emulation.SetEmulatedMedia, emulation.SetEmulatedMediaParams{Features: []*emulation.MediaFeature{
		{Name: "prefers-color-scheme", Value: scheme}, {Name: "prefers-reduced-motion", Value: "reduce"},
	}})
}

// Open loads an address.
func (p *Page) Open(url string) {
	p.tb.Helper()
	p.drive(func(ctx context.Context) error { return p.driver.open(ctx, url) })
}

// Reload reloads the page.
func (p *Page) Reload() {
	p.tb.Helper()
	p.Do(chromedp.Reload())
}

// Screenshot writes what is on the screen to a PNG file.
func (p *Page) Screenshot(path string) {
	p.tb.Helper()
	var picture []byte
	p.drive(func(ctx context.Context) (err error) {
		picture, err = p.driver.screenshot(ctx)
		return err
	})
	if err := os.MkdirAll(filepath.Dir(path), 0o755); err != nil {
		p.tb.Fatal(err)
	}
	if err := os.WriteFile(path, picture, 0o644); err != nil {
		p.tb.Fatal(err)
	}
}

// Eval calls a JavaScript function, given as source, and returns its result or
// what its promise resolves to.
func Eval[T any](p *Page, function string, args ...any) (result T) {
	p.tb.Helper()
	p.drive(func(ctx context.Context) error { return p.evaluate(ctx, &result, function, args) })
	return result
}

func (p *Page) evaluate(ctx context.Context, result any, function string, args []any) error {
	encoded, _ := json.Marshal(append([]any{}, args...)) // a test passes plain values
	text, err := p.driver.evaluate(ctx, fmt.Sprintf("Promise.resolve((%s)(...%s)).then(JSON.stringify)", function, encoded))
	if err != nil {
		return err
	}
	return json.Unmarshal([]byte(text), result)
}

// await calls a function until it returns something other than null, across
// any navigation. what completes "waiting for".
func await[T any](p *Page, what, function string, args ...any) T {
	p.tb.Helper()
	ctx, cancel := context.WithTimeout(p.ctx, testenv.Patience)
	defer cancel()
	for {
		var result *T
		if err := p.evaluate(ctx, &result, function, args); err == nil && result != nil {
			return *result
		}
		select {
		case <-ctx.Done():
			p.tb.Fatalf("gave up waiting for %s. The page reads:\n%s", what, Eval[string](p, `() => document.body.innerText.slice(-4000)`))
		case <-time.After(40 * time.Millisecond):
		}
	}
}

// Wait waits until a JavaScript function returns true. what completes
// "waiting for".
func (p *Page) Wait(what, function string, args ...any) {
	p.tb.Helper()
	await[bool](p, what, `async (...args) => await (`+function+`)(...args) ? true : null`, args...)
}

// Grant gives the page a permission, such as "notifications", as a person would
// at the browser's prompt.
func (p *Page) Grant(permission string) {
	p.tb.Helper()
	if _, err := chromedp.CallBrowser(p.ctx, browser.SetPermission, browser.SetPermissionParams{
		Permission: &browser.PermissionDescriptor{Name: permission}, Setting: browser.PermissionSettingGranted,
		BrowserContextID: chromedp.FromContext(p.ctx).BrowserContextID,
	}); err != nil {
		p.tb.Fatalf("grant %s: %v", permission, err)
	}
}

// ProcessorTime returns how long the page's main thread has worked since the
// first call after it was loaded. Other load on the machine hardly changes it.
func (p *Page) ProcessorTime() time.Duration {
	p.tb.Helper()
	call(p, performance.Enable, performance.EnableParams{TimeDomain: "threadTicks"})
	metrics := run(p, func(ctx context.Context, _ *chromedp.Target) (performance.GetMetricsResult, error) {
		return chromedp.Call(ctx, performance.GetMetrics, cdp.Empty{})
	}).Metrics
	busy := metrics[slices.IndexFunc(metrics, func(m *performance.Metric) bool { return m.Name == "TaskDuration" })]
	return time.Duration(busy.Value * float64(time.Second))
}
