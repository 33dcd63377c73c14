package store

import (
	"bytes"
	"encoding/binary"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"syscall"

	bolt "go.etcd.io/bbolt"

	"free4chat-agent/internal/safefile"
)

const (
	// pageSize keeps a page under 16 MiB even if every entry is as long as it can be.
	pageSize = 1000
	// livePages is how many full pages of a log stay in the state file, all of
	// which is checked at each start.
	livePages = 20
)

// pageOf returns the page of the entry with number n. Both count from 1.
func pageOf(n uint64) uint64 { return (n + pageSize - 1) / pageSize }

// archive is the folder that has a log's older pages, each as a file with one
// entry to a line. Nothing in it is ever changed or removed.
type archive string

func (s *Store) archive(log []byte) archive {
	name := "decisions"
	if bytes.Equal(log, bucketInvokes) {
		name = "invokes"
	}
	return archive(filepath.Join(filepath.Dir(s.db.Path()), "audit", name))
}

func (a archive) file(page uint64) string {
	return filepath.Join(string(a), fmt.Sprintf("%06d.jsonl", page))
}

// rotate moves the pages that are too old, now that the current one has begun,
// out of b. A page is on disk before it leaves b, so a crash can only repeat that.
func (a archive) rotate(b *bolt.Bucket, current uint64) error {
	for {
		oldest, _ := b.Cursor().First()
		if oldest == nil {
			return nil
		}
		page := pageOf(binary.BigEndian.Uint64(oldest))
		if page+livePages >= current {
			return nil
		}
		if err := a.write(page, lines(b, page)); err != nil {
			return err
		}
		for i := range uint64(pageSize) {
			if err := b.Delete(numberKey(page*pageSize - i)); err != nil {
				return err
			}
		}
	}
}

func (a archive) write(page uint64, lines []byte) error {
	if !absent(a.file(page)) {
		return nil
	}
	if err := safefile.Write(a.file(page), lines); err != nil {
		return err
	}
	folder, err := os.Open(string(a))
	if err != nil {
		return err
	}
	return errors.Join(folder.Sync(), folder.Close())
}

// lines returns the entries that b has of a page, one to a line.
func lines(b *bolt.Bucket, page uint64) (text []byte) {
	c := b.Cursor()
	for key, entry := c.Seek(numberKey((page-1)*pageSize + 1)); key != nil && pageOf(binary.BigEndian.Uint64(key)) == page; key, entry = c.Next() {
		text = append(append(text, entry...), '\n')
	}
	return text
}

// read returns a page, from its file if it has one.
func (a archive) read(b *bolt.Bucket, page uint64) ([]Decision, error) {
	text, err := os.ReadFile(a.file(page))
	if errors.Is(err, fs.ErrNotExist) || errors.Is(err, syscall.ENOTDIR) {
		text, err = lines(b, page), nil
	}
	var entries []Decision
	for decoder := json.NewDecoder(bytes.NewReader(text)); err == nil && decoder.More(); {
		entries = append(entries, Decision{})
		err = decoder.Decode(&entries[len(entries)-1])
	}
	if err != nil {
		return nil, fmt.Errorf("the audit file %s cannot be read (%w); restore it, or move it aside", a.file(page), err)
	}
	return entries, nil
}

// follow makes b number its entries after those of the files. It is behind them
// if the state file is new, or an older copy.
func (a archive) follow(b *bolt.Bucket) error {
	files, _ := os.ReadDir(string(a)) // missing before the first rotation
	next := b.Sequence()
	for _, file := range files {
		var page uint64
		if _, err := fmt.Sscanf(file.Name(), "%d.jsonl", &page); err == nil {
			next = max(next, page*pageSize)
		}
	}
	return b.SetSequence(next)
}
