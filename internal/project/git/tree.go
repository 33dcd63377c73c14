package git

import (
	"bytes"
	"cmp"
	"context"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"slices"
	"strings"
	"time"

	"free4chat-agent/internal/project/disk"
)

// Entry is a file with the ID of its content. One that comes from a tree alone
// has no size or times. The zero value is an absent file.
type Entry struct {
	disk.File
	ID      string
	Settled bool // no later write can leave the file with these times
}

// Seen returns the entry of a file that had this content no earlier than since.
func Seen(f disk.File, id string, since time.Time) Entry {
	return Entry{f, id, f.ModTime < since.Add(-coarsestClock).UnixNano()}
}

// Still reports whether f is sure to be the file that the entry was made from.
func (e Entry) Still(f disk.File) bool { return e.Settled && e.File == f }

// Same reports whether git would see no difference between two entries.
func (e Entry) Same(other Entry) bool {
	return e.ID == other.ID && (e.ID == "" || modeOf(e.Mode) == modeOf(other.Mode))
}

func modeOf(mode fs.FileMode) string {
	switch {
	case mode.Type() == fs.ModeSymlink:
		return "120000"
	case mode&0o100 != 0:
		return "100755"
	}
	return "100644"
}

// entryOf reads a mode and an ID as git prints them. The permissions are those
// before the umask.
func entryOf(mode, id, name string) (Entry, error) {
	e := Entry{File: disk.File{Path: name}, ID: id}
	switch mode {
	case "000000":
		return Entry{}, nil
	case "100644":
		e.Mode = 0o666
	case "100755":
		e.Mode = 0o777
	case "120000":
		e.Mode = fs.ModeSymlink | 0o777
	default:
		return e, fmt.Errorf("%q is a submodule's commit, and a Change holds only files and links", name)
	}
	for part := range strings.SplitSeq(name, "/") {
		if part == "" || part == "." || part == ".." || IsGitDir(part) {
			return e, fmt.Errorf("%q is not a path that a Change may hold", name)
		}
	}
	return e, nil
}

// IsGitDir reports whether some file system takes a name for .git.
func IsGitDir(name string) bool {
	return strings.EqualFold(".git", strings.Map(func(r rune) rune {
		if r >= 0x200c && (r <= 0x200f || 0x202a <= r && r <= 0x202e || 0x206a <= r && r <= 0x206f || r == 0xfeff) {
			return -1 // HFS+ ignores these
		}
		return r
	}, name))
}

// Entries are sorted by path.
type Entries []Entry

func (es Entries) search(name string) (int, bool) {
	return slices.BinarySearchFunc(es, name, func(e Entry, name string) int { return strings.Compare(e.Path, name) })
}

// Find returns the entry of a path, or the zero value.
func (es Entries) Find(name string) Entry {
	if i, ok := es.search(name); ok {
		return es[i]
	}
	return Entry{}
}

// HasFolder reports whether some entry lies below dir.
func (es Entries) HasFolder(dir string) bool {
	i, _ := es.search(dir + "/")
	return i < len(es) && strings.HasPrefix(es[i].Path, dir+"/")
}

// Sort puts the entries in order.
func (es Entries) Sort() {
	slices.SortFunc(es, func(a, b Entry) int { return disk.ByPath(a.File, b.File) })
}

// Tree is a folder's files, which the store holds.
type Tree struct {
	ID      string
	Files   Entries
	Folders map[string]bool // the IDs of the trees that it is made of
}

// List reads a tree.
func (s *Store) List(ctx context.Context, id string) (Tree, error) {
	if err := checkIDs(id); err != nil {
		return Tree{}, err
	}
	out, err := runner(s.run).text(ctx, nil, "", "ls-tree", "-r", "-t", "-z", id)
	t := Tree{id, make(Entries, 0, strings.Count(out, "\x00")), map[string]bool{id: true}}
	for record := range records(out) { // "MODE KIND ID\tPATH"
		head, name, _ := strings.Cut(record, "\t")
		if mode, id := head[:6], head[strings.LastIndexByte(head, ' ')+1:]; mode == "040000" {
			t.Folders[id] = true
		} else {
			e, invalid := entryOf(mode, id, name)
			t.Files, err = append(t.Files, e), cmp.Or(err, invalid)
		}
	}
	return t, err
}

// WriteTree makes a tree of files whose content the store holds. It need not
// write again what is part of the tree like.
func (s *Store) WriteTree(files Entries, like Tree) (Tree, error) {
	t := Tree{Files: files, Folders: map[string]bool{}}
	p := pack{store: s}
	var err error
	var write func(prefix string) string // takes the files below prefix off the front
	write = func(prefix string) string {
		var body []byte
		for len(files) > 0 && strings.HasPrefix(files[0].Path, prefix) {
			mode, id := modeOf(files[0].Mode), files[0].ID
			name, _, deeper := strings.Cut(files[0].Path[len(prefix):], "/")
			if deeper {
				mode, id = "40000", write(prefix+name+"/")
			} else {
				files = files[1:]
			}
			body = append(append(append(append(body, mode...), ' '), name...), 0)
			body, _ = hex.AppendDecode(body, []byte(id))
		}
		id := bytesID(s.newHash(), treeKind, body)
		if t.Folders[id] = true; !like.Folders[id] && err == nil {
			_, err = p.addBytes(treeKind, body)
		}
		return id
	}
	t.ID = write("")
	return t, p.close(err)
}

// Source is a folder whose files are to be put in a store.
type Source struct {
	Dir   string
	Known Entries // what they were before; the store holds these
	// Link, if it is set, gives the target to record for a link's.
	Link func(target string) string
}

// Add puts the content of sorted files in the store, and returns their entries.
// It leaves out those that have gone, and names those that it may not read.
func (s *Store) Add(ctx context.Context, from Source, files []disk.File) (entries Entries, forbidden []string, err error) {
	entries = make(Entries, len(files))
	var unread []*Entry
	for i, f := range files {
		if entries[i] = from.Known.Find(f.Path); !entries[i].Still(f) {
			entries[i].File, unread = f, append(unread, &entries[i])
		}
	}
	const denied = "denied"
	err = disk.Runs(ctx, len(unread), func(ctx context.Context, first, end int) (err error) {
		at, p := disk.At(from.Dir), pack{store: s}
		defer at.Close()
		for _, e := range unread[first:end] {
			switch err = cmp.Or(context.Cause(ctx), from.read(at, &p, e)); {
			case disk.Gone(err):
				e.ID = ""
			case errors.Is(err, fs.ErrPermission):
				e.ID = denied
			case err != nil:
				return p.close(err)
			}
		}
		return p.close(nil)
	})
	return slices.DeleteFunc(entries, func(e Entry) bool {
		if e.ID == denied {
			forbidden = append(forbidden, e.Path)
		}
		return e.ID == "" || e.ID == denied
	}), forbidden, err
}

// read tries again if the file changes under it.
func (from Source) read(at *disk.Cursor, p *pack, e *Entry) error {
	for range 5 {
		began := time.Now()
		id, err := from.put(at, p, *e)
		if err != nil && !errors.Is(err, io.ErrUnexpectedEOF) {
			return err
		}
		after, gone := at.Stat(e.Path)
		switch grown := after.Size > e.Size; { // as a log does, which may never rest
		case gone != nil:
			return gone
		case !after.HasContent():
			e.ID = ""
			return nil
		case err == nil && (after == e.File || grown):
			*e = Seen(e.File, id, began)
			return nil
		}
		e.File = after
	}
	return fmt.Errorf("%s keeps changing; stop what writes to it, or have git ignore it", e.Path)
}

func (from Source) put(at *disk.Cursor, p *pack, e Entry) (string, error) {
	if e.IsLink() && from.Link != nil {
		target, err := at.Read(e.File)
		if err != nil {
			return "", err
		}
		target = []byte(from.Link(string(target)))
		return p.add(blobKind, int64(len(target)), bytes.NewReader(target), e.ID)
	}
	content, err := at.Open(e.File)
	if err != nil {
		return "", err
	}
	defer content.Close()
	return p.add(blobKind, e.Size, content, e.ID)
}

// Look returns the entry of what is at a path now, and stores nothing. Anything
// but a file or a link has no ID.
func (s *Store) Look(at *disk.Cursor, name string) (Entry, error) {
	f, err := at.Stat(name)
	if disk.Gone(err) {
		return Entry{}, nil
	}
	if err != nil || !f.HasContent() {
		return Entry{File: f}, err
	}
	content, err := at.Open(f)
	if err != nil {
		return Entry{}, err
	}
	defer content.Close()
	id, err := objectID(s.newHash(), blobKind, f.Size, content, nil)
	return Entry{File: f, ID: id}, err
}
