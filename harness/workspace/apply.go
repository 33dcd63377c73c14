package workspace

import (
	"cmp"
	"crypto/rand"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"strings"
	"syscall"
	"time"

	"golang.org/x/sys/unix"
)

// ErrUncertain marks a failure after which a file may or may not have changed.
var ErrUncertain = errors.New("the effect is uncertain")

// Apply makes an approved change, and returns its receipt. Hold [Project.Lock].
//
// If the file is not as it was when c was prepared, the error is a Rejection
// with the code Conflict. After any error but ErrUncertain, which comes with a
// receipt, nothing has changed.
func (p *Project) Apply(session string, c *Change) (Checkpoint, error) {
	if err := p.recheck(c); err != nil {
		return Checkpoint{}, err
	}
	receipt := Checkpoint{Session: session, Time: time.Now().UTC(), Effect: c.Effect, Undo: c.Undoes != ""}
	made := p.missingDirs(c.Path)
	entry, err := p.journal().begin(receipt, c, made)
	if err != nil {
		return Checkpoint{}, fmt.Errorf("record a checkpoint for %s, which is unchanged: %w", c.Path, err)
	}
	receipt.ID, receipt.State = entry.ID, Applied

	if err := p.perform(c); err != nil {
		if Rejected(err, Conflict) || p.recheck(c) == nil {
			p.removeEmpty(made)
			return Checkpoint{}, errors.Join(err, entry.abandon())
		}
		receipt.State = Uncertain
		return receipt, errors.Join(fmt.Errorf("%w: %w", ErrUncertain, err), entry.save(Uncertain))
	}
	if receipt.Undo {
		p.removeEmpty(entry.Dirs)
	}
	if err := entry.finish(); err != nil {
		receipt.State = Uncertain
		return receipt, fmt.Errorf("%w: %s was written, but its checkpoint was not: %w", ErrUncertain, c.Path, cause(err))
	}
	return receipt, nil
}

// recheck confirms that the disk is as c was prepared against.
func (p *Project) recheck(c *Change) error {
	if c.Kind == Create || c.Kind == Move {
		if _, err := p.vacant(c.Path); err != nil {
			return conflict(c.Path)
		}
	}
	if c.Kind == Create {
		return nil
	}
	if _, err := p.writable(c.source()); err != nil {
		return conflict(c.source())
	}
	if now, err := p.load(c.source()); err != nil || now.revision != c.before.revision || now.mode != c.before.mode {
		return conflict(c.source())
	}
	return nil
}

func conflict(rel string) error {
	return reject(Conflict, rel, "%s changed after this change was proposed. The newer version was kept and nothing was written.", rel)
}

// perform changes the project with one rename or removal. Whatever is slow
// comes first, so that the file is checked at the last possible moment.
func (p *Project) perform(c *Change) error {
	failed := func(err error) error { return fmt.Errorf("%s %s: %w", c.Kind, c.Path, cause(err)) }
	if err := p.root.MkdirAll(path.Dir(c.Path), 0o777); err != nil {
		return failed(err)
	}
	source := c.From
	if c.Kind == Create || c.Kind == Edit {
		source = path.Join(path.Dir(c.Path), stagedPrefix+rand.Text()+".tmp")
		if err := os.WriteFile(p.stagedNote(), []byte(source), 0o600); err != nil {
			return failed(err)
		}
		defer p.removeStaged() // gone already, unless a step failed
		if err := p.stage(source, c); err != nil {
			return failed(err)
		}
	}
	err := p.recheck(c)
	switch {
	case err != nil:
		return err
	case c.Kind == Delete:
		err = p.root.Remove(c.Path)
	default:
		err = p.root.Rename(source, c.Path)
	}
	if err != nil {
		return failed(err)
	}
	syncDir(p.abs(path.Dir(c.Path)))
	return nil
}

const stagedPrefix = ".protoagent-"

// stagedNote is the file that names the one being staged, for as long as a
// crash would leave that in the project.
func (p *Project) stagedNote() string { return filepath.Join(string(p.journal()), "staged") }

func (p *Project) removeStaged() {
	if name, err := os.ReadFile(p.stagedNote()); err == nil && strings.HasPrefix(path.Base(string(name)), stagedPrefix) {
		_ = p.root.Remove(string(name))
	}
	_ = os.Remove(p.stagedNote())
}

// stage writes the file that will take the place of c.Path.
func (p *Project) stage(temp string, c *Change) error {
	fresh := c.Kind == Create && c.Undoes == ""
	perm := fs.FileMode(0o600)
	if fresh {
		perm = 0o666 // less the umask
	}
	f, err := p.root.OpenFile(temp, os.O_WRONLY|os.O_CREATE|os.O_EXCL, perm)
	if err != nil {
		return err
	}
	_, err = f.Write(c.after.data)
	if original, info, openErr := p.open(c.Path); openErr == nil {
		inherit(f, original, info)
		original.Close()
	}
	if err == nil && !fresh {
		err = f.Chmod(c.after.mode) // last: writing and chown clear the set-ID bits
	}
	return cmp.Or(err, f.Sync(), f.Close())
}

// inherit copies a file's owner and extended attributes, as far as the user
// and the file system allow.
func inherit(f, original *os.File, info fs.FileInfo) {
	stat := info.Sys().(*syscall.Stat_t)
	if f.Chown(int(stat.Uid), int(stat.Gid)) != nil {
		_ = f.Chown(-1, int(stat.Gid))
	}
	buf := make([]byte, 64<<10)
	n, err := unix.Flistxattr(int(original.Fd()), buf)
	if err != nil {
		return
	}
	for name := range strings.SplitSeq(string(buf[:n]), "\x00") {
		if n, err := unix.Fgetxattr(int(original.Fd()), name, buf); err == nil {
			_ = unix.Fsetxattr(int(f.Fd()), name, buf[:n], 0)
		}
	}
}

// missingDirs returns the directories that rel lacks, deepest first.
func (p *Project) missingDirs(rel string) []string {
	var dirs []string
	for dir := path.Dir(rel); dir != "."; dir = path.Dir(dir) {
		if _, err := p.root.Lstat(dir); err == nil {
			break
		}
		dirs = append(dirs, dir)
	}
	return dirs
}

func (p *Project) removeEmpty(dirs []string) {
	for _, dir := range dirs {
		if info, err := p.root.Lstat(dir); err == nil && info.IsDir() {
			_ = p.root.Remove(dir) // fails if someone has put a file in it
		}
	}
}

// syncDir makes a rename durable, where the file system can.
func syncDir(dir string) {
	if f, err := os.Open(dir); err == nil {
		_ = f.Sync()
		f.Close()
	}
}
