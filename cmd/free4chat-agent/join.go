package main

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"free4chat-agent/cmd/free4chat-agent/host"
	"free4chat-agent/room"
	"free4chat-agent/runtime/daemon"
	"free4chat-agent/runtime/daemon/statedir"
	"free4chat-agent/runtime/resident"
)

// joinFlags are the flags of the four commands that seat an Agent for good.
type joinFlags struct {
	launchFlags
	endpoint      endpointFlag
	target        string // a Room id or link; empty to create a Room
	mayCreate     bool
	createKeyFile string
}

func (f *joinFlags) add(cmd *cobra.Command) {
	f.launchFlags.add(cmd)
	f.endpoint.add(cmd)
	cmd.Flags().StringVar(&f.createKeyFile, "create-key-file", "",
		"`FILE` with the key that the server asks for to create a Room (or set FREE4CHAT_CREATE_KEY)")
}

func newRoomJoinCommand() *cobra.Command {
	var flags joinFlags
	cmd := &cobra.Command{
		Use:   "join ROOM",
		Short: "Bring an Agent into a Room, by the Room's link or id",
		Long: `Bring an Agent into a Room, to work on the project in the current folder.
It stays after this command returns, until "leave" or "stop".`,
		Example: `  free4chat-agent room join 'https://rooms.example/room?id=blue-heron#key=KEY'
  free4chat-agent room join blue-heron --agent codex --name Wren`,
		Args:              oneArgument("the Room's link or id"),
		ValidArgsFunction: cobra.NoFileCompletions,
		RunE: inState(func(cmd *cobra.Command, dir statedir.Dir, args []string) error {
			flags.target = args[0]
			return flags.run(cmd, dir)
		}),
	}
	flags.add(cmd)
	cmd.Flags().BoolVar(&flags.mayCreate, "create", false, "create the Room if it does not exist")
	return cmd
}

func newRoomCreateCommand() *cobra.Command {
	var flags joinFlags
	cmd := &cobra.Command{
		Use:   "create",
		Short: "Create a Room on a running server, with an Agent in it",
		Example: `  free4chat-agent room create --endpoint https://rooms.example
  free4chat-agent room create --agent claude --name Wren`,
		Args: cobra.NoArgs,
		RunE: inState(func(cmd *cobra.Command, dir statedir.Dir, _ []string) error { return flags.run(cmd, dir) }),
	}
	flags.add(cmd)
	return cmd
}

func newJoinCommand() *cobra.Command {
	flags := joinFlags{launchFlags: launchFlags{scripted: true}, mayCreate: true}
	cmd := &cobra.Command{
		Use:     "join",
		Short:   `Like "room join", for scripts: prints JSON and assumes nothing`,
		Long:    "Seat an Agent in a Room and print it as JSON. A Room that does not exist is created.",
		Example: `  free4chat-agent join --room blue-heron --agent codex --name Wren`,
		Args:    cobra.NoArgs,
		RunE:    inState(func(cmd *cobra.Command, dir statedir.Dir, _ []string) error { return flags.run(cmd, dir) }),
	}
	cmd.Flags().StringVar(&flags.target, "room", "", "the Room's `ID` or link")
	flags.add(cmd)
	require(cmd, "room")
	return cmd
}

func newCreateCommand() *cobra.Command {
	flags := joinFlags{launchFlags: launchFlags{scripted: true}}
	cmd := &cobra.Command{
		Use:     "create",
		Short:   `Like "room create", for scripts: prints JSON and assumes nothing`,
		Long:    "Create a Room with no owner, seat an Agent in it, and print both as JSON.",
		Example: `  free4chat-agent create --agent codex --name Wren`,
		Args:    cobra.NoArgs,
		RunE:    inState(func(cmd *cobra.Command, dir statedir.Dir, _ []string) error { return flags.run(cmd, dir) }),
	}
	flags.add(cmd)
	return cmd
}

func (f *joinFlags) run(cmd *cobra.Command, dir statedir.Dir) error {
	request, err := f.request()
	if err != nil {
		return err
	}
	endpoint, link, err := f.endpoint.locate(f.target)
	if err != nil {
		return err
	}
	request.Endpoint, request.RoomID, request.Key = endpoint, link.RoomID, link.Key
	request.MustExist = link.RoomID != "" && !f.mayCreate
	request.Owned = link.RoomID == "" && !f.scripted
	if !request.MustExist && link.Key == "" {
		if request.Key, err = (host.Options{CreateKeyFile: f.createKeyFile}).CreateKey(); err != nil {
			return err
		}
	}
	if err := checkModel(cmd, request); err != nil {
		return err
	}

	joined, err := daemon.Join(cmd.Context(), dir, request, func(line string) { remark(cmd, line) })
	if err != nil {
		return err
	}
	if !f.scripted && !wantsJSON(cmd) {
		const next = "It stays in the Room until you run: free4chat-agent stop (or leave, for one Agent of several)"
		return printLines(cmd, slices.Concat(describeJoin(joined), describeRisks(joined), []string{"", next})...)
	}
	for _, line := range describeRisks(joined) {
		if line != "" {
			remark(cmd, line)
		}
	}
	object := struct {
		resident.Status
		Invite   *room.Invite `json:"invite,omitempty"`
		OwnerURL string       `json:"ownerUrl,omitempty"`
	}{Status: joined.Status, Invite: joined.Welcome.Invite}
	object.Capabilities, object.RuntimeHostID = nil, "" // only status has these
	if keys := joined.Welcome.Keys; keys != nil {
		object.OwnerURL = keys.OwnerURL
	}
	return printSorted(cmd, object)
}

func describeJoin(j daemon.Joined) []string {
	w := j.Welcome
	joined := fmt.Sprintf("✓ %s joined", j.Status.Name)
	lines := []string{joined, "Room: " + w.RoomID}
	if w.Invite != nil {
		keys := cmp.Or(w.Keys, new(room.Keys))
		lines = []string{"✓ Room created", joined, "", "Room: " + w.RoomID, "Human UI: " + cmp.Or(keys.RoomURL, w.Invite.RoomURL)}
		if keys.OwnerURL != "" {
			lines = append(lines, "Owner link (keep it to yourself): "+keys.OwnerURL)
		}
	}
	lines = append(lines, "Project: "+j.Dir)
	if w.Model != "" {
		lines = append(lines, "Model: "+w.Model)
	}
	return lines
}

// describeRisks says what the operator has just allowed, and to whom.
func describeRisks(j daemon.Joined) []string {
	who := "Anyone who has this Room's id can enter it and approve edits and commands on this machine."
	if j.Welcome.Owned {
		who = "The Room's owner, and those they make approvers, can approve edits and commands on this machine."
	} else if j.Welcome.Limited {
		who = "This Room's id can be guessed, so only the people who are in it now, or else the first to enter, can approve edits and commands on this machine. Add others with: free4chat-agent approvers add ID"
	}
	lines := append([]string{"", "It works " + j.Welcome.Where() + ".", who}, j.Welcome.Caveats...)
	if j.Welcome.Notice != "" {
		lines = append(append(lines, ""), strings.Split(strings.TrimSpace(j.Welcome.Notice), "\n")...)
	}
	return lines
}

// oneArgument accepts exactly one argument that is not blank.
func oneArgument(what string) cobra.PositionalArgs {
	return func(_ *cobra.Command, args []string) error {
		if len(args) != 1 || strings.TrimSpace(args[0]) == "" {
			return usagef("give one argument: %s", what)
		}
		return nil
	}
}
