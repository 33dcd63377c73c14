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
	"slices"
	"strings"
	"syscall"

	"golang.org/x/sync/errgroup"
	"golang.org/x/sys/unix"
)

// ErrUncertain marks a failure after which files may or may not have changed.
var ErrUncertain = errors.New("the effect is uncertain")

// Apply makes all of an approved change or none of it, and returns its
// receipt. Hold [Project.Lock].
//
// If a file is not as it was when c was prepared, the error is a Rejection
// with the code Conflict. After any error but ErrUncertain, which comes with a
// receipt, nothing has changed.
func (p *Project) Apply(session string, c *Change) (Checkpoint, error) {
	var newer, made []string
	for _, f := range c.Files {
		newer = append(newer, p.overtaken(f)...)
		made = append(made, p.missingDirs(f.Path)...)
	}
	if len(newer) > 0 {
		return Checkpoint{}, conflict(newer...)
	}
	e, err := p.journal().begin(session, c, made, Prepared)
	if err != nil {
		return Checkpoint{}, fmt.Errorf("record a checkpoint, without which the files stay unchanged: %w", err)
	}

	done, err := p.perform(stepsOf(c.Files), c.made)
	if err == nil {
		for i, effect := range e.Effects {
			if info, err := p.root.Lstat(effect.Path); err == nil && effect.After != "" && effect.NewMode == 0 {
				e.Effects[i].NewMode = info.Mode() // the umask's choice
			}
		}
		err = p.journal().finish(e, c.Undoes)
	} else if p.takeBack(done, made) {
		_ = os.RemoveAll(e.dir) // or it stays as an interrupted one, with nothing to undo
		return Checkpoint{}, err
	}
	if err != nil {
		_ = e.save(Uncertain)
		return e.Checkpoint, fmt.Errorf("%w: %w", ErrUncertain, err)
	}
	return e.Checkpoint, nil
}

func (p *Project) takeBack(done []FileChange, made []string) bool {
	var steps []FileChange
	for _, f := range slices.Backward(done) {
		steps = append(steps, f.reversed())
	}
	_, err := p.perform(steps, made)
	p.removeEmpty(made)
	return err == nil
}

// stepsOf returns steps that take one rename or removal each, in an order that
// frees a path before it is needed.
func stepsOf(files []FileChange) []FileChange {
	steps := map[Kind][]FileChange{}
	for _, f := range files {
		inTheWay := func(other FileChange) bool { return other.Kind == Move && nested(other.From, f.Path) }
		switch {
		case f.Kind != Move:
		case slices.ContainsFunc(files, inTheWay): // there may be no order in which both can be renamed
			steps[Delete] = append(steps[Delete], fileChange(f.From, f.From, f.before, snapshot{}))
			f = fileChange(f.Path, f.Path, snapshot{}, f.after)
		case f.rewrites():
			steps[Edit] = append(steps[Edit], fileChange(f.From, f.From, f.before, f.after))
			f = fileChange(f.From, f.Path, f.after, f.after)
		}
		steps[f.Kind] = append(steps[f.Kind], f)
	}
	return slices.Concat(steps[Delete], steps[Edit], steps[Move], steps[Create])
}

// look returns the file or the symbolic link at rel, and follows no link. A
// directory counts as absent.
func (p *Project) look(rel string) (snapshot, error) {
	switch info, err := p.root.Lstat(rel); {
	case errors.Is(err, fs.ErrNotExist) || len(p.missingDirs(rel)) > 0 || err == nil && info.IsDir():
		return snapshot{}, nil
	case err == nil && info.Mode().Type() == fs.ModeSymlink:
		target, err := p.root.Readlink(rel)
		return snapshot{mode: fs.ModeSymlink}.holding([]byte(target)), err
	}
	return p.load(rel)
}

// overtaken returns those of f's paths that are not as f expects to find them.
func (p *Project) overtaken(f FileChange) []string {
	return slices.DeleteFunc(f.Paths(), func(rel string) bool {
		want := f.before
		if rel != f.source() {
			want = snapshot{}
		}
		now, err := p.look(rel)
		return err == nil && now.same(want) && (now.mode == want.mode || want.mode == 0)
	})
}

func conflict(paths ...string) error {
	return reject(Conflict, paths[0], "%s changed after this change was proposed. The newer version was kept and nothing was written.", listed(paths))
}

// perform changes the project, and returns the steps that it has done. Whatever
// is slow comes first, so that each file is checked at the last possible moment.
// It removes those of dirs that it leaves empty.
func (p *Project) perform(steps []FileChange, dirs []string) (done []FileChange, err error) {
	defer p.removeStaged() // gone already, unless a step failed
	staged, err := p.stageAll(steps)
	if err != nil {
		return nil, err
	}
	touched := map[string]bool{}
	for i, f := range steps {
		if err := p.place(f, cmp.Or(staged[i], f.From), dirs); err != nil {
			return steps[:i], err
		}
		touched[path.Dir(f.Path)], touched[path.Dir(f.source())] = true, true
	}
	p.removeEmpty(dirs)
	for dir := range touched {
		syncDir(p.abs(dir))
	}
	return steps, nil
}

// place does one step, by renaming source or by removing the file.
func (p *Project) place(f FileChange, source string, dirs []string) (err error) {
	if newer := p.overtaken(f); len(newer) > 0 {
		return conflict(newer...)
	}
	if f.Kind == Delete {
		return failed(f, p.root.Remove(f.Path))
	}
	for _, dir := range p.missingDirs(f.Path) {
		err = cmp.Or(err, p.root.Mkdir(dir, 0o777))
	}
	if slices.Contains(dirs, f.Path) {
		p.removeEmpty(dirs) // a directory gives way to the file that it replaced
	}
	if err == nil {
		err = p.root.Rename(source, f.Path)
	}
	if errors.Is(err, fs.ErrExist) || errors.Is(err, syscall.EISDIR) {
		return conflict(f.Path)
	}
	return failed(f, err)
}

func failed(f FileChange, err error) error {
	if err != nil {
		return fmt.Errorf("%s %s: %w", f.Kind, f.Path, cause(err))
	}
	return nil
}

const stagedPrefix = ".protoagent-"

// stagedNote is the file that names those being staged, for as long as a crash
// would leave them in the project.
func (p *Project) stagedNote() string { return filepath.Join(string(p.journal()), "staged") }

func (p *Project) removeStaged() {
	names, _ := os.ReadFile(p.stagedNote())
	for name := range strings.SplitSeq(string(names), "\x00") {
		if strings.HasPrefix(path.Base(name), stagedPrefix) {
			_ = p.root.Remove(name)
		}
	}
	_ = os.Remove(p.stagedNote())
}

// stageAll writes each step's new file, if it has one, and returns their names.
func (p *Project) stageAll(steps []FileChange) ([]string, error) {
	names := make([]string, len(steps))
	for i, f := range steps {
		if f.Kind == Create || f.Kind == Edit {
			nearest := path.Dir(append(p.missingDirs(f.Path), f.Path)[0])
			names[i] = path.Join(nearest, stagedPrefix+rand.Text()+".tmp")
		}
	}
	if err := os.WriteFile(p.stagedNote(), []byte(strings.Join(names, "\x00")), 0o600); err != nil {
		return nil, fmt.Errorf("write in the config directory: %w", cause(err))
	}
	var group errgroup.Group
	group.SetLimit(64) // files that are synced together share one flush of the disk
	for i, f := range steps {
		if names[i] != "" {
			group.Go(func() error { return failed(f, p.stage(names[i], f)) })
		}
	}
	return names, group.Wait()
}

// stage writes the file that will take the place of c.Path.
func (p *Project) stage(temp string, c FileChange) error {
	if c.NewMode.Type() == fs.ModeSymlink {
		return p.root.Symlink(string(c.after.data), temp)
	}
	fresh := c.NewMode == 0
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
		err = f.Chmod(c.NewMode) // last: writing and chown clear the set-ID bits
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

// missingDirs returns the directories that rel lacks, outermost first. A file
// or a link in the place of one is no directory.
func (p *Project) missingDirs(rel string) []string {
	dir := path.Dir(rel)
	if dir == "." {
		return nil
	}
	missing := p.missingDirs(dir)
	if info, err := p.root.Lstat(dir); err == nil && info.IsDir() && missing == nil {
		return nil
	}
	return append(missing, dir)
}

func (p *Project) removeEmpty(dirs []string) {
	for _, dir := range slices.Backward(slices.Sorted(slices.Values(dirs))) {
		if p.missingDirs(dir+"/.") == nil {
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
