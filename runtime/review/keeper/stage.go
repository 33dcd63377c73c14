package keeper

import (
	"context"
	"path/filepath"
	"slices"
	"strings"

	"free4chat-agent/internal/plain"
	"free4chat-agent/internal/proc"
	"free4chat-agent/internal/project/checks"
	"free4chat-agent/internal/sandbox"
	"free4chat-agent/room"
	"free4chat-agent/runtime/workcopy"
)

// stage is a throwaway copy that holds exactly one tree, so that neither a later
// turn nor a check's own writes can come between a revision and its results.
type stage struct {
	copy         *workcopy.Copy
	tree, prefix string
	agent        *Agent
	shell        checks.Shell
	policy       sandbox.Policy
	due          []checks.Check
	omitted      int
}

// stage readies a tree, which with changed holds the Change.
func (k checker) stage(ctx context.Context, tree string, changed bool, a *Agent) (*stage, error) {
	r := k.state.read()
	sandboxed := k.keeper.lacking(r.Options) == ""
	project, err := k.project(ctx)
	if err != nil {
		return nil, err
	}
	installed := k.installed(ctx, changed)
	c, err := project.Stage(ctx, tree, workcopy.Options{Overlaid: sandboxed && installed == nil, Installed: installed})
	if err != nil {
		return nil, err
	}
	b := &stage{copy: c, tree: tree, prefix: project.Prefix(), agent: a}
	b.shell = checks.Shell{Root: c.Dir(), Environ: c.Environ(a.Harness.ShellEnviron()), Ledger: k.keeper.config.Ledger}
	saved := r.Defined.Saved
	if len(saved.Checks) == 0 && r.Defined.Fault == "" { // the Change may bring the project its first
		set, _ := b.shell.Find(ctx) // if not, it has none
		saved = b.shell.Save(set)
	}
	if sandboxed {
		if b.policy, err = k.box.policy(a, project, c); err != nil {
			b.close()
			return nil, err
		}
		if installed == nil {
			b.shell.Root = filepath.Join(project.Top(), project.Prefix())
		} else { // what was installed names the stage's own path
			b.policy = b.policy.With(sandbox.Writable(c.Top()))
		}
		inside := k.box.forChecks(c, changed).Under(b.policy)
		b.shell.Start = func(spec proc.Spec) (*proc.Tree, error) {
			spec.Sandbox = inside
			return proc.Start(spec)
		}
	}
	due := b.shell.Restore(saved).For(k.changed(b))
	b.due = due[:min(len(due), room.MaxChecks-1)]
	b.omitted = len(due) - len(b.due)
	return b, nil
}

// installed returns the copy whose dependencies a tree needs, since the Change may
// have added to them, or nil for the project's. A sandboxed Harness shares its
// own with the checks anyway.
func (k checker) installed(ctx context.Context, changed bool) (c *workcopy.Copy) {
	defines := slices.ContainsFunc(k.change.Paths(), func(path string) bool {
		return checks.RoleOf(path) == checks.Definitions || strings.HasPrefix(filepath.Base(path), "requirements")
	})
	if r := k.state.read(); changed && defines && r.Made && !r.Overlaid {
		_ = k.files.with(ctx, func() (err error) { c, err = k.files.open(ctx); return err }) // or else the project's serve
	}
	return c
}

func (b *stage) close() { _ = b.copy.Close() } // one that stays is used again

func (b *stage) command(c checks.Check) string {
	line := strings.ReplaceAll(c.String(), b.shell.Root+"/", "")
	if dir, _ := filepath.Rel(b.shell.Root, c.Cwd); dir != "." && dir != "" {
		line = "cd " + plain.Shell(dir) + " && " + line
	}
	return b.agent.Secrets.String(line)
}

func (b *stage) describe(c checks.Check, status string) room.Check {
	return room.Check{ID: c.ID, Status: status, Command: b.command(c)}
}

func (b *stage) run(ctx context.Context, c checks.Check, changed []string) result {
	var ran checks.Result
	if c.Missing == "" {
		ran = b.shell.Run(ctx, c.Command, nil)
	}
	shown := b.describe(c, "")
	// The judge reads the files that were tested, which it finds outside the sandbox.
	judge := checks.Shell{Root: b.copy.Dir(), Environ: b.shell.Environ}
	c.Cwd = judge.Root + strings.TrimPrefix(c.Cwd, b.shell.Root)
	outcome := judge.Judge(c, ran, changed)

	output := strings.ReplaceAll(strings.TrimSpace(strings.TrimRight(ran.Stdout, "\n")+"\n"+ran.Stderr), b.shell.Root+"/", "")
	if b.shell.Start != nil && outcome.Status != checks.Passed {
		output = strings.TrimSpace(output + "\n\n" + b.policy.Explain(output))
	}
	shown.Status, shown.Seconds = string(outcome.Status), ran.DurationSeconds
	shown.Detail, shown.Output = b.agent.Secrets.String(outcome.Detail), b.agent.Secrets.String(output)
	return result{shown, b.tree, outcome.Failures}
}
