package sandbox

import (
	"bytes"
	"crypto/rand"
	"encoding/json"
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"syscall"
	"time"

	"free4chat-agent/internal/safefile"
)

const (
	loginEvery    = 250 * time.Millisecond
	maxLoginBytes = 1 << 20
)

// login is one of [Policy.Logins]. A refresh token works once, so a refresh on
// either side has to reach the other. The file itself cannot be shared: some
// agents run commands that it names, or load settings from addresses in it.
type login struct {
	path   string
	inside *os.Root // its folder
	absent bool     // outside, at the last look
}

// share keeps both sides up to date from now until stop, which closes l.inside.
func (l *login) share() (stop func()) {
	l.reconcile()
	stopping, stopped := make(chan struct{}), make(chan struct{})
	go func() {
		defer close(stopped)
		defer l.inside.Close()
		for {
			select {
			case <-time.After(loginEvery):
				l.reconcile()
			case <-stopping:
				l.reconcile()
				return
			}
		}
	}()
	return func() { close(stopping); <-stopped }
}

// reconcile lets the newer side win. What fails is tried again the next time.
func (l *login) reconcile() {
	name := filepath.Base(l.path)
	outer, outerTime, err := readLogin(os.OpenFile, l.path)
	inner, innerTime, _ := readLogin(l.inside.OpenFile, name)
	wasAbsent := l.absent
	switch l.absent = errors.Is(err, fs.ErrNotExist); {
	case l.absent && !wasAbsent:
		// The operator has signed out. Only once: pi makes an empty login of its
		// own, and ends its turn if that vanishes.
		_ = l.inside.Remove(name)
	case err != nil || bytes.Equal(outer, inner):
	case innerTime.After(outerTime):
		if merged, changed := refreshed(outer, inner); changed && safefile.Write(realPath(l.path), merged) == nil {
			_ = os.Chtimes(l.path, innerTime, innerTime) // or it would hide a refresh that came meanwhile
		}
	default:
		l.bringIn(name, outer, outerTime)
	}
}

func (l *login) bringIn(name string, data []byte, changed time.Time) {
	fresh := "." + rand.Text()
	f, err := l.inside.OpenFile(fresh, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
	if err != nil {
		return
	}
	_, err = f.Write(data)
	if errors.Join(err, f.Close(), l.inside.Chtimes(fresh, changed, changed)) != nil || l.inside.Rename(fresh, name) != nil {
		_ = l.inside.Remove(fresh)
	}
}

func readLogin(open func(string, int, fs.FileMode) (*os.File, error), path string) ([]byte, time.Time, error) {
	f, err := open(path, os.O_RDONLY|syscall.O_NONBLOCK, 0) // it may have been made a pipe
	if err != nil {
		return nil, time.Time{}, err
	}
	defer f.Close()
	info, err := f.Stat()
	if err != nil || !info.Mode().IsRegular() || info.Size() > maxLoginBytes {
		return nil, time.Time{}, fs.ErrInvalid
	}
	data, err := io.ReadAll(io.LimitReader(f, maxLoginBytes))
	return data, info.ModTime(), err
}

// refreshed returns the login old with the tokens and times of fresh. It adds
// no entry, and takes no text that could be a command or an address.
func refreshed(old, fresh []byte) (merged []byte, changed bool) {
	tokenName := regexp.MustCompile(`(?i)token|access|refresh|expire|obtained|agent_key`)
	tokenText := regexp.MustCompile(`^\w[\w.~+/=:|-]*$`)
	var take func(name string, old, fresh any) any
	take = func(name string, old, fresh any) any {
		switch old := old.(type) {
		case map[string]any:
			from, _ := fresh.(map[string]any)
			for name := range old {
				old[name] = take(name, old[name], from[name])
			}
			return old
		case []any:
			from, _ := fresh.([]any)
			for i := range min(len(old), len(from)) {
				old[i] = take("", old[i], from[i])
			}
			return old
		}
		text, isText := fresh.(string)
		_, isNumber := fresh.(json.Number)
		if tokenName.MatchString(name) && (isNumber || isText && tokenText.MatchString(text) && !strings.Contains(text, "://")) && fresh != old {
			changed = true
			return fresh
		}
		return old
	}
	merged, err := json.MarshalIndent(take("", parseJSON(old), parseJSON(fresh)), "", "  ")
	return append(merged, '\n'), changed && err == nil
}

// parseJSON gives nil for what is no JSON, such as a file that is half written.
func parseJSON(data []byte) (value any) {
	decoder := json.NewDecoder(bytes.NewReader(data))
	decoder.UseNumber()
	_ = decoder.Decode(&value)
	return value
}
