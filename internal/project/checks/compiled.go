package checks

import (
	"os/exec"
	"path"
	"path/filepath"
	"slices"
	"strings"
)

var (
	goWorkUse      = pattern(`(?m)^\s*(?:use\s+)?(\./[\w./-]+)\s*(?://.*)?$`)
	cargoWorkspace = pattern(`(?m)^\[workspace[\].]`)
	cargoExclude   = pattern(`(?ms)^\[workspace\](?:[^\n]*\n(?:[^\[\n][^\n]*)?)*?\nexclude\s*=\s*\[(.*?)\]`)
	quotedText     = pattern(`["']([^"']+)["']`)
	mavenModule    = pattern(`<module>\s*([^<\s]+)\s*</module>`)
	// A module that is commented out, or that only a profile builds, is not tested.
	mavenInactive = pattern(`(?s)<!--.*?-->|<profiles>.*?</profiles>`)
)

func (f folder) golang() []suite {
	s := newSuite(goTests, "go", "test")
	if f.has("go.mod") || f.prefix == "" && hasFile(f.dir, "*.go") && above(f.dir, "go.mod") != "" {
		s.Argv = append(s.Argv, "./...")
	} else {
		// "./..." does not reach into the modules of a workspace.
		for _, use := range captures(goWorkUse(), f.read("go.work")) {
			s.Argv = append(s.Argv, "./"+path.Join(use, "..."))
		}
		s.runs = func(rel string, other suite) bool {
			return other.ID == goTests && slices.Contains(s.Argv, "./"+rel+"/...")
		}
	}
	if len(s.Argv) == 2 {
		return nil
	}
	s.untested = !f.holds(func(rel string) bool { return strings.HasSuffix(rel, "_test.go") })
	if !s.untested && everyGoTest(f.dir, goTest.maySkip) {
		s.Argv = slices.Insert(s.Argv, 2, "-v")
	}
	return []suite{s}
}

func (f folder) rust() []suite {
	if !f.has("Cargo.toml") {
		return nil
	}
	s := newSuite(rustTests, "cargo", "test")
	// With no lock file that could only fail, and one that git ignores may lag behind.
	if dir := above(f.dir, "Cargo.lock"); dir != "" && (dir != f.dir || f.has("Cargo.lock")) {
		s.Argv = append(s.Argv, "--locked")
	}
	if text := f.read("Cargo.toml"); cargoWorkspace().MatchString(text) {
		s.Argv = append(s.Argv, "--workspace")
		excluded := captures(quotedText(), strings.Join(captures(cargoExclude(), text), ""))
		s.runs = func(rel string, other suite) bool {
			return other.ID == rustTests && !slices.Contains(other.Argv, "--workspace") &&
				!slices.ContainsFunc(excluded, func(dir string) bool { return strings.HasPrefix(rel+"/", path.Clean(dir)+"/") })
		}
	}
	return []suite{s}
}

func (f folder) maven() []suite {
	if !f.has("pom.xml") {
		return nil
	}
	s := f.jvm(mavenTests, "mvnw", "mvn", "-B", "test")
	modules := captures(mavenModule(), mavenInactive().ReplaceAllString(f.read("pom.xml"), ""))
	s.runs = func(rel string, other suite) bool {
		return other.ID == mavenTests && slices.ContainsFunc(modules, func(dir string) bool { return path.Clean(dir) == rel })
	}
	return []suite{s}
}

func (f folder) gradle() []suite {
	settings := f.has("settings.gradle", "settings.gradle.kts")
	if !settings && !f.has("build.gradle", "build.gradle.kts") {
		return nil
	}
	s := f.jvm(gradleTests, "gradlew", "gradle", "test")
	if settings { // a build with settings of its own is another build
		s.runs = func(_ string, other suite) bool { return other.ID == gradleTests && other.runs == nil }
	}
	return []suite{s}
}

// jvm prefers the project's wrapper, which pins the build tool's version.
func (f folder) jvm(id, wrapper, tool string, args ...string) suite {
	argv := []string{tool}
	if file := f.nearest(wrapper); file != "" {
		rel, _ := filepath.Rel(f.dir, file)
		if argv[0] = rel; rel == wrapper {
			argv[0] = "./" + wrapper
		}
		if _, err := exec.LookPath(file); err != nil { // an archive has lost its mode
			argv = []string{"sh", rel}
		}
	}
	s := newSuite(id, append(argv, args...)...)
	s.untested = !f.holds(func(rel string) bool { return strings.Contains(strings.ToLower(rel), "test") })
	return s
}
