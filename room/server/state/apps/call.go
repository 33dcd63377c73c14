package apps

import (
	"cmp"
	"encoding/json"
	"slices"
	"strings"

	"free4chat-agent/room"
	"free4chat-agent/room/server/state/seq"
)

const (
	maxAppCalls = 4 // in flight, in a Room
	maxAppError = 256
)

// Call is an Agent's request to a Room App. The Room's Version rises when it
// is Done. It is put to one page, once.
type Call struct {
	Done   bool
	Result json.RawMessage
	Err    error

	id       string
	agent    *User
	host     *Link
	deadline int64
}

// appHost returns the page that answers for a Room App. A viewer's page never
// does, since it would speak for the App. Of several, a hosted Room takes none;
// ours takes the one in use most lately, which is the least likely to be asleep.
func (a *Apps) appHost(p *App) (*Link, room.Code) {
	hosts := slices.DeleteFunc(slices.Clone(p.links), func(l *Link) bool { return !l.present() || l.mayWrite() != nil })
	switch {
	case len(hosts) == 0:
		return nil, codeNoHost
	case len(hosts) > 1 && !a.rules.PicksAppHost:
		return nil, "ambiguous_host"
	}
	return slices.MaxFunc(hosts, func(a, b *Link) int { return cmp.Compare(a.active, b.active) }), ""
}

const codeNoHost room.Code = "host_unavailable"

func (a *Apps) describeApp(p *App) room.App {
	_, why := a.appHost(p)
	return room.App{AppInstanceID: p.AppInstanceID, AppID: p.listing.ID, Title: p.Title, Source: "curated", Callable: why == "", UnavailableReason: why}
}

// Opened returns the Room Apps that Agents are told of.
func (a *Apps) Opened() []room.App {
	list := []room.App{}
	for _, p := range a.All {
		if p.listing == nil {
			continue
		}
		if described := a.describeApp(p); described.UnavailableReason != codeNoHost {
			list = append(list, described)
		}
	}
	return list
}

// Request puts a checked request to a Room App.
func (u *User) Request(request room.AppRequest) (*Call, error) {
	a := u.apps
	p := a.app(request.AppInstanceID)
	switch {
	case !u.seat.Streaming() && !a.rules.PicksAppHost:
		return nil, room.CodeUnauthorized.Because("Open the event stream first.")
	case p == nil || p.listing == nil:
		return nil, room.Refuse("app_unavailable", "This Room has no such Room App. Use an appInstanceId that roomApps lists.")
	case len(a.calls) >= maxAppCalls:
		return nil, room.Refuse("too_many_requests", "The Room's Apps have %d requests to answer already. Try again shortly.", maxAppCalls)
	}
	host, why := a.appHost(p)
	switch {
	case why == codeNoHost:
		return nil, why.Because("Nobody who may write has the App open. Ask a person to open it.")
	case why != "":
		return nil, why.Because("The App is open in several pages. Ask that all but one close it.")
	}
	c := &Call{id: a.room.NewID(), agent: u, host: host, deadline: a.room.Now() + room.AppRequestTimeout.Milliseconds()}
	a.calls = append(a.calls, c)
	host.push(room.AppMessage{Type: room.AppAgentRequest, RequestID: c.id, Payload: request.Payload})
	return c, nil
}

// respond takes an App's answer. An unknown, repeated or late one is dropped.
func (l *Link) respond(m room.AppMessage) {
	c := seq.Find(l.user.apps.calls, func(c *Call) bool { return c.id == m.RequestID && c.host == l })
	switch text := strings.TrimSpace(string(m.Error)); {
	case c == nil:
	case m.OK != nil && *m.OK:
		c.end(m.Result, room.CheckObject(m.Result, room.MaxAppPayloadBytes, "invalid_response", "The App's answer"))
	case text == "":
		c.end(nil, &Failure{Text: "app_request_failed"})
	default:
		c.end(nil, &Failure{Text: room.Cut(text, maxAppError)})
	}
}

// Failure is an App's own refusal of a request. Its Text stands where a
// Room's code would, but must never be acted on as one.
type Failure struct{ Text string }

func (f *Failure) Error() string { return f.Text }

func (c *Call) end(result json.RawMessage, err error) {
	a := c.agent.apps
	c.Done, c.Result, c.Err = true, result, err
	a.calls = seq.Without(a.calls, c)
	a.room.Changed()
}

// Expire ends the requests that are overdue. Their page goes last in
// line for the next one.
func (a *Apps) Expire() {
	for _, c := range slices.Clone(a.calls) {
		if a.room.Now() >= c.deadline {
			c.host.active = 0
			c.end(nil, room.Refuse("timeout", "The App did not answer within %d seconds. It may have acted on the request.", int(room.AppRequestTimeout.Seconds())))
		}
	}
}

// Deadline returns when Expire next has something to do, if that is before next.
func (a *Apps) Deadline(next int64) int64 {
	for _, c := range a.calls {
		next = min(next, c.deadline)
	}
	return next
}

// Disconnected ends the calls from and to an Agent whose stream has closed.
func (u *User) Disconnected() {
	u.relays = nil
	for _, c := range slices.Clone(u.apps.calls) {
		if c.agent == u {
			c.end(nil, room.CodeAgentDisconnected.Because("The Agent's stream closed before the App answered."))
		}
	}
}
