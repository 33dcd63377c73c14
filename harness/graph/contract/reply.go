package contract

// What follows reads a model's reply. It is guesswork, so it may make the graph
// ask again, drop the reply or demand evidence, and never lets a run complete.

const speaker = `\b(?:i|we)(?:'ve| have|'ll| will|'m going to| am going to)? (?:now |just |successfully )?`

var (
	editClaim = lazy(speaker + `(?:(?:fix|add|edit|implement)(?:ed)?|(?:updat|creat|chang|remov|replac|renam|delet)ed?|` +
		`modif(?:y|ied)|appl(?:y|ied)|made|wrote|written)\b|^(?:done|fixed)\b|\b(?:has|have) been (?:fixed|updated|changed|added|created)\b`)
	workClaim = lazy(`\b(?:(?:i|we)(?:'ll| will| am going to|'m going to| ran)|let me|let's|` +
		`fixed|updated|added|created|implemented|applied|changed|edited|modified|removed|replaced|renamed|` +
		`done|success(?:ful(?:ly)?)?|pass(?:es|ed|ing)?)\b|` + "```" + `|"(?:tool|name|type)"\s*:`)
	noWork = lazy(`\b(?:nothing|no files?|no changes?|already)\b`)
)

// ClaimsEdit reports whether a reply says outright that it has changed files, or will.
func ClaimsEdit(reply string) bool { return editClaim().MatchString(normal(reply)) }

// ClaimsWork reports whether a reply seems to promise work, to report it, or to
// hold code in its place.
func ClaimsWork(reply string) bool {
	text := normal(reply)
	return ClaimsEdit(text) || workClaim().MatchString(text) && !noWork().MatchString(text)
}
