package calls

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"free4chat-agent/room"
)

const (
	maxRunningEach = 4 // for one Human
	maxRunning     = 16
	maxReason      = 300

	repeatWindow  = 30 * time.Second
	maxRemembered = 1024 // the oldest request ids make way
)

// gate holds the rules for a message from a Human. It is a plain value.
type gate struct {
	running []ticket
	seen    []sighting // oldest first
}

// ticket names a call. Two Humans may use the same request id.
type ticket struct{ human, requestID string }

type sighting struct {
	ticket
	at time.Time
}

// verdict is what to do about a message that is not simply dropped.
type verdict struct {
	room.Call
	human      string
	capability room.Descriptor
	refusal    string // the error to answer with; without one, run the call and then release it
	reason     string // for the refusal, in words for the person
}

// admit judges a message. routes are those of the Human on whose lane it came,
// and offered is what the resident exposes now. A message that is no call on
// one of the routes gets no answer, nor does a repeat, since the answer to that
// would be taken for the answer to the first.
func (g *gate) admit(now time.Time, data []byte, routes []room.CapabilityRoute, offered []room.Descriptor) (v verdict, answered bool) {
	call, ok := parse(data)
	i := slices.IndexFunc(routes, func(r room.CapabilityRoute) bool { return r.Allows(call) })
	if !ok || i < 0 {
		return v, false
	}
	v = verdict{Call: call, human: routes[i].HumanParticipantID}
	if i := slices.IndexFunc(offered, func(d room.Descriptor) bool { return d.CapabilityID == call.CapabilityID }); i >= 0 {
		v.capability = offered[i]
	}
	t := ticket{v.human, call.RequestID}
	switch err := check(call, v.capability); {
	case g.repeats(now, t):
		return v, false
	case err != nil:
		v.refusal, v.reason = room.CallUnauthorized, room.Cut(fmt.Sprintf("The App's call was refused: %v.", err), maxReason)
	case g.full(v.human):
		v.refusal = room.CallBusy
	default:
		g.running = append(g.running, t)
		g.seen = append(g.seen[max(0, len(g.seen)+1-maxRemembered):], sighting{t, now})
	}
	return v, true
}

// release records the end of a call that was admitted.
func (g *gate) release(v verdict) {
	g.running = slices.DeleteFunc(g.running, func(t ticket) bool { return t == ticket{v.human, v.RequestID} })
}

func parse(data []byte) (room.Call, bool) {
	var m room.LaneMessage
	if len(data) > room.MaxCallBytes || json.Unmarshal(data, &m) != nil {
		return room.Call{}, false
	}
	c, id := m.Payload, m.Payload.RequestID
	return c, m.ProtocolVersion == room.LaneVersion && m.Lane == room.ReliableLane && m.AppInstanceID == c.AppInstanceID &&
		c.Type == room.CallRequest && id != "" && len(id) <= room.MaxCallRequestID && id == strings.TrimSpace(id)
}

func (g *gate) repeats(now time.Time, t ticket) bool {
	for len(g.seen) > 0 && now.Sub(g.seen[0].at) >= repeatWindow {
		g.seen = g.seen[1:]
	}
	return slices.Contains(g.running, t) || slices.ContainsFunc(g.seen, func(s sighting) bool { return s.ticket == t })
}

func (g *gate) full(human string) bool {
	theirs := 0
	for _, t := range g.running {
		if t.human == human {
			theirs++
		}
	}
	return theirs >= maxRunningEach || len(g.running) >= maxRunning
}

// check says why a capability, which is zero if it is not offered, cannot take a call.
func check(c room.Call, d room.Descriptor) error {
	switch {
	case d.CapabilityID == "":
		return errors.New("that capability is no longer offered")
	case c.Operation == room.Invoke:
		return cmp.Or(d.CheckCall(c.Action, c.Args), room.CheckSafe(c.Args))
	case c.Operation != room.Observe || c.Action != "" || c.Args != nil:
		return errors.New("it is neither an invoke nor a plain observe")
	case !d.Observe:
		return errors.New("that capability cannot be observed")
	}
	return nil
}

// answer returns the message that ends a call: with its result, or else with
// the error that an App is to hear.
func answer(c room.Call, result json.RawMessage, failure, reason string) []byte {
	c.Type, c.Action, c.Args = room.CallResult, "", nil
	c.OK, c.Result, c.Error, c.Message = failure == "", nil, failure, reason
	if c.OK {
		c.Result = result
	}
	data, err := json.Marshal(room.LaneMessage{ProtocolVersion: room.LaneVersion, AppInstanceID: c.AppInstanceID, Lane: room.ReliableLane, Payload: c})
	if c.OK && (err != nil || len(data) > room.MaxCallBytes) {
		return answer(c, nil, room.CallControllerError, "")
	}
	return data
}
