package git

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"regexp"
	"slices"
	"strings"
	"unicode"

	"free4chat-agent/internal/env"
	"free4chat-agent/internal/plain"
	"free4chat-agent/internal/proc"
	"free4chat-agent/internal/project/disk"
	"free4chat-agent/internal/redact"
)

// Branches puts what a store holds on new branches of a repository.
type Branches struct {
	Repo  *Repo // at the top of its working tree
	Store *Store
}

// Resolve returns the commit of the first of the names that has one, or "".
func (b Branches) Resolve(ctx context.Context, names ...string) (string, error) {
	for _, name := range names {
		if out, err := b.Repo.query(ctx, "rev-parse", "--verify", "--quiet", "--end-of-options", name+"^{commit}"); !saidNo(err) {
			return strings.TrimSpace(out), err
		}
	}
	return "", nil
}

// Commit writes a commit that makes these edits of a store's files to parent,
// which may be "". No branch has it yet. The repository's rules for line ends
// apply. If the edits build on something that parent lacks, it names the
// conflicts instead.
func (b Branches) Commit(ctx context.Context, edits []Edit, parent, message string) (commit string, conflicts []string, err error) {
	if err := b.committable(ctx, edits); err != nil {
		return "", nil, err
	}
	var before, after []Entry
	for _, e := range edits {
		before, after = append(before, e.Old), append(after, e.New)
	}
	var trees [3]string
	for i, files := range [][]Entry{before, nil, after} {
		if trees[i], err = b.treeWith(ctx, parent, edits, files); err != nil {
			return "", nil, err
		}
	}
	run := runner(b.Repo.run)
	objects, err := run.text(ctx, nil, "", "rev-parse", "--path-format=absolute", "--git-path", "objects")
	if err != nil {
		return "", nil, err
	}
	tree, conflicts, err := b.Store.merge(ctx, objects, trees[0], trees[1], trees[2])
	if err != nil || conflicts != nil {
		return "", conflicts, err
	}
	if tree == trees[1] {
		return "", nil, errors.New("there is nothing to commit: the branch already has all that the Change holds")
	}
	args := []string{"-c", "core.fsync=committed", "commit-tree", tree}
	if parent != "" {
		args = append(args, "-p", parent)
	}
	commit, err = run.text(ctx, nil, strings.TrimSpace(strings.ReplaceAll(message, "\r\n", "\n"))+"\n", args...)
	if err != nil && strings.Contains(err.Error(), "identity unknown") {
		err = errors.New("git does not know who the operator is; set user.name and user.email with git config")
	}
	return commit, nil, err
}

// committable refuses what a commit could not hold as the operator's own would.
func (b Branches) committable(ctx context.Context, edits []Edit) error {
	var names strings.Builder
	for _, e := range edits {
		if top, _, inside := b.Repo.nested(e.Path); inside {
			return fmt.Errorf("%s lies in %s, which is a repository of its own; apply the Change, and commit there", e.Path, top)
		}
		if e.New.ID != "" {
			names.WriteString(e.Path + "\x00")
		}
	}
	converted, err := b.Repo.converted(ctx, names.String())
	for _, e := range edits {
		if filter, ok := strings.CutPrefix(converted[e.Path], "filter."); ok {
			return fmt.Errorf("%s needs git's %s filter, which is a program; apply the Change, and commit it yourself", e.Path, filter)
		}
	}
	return err
}

// treeWith writes the tree of parent with one side of some edits, or with none
// if side is nil.
func (b Branches) treeWith(ctx context.Context, parent string, edits []Edit, side []Entry) (string, error) {
	dir, remove, err := b.Store.scratch()
	if err != nil {
		return "", err
	}
	defer remove()
	var present []Entry
	var gone, names strings.Builder
	for i, e := range side {
		if e.ID == "" {
			gone.WriteString(edits[i].Path + "\x00")
		} else {
			present = append(present, e)
			names.WriteString(e.Path + "\x00")
		}
	}
	work := disk.At(dir + "/files")
	defer work.Close()
	err = cmp.Or(os.Mkdir(dir+"/files", 0o700), b.Store.Extract(ctx, present, func(i int, content io.Reader) error { return work.Create(present[i].File, content) }))

	var tree string
	env := []string{"GIT_INDEX_FILE=" + dir + "/index", "GIT_WORK_TREE=" + dir + "/files"}
	step := func(input string, args ...string) {
		if err == nil {
			tree, err = runner(b.Repo.Run).text(ctx, env, input, slices.Concat([]string{"-c", "core.fileMode=true", "-c", "core.symlinks=true", "-c", "core.safecrlf=false",
				"-c", "core.splitIndex=false", "-c", "core.sparseCheckout=false", "-c", "core.fsync=committed", "-c", "core.fsyncMethod=batch"}, args)...)
		}
	}
	step("", "read-tree", cmp.Or(parent, "--empty"))
	if side != nil {
		step(gone.String(), "update-index", "--force-remove", "-z", "--stdin")
		step(names.String(), "update-index", "--add", "-z", "--stdin")
	}
	step("", "write-tree")
	return tree, err
}

// Free returns the name of a branch that does not exist, here or on a
// remote as last fetched, and is as close to a wish as git allows.
func (b Branches) Free(ctx context.Context, wish string) (string, error) {
	out, err := b.Repo.query(ctx, "for-each-ref", "--format=%(refname)", "refs/heads", "refs/remotes")
	var taken []string
	for ref := range strings.FieldsSeq(strings.ToLower(out)) { // some file systems ignore case
		name, local := strings.CutPrefix(ref, "refs/heads/")
		if !local {
			_, name, _ = strings.Cut(strings.TrimPrefix(ref, "refs/remotes/"), "/")
		}
		taken = append(taken, name)
	}
	var name string
	for part := range strings.SplitSeq(string([]rune(wish)[:min(len([]rune(wish)), 60)]), "/") {
		words := strings.FieldsFunc(part, func(r rune) bool { return !unicode.IsLetter(r) && !unicode.IsDigit(r) && r != '_' })
		switch part = strings.Join(words, "-"); {
		case part == "" || name == "":
			name += part
		case slices.Contains(taken, strings.ToLower(name)): // a branch cannot be a folder too
			name += "-" + part
		default:
			name += "/" + part
		}
	}
	name = cmp.Or(name, "change")
	for n, free := 2, name; ; n, free = n+1, fmt.Sprintf("%s-%d", name, n) {
		lower := strings.ToLower(free)
		if lower != "head" && !slices.ContainsFunc(taken, func(other string) bool { return other == lower || strings.HasPrefix(other, lower+"/") }) {
			return free, err
		}
	}
}

// Create makes a branch at a commit, unless it is there already. It never
// moves one.
func (b Branches) Create(ctx context.Context, name, commit string) error {
	_, err := b.Repo.query(ctx, "-c", "core.fsync=reference", "-c", "core.filesRefLockTimeout=2000", "update-ref", "-m", "free4chat-agent: commit a Change", "refs/heads/"+name, commit, "")
	if err != nil {
		if at, _ := b.Resolve(ctx, "refs/heads/"+name); at == commit {
			return nil
		}
	}
	return err
}

// Push sends a branch to a remote, with the credentials that git finds in
// environ. It never prompts, and runs no hook here. It returns the first link
// that the remote printed.
func (b Branches) Push(ctx context.Context, remote, branch string, environ []string) (link string, err error) {
	said := &proc.Output{Head: 16 << 10}
	var refused strings.Builder
	err = Command{
		Args: []string{"push", "--porcelain", "--no-verify", "--no-follow-tags", "--recurse-submodules=no", "--", remote, "refs/heads/" + branch + ":refs/heads/" + branch},
		Env: slices.Concat(env.Without(environ, "GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE", "GIT_TRACE*"), env.Keep(b.Repo.env, "PATH", "LC_ALL"),
			[]string{"GIT_TERMINAL_PROMPT=0", "GIT_ASKPASS=", "SSH_ASKPASS_REQUIRE=never", "GCM_INTERACTIVE=never"}),
		Stdout: &refused, stderr: said,
	}.run(ctx, b.Repo.program, b.Repo.Dir)
	// A remote's address may hold a token.
	text := regexp.MustCompile(`://[^/\s]*@`).ReplaceAllString(said.String()+refused.String(), "://")
	text = redact.New(redact.FromEnv(environ)...).String(text)
	if failed, ok := errors.AsType[*Error](err); ok {
		failed.Reason = plain.Cut(plain.Line(text), 600)
	}
	if m := regexp.MustCompile(`(?m)^remote:.*?(https?://[!-~]+)`).FindStringSubmatch(text); m != nil && err == nil {
		link = m[1]
	}
	return link, err
}
