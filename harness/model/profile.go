package model

import (
	"path"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"
)

// Profile is how much prompting a model can use. It never changes what the
// model is allowed to do.
type Profile string

// The profiles. Auto stands for the one that [Profile.For] reads from the name.
const (
	Auto   Profile = "auto"
	Small  Profile = "small"
	Medium Profile = "medium"
	Large  Profile = "large"
	API    Profile = "api"
)

// parameterCount matches the 7b of "qwen:7b", the e4b of "gemma4:e4b", the
// 8x7b of a mixture of experts, and the 135m of a tiny model.
var parameterCount = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile(`(?:^|[^a-z0-9])e?(?:(\d+)x)?(\d+(?:\.\d+)?)([bm])(?:$|[^a-z0-9])`)
})

// For returns p, or if that is Auto or empty, the profile that suits the name.
func (p Profile) For(name string, local bool) Profile {
	if p != Auto && p != "" {
		return p
	}
	name = strings.ToLower(path.Base(name))
	for _, frontier := range []string{"gpt-5", "gpt-6", "gpt-4.5", "opus", "sonnet-4", "sonnet-5", "haiku-5", "fable-5", "mythos-5", "gemini-2.5-pro", "gemini-3", "gemini-flash", "deepseek-flash", "deepseek-v4"} {
		if strings.Contains(name, frontier) {
			return API
		}
	}
	switch b := billions(name); {
	case b >= 30:
		return Large
	case b > 9:
		return Medium
	case b > 0:
		return Small
	}
	// Whole words only: "gemini" is not a mini.
	words := strings.FieldsFunc(name, func(r rune) bool { return r < 'a' || r > 'z' })
	switch has := func(w string) bool { return slices.Contains(words, w) }; {
	case has("nano"), has("mini"), has("small"):
		return Small
	case has("medium"):
		return Medium
	case has("large"):
		return Large
	case !local:
		return API
	}
	return Medium
}

// billions returns the parameter count that a name states, or 0.
func billions(name string) float64 {
	m := parameterCount().FindStringSubmatch(name)
	if m == nil {
		return 0
	}
	n, _ := strconv.ParseFloat(m[2], 64)
	if experts, err := strconv.ParseFloat(m[1], 64); err == nil {
		n *= experts
	}
	if m[3] == "m" {
		if n < 10 {
			return 0 // "1m" is a context length
		}
		n /= 1000
	}
	return n
}
