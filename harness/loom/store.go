package loom

import (
	"bufio"
	"cmp"
	"encoding/binary"
	"errors"
	"fmt"
	"hash/crc32"
	"io"
	"os"
	"sync/atomic"

	"free4chat-agent/internal/project/disk"
	"free4chat-agent/internal/project/git"
	"free4chat-agent/internal/safefile"
)

// The stored index is a line naming its format, one record for each file that
// has been read, and a CRC-32 of the records. A record is the size and the time
// in 8 bytes each, then the path and the entry's four fields, each after its
// length in 4 bytes; all big-endian. It is read at every start, and this form
// loads without an allocation for each field.
const (
	formatLine    = "loom index %d\n"
	formatVersion = 1
)

// load returns the stored catalog, or an empty one if there is none to trust.
// With an error, the file must be left as it is.
func load(file string) (*catalog, error) {
	data, _ := os.ReadFile(file)
	var version int
	if _, err := fmt.Sscanf(string(data[:min(len(data), 32)]), formatLine, &version); err == nil && version > formatVersion {
		return &catalog{}, fmt.Errorf("the stored index is from a newer free4chat-agent (format %d), so it is not used or updated; upgrade, or delete indexes/ in the config directory", version)
	}
	start, end := len(fmt.Sprintf(formatLine, version)), len(data)-crc32.Size
	if version != formatVersion || end < start || crc32.ChecksumIEEE(data[start:end]) != binary.BigEndian.Uint32(data[end:]) {
		return &catalog{}, nil
	}

	var sources []git.File
	var entries []entry
	for r := (records{rest: string(data[start:end])}); r.rest != ""; {
		size, modTime := r.number(8), r.number(8)
		sources = append(sources, git.File{File: disk.File{Path: r.text(), Size: size, ModTime: modTime}, Tracked: true})
		entries = append(entries, entry{r.text(), r.text(), r.text(), sketch(r.text())})
		if entries[len(entries)-1].content == "" { // the record was cut short
			return &catalog{}, nil
		}
	}
	c := &catalog{sources, make([]atomic.Pointer[entry], len(entries))}
	for i := range entries {
		c.entries[i].Store(&entries[i])
	}
	return c, nil
}

// records yields only empty fields once it has been asked for too much.
type records struct{ rest string }

func (r *records) take(n int64) (field string) {
	if n > int64(len(r.rest)) {
		r.rest = ""
		return ""
	}
	field, r.rest = r.rest[:n], r.rest[n:]
	return field
}

func (r *records) number(size int64) (n int64) {
	for _, b := range []byte(r.take(size)) {
		n = n<<8 | int64(b)
	}
	return n
}

func (r *records) text() string { return r.take(r.number(4)) }

// save replaces the stored catalog. It does not sync: the checksum tells when
// a crash has spoilt the file, and it can be rebuilt.
func save(file string, c *catalog) error {
	err := safefile.WriteUnsynced(file, c.encode)
	if failed, ok := errors.AsType[*os.PathError](err); ok {
		return fmt.Errorf("save the index in the config directory: %w", failed.Err)
	}
	return err
}

func (c *catalog) encode(w io.Writer) error {
	out := bufio.NewWriterSize(w, 1<<16)
	fmt.Fprintf(out, formatLine, formatVersion)
	var record []byte
	var sum uint32
	for i, source := range c.sources {
		e := c.entries[i].Load()
		if e == nil {
			continue
		}
		record = binary.BigEndian.AppendUint64(record[:0], uint64(source.Size))
		record = binary.BigEndian.AppendUint64(record, uint64(source.ModTime))
		for _, field := range []string{source.Path, e.symbols, e.headings, e.imports, string(e.content)} {
			record = append(binary.BigEndian.AppendUint32(record, uint32(len(field))), field...)
		}
		sum = crc32.Update(sum, crc32.IEEETable, record)
		_, _ = out.Write(record) // Flush reports any error
	}
	return cmp.Or(binary.Write(out, binary.BigEndian, sum), out.Flush())
}
