// Package calls answers the calls that people make, from Generated Apps, to the
// Adapters of this machine.
//
// The Room says which Human may call from which App. A call comes on that
// Human's own data channel, or relayed by the Room's server with the Human
// named, and never says itself who made it. No call starts a turn, none is kept
// for later, and an invoke is in the audit record before the Adapter hears of it.
// An App invokes nothing until an approver has allowed that revision of it that
// capability, on a card. Such a grant lasts until the resident ends.
package calls

import (
	"context"
	"encoding/json"
	"errors"
	"slices"
	"sync"
	"time"

	"github.com/rs/zerolog"

	"free4chat-agent/acp"
	"free4chat-agent/adapter"
	"free4chat-agent/internal/redact"
	"free4chat-agent/room"
	"free4chat-agent/runtime/media/peer"
)

// callTimeout is below the 10 seconds after which an App gives up.
const callTimeout = 8 * time.Second

// Adapters is what a Switchboard needs of an *adapter.Set.
type Adapters interface {
	Observe(ctx context.Context, id string) (json.RawMessage, error)
	Invoke(ctx context.Context, id, action string, args json.RawMessage, record func() error) (json.RawMessage, error)
}

// Config connects a Switchboard.
type Config struct {
	Adapters Adapters
	// Offered returns the capabilities that the Room may call now.
	Offered func() []room.Descriptor
	// Ask puts a card before the approvers of a Task, and returns their choice
	// once it is in the audit record.
	Ask func(ctx context.Context, taskID string, card acp.PermissionRequest) acp.Decision
	// Record puts an invoke in the audit record.
	Record  func(by room.Author, call room.Call) error
	Secrets *redact.Secrets
	Log     zerolog.Logger // gets no arguments and no results
}

// View is the Room as one connection of a seat last described it.
type View struct {
	Seat      peer.Signaler
	Self      string // the seat's participant id
	Roster    []room.RosterEntry
	Transport room.ParticipantTransport
	Explains  bool // its pages take a refusal's reason
}

// routesOf returns the routes from a Human to this very Agent.
func (v View) routesOf(human string) []room.CapabilityRoute {
	return slices.DeleteFunc(slices.Clone(v.Transport.Routes), func(r room.CapabilityRoute) bool {
		return r.HumanParticipantID != human || r.AgentParticipantID != v.Self
	})
}

// callers returns the Humans who are to have a lane.
func (v View) callers() []room.DataSource {
	sources := slices.DeleteFunc(slices.Clone(v.Transport.Sources), func(s room.DataSource) bool { return len(v.routesOf(s.ParticipantID)) == 0 })
	return sources[:min(len(sources), maxLanes)]
}

func (v View) author(id string) room.Author {
	if i := slices.IndexFunc(v.Roster, func(p room.RosterEntry) bool { return p.ID == id }); i >= 0 {
		return v.Roster[i].Author
	}
	return room.Author{ID: id, Kind: room.Human}
}

// Switchboard serves the calls to one resident. It is safe for concurrent use.
type Switchboard struct {
	config  Config
	stirred chan struct{}
	working sync.WaitGroup // of the calls and the cards

	mu     sync.Mutex // guards the fields below
	view   View
	gate   gate
	grants grants
	latest map[string]chan struct{} // by capability: closed when its newest call ends
	hangUp context.CancelFunc       // ends the data session
	closed bool
}

// New returns a Switchboard with no routes. The caller must call Run.
func New(config Config) *Switchboard {
	return &Switchboard{config: config, stirred: make(chan struct{}, 1), latest: map[string]chan struct{}{}, hangUp: func() {}}
}

// Update says who may call from now on, and does not block. Pass the zero View
// when the event stream is lost: a revocation could then go unseen.
func (s *Switchboard) Update(view View) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.view = view; len(view.callers()) == 0 {
		s.hangUp()
	}
	s.stir()
}

func (s *Switchboard) stir() {
	select {
	case s.stirred <- struct{}{}:
	default:
	}
}

// Relay serves a call that came through the Room's server. It does not wait
// for the Adapter, and calls reply at most once.
func (s *Switchboard) Relay(ctx context.Context, call *room.RelayedCall, reply func([]byte)) {
	s.take(ctx, call.Message, reply, func(v View) []room.CapabilityRoute {
		if call.Route == nil || call.Route.AgentParticipantID != v.Self {
			return nil
		}
		return []room.CapabilityRoute{*call.Route}
	})
}

// take judges a message by the routes of its sender, and starts what it asks.
func (s *Switchboard) take(ctx context.Context, data []byte, reply func([]byte), routes func(View) []room.CapabilityRoute) {
	offered := s.config.Offered()
	s.mu.Lock()
	v, answered := s.gate.admit(time.Now(), data, routes(s.view), offered)
	answered = answered && !s.closed
	if answered && v.refusal == "" && v.Operation == room.Invoke {
		s.requireGrant(&v)
	}
	if answered && v.refusal == "" {
		s.start(ctx, v, reply)
	}
	if !s.view.Explains {
		v.reason = ""
	}
	s.mu.Unlock()
	if answered && v.refusal != "" {
		reply(answer(v.Call, nil, v.refusal, v.reason))
	}
}

// requireGrant refuses an invoke that no approver has allowed, and asks them. The
// call is not kept for the answer, which may come minutes after the click. The
// caller holds s.mu.
func (s *Switchboard) requireGrant(v *verdict) {
	want := grantFor(v.Call, v.capability)
	reason, ask := s.grants.judge(time.Now(), want)
	if reason == "" {
		return
	}
	s.gate.release(*v)
	v.refusal, v.reason = room.CallUnauthorized, reason
	if !ask {
		return
	}
	ctx, withdraw := context.WithCancel(context.Background()) // the card outlasts the caller's link
	q, taskID, request := &question{grant: want, withdraw: withdraw}, v.TaskRequestID, card(want, v.capability, s.view.author(v.human))
	s.grants.open(q)
	s.working.Go(func() {
		defer withdraw()
		decision := s.config.Ask(ctx, taskID, request)
		s.mu.Lock()
		defer s.mu.Unlock()
		s.grants.settle(time.Now(), q, decision.OptionID == allowOption)
	})
}

// start runs a call behind the earlier ones to its capability, so that "on"
// and then "off" leaves it off. The caller holds s.mu.
func (s *Switchboard) start(ctx context.Context, v verdict, reply func([]byte)) {
	by, before, done := s.view.author(v.human), s.latest[v.CapabilityID], make(chan struct{})
	s.latest[v.CapabilityID] = done
	s.working.Go(func() {
		ctx, cancel := context.WithTimeout(ctx, callTimeout)
		defer cancel()
		if before != nil {
			<-before // its deadline is earlier than ours
		}
		result, err := s.call(ctx, by, v.Call)
		s.mu.Lock()
		s.gate.release(v)
		s.mu.Unlock()
		close(done)

		failure := failureOf(err)
		if err != nil {
			s.config.Log.Warn().Str("capability", v.CapabilityID).Str("operation", v.Operation).Str("error", failure).Msg("capability_call_failed")
		}
		reply(answer(v.Call, result, failure, ""))
	})
}

func (s *Switchboard) call(ctx context.Context, by room.Author, c room.Call) (result json.RawMessage, err error) {
	if c.Operation == room.Observe {
		result, err = s.config.Adapters.Observe(ctx, c.CapabilityID)
	} else {
		result, err = s.config.Adapters.Invoke(ctx, c.CapabilityID, c.Action, c.Args, func() error { return s.config.Record(by, c) })
	}
	if err != nil {
		return nil, err
	}
	if result, err = room.ResultForApp(c.CapabilityID, c.Operation, json.RawMessage(s.config.Secrets.String(string(result)))); err != nil {
		return nil, adapter.ErrResultWithheld
	}
	return result, nil
}

// failureOf returns all that an App may know of an error, whose text can name
// local files.
func failureOf(err error) string {
	switch {
	case err == nil:
		return ""
	case errors.Is(err, adapter.ErrBusy):
		return room.CallBusy
	case errors.Is(err, adapter.ErrTimeout), errors.Is(err, context.DeadlineExceeded):
		return room.CallTimeout
	case errors.Is(err, room.ErrInvalidArguments), errors.Is(err, room.ErrUnsupportedAction):
		return room.CallInvalid
	case errors.Is(err, adapter.ErrResultWithheld), errors.Is(err, adapter.ErrMalformed), errors.Is(err, room.ErrPayloadTooLarge):
		return room.CallControllerError
	}
	return room.CallUnavailable
}
