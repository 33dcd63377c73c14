package apps

import (
	"cmp"
	"encoding/json"
	"errors"
	"slices"
	"time"

	"free4chat-agent/room"
	"free4chat-agent/room/server/state/seq"
)

// A page that lets this much pile up is cut off, and connects again.
const (
	maxAppQueue      = 512
	maxAppQueueBytes = 1 << 20
)

// Link is one App that is open in one page. Shared state and the roster are
// not queued: the page is next sent what is, however much it missed.
type Link struct {
	user    *User
	app     *App
	release func()

	ready  bool
	active int64 // when the person last used the App

	// What the page has been told. people is nil until the answer to AppReady.
	people   []room.AppPerson
	readOnly bool
	revision int64
	access   *room.CapabilityAccess

	queue      []room.AppMessage
	queueBytes int
}

// Source is what runs in an App's sandbox: exactly one field is set.
type Source struct {
	Bundle  *room.Bundle
	Listing *room.CatalogApp
}

// Open opens an App. A Generated App must be at the bundleRevision that the
// page expects. The link lasts until Close.
func (u *User) Open(instanceID string, bundleRevision int64) (*Link, Source, error) {
	p := u.apps.app(instanceID)
	if p == nil || p.BundleRevision != bundleRevision {
		return nil, Source{}, errNoApp
	}
	release, err := u.seat.Hold()
	if err != nil {
		return nil, Source{}, err
	}
	l := &Link{user: u, app: p, release: release}
	p.links = append(p.links, l)
	return l, Source{p.Bundle, p.listing}, nil
}

// Close records that the page has gone.
func (l *Link) Close() {
	l.stop(room.Refuse("host_disconnected", "The browser that had the App open went away. It may have acted on the request."))
	l.app.links = seq.Without(l.app.links, l)
	l.release()
}

// stop records that the App no longer runs, and fails the requests that it had.
func (l *Link) stop(why error) {
	for _, c := range slices.Clone(l.user.apps.calls) {
		if c.host == l {
			c.end(nil, why)
		}
	}
	l.setReady(false)
}

func (l *Link) setReady(ready bool) {
	if l.ready != ready && l.app.listing != nil {
		l.user.apps.room.RosterChanged() // Agents are told which Room Apps are open
	}
	l.ready, l.active, l.people, l.queue, l.queueBytes = ready, l.user.apps.room.Now(), nil, nil, 0
}

func (l *Link) present() bool { return l.ready && l.user.seat.Seated() }

func (l *Link) removed() bool { return !slices.Contains(l.user.apps.All, l.app) }

func (l *Link) overrun() bool {
	return len(l.queue) > maxAppQueue || l.queueBytes > maxAppQueueBytes
}

func (l *Link) push(m room.AppMessage) {
	if !l.overrun() {
		l.queue, l.queueBytes = append(l.queue, m), l.queueBytes+len(m.Payload)
	}
}

// Pending reports whether Next has something to give that the Room's Version
// would not tell of.
func (l *Link) Pending() bool { return l.ready && (l.people == nil || len(l.queue) > 0) }

// Next returns what the page is owed. The shared state goes first, so that an
// App which hears of a conflict already has what it conflicted with.
func (l *Link) Next() (messages []room.AppMessage, err error) {
	if l.removed() {
		return nil, errNoApp
	}
	if !l.ready {
		return nil, nil
	}
	if l.overrun() {
		return nil, room.Refuse("app_overrun", "This page fell too far behind the App.")
	}
	p, readOnly := l.app, l.user.Role == room.Viewer
	var people []room.AppPerson
	for _, each := range l.user.apps.room.Present() {
		people = append(people, appPerson(each.Author))
	}
	if l.people == nil {
		messages = append(messages, room.AppMessage{
			Type: room.AppReady, Self: new(appPerson(l.user.Author)), Participants: people, ReadOnly: readOnly,
			Revision: new(p.StateRevision), State: p.State,
		})
	} else {
		if readOnly != l.readOnly || !slices.Equal(people, l.people) {
			messages = append(messages, room.AppMessage{Type: room.AppPeople, Participants: people, ReadOnly: readOnly})
		}
		if l.revision != p.StateRevision {
			messages = append(messages, room.AppMessage{Type: room.AppSharedState, Revision: new(p.StateRevision), State: p.State, Source: p.Writer})
		}
	}
	messages = slices.Concat(messages, l.accessNews(), l.queue)
	l.people, l.readOnly, l.revision, l.queue, l.queueBytes = people, readOnly, p.StateRevision, nil, 0
	return messages, nil
}

func appPerson(a room.Author) room.AppPerson {
	return room.AppPerson{ID: a.ID, Name: a.Name, Kind: a.Kind}
}

// Receive takes a message from the page. Any refusal is queued for it.
func (l *Link) Receive(m room.AppMessage) {
	answer := room.AppMessage{Type: room.AppError, RequestID: room.Cut(m.RequestID, 64)}
	var err error
	switch curated := l.app.listing != nil; {
	case m.Type == room.AppReady:
		l.setReady(true)
	case m.Type == room.AppUnready:
		l.stop(room.Refuse("host_unavailable", "The App was closed before it answered. It may have acted on the request."))
	case !l.ready || l.removed():
	case m.Type == room.AppSendState:
		answer.Type, l.active = room.AppStateResult, l.user.apps.room.Now()
		if err = l.mayWrite(); err == nil {
			err = l.user.writeState(l.app, m.ExpectedRevision, m.State)
		}
	case !curated && m.Type == room.AppCall:
		if err = l.relayCall(m); err != nil {
			answer.Type = room.AppCallResult
		}
	case curated && m.Type == room.AppAgentResponse:
		l.respond(m)
	case curated && (m.Type == room.AppSendReliable || m.Type == room.AppSendRealtime):
		err = l.relay(m)
	case curated && m.Type == room.AppSendTo:
		answer.Type, err = room.AppUnicastResult, l.relay(m)
	default:
		err = room.Refuse("unsupported_message", "This App cannot send a message of that type.")
	}
	if refusal, ok := errors.AsType[*room.Refusal](err); ok {
		answer.Error, answer.Message = refusal.Code, refusal.Message
	}
	if answer.Type != room.AppError {
		answer.OK = new(err == nil)
	}
	if answer.OK != nil || err != nil {
		l.push(answer)
	}
}

func (l *Link) mayWrite() error { return l.user.seat.May(room.Collaborator) }

// relay passes a Room App's message to its copies in other pages.
func (l *Link) relay(m room.AppMessage) error {
	if err := cmp.Or(l.mayWrite(), checkPayload(m.Payload)); err != nil {
		return err
	}
	const reliable, realtime, bytes = 20, 60, 256 << 10
	use := &l.user.use
	spend := func(on *meter, messages, bytes int) bool {
		return on.spend(l.user.apps.room.Now(), allowance{time.Second, messages, bytes}, len(m.Payload))
	}
	out := room.AppMessage{Source: l.user.ID, Payload: m.Payload}
	var allowed bool
	switch m.Type {
	case room.AppSendTo:
		out.Type, allowed = room.AppUnicast, spend(&use.unicast, 10, 64<<10)
	case room.AppSendReliable:
		out.Type, allowed = room.AppReliable, spend(&use.reliable, reliable, bytes) && spend(&use.broadcast, reliable+realtime, bytes)
	default:
		out.Type, allowed = room.AppRealtime, spend(&use.realtime, realtime, bytes) && spend(&use.broadcast, reliable+realtime, bytes)
	}
	if !allowed {
		return room.CodeRateLimited.Because("The App is sending too fast.")
	}
	delivered := false
	for _, other := range l.app.links {
		if other != l && other.present() && (out.Type != room.AppUnicast || other.user.ID == m.Target) {
			other.push(out)
			delivered = true
		}
	}
	if !delivered && out.Type == room.AppUnicast {
		return room.Refuse("delivery_unavailable", "That person does not have the App open.")
	}
	return nil
}

func checkPayload(payload json.RawMessage) error {
	var fields map[string]json.RawMessage
	if json.Unmarshal(payload, &fields) != nil || fields == nil || fields["sourceParticipantId"] != nil {
		return room.Refuse("unsupported_message", "A payload is an object, with no sourceParticipantId of its own.")
	}
	return room.CheckObject(payload, room.MaxAppPayloadBytes, "payload_too_large", "The payload")
}
