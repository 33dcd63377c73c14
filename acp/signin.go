package acp

import (
	"context"
	"slices"

	"free4chat-agent/internal/env"
)

// authMethod is a way to sign in that a Harness offers.
type authMethod struct {
	ID   string
	Type string // "env_var", "terminal", or empty if the Harness sees to it
	Vars []authVariable
}

type authVariable struct {
	Name     string
	Optional bool
}

// unattended returns the id of the first method that can work with nobody at the
// machine, or "". Others would open a browser, or replace the operator's login.
func (l Launcher) unattended(offered []authMethod, environ []string) string {
	for _, m := range offered {
		variable, known := l.authenticates[m.ID]
		var works bool
		switch {
		case m.Type == "terminal":
		case known:
			works = variable == "" || env.Get(environ, variable) != ""
		case m.Type == "env_var":
			works = !slices.ContainsFunc(m.Vars, func(v authVariable) bool { return !v.Optional && env.Get(environ, v.Name) == "" })
		default:
			works = l.ID == CustomID && len(offered) == 1
		}
		if works {
			return m.ID
		}
	}
	return ""
}

// signedIn is request for the methods that ACP lets an agent refuse until the
// client has called authenticate. If that fails too, the first refusal stands,
// since it tells the operator what to do.
func (h *Harness) signedIn(ctx context.Context, method string, params, v any) error {
	err := h.request(ctx, method, params, v)
	if CodeOf(err) != CodeSignIn || h.authMethod == "" || h.request(ctx, "authenticate", object{"methodId": h.authMethod}, nil) != nil {
		return err
	}
	return h.request(ctx, method, params, v)
}
