package daemon

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"sync/atomic"
	"time"

	"github.com/google/uuid"
	"github.com/rs/zerolog"

	"free4chat-agent/internal/proc"
	"free4chat-agent/internal/redact"
	"free4chat-agent/internal/version"
	"free4chat-agent/runtime/daemon/logfile"
	"free4chat-agent/runtime/resident"
	"free4chat-agent/runtime/review/keeper"
)

const (
	maxTenants = 128
	// leavePatience bounds the farewell to a Room. Ending the Harness comes on top.
	leavePatience = 5 * time.Second
)

// tenant is the daemon's entry for one resident, from the request until it is
// forgotten. It is there before the resident exists, and after it has failed.
type tenant struct {
	id      string
	launch  Launch
	held    bool        // it belongs to a command that is still running
	kept    atomic.Bool // its work stays in the store when it ends; see JoinRequest.Kept
	secrets *redact.Secrets
	log     zerolog.Logger

	end    context.CancelCauseFunc // asks its goroutine to finish
	seated chan struct{}           // closed once resident is set
	done   chan struct{}           // closed once its goroutine has finished

	// Guarded by daemon.mu.
	resident *resident.Resident
	over     bool
	why      error // it is over; fixed from then on
}

// needsRejoin reports whether t is listed though it was never seated by this daemon.
func (t *tenant) needsRejoin() bool { return t.over && t.resident == nil }

// reason says why t is over.
func (t *tenant) reason() string { return t.secrets.String(t.why.Error()) }

func (d *daemon) newTenant(id string, launch Launch, held bool) (*tenant, context.Context) {
	ctx, end := context.WithCancelCause(context.Background())
	secrets := redact.New()
	return &tenant{
		id: id, launch: launch, held: held, secrets: secrets,
		log: d.logFile.Logger(secrets).With().Str(logfile.InstanceKey, id).Logger(),
		end: end, seated: make(chan struct{}), done: make(chan struct{}),
	}, ctx
}

// admit starts to seat a resident. A request that matches one who needs to
// rejoin carries on as that one, with its Tasks and unsent replies.
func (d *daemon) admit(request JoinRequest, progress func(string)) (*tenant, error) {
	d.mu.Lock()
	defer d.mu.Unlock()
	if d.closed {
		return nil, errStopping
	}
	id := uuid.NewString()
	i := slices.IndexFunc(d.tenants, func(t *tenant) bool { return t.needsRejoin() && t.launch.sameSeat(request.Launch) })
	if request.Kept {
		id = request.keptID()
		i = slices.IndexFunc(d.tenants, func(t *tenant) bool { return t.id == id })
	}
	switch {
	case i >= 0 && !d.tenants[i].over:
		return nil, errStillHeld
	case i >= 0:
		id = d.tenants[i].id
		d.tenants = slices.Delete(d.tenants, i, i+1)
	case len(d.tenants) >= maxTenants:
		return nil, fmt.Errorf("this daemon already has %d Agents; make one leave, as listed by: free4chat-agent status", maxTenants)
	}
	return d.begin(id, request, i >= 0 || request.Kept, progress), nil
}

// begin lists a tenant and starts its goroutine. The caller holds d.mu.
func (d *daemon) begin(id string, request JoinRequest, resume bool, progress func(string)) *tenant {
	t, ctx := d.newTenant(id, request.Launch, request.HolderPid != 0)
	t.kept.Store(request.Kept)
	d.tenants = append(d.tenants, t)
	d.lives.Go(func() {
		keep, why := d.live(ctx, t, request, resume, progress)
		t.end(why)
		if !keep {
			d.forget(t)
		}
		d.mu.Lock()
		t.over, t.why = true, why
		d.mu.Unlock()
		d.retireIfUnused()
		close(t.done)
	})
	return t
}

// live seats a resident and waits for its end. It returns why that came, and
// whether the operator should still find it in the status.
func (d *daemon) live(ctx context.Context, t *tenant, request JoinRequest, resume bool, progress func(string)) (keep bool, why error) {
	hangUp, err := d.serveHarness(t)
	if err != nil {
		return resume, err
	}
	defer hangUp()
	r, err := d.seat(ctx, t, request, resume, progress)
	if request.Kept && seatLost(err) {
		progress("The Room no longer has this Agent's seat, so it joins as a new participant, without its conversations.")
		if err = d.store.Forget(t.id); err == nil {
			r, err = d.seat(ctx, t, request, false, progress)
		}
	}
	if err != nil {
		err = cmp.Or(context.Cause(ctx), err)
		t.log.Warn().Str("class", failureClass(err)).Msg("join_failed")
		return resume && !errors.Is(err, resident.ErrRoomGone), err
	}
	d.mu.Lock()
	t.resident = r
	d.mu.Unlock()
	close(t.seated)
	r.HostChanged() // it may have, while the resident was starting
	shrink()

	select {
	case <-ctx.Done():
		if why = context.Cause(ctx); errors.Is(why, errLeft) {
			t.kept.Store(false)
		}
		leave(t, r)
		return false, why
	case <-r.Done():
		t.kept.Store(false) // it has left, or lost its seat
		err := r.Err()
		return err != nil && !errors.Is(err, resident.ErrRoomGone), cmp.Or(err, errLeft)
	}
}

// leave takes a resident out of its Room, or if it is kept only stops it.
func leave(t *tenant, r *resident.Resident) {
	if t.kept.Load() {
		r.Close()
		return
	}
	ctx, cancel := context.WithTimeout(context.Background(), leavePatience)
	defer cancel()
	if err := r.Leave(ctx); err != nil {
		// The Room drops the seat by itself when its lease runs out.
		t.log.Warn().Err(err).Msg("leave_unconfirmed")
	}
	<-r.Done()
}

// seat starts a resident and records it. After an error nothing of it runs.
func (d *daemon) seat(ctx context.Context, t *tenant, request JoinRequest, resume bool, progress func(string)) (*resident.Resident, error) {
	config, err := d.configure(t, request)
	if err != nil {
		return nil, err
	}
	config.Resume, config.Harness.Progress = resume, progress
	if request.MustExist && !resume {
		if _, err := Peek(ctx, request.Endpoint, request.RoomID, request.Key, true); err != nil {
			return nil, err
		}
	}
	if config.Harness.Self, err = d.binary.Path(); err != nil {
		return nil, err
	}
	if err := d.dir.CreateWorkspace(t.id); err != nil {
		return nil, err
	}
	d.loadSpeech(request.Environ)
	r, err := resident.Start(ctx, config)
	if err != nil {
		return nil, explainEntry(err)
	}

	saved := newRecord(request, config.Harness)
	saved.RoomID = r.Welcome().RoomID
	data, err := json.Marshal(saved)
	if err == nil {
		err = d.store.Put(t.id, data)
	}
	if err != nil {
		leave(t, r)
		return nil, err
	}
	return r, nil
}

func (d *daemon) configure(t *tenant, request JoinRequest) (resident.Config, error) {
	harness, err := request.Harness(request.Environ)
	if err != nil {
		return resident.Config{}, err
	}
	limits, err := request.Settings.parse()
	t.secrets.Add(append(redact.FromEnv(request.Environ), string(d.seed))...)
	harness.Dir, harness.StateDir = d.workDir(t), string(d.dir)
	harness.RoomDir = string(d.dir.ForHarness(t.id))
	harness.Version, harness.Secrets = version.Number, t.secrets
	harness.Ledger, harness.LogFile = proc.Ledger(d.dir.Processes()), d.dir.HarnessLog(t.id)
	return resident.Config{
		InstanceID: t.id, Name: request.Name, Capabilities: request.Capabilities,
		Endpoint: request.Endpoint, RoomID: request.RoomID, Key: request.Key, Owned: request.Owned,
		Harness: harness, Workspace: d.dir.Workspace(t.id),
		Lanes: request.Lanes, ApprovalTimeout: request.ApprovalTimeout,
		IdleStop: limits.idleReap, MaxAgentTurns: request.MaxAgentTurns,
		Keeper: d.keeper, Copies: keeper.Agent{Options: request.Copies}, InPlace: request.InPlace, TrustCollaborators: request.TrustCollaborators,
		AnyApprover: request.Approvers == AnyApprover, Notices: request.Notices, SuggestedTasks: request.SuggestedTasks,
		HostSeed: string(d.seed), Store: d.store, Turns: &d.turns, Media: &d.speech.Host, Adapters: d.adapters.Set, Log: t.log,
	}, err
}

func (d *daemon) workDir(t *tenant) string { return cmp.Or(t.launch.Project, d.dir.Workspace(t.id)) }

// evict ends a tenant, waits for it and forgets it. It returns its workspace,
// if that stays because it holds files.
func (d *daemon) evict(t *tenant, why error) (kept []string) {
	t.end(why)
	<-t.done
	if !d.forget(t) {
		kept = append(kept, d.dir.Workspace(t.id))
	}
	return kept
}

// forget removes all trace of a tenant that no longer runs, but for its files
// and what is kept, and reports whether it had no files. It is safe to call twice.
func (d *daemon) forget(t *tenant) (clean bool) {
	if successor := d.find(t.id); successor != nil && successor != t {
		return true // what there is, is now that one's
	}
	if !t.kept.Load() {
		if err := d.store.Forget(t.id); err != nil {
			t.log.Error().Err(err).Msg("store_failed")
		}
	}
	clean = d.dir.PruneWorkspace(t.id)
	d.mu.Lock()
	n := len(d.tenants)
	d.tenants = slices.DeleteFunc(d.tenants, func(other *tenant) bool { return other == t })
	listed := len(d.tenants) < n
	d.mu.Unlock()
	if listed && !clean {
		t.log.Info().Str("path", d.dir.Workspace(t.id)).Msg("workspace_kept")
	}
	d.dir.PruneHarnessLogs(d.knows)
	return clean
}

func (d *daemon) all() []*tenant {
	d.mu.Lock()
	defer d.mu.Unlock()
	return slices.Clone(d.tenants)
}

func (d *daemon) find(id string) *tenant {
	for _, t := range d.all() {
		if t.id == id {
			return t
		}
	}
	return nil
}

func (d *daemon) knows(id string) bool { return d.find(id) != nil }

// residentOf returns t's resident, or nil if it has not been seated.
func (d *daemon) residentOf(t *tenant) *resident.Resident {
	d.mu.Lock()
	defer d.mu.Unlock()
	return t.resident
}
