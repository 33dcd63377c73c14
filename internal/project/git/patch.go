package git

import (
	"bytes"
	"context"
	"crypto/sha1"
	"crypto/sha256"
	"hash"
	"strings"

	"free4chat-agent/internal/diff"
)

// Patcher returns a function that writes the patch of one of the folder's
// files, as [diff.Exact] does. Patches can be joined, and git apply takes them
// at the top of the working tree or, outside git, in the folder.
func (r *Repo) Patcher(ctx context.Context) (func(diff.Change) string, error) {
	format, err := r.query(ctx, "rev-parse", "--show-object-format")
	return func(c diff.Change) string {
		for _, name := range []*string{&c.OldPath, &c.NewPath} {
			if *name != "" {
				*name = r.Prefix() + *name
			}
		}
		return diff.Exact(c, func(content string) string { return blobID(hashOf(strings.TrimSpace(format)), []byte(content)) })
	}, err
}

func blobID(sum hash.Hash, data []byte) string { return bytesID(sum, blobKind, data) }

func bytesID(sum hash.Hash, k kind, data []byte) string {
	id, _ := objectID(sum, k, int64(len(data)), bytes.NewReader(data), nil) // all of it is there
	return id
}

// hashOf returns the hash of an object format.
func hashOf(format string) hash.Hash {
	if format == "sha256" {
		return sha256.New()
	}
	return sha1.New()
}
