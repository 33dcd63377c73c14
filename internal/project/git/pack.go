package git

import (
	"bufio"
	"bytes"
	"cmp"
	"compress/zlib"
	"encoding/binary"
	"encoding/hex"
	"fmt"
	"hash"
	"hash/crc32"
	"io"
	"maps"
	"os"
	"path/filepath"
	"slices"

	"free4chat-agent/internal/safefile"
)

// kind is an object's type, by its number in a pack.
type kind byte

const (
	commitKind kind = 1 + iota
	treeKind
	blobKind
)

func (k kind) String() string { return [...]string{"", "commit", "tree", "blob"}[k] }

// objectID returns the name that git gives size bytes of content.
func objectID(sum hash.Hash, k kind, size int64, content io.Reader, buffer []byte) (string, error) {
	fmt.Fprintf(sum, "%s %d\x00", k, size)
	n, err := io.CopyBuffer(sum, io.LimitReader(content, size), buffer)
	if err == nil && n < size {
		err = io.ErrUnexpectedEOF
	}
	return hex.EncodeToString(sum.Sum(nil)), err
}

// pack writes objects to a store, uncompressed, in the format of
// gitformat-pack(5). That takes a fraction of the time that git needs to add the
// same files. It is for one goroutine.
type pack struct {
	store   *Store
	file    *os.File // nil until the first object
	out     *bufio.Writer
	stored  *zlib.Writer
	buffer  []byte
	size    int64
	crc     uint32 // of the object that is being written
	objects map[string]packed
}

type packed struct {
	offset int64
	crc    uint32
}

const packHeader = "PACK\x00\x00\x00\x02" // then the number of objects

func (p *pack) begin() (err error) {
	if p.file, err = os.CreateTemp(p.store.packs(), "tmp_pack_"); err != nil { // git gc knows the prefix
		return err
	}
	p.out, p.buffer, p.objects = bufio.NewWriterSize(p.file, 256<<10), make([]byte, 64<<10), map[string]packed{}
	p.stored, _ = zlib.NewWriterLevel(p, zlib.NoCompression) // the level is valid
	_, err = p.Write([]byte(packHeader + "\x00\x00\x00\x00"))
	return err
}

func (p *pack) Write(data []byte) (int, error) {
	p.size, p.crc = p.size+int64(len(data)), crc32.Update(p.crc, crc32.IEEETable, data)
	return p.out.Write(data)
}

// add writes an object and returns its ID. If that turns out to be known, or
// the content ends early, the pack stays as it was.
func (p *pack) add(k kind, size int64, content io.Reader, known string) (string, error) {
	if p.file == nil {
		if err := p.begin(); err != nil {
			return "", err
		}
	}
	offset := p.size
	header := binary.AppendUvarint([]byte{byte(k)<<4 | byte(size&15)}, uint64(size>>4))
	if size>>4 == 0 {
		header = header[:1]
	} else {
		header[0] |= 0x80
	}
	p.crc = 0
	_, _ = p.Write(header) // the buffer keeps an error for the next write
	p.stored.Reset(p)
	id, err := objectID(p.store.newHash(), k, size, io.TeeReader(content, p.stored), p.buffer)
	err = cmp.Or(err, p.stored.Close())
	if _, twice := p.objects[id]; err == nil && !twice && id != known {
		p.objects[id] = packed{offset, p.crc}
		return id, nil
	}
	flushed := p.out.Flush()
	_, sought := p.file.Seek(offset, io.SeekStart)
	p.size = offset
	return id, cmp.Or(flushed, sought, err)
}

func (p *pack) addBytes(k kind, data []byte) (string, error) {
	return p.add(k, int64(len(data)), bytes.NewReader(data), "")
}

// close puts the pack on the disk and in the store, unless failure is an error.
func (p *pack) close(failure error) error {
	if p.file == nil {
		return failure
	}
	defer os.Remove(p.file.Name())
	defer p.file.Close()
	if failure != nil || len(p.objects) == 0 {
		return failure
	}
	flushed := cmp.Or(p.out.Flush(), p.file.Truncate(p.size))
	_, counted := p.file.WriteAt(binary.BigEndian.AppendUint32(nil, uint32(len(p.objects))), int64(len(packHeader)))
	synced := make(chan error)
	go func() { synced <- p.file.Sync() }() // most of the wait, spent while the sum is made
	sum := p.store.newHash()
	_, summed := io.CopyBuffer(sum, io.NewSectionReader(p.file, 0, p.size), p.buffer)
	checksum := sum.Sum(nil)
	_, ended := p.file.WriteAt(checksum, p.size)
	if err := cmp.Or(flushed, counted, <-synced, summed, ended, p.file.Sync()); err != nil {
		return err
	}
	name := filepath.Join(p.store.packs(), "pack-"+hex.EncodeToString(checksum))
	if err := os.Rename(p.file.Name(), name+".pack"); err != nil {
		return err
	}
	return safefile.Write(name+".idx", p.index(checksum))
}

// index returns the pack's index, in version 2.
func (p *pack) index(checksum []byte) []byte {
	var counts [256]uint32
	var ids, crcs, offsets, far []byte
	for _, id := range slices.Sorted(maps.Keys(p.objects)) {
		ids, _ = hex.AppendDecode(ids, []byte(id)) // it was encoded here
		counts[ids[len(ids)-len(checksum)]]++
		o := p.objects[id]
		crcs = binary.BigEndian.AppendUint32(crcs, o.crc)
		if o.offset < 1<<31 {
			offsets = binary.BigEndian.AppendUint32(offsets, uint32(o.offset))
		} else {
			offsets = binary.BigEndian.AppendUint32(offsets, 1<<31|uint32(len(far)/8))
			far = binary.BigEndian.AppendUint64(far, uint64(o.offset))
		}
	}
	index, total := []byte("\xfftOc\x00\x00\x00\x02"), uint32(0)
	for _, n := range counts {
		total += n
		index = binary.BigEndian.AppendUint32(index, total)
	}
	index = slices.Concat(index, ids, crcs, offsets, far, checksum)
	sum := p.store.newHash()
	sum.Write(index)
	return sum.Sum(index)
}
