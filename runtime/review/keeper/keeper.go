// Package keeper looks after the daemon's copies and their Changes. It reads a
// copy when a turn ends, runs the checks, and carries out what people decide, by
// the rules of package review.
//
// A Change belongs to the daemon, not to a resident, so it can be read and landed
// with no Room. Each step is in the store before it is taken, and each decision
// in the audit record before that. A copy is removed only after a last reading
// has found no work in it.
package keeper

import (
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/rs/zerolog"

	"free4chat-agent/internal/proc"
	"free4chat-agent/internal/project/git"
	"free4chat-agent/internal/sandbox"
	"free4chat-agent/runtime/review"
	"free4chat-agent/runtime/store"
	"free4chat-agent/runtime/workcopy"
)

// Config connects a Keeper to its daemon.
type Config struct {
	Home   string // the folder of all copies
	State  string // the state directory, which no copy or sandbox shows
	Store  Store
	Ledger proc.Ledger
	Log    zerolog.Logger
}

// Store is what a Keeper needs of a *store.Store.
type Store interface {
	Copies() ([]json.RawMessage, error)
	PutCopy(id string, record json.RawMessage) error
	Record(store.Decision) error
}

// Keeper is safe for concurrent use.
type Keeper struct {
	config  Config
	ctx     context.Context // ends at Close
	cancel  context.CancelFunc
	workers sync.WaitGroup
	probe   func() error // whether there is a sandbox; it is tried once
	writing sync.Mutex   // held while a project's files are written

	opening  sync.Mutex // held while a project is opened, and guards projects
	projects map[string]*workcopy.Project

	mu     sync.Mutex
	places map[string]*Place
}

// Open reads the stored copies, and sets about what a crash left undone.
func Open(config Config) (*Keeper, error) {
	saved, err := config.Store.Copies()
	if err != nil {
		return nil, err
	}
	k := &Keeper{config: config, projects: map[string]*workcopy.Project{}, places: map[string]*Place{}}
	for _, data := range saved {
		var r record
		if err := json.Unmarshal(data, &r); err != nil {
			return nil, fmt.Errorf("read the record of a copy: %w", err)
		}
		k.places[r.ID] = newPlace(k, r, string(data))
	}
	k.ctx, k.cancel = context.WithCancel(context.Background())
	k.probe = sync.OnceValue(func() error {
		err := sandbox.Probe(k.ctx, filepath.Join(config.Home, "sandboxes"))
		if err != nil {
			config.Log.Warn().AnErr("cause", errors.Unwrap(err)).Err(err).Msg("no_sandbox")
		}
		return err
	})
	for _, p := range k.all() {
		p.recover()
	}
	return k, nil
}

// Close stops the checks, and returns when they and any landing have ended.
func (k *Keeper) Close() {
	k.cancel()
	k.workers.Wait()
	k.opening.Lock()
	defer k.opening.Unlock()
	for _, project := range k.projects {
		_ = project.Close() // it holds nothing that is not on disk
	}
}

// Home returns the folder that holds all copies.
func (k *Keeper) Home() string { return k.config.Home }

func (k *Keeper) home(o Options) string { return cmp.Or(o.Temporary, k.config.Home) }

// project returns the copies of a folder, or workcopy.ErrNotGit.
func (k *Keeper) project(ctx context.Context, dir string, o Options) (*workcopy.Project, error) {
	k.opening.Lock()
	defer k.opening.Unlock()
	key := strings.Join(append([]string{dir}, o.Share...), "\x00")
	if k.projects[key] == nil {
		project, err := workcopy.Open(ctx, workcopy.Config{Dir: dir, Home: k.home(o), State: k.config.State, Share: o.Share})
		if errors.Is(err, git.ErrNotInstalled) {
			err = workcopy.ErrNotGit
		}
		if err != nil {
			return nil, err
		}
		k.projects[key] = project
	}
	return k.projects[key], nil
}

func placeID(instanceID, taskID string) string {
	sum := sha256.Sum256([]byte(instanceID + "\n" + taskID))
	return hex.EncodeToString(sum[:8])
}

// Place returns the place of an Agent's Task, or of its Room chat, in a project.
// The error is workcopy.ErrNotGit for a folder that can have no copies.
func (k *Keeper) Place(ctx context.Context, a *Agent, taskID, dir string) (*Place, error) {
	if p := k.Find(a, taskID); p != nil {
		<-p.recovered
		return p, nil
	}
	if _, err := k.project(ctx, dir, a.Options); err != nil {
		return nil, err
	}
	p := newPlace(k, record{ID: placeID(a.InstanceID, taskID), Project: dir, InstanceID: a.InstanceID, TaskID: taskID, Options: a.Options}, "")
	close(p.recovered)
	p.attach(a)
	k.mu.Lock()
	defer k.mu.Unlock()
	k.places[p.id] = p
	return p, nil
}

// Find returns the place that a Task, or Room chat, already has, or nil.
func (k *Keeper) Find(a *Agent, taskID string) *Place {
	k.mu.Lock()
	defer k.mu.Unlock()
	return k.places[placeID(a.InstanceID, taskID)]
}

func (k *Keeper) all() []*Place {
	k.mu.Lock()
	defer k.mu.Unlock()
	return slices.Collect(maps.Values(k.places))
}

func (k *Keeper) placesOf(a *Agent) []*Place {
	return slices.DeleteFunc(k.all(), func(p *Place) bool { return p.instanceID != a.InstanceID })
}

// Attach gives an Agent the places that it had, and tells it of each.
func (k *Keeper) Attach(a *Agent, roomID string) {
	a.roomID = roomID
	for _, p := range k.placesOf(a) {
		p.attach(a)
	}
}

// Rest stops the checks of an Agent that is about to leave, while it can still
// tell its Room so.
func (k *Keeper) Rest(a *Agent) {
	for _, p := range k.placesOf(a) {
		p.note((*record).rest)
	}
}

// Detach stops the checks of an Agent whose Harnesses have ended. Its Changes stay,
// and a landing goes on.
func (k *Keeper) Detach(a *Agent) {
	for _, p := range k.placesOf(a) {
		if p.detach(); a.Temporary != "" {
			p.files.destroy()
		}
	}
}

// Expire forgets the closed Changes that have been kept for long enough.
func (k *Keeper) Expire(now time.Time) {
	for _, p := range k.all() {
		p.expire(now)
	}
}

// Listed is a Change, and where it is.
type Listed struct {
	review.Change
	Project, RoomID, TaskID string
	Place                   *Place
}

// List returns every Change, oldest first, including any that a crash had left
// unread in its copy.
func (k *Keeper) List() []Listed {
	for _, p := range k.all() {
		<-p.recovered
	}
	return k.listed()
}

func (k *Keeper) listed() (all []Listed) {
	for _, p := range k.all() {
		r := p.state.read()
		for _, c := range r.Changes {
			all = append(all, Listed{c, r.Project, r.RoomID, r.TaskID, p})
		}
	}
	slices.SortFunc(all, func(a, b Listed) int { return cmp.Or(a.Began.Compare(b.Began), strings.Compare(a.ID, b.ID)) })
	return all
}

// ErrUnknown means that no Change has an id.
var ErrUnknown = errors.New("no Change has that id; see: free4chat-agent change list")

// Lookup finds the Change with an id, or the only one whose id starts so.
func (k *Keeper) Lookup(id string) (Listed, error) {
	id = strings.ToLower(strings.TrimSpace(id))
	found := slices.DeleteFunc(k.List(), func(c Listed) bool { return id == "" || !strings.HasPrefix(c.ID, id) })
	switch len(found) {
	case 0:
		return Listed{}, ErrUnknown
	case 1:
		return found[0], nil
	}
	return Listed{}, fmt.Errorf("the ids of %d Changes start with %q; give more of it", len(found), id)
}
