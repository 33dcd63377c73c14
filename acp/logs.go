package acp

import (
	"bytes"
	"encoding/json"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"time"

	"free4chat-agent/internal/plain"
	"free4chat-agent/internal/redact"
)

const (
	maxLogBytes   = 1 << 20
	maxTraceBytes = 64 << 20
	maxLogLine    = 4 << 10
	tailLines     = 4
)

// cappedFile is a private file that is moved to NAME.old when it has reached
// its limit. It is opened for each write, so several Harnesses can share it.
type cappedFile struct {
	path  string // empty to keep nothing
	limit int64
}

func (c cappedFile) append(data []byte) error {
	if c.path == "" {
		return nil
	}
	if info, err := os.Stat(c.path); err != nil {
		_ = os.MkdirAll(filepath.Dir(c.path), 0o700) // opening says what is wrong
	} else if info.Mode().IsRegular() && info.Size() >= c.limit {
		_ = os.Rename(c.path, c.path+".old") // another writer may have been first
	}
	f, err := os.OpenFile(c.path, os.O_WRONLY|os.O_APPEND|os.O_CREATE, 0o600)
	if err != nil {
		return err
	}
	defer f.Close()
	_, err = f.Write(data)
	return err
}

// stderrLog redacts what a child prints, appends it to a file and remembers
// the end. A log that cannot be written never fails the Harness.
type stderrLog struct {
	secrets *redact.Secrets
	file    cappedFile

	mu      sync.Mutex
	partial []byte   // the unfinished line, cut at twice maxLogLine
	last    []string // at most tailLines
	cause   string   // the latest line that names an error
}

func (s *stderrLog) Write(p []byte) (int, error) {
	var out []byte
	s.mu.Lock()
	for piece := range bytes.Lines(p) {
		// The excess is kept so that a secret across the cut is still seen.
		s.partial = append(s.partial, piece[:min(len(piece), 2*maxLogLine-len(s.partial))]...)
		if bytes.HasSuffix(piece, []byte("\n")) {
			out = append(out, s.take(string(s.partial))...)
			s.partial = s.partial[:0]
		}
	}
	s.mu.Unlock()
	if len(out) > 0 {
		_ = s.file.append(out)
	}
	return len(p), nil
}

// note logs a line of ours among the child's.
func (s *stderrLog) note(line string) {
	s.mu.Lock()
	line = s.take(line)
	s.mu.Unlock()
	_ = s.file.append([]byte(line))
}

func (s *stderrLog) take(line string) string {
	line = strings.TrimSpace(line)
	if line == "" {
		return ""
	}
	line = plain.Cut(plain.Line(redact.Labelled(s.secrets.String(line))), maxLogLine)
	s.last = append(s.last[max(0, len(s.last)+1-tailLines):], line)
	if strings.Contains(line, "Error: ") || strings.HasPrefix(line, "panic: ") {
		s.cause = line
	}
	return time.Now().Format(time.RFC3339) + " " + line + "\n"
}

// tail returns the last lines as one. A stack trace pushes its own cause out
// of them, so that comes first.
func (s *stderrLog) tail() string {
	_, _ = s.Write([]byte("\n"))
	s.mu.Lock()
	defer s.mu.Unlock()
	var lines []string
	if s.cause != "" && !slices.Contains(s.last, s.cause) {
		lines = append(lines, plain.Cut(s.cause, maxQuoted))
	}
	for _, line := range s.last {
		lines = append(lines, plain.Cut(line, maxQuoted/2))
	}
	return strings.Join(lines, " | ")
}

// trace records every line that crosses a Harness's stdio, as JSON lines.
type trace struct {
	secrets *redact.Secrets
	file    cappedFile
	pid     int
}

func (t trace) record(from string, line []byte) {
	if t.file.path == "" {
		return
	}
	entry := struct {
		Time    time.Time `json:"time"`
		Pid     int       `json:"pid"`
		From    string    `json:"from"`
		Message any       `json:"message"`
	}{Time: time.Now(), Pid: t.pid, From: from}
	text := t.secrets.String(string(bytes.TrimSpace(line)))
	if entry.Message = text; json.Valid([]byte(text)) {
		entry.Message = json.RawMessage(text)
	}
	var out bytes.Buffer
	encoder := json.NewEncoder(&out)
	encoder.SetEscapeHTML(false)
	if encoder.Encode(entry) == nil {
		_ = t.file.append(out.Bytes()) // Start has shown that it can be written
	}
}
