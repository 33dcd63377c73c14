// Package daemon keeps residents running in the background, one daemon to a
// state directory, and gives commands the calls to reach it.
//
// The daemon holds no rule of a Room. It owns lifetimes: each resident has one
// goroutine that seats it, waits and clears up after it, and Run returns only
// when all of those have. A resident takes its endpoint, paths and environment
// from the command that asked for it, never from the daemon's own. The one
// exception is a resident seated again after a crash, since the values of its
// variables are not stored.
package daemon

import (
	"context"
	"errors"
	"io"
	"net"
	"os"
	"path/filepath"
	"sync"
	"time"

	"github.com/rs/zerolog"

	"free4chat-agent/internal/proc"
	"free4chat-agent/internal/redact"
	"free4chat-agent/internal/version"
	"free4chat-agent/runtime/changes"
	"free4chat-agent/runtime/daemon/logfile"
	"free4chat-agent/runtime/daemon/statedir"
	"free4chat-agent/runtime/resident"
	"free4chat-agent/runtime/review/keeper"
	"free4chat-agent/runtime/store"
)

const (
	lockPatience = 750 * time.Millisecond
	sweepGrace   = 2 * time.Second
	// upkeepEvery is how often the store learns that the residents are alive,
	// and how long a daemon that is not Lasting waits for a first resident.
	upkeepEvery = time.Minute
)

// Why residents are ended.
var (
	errStopping  = errors.New("the daemon is stopping; try again")
	errSignalled = errors.New("the daemon got a signal")
	errStopped   = errors.New("the daemon was stopped")
	errReleased  = errors.New("the command that held it ended")
	errLeft      = errors.New("it was told to leave")
)

type daemon struct {
	dir      statedir.Dir
	seed     statedir.Seed
	binary   *statedir.Binary
	store    *store.Store
	logFile  *logfile.File
	log      zerolog.Logger
	speech   speechHost
	adapters adapters
	turns    changes.Turns
	keeper   *keeper.Keeper

	listener net.Listener
	hangUp   sync.Once
	lives    sync.WaitGroup // of the tenants' goroutines

	mu       sync.Mutex // guards the fields below, and the state of each tenant
	tenants  []*tenant  // in order of arrival; at most maxTenants
	lifetime Lifetime
	closed   bool // no more are admitted
}

// Run is the daemon. It returns once it is told to stop or ctx ends, after
// every resident has left its Room. Log lines also go to echo.
func Run(ctx context.Context, dir statedir.Dir, lifetime Lifetime, echo io.Writer) error {
	unlock, err := dir.Lock(ctx, lockPatience)
	if err != nil {
		return err
	}
	defer unlock()

	d := &daemon{dir: dir, lifetime: lifetime}
	if d.logFile, err = logfile.Open(dir.Log(), echo); err != nil {
		return err
	}
	defer d.logFile.Close()
	d.log = d.logFile.Logger(redact.New(redact.FromEnv(os.Environ())...))

	// First, since a crashed daemon's Harness may still be changing files.
	if ended, err := proc.Ledger(dir.Processes()).Sweep(sweepGrace); ended > 0 || err != nil {
		d.log.Warn().Int("processes", ended).Err(err).Msg("crash_leftovers_ended")
	}
	_ = os.RemoveAll(string(dir.ForHarness(""))) // the sockets that a crash left, which do no harm
	if d.seed, err = dir.Seed(ctx); err != nil {
		return err
	}
	if d.store, err = store.Open(storePath(dir)); err != nil {
		return err
	}
	defer d.store.Close()
	if d.binary, err = dir.OpenBinary(); err != nil {
		return err
	}
	defer d.binary.Close()
	saved, err := d.store.Residents()
	if err != nil {
		return err
	}
	if err := d.openAdapters(); err != nil {
		return err
	}
	defer d.adapters.Close()
	if d.keeper, err = keeper.Open(keeper.Config{Home: dir.Copies(), State: string(dir), Store: d.store, Ledger: proc.Ledger(dir.Processes()), Log: d.log}); err != nil {
		return err
	}
	defer d.keeper.Close()
	if d.listener, err = dir.Listen(); err != nil {
		return err
	}

	d.log.Info().Str("version", version.Number).Int("pid", os.Getpid()).Msg("daemon_started")
	defer d.log.Info().Msg("daemon_stopped")
	d.restore(saved)
	d.serve(ctx)
	return nil
}

func storePath(dir statedir.Dir) string { return filepath.Join(string(dir), store.FileName) }

func (d *daemon) serve(ctx context.Context) {
	served := make(chan struct{})
	go func() {
		defer close(served)
		d.handlers().Serve(d.listener)
	}()
	upkeep := time.NewTicker(upkeepEvery)
	defer upkeep.Stop()
	for signal := ctx.Done(); ; {
		select {
		case <-served:
			d.lives.Wait()
			return
		case <-signal:
			signal = nil
			d.stop(errSignalled)
		case <-upkeep.C:
			d.touch()
			d.keeper.Expire(time.Now())
			shrink()
			d.retireIfUnused()
		}
	}
}

// stop ends every resident, all at once, and forgets those that are not kept.
func (d *daemon) stop(why error) Left {
	d.mu.Lock()
	d.closed = true
	d.mu.Unlock()
	d.stopListening()

	all := d.all()
	for _, t := range all {
		t.end(why)
	}
	left := Left{State: resident.Stopped}
	for _, t := range all {
		left.KeptWorkspaces = append(left.KeptWorkspaces, d.evict(t, why)...)
	}
	return left
}

// passTrial makes a daemon that was OnTrial Lasting.
func (d *daemon) passTrial() {
	d.mu.Lock()
	defer d.mu.Unlock()
	if d.lifetime == OnTrial {
		d.lifetime = Lasting
	}
}

// retireIfUnused ends a daemon that has nothing to run, unless it is Lasting.
// Residents that need to rejoin stay in the store for the next daemon.
func (d *daemon) retireIfUnused() {
	d.mu.Lock()
	unused := d.lifetime != Lasting
	for _, t := range d.tenants {
		unused = unused && t.over
	}
	d.closed = d.closed || unused
	d.mu.Unlock()
	if unused {
		d.stopListening()
	}
}

// stopListening acts only once: the socket's name may soon be a successor's.
func (d *daemon) stopListening() {
	d.hangUp.Do(func() { _ = d.listener.Close() })
}

func (d *daemon) touch() {
	var ids []string
	for _, t := range d.all() {
		if r := d.residentOf(t); r != nil && r.Status().State != resident.Stopped {
			ids = append(ids, t.id)
		}
	}
	if len(ids) > 0 {
		if err := d.store.Touch(ids...); err != nil {
			d.log.Error().Err(err).Msg("store_failed")
		}
	}
}
