package workcopy

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"time"

	"free4chat-agent/internal/project/disk"
	"free4chat-agent/internal/project/git"
)

// landingsLast is how long it is known that a landing happened.
const landingsLast = 90 * 24 * time.Hour

// ledger is the record of a project's landings. It is written under the project's lock.
type ledger struct{ files *original }

// journal is a landing that is under way. It is on the disk before the project
// is touched. The landing has happened once the file is renamed into landed/.
type journal struct {
	Landing string
	Edits   []git.Edit // for Apply
	Commit  Committed  // for Commit
}

func (l ledger) journalFile() string              { return l.files.home.path("landing") }
func (l ledger) landedFile(landing string) string { return l.files.home.path("landed", key(landing)) }

func (l ledger) begin(j journal) error {
	if j.Landing == "" {
		return errors.New("a landing needs a name")
	}
	return cmp.Or(os.MkdirAll(l.files.home.path("landed"), 0o700), save(l.journalFile(), j), l.sync("."))
}

func (l ledger) end(j journal) error {
	if err := os.Rename(l.journalFile(), l.landedFile(j.Landing)); err != nil {
		return err
	}
	_ = l.sync("landed") // it has happened either way
	return nil
}

func (l ledger) sync(dir string) error { return disk.Sync(l.files.home.dir, dir) }

// recover deals with a journal whose writer has failed or died: it undoes an
// Apply, and finishes a Commit. The caller holds the project's lock.
func (l ledger) recover(ctx context.Context) error {
	j, err := load[journal](l.journalFile())
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	ctx = context.WithoutCancel(ctx)
	switch {
	case err != nil:
	case j.Commit.Branch == "":
		err = writer(l).undo(ctx, j.Edits)
	case l.files.branches().Create(ctx, j.Commit.Branch, j.Commit.Commit) == nil:
		return l.end(j)
	}
	if err != nil {
		return fmt.Errorf("undo a landing that was cut short: %w", err)
	}
	return os.Remove(l.journalFile())
}

// Landed reports whether the Apply or the Commit of that name happened. It waits
// for one that is under way. The answer lasts for 90 days.
func (p *Project) Landed(landing string) bool {
	_ = p.locked(p.idle, func() error { return nil }) // one that cannot be undone has not landed
	return p.ledger.landed(landing)
}

func (l ledger) landed(landing string) bool {
	_, err := os.Stat(l.landedFile(landing))
	return err == nil
}

func (l ledger) expireLandings() {
	landings, _ := os.ReadDir(l.files.home.path("landed"))
	for _, landing := range landings {
		if info, err := landing.Info(); err == nil && time.Since(info.ModTime()) > landingsLast {
			_ = os.Remove(l.files.home.path("landed", landing.Name()))
		}
	}
}

// appliedFile holds the merge by which a revision was last applied.
func (l ledger) appliedFile(r Revision) string {
	if r.Revert {
		r = r.Reversed()
	}
	return l.files.home.path("applied", key(r.Copy), key(r.Start+r.Tree))
}

// keepApplied records a merge that is about to be applied, for Revert.
func (l ledger) keepApplied(ctx context.Context, m Merge) error {
	if m.Of.Revert || m.Of.Copy == "" {
		return l.files.store.Hold(ctx, "landing", m.Onto) // to undo it with
	}
	if err := l.files.store.Keep(ctx, m.Of.Copy, m.Onto, m.Tree); err != nil {
		return err
	}
	return save(l.appliedFile(m.Of), m)
}
