// Package adapter runs local capability Adapters: programs of the operator's
// that answer one line of JSON with another. It keeps each one alive, runs only
// the files that were registered, and lets no result out that could leak an
// address or a credential.
package adapter

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"sync"
	"unicode/utf8"

	"free4chat-agent/internal/plain"
	"free4chat-agent/room"
)

const (
	protocolVersion = 1
	maxLineBytes    = 64 << 10 // with its newline
	maxResultBytes  = 4096
)

// The ways in which a call fails, besides those of room.Descriptor.CheckCall.
// Each is wrapped with its particulars, which are for the operator: they may
// name local files and quote the Adapter.
var (
	ErrUnavailable    = errors.New("local capability unavailable")
	ErrBusy           = errors.New("local capability busy")
	ErrTimeout        = errors.New("local capability timed out")
	ErrMalformed      = errors.New("local capability response malformed")
	ErrResultWithheld = errors.New("local capability result withheld")
	ErrNoAdapter      = fmt.Errorf("%w: no Adapter is registered; see: free4chat-agent capability adapter register --help", ErrUnavailable)

	errUnknownCapability = errors.New("unknown capability")
)

// request has exactly the keys of its method, since an Adapter may refuse more.
type request struct {
	ProtocolVersion int             `json:"protocolVersion"`
	ID              string          `json:"id"`
	Method          string          `json:"method"`
	CapabilityID    string          `json:"capabilityId,omitempty"`
	Action          string          `json:"action,omitempty"`
	Args            json.RawMessage `json:"args,omitempty"`
}

// parseResponse reads the answer to request id. After ErrMalformed the two
// sides are out of step; after any other error the Adapter can carry on.
func parseResponse(line []byte, id string) (json.RawMessage, error) {
	if !utf8.Valid(line) {
		return nil, malformed("stdout must be UTF-8")
	}
	var frame map[string]json.RawMessage
	if json.Unmarshal(line, &frame) != nil || frame == nil {
		return nil, malformed("stdout is for JSON objects only, one to a line, so print %s to stderr", quote(line))
	}
	for _, key := range slices.Sorted(maps.Keys(frame)) {
		if !slices.Contains([]string{"protocolVersion", "id", "result", "error"}, key) {
			return nil, malformed("a response may not have the key %s", quote([]byte(key)))
		}
	}
	var version float64
	if json.Unmarshal(frame["protocolVersion"], &version) != nil || version != protocolVersion {
		return nil, malformed(`"protocolVersion" must be the number %d`, protocolVersion)
	}
	var answered string
	if json.Unmarshal(frame["id"], &answered) != nil || answered != id {
		return nil, malformed(`"id" must be the string %q of the request, and each request gets one response`, id)
	}
	result, succeeded := frame["result"]
	refusal, failed := frame["error"]
	switch {
	case succeeded == failed:
		return nil, malformed(`a response has either "result" or "error"`)
	case failed:
		return nil, parseRefusal(refusal)
	}
	return result, screen(result)
}

func parseRefusal(data json.RawMessage) error {
	var refusal map[string]string
	if json.Unmarshal(data, &refusal) != nil || len(refusal) != 1 {
		return malformed(`"error" must be an object with the single key "code"`)
	}
	var kind error
	switch refusal["code"] {
	case "invalid_request", "invalid_args":
		kind = room.ErrInvalidArguments
	case "unsupported_method", "unsupported_action":
		kind = room.ErrUnsupportedAction
	case "too_large":
		kind = room.ErrPayloadTooLarge
	case "unavailable", "internal", "unknown_capability":
		kind = ErrUnavailable
	default:
		return malformed("%s has no known error code", quote(data))
	}
	return fmt.Errorf("%w: the Adapter answered %s", kind, refusal["code"])
}

var leak = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile(`(?i)https?://|(?:endpoint|url|credential|password|secret|token|authorization|cookie|adapter|protocol|hostname|accesskey)"?\s*[:=]`)
})

// screen refuses a result that is too large or looks like a leak.
func screen(result json.RawMessage) error {
	if len(result) > maxResultBytes {
		return fmt.Errorf("%w: the result has %d bytes, and at most %d are allowed", room.ErrPayloadTooLarge, len(result), maxResultBytes)
	}
	// Some encoders write "/" as "\/", so look at the decoded text as well.
	for _, text := range [][]byte{result, unescape(result)} {
		if found := leak().Find(text); found != nil {
			return fmt.Errorf("%w: it contains %s, which could be an address or a credential; rename or drop it", ErrResultWithheld, quote(found))
		}
	}
	return nil
}

// unescape returns valid JSON with the escapes of its strings resolved.
func unescape(data []byte) (text []byte) {
	for {
		start := bytes.IndexByte(data, '"')
		if start < 0 {
			return append(text, data...)
		}
		var s string
		decoder := json.NewDecoder(bytes.NewReader(data[start:]))
		if decoder.Decode(&s) != nil {
			return append(text, data...)
		}
		text, data = fmt.Appendf(text, `%s"%s"`, data[:start], s), data[start+int(decoder.InputOffset()):]
	}
}

func malformed(format string, args ...any) error {
	return fmt.Errorf("%w: %s", ErrMalformed, fmt.Sprintf(format, args...))
}

func quote(text []byte) string {
	return "`" + plain.Cut(plain.Line(string(bytes.TrimSpace(text))), 60) + "`"
}
