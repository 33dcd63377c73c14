package workspace

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"unicode/utf8"

	"free4chat-agent/internal/plain"
)

const (
	maxReviewChars     = 120_000
	maxReviewFiles     = 64
	maxReviewFileBytes = 1 << 20
	summaryFiles       = 12
)

// Review is what one run did to the project, by its receipts alone.
type Review struct {
	Files   []FileReview `json:"files"`
	Edits   int          `json:"edits"`
	Added   int          `json:"added"` // lines shown in Diff
	Removed int          `json:"removed"`
	Diff    string       `json:"-"`
}

// FileReview is one file's part of a Review.
type FileReview struct {
	Path    string `json:"path"`
	Added   int    `json:"added"`
	Removed int    `json:"removed"`
	Note    string `json:"note,omitempty"`
}

// Review sums up a run's receipts, given in order. Each file's diff leads from
// how the run first found it to how the run left it.
func (p *Project) Review(run []Checkpoint) Review {
	r := Review{Files: []FileReview{}}
	for _, c := range run {
		if c.State == Applied {
			r.Edits++
		}
	}
	var whole strings.Builder
	room := maxReviewChars
	for i, h := range histories(run) {
		file, text := FileReview{Path: h.last().Path}, ""
		notes := h.notes(p)
		if i >= maxReviewFiles {
			notes = append(notes, "not shown: over 64 files")
		} else if shown, why := p.show(h, room); why != "" {
			notes = append(notes, why)
		} else {
			file.Added, file.Removed, text = shown.Added, shown.Removed, shown.Diff
		}
		file.Note = strings.Join(notes, "; ")
		r.Files = append(r.Files, file)
		r.Added, r.Removed = r.Added+file.Added, r.Removed+file.Removed
		whole.WriteString(text)
		room -= utf8.RuneCountInString(text)
	}
	r.Diff = whole.String()
	return r
}

// history is the receipts of one file, which moves may have renamed.
type history []Checkpoint

func (h history) last() Checkpoint { return h[len(h)-1] }

func histories(run []Checkpoint) []history {
	var all []history
	at := map[string]int{} // a file's present path to its index in all
	for _, c := range run {
		i, known := at[c.source()]
		if !known {
			i, all = len(all), append(all, nil)
		}
		all[i] = append(all[i], c)
		delete(at, c.source())
		at[c.Path] = i
	}
	return all
}

// unbroken reports whether each step began where the one before ended.
func (h history) unbroken() bool {
	for i := 1; i < len(h); i++ {
		if h[i].Before != h[i-1].After {
			return false
		}
	}
	return true
}

func (h history) notes(p *Project) []string {
	var notes []string
	first, last := h[0], h.last()
	switch {
	case !h.unbroken():
		notes = append(notes, "changed from outside between edits, so each is shown")
	case first.Before == "" && last.After == "":
		notes = append(notes, "created, then deleted")
	case first.Before == "":
		notes = append(notes, "new")
	case last.After == "":
		notes = append(notes, "deleted")
	case first.source() != last.Path:
		notes = append(notes, "moved from "+first.source())
	case first.Before == last.After:
		notes = append(notes, "back as it was")
	}
	if slices.ContainsFunc(h, func(c Checkpoint) bool { return c.State != Applied }) {
		return append(notes, "effect uncertain, inspect it")
	}
	if !p.Current(last) {
		notes = append(notes, "changed since")
	}
	return notes
}

// show returns the diff of a file's applied steps, or why it is left out.
func (p *Project) show(h history, room int) (shown Change, why string) {
	h = slices.DeleteFunc(slices.Clone(h), func(c Checkpoint) bool { return c.State != Applied })
	if len(h) == 0 {
		return shown, "not shown"
	}
	stride := len(h)
	if !h.unbroken() {
		stride = 1
	}
	for steps := range slices.Chunk(h, stride) {
		first, last := steps[0], steps.last()
		before, errBefore := p.recorded(first.ID, first.Before)
		after, errAfter := p.recorded(last.ID, last.After)
		size := max(len(before.data), len(after.data))
		switch {
		case cmp.Or(errBefore, errAfter) != nil:
			return shown, "not shown: its checkpoint is lost"
		case !before.exists() && !after.exists():
			continue
		case size > maxReviewFileBytes:
			return shown, fmt.Sprintf("not shown: %d bytes", size)
		}
		c := newChange(first.source(), last.Path, before, after)
		if size > 0 && c.Old == "" && c.New == "" {
			return shown, fmt.Sprintf("binary, %d bytes", size)
		}
		shown.Diff += c.Diff
		shown.Added, shown.Removed = shown.Added+c.Added, shown.Removed+c.Removed
	}
	if utf8.RuneCountInString(shown.Diff) > room {
		return shown, fmt.Sprintf("not shown: +%d -%d lines would overfill the diff", shown.Added, shown.Removed)
	}
	return shown, ""
}

func (p *Project) recorded(id, revision string) (snapshot, error) {
	e, err := p.journal().read(id)
	if err != nil {
		return snapshot{}, err
	}
	return e.snapshot(revision)
}

// Summary returns the review as a few lines of plain text.
func (r Review) Summary() string {
	if len(r.Files) == 0 {
		return "No files changed."
	}
	var out strings.Builder
	fmt.Fprintf(&out, "Changed %s in %s (+%d -%d)", counted(len(r.Files), "file"), counted(r.Edits, "edit"), r.Added, r.Removed)
	for _, f := range r.Files[:min(len(r.Files), summaryFiles)] {
		fmt.Fprintf(&out, "\n  %s +%d -%d", plain.Line(f.Path), f.Added, f.Removed)
		if f.Note != "" {
			fmt.Fprintf(&out, " (%s)", plain.Line(f.Note))
		}
	}
	if more := len(r.Files) - summaryFiles; more > 0 {
		fmt.Fprintf(&out, "\n  and %d more", more)
	}
	return out.String()
}

func counted(n int, noun string) string {
	if n != 1 {
		noun += "s"
	}
	return fmt.Sprintf("%d %s", n, noun)
}
