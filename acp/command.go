package acp

import (
	"context"
	"fmt"
	"os"

	"free4chat-agent/internal/proc"
)

// command returns the argv of the Harness, installing its bridge if need be.
func (c Config) command(ctx context.Context, env []string) ([]string, error) {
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
	if l.lacksProgram(env) {
		return nil, l.notInstalled(l.needs)
	}
	args := l.Args
	if l.bridge != (bridge{}) {
		version, _ := versionOf(ctx, program, env) // if that fails, the start will say why
		if err := l.checkNode(version); err != nil {
			return nil, err
		}
		entry, err := c.prepareBridge(ctx, env)
		if err != nil {
			return nil, err
		}
		args = append([]string{entry}, args...)
	}
	return append([]string{program}, args...), nil
}

// program finds the launcher's executable.
func (l Launcher) program(self string, env []string) (string, error) {
	name := l.Command
	if l.builtIn {
		name = self
	}
	path, found := proc.LookPath(name, "", env)
	switch {
	case found:
		return path, nil
	case l.bridge != (bridge{}):
		return "", &Error{Code: CodeNoNode, Text: l.Name + " needs Node.js, which is not on PATH. Install Node.js 22 or later, with npm."}
	case l.install != "":
		return "", l.notInstalled(name)
	}
	var detail string
	if name != l.Name {
		detail = name
	}
	return "", &Error{
		Code: CodeNotFound, Detail: detail,
		Text: fmt.Sprintf("The Harness command %q was not found or is not executable. Give --agent-command one program, and each argument with --agent-arg.", l.Name),
	}
}

func (l Launcher) notInstalled(program string) *Error {
	return &Error{Code: CodeNotFound, Text: fmt.Sprintf("%s is not on PATH. Install it with `%s`.", program, l.install)}
}

func (l Launcher) lacksProgram(env []string) bool {
	_, found := proc.LookPath(l.needs, "", env)
	return l.needs != "" && !found
}

// checkNode spares the operator a long install that could not run.
func (l Launcher) checkNode(version string) error {
	var major int
	if _, err := fmt.Sscanf(version, "v%d.", &major); err != nil || major >= l.minNode {
		return nil
	}
	return &Error{Code: CodeNoNode, Text: fmt.Sprintf("%s needs Node.js %d or later, and the one on PATH is %s. Install a newer one.", l.Name, l.minNode, version)}
}
