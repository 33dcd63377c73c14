package loom

import (
	"bytes"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"

	"go.uber.org/goleak"

	"free4chat-agent/harness/workspace/workspacetest"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

func wantStats(t *testing.T, x *Index, want Stats) {
	t.Helper()
	if got, err := x.Refresh(t.Context()); err != nil || got != want {
		t.Errorf("Refresh = %+v, %v; want %+v", got, err, want)
	}
}

func TestRefreshReadsOnlyWhatChanged(t *testing.T) {
	p, configDir := workspacetest.New(t, files{"a": "private words", "b": "2", "c": "3"}), t.TempDir()
	x := open(t, p, configDir)
	wantStats(t, x, Stats{Files: 3, Updated: 3})
	wantStats(t, x, Stats{Files: 3})

	workspacetest.Write(t, p, files{"b": "changed", "d": "new"})
	if err := os.Remove(filepath.Join(p.Root(), "c")); err != nil {
		t.Fatal(err)
	}
	wantStats(t, open(t, p, configDir), Stats{Files: 3, Updated: 2, Removed: 1})

	stored, _ := os.ReadFile(x.file)
	if info, err := os.Stat(x.file); err != nil || info.Mode() != 0o600 || bytes.Contains(stored, []byte("private")) {
		t.Errorf("the stored index is not private: %v", err)
	}
}

func TestIndexFollowsGitsListAndThePrivateRule(t *testing.T) {
	p := workspacetest.New(t, files{".github/ci.yml": "invoice", "src/build/x.py": "invoice", "server.key.bak": "invoice", ".gitignore": "local.json"})
	workspacetest.Commit(t, p)
	workspacetest.Write(t, p, files{"new.go": "invoice", "local.json": "invoice", "node_modules/m.js": "invoice"})
	want := []string{"10 new.go (changed in git; content: invoice)", "2 .github/ci.yml (content: invoice)", "2 src/build/x.py (content: invoice)"}
	if got := ranking(packOf(t, p, "invoice").Items); !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
}

func TestDamagedIndexIsRebuilt(t *testing.T) {
	p, configDir := workspacetest.New(t, files{"a": "1"}), t.TempDir()
	x := open(t, p, configDir)
	wantStats(t, x, Stats{Files: 1, Updated: 1})
	good, _ := os.ReadFile(x.file)
	for _, bad := range [][]byte{nil, good[:14], good[:len(good)-1], append(bytes.Clone(good), 0)} {
		if err := os.WriteFile(x.file, bad, 0o600); err != nil {
			t.Fatal(err)
		}
		wantStats(t, open(t, p, configDir), Stats{Files: 1, Updated: 1})
	}
}

func TestNewerIndexIsLeftAlone(t *testing.T) {
	p, config := workspacetest.New(t, files{"a": "1"}), workspacetest.New(t, nil)
	workspacetest.Write(t, config, files{"indexes/" + p.Key(): "loom index 2\n"})
	x := open(t, p, config.Root())
	_, err := x.Refresh(t.Context())
	if stored, _ := os.ReadFile(x.file); err == nil || !strings.Contains(err.Error(), "newer") || string(stored) != "loom index 2\n" {
		t.Errorf("got %v, and the file holds %q", err, stored)
	}
}

func TestIndexThatCannotBeSavedStillServes(t *testing.T) {
	p := workspacetest.New(t, files{"a": "invoice"})
	x := open(t, p, filepath.Join(p.Root(), "a"))
	if _, err := x.Refresh(t.Context()); err == nil || !strings.Contains(err.Error(), "save the index") {
		t.Errorf("Refresh: %v", err)
	}
	if pack := x.Pack(t.Context(), "invoice"); len(pack.Items) != 1 {
		t.Errorf("pack = %+v", pack)
	}
}

func TestCloseEndsConcurrentRequests(t *testing.T) {
	x := New(workspacetest.New(t, files{"a": "invoice"}), t.TempDir())
	var requests sync.WaitGroup
	for range 20 {
		requests.Go(func() { x.Pack(t.Context(), "invoice") })
	}
	x.Close()
	requests.Wait()
	if _, err := x.Refresh(t.Context()); err == nil {
		t.Error("a closed index refreshed")
	}
}

func BenchmarkIndex(b *testing.B) {
	p, configDir := workspacetest.GoSource(b), b.TempDir()
	refresh := func(b *testing.B, x *Index) {
		if stats, err := x.Refresh(b.Context()); err != nil || stats.Files < 1000 {
			b.Fatalf("%+v, %v", stats, err)
		}
	}
	warm := open(b, p, configDir)
	refresh(b, warm)
	const request = "why does the http server close idle keepalive connections before the read timeout"

	b.Run("first", func(b *testing.B) {
		for b.Loop() {
			refresh(b, New(p, b.TempDir()))
		}
	})
	b.Run("first-pack", func(b *testing.B) {
		for b.Loop() {
			x := New(p, b.TempDir())
			x.Pack(b.Context(), request)
			b.StopTimer()
			x.Close()
			b.StartTimer()
		}
	})
	b.Run("refresh", func(b *testing.B) { workspacetest.Against(b, p, func() { refresh(b, warm) }, "status") })
	b.Run("refresh-from-disk", func(b *testing.B) {
		workspacetest.Against(b, p, func() { refresh(b, New(p, configDir)) }, "status")
	})
	b.Run("pack", func(b *testing.B) {
		for b.Loop() {
			warm.Pack(b.Context(), request)
		}
	})
}
