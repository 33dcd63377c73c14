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
	"free4chat-agent/runtime/task"
)

const (
	notesDir = ".meeting-notes"
	// A turn waits this long for the transcript, and then goes without.
	transcriptPatience = 3 * time.Second
	// And before that, this long for words that are still being recognised.
	recognitionPatience = 10 * time.Second
	maxTranscriptPages  = 4
)

// voice is what is said aloud in the Room.
type voice struct {
	*core
	media *media.Session

	// A turn reads the transcript unless it is known to be empty, which it can
	// be only if none has been seen running.
	transcribed, noTranscript bool
	// unspoken is the latest reply, until the Room has its last letter.
	unspoken       string
	unspokenLetter uint64
}

func (v *voice) newSession() *media.Session {
	return v.config.Media.NewSession(media.Config{
		Room:   v.link.Seat().ServerOrigin() + " " + v.welcome.RoomID,
		HostID: HostID(v.config.HostSeed, v.welcome.RoomID), Secrets: v.secrets, Log: v.log,
		Notify: func(text string) {
			v.later(func() {
				if v.ending == notEnding {
					v.mail.notify(&v.Chat, text)
				}
			})
		},
		Failing: func(failing bool) { v.later(func() { v.missesSpeech = failing }) },
		Note:    func(segment room.Segment) { v.later(func() { v.note(segment) }) },
	})
}

func (c *core) notes() media.Notes {
	return media.Notes(filepath.Join(c.config.Workspace, notesDir, "transcript.jsonl"))
}

func (v *voice) note(segment room.Segment) {
	if v.config.Workspace == "" {
		return
	}
	v.LastNote, v.changed = v.LastNote+1, true
	segment.Sequence = v.LastNote
	if err := v.notes().Append(segment); err != nil {
		v.log.Warn().Err(err).Msg("note_not_saved")
	}
}

// followGrants passes on what a batch says of media.
func (v *voice) followGrants(seat *link.Seat, state *room.MediaState) {
	if state == nil {
		return
	}
	v.transcribed = v.transcribed || state.LiveTranscript.Active
	v.media.Update(seat, *state)
}

// suspend stops all media while the stream is down.
func (v *voice) suspend() {
	v.noTranscript = false
	v.media.Update(nil, room.MediaState{})
}

// speakWhenSent has a reply that was just posted spoken, once the Room has it.
func (v *voice) speakWhenSent(text string) {
	v.unspoken, v.unspokenLetter = text, v.LastLetter
}

func (v *voice) letterDone(n uint64, refusal error) {
	if n != v.unspokenLetter {
		return
	}
	if refusal == nil && v.unspoken != "" {
		v.media.Say(v.secrets.String(v.unspoken))
	}
	v.unspoken = ""
}

// overhear adds to a turn what has been said aloud since its conversation last
// heard, and returns the marks past that. Whatever it cannot read is left for
// the next turn.
func (v *voice) overhear(ctx context.Context, j *job, turn *prompt.Turn) task.Marks {
	patience, cancel := context.WithTimeout(ctx, recognitionPatience)
	defer cancel()
	v.media.CatchUp(patience)
	heard := j.task.Heard
	var readTranscript, readNotes bool
	v.do(func() { readTranscript, readNotes = v.transcribed || !v.noTranscript, v.LastNote > heard.Notes })
	if readTranscript {
		segments, empty := transcriptAfter(ctx, v.link.Seat(), heard.Transcript)
		v.later(func() { v.noTranscript = empty })
		turn.Transcript = prompt.Spoken{Segments: segments, After: heard.Transcript}
		heard.Transcript = turn.Transcript.Last()
	}
	if readNotes {
		turn.Notes = prompt.Spoken{Segments: v.notes().After(heard.Notes), After: heard.Notes, Path: string(v.notes())}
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
