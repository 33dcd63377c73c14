package checks

import (
	"regexp"
	"slices"
	"strings"
	"sync"
)

const (
	maxLacks    = 32
	maxFailures = 1000
)

// clues is what a command's output says about whether it tested anything.
// Output can only take a pass away; the exit code alone grants one.
type clues struct {
	unstarted bool
	make127   bool   // make reported a recipe's exit code as notStarted
	emptyRun  bool   // some suite ran no test
	realRun   bool   // some suite ran one
	goRun     bool   // a Go package said ok, as it does even if all its tests skip
	goSkip    bool   // "go test -v" skipped a test
	goPassed  string // the test that it last passed, until a subtest of that one skips
	unittests string // the count in unittest's "Ran N tests", until its verdict follows
	lacks     []lack
	failures  []string
	goNamed   bool // a test of the Go package now being reported is among the failures
}

// lack is something that the output says could not be found.
type lack struct {
	kind lackKind
	name string
}

type lackKind int

const (
	lackToolchain lackKind = iota
	lackCommand            // of a script or a Makefile
	lackPythonModule
	lackGoPackage
	lackNodePackage
	lackDownload // a dependency that the project declares
)

func (c clues) ranTest() bool { return c.realRun || c.goPassed != "" }

func (c clues) testedNothing() bool { return !c.ranTest() && (c.goSkip || c.emptyRun && !c.goRun) }

// quietGoPass reports whether Go's bare "ok" is all the evidence that a test ran.
func (c clues) quietGoPass() bool { return c.goRun && !c.ranTest() }

type signs struct {
	colour, empty, real, goOK, goVerdict, unittestRan, mavenRan *regexp.Regexp
	failure, goFailure                                          *regexp.Regexp // each alternative captures a name
	lacks                                                       []lackSign
}

type lackSign struct {
	kind lackKind
	hint string // text of every match, which is quicker to look for
	re   *regexp.Regexp
}

var knownSigns = sync.OnceValue(func() signs {
	oneOf := func(patterns ...string) *regexp.Regexp {
		return regexp.MustCompile(`^(?:` + strings.Join(patterns, "|") + `)`)
	}
	sign := func(kind lackKind, hint, pattern string) lackSign {
		return lackSign{kind, hint, regexp.MustCompile(pattern)}
	}
	return signs{
		colour:      regexp.MustCompile(`\x1b\[[0-9;]*m`),
		unittestRan: regexp.MustCompile(`^Ran (\d+) tests?\b`),
		mavenRan:    regexp.MustCompile(`^(?:\[\w+\] )?Tests run: (\d+), .*Skipped: (\d+)`),
		goVerdict:   regexp.MustCompile(`--- (PASS|SKIP): (\S+)`), // after whatever the test printed with no newline
		goFailure:   regexp.MustCompile(`^FAIL\t(\S+)`),
		failure: oneOf(
			`--- FAIL: (\S+)`, // go
			`(?:FAILED|ERROR) (\S+\.py(?:::.+?)?)(?: - .*)?$`, `(?:FAIL|ERROR): (\S+ \([\w.]+\))`, // pytest, unittest
			`test (.+) \.\.\. FAILED$`,                                                         // cargo
			`not ok \d+ - ([^#]+)$`, `✖ (.+) \([\d.]+ms\)$`, `● (.+ › .+)`, `FAIL +(\S+ > .+)`, // node, jest, vitest
			`(?:\[ERROR\] )?(\S+) +(?:-- )?Time elapsed: .*<<< (?:FAILURE|ERROR)!`, `(\S+ > .+) FAILED$`, // Maven, Gradle
		),
		goOK: oneOf(`ok\s+\S+\s+(\(cached\)|[\d.]+s)(\s+coverage:[^\[]*)?$`),
		empty: oneOf(
			`(=+ )?(no tests ran|(\d+ (skipped|deselected|warnings?),? )+in [\d.]+s)`,       // pytest
			`(ok|\?) .*\[no test( files|s to run)\]`, `go: warning: .* matched no packages`, // go
			`test result: ok\. 0 passed`,                            // cargo
			`(#|ℹ) pass 0$`, `0 passing`, `No test(s| files) found`, // node, mocha, jest and vitest
			`Tests:? +(\d+ (skipped|todo)\W*)+(\d+ total|\d+\))$`,
			`make(\[\d+\])?: (Nothing to be done for .test.|.test. is up to date)`,
			`\[INFO\] (No tests to run|Tests are skipped)`, `> Task \S*:test NO-SOURCE`, // Maven, Gradle
		),
		real: oneOf(
			`(=+ )?(\d+ \w+, )*[1-9]\d* (passed|failed|errors?|xpassed|xfailed|passing|failing)\b`,
			`FAIL\b`,
			`test result: (FAILED|ok\. [1-9])`,
			`(#|ℹ) (pass|fail) [1-9]`, `Tests:? .*[1-9]\d* (passed|failed)`,
			`> Task \S*:test( UP-TO-DATE| FROM-CACHE| FAILED)?$`,
		),
		lacks: []lackSign{
			sign(lackPythonModule, "No module named", `No module named '?([\w.]+)`),
			sign(lackGoPackage, "package", `(?:no required module provides|module providing|module for) package ([^\s;:]+)`),
			sign(lackDownload, "@v", `([\w.~/-]+)@v\S+: (?:module lookup disabled|missing go\.sum entry|Get "|reading http)`),
			sign(lackToolchain, "requires go", `^go: .* requires (go >= [\d.]+)`),
			sign(lackDownload, "`", "(?:no matching package named|failed to get|failed to download) `([\\w-]+)"),
			sign(lackToolchain, "rustup", `rustup could not choose a version of (\w+)`),
			sign(lackToolchain, "linker", "^error: linker `(.+)` not found"),
			sign(lackDownload, "Plugin", `^\[ERROR\] Plugin (\S+) or one of its dependencies could not be resolved`),
			sign(lackDownload, "Could not", `(?:Could not (?:find|transfer) artifact|^> Could not resolve) ([\w.-]+:[\w.-]+)`),
			sign(lackDownload, "offline mode", `in offline mode and the artifact ([\w.-]+:[\w.-]+)`),
			sign(lackDownload, "Failed to", "Failed to (?:download|fetch):? `([^`=]+)"),
			sign(lackToolchain, "JAVA_HOME", `(JAVA_HOME)(?: environment variable)? is (?:not defined correctly|not set and|set to an invalid)`),
			sign(lackNodePackage, "Cannot find", `Cannot find (?:module|package) '(@?\w[^']*)'`),
			sign(lackCommand, "not found", `^\S*(?:sh|make): (?:(?:line )?\d+: )?([\w.+-]+): (?:command )?not found$`),
			sign(lackCommand, "No such file", `^(?:g?make(?:\[\d+\])?|\S*env): \W?([\w.+-]+)\W?: No such file or directory$`),
		},
	}
})

func (c *clues) read(stream, line string) {
	known := knownSigns()
	if strings.Contains(line, "\x1b") {
		line = known.colour.ReplaceAllString(line, "")
	}
	line = strings.TrimSpace(line)

	c.make127 = c.make127 || strings.HasSuffix(line, "] Error 127")

	if ran := known.unittestRan.FindStringSubmatch(line); ran != nil {
		c.unittests = ran[1]
		c.emptyRun = c.emptyRun || ran[1] == "0"
	} else if c.unittests != "" && line != "" {
		empty := c.unittests == "0" || line == "OK (skipped="+c.unittests+")"
		c.emptyRun, c.realRun, c.unittests = c.emptyRun || empty, c.realRun || !empty, ""
	}
	if ran := known.mavenRan.FindStringSubmatch(line); ran != nil {
		c.emptyRun, c.realRun = c.emptyRun || ran[1] == ran[2], c.realRun || ran[1] != ran[2]
	}
	if !c.realRun {
		c.emptyRun, c.realRun = c.emptyRun || known.empty.MatchString(line), known.real.MatchString(line)
		c.goRun = c.goRun || known.goOK.MatchString(line)
		c.readGoVerdict(line)
	}
	c.readFailure(line)
	c.readLack(stream, line)
}

// readGoVerdict counts only tests without subtests as run, since Go passes one
// whose subtests all skip. Theirs follow its own verdict.
func (c *clues) readGoVerdict(line string) {
	verdict := knownSigns().goVerdict.FindStringSubmatch(line)
	if verdict == nil {
		return
	}
	c.realRun = c.realRun || c.goPassed != "" && !strings.HasPrefix(verdict[2], c.goPassed+"/")
	if c.goPassed = verdict[2]; verdict[1] == "SKIP" {
		c.goSkip, c.goPassed = true, ""
	}
}

// readFailure names a Go package only if it failed with no test to blame, as
// when it does not build.
func (c *clues) readFailure(line string) {
	if !slices.ContainsFunc([]string{"FAIL", "ERROR", "not ok", "✖", "●"}, func(hint string) bool { return strings.Contains(line, hint) }) {
		return // which is quicker to find out this way
	}
	known := knownSigns()
	m := known.failure.FindStringSubmatch(line)
	c.goNamed = c.goNamed || strings.HasPrefix(line, "--- FAIL: ")
	if pkg := known.goFailure.FindStringSubmatch(line); pkg != nil {
		if !c.goNamed {
			m = pkg
		}
		c.goNamed = false
	}
	if m == nil || len(c.failures) == maxFailures {
		return
	}
	if name := strings.Join(m[1:], ""); !slices.Contains(c.failures, name) {
		c.failures = append(c.failures, name)
	}
}

func (c *clues) readLack(stream, line string) {
	for _, sign := range knownSigns().lacks {
		// On stdout, a test may merely be quoting the message.
		quoted := sign.kind == lackPythonModule && stream == "stdout" &&
			!strings.HasPrefix(strings.TrimLeft(line, "E "), "ModuleNotFoundError")
		if quoted || !strings.Contains(line, sign.hint) {
			continue
		}
		if m := sign.re.FindStringSubmatch(line); m != nil && len(c.lacks) < maxLacks && !slices.Contains(c.lacks, lack{sign.kind, m[1]}) {
			c.lacks = append(c.lacks, lack{sign.kind, m[1]})
		}
	}
}
