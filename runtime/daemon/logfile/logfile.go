// Package logfile writes and reads the daemon's log: plain lines in two files
// of bounded size.
//
// A line is "<RFC 3339 local time> [<instance id>] <event> map[key:value ...]".
package logfile

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"strings"
	"sync"
	"time"

	"github.com/rs/zerolog"

	"free4chat-agent/internal/plain"
	"free4chat-agent/internal/redact"
)

// InstanceKey is the log field that names the resident an event is about.
const InstanceKey = "instance"

const (
	maxFileBytes = 1 << 20
	maxLine      = 4000 // characters
	oldSuffix    = ".old"
)

// File is an open log. It is safe for concurrent use.
type File struct {
	path string
	echo io.Writer

	mu   sync.Mutex // guards the fields below, and keeps lines whole
	file *os.File
	size int64
}

// Open appends to the log at path. Each line also goes to echo.
func Open(path string, echo io.Writer) (*File, error) {
	f := &File{path: path, echo: echo}
	if err := f.open(); err != nil {
		return nil, fmt.Errorf("open the log: %w", err)
	}
	return f, nil
}

func (f *File) open() error {
	file, err := os.OpenFile(f.path, os.O_CREATE|os.O_APPEND|os.O_WRONLY, 0o600)
	if err != nil {
		return err
	}
	if f.file != nil {
		_ = f.file.Close()
	}
	f.file = file
	f.size, err = file.Seek(0, io.SeekEnd)
	return err
}

// Close closes the log.
func (f *File) Close() error {
	f.mu.Lock()
	defer f.mu.Unlock()
	return f.file.Close()
}

// Logger returns a logger whose lines never show one of secrets, which may be nil.
func (f *File) Logger(secrets *redact.Secrets) zerolog.Logger {
	return zerolog.New(formatter{f, secrets})
}

// formatter turns each of zerolog's JSON events into a line.
type formatter struct {
	file    *File
	secrets *redact.Secrets
}

func (w formatter) Write(event []byte) (int, error) {
	var fields map[string]any
	decoder := json.NewDecoder(bytes.NewReader(event))
	decoder.UseNumber()
	if err := decoder.Decode(&fields); err != nil {
		return 0, err
	}
	take := func(key string) string {
		text, _ := fields[key].(string)
		delete(fields, key)
		return text
	}
	take(zerolog.LevelFieldName)
	instance, message := cmp.Or(take(InstanceKey), "daemon"), take(zerolog.MessageFieldName)
	line := fmt.Sprintf("%s [%s] %s %v", time.Now().Format(time.RFC3339), instance, message, fields)
	line = plain.Cut(plain.Line(redact.Labelled(w.secrets.String(line))), maxLine)
	return len(event), w.file.append(line + "\n")
}

func (f *File) append(line string) error {
	f.mu.Lock()
	defer f.mu.Unlock()
	_, _ = io.WriteString(f.echo, line)
	if f.size+int64(len(line)) > maxFileBytes {
		// Someone may have deleted the log to make room.
		if err := os.Rename(f.path, f.path+oldSuffix); err != nil && !errors.Is(err, fs.ErrNotExist) {
			return err
		}
		if err := f.open(); err != nil {
			return err
		}
	}
	n, err := f.file.WriteString(line)
	f.size += int64(n)
	return err
}

// Tail returns the last n lines of the log at path, oldest first. With an
// instance id, they are the last n about that resident.
func Tail(path, instanceID string, n int) ([]string, error) {
	lines := []string{}
	for _, name := range []string{path + oldSuffix, path} {
		data, err := os.ReadFile(name)
		if err != nil && !errors.Is(err, fs.ErrNotExist) {
			return nil, fmt.Errorf("read the log: %w", err)
		}
		for line := range strings.Lines(string(data)) {
			_, event, _ := strings.Cut(line, " ")
			if instanceID == "" || strings.HasPrefix(event, "["+instanceID+"]") {
				lines = append(lines, strings.TrimRight(line, "\r\n"))
			}
		}
	}
	return lines[max(0, len(lines)-n):], nil
}
