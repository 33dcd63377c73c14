package web

import (
	"fmt"
	"net/http"
	"net/url"
	"strconv"
	"time"

	"free4chat-agent/room"
	"free4chat-agent/room/server"
	"free4chat-agent/room/server/state/changes"
	"free4chat-agent/room/web/markup"
)

const (
	// A review starts with one page of files, and gains another on request.
	pageOfFiles = 200
	// partRows is how many lines of a file a page fetches at a time, as they
	// come near the screen.
	partRows = 100
	// heavyPart is the bytes in a part past which a file starts folded. Its lines
	// are so long that a browser would stall on them.
	heavyPart = 256 << 10
)

// reading is the review page of one Change.
type reading struct {
	*changeView
	OnlySince bool // it shows the difference from the revision before
	Shown     []changedFile
	More      int // files past those

	// stamp changes with all but the Readers, the Pending decision and the people.
	stamp any
}

// changedFile is a file of a review. It can be compared.
type changedFile struct {
	Path, OldPath, NewPath string
	Added, Removed, Lines  int
	Digest, Source         string
	Folded                 string // why it starts so, if it does
	Threads                int    // unresolved
	Viewed, Markable       bool
}

// read returns nil if the Room has no such Change.
func (s *screen) read(names namesakes) *reading {
	view := s.change(s.Place.Change)
	c, err := s.human.Change(s.Place.Change)
	if view == nil || err != nil {
		return nil
	}
	// The State may be older, and a button must name the revision that is on show.
	view.ChangeReport, view.Threads, view.Viewed = *c.Report, c.Notes.Threads, c.Notes.Viewed[s.You.ID]
	names.renameReviewers(&view.Change)
	r := &reading{changeView: view, OnlySince: s.Place.Since && c.Since != nil}
	patch := c.Patch
	if r.OnlySince {
		patch = c.Since
	}
	if patch != nil {
		shown := min(len(patch.Files), pageOfFiles*(1+s.Place.asked))
		r.Shown, r.More = r.describe(patch.Files[:shown]), len(patch.Files)-shown
	}
	r.stamp = [...]any{c.Report, c.Notes, r.OnlySince, r.More, s.You.Role}
	return r
}

// describe goes by the patch, not by the report's list, so that nothing in the
// patch can be missing from the page.
func (r *reading) describe(files []changes.File) []changedFile {
	generated, viewed, threads := map[string]bool{}, map[string]bool{}, map[string]int{}
	for _, f := range r.Files {
		if f.Generated {
			generated[f.Path] = true
		}
	}
	for _, path := range r.Viewed {
		viewed[path] = true
	}
	for _, t := range r.Threads {
		if t.ResolvedBy == "" && !t.Outdated {
			threads[t.Path]++
		}
	}
	described := make([]changedFile, len(files))
	for i, f := range files {
		d := changedFile{
			Path: f.Name, OldPath: f.OldPath, NewPath: f.NewPath, Added: f.Added, Removed: f.Removed, Lines: f.Lines,
			Digest: f.Digest, Source: r.APIPath() + "/rows/" + f.Digest,
			Threads: threads[f.Name], Viewed: viewed[f.Name] && !r.OnlySince, Markable: !r.OnlySince,
		}
		switch {
		case f.Binary:
			d.Folded = "Binary"
		case generated[f.Name]:
			d.Folded = "Generated"
		case len(f.Text)/len(d.Parts()) > heavyPart:
			d.Folded = "Long lines"
		}
		described[i] = d
	}
	return described
}

// Parts returns the lines in each part of the file.
func (f changedFile) Parts() []int { return partsOf(f.Lines) }

// partsOf divides a file's lines. One with none has a part for its notes.
func partsOf(lines int) (rows []int) {
	for left := lines; left > 0 || rows == nil; left -= partRows {
		rows = append(rows, min(left, partRows))
	}
	return rows
}

// APIPath is the prefix of the Change's patch and rows.
func (r *reading) APIPath() string {
	return r.screen.APIPath() + "/changes/" + url.PathEscape(r.ChangeID)
}

// SinceHref is the address of the difference from the revision before.
func (r *reading) SinceHref() string {
	return r.screen.Href(viewReview, "change", r.ChangeID, "since", "1")
}

// CanWrite reports whether this person may comment.
func (r *reading) CanWrite() bool { return r.screen.CanWrite() }

// Drafts starts the names of what is typed on this page. change.js reads it.
func (c *changeView) Drafts() string { return "change/" + c.TaskRequestID + "/" + c.ChangeID + "/" }

// feed returns the page, from its top. r may be nil.
func (r *reading) feed() []block {
	if r == nil {
		return []block{{key: "no-change", template: "no-change"}}
	}
	var reviewers []string
	for _, a := range r.Reviewers() {
		reviewers = append(reviewers, a.ID, a.Name)
	}
	blocks := []block{
		{key: "about:" + r.ChangeID, template: "change-about", data: r, stamp: [...]any{r.stamp, fmt.Sprint(r.Readers)}},
		{key: "checks", template: "change-checks", data: r, stamp: r.stamp},
		{key: "talk:" + r.ChangeID, template: "change-talk", data: r, stamp: [...]any{r.stamp, fmt.Sprint(reviewers)}},
		{key: "files", template: "change-files", data: r, stamp: r.stamp},
	}
	seen := map[string]int{}
	for _, f := range r.Shown {
		// A file that a new revision leaves alone keeps its rows, and its reader's place.
		seen[f.Digest]++
		key := fmt.Sprint("file:", r.ChangeID, r.OnlySince, f.Digest, seen[f.Digest])
		blocks = append(blocks, block{key: key, template: "change-file", data: f, stamp: f})
	}
	if r.More > 0 {
		blocks = append(blocks, block{key: "more", template: "more-files", data: r.More})
	}
	return blocks
}

// thread is a Thread on a review page.
type thread struct {
	room.Thread
	Of *reading
}

// threads returns the blocks that a page puts under their lines. r may be nil.
func (r *reading) threads() (blocks []block) {
	if r == nil {
		return nil
	}
	for _, t := range r.Threads {
		stamp := [...]any{len(t.Replies), t.Path, t.Line, t.Outdated, t.ResolvedBy, r.Revision, r.CanWrite()}
		key := fmt.Sprint(r.ChangeID, "/", t.ID, t.ResolvedBy == "") // resolving folds it
		blocks = append(blocks, block{key: key, template: "thread", data: thread{t, r}, stamp: stamp})
	}
	return blocks
}

// decide returns the bar and its dialogs. r may be nil.
func (r *reading) decide() []block {
	if r == nil {
		return nil
	}
	d := r.decision()
	// A new key makes the bar ignore a press that was meant for the last one.
	blocks := []block{{key: fmt.Sprint(r.ChangeID, r.Digest, d.offer, d.Merged), template: "decision", data: d}}
	if d.Land {
		blocks = append(blocks, block{key: "commit:" + r.ChangeID + r.Digest + r.Message, template: "commit-dialog", data: d})
	}
	if d.Revise {
		blocks = append(blocks, block{key: "revise:" + r.ChangeID, template: "revise-dialog", data: d})
	}
	return blocks
}

// rows serves one part of a file of a Change. The file is named by its digest,
// so the rows are never those of another revision.
func (s *site) rows(w http.ResponseWriter, r *http.Request, human *server.Human) error {
	c, err := human.Change(r.PathValue("change"))
	if err != nil {
		return err
	}
	named := func(f *changes.File) bool { return f.Digest == r.PathValue("digest") }
	file := c.Patch.Find(named)
	if file == nil {
		file = c.Since.Find(named)
	}
	part, err := strconv.Atoi(r.PathValue("part"))
	if file == nil || err != nil || part < 0 || part > file.Lines/partRows {
		return errNotKept
	}
	return s.colour(w, r, "rows", func(budget time.Duration) any {
		return markup.NewDiffer(budget).Part(file.Text, part*partRows, partRows)
	})
}
