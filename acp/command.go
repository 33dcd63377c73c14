package acp

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
)

// command returns what starts the Harness, installing its bridge if need be.
func (c Config) command(ctx context.Context, env []string) (*exec.Cmd, error) {
	l := c.Launcher
	if info, err := os.Stat(c.Dir); err != nil || !info.IsDir() {
		return nil, &Error{
			Code: CodeStart, Detail: c.Dir,
			Text: l.Name + " cannot start: its working directory is missing. Restore it, or join with another --project.",
		}
	}
	program, err := l.program(c.Self, env)
	if err != nil {
		return nil, err
	}
	if _, err := lookPath(l.needs, env); l.needs != "" && err != nil {
		return nil, l.notInstalled(l.needs)
	}
	args := l.Args
	if l.bridge != (bridge{}) {
		entry, err := c.prepareBridge(ctx, env)
		if err != nil {
			return nil, err
		}
		args = append([]string{entry}, args...)
	}
	cmd := exec.Command(program, args...)
	cmd.Dir, cmd.Env = c.Dir, env
	return cmd, nil
}

// program finds the launcher's executable.
func (l Launcher) program(self string, env []string) (string, error) {
	name := l.Command
	if l.ID == ProtoID {
		name = self
	}
	path, err := lookPath(name, env)
	switch {
	case err == nil:
		return path, nil
	case l.bridge != (bridge{}):
		return "", &Error{Code: CodeNoNode, Text: l.Name + " needs Node.js, which is not on PATH. Install Node.js 22 or later, with npm."}
	case l.install != "":
		return "", l.notInstalled(name)
	}
	return "", &Error{
		Code: CodeNotFound, Detail: err.Error(),
		Text: fmt.Sprintf("The Harness command %q was not found or is not executable. Give --agent-command one program, and each argument with --agent-arg.", l.Name),
	}
}

func (l Launcher) notInstalled(program string) *Error {
	return &Error{Code: CodeNotFound, Text: fmt.Sprintf("%s is not on PATH. Install it with `%s`.", program, l.install)}
}

// lookPath searches the PATH of env, which is the operator's; this process's
// own may be older. Relative entries are skipped, as os/exec refuses them.
func lookPath(name string, env []string) (string, error) {
	if strings.Contains(name, "/") {
		path, err := filepath.Abs(name)
		if err != nil {
			return "", err
		}
		return exec.LookPath(path)
	}
	for _, dir := range filepath.SplitList(getenv(env, "PATH")) {
		if filepath.IsAbs(dir) {
			if path, err := exec.LookPath(filepath.Join(dir, name)); err == nil {
				return path, nil
			}
		}
	}
	return "", &exec.Error{Name: name, Err: exec.ErrNotFound}
}
