package daemon

import (
	"context"
	"errors"
	"fmt"
	"os"
	"runtime"
	"time"

	"free4chat-agent/internal/version"
	"free4chat-agent/runtime/daemon/ipc"
	"free4chat-agent/runtime/daemon/logfile"
	"free4chat-agent/runtime/resident"
	"free4chat-agent/runtime/store"
)

func (d *daemon) handlers() ipc.Mux {
	mux := ipc.Mux{}
	opInfo.Handle(mux, always(d.info))
	OpStatus.Handle(mux, always(d.statuses))
	opStop.Handle(mux, always(func() Left { return d.stop(errStopped) }))
	opRelease.Handle(mux, always(func() None { d.retireIfUnused(); return None{} }))
	opJoin.Handle(mux, func(ctx context.Context, request JoinRequest) (Joined, error) {
		t, err := d.join(ctx, request)
		if err != nil {
			return Joined{}, err
		}
		d.passTrial()
		return d.joined(t), nil
	})
	opHold.Handle(mux, d.hold)
	OpLeave.Handle(mux, d.leave)
	OpReloadSpeech.Handle(mux, d.reloadSpeech)
	OpDiagnostics.Handle(mux, d.diagnostics)
	opAudit.Handle(mux, func(_ context.Context, q store.PageQuery) (store.Page, error) { return d.store.Page(q) })
	handleActions(d.pick, mux)
	handleHandoff(d.pick, mux)
	d.handleAdapters(mux)
	d.handleChanges(mux)
	act(d.pick, mux, OpApprovers, func(r *resident.Resident, _ context.Context, id string) (resident.Approvers, error) {
		return r.AddApprover(id)
	})
	return mux
}

// always adapts an operation that takes nothing and cannot fail.
func always[R any](result func() R) func(context.Context, None) (R, error) {
	return func(context.Context, None) (R, error) { return result(), nil }
}

func (d *daemon) info() Info {
	info := identity(d.seed)
	info.ResidentCount, info.Pid, info.Goroutines = len(d.all()), os.Getpid(), runtime.NumGoroutine()
	return info
}

// join returns once the resident is seated, or nothing is left of the attempt.
func (d *daemon) join(ctx context.Context, request JoinRequest) (*tenant, error) {
	if request.Kept {
		if err := d.awaitVacancy(ctx, request.keptID()); err != nil {
			return nil, err
		}
	}
	t, err := d.admit(request, func(line string) { ipc.Note(ctx, joinNote{Progress: line}) })
	if err != nil {
		return nil, err
	}
	select {
	case <-t.seated:
		return t, nil
	case <-ctx.Done():
		t.end(errors.New("the command that was joining ended"))
		<-t.done
	case <-t.done:
	}
	if t.held {
		d.forget(t) // nobody but its holder can ask for it again
	}
	return nil, errors.New(t.reason())
}

func (d *daemon) joined(t *tenant) Joined {
	r := d.residentOf(t)
	return Joined{Status: r.Status(), Welcome: r.Welcome(), Dir: d.workDir(t)}
}

// hold seats a resident for as long as the call lasts, so that it ends with
// its command however that ends.
func (d *daemon) hold(ctx context.Context, request JoinRequest) (holdEnd, error) {
	t, err := d.join(ctx, request)
	if err != nil {
		return holdEnd{}, err
	}
	ipc.Note(ctx, joinNote{Joined: new(d.joined(t))})
	select {
	case <-ctx.Done():
	case <-t.done:
	}
	d.evict(t, errReleased)
	return holdEnd{Reason: t.reason(), Signalled: errors.Is(t.why, errSignalled), Unverified: d.residentOf(t).Unverified()}, nil
}

func (d *daemon) leave(_ context.Context, who For[None]) (Left, error) {
	t := d.find(who.InstanceID)
	left := Left{InstanceID: who.InstanceID, State: resident.Stopped, Unknown: t == nil}
	if t != nil {
		left.KeptWorkspaces = d.evict(t, errLeft)
	}
	return left, nil
}

func (d *daemon) statuses() []Status {
	all := []Status{}
	for _, t := range d.all() {
		all = append(all, d.status(t))
	}
	return all
}

func (d *daemon) status(t *tenant) Status {
	d.mu.Lock()
	r, needsRejoin := t.resident, t.needsRejoin()
	d.mu.Unlock()

	s := Status{Project: t.launch.Project}
	if r != nil {
		if s.Status = r.Status(); s.ParticipatingSince != 0 {
			s.Participating = roughly(time.Since(time.UnixMilli(s.ParticipatingSince)))
		}
		return s
	}
	launcher, _ := t.launch.Launcher() // an unknown one fails the join, or its repeat
	s.Status = resident.Status{InstanceID: t.id, RoomID: t.launch.RoomID, Name: t.launch.Name, Adapter: launcher.ID, State: resident.Starting}
	if needsRejoin {
		s.State, s.LastError = NeedsRejoin, t.reason()
		if !t.held {
			s.Rejoin = t.launch.command()
		}
	}
	return s
}

// roughly gives a duration in its two largest units.
func roughly(d time.Duration) string {
	switch s := max(0, int(d.Seconds())); {
	case s < 60:
		return fmt.Sprintf("%ds", s)
	case s < 3600:
		return fmt.Sprintf("%dm %ds", s/60, s%60)
	default:
		return fmt.Sprintf("%dh %dm", s/3600, s/60%60)
	}
}

// diagnostics gives nil for an unknown id, and an empty list for no residents.
func (d *daemon) diagnostics(_ context.Context, q For[int]) ([]Diagnostics, error) {
	var all []Diagnostics
	if q.InstanceID == "" {
		all = []Diagnostics{}
	}
	for _, t := range d.all() {
		if q.InstanceID != "" && q.InstanceID != t.id {
			continue
		}
		lines, err := logfile.Tail(d.dir.Log(), t.id, max(q.Args, 0))
		if err != nil {
			return nil, err
		}
		entry := Diagnostics{
			Status: d.status(t).Status, Schema: 1, Settings: t.launch.Settings, RecentLifecycle: lines,
			Build: Build{version.Number, runtime.GOOS, runtime.GOARCH},
		}
		entry.HarnessSessions = nil // the report is for sharing
		if r := d.residentOf(t); r != nil {
			entry.Diagnostics = r.Diagnostics()
		}
		all = append(all, entry)
	}
	return all, nil
}
