package workspace

import (
	"cmp"
	"fmt"
	"io/fs"
	"math"
	"os"
	"slices"
	"strings"
	"syscall"
	"unicode/utf8"
)

const (
	maxReadLines = 2000
	maxReadBytes = 64 << 10
)

// ReadRequest names some lines of a text file.
type ReadRequest struct {
	Path      string
	StartLine int // from 1; zero is the first
	EndLine   int // inclusive; zero is as far as the limits allow
	MaxLines  int // zero is 2000
	MaxBytes  int // zero is 64 KiB
	MaxChars  int // zero is as many as fit
	Numbered  bool
}

// Excerpt is part of a text file, in UTF-8 with LF line ends.
type Excerpt struct {
	Path        string `json:"path"`
	Content     string `json:"content"`
	Revision    string `json:"revision"` // of the whole file
	StartLine   int    `json:"start_line"`
	EndLine     int    `json:"end_line"`
	TotalLines  int    `json:"total_lines"`
	Truncated   bool   `json:"truncated"`    // the file goes on
	PartialLine bool   `json:"partial_line"` // the only line was too long, and is cut
	NextLine    int    `json:"next_line,omitempty"`
}

// Read returns as many whole lines as fit the request.
func (p *Project) Read(req ReadRequest) (Excerpt, error) {
	rel, revision, text, err := p.readText(req.Path)
	if err != nil {
		return Excerpt{}, err
	}
	lines := slices.Collect(strings.Lines(text))
	start, most := cmp.Or(req.StartLine, 1), cmp.Or(max(req.MaxLines, 0), maxReadLines)
	end := cmp.Or(req.EndLine, start+most-1)
	if start < 1 || end < start || start > max(len(lines), 1) {
		return Excerpt{}, reject(InvalidRequest, rel, "%s has %s, so it has no lines %d to %d.", rel, counted(len(lines), "line"), start, end)
	}

	e := Excerpt{Path: rel, Revision: revision, StartLine: start, EndLine: start - 1, TotalLines: len(lines)}
	var content strings.Builder
	chars, bytes := cmp.Or(max(req.MaxChars, 0), math.MaxInt), cmp.Or(max(req.MaxBytes, 0), maxReadBytes) // left
	for _, line := range lines[start-1 : min(end, start+most-1, len(lines))] {
		if req.Numbered {
			line = fmt.Sprintf("%d: %s", e.EndLine+1, line)
		}
		chars, bytes = chars-utf8.RuneCountInString(line), bytes-len(line)
		if min(chars, bytes) < 0 && e.EndLine >= start || e.PartialLine {
			break
		}
		for min(chars, bytes) < 0 { // not even the first line fits
			_, n := utf8.DecodeLastRuneInString(line)
			line, chars, bytes, e.PartialLine = line[:len(line)-n], chars+1, bytes+n, true
		}
		content.WriteString(line)
		e.EndLine++
	}
	if e.EndLine < len(lines) {
		e.NextLine = e.EndLine + 1
	}
	e.Content, e.Truncated = content.String(), e.PartialLine || e.NextLine > 0
	return e, nil
}

// readText returns the whole of a text file that may be read, in UTF-8 with LF line ends.
func (p *Project) readText(name string) (rel, revision, text string, err error) {
	if rel, err = p.readable(name); err != nil {
		return "", "", "", err
	}
	file, err := p.load(rel)
	if err != nil {
		return "", "", "", err
	}
	doc, err := file.document(rel)
	return rel, file.revision, strings.ToValidUTF8(withLF(doc.text), "\ufffd"), err
}

func (s snapshot) document(rel string) (document, error) {
	doc, ok := decode(s.data)
	if !ok {
		return doc, reject(NotText, rel, "%s is a binary file of %d bytes.", rel, len(s.data))
	}
	return doc, nil
}

// Listing is the contents of a directory, its directories first.
type Listing struct {
	Path      string  `json:"path"`
	Entries   []Entry `json:"entries"`
	Truncated bool    `json:"truncated"`
}

// Entry is one name in a directory.
type Entry struct {
	Name string `json:"name"`
	Type string `json:"type"` // "directory", "file", "symlink" or "other"
	Size int64  `json:"size,omitempty"`
}

// List returns up to limit entries of a directory, leaving out only .git.
func (p *Project) List(name string, limit int) (Listing, error) {
	rel, found, err := p.entries(name)
	if err != nil {
		return Listing{}, err
	}
	list := Listing{Path: rel, Entries: []Entry{}, Truncated: len(found) > limit}
	for _, e := range found[:min(len(found), limit)] {
		list.Entries = append(list.Entries, describe(e))
	}
	return list, nil
}

// entries reads a directory, and sorts its directories first.
func (p *Project) entries(name string) (rel string, found []fs.DirEntry, err error) {
	if rel, err = p.Resolve(name); err != nil {
		return "", nil, err
	}
	dir, err := p.root.OpenFile(rel, os.O_RDONLY|syscall.O_DIRECTORY, 0)
	if err == nil {
		defer dir.Close()
		found, err = dir.ReadDir(-1)
	}
	if err != nil {
		return "", nil, inaccessible(rel, err)
	}
	slices.SortFunc(found, func(a, b fs.DirEntry) int {
		return cmp.Or(cmp.Compare(b.Type()&fs.ModeDir, a.Type()&fs.ModeDir), cmp.Compare(a.Name(), b.Name()))
	})
	return rel, slices.DeleteFunc(found, func(e fs.DirEntry) bool { return e.Name() == ".git" }), nil
}

func describe(e fs.DirEntry) Entry {
	entry := Entry{Name: e.Name(), Type: "other"}
	switch e.Type() {
	case fs.ModeDir:
		entry.Type = "directory"
	case fs.ModeSymlink:
		entry.Type = "symlink"
	case 0:
		entry.Type = "file"
		if info, err := e.Info(); err == nil {
			entry.Size = info.Size()
		}
	}
	return entry
}
