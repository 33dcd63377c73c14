package logfile

import (
	"io"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"free4chat-agent/internal/redact"
)

func open(t *testing.T) *File {
	t.Helper()
	f, err := Open(filepath.Join(t.TempDir(), "daemon.log"), io.Discard)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { f.Close() })
	return f
}

func TestAnEventIsOneSafeLine(t *testing.T) {
	f := open(t)
	log := f.Logger(redact.New("hunter2hunter2"))
	log.Warn().Str(InstanceKey, "a1").Int64("at", 1790000000000).Str("said", "hunter2hunter2\n\x1b[2J").Msg("stderr")

	lines, err := Tail(f.path, "", 10)
	want := regexp.MustCompile(`^\d{4}-\S+ \[a1\] stderr map\[at:1790000000000 said:\[REDACTED\]\\n\\x1b\[2J\]$`)
	if err != nil || len(lines) != 1 || !want.MatchString(lines[0]) {
		t.Errorf("log = %q, %v", lines, err)
	}
}

func TestLogStaysWithinTwoFiles(t *testing.T) {
	f := open(t)
	log := f.Logger(nil)
	for i := range 700 {
		log.Info().Int("n", i).Str("pad", strings.Repeat("x", 3500)).Msg("event")
	}
	files, _ := filepath.Glob(f.path + "*")
	for _, name := range files {
		if info, _ := os.Stat(name); info.Size() > maxFileBytes {
			t.Errorf("%s has %d bytes", name, info.Size())
		}
	}
	lines, _ := Tail(f.path, "", 300) // more than the newer file holds
	if len(files) != 2 || len(lines) != 300 || !strings.Contains(lines[0], "n:400 ") {
		t.Errorf("files %v, %d lines, the first %.60q", files, len(lines), lines[0])
	}
}

func TestTailFindsAQuietResident(t *testing.T) {
	f := open(t)
	log := f.Logger(nil)
	log.Info().Str(InstanceKey, "quiet").Msg("joined")
	for range 5 {
		log.Info().Str(InstanceKey, "busy").Str("text", " [quiet] ").Msg("turn")
	}
	if lines, _ := Tail(f.path, "quiet", 2); len(lines) != 1 || !strings.Contains(lines[0], "joined") {
		t.Errorf("Tail = %q", lines)
	}
}
