package adapter

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"sync/atomic"

	"free4chat-agent/internal/plain"
	"free4chat-agent/internal/proc"
	"free4chat-agent/room"
)

// Options connect a Set to its daemon.
type Options struct {
	Ledger proc.Ledger
	// Save stores all registrations. If it fails, nothing changes.
	Save func([]Registration) error
	// OnChange hears that Exposed may give another answer. It must not block.
	OnChange func()
}

// Set is the Adapters of one daemon. It is safe for concurrent use, and calls
// carry on while a registration changes.
type Set struct {
	options Options
	members atomic.Pointer[[]*supervisor] // sorted byChoice; replaced, never changed

	changing sync.Mutex // held through each change of members; guards closed
	closed   bool
}

// Open starts the saved Adapters in the background.
func Open(saved []Registration, options Options) *Set {
	set := &Set{options: options}
	var members []*supervisor
	for _, r := range slices.SortedFunc(slices.Values(saved), byChoice) {
		members = append(members, newSupervisor(r, options.Ledger, options.OnChange))
	}
	set.members.Store(&members)
	for _, s := range members {
		go s.run(nil)
	}
	return set
}

// Settle waits until each saved Adapter has started or has failed to, or ctx ends.
func (set *Set) Settle(ctx context.Context) {
	for _, s := range *set.members.Load() {
		select {
		case <-s.tried:
		case <-ctx.Done():
		}
	}
}

// Close ends every Adapter and keeps the registrations. It is safe to call twice.
func (set *Set) Close() {
	set.changing.Lock()
	defer set.changing.Unlock()
	set.closed = true
	var stopping sync.WaitGroup
	for _, s := range *set.members.Swap(new([]*supervisor)) {
		stopping.Go(s.stop)
	}
	stopping.Wait()
}

// Register starts an Adapter, and only if it works lets it replace the one of
// the same name.
func (set *Set) Register(r Registration) (Status, error) {
	set.changing.Lock()
	defer set.changing.Unlock()
	return set.register(r)
}

// Reload vouches for an Adapter's files as they are now, and starts it anew.
func (set *Set) Reload(name string) (Status, error) {
	set.changing.Lock()
	defer set.changing.Unlock()
	s, _ := set.split(name)
	if s == nil {
		return Status{}, fmt.Errorf("no Adapter is named %q; see: free4chat-agent capability adapter list", name)
	}
	return set.register(s.reg)
}

// Remove stops and forgets an Adapter, and reports whether there was one.
func (set *Set) Remove(name string) (bool, error) {
	set.changing.Lock()
	defer set.changing.Unlock()
	old, others := set.split(name)
	if old == nil {
		return false, nil
	}
	return true, set.replace(old, others)
}

func (set *Set) register(r Registration) (Status, error) {
	if set.closed {
		return Status{}, errors.New("the daemon is stopping")
	}
	r, err := r.pinned()
	if err != nil {
		return Status{}, err
	}
	old, others := set.split(r.Name)
	if len(others) >= room.MaxHostCapabilities {
		return Status{}, fmt.Errorf("%w: %d Adapters are registered; remove one first", errInvalid, room.MaxHostCapabilities)
	}
	s := newSupervisor(r, set.options.Ledger, set.options.OnChange)
	p, err := s.start()
	if err != nil {
		return Status{}, withLastWords(err, s.stderr.LastLine())
	}
	go s.run(p)
	if err = clash(s.status(), others); err == nil {
		err = set.replace(old, append(others, s))
	}
	if err != nil {
		s.stop()
		return Status{}, err
	}
	return s.status(), nil
}

func clash(added Status, others []*supervisor) error {
	for _, s := range others {
		if other, id := s.status(), added.Capability.CapabilityID; other.Capability != nil && other.Capability.CapabilityID == id {
			return fmt.Errorf("%w: Adapter %s already offers %s; remove it, or register under its name to replace it", errInvalid, other.Name, id)
		}
	}
	return nil
}

// withLastWords explains a failed start in one line.
func withLastWords(err error, line string) error {
	text := strings.ReplaceAll(err.Error(), "\n", "; ")
	if line != "" {
		text += "; it last printed: " + plain.Cut(plain.Text(line), 160)
	}
	return errors.New("the Adapter failed to start: " + text)
}

// split returns the member of that name, if any, and a new slice of the rest.
func (set *Set) split(name string) (named *supervisor, others []*supervisor) {
	for _, s := range *set.members.Load() {
		if s.reg.Name == name {
			named = s
		} else {
			others = append(others, s)
		}
	}
	return named, others
}

// replace saves and adopts members, and then stops old, which may be nil.
func (set *Set) replace(old *supervisor, members []*supervisor) error {
	slices.SortFunc(members, func(a, b *supervisor) int { return byChoice(a.reg, b.reg) })
	var registrations []Registration
	for _, s := range members {
		registrations = append(registrations, s.reg)
	}
	if err := set.options.Save(registrations); err != nil {
		return fmt.Errorf("save the registration: %w", err)
	}
	set.members.Store(&members)
	if old != nil {
		old.stop()
	}
	set.options.OnChange()
	return nil
}

// Statuses describes every Adapter, the chosen one first.
func (set *Set) Statuses() []Status {
	statuses := []Status{}
	for _, s := range *set.members.Load() {
		st := s.status()
		st.Stderr, st.ChangedFile = plain.Text(s.stderr.String()), s.reg.changedFile()
		statuses = append(statuses, st)
	}
	return statuses
}

// Running returns the capabilities that can be called now.
func (set *Set) Running() []room.Descriptor { return running(*set.members.Load()) }

// Exposed returns the running capabilities of the resident with that name and
// instance id. With single it is the chosen one or none: no other stands in
// while that is down.
func (set *Set) Exposed(name, instanceID string, single bool) []room.Descriptor {
	names := func(resident string) bool { return resident == instanceID || strings.EqualFold(resident, name) }
	var exposed []*supervisor
	for _, s := range *set.members.Load() {
		if len(s.reg.Residents) == 0 || slices.ContainsFunc(s.reg.Residents, names) {
			if exposed = append(exposed, s); single {
				break
			}
		}
	}
	return running(exposed)
}

func running(members []*supervisor) []room.Descriptor {
	descriptors := []room.Descriptor{}
	for _, s := range members {
		if st := s.status(); st.State == Running {
			descriptors = append(descriptors, *st.Capability)
		}
	}
	return descriptors
}

// Describe returns the descriptor of a running capability.
func (set *Set) Describe(id string) (room.Descriptor, error) {
	_, descriptor, err := set.find(id)
	return descriptor, err
}

// Observe reads a capability's state.
func (set *Set) Observe(ctx context.Context, id string) (json.RawMessage, error) {
	s, _, err := set.find(id)
	if err != nil {
		return nil, err
	}
	return s.call(ctx, request{Method: "observe", CapabilityID: id}, func() error { return nil })
}

// Invoke runs a declared action, once its arguments have been checked. It calls
// record just before the Adapter hears of it, and goes no further if that fails.
func (set *Set) Invoke(ctx context.Context, id, action string, args json.RawMessage, record func() error) (json.RawMessage, error) {
	s, descriptor, err := set.find(id)
	if err != nil {
		return nil, err
	}
	if err := descriptor.CheckCall(action, args); err != nil {
		return nil, err
	}
	return s.call(ctx, request{Method: "invoke", CapabilityID: id, Action: action, Args: args}, record)
}

func (set *Set) find(id string) (*supervisor, room.Descriptor, error) {
	members := *set.members.Load()
	err := fmt.Errorf("%w %q; see: free4chat-agent capability list --json", errUnknownCapability, plain.Cut(id, 64))
	if len(members) == 0 {
		err = ErrNoAdapter
	}
	for _, s := range members {
		switch st := s.status(); {
		case st.Capability == nil: // it has never answered, and may be the one
			err = st.unavailable()
		case st.Capability.CapabilityID != id:
		case st.State == Running:
			return s, *st.Capability, nil
		default:
			return nil, room.Descriptor{}, st.unavailable()
		}
	}
	return nil, room.Descriptor{}, err
}
