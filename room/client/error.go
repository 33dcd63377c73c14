package client

import (
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"time"

	"free4chat-agent/internal/plain"
	"free4chat-agent/room"
)

// Error is a failed call. Its text is one line that holds no secret, and
// errors.Is matches it with its room.Code.
type Error struct {
	Op         string        // the tool or route
	Status     int           // the HTTP status of a refusal, or 0
	Code       room.Code     // the Room's own refusal, or ""
	Detail     string        // the Room's sentence, or what went wrong on the way
	RetryAfter time.Duration // the Room's hint, or 0

	origin string
	cause  error
}

func (e *Error) Error() string {
	switch {
	case e.Code != "" && e.Detail != "":
		return fmt.Sprintf("the Room refused %s: %s (%s)", e.Op, e.Detail, e.Code)
	case e.Code != "":
		return fmt.Sprintf("the Room refused %s: %s", e.Op, e.Code)
	case e.Status != 0:
		return fmt.Sprintf("%s answered %s with HTTP %d; check that it is a Room server and that the endpoint is right", e.origin, e.Op, e.Status)
	default:
		return fmt.Sprintf("no usable answer from the Room server at %s (%s); check the address and that the server is running", e.origin, e.Detail)
	}
}

func (e *Error) Unwrap() error {
	if e.Code != "" {
		return e.Code
	}
	return e.cause
}

// Transient reports whether the same call may succeed later. Unless the Room
// refused it with a code, the failed call may have taken effect.
//
// room.CodeRoomUnavailable is not counted: a hosted Room also gives it for
// lasting refusals, so only the caller can judge it.
func Transient(err error) bool {
	e, ok := errors.AsType[*Error](err)
	switch {
	case !ok:
		return false
	case e.Status == http.StatusTooManyRequests || e.Status >= http.StatusInternalServerError:
		return true
	case e.Code != "":
		return slices.Contains([]room.Code{room.CodeRateLimited, room.CodeIngressRateLimited, room.CodeWaitRateLimited, room.CodeServerClosing}, e.Code)
	default:
		return e.Status == 0
	}
}

// SeatLost reports whether the Room no longer knows the participant, so that
// only joining again helps. A bare 401 or 403 does not count: it may come from
// a proxy, and joining again would only pile up participants.
func SeatLost(err error) bool {
	return errors.Is(err, room.CodeInvalidHandle) || errors.Is(err, room.CodeUnauthorized)
}

// failure gives err its final, printable form.
func (c *Client) failure(op string, err error) error {
	e := Error{cause: err, Detail: err.Error()}
	if refusal, ok := errors.AsType[*Error](err); ok {
		e = *refusal
	} else if failed, ok := errors.AsType[*url.Error](err); ok {
		e.Detail = failed.Err.Error()
	}
	tidy := func(s string) string { return plain.Cut(plain.Line(c.secrets.String(s)), 200) }
	e.Op, e.origin, e.Code, e.Detail = op, c.origin, room.Code(tidy(string(e.Code))), tidy(e.Detail)
	return &e
}

// parseRefusal reads {"error": code}, the body of every refusal by a Room.
func parseRefusal(body []byte) *Error {
	var refusal struct {
		Code         room.Code `json:"error"`
		Message      string    `json:"message"`
		RetryAfterMs int64     `json:"retryAfterMs"`
	}
	if json.Unmarshal(body, &refusal) != nil || refusal.Code == "" {
		return nil
	}
	return &Error{
		Code:       refusal.Code,
		Detail:     refusal.Message,
		RetryAfter: time.Duration(refusal.RetryAfterMs) * time.Millisecond,
	}
}

// toolRefusal reads the text of a tool error, which is prose when the
// arguments broke the tool's schema.
func toolRefusal(text string) *Error {
	if e := parseRefusal([]byte(text)); e != nil {
		return e
	}
	return &Error{Code: room.CodeInvalidRequest, Detail: text}
}

func httpRefusal(status int, body []byte) *Error {
	e := parseRefusal(body)
	if e == nil {
		e = new(Error)
	}
	e.Status = status
	return e
}
