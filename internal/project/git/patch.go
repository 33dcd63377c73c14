package git

import (
	"context"
	"crypto/sha1"
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"hash"
	"strings"

	"free4chat-agent/internal/diff"
)

// Patcher returns a function that writes the patch of one of the folder's
// files, as [diff.Exact] does. Patches can be joined, and git apply takes them
// at the top of the working tree or, outside git, in the folder.
func (r *Repo) Patcher(ctx context.Context) (func(diff.Change) string, error) {
	format, err := r.query(ctx, "rev-parse", "--show-object-format")
	algorithm := sha1.New
	if strings.TrimSpace(format) == "sha256" {
		algorithm = sha256.New
	}
	return func(c diff.Change) string {
		for _, name := range []*string{&c.OldPath, &c.NewPath} {
			if *name != "" {
				*name = r.Prefix() + *name
			}
		}
		return diff.Exact(c, func(content string) string { return blobID(algorithm(), []byte(content)) })
	}, err
}

// blobID returns the name that git gives an object with these bytes.
func blobID(sum hash.Hash, data []byte) string {
	fmt.Fprintf(sum, "blob %d\x00", len(data))
	sum.Write(data)
	return hex.EncodeToString(sum.Sum(nil))
}
