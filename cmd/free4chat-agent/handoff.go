package main

import (
	"path/filepath"

	"github.com/spf13/cobra"

	"free4chat-agent/runtime/daemon"
	"free4chat-agent/runtime/daemon/statedir"
)

type handoffFlags struct {
	list, status, clear bool
	daemon.Adoption
	instance, cursor string
}

func newHandoffCommand() *cobra.Command {
	var f handoffFlags
	cmd := &cobra.Command{
		Use:   "handoff",
		Short: "Continue one of the Harness's own sessions in the next Task",
		Example: `  free4chat-agent handoff --list --cwd .
  free4chat-agent handoff --adopt SESSION_ID --cwd .`,
		Args: cobra.NoArgs,
		RunE: inState(func(cmd *cobra.Command, dir statedir.Dir, _ []string) error {
			result, err := f.run(cmd, dir)
			if err != nil {
				return err
			}
			return printSorted(cmd, result)
		}),
	}
	flags := cmd.Flags()
	flags.SortFlags = false
	flags.BoolVar(&f.list, "list", false, "list the sessions")
	flags.StringVar(&f.SessionID, "adopt", "", "give the next Task the session with this `ID`")
	flags.BoolVar(&f.status, "status", false, "say whether a session is waiting for a Task")
	flags.BoolVar(&f.clear, "clear", false, "take back --adopt")
	flags.StringVar(&f.Cwd, "cwd", "", "the sessions' project `FOLDER`")
	flags.StringVar(&f.cursor, "cursor", "", "with --list, the `TOKEN` in nextCursor")
	flags.StringVar(&f.HumanID, "human", "", "with --adopt, wait for a Task by the participant with this `ID`")
	instanceVar(cmd, &f.instance, "the Agent's instance `ID` (default: the only one)")
	cmd.MarkFlagsOneRequired("list", "adopt", "status", "clear")
	cmd.MarkFlagsMutuallyExclusive("list", "adopt", "status", "clear")
	return cmd
}

func (f *handoffFlags) run(cmd *cobra.Command, dir statedir.Dir) (result any, err error) {
	// An absolute path stays as typed: a Harness matches it as a string.
	if f.Cwd != "" && !filepath.IsAbs(f.Cwd) {
		if f.Cwd, err = filepath.Abs(f.Cwd); err != nil {
			return nil, errNoCurrentFolder
		}
	}
	switch {
	case f.list:
		page, err := callResident(cmd, dir, daemon.OpHandoffList, f.instance, daemon.SessionQuery{Cwd: f.Cwd, Cursor: f.cursor})
		type row struct{ Cwd, SessionID, Title, UpdatedAt string } // scripts expect these capitals
		rows := []row{}
		for _, s := range page.Sessions {
			rows = append(rows, row{s.Cwd, s.ID, s.Title, s.UpdatedAt})
		}
		return map[string]any{"sessions": rows, "nextCursor": page.NextCursor}, err
	case f.SessionID != "":
		_, err := callResident(cmd, dir, daemon.OpHandoffAdopt, f.instance, f.Adoption)
		return map[string]any{"armed": true, "humanParticipantId": f.HumanID, "state": "armed"}, err
	case f.status:
		return callResident(cmd, dir, daemon.OpHandoffState, f.instance, daemon.None{})
	case f.clear:
		_, err := callResident(cmd, dir, daemon.OpHandoffClear, f.instance, daemon.None{})
		return map[string]string{"state": "cleared"}, err
	}
	return nil, usagef("give --list, --adopt with a session id, --status or --clear")
}
