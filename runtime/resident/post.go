package resident

import (
	"crypto/rand"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"unicode/utf8"

	"free4chat-agent/room"
	"free4chat-agent/runtime/resident/outbox"
	"free4chat-agent/runtime/resident/reply"
)

const (
	// maxBacklog is how many letters may wait before new triggers are refused.
	maxBacklog = 128
	// A text that needs more messages than this travels as a file. A hosted Room
	// retains 80 KiB, and drops the Tasks whose requests fall out of that.
	maxHostedBytes = 32_000
	maxLongBytes   = 256_000
	previewLength  = 3000
)

// post queues a letter. It is stored with the next commit, if it is still
// unsent by then.
func (r *Resident) post(l outbox.Letter) (n uint64) {
	r.LastLetter++
	l.N, l.Key, l.After = r.LastLetter, rand.Text(), r.Scopes.Cursor
	if r.unsaved == nil {
		r.unsaved = map[uint64]json.RawMessage{}
	}
	r.unsaved[l.N], _ = json.Marshal(l) // plain data
	r.unreleased = append(r.unreleased, l)
	return l.N
}

func (r *Resident) backlog() int { return r.outbox.Len() + len(r.unreleased) }

func (r *Resident) delivered(n uint64, sequence int64, refusal error) {
	if r.fault(sendFault, nil); refusal != nil {
		r.log.Warn().Err(refusal).Msg("letter_refused")
		r.appRefused(n, refusal)
	}
	r.LastSent = max(r.LastSent, sequence)
	r.letterDone(n, refusal)
	if _, unsaved := r.unsaved[n]; unsaved {
		delete(r.unsaved, n)
		return
	}
	// Where a repeat after a crash is harmless, the next commit is soon enough.
	// A hosted Room would show it: a new participant cannot look into the Task.
	r.sent = append(r.sent, n)
	r.changed = r.changed || !r.has(room.ExtClientKey)
}

func (r *Resident) sendStep(step room.CollabArgs) (n uint64) {
	step.Summary = room.Cut(r.secrets.String(step.Summary), room.MaxSummary)
	return r.post(outbox.Letter{Step: &step})
}

// notify posts the Runtime's own words in a conversation.
func (r *Resident) notify(t *task, text string) { r.say(t, room.TextArgs{Text: text, Notice: true}) }

// say posts a message of any length. Its targets and report go with the last
// part, so that whoever it wakes has seen the others.
func (r *Resident) say(t *task, message room.TextArgs) {
	r.changed = true
	text, limit, most := r.secrets.String(message.Text), room.MaxLongText, maxLongBytes
	if !r.has(room.ExtTasks) {
		limit, most = room.MaxText, maxHostedBytes
		if message.Report != nil {
			text, message.Report = text+"\n\n"+reply.Lines(message.Report), nil
		}
	}
	if len(text) > most {
		names := r.attachText(t, "reply", ".md", "text/markdown", text)
		text = fmt.Sprintf("%s\n\n*This is only the start. The whole text is attached as %s.*", reply.Split(room.Cut(text, 2*previewLength), previewLength)[0], names)
	}
	parts := reply.Split(text, limit)
	for i, part := range parts {
		args := room.TextArgs{Text: part, TaskRequestID: t.ID, Notice: message.Notice}
		if i == len(parts)-1 {
			args.TargetParticipantIDs, args.Report = message.TargetParticipantIDs, message.Report
		}
		r.post(outbox.Letter{Title: t.Title, Text: &args})
	}
}

// attachText posts redacted text as one or more files, and returns their names.
func (r *Resident) attachText(t *task, stem, extension, mimeType, text string) string {
	var names []string
	for text != "" {
		end := min(len(text), room.MaxAttachmentBytes)
		for end < len(text) && end > room.MaxAttachmentBytes-utf8.UTFMax && !utf8.RuneStart(text[end]) {
			end--
		}
		file := room.AttachmentArgs{
			FileName: fmt.Sprintf("%s-%d%s", stem, r.LastLetter+1, extension), MimeType: mimeType,
			DataBase64: base64.StdEncoding.EncodeToString([]byte(text[:end])), TaskRequestID: t.ID,
		}
		r.post(outbox.Letter{Title: t.Title, File: &file})
		names, text = append(names, reply.Code(file.FileName)), text[end:]
	}
	return strings.Join(names, ", ")
}

// introduce says in chat what a Room without room.ExtAgentInfo cannot keep on
// show.
func (r *Resident) introduce() {
	if notices := r.notices(); len(notices) > 0 && !r.has(room.ExtAgentInfo) && !r.config.Resume {
		r.notify(&r.Chat, strings.Join(notices, "\n\n"))
	}
}

const (
	maxRefusals = 32
	maxQuotes   = 20
)

// refusal is the messages of one conversation that got no turn for one reason.
// They are gathered while the outbox is busy, so that a flood costs few notices.
type refusal struct {
	TaskID string   `json:"task,omitempty"`
	Why    string   `json:"why"`
	Quotes []string `json:"quotes"`
	Count  int      `json:"count"`
}

// refuse sees to it that the sender of a trigger learns that it gets no turn.
func (r *Resident) refuse(name string, e room.Event, why string) {
	r.changed = true
	r.log.Warn().Str("scope", scopeKey(name)).Int64("sequence", e.Sequence).Msg("trigger_refused")
	taskID := room.TaskID(name)
	if isRequest(e) && r.backlog() < 2*maxBacklog {
		r.sendStep(room.CollabArgs{RequestID: taskID, Status: room.Failed, Summary: "Not started. " + why})
		return
	}
	r.gather(taskID, why, r.secrets.String(quote(e)+" from "+reply.Code(e.Participant.Name)))
}

// gather adds a refusal to those that wait. what names the message, or is empty.
func (r *Resident) gather(taskID, why, what string) {
	if len(r.Refusals) >= maxRefusals {
		taskID = "" // there are only a few reasons, so this is bounded
	}
	i := slices.IndexFunc(r.Refusals, func(f *refusal) bool { return f.TaskID == taskID && f.Why == why })
	if i < 0 {
		i, r.Refusals = len(r.Refusals), append(r.Refusals, &refusal{TaskID: taskID, Why: why})
	}
	f := r.Refusals[i]
	if f.Count++; what != "" && f.Count <= maxQuotes {
		f.Quotes = append(f.Quotes, what)
	}
}

func (r *Resident) explainRefusals() {
	if len(r.Refusals) == 0 || r.outbox.Len() > 0 && r.ending == notEnding {
		return
	}
	for _, f := range r.Refusals {
		list := strings.Join(f.Quotes, ", ")
		if more := f.Count - len(f.Quotes); more > 0 {
			list += fmt.Sprintf(" and %d more", more)
		}
		text := f.Why
		if len(f.Quotes) > 0 {
			text = fmt.Sprintf("I will not act on %s. %s", list, f.Why)
		}
		r.notify(&task{ID: f.TaskID}, text)
	}
	r.Refusals = nil
}
