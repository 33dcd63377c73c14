package main

import (
	"github.com/spf13/cobra"

	"free4chat-agent/room"
	"free4chat-agent/runtime/daemon"
)

type peersReport struct {
	Exists                     bool                       `json:"exists"`
	Participants               []room.RosterEntry         `json:"participants,omitempty"`
	MeetingNotes               room.MeetingNotes          `json:"meetingNotes"`
	MeetingNotesMediaAvailable bool                       `json:"meetingNotesMediaAvailable"`
	AgentVoice                 map[string]room.VoiceGrant `json:"agentVoice"`
	AgentVoiceMediaAvailable   bool                       `json:"agentVoiceMediaAvailable"`
	LiveTranscript             room.LiveTranscript        `json:"liveTranscript"`
	LiveTranscriptSegments     []room.Segment             `json:"liveTranscriptSegments,omitempty"`
}

func newPeersCommand() *cobra.Command {
	var target string
	var endpointFlag endpointFlag
	cmd := &cobra.Command{
		Use:   "peers",
		Short: "See who is in a Room, without joining it",
		Example: `  free4chat-agent peers --room blue-heron
  free4chat-agent peers --room 'https://rooms.example/room?id=blue-heron#key=KEY'`,
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			endpoint, link, err := endpointFlag.locate(target)
			if err != nil {
				return err
			}
			info, err := daemon.Peek(cmd.Context(), endpoint, link.RoomID, link.Key, false)
			if err != nil {
				return err
			}
			return printJSON(cmd, reportPeers(info))
		},
	}
	cmd.Flags().StringVar(&target, "room", "", "the Room's `ID` or link")
	endpointFlag.add(cmd)
	require(cmd, "room")
	return cmd
}

func reportPeers(info room.Info) peersReport {
	if info.AgentVoice == nil {
		info.AgentVoice = map[string]room.VoiceGrant{} // never null
	}
	report := peersReport{
		Exists:                     info.Exists,
		MeetingNotes:               info.MeetingNotes,
		MeetingNotesMediaAvailable: info.MeetingNotesMediaAvailable,
		AgentVoice:                 info.AgentVoice,
		AgentVoiceMediaAvailable:   info.AgentVoiceMediaAvailable,
		LiveTranscript:             info.LiveTranscript,
		LiveTranscriptSegments:     info.LiveTranscriptSegments,
	}
	for _, p := range info.Participants {
		entry := room.RosterEntry{Author: p.Author, RuntimeHostID: p.RuntimeHostID, Surface: p.Surface}
		if p.Capabilities != nil {
			entry.Advertised = p.Capabilities.Advertised
		}
		if entry.Surface != nil {
			entry.Surface.Kind = ""
		}
		report.Participants = append(report.Participants, entry)
	}
	return report
}
