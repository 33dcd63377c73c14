package workspace

import (
	"cmp"
	"context"
	"regexp"
	"runtime"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"unicode/utf8"

	"free4chat-agent/harness/workspace/grep"
	"free4chat-agent/internal/project/git"
)

const maxPatternBytes = 2000

// Query is a search for lines.
type Query struct {
	Pattern    string // a regular expression, in Go's syntax
	Path       string // a directory or one file; empty is the whole project
	FileFilter string // a regular expression that paths must match, or a glob such as *.go
	Output     string // "lines" (the default), "files" or "count"
}

// Search looks through the files that Walk finds, or through one named file.
func (p *Project) Search(ctx context.Context, q Query) (Matches, error) {
	found := Matches{output: cmp.Or(strings.ToLower(strings.TrimSpace(q.Output)), outputLines)}
	if !slices.Contains([]string{outputLines, outputFiles, outputCount}, found.output) {
		return Matches{}, reject(InvalidRequest, "", "output is lines, files or count.")
	}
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
		rel, _, text, err := p.readText(q.Path)
		if err != nil {
			return Matches{}, err
		}
		found.add(rel, found.search(pattern.Matcher(), []byte(text)))
		return found, nil
	}

	tree, err := p.Walk(ctx, rel)
	if err != nil {
		return Matches{}, err
	}
	unwanted := func(rel string) bool { return !wanted(rel) }
	found.walked, found.Private, found.Links = true, slices.DeleteFunc(tree.Private, unwanted), slices.DeleteFunc(tree.Links, unwanted)
	sources := slices.DeleteFunc(tree.Sources, func(f git.File) bool { return unwanted(f.Path) })
	for i, h := range p.scan(ctx, sources, pattern, &found) {
		switch {
		case !h.notText:
			found.add(sources[i].Path, h)
		case sources[i].Size > maxScanBytes:
			found.TooLarge = append(found.TooLarge, sources[i].Path)
		default:
			found.NotText = append(found.NotText, sources[i].Path)
		}
	}
	return found, context.Cause(ctx)
}

var globSyntax = strings.NewReplacer("**/", "(.*/)?", "**", ".*", "*", "[^/]*", "?", "[^/]", "[!", "[^", "{", "(", ",", "|", "}", ")",
	".", `\.`, "+", `\+`, "(", `\(`, ")", `\)`)

// fileFilter reads filter both as an expression and as a glob, since many, such
// as src/*.go, are valid as either.
func fileFilter(filter string) (func(rel string) bool, error) {
	if filter == "" || filter == ".*" {
		return func(string) bool { return true }, nil
	}
	expr, err := regexp.Compile(filter)
	glob, notGlob := regexp.Compile("(^|/)" + globSyntax.Replace(filter) + "$")
	if notGlob != nil || !strings.ContainsAny(filter, "*{") {
		glob = expr
	}
	if expr = cmp.Or(expr, glob); expr == nil {
		return nil, err
	}
	return func(rel string) bool {
		return expr.MatchString(rel) || expr.MatchString(rel[strings.LastIndexByte(rel, '/')+1:]) || glob != nil && glob.MatchString(rel)
	}, nil
}

// hits is what a search finds in one file.
type hits struct {
	count   int
	lines   []Match
	notText bool
}

// scan searches sources in parallel, and returns the hits of those it reached.
// They are handed out in order and each one begun is finished, so stopping
// early still gives the first matches.
func (p *Project) scan(ctx context.Context, sources []git.File, pattern *grep.Pattern, m *Matches) []hits {
	var next, lines atomic.Int64
	var workers sync.WaitGroup
	all := make([]hits, len(sources))
	for range min(runtime.GOMAXPROCS(0), len(sources)) {
		workers.Go(func() {
			scanner, matcher := p.Scanner(), pattern.Matcher()
			for ctx.Err() == nil && lines.Load() <= maxMatches {
				i := int(next.Add(1)) - 1
				if i >= len(sources) {
					return
				}
				text := scanner.Text(sources[i])
				all[i] = m.search(matcher, text)
				all[i].notText = text == nil
				lines.Add(int64(len(all[i].lines)))
			}
		})
	}
	workers.Wait()
	return all[:min(int(next.Load()), len(all))]
}

// search finds as much in one text as m's kind of output needs.
func (m *Matches) search(matcher *grep.Matcher, text []byte) (h hits) {
	for number, line := range matcher.Lines(text) {
		if h.count++; m.output == outputLines {
			shown := []rune(string(line))
			if len(shown) > maxMatchChars {
				shown = around(shown, utf8.RuneCount(line[:matcher.Index(line)]))
			}
			h.lines = append(h.lines, Match{Line: number, Text: string(shown)})
		}
		if m.output == outputFiles || len(h.lines) > maxMatches {
			break
		}
	}
	return h
}

// around cuts a long line down to the part near offset at.
func around(line []rune, at int) []rune {
	start := max(0, min(at-maxMatchChars/5, len(line)-maxMatchChars))
	part := line[start : start+maxMatchChars]
	if start > 0 {
		part[0] = '…'
	}
	if start+maxMatchChars < len(line) {
		part[maxMatchChars-1] = '…'
	}
	return part
}
