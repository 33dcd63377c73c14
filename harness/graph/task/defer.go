package task

import (
	"regexp"
	"strings"
	"sync"
)

func lazy(expr string) func() *regexp.Regexp {
	return sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(expr) })
}

func normal(text string) string {
	return strings.ToLower(strings.TrimSpace(strings.ReplaceAll(text, "’", "'")))
}

var (
	newCheck    = lazy(`(?:^|[,;:!?\n]|\.\s|\b(?:and|then|also|but|please)\b)\s*(?:(?:just|only|now)\s+)?(?:run|execute|verify|check|build|test|lint)\b`)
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
