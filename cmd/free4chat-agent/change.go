package main

import (
	"bytes"
	"errors"
	"fmt"
	"os"
	"strings"
	"text/tabwriter"

	"github.com/spf13/cobra"
	"golang.org/x/term"

	"free4chat-agent/internal/plain"
	"free4chat-agent/room"
	"free4chat-agent/runtime/daemon"
	"free4chat-agent/runtime/daemon/statedir"
)

func newChangeCommand() *cobra.Command {
	change := parent("change", "Read and land the Changes that Agents have made, with or without a Room")
	var force bool
	var message string
	decide := func(action room.ChangeAction, short string) *cobra.Command {
		return changeCommand(string(action), short, func(cmd *cobra.Command, dir statedir.Dir, c daemon.ChangeCommand) error {
			c.Action, c.Force, c.Message, c.Environ = action, force, message, os.Environ()
			result, err := daemon.OnChanges(cmd.Context(), dir, daemon.OpChangeDecide, c, nil)
			if err != nil {
				return err
			}
			return printDecided(cmd, action, result)
		})
	}
	apply := decide(room.DoApply, "Merge a Change into the project's files, after running any checks that are due")
	apply.Flags().BoolVar(&force, "force", false, "apply it unchecked, or in spite of a failing check")
	commit := decide(room.DoCommit, "Commit a Change on a new branch, and touch no file")
	commit.Flags().StringVarP(&message, "message", "m", "", "the commit's `MESSAGE` (default: the Task's request)")

	change.AddCommand(
		&cobra.Command{Use: "list", Short: "List the Changes, oldest first", Args: cobra.NoArgs, RunE: inState(listChanges)},
		changeCommand("diff", "Print a Change's patch, as git apply takes it", printPatch),
		changeCommand("path", "Print the folder of a waiting Change's copy, to open it in an editor", printCopyPath),
		apply, commit,
		decide(room.DoDiscard, "End a Change; it can be restored for 14 days"),
		decide(room.DoRestore, "Bring a discarded or reverted Change back for review"),
		decide(room.DoRevert, "Take an applied Change back out of the project's files"),
	)
	return change
}

func changeCommand(name, short string, run func(*cobra.Command, statedir.Dir, daemon.ChangeCommand) error) *cobra.Command {
	return &cobra.Command{
		Use: name + " ID", Short: short, Args: cobra.ExactArgs(1), ValidArgsFunction: completeChanges,
		RunE: inState(func(cmd *cobra.Command, dir statedir.Dir, args []string) error {
			return run(cmd, dir, daemon.ChangeCommand{ChangeDecision: room.ChangeDecision{ChangeID: args[0]}})
		}),
	}
}

func completeChanges(cmd *cobra.Command, _ []string, _ string) (ids []string, _ cobra.ShellCompDirective) {
	if dir, err := statedir.FromEnv(); err == nil {
		all, _ := daemon.Call(cmd.Context(), dir, daemon.OpChangeList, daemon.None{}) // no daemon, no ids
		for _, c := range all {
			ids = append(ids, cobra.CompletionWithDesc(c.ChangeID, plain.Line(string(c.State)+": "+c.Title)))
		}
	}
	return ids, cobra.ShellCompDirectiveNoFileComp
}

func listChanges(cmd *cobra.Command, dir statedir.Dir, _ []string) error {
	all, err := daemon.OnChanges(cmd.Context(), dir, daemon.OpChangeList, daemon.None{}, nil)
	switch {
	case err != nil:
		return err
	case wantsJSON(cmd):
		return printJSON(cmd, all)
	case len(all) == 0:
		return printLines(cmd, "There is no Change. One appears when an Agent has edited its copy of a git project.")
	}
	table := tabwriter.NewWriter(cmd.OutOrStdout(), 0, 0, 2, ' ', 0)
	fmt.Fprintln(table, "ID\tSTATE\tFILES\tCHECKS\tREQUEST\tPROJECT")
	for _, c := range all {
		var added, removed int
		for _, f := range c.Files {
			added, removed = added+f.Added, removed+f.Removed
		}
		fmt.Fprintf(table, "%s\t%s\t%d (+%d -%d)\t%s\t%s\t%s\n",
			c.ChangeID, c.State, len(c.Files), added, removed, worstCheck(c.Checks), plain.Line(c.Title), plain.Line(c.Project))
	}
	return table.Flush()
}

func worstCheck(checks []room.Check) string {
	worst := "none"
	for _, k := range checks {
		if worst == "none" || worst == room.CheckPassed || k.Status == room.CheckFailed {
			worst = k.Status
		}
	}
	return worst
}

// printPatch gives a terminal no control character, and anything else every byte.
func printPatch(cmd *cobra.Command, dir statedir.Dir, c daemon.ChangeCommand) error {
	var patch bytes.Buffer
	if _, err := daemon.OnChanges(cmd.Context(), dir, daemon.OpChangeDiff, c, &patch); err != nil {
		return err
	}
	text := patch.String()
	if out, ok := cmd.OutOrStdout().(*os.File); ok && term.IsTerminal(int(out.Fd())) {
		text = plain.Text(text)
	}
	_, err := fmt.Fprint(cmd.OutOrStdout(), text)
	return err
}

func printCopyPath(cmd *cobra.Command, dir statedir.Dir, c daemon.ChangeCommand) error {
	path, err := daemon.OnChanges(cmd.Context(), dir, daemon.OpChangePath, c, nil)
	switch {
	case err != nil:
		return err
	case wantsJSON(cmd):
		return printJSON(cmd, map[string]string{"path": path})
	}
	return printLines(cmd, path)
}

func printDecided(cmd *cobra.Command, action room.ChangeAction, c daemon.Change) error {
	switch done := !c.State.Allows(action); {
	case c.State == room.ChangeConflict && action == room.DoApply:
		return fmt.Errorf("nothing was written, because the Change conflicts with the project in %s; have its Agent resolve that in the Room, or commit the Change and merge its branch",
			plain.Cut(strings.Join(c.Conflicts, ", "), 400))
	case !done && action == room.DoApply && worstCheck(c.Checks) == room.CheckFailed:
		return errors.New(c.Note + " To apply it anyway, add --force.")
	case !done:
		return errors.New(c.Note)
	case wantsJSON(cmd):
		return printJSON(cmd, c)
	}
	line := fmt.Sprintf("The Change %s is %s.", c.ChangeID, c.State)
	if c.Branch != "" {
		line = fmt.Sprintf("The Change %s is committed on the branch %s.", c.ChangeID, c.Branch)
	}
	return printLines(cmd, plain.Distinct([]string{line, c.Link, c.Note})...)
}
