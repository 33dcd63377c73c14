package main

import (
	"github.com/spf13/cobra"

	"free4chat-agent/runtime/daemon"
)

func newApproversCommand() *cobra.Command {
	var call daemon.For[string]
	add := relay("add ID", "Take decisions from the person with this participant id too", daemon.OpApprovers, &call)
	add.Args = oneArgument("the person's participant id, as peers shows it")
	add.PreRun = func(_ *cobra.Command, args []string) { call.Args = args[0] }
	return parent("approvers", "Say who may decide in a Room whose id can be guessed",
		relay("list", "List them", daemon.OpApprovers, &call), add)
}
