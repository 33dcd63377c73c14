package state

import (
	"cmp"
	"encoding/json"
	"slices"
	"strings"

	"free4chat-agent/room"
)

const (
	maxAppCalls = 4 // in flight, in a Room
	maxAppError = 256
)

// AppCall is an Agent's request to a Room App. The Room's Version rises when it
// is Done. It is put to one page, once.
type AppCall struct {
	Done   bool
	Result json.RawMessage
	Err    error

	id       string
	agent    *seat
	host     *AppLink
	deadline int64
}

// appHost returns the page that answers for a Room App. A viewer's page never
// does, since it would speak for the App. Of several, a hosted Room takes none;
// ours takes the one in use most lately, which is the least likely to be asleep.
func (r *Room) appHost(p *app) (*AppLink, room.Code) {
	hosts := slices.DeleteFunc(slices.Clone(p.links), func(l *AppLink) bool { return !l.present() || l.mayWrite() != nil })
	switch {
	case len(hosts) == 0:
		return nil, codeNoHost
	case len(hosts) > 1 && !r.rules.PicksAppHost:
		return nil, "ambiguous_host"
	}
	return slices.MaxFunc(hosts, func(a, b *AppLink) int { return cmp.Compare(a.active, b.active) }), ""
}

const codeNoHost room.Code = "host_unavailable"

func (r *Room) describeApp(p *app) room.App {
	_, why := r.appHost(p)
	return room.App{AppInstanceID: p.AppInstanceID, AppID: p.listing.ID, Title: p.Title, Source: "curated", Callable: why == "", UnavailableReason: why}
}

// openApps returns the Room Apps that Agents are told of.
func (r *Room) openApps() []room.App {
	list := []room.App{}
	for _, p := range r.apps {
		if p.listing == nil {
			continue
		}
		if described := r.describeApp(p); described.UnavailableReason != codeNoHost {
			list = append(list, described)
		}
	}
	return list
}

// RequestApp puts a checked request to a Room App.
func (a Agent) RequestApp(request room.AppRequest) (*AppCall, error) {
	r := a.r
	p := r.app(request.AppInstanceID)
	switch {
	case a.stream == nil && !r.rules.PicksAppHost:
		return nil, room.CodeUnauthorized.Because("Open the event stream first.")
	case p == nil || p.listing == nil:
		return nil, room.Refuse("app_unavailable", "This Room has no such Room App. Use an appInstanceId that roomApps lists.")
	case len(r.appCalls) >= maxAppCalls:
		return nil, room.Refuse("too_many_requests", "The Room's Apps have %d requests to answer already. Try again shortly.", maxAppCalls)
	}
	host, why := r.appHost(p)
	switch {
	case why == codeNoHost:
		return nil, why.Because("Nobody who may write has the App open. Ask a person to open it.")
	case why != "":
		return nil, why.Because("The App is open in several pages. Ask that all but one close it.")
	}
	c := &AppCall{id: r.newID(), agent: a.seat, host: host, deadline: r.now + room.AppRequestTimeout.Milliseconds()}
	r.appCalls = append(r.appCalls, c)
	host.push(room.AppMessage{Type: room.AppAgentRequest, RequestID: c.id, Payload: request.Payload})
	a.renew()
	return c, nil
}

// respond takes an App's answer. An unknown, repeated or late one is dropped.
func (l *AppLink) respond(m room.AppMessage) {
	c := find(l.seat.r.appCalls, func(c *AppCall) bool { return c.id == m.RequestID && c.host == l })
	switch text := strings.TrimSpace(string(m.Error)); {
	case c == nil:
	case m.OK != nil && *m.OK:
		c.end(m.Result, room.CheckObject(m.Result, room.MaxAppPayloadBytes, "invalid_response", "The App's answer"))
	case text == "":
		c.end(nil, &AppFailure{Text: "app_request_failed"})
	default:
		c.end(nil, &AppFailure{Text: room.Cut(text, maxAppError)})
	}
}

// AppFailure is an App's own refusal of a request. Its Text stands where a
// Room's code would, but must never be acted on as one.
type AppFailure struct{ Text string }

func (f *AppFailure) Error() string { return f.Text }

func (c *AppCall) end(result json.RawMessage, err error) {
	r := c.agent.r
	c.Done, c.Result, c.Err = true, result, err
	r.appCalls = without(r.appCalls, c)
	r.version++
}

// expireAppCalls ends the requests that are overdue. Their page goes last in
// line for the next one.
func (r *Room) expireAppCalls() {
	for _, c := range slices.Clone(r.appCalls) {
		if r.now >= c.deadline {
			c.host.active = 0
			c.end(nil, room.Refuse("timeout", "The App did not answer within %d seconds. It may have acted on the request.", int(room.AppRequestTimeout.Seconds())))
		}
	}
}

// endAppCalls ends the requests of an Agent whose stream has closed.
func (s *seat) endAppCalls() {
	for _, c := range slices.Clone(s.r.appCalls) {
		if c.agent == s {
			c.end(nil, room.CodeAgentDisconnected.Because("The Agent's stream closed before the App answered."))
		}
	}
}
