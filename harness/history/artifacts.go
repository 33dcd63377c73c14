package history

import (
	"fmt"
	"sync"
	"unicode/utf8"

	"free4chat-agent/harness/model"
)

const maxArtifacts = 32

// Artifacts keeps long tool results out of the window: the model sees a
// preview, and pages through the rest with read_context_artifact. The latest 32
// are kept. It is safe for concurrent use.
type Artifacts struct {
	limit int // characters shown at once

	mu    sync.Mutex
	count int
	texts map[string]string
}

// NewArtifacts returns an empty set, with the limits that suit a profile.
func NewArtifacts(p model.Profile) *Artifacts {
	a := &Artifacts{limit: 6000, texts: make(map[string]string)}
	if p == model.Small {
		a.limit = 3000
	}
	return a
}

func artifactID(n int) string { return fmt.Sprintf("a%d", n) }

// Preview returns a short result as it is. It keeps a long one, and returns
// its start with a line on how to read on.
func (a *Artifacts) Preview(result string) string {
	if utf8.RuneCountInString(result) <= a.limit {
		return result
	}
	a.mu.Lock()
	defer a.mu.Unlock()
	a.count++
	id := artifactID(a.count)
	a.texts[id] = result
	delete(a.texts, artifactID(a.count-maxArtifacts))
	return page(id, []rune(result), 0, a.limit)
}

// Read returns up to maxChars characters from offset; 0 means as many as a
// preview has. Do not pass the page to Preview. Errors are worded for the model.
func (a *Artifacts) Read(id string, offset, maxChars int) (string, error) {
	a.mu.Lock()
	text, ok := a.texts[id]
	a.mu.Unlock()
	if !ok {
		return "", fmt.Errorf("there is no artifact %q; only the latest %d are kept, so call its tool again", id, maxArtifacts)
	}
	runes := []rune(text)
	if offset < 0 || offset >= len(runes) {
		return "", fmt.Errorf("offset must be between 0 and %d", len(runes)-1)
	}
	if maxChars <= 0 || maxChars > a.limit {
		maxChars = a.limit
	}
	return page(id, runes, offset, maxChars), nil
}

func page(id string, text []rune, offset, n int) string {
	end := offset + n
	if end >= len(text) {
		return string(text[offset:])
	}
	return fmt.Sprintf("%s\n[%d more characters: read_context_artifact(artifact_id=%q, offset=%d)]", string(text[offset:end]), len(text)-end, id, end)
}
