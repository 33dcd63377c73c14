package plain

import (
	"slices"
	"strings"
)

// Distinct returns the texts that are not blank or repeated, trimmed.
func Distinct(texts []string) (kept []string) {
	for _, text := range texts {
		if text = strings.TrimSpace(text); text != "" && !slices.Contains(kept, text) {
			kept = append(kept, text)
		}
	}
	return kept
}
