// Package eval measures the coding graph on small tasks in throwaway projects.
//
// Nobody attends these runs: edits to a task's source files and its own check
// are approved, and all else is refused. The check runs the model's code on
// this machine.
package eval

import (
	"cmp"
	"context"
	"embed"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"os/exec"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/rogpeppe/go-internal/txtar"

	"free4chat-agent/internal/project/checks"
)

// Each archive of tasks/ is a request, then the project. The files under
// hidden/ are the acceptance check, and those under reference/ a solution; the
// model sees neither.
//
//go:embed tasks/*.txtar routing.txtar
var archives embed.FS

type files map[string]string

func (f files) writeTo(dir string) error {
	for name, text := range f {
		file := filepath.Join(dir, name)
		if err := os.MkdirAll(filepath.Dir(file), 0o700); err != nil {
			return err
		}
		if err := os.WriteFile(file, []byte(text), 0o600); err != nil {
			return err
		}
	}
	return nil
}

// language is what the tasks in one language share.
type language struct {
	name, extension string
	check           string   // the ID under which the visible tests are discovered
	programs        []string // that must be on PATH
	manifest        files
	accept          checks.Command
}

// languageOf returns the language of a hidden check.
func languageOf(file string) language {
	switch path.Ext(file) {
	case ".go":
		return language{"go", ".go", "go-tests", []string{"go"}, files{"go.mod": "module fixture\n\ngo 1.21\n"},
			// This one has to compile first, perhaps with an empty cache.
			checks.Command{Argv: []string{"go", "test", "-run", "^TestAcceptance$", "."}, TimeoutSeconds: 120}}
	case ".js":
		return language{"javascript", ".js", "npm-test", []string{"node", "npm"}, files{"package.json": `{"type": "module", "scripts": {"test": "node --test"}}` + "\n"},
			checks.Command{Argv: []string{"node", file}, TimeoutSeconds: 10}}
	default:
		return language{"python", ".py", "python-tests", []string{"python3"}, nil,
			checks.Command{Argv: []string{"python3", "-B", file}, TimeoutSeconds: 10}}
	}
}

// Task is a request, and what a good run makes of it.
type Task struct {
	ID       string `json:"id"`
	Language string `json:"language"`
	Request  string `json:"request"`

	project files
	// A coding task has these.
	lang              language
	hidden, reference files
	// A routing task has this.
	route *route
}

func load(name string) Task {
	data, err := archives.ReadFile(name)
	if err != nil {
		panic(err) // it is compiled in
	}
	archive := txtar.Parse(data)
	t := Task{
		ID: strings.TrimSuffix(path.Base(name), ".txtar"), Request: strings.TrimSpace(string(archive.Comment)),
		project: files{}, hidden: files{}, reference: files{},
	}
	for _, f := range archive.Files {
		switch dir, rest, _ := strings.Cut(f.Name, "/"); dir {
		case "hidden":
			t.hidden[rest], t.lang = string(f.Data), languageOf(rest)
		case "reference":
			t.reference[rest] = string(f.Data)
		default:
			t.project[f.Name] = string(f.Data)
		}
	}
	maps.Copy(t.project, t.lang.manifest)
	t.Language = t.lang.name
	return t
}

// CodingTasks returns the tasks that have a hidden acceptance check.
func CodingTasks() []Task {
	names, _ := fs.Glob(archives, "tasks/*.txtar") // the pattern is well formed
	var tasks []Task
	for _, name := range names {
		tasks = append(tasks, load(name))
	}
	return tasks
}

// Select returns the task with the given ID, if that is set, or else the first
// limit tasks; a limit of 0 is none.
func Select(tasks []Task, id string, limit int) ([]Task, error) {
	if id == "" {
		return tasks[:min(cmp.Or(limit, len(tasks)), len(tasks))], nil
	}
	if i := slices.IndexFunc(tasks, func(t Task) bool { return strings.EqualFold(t.ID, id) }); i >= 0 {
		return tasks[i : i+1], nil
	}
	return nil, fmt.Errorf("there is no such task as %q here; list them with: free4chat-agent code eval tasks", id)
}

// missing returns a program that the task needs and this machine lacks.
func (t Task) missing() string {
	for _, program := range t.lang.programs {
		if _, err := exec.LookPath(program); err != nil {
			return program
		}
	}
	return ""
}

// accepted runs the hidden check on the project in dir, which it adds to.
func (t Task) accepted(ctx context.Context, dir string) (bool, error) {
	if err := t.hidden.writeTo(dir); err != nil {
		return false, err
	}
	shell := checks.Shell{Root: dir, Environ: os.Environ()}
	command, err := shell.Prepare(t.lang.accept)
	if err != nil {
		return false, err
	}
	result := shell.Run(ctx, command, nil)
	return result.ExitCode == 0 && !result.TimedOut, ctx.Err()
}
