// Package history keeps conversations: on disk between runs, and inside a
// model's context window during one. Fitting and compaction are functions of
// plain messages, so any Harness can use them with its own store.
package history

import (
	"bufio"
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/google/uuid"

	"free4chat-agent/harness/config"
	"free4chat-agent/harness/model"
	"free4chat-agent/internal/plain"
	"free4chat-agent/internal/safefile"
)

const (
	version  = 1
	suffix   = ".jsonl"
	maxTitle = 80
)

// ErrNotFound is returned for a conversation that was never saved.
var ErrNotFound = errors.New("no such session")

// Info describes a saved conversation.
type Info struct {
	ID      string    `json:"id"` // the ACP session: up to 128 letters, digits, _ or -
	Project string    `json:"project"`
	Title   string    `json:"title,omitempty"`
	Client  string    `json:"client,omitempty"` // who started it, so that a terminal finds its own
	Updated time.Time `json:"updated"`
}

// Conversation is all that a session keeps between runs.
type Conversation struct {
	Info `json:"-"`

	Messages []model.Message `json:"messages"`        // what the model remembers; compaction shortens it
	Turns    []Turn          `json:"turns"`           // what people saw, for replay; never compacted
	State    json.RawMessage `json:"state,omitempty"` // the Harness's own, such as the changes to undo
}

// Turn is a request and its answer.
type Turn struct {
	Request string `json:"request"`
	Answer  string `json:"answer"`
}

// Redacted returns a copy of messages in which hide has been at all the text.
// If it hid anything, the reasoning that was bound to that text is left out.
func Redacted(messages []model.Message, hide func(string) string) []model.Message {
	messages, hidden := slices.Clone(messages), false
	clean := func(text string) string {
		safe := hide(text)
		hidden = hidden || safe != text
		return safe
	}
	for i, m := range messages {
		messages[i].Text, messages[i].Calls = clean(m.Text), slices.Clone(m.Calls)
		for j, call := range m.Calls {
			if messages[i].Calls[j].Args = json.RawMessage(clean(string(call.Args))); !json.Valid(messages[i].Calls[j].Args) {
				messages[i].Calls[j].Args = json.RawMessage("{}")
			}
		}
		if m.Thoughts != nil {
			clean(string(m.Thoughts.Data))
		}
	}
	for i := range messages {
		if hidden {
			messages[i].Thoughts = nil
		}
	}
	return messages
}

// header is the first line of a file, so a listing reads nothing else. The
// second line is the rest of the Conversation.
type header struct {
	Version int `json:"version"`
	Info
}

// Store holds one file per conversation. Processes may share it.
type Store struct{ dir string }

// NewStore returns the store inside a config directory. It creates nothing
// until the first save.
func NewStore(configDir string) *Store { return &Store{filepath.Join(configDir, "sessions")} }

func (s *Store) path(id string) (string, error) {
	const allowed = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_-"
	if id == "" || len(id) > 128 || strings.Trim(id, allowed) != "" {
		return "", fmt.Errorf("%w: %q is not a session id", ErrNotFound, plain.Cut(id, 40))
	}
	return filepath.Join(s.dir, id+suffix), nil
}

// Save writes c atomically and sets its Updated. A title already on disk wins,
// so a rename made elsewhere survives; with none, the first request gives it.
// If another process has saved the conversation since c was loaded, c gets a new
// ID, so that neither is lost.
func (s *Store) Save(c *Conversation) error {
	return s.locked(c.ID, func(path string) error {
		if saved, err := read(path, false); err == nil && saved.Title != "" {
			c.Title = saved.Title
		} else if c.Title == "" && len(c.Turns) > 0 {
			c.Title = Title(c.Turns[0].Request)
		}
		if s.Outdated(c) {
			c.ID = uuid.NewString()
			path = filepath.Join(s.dir, c.ID+suffix)
		}
		last := c.Updated
		c.Project, c.Updated = config.Canonical(c.Project), time.Now().UTC()
		err := write(path, c)
		if err != nil {
			c.Updated = last
		}
		return err
	})
}

// Outdated reports whether another process has saved c since it was loaded.
func (s *Store) Outdated(c *Conversation) bool {
	saved, err := read(filepath.Join(s.dir, c.ID+suffix), false)
	return err == nil && !saved.Updated.Equal(c.Updated)
}

// Load reads a conversation.
func (s *Store) Load(id string) (*Conversation, error) {
	path, err := s.path(id)
	if err != nil {
		return nil, err
	}
	return read(path, true)
}

// File returns where a conversation is saved, and its bytes.
func (s *Store) File(id string) (path string, data []byte, err error) {
	if path, err = s.path(id); err == nil {
		data, err = os.ReadFile(path)
	}
	return path, data, err
}

// Rename changes the title of a conversation.
func (s *Store) Rename(id, name string) error {
	if name = Title(name); name == "" {
		return errors.New("a session's name cannot be empty")
	}
	return s.locked(id, func(path string) error {
		c, err := read(path, true)
		if err != nil {
			return err
		}
		c.Title = name
		return write(path, c)
	})
}

// List describes the conversations of a project, or of all if it is empty,
// newest first. It leaves out files that cannot be read; Load says why.
func (s *Store) List(project string) ([]Info, error) {
	entries, err := os.ReadDir(s.dir)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, fmt.Errorf("list sessions: %w", err)
	}
	if project != "" {
		project = config.Canonical(project)
	}
	var list []Info
	for _, entry := range entries {
		if !strings.HasSuffix(entry.Name(), suffix) {
			continue
		}
		if c, err := read(filepath.Join(s.dir, entry.Name()), false); err == nil && (project == "" || c.Project == project) {
			list = append(list, c.Info)
		}
	}
	slices.SortFunc(list, func(a, b Info) int { return b.Updated.Compare(a.Updated) })
	return list, nil
}

func (s *Store) locked(id string, change func(path string) error) error {
	path, err := s.path(id)
	if err != nil {
		return err
	}
	unlock, err := safefile.Lock(s.dir)
	if err != nil {
		return err
	}
	defer unlock()
	return change(path)
}

// Title makes a title of a request or a name.
func Title(text string) string {
	return plain.Cut(plain.Line(strings.Join(strings.Fields(text), " ")), maxTitle)
}

func read(path string, whole bool) (*Conversation, error) {
	f, err := os.Open(path)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, fmt.Errorf("%w: %s", ErrNotFound, strings.TrimSuffix(filepath.Base(path), suffix))
	}
	if err != nil {
		return nil, fmt.Errorf("load session: %w", err)
	}
	defer f.Close()

	dec := json.NewDecoder(bufio.NewReader(f))
	var h header
	err = dec.Decode(&h)
	if h.Version > version {
		return nil, fmt.Errorf("%s has format %d, and this version reads up to %d; upgrade free4chat-agent", path, h.Version, version)
	}
	c := &Conversation{Info: h.Info}
	if err == nil && whole {
		err = dec.Decode(c)
	}
	if err != nil {
		return nil, fmt.Errorf("%s is damaged (%w); start a new session", path, err)
	}
	return c, nil
}

func write(path string, c *Conversation) error {
	var b bytes.Buffer
	enc := json.NewEncoder(&b)
	enc.SetEscapeHTML(false) // or a call's arguments would come back as other bytes
	if err := errors.Join(enc.Encode(header{version, c.Info}), enc.Encode(c)); err != nil {
		return fmt.Errorf("save session: %w", err)
	}
	return safefile.Write(path, b.Bytes())
}
