package adapter

import (
	"cmp"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"free4chat-agent/internal/env"
	"free4chat-agent/internal/proc"
	"free4chat-agent/internal/textfile"
)

// Limits of a registration.
const (
	DefaultName    = "default"
	DefaultTimeout = 1500 * time.Millisecond

	maxTimeout      = time.Minute
	maxArgs         = 16
	maxWordBytes    = 1024
	maxCommandBytes = 16 << 10
)

var errInvalid = errors.New("invalid local Adapter registration")

// Registration is the operator's consent to run one Adapter.
type Registration struct {
	Name    string        `json:"name"`
	Command string        `json:"command"` // as typed
	Args    []string      `json:"args,omitempty"`
	Dir     string        `json:"dir"`
	Env     []string      `json:"env,omitempty"` // only what Environment lets through
	Timeout time.Duration `json:"timeout"`       // for each call

	// Residents names the residents that expose the capability, by name or
	// instance id. Empty means all of them.
	Residents []string `json:"residents,omitempty"`
	// ChosenAt is when the operator picked it for Rooms that take only one
	// capability. The latest choice wins.
	ChosenAt time.Time `json:"chosenAt,omitzero"`

	// Executable and Pins are set on registering and on reloading.
	Executable string `json:"executable,omitempty"`
	Pins       []Pin  `json:"pins,omitempty"`
}

// Pin is a file as it was when the operator last vouched for it.
type Pin struct {
	Path   string `json:"path"`
	SHA256 string `json:"sha256"`
}

// Environment returns those entries that an Adapter may see.
func Environment(environ []string) []string {
	return env.Keep(environ, "PATH", "HOME", "USER", "TMPDIR", "TEMP", "TMP", "LANG", "LC_ALL")
}

// Import reads the capability-adapter.json of the official Runtime, and
// vouches for the files that it names as they are now.
func Import(data []byte, dir string, env []string) (Registration, error) {
	var legacy struct {
		Command string   `json:"command"`
		Args    []string `json:"args"`
	}
	if err := json.Unmarshal(data, &legacy); err != nil {
		return Registration{}, fmt.Errorf("%w: %s", errInvalid, textfile.JSONFault(err))
	}
	return Registration{Command: legacy.Command, Args: legacy.Args, Dir: dir, Env: env}.pinned()
}

// byChoice puts first the Adapter for a Room that takes only one: the latest
// chosen, else the one with no name of its own, else the first by name.
func byChoice(a, b Registration) int {
	name := func(r Registration) string {
		if r.Name == DefaultName {
			return ""
		}
		return r.Name
	}
	return cmp.Or(b.ChosenAt.Compare(a.ChosenAt), strings.Compare(name(a), name(b)))
}

func (r Registration) validate() error {
	words := append([]string{r.Command}, r.Args...)
	badName := func(c rune) bool { return !strings.ContainsRune("abcdefghijklmnopqrstuvwxyz0123456789._-", c) }
	badWord := func(w string) bool { return len(w) > maxWordBytes || strings.ContainsRune(w, 0) }
	var fault string
	switch {
	case len(r.Name) > 32 || strings.ContainsFunc(r.Name, badName):
		fault = "a name has at most 32 small letters, digits, dots, dashes and underscores"
	case strings.TrimSpace(r.Command) == "":
		fault = "name the program to run"
	case len(r.Args) > maxArgs:
		fault = fmt.Sprintf("at most %d arguments are allowed", maxArgs)
	case slices.ContainsFunc(words, badWord) || len(strings.Join(words, "")) > maxCommandBytes:
		fault = fmt.Sprintf("the command and each argument may have %d bytes and no NUL, and %d bytes together", maxWordBytes, maxCommandBytes)
	case r.Timeout < 0 || r.Timeout > maxTimeout:
		fault = fmt.Sprintf("the timeout must be above zero and at most %s", maxTimeout)
	default:
		return nil
	}
	return fmt.Errorf("%w: %s", errInvalid, fault)
}

// pinned validates r, fills in its defaults, and records the files that it
// would run as they are now.
func (r Registration) pinned() (Registration, error) {
	r.Name, r.Timeout, r.Env = cmp.Or(r.Name, DefaultName), cmp.Or(r.Timeout, DefaultTimeout), Environment(r.Env)
	if err := r.validate(); err != nil {
		return r, err
	}
	var found bool
	if r.Executable, found = proc.LookPath(r.Command, r.Dir, r.Env); !found {
		return r, fmt.Errorf("%w: %q is not an executable file; give its path, or its interpreter with the script as an argument", errInvalid, r.Command)
	}
	r.Pins = nil
	for _, path := range append([]string{r.Executable}, r.scripts()...) {
		sum, err := hashFile(path)
		if err != nil {
			return r, fmt.Errorf("%w: %w", errInvalid, err)
		}
		r.Pins = append(r.Pins, Pin{path, sum})
	}
	return r, nil
}

// scripts returns the arguments that name code. Other files, such as settings
// or the Adapter's own state, are free to change.
func (r Registration) scripts() []string {
	var paths []string
	for i, arg := range r.Args {
		if _, value, ok := strings.Cut(arg, "="); ok && strings.HasPrefix(arg, "-") {
			arg = value
		}
		path := r.abs(arg)
		info, err := os.Stat(path)
		if err != nil || !info.Mode().IsRegular() {
			continue
		}
		ext := strings.ToLower(filepath.Ext(path))
		known := slices.Contains(strings.Fields(".py .pyz .js .mjs .cjs .ts .mts .sh .bash .zsh .rb .pl .php .lua .tcl .awk .go .java .jar .r .ps1"), ext)
		if known || info.Mode()&0o111 != 0 || (i == 0 && ext == "") || hasShebang(path) {
			paths = append(paths, path)
		}
	}
	return paths
}

func (r Registration) abs(path string) string {
	if filepath.IsAbs(path) {
		return path
	}
	return filepath.Join(r.Dir, path)
}

// changedFile returns a pinned file that is no longer as registered, or "".
func (r Registration) changedFile() string {
	for _, pin := range r.Pins {
		if sum, err := hashFile(pin.Path); err != nil || sum != pin.SHA256 {
			return pin.Path
		}
	}
	return ""
}

func hasShebang(path string) bool {
	f, err := os.Open(path)
	if err != nil {
		return false
	}
	defer f.Close()
	var start [2]byte
	_, err = io.ReadFull(f, start[:])
	return err == nil && string(start[:]) == "#!"
}

func hashFile(path string) (string, error) {
	f, err := os.Open(path)
	if err != nil {
		return "", err
	}
	defer f.Close()
	sum := sha256.New()
	if _, err := io.Copy(sum, f); err != nil {
		return "", err
	}
	return hex.EncodeToString(sum.Sum(nil)), nil
}
