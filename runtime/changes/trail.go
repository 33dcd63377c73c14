package changes

import (
	"context"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/sync/semaphore"

	"free4chat-agent/internal/diff"
)

// What a Trail may hold. Past either, it looks only when asked for the Work.
const (
	maxSteps     = 100_000
	maxStepBytes = 4 * maxBytes
)

// Trail is the history of a folder's files during one turn. It looks at them as
// each tool call starts and ends, so that what changes in between can be told
// from the turn's work, even within one file. It is safe for concurrent use.
type Trail struct {
	mark  Mark
	watch *Watch
	due   chan struct{} // holds one request for a look
	stop  func()

	busy   *semaphore.Weighted // held for a whole look
	looked time.Time           // when the last one began
	missed atomic.Bool         // one has failed or been left out
	differ map[string]File
	steps  []step // oldest first
	bytes  int
}

// step is how a file changed from one look to the next, and when it can have.
type step struct {
	File
	during span
	// about also allows for a file's time lagging behind the clock. The turn's own
	// calls need no such allowance, since it looks at each approval.
	about span
}

// Follow notes the files of a turn that is about to begin. Close the Trail.
func Follow(ctx context.Context, r Reader, dir string, w *Watch) (_ *Trail, err error) {
	t := &Trail{watch: w, due: make(chan struct{}, 1), busy: semaphore.NewWeighted(1), looked: time.Now()}
	if t.mark, err = r.Mark(ctx, dir); err != nil {
		return nil, err
	}
	ctx, cancel := context.WithCancel(context.WithoutCancel(ctx))
	var looker sync.WaitGroup
	t.stop = func() { cancel(); looker.Wait() }
	looker.Go(func() {
		for {
			select {
			case <-t.due:
				t.Look(ctx)
			case <-ctx.Done():
				return
			}
		}
	})
	return t, nil
}

// Close ends the looks that LookSoon has asked for.
func (t *Trail) Close() { t.stop() }

// LookSoon is Look for a caller that must not wait.
func (t *Trail) LookSoon() {
	select {
	case t.due <- struct{}{}:
	default:
	}
}

// Look notes how the files have changed. What it misses, a later one finds, and
// from then on each change is marked as Shared.
func (t *Trail) Look(ctx context.Context) {
	if t.busy.Acquire(ctx, 1) != nil {
		t.missed.Store(true)
		return
	}
	defer t.busy.Release(1)
	if len(t.steps) >= maxSteps || t.bytes >= maxStepBytes || t.look(ctx) != nil {
		t.missed.Store(true)
	}
}

func (t *Trail) look(ctx context.Context) error {
	began := time.Now()
	files, err := t.mark.Since(ctx, t.watch.written())
	if err != nil {
		return err
	}
	differ := map[string]File{}
	for _, f := range files {
		differ[f.Path] = f
		if earlier, ok := t.differ[f.Path]; ok {
			f.Before = earlier.After
		}
		t.note(f)
	}
	for path, f := range t.differ {
		if _, still := differ[path]; !still {
			t.note(File{Path: path, Before: f.After, After: f.Before})
		}
	}
	t.differ, t.looked = differ, began
	return nil
}

func (t *Trail) note(f File) {
	if f.Before.same(f.After) {
		return
	}
	// It has changed since the last look, however coarse its file system's times are.
	last := slices.MaxFunc([]time.Time{t.looked, t.mark.Touched(f.Path, t.looked)}, time.Time.Compare)
	f.Shared = t.missed.Load()
	s := step{f, span{t.looked, last}, span{t.looked, last.Add(min(clockSlack, time.Since(last)))}}
	t.steps, t.bytes = append(t.steps, s), t.bytes+len(f.Before.Data)+len(f.After.Data)
}

// Work is what a turn has changed, and what is left out of that.
type Work struct {
	Own    Change
	Others Change // changed while none of its calls was running
	// Stray says that some of those may be the work of a process that one of its
	// commands left running.
	Stray bool
}

// Work returns what the turn has changed so far, less the files that skip names.
// Unless its Harness reports every call there are no Others: those may be its work
// too, and count as Shared.
func (t *Trail) Work(ctx context.Context, reported bool, skip func(path string) bool) (w Work, err error) {
	if err = t.busy.Acquire(ctx, 1); err != nil {
		return w, err
	}
	defer t.busy.Release(1)
	if err = t.look(ctx); err != nil {
		return w, err
	}
	var own, others []File
	for _, s := range t.steps {
		switch author := t.watch.author(s); {
		case author == anotherTurn, skip(s.Path):
		case reported && (author == nobody || author == nobodyOrStray):
			others, w.Stray = append(others, s.File), w.Stray || author == nobodyOrStray
		default:
			s.Shared = s.Shared || author != thisTurn
			own = append(own, s.filledFrom(t.differ[s.Path]))
		}
	}
	w.Own, w.Others = Change(nil).Then(own), Change(nil).Then(others)
	w.Stray = w.Stray && len(w.Others) > 0
	return w, nil
}

// filledFrom gives f the contents that there was no room for at its own look.
func (f File) filledFrom(later File) File {
	for _, v := range []*Version{&f.Before, &f.After} {
		for _, known := range []Version{later.Before, later.After} {
			if v.Withheld == isTooLarge && v.same(known) {
				*v = known
			}
		}
	}
	return f
}

// Patcher returns what Change.Summary needs.
func (t *Trail) Patcher(ctx context.Context) (func(diff.Change) string, error) {
	return t.mark.Patcher(ctx)
}
