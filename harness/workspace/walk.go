package workspace

import (
	"bytes"
	"context"
	"slices"

	"golang.org/x/sys/unix"

	"free4chat-agent/internal/project/git"
	"free4chat-agent/internal/project/private"
)

const (
	maxScanBytes = 64 << 20
	sniffBytes   = 64 << 10
)

// Tree is the files that git tracks or would track, sorted by path.
type Tree struct {
	Sources        []git.File // those that may be searched and indexed
	Private, Links []string   // the paths of the others
}

// Walk lists a directory and all below it. One that git ignores was asked for
// by name, so it is listed too.
func (p *Project) Walk(ctx context.Context, dir string) (Tree, error) {
	rel, err := p.Resolve(dir)
	if err != nil {
		return Tree{}, err
	}
	repo, err := git.Open(ctx, p.dir)
	if err != nil {
		return Tree{}, err
	}
	files, err := repo.FilesIn(ctx, rel)
	tree := Tree{Sources: files[:0]}
	for _, f := range files {
		switch {
		case !f.Mode.IsRegular():
			tree.Links = append(tree.Links, f.Path)
		case private.Named(p.dir, f.Path) || f.Ignored && private.IfIgnored(f.Path) || p.inConfigDir(p.dir+"/"+f.Path):
			tree.Private = append(tree.Private, f.Path)
		default:
			tree.Sources = append(tree.Sources, f)
		}
	}
	return tree, err
}

// Scanner reads one source after another through one buffer. It is for a
// single goroutine.
type Scanner struct {
	dir string
	buf []byte
}

// Scanner returns a reader for the sources that Walk finds.
func (p *Project) Scanner() *Scanner { return &Scanner{dir: p.dir + "/"} }

// Text returns a source's text, valid until the next call. It returns nil for a
// file that is binary, over 64 MiB or unreadable.
func (s *Scanner) Text(source git.File) []byte {
	// Walk followed no link to get here. Going through os.Root and os.File
	// would triple the system calls.
	fd, err := unix.Open(s.dir+source.Path, unix.O_RDONLY|unix.O_NOFOLLOW|unix.O_NONBLOCK|unix.O_CLOEXEC, 0)
	if err != nil {
		return nil
	}
	defer unix.Close(fd)
	if source.Size > maxScanBytes {
		return nil
	}
	data := slices.Grow(s.buf[:0], int(source.Size)+1)[:source.Size]
	s.buf = data
	for size := 0; size < len(data); {
		part := data[size:min(size+sniffBytes, len(data))]
		n, err := unix.Read(fd, part)
		if err != nil || bytes.IndexByte(part[:n], 0) >= 0 && charsetOf(data[:size+n]) == utf8Text {
			return nil
		}
		if size += n; n == 0 {
			data = data[:size]
		}
	}
	return Text(data)
}
