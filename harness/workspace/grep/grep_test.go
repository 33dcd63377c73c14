package grep

import (
	"fmt"
	"math/rand/v2"
	"regexp"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"
)

// disagreement compares a Matcher with package regexp run over each line.
func disagreement(expr, text string) error {
	pattern, err := Compile(expr)
	if err != nil {
		return err
	}
	var got, want []string
	for number, line := range pattern.Matcher().Lines([]byte(text)) {
		got = append(got, fmt.Sprint(number, ":", string(line)))
	}
	re := regexp.MustCompile(expr)
	for i, line := range slices.Collect(strings.Lines(strings.ReplaceAll(text, "\r\n", "\n"))) {
		if line = strings.TrimSuffix(line, "\n"); re.MatchString(line) {
			want = append(want, fmt.Sprint(i+1, ":", line))
		}
	}
	if !slices.Equal(got, want) {
		return fmt.Errorf("%q matches %q, want %q", expr, got, want)
	}
	return nil
}

func joined(most int, parts ...string) *rapid.Generator[string] {
	return rapid.Map(rapid.SliceOfN(rapid.SampledFrom(parts), 0, most), func(drawn []string) string { return strings.Join(drawn, "") })
}

func TestMatchesTheSameLinesAsRegexp(t *testing.T) {
	expr := joined(4, "a", "K", "Qz", "é", ".", ".*", `\w+`, `\s`, "[^a]", "(a|Qz)", "(Qz)?", "(Qz)+", "a{2}", "^", "$", `\b`, `\B`,
		`\A`, `\z`, "|", "(?i)", "(?i:Qz)", "(?i:KQzs)", "(?s)", "(?m)", `\n`, `\r`, "\ufffd")
	text := joined(30, "a", "k", "K", "\u212a", "Qz", "qZ", "ſ", "\u212aqZs", "é", " ", "\n", "\n", "\r\n", "\r", "\xff")
	rapid.Check(t, func(t *rapid.T) {
		for range 20 {
			if err := disagreement(expr.Draw(t, "expr"), text.Draw(t, "text")); err != nil {
				t.Fatal(err)
			}
		}
	})
}

func TestStaysRightWhenTheAutomatonIsFull(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	var text strings.Builder
	for range 2000 {
		fmt.Fprintf(&text, "%b\n", random.Uint64())
	}
	if err := disagreement(`1[01]{14}$`, text.String()); err != nil {
		t.Error(err)
	}
}
