package checks

import (
	"encoding/json"
	"path"
	"slices"
	"strings"
)

var (
	// call matches a command that runs a suite. It captures the program, or a package's script.
	call = pattern(`(?:^|[\s/;&|(])(?:` +
		`(go|richgo|cargo)\s+(?:\+\S+\s+|-C\s+\S+\s+)?(?:test|nextest)|(gotestsum|pytest|unittest|tox)|(mvn|gradle)w?\s[^;&|]*\b(?:test|verify|check|build|install)|` +
		`(make)\s(?:[^;&|]*\s)?test|(?:npm|pnpm|yarn|bun)\s(?:[^;&|]*?\s)??(test|typecheck|lint|build))(?:$|[\s;&|)])`)
	elsewhere  = pattern(`(?:\bcd|\s-C|--prefix|--dir|--cwd)[ =]+([\w./-]+)`)
	scriptFile = pattern(`([\w./-]+\.sh)\b`)
	// narrowed matches a call that leaves tests out.
	narrowed = pattern(`\s(--filter|--workspace[ =]|-w |workspace |-(run|bench)[ =]|-k |-DskipTests|-x test)`)
)

// target is a suite that a line of a script runs.
type target struct{ dir, id string }

// targets returns the suites that a shell line runs, itself or through a script
// of the folder.
func (f folder) targets(line string) []target {
	found := calls(line)
	for _, script := range captures(scriptFile(), line) {
		found = append(found, calls(strings.ReplaceAll(f.read(path.Clean(script)), "\\\n", " "))...)
	}
	return found
}

func calls(script string) []target {
	ids := map[string]string{
		"go": goTests, "richgo": goTests, "gotestsum": goTests, "cargo": rustTests, "mvn": mavenTests, "gradle": gradleTests,
		"pytest": pythonTests, "unittest": pythonTests, "tox": pythonTests, "make": makeTest,
	}
	var found []target
	dir := "."
	for command := range strings.SplitSeq(strings.NewReplacer("&&", "\n", ";", "\n").Replace(script), "\n") {
		here := dir
		if to := captures(elsewhere(), command); to != nil {
			if here = path.Join(dir, to[0]); strings.HasPrefix(strings.TrimLeft(command, " ("), "cd ") {
				dir = here
			}
		}
		if m := call().FindStringSubmatch(command); m != nil && !idleCommand().MatchString(command) && !narrowed().MatchString(command) {
			id, known := ids[strings.Join(m[1:5], "")]
			if !known {
				id = "npm-" + m[5]
			}
			found = append(found, target{here, id})
		}
	}
	return found
}

// runsAny is a suite's runs, for the targets of its script.
func runsAny(all []target) func(string, suite) bool {
	return func(rel string, other suite) bool {
		// Where make test is no check, it is another name for the folder's tests.
		return slices.Contains(all, target{rel, other.ID}) ||
			rel != "." && strings.Contains(other.ID, "-test") && slices.Contains(all, target{rel, makeTest})
	}
}

var (
	placeholder = pattern(`^(\s*(echo\b[^;&|]*|exit( \d+)?|true|:)?\s*(&&|;|$))*$`)
	// everyMember matches a script of a workspace's root that covers its packages.
	everyMember = pattern(`--workspaces|\s-ws\b|pnpm .*(-r|--recursive)\b|workspaces (foreach|run)|\b(turbo|lerna) |nx run-many|` +
		`^(jest|vitest( run)?|node --test|eslint \.|tsc (-b|--build))( +--?[\w=-]+)*$`)
)

type packageJSON struct {
	Scripts        map[string]any
	PackageManager string
	Workspaces     json.RawMessage
}

func readPackage(text string) (p packageJSON) {
	_ = json.Unmarshal([]byte(text), &p) // a broken one has no scripts to run
	return p
}

func (p packageJSON) script(name string) string {
	text, _ := p.Scripts[name].(string)
	return text
}

func (f folder) javaScript() []suite {
	pkg := readPackage(f.read("package.json"))
	var suites []suite
	for _, name := range []string{"test", "typecheck", "lint", "build"} {
		script := pkg.script(name)
		if placeholder().MatchString(script) {
			continue
		}
		s := newSuite("npm-"+name, f.packageManager(), "run", name)
		if s.ID == npmTest {
			s.Env = map[string]string{"CI": "true"} // or a runner waits for files to change
		}
		called := runsAny(slices.Concat(f.targets(pkg.script("pre"+name)), f.targets(script), f.targets(pkg.script("post"+name))))
		var members []string
		if everyMember().MatchString(script) && !narrowed().MatchString(script) {
			members = append(captures(quotedText(), string(pkg.Workspaces)), captures(pathWord(), f.read("pnpm-workspace.yaml"))...)
		}
		s.runs = func(rel string, other suite) bool {
			return called(rel, other) || other.ID == s.ID && slices.ContainsFunc(members, func(glob string) bool {
				parent, deep := strings.CutSuffix(path.Clean(glob), "**")
				return matches(path.Clean(glob), rel) || deep && strings.HasPrefix(rel, parent)
			})
		}
		suites = append(suites, s)
	}
	return suites
}

// packageManager goes by the nearest package that declares one or has its lock file.
func (f folder) packageManager() string {
	locks := [][2]string{{"pnpm-lock.yaml", "pnpm"}, {"yarn.lock", "yarn"}, {"bun.lock", "bun"}, {"bun.lockb", "bun"}, {"package-lock.json", "npm"}}
	for dir := range f.shell.upFrom(f.dir) {
		declared, _, _ := strings.Cut(readPackage(manifest(dir, "package.json")).PackageManager, "@")
		if slices.Contains([]string{"npm", "pnpm", "yarn", "bun"}, declared) {
			return declared
		}
		for _, lock := range locks {
			if isFile(dir + "/" + lock[0]) {
				return lock[1]
			}
		}
	}
	return "npm"
}
