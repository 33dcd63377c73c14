package workspace

import (
	"context"
	"fmt"
	"strings"
	"unicode/utf8"

	"free4chat-agent/internal/plain"
	"free4chat-agent/internal/project/git"
)

const (
	maxReviewChars     = 120_000
	maxReviewFiles     = 64
	maxReviewFileBytes = 1 << 20
	maxPatchBytes      = 2 << 20
	summaryFiles       = 12
)

// Review is what a run's receipts add up to.
type Review struct {
	Files   []FileReview `json:"files"` // none that is back as it was
	Edits   int          `json:"edits"`
	Added   int          `json:"added"` // lines
	Removed int          `json:"removed"`
	Present bool         `json:"present"` // some of it is still in the files

	Diff string `json:"-"` // for reading: in UTF-8, and within limits
	// Patch is exact and in valid UTF-8. At the top of the repository, git apply -R
	// takes the run back, apart from what PatchNote names.
	Patch     string `json:"-"`
	PatchNote string `json:"patch_note,omitempty"`
}

// FileReview is one file's part of a Review.
type FileReview struct {
	Path    string `json:"path"`
	From    string `json:"from,omitempty"` // where a moved file was
	Added   int    `json:"added"`
	Removed int    `json:"removed"`
	Note    string `json:"note,omitempty"`
}

// Review sums up a run's receipts, given in order. Each file's diff leads from
// how the run first found it to how the run left it, and holds nothing that
// someone else wrote in between.
func (p *Project) Review(ctx context.Context, run []Checkpoint) Review {
	t := p.tally(run)
	r := Review{Files: []FileReview{}, Edits: t.edits}
	var files []FileChange
	room := maxReviewChars
	for _, f := range t.files() {
		gone := len(p.overtaken(f)) == 0 && len(t.apart[f.Path]) == 0
		if gone && t.undone[f.Path] {
			continue // a person took it back, so the undo had no need to
		}
		files, r.Present = append(files, f), r.Present || !gone
		notes := t.notes(f)
		if !f.Unsaved && !t.doubtful[f.Path] && len(p.overtaken(f.reversed())) > 0 {
			notes = append(notes, "changed since")
		}
		shown, why := t.show(f, room)
		file := FileReview{Path: f.Path, From: f.From, Added: shown.Added, Removed: shown.Removed}
		switch {
		case why != "":
			notes = append(notes, why)
		case len(files) > maxReviewFiles:
			notes = append(notes, "not shown: over 64 files")
		default:
			r.Diff, room = r.Diff+shown.diff, room-utf8.RuneCountInString(shown.diff)
		}
		file.Note = strings.Join(notes, "; ")
		r.Files, r.Added, r.Removed = append(r.Files, file), r.Added+file.Added, r.Removed+file.Removed
	}
	if len(files) > 0 {
		r.Patch, r.PatchNote = t.patch(context.WithoutCancel(ctx), p.dir, files)
	}
	return r
}

func (t *tally) notes(f FileChange) []string {
	var notes []string
	note := func(applies bool, text string) {
		if applies {
			notes = append(notes, text)
		}
	}
	apart := len(t.apart[f.Path]) > 0
	note(f.Kind == Create && f.after.exists(), "new")
	note(f.Kind == Delete, "deleted")
	note(f.Kind == Move, "moved from "+f.From)
	note(f.chmods(), fmt.Sprintf("mode %v to %v", f.OldMode, f.NewMode))
	note(apart, "changed from outside between edits, so each is shown")
	note(t.shared[f.Path] && !apart, "also changed from outside, which is not shown")
	note(f.Private, "private, so its content is not shown")
	note(f.Unsaved, "cannot be undone")
	note(t.doubtful[f.Path], "effect uncertain, inspect it")
	return notes
}

// show returns the diff of a file, or why it is left out.
func (t *tally) show(f FileChange, room int) (shown FileChange, why string) {
	if f.Unsaved || t.doubtful[f.Path] {
		return shown, "not shown"
	}
	for _, step := range append(t.apart[f.Path], f) {
		if step.Kind != Move && !step.rewrites() {
			continue
		}
		if t.saved.load(&step.before, &step.after) != nil {
			return shown, "not shown: its checkpoint is lost"
		}
		size := max(len(step.before.data), len(step.after.data))
		if size > maxReviewFileBytes && step.Before != step.After {
			return shown, fmt.Sprintf("not shown: %d bytes", size)
		}
		if step = step.described(); size > 0 && step.Old == "" && step.New == "" && step.Before != step.After && !step.Private {
			return shown, fmt.Sprintf("binary, %d bytes", size)
		}
		shown.diff, shown.Added, shown.Removed = shown.diff+step.diff, shown.Added+step.Added, shown.Removed+step.Removed
	}
	if utf8.RuneCountInString(shown.diff) > room {
		return shown, "not shown: it would overfill the diff"
	}
	shown.diff = strings.ToValidUTF8(shown.diff, "\ufffd")
	return shown, ""
}

// patch returns the exact patch of the project in dir, and what it lacks.
func (t *tally) patch(ctx context.Context, dir string, files []FileChange) (patch, note string) {
	repo, err := git.Open(ctx, dir)
	if err != nil {
		return "", fmt.Sprintf("There is no patch: %v.", cause(err))
	}
	write, err := repo.Patcher(ctx)
	if err != nil {
		return "", fmt.Sprintf("There is no patch: %v.", cause(err))
	}
	var whole strings.Builder
	var left []string
	for _, f := range files {
		if f.Private || f.Unsaved || t.doubtful[f.Path] || len(t.apart[f.Path]) > 0 || t.saved.load(&f.before, &f.after) != nil {
			left = append(left, f.Path)
		} else if whole.WriteString(write(f.between(string(f.before.data), string(f.after.data)))); whole.Len() > maxPatchBytes {
			return "", "There is no patch: it would be over 2 MiB."
		}
	}
	if len(left) > 0 {
		note = fmt.Sprintf("The patch leaves out %s.", listed(left))
	}
	return whole.String(), note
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
	if r.PatchNote != "" {
		out.WriteString("\n" + plain.Line(r.PatchNote))
	}
	return out.String()
}

func counted(n int, noun string) string {
	if n != 1 {
		noun += "s"
	}
	return fmt.Sprintf("%d %s", n, noun)
}
