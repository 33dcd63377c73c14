package loom

import (
	"path"
	"slices"
	"strings"
	"unicode/utf8"
)

const maxTerms = 24

const stopwords = " about after all also and any are been before but can could did does for from had has have how into its" +
	" just make need not now our out please should show some tell than that the their them then there these they this" +
	" use was were what when where which who why will with would you your "

// query is a request, ready to be compared with files.
type query struct {
	lower  string
	terms  []string
	names  map[string]bool // the words that could name a file
	tagged map[string]bool
	dirty  map[string]bool
}

func newQuery(request string, tagged []string, dirty map[string]bool) *query {
	q := &query{lower: strings.ToLower(request), names: map[string]bool{}, tagged: map[string]bool{}, dirty: dirty}
	for word := range strings.FieldsFuncSeq(q.lower, func(r rune) bool { return !isAlphanumeric(r) }) {
		if len(q.terms) < maxTerms && utf8.RuneCountInString(word) >= 3 && !strings.Contains(stopwords, " "+word+" ") && !slices.Contains(q.terms, word) {
			q.terms = append(q.terms, word)
		}
	}
	for word := range strings.FieldsFuncSeq(q.lower, func(r rune) bool { return !isAlphanumeric(r) && !strings.ContainsRune("/_.-+", r) }) {
		q.names[path.Base(strings.TrimRight(word, "."))] = true
	}
	for _, rel := range tagged {
		q.tagged[rel] = true
	}
	return q
}

// score rates a file, whose entry is nil if it has not been read yet. It tells
// each reason to explain, which may be nil.
func (q *query) score(rel string, e *entry, contains func(term string) bool, explain func(reason, term string)) int {
	total := 0
	award := func(points int, earned bool, reason, term string) {
		if earned {
			total += points
		}
		if earned && explain != nil {
			explain(reason, term)
		}
	}
	lower := strings.ToLower(rel)
	award(40, q.tagged[rel], "tagged", "")
	award(24, q.mentions(path.Base(lower)), "named in the request", "")
	award(8, q.dirty[rel], "changed in git", "")
	for _, term := range q.terms {
		award(8, strings.Contains(lower, term), "path", term)
		if e != nil && e.content.mayContain(term) { // names come from the content
			award(7, strings.Contains(e.symbols, term), "symbol", term)
			award(5, strings.Contains(e.headings, term), "heading", term)
			award(4, strings.Contains(e.imports, term), "import", term)
			award(2, contains(term), "content", term)
		}
	}
	return total
}

func (q *query) mentions(base string) bool {
	return q.names[base] || strings.Contains(base, " ") && strings.Contains(q.lower, base)
}
