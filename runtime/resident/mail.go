package resident

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/rs/zerolog"

	"free4chat-agent/internal/redact"
	"free4chat-agent/room"
	"free4chat-agent/runtime/hosted"
	"free4chat-agent/runtime/resident/link"
	"free4chat-agent/runtime/resident/outbox"
	"free4chat-agent/runtime/resident/reply"
	"free4chat-agent/runtime/task"
)

const (
	// maxBacklog is how many letters may wait before new triggers are refused.
	maxBacklog    = 128
	previewLength = 3000
)

// mail turns what the resident has to say into letters. The loop owns it.
type mail struct {
	*journal
	link    *link.Link
	outbox  *outbox.Outbox
	secrets *redact.Secrets
	log     zerolog.Logger
}

// tell carries out the effects of an event in a Task's life, and returns the
// letter of its last step, or 0. A Task that has ended may lose its scope.
func (m *mail) tell(t *task.Task, effects ...task.Effect) (step uint64) {
	m.Scopes.SetClosed(t.Scope(), !t.Open())
	for _, e := range effects {
		switch e := e.(type) {
		case task.Notice:
			m.notify(t, string(e))
		case task.Step:
			if e.News != "" && !m.link.Seat().Room().ShowsOutcomes() {
				m.notify(t, e.News)
			}
			if m.changed = m.changed || e.Status != ""; !e.Reopens || m.link.Seat().Room().KeepsTasks() {
				step = m.sendStep(e.CollabArgs)
			}
		}
	}
	return step
}

func (m *mail) backlog() int { return m.outbox.Len() + len(m.unreleased) }

func (m *mail) sendStep(step room.CollabArgs) (n uint64) {
	step.Summary = room.Cut(m.secrets.String(step.Summary), room.MaxSummary)
	return m.post(outbox.Letter{Step: &step})
}

// notify posts the Runtime's own words in a conversation.
func (m *mail) notify(t *task.Task, text string) { m.say(t, room.TextArgs{Text: text, Notice: true}) }

// say posts a message of any length. Its targets, report and work go with the last
// part, so that whoever it wakes has seen the others.
func (m *mail) say(t *task.Task, message room.TextArgs) {
	m.changed = true
	message = m.link.Seat().Room().Message(message)
	text := m.secrets.String(message.Text)
	limit, most := m.link.Seat().Room().TextLimits()
	if len(text) > most {
		names := m.attachText(t, "reply", ".md", "text/markdown", text)
		text = fmt.Sprintf("%s\n\n*This is only the start. The whole text is attached as %s.*", reply.Split(room.Cut(text, 2*previewLength), previewLength)[0], names)
	}
	parts := reply.Split(text, limit)
	for i, part := range parts {
		args := room.TextArgs{Text: part, TaskRequestID: t.ID, Notice: message.Notice}
		if i == len(parts)-1 {
			args.TargetParticipantIDs, args.Report, args.Work = message.TargetParticipantIDs, message.Report, message.Work
		}
		m.post(outbox.Letter{Title: t.Title, Text: &args})
	}
}

// attachText posts redacted text as one or more files, and returns their names.
func (m *mail) attachText(t *task.Task, stem, extension, mimeType, text string) string {
	var names []string
	for _, file := range room.TextFiles(text, mimeType, t.ID) {
		file.FileName = fmt.Sprintf("%s-%d%s", stem, m.LastLetter+1, extension)
		m.post(outbox.Letter{Title: t.Title, File: &file})
		names = append(names, reply.Code(file.FileName))
	}
	return strings.Join(names, ", ")
}

// render posts a turn's last message, with the account of what it did.
func (m *mail) render(t *task.Task, message room.TextArgs, a account) {
	if a.work.Usage = t.Usage; len(a.work.Steps) > 0 || t.Usage != (room.Usage{}) {
		message.Work = &a.work
	}
	if a.Report == nil || a.Evidenced || m.link.Seat().Room().ShowsOutcomes() {
		message.Report = a.Report
		if m.say(t, message); a.Patch != "" {
			m.notify(t, m.attachPatch(t, a.Patch, "The patch is too large for the summary, and is"))
		}
		return
	}
	m.say(t, message)
	m.notify(t, hosted.Lines(a.Report)+"\n\n"+m.attachPatch(t, cmp.Or(a.Patch, a.Report.Patch, a.Report.Diff), "Its patch is"))
}

// attachPatch returns the sentence that points to the patch, if there is one.
func (m *mail) attachPatch(t *task.Task, patch, lead string) string {
	if patch == "" {
		return ""
	}
	return lead + " attached as " + m.attachText(t, "changes", ".diff", "text/plain", patch) + "."
}

// postApp publishes the App that a reply ends with, if it has one.
func (m *mail) postApp(t *task.Task, said *reply.Reply) {
	bundle, err := said.TakeApp(t.ID != "")
	if t.AppFault = ""; err != nil {
		t.AppFault = strings.TrimSuffix(err.Error(), ".")
		said.Notices = append(said.Notices, "The App in that reply was not published: "+reply.Code(t.AppFault)+".")
		if said.Status == room.Completed {
			said.Summary = "Finished, but with no App."
		}
	}
	if said.App = bundle != nil; !said.App {
		return
	}
	t.AppLetter = m.post(outbox.Letter{Title: t.Title, App: &outbox.App{TaskID: t.ID, Bundle: *bundle}})
	said.Text = cmp.Or(said.Text, "Here is the App "+reply.Code(bundle.Manifest.Title)+".")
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
func (m *mail) refuse(name string, e room.Event, why string) {
	m.changed = true
	m.log.Warn().Str("scope", scopeKey(name)).Int64("sequence", e.Sequence).Msg("trigger_refused")
	taskID := room.TaskID(name)
	if isRequest(e) && m.backlog() < 2*maxBacklog {
		m.sendStep(room.CollabArgs{RequestID: taskID, Status: room.Failed, Summary: "Not started. " + why})
		return
	}
	m.gather(taskID, why, m.secrets.String(quote(e)+" from "+reply.Code(e.Participant.Name)))
}

// gather adds a refusal to those that wait. what names the message, or is empty.
func (m *mail) gather(taskID, why, what string) {
	if len(m.Refusals) >= maxRefusals {
		taskID = "" // there are only a few reasons, so this is bounded
	}
	i := slices.IndexFunc(m.Refusals, func(f *refusal) bool { return f.TaskID == taskID && f.Why == why })
	if i < 0 {
		i, m.Refusals = len(m.Refusals), append(m.Refusals, &refusal{TaskID: taskID, Why: why})
	}
	f := m.Refusals[i]
	if f.Count++; what != "" && f.Count <= maxQuotes {
		f.Quotes = append(f.Quotes, what)
	}
}

func (m *mail) explainRefusals() {
	for _, f := range m.Refusals {
		list := strings.Join(f.Quotes, ", ")
		if more := f.Count - len(f.Quotes); more > 0 {
			list += fmt.Sprintf(" and %d more", more)
		}
		text := f.Why
		if len(f.Quotes) > 0 {
			text = fmt.Sprintf("I will not act on %s. %s", list, f.Why)
		}
		m.notify(&task.Task{ID: f.TaskID}, text)
	}
	m.Refusals = nil
}
