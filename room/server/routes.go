package server

import (
	"cmp"
	"encoding/json"
	"errors"
	"net/http"
	"slices"

	"free4chat-agent/room"
	"free4chat-agent/room/server/state"
)

// done is the reply of a call with nothing more to say.
type done struct {
	OK      bool  `json:"ok"`
	Changed *bool `json:"changed,omitempty"`
}

// Limits on the bodies of the private routes.
const (
	statusBytes   = 4 << 10
	smallBytes    = 64 << 10
	extendedBytes = 256 << 10
	progressBytes = extendedBytes + 6*room.MaxSteps*(room.MaxStepText+room.MaxStepOutput) // JSON may spend six bytes on one
)

func (s *Server) addAgentRoutes() {
	s.mux.Handle(room.PathEvents, route(http.MethodGet, s.serveStream))

	private(s, room.PathPermission, int64(s.rules.CardBytes), decodePermission, growing(s, state.Agent.RequestPermission))
	private(s, room.PathActivity, statusBytes, decodeActivity, func(a state.Agent, activity room.Activity) (any, error) {
		changed, err := a.SetActivity(activity)
		return done{true, &changed}, err
	})
	private(s, room.PathExecution, statusBytes, decodeExecution, acknowledged(state.Agent.SetExecution))
	if s.rules.Extensions == nil {
		return
	}
	private(s, room.PathWithdraw, smallBytes, decodeAs, acknowledged(state.Agent.Withdraw))
	private(s, room.PathProgress, progressBytes, decodeAs, acknowledged(state.Agent.SetProgress))
	private(s, room.PathAgentInfo, extendedBytes, decodeAs, growing(s, acknowledged(state.Agent.SetInfo)))
	private(s, room.PathQuestion, extendedBytes, decodeAs, growing(s, state.Agent.Ask))
}

// private adds a route on which an Agent posts a T of at most limit bytes.
func private[T any](s *Server, path string, limit int64, parse func([]byte) (T, error), do func(state.Agent, T) (any, error)) {
	tooLarge := room.Code("request_too_large")
	if path == room.PathPermission {
		tooLarge = "permission_request_too_large"
	}
	s.mux.Handle(path, route(http.MethodPost, func(w http.ResponseWriter, r *http.Request) (any, error) {
		h, err := headerHandle(r)
		if err = cmp.Or(s.checkOrigin(r, true), err); err != nil {
			return nil, err
		}
		if r.ContentLength < 0 || r.ContentLength > smallBytes { // read nothing large for a stranger
			if _, err := asAgent(s, h, func(state.Agent) (any, error) { return nil, nil }); err != nil {
				return nil, err
			}
		}
		body, err := readBody(w, r, limit, tooLarge)
		if err != nil {
			return nil, err
		}
		v, malformed := parse(body)
		return asAgent(s, h, func(a state.Agent) (any, error) {
			if malformed != nil {
				return nil, malformed
			}
			return do(a, v)
		})
	}))
}

func acknowledged[T any](do func(state.Agent, T) error) func(state.Agent, T) (any, error) {
	return func(a state.Agent, v T) (any, error) { return done{OK: true}, do(a, v) }
}

// growing refuses do while the server is full.
func growing[T, R any](s *Server, do func(state.Agent, T) (R, error)) func(state.Agent, T) (any, error) {
	return func(a state.Agent, v T) (any, error) {
		if err := s.checkBytes(); err != nil {
			return nil, err
		}
		return do(a, v)
	}
}

func decodeAs[T any](body []byte) (v T, err error) {
	err = decode(body, &v)
	return v, err
}

// The decoders below tell a missing key from a zero value, and give a value
// of the wrong type the code of its field, as the protocol does.

func decodeActivity(body []byte) (room.Activity, error) {
	a := room.Activity{TurnSequence: -1, State: new(room.ActivityState)} // both refused if left out
	err := decodeFields(body, &a, map[string]room.Code{
		"scopeId": "invalid_activity_scope", "activity": "invalid_activity_state", "turnSequence": "invalid_activity_turn",
	})
	return a, err
}

func decodeExecution(body []byte) (room.Execution, error) {
	const absent = -1 << 62
	e := room.Execution{QueuedCount: -1, CurrentTurnSequence: absent}
	if decode(body, &e) != nil || e.CurrentTurnSequence == 0 {
		return e, room.CodeInvalidExecution.Because("Send a JSON object, and leave out currentTurnSequence when idle.")
	}
	if e.CurrentTurnSequence == absent {
		e.CurrentTurnSequence = 0
	}
	return e, nil
}

func decodePermission(body []byte) (p room.PermissionRequest, err error) {
	if err := decodeFields(body, &p, map[string]room.Code{
		"requestId": "invalid_permission_request_id", "expiresInMs": "invalid_permission_lifetime",
		"toolCall": "tool_call_required", "toolCall.title": "tool_call_title", "toolCall.kind": "invalid_tool_call_kind",
		"toolCall.summary": "invalid_tool_call_summary", "toolCall.details": "invalid_tool_call_details",
		"options": "invalid_permission_option", "options.optionId": "permission_option_id",
		"options.name": "permission_option_name", "options.kind": "invalid_permission_option_kind",
	}); err != nil {
		return p, err
	}
	blank := func(o room.Option) bool { return o.OptionID == "" || o.Name == "" }
	if p.RequestID == "" || (p.ToolCall.Title != "" && p.ExpiresInMs != 0 && !slices.ContainsFunc(p.Options, blank)) {
		return p, nil
	}
	return p, missingCardKey(body)
}

func missingCardKey(body []byte) error {
	var keys struct {
		ExpiresInMs *int64
		ToolCall    *struct{ Title *string }
		Options     []struct{ OptionID, Name *string }
	}
	_ = json.Unmarshal(body, &keys) // it has been decoded once already
	switch {
	case keys.ToolCall == nil:
		return room.Refuse("tool_call_required", "toolCall is missing.")
	case keys.ToolCall.Title == nil:
		return room.Refuse("tool_call_title", "toolCall has no title.")
	case keys.ExpiresInMs != nil && *keys.ExpiresInMs == 0:
		return room.Refuse("invalid_permission_lifetime", "expiresInMs must be at least 1000.")
	}
	for _, o := range keys.Options {
		if o.OptionID == nil {
			return room.Refuse("permission_option_id", "An option has no optionId.")
		}
		if o.Name == nil {
			return room.Refuse("permission_option_name", "An option has no name.")
		}
	}
	return nil
}

func decodeFields(body []byte, v any, codes map[string]room.Code) error {
	err := json.Unmarshal(body, v)
	if mismatch, ok := errors.AsType[*json.UnmarshalTypeError](err); ok && codes[mismatch.Field] != "" {
		return codes[mismatch.Field].Because("%s has the wrong type.", mismatch.Field)
	}
	if err != nil {
		return decode(body, v)
	}
	return nil
}
