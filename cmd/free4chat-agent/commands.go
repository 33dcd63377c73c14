package main

import "github.com/spf13/cobra"

// addCommands lists every command, in the order in which help shows them.
func addCommands(root *cobra.Command) {
	room := parent("room", "Create, join or serve a Room")
	room.AddCommand(newRoomJoinCommand(), newRoomCreateCommand(), newServeCommand())

	addGroup(root, groupStart, newUpCommand(), room, newChangeCommand(), newCodeCommand(), newAgentDirCommand())

	addGroup(root, groupAgents, newStatusCommand(), newLeaveCommand(), newStopCommand(),
		newJoinCommand(), newCreateCommand(), newApproversCommand(), newHandoffCommand(), newSpeechCommand(), newCredentialCommand(), newCapabilityCommand(),
		newServiceCommand())

	addGroup(root, groupAct, newCollabCommand(), newAttachCommand(), newSurfaceCommand(),
		newLiveViewCommand(), newGeneratedAppCommand(), newRoomAppCommand(),
		newContextCommand(), newCapabilitiesCommand(), newPeersCommand())

	addGroup(root, groupInspect, newAuditCommand(), newDoctorCommand(), newLogsCommand(),
		newDiagnosticsCommand(), newReadinessCommand(), newProvenanceCommand(), newVersionCommand())

	root.AddCommand(newDaemonCommand())
}
