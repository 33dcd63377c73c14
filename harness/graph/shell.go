package graph

import (
	"cmp"
	"context"
	"crypto/sha256"
	"fmt"
	"slices"
	"strings"

	"free4chat-agent/harness/approval"
	"free4chat-agent/harness/graph/response"
	"free4chat-agent/harness/graph/task"
	"free4chat-agent/harness/workspace"
	"free4chat-agent/internal/plain"
	"free4chat-agent/internal/project/checks"
	"free4chat-agent/internal/sandbox"
)

// The purposes of a command.
const (
	baseline     = "baseline"
	finalCheck   = "verify"
	otherCommand = "command"
)

// keptOutput bounds the output of all commands in a response, which must fit
// one ACP message.
const keptOutput = 1 << 20

// shell runs commands, each behind its card.
type shell struct {
	checks.Shell
	log     *log
	gate    *gate
	changes *changes
}

// job is a command, and what its card says of it.
type job struct {
	checks.Command
	title, purpose, checkID string
	files                   string // the state of the files that a check is to run on
}

// ran is how a job went, and what it changed.
type ran struct {
	checks.Result
	checkpoint workspace.Checkpoint
}

// commandInput is a command as an approver sees it.
type commandInput struct {
	Command        string            `json:"command"`
	Argv           []string          `json:"argv"`
	Cwd            string            `json:"cwd"`
	Env            map[string]string `json:"env"`
	Inherited      []string          `json:"inherited_env"`
	TimeoutSeconds int               `json:"timeout_seconds"`
	MaxOutputBytes int               `json:"max_output_bytes"`
	Purpose        string            `json:"purpose"`
	Boundary       string            `json:"boundary"`
}

// run runs a job once it is approved.
func (s *shell) run(ctx context.Context, j job) (r ran, err error) {
	if err := s.gate.writable(); err != nil {
		return r, err
	}
	s.log.involve(task.Verifier)
	action := s.action(j)
	err = s.gate.do(ctx, task.Verifier, action, func() error {
		receipt, err := s.changes.during(ctx, func() {
			r.Result = s.Run(ctx, j.Command, func(stream, text string) { s.log.recorder.Output(string(task.Verifier), stream, text) })
			s.report(j, r.Result)
			*action.Result = approval.Result{ExitCode: new(r.ExitCode), Output: s.shownOutput(r.Result)}
			s.log.emit("command.finished", response.Tool, task.Verifier, "", "%s: exit code %d", action.Title, r.ExitCode)
		})
		r.checkpoint = receipt
		return cmp.Or(err, ctx.Err())
	})
	return r, err
}

func (s *shell) action(j job) approval.Action {
	where := "host, with no sandbox; only changes to the project's files can be undone"
	if sandbox.Within(s.Environ) {
		where = "this Task's sandbox"
	}
	a := approval.Action{
		Kind: approval.Execute, Title: cmp.Or(j.title, "Run "+plain.Cut(plain.Line(s.log.secrets.String(j.String())), 100)),
		Input: commandInput{j.String(), j.Argv, j.Cwd, s.Shown(j.Command), j.Inherited(), j.TimeoutSeconds, j.MaxOutputBytes, j.purpose, where},
		Grant: fmt.Sprintf("%x", sha256.Sum256(fmt.Appendf(nil, "%q %q %q", j.Argv, j.Cwd, j.Env))), Subject: j.files, Result: new(approval.Result),
	}
	private := slices.DeleteFunc(j.Names(), func(file string) bool { return !s.gate.project.Secret(file) })
	if len(private) > 0 {
		a.AlwaysAsk, a.Note = true, "It names private files: "+strings.ReplaceAll(task.List(private, ""), s.Root+"/", "")+"."
	}
	return a
}

// shownOutput returns the end of what a command printed, for its tool call.
func (s *shell) shownOutput(r checks.Result) string {
	const most = 16 << 10
	text := s.log.secrets.String(strings.Trim(strings.TrimRight(r.Stdout, "\n")+"\n"+r.Stderr, "\n"))
	return strings.ToValidUTF8(text[max(0, len(text)-most):], "")
}

// report adds a receipt to the response, where the oldest output gives way.
func (s *shell) report(j job, r checks.Result) {
	commands := append(s.log.res.RunReport.Commands, response.Command{
		CheckID: j.checkID, Purpose: j.purpose, Argv: j.Argv, Cwd: j.Cwd, ExitCode: r.ExitCode,
		TimedOut: r.TimedOut, Canceled: r.Canceled, Stdout: r.Stdout, Stderr: r.Stderr,
	})
	room := keptOutput
	for i, c := range slices.Backward(commands) {
		if room -= len(c.Stdout) + len(c.Stderr); room < 0 {
			commands[i].Stdout, commands[i].Stderr = "[left out for room]", ""
		}
	}
	s.log.res.RunReport.Commands = commands
}

// String is the result as a model reads it.
func (r ran) String() string {
	text := fmt.Sprintf("exit_code=%d duration_seconds=%.1f", r.ExitCode, r.DurationSeconds)
	if r.TimedOut {
		text += " timed_out=true"
	}
	if r.Truncated {
		text += " truncated=true"
	}
	if changed := r.checkpoint.Paths(); len(changed) > 0 {
		text += "\nIt changed: " + listPaths(changed)
	}
	return paragraphs(text, section("stdout", r.Stdout), section("stderr", r.Stderr))
}

func listPaths(paths []string) string { return cmp.Or(plain.Line(plain.Some(paths, 40)), "none") }
