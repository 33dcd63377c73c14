package model

import (
	"cmp"
	"crypto/tls"
	"encoding/json"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/url"
	"path"
	"slices"
	"strings"
	"time"
	"unicode"

	"free4chat-agent/internal/plain"
	"free4chat-agent/internal/redact"
)

// Kind classifies a failure.
type Kind string

// The kinds of failure.
const (
	NoModel       Kind = "no_model"         // none is configured or running
	Misconfigured Kind = "misconfigured"    // the settings cannot work
	Unauthorized  Kind = "unauthorized"     // the key is missing or refused
	Unreachable   Kind = "unreachable"      // no connection
	UnknownModel  Kind = "unknown_model"    // the server has no such model
	Overflow      Kind = "context_overflow" // the request exceeds the window
	Busy          Kind = "busy"             // a rate limit or a server fault
	Interrupted   Kind = "interrupted"      // the reply broke off
	Nonsense      Kind = "nonsense"         // the reply is not of the provider's protocol
	NoTools       Kind = "no_tools"         // the model has no native tool calling
	Refused       Kind = "refused"          // any other refusal

	allThought Kind = "all_thought" // the output limit came before any answer
)

// Error is a failure whose text is one line, fit to show to a person: the
// cause and the next step, with no credential in it.
type Error struct {
	Kind  Kind
	Text  string
	Cause error // for the local log only

	what       string // Text without the next step, for a failure that may pass
	said       string // the server's whole reply, in lower case; never shown
	retryAfter time.Duration
}

func (e *Error) mentions(phrases ...string) bool {
	return slices.ContainsFunc(phrases, func(p string) bool { return strings.Contains(e.said, p) })
}

// names reports whether the server's sentence has the parameter as a word.
func (e *Error) names(parameter string) bool {
	words := strings.FieldsFunc(serverMessage([]byte(e.said)), func(r rune) bool { return r != '_' && !unicode.IsLetter(r) })
	return slices.Contains(words, parameter)
}

// wants returns the reasoning that the server missed, if that is its complaint.
func (e *Error) wants() Need {
	for _, need := range []Need{NeedsReasoning, NeedsSignature} {
		if e.mentions(string(need)) && e.mentions("missing", "passed back") {
			return need
		}
	}
	return ""
}

// passing returns a failure that a retry may mend.
func passing(kind Kind, what, next string, cause error) *Error {
	e := Errorf(kind, "%s. %s", what, next)
	e.what, e.Cause = plain.Line(what), cause
	return e
}

func (e *Error) Error() string { return e.Text }
func (e *Error) Unwrap() error { return e.Cause }

// Errorf returns an [*Error] of the given kind.
func Errorf(kind Kind, format string, args ...any) *Error {
	return &Error{Kind: kind, Text: plain.Line(fmt.Sprintf(format, args...))}
}

// KindOf returns the kind of the [*Error] in err, or "" if there is none.
func KindOf(err error) Kind {
	if e, ok := errors.AsType[*Error](err); ok {
		return e.Kind
	}
	return ""
}

func (k Kind) transient() bool { return k == Unreachable || k == Busy || k == Interrupted }

// server names the endpoint, without any credential that its URL holds.
func (s Spec) server() string {
	u, err := url.Parse(s.BaseURL)
	if err != nil || u.Host == "" {
		return s.Provider
	}
	return s.Provider + " at " + u.Scheme + "://" + u.Host
}

// quote makes the server's own words safe to show.
func (s Spec) quote(said string) string {
	said = redact.Labelled(redact.New(s.APIKey).String(said))
	return strings.TrimRight(plain.Cut(strings.Join(strings.Fields(said), " "), 240), ".")
}

// StatusError explains an HTTP error reply, or an error inside a stream, whose
// status is 200.
func (s Spec) StatusError(status int, header http.Header, body []byte) *Error {
	said := serverMessage(body)
	detail := fmt.Sprintf("HTTP %d", status)
	switch {
	case said != "" && status == http.StatusOK:
		detail = s.quote(said)
	case said != "":
		detail += ": " + s.quote(said)
	}
	refused := Errorf(Refused, "%s refused the request (%s). Check the model's name and its model_params in config.json.", s.server(), detail)
	refused.said = strings.ToLower(string(body))
	busy := func() *Error {
		what, wait := fmt.Sprintf("%s is busy or failing (%s)", s.server(), detail), retryAfter(header, refused.said)
		if wait > longestWait {
			what += ", and asks for a wait of " + wait.Round(time.Second).String()
		}
		e := passing(Busy, what, "Try again later, or choose another model with --model.", nil)
		e.retryAfter = wait
		return e
	}

	switch mentions := refused.mentions; {
	case status == http.StatusForbidden && mentions("moderation", "flagged"):
		return s.DeclinedError(said)
	case status == http.StatusUnauthorized, status == http.StatusForbidden, mentions("api_key_invalid", "valid api key"):
		// The server's words are left out: some quote part of the key.
		what := "refused the API key"
		if s.APIKey == "" {
			what = "needs an API key"
		}
		return Errorf(Unauthorized, "%s %s (HTTP %d). Set %s, or store a key with: free4chat-agent code key %s",
			s.server(), what, status, cmp.Or(s.KeyName, "a valid key"), s.Provider)
	case status == http.StatusPaymentRequired, mentions("insufficient_quota", "credit balance"):
		return Errorf(Refused, "%s says that the account is out of credit (%s). Check its billing, or choose another model with --model.", s.server(), detail)
	case status == http.StatusTooManyRequests:
		return busy()
	case status == http.StatusRequestEntityTooLarge,
		mentions("context_length", "context length", "context size", "context window", "context limit", "prompt is too long", "maximum number of tokens", "n_keep"):
		return s.overflowError(detail)
	case mentions("does not support tools", "tools param requires", "support tool use", "enable-auto-tool-choice"), mentions("tools") && mentions("/v1/responses"):
		return s.NoToolsError(detail)
	case mentions("model_not_found", "model not exist", "not a valid model", "supported api model names"), status == http.StatusNotFound && mentions("model"):
		return s.UnknownModelError(nil)
	case status == http.StatusNotFound, status == http.StatusMethodNotAllowed, status/100 == 3:
		e := Errorf(Nonsense, "%s has no model API at that address (HTTP %d). Check the base URL; most end in /v1.", s.server(), status)
		e.Cause = ErrNoRoute
		return e
	case mentions("must alternate"), status == http.StatusOK && mentions("invalid_request_error"):
		// Neither will pass, though llama-server gives the first status 500.
	case status == http.StatusOK, status == http.StatusRequestTimeout, status >= 500:
		return busy()
	}
	return refused
}

// ErrNoRoute is the cause of a failure at an address that the server lacks.
var ErrNoRoute = errors.New("no such route")

// retryAfter reads the wait that a server asks for. Gemini's is in the body.
func retryAfter(header http.Header, said string) time.Duration {
	value := header.Get("Retry-After")
	if date, err := http.ParseTime(value); err == nil {
		return time.Until(date)
	}
	if _, rest, ok := strings.Cut(said, `"retrydelay"`); ok && value == "" {
		value, _, _ = strings.Cut(strings.TrimLeft(rest, `: "`), `s"`)
	}
	wait, _ := time.ParseDuration(value + "s") // none is no wait
	return wait
}

func (s Spec) overflowError(detail string) *Error {
	return Errorf(Overflow, "The request does not fit the context window of %s (%s). Start a new Task, or set the model's real window with: free4chat-agent code context window SIZE", s.Label(), detail)
}

// DeclinedError says that the model or its provider would not answer. why is
// their explanation, if any.
func (s Spec) DeclinedError(why string) *Error {
	if why != "" {
		why = " (" + s.quote(why) + ")"
	}
	return Errorf(Refused, "%s declined to answer%s. Reword the request, or choose another model with --model.", s.Label(), why)
}

// Label is String for people who should not see this machine's paths.
func (s Spec) Label() string { return s.Provider + "/" + withoutFolder(s.Name) }

func withoutFolder(name string) string {
	if path.IsAbs(name) || strings.EqualFold(path.Ext(name), ".gguf") {
		return path.Base(name)
	}
	return name
}

// serverMessage finds the sentence in an error body of any provider.
func serverMessage(body []byte) string {
	var v any
	if json.Unmarshal(body, &v) != nil {
		if text := strings.TrimSpace(string(body)); !strings.HasPrefix(text, "<") {
			return text
		}
		return "" // a proxy's HTML page
	}
	for {
		switch node := v.(type) {
		case string:
			return node
		case []any:
			if len(node) == 0 {
				return ""
			}
			v = node[0]
		case map[string]any:
			// OpenRouter's own message is often just "Provider returned error".
			metadata, _ := node["metadata"].(map[string]any)
			if raw, ok := metadata["raw"].(string); ok {
				return serverMessage([]byte(raw))
			}
			v = nil
			for _, key := range []string{"detail", "message", "error"} {
				if node[key] != nil {
					v = node[key]
				}
			}
		default:
			return ""
		}
	}
}

// UnknownModelError says that the server lacks the model. known, if any, are
// models that it has.
func (s Spec) UnknownModelError(known []string) *Error {
	next := "List its models with: free4chat-agent code models"
	if len(known) > 0 {
		next = "It has " + s.quote(strings.Join(known, ", ")) + "; choose one with --model " + s.Provider + "/NAME"
	}
	if s.Provider == "ollama" {
		next += ", or fetch it with: ollama pull " + s.Name
	}
	return Errorf(UnknownModel, "%s has no model %q. %s", s.server(), s.Name, next)
}

// NoToolsError says that the model has no native tool calling. A [Client] in
// auto mode answers it by turning to JSON mode.
func (s Spec) NoToolsError(detail string) *Error {
	return Errorf(NoTools, `%s has no native tool calling (%s). Set "tool_calling": "json" for %s in config.json.`, s.Label(), detail, s.Provider)
}

// ConnectionError explains a request that got no HTTP reply.
func (s Spec) ConnectionError(cause error) *Error {
	why, next := "the connection failed", "Check the network and the base URL."
	if s.Local {
		next = "Start the server, or correct its address."
	}
	if op, ok := errors.AsType[*net.OpError](cause); ok && op.Err != nil {
		why = strings.TrimPrefix(op.Err.Error(), "connect: ")
	}
	if timeout, ok := errors.AsType[net.Error](cause); ok && timeout.Timeout() {
		why = "no answer in time"
	}
	if _, ok := errors.AsType[*tls.CertificateVerificationError](cause); ok {
		why, next = "its certificate is not trusted", "Check the base URL, or set SSL_CERT_FILE."
	}
	return passing(Unreachable, fmt.Sprintf("Cannot reach %s (%s)", s.server(), s.quote(why)), next, cause)
}

// NonsenseError explains a reply that is not of the provider's protocol.
func (s Spec) NonsenseError(cause error) *Error {
	e := Errorf(Nonsense, "%s sent something that is not a model's reply. Check that the base URL is that of its API, and that the provider is the right one.", s.server())
	e.Cause = cause
	return e
}

// InterruptedError explains a reply that ended before the server said so.
func (s Spec) InterruptedError(cause error) *Error {
	return passing(Interrupted, "The reply from "+s.server()+" broke off", "Check that the server is still running, then try again.", cause)
}

// SilenceError explains a reply that sent nothing for that long.
func (s Spec) SilenceError(limit time.Duration) *Error {
	return passing(Interrupted, fmt.Sprintf("%s sent nothing for %v", s.server(), limit), "If it is only slow, raise PROTOAGENT_MODEL_SILENCE_SECONDS.", nil)
}
