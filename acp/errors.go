package acp

import (
	"errors"
	"fmt"
	"regexp"
	"strings"
	"sync"

	sdk "github.com/coder/acp-go-sdk"

	"free4chat-agent/internal/plain"
	"free4chat-agent/internal/redact"
)

// Code is the stable name of a kind of failure.
type Code string

// The ways in which a Harness fails.
const (
	CodeNotFound      Code = "launcher_not_found"
	CodeNoNode        Code = "bridge_node_unavailable"
	CodeNoNpm         Code = "bridge_npm_unavailable"
	CodeBridgeInstall Code = "bridge_install_failed"
	CodeBridgeTimeout Code = "bridge_prepare_timeout"
	CodeBridgeInvalid Code = "bridge_package_invalid"
	CodeBridgeCache   Code = "bridge_cache_unavailable"
	CodeStart         Code = "acp_start_failed"
	CodeProtocol      Code = "acp_protocol_error"
	CodeExited        Code = "acp_process_exited"  // and every session with it
	CodeTimeout       Code = "acp_timeout"         // see Harness.Done for whether it was killed
	CodeSignIn        Code = "acp_sign_in"         // retrying is pointless until the operator acts
	CodeEmptyTurn     Code = "acp_empty_turn"      // how some agents show an expired login
	CodeRefused       Code = "acp_request_failed"  // it answered with an error
	CodeUnsupported   Code = "acp_unsupported"     // it lacks the capability
	CodeControl       Code = "control_unavailable" // the mode or option is not offered
	CodeBusy          Code = "acp_session_busy"
)

// Error is a failure of a Harness. Secrets are redacted from all of it.
type Error struct {
	Code   Code
	Text   string // what happened and what to do; fit to show in a Room
	Detail string // for the operator only: a path, or the end of its stderr
}

// Error returns one line for the operator.
func (e *Error) Error() string {
	if e.Detail == "" {
		return e.Text
	}
	return e.Text + " (" + e.Detail + ")"
}

// CodeOf returns the code of the Error in err's chain, or "".
func CodeOf(err error) Code {
	if e, ok := errors.AsType[*Error](err); ok {
		return e.Code
	}
	return ""
}

const (
	codeAuthRequired = -32000
	maxQuoted        = 400 // characters of a Harness's own words in an Error
)

var asksToSignIn = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile(`(?i)\b(log|sign)(ged|ed)?[ -]?(in|out)\b|authenticat|unauthori[sz]ed|(token|credentials?) (has |have |is |are )?expired|invalid[ _]api[ _]key`)
})

// refusal explains the error with which the Harness answered method.
func (h *Harness) refusal(method string, cause *sdk.RequestError) *Error {
	l := h.config.Launcher
	said := cause.Message
	if data := string(cause.Data); data != "" && data != "null" {
		said += " " + data
	}
	said = plain.Cut(plain.Line(redact.Labelled(h.config.Secrets.String(strings.TrimSpace(said)))), maxQuoted)
	if cause.Code == codeAuthRequired || asksToSignIn().MatchString(said) {
		return &Error{Code: CodeSignIn, Text: fmt.Sprintf("%s is not signed in: %s. On its machine, %s, then try again.", l.Name, strings.TrimSuffix(said, "."), l.signIn)}
	}
	return &Error{Code: CodeRefused, Text: fmt.Sprintf("%s answered %s with an error: %s", l.Name, method, said)}
}

func (h *Harness) errorf(code Code, format string, args ...any) *Error {
	return &Error{Code: code, Text: h.config.Launcher.Name + " " + fmt.Sprintf(format, args...)}
}

// checkAdvice names the command that examines this Harness.
func (l Launcher) checkAdvice() string {
	if l.ID == CustomID {
		return "Check it with `free4chat-agent doctor --agent-command`."
	}
	return "Check it with `free4chat-agent doctor`."
}
