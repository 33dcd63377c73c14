package main

import (
	"encoding/json"
	"errors"
	"fmt"

	"github.com/spf13/cobra"

	"free4chat-agent/internal/textfile"
	"free4chat-agent/room"
	"free4chat-agent/runtime/daemon"
	"free4chat-agent/runtime/daemon/ipc"
	"free4chat-agent/runtime/output"
)

func newLiveViewCommand() *cobra.Command {
	publish := publishCommand("Show a Live View in a Task, in place of its last", daemon.OpLiveViewPublish, room.MaxViewBytes, room.ViewRules{Author: true}.Parse)
	publish.Example = `  free4chat-agent live-view publish --task-request-id REQUEST_ID --file view.json`
	return parent("live-view", "Show a small declarative interface in a Task", describeCommand("a Live View", output.LiveViewContract), publish)
}

func newGeneratedAppCommand() *cobra.Command {
	publish := publishCommand("Give a Task its App, or a new revision of it", daemon.OpAppPublish, room.MaxBundleBytes, room.PreflightBundle)
	publish.Example = `  free4chat-agent generated-app publish --task-request-id REQUEST_ID --file bundle.json`
	return parent("generated-app", "Give a Task a sandboxed web App", describeCommand("an App's bundle", output.AppContract), publish)
}

func describeCommand(what string, contract json.RawMessage) *cobra.Command {
	return &cobra.Command{
		Use: "describe", Short: "Print the rules for " + what + ", with an example, as JSON", Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			_, err := cmd.OutOrStdout().Write(contract)
			return err
		},
	}
}

// publishCommand checks a file before any daemon is asked, so that an author
// can try a draft with no Room.
func publishCommand[T any](short string, op ipc.Op[daemon.For[daemon.Draft], json.RawMessage], limit int, check func([]byte) (T, error)) *cobra.Command {
	var args daemon.For[daemon.Draft]
	var path string
	cmd := relay("publish", short, op, &args, func() (err error) {
		if args.Args.Content, err = textfile.Read(path, limit); err != nil {
			return err
		}
		_, err = check(args.Args.Content)
		return inFile(path, err)
	})
	cmd.Flags().StringVar(&args.Args.TaskRequestID, "task-request-id", "", "`ID` of a Task that this Agent was given")
	cmd.Flags().StringVar(&path, "file", "", fmt.Sprintf("`PATH` of the JSON file, of at most %d KiB", limit>>10))
	require(cmd, "task-request-id", "file")
	return cmd
}

// inFile words a refusal of a file's content, with the code that a Room would give.
func inFile(path string, err error) error {
	if refusal, ok := errors.AsType[*room.Refusal](err); ok {
		return fmt.Errorf("%s: %w (%s)", path, err, string(refusal.Code))
	}
	return err
}

func newRoomAppCommand() *cobra.Command {
	var args daemon.For[room.AppRequest]
	var path string
	request := relay("request", "Send a request to a Room App that someone has open", daemon.OpAppRequest, &args, func() (err error) {
		if !room.IsAppInstanceID(args.Args.AppInstanceID) {
			return usagef("--app-instance must be an id from the Agent's prompt, such as checklist:1a2b3c4d")
		}
		if args.Args.Payload, err = textfile.Read(path, room.MaxAppPayloadBytes); err != nil {
			return err
		}
		return inFile(path, args.Args.Check())
	})
	request.Example = `  echo '{"type":"describe"}' > request.json
  free4chat-agent room-app request --app-instance checklist:1a2b3c4d --payload-file request.json`
	request.Flags().StringVar(&args.Args.AppInstanceID, "app-instance", "", "instance `ID` of the App")
	request.Flags().StringVar(&path, "payload-file", "", "`PATH` of a JSON object, of at most 16 KiB, that the App understands")
	require(request, "app-instance", "payload-file")
	return parent("room-app", "Use a Room App, such as the checklist", request)
}
