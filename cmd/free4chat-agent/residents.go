package main

import (
	"io"

	"github.com/spf13/cobra"

	"free4chat-agent/runtime/daemon"
	"free4chat-agent/runtime/daemon/statedir"
)

func newStatusCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "status",
		Short: "List the Agents on this machine",
		Args:  cobra.NoArgs,
		RunE: inState(func(cmd *cobra.Command, dir statedir.Dir, _ []string) error {
			all, err := daemon.Ask(cmd.Context(), dir, daemon.OpStatus, daemon.None{})
			if err != nil {
				return err
			}
			return printSorted(cmd, append([]daemon.Status{}, all...))
		}),
	}
}

func newLeaveCommand() *cobra.Command {
	return &cobra.Command{
		Use:               "leave INSTANCE_ID",
		Short:             "Take one Agent out of its Room and end its Harness",
		Example:           `  free4chat-agent leave 5d0c1f0e-7a42-4c55-9b1d-2f6e8a90c311`,
		Args:              oneArgument("the Agent's instanceId, as free4chat-agent status lists it"),
		ValidArgsFunction: completeInstances,
		RunE: inState(func(cmd *cobra.Command, dir statedir.Dir, args []string) error {
			left, err := daemon.Ask(cmd.Context(), dir, daemon.OpLeave, daemon.For[daemon.None]{InstanceID: args[0]})
			if err != nil {
				return err
			}
			if left.Unknown {
				remark(cmd, "No Agent here had that instanceId; free4chat-agent status lists those that are running.")
			}
			return printLeft(cmd, left)
		}),
	}
}

func newStopCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "stop",
		Short: "Take every Agent out of its Room and end the daemon",
		Args:  cobra.NoArgs,
		RunE: inState(func(cmd *cobra.Command, dir statedir.Dir, _ []string) error {
			left, err := daemon.Stop(cmd.Context(), dir)
			if err != nil {
				return err
			}
			return printLeft(cmd, left)
		}),
	}
}

func printLeft(cmd *cobra.Command, left daemon.Left) error {
	for _, path := range left.KeptWorkspaces {
		remark(cmd, "The Agent's files are kept in "+path)
	}
	return printSorted(cmd, daemon.Left{InstanceID: left.InstanceID, State: left.State})
}

func newDaemonCommand() *cobra.Command {
	var detached daemon.Lifetime
	cmd := &cobra.Command{
		Use:    "daemon",
		Short:  "Run the daemon in the foreground",
		Long:   "Run the daemon in the foreground. Other commands start one in the background when they need it.",
		Hidden: true,
		Args:   cobra.NoArgs,
		RunE: inState(func(cmd *cobra.Command, dir statedir.Dir, _ []string) error {
			if detached != "" {
				return daemon.Run(cmd.Context(), dir, detached, io.Discard)
			}
			return daemon.Run(cmd.Context(), dir, daemon.Lasting, cmd.ErrOrStderr())
		}),
	}
	choiceVar(cmd, &detached, "detached", "how another command starts it", string(daemon.Lasting), string(daemon.WhileUsed), string(daemon.OnTrial))
	cmd.Flag("detached").Hidden = true
	return cmd
}
