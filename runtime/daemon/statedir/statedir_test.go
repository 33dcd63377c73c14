package statedir

import (
	"errors"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"
)

func write(t *testing.T, path, text string) {
	t.Helper()
	if err := errors.Join(os.MkdirAll(filepath.Dir(path), 0o700), os.WriteFile(path, []byte(text), 0o600)); err != nil {
		t.Fatal(err)
	}
}

func TestOnlyOneDaemonHoldsTheLock(t *testing.T) {
	dir := Dir(t.TempDir())
	unlock, err := dir.Lock(t.Context(), 0)
	if err != nil {
		t.Fatal(err)
	}
	if _, err := dir.Lock(t.Context(), 0); !errors.Is(err, ErrLocked) {
		t.Fatalf("second lock: %v, want ErrLocked", err)
	}
	unlock()
	if unlock, err = dir.Lock(t.Context(), 0); err != nil {
		t.Fatalf("lock after release: %v", err)
	}
	unlock()
}

func TestADaemonDoesNotWaitBehindOneThatListens(t *testing.T) {
	dir := Dir(t.TempDir())
	unlock, err := dir.Lock(t.Context(), 0)
	if err != nil {
		t.Fatal(err)
	}
	defer unlock()
	listener, err := dir.Listen()
	if err != nil {
		t.Fatal(err)
	}
	defer listener.Close()
	if _, err := dir.Lock(t.Context(), time.Hour); !errors.Is(err, ErrLocked) {
		t.Fatalf("second lock: %v, want ErrLocked", err)
	}
}

func TestRacingCallersGetOneSeed(t *testing.T) {
	dir := Dir(t.TempDir())
	write(t, dir.path("host-seed"), "not a seed")
	seeds := make([]Seed, 8)
	var callers sync.WaitGroup
	for i := range seeds {
		callers.Go(func() {
			var err error
			if seeds[i], err = dir.Seed(t.Context()); err != nil {
				t.Error(err)
			}
		})
	}
	callers.Wait()
	saved, _ := os.ReadFile(dir.path("host-seed"))
	for _, seed := range seeds {
		if len(seed) != 36 || string(seed)+"\n" != string(saved) {
			t.Fatalf("got seed %q, but the file holds %q", seed, saved)
		}
	}
}

func TestSeedSurvivesAnEditor(t *testing.T) {
	const seed = "5d0c1f0e-7a42-4c55-9b1d-2f6e8a90c311"
	dir := Dir(t.TempDir())
	write(t, dir.path("host-seed"), "\ufeff"+seed+"\r\n\r\n")
	if got, err := dir.Seed(t.Context()); got != seed {
		t.Errorf("Seed() = %q, %v; want the saved one", got, err)
	}
}

func TestSocketWorksAtAnyDepth(t *testing.T) {
	for _, depth := range []int{0, 40} {
		dir := Dir(filepath.Join(t.TempDir(), strings.Repeat("folder/", depth)))
		if _, err := dir.Dial(t.Context()); !errors.Is(err, ErrNoDaemon) {
			t.Fatalf("dial before listening: %v, want ErrNoDaemon", err)
		}
		write(t, dir.path(socketName), "left by a crash")
		l, err := dir.Listen()
		if err != nil {
			t.Fatal(err)
		}
		if info, err := os.Stat(dir.path(socketName)); err != nil || info.Mode() != os.ModeSocket|0o600 {
			t.Errorf("socket: %v, %v; want mode 0600", info, err)
		}
		conn, err := dir.Dial(t.Context())
		if err != nil {
			t.Fatal(err)
		}
		conn.Close()
		l.Close()
		if left, _ := os.ReadDir(string(dir)); len(left) > 0 {
			t.Errorf("closing left %v", left)
		}
	}
}

func TestWorkspaceWithFilesIsKept(t *testing.T) {
	dir := Dir(t.TempDir())
	for _, id := range []string{"empty/nested/deep", "full/empty", "seated"} {
		if err := dir.CreateWorkspace(id); err != nil {
			t.Fatal(err)
		}
	}
	write(t, dir.Workspace("full/src/.notes"), "")

	dir.PruneWorkspaces(func(id string) bool { return id == "seated" })

	for path, want := range map[string]bool{"empty": false, "full/src/.notes": true, "full/empty": true, "seated": true} {
		if _, err := os.Stat(dir.Workspace(path)); (err == nil) != want {
			t.Errorf("%s exists: %v, want %v", path, err == nil, want)
		}
	}
}
