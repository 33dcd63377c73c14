package main

import (
	"encoding/json"
	"errors"
	"fmt"

	"github.com/spf13/cobra"

	"free4chat-agent/room"
	"free4chat-agent/runtime/daemon"
	"free4chat-agent/runtime/daemon/ipc"
	"free4chat-agent/runtime/daemon/statedir"
)

func newCapabilityCommand() *cobra.Command {
	list := askCommand("list", "List the capabilities that can be called now", daemon.OpCapabilityList, new(daemon.None), printTyped[[]room.Descriptor])

	var call daemon.CapabilityCall
	describe := askCommand("describe", "Show a capability's actions", daemon.OpCapabilityDescribe, &call, printDescription)
	observe := askCommand("observe", "Read a capability's state", daemon.OpCapabilityObserve, &call, func(cmd *cobra.Command, state json.RawMessage) error {
		return printJSON(cmd, map[string]any{"capabilityId": call.CapabilityID, "state": state})
	})

	var args string
	invoke := askCommand("invoke", "Run an action of a capability", daemon.OpCapabilityInvoke, &call, printTyped[json.RawMessage], func() error {
		switch call.Args = json.RawMessage(args); {
		case !json.Valid(call.Args):
			return errors.New(`--args is not JSON; write it as in --args '{"level":2}'`)
		case room.CompactSize(call.Args) > room.MaxActionArgsBytes:
			return fmt.Errorf("%w: --args may have %d bytes", room.ErrPayloadTooLarge, room.MaxActionArgsBytes)
		}
		return nil
	})
	invoke.Example = `  free4chat-agent capability invoke --id desk_fan --action set_speed --args '{"level":2}'`
	invoke.Flags().StringVar(&call.Action, "action", "", "`NAME` of the action")
	invoke.Flags().StringVar(&args, "args", "{}", "its arguments, as a `JSON` object")

	for _, cmd := range []*cobra.Command{describe, observe, invoke} {
		cmd.Flags().StringVar(&call.CapabilityID, "id", "", "capability `ID`, as list shows it")
	}
	require(describe, "id")
	require(observe, "id")
	require(invoke, "id", "action")
	return parent("capability", "Register and call Adapters for local devices and services", newAdapterCommand(), list, describe, observe, invoke)
}

// askCommand returns a command that has the daemon run op, starting it if need
// be. The steps of prepare complete args once the flags are parsed.
func askCommand[A, R any](use, short string, op ipc.Op[A, R], args *A, show func(*cobra.Command, R) error, prepare ...func() error) *cobra.Command {
	return &cobra.Command{
		Use: use, Short: short, Args: cobra.NoArgs,
		RunE: inState(func(cmd *cobra.Command, dir statedir.Dir, _ []string) error {
			for _, step := range prepare {
				if err := step(); err != nil {
					return err
				}
			}
			// A daemon of another build would not know the operation.
			if _, err := daemon.Handshake(cmd.Context(), dir); err != nil {
				return err
			}
			result, err := daemon.Ask(cmd.Context(), dir, op, *args)
			if err != nil {
				return err
			}
			return show(cmd, result)
		}),
	}
}

func printTyped[R any](cmd *cobra.Command, result R) error { return printJSON(cmd, result) }

// printDescription prints a descriptor in the shape that Free4Chat's own
// Runtime gives it here, which is not that of list.
func printDescription(cmd *cobra.Command, d room.Descriptor) error {
	actions := []map[string]any{}
	for _, a := range d.Actions {
		action := map[string]any{"name": a.Name, "title": a.Title, "args": "", "properties": a.Input.Properties}
		if len(a.Input.Required) > 0 {
			action["required"] = a.Input.Required
		}
		actions = append(actions, action)
	}
	observe := ""
	if d.Observe {
		observe = "observe"
	}
	return printJSON(cmd, map[string]any{"id": d.CapabilityID, "title": d.Title, "version": d.Version, "observe": observe, "actions": actions})
}
