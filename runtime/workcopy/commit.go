package workcopy

import (
	"context"
	"errors"
	"strings"
)

// CommitOptions says how a revision is committed.
type CommitOptions struct {
	Branch  string // a wish; it is made valid and unique
	Message string // whole, with its trailers
	Landing string // names this attempt
	// Parent is the commit to build on, such as that of the Task's last Change.
	// The default is the tip of the branch that the copy started from.
	Parent string
}

// Committed is a new branch with one commit, or else the conflicts that prevented it.
type Committed struct {
	Branch    string   `json:"branch,omitempty"`
	Commit    string   `json:"commit,omitempty"`
	Conflicts []string `json:"conflicts,omitempty"`
}

// Commit makes one commit on a new branch, as the operator, that holds only this
// revision. Where that builds on the operator's uncommitted edits, it makes
// nothing and names the conflicts. It runs no hook and touches no file, and it
// refuses a file that lies in a submodule or needs a filter. A Landing that has
// happened gives the same result again.
func (p *Project) Commit(ctx context.Context, r Revision, o CommitOptions) (c Committed, err error) {
	if strings.TrimSpace(o.Message) == "" {
		return c, errors.New("a commit needs a message")
	}
	err = p.locked(ctx, func() error {
		if p.ledger.landed(o.Landing) {
			j, err := load[journal](p.ledger.landedFile(o.Landing))
			c = j.Commit
			return err
		}
		if c, err = p.files.commit(ctx, r, o); err != nil || c.Conflicts != nil {
			return err
		}
		j := journal{Landing: o.Landing, Commit: c}
		if err = p.ledger.begin(j); err == nil {
			err = p.files.branches().Create(ctx, c.Branch, c.Commit)
		}
		if err == nil {
			err = p.ledger.end(j)
		}
		if err != nil && p.ledger.recover(ctx) == nil && p.ledger.landed(o.Landing) {
			return nil
		}
		return err
	})
	if err != nil {
		return Committed{}, err
	}
	return c, nil
}

// commit writes the commit and picks a name for its branch.
func (o *original) commit(ctx context.Context, r Revision, options CommitOptions) (c Committed, err error) {
	edits, err := o.store.Edits(ctx, r.Start, r.Tree)
	if err != nil {
		return c, err
	}
	parent, err := o.branches().Resolve(ctx, options.Parent, "refs/heads/"+r.Base.Branch, r.Base.Commit, "HEAD")
	if err != nil {
		return c, err
	}
	if c.Commit, c.Conflicts, err = o.branches().Commit(ctx, edits, parent, options.Message); err != nil || c.Conflicts != nil {
		return c, err
	}
	c.Branch, err = o.branches().Free(ctx, options.Branch)
	return c, err
}

// Push sends a branch to a remote with the operator's credential helper or ssh,
// which it finds by environ. It never prompts, and runs no hook. It returns the
// link that the remote printed, if there was one.
func (p *Project) Push(ctx context.Context, remote, branch string, environ []string) (link string, err error) {
	return p.files.branches().Push(ctx, remote, branch, environ)
}
