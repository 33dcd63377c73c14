// Package testenv gives tests the real parts they run against: the built
// binary, programs of the machine, and a way to wait for a condition.
package testenv

import (
	"fmt"
	"os"
	"os/exec"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"
)

// Patience bounds every wait in a test. It only turns a hang into a failure,
// so it is long enough for a machine under heavy load.
const Patience = 90 * time.Second

// Program returns the path of a program on PATH. Without it the test is
// skipped with the install hint, or fails when CI is set.
func Program(tb testing.TB, name, install string) string {
	tb.Helper()
	found, err := exec.LookPath(name)
	if err != nil {
		Missing(tb, name, install)
	}
	return found
}

// Missing ends a test that needs something this machine lacks.
func Missing(tb testing.TB, name, install string) {
	tb.Helper()
	if os.Getenv("CI") != "" {
		tb.Fatalf("%s is not installed, and CI may not skip; install it with: %s", name, install)
	}
	tb.Skipf("%s is not installed; install it with: %s", name, install)
}

// Eventually waits until cond holds. what completes "waiting for".
func Eventually(tb testing.TB, what string, cond func() bool) {
	tb.Helper()
	deadline := time.Now().Add(Patience)
	for pause := time.Millisecond; !cond(); pause = min(2*pause, 50*time.Millisecond) {
		if time.Now().After(deadline) {
			tb.Fatalf("gave up waiting for %s", what)
		}
		time.Sleep(pause)
	}
}

// StateDir returns a temporary directory whose path is short enough to hold a
// Unix socket, which that of TempDir, named after the test, may not be.
func StateDir(tb testing.TB) string {
	tb.Helper()
	dir, err := os.MkdirTemp("", "f4c") //nolint:usetesting // see above
	if err != nil {
		tb.Fatal(err)
	}
	tb.Cleanup(func() { _ = os.RemoveAll(dir) })
	return dir
}

// Binary returns the path of free4chat-agent, built from this checkout unless
// FREE4CHAT_TEST_BINARY names an installed one.
func Binary(tb testing.TB) string {
	tb.Helper()
	if installed := os.Getenv("FREE4CHAT_TEST_BINARY"); installed != "" {
		return installed
	}
	return Build(tb, "free4chat-agent/cmd/free4chat-agent")
}

var builds sync.Map // import path to func() (string, error)

// Build compiles a main package of this module into its bin/test folder, once
// per test process, and returns the executable. The go command leaves an
// up-to-date file alone, so test packages share one link step.
func Build(tb testing.TB, pkg string) string {
	tb.Helper()
	once, _ := builds.LoadOrStore(pkg, sync.OnceValues(func() (string, error) { return build(pkg) }))
	exe, err := once.(func() (string, error))()
	if err != nil {
		tb.Fatal(err)
	}
	return exe
}

// The go command needs the real HOME and directory, whatever a test sets later.
var (
	startEnv    = os.Environ()
	startDir, _ = os.Getwd()
)

func goCommand(args ...string) (string, error) {
	cmd := exec.Command("go", args...)
	cmd.Dir, cmd.Env = startDir, append(slices.Clip(startEnv), "CGO_ENABLED=0")
	var stderr strings.Builder
	cmd.Stderr = &stderr
	out, err := cmd.Output()
	if err != nil {
		return "", fmt.Errorf("go %s: %w\n%s", args[0], err, stderr.String())
	}
	return strings.TrimSpace(string(out)), nil
}

func build(pkg string) (string, error) {
	gomod, err := goCommand("env", "GOMOD")
	if err != nil {
		return "", err
	}
	dir := filepath.Join(filepath.Dir(gomod), "bin", "test")
	unlock, err := lock(dir)
	if err != nil {
		return "", err
	}
	defer unlock()
	exe := filepath.Join(dir, path.Base(pkg))
	_, err = goCommand("build", "-trimpath", "-ldflags=-s -w", "-o", exe, pkg)
	return exe, err
}
