package server

import (
	"cmp"
	"encoding/json"
	"errors"
	"io"
	"net/http"
	"strings"
	"time"

	"free4chat-agent/room"
	"free4chat-agent/room/server/state"
	"free4chat-agent/room/server/state/apps"
)

// ioTimeout bounds reading a request's body, and writing a reply or a frame.
const ioTimeout = time.Minute

// Explain returns the HTTP status of an error of this package, and the code
// and sentence to show for it.
func Explain(err error) (status int, refusal *room.Refusal) {
	if failure, ok := errors.AsType[*apps.Failure](err); ok {
		return http.StatusBadGateway, &room.Refusal{Code: room.Code(failure.Text)}
	}
	refusal, ok := errors.AsType[*room.Refusal](err)
	if !ok {
		return http.StatusInternalServerError, &room.Refusal{Code: "internal_error", Message: "The server could not finish this. Try again."}
	}
	switch refusal.Code {
	case state.CodeForeignScope:
		return http.StatusForbidden, &room.Refusal{Code: "invalid_activity_scope", Message: refusal.Message}
	case room.CodeUnauthorized:
		status = http.StatusUnauthorized
	case room.CodeForbidden, room.CodeRemoved, room.CodeKeyRequired, room.CodeInvalidKey,
		"forbidden_origin", "forbidden_host", "agent_only", "not_request_target", "extension_required":
		status = http.StatusForbidden
	case room.CodeAttachmentUnavailable, "surface_not_found", "unknown_permission_request", "unknown_question_request", "unknown_invite",
		room.CodeUnknownChange, "unknown_thread", "app_unavailable":
		status = http.StatusNotFound
	case "method_not_allowed":
		status = http.StatusMethodNotAllowed
	case room.CodeAgentDisconnected, room.CodePermissionClosed, "permission_request_conflict", "permission_request_expired",
		"question_request_closed", "question_request_conflict", "question_request_expired",
		"room_full", "surface_changed", "task_request_id_in_use", "task_session_busy", "task_agent_not_reachable",
		room.CodeStaleChange, room.CodeHandedOver, "change_id_in_use", "invalid_change_action",
		"host_unavailable", "ambiguous_host", "generated_app_state_conflict":
		status = http.StatusConflict
	case room.CodeRoomExpired:
		status = http.StatusGone
	case "request_too_large", "permission_request_too_large", "attachment_too_large", "text_too_long":
		status = http.StatusRequestEntityTooLarge
	case "unsupported_media_type":
		status = http.StatusUnsupportedMediaType
	case "websocket_upgrade_required":
		status = http.StatusUpgradeRequired
	case room.CodeRateLimited, "message_rate_limited", "activity_capacity", "too_many_requests", "generated_app_state_rate_limited":
		status = http.StatusTooManyRequests
	case room.CodeServerClosing, "too_many_rooms", "too_many_sockets":
		status = http.StatusServiceUnavailable
	case "host_disconnected", "invalid_response":
		status = http.StatusBadGateway
	case "timeout":
		status = http.StatusGatewayTimeout
	case room.CodeOverBudget:
		status = http.StatusInsufficientStorage
	default:
		status = cmp.Or(mediaStatus(refusal.Code), http.StatusBadRequest)
	}
	return status, refusal
}

func writeError(w http.ResponseWriter, err error) {
	status, refusal := Explain(err)
	writeJSON(w, status, refusal)
}

func writeJSON(w http.ResponseWriter, status int, v any) {
	w.Header().Set("Content-Type", "application/json")
	w.Header().Set("Cache-Control", "no-store")
	limitWrite(w)
	w.WriteHeader(status)
	_ = json.NewEncoder(w).Encode(v) // the client has gone
}

// limitWrite keeps a client that stops reading from holding its reply for ever.
func limitWrite(w http.ResponseWriter) {
	_ = http.NewResponseController(w).SetWriteDeadline(time.Now().Add(ioTimeout)) // not every writer has one
}

// route serves one method with a function that returns the reply's body.
func route(method string, serve func(http.ResponseWriter, *http.Request) (any, error)) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		if r.Method != method {
			w.Header().Set("Allow", method)
			writeError(w, room.Refuse("method_not_allowed", "Use %s here.", method))
			return
		}
		switch reply, err := serve(w, r); {
		case err != nil:
			writeError(w, err)
		case reply != nil:
			writeJSON(w, http.StatusOK, reply)
		}
	}
}

// readBody reads a body of at most limit bytes, and refuses a longer one with
// tooLarge.
func readBody(w http.ResponseWriter, r *http.Request, limit int64, tooLarge room.Code) ([]byte, error) {
	return readWithin(w, r, ioTimeout, limit, tooLarge)
}

func readWithin(w http.ResponseWriter, r *http.Request, timeout time.Duration, limit int64, tooLarge room.Code) ([]byte, error) {
	control := http.NewResponseController(w)
	_ = control.SetReadDeadline(time.Now().Add(timeout)) // not every writer has one
	body, err := io.ReadAll(http.MaxBytesReader(w, r.Body, limit))
	if _, over := errors.AsType[*http.MaxBytesError](err); over {
		return nil, tooLarge.Because("This request may have at most %d KiB.", limit>>10)
	}
	if err != nil {
		return nil, room.CodeInvalidRequest.Because("The request was cut short.")
	}
	_ = control.SetReadDeadline(time.Time{}) // or it would cancel a long poll
	return body, nil
}

// decode reads a JSON object. An empty body is an empty object.
func decode(body []byte, v any) error {
	if len(body) == 0 {
		return nil
	}
	err := json.Unmarshal(body, v)
	if mismatch, ok := errors.AsType[*json.UnmarshalTypeError](err); ok && mismatch.Field != "" {
		return room.CodeInvalidRequest.Because("%s has the wrong type.", room.Cut(mismatch.Field, 80))
	}
	if err != nil {
		return room.CodeInvalidRequest.Because("The request is not a JSON object.")
	}
	return nil
}

func readJSON(w http.ResponseWriter, r *http.Request, limit int64, v any) error {
	body, err := readBody(w, r, limit, "request_too_large")
	if err != nil {
		return err
	}
	return decode(body, v)
}

func bearer(r *http.Request) string {
	scheme, token, _ := strings.Cut(r.Header.Get("Authorization"), " ")
	if !strings.EqualFold(scheme, "Bearer") {
		return ""
	}
	return strings.TrimSpace(token)
}
