package main

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"free4chat-agent/internal/plain"
	"free4chat-agent/runtime/daemon"
	"free4chat-agent/runtime/daemon/ipc"
	"free4chat-agent/runtime/daemon/statedir"
)

// inState adapts a command that works on the state directory.
func inState(run func(*cobra.Command, statedir.Dir, []string) error) func(*cobra.Command, []string) error {
	return func(cmd *cobra.Command, args []string) error {
		dir, err := statedir.FromEnv()
		if err != nil {
			return err
		}
		return run(cmd, dir, args)
	}
}

// relay returns a command that has one resident run op with args, and prints
// the result. The steps of prepare complete args once the flags are parsed.
func relay[A, R any](use, short string, op ipc.Op[daemon.For[A], R], args *daemon.For[A], prepare ...func() error) *cobra.Command {
	cmd := &cobra.Command{
		Use: use, Short: short, Args: cobra.NoArgs,
		RunE: inState(func(cmd *cobra.Command, dir statedir.Dir, _ []string) error {
			for _, step := range prepare {
				if err := step(); err != nil {
					return err
				}
			}
			result, err := callResident(cmd, dir, op, args.InstanceID, args.Args)
			if err != nil {
				return err
			}
			return printSorted(cmd, result)
		}),
	}
	instanceVar(cmd, &args.InstanceID, "act as the Agent with this instance `ID` (default: the only one)")
	return cmd
}

// callResident starts no daemon: a new one would have no Agent ready to act.
func callResident[A, R any](cmd *cobra.Command, dir statedir.Dir, op ipc.Op[daemon.For[A], R], id string, args A) (R, error) {
	result, err := daemon.Call(cmd.Context(), dir, op, daemon.For[A]{InstanceID: id, Args: args})
	if errors.Is(err, statedir.ErrNoDaemon) {
		err = daemon.ErrNoResident
	}
	return result, err
}

func instanceVar(cmd *cobra.Command, id *string, usage string) {
	cmd.Flags().StringVar(id, "instance", "", usage)
	complete(cmd, "instance", completeInstances)
}

func completeInstances(cmd *cobra.Command, _ []string, _ string) (ids []string, _ cobra.ShellCompDirective) {
	if dir, err := statedir.FromEnv(); err == nil {
		all, _ := daemon.Call(cmd.Context(), dir, daemon.OpStatus, daemon.None{}) // no daemon, no ids
		for _, s := range all {
			ids = append(ids, cobra.CompletionWithDesc(s.InstanceID, plain.Line(s.Name+" in "+s.RoomID)))
		}
	}
	return ids, cobra.ShellCompDirectiveNoFileComp
}

// printSorted is printJSON with the keys of every object in order, as scripts
// written for Free4Chat's own Runtime get them.
func printSorted(cmd *cobra.Command, v any) error {
	data, err := json.Marshal(v)
	if err != nil {
		return err
	}
	var generic any
	decoder := json.NewDecoder(bytes.NewReader(data))
	decoder.UseNumber()
	if err := decoder.Decode(&generic); err != nil {
		return err
	}
	return printJSON(cmd, generic)
}

// printLines writes lines that may hold anyone's text, each as one line.
func printLines(cmd *cobra.Command, lines ...string) error {
	var text strings.Builder
	for _, line := range lines {
		text.WriteString(plain.Line(line) + "\n")
	}
	_, err := fmt.Fprint(cmd.OutOrStdout(), text.String())
	return err
}

// remark tells the operator something on stderr, apart from the result.
func remark(cmd *cobra.Command, line string) {
	fmt.Fprintln(cmd.ErrOrStderr(), plain.Line(line))
}
