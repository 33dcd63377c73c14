package workcopy

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"path"
	"slices"
	"strings"

	"free4chat-agent/internal/project/git"
)

var errLongPatch = fmt.Errorf("the Change is %w: its patch is over %d MiB; split it, or have git ignore what is generated", ErrTooLarge, MaxPatchBytes>>20)

// Revision is one content of a Change. It is a plain value, fit to store as JSON.
type Revision struct {
	Copy   string `json:"copy,omitempty"`   // stands for the copy that it was read from
	Revert bool   `json:"revert,omitempty"` // see Reversed
	Base   Base   `json:"base,omitzero"`
	Start  string `json:"start"`            // the tree that it was made from
	Tree   string `json:"tree"`             // the tree that it makes
	Digest string `json:"digest,omitempty"` // the SHA-256 of its patch, in hex
	Files  []File `json:"files,omitempty"`
}

// File is one file of a revision.
type File struct {
	Path      string `json:"path"`
	From      string `json:"from,omitempty"` // its earlier path, if it was renamed
	Status    Status `json:"status"`
	Added     int    `json:"added"`
	Removed   int    `json:"removed"`
	Binary    bool   `json:"binary,omitempty"`
	Generated bool   `json:"generated,omitempty"` // going by its name
}

// Status is what a revision does to a file.
type Status string

// The statuses.
const (
	Added    Status = "added"
	Modified Status = "modified"
	Deleted  Status = "deleted"
	Renamed  Status = "renamed"
)

// Empty reports whether nothing differs. There are then no Files and no Digest.
func (r Revision) Empty() bool { return r.Start == r.Tree }

// Reversed returns the revision that takes r back. It has no Digest. Merging it
// takes back only what Apply wrote, and not what the operator had done alike.
func (r Revision) Reversed() Revision {
	back := Revision{Copy: r.Copy, Revert: !r.Revert, Base: r.Base, Start: r.Tree, Tree: r.Start}
	for _, f := range r.Files {
		switch f.Added, f.Removed = f.Removed, f.Added; f.Status {
		case Added:
			f.Status = Deleted
		case Deleted:
			f.Status = Added
		case Renamed:
			f.Path, f.From = f.From, f.Path
		}
		back.Files = append(back.Files, f)
	}
	return back
}

// described gives a revision its files and its digest.
func (p *Project) described(ctx context.Context, r Revision) (Revision, error) {
	patch, files, err := p.diff(ctx, r.Start, r.Tree)
	if err != nil {
		return Revision{}, err
	}
	if len(files) > MaxChangedFiles {
		return Revision{}, errManyChanges
	}
	for _, f := range files {
		status := map[byte]Status{'A': Added, 'M': Modified, 'T': Modified, 'D': Deleted, 'R': Renamed}[f.Status]
		r.Files = append(r.Files, File{f.Path, f.From, status, f.Added, f.Removed, f.Binary, generated(f.Path)})
	}
	if !r.Empty() {
		sum := sha256.Sum256(patch)
		r.Digest = hex.EncodeToString(sum[:])
	}
	return r, nil
}

func (p *Project) diff(ctx context.Context, from, to string) ([]byte, []git.Patched, error) {
	if from == to {
		return nil, nil, nil
	}
	patch, files, err := p.store.Diff(ctx, from, to, MaxPatchBytes)
	if errors.Is(err, git.ErrLongPatch) {
		err = errLongPatch
	}
	return patch, files, err
}

// Patch returns what git apply takes at the top of the working tree, binary
// files included. The revision's Digest is its SHA-256.
func (p *Project) Patch(ctx context.Context, r Revision) ([]byte, error) {
	patch, _, err := p.diff(ctx, r.Start, r.Tree)
	return patch, err
}

// Between returns the patch from one revision to a later one. If the start moved
// between them, the older is first merged onto the newer's, so the operator's
// edits are no part of it, and a conflict shows as how it was resolved.
func (p *Project) Between(ctx context.Context, older, newer Revision) ([]byte, error) {
	from, _, err := p.store.Merge(ctx, older.Start, newer.Start, older.Tree)
	if err != nil {
		return nil, explained(err)
	}
	patch, _, err := p.diff(ctx, from, newer.Tree)
	return patch, err
}

// generated goes by the name alone: what a file or .gitattributes says of it is
// the Agent's to write, and would let it fold any file away.
func generated(name string) bool {
	return slices.Contains([]string{"go.sum", "go.work.sum", "package-lock.json", "npm-shrinkwrap.json", "pnpm-lock.yaml", "packages.lock.json"}, path.Base(name)) ||
		slices.ContainsFunc([]string{".lock", ".lockfile", ".min.js", ".min.css", ".js.map", ".css.map", ".pb.go", "_pb2.py", "_pb2_grpc.py"},
			func(ending string) bool { return strings.HasSuffix(name, ending) }) ||
		slices.ContainsFunc(strings.Split(path.Dir(name), "/"), func(dir string) bool { return dir == "vendor" || dir == "node_modules" || dir == "dist" })
}
