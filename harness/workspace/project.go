// Package workspace is a coding agent's only way to a project's files.
//
// Every path is confined to the project. Edits are first staged in a [Draft],
// whose [Change] holds their exact diff and touches nothing; [Project.Apply]
// then checks the files again, records a [Checkpoint] and writes all of them or
// none. A [Watch] makes a checkpoint of what a command changed. Nothing here
// runs the project's code.
package workspace

import (
	"cmp"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"syscall"

	"golang.org/x/text/unicode/norm"

	"free4chat-agent/internal/project/git"
)

const (
	maxFileBytes = 8 << 20
	maxLinks     = 40
)

// Project is an open project directory. It is safe for concurrent use.
type Project struct {
	root      *os.Root
	dir       string // absolute, without symbolic links
	given     string // absolute, as the caller spelled it
	configDir string
	revealed  []string // secret files that may be read
	tracker   *git.Tracker
}

// Open opens the project in dir. Its checkpoints are kept under configDir,
// which is not created until there is one.
func Open(dir, configDir string) (*Project, error) {
	given, err := filepath.Abs(dir)
	if err != nil {
		return nil, fmt.Errorf("open the project: %w", err)
	}
	if configDir, err = filepath.Abs(configDir); err != nil {
		return nil, fmt.Errorf("open the project: %w", err)
	}
	root, err := os.OpenRoot(canonical(given))
	if err != nil {
		return nil, fmt.Errorf("open the project: %w", err)
	}
	p := &Project{root: root, dir: root.Name(), given: given, configDir: canonical(configDir)}
	p.tracker = &git.Tracker{Dir: p.dir, Skip: p.configDir, Scratch: string(p.journal())}
	return p, nil
}

// Close releases the project and every view of it.
func (p *Project) Close() error { return errors.Join(p.tracker.Close(), p.root.Close()) }

// Root returns the project's absolute path, without symbolic links.
func (p *Project) Root() string { return p.dir }

// Key returns a file name that stands for the project in the config directory.
func (p *Project) Key() string { return revisionOf([]byte(p.dir))[:24] }

// Rel returns name, which may be absolute, as a clean path relative to the
// project. It does not look at the disk.
func (p *Project) Rel(name string) (string, error) {
	if len(name) > 4096 || strings.ContainsRune(name, 0) {
		return "", reject(InvalidPath, "", "A path holds at most 4096 bytes and no NUL.")
	}
	if rel := filepath.Clean(name); filepath.IsLocal(rel) {
		return rel, nil
	}
	for _, dir := range []string{p.dir, p.given} {
		if rel, ok := within(dir, name); ok {
			return rel, nil
		}
	}
	return "", reject(Outside, name, "%s is outside the project. Use a path relative to its root.", name)
}

// Resolve is Rel with symbolic links followed, even one whose target is yet to
// be made. The file need not exist.
func (p *Project) Resolve(name string) (string, error) {
	rel, err := p.Rel(name)
	if err != nil {
		return "", err
	}
	target, ok := within(p.dir, canonical(p.abs(rel)))
	if !ok {
		return "", reject(Outside, rel, "%s leads outside the project through a symbolic link.", rel)
	}
	return target, nil
}

func revisionOf(data []byte) string {
	sum := sha256.Sum256(data)
	return hex.EncodeToString(sum[:])
}

func (p *Project) abs(rel string) string { return filepath.Join(p.dir, rel) }

// open opens a regular file, and does not hang on a named pipe.
func (p *Project) open(rel string) (*os.File, fs.FileInfo, error) {
	f, err := p.root.OpenFile(rel, os.O_RDONLY|syscall.O_NONBLOCK, 0)
	if err != nil {
		return nil, nil, inaccessible(rel, err)
	}
	info, err := f.Stat()
	switch {
	case err != nil:
		err = inaccessible(rel, err)
	case info.IsDir():
		err = reject(NotAFile, rel, "%s is a directory. Name a file in it.", rel)
	case !info.Mode().IsRegular():
		err = reject(NotAFile, rel, "%s is not a regular file.", rel)
	default:
		return f, info, nil
	}
	f.Close()
	return nil, nil, err
}

// snapshot is a file at one moment. The zero value is an absent file.
type snapshot struct {
	data     []byte
	revision string
	mode     fs.FileMode
	links    uint64
}

func (s snapshot) exists() bool { return s.revision != "" }

// holding returns the same file with other bytes.
func (s snapshot) holding(data []byte) snapshot {
	s.data, s.revision = data, revisionOf(data)
	return s
}

func (p *Project) load(rel string) (snapshot, error) {
	f, info, err := p.open(rel)
	if err != nil {
		return snapshot{}, err
	}
	defer f.Close()
	data, err := io.ReadAll(io.LimitReader(f, maxFileBytes+1))
	if err != nil {
		return snapshot{}, inaccessible(rel, err)
	}
	if len(data) > maxFileBytes {
		return snapshot{}, reject(TooLarge, rel, "%s is over 8 MiB. Use a command on it.", rel)
	}
	links := uint64(info.Sys().(*syscall.Stat_t).Nlink) //nolint:unconvert // narrower on some systems
	return snapshot{mode: info.Mode(), links: links}.holding(data), nil
}

// inaccessible explains a file system error without the project's location.
func inaccessible(rel string, err error) error {
	if errors.Is(err, fs.ErrNotExist) {
		return reject(NotFound, rel, "%s does not exist. List its directory or search for it.", rel)
	}
	return reject(InvalidPath, rel, "%s cannot be opened: %v.", rel, cause(err))
}

// cause strips the operation and paths from a file system error.
func cause(err error) error {
	if errno, ok := errors.AsType[syscall.Errno](err); ok {
		return errno
	}
	return err
}

// canonical returns the path that abs leads to, whether or not a file is there:
// links are followed, and accents are composed as they are on the disk.
func canonical(abs string) string {
	links := 0
	var resolve func(abs string) string
	resolve = func(abs string) string {
		if resolved, err := filepath.EvalSymlinks(abs); err == nil || filepath.Dir(abs) == abs {
			return cmp.Or(resolved, abs)
		}
		dir := resolve(filepath.Dir(abs))
		abs = filepath.Join(dir, spelling(dir, filepath.Base(abs)))
		target, err := os.Readlink(abs)
		if err != nil || links == maxLinks {
			return abs
		}
		if links++; !filepath.IsAbs(target) {
			target = filepath.Join(dir, target)
		}
		return resolve(target)
	}
	return resolve(abs)
}

// spelling returns name, or the entry of dir that differs from it only in how
// its accents are composed. A model cannot see that difference.
func spelling(dir, name string) string {
	if _, err := os.Lstat(filepath.Join(dir, name)); err == nil || norm.NFC.String(name) == norm.NFD.String(name) {
		return name
	}
	entries, _ := os.ReadDir(dir)
	for _, e := range entries {
		if norm.NFC.String(e.Name()) == norm.NFC.String(name) {
			return e.Name()
		}
	}
	return name
}

// within returns abs relative to dir, if it is dir or lies below it.
func within(dir, abs string) (string, bool) {
	rel, err := filepath.Rel(dir, abs)
	return rel, err == nil && filepath.IsLocal(rel)
}
