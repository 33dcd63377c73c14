package catalog

import (
	"context"
	"slices"
	"strings"

	"free4chat-agent/harness/model"
)

// The smallest windows that hold the first request, which is at most 8 KB, or
// 6 KB for a small model, and a reply of 1,024 tokens.
const leastWindow, leastSmallWindow = 3400, 2800

// Preflight reports a missing key, server or model, or a model that cannot be
// used, without inference. It waits 1 s for the list of a server on loopback,
// and 3 s for any other.
func Preflight(ctx context.Context, spec model.Spec) error {
	if err := ready(spec); err != nil {
		return err
	}
	if spec.Provider != llamaFile {
		if err := offered(ctx, spec); err != nil {
			return err
		}
	}
	t, least := Ask(ctx, spec), leastWindow
	if spec = t.complete(spec); spec.Profile == model.Small {
		least = leastSmallWindow
	}
	switch native := spec.ToolMode == model.NativeTools; {
	case t.noChat, notForChat(spec.Name):
		return model.Errorf(model.UnknownModel, "%s is not a chat model, so it cannot use tools. Choose another with --model.", spec.Label())
	case native && t.NoTools:
		return spec.NoToolsError("its server says so")
	case native && spec.Provider == compatible && spec.Is("gpt-5-6", "gpt-6"):
		return spec.NoToolsError("it takes tools only by the Responses API, which the provider openai uses")
	case spec.Window > 0 && spec.Window < least:
		return model.Errorf(model.Overflow, "%s has a context window of %d tokens, and the first request needs %d. Load it with 16384 or more, and raise any window set with: free4chat-agent code context window SIZE", spec.Label(), spec.Window, least)
	}
	return nil
}

// offered checks that the server takes the key and has the model.
func offered(ctx context.Context, spec model.Spec) error {
	ctx, cancel := briefly(ctx, spec)
	defer cancel()
	l, err := list(ctx, spec)
	if err != nil {
		return err
	}
	// These two list their models to anyone, which proves nothing of the key.
	if route := map[string]string{llamaServer: "/props", "openrouter": "/v1/key"}[spec.Provider]; route != "" {
		if err := ask(ctx, spec, route, nil, new(any)); model.KindOf(err) == model.Unauthorized {
			return err
		}
	}
	// A llama-server answers to any name, and a gateway may list a wildcard.
	anyName := spec.Provider == llamaServer || strings.HasPrefix(spec.Name, "@preset/") ||
		slices.ContainsFunc(l.Data, func(e entry) bool { return e.Owner == "llamacpp" || strings.HasSuffix(e.ID, "*") })
	if _, listed := l.find(spec); !listed && !anyName {
		return spec.UnknownModelError(l.names(spec))
	}
	return nil
}

func notForChat(name string) bool {
	name = strings.ToLower(name[strings.LastIndex(name, "/")+1:])
	return slices.ContainsFunc([]string{"embed", "whisper", "-tts", "tts-", "dall-e", "gpt-image", "moderation"}, func(kind string) bool { return strings.Contains(name, kind) })
}
