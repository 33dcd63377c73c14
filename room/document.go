package room

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"unicode/utf8"
)

// Task outputs are checked as untyped JSON, since decoding into a struct would
// let pass what a Room refuses: keys in another letter case, and null.

type object = map[string]any

// escapeFactor is how many bytes JSON may spend on one.
const escapeFactor = 6

var errTooLarge = errors.New("it is too large")

// readObject decodes a JSON object whose jsonSize is at most limit.
func readObject(data []byte, limit int) (object, error) {
	if len(data) > escapeFactor*limit {
		return nil, errTooLarge
	}
	if !utf8.Valid(data) {
		return nil, errors.New("it is not UTF-8 text")
	}
	var value any
	err := json.Unmarshal(data, &value)
	if syntax, ok := errors.AsType[*json.SyntaxError](err); ok {
		return nil, fmt.Errorf("line %d is not JSON (%w)", 1+bytes.Count(data[:syntax.Offset], []byte("\n")), err)
	}
	fields, ok := value.(object)
	switch {
	case err != nil:
		return nil, errors.New("a number in it is out of range")
	case !ok:
		return nil, errors.New("it is not a JSON object")
	case jsonSize(fields) > limit:
		return fields, errTooLarge
	}
	return fields, nil
}

// compact encodes a value that came from JSON, with no needless escapes.
func compact(v any) []byte {
	var b bytes.Buffer
	encoder := json.NewEncoder(&b)
	encoder.SetEscapeHTML(false)
	_ = encoder.Encode(v) // it was JSON before
	return bytes.TrimSuffix(b.Bytes(), []byte("\n"))
}

// jsonSize returns the bytes of v as JavaScript would encode it, which is how
// a Room measures. Go alone escapes the two Unicode separators.
func jsonSize(v any) int {
	data := compact(v)
	size := len(data)
	data = bytes.ReplaceAll(data, []byte(`\\`), nil)
	for _, separator := range []string{"\u2028", "\u2029"} {
		escaped := compact(separator)[1:7]
		size -= bytes.Count(data, escaped) * (len(escaped) - len(separator))
	}
	return size
}

// CheckObject refuses with code anything but a JSON object of at most limit
// bytes. what names it in the refusal.
func CheckObject(data []byte, limit int, code Code, what string) error {
	switch _, err := readObject(data, limit); {
	case errors.Is(err, errTooLarge):
		return code.Because("%s has more than %d bytes of JSON.", what, limit)
	case err != nil:
		return code.Because("%s cannot be used: %v.", what, err)
	}
	return nil
}

// checkKeys wants every one of required in fields, and no others but optional.
func checkKeys(fields object, where string, required []string, optional ...string) error {
	allowed := slices.Concat(required, optional)
	for _, key := range slices.Sorted(maps.Keys(fields)) {
		if !slices.Contains(allowed, key) {
			return fmt.Errorf("%s has the unknown key %q; its keys are %s", where, Cut(key, 40), strings.Join(allowed, ", "))
		}
	}
	for _, key := range required {
		if _, ok := fields[key]; !ok {
			return fmt.Errorf("%s needs the key %q", where, key)
		}
	}
	return nil
}

// whole returns v if it is a whole number within bounds.
func whole(v any, least, most int64) (int64, bool) {
	f, ok := v.(float64)
	return int64(f), ok && f >= float64(least) && f <= float64(most) && f == float64(int64(f))
}

// lowerASCII folds case as the patterns of a Room do.
func lowerASCII(s string) string {
	return strings.Map(func(r rune) rune {
		if 'A' <= r && r <= 'Z' {
			return r + 'a' - 'A'
		}
		return r
	}, s)
}
