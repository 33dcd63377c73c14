package media

import "free4chat-agent/room"

// grants holds the epoch of each grant, or 0 where there is none.
type grants struct{ transcript, notes, voice int64 }

// granted reads what a Room allows an Agent of that host.
func granted(state room.MediaState, hostID string) (g grants) {
	if !state.MediaAvailable {
		return g
	}
	// An active grant counts even from a server that leaves out its epoch.
	if t := state.LiveTranscript; t.Active && t.ProducerRuntimeHostID == hostID {
		g.transcript = max(t.Epoch, 1)
	}
	if state.MeetingNotes.Active {
		g.notes = max(state.MeetingNotes.StartedAt, 1)
	}
	g.voice = state.AgentVoiceEnabledAt
	return g
}

// servable leaves out the grants for which the host has no provider.
func (g grants) servable(can room.Speech) grants {
	if !can.STT {
		g.transcript, g.notes = 0, 0
	}
	if !can.TTS {
		g.voice = 0
	}
	return g
}

// plan says what must be running. Each part is known by a key: the zero key
// means that it must not run, and a different key that it must start afresh.
type plan struct{ line, hearing, speaking key }

type key struct {
	seat Seat
	grants
}

func newPlan(seat Seat, g grants) (p plan) {
	if g == (grants{}) {
		return p
	}
	// A track that is published again on an old session is inaudible in a
	// hosted Room, so only the transcript may come and go on one connection.
	p.line = key{seat, grants{notes: g.notes, voice: g.voice}}
	if g.transcript != 0 || g.notes != 0 {
		p.hearing = key{seat, grants{transcript: g.transcript, notes: g.notes}}
	}
	if g.voice != 0 {
		p.speaking = key{seat, grants{voice: g.voice}}
	}
	return p
}

// What a Room is told of a grant that cannot be served. Nobody is asked for a
// key there.
const (
	noRecognizer  = "I cannot take notes, because my machine has no speech recognition set up. Its operator can add that there with `free4chat-agent speech setup`."
	noSynthesizer = "I cannot speak, because my machine has no voice set up. Its operator can add one there with `free4chat-agent speech setup`."
)

// excuses holds the epochs whose missing provider has been explained.
type excuses struct{ notes, voice int64 }

// due returns the notices to post: one for each epoch that cannot be served.
func (e *excuses) due(g grants, can room.Speech) (notices []string) {
	if g.notes != 0 && !can.STT && e.notes != g.notes {
		e.notes, notices = g.notes, append(notices, noRecognizer)
	}
	if g.voice != 0 && !can.TTS && e.voice != g.voice {
		e.voice, notices = g.voice, append(notices, noSynthesizer)
	}
	return notices
}
