package workspace

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"time"

	"free4chat-agent/internal/plain"
)

const (
	gitTimeout    = 30 * time.Second
	maxGitChanges = 200
)

// GitStatus is the state of the project's working tree.
type GitStatus struct {
	Repository bool        `json:"repository"`
	Branch     string      `json:"branch,omitempty"`
	Changes    []GitChange `json:"changes"`
	Truncated  bool        `json:"truncated"` // there are over 200
}

// GitChange is a path that differs from the last commit.
type GitChange struct {
	Status string `json:"status"` // as in git status --short, such as " M" or "??"
	Path   string `json:"path"`   // an untracked directory ends in a slash
}

// GitStatus asks git what has changed. A project outside any repository has
// an empty status.
func (p *Project) GitStatus(ctx context.Context) (GitStatus, error) {
	status := GitStatus{Changes: []GitChange{}}
	top, prefix := p.repository()
	if top == "" {
		return status, nil
	}
	ctx, cancel := context.WithTimeout(ctx, gitTimeout)
	defer cancel()
	args, err := p.withoutFilters(ctx)
	if err != nil {
		return status, err
	}
	out, err := p.git(ctx, append(args, "status", "--porcelain=v1", "-z", "--branch", "--no-ahead-behind",
		"--no-renames", "--ignore-submodules=all", "--untracked-files=normal", "--", ".")...)
	if err != nil {
		return status, err
	}
	status.Repository = true
	for record := range strings.SplitSeq(out, "\x00") {
		switch {
		case len(record) < len("XY p"):
		case record[:2] == "##":
			status.Branch, _, _ = strings.Cut(strings.TrimPrefix(record[3:], "No commits yet on "), "...")
		case len(status.Changes) == maxGitChanges:
			status.Truncated = true
		default:
			status.Changes = append(status.Changes, GitChange{record[:2], cmp.Or(strings.TrimPrefix(record[3:], prefix), "./")})
		}
	}
	return status, nil
}

// repository returns the top of the working tree that holds the project, and
// the project's path in it, which is empty or ends in a slash.
func (p *Project) repository() (top, prefix string) {
	for top = p.dir; ; top = filepath.Dir(top) {
		if _, err := os.Lstat(filepath.Join(top, ".git")); err == nil {
			return top, prefix
		}
		if top == "/" {
			return "", ""
		}
		prefix = filepath.Base(top) + "/" + prefix
	}
}

// withoutFilters returns options that turn off every content filter, since
// git status would run one on a file whose timestamp has changed.
func (p *Project) withoutFilters(ctx context.Context) ([]string, error) {
	out, err := p.git(ctx, "config", "--list", "--name-only", "-z")
	var args []string
	for key := range strings.SplitSeq(out, "\x00") {
		if !strings.HasPrefix(key, "filter.") {
			continue
		}
		if strings.Contains(key, "=") {
			return nil, errors.New("git status was not run: the repository has a filter that cannot be turned off")
		}
		args = append(args, "-c", key+"=")
	}
	return args, err
}

// git runs git so that nothing in the repository's configuration can start a
// program: no file system monitor, no hook, no fetch, and no write.
func (p *Project) git(ctx context.Context, args ...string) (string, error) {
	program := p.trustedProgram("git")
	if program == "" {
		return "", errors.New("git is not installed")
	}
	safe := []string{"--no-pager", "--no-optional-locks", "-c", "core.fsmonitor=", "-c", "core.hooksPath=" + os.DevNull}
	cmd := exec.CommandContext(ctx, program, append(safe, args...)...)
	cmd.Dir, cmd.WaitDelay = p.dir, time.Second
	cmd.Env = append(p.toolEnv("XDG_CONFIG_HOME"), "GIT_NO_LAZY_FETCH=1", "GIT_ALLOW_PROTOCOL=none")
	out, err := cmd.Output()
	if ctx.Err() != nil {
		return "", fmt.Errorf("run git: %w", context.Cause(ctx))
	}
	if exit, ok := errors.AsType[*exec.ExitError](err); ok {
		reason, _, _ := strings.Cut(string(exit.Stderr), "\n")
		return "", fmt.Errorf("git failed: %s", plain.Cut(plain.Line(reason), 300))
	}
	return string(out), err
}
