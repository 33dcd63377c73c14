package speed_test

import (
	"bytes"
	"context"
	"fmt"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/coder/websocket"

	"free4chat-agent/cmd/free4chat-agent/e2e/rig"
	"free4chat-agent/internal/testenv"
	"free4chat-agent/room"
)

// A Runtime posts its draft every 80 ms. A model that writes 100 tokens a second
// has added about 32 bytes by then.
const (
	draftEvery = 80 * time.Millisecond
	draftStep  = 32

	lastWords = "That is all." // only the final message has them
)

const (
	prosePart = "## The next step\n\nThe test fails because `Split` drops the **last** field when a line ends in a separator. " +
		"I read the callers too, and none of them depends on that, so the fix is safe to make in one place.\n\n" +
		"- Keep an empty last field.\n- Add a case to `TestSplit` for it.\n\n"
	codePart = "```go\nfunc Split(line string) []string {\n\tif line == \"\" {\n\t\treturn nil\n\t}\n\treturn strings.Split(line, \",\")\n}\n```\n\n"
)

// BenchmarkWatchers streams a reply of 10 KB to a server with one open page, and at the
// same time to another with 30. It compares the servers' processor time, and
// counts the bytes that one page is sent, before any compression.
func BenchmarkWatchers(b *testing.B) {
	for name, part := range map[string]string{"prose": prosePart, "code": prosePart + codePart} {
		b.Run(name, func(b *testing.B) { watch(b, strings.Repeat(part, 10_000/len(part))) })
	}
}

func watch(b *testing.B, reply string) {
	for b.Loop() {
		one, many := newAudience(b, 1), newAudience(b, 30)
		for n := draftStep; n < len(reply); n += draftStep {
			for _, a := range []*audience{one, many} {
				must(b, a.agent.PublishProgress(b.Context(), room.Progress{ScopeID: room.RoomScope, TurnSequence: 1, Text: reply[:n]}))
				time.Sleep(draftEvery / 2)
			}
		}
		alone, together := one.finish(b, reply), many.finish(b, reply)
		b.ReportMetric(alone.Seconds()*1000, "cpu-baseline-ms")
		b.ReportMetric(together.Seconds()*1000, "cpu-ms")
		b.ReportMetric(together.Seconds()/alone.Seconds(), "cpu-x")
		b.ReportMetric(float64(many.bytes.Load())/30/float64(len(reply)), "bytes-x")
		b.ReportMetric(0, "ns/op")
	}
}

// audience is a server with one Room, whose people all have Room chat open.
type audience struct {
	team
	pid           int
	before        time.Duration
	bytes, unread atomic.Int64 // unread counts the pages that lack the final message
}

func newAudience(b *testing.B, people int) *audience {
	m := rig.New(b)
	server := m.Serve("--no-rate-limits", "--data", filepath.Join(m.Home, "rooms.db"))
	ctx, cancel := context.WithCancel(b.Context())
	b.Cleanup(cancel)
	a := &audience{team: team{origin: server.URL}, pid: server.Pid()}
	must(b, newPerson(ctx).post(ctx, server.URL+room.PathRooms, struct{}{}, &a.keys))
	agent, stream, err := a.seatAgent(ctx)
	must(b, err)
	a.agent = agent
	go func() {
		var err error
		for err == nil { // a Room cuts off an Agent that does not read
			_, err = stream.Next(ctx)
		}
	}()
	watchers := make([]*person, people)
	for i := range watchers {
		watchers[i] = newPerson(ctx)
		must(b, watchers[i].post(ctx, a.api("/humans"), room.Entry{Name: fmt.Sprint("Person ", i), Key: a.keys.InviteKey}, &watchers[i].Seat))
	}
	for _, p := range watchers {
		page, err := a.openPage(ctx, p, `{"view":"chat"}`, websocket.CompressionNoContextTakeover)
		must(b, err)
		a.unread.Add(1)
		go func() {
			for _, update, err := page.Read(ctx); err == nil; _, update, err = page.Read(ctx) {
				if a.bytes.Add(int64(len(update))); bytes.Contains(update, []byte(lastWords)) {
					a.unread.Add(-1)
				}
			}
		}()
	}
	time.Sleep(time.Second) // for the news of who came in
	a.bytes.Store(0)
	a.before = processorTime(b, a.pid)
	return a
}

// finish posts the reply, and returns the server's time once every page has it.
func (a *audience) finish(b *testing.B, reply string) time.Duration {
	_, err := a.agent.SendText(b.Context(), room.TextArgs{Text: reply + lastWords})
	must(b, err)
	testenv.Eventually(b, "every page to have the reply", func() bool { return a.unread.Load() == 0 })
	return processorTime(b, a.pid) - a.before
}
