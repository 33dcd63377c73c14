package calls

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"free4chat-agent/acp"
	"free4chat-agent/internal/redact"
	"free4chat-agent/room"
)

func TestAnAppInvokesOnlyWhatAnApproverAllowedThatRevision(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		choices, capabilities := make(chan string), slices.Clone(offered)
		var posted, open atomic.Int32
		var sent int
		s := New(Config{
			Adapters: new(sign), Offered: func() []room.Descriptor { return capabilities }, Secrets: redact.New(),
			Record: func(room.Author, room.Call) error { return nil },
			Ask: func(ctx context.Context, _ string, _ acp.PermissionRequest) (d acp.Decision) {
				synctest.Wait() // for any card that this one replaces
				posted.Add(1)
				open.Add(1)
				select {
				case d.OptionID = <-choices:
				case <-ctx.Done():
				}
				open.Add(-1)
				return d
			},
		})
		s.Update(View{Self: "agent", Explains: true})
		settle := func() { time.Sleep(time.Millisecond) }
		want := func(revision int64, reason string, cards int32) {
			t.Helper()
			route, heard := routeOf("ada"), make(chan []byte, 1)
			route.BundleRevision, sent = revision, sent+1
			message := edited("r1", fmt.Sprint("r", sent), `"bundleRevision":1`, fmt.Sprint(`"bundleRevision":`, revision))
			s.Relay(t.Context(), &room.RelayedCall{Route: &route, Message: message}, func(data []byte) { heard <- data })
			var m room.LaneMessage
			_ = json.Unmarshal(<-heard, &m)
			if settle(); m.Payload.OK != (reason == "") || m.Payload.Message != reason || posted.Load() != cards || open.Load() > 1 {
				t.Fatalf("heard %+v after %d cards, of which %d are open; want %q after %d", m.Payload, posted.Load(), open.Load(), reason, cards)
			}
		}
		choose := func(option string) { choices <- option; settle() }

		want(1, awaitingCard, 1)
		want(1, awaitingCard, 1)
		choose("reject")
		want(1, cardRefused, 1)
		time.Sleep(askAgainAfter)
		want(1, awaitingCard, 2)
		choose(allowOption)
		want(1, "", 2)

		want(2, awaitingCard, 3)
		want(3, awaitingCard, 4)
		choose(allowOption)
		want(3, "", 4)

		capabilities[0].Actions = append(slices.Clip(capabilities[0].Actions), room.Action{Name: "erase"})
		want(3, awaitingCard, 5)
		if s.close(); open.Load() != 0 {
			t.Error("a card outlasted the resident")
		}
	})
}
