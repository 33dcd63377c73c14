package main

import (
	"fmt"
	"path/filepath"
	"strings"

	"free4chat-agent/internal/textfile"
)

// readInput reads a file that the caller named: a regular one of 1 to limit
// bytes. The command reads it, not the daemon, so a relative path follows the
// caller.
func readInput(path string, limit int) ([]byte, error) {
	data, err := textfile.ReadRaw(path, limit)
	if err == nil && len(data) == 0 {
		return nil, fmt.Errorf("%s is empty, so there is nothing to send", path)
	}
	return data, err
}

// mimeType names a file's type as a Room knows it, from its extension.
func mimeType(path string) string {
	switch strings.ToLower(filepath.Ext(path)) {
	case ".png":
		return "image/png"
	case ".jpg", ".jpeg":
		return "image/jpeg"
	case ".webp":
		return "image/webp"
	case ".md":
		return "text/markdown"
	case ".csv":
		return "text/csv"
	case ".json":
		return "application/json"
	case ".yaml", ".yml":
		return "text/yaml"
	default:
		return "text/plain"
	}
}
