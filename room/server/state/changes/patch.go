package changes

import (
	"cmp"
	"strings"

	"free4chat-agent/internal/diff"
	"free4chat-agent/room"
)

// Patch is a patch in git's format, cut into its files. It never changes, so it
// may be read after the owner has let go of the Room.
type Patch struct {
	Digest string
	Text   string
	Files  []File // their texts, in order, make up Text
}

// File is one file's part of a Patch.
type File struct {
	diff.File        // with no Hunks; all zero if the part is no diff
	Name      string // its Path as JSON carries it, which is how people name it
	Text      string
	Digest    string // of Text
	Lines     int    // in its hunks
}

const fileStart = "\ndiff --git "

// ReadPatch takes time in proportion to the patch, so call it with no lock held.
func ReadPatch(data []byte) *Patch {
	p := &Patch{Digest: room.Digest(data), Text: string(data)}
	for start := 0; start < len(p.Text); {
		// A file that becomes a link has two parts under the same first line.
		first, _, _ := strings.Cut(p.Text[start:], "\n")
		middle := nextFile(p.Text, start)
		end := middle
		if strings.HasPrefix(p.Text[end:], first+"\n") {
			end = nextFile(p.Text, end)
		}
		f := readFile(p.Text[start:middle])
		if end > middle {
			second := readFile(p.Text[middle:end])
			f.NewPath, f.NewMode, f.Binary = second.NewPath, second.NewMode, f.Binary || second.Binary
			f.Added, f.Removed, f.Lines = f.Added+second.Added, f.Removed+second.Removed, f.Lines+second.Lines
		}
		f.Name, f.Text, f.Digest = string([]rune(f.Path())), p.Text[start:end], room.Digest(data[start:end])
		p.Files, start = append(p.Files, f), end
	}
	return p
}

// nextFile needs no parser, since every line of a hunk starts with a mark.
func nextFile(text string, from int) int {
	if i := strings.Index(text[from:], fileStart); i >= 0 {
		return from + i + 1
	}
	return len(text)
}

func readFile(text string) (f File) {
	head, _, _ := strings.Cut(text, "\n@@ ")
	if head, _, f.Binary = strings.Cut(head, "\nGIT binary patch"); !f.Binary {
		hunks := text[len(head):]
		f.Added, f.Removed = strings.Count(hunks, "\n+"), strings.Count(hunks, "\n-")
		f.Lines = f.Added + f.Removed + strings.Count(hunks, "\n ")
	}
	if files, err := diff.Parse(head); err == nil && len(files) == 1 {
		files[0].Added, files[0].Removed, files[0].Binary = f.Added, f.Removed, f.Binary || files[0].Binary
		f.File = files[0]
	}
	return f
}

// Find returns the first file that matches, or nil. p may be nil.
func (p *Patch) Find(match func(*File) bool) *File {
	if p != nil {
		for i := range p.Files {
			if match(&p.Files[i]) {
				return &p.Files[i]
			}
		}
	}
	return nil
}

func (p *Patch) file(name string) *File { return p.Find(func(f *File) bool { return f.Name == name }) }

// side is the lines that a patch shows of a file before or after, by number.
type side struct {
	numbers []int
	texts   []string
}

// side returns the "old" side of f, which may be nil, or else the new.
func (f *File) side(which string) (s side) {
	files, _ := diff.Parse(cmp.Or(f, &File{}).Text) // what is no diff has no lines
	for _, file := range files {
		for _, hunk := range file.Hunks {
			for _, line := range hunk.Lines {
				number := line.New
				if which == oldSide {
					number = line.Old
				}
				if number > 0 {
					s.numbers, s.texts = append(s.numbers, number), append(s.texts, line.Text)
				}
			}
		}
	}
	return s
}
