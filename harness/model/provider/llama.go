package provider

import (
	"context"
	"sync/atomic"

	"free4chat-agent/harness/model"
	"free4chat-agent/harness/model/catalog"
)

// llama is Chat Completions on a llama-server. If the model's chat template has
// no place for tools, that server drops them without a word. So it is asked
// until it has told, since it may not have been up when the client was opened.
type llama struct{ hasTools atomic.Bool }

func (l *llama) Send(ctx context.Context, a model.Attempt) (model.Reply, error) {
	if len(a.Tools) > 0 && !l.hasTools.Load() {
		told := catalog.Ask(ctx, a.Spec)
		if told.NoTools {
			return model.Reply{}, a.NoToolsError("its chat template has no place for tools or their calls")
		}
		l.hasTools.Store(told.Window > 0)
	}
	return sendChat(ctx, a)
}
