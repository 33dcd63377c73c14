// Package resident seats one Harness in one Room, as one participant.
//
// A resident promises that every message addressed to it gets one turn, answers
// a question or is visibly refused; that a finished reply is kept until the Room
// has it; that the status it shows is true; and that a turn which may have had
// effects is never run again. docs/runtime.md tells how.
//
// One goroutine, the loop, owns the resident's state. The others do the I/O: the
// link reads the Room, the outbox and the board write to it, and each turn has
// one for the Harness. They reach the state only by handing the loop a function.
// After each round of those the loop commits, and only then starts turns and
// releases messages.
package resident

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"sync"
	"time"

	"github.com/rs/zerolog"

	"free4chat-agent/acp"
	"free4chat-agent/internal/redact"
	"free4chat-agent/room"
	"free4chat-agent/room/client"
	"free4chat-agent/runtime/calls"
	"free4chat-agent/runtime/media"
	"free4chat-agent/runtime/projection"
	"free4chat-agent/runtime/resident/board"
	"free4chat-agent/runtime/resident/handoff"
	"free4chat-agent/runtime/resident/lanes"
	"free4chat-agent/runtime/resident/link"
	"free4chat-agent/runtime/resident/outbox"
	"free4chat-agent/scope"
)

const firstBatchTimeout = 45 * time.Second

var errNoEvents = errors.New("the Room admitted the Agent but sent it no events; check that any proxy in between passes WebSockets on")

// Resident is a running participant. It is safe for concurrent use.
type Resident struct {
	// These are set by Start and never change.
	config   Config
	welcome  Welcome
	loadable bool // the Harness can load a session by its id
	secrets  *redact.Secrets
	log      zerolog.Logger
	link     *link.Link
	pool     *lanes.Pool
	outbox   *outbox.Outbox
	board    *board.Board
	cards    *projection.Desk
	media    *media.Session
	calls    *calls.Switchboard

	inbox    inbox
	online   crew          // all that talks to the Room
	working  crew          // all that talks to the Harness
	modeGate chan struct{} // held while a mode is applied between turns
	heard    chan struct{} // closed at the first batch
	endOnce  sync.Once
	done     chan struct{}
	cause    error // set before done is closed
	unsaid   error // what a leaving could not tell the Room; set likewise

	// The loop owns the rest.
	record
	pending
	voice
	jobs       map[string]*job // by scope
	seated     *link.Seat      // at the last connection
	roster     []room.RosterEntry
	roomApps   []room.App
	controls   acp.Controls // of a session in its first settings
	handoff    handoff.Desk
	faults     [faultKinds]string
	reconnects bool             // the next batch is the first after a gap
	answering  bool             // a session control is being answered
	announced  room.RuntimeHost // as the Room knows it
	announcing bool
	ending     ending
}

// crew is a set of goroutines that end together.
type crew struct {
	ctx    context.Context
	cancel context.CancelFunc
	sync.WaitGroup
}

// Start seats a resident. ctx bounds only the start, and after an error nothing
// is left running or seated. The Harness is started before the Room is joined,
// so that a broken one leaves no trace there.
func Start(ctx context.Context, c Config) (*Resident, error) {
	c.Harness.Secrets = cmp.Or(c.Harness.Secrets, redact.New())
	server, err := client.New(c.Endpoint, c.Harness.Secrets)
	if err != nil {
		return nil, err
	}
	return StartOn(ctx, c, link.Remote(server), lanes.Child(c.Harness))
}

// StartOn is Start for a server and a Harness of the caller's own making, as in a
// simulation. c.Harness.Secrets must be set.
func StartOn(ctx context.Context, c Config, server link.Server, spawn lanes.Spawn) (*Resident, error) {
	c.Name = cmp.Or(c.Name, room.Cut(c.Harness.Launcher.Name, room.MaxName))
	c.Lanes = min(cmp.Or(c.Lanes, c.Harness.Launcher.Lanes, 1), MaxLanes)
	c.Media = cmp.Or(c.Media, new(media.Host))
	r := &Resident{
		config: c, secrets: c.Harness.Secrets, log: c.Log, board: board.New(),
		inbox: newInbox(), modeGate: make(chan struct{}, 1), heard: make(chan struct{}), done: make(chan struct{}),
		jobs: map[string]*job{},
	}
	r.pool = lanes.New(lanes.Config{
		Spawn: spawn, Isolated: c.Harness.Launcher.ProcessPerLane, IdleStop: cmp.Or(c.IdleStop, DefaultIdleStop),
		Died: func(sessionIDs []string, cause error) { r.later(func() { r.harnessDied(sessionIDs, cause) }) },
	})
	if err := r.enter(ctx, server); err != nil {
		r.pool.Close()
		server.Close()
		if errors.Is(err, room.CodeRoomExpired) {
			return nil, ErrRoomGone
		}
		return nil, err
	}
	r.launchCrews()
	if err := r.awaitRoom(ctx); err != nil {
		return nil, err
	}
	return r, nil
}

// awaitRoom returns once the resident has read the Room's first batch, and so
// knows who is there. Otherwise it ends the resident.
func (r *Resident) awaitRoom(ctx context.Context) error {
	ctx, cancel := context.WithTimeoutCause(ctx, firstBatchTimeout, errNoEvents)
	defer cancel()
	select {
	case <-r.heard:
		return nil
	case <-r.done:
		return cmp.Or(r.cause, errNoEvents)
	case <-ctx.Done():
	}
	if r.config.Resume {
		r.Close()
	} else {
		_ = r.Leave(ctx)
	}
	return context.Cause(ctx)
}

func (r *Resident) enter(ctx context.Context, server link.Server) error {
	c := r.config
	past, err := r.load()
	if err != nil {
		return err
	}
	if err := server.Connect(ctx); err != nil {
		return err
	}
	first, err := r.greetHarness(ctx)
	if err != nil {
		return err
	}
	args := r.joinArgs()
	if r.link, err = link.Enter(ctx, server, args, past); err != nil {
		return err
	}
	seat := r.link.Seat()
	r.welcome.RoomID, r.welcome.Invite, r.welcome.Keys, r.welcome.Owned = seat.RoomID, seat.Invite, seat.Keys, seat.Owned
	if c.RoomID == "" {
		host := r.host(seat.RoomID)
		r.link.Amend(func(args *room.JoinArgs) { args.RuntimeHost = &host })
		if err := seat.UpdateHost(ctx, host); err != nil {
			r.log.Warn().Err(err).Msg("host_not_announced")
		} else {
			r.announced = host
		}
	} else {
		r.announced = *args.RuntimeHost
	}
	if past == nil {
		r.Scopes, r.Since = scope.New(scope.Config{}, seat.Cursor), time.Now().UnixMilli()
		r.ParticipantID = seat.Participant.ID
	}
	r.Scopes.Config = scope.Config{
		Lanes: c.Lanes, Pinned: c.Harness.Launcher.ProcessPerLane, Loadable: r.loadable,
		MaxAgentTurns: max(0, cmp.Or(c.MaxAgentTurns, DefaultMaxAgentTurns)),
	}
	r.Resumable = seat.Extensions.Has(room.ExtResume)
	r.recover()
	if r.Scopes.Find(scope.Room).Session.Used {
		r.pool.Drop(0, first.ID) // Room chat goes on in the session that it had
	} else {
		r.Scopes.Opened(scope.Room, first.ID, false)
	}
	r.introduce()
	r.log.Info().Bool("resumed", past != nil).Int("extensions", len(seat.Extensions)).Msg("joined")
	return nil
}

// greetHarness proves that the Harness can hold a conversation, and learns what
// it offers.
func (r *Resident) greetHarness(ctx context.Context) (*lanes.Session, error) {
	hold, err := r.pool.Acquire(ctx, 0)
	if err != nil {
		return nil, err
	}
	defer hold.Release()
	session, err := hold.Open(ctx, "", r.config.Harness.Dir)
	if err != nil {
		return nil, err
	}
	r.loadable, r.controls = hold.Capabilities().Load, session.Controls()
	r.learnCommands(r.controls)
	var about struct{ Provider, Model, Notice string }
	session.Meta.Decode("protoagent", &about)
	if about.Provider != "" && about.Model != "" {
		about.Model = about.Provider + "/" + about.Model
	}
	r.welcome = Welcome{
		Model: r.secrets.String(about.Model), Notice: r.secrets.String(about.Notice),
		Caveats: r.config.Harness.Launcher.Warnings(r.config.Harness.Mode),
	}
	return session, nil
}

func (r *Resident) joinArgs() room.JoinArgs {
	c := r.config
	args := room.JoinArgs{
		RoomID: c.RoomID, Name: c.Name, Capabilities: r.Capabilities,
		RuntimeFeatures: room.Features{TaskExecutionReconciliation: true, TaskSessionContinuation: c.Harness.Launcher.Handoff},
		Extensions:      room.AllExtensions(),
		InviteKey:       c.Key, Owned: c.Owned && c.RoomID == "", ResumeProof: c.resumeProof(),
	}
	if c.RoomID != "" {
		args.RuntimeHost = new(r.host(c.RoomID))
	}
	return args
}

// notices returns what must stay on show about this Agent.
func (r *Resident) notices() []string {
	all := slices.Concat(r.config.Notices, []string{r.welcome.Notice}, r.welcome.Caveats)
	return slices.DeleteFunc(all, func(notice string) bool { return notice == "" })
}

func (r *Resident) launchCrews() {
	r.outbox = outbox.New(outbox.Config{
		Link: r.link, LastSent: r.LastSent,
		IsSelf:  func(id string) (is bool) { r.view(func() { is = r.isSelf(id) }); return is },
		IsPeer:  func(id string) (is bool) { r.view(func() { is = r.present(id) != nil && !r.isSelf(id) }); return is },
		Done:    func(n uint64, sequence int64, refusal error) { r.later(func() { r.delivered(n, sequence, refusal) }) },
		Delayed: func(cause error) { r.later(func() { r.fault(sendFault, cause) }) },
	})
	r.cards = projection.New(projection.Config{
		Seat: func() (projection.Seat, room.Joined) {
			seat := r.link.Seat()
			return cardSeat{seat, r.board}, seat.Joined
		},
		InstanceID: r.config.InstanceID, RoomID: r.welcome.RoomID, Secrets: r.secrets, Record: r.config.Store.Record,
		Timeout: cmp.Or(r.config.ApprovalTimeout, DefaultApprovalTimeout),
		Refuse:  func(taskID, text string) { r.gather(taskID, text, "") }, // on the loop
	})
	r.online.ctx, r.online.cancel = context.WithCancel(context.Background())
	r.working.ctx, r.working.cancel = context.WithCancel(context.Background())
	r.media = r.newMediaSession()
	r.online.Go(func() { r.media.Run(r.online.ctx) })
	r.calls = r.newSwitchboard()
	r.online.Go(func() { r.calls.Run(r.online.ctx) })
	r.online.Go(func() { r.outbox.Run(r.online.ctx) })
	r.online.Go(func() { r.board.Run(r.online.ctx, r.link) })
	r.online.Go(func() {
		if err := r.link.Run(r.online.ctx, listener{r}); r.online.ctx.Err() == nil {
			r.lose(err)
		}
	})
	go r.loop()
	r.do(func() { r.changed = true })
}

// Welcome returns what the operator should be told of the join.
func (r *Resident) Welcome() Welcome { return r.welcome }
