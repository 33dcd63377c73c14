package calls

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"free4chat-agent/adapter"
	"free4chat-agent/internal/redact"
	"free4chat-agent/room"
)

const request = `{"protocolVersion":1,"appInstanceId":"app","lane":"reliable","payload":{"type":"runtime-capability-request",` +
	`"requestId":"r1","appInstanceId":"app","bundleRevision":1,"taskRequestId":"task","agentParticipantId":"agent",` +
	`"capabilityId":"sign","operation":"invoke","action":"show","args":{"text":"hello"}}}`

var offered = []room.Descriptor{{CapabilityID: "sign", Actions: []room.Action{{
	Name: "show", Input: room.ActionInput{Properties: map[string]string{"text": "string"}},
}}}}

func routeOf(human string) room.CapabilityRoute {
	return room.CapabilityRoute{
		AppInstanceID: "app", BundleRevision: 1, TaskRequestID: "task", AgentParticipantID: "agent",
		HumanParticipantID: human, CapabilityIDs: []string{"sign", "withdrawn"},
	}
}

// edited returns the request with pairs of old and new text replaced.
func edited(pairs ...string) []byte { return []byte(strings.NewReplacer(pairs...).Replace(request)) }

func (g *gate) judge(now time.Time, human string, data []byte) (verdict, string) {
	switch v, answered := g.admit(now, data, []room.CapabilityRoute{routeOf(human)}, offered); {
	case !answered:
		return v, "dropped"
	case v.refusal != "":
		return v, v.refusal
	default:
		return v, "run"
	}
}

func TestWhatBecomesOfAMessage(t *testing.T) {
	for _, c := range [][3]string{
		{"hello", "bye", "run"},
		{request, "ack", "dropped"},
		{"hello", strings.Repeat("x", room.MaxCallBytes), "dropped"},
		{`"protocolVersion":1`, `"protocolVersion":2`, "dropped"},
		{"reliable", "realtime", "dropped"},
		{"-request", "-result", "dropped"},
		{`"app","lane"`, `"other","lane"`, "dropped"},
		{`"app"`, `"other"`, "dropped"},
		{`"bundleRevision":1`, `"bundleRevision":2`, "dropped"},
		{`"task"`, `"other"`, "dropped"},
		{`"agent"`, `"other"`, "dropped"},
		{`"sign"`, `"other"`, "dropped"},
		{"r1", "", "dropped"},
		{"r1", "r1 ", "dropped"},
		{"r1", strings.Repeat("r", 65), "dropped"},
		{`"sign"`, `"withdrawn"`, "unauthorized"},
		{`"invoke","action":"show","args":{"text":"hello"}`, `"observe"`, "unauthorized"},
		{`"invoke"`, `"list"`, "unauthorized"},
		{`"show"`, `"hide"`, "unauthorized"},
		{`,"args":{"text":"hello"}`, "", "unauthorized"},
		{`"hello"`, "1", "unauthorized"},
		{"hello", "https://example.com", "unauthorized"},
	} {
		if _, got := new(gate).judge(time.Time{}, "ada", edited(c[0], c[1])); got != c[2] {
			t.Errorf("%.40s for %.40s: %s, want %s", c[1], c[0], got, c[2])
		}
	}
}

func TestRepeatsAreDroppedAndOverloadIsBusy(t *testing.T) {
	g, now := new(gate), time.Time{}
	want := func(human, id, want string) verdict {
		t.Helper()
		v, got := g.judge(now, human, edited("r1", id))
		if got != want {
			t.Fatalf("%s's %s: %s, want %s", human, id, got, want)
		}
		return v
	}
	g.release(want("ada", "a", "run"))
	want("ada", "a", "dropped")
	now = now.Add(repeatWindow)
	first := want("ada", "a", "run")
	for _, id := range []string{"b", "c", "d"} {
		want("ada", id, "run")
	}
	want("ada", "e", "busy")
	g.release(first)
	want("ada", "e", "run")
	for i := range maxRunning - maxRunningEach {
		want(fmt.Sprint("guest", i), "a", "run")
	}
	want("bo", "a", "busy")
}

func FuzzMessage(f *testing.F) {
	f.Add([]byte(request))
	f.Fuzz(func(t *testing.T, data []byte) {
		v, outcome := new(gate).judge(time.Time{}, "ada", data)
		if outcome == "run" && (v.human != "ada" || v.CapabilityID != "sign" || v.Action != "show" || len(v.Args) == 0) {
			t.Errorf("%+v would run", v)
		}
		if outcome != "dropped" && !json.Valid(answer(v.Call, nil, room.CallBusy, v.reason)) {
			t.Errorf("%+v has no answer", v)
		}
	})
}

// sign is an Adapter on virtual time, which answers as its text says.
type sign struct{ Adapters }

func (*sign) Invoke(ctx context.Context, _, _ string, args json.RawMessage, record func() error) (json.RawMessage, error) {
	if ctx.Err() != nil {
		return nil, ctx.Err()
	}
	var a struct{ Text string }
	_, _ = json.Unmarshal(args, &a), record()
	switch a.Text {
	case "hang":
		<-ctx.Done()
		return nil, ctx.Err()
	case "crash":
		return nil, fmt.Errorf("%w: /home/ada/sign.py ended", adapter.ErrUnavailable)
	case "unsafe":
		return json.RawMessage(`{"path":1}`), nil
	case "slow":
		time.Sleep(time.Second)
	}
	return json.Marshal(a.Text)
}

// relayAll makes calls at once, and returns how each ended and what was recorded.
func relayAll(t *testing.T, texts ...string) (answers, records []string) {
	synctest.Test(t, func(t *testing.T) {
		s := New(Config{
			Adapters: new(sign), Offered: func() []room.Descriptor { return offered }, Secrets: redact.New("swordfish"),
			Record: func(by room.Author, c room.Call) error {
				records = append(records, by.Name+string(c.Args))
				return nil
			},
		})
		s.Update(View{Self: "agent", Roster: []room.RosterEntry{{Author: room.Author{ID: "ada", Name: "Ada"}}}})
		s.grants.allowed = []grant{grantFor(room.Call{AppInstanceID: "app", BundleRevision: 1}, offered[0])}
		answers = make([]string, len(texts))
		for i, text := range texts {
			s.Relay(t.Context(), &room.RelayedCall{Route: new(routeOf("ada")), Message: edited("r1", text, "hello", text)}, func(data []byte) {
				var m room.LaneMessage
				_ = json.Unmarshal(data, &m)
				answers[i] = m.Payload.Error + string(m.Payload.Result)
			})
		}
		s.close()
	})
	return answers, records
}

func TestCallsKeepTheirOrderAndTellAnAppOnlyWhatItMayKnow(t *testing.T) {
	answers, records := relayAll(t, "slow", "crash", "unsafe", "swordfish", "fifth")
	if want := []string{`{"value":"slow"}`, "unavailable", "controller_error", `{"value":"[REDACTED]"}`, "busy"}; !slices.Equal(answers, want) {
		t.Errorf("the answers are %q, want %q", answers, want)
	}
	if want := `Ada{"text":"slow"} Ada{"text":"crash"} Ada{"text":"unsafe"} Ada{"text":"swordfish"}`; strings.Join(records, " ") != want {
		t.Errorf("the records are %q", records)
	}
}

func TestAnAppHearsOfATimeoutBeforeItGivesUp(t *testing.T) {
	if answers, _ := relayAll(t, "hang"); answers[0] != room.CallTimeout {
		t.Errorf("the answers are %q", answers)
	}
}

func TestOnlyRoutesToThisAgentOnACurrentSessionCount(t *testing.T) {
	foreign := routeOf("bo")
	foreign.AgentParticipantID = "other"
	ada := room.DataSource{ParticipantID: "ada", SessionID: "new"}
	view := View{Self: "agent", Transport: room.ParticipantTransport{
		Routes: []room.CapabilityRoute{routeOf("ada"), foreign}, Sources: []room.DataSource{ada, {ParticipantID: "bo", SessionID: "b"}},
	}}
	former := lane{DataSource: room.DataSource{ParticipantID: "ada", SessionID: "old"}, alive: t.Context()}
	if !slices.Equal(view.callers(), []room.DataSource{ada}) || len(former.routes(view)) > 0 {
		t.Errorf("the callers are %v, and a former session has %v", view.callers(), former.routes(view))
	}
}
