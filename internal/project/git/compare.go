package git

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
)

// Edit is one path that differs between two trees.
type Edit struct {
	Path     string
	Old, New Entry
}

// Edits compares two trees, path by path.
func (s *Store) Edits(ctx context.Context, from, to string) ([]Edit, error) {
	if err := checkIDs(from, to); err != nil {
		return nil, err
	}
	out, err := runner(s.run).text(ctx, nil, "", "diff-tree", "-r", "-z", "--no-renames", from, to)
	var edits []Edit
	for fields := strings.Split(out, "\x00"); len(fields) > 2 && err == nil; fields = fields[2:] {
		head, name := strings.Fields(fields[0][1:]), fields[1] // ":MODE MODE ID ID STATUS"
		before, invalid := entryOf(head[0], head[2], name)
		after, alsoInvalid := entryOf(head[1], head[3], name)
		edits, err = append(edits, Edit{name, before, after}), cmp.Or(invalid, alsoInvalid)
	}
	return edits, err
}

// Patched is one file of a patch.
type Patched struct {
	Path, From     string // From is set for a rename
	Status         byte   // A, D, M, R, or T for a file that becomes a link or the reverse
	Added, Removed int
	Binary         bool
}

// ErrLongPatch is the refusal of [Store.Diff].
var ErrLongPatch = errors.New("the patch is too long")

// Diff returns the patch between two trees, binary files included, and what is
// in it. It stops with ErrLongPatch past limit bytes.
func (s *Store) Diff(ctx context.Context, from, to string, limit int) (patch []byte, files []Patched, err error) {
	if err := checkIDs(from, to); err != nil {
		return nil, nil, err
	}
	out := bounded{room: 2 * limit} // the two lists are shorter than the patch
	err = s.run(ctx, Command{Args: []string{"diff-tree", "-r", "-z", "-M", "--raw", "--numstat", "--patch", "--binary", "--full-index", from, to}, Stdout: &out})
	if out.room < 0 {
		return nil, nil, ErrLongPatch
	}
	if patch = out.data; err != nil || len(patch) == 0 {
		return nil, nil, err
	}
	next := func() string {
		field, rest, _ := bytes.Cut(patch, []byte{0})
		patch = rest
		return string(field)
	}
	for bytes.HasPrefix(patch, []byte(":")) {
		f := Patched{Status: strings.Fields(next())[4][0], Path: next()}
		if f.Status == 'R' {
			f.From, f.Path = f.Path, next()
		}
		files = append(files, f)
	}
	for i := range files {
		f, counts := &files[i], strings.SplitN(next(), "\t", 3)
		f.Added, _ = strconv.Atoi(counts[0]) // "-" for a binary file
		f.Removed, _ = strconv.Atoi(counts[1])
		if f.Binary = counts[0] == "-"; f.From != "" {
			_, _ = next(), next()
		}
	}
	if next(); len(patch) > limit {
		return nil, nil, ErrLongPatch
	}
	return patch, files, nil
}

// bounded fails once it is full, which ends git.
type bounded struct {
	data []byte
	room int
}

func (b *bounded) Write(p []byte) (int, error) {
	if b.room -= len(p); b.room < 0 {
		return 0, ErrLongPatch
	}
	b.data = append(b.data, p...)
	return len(p), nil
}

// ApplyPatch returns the tree that a patch makes of another.
func (s *Store) ApplyPatch(ctx context.Context, tree string, patch []byte) (string, error) {
	dir, remove, err := s.scratch()
	if err != nil {
		return "", err
	}
	defer remove()
	index := []string{"GIT_INDEX_FILE=" + dir + "/index"}
	if err := s.run(ctx, Command{Args: []string{"read-tree", tree}, Env: index}); err != nil {
		return "", err
	}
	if err := s.run(ctx, Command{Args: []string{"apply", "--cached", "--whitespace=nowarn"}, Env: index, Stdin: bytes.NewReader(patch)}); err != nil {
		return "", err
	}
	return runner(s.run).text(ctx, index, "", "write-tree")
}

// Merge is git's merge of the trees project and change, which both come from
// base. Where they conflict, the tree has markers.
func (s *Store) Merge(ctx context.Context, base, project, change string) (tree string, conflicts []string, err error) {
	return s.merge(ctx, filepath.Join(s.Dir, "objects"), base, project, change)
}

// merge works on any folder of objects, from a git directory of its own. That
// keeps out all configuration, and its branches name the sides in markers.
func (s *Store) merge(ctx context.Context, objects, base, project, change string) (tree string, conflicts []string, err error) {
	switch err := checkIDs(base, project, change); {
	case err != nil:
		return "", nil, err
	case project == base || project == change:
		return change, nil, nil
	case change == base:
		return project, nil, nil
	}
	dir, remove, err := s.scratch()
	if err != nil {
		return "", nil, err
	}
	defer remove()
	files := map[string]string{}
	commit := func(name, tree, parent string) string {
		files[name] = fmt.Sprintf("tree %s\n%sauthor - <-> 0 +0000\ncommitter - <-> 0 +0000\n\n", tree, parent)
		id := bytesID(s.newHash(), commitKind, []byte(files[name]))
		files["refs/heads/"+name] = id + "\n"
		return id
	}
	parent := "parent " + commit("base", base, "") + "\n"
	commit("project", project, parent)
	commit("change", change, parent)
	if err := layOut(dir, s.format, "bare = true\nfsync = committed\n", files); err != nil {
		return "", nil, err
	}
	run, env := runner(s.run), []string{"GIT_DIR=" + dir, "GIT_OBJECT_DIRECTORY=" + objects}
	if _, err := run.text(ctx, env, "", "hash-object", "-w", "-t", "commit", dir+"/base", dir+"/project", dir+"/change"); err != nil {
		return "", nil, err
	}
	out, err := run.text(ctx, env, "", "merge-tree", "--write-tree", "--name-only", "--no-messages", "-z", "project", "change")
	tree, out, _ = strings.Cut(out, "\x00")
	if !saidNo(err) || tree == "" {
		return tree, nil, err
	}
	for name := range records(out) { // a file that is in the way of a folder gets a suffix
		conflicts = append(conflicts, strings.TrimSuffix(strings.TrimSuffix(name, "~project"), "~change"))
	}
	if len(conflicts) == 0 { // it is about where a folder went
		conflicts = []string{"."}
	}
	return tree, slices.Compact(slices.Sorted(slices.Values(conflicts))), nil
}

// Ignored returns those of the paths in the folder dir that its .gitignore files
// ignore, or the patterns in the file excludes. It uses no .git in that folder.
func (s *Store) Ignored(ctx context.Context, dir, excludes string, paths []string) (map[string]bool, error) {
	if len(paths) == 0 {
		return nil, nil
	}
	var out strings.Builder
	err := Command{
		Args:  []string{"-c", "core.excludesFile=" + excludes, "check-ignore", "--no-index", "-z", "--stdin"},
		Env:   append(slices.Clone(s.env), "GIT_WORK_TREE="+dir, "GIT_FLUSH=0"),
		Stdin: strings.NewReader("./" + strings.Join(paths, "\x00./") + "\x00"), Stdout: &out, // a leading colon would be magic
	}.run(ctx, s.program, dir)
	if err != nil && !saidNo(err) {
		return nil, err
	}
	ignored := map[string]bool{}
	for name := range records(out.String()) {
		ignored[name[2:]] = true
	}
	return ignored, nil
}
