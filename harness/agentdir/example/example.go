// Package example writes a small agent directory that works as it is.
package example

import (
	"embed"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
)

//go:embed files
var files embed.FS

// Write creates the example in dir, which must be new or empty.
func Write(dir string) error {
	if entries, _ := os.ReadDir(dir); len(entries) > 0 {
		return fmt.Errorf("%s is not empty; name a new folder", dir)
	}
	root, err := fs.Sub(files, "files")
	if err == nil {
		err = os.CopyFS(dir, root)
	}
	if err != nil {
		return fmt.Errorf("write the example: %w", err)
	}
	return os.Chmod(filepath.Join(dir, "usr/bin/find_book"), 0o755) // embedding loses the mode
}
