package workspace

import (
	"cmp"
	"io"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
)

const maxIgnoreBytes = 1 << 20

// ignoreRule is one line of a .gitignore file.
type ignoreRule struct {
	base     string   // the file's directory, from the top of the repository; "" or ends in a slash
	segments []string // patterns for path.Match, or "**"
	anchored bool     // it matches a path from base, not just a name
	dirOnly  bool
	negated  bool
}

// ignoreRules are in rising order of precedence.
type ignoreRules []ignoreRule

// with returns the rules followed by those of one more file, if it exists.
func (rules ignoreRules) with(file, base string) ignoreRules {
	f, err := os.OpenFile(file, os.O_RDONLY|syscall.O_NONBLOCK, 0)
	if err != nil {
		return rules
	}
	defer f.Close()
	if info, err := f.Stat(); err != nil || !info.Mode().IsRegular() {
		return rules
	}
	data, _ := io.ReadAll(io.LimitReader(f, maxIgnoreBytes))
	doc, _ := decode(data)
	rules = slices.Clip(rules) // other directories share them
	for line := range strings.SplitSeq(withLF(doc.text), "\n") {
		if rule, ok := parseIgnoreRule(line, base); ok {
			rules = append(rules, rule)
		}
	}
	return rules
}

// bracketSyntax turns git's character classes into those of path.Match.
var bracketSyntax = strings.NewReplacer("[!", "[^", "[:alpha:]", "a-zA-Z", "[:digit:]", "0-9", "[:alnum:]", "a-zA-Z0-9",
	"[:lower:]", "a-z", "[:upper:]", "A-Z", "[:xdigit:]", "0-9a-fA-F", "[:space:]", " \t", "[:blank:]", " \t")

func parseIgnoreRule(line, base string) (ignoreRule, bool) {
	pattern := strings.TrimRight(line, " ")
	if strings.HasSuffix(pattern, `\`) && pattern != line {
		pattern += " "
	}
	rule := ignoreRule{base: base}
	pattern, rule.negated = strings.CutPrefix(pattern, "!")
	pattern, rule.dirOnly = strings.CutSuffix(pattern, "/")
	rule.anchored = strings.Contains(pattern, "/")
	rule.segments = strings.Split(bracketSyntax.Replace(strings.TrimPrefix(pattern, "/")), "/")
	if last := len(rule.segments) - 1; rule.anchored && rule.segments[last] == "**" {
		rule.segments = append(rule.segments, "*") // what is inside, not the directory itself
	}
	return rule, pattern != "" && line[0] != '#'
}

// ignores reports whether a path from the top of the repository is ignored.
// It does not look at the path's parents, which a walk has already passed.
func (rules ignoreRules) ignores(full string, isDir bool) bool {
	name := path.Base(full)
	for _, rule := range slices.Backward(rules) {
		switch {
		case rule.dirOnly && !isDir:
		case !rule.anchored && matchName(rule.segments[0], name),
			rule.anchored && matchPath(rule.segments, full[len(rule.base):]):
			return !rule.negated
		}
	}
	return false
}

func matchName(pattern, name string) bool {
	// Most patterns end in a plain character, and most names in another.
	if n := len(pattern); n == 0 || pattern[n-1] != name[len(name)-1] && !strings.Contains("*?]", pattern[n-1:]) {
		return false
	}
	ok, _ := path.Match(pattern, name)
	return ok
}

// matchPath backtracks only to the latest "**", which keeps it quadratic.
func matchPath(segments []string, rest string) bool {
	var retrySegments []string
	var retryRest string
	for rest != "" {
		name, after, _ := strings.Cut(rest, "/")
		switch {
		case len(segments) > 0 && segments[0] == "**":
			segments = segments[1:]
			retrySegments, retryRest = segments, rest
		case len(segments) > 0 && matchName(segments[0], name):
			segments, rest = segments[1:], after
		case retrySegments != nil:
			_, retryRest, _ = strings.Cut(retryRest, "/")
			segments, rest = retrySegments, retryRest
		default:
			return false
		}
	}
	return len(segments) == 0
}

// rulesAbove returns the rules that reach into the directory rel from outside
// it, and its path from the top of the repository. A directory that is itself
// ignored was asked for by name, so it inherits no rules.
func (p *Project) rulesAbove(rel string) (rules ignoreRules, base string) {
	top, prefix := p.repository()
	if top != "" {
		config := cmp.Or(os.Getenv("XDG_CONFIG_HOME"), filepath.Join(os.Getenv("HOME"), ".config"))
		rules = rules.with(filepath.Join(config, "git/ignore"), "").with(filepath.Join(top, ".git/info/exclude"), "")
	}
	for name := range strings.SplitSeq(path.Clean(prefix+rel), "/") {
		if name == "." {
			break
		}
		if rules = rules.with(filepath.Join(cmp.Or(top, p.dir), base, ".gitignore"), base); rules.ignores(base+name, true) {
			rules = nil
		}
		base += name + "/"
	}
	return rules, base
}
