package web

import (
	"slices"
	"strconv"

	"free4chat-agent/room"
)

const viewTranscript = "transcript"

// caller is someone in the call.
type caller struct {
	room.Author
	Silent, Sharing bool
}

// callers returns the people in the call, then the Agents that may speak in it.
func (s *screen) callers() []block {
	var blocks []block
	add := func(c caller) { blocks = append(blocks, block{key: c.ID, template: "caller", data: c, stamp: c}) }
	for _, c := range s.Callers {
		sends := func(kind string) bool {
			return slices.ContainsFunc(c.Tracks, func(t room.Track) bool { return t.Kind == kind })
		}
		if c.Kind == room.Human {
			add(caller{c.Author, c.Muted || !sends(room.AudioTrack), sends(room.VideoTrack)})
		}
	}
	for _, p := range s.Participants {
		if s.AgentVoice[p.ID].Enabled {
			add(caller{Author: p.Author})
		}
	}
	return blocks
}

// listening is a grant under which Agents hear the call.
type listening struct {
	Agents  []room.Author
	Purpose string
	Stop    string // the type of the frame that ends it
	CanStop bool
	Failing bool // what is said is being missed

	Caption *room.Segment // the last thing that was heard
	Href    string        // of the transcript
}

// listeners names every Agent that may hear the call, at every place.
func (s *screen) listeners() []block {
	var blocks []block
	add := func(l listening) {
		l.CanStop = s.CanWrite()
		l.Failing = slices.ContainsFunc(s.Agents, func(a room.AgentState) bool {
			return a.Info != nil && a.Info.MissesSpeech && slices.ContainsFunc(l.Agents, func(listener room.Author) bool { return listener.ID == a.ParticipantID })
		})
		blocks = append(blocks, block{key: l.Stop, template: "listening", data: l})
	}
	if s.LiveTranscript.Active {
		l := listening{Agents: s.Transcribers, Purpose: "for the Live Transcript", Stop: room.FrameTranscriptStop, Href: s.Href(viewTranscript)}
		if n := len(s.Segments); n > 0 && s.Segments[n-1].Epoch == s.LiveTranscript.Epoch && s.Place.View != viewTranscript {
			l.Caption = &s.Segments[n-1]
		}
		add(l)
	}
	for _, p := range s.Everyone() {
		if p.ID == s.MeetingNotes.AgentParticipantID {
			add(listening{Agents: []room.Author{p.Author}, Purpose: "to take notes on its own machine", Stop: room.FrameNotesStop})
		}
	}
	return blocks
}

// speechMenu offers to let Agents listen and speak.
func (s *screen) speechMenu() []block {
	if !s.MediaAvailable || !s.CanWrite() || len(s.Agents) == 0 {
		return nil
	}
	return []block{{key: "speech", template: "speech", data: s}}
}

type segment struct {
	room.Segment
	Author room.Author
}

func (s *screen) transcript() []block {
	blocks := []block{{key: "transcript", template: "transcript-note", data: s}}
	for _, said := range s.Segments {
		speaker := room.Author{ID: said.ParticipantID, Name: said.Speaker, Kind: room.Human}
		blocks = append(blocks, block{
			key: "segment-" + strconv.FormatInt(said.Sequence, 10), template: "segment", data: segment{said, speaker}, stamp: said.Sequence,
		})
	}
	return blocks
}
