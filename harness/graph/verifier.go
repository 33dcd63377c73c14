package graph

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	"free4chat-agent/harness/approval"
	"free4chat-agent/harness/graph/response"
	"free4chat-agent/harness/graph/task"
	"free4chat-agent/harness/model"
	"free4chat-agent/harness/verify"
	"free4chat-agent/harness/workspace"
	"free4chat-agent/internal/plain"
)

// The purposes of a command.
const (
	baseline     = "baseline"
	finalCheck   = "verify"
	otherCommand = "command"
)

// discoverChecks captures the checks before any inference, so that nothing a
// model writes can change what they are.
func (r *run) discoverChecks() (err error) {
	allowed := r.record.Contract()
	if !allowed.Commands {
		return nil
	}
	if r.checks, err = verify.Discover(r.project); err != nil {
		return err
	}
	var ids []string
	for _, c := range r.checks {
		ids = append(ids, c.ID)
	}
	r.record = task.New(r.req.Text, allowed, ids)
	return nil
}

func (r *run) selectedChecks() []verify.Check {
	return slices.DeleteFunc(slices.Clone(r.checks), func(c verify.Check) bool { return !slices.Contains(r.record.Selected(), c.ID) })
}

// needsRootTest reports whether the only check is one that has no test to run yet.
func (r *run) needsRootTest() bool {
	return len(r.checks) == 1 && r.checks[0].Bootstrap && !verify.HasRootTest(r.project)
}

func (r *run) runCheck(architect *conversation) tool {
	type args struct {
		ID    string `json:"check_id"`
		Phase string `json:"phase,omitempty" enum:"baseline verify" help:"baseline before editing, verify after"`
	}
	return define(task.Verifier, task.Execute, "run_check", "Run one of the project's checks.", func(ctx context.Context, a args) (string, error) {
		if a.Phase == "" {
			// Before any edit there is nothing to verify, and closing the editing
			// of a model that only wanted to see the failure would waste the run.
			if a.Phase = finalCheck; r.record.IsChange() && len(r.writes) == 0 {
				a.Phase = baseline
			}
		}
		selected := r.selectedChecks()
		i := slices.IndexFunc(selected, func(c verify.Check) bool { return c.ID == a.ID })
		switch {
		case len(selected) == 0:
			return "", task.Reject("invalid_check_request", "This task has no check to run. Go on without one.")
		case i < 0 || a.Phase != baseline && a.Phase != finalCheck:
			return "", task.Reject("invalid_check_request", "check_id must be one of: %s. phase must be baseline or verify.", strings.Join(r.record.Selected(), ", "))
		case a.Phase == baseline && r.needsRootTest():
			return "", task.Reject("baseline_unavailable", "The project has no tests yet. Have coder create a test_NAME.py in its root, with the change.")
		}
		return r.checkFor(ctx, architect, selected[i], a.Phase)
	})
}

func (r *run) executeCommand(architect *conversation) tool {
	type args struct {
		Argv           []string          `json:"argv"`
		Cwd            string            `json:"cwd,omitempty"`
		Env            map[string]string `json:"env,omitempty"`
		TimeoutSeconds int               `json:"timeout_seconds,omitempty"`
		MaxOutputBytes int               `json:"max_output_bytes,omitempty"`
	}
	t := define(task.Verifier, task.Execute, "execute_command", "Run another program, with no shell. Not for editing.", func(ctx context.Context, a args) (string, error) {
		command, err := verify.Prepare(r.project, verify.Command{
			Argv: a.Argv, Cwd: a.Cwd, Env: a.Env, TimeoutSeconds: a.TimeoutSeconds, MaxOutputBytes: a.MaxOutputBytes,
		})
		if workspace.Rejected(err, workspace.Outside) {
			return "", task.Deny("a command may not run outside the project: %v", err)
		}
		if err != nil {
			return "", asRejection(err)
		}
		for _, c := range r.selectedChecks() {
			if c.Same(command) {
				return r.checkFor(ctx, architect, c, finalCheck)
			}
		}
		result, err := r.execute(ctx, "", otherCommand, command, func() error { return nil })
		return describeResult(result), err
	})
	if r.model.Spec().Profile == model.Small {
		t = t.without("max_output_bytes")
	}
	return t
}

// checkFor runs a check that Architect asked for. In a change task, a final
// check that does not pass hands the next step to the graph.
func (r *run) checkFor(ctx context.Context, architect *conversation, c verify.Check, purpose string) (string, error) {
	result, err := r.check(ctx, c, purpose)
	if err != nil {
		return "", err
	}
	text := describeResult(result)
	if c.Missing != "" {
		text = fmt.Sprintf("The check cannot run: %s is not installed. Do not try to install it.", c.Missing)
	}
	if purpose == baseline {
		return "Baseline, which verifies nothing:\n" + text, nil
	}
	verdict := verify.Judge(r.project, []verify.Check{c}, r.receipts, r.written())
	if verdict.Status != verify.Passed && r.record.Closed() {
		architect.ended = true
		text = "" // a repair brings the output of all the checks
	}
	return fmt.Sprintf("Check %s: %s\n%s", c.ID, verdict.Status, text), nil
}

// check runs a check, unless its toolchain is missing, and keeps the receipt.
func (r *run) check(ctx context.Context, c verify.Check, purpose string) (verify.Result, error) {
	receipt := verify.Receipt{Phase: verify.Baseline, Command: c.Command}
	if purpose == finalCheck {
		receipt.Phase = verify.Final
		if !r.session.engine.opts.SingleAgent {
			if err := r.record.BeginFinalCheck(); err != nil {
				return verify.Result{}, err
			}
		}
	}
	if c.Missing != "" {
		return verify.Result{}, nil
	}
	started := false
	result, err := r.execute(ctx, c.ID, purpose, c.Command, func() (err error) {
		receipt.Revisions, err = verify.Snapshot(r.project, c, append(r.written(), r.read...))
		started = err == nil
		return err
	})
	if started {
		receipt.Result = result
		r.receipts = append(r.receipts, receipt)
	}
	return result, err
}

// runRemainingChecks proposes each selected check that this attempt has not run.
func (r *run) runRemainingChecks(ctx context.Context) error {
	for _, c := range r.selectedChecks() {
		if slices.ContainsFunc(r.receipts[r.attempt:], func(ran verify.Receipt) bool { return ran.Phase == verify.Final && c.Same(ran.Command) }) {
			continue
		}
		if err := cmp.Or(r.record.Permit(task.Verifier, task.Execute), r.spend(ctx, task.Verifier, usage{toolCalls: 1})); err != nil {
			return err
		}
		if _, err := r.check(ctx, c, finalCheck); err != nil {
			return err
		}
	}
	return nil
}

// commandInput is a command as an approver sees it.
type commandInput struct {
	Command        string            `json:"command"`
	Argv           []string          `json:"argv"`
	Cwd            string            `json:"cwd"`
	Env            map[string]string `json:"env"`
	TimeoutSeconds int               `json:"timeout_seconds"`
	MaxOutputBytes int               `json:"max_output_bytes"`
	Purpose        string            `json:"purpose"`
	Boundary       string            `json:"boundary"`
}

// execute runs a command once it is approved, calling before just beforehand.
func (r *run) execute(ctx context.Context, checkID, purpose string, c verify.Command, before func() error) (result verify.Result, err error) {
	r.involve(task.Verifier)
	input := commandInput{c.String(), c.Argv, c.Cwd, c.Env, c.TimeoutSeconds, c.MaxOutputBytes, purpose, "host, with no sandbox and no undo"}
	if input.Env == nil {
		input.Env = map[string]string{}
	}
	action := approval.Action{Kind: approval.Execute, Input: input}
	switch purpose {
	case baseline:
		action.Title = "Baseline check " + checkID
	case finalCheck:
		action.Title = "Final verification " + checkID
	default:
		action.Title = "Run " + plain.Cut(r.secrets.String(c.String()), 100)
	}
	if secret := c.SecretFiles(r.project); len(secret) > 0 {
		action.AlwaysAsk, action.Note = true, "It names files that usually hold secrets: "+strings.Join(secret, ", ")+"."
	}
	err = r.gate(ctx, task.Verifier, action, func() error {
		if err := before(); err != nil {
			return failedAction{err}
		}
		c.Ledger = r.session.engine.ledger()
		result = verify.Run(ctx, c, func(stream, text string) { r.recorder.Output(string(task.Verifier), stream, text) })
		r.res.RunReport.Commands = append(r.res.RunReport.Commands, response.Command{
			CheckID: checkID, Purpose: purpose, Argv: c.Argv, Cwd: c.Cwd, ExitCode: result.ExitCode,
			TimedOut: result.TimedOut, Canceled: result.Canceled, Stdout: result.Stdout, Stderr: result.Stderr,
		})
		r.emit("command.finished", response.Tool, task.Verifier, "", "%s: exit code %d", action.Title, result.ExitCode)
		return ctx.Err()
	})
	return result, err
}

func describeResult(result verify.Result) string {
	text := fmt.Sprintf("exit_code=%d duration_seconds=%.1f", result.ExitCode, result.DurationSeconds)
	if result.TimedOut {
		text += " timed_out=true"
	}
	if result.Truncated {
		text += " truncated=true"
	}
	return strings.TrimSpace(text + "\n" + section("stdout", result.Stdout) + section("stderr", result.Stderr))
}
