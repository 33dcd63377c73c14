package checks

import (
	"path"
	"slices"
	"strings"
)

var (
	makeRule     = pattern(`^([\w./-]+(?: +[\w./-]+)*) *::?([^=:].*|)$`)
	makeVariable = pattern(`^(?:export +)?(\w+) *[:?]{0,2}= *(.*)$`)
	makeInclude  = pattern(`(?m)^-?include +([\w./-]+)`)
	makeUse      = pattern(`\$[({](\w+)[)}]`)
	// idleCommand matches one that tests nothing and that a suite's own runner does not need.
	idleCommand = pattern(`^\s*(echo|printf|\$\(info|#|go get|go mod download)([^;&|]|"[^"]*")*$`)
	// bareCall matches a suite that is run with nothing that changes its outcome.
	bareCall = pattern(`^(go test|cargo test|(python3? -m )?pytest|(npm|pnpm|yarn)( run)? test|(mvn|\./mvnw|gradle|\./gradlew) test)` +
		`( +(-v+|-q|--verbose|-count=1|\./\.\.\.|tests?/?))*$`)
)

// make returns make test, unless that is only another name for suites of the folder.
func (f folder) make(suites []suite) []suite {
	names := []string{"GNUmakefile", "makefile", "Makefile"}
	i := slices.IndexFunc(names, func(name string) bool { return f.has(name) }) // make reads only the first
	if i < 0 {
		return nil
	}
	text := f.read(names[i])
	for _, name := range slices.Compact(slices.Sorted(slices.Values(captures(makeInclude(), text)))) {
		text += "\n" + f.read(path.Clean(name))
	}
	m := parseMakefile(text)
	if _, defined := m.needs["test"]; !defined {
		return nil
	}
	var all []target
	alias := !m.exports
	for _, line := range m.commands("test", map[string]bool{}) {
		called := f.targets(line)
		all = append(all, called...)
		known := len(called) == 1 && slices.ContainsFunc(suites, func(s suite) bool { return s.ID == called[0].id })
		alias = alias && (idleCommand().MatchString(line) || known && bareCall().MatchString(line))
	}
	if alias && len(all) > 0 {
		return nil
	}
	s := newSuite(makeTest, "make", "test")
	s.runs = runsAny(all)
	return []suite{s}
}

// makefile is as much of one as can be read without running make.
type makefile struct {
	variables map[string]string
	needs     map[string][]string // by target
	recipes   map[string][]string
	exports   bool // its commands get variables that a shell's would not
}

func parseMakefile(text string) makefile {
	m := makefile{variables: map[string]string{"MAKE": "make"}, needs: map[string][]string{}, recipes: map[string][]string{}}
	var current []string
	for line := range strings.SplitSeq(strings.ReplaceAll(text, "\\\n", " "), "\n") {
		m.exports = m.exports || strings.HasPrefix(line, "export")
		if command, inRecipe := strings.CutPrefix(line, "\t"); inRecipe {
			for _, name := range current {
				m.recipes[name] = append(m.recipes[name], command)
			}
		} else if v := makeVariable().FindStringSubmatch(line); v != nil {
			m.variables[v[1]] = v[2]
		} else if rule := makeRule().FindStringSubmatch(line); rule != nil {
			current = strings.Fields(rule[1])
			needs, _, _ := strings.Cut(rule[2], "#")
			needs, command, _ := strings.Cut(needs, ";")
			for _, name := range current {
				m.needs[name] = append(m.needs[name], strings.Fields(needs)...)
				m.recipes[name] = append(m.recipes[name], command)
			}
		} else if strings.Contains(line, ":") && !strings.HasPrefix(line, "#") {
			current = nil // a rule for a pattern or a variable
		}
	}
	return m
}

// commands returns the lines that making a target runs.
func (m makefile) commands(name string, seen map[string]bool) []string {
	if seen[name] {
		return nil
	}
	seen[name] = true
	var lines []string
	for _, need := range m.needs[name] {
		if _, known := m.needs[need]; !known {
			lines = append(lines, need) // it is made in a way that cannot be read here
		}
		lines = append(lines, m.commands(need, seen)...)
	}
	for _, line := range m.recipes[name] {
		if line = strings.TrimSpace(strings.TrimLeft(m.expand(line), " \t@+")); line != "" {
			lines = append(lines, line)
		}
	}
	return lines
}

// expand follows variables two deep, as in GOTEST = $(GO) test.
func (m makefile) expand(line string) string {
	for range 2 {
		line = makeUse().ReplaceAllStringFunc(line, func(use string) string {
			if value, set := m.variables[use[2:len(use)-1]]; set && len(line)+len(value) < 1024 {
				return value
			}
			return use
		})
	}
	return line
}
