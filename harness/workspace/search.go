package workspace

import (
	"context"
	"path"
	"regexp"
	"runtime"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"unicode/utf8"

	"free4chat-agent/harness/workspace/grep"
)

const (
	maxMatches      = 120
	maxMatchChars   = 500
	maxPatternBytes = 2000
)

// Query is a search for lines.
type Query struct {
	Pattern    string // a regular expression, in Go's syntax
	Path       string // a directory or one file; empty is the whole project
	FileFilter string // a regular expression that paths must match, or a glob such as *.go
}

// Matches is the first 120 matching lines, in order of path.
type Matches struct {
	Matches   []Match `json:"matches"`
	Truncated bool    `json:"truncated"`
	TooLarge  int     `json:"large_files_skipped,omitempty"` // naming one as the path searches it
}

// Match is one matching line, or 500 characters of it around the match.
type Match struct {
	Path string `json:"path"`
	Line int    `json:"line"`
	Text string `json:"text"`
}

// Search looks through the sources that Walk finds, or through one named file.
func (p *Project) Search(ctx context.Context, q Query) (Matches, error) {
	if q.Pattern == "" || len(q.Pattern)+len(q.FileFilter) > maxPatternBytes {
		return Matches{}, reject(InvalidRequest, "", "Give a pattern of 1 to %d bytes.", maxPatternBytes)
	}
	pattern, err := grep.Compile(q.Pattern)
	if err != nil {
		return Matches{}, reject(InvalidRequest, "", "The pattern is not valid: %v. Escape punctuation; look-around and back-references are not supported.", err)
	}
	wanted, err := fileFilter(q.FileFilter)
	if err != nil {
		return Matches{}, reject(InvalidRequest, "", "file_filter is not valid: %v.", err)
	}
	rel, err := p.Resolve(q.Path)
	if err != nil {
		return Matches{}, err
	}
	if info, err := p.root.Stat(rel); err != nil || !info.IsDir() {
		return p.searchFile(q.Path, pattern)
	}
	tree, err := p.Walk(ctx, rel)
	if err != nil {
		return Matches{}, err
	}
	sources := slices.DeleteFunc(tree.Sources, func(s Source) bool { return !wanted(s.Path) })
	result := firstMatches(p.scan(ctx, sources, pattern))
	result.TooLarge, result.Truncated = tree.TooLarge, result.Truncated || tree.Truncated
	return result, context.Cause(ctx)
}

func fileFilter(filter string) (func(string) bool, error) {
	if filter == "" || filter == ".*" {
		return func(string) bool { return true }, nil
	}
	// No regular expression starts with a star.
	if strings.HasPrefix(filter, "*") {
		_, err := path.Match(filter, "")
		return func(rel string) bool { return matchPath(strings.Split("**/"+filter, "/"), rel) }, err
	}
	re, err := regexp.Compile(filter)
	return func(rel string) bool { return re.MatchString(rel) || re.MatchString(path.Base(rel)) }, err
}

func (p *Project) searchFile(name string, pattern *grep.Pattern) (Matches, error) {
	rel, _, text, err := p.readText(name)
	if err != nil {
		return Matches{}, err
	}
	return firstMatches(matchLines(pattern.Matcher(), rel, []byte(text))), nil
}

// scan searches sources in parallel. They are handed out in order and each one
// begun is finished, so stopping early still gives the first matches.
func (p *Project) scan(ctx context.Context, sources []Source, pattern *grep.Pattern) []Match {
	var next, found atomic.Int64
	var workers sync.WaitGroup
	perSource := make([][]Match, len(sources))
	for range min(runtime.GOMAXPROCS(0), len(sources)) {
		workers.Go(func() {
			scanner, matcher := p.Scanner(), pattern.Matcher()
			for ctx.Err() == nil && found.Load() <= maxMatches {
				i := int(next.Add(1)) - 1
				if i >= len(sources) {
					return
				}
				perSource[i] = matchLines(matcher, sources[i].Path, scanner.Text(sources[i]))
				found.Add(int64(len(perSource[i])))
			}
		})
	}
	workers.Wait()
	return slices.Concat(perSource...)
}

func matchLines(matcher *grep.Matcher, rel string, text []byte) []Match {
	var matches []Match
	for number, line := range matcher.Lines(text) {
		shown := string(line)
		if utf8.RuneCount(line) > maxMatchChars {
			shown = around([]rune(shown), utf8.RuneCount(line[:matcher.Index(line)]))
		}
		if matches = append(matches, Match{rel, number, shown}); len(matches) > maxMatches {
			break
		}
	}
	return matches
}

// around cuts a long line down to the part near offset at.
func around(line []rune, at int) string {
	start := max(0, min(at-maxMatchChars/5, len(line)-maxMatchChars))
	part := line[start : start+maxMatchChars]
	if start > 0 {
		part[0] = '…'
	}
	if start+maxMatchChars < len(line) {
		part[maxMatchChars-1] = '…'
	}
	return string(part)
}

func firstMatches(all []Match) Matches {
	return Matches{Matches: append([]Match{}, all[:min(len(all), maxMatches)]...), Truncated: len(all) > maxMatches}
}
