package checks

import (
	"context"
	"fmt"
	"iter"
	"maps"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"free4chat-agent/internal/proc"
	"free4chat-agent/internal/project/git"
)

// The IDs of the checks that are found.
const (
	goTests     = "go-tests"
	pythonTests = "python-tests"
	rustTests   = "rust-tests"
	npmTest     = "npm-test"
	mavenTests  = "maven-tests"
	gradleTests = "gradle-tests"
	makeTest    = "make-test"
)

// Find returns the checks of [File] or, without that file, those that the
// project's files suggest. It runs none of the project's code.
func (s Shell) Find(ctx context.Context) (Set, error) {
	if checks, found, err := s.configured(); found {
		return Set{checks}, err
	}
	folders, err := s.folders(ctx)
	if err != nil {
		return Set{}, fmt.Errorf("find the project's checks: %w", err)
	}
	var set Set
	found := map[string][]suite{} // by folder
	for _, f := range folders {
		suites := slices.Concat(f.golang(), f.python(), f.rust(), f.javaScript(), f.maven(), f.gradle())
		suites = append(suites, f.make(suites)...)
		for i := range suites {
			suites[i].Cwd = f.dir
			if suites[i].Check, err = s.prepare(suites[i].Check); err != nil {
				return Set{}, fmt.Errorf("check %s: %w", suites[i].ID, err)
			}
		}
		found[f.dir] = suites
		for _, candidate := range suites {
			if c := candidate.Check; !s.runByAnother(candidate, found) {
				if c.sub = f.prefix; c.sub != "" {
					c.ID += ":" + path.Clean(c.sub)
				}
				set.checks = append(set.checks, c)
			}
		}
	}
	if len(set.checks) == 0 && folders[0].isPython() {
		c, err := s.prepare(folders[0].bootstrap())
		return Set{[]Check{c}}, err
	}
	return set, nil
}

// suite is a check that a folder's files suggest.
type suite struct {
	Check
	// runs reports whether running this suite runs another too, whose folder
	// is rel from this one's. It may be nil.
	runs func(rel string, other suite) bool
}

func newSuite(id string, argv ...string) suite {
	return suite{Check: Check{ID: id, Command: Command{Argv: argv}}}
}

// runByAnother looks in the suite's own folder and in those above, whose
// checks are selected whenever it would be.
func (s Shell) runByAnother(inner suite, found map[string][]suite) bool {
	for dir := range s.upFrom(inner.Cwd) {
		rel, _ := filepath.Rel(dir, inner.Cwd)
		for _, outer := range found[dir] {
			if itself := rel == "." && outer.ID == inner.ID; !itself && outer.runs != nil && outer.Missing == "" && outer.runs(rel, inner) {
				return true
			}
		}
	}
	return false
}

// folder is the project's root or a sub-project.
type folder struct {
	shell  Shell
	dir    string     // absolute
	prefix string     // its path from the root and a slash; empty for the root
	files  []git.File // all below it, sorted
}

// folders returns the root and then the sub-projects, each before those below it.
func (s Shell) folders(ctx context.Context) ([]folder, error) {
	repo, err := git.Open(ctx, s.Root)
	if err != nil {
		return nil, err
	}
	files, err := repo.Files(ctx)
	if err != nil {
		return nil, err
	}
	prefixes := map[string]bool{"": true}
	for _, f := range files {
		switch prefix, name := path.Split(f.Path); name {
		case "go.mod", "go.work", "pyproject.toml", "setup.py", "setup.cfg", "requirements.txt", "manage.py", "Cargo.toml", "package.json",
			"pom.xml", "build.gradle", "build.gradle.kts", "settings.gradle", "settings.gradle.kts", "GNUmakefile", "makefile", "Makefile":
			if !slices.ContainsFunc(strings.Split(prefix, "/"), holdsNoProject) {
				prefixes[prefix] = true
			}
		}
	}
	var folders []folder
	for _, prefix := range slices.Sorted(maps.Keys(prefixes)) {
		folders = append(folders, folder{s, filepath.Join(s.Root, prefix), prefix, below(files, prefix)})
	}
	return folders, nil
}

// holdsNoProject reports whether what lies in a folder of this name is a test's
// data or someone else's code.
func holdsNoProject(name string) bool {
	return strings.HasPrefix(name, ".") ||
		slices.Contains([]string{"testdata", "fixtures", "__fixtures__", "node_modules", "vendor", "third_party", "site-packages"}, name)
}

// below returns those of the sorted files whose path starts with prefix.
func below(files []git.File, prefix string) []git.File {
	index := func(target string) int {
		i, _ := slices.BinarySearchFunc(files, target, func(f git.File, target string) int { return strings.Compare(f.Path, target) })
		return i
	}
	return files[index(prefix):index(prefix+"\xff")]
}

// paths yields the folder's files that start with prefix, relative to it.
func (f folder) paths(prefix string) iter.Seq[string] {
	return func(yield func(string) bool) {
		for _, file := range below(f.files, f.prefix+prefix) {
			if !yield(file.Path[len(f.prefix):]) {
				return
			}
		}
	}
}

func (f folder) holds(match func(rel string) bool) bool {
	for rel := range f.paths("") {
		if match(rel) {
			return true
		}
	}
	return false
}

// has reports whether the folder itself has one of the named files.
func (f folder) has(names ...string) bool {
	return slices.ContainsFunc(names, func(name string) bool {
		files := below(f.files, f.prefix+name)
		return len(files) > 0 && files[0].Path == f.prefix+name
	})
}

func (f folder) read(name string) string {
	if !f.has(name) {
		return ""
	}
	return manifest(f.dir, name)
}

// nearest returns the path of a file in the folder or, within the project, above it.
func (f folder) nearest(name string) string {
	for dir := range f.shell.upFrom(f.dir) {
		if file := filepath.Join(dir, name); isFile(file) {
			return file
		}
	}
	return ""
}

func (f folder) installed(program string) bool {
	_, found := proc.LookPath(program, f.dir, []string{"PATH=" + f.shell.variables(f.dir)["PATH"]})
	return found
}
