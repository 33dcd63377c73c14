package git

import (
	"cmp"
	"context"
	"strings"
)

const maxChanges = 200

// Status is the state of the folder's part of the working tree.
type Status struct {
	Repository bool     `json:"repository"`
	Branch     string   `json:"branch,omitempty"`
	Changes    []Change `json:"changes"`
	Truncated  bool     `json:"truncated"` // there are over 200
}

// Change is a path that differs from the last commit.
type Change struct {
	Status string `json:"status"` // as in git status --short, such as " M" or "??"
	Path   string `json:"path"`   // an untracked directory ends in a slash
}

// Status asks git what has changed. Outside git, the status is empty.
func (r *Repo) Status(ctx context.Context) (Status, error) { return r.status(ctx, "normal") }

// TrackedStatus is Status without the search for untracked files, for a caller
// that has them from [Repo.Files].
func (r *Repo) TrackedStatus(ctx context.Context) (Status, error) { return r.status(ctx, "no") }

func (r *Repo) status(ctx context.Context, untracked string) (Status, error) {
	status := Status{Changes: []Change{}}
	if r.Top == "" {
		return status, r.refusal
	}
	out, err := r.Output(ctx, "status", "--porcelain=v1", "-z", "--branch", "--no-ahead-behind",
		"--no-renames", "--ignore-submodules=all", "--untracked-files="+untracked, "--", ".")
	if err != nil {
		return status, err
	}
	status.Repository = true
	for record := range records(out) {
		switch {
		case record[:2] == "##":
			status.Branch, _, _ = strings.Cut(strings.TrimPrefix(record[3:], "No commits yet on "), "...")
		case len(status.Changes) == maxChanges:
			status.Truncated = true
		default:
			status.Changes = append(status.Changes, Change{record[:2], cmp.Or(strings.TrimPrefix(record[3:], r.Prefix()), "./")})
		}
	}
	return status, nil
}

// Branch returns the branch that is checked out, or the commit if there is no
// branch. Outside git it returns "".
func (r *Repo) Branch(ctx context.Context) (string, error) {
	if r.Top == "" {
		return "", nil
	}
	out, err := r.query(ctx, "symbolic-ref", "--quiet", "HEAD")
	if saidNo(err) {
		out, err = r.query(ctx, "rev-parse", "HEAD")
	}
	return strings.TrimPrefix(strings.TrimSpace(out), "refs/heads/"), err
}
