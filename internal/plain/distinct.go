package plain

import (
	"fmt"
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

// Some joins the first items for a sentence, and counts those past the most.
func Some(items []string, most int) string {
	if more := len(items) - most; more > 0 {
		return fmt.Sprintf("%s and %d more", Some(items[:most], most), more)
	}
	return strings.Join(items, ", ")
}
