package simulation

import (
	"context"
	"encoding/json"
	"errors"
	"maps"
	"net"
	"slices"
	"sync"
	"time"

	"github.com/rs/zerolog"

	"free4chat-agent/acp"
	"free4chat-agent/internal/redact"
	"free4chat-agent/room/client"
	"free4chat-agent/runtime/resident"
	"free4chat-agent/runtime/resident/link"
	"free4chat-agent/runtime/store"
	"free4chat-agent/scope"
)

var (
	errCrashed  = errors.New("the daemon has crashed")
	errDiskFull = errors.New("no space left on device")
)

// life is one run of the daemon. From its crash on, nothing that it does
// reaches the disk, the network or a Harness.
type life struct {
	*world
	alive context.Context
	end   context.CancelFunc
}

func (l *life) crashed() bool { return l.alive.Err() != nil }

// crash kills the daemon. Unless the machine has lost power, the Room sees its
// connections close.
func (l *life) crash(why string) {
	if l.crashed() {
		return
	}
	l.note("fault    crash %s", why)
	l.end()
	behind := l.disk.isBehind()
	l.edit(func() { l.amnesia = l.amnesia || behind })
	if l.luck.oneIn(4) {
		l.network.hush(0)
	} else {
		l.network.cut(0)
	}
}

// supervise keeps a resident running until ctx is done, as a daemon that is
// started again after each crash.
func (w *world) supervise(ctx context.Context) {
	for resume := false; ctx.Err() == nil; resume = true {
		l := &life{world: w}
		l.alive, l.end = context.WithCancel(context.Background())
		w.life.Store(l)
		if r, err := l.start(resume); err != nil {
			w.note("daemon   could not start: %v", err)
		} else {
			w.resident.Store(r)
			select {
			case <-ctx.Done():
			case <-l.alive.Done():
			case <-r.Done():
				w.edit(func() { w.stuck = "it ended: " + r.Status().LastError })
			}
			w.resident.Store(nil)
			r.Close()
		}
		if ctx.Err() == nil {
			l.end()
		}
		_ = sleep(ctx, w.luck.spell())
	}
}

func (l *life) start(resume bool) (*resident.Resident, error) {
	secrets := redact.New()
	c, err := client.New(origin, secrets)
	if err != nil {
		return nil, err
	}
	c.DialWith(func(ctx context.Context, _, _ string) (net.Conn, error) {
		conn, err := l.network.dial(ctx)
		if err == nil && l.crashed() {
			conn.Close()
			return nil, errCrashed
		}
		return conn, err
	})
	launcher := acp.Custom("harness")
	launcher.ProcessPerLane = l.plan.isolated
	return resident.StartOn(l.alive, resident.Config{
		InstanceID: "instance", Name: "Wren", HostSeed: "the seed of this machine", RoomID: l.keys.RoomID, Key: l.keys.InviteKey,
		Resume: resume, Lanes: l.plan.lanes, ApprovalTimeout: l.plan.patience, IdleStop: time.Minute,
		Harness: acp.Config{Launcher: launcher, Secrets: secrets, Dir: "/project"},
		Files:   project{l.world}, Store: l, Log: zerolog.New(l),
	}, tap{link.Remote(c), l.world}, l.spawn)
}

// Write takes the log, which also ends with the crash.
func (l *life) Write(line []byte) (int, error) {
	if l.crashed() {
		return len(line), nil
	}
	return l.history.Write(line)
}

type letters = map[uint64]json.RawMessage

// disk is what outlives a crash.
type disk struct {
	mu     sync.Mutex // guards the fields below
	state  json.RawMessage
	outbox letters
	parts  map[store.TaskPart]json.RawMessage
	writes int
	full   time.Time // until then, no write succeeds
	behind bool      // the latest commit failed
}

func (d *disk) fill(lasting time.Duration) {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.full = time.Now().Add(lasting)
}

func (d *disk) isBehind() bool {
	d.mu.Lock()
	defer d.mu.Unlock()
	return d.behind
}

func (l *life) Load(string) (store.Work, error) {
	d := &l.disk
	d.mu.Lock()
	defer d.mu.Unlock()
	work := store.Work{State: d.state}
	for _, n := range slices.Sorted(maps.Keys(d.outbox)) {
		work.Outbox = append(work.Outbox, d.outbox[n])
	}
	return work, nil
}

func (l *life) LoadPart(_ string, part store.TaskPart) (json.RawMessage, error) {
	l.disk.mu.Lock()
	defer l.disk.mu.Unlock()
	return l.disk.parts[part], nil
}

func (l *life) Commit(_ string, change store.Change) error {
	return l.write(func(d *disk, err error) {
		if d.behind = err != nil; d.behind || l.plan.defect == forgetfulDisk && d.state != nil {
			return
		}
		d.state = change.State
		if l.plan.defect != unsavedChange {
			maps.Copy(d.parts, change.Parts)
		}
		if l.plan.defect != unsavedOutbox {
			maps.Copy(d.outbox, change.Unsent)
		}
		for _, n := range change.Sent {
			delete(d.outbox, n)
		}
		var record struct{ Scopes scope.Table }
		l.must(json.Unmarshal(change.State, &record))
		l.edit(func() {
			l.private = append(l.private, string(change.State))
			for _, s := range record.Scopes.Live {
				for _, trigger := range s.Queue {
					l.queued[trigger.Event.Seq] = true
				}
			}
		})
	})
}

func (l *life) Record(decision store.Decision) error {
	return l.write(func(_ *disk, err error) {
		if err == nil && l.plan.defect != unsavedAudit {
			l.edit(func() { l.audit = append(l.audit, decision) })
		}
	})
}

// write is one durable write. It takes time, and the plan may have the daemon
// crash just before it or just after.
func (l *life) write(apply func(d *disk, err error)) (err error) {
	time.Sleep(l.plan.fsync)
	d := &l.disk
	d.mu.Lock()
	d.writes++
	point := crashPoint(2 * d.writes)
	d.mu.Unlock()
	l.crashIfPlanned(point)
	if l.crashed() {
		return errCrashed
	}
	d.mu.Lock()
	if time.Now().Before(d.full) {
		err = errDiskFull
	}
	apply(d, err)
	d.mu.Unlock()
	l.crashIfPlanned(point + 1)
	return err
}

func (l *life) crashIfPlanned(point crashPoint) {
	if l.stormy.Load() && slices.Contains(l.plan.crashes, point) {
		l.crash(point.String())
	}
}
