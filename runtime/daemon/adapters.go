package daemon

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"

	"free4chat-agent/adapter"
	"free4chat-agent/internal/proc"
	"free4chat-agent/internal/textfile"
	"free4chat-agent/room"
	"free4chat-agent/runtime/daemon/ipc"
	"free4chat-agent/runtime/store"
)

// The operations on local capabilities. They belong to no resident.
const (
	OpAdapterRegister ipc.Op[adapter.Registration, adapter.Status] = "adapter-register"
	OpAdapterReload   ipc.Op[AdapterName, adapter.Status]          = "adapter-reload"
	OpAdapterRemove   ipc.Op[AdapterName, bool]                    = "adapter-remove" // whether there was one
	OpAdapterList     ipc.Op[None, Adapters]                       = "adapter-list"

	OpCapabilityList     ipc.Op[None, []room.Descriptor]         = "capability-list"
	OpCapabilityDescribe ipc.Op[CapabilityCall, room.Descriptor] = "capability-descriptor"
	OpCapabilityObserve  ipc.Op[CapabilityCall, json.RawMessage] = "capability-state"
	OpCapabilityInvoke   ipc.Op[CapabilityCall, json.RawMessage] = "capability-invoke"
)

// AdapterName selects an Adapter.
type AdapterName struct {
	Name string `json:"name"`
}

// Adapters lists what is registered.
type Adapters struct {
	All []adapter.Status `json:"all"`
	// NotImported says why the official Runtime's registration is not among them.
	NotImported string `json:"notImported,omitempty"`
}

// CapabilityCall selects a capability and, to invoke it, an action.
type CapabilityCall struct {
	CapabilityID string          `json:"capabilityId"`
	Action       string          `json:"action,omitempty"`
	Args         json.RawMessage `json:"args,omitempty"`
}

const (
	legacyAdapterFile = "capability-adapter.json"
	maxLegacyBytes    = 128 << 10
)

// savedAdapters is the daemon's record in the store.
type savedAdapters struct {
	Registrations []adapter.Registration `json:"registrations"`
	// Imported keeps a removed Adapter from coming back. The file itself stays,
	// since the official Runtime may still be in use.
	Imported bool `json:"imported,omitempty"`
}

// adapters is the daemon's Set, with what it learned on opening it.
type adapters struct {
	*adapter.Set
	notImported string
}

func (d *daemon) openAdapters() error {
	var saved savedAdapters
	data, err := d.store.Adapters()
	if data != nil {
		err = json.Unmarshal(data, &saved)
	}
	if err != nil {
		return fmt.Errorf("read the registered Adapters: %w", err)
	}
	save := func(all []adapter.Registration) error {
		data, _ := json.Marshal(savedAdapters{all, saved.Imported}) // plain data
		return d.store.PutAdapters(data)
	}
	if !saved.Imported {
		path := filepath.Join(string(d.dir), legacyAdapterFile)
		switch r, err := importAdapter(path, saved.Registrations); {
		case err == nil:
			saved = savedAdapters{append(saved.Registrations, r), true}
			if err := save(saved.Registrations); err != nil {
				return err
			}
			d.log.Info().Msg("adapter_imported")
		case !errors.Is(err, fs.ErrNotExist):
			d.adapters.notImported = fmt.Sprintf("%s was not imported: %v", path, err)
			d.log.Warn().Err(err).Msg("adapter_not_imported")
		}
	}
	d.adapters.Set = adapter.Open(saved.Registrations, adapter.Options{
		Ledger: proc.Ledger(d.dir.Processes()), Save: save, OnChange: func() { d.hostChanged() },
	})
	return nil
}

func importAdapter(path string, ours []adapter.Registration) (r adapter.Registration, err error) {
	data, err := textfile.Read(path, maxLegacyBytes)
	if err != nil {
		return r, err
	}
	if slices.ContainsFunc(ours, func(r adapter.Registration) bool { return r.Name == adapter.DefaultName }) {
		return r, fmt.Errorf("an Adapter is already named %s", adapter.DefaultName)
	}
	home, _ := os.UserHomeDir() // without one, the daemon's own directory serves
	return adapter.Import(data, home, os.Environ())
}

// hostChanged has every resident tell its Room what this machine now offers,
// and counts them.
func (d *daemon) hostChanged() (residents int) {
	for _, t := range d.all() {
		if r := d.residentOf(t); r != nil {
			r.HostChanged()
			residents++
		}
	}
	return residents
}

func (d *daemon) handleAdapters(mux ipc.Mux) {
	set := d.adapters
	settled(set, mux, OpAdapterRegister, func(_ context.Context, r adapter.Registration) (adapter.Status, error) {
		return set.Register(r)
	})
	settled(set, mux, OpAdapterReload, func(_ context.Context, a AdapterName) (adapter.Status, error) {
		return set.Reload(a.Name)
	})
	OpAdapterRemove.Handle(mux, func(_ context.Context, a AdapterName) (bool, error) { return set.Remove(a.Name) })
	settled(set, mux, OpAdapterList, always(func() Adapters { return Adapters{set.Statuses(), set.notImported} }))
	d.handleCapabilities(mux, nil)
}

// handleCapabilities serves the calls to Adapters. Those of a Harness, which t
// then is the entry of, may need an approver's word.
func (d *daemon) handleCapabilities(mux ipc.Mux, t *tenant) {
	set := d.adapters
	settled(set, mux, OpCapabilityList, always(set.Running))
	settled(set, mux, OpCapabilityDescribe, func(_ context.Context, c CapabilityCall) (room.Descriptor, error) {
		return set.Describe(c.CapabilityID)
	})
	settled(set, mux, OpCapabilityObserve, func(ctx context.Context, c CapabilityCall) (json.RawMessage, error) {
		return set.Observe(ctx, c.CapabilityID)
	})
	settled(set, mux, OpCapabilityInvoke, func(ctx context.Context, c CapabilityCall) (json.RawMessage, error) {
		entry := store.Invocation(c.CapabilityID, c.Action, c.Args)
		if t != nil {
			entry.InstanceID = t.id
			if err := d.vetInvoke(ctx, t, c); err != nil {
				return nil, err
			}
		}
		return set.Invoke(ctx, c.CapabilityID, c.Action, c.Args, func() error { return d.store.Record(entry) })
	})
}

func (d *daemon) vetInvoke(ctx context.Context, t *tenant, c CapabilityCall) error {
	descriptor, err := d.adapters.Describe(c.CapabilityID)
	if err == nil {
		err = descriptor.CheckCall(c.Action, c.Args)
	}
	if err != nil {
		return err
	}
	r, err := d.pick(t.id)
	if err != nil {
		return err
	}
	return r.VetInvoke(ctx, descriptor.Title, store.Invocation(c.CapabilityID, c.Action, c.Args).What)
}

// settled serves op once the saved Adapters have had their chance to start,
// since the command that calls it may just have started the daemon.
func settled[A, R any](set adapters, mux ipc.Mux, op ipc.Op[A, R], handler func(context.Context, A) (R, error)) {
	op.Handle(mux, func(ctx context.Context, args A) (R, error) {
		set.Settle(ctx)
		result, err := handler(ctx, args)
		if errors.Is(err, adapter.ErrNoAdapter) && set.notImported != "" {
			err = fmt.Errorf("%w: %s; mend it and run stop, or register the Adapter anew", adapter.ErrUnavailable, set.notImported)
		}
		return result, err
	})
}
