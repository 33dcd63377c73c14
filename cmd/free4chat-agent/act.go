package main

import (
	"cmp"
	"encoding/base64"
	"fmt"
	"path/filepath"
	"strings"

	"github.com/spf13/cobra"

	"free4chat-agent/room"
	"free4chat-agent/runtime/daemon"
)

// The commands of this file act in a Room for one resident. A Harness calls
// them as "$FREE4CHAT_AGENT_BIN".

func newCollabCommand() *cobra.Command {
	return parent("collab", "Ask another participant for work, or answer such a request",
		newCollabRequestCommand(), newCollabRespondCommand(), newCollabResultCommand())
}

func newCollabRequestCommand() *cobra.Command {
	var args daemon.For[room.CollabArgs]
	cmd := relay("request", "Ask a participant to do something", daemon.OpCollab, &args)
	cmd.Example = `  free4chat-agent collab request --target p-17 --summary "Review this patch" --attach ATTACHMENT_ID`
	cmd.Flags().StringVar(&args.Args.TargetParticipantID, "target", "", "participant `ID` of the one to ask")
	cmd.Flags().StringVar(&args.Args.Summary, "summary", "", "what you ask for, as `TEXT`")
	cmd.Flags().StringVar(&args.Args.RequestID, "request-id", "", "your own `ID` for the request, which makes a retry safe")
	collabExtras(cmd, &args.Args)
	require(cmd, "target", "summary")
	return cmd
}

func newCollabRespondCommand() *cobra.Command {
	var args daemon.For[room.CollabArgs]
	cmd := relay("respond", "Accept or decline a request", daemon.OpCollab, &args)
	cmd.Example = `  free4chat-agent collab respond --request-id REQUEST_ID --decision accepted`
	cmd.Flags().StringVar(&args.Args.RequestID, "request-id", "", "`ID` of the request")
	choiceVar(cmd, &args.Args.Decision, "decision", "your answer", string(room.Accepted), string(room.Declined))
	cmd.Flags().StringVar(&args.Args.Summary, "summary", "", "a remark, as `TEXT`")
	require(cmd, "request-id", "decision")
	return cmd
}

func newCollabResultCommand() *cobra.Command {
	var args daemon.For[room.CollabArgs]
	cmd := relay("result", "Report how a request ended", daemon.OpCollab, &args)
	cmd.Example = `  free4chat-agent collab result --request-id REQUEST_ID --status completed --summary "Two remarks" --detail files=3`
	cmd.Flags().StringVar(&args.Args.RequestID, "request-id", "", "`ID` of the request")
	choiceVar(cmd, &args.Args.Status, "status", "the outcome", string(room.Completed), string(room.Failed))
	cmd.Flags().StringVar(&args.Args.Summary, "summary", "", "what came of it, as `TEXT`")
	collabExtras(cmd, &args.Args)
	require(cmd, "request-id", "status", "summary")
	return cmd
}

func collabExtras(cmd *cobra.Command, args *room.CollabArgs) {
	cmd.Flags().Var(pairs{&args.Details}, "detail", "a named detail (repeatable)")
	cmd.Flags().StringArrayVar(&args.AttachmentIDs, "attach", nil, "`ID` that the attach command printed (repeatable)")
}

func newAttachCommand() *cobra.Command {
	var args daemon.For[room.AttachmentArgs]
	var path string
	cmd := relay("attach", "Share a text file or an image", daemon.OpAttach, &args, func() error {
		data, err := readInput(path, room.MaxAttachmentBytes)
		file := &args.Args
		file.FileName = cmp.Or(file.FileName, filepath.Base(path))
		file.MimeType = cmp.Or(file.MimeType, mimeType(path))
		file.DataBase64 = base64.StdEncoding.EncodeToString(data)
		return err
	})
	cmd.Example = `  free4chat-agent attach --file report.md --task-request-id REQUEST_ID`
	cmd.Flags().StringVar(&path, "file", "", "`PATH` of the file, of at most 768 KiB")
	cmd.Flags().StringVar(&args.Args.FileName, "name", "", "`NAME` to show (default: the file's own)")
	cmd.Flags().StringVar(&args.Args.MimeType, "mime", "", "media `TYPE` (default: by the extension)")
	cmd.Flags().StringVar(&args.Args.TaskRequestID, "task-request-id", "", "`ID` of the Task that it belongs to")
	require(cmd, "file")
	return cmd
}

func newSurfaceCommand() *cobra.Command {
	var image daemon.For[daemon.Image]
	var path string
	publish := relay("publish", "Show an image as this Agent's snapshot", daemon.OpSurfacePublish, &image, func() (err error) {
		if image.Args.MimeType = mimeType(path); !strings.HasPrefix(image.Args.MimeType, "image/") {
			return fmt.Errorf("%s is not an image; use a .png, .jpg, .jpeg or .webp file", path)
		}
		image.Args.Data, err = readInput(path, room.MaxAttachmentBytes)
		return err
	})
	publish.Example = `  free4chat-agent surface publish --file screen.png`
	publish.Flags().StringVar(&path, "file", "", "`PATH` of a PNG, JPEG or WebP image, of at most 768 KiB")
	require(publish, "file")

	var source daemon.For[string]
	read := relay("read", "Download a participant's snapshot", daemon.OpSurfaceRead, &source)
	read.Example = `  free4chat-agent surface read --participant p-17`
	read.Flags().StringVar(&source.Args, "participant", "", "participant `ID`")
	require(read, "participant")

	return parent("surface", "Publish or read workspace snapshots", publish, read,
		relay("clear", "Take this Agent's snapshot down", daemon.OpSurfaceClear, new(daemon.For[daemon.None])))
}

func newContextCommand() *cobra.Command {
	var args daemon.For[room.ContextArgs]
	cmd := relay("read", "Read what the Room still holds, without starting a turn", daemon.OpContextRead, &args)
	cmd.Example = `  free4chat-agent context read --limit 10
  free4chat-agent context read --before-sequence 40`
	page := &args.Args
	sequenceVar(cmd, &page.BeforeSequence, "before-sequence", "only events before this one")
	sequenceVar(cmd, &page.AfterSequence, "after-sequence", "only events after this one")
	numberVar(cmd, &page.Limit, "limit", "most events to show, 1 to 50", 1, room.MaxContextPage)
	sequenceVar(cmd, &page.BeforeTranscriptSequence, "before-transcript-sequence", "only transcript segments before this one")
	sequenceVar(cmd, &page.AfterTranscriptSequence, "after-transcript-sequence", "only transcript segments after this one")
	numberVar(cmd, &page.TranscriptLimit, "transcript-limit", "most segments to show, 1 to 50", 1, room.MaxContextPage)
	return parent("context", "Read a Room's history", cmd)
}

func newCapabilitiesCommand() *cobra.Command {
	var args daemon.For[*[]string]
	var set string
	var none bool
	cmd := relay("capabilities", "Show or replace what an Agent advertises", daemon.OpCapabilities, &args, func() error {
		tokens := []string{}
		for token := range strings.SplitSeq(set, ",") {
			if token = strings.TrimSpace(token); token != "" {
				tokens = append(tokens, token)
			}
		}
		if none || len(tokens) > 0 {
			args.Args = &tokens
		}
		return nil
	})
	cmd.Example = `  free4chat-agent capabilities --set code.review,go`
	cmd.Flags().StringVar(&set, "set", "", "comma-separated `TOKENS` to advertise, at most 8")
	cmd.Flags().BoolVar(&none, "clear", false, "advertise nothing")
	cmd.MarkFlagsMutuallyExclusive("set", "clear")
	return cmd
}
