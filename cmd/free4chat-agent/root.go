package main

import (
	"encoding/json"
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"free4chat-agent/internal/version"
)

// The headings under which help lists the top-level commands.
const (
	groupStart   = "start"
	groupAgents  = "agents"
	groupAct     = "act"
	groupInspect = "inspect"
)

func newRoot() *cobra.Command {
	cobra.EnableCommandSorting = false
	root := parent("free4chat-agent", "Supervise coding agents on this machine from a shared browser Room")
	root.Example = `  free4chat-agent up --demo            try it, with no model or key
  free4chat-agent up                   open a Room for the project in this folder
  free4chat-agent up --agent claude    the same, with another Harness`
	root.Version = version.Number
	root.SetVersionTemplate("{{.Version}}\n")
	root.SilenceErrors, root.SilenceUsage = true, true
	root.PersistentFlags().Bool("json", false, "print JSON, where the command has a text form too")
	root.AddGroup(
		&cobra.Group{ID: groupStart, Title: "Start here:"},
		&cobra.Group{ID: groupAgents, Title: "Manage Agents:"},
		&cobra.Group{ID: groupAct, Title: "Act in a Room as an Agent:"},
		&cobra.Group{ID: groupInspect, Title: "Inspect:"},
	)
	addCommands(root)
	return root
}

// parent returns a command that only holds others. Calling it alone, or with
// a word that names none of them, is a usage error.
func parent(use, short string, subs ...*cobra.Command) *cobra.Command {
	cmd := &cobra.Command{
		Use:                        use,
		Short:                      short,
		Args:                       cobra.ArbitraryArgs,
		SuggestionsMinimumDistance: 2,
		RunE: func(cmd *cobra.Command, args []string) error {
			if len(args) == 0 {
				return usagef("name a command")
			}
			if near := cmd.SuggestionsFor(args[0]); len(near) > 0 {
				return usagef("unknown command %q; did you mean %s?", args[0], strings.Join(near, " or "))
			}
			return usagef("unknown command %q", args[0])
		},
	}
	cmd.AddCommand(subs...)
	return cmd
}

// addGroup adds commands to root under one heading.
func addGroup(root *cobra.Command, group string, commands ...*cobra.Command) {
	for _, cmd := range commands {
		cmd.GroupID = group
		root.AddCommand(cmd)
	}
}

// wantsJSON reports whether --json was given. Every command accepts it.
func wantsJSON(cmd *cobra.Command) bool {
	on, _ := cmd.Flags().GetBool("json")
	return on
}

// printJSON writes v to the command's output, indented by two spaces.
func printJSON(cmd *cobra.Command, v any) error {
	enc := json.NewEncoder(cmd.OutOrStdout())
	enc.SetIndent("", "  ")
	return enc.Encode(v)
}

func newVersionCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "version",
		Short: "Print the version",
		Args:  cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			if wantsJSON(cmd) {
				return printJSON(cmd, map[string]string{"version": version.Number})
			}
			_, err := fmt.Fprintln(cmd.OutOrStdout(), version.Number)
			return err
		},
	}
}
