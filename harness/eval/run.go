package eval

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"time"

	"free4chat-agent/harness/approval"
	"free4chat-agent/harness/graph"
	"free4chat-agent/harness/graph/response"
	"free4chat-agent/harness/model"
)

// Subject is what is measured: a model, in the graph or as a single agent.
type Subject struct {
	Spec    model.Spec
	Connect func(context.Context, model.Spec) (*model.Client, error)
	Single  bool
	// Environ is that of the checks, and may set the run's budgets.
	// Timeout, if not 0, replaces its time limit.
	Environ []string
	Timeout time.Duration
}

func (s Subject) agent() string {
	if s.Single {
		return "single"
	}
	return "graph"
}

// Run gives the subject each task in a project of its own, and passes on each
// result as it comes. It leaves nothing behind, in the user's configuration or
// elsewhere.
func (s Subject) Run(ctx context.Context, tasks []Task, report func(Result)) (err error) {
	scratch, err := os.MkdirTemp("", "free4chat-eval-")
	if err != nil {
		return err
	}
	defer os.RemoveAll(scratch)
	b := bench{scratch: scratch}
	environ := append(slices.Clone(s.Environ), "PROTOAGENT_CONFIG_DIR="+filepath.Join(scratch, "config"), "PROTOAGENT_SCAFFOLD=0", "FREE4CHAT_AGENT_BIN=")
	if s.Timeout > 0 {
		environ = append(environ, fmt.Sprintf("PROTOAGENT_RUN_MAX_SECONDS=%g", s.Timeout.Seconds()))
	}
	if b.engine, err = graph.New(graph.Options{Environ: environ, Spec: &s.Spec, Connect: s.Connect, SingleAgent: s.Single}); err != nil {
		return err
	}
	defer func() { err = errors.Join(err, b.engine.Close()) }()
	for _, t := range tasks {
		result, err := b.attempt(ctx, t)
		if err != nil {
			return fmt.Errorf("task %s: %w", t.ID, err)
		}
		result.Task, result.Agent, result.Model, result.Profile = t.ID, s.agent(), s.Spec.Label(), s.Spec.Profile
		report(result)
	}
	return nil
}

type bench struct {
	engine  *graph.Engine
	scratch string
}

// fresh writes out a task's project.
func (b bench) fresh(t Task) (string, error) {
	dir, err := os.MkdirTemp(b.scratch, "project-")
	if err != nil {
		return "", err
	}
	return dir, t.project.writeTo(dir)
}

func (b bench) attempt(ctx context.Context, t Task) (Result, error) {
	if program := t.missing(); program != "" {
		return Result{Skipped: program + " is not installed"}, nil
	}
	dir, err := b.fresh(t)
	if err != nil {
		return Result{}, err
	}
	session, err := b.engine.Open("", dir, nil)
	if err != nil {
		return Result{}, err
	}
	defer session.Close()
	res := session.Prompt(ctx, graph.Request{Text: t.Request, Options: response.Options{ExpectChange: t.route == nil}}, examiner{t})
	if ctx.Err() != nil {
		return Result{}, ctx.Err()
	}
	result := Result{
		Status: res.Status, Cause: res.RunReport.Cause, Repairs: res.RunReport.Repairs, Roles: res.RunReport.Roles,
		InputTokens: res.RunReport.InputTokens, OutputTokens: res.RunReport.OutputTokens, ElapsedMS: res.ElapsedMS,
	}
	if res.Status != response.Completed {
		result.Cause = cmp.Or(result.Cause, res.Footer())
	}
	if t.route != nil {
		result.Misses = t.route.misses(res)
		result.Solved = len(result.Misses) == 0
		return result, nil
	}
	if result.Accepted, err = b.turnedGreen(ctx, t, dir); err != nil {
		return Result{}, err
	}
	completed := res.Status == response.Completed
	result.Solved, result.FalseCompletion = completed && result.Accepted, completed && !result.Accepted
	return result, nil
}

// turnedGreen reports whether the hidden check passes in dir. It is an error
// if it also passes on the project as it was, since that would prove nothing.
func (b bench) turnedGreen(ctx context.Context, t Task, dir string) (bool, error) {
	if passes, err := t.accepted(ctx, dir); !passes || err != nil {
		return false, err
	}
	untouched, err := b.fresh(t)
	if err != nil {
		return false, err
	}
	passes, err := t.accepted(ctx, untouched)
	if passes {
		err = errors.New("its acceptance check passes before any change")
	}
	return true, err
}

// examiner stands where a person would. It answers no question.
type examiner struct{ task Task }

func (e examiner) Decide(_ context.Context, r approval.Request) (approval.Decision, error) {
	d := approval.Decision{RequestID: r.ID, Fingerprint: r.Fingerprint, Outcome: approval.Denied}
	switch {
	case e.task.route == nil && e.allows(r.Action):
		d.Outcome = approval.Approved
	case e.task.route == nil:
		d.Reason = "Only edit or create " + e.task.lang.extension + " files, and run nothing but run_check."
	case r.Action.Kind == approval.Execute: // or an edit by sed would be the end of the route
		d.Reason = "Run no commands. Use your other tools."
	}
	return d, nil
}

func (e examiner) allows(a approval.Action) bool {
	if a.Kind == approval.Edit { // its Input lists any deletions and moves among the edits
		return a.Input == nil && !slices.ContainsFunc(a.Diffs, func(d approval.Diff) bool { return filepath.Ext(d.Path) != e.task.lang.extension })
	}
	var command struct{ Purpose string }
	input, err := json.Marshal(a.Input)
	return a.Kind == approval.Execute && err == nil && json.Unmarshal(input, &command) == nil &&
		(command.Purpose == "baseline" || command.Purpose == "verify")
}

func (examiner) Ask(context.Context, approval.Question) (approval.Answer, error) {
	return approval.Answer{Outcome: approval.Declined}, nil
}

func (examiner) Show(context.Context, approval.Request)         {}
func (examiner) Started(context.Context, approval.Request)      {}
func (examiner) Ended(context.Context, approval.Request, error) {}
func (examiner) Text(string)                                    {}
func (examiner) Usage(graph.Usage)                              {}
func (examiner) ClearText()                                     {}
func (examiner) Event(response.Event)                           {}
func (examiner) Working(string, string) func(error)             { return func(error) {} }
func (examiner) Plan([]string, bool)                            {}
func (examiner) ModeChanged(approval.Mode)                      {}
