package web

import (
	"cmp"
	"io"
	"net/http"
	"path"
	"slices"
	"strconv"
	"strings"
	"time"

	"free4chat-agent/room"
	"free4chat-agent/room/server"
	"free4chat-agent/room/web/markup"
)

// review is the diffs of a card, a report or an attachment.
type review struct {
	Diffs []markup.Diff
	// Caveats say what the diffs do not show.
	Caveats []string
}

func (r *review) add(differ markup.Differ, text string) *markup.Diff {
	r.Diffs = append(r.Diffs, differ.Render(text))
	return &r.Diffs[len(r.Diffs)-1]
}

// Pale reports whether a page should fetch the review again for its colour.
func (r review) Pale() bool {
	return slices.ContainsFunc(r.Diffs, func(d markup.Diff) bool { return d.Pale })
}

// Files returns the files of all the diffs.
func (r review) Files() []markup.File {
	var files []markup.File
	for _, d := range r.Diffs {
		files = append(files, d.Files...)
	}
	return files
}

// reviewOf renders the diffs of a card or a report. earlier holds the events
// before it, where a hosted-style card has its attachment.
func reviewOf(human *server.Human, e *room.Event, earlier []room.Event, budget time.Duration) review {
	var r review
	differ := markup.NewDiffer(budget)
	switch attached := attachedTo(e, earlier); {
	case e.Report != nil:
		r.add(differ, e.Report.Diff)
	case len(attached) > 0:
		// A long text comes in parts, which are in order and share an extension.
		var text strings.Builder
		for i, file := range attached {
			_, content, err := human.Attachment(file.ID)
			if err != nil {
				r.Caveats = append(r.Caveats, "The Room no longer keeps "+file.FileName+", so it cannot be shown.")
			}
			text.Write(content)
			if i+1 == len(attached) || path.Ext(attached[i+1].FileName) != path.Ext(file.FileName) {
				r.add(differ, text.String())
				text.Reset()
			}
		}
	case e.Permission != nil && e.Permission.Review != nil:
		for _, change := range e.Permission.Review.Files {
			d := r.add(differ, change.Diff)
			if len(d.Files) == 0 && d.Raw == "" {
				r.Caveats = append(r.Caveats, "No diff came with "+change.Path+".")
			}
			if change.Excerpt && len(d.Files) > 0 {
				d.Files[0].Notes = append(d.Files[0].Notes, "This is an excerpt, so the line numbers may not be the file's own.")
			}
		}
	}
	return r
}

// attachedTo finds the files of a card without a Review. The hosted protocol
// cannot link the two, so a Runtime uploads them first and names them in the
// summary.
func attachedTo(card *room.Event, earlier []room.Event) []*room.Attachment {
	p := card.Permission
	if p == nil || p.Review != nil || p.ToolCall == nil {
		return nil
	}
	var files []*room.Attachment
	for word := range strings.FieldsSeq(p.ToolCall.Summary) {
		name := strings.Trim(word, ".,;:()")
		for _, e := range slices.Backward(earlier[max(0, len(earlier)-pageOfHistory):]) {
			if a := e.Attachment; a != nil && a.FileName == name && a.MimeType == "text/plain" && e.Participant.ID == card.Participant.ID {
				if !slices.Contains(files, a) {
					files = append(files, a)
				}
				break
			}
		}
	}
	return files
}

// eventAt returns the event that the path names.
func eventAt(r *http.Request, human *server.Human) (*room.Event, error) {
	sequence, _ := strconv.ParseInt(r.PathValue("sequence"), 10, 64)
	state, err := human.State(room.Query{After: sequence - 1, Before: sequence + 1, Limit: 1})
	if err != nil {
		return nil, err
	}
	if len(state.Events) == 0 || state.Events[0].Sequence != sequence {
		return nil, errNotKept
	}
	return &state.Events[0], nil
}

var errNotKept = &room.Refusal{Code: room.CodeUnknownRequest, Message: "The Room no longer keeps this."}

// review serves the diffs of an event.
func (s *site) review(w http.ResponseWriter, r *http.Request, human *server.Human) error {
	e, err := eventAt(r, human)
	if err != nil {
		return err
	}
	earlier, err := human.State(room.Query{Scope: cmp.Or(e.ScopeID, room.RoomScope), Before: e.Sequence, Limit: pageOfHistory})
	if err != nil {
		return err
	}
	return s.colour(w, r, "review", func(budget time.Duration) any { return reviewOf(human, e, earlier.Events, budget) })
}

// colour serves diffs through a template: at once, or with ?colour in all their colour.
func (s *site) colour(w http.ResponseWriter, r *http.Request, template string, diffs func(budget time.Duration) any) error {
	budget := markup.Prompt
	if r.URL.Query().Has("colour") {
		select {
		case s.colouring <- struct{}{}:
		case <-r.Context().Done():
			return r.Context().Err()
		}
		budget = markup.Patient
	}
	rendered := diffs(budget)
	if budget == markup.Patient {
		<-s.colouring
	}
	writeHTML(w, r, http.StatusOK, template, rendered)
	return nil
}

// serveMessage serves the whole of a long message.
func serveMessage(w http.ResponseWriter, r *http.Request, human *server.Human) error {
	e, err := eventAt(r, human)
	if err == nil {
		writeHTML(w, r, http.StatusOK, "markdown", e.Text)
	}
	return err
}

// servePatch serves what a report says was changed, as a file for git apply.
func servePatch(w http.ResponseWriter, r *http.Request, human *server.Human) error {
	e, err := eventAt(r, human)
	if err != nil {
		return err
	}
	if e.Report == nil || e.Report.NoPatch {
		return errNotKept
	}
	w.Header().Set("Content-Type", "text/plain; charset=utf-8")
	w.Header().Set("Content-Disposition", `attachment; filename="change-`+strconv.FormatInt(e.Sequence, 10)+`.patch"`)
	_, _ = io.WriteString(w, cmp.Or(e.Report.Patch, e.Report.Diff)) // fails only if the reader has gone
	return nil
}

// servePreview shows a text attachment in place.
func servePreview(w http.ResponseWriter, r *http.Request, human *server.Human) error {
	file, content, err := human.Attachment(r.PathValue("attachment"))
	if err != nil {
		return err
	}
	if ext := path.Ext(file.FileName); ext == ".diff" || ext == ".patch" {
		var diffs review
		diffs.add(markup.NewDiffer(markup.Prompt), string(content)).Pale = false
		writeHTML(w, r, http.StatusOK, "review", diffs)
		return nil
	}
	text := strings.ReplaceAll(strings.TrimPrefix(string(content), "\ufeff"), "\r\n", "\n")
	writeHTML(w, r, http.StatusOK, "preview", markup.Code(file.FileName, text))
	return nil
}
