// Package demo supplies what "up --demo" needs in place of a project and a
// model: a small Go project with a failing test, and a script that fixes it.
// The graph, the copy, the review and "go test" are the real ones.
package demo

import (
	"context"
	"embed"
	"errors"
	"fmt"
	"io/fs"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"time"

	"free4chat-agent/harness/model/scripted"
	"free4chat-agent/internal/project/git"
)

// The files end in .txt, because a go.mod would make their folder a module of
// its own, which cannot be embedded.
//
//go:embed project
var project embed.FS

// Demo is a temporary project and a running scripted model.
type Demo struct {
	Project string
	Copies  string   // a folder for its copies
	Model   string   // as --model takes it
	Env     []string // NAME=value, for the Harness
	Notice  string   // says that the model is scripted
	Task    string   // the one Task that the script knows

	dir    string
	server *http.Server
}

// Start copies the project to a temporary folder and serves the model on
// loopback. The caller must call Close.
func Start() (*Demo, error) {
	dir, err := os.MkdirTemp("", "free4chat-demo-")
	if err != nil {
		return nil, fmt.Errorf("make the demo's folder: %w", err)
	}
	d := &Demo{
		Project: filepath.Join(dir, "splitbill"),
		Copies:  filepath.Join(dir, "copies"),
		Model:   "openai-compatible/" + scripted.Name,
		Notice:  "This is a demo with a scripted model, which knows one Task. The edit, the test run and the review are real.",
		Task:    task,
		dir:     dir,
		server:  &http.Server{Handler: scripted.Handler(reply), ReadHeaderTimeout: time.Minute},
	}
	if err := d.start(); err != nil {
		return nil, errors.Join(fmt.Errorf("start the demo: %w", err), d.Close())
	}
	return d, nil
}

func (d *Demo) start() error {
	if err := copyProject(d.Project); err != nil {
		return err
	}
	if err := commitProject(d.Project); err != nil {
		return err
	}
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return err
	}
	go func() { _ = d.server.Serve(listener) }() // until Close
	d.Env = []string{
		"OPENAI_COMPATIBLE_BASE_URL=http://" + listener.Addr().String() + "/v1",
		// The operator's own settings could name another server or no model.
		"PROTOAGENT_CONFIG_DIR=" + filepath.Join(d.dir, "config"),
		"PROTOAGENT_SCAFFOLD=0",
	}
	return nil
}

func copyProject(dir string) error {
	files, err := fs.Glob(project, "project/*.txt")
	if err != nil {
		return err
	}
	if err := os.Mkdir(dir, 0o755); err != nil {
		return err
	}
	for _, file := range files {
		data, err := project.ReadFile(file)
		if err != nil {
			return err
		}
		name := strings.TrimSuffix(filepath.Base(file), ".txt")
		if err := os.WriteFile(filepath.Join(dir, name), data, 0o644); err != nil {
			return err
		}
	}
	return nil
}

// commitProject makes it a repository, with an author of its own.
func commitProject(dir string) error {
	ctx := context.Background()
	repo, err := git.Init(ctx, dir)
	for _, args := range [][]string{
		{"config", "user.name", "Demo"}, {"config", "user.email", "demo@example.invalid"},
		{"add", "--all", "--force"}, {"commit", "--no-gpg-sign", "--message=Split a bill"},
	} {
		if err == nil {
			_, err = repo.Output(ctx, args...)
		}
	}
	return err
}

// Close stops the model and deletes the project. It is safe to call twice.
func (d *Demo) Close() error {
	return errors.Join(d.server.Close(), os.RemoveAll(d.dir))
}
