package graph

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"free4chat-agent/harness/graph/task"
	"free4chat-agent/harness/history"
	"free4chat-agent/harness/loop"
	"free4chat-agent/harness/workspace"
	"free4chat-agent/internal/plain"
	"free4chat-agent/internal/project/checks"
	"free4chat-agent/internal/project/private"
)

// verifier runs the project's checks, and knows which results still hold. A
// result holds for exactly the files that it was got on.
type verifier struct {
	shell  *shell
	record *task.Record
	// found is captured before any inference, so that no edit can weaken a check.
	found checks.Set
	// change returns the checkpoints of the change that is being judged.
	change func() []workspace.Checkpoint

	latest map[string]receipt // by check ID
	before []checks.Outcome   // on the files without the change
	wrote  map[string]bool    // the IDs of the checkpoints that checks made
}

// receipt is one run of a check.
type receipt struct {
	ran
	files string // their state afterwards
	// rewrote says that it changed what it was to test, as a formatter does, and
	// so must run once more. Twice would not help: some checks always write a log.
	rewrote bool
}

func (v *verifier) ids() (ids []string) {
	for _, c := range v.found.All() {
		ids = append(ids, c.ID)
	}
	return ids
}

// required returns the checks that a change to some files must pass.
func (v *verifier) required(files []string) []checks.Check {
	needed := v.found.For(files)
	return slices.DeleteFunc(slices.Clone(v.found.All()), func(c checks.Check) bool {
		return !slices.Contains(v.record.Checks, c.ID) && !slices.ContainsFunc(needed, func(n checks.Check) bool { return n.ID == c.ID })
	})
}

// describe lists the checks for a model. A small one is not shown their commands,
// which it would act out in words.
func (v *verifier) describe(commands bool) string {
	var lines []string
	for _, c := range v.found.For(v.record.Paths) {
		if commands {
			c.ID += " (" + history.Abridge(strings.Join(append([]string{filepath.Base(c.Argv[0])}, c.Argv[1:]...), " "), 100) + ")"
		}
		lines = append(lines, c.ID)
	}
	return "Checks: " + task.List(lines, "none") + "\n"
}

func (v *verifier) tools(outputBytes int) []tool {
	type (
		check struct {
			ID    string `json:"check_id"`
			Phase string `json:"phase,omitempty" enum:"baseline verify" help:"baseline: before any edit"`
		}
		command struct {
			Line           string            `json:"command,omitempty" help:"a shell line"`
			Argv           []string          `json:"argv,omitempty" help:"in place of command"`
			Cwd            string            `json:"cwd,omitempty"`
			Env            map[string]string `json:"env,omitempty" help:"-"`
			TimeoutSeconds int               `json:"timeout_seconds,omitempty"`
			MaxOutputBytes int               `json:"max_output_bytes,omitempty" help:"-"`
		}
	)
	return []tool{
		define(loop.Serial, "run_check", "Run one of the project's checks.", func(ctx context.Context, a check) (string, error) {
			all := v.found.All()
			i := slices.IndexFunc(all, func(c checks.Check) bool { return c.ID == a.ID })
			switch {
			case len(all) == 0:
				return "", loop.Reject("invalid_check_request", "The project has no check to run. Go on without one.")
			case i < 0 || !slices.Contains([]string{"", baseline, finalCheck}, a.Phase):
				return "", loop.Reject("invalid_check_request", "check_id must be one of: %s. phase must be baseline or verify.", plain.Cut(task.List(v.ids(), ""), 1000))
			case all[i].AwaitsTests():
				return "", loop.Reject("baseline_unavailable", "The project has no tests yet. A test_NAME.py in its root would be its first.")
			}
			return v.runFor(ctx, all[i], a.Phase)
		}),
		define(loop.Serial, "execute_command", "Run a command in the project. It gets no input.", func(ctx context.Context, a command) (string, error) {
			if (a.Line == "") == (len(a.Argv) == 0) {
				return "", loop.Reject("invalid_command", "Give either command or argv.")
			}
			if a.Line != "" {
				a.Argv = v.shell.Line(a.Line)
			}
			return v.execute(ctx, checks.Command{Argv: a.Argv, Cwd: a.Cwd, Env: a.Env, TimeoutSeconds: a.TimeoutSeconds, MaxOutputBytes: cmp.Or(a.MaxOutputBytes, outputBytes)})
		}),
	}
}

// execute runs a model's own command, which counts as a check if it is one.
func (v *verifier) execute(ctx context.Context, c checks.Command) (string, error) {
	c, err := v.shell.Prepare(c)
	if err != nil {
		return "", loop.Reject("invalid_command", "%v", err)
	}
	for _, check := range v.found.All() {
		if check.RunBy(c) {
			return v.runFor(ctx, check, "")
		}
	}
	r, err := v.shell.run(ctx, job{Command: c, purpose: otherCommand})
	if err == nil && r.ExitCode != 0 {
		err = loop.Failure(r.String())
	}
	return r.String(), err
}

// runFor runs a check that a model asked for.
func (v *verifier) runFor(ctx context.Context, c checks.Check, phase string) (string, error) {
	if c.Missing != "" {
		return "", fmt.Errorf("the check cannot run: %s is not installed", c.Missing)
	}
	if phase == "" && v.record.Planned() && len(v.shell.changes.made) == 0 {
		phase = baseline
	}
	outcome, err := v.run(ctx, c, cmp.Or(phase, finalCheck))
	if err != nil {
		return "", err
	}
	text := fmt.Sprintf("Check %s: %s\n%s", c.ID, outcome.Status, v.latest[c.ID].ran)
	if outcome.Status != checks.Passed {
		return "", loop.Failure(text)
	}
	return text, nil
}

func (v *verifier) state(ctx context.Context, c checks.Check) (string, error) {
	return v.shell.gate.project.State(context.WithoutCancel(ctx), append(touched(v.shell.changes.made), c.Paths...)...)
}

// run runs a check on the project, and keeps its receipt.
func (v *verifier) run(ctx context.Context, c checks.Check, purpose string) (outcome checks.Outcome, err error) {
	j := job{Command: c.Command, title: "Final verification " + c.ID, purpose: purpose, checkID: c.ID}
	if purpose == baseline {
		j.title = "Baseline check " + c.ID
	}
	if j.files, err = v.state(ctx, c); err != nil {
		return outcome, err
	}
	edited := touched(slices.DeleteFunc(slices.Clone(v.change()), func(c workspace.Checkpoint) bool { return v.wrote[c.ID] }))
	var r receipt
	if r.ran, err = v.shell.run(ctx, j); err != nil {
		return outcome, err
	}
	r.files, err = v.state(ctx, c)
	changed, last := r.checkpoint.Paths(), v.latest[c.ID]
	if slices.ContainsFunc(changed, func(file string) bool { return slices.Contains(edited, file) || private.Source(file) }) {
		r.rewrote = !last.rewrote || last.files != j.files
	} else if len(changed) > 0 {
		v.excuse(r.checkpoint, j.files, r.files)
	}
	v.latest[c.ID], outcome = r, v.shell.Judge(c, r.Result, edited)
	if len(edited) == 0 {
		v.before = slices.Insert(v.before, 0, outcome)
	}
	return outcome, err
}

// excuse lets results outlast what a check wrote beside the code, such as a
// log. Otherwise two such checks would keep each other stale.
func (v *verifier) excuse(written workspace.Checkpoint, before, after string) {
	v.wrote[written.ID] = true
	for id, r := range v.latest {
		if r.files == before {
			r.files = after
			v.latest[id] = r
		}
	}
}

// outcome says what is known of a check on the files as they are now.
func (v *verifier) outcome(ctx context.Context, c checks.Check, files []string) checks.Outcome {
	r, ran := v.latest[c.ID]
	if !ran && c.Missing == "" {
		return checks.Outcome{ID: c.ID, Status: checks.NotRun, Code: checks.CheckNotRun, Detail: c.ID}
	}
	if now, err := v.state(ctx, c); ran && (err != nil || now != r.files || r.rewrote) {
		return checks.Outcome{ID: c.ID, Status: checks.Stale, Code: checks.CheckStale, Detail: "files changed after " + c.ID}
	}
	return v.shell.Judge(c, r.Result, files)
}

// verdict weighs the checks that a change to files needs, and any other that
// ran on the files as they are.
func (v *verifier) verdict(ctx context.Context, files []string, changed bool) checks.Verdict {
	required := v.required(files)
	var outcomes []checks.Outcome
	for _, c := range v.found.All() {
		needed := changed && slices.ContainsFunc(required, func(r checks.Check) bool { return r.ID == c.ID })
		if _, ran := v.latest[c.ID]; ran || needed {
			if o := v.outcome(ctx, c, files); needed || !changed || o.Status != checks.Stale {
				outcomes = append(outcomes, o)
			}
		}
	}
	return checks.Combine(outcomes)
}

// complete runs each required check that is missing or stale. A check may itself
// change files, as a formatter does, so there is a second round. A refusal skips
// its check; one that came with words is returned.
func (v *verifier) complete(ctx context.Context, files []string) error {
	if len(v.found.All()) == 0 { // the change may have brought the project its first
		if found, err := v.shell.Find(ctx); err == nil {
			v.found = found
		}
	}
	for _, c := range slices.Repeat(v.required(files), 2) {
		if status := v.outcome(ctx, c, files).Status; status == checks.NotRun || status == checks.Stale {
			if _, err := v.run(ctx, c, finalCheck); err != nil && !declined(err) {
				return err
			}
		}
	}
	return nil
}

// compare tries each failing check on a copy of the files without the change,
// unless it ran before the change was made.
func (v *verifier) compare(ctx context.Context, failing []checks.Outcome) error {
	var untried []checks.Check
	for _, c := range v.found.All() {
		is := func(o checks.Outcome) bool { return o.ID == c.ID && o.Code == checks.CheckFailed }
		if slices.ContainsFunc(failing, is) && !slices.ContainsFunc(v.before, func(o checks.Outcome) bool { return o.ID == c.ID }) {
			untried = append(untried, c)
		}
	}
	if len(untried) == 0 {
		return nil
	}
	dir, err := os.MkdirTemp("", "free4chat-before-")
	if err == nil {
		defer os.RemoveAll(dir)
		dir, err = v.shell.gate.project.CopyBefore(ctx, v.change(), dir)
	}
	if err != nil {
		v.shell.log.warn("Whether the checks failed before this change is not known: " + err.Error() + ".")
		return ctx.Err()
	}
	for _, c := range untried {
		there := v.shell.Elsewhere(c, dir)
		r, err := v.shell.run(ctx, job{Command: there.Command, title: "Baseline check " + c.ID + ", on a copy without the change", purpose: baseline, checkID: c.ID})
		if err == nil {
			v.before = append(v.before, v.shell.Judge(there, r.Result, nil))
		} else if !declined(err) {
			return err
		}
	}
	return nil
}

// failures returns the output of failing checks, in about room characters.
func (v *verifier) failures(f task.Facts, room int) string {
	var parts []string
	failing := f.Failing()
	for _, o := range failing {
		parts = append(parts, strings.TrimSpace(o.Detail+". "+f.History(o))+"\n"+history.Abridge(v.latest[o.ID].String(), room/len(failing)))
	}
	return section("check_results", paragraphs(parts...))
}
