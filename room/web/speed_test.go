package web_test

import (
	"fmt"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/coder/websocket"

	"free4chat-agent/internal/browsertest"
	"free4chat-agent/internal/diff"
	"free4chat-agent/room"
	"free4chat-agent/room/server/roomtest"
)

// firstLoad returns the bytes that a browser fetched to enter a Room, headers
// included.
func firstLoad(tb testing.TB) int {
	p, _, _ := working(tb)
	return browsertest.Eval[int](p, `() => performance.getEntries()
		.filter(e => e.transferSize && !e.name.includes("/api/")).reduce((sum, e) => sum + e.transferSize, 0)`)
}

func TestTheFirstLoadIsUnder100KB(t *testing.T) {
	t.Parallel()
	if got := firstLoad(t); got < 10_000 || got > 100_000 {
		t.Errorf("the first load is %d bytes", got)
	}
}

func TestStrangersGetNothingOfARoom(t *testing.T) {
	t.Parallel()
	s := newStage(t)
	s.agent("Proto", proto).proposes("", fix())
	api, sequence := s.url+room.APIPath(s.RoomID), roomtest.Join(t, s.OwnerURL, "Ada").WaitApproval().Sequence
	for _, path := range []string{"/reviews/", "/patches/", "/previews/"} {
		response, err := http.Get(api + path + strconv.FormatInt(sequence, 10))
		s.must(err)
		response.Body.Close()
		if policy := response.Header.Get("Content-Security-Policy"); response.StatusCode != http.StatusUnauthorized ||
			!strings.Contains(policy, "default-src 'none'") || !strings.Contains(policy, "frame-ancestors 'none'") || strings.Contains(policy, "unsafe") {
			t.Errorf("%s: status %d with the policy %q", path, response.StatusCode, policy)
		}
	}
	_, response, err := websocket.Dial(t.Context(), api+"/live", &websocket.DialOptions{HTTPHeader: http.Header{"Origin": {"http://other.example"}}})
	if err == nil {
		t.Fatal("another site opened the socket")
	}
	response.Body.Close()
	if response.StatusCode != http.StatusForbidden {
		t.Errorf("another site's socket got status %d", response.StatusCode)
	}
}

// The benchmarks below report the median time to the end of the frame that
// shows the result, by the browser's clock. Chromium draws in software here.

func reportMedian(b *testing.B, ms []float64) {
	slices.Sort(ms)
	b.ReportMetric(0, "ns/op")
	b.ReportMetric(ms[len(ms)/2], "ms-to-paint")
}

// watchPaint makes window.painted resolve to the time when the frame after the
// feed's next new block has been drawn.
const watchPaint = `() => {
	window.painted = new Promise(done => new MutationObserver((_, observer) => {
		observer.disconnect();
		requestAnimationFrame(() => setTimeout(() => done(Date.now())));
	}).observe(document.querySelector("#feed"), {childList: true}));
	return true;
}`

func timeToPaint(p *browsertest.Page, act func()) float64 {
	browsertest.Eval[bool](p, watchPaint)
	start := time.Now()
	act()
	return browsertest.Eval[float64](p, `() => window.painted`) - float64(start.UnixMilli())
}

func BenchmarkFirstLoad(b *testing.B) {
	var bytes int
	for b.Loop() {
		bytes = firstLoad(b)
	}
	b.ReportMetric(0, "ns/op")
	b.ReportMetric(float64(bytes)/1000, "KB")
}

// shortLines returns a card with so many diff lines in all. They are short, since
// a card has at most 1 MiB.
func shortLines(lines, files int) room.PermissionRequest {
	var before strings.Builder
	for i := range lines / files / 4 {
		fmt.Fprintf(&before, "func f%d() {\n\told(%[1]d)\n}\n", i)
	}
	changes := make([]diff.Change, files)
	for i := range changes {
		changes[i] = change(fmt.Sprintf("%d.go", i), before.String(), strings.ReplaceAll(before.String(), "old", "new"))
	}
	return edit("Rename everything", changes...)
}

// BenchmarkDiff runs from an Agent's request until the first screen of the card's
// rows is drawn, and then scrolls through it. The processor time is that of the
// page's main thread until that screen, which no freeze before it can exceed.
func BenchmarkDiff(b *testing.B) {
	for name, card := range map[string]room.PermissionRequest{
		"20-lines": longCard(20), "2500-lines": longCard(2500), "50000-lines": shortLines(50_000, 1), "50000-lines-in-1000-files": shortLines(50_000, 1000),
	} {
		b.Run(name, func(b *testing.B) {
			p, a, task := working(b)
			var times, work, stalls []float64
			for b.Loop() {
				p.See(".turn", "Working")
				browsertest.Eval[bool](p, `() => {
					window.stall = 0;
					new PerformanceObserver(list => stall = Math.max(stall, ...list.getEntries().map(e => e.duration))).observe({type: "longtask"});
					window.painted = new Promise(done => new MutationObserver((_, observer) => {
						if (!document.querySelector(".row")) return;
						observer.disconnect();
						requestAnimationFrame(() => setTimeout(() => done(Date.now())));
					}).observe(document.querySelector("#feed"), {childList: true, subtree: true}));
					return true;
				}`)
				busy, start := p.ProcessorTime(), time.Now()
				a.proposes(task, card)
				times = append(times, browsertest.Eval[float64](p, `() => window.painted`)-float64(start.UnixMilli()))
				work = append(work, (p.ProcessorTime()-busy).Seconds()*1000)
				stalls = append(stalls, browsertest.Eval[float64](p, `async () => {
					for (let i = 0; i < 20; i++) {
						scroller.scrollTop += scroller.scrollHeight / 20;
						await new Promise(done => setTimeout(done, 150));
					}
					return stall;
				}`))
				p.Reject()
				p.Reload()
			}
			reportMedian(b, times)
			b.ReportMetric(slices.Max(work), "ms-cpu-to-paint")
			b.ReportMetric(slices.Max(stalls), "ms-longest-stall")
		})
	}
}

// BenchmarkChat has the whole history in the page, as after reading back to
// its start. A message's time includes its trip through the server.
func BenchmarkChat(b *testing.B) {
	for _, messages := range []int{10, 1000} {
		b.Run(strconv.Itoa(messages)+"-messages", func(b *testing.B) {
			s := newStage(b)
			grace := fill(b, s, messages)
			p := browsertest.Start(b).Join(s.OwnerURL, "Ada")
			p.Wait("all the history", `n => (document.querySelector('[data-do="earlier"]')?.click(), document.querySelectorAll(".message").length === n)`, messages)
			browsertest.Eval[bool](p, `() => {
				document.querySelector("#latest").click();
				addEventListener("keydown", e => window.painted = new Promise(done =>
					requestAnimationFrame(() => setTimeout(() => done(performance.now() - e.timeStamp)))));
				return true;
			}`)
			p.Type("#message", "")

			var keys, news []float64
			for b.Loop() {
				p.Press("x")
				keys = append(keys, browsertest.Eval[float64](p, `() => window.painted`))
				news = append(news, timeToPaint(p, func() { grace.Say("One more, with `code`.") }))
			}
			reportMedian(b, news)
			slices.Sort(keys)
			b.ReportMetric(keys[len(keys)/2], "ms-per-key")
		})
	}
}
