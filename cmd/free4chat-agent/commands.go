package main

import "github.com/spf13/cobra"

// addCommands lists every command, in the order in which help shows them.
func addCommands(root *cobra.Command) {
	room := parent("room", "Create, join or serve a Room")
	room.AddCommand(newServeCommand())

	addGroup(root, groupStart, room, newCodeCommand())

	addGroup(root, groupInspect, newVersionCommand())
}
