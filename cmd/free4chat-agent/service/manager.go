package service

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"
	"unicode"

	"free4chat-agent/internal/backoff"
	"free4chat-agent/internal/proc"
	"free4chat-agent/internal/safefile"
)

// Manager is one service as a service manager knows it.
type Manager struct {
	Path    string // of its file
	Content string
	Status  string // the command that shows how it is doing

	// Commands for the manager. Those that stop may fail, if it is not loaded.
	stop, start, removed [][]string
	// loaded, if set, succeeds until a service that was told to stop is gone.
	loaded [][]string
}

// For returns how the service manager of a system, "linux" or "darwin", is to
// run s.
func For(system string, s Service) (Manager, error) {
	words := slices.Concat(s.Argv, []string{s.Dir}, slices.Collect(maps.Values(s.Env)))
	if strings.ContainsFunc(strings.Join(words, ""), unicode.IsControl) {
		return Manager{}, errors.New("a service's arguments, folder and PATH may hold no line break or other control character")
	}
	home, err := os.UserHomeDir()
	if err != nil {
		return Manager{}, errors.New("a service is kept in the home directory; set HOME")
	}
	if system == "darwin" {
		s.Log = filepath.Join(home, "Library", "Logs", s.Name+".log")
		path, domain := filepath.Join(home, "Library", "LaunchAgents", s.Name+".plist"), fmt.Sprint("gui/", os.Getuid())
		return Manager{
			Path: path, Content: s.launchdPlist(), Status: "launchctl print " + domain + "/" + s.Name,
			stop:   [][]string{{"launchctl", "bootout", domain + "/" + s.Name}},
			loaded: [][]string{{"launchctl", "print", domain + "/" + s.Name}},
			start:  [][]string{{"launchctl", "bootstrap", domain, path}},
		}, nil
	}
	unit := s.Name + ".service"
	systemctl := func(args ...string) []string { return append([]string{"systemctl", "--user"}, args...) }
	return Manager{
		Path:    filepath.Join(cmp.Or(os.Getenv("XDG_CONFIG_HOME"), filepath.Join(home, ".config")), "systemd", "user", unit),
		Content: s.systemdUnit(), Status: "systemctl --user status " + s.Name,
		stop:    [][]string{systemctl("disable", "--now", unit)},
		start:   [][]string{systemctl("daemon-reload"), systemctl("enable", "--now", unit)},
		removed: [][]string{systemctl("daemon-reload")},
	}, nil
}

// Install writes the service's file, in place of any earlier one, and starts it.
func (m Manager) Install(ctx context.Context) error {
	_ = m.halt(ctx)
	if err := safefile.Write(m.Path, []byte(m.Content)); err != nil {
		return fmt.Errorf("write the service's file: %w", err)
	}
	if err := run(ctx, m.start); err != nil {
		return fmt.Errorf("%s is written, but the service did not start: %w; run this again from a login session, or remove it with: free4chat-agent service uninstall", m.Path, err)
	}
	return nil
}

// Uninstall stops the service and removes its file. It reports whether there
// was one, and returns a failure to stop it, after which the file is gone too.
func (m Manager) Uninstall(ctx context.Context) (found bool, err error) {
	if _, err := os.Stat(m.Path); errors.Is(err, fs.ErrNotExist) {
		return false, nil
	}
	stopped := m.halt(ctx)
	if err := os.Remove(m.Path); err != nil {
		return true, err
	}
	if stopped != nil {
		return true, fmt.Errorf("%s is removed, but the service may still be running: %w; see: %s", m.Path, stopped, m.Status)
	}
	return true, run(ctx, m.removed)
}

// halt stops the service and waits until it is gone. launchd answers before that,
// and meanwhile refuses to load the service again.
func (m Manager) halt(ctx context.Context) error {
	err := run(ctx, m.stop)
	patience, cancel := context.WithTimeout(ctx, time.Minute)
	defer cancel()
	for m.loaded != nil && run(ctx, m.loaded) == nil {
		if backoff.Sleep(patience, 200*time.Millisecond) != nil {
			return cmp.Or(err, errors.New("it has not stopped within a minute"))
		}
	}
	return err
}

func run(ctx context.Context, commands [][]string) error {
	ctx, cancel := context.WithTimeout(ctx, 2*time.Minute)
	defer cancel()
	for _, argv := range commands {
		out := &proc.Output{Head: 4096}
		if err := proc.Run(ctx, proc.Spec{Argv: argv, Env: os.Environ(), Stdout: out, Stderr: out, Tidy: true}); err != nil {
			return fmt.Errorf("%s: %s", argv[0], cmp.Or(strings.TrimSpace(out.String()), err.Error()))
		}
	}
	return nil
}
