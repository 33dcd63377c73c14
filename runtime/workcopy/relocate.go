package workcopy

import (
	"bytes"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"free4chat-agent/internal/env"
	"free4chat-agent/internal/plain"
	"free4chat-agent/internal/project/cargo"
	"free4chat-agent/internal/project/disk"
	"free4chat-agent/internal/textfile"
)

const maxScriptBytes = 1 << 20

// relocation turns paths in one folder into those in another. The zero value
// changes nothing.
type relocation struct{ from, to string }

func (r relocation) path(name string) string {
	there := within(name, r.to) && within(r.to, r.from) // the state directory may lie in the project
	if r.from != "" && within(name, r.from) && !there {
		return r.to + name[len(r.from):]
	}
	return name
}

// mayNamePaths reports whether installers write absolute paths to such a file:
// a launcher, or what makes a Python package editable.
func mayNamePaths(f disk.File) bool {
	dir, name := path.Base(path.Dir(f.Path)), path.Base(f.Path)
	return f.Size <= maxScriptBytes && (dir == "bin" || dir == ".bin" || dir == "site-packages" || name == "pyvenv.cfg" || name == "direct_url.json")
}

// text relocates the paths in a file, unless it is binary.
func (r relocation) text(data []byte) []byte {
	if !bytes.Contains(data, []byte(r.from)) || bytes.IndexByte(data, 0) >= 0 {
		return data
	}
	text, isName := string(data), func(c byte) bool { return !strings.ContainsRune(" \t\r\n\"'`:;,=()[]{}!/", rune(c)) }
	var out strings.Builder
	for {
		before, after, found := strings.Cut(text, r.from)
		if out.WriteString(before); !found {
			return []byte(runnable(out.String(), r.to))
		}
		if text = after; before != "" && isName(before[len(before)-1]) || after != "" && isName(after[0]) {
			out.WriteString(r.from) // part of another path
		} else {
			out.WriteString(r.to)
		}
	}
}

// runnable rewrites a first line that names a Python below top as pip does, if
// the kernel would not take it: one with a space in the path, or a long one.
func runnable(script, top string) string {
	first, rest, _ := strings.Cut(script, "\n")
	program, ok := strings.CutPrefix(first, "#!"+top)
	if !ok || !strings.Contains(program, "/python") || len(first) < 128 && !strings.ContainsAny(top, " \t") {
		return script
	}
	program, options, _ := strings.Cut(program, " ")
	return "#!/bin/sh\n'''exec' " + plain.Shell(top+program) + " " + options + ` "$0" "$@"` + "\n' '''\n" + rest
}

// Environ returns the operator's environment for a program in the copy. Paths in
// the project lead to the copy, and so does a Python package that is installed
// from the project in editable mode into an environment outside it. An overlaid
// copy is shown at the project's path, so it needs neither.
func (c *Copy) Environ(operator []string) []string {
	environ := env.Without(operator, "GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE", "GIT_COMMON_DIR", "GIT_OBJECT_DIRECTORY")
	original := filepath.Join(c.project.Top(), c.project.files.prefix)
	if c.known.Load().Overlaid {
		// The sandbox lends this variable's folder as it does the project's, still warm.
		const lent = "CARGO_TARGET_DIR"
		return append(cargo.Apart(env.Without(environ, lent), original), env.Keep(environ, lent)...)
	}
	moved := relocation{c.project.Top(), c.Top()}
	for i, entry := range environ {
		name, value, _ := strings.Cut(entry, "=")
		if name == "HOME" || strings.HasPrefix(name, "FREE4CHAT_") {
			continue
		}
		list := strings.Split(value, ":")
		for i, item := range list {
			if target := resolved(item); within(target, moved.from) && !within(target, c.project.files.state) {
				list[i] = moved.path(target)
			}
		}
		environ[i] = name + "=" + strings.Join(list, ":")
	}
	environ = cargo.Apart(environ, c.Dir())
	roots := filepath.SplitList(env.Get(environ, "PYTHONPATH"))
	given := len(roots)
	for _, root := range editableRoots(operator, original, moved.from) {
		if !slices.Contains(roots, moved.path(root)) {
			roots = append(roots, moved.path(root))
		}
	}
	if len(roots) == given {
		return environ
	}
	return append(env.Without(environ, "PYTHONPATH"), "PYTHONPATH="+strings.Join(roots, ":"))
}

// resolved returns an absolute path without the links in it, if it exists.
func resolved(name string) string {
	if !filepath.IsAbs(name) {
		return name
	}
	if target, err := filepath.EvalSymlinks(name); err == nil {
		return target
	}
	return name
}

// editableRoots returns the folders below top that a Python outside it, which
// the operator would run in dir, imports from.
func editableRoots(operator []string, dir, top string) (roots []string) {
	prefixes := []string{dir + "/.venv", dir + "/venv", env.Get(operator, "VIRTUAL_ENV"), env.Get(operator, "CONDA_PREFIX"), env.Get(operator, "HOME") + "/.local"}
	for _, bin := range filepath.SplitList(env.Get(operator, "PATH")) {
		prefixes = append(prefixes, filepath.Dir(bin))
	}
	mapping, place := regexp.MustCompile(`(?m)^MAPPING\b.*`), regexp.MustCompile(`'([\w.]+)': '([^']+)'`)
	for _, prefix := range sorted(prefixes) {
		if !filepath.IsAbs(prefix) || within(resolved(prefix), top) {
			continue
		}
		paths, _ := fs.Glob(os.DirFS(prefix), "lib/python3*/*-packages/*.pth")
		finders, _ := fs.Glob(os.DirFS(prefix), "lib/python3*/*-packages/__editable__*.py")
		for _, name := range append(paths, finders...) {
			data, _ := textfile.Read(filepath.Join(prefix, name), maxScriptBytes)
			for line := range strings.Lines(string(data)) {
				roots = append(roots, resolved(strings.TrimSpace(line)))
			}
			for _, m := range place.FindAllStringSubmatch(mapping.FindString(string(data)), -1) { // a module, and where it is
				roots = append(roots, resolved(filepath.Join(m[2], strings.Repeat("../", 1+strings.Count(m[1], ".")))))
			}
		}
	}
	return slices.DeleteFunc(roots, func(root string) bool { return !within(root, top) })
}
