package workspace_test

import (
	"context"
	"crypto/sha256"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"unicode/utf16"

	"github.com/google/go-cmp/cmp"

	"free4chat-agent/harness/workspace"
	"free4chat-agent/harness/workspace/workspacetest"
)

type files = workspacetest.Files

const session = "session"

// fixture is a project with shorthands that fail the test on any error.
type fixture struct {
	*workspace.Project
	t         *testing.T
	configDir string
	run       []workspace.Checkpoint // every receipt so far
}

func setUp(t *testing.T, content files) *fixture {
	t.Helper()
	configDir := t.TempDir()
	f := &fixture{Project: workspacetest.Open(t, t.TempDir(), configDir), t: t, configDir: configDir}
	f.write(content)
	return f
}

func (f *fixture) ok(err error) {
	f.t.Helper()
	if err != nil {
		f.t.Fatal(err)
	}
}

func (f *fixture) path(rel string) string { return filepath.Join(f.Root(), rel) }

func (f *fixture) write(content files) { workspacetest.Write(f.t, f.Project, content) }

// drafted returns the change of a draft with one edit.
func (f *fixture) drafted(edit func(*workspace.Draft) (workspace.Effect, error)) (*workspace.Change, error) {
	d := f.Draft()
	_, err := edit(d)
	return d.Change(), err
}

func (f *fixture) PrepareEdit(ctx context.Context, name, old, replacement, revision string) (*workspace.Change, error) {
	return f.drafted(func(d *workspace.Draft) (workspace.Effect, error) {
		return d.Edit(ctx, name, old, replacement, revision, false)
	})
}

func (f *fixture) PrepareReplace(ctx context.Context, name, content, revision string) (*workspace.Change, error) {
	return f.drafted(func(d *workspace.Draft) (workspace.Effect, error) { return d.Replace(ctx, name, content, revision) })
}

func (f *fixture) PrepareCreate(ctx context.Context, name, content string) (*workspace.Change, error) {
	return f.drafted(func(d *workspace.Draft) (workspace.Effect, error) { return d.Create(ctx, name, content) })
}

func (f *fixture) PrepareDelete(name, revision string) (*workspace.Change, error) {
	return f.drafted(func(d *workspace.Draft) (workspace.Effect, error) { return d.Delete(name, revision) })
}

func (f *fixture) PrepareMove(from, to, revision string) (*workspace.Change, error) {
	return f.drafted(func(d *workspace.Draft) (workspace.Effect, error) { return d.Move(from, to, revision) })
}

// sh runs a shell line in the project as a person would.
func (f *fixture) sh(line string) string {
	f.t.Helper()
	cmd := exec.Command("sh", "-ec", line)
	cmd.Dir, cmd.Env = f.Root(), []string{
		"PATH=" + os.Getenv("PATH"), "GIT_CONFIG_NOSYSTEM=1",
		"GIT_AUTHOR_NAME=Test", "GIT_AUTHOR_EMAIL=test@example.invalid", "GIT_COMMITTER_NAME=Test", "GIT_COMMITTER_EMAIL=test@example.invalid",
	}
	out, err := cmd.CombinedOutput()
	if err != nil {
		f.t.Fatalf("%s: %v\n%s", line, err, out)
	}
	return string(out)
}

// command runs a shell line as the agent would, and returns its checkpoint.
func (f *fixture) command(line string) workspace.Checkpoint {
	f.t.Helper()
	w, err := f.Watch(f.t.Context())
	f.ok(err)
	f.sh(line)
	receipt, changed, err := w.Record(f.t.Context(), session)
	f.ok(err)
	if changed {
		f.run = append(f.run, receipt)
	}
	return receipt
}

func (f *fixture) review() workspace.Review { return f.Review(f.t.Context(), f.run) }

// is checks the whole tree against what everything returned earlier.
func (f *fixture) is(want files) {
	f.t.Helper()
	if d := cmp.Diff(want, everything(f.Root())); d != "" {
		f.t.Errorf("the files differ (-want +got):\n%s", d)
	}
}

func (f *fixture) apply(c *workspace.Change, err error) workspace.Checkpoint {
	f.t.Helper()
	f.ok(err)
	receipt, err := f.Apply(session, c)
	f.ok(err)
	f.run = append(f.run, receipt)
	return receipt
}

func (f *fixture) edit(rel, old, replacement string) workspace.Checkpoint {
	f.t.Helper()
	return f.apply(f.PrepareEdit(f.t.Context(), rel, old, replacement, ""))
}

func (f *fixture) create(rel, content string) workspace.Checkpoint {
	f.t.Helper()
	return f.apply(f.PrepareCreate(f.t.Context(), rel, content))
}

func (f *fixture) undo() {
	f.t.Helper()
	f.apply(f.PrepareUndo(session, ""))
}

func (f *fixture) holds(rel, want string) {
	f.t.Helper()
	if got, err := os.ReadFile(f.path(rel)); err != nil || string(got) != want {
		f.t.Errorf("%s = %q, %v; want %q", rel, got, err, want)
	}
}

func (f *fixture) mode(rel string) fs.FileMode {
	f.t.Helper()
	info, err := os.Lstat(f.path(rel))
	f.ok(err)
	return info.Mode()
}

// record is the path of a checkpoint's stored record.
func (f *fixture) record(id string) string {
	return filepath.Join(f.configDir, "recovery", f.Key(), id, "record.json")
}

// everything describes each file and directory under dir, apart from .git.
func everything(dir string) files {
	all := files{}
	_ = filepath.Walk(dir, func(name string, info fs.FileInfo, _ error) error {
		if info.Name() == ".git" && info.IsDir() {
			return filepath.SkipDir
		}
		data, _ := os.ReadFile(name)
		if target, err := os.Readlink(name); err == nil {
			data = []byte(target)
		}
		all[strings.TrimPrefix(name, dir)] = fmt.Sprintf("%v %q", info.Mode(), data)
		return nil
	})
	return all
}

func errOf[T any](_ T, err error) error { return err }

func wantRejection(t *testing.T, err error, code workspace.Code, mentions ...string) {
	t.Helper()
	if !workspace.Rejected(err, code) {
		t.Fatalf("got %#v, want a rejection with code %s", err, code)
	}
	for _, text := range mentions {
		if !strings.Contains(err.Error(), text) {
			t.Errorf("%q does not mention %q", err, text)
		}
	}
}

func inUTF16(text string, bigEndian bool) string {
	var data []byte
	for _, unit := range utf16.Encode([]rune(text)) {
		if bigEndian {
			unit = unit<<8 | unit>>8
		}
		data = append(data, byte(unit), byte(unit>>8))
	}
	return string(data)
}

// Revision returns the revision of a file, or "" if there is none.
func (f *fixture) Revision(rel string) string {
	data, err := os.ReadFile(f.path(rel))
	if err != nil {
		return ""
	}
	return fmt.Sprintf("%x", sha256.Sum256(data))
}
