package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"sync"

	"github.com/spf13/cobra"

	"free4chat-agent/acp"
	"free4chat-agent/internal/sandbox"
	"free4chat-agent/internal/version"
	"free4chat-agent/runtime/daemon/statedir"
)

type doctorReport struct {
	Package   string        `json:"package"`
	Version   string        `json:"version"`
	Runtime   string        `json:"runtime"`
	GoVersion string        `json:"goVersion"`
	Platform  string        `json:"platform"`
	Launchers []acp.Probe   `json:"launchers"`
	Sandbox   sandboxReport `json:"sandbox"`
}

type sandboxReport struct {
	Ready  bool   `json:"ready"`
	Reason string `json:"reason,omitempty"`
	Detail string `json:"detail,omitempty"`
	Cure   string `json:"cure,omitempty"`
}

func probeSandbox(ctx context.Context, dir statedir.Dir) sandboxReport {
	where := string(dir)
	if _, err := os.Stat(where); err != nil { // doctor makes no state directory
		where = filepath.Dir(where)
	}
	err := sandbox.Probe(ctx, where)
	if why, ok := errors.AsType[*sandbox.Unavailable](err); ok {
		return sandboxReport{Reason: why.Reason, Detail: why.Cause.Error(), Cure: why.Cure}
	}
	return sandboxReport{Ready: err == nil}
}

func (r sandboxReport) lines() []string {
	if r.Ready {
		return []string{"Sandbox: ready"}
	}
	lines := []string{"Sandbox: none, because " + r.Reason + ". Each command needs a card."}
	if r.Detail != r.Reason {
		lines = append(lines, "  "+r.Detail)
	}
	for line := range strings.Lines(r.Cure) {
		lines = append(lines, "  "+strings.TrimSuffix(line, "\n"))
	}
	return lines
}

func newDoctorCommand() *cobra.Command {
	var flags launchFlags
	cmd := &cobra.Command{
		Use:   "doctor",
		Short: "See which Harnesses can run here, or try one",
		Long: `See which Harnesses can run on this machine, and whether it has a sandbox.

With --agent or --agent-command, start that Harness in an empty folder, send it
one short prompt and report each step. Nothing that it asks to do is approved.`,
		Example: `  free4chat-agent doctor
  free4chat-agent doctor --agent-command python3 --agent-arg my_agent.py`,
		Args: cobra.NoArgs,
		RunE: inState(func(cmd *cobra.Command, dir statedir.Dir, _ []string) error {
			if err := flags.checkUsage(); err != nil {
				return err
			}
			if flags.Agent != "" || flags.AgentCommand != "" {
				return tryHarness(cmd, dir, &flags)
			}
			return printDoctor(cmd, doctorReport{
				Package: "free4chat-agent", Version: version.Number, Runtime: "go",
				GoVersion: runtime.Version(), Platform: runtime.GOOS + "/" + runtime.GOARCH,
				Launchers: probe(cmd.Context(), dir, acp.Launchers()...), Sandbox: probeSandbox(cmd.Context(), dir),
			})
		}),
	}
	flags.addHarnessFlags(cmd, "a Harness to try")
	return cmd
}

func probe(ctx context.Context, dir statedir.Dir, launchers ...acp.Launcher) []acp.Probe {
	probes := make([]acp.Probe, len(launchers))
	var all sync.WaitGroup
	for i, l := range launchers {
		all.Go(func() { probes[i] = l.Probe(ctx, acp.Config{Environ: os.Environ(), StateDir: string(dir)}) })
	}
	all.Wait()
	return probes
}

func printDoctor(cmd *cobra.Command, r doctorReport) error {
	if wantsJSON(cmd) {
		return printJSON(cmd, r)
	}
	lines := []string{r.Package + " " + r.Version, r.Platform + ", " + r.GoVersion}
	for _, p := range r.Launchers {
		state := "unavailable"
		if p.Ready {
			state = "ready"
		} else if p.ExecutableAvailable {
			state = "available"
		}
		lines = append(lines, fmt.Sprintf("  %s: %s | %s | %s", p.ID, state, p.Maturity, p.Security))
		if p.Untested {
			lines = append(lines, "    Untested, so it runs outside the sandbox unless you pass --sandbox.")
		}
		if p.Note != "" {
			lines = append(lines, "    "+p.Note)
		}
	}
	return printLines(cmd, append(lines, r.Sandbox.lines()...)...)
}

func tryHarness(cmd *cobra.Command, dir statedir.Dir, flags *launchFlags) error {
	config, err := resolve(&flags.Launch)
	if err != nil {
		return err
	}
	config.StateDir, config.Version = string(dir), version.Number
	config.Progress = func(line string) { remark(cmd, line) }
	if config.Self, err = os.Executable(); err != nil {
		return err
	}
	if config.Dir, err = os.MkdirTemp("", "free4chat-doctor-"); err != nil {
		return err
	}
	defer os.Remove(config.Dir) // stays if the Harness wrote to it

	steps := acp.Check(cmd.Context(), config)
	if err := cmd.Context().Err(); err != nil {
		return err
	}
	last := steps[len(steps)-1]
	if wantsJSON(cmd) {
		err = printJSON(cmd, map[string]any{"ok": last.OK, "steps": steps})
	} else {
		var lines []string
		for _, s := range steps {
			lines = append(lines, strings.Join([]string{map[bool]string{true: "✓", false: "✗"}[s.OK], s.Name + ":", s.Detail}, " "))
		}
		err = printLines(cmd, lines...)
	}
	if !last.OK {
		err = errors.Join(err, fmt.Errorf("the Harness failed at %s; add --acp-trace FILE to see its messages", last.Name))
	}
	return err
}
