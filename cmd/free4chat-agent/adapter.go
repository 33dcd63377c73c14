package main

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"free4chat-agent/adapter"
	"free4chat-agent/runtime/daemon"
)

func newAdapterCommand() *cobra.Command {
	var which daemon.AdapterName
	reload := askCommand("reload", "Accept an Adapter's files as they are now, and start it anew", daemon.OpAdapterReload, &which,
		func(cmd *cobra.Command, _ adapter.Status) error {
			return printJSON(cmd, map[string]bool{"reloaded": true})
		})
	remove := askCommand("remove", "Stop an Adapter and forget it", daemon.OpAdapterRemove, &which, func(cmd *cobra.Command, found bool) error {
		// The official Runtime's remove succeeds with nothing registered.
		if !found && cmd.Flags().Changed("name") {
			return fmt.Errorf("no Adapter is named %q; see: free4chat-agent capability adapter list", which.Name)
		} else if !found {
			remark(cmd, "No Adapter is named "+which.Name+". To remove another, give its --name.")
		}
		return printJSON(cmd, map[string]bool{"removed": true})
	})
	for _, cmd := range []*cobra.Command{reload, remove} {
		cmd.Flags().StringVar(&which.Name, "name", adapter.DefaultName, "`NAME` of the Adapter")
	}
	list := askCommand("list", "Show each Adapter's state and the end of its stderr", daemon.OpAdapterList, new(daemon.None), printAdapters)
	return parent("adapter", "Manage the programs behind local capabilities", newAdapterRegisterCommand(), list, reload, remove, newAdapterCheckCommand())
}

func newAdapterRegisterCommand() *cobra.Command {
	var r adapter.Registration
	var hosted bool
	cmd := askCommand("register", "Start an Adapter, and keep it running", daemon.OpAdapterRegister, &r, printRegistered, func() error {
		if hosted {
			r.ChosenAt = time.Now()
		}
		return locateAdapter(&r)
	})
	cmd.Long = `Start an Adapter, and keep it running with this and later daemons.

It runs as you, with no sandbox. People in a Room, other than viewers, can call
its actions from an App that an Agent of this machine has published.`
	cmd.Example = `  free4chat-agent capability adapter register --exec python3 --arg fan.py
  free4chat-agent capability adapter register --exec ./lamp --name lamp --resident Wren --timeout 5s`
	adapterFlags(cmd, &r)
	cmd.Flags().StringVar(&r.Name, "name", adapter.DefaultName, "its `NAME`; an Adapter of that name is replaced")
	cmd.Flags().StringArrayVar(&r.Residents, "resident", nil, "offer it only in the Room of the Agent with this `NAME` or instance id (repeatable)")
	cmd.Flags().BoolVar(&hosted, "hosted", false, "make it the one shown in hosted Rooms, which take only one")
	return cmd
}

func adapterFlags(cmd *cobra.Command, r *adapter.Registration) {
	cmd.Flags().StringVar(&r.Command, "exec", "", "the `PROGRAM` to run, without a shell")
	cmd.Flags().StringArrayVar(&r.Args, "arg", nil, "an `ARGUMENT` for it (repeatable, at most 16)")
	cmd.Flags().DurationVar(&r.Timeout, "timeout", adapter.DefaultTimeout, "how long it has for each call, at most 1m")
	require(cmd, "exec")
}

// locateAdapter gives r the directory and environment of this command.
func locateAdapter(r *adapter.Registration) (err error) {
	if r.Timeout <= 0 {
		return usagef("--timeout must be above zero")
	}
	r.Env = adapter.Environment(os.Environ())
	r.Dir, err = os.Getwd()
	return err
}

func printRegistered(cmd *cobra.Command, s adapter.Status) error {
	remark(cmd, fmt.Sprintf("Adapter %s offers %s in the Rooms of %s.", s.Name, s.Capability.CapabilityID, exposure(s)))
	return printJSON(cmd, map[string]bool{"registered": true})
}

func exposure(s adapter.Status) string {
	return cmp.Or(strings.Join(s.Residents, ", "), "every Agent of this machine")
}

// adapterEntry is one entry of "capability adapter list --json".
type adapterEntry struct {
	Name         string        `json:"name"`
	State        adapter.State `json:"state"`
	Pid          int           `json:"pid,omitempty"`
	CapabilityID string        `json:"capabilityId,omitempty"`
	Executable   string        `json:"executable"`
	Args         []string      `json:"args,omitempty"`
	Dir          string        `json:"dir"`
	TimeoutMs    int64         `json:"timeoutMs"`
	Residents    []string      `json:"residents,omitempty"`
	Pins         []adapter.Pin `json:"pins"`
	ChangedFile  string        `json:"changedFile,omitempty"`
	Failures     int           `json:"failures"`
	LastError    string        `json:"lastError,omitempty"`
	Stderr       string        `json:"stderr,omitempty"`
}

func printAdapters(cmd *cobra.Command, list daemon.Adapters) error {
	if list.NotImported != "" {
		remark(cmd, list.NotImported)
	}
	entries := []adapterEntry{}
	var lines []string
	for _, s := range list.All {
		e := adapterEntry{
			Name: s.Name, State: s.State, Pid: s.Pid, Executable: s.Executable, Args: s.Args, Dir: s.Dir,
			TimeoutMs: s.Timeout.Milliseconds(), Residents: s.Residents, Pins: s.Pins, ChangedFile: s.ChangedFile,
			Failures: s.Failures, LastError: s.LastError, Stderr: s.Stderr,
		}
		if s.Capability != nil {
			e.CapabilityID = s.Capability.CapabilityID
		}
		entries, lines = append(entries, e), append(lines, describeAdapter(s)...)
	}
	switch {
	case wantsJSON(cmd):
		return printJSON(cmd, entries)
	case len(entries) == 0:
		return printLines(cmd, "No Adapter is registered. See: free4chat-agent capability adapter register --help")
	case len(entries) > 1:
		lines = append(lines, "A hosted Room is shown only the first of these that its Agent offers.")
	}
	return printLines(cmd, lines...)
}

func describeAdapter(s adapter.Status) []string {
	lines := []string{s.Name + ": " + string(s.State), "    runs " + strings.Join(append([]string{s.Executable}, s.Args...), " ")}
	if s.Capability != nil {
		lines = append(lines, fmt.Sprintf("    offers %s in the Rooms of %s", s.Capability.CapabilityID, exposure(s)))
	}
	if s.ChangedFile != "" {
		lines = append(lines, fmt.Sprintf("    %s has changed; check it, then run: free4chat-agent capability adapter reload --name %s", s.ChangedFile, s.Name))
	}
	if s.Failures > 0 && s.State != adapter.Changed {
		lines = append(lines, fmt.Sprintf("    failure %d: %s", s.Failures, s.LastError))
	}
	return append(lines, stderrLines(s.Stderr)...)
}

// stderrLines quotes the last few lines that an Adapter printed.
func stderrLines(stderr string) (lines []string) {
	const shown = 10
	for line := range strings.Lines(strings.TrimSpace(stderr)) {
		lines = append(lines, "    stderr | "+strings.TrimRight(line, "\r\n"))
	}
	return lines[max(0, len(lines)-shown):]
}

func newAdapterCheckCommand() *cobra.Command {
	var r adapter.Registration
	cmd := &cobra.Command{
		Use: "check", Short: "Try an Adapter without registering it, and say what is wrong", Args: cobra.NoArgs,
		Example: `  free4chat-agent capability adapter check --exec python3 --arg fan.py`,
		RunE: func(cmd *cobra.Command, _ []string) error {
			if err := locateAdapter(&r); err != nil {
				return err
			}
			report := adapter.Check(cmd.Context(), r)
			if err := printCheck(cmd, report); err != nil || report.OK {
				return err
			}
			return errors.New("the Adapter failed its check")
		},
	}
	adapterFlags(cmd, &r)
	return cmd
}

func printCheck(cmd *cobra.Command, report adapter.Report) error {
	if wantsJSON(cmd) {
		return printJSON(cmd, report)
	}
	var lines []string
	for _, step := range report.Steps {
		if step.Fault == "" {
			lines = append(lines, "ok    "+step.Name)
			continue
		}
		lines = append(lines, "FAIL  "+step.Name)
		for fault := range strings.SplitSeq(step.Fault, "\n") {
			lines = append(lines, "    "+fault)
		}
	}
	lines = append(lines, stderrLines(report.Stderr)...)
	if report.OK {
		lines = append(lines, report.Capability.CapabilityID+" can be registered. Its actions were not tried.")
	}
	return printLines(cmd, lines...)
}
