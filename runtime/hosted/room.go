// Package hosted holds every fallback for a Room that lacks our extensions: the
// hosted service, or our server with --strict.
//
// The rest of the Runtime writes for our own Room, and passes what it sends
// through a Room of this package, which leaves it as it is wherever the
// extension was granted. Nothing else in the Runtime looks at the extensions.
package hosted

import (
	"cmp"
	"fmt"
	"strings"

	"free4chat-agent/internal/plain"
	"free4chat-agent/room"
	"free4chat-agent/runtime/resident/reply"
)

// Room is what a Room can do. The zero value is a hosted one.
type Room struct{ granted room.Extensions }

// Of returns the Room that granted those extensions.
func Of(granted room.Extensions) Room { return Room{granted} }

func (r Room) has(e room.Extension) bool { return r.granted.Has(e) }

// KeepsTasks reports whether a Task outlives its messages, can return to
// Working and can be finished by another Agent, and whether a gap that the Room
// reports always hides something.
func (r Room) KeepsTasks() bool { return r.has(room.ExtTasks) }

// Resumes reports whether the Agent can join again as the same participant.
func (r Room) Resumes() bool { return r.has(room.ExtResume) }

// DropsRepeats reports whether sending something twice is harmless.
func (r Room) DropsRepeats() bool { return r.has(room.ExtClientKey) }

// Withdraws reports whether a permission card can be taken down.
func (r Room) Withdraws() bool { return r.has(room.ExtReview) }

// HasQuestionCards reports whether a question needs no Question of this package.
func (r Room) HasQuestionCards() bool { return r.has(room.ExtQuestions) }

// ShowsProgress reports whether a running turn can be shown.
func (r Room) ShowsProgress() bool { return r.has(room.ExtProgress) }

// ShowsInfo reports whether an Agent's description and notices stay on show.
func (r Room) ShowsInfo() bool { return r.has(room.ExtAgentInfo) }

// ShowsOutcomes reports whether a Task's Result, and the change of any Harness,
// need not be put into words.
func (r Room) ShowsOutcomes() bool { return r.has(room.ExtOutcomes) }

// ShowsChanges reports whether a Change has a page of its own. If not, it is put
// to the Room on a card.
func (r Room) ShowsChanges() bool { return r.has(room.ExtChanges) }

// RelaysCalls reports whether the Room takes several local capabilities, and
// relays calls to them.
func (r Room) RelaysCalls() bool { return r.has(room.ExtAdapters) }

// ViewRules returns what a Live View for this Room is held to.
func (r Room) ViewRules() room.ViewRules {
	return room.ViewRules{Hosted: !r.has(room.ExtTasks), Author: true}
}

// TextLimits returns the length of a message, and the bytes above which a text
// travels as a file. A hosted Room retains 80 KiB, and drops the Tasks whose
// requests fall out of that.
func (r Room) TextLimits() (length, most int) {
	if r.has(room.ExtTasks) {
		return room.MaxLongText, 256_000
	}
	return room.MaxText, 32_000
}

// Message returns a message, of any length, as the Room can show it.
func (r Room) Message(m room.TextArgs) room.TextArgs {
	if !r.has(room.ExtOutcomes) {
		m.Work = nil
	}
	if r.has(room.ExtTasks) {
		return m
	}
	if m.Report != nil {
		m.Text += "\n\n" + Lines(m.Report)
	}
	m.Notice, m.Report = false, nil
	return m
}

// Step returns a step of a Task as the Room can show it.
func (r Room) Step(s room.CollabArgs) room.CollabArgs {
	if s.Interrupted = s.Interrupted && r.has(room.ExtTasks); !r.has(room.ExtOutcomes) {
		s.Result = room.Result{}
	}
	return s
}

// Lines returns what a Room that cannot show a report must be told of it, as
// Markdown: the changed files, the verification line and why it did not finish.
func Lines(report *room.Report) string {
	var files, parts []string
	for _, f := range report.Files {
		line := fmt.Sprintf("- %s +%d -%d", reply.Code(f.Path), f.Added, f.Removed)
		if f.Note != "" {
			line += " (" + plain.Line(f.Note) + ")"
		}
		files = append(files, line)
	}
	if files != nil {
		parts = append(parts, "Changed files:\n"+strings.Join(files, "\n"))
	}
	if report.Note != "" {
		parts = append(parts, plain.Line(report.Note))
	}
	if line := cmp.Or(report.Verification.Line, report.Verification.Status); line != "" {
		parts = append(parts, plain.Line(line))
	}
	if report.Cause != "" {
		parts = append(parts, report.Cause)
	}
	return strings.Join(parts, "\n\n")
}
