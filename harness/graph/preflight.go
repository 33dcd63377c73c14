package graph

import (
	"context"

	"free4chat-agent/harness/model"
	"free4chat-agent/harness/model/catalog"
)

// Preflight tries the model that a run would use, without inference. The error
// is a mistake in the settings. The warning is trouble with the model's server,
// which may pass. Having no model at all is neither: see [Engine.Describe].
func (e *Engine) Preflight(ctx context.Context) (warning string, err error) {
	cfg, err := e.config()
	if err != nil {
		return "", err
	}
	spec, err := e.choose(ctx, cfg, "")
	switch model.KindOf(err) {
	case model.NoModel:
		return "", nil
	case model.Misconfigured, model.Unauthorized, model.UnknownModel:
		return "", err
	}
	if err == nil {
		// A key that may not list models can still be good for inference.
		err = catalog.Preflight(ctx, spec)
	}
	if err != nil {
		warning = err.Error()
	}
	return warning, ctx.Err()
}
