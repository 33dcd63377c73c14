// Package git is the only code that runs git.
//
// Git runs without anyone's approval, so nothing in a repository's
// configuration may start a program: no hook, filter, diff or merge driver,
// file system monitor or fetch. Git itself never comes from the project. Only
// [Branches.Push], which the operator asks for, starts ssh or a credential helper.
//
// A folder outside any repository works too. Git then runs on it with an empty
// git directory of ours, and still honours its .gitignore files.
package git

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"time"

	"free4chat-agent/internal/plain"
	"free4chat-agent/internal/proc"
	"free4chat-agent/internal/project/disk"
	"free4chat-agent/internal/project/trusted"
)

const timeLimit = 2 * time.Minute // for one run of git

// ErrNotInstalled means that there is no git on PATH, outside the project.
var ErrNotInstalled = errors.New("git is not installed, and it is needed to list a project's files; install it")

// Repo is a folder as git sees it at one moment. It holds nothing open, and is
// safe for concurrent use.
type Repo struct {
	Dir string // the folder, absolute and without symbolic links; git runs there
	Top string // the top of its working tree; "" if it is outside git

	program string
	env     []string
	exclude []string // options that leave more out of a listing
	refusal error    // why git would not use the repository that is there
}

// Open finds the repository of the folder dir. A folder counts as outside git
// if the repository around it ignores it, or is one that git will not use.
func Open(ctx context.Context, dir string) (*Repo, error) {
	dir, err := filepath.Abs(dir)
	if err == nil {
		dir, err = filepath.EvalSymlinks(dir)
	}
	if err != nil {
		return nil, fmt.Errorf("open the project: %w", err)
	}
	r := Repo{
		program: trusted.Program(dir, "git"),
		env: append(trusted.Env(dir, "XDG_CONFIG_HOME", "GIT_CONFIG_GLOBAL", "GIT_CONFIG_NOSYSTEM",
			"GIT_AUTHOR_NAME", "GIT_AUTHOR_EMAIL", "GIT_COMMITTER_NAME", "GIT_COMMITTER_EMAIL", "EMAIL", "TZ"),
			"GIT_NO_LAZY_FETCH=1", "GIT_ALLOW_PROTOCOL=none"),
	}
	if r.program == "" {
		return nil, ErrNotInstalled
	}
	return r.at(ctx, dir)
}

// Init makes a folder a repository, on the branch main.
func Init(ctx context.Context, dir string) (*Repo, error) {
	if program := trusted.Program(dir, "git"); program != "" {
		create := Command{Args: []string{"init", "--initial-branch=main"}, Env: trusted.Env(dir)}
		if err := create.run(ctx, program, dir); err != nil {
			return nil, err
		}
	}
	return Open(ctx, dir)
}

// at returns the Repo of another folder, for the same git program.
func (r Repo) at(ctx context.Context, dir string) (*Repo, error) {
	r.Dir, r.Top, r.refusal = dir, dir, nil
	for !hasGitDir(r.Top) {
		if r.Top == "/" {
			r.Top = ""
			return &r, nil
		}
		r.Top = filepath.Dir(r.Top)
	}
	var ignored bool
	var err error
	if r.Top == dir {
		_, err = r.query(ctx, "rev-parse") // it need not read the index
	} else {
		ignored, err = r.ignored(ctx, ".")
	}
	if failed, ok := errors.AsType[*Error](err); ok {
		r.Top, r.refusal = "", failed
		return &r, nil
	}
	if ignored {
		r.Top = ""
	}
	return &r, err
}

func hasGitDir(dir string) bool {
	_, err := os.Lstat(filepath.Join(dir, ".git"))
	return err == nil
}

// Prefix is the folder's path from the top of its working tree. It is empty or
// ends in a slash.
func (r *Repo) Prefix() string {
	if r.Top == "" || r.Top == r.Dir {
		return ""
	}
	rel, _ := filepath.Rel(r.Top, r.Dir) // Dir lies below Top
	return rel + "/"
}

// Command is one run of git.
type Command struct {
	Args   []string  // they may start with options for git itself, such as -c
	Env    []string  // added to the environment, such as GIT_INDEX_FILE=...
	Stdin  io.Reader // nil is empty
	Stdout io.Writer // nil discards

	stderr *proc.Output // for a caller that wants more of it than an Error holds
}

// Error is a run of git that ended with a status other than 0.
type Error struct {
	Status int
	Reason string // the first line of what git printed
}

func (e *Error) Error() string { return "git failed: " + e.Reason }

// saidNo reports whether git exited with 1, which is how it answers a question.
func saidNo(err error) bool {
	failed, ok := errors.AsType[*Error](err)
	return ok && failed.Status == 1
}

// Run runs git in the folder. Outside git, what it writes to the git directory
// is lost, so name GIT_INDEX_FILE and GIT_OBJECT_DIRECTORY to keep it.
//
// A submodule has a configuration of its own, so keep git out of submodules:
// pass --ignore-submodules, or name the files.
func (r *Repo) Run(ctx context.Context, c Command) error {
	keys, err := r.query(ctx, "config", "--list", "--name-only", "-z")
	if err != nil {
		return err
	}
	var off []string
	for key := range records(keys) {
		if !startsProgram(key) {
			continue
		}
		if strings.Contains(key, "=") {
			return errors.New("git was not run: the repository has a filter or driver that cannot be turned off; take the = out of its name")
		}
		off = append(off, "-c", key+"=")
	}
	c.Args = append(off, c.Args...)
	return r.run(ctx, c)
}

// Output is Run for a command that needs only arguments. It returns what git printed.
func (r *Repo) Output(ctx context.Context, args ...string) (string, error) {
	var out strings.Builder
	err := r.Run(ctx, Command{Args: args, Stdout: &out})
	return out.String(), err
}

// startsProgram reports whether a configuration key, with a name that the
// repository chose, can make git start a program.
func startsProgram(key string) bool {
	section, _, _ := strings.Cut(key, ".")
	return section == "filter" || section == "hook" ||
		(section == "diff" || section == "merge") && slices.Contains([]string{".external", ".command", ".textconv", ".driver"}, filepath.Ext(key))
}

// query is Output for a command that reads no file's content and writes
// nothing, and so has no filter to turn off.
func (r *Repo) query(ctx context.Context, args ...string) (string, error) {
	var out strings.Builder
	err := r.run(ctx, Command{Args: args, Stdout: &out})
	return out.String(), err
}

func (r *Repo) run(ctx context.Context, c Command) error {
	top := cmp.Or(r.Top, r.Dir)
	env := []string{"GIT_WORK_TREE=" + top, "GIT_CEILING_DIRECTORIES=" + filepath.Dir(top)}
	if r.Top == "" {
		scratch, err := emptyGitDir()
		defer os.RemoveAll(scratch)
		if err != nil {
			return fmt.Errorf("make a temporary folder for git: %w", err)
		}
		env = append(env, "GIT_DIR="+scratch)
	}
	c.Env = slices.Concat(r.env, env, c.Env)
	return c.run(ctx, r.program, r.Dir)
}

// run starts git in dir, with c.Env as its whole environment.
func (c Command) run(ctx context.Context, program, dir string) error {
	ctx, cancel := context.WithTimeoutCause(ctx, timeLimit, fmt.Errorf("it took over %v", timeLimit))
	defer cancel()

	stderr := cmp.Or(c.stderr, &proc.Output{Head: 4096})
	err := proc.Run(ctx, proc.Spec{
		Argv: append([]string{program, "--no-pager", "--no-optional-locks",
			"-c", "core.fsmonitor=", "-c", "core.hooksPath=" + os.DevNull, "-c", "safe.bareRepository=explicit"}, c.Args...),
		Dir: dir, Env: c.Env, Stdin: c.Stdin, Stdout: c.Stdout, Stderr: stderr,
		Grace: time.Second, Tidy: true,
	})
	if exit, ok := errors.AsType[*exec.ExitError](err); ok {
		reason, _, _ := strings.Cut(stderr.String(), "\n")
		return &Error{exit.ExitCode(), cmp.Or(plain.Cut(plain.Line(reason), 300), exit.Error())}
	}
	if err != nil {
		return fmt.Errorf("run git: %w", err)
	}
	return nil
}

// emptyGitDir makes the least that git takes for a repository, which is much
// quicker than git init.
func emptyGitDir() (string, error) {
	dir, err := os.MkdirTemp("", "free4chat-git-")
	if err != nil {
		return "", err
	}
	return dir, layOut(dir, "sha1", "", map[string]string{})
}

// layOut makes a git directory at dir, with these files and more configuration.
func layOut(dir, format, config string, files map[string]string) error {
	files["HEAD"] = cmp.Or(files["HEAD"], "ref: refs/heads/main\n")
	files["config"] = fmt.Sprintf("[core]\nignoreCase = %t\n%s", runtime.GOOS == "darwin", config)
	if format != "sha1" {
		files["config"] += "[core]\nrepositoryFormatVersion = 1\n[extensions]\nobjectFormat = " + format + "\n"
	}
	at := disk.At(dir)
	defer at.Close()
	return cmp.Or(at.MakeFolder("objects"), at.MakeFolder("refs"), writeFiles(at, files))
}

func writeFiles(at *disk.Cursor, files map[string]string) (err error) {
	for name, text := range files {
		err = cmp.Or(err, at.Remove(name), at.Create(disk.File{Path: name, Mode: 0o644}, strings.NewReader(text)))
	}
	return err
}
