package resident

import (
	"context"
	"math"
	"path/filepath"
	"slices"
	"time"

	"free4chat-agent/room"
	"free4chat-agent/runtime/media"
	"free4chat-agent/runtime/resident/link"
	"free4chat-agent/runtime/resident/prompt"
)

const (
	notesDir = ".meeting-notes"
	// A turn waits this long for the transcript, and then goes without.
	transcriptPatience = 3 * time.Second
	maxTranscriptPages = 4
)

// voice is the loop's state of what is said aloud in the Room.
type voice struct {
	// A turn reads the transcript unless it is known to be empty, which it can
	// be only if none has been seen running.
	transcribed, noTranscript bool
	// unspoken is the latest reply, until the Room has its last letter.
	unspoken       string
	unspokenLetter uint64
}

// marks are the last sequences that a conversation has been told of.
type marks struct {
	Transcript int64 `json:"transcript,omitempty"`
	Notes      int64 `json:"notes,omitempty"`
}

func (r *Resident) newMediaSession() *media.Session {
	return r.config.Media.NewSession(media.Config{
		Room:   r.link.Seat().ServerOrigin() + " " + r.welcome.RoomID,
		HostID: HostID(r.config.HostSeed, r.welcome.RoomID), Secrets: r.secrets, Log: r.log,
		Notify: func(text string) {
			r.later(func() {
				if r.ending == notEnding {
					r.notify(&r.Chat, text)
				}
			})
		},
		Note: func(segment room.Segment) { r.later(func() { r.note(segment) }) },
	})
}

func (r *Resident) notes() media.Notes {
	return media.Notes(filepath.Join(r.config.Workspace, notesDir, "transcript.jsonl"))
}

func (r *Resident) note(segment room.Segment) {
	if r.config.Workspace == "" {
		return
	}
	r.LastNote, r.changed = r.LastNote+1, true
	segment.Sequence = r.LastNote
	if err := r.notes().Append(segment); err != nil {
		r.log.Warn().Err(err).Msg("note_not_saved")
	}
}

// followGrants passes on what a batch says of media.
func (r *Resident) followGrants(state *room.MediaState) {
	if state == nil {
		return
	}
	r.transcribed = r.transcribed || state.LiveTranscript.Active
	r.media.Update(r.seated, *state)
}

// suspendMedia stops all media while the stream is down.
func (r *Resident) suspendMedia() {
	r.noTranscript = false
	r.media.Update(nil, room.MediaState{})
}

// speakWhenSent has a reply that was just posted spoken, once the Room has it.
func (r *Resident) speakWhenSent(text string) {
	r.unspoken, r.unspokenLetter = text, r.LastLetter
}

func (r *Resident) letterDone(n uint64, refusal error) {
	if n != r.unspokenLetter {
		return
	}
	if refusal == nil && r.unspoken != "" {
		r.media.Say(r.secrets.String(r.unspoken))
	}
	r.unspoken = ""
}

// overhear adds to a turn what has been said aloud since its conversation last
// heard, and returns the marks past that. Whatever it cannot read is left for
// the next turn.
func (r *Resident) overhear(ctx context.Context, j *job, turn *prompt.Turn) marks {
	heard := j.task.Heard
	var readTranscript, readNotes bool
	r.do(func() { readTranscript, readNotes = r.transcribed || !r.noTranscript, r.LastNote > heard.Notes })
	if readTranscript {
		segments, empty := transcriptAfter(ctx, r.link.Seat(), heard.Transcript)
		r.later(func() { r.noTranscript = empty })
		turn.Transcript = prompt.Spoken{Segments: segments, After: heard.Transcript}
		heard.Transcript = turn.Transcript.Last()
	}
	if readNotes {
		turn.Notes = prompt.Spoken{Segments: r.notes().After(heard.Notes), After: heard.Notes, Path: string(r.notes())}
		heard.Notes = turn.Notes.Last()
	}
	return heard
}

// transcriptAfter returns the newest segments above a sequence, oldest first,
// and whether the Room has none at all.
func transcriptAfter(ctx context.Context, seat *link.Seat, after int64) (segments []room.Segment, empty bool) {
	ctx, cancel := context.WithTimeout(ctx, transcriptPatience)
	defer cancel()
	before := int64(math.MaxInt32)
	for range maxTranscriptPages {
		read, err := seat.ReadContext(ctx, room.ContextArgs{Limit: 1, BeforeTranscriptSequence: &before, TranscriptLimit: room.MaxContextPage})
		page := read.LiveTranscript
		if err != nil || len(page.Segments) == 0 {
			empty = err == nil && len(segments) == 0
			break
		}
		segments, before = append(page.Segments, segments...), page.Segments[0].Sequence
		if before <= after+1 || !page.HasMoreBefore {
			break
		}
	}
	return slices.DeleteFunc(segments, func(s room.Segment) bool { return s.Sequence <= after }), empty
}
