package keeper

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"strings"
	"sync"
	"time"

	"free4chat-agent/acp"
	"free4chat-agent/internal/project/checks"
	"free4chat-agent/room"
	"free4chat-agent/runtime/workcopy"
)

// Site is where a Harness works.
type Site struct {
	Dir   string // the copy, by the path that the Harness knows
	Files string // and by its own, which differs in a sandbox

	Sandboxed   bool
	Unsandboxed string                      // why not, in a sentence
	Adapt       func(acp.Config) acp.Config // has a Harness start there
	// Outdated says that the project's dependency folders have changed since a
	// Harness last started there. Only a new one sees them.
	Outdated bool
}

// Turn is what a place needs to know of a turn.
type Turn struct {
	Title, Request, Asker string // of a new request
	Repair                bool   // it is for the checks that fail
	Adopts                string // a session of the operator's that it continues

	// Carried is the Change that came with a Task which was handed over, and Fetch
	// reads its patch from the Room.
	Carried  *room.CarriedChange
	Fetch    func(context.Context) ([]byte, error)
	Progress func(line string) // may be nil
}

// Brief is what the Agent must be told at the start of a turn.
type Brief struct {
	News      string
	Conflicts []string
	Failures  string
	Trouble   string // for the Room as well
}

// Open makes the copy ready for a Harness that takes no turn yet.
func (p *Place) Open(ctx context.Context, a *Agent, progress func(line string)) (site Site, err error) {
	err = p.files.with(ctx, func() error {
		t := Turn{Progress: progress}
		if err = p.files.enter(ctx, a, t); err == nil {
			site, err = p.files.site(ctx, a, t)
		}
		return err
	})
	return site, err
}

// Begin readies the copy for a turn, after any landing. Unless it fails, End must follow.
func (p *Place) Begin(ctx context.Context, a *Agent, t Turn) (site Site, brief Brief, err error) {
	for began := false; !began && err == nil; {
		if _, err = p.await(ctx, func(r *record) bool { _, lands := r.landing(); return !lands }); err != nil {
			break
		}
		err = p.files.with(ctx, func() error {
			r := p.state.read()
			if _, lands := r.landing(); lands {
				return nil
			}
			began = true
			site, brief, err = p.files.begin(ctx, a, t)
			return err
		})
	}
	return site, brief, err
}

// Peek makes the work of the running turn a Change, and returns its id, or "".
func (p *Place) Peek(ctx context.Context) string {
	_ = p.files.with(ctx, func() error { return p.files.read(ctx) }) // End reports a failure
	r := p.state.read()
	c, _ := r.waiting()
	return c.ID
}

// End reads the copy after a turn, and reports whether that left it different.
// title is the Harness's own for the work, which replaces a request cut short.
func (p *Place) End(summary, title string, cutShort bool) (revised bool, err error) {
	ctx := p.keeper.ctx
	err = p.files.with(ctx, func() error {
		revision, err := p.files.copy.Read(ctx)
		p.note(func(r *record) {
			_, waited := r.waiting()
			if err == nil && r.wants(revision) {
				r.take(revision)
			}
			r.turn, r.Used = false, time.Now().UTC()
			c, waits := r.waiting()
			if revised = waited && !waits; waits {
				revised = r.edit(c.ID).End(summary, cutShort)
				if title != "" && strings.HasSuffix(c.Title, "…") {
					r.edit(c.ID).Title = title
				}
			}
		})
		return err
	})
	return revised, err
}

// enter opens the copy for a Harness.
func (f *files) enter(ctx context.Context, a *Agent, t Turn) error {
	why := f.keeper.unsandboxed(a)
	if !f.hosting {
		f.copy = nil // it may have been opened with other flags
	}
	f.hosting, f.progress = true, t.Progress
	if err := f.intend(func(r *record) {
		r.Options, r.Overlaid, r.Live = a.Options, why == "", r.Made
		r.Used = cmp.Or(r.Used, time.Now().UTC())
	}); err != nil {
		return err
	}
	_, err := f.open(ctx)
	return err
}

func (f *files) site(ctx context.Context, a *Agent, t Turn) (Site, error) {
	c, unsandboxed := f.copy, f.keeper.unsandboxed(a)
	site := Site{Dir: c.Dir(), Files: c.Dir(), Sandboxed: unsandboxed == "", Unsandboxed: unsandboxed}
	var inside *acp.Sandbox
	if site.Sandboxed {
		project, err := f.project(ctx)
		if err != nil {
			return site, err
		}
		policy, err := f.box.policy(a, project, c)
		if err != nil {
			return site, err
		}
		lent := stamp(project.Top(), c.Lent())
		site.Dir, inside = filepath.Join(project.Top(), project.Prefix()), f.box.forHarness(a, policy, t.Adopts, lent)
		site.Outdated = lent != f.state.read().lent
	}
	site.Adapt = func(h acp.Config) acp.Config {
		h.Dir, h.Environ, h.Sandbox = site.Dir, c.Environ(h.Environ), inside
		return h
	}
	f.note(func(r *record) {
		r.workplace = room.Workplace{
			Base: room.Base(c.Base()), Private: c.Withheld(), Absent: c.Absent(), Sandboxed: site.Sandboxed, Unsandboxed: unsandboxed,
		}
	})
	return site, nil
}

func (f *files) begin(ctx context.Context, a *Agent, t Turn) (site Site, brief Brief, err error) {
	before := f.state.read()
	var defined definition
	var finding sync.WaitGroup
	defer finding.Wait()
	if _, waits := before.waiting(); !waits {
		finding.Go(func() { defined = define(ctx, before.Project, a) })
	}
	if err := f.enter(ctx, a, t); err != nil {
		return site, brief, err
	}
	if before.Made {
		if brief, err = f.catchUp(ctx, t); err != nil {
			return site, brief, err
		}
	}
	carried := t.Carried != nil && t.Carried.ChangeID != before.Carried
	if carried {
		if err := f.takeOver(ctx, t); err != nil {
			brief.Trouble = fmt.Sprintf("I could not take over the Change that was waiting: %v. It stays with the Agent who made it, and I start from the project's files.", err)
			brief.News, t.Carried = brief.Trouble, nil
		} else {
			brief.News = "The Change that the earlier Agent had made is already in your copy."
		}
	}
	if site, err = f.site(ctx, a, t); err != nil {
		return site, brief, err
	}
	finding.Wait()
	f.note(func(r *record) {
		r.turn = true
		if c, waits := r.waiting(); waits {
			r.edit(c.ID).Begin(t.Repair)
			return
		}
		r.Title, r.Request, r.Asker = cmp.Or(t.Title, r.Title), cmp.Or(t.Request, r.Request), cmp.Or(t.Asker, r.Asker)
		if defined.Root != "" {
			r.Defined = defined
		}
		if c, ok := r.latest(); ok && r.Told != c.ID+string(c.State) {
			r.Told, brief.News = c.ID+string(c.State), cmp.Or(brief.News, c.News())
		}
	})
	if carried && t.Carried != nil {
		revision, err := f.copy.Read(ctx)
		f.note(func(r *record) {
			if r.Carried = t.Carried.ChangeID; err != nil { // End reports that
				return
			}
			if c := r.take(revision); c != nil {
				c.Continues = r.Carried
			}
		})
	}
	return site, brief, nil
}

// catchUp brings a copy that holds no work to the project as it is now, and one
// whose work does not fit the project onto it.
func (f *files) catchUp(ctx context.Context, t Turn) (brief Brief, err error) {
	r := f.state.read()
	// Follow reads the copy itself, and leaves any work in it for End to find.
	if _, waits := r.waiting(); waits || t.Carried != nil {
		if err := f.read(ctx); err != nil && !errors.Is(err, workcopy.ErrTooLarge) { // the turn may mend that
			return brief, err
		}
		r = f.state.read()
	}
	c, waits := r.waiting()
	_, committed := r.committed()
	switch brief.Failures = c.Failures(); {
	case waits && c.Stale():
		brief.News = "The project has changed since your copy was made, and its new state has been merged into your copy."
		brief.Conflicts, err = f.copy.Rebase(ctx)
	case !waits && !committed:
		if err = f.copy.Follow(ctx); errors.Is(err, workcopy.ErrTooLarge) {
			err = nil
		}
	}
	return brief, err
}

// takeOver puts a Change that was handed over into the copy.
func (f *files) takeOver(ctx context.Context, t Turn) error {
	r := f.state.read()
	if _, waits := r.waiting(); waits {
		return errors.New("my copy already holds other work")
	}
	for _, c := range f.keeper.listed() {
		if c.ID == t.Carried.ChangeID && c.Project == r.Project && c.TaskID == r.TaskID {
			return f.copy.Reset(ctx, c.Current)
		}
	}
	if t.Carried.Redacted {
		return errors.New("a credential was taken out of its patch")
	}
	patch, err := t.Fetch(ctx)
	if err != nil {
		return err
	}
	return f.copy.Import(ctx, patch)
}

// definition is the project's checks, or why they could not be found.
type definition struct {
	checks.Saved
	Fault string `json:"fault,omitempty"`
}

// define reads the operator's own files, since a copy lacks a private one that
// lists the checks.
func define(ctx context.Context, dir string, a *Agent) definition {
	root, _ := filepath.EvalSymlinks(dir)
	shell := checks.Shell{Root: cmp.Or(root, dir), Environ: a.Harness.ShellEnviron()}
	set, err := shell.Find(ctx)
	found := definition{Saved: shell.Save(set)}
	if err != nil {
		found.Fault = err.Error()
	}
	return found
}
