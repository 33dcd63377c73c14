package git

import (
	"bufio"
	"cmp"
	"context"
	"errors"
	"fmt"
	"hash"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"

	"free4chat-agent/internal/env"
	"free4chat-agent/internal/project/disk"
)

// ErrTooOld means that git cannot merge without a working tree.
var ErrTooOld = errors.New("working in a copy needs git 2.38 or newer; upgrade git, or pass --in-place")

// Store is a bare repository of our own, which holds files' exact bytes. It
// borrows nothing, and git runs on it with no configuration but ours and with no
// attributes. Several goroutines and processes may use one at a time.
type Store struct {
	Dir string

	format  string // that of the project's objects
	program string
	env     []string
}

// storeConfig gives what is not kept a day, so that [Store.Tidy] never takes
// what another caller has just written.
const storeConfig = `bare = true
fsync = committed,reference
[gc]
pruneExpire = 1.day.ago
packRefs = false
writeCommitGraph = false
[pack]
window = 0
[repack]
writeBitmaps = false
`

// OpenStore opens the store in dir for the repository's files, or makes it. Only
// one caller at a time may do so.
func OpenStore(ctx context.Context, r *Repo, dir string) (*Store, error) {
	version, err := r.query(ctx, "version")
	if err != nil {
		return nil, err
	}
	var major, minor int
	if _, _ = fmt.Sscanf(version, "git version %d.%d", &major, &minor); major*1000+minor < 2038 {
		return nil, ErrTooOld
	}
	format, err := r.query(ctx, "rev-parse", "--show-object-format")
	if err != nil {
		return nil, err
	}
	format = strings.TrimSpace(format)
	dir = filepath.Join(dir, format) // the project may be made anew with another
	s := &Store{Dir: dir, format: format, program: r.program, env: append(env.Keep(r.env, "PATH", "LC_ALL"),
		"GIT_DIR="+dir, "GIT_CONFIG_NOSYSTEM=1", "GIT_ATTR_NOSYSTEM=1", "GIT_ALLOW_PROTOCOL=none")}
	if _, err := os.Stat(s.packs()); err == nil {
		return s, nil
	}
	if err := cmp.Or(os.MkdirAll(dir, 0o700), layOut(dir, s.format, storeConfig, map[string]string{})); err != nil {
		return nil, err
	}
	return s, cmp.Or(disk.Sync(dir, "HEAD", "config"), os.Mkdir(s.packs(), 0o700))
}

func (s *Store) packs() string      { return filepath.Join(s.Dir, "objects", "pack") }
func (s *Store) newHash() hash.Hash { return hashOf(s.format) }

func (s *Store) run(ctx context.Context, c Command) error {
	c.Env = slices.Concat(s.env, c.Env)
	return c.run(ctx, s.program, s.Dir)
}

// runner is a Store's run, or a Repo's.
type runner func(context.Context, Command) error

// text runs git with an input, and returns what it printed, less a last line end.
func (run runner) text(ctx context.Context, env []string, input string, args ...string) (string, error) {
	var out strings.Builder
	c := Command{Args: args, Env: env, Stdout: &out}
	if input != "" {
		c.Stdin = strings.NewReader(input)
	}
	err := run(ctx, c)
	return strings.TrimSuffix(out.String(), "\n"), err
}

// Keep makes trees last until their owner, a word, is released.
func (s *Store) Keep(ctx context.Context, owner string, trees ...string) error {
	var script strings.Builder
	for _, tree := range slices.Compact(slices.Sorted(slices.Values(trees))) {
		if err := checkIDs(tree); err != nil {
			return err
		}
		if _, err := os.Stat(filepath.Join(s.Dir, "refs/kept", owner, tree)); err != nil {
			fmt.Fprintf(&script, "update refs/kept/%s/%s %s\n", owner, tree, tree)
		}
	}
	return s.updateRefs(ctx, script.String())
}

// Hold makes one tree last, in place of the one that was held by that name.
func (s *Store) Hold(ctx context.Context, name, tree string) error {
	return s.updateRefs(ctx, "update refs/held/"+name+" "+tree+"\n")
}

// Release lets [Store.Tidy] take what only this owner kept.
func (s *Store) Release(ctx context.Context, owner string) error {
	script, err := runner(s.run).text(ctx, nil, "", "for-each-ref", "--format=delete %(refname)", "refs/kept/"+owner+"/")
	if err != nil || script == "" {
		return err
	}
	return s.updateRefs(ctx, script+"\n")
}

func (s *Store) updateRefs(ctx context.Context, script string) error {
	if script == "" {
		return nil
	}
	return s.run(ctx, Command{Args: []string{"-c", "core.packedRefsTimeout=10000", "-c", "core.filesRefLockTimeout=2000", "update-ref", "--stdin"}, Stdin: strings.NewReader(script)})
}

// Untidy reports whether the store has so many packs that git slows down, or
// has not been tidied for a day.
func (s *Store) Untidy() bool {
	files, _ := os.ReadDir(s.packs())
	head, err := os.Stat(s.Dir + "/HEAD") // its time is that of the last Tidy
	return len(files) > 200 || err == nil && time.Since(head.ModTime()) > 24*time.Hour
}

// Tidy packs the store, and drops what nobody keeps.
func (s *Store) Tidy(ctx context.Context) error {
	return cmp.Or(os.Chtimes(s.Dir+"/HEAD", time.Time{}, time.Now()), s.run(ctx, Command{Args: []string{"gc", "--quiet"}}))
}

// checkIDs refuses what git might take for something else than an object's ID.
func checkIDs(ids ...string) error {
	for _, id := range ids {
		if len(id) < 40 || strings.Trim(id, "0123456789abcdef") != "" {
			return fmt.Errorf("%.80q is not the ID of a tree or a commit", id)
		}
	}
	return nil
}

// Extract calls put with the content of each file, in order.
func (s *Store) Extract(ctx context.Context, files []Entry, put func(i int, content io.Reader) error) error {
	if len(files) == 0 {
		return nil
	}
	var ids strings.Builder
	for _, f := range files {
		ids.WriteString(f.ID + "\n")
	}
	from, to := io.Pipe()
	done := make(chan struct{})
	go func() {
		defer close(done)
		to.CloseWithError(s.run(ctx, Command{Args: catFile("--batch=%(objectsize)"), Stdin: strings.NewReader(ids.String()), Stdout: to}))
	}()
	defer func() { _ = from.Close(); <-done }()
	out := bufio.NewReaderSize(from, 64<<10)
	for i, f := range files {
		line, err := out.ReadString('\n')
		size, missing := strconv.ParseInt(strings.TrimSpace(line), 10, 64)
		if err != nil || missing != nil {
			return cmp.Or(err, fmt.Errorf("the content of %s is no longer kept", f.Path))
		}
		content := &io.LimitedReader{R: out, N: size}
		if err := put(i, content); err != nil {
			return err
		}
		if _, err := out.Discard(int(content.N) + 1); err != nil {
			return err
		}
	}
	return nil
}

// scratch makes a temporary folder in the store, which git gc would take in the end.
func (s *Store) scratch() (dir string, remove func(), err error) {
	dir, err = os.MkdirTemp(filepath.Join(s.Dir, "objects"), "tmp_work_")
	return dir, func() { _ = os.RemoveAll(dir) }, err
}
