package workcopy

import (
	"context"
	"io"
	"strings"

	"free4chat-agent/internal/project/git"
	"free4chat-agent/internal/redact"
)

// No line of a file's content can look like these, since each starts with a mark.
const (
	fileStart   = "\ndiff --git "
	binaryStart = "\nGIT binary patch\n"
)

// Redact returns one of the project's patches with no secret in it. A binary file
// is compressed there, so one that holds a secret, or did, loses all its content.
func (p *Project) Redact(ctx context.Context, patch []byte, secrets *redact.Secrets) ([]byte, error) {
	parts := strings.Split(string(patch), fileStart)
	var blobs []git.Entry
	var partOf []int
	for i, part := range parts {
		if head, _, binary := strings.Cut(part, binaryStart); binary {
			for _, id := range blobsOf(head) {
				blobs, partOf = append(blobs, git.Entry{ID: id}), append(partOf, i)
			}
		}
	}
	err := p.store.Extract(ctx, blobs, func(i int, content io.Reader) error {
		found, err := secrets.In(content)
		if part := &parts[partOf[i]]; found {
			head, _, _ := strings.Cut(*part, binaryStart)
			*part = head + binaryStart + redact.Mark + "\n"
		}
		return err
	})
	if err != nil {
		return nil, err
	}
	return []byte(secrets.String(strings.Join(parts, fileStart))), nil
}

// blobsOf returns the ids in a file's header, which ends "index OLD..NEW MODE".
func blobsOf(head string) (ids []string) {
	_, line, _ := strings.Cut(head, "\nindex ")
	line, _, _ = strings.Cut(line, " ")
	for id := range strings.SplitSeq(line, "..") {
		if strings.Trim(id, "0") != "" {
			ids = append(ids, id)
		}
	}
	return ids
}
