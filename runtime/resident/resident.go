// Package resident seats one Harness in one Room, as one participant.
//
// A resident promises that every message addressed to it gets one turn, answers
// a question or is visibly refused; that a finished reply is kept until the Room
// has it; that the status it shows is true; and that a turn which may have had
// effects is never run again. docs/dev/runtime.md tells how.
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
	"strings"
	"sync"
	"time"

	"free4chat-agent/internal/redact"
	"free4chat-agent/room"
	"free4chat-agent/room/client"
	"free4chat-agent/runtime/cards"
	"free4chat-agent/runtime/changes"
	"free4chat-agent/runtime/media"
	"free4chat-agent/runtime/resident/board"
	"free4chat-agent/runtime/resident/lanes"
	"free4chat-agent/runtime/resident/link"
	"free4chat-agent/runtime/resident/outbox"
	"free4chat-agent/scope"
)

const firstBatchTimeout = 45 * time.Second

var errNoEvents = errors.New("the Room admitted the Agent but sent it no events; check that any proxy in between passes WebSockets on")

// Resident is a running participant. It is safe for concurrent use.
type Resident struct {
	*core
	*actions
	*handoffs
	host     *host
	voice    *voice
	sessions *sessions
	copies   *copies
	reviews  *reviews
	runner   *runner
	intake   *intake

	endOnce sync.Once
	done    chan struct{}
	cause   error // set before done is closed
	unsaid  error // what a leaving could not tell the Room; set likewise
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
	c.Media = cmp.Or(c.Media, new(media.Host))
	c.Turns = cmp.Or(c.Turns, new(changes.Turns))
	c.Files = cmp.Or[changes.Reader](c.Files, &changes.Disk{StateDir: c.Harness.StateDir, Secrets: c.Harness.Secrets})
	r := assemble(&core{config: c, secrets: c.Harness.Secrets, log: c.Log, board: board.New(), loop: newLoop(), jobs: map[string]*job{}})
	r.pool = lanes.New(lanes.Config{
		Spawn: spawn, Isolated: c.Harness.Launcher.ProcessPerLane, IdleStop: cmp.Or(c.IdleStop, DefaultIdleStop),
		Died: func(sessionIDs []string, cause error) { r.later(func() { r.sessions.died(sessionIDs, cause) }) },
	})
	if err := r.enter(ctx, server); err != nil {
		r.pool.Close()
		r.copies.close()
		server.Close()
		if errors.Is(err, room.CodeRoomExpired) {
			return nil, ErrRoomGone
		}
		return nil, err
	}
	r.launch()
	if err := r.awaitRoom(ctx); err != nil {
		return nil, err
	}
	return r, nil
}

func assemble(c *core) *Resident {
	r := &Resident{core: c, done: make(chan struct{}), host: &host{core: c}, voice: &voice{core: c}}
	r.sessions = &sessions{core: c, modeGate: make(chan struct{}, 1)}
	r.handoffs = &handoffs{core: c, sessions: r.sessions}
	r.reviews = newReviews(c, r.sessions)
	r.copies = newCopies(c, r.reviews)
	r.runner = &runner{core: c, sessions: r.sessions, copies: r.copies, host: r.host, voice: r.voice, leave: func() { r.end(nil, leaving) }}
	r.actions = &actions{core: c}
	r.intake = &intake{core: c, sessions: r.sessions, copies: r.copies, reviews: r.reviews, handoffs: r.handoffs, host: r.host, voice: r.voice, heard: make(chan struct{})}
	return r
}

// awaitRoom returns once the resident has read the Room's first batch, and so
// knows who is there. Otherwise it ends the resident.
func (r *Resident) awaitRoom(ctx context.Context) error {
	ctx, cancel := context.WithTimeoutCause(ctx, firstBatchTimeout, errNoEvents)
	defer cancel()
	select {
	case <-r.intake.heard:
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
	past, err := r.load(c)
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
	r.welcome.Limited = approvers{r.core}.limited()
	if c.RoomID == "" {
		host := r.host.describe(seat.RoomID)
		r.link.Amend(func(args *room.JoinArgs) { args.RuntimeHost = &host })
		if err := seat.UpdateHost(ctx, host); err != nil {
			r.log.Warn().Err(err).Msg("host_not_announced")
		} else {
			r.host.announced = host
		}
	} else {
		r.host.announced = *args.RuntimeHost
	}
	if past == nil {
		r.Scopes, r.Since = scope.New(scope.Config{}, seat.Cursor), time.Now().UnixMilli()
		r.ParticipantID = seat.Participant.ID
	}
	usualLanes := cmp.Or(c.Harness.Launcher.Lanes, 1)
	if r.inCopies {
		usualLanes = CopyLanes
	}
	r.config.Lanes = min(cmp.Or(c.Lanes, usualLanes), MaxLanes)
	r.Scopes.Config = scope.Config{
		Lanes: r.config.Lanes, Pinned: c.Harness.Launcher.ProcessPerLane && !r.inCopies, Loadable: r.loadable,
		MaxAgentTurns: max(0, cmp.Or(c.MaxAgentTurns, DefaultMaxAgentTurns)),
	}
	r.Resumable = seat.Room().Resumes()
	r.mail = &mail{journal: &r.journal, link: r.link, secrets: r.secrets, log: r.log}
	r.runner.recover()
	if r.Scopes.Find(scope.Room).Session.Used {
		r.pool.Drop(r.process(scope.Room, 0), first.ID) // Room chat goes on in the session that it had
	} else {
		r.Scopes.Opened(scope.Room, first.ID, false)
	}
	if notices := r.notices(); len(notices) > 0 && !seat.Room().ShowsInfo() && !c.Resume {
		r.mail.notify(&r.Chat, strings.Join(notices, "\n\n"))
	}
	r.log.Info().Bool("resumed", past != nil).Int("extensions", len(seat.Extensions)).Msg("joined")
	return nil
}

// greetHarness proves that the Harness can hold a conversation, and learns what
// it offers.
func (r *Resident) greetHarness(ctx context.Context) (*lanes.Session, error) {
	at, err := r.copies.prepare(ctx)
	if err != nil {
		return nil, err
	}
	hold, err := r.pool.Acquire(ctx, r.process(scope.Room, 0), at.Adapt)
	if err != nil {
		return nil, err
	}
	defer hold.Release()
	session, err := hold.Open(ctx, "", at.Dir)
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
		Caveats: r.copies.caveats(at), Copies: r.inCopies, Sandboxed: r.sandboxed,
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
		args.RuntimeHost = new(r.host.describe(c.RoomID))
	}
	return args
}

func (r *Resident) launch() {
	r.mail.outbox = outbox.New(outbox.Config{
		Link: r.link, LastSent: r.LastSent,
		IsSelf:  func(id string) (is bool) { r.view(func() { is = r.isSelf(id) }); return is },
		IsPeer:  func(id string) (is bool) { r.view(func() { is = r.present(id) != nil && !r.isSelf(id) }); return is },
		Done:    func(n uint64, sequence int64, refusal error) { r.later(func() { r.delivered(n, sequence, refusal) }) },
		Delayed: func(cause error) { r.later(func() { r.fault(sendFault, cause) }) },
	})
	r.cards = cards.New(cards.Config{
		Seat: func() (cards.Seat, room.Joined) {
			seat := r.link.Seat()
			return cardSeat{seat, r.board}, seat.Joined
		},
		InstanceID: r.config.InstanceID, RoomID: r.welcome.RoomID, Secrets: r.secrets, Record: r.config.Store.Record,
		Timeout: cmp.Or(r.config.ApprovalTimeout, DefaultApprovalTimeout),
		Refuse:  func(taskID, text string) { r.mail.gather(taskID, text, "") }, // on the loop
		Notify:  func(taskID, text string) { r.later(func() { r.mail.notify(r.task(room.Scope(taskID)), text) }) },
		Changed: func() { r.later(func() {}) }, // each round publishes
	})
	r.online.ctx, r.online.cancel = context.WithCancel(context.Background())
	r.working.ctx, r.working.cancel = context.WithCancel(context.Background())
	r.voice.media = r.voice.newSession()
	r.online.Go(func() { r.voice.media.Run(r.online.ctx) })
	r.host.calls = r.host.newSwitchboard()
	r.online.Go(func() { r.host.calls.Run(r.online.ctx) })
	r.online.Go(func() { r.mail.outbox.Run(r.online.ctx) })
	r.online.Go(func() { r.board.Run(r.online.ctx, r.link) })
	r.online.Go(func() {
		if err := r.link.Run(r.online.ctx, r.intake); r.online.ctx.Err() == nil {
			r.lose(err)
		}
	})
	r.online.Go(func() { r.reviews.board.Run(r.online.ctx, r.link) })
	r.working.Go(func() { r.reviews.run(r.working.ctx) })
	r.copies.attach(r.welcome.RoomID) // before any turn can begin
	go r.run(r.step)
	r.do(func() { r.changed = true })
}

// Welcome returns what the operator should be told of the join.
func (r *Resident) Welcome() Welcome { return r.welcome }

// step carries out what a round has decided, and reports whether the loop goes
// on. The commit comes first: no turn starts unless a restart would know of it,
// and no reply is sent that a restart would have to make again.
func (r *Resident) step() bool {
	var turns []scope.Turn
	if r.ending == notEnding {
		r.reviews.giveBack()
		turns = r.Scopes.Schedule()
	}
	if r.mail.outbox.Len() == 0 || r.ending != notEnding {
		r.mail.explainRefusals()
	}
	var err error
	if r.changed || len(turns) > 0 {
		err = r.commit(r.config)
		r.fault(storeFault, err)
	}
	r.mail.outbox.Add(r.unreleased...) // a full disk must not keep a reply from the Room
	r.unreleased = nil
	for _, turn := range turns {
		r.runner.begin(turn, err)
	}
	display{r.core}.publish()
	r.copies.publish()
	return r.ending != over
}

func (r *Resident) delivered(n uint64, sequence int64, refusal error) {
	if r.fault(sendFault, nil); refusal != nil {
		r.log.Warn().Err(refusal).Msg("letter_refused")
	}
	for _, t := range r.Tasks {
		if t.AppLetter == n && refusal != nil {
			r.changed = true
			r.mail.tell(t, t.RefuseApp(refusal.Error(), r.jobs[t.Scope()] != nil || r.instructed(t))...)
		}
	}
	r.voice.letterDone(n, refusal)
	r.posted(n, sequence, r.link.Seat().Room().DropsRepeats())
}

// HostChanged has the resident tell its Room what this machine now offers.
func (r *Resident) HostChanged() { r.later(r.host.announce) }
