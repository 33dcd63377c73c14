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

	"free4chat-agent/internal/diff"
	"free4chat-agent/room"
	"free4chat-agent/room/server"
	"free4chat-agent/room/web/markup"
)

// inlineRows is the most lines that a review comes with. A longer one has only
// its files, and a page fetches their parts as it does those of a Change.
const inlineRows = 2500

// review is the diffs of a card, a report or an attachment.
type review struct {
	Files []reviewFile
	// Caveats say what the diffs do not show.
	Caveats []string
	Pale    bool // a page should fetch the review again for its colour
}

// reviewFile is a file of a review, or else a text that is no diff.
type reviewFile struct {
	markup.File
	Raw     string
	Excerpt bool

	// Parts has the lines in each part that is under Source, unless the file has its Rows.
	Parts  []int
	Source string
}

func (f reviewFile) lines() (n int) {
	for _, h := range f.Hunks {
		n += len(h.Lines)
	}
	return n
}

// add reports whether the text had anything to show.
func (r *review) add(text string, excerpt bool) bool {
	files, err := diff.Parse(text)
	if err != nil {
		r.Files = append(r.Files, reviewFile{Raw: text})
		return true
	}
	for _, f := range files {
		r.Files = append(r.Files, reviewFile{File: markup.File{File: f}, Excerpt: excerpt})
	}
	return len(files) > 0
}

// Index returns the files that have a path.
func (r review) Index() []reviewFile {
	return slices.DeleteFunc(slices.Clone(r.Files), func(f reviewFile) bool { return f.Raw != "" })
}

// rendered gives each file its rows or, in a long review, its parts under source.
func (r review) rendered(source string, budget time.Duration) review {
	differ, total := markup.NewDiffer(budget), 0
	for _, f := range r.Files {
		total += f.lines()
	}
	for i := range r.Files {
		if f := &r.Files[i]; total > inlineRows {
			f.Parts, f.Source = partsOf(f.lines()), source+"/"+strconv.Itoa(i)
		} else {
			whole := differ.PartOf([]diff.File{f.File.File}, 0, inlineRows)
			f.File, r.Pale = whole.Files[0], whole.Pale
		}
	}
	return r
}

// reviewOf returns the diffs of a card or a report. earlier holds the events
// before it, where a hosted-style card has its attachment.
func reviewOf(human *server.Human, e *room.Event, earlier []room.Event) (r review) {
	switch attached := attachedTo(e, earlier); {
	case e.Report != nil:
		r.add(e.Report.Diff, false)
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
				r.add(text.String(), false)
				text.Reset()
			}
		}
	case e.Permission != nil && e.Permission.Review != nil:
		for _, change := range e.Permission.Review.Files {
			if !r.add(change.Diff, change.Excerpt) {
				r.Caveats = append(r.Caveats, "No diff came with "+change.Path+".")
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
	return s.diffs(w, r, reviewOf(human, e, earlier.Events))
}

// diffs serves a review or, if the path names one, a part of one of its files.
func (s *site) diffs(w http.ResponseWriter, r *http.Request, all review) error {
	if r.PathValue("file") == "" {
		return s.colour(w, r, "review", func(budget time.Duration) any { return all.rendered(r.URL.EscapedPath(), budget) })
	}
	file, badFile := strconv.Atoi(r.PathValue("file"))
	part, badPart := strconv.Atoi(r.PathValue("part"))
	if badFile != nil || badPart != nil || file < 0 || file >= len(all.Files) || part < 0 || part > all.Files[file].lines()/partRows {
		return errNotKept
	}
	return s.colour(w, r, "rows", func(budget time.Duration) any {
		return markup.NewDiffer(budget).PartOf([]diff.File{all.Files[file].File.File}, part*partRows, partRows)
	})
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

// preview shows a text attachment in place.
func (s *site) preview(w http.ResponseWriter, r *http.Request, human *server.Human) error {
	file, content, err := human.Attachment(r.PathValue("attachment"))
	if err != nil {
		return err
	}
	if ext := path.Ext(file.FileName); ext == ".diff" || ext == ".patch" {
		var diffs review
		diffs.add(string(content), false)
		return s.diffs(w, r, diffs)
	}
	text := strings.ReplaceAll(strings.TrimPrefix(string(content), "\ufeff"), "\r\n", "\n")
	writeHTML(w, r, http.StatusOK, "preview", markup.Code(file.FileName, text))
	return nil
}
