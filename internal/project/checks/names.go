package checks

import (
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"unicode"
)

// maxMatches bounds what one wildcard is expanded to.
const maxMatches = 10_000

// Names returns the absolute paths of the existing files that a prepared
// command names: in an argument, a glob, a variable of its own or a script
// passed as one of those. It cannot know what else the program will open.
func (c Command) Names() []string {
	separator := func(r rune) bool { return unicode.IsSpace(r) || strings.ContainsRune("'\"`;|&<>(){}=,:@", r) }
	dirs := []string{c.Cwd}
	var files []string
	for _, arg := range slices.Concat(c.Argv[1:], slices.Collect(maps.Values(c.own))) {
		text := os.Expand(strings.ReplaceAll(arg, "~/", "$HOME/"), func(name string) string { return c.Env[name] })
		words := strings.FieldsFunc(text, separator)
		for i, word := range append(words, arg) {
			for _, dir := range dirs {
				files = append(files, expand(absolute(dir, word))...)
			}
			if dir := absolute(dirs[len(dirs)-1], word); i > 0 && words[i-1] == "cd" && isDir(dir) && !slices.Contains(dirs, dir) {
				dirs = append(dirs, dir)
			}
		}
	}
	slices.Sort(files)
	return slices.DeleteFunc(slices.Compact(files), func(name string) bool { return !isFile(name) })
}

// expand returns a pattern and the paths that it matches. As in a shell, a
// wildcard does not match a leading dot.
func expand(pattern string) []string {
	paths := []string{filepath.Clean(pattern)}
	if !strings.ContainsAny(pattern, "*?[") {
		return paths
	}
	parent, base := filepath.Split(paths[0])
	for _, dir := range expand(parent) {
		entries, _ := os.ReadDir(dir)
		for _, e := range entries {
			if name := e.Name(); len(paths) < maxMatches && matches(base, name) && (name[0] != '.' || base[0] == '.') {
				paths = append(paths, filepath.Join(dir, name))
			}
		}
	}
	return paths
}
