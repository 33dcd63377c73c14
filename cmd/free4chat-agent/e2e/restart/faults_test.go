package restart_test

import (
	"bytes"
	"errors"
	"fmt"
	"net"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	bolt "go.etcd.io/bbolt"

	"free4chat-agent/cmd/free4chat-agent/e2e/rig"
	"free4chat-agent/room"
	"free4chat-agent/room/server/roomtest"
)

func wantFailure(t *testing.T, r rig.Result, parts ...string) {
	t.Helper()
	missing := slices.ContainsFunc(parts, func(part string) bool { return !strings.Contains(r.Stderr, part) })
	if missing || r.Code != 1 || strings.Count(r.Stderr, "\n") != 1 {
		t.Errorf("want one line with %q, got %+v", parts, r)
	}
}

func serve(m *rig.Machine, path string, flags ...string) rig.Result {
	return m.Run(append([]string{"room", "serve", "--listen", "127.0.0.1:0", "--data", path}, flags...)...)
}

func edit(path string, change func(*bolt.Tx) error) error {
	db, err := bolt.Open(path, 0o600, nil)
	if err != nil {
		return err
	}
	return errors.Join(db.Update(change), db.Close())
}

func TestAFileThatCannotBeUsedIsRefusedAndLeftAlone(t *testing.T) {
	t.Parallel()
	m := rig.New(t)
	served := m.Serve("--data", dataFile(m))
	keys := roomtest.Create(t, served.URL)
	ada := roomtest.Join(t, keys.OwnerURL, "Ada")
	ada.Say("first")
	ada.Say("second")
	wantFailure(t, serve(m, dataFile(m)), dataFile(m), "in use by another process")
	served.Interrupt()
	good, _ := os.ReadFile(dataFile(m))

	for name, c := range map[string]struct {
		spoil func(path string) error
		want  string
	}{
		"text":      {func(path string) error { return os.WriteFile(path, []byte("my notes\n"), 0o600) }, "is damaged"},
		"cut short": {func(path string) error { return os.Truncate(path, int64(2*os.Getpagesize()+100)) }, "is damaged"},
		"overwritten": {func(path string) error {
			head := 2 * os.Getpagesize()
			return os.WriteFile(path, slices.Concat(good[:head], bytes.Repeat([]byte{0xA5}, len(good)-head)), 0o600)
		}, "is damaged"},
		"newer": {func(path string) error {
			return edit(path, func(tx *bolt.Tx) error { return tx.Bucket([]byte("meta")).Put([]byte("version"), []byte("1000")) })
		}, "newer version"},
		"a record lost": {func(path string) error {
			return edit(path, func(tx *bolt.Tx) error {
				return tx.Bucket([]byte("rooms")).Bucket([]byte(keys.RoomID)).Delete([]byte("event//000000000001"))
			})
		}, keys.RoomID},
	} {
		t.Run(name, func(t *testing.T) {
			path := filepath.Join(t.TempDir(), "rooms.db")
			if err := errors.Join(os.WriteFile(path, good, 0o600), c.spoil(path)); err != nil {
				t.Fatal(err)
			}
			before, _ := os.ReadFile(path)
			wantFailure(t, serve(m, path), path, c.want, "--data")
			if after, _ := os.ReadFile(path); !bytes.Equal(before, after) {
				t.Error("the file has changed")
			}
		})
	}
	wantFailure(t, serve(m, dataFile(m), "--strict"), "--strict")
	wantFailure(t, serve(m, m.Home), "not a plain file")

	squatter, err := net.Listen("tcp", strings.TrimPrefix(served.URL, "http://"))
	if err != nil {
		t.Fatal(err)
	}
	wantFailure(t, serve(m, dataFile(m)), "links", "in use", "--listen")
	squatter.Close()

	m.Serve("--data", dataFile(m))
	if got := texts(ada); len(got) != 2 {
		t.Errorf("after all that, the Room has %q", got)
	}
}

func TestADirectoryThatCannotBeWrittenIsNamed(t *testing.T) {
	t.Parallel()
	m := rig.New(t)
	m.WriteFile("notes.txt", "mine")
	paths := []string{filepath.Join(m.Project, "notes.txt", "rooms.db")}
	if os.Geteuid() != 0 { // who may write anywhere
		locked := filepath.Join(m.Project, "locked")
		if err := os.Mkdir(locked, 0o500); err != nil {
			t.Fatal(err)
		}
		paths = append(paths, filepath.Join(locked, "rooms.db"))
	}
	for _, path := range paths {
		wantFailure(t, serve(m, path), path, "permissions")
	}
}

// limitFiles makes the machine's commands unable to write a file beyond a size,
// as if the disk were full there.
func limitFiles(t *testing.T, m *rig.Machine, blocks int) (lift func()) {
	t.Helper()
	binary, script := m.Binary, filepath.Join(m.Home, "limited")
	if err := os.WriteFile(script, fmt.Appendf(nil, "#!/bin/sh\nulimit -f %d\nexec '%s' \"$@\"\n", blocks, binary), 0o700); err != nil {
		t.Fatal(err)
	}
	m.Binary = script
	return func() { m.Binary = binary }
}

// Not parallel: a script cannot run while another test's fork holds it open.
func TestAFullDiskStopsTheServerAndLosesNothingAcknowledged(t *testing.T) {
	m := rig.New(t)
	lift := limitFiles(t, m, 8)
	wantFailure(t, serve(m, dataFile(m)), dataFile(m), "free space")
	if left, _ := os.ReadDir(filepath.Dir(dataFile(m))); len(left) > 0 {
		t.Errorf("a failed start left %v", left)
	}
	lift()

	lift = limitFiles(t, m, 2048)
	served := m.Serve("--data", dataFile(m))
	ada := roomtest.Join(t, roomtest.Create(t, served.URL).OwnerURL, "Ada")
	acknowledged := 0
	for ; acknowledged < 200; acknowledged++ {
		if _, err := ada.Try(roomtest.Frame{Type: room.FrameChat, Text: strings.Repeat("x", 30_000)}); err != nil {
			if !errors.Is(err, room.CodeServerClosing) {
				t.Errorf("the sender is told: %v", err)
			}
			break
		}
	}
	wantFailure(t, served.Wait(), dataFile(m), "cannot be written", "make space")
	lift()

	m.Serve("--data", dataFile(m))
	if got := len(texts(ada)); got != acknowledged || got == 0 {
		t.Errorf("%d messages were acknowledged, and %d are kept", acknowledged, got)
	}
}
