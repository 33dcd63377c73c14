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

// journal is a landing that is under way. It is on the disk before the project
// is touched. The landing has happened once the file is renamed into landed/.
type journal struct {
	Landing string
	Edits   []git.Edit // for Apply
	Commit  Committed  // for Commit
}

func (p *Project) journalFile() string              { return p.path("landing") }
func (p *Project) landedFile(landing string) string { return p.path("landed", key(landing)) }

func (p *Project) begin(j journal) error {
	if j.Landing == "" {
		return errors.New("a landing needs a name")
	}
	return cmp.Or(os.MkdirAll(p.path("landed"), 0o700), save(p.journalFile(), j), p.sync("."))
}

func (p *Project) end(j journal) error {
	if err := os.Rename(p.journalFile(), p.landedFile(j.Landing)); err != nil {
		return err
	}
	_ = p.sync("landed") // it has happened either way
	return nil
}

func (p *Project) sync(dir string) error {
	at := disk.At(p.home)
	defer at.Close()
	return at.Sync(dir)
}

// recover deals with a journal whose writer has failed or died: it undoes an
// Apply, and finishes a Commit. The caller holds the project's lock.
func (p *Project) recover(ctx context.Context) error {
	j, err := load[journal](p.journalFile())
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	ctx = context.WithoutCancel(ctx)
	switch {
	case err != nil:
	case j.Commit.Branch == "":
		err = p.undo(ctx, j.Edits)
	case p.repo.CreateBranch(ctx, j.Commit.Branch, j.Commit.Commit) == nil:
		return p.end(j)
	}
	if err != nil {
		return fmt.Errorf("undo a landing that was cut short: %w", err)
	}
	return os.Remove(p.journalFile())
}

// Landed reports whether the Apply or the Commit of that name happened. It waits
// for one that is under way. The answer lasts for 90 days.
func (p *Project) Landed(landing string) bool {
	_ = p.locked(p.idle, func() error { return nil }) // one that cannot be undone has not landed
	return p.landed(landing)
}

func (p *Project) landed(landing string) bool {
	_, err := os.Stat(p.landedFile(landing))
	return err == nil
}

func (p *Project) expireLandings() {
	landings, _ := os.ReadDir(p.path("landed"))
	for _, landing := range landings {
		if info, err := landing.Info(); err == nil && time.Since(info.ModTime()) > landingsLast {
			_ = os.Remove(p.path("landed", landing.Name()))
		}
	}
}
