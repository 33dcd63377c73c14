package store

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	bolt "go.etcd.io/bbolt"

	"free4chat-agent/internal/boltfile"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func openAt(t *testing.T, path string) *Store {
	t.Helper()
	s, err := Open(path)
	must(t, err)
	t.Cleanup(func() { _ = s.Close() })
	return s
}

func TestWorkSurvivesUntilItsResidentIsForgotten(t *testing.T) {
	path := filepath.Join(t.TempDir(), FileName)
	s := openAt(t, path)
	must(t, s.Commit("a", Change{State: []byte(`1`), Unsent: map[uint64]json.RawMessage{256: []byte(`"late"`), 2: []byte(`"early"`), 1: []byte(`"sent"`)}}))
	must(t, s.Put("a", []byte(`{"name":"Wren"}`)))
	must(t, s.Commit("a", Change{State: []byte(`2`), Sent: []uint64{1}}))
	must(t, s.Commit("half-joined", Change{State: []byte(`3`)}))
	must(t, s.Record(Decision{InstanceID: "a", What: "Edit a.go"}))
	must(t, s.Close())

	s = openAt(t, path)
	work, err := s.Load("a")
	must(t, err)
	if diff := cmp.Diff(Work{State: []byte(`2`), Outbox: []json.RawMessage{[]byte(`"early"`), []byte(`"late"`)}}, work); diff != "" {
		t.Error(diff)
	}
	before, _ := s.Residents()
	must(t, s.Touch("a", "unknown"))
	after, _ := s.Residents()
	if len(after) != 1 || string(after[0].Launch) != `{"name":"Wren"}` || !after[0].AliveAt.After(before[0].AliveAt) {
		t.Errorf("residents = %+v, and before the touch %+v", after, before)
	}

	must(t, errors.Join(s.Forget("a"), s.Forget("unknown")))
	for _, id := range []string{"a", "half-joined"} {
		if work, err := s.Load(id); err != nil || work.State != nil || work.Outbox != nil {
			t.Errorf("%s: %+v, %v", id, work, err)
		}
	}
	if audit, _ := s.Audit(); len(audit) != 1 || audit[0].Time.IsZero() {
		t.Errorf("audit = %+v", audit)
	}
}

// fill records n entries, of which each second is an invoke, numbered from first.
func fill(tb testing.TB, s *Store, first, n int) {
	tb.Helper()
	s.db.NoSync = true
	for i := first; i < first+n; i++ {
		if err := s.Record(Decision{Time: time.Unix(int64(i), 0), What: fmt.Sprint(i), Outcome: []string{Allowed, Invoked}[i%2]}); err != nil {
			tb.Fatal(err)
		}
	}
}

func wantNumbers(t *testing.T, path string, last, first, n int) {
	t.Helper()
	audit, err := ReadAudit(path, last)
	if err != nil || len(audit) != n {
		t.Fatalf("%d entries, want %d: %v", len(audit), n, err)
	}
	for i, d := range audit {
		if d.What != fmt.Sprint(first+i) {
			t.Fatalf("entry %d is %+v", i, d)
		}
	}
}

func TestAuditRecordIsKeptWholeAndReadableWithoutADaemon(t *testing.T) {
	const archived, total = 2 * 2 * pageSize, 2*(livePages+2)*pageSize + 10
	path := filepath.Join(t.TempDir(), FileName)
	if audit, err := ReadAudit(path, 0); err != nil || len(audit) != 0 || !absent(path) {
		t.Fatalf("with no file: %v, %v", audit, err)
	}
	s := openAt(t, path)
	fill(t, s, 0, total)
	if _, err := ReadAudit(path, 0); !errors.Is(err, boltfile.ErrInUse) {
		t.Errorf("while it is open: %v", err)
	}
	must(t, s.Close())
	wantNumbers(t, path, 0, 0, total)
	wantNumbers(t, path, 25, total-25, 25)

	// A new state file carries on after the files, and overwrites none.
	must(t, os.Remove(path))
	s = openAt(t, path)
	fill(t, s, archived, 4)
	must(t, s.Close())
	wantNumbers(t, path, 0, 0, archived+4)

	oldest := filepath.Join(filepath.Dir(path), "audit", "decisions", "000001.jsonl")
	must(t, os.WriteFile(oldest, []byte("damaged"), 0o600))
	wantNumbers(t, path, 2, archived+2, 2)
	if _, err := ReadAudit(path, 0); err == nil || !strings.Contains(err.Error(), oldest) {
		t.Errorf("with a damaged file: %v", err)
	}
}

func BenchmarkAudit(b *testing.B) {
	s, err := Open(filepath.Join(b.TempDir(), FileName))
	if err != nil {
		b.Fatal(err)
	}
	defer s.Close()
	fill(b, s, 0, 100_000)
	for _, last := range []int{20, 0} {
		b.Run(fmt.Sprint("last=", last), func(b *testing.B) {
			for b.Loop() {
				if _, err := Gather(last, s.Page); err != nil {
					b.Fatal(err)
				}
			}
		})
	}
}

func TestUnusableFileIsRefusedAndLeftAlone(t *testing.T) {
	path := filepath.Join(t.TempDir(), FileName)
	s := openAt(t, path)
	for n := range 50 {
		must(t, s.Record(Decision{What: strings.Repeat(fmt.Sprint(n), 200)}))
	}
	good, _ := os.ReadFile(path)
	must(t, s.db.Update(func(tx *bolt.Tx) error { return tx.Bucket(boltfile.Meta).Put([]byte("version"), []byte("2")) }))
	newer, _ := os.ReadFile(path)
	head := 2 * os.Getpagesize()

	for name, c := range map[string]struct {
		content []byte
		want    error
	}{
		"newer":       {newer, boltfile.ErrNewer},
		"text":        {[]byte("not a database\n"), boltfile.ErrCorrupt},
		"zeros":       {make([]byte, len(good)), boltfile.ErrCorrupt},
		"cut short":   {good[:2*head], boltfile.ErrCorrupt},
		"overwritten": {append(good[:head:head], bytes.Repeat([]byte{0xA5}, len(good)-head)...), boltfile.ErrCorrupt},
		"bad record":  {bytes.ReplaceAll(good, []byte(`"what"`), []byte("\x00what\x00")), boltfile.ErrCorrupt},
	} {
		t.Run(name, func(t *testing.T) {
			path := filepath.Join(t.TempDir(), FileName)
			must(t, os.WriteFile(path, c.content, 0o600))
			for range 2 { // the first attempt must not keep the file locked
				if _, err := Open(path); !errors.Is(err, c.want) || !strings.Contains(err.Error(), path) {
					t.Errorf("Open: %v, want %v", err, c.want)
				}
			}
			if after, _ := os.ReadFile(path); !bytes.Equal(after, c.content) {
				t.Error("the file was changed")
			}
		})
	}
	if _, err := Open(filepath.Join(path, "below", FileName)); err == nil || errors.Is(err, boltfile.ErrCorrupt) {
		t.Errorf("in a place that cannot be written: %v", err)
	}
}
