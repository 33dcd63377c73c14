package checks

import (
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"regexp"
	"strings"
	"sync"

	"free4chat-agent/internal/textfile"
)

const maxManifestBytes = 1 << 20

func absolute(dir, name string) string {
	if filepath.IsAbs(name) {
		return name
	}
	return filepath.Join(dir, name)
}

func isDir(name string) bool {
	info, err := os.Stat(name)
	return err == nil && info.IsDir()
}

func isFile(name string) bool {
	info, err := os.Stat(name)
	return err == nil && info.Mode().IsRegular()
}

func matches(pattern, name string) bool {
	ok, _ := path.Match(pattern, name)
	return ok
}

func hasFile(dir, pattern string) bool {
	files, _ := fs.Glob(os.DirFS(dir), pattern)
	return len(files) > 0
}

// above returns the nearest directory, from dir up, that holds the file.
func above(dir, file string) string {
	for ; !isFile(filepath.Join(dir, file)); dir = filepath.Dir(dir) {
		if dir == "/" {
			return ""
		}
	}
	return dir
}

// manifest returns the text of a small file, or nothing.
func manifest(dir, file string) string {
	data, _ := textfile.Read(filepath.Join(dir, file), maxManifestBytes)
	return strings.ReplaceAll(string(data), "\r\n", "\n")
}

// pattern compiles on first use, so that it costs nothing when the program starts.
func pattern(expr string) func() *regexp.Regexp {
	return sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(expr) })
}

// captures returns the first group of each match.
func captures(re *regexp.Regexp, text string) []string {
	var groups []string
	for _, m := range re.FindAllStringSubmatch(text, -1) {
		groups = append(groups, m[1])
	}
	return groups
}
