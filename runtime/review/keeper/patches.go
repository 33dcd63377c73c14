package keeper

import (
	"context"

	"free4chat-agent/internal/redact"
	"free4chat-agent/runtime/review"
	"free4chat-agent/runtime/workcopy"
)

// Patches reads the patches of one Change.
type Patches struct {
	place   *Place
	change  review.Change
	secrets *redact.Secrets
}

// Patches returns those of a Change, with the secrets taken out. With none they
// are as git apply takes them.
func (p *Place) Patches(c review.Change, secrets *redact.Secrets) Patches {
	return Patches{p, c, secrets}
}

// Whole returns the patch of the current revision.
func (p Patches) Whole(ctx context.Context) ([]byte, error) {
	return p.read(ctx, func(project *workcopy.Project) ([]byte, error) { return project.Patch(ctx, p.change.Current) })
}

// Since returns the patch from the previous revision to the current one, if there is one.
func (p Patches) Since(ctx context.Context) ([]byte, error) {
	if p.change.Previous.Digest == "" {
		return nil, nil
	}
	return p.read(ctx, func(project *workcopy.Project) ([]byte, error) {
		return project.Between(ctx, p.change.Previous, p.change.Current)
	})
}

func (p Patches) read(ctx context.Context, diff func(*workcopy.Project) ([]byte, error)) ([]byte, error) {
	project, err := p.place.project(ctx)
	if err != nil {
		return nil, err
	}
	patch, err := diff(project)
	if err != nil || p.secrets == nil {
		return patch, err
	}
	return project.Redact(ctx, patch, p.secrets)
}
