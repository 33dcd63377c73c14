package main

import (
	"cmp"
	"fmt"
	"math"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"free4chat-agent/runtime/daemon"
	"free4chat-agent/runtime/daemon/logfile"
	"free4chat-agent/runtime/daemon/statedir"
	"free4chat-agent/runtime/store"
)

const defaultTail = 200

func newLogsCommand() *cobra.Command {
	var instance string
	var tail int
	var harness bool
	cmd := &cobra.Command{
		Use:   "logs",
		Short: "Show the end of the daemon's log, or of a Harness's",
		Example: `  free4chat-agent logs --tail 20
  free4chat-agent logs --harness`,
		Args: cobra.NoArgs,
		RunE: inState(func(cmd *cobra.Command, dir statedir.Dir, _ []string) error {
			path, about := dir.Log(), instance
			if harness {
				path, about = "", ""
				for _, id := range dir.HarnessLogs() {
					if instance == "" || instance == id {
						path = dir.HarnessLog(id)
						break
					}
				}
			}
			var lines []string
			if path != "" {
				var err error
				if lines, err = logfile.Tail(path, about, cmp.Or(tail, defaultTail)); err != nil {
					return err
				}
			}
			if len(lines) == 0 {
				lines = []string{"(nothing has been logged)"}
			}
			return printLines(cmd, lines...)
		}),
	}
	instanceVar(cmd, &instance, "only lines about the Agent with this instance `ID`")
	numberVar(cmd, &tail, "tail", "how many lines (default 200)", 0, math.MaxInt)
	cmd.Flags().BoolVar(&harness, "harness", false, "show a Harness's own error output (default: the latest Harness)")
	return cmd
}

func newAuditCommand() *cobra.Command {
	var tail int
	cmd := &cobra.Command{
		Use:   "audit",
		Short: "Show what was approved, refused or invoked on this machine, and by whom",
		Example: `  free4chat-agent audit --tail 20
  free4chat-agent audit --json | jq '.[] | select(.standing)'`,
		Args: cobra.NoArgs,
		RunE: inState(func(cmd *cobra.Command, dir statedir.Dir, _ []string) error {
			decisions, err := daemon.Audit(cmd.Context(), dir, tail)
			switch {
			case err != nil:
				return err
			case wantsJSON(cmd):
				return printJSON(cmd, decisions)
			case len(decisions) == 0:
				return printLines(cmd, "No Agent has asked for an approval on this machine.")
			}
			var lines []string
			for _, d := range decisions {
				lines = append(lines, describeDecision(d)...)
			}
			return printLines(cmd, lines...)
		}),
	}
	numberVar(cmd, &tail, "tail", "how many of the newest entries (default: all)", 1, math.MaxInt)
	return cmd
}

func describeDecision(d store.Decision) []string {
	head := d.Time.Local().Format(time.DateTime) + "  " + d.Outcome
	if d.Who != "" {
		head += " by " + d.Who
	}
	if d.Standing {
		head += fmt.Sprintf(", as a STANDING GRANT (%s)", d.OptionName)
	}
	about := "Room " + d.RoomID
	if d.RoomID == "" {
		about = "From the command line"
	}
	if d.Fingerprint != "" {
		about += ", fingerprint " + d.Fingerprint
	}
	return []string{head, "    " + strings.TrimPrefix(d.Kind+": ", ": ") + d.What, "    " + about}
}
