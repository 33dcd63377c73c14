// Package redact removes known secrets from text, whole or streamed.
package redact

import (
	"bytes"
	"cmp"
	"errors"
	"io"
	"net/url"
	"regexp"
	"slices"
	"strings"
	"sync"

	"free4chat-agent/internal/env"
)

// Mark stands where a secret was.
const Mark = "[REDACTED]"

// MinLength is the length of the shortest value treated as a secret. Hiding a
// value such as "1" or "true" would garble all text and protect nothing.
const MinLength = 8

// Secrets is a growing set of values to hide. It is safe for concurrent use;
// the zero value is empty, and so is a nil set.
type Secrets struct {
	mu     sync.RWMutex
	values []string // longest first, so a secret that holds another goes whole
}

// New returns a set holding values.
func New(values ...string) *Secrets {
	s := new(Secrets)
	s.Add(values...)
	return s
}

// Add puts values in the set, ignoring those shorter than MinLength. Each line of
// one counts too, since a diff or a listing puts its own marks between them.
func (s *Secrets) Add(values ...string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	next := slices.Clone(s.values) // readers keep using the old slice
	for _, whole := range values {
		for _, v := range append(strings.Split(whole, "\n"), whole) {
			if v = strings.TrimSpace(v); len(v) >= MinLength && !slices.Contains(next, v) {
				next = append(next, v)
			}
		}
	}
	slices.SortFunc(next, func(a, b string) int { return cmp.Compare(len(b), len(a)) })
	s.values = next
}

func (s *Secrets) list() []string {
	if s == nil {
		return nil
	}
	s.mu.RLock()
	defer s.mu.RUnlock()
	return s.values
}

// String returns text with every secret replaced by Mark.
func (s *Secrets) String(text string) string {
	for _, v := range s.list() {
		text = strings.ReplaceAll(text, v, Mark)
	}
	return text
}

// In reports whether content, of any length, holds a secret.
func (s *Secrets) In(content io.Reader) (bool, error) {
	values := s.list()
	if len(values) == 0 {
		return false, nil
	}
	var window bytes.Buffer
	for {
		_, err := io.CopyN(&window, content, 64<<10)
		if slices.ContainsFunc(values, func(v string) bool { return bytes.Contains(window.Bytes(), []byte(v)) }) {
			return true, nil
		} else if errors.Is(err, io.EOF) {
			return false, nil
		} else if err != nil {
			return false, err
		}
		window.Next(max(0, window.Len()-len(values[0]))) // the rest may be the start of one
	}
}

// Prefix redacts text that may go on, such as a reply still being streamed.
// It returns the part that is safe to show, and the tail that could be the
// start of a secret.
func (s *Secrets) Prefix(text string) (safe, held string) {
	values := s.list()
	cut := len(text)
	for _, v := range values {
		for n := min(len(v)-1, len(text)); n > len(text)-cut; n-- {
			if strings.HasSuffix(text, v[:n]) {
				cut = len(text) - n
				break
			}
		}
	}
	// Never cut through a whole secret: neither half would be recognised.
	for moved := cut < len(text); moved; {
		moved = false
		for _, v := range values {
			from := max(0, cut-len(v)+1)
			if i := strings.Index(text[from:], v); i >= 0 && from+i < cut {
				cut, moved = from+i, true
			}
		}
	}
	return s.String(text[:cut]), text[cut:]
}

// Stream redacts text that arrives in chunks, where a secret may span several.
type Stream struct {
	Secrets *Secrets
	held    string
}

// Next takes a chunk and returns what is now safe to show.
func (s *Stream) Next(chunk string) (safe string) {
	safe, s.held = s.Secrets.Prefix(s.held + chunk)
	return safe
}

// Flush ends the stream and returns what was held back.
func (s *Stream) Flush() string {
	rest := s.Secrets.String(s.held)
	s.held = ""
	return rest
}

var labelled = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile(`(?i)(authorization"?\s*[:=]\s*"?(?:bearer|basic)\s+|(?:api[ _-]?key|access[ _-]?token|secret)"?\s*[:=]\s*"?)[^\s"',;]+`)
})

// Labelled hides values that text itself labels as credentials, such as
// "api key: ...". It suits errors and logs, and would mangle source code.
func Labelled(text string) string {
	return labelled().ReplaceAllString(text, "${1}"+Mark)
}

// IsCredential reports whether a variable's name says that it holds one.
func IsCredential(name string) bool {
	last := strings.ToUpper(name[strings.LastIndexByte(name, '_')+1:])
	return slices.Contains([]string{"KEY", "APIKEY", "TOKEN", "SECRET", "PASSWORD"}, last)
}

// FromEnv returns the values of those NAME=value entries that hold a secret:
// by their name, or because env.SecretList names them.
func FromEnv(environ []string) []string {
	listed := env.Listed(environ, env.SecretList)
	var values []string
	for _, entry := range environ {
		if name, value, _ := strings.Cut(entry, "="); IsCredential(name) || slices.Contains(listed, name) {
			values = append(values, value)
		}
	}
	return values
}

// Logins returns the USER:PASSWORD of each address in those NAME=value entries.
// The password alone may be a common word, such as postgres.
func Logins(environ []string) (logins []string) {
	for _, entry := range environ {
		_, list, _ := strings.Cut(entry, "=")
		for _, value := range strings.FieldsFunc(list, func(r rune) bool { return strings.ContainsRune(",| ", r) }) {
			if address, err := url.Parse(value); err == nil && address.User != nil {
				_, rest, _ := strings.Cut(value, "//")
				logins = append(logins, rest[:strings.LastIndexByte(rest, '@')])
			}
		}
	}
	return logins
}

var assignment = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile(`(?m)^[ \t\x{FEFF}]*(?:export +)?(\w+) *= *(?:"([^"]*)"|'([^']*)'|(\S*))`)
})

// FromFile returns the secrets that a file of variables sets, such as .env.
func FromFile(text string) []string {
	var environ []string
	for _, m := range assignment().FindAllStringSubmatch(text, -1) {
		environ = append(environ, m[1]+"="+m[2]+m[3]+m[4])
	}
	return append(FromEnv(environ), Logins(environ)...)
}
