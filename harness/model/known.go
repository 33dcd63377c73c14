package model

import (
	"cmp"
	"path"
	"slices"
	"strings"
)

// Price is in US dollars for a million tokens. The zero Price is unknown.
type Price struct{ Input, CacheRead, CacheWrite, Output float64 }

// published is what makers say of their hosted models, as of January 2027.
// The first row that starts a name applies.
var published = []struct {
	name              string
	window, maxOutput int
	price             Price
}{
	{"claude-sonnet-5-5", 1_000_000, 128_000, Price{2, 0.10, 2.50, 10}},
	{"claude-opus-5-5", 1_000_000, 128_000, Price{4, 0.20, 5, 20}},
	{"claude-haiku-5-5", 1_000_000, 128_000, Price{0.10, 0.01, 0.125, 0.50}},
	{"claude-fable-5-2", 1_000_000, 128_000, Price{8, 0.20, 10, 40}},
	{"claude-haiku-4-5", 200_000, 64_000, Price{1, 0.10, 1.25, 5}},
	{"claude-", 200_000, 0, Price{}},
	{"gpt-6-2-astra", 922_000, 128_000, Price{8, 0.40, 10, 40}},
	{"gpt-6-2-sol", 922_000, 128_000, Price{2, 0.10, 2.50, 10}},
	{"gpt-6-1-sol", 922_000, 128_000, Price{2, 0.10, 2.50, 10}},
	{"gpt-6", 922_000, 128_000, Price{}},
	{"gpt-5-6-terra", 922_000, 128_000, Price{2, 0.20, 2.50, 12}},
	{"gpt-5-6", 922_000, 128_000, Price{}},
	{"gpt-5-5", 1_050_000, 128_000, Price{5, 0.50, 5, 30}},
	{"gpt-5-4-mini", 272_000, 128_000, Price{0.75, 0.075, 0.75, 4.50}},
	{"gpt-5-4-nano", 272_000, 128_000, Price{}},
	{"gpt-5-4", 1_050_000, 128_000, Price{}},
	{"gpt-5", 272_000, 128_000, Price{}},
	{"gemini-", 1_048_576, 65_536, Price{}},
	{"deepseek-flash", 1_000_000, 393_216, Price{0.30, 0.006, 0.30, 1.20}},
	{"deepseek-v4", 1_000_000, 393_216, Price{}},
}

// Is reports whether the model's name starts with one of the families, written
// as "gpt-5-6": gateways put a maker before a name, and dots in it.
func (s Spec) Is(families ...string) bool {
	return slices.ContainsFunc(families, func(family string) bool { return strings.HasPrefix(s.plainName(), family) })
}

func (s Spec) plainName() string {
	return strings.ReplaceAll(strings.ToLower(path.Base(s.Name)), ".", "-")
}

// Published returns s with the facts that it lacks taken from the table.
func (s Spec) Published() Spec {
	if s.Local && s.Provider != "openai-compatible" { // which may be a gateway
		return s
	}
	name := s.plainName()
	for _, row := range published {
		if rest, ok := strings.CutPrefix(name, row.name); ok {
			s.Window, s.MaxOutput = cmp.Or(s.Window, row.window), cmp.Or(s.MaxOutput, row.maxOutput)
			// A dated snapshot costs the same. A "-pro", or a gateway, may not.
			if (rest == "" || strings.HasPrefix(rest, "-20")) && s.Provider != "openai-compatible" {
				s.Price = row.price
			}
			break
		}
	}
	return s
}

// refuses lists the sampling parameters that the model is known to answer with
// an error. A [Client] learns the others from that error.
func (s Spec) refuses() []string {
	switch {
	case s.Is("claude-sonnet-5", "claude-opus-5", "claude-haiku-5", "claude-fable", "claude-mythos", "gpt-5", "gpt-6"):
		return []string{"temperature", "top_p", "top_k", "frequency_penalty", "presence_penalty"}
	case s.Provider == "anthropic":
		return []string{"frequency_penalty", "presence_penalty"}
	case s.Provider == "openai", s.Provider == "gemini":
		return []string{"top_k"}
	}
	return nil
}

// charge prices u, unless the server has.
func (p Price) charge(u Usage) Usage {
	if !u.Priced && p != (Price{}) {
		u.Priced = true
		u.Cost = (p.Input*float64(u.Input-u.Cached-u.Written) + p.CacheRead*float64(u.Cached) + p.CacheWrite*float64(u.Written) + p.Output*float64(u.Output)) / 1e6
	}
	return u
}
