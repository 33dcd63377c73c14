// Package contract reads a request, before any model does, for what it rules
// out, and later what people and models say about it. Its keywords are English
// and only ever narrow: a request that it does not understand may lead to
// anything that a person then approves.
package contract

import (
	"path"
	"regexp"
	"strings"
	"sync"
)

// Kind is the sort of task that a request sets.
type Kind string

// The kinds of task.
const (
	DirectAnswer Kind = "direct-answer"
	Change       Kind = "workspace-change"
	Verification Kind = "workspace-verification"
	Question     Kind = "repository-question"
)

// Contract is what a request allows. No plan or answer widens it.
type Contract struct {
	// Kind is how the task starts. One that allows writes becomes a Change
	// once Architect plans or calls Coder.
	Kind     Kind
	Writes   bool
	Commands bool
	// Asks says that the request is worded as a question, or as one to read.
	Asks bool
	// Docs says that the request names documentation, and no code or check.
	Docs bool
}

const (
	writeVerbs = `(?:add|change|create|delete|document|edit|fix|implement|improve|move|patch|polish|refactor|remove|rename|replace|update|write)`
	checkVerbs = `(?:run|execute|verify|check|build|test|lint)`
	// clause matches where a new instruction can begin. A full stop counts only
	// before a space, so that the one in "store.update" does not.
	clause = `(?:^|[,;:!?\n]|\.\s|\b(?:and|then|also|but|please)\b)\s*(?:(?:just|only|now)\s+)?`
	negate = `\b(?:do not|don't|dont|never|without)\s+`
)

func lazy(expr string) func() *regexp.Regexp {
	return sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(expr) })
}

var (
	courtesy = lazy(`^(?:(?:please|(?:can|could|would|will) you)\b[\s,]*)+`)
	greeting = lazy(`^(?:(?:hi|hello|hey|yo|howdy|greetings|good (?:morning|afternoon|evening)|thanks?|thank you|thx|cheers|` +
		`what can you do|there|all|everyone|again|a lot|so much|very much)\b[\s,.!?]*)*$`)
	readOnlyOpener = lazy(`^(?:explain|what|why|where|who|when|how (?:does|do|is|are|can)|identify|find|show|summari[sz]e|` +
		`review|read|research|search|look up|` + checkVerbs + `)\b`)
	anyWrite = lazy(`(?:^|[^\w./-])(?:` + writeVerbs + `|docstrings?|docs|documentation|linting|migration|type checking)(?:$|[^\w./-]|\.(?:\s|$))`)
	newWrite = lazy(clause + writeVerbs + `\b`)
	// "Make it work" orders a change. "Make a diagram", "make sure" and "make
	// demo fails" do not.
	makeIt      = lazy(`^make\s`)
	otherMaking = lazy(`^make\s+(?:an?|some|sure|certain|sense|me|us|no|your|(?:the|that|this) (?:answer|reply|summary|explanation)|` +
		`\S+ (?:fails|failed|prints|says|gives|hangs|takes|is|was|does|doesn't))\b|^make\s+\S+$`)
	newCheck = lazy(clause + checkVerbs + `\b`)
	// "Check whether the README mentions it" asks for a look, not for a check.
	enquiry    = lazy(`^(?:check|verify) (?:whether|if|that|what|where|which|how|why)\b`)
	aboutTools = lazy(`\b(?:tests?|builds?|lint|compiles?|pass(?:es)?)\b`)
	// A ban counts as total only when it names no particular thing, and makes no
	// exception: "don't change the signature" and "don't change anything else"
	// both expect a change.
	totalBan = lazy(`(?:` + negate + `(?:(?:chang(?:e|ing)|edit(?:ing)?|modify(?:ing)?|writ(?:e|ing)|touch(?:ing)?)(?:,? or |, )?)+` +
		`(?:\s+(?:to\s+)?(?:anything|any (?:files?|code)|files|(?:the )?code|a thing))?` +
		`|(?:` + negate + `mak(?:e|ing) (?:any )?|\b(?:make )?no )(?:changes|edits)|\b(?:change|edit|modify) nothing)` +
		`(?:\s+(?:yet|at all|for now|please))*\s*(?:$|[,;:!?)\n]|\.(?:\s|$)|\b(?:and|just|only)\b)`)
	exception = lazy(`^\s*(?:except|other than|besides|apart from|outside|unless|but)\b`)
	// "Read-only" is a ban when it stands alone or describes the task, and not
	// in "make the field read-only".
	readOnly = lazy(`(?:^|[,;:(\n]|\.\s|\b(?:stay|be|in|this is|do an?|give me an?)\s)\s*read[- ]only` +
		`(?:\s*(?:$|[,;:.!)\n])|\s+(?:mode|please|review|task|request|look|analysis|audit)\b)`)
	negatedWrite = lazy(negate + writeVerbs + `\b`)
	namesDocs    = lazy(`\b(?:docs?|documentation|readme|changelog|manual|guide)\b|\.(?:md|rst|txt)\b`)
	namesCode    = lazy(`\b(?:code|source|functions?|methods?|class(?:es)?|modules?|bugs?|tests?|checks?|lint(?:ing)?|build|docstrings?)\b|` +
		`\.(?:go|py|rs|jsx?|tsx?|mjs|c|h|cpp|java|rb|sh|json|ya?ml|toml)\b`)
)

// For returns the contract of a request.
func For(request string) Contract {
	text := courtesy().ReplaceAllString(normal(request), "")
	if greeting().MatchString(text) {
		return Contract{Kind: DirectAnswer}
	}
	c := Contract{Kind: Question, Writes: !bansChanges(text)}
	question := text == normal(request) && strings.HasSuffix(text, "?") // and not a polite order
	switch {
	case c.Writes && (asksForChange(text) || !question && makeIt().MatchString(text) && !otherMaking().MatchString(text)):
		c.Kind = Change
	case newCheck().MatchString(text) && (aboutTools().MatchString(text) || !enquiry().MatchString(text)):
		c.Kind = Verification
	}
	c.Commands = c.Writes || c.Kind == Verification
	c.Asks = c.Kind == Question && (readOnlyOpener().MatchString(text) || question)
	c.Docs = namesDocs().MatchString(text) && !namesCode().MatchString(text)
	return c
}

// AsksToRead reports whether a request opens, in English, as one to explain or
// to look. A question mark is no such sign: "¿Puedes arreglarlo?" has one.
func AsksToRead(request string) bool {
	return readOnlyOpener().MatchString(courtesy().ReplaceAllString(normal(request), ""))
}

func normal(text string) string {
	return strings.ToLower(strings.TrimSpace(strings.ReplaceAll(text, "’", "'")))
}

func bansChanges(text string) bool {
	if at := totalBan().FindStringIndex(text); at != nil && !exception().MatchString(text[at[1]:]) {
		return true
	}
	// In "fix the crash in read-only mode" the words describe the program.
	at := readOnly().FindStringIndex(text)
	return at != nil && !asksForChange(text[:at[0]])
}

func asksForChange(text string) bool {
	text = negatedWrite().ReplaceAllString(text, "")
	if readOnlyOpener().MatchString(text) {
		return newWrite().MatchString(text)
	}
	return anyWrite().MatchString(text)
}

// IsDoc reports whether a path names a file of prose.
func IsDoc(file string) bool {
	switch strings.ToLower(path.Ext(file)) {
	case ".md", ".rst", ".txt":
		return true
	}
	return false
}

var (
	aboutChecks = lazy(`\b(?:(?:py|unit)?test|check|verif|dependenc|install)`)
	refusal     = lazy(`\b(?:(?:do not|don't|dont|no need to) (?:run|test|verify|check|install)|` +
		`skip (?:the |all |running )*(?:tests?|checks?|verification|testing|it|them|that)|` +
		`i(?:'ll| will| can) (?:run|test|verify|check|do)|leave (?:the )?(?:tests?|checks?|it|them|that) to me)\b`)
	// What may surround a refusal without asking for something more.
	harmless = lazy(`^(?:no|nope|ok|okay|thanks|thank|you|please|just|the|it|them|that|this|those|these|any|anything|all|my|myself|own|on|` +
		`later|now|for|here|locally|manually|afterwards|by|hand|and|or|but|yet|again|everything|changes?|suite|` +
		`(?:py|unit)?tests?|checks?|verification|dependenc(?:y|ies)|run|verify|install)$`)
	word = lazy(`[\pL\pN']+`)
)

// Defers reports whether an answer leaves verification to the person: the
// question is about checks, and the answer refuses them and asks nothing else.
func Defers(question, answer string) bool {
	answer = normal(answer)
	if !aboutChecks().MatchString(normal(question)) || !refusal().MatchString(answer) {
		return false
	}
	rest := refusal().ReplaceAllString(answer, "_")
	if newCheck().MatchString(rest) || strings.Contains(rest, "just run") {
		return false // "don't install it, run the tests"
	}
	for _, w := range word().FindAllString(rest, -1) {
		if !harmless().MatchString(w) {
			return false
		}
	}
	return true
}
