package history

import (
	"fmt"
	"sync"
	"unicode/utf8"
)

const maxArtifacts = 32

// Artifacts keeps long tool results out of the window: the model sees a
// preview, and pages through the rest with read_context_artifact. The latest 32
// are kept, and are stored with the conversation that names them. It is safe
// for concurrent use.
type Artifacts struct {
	mu    sync.Mutex
	Count int               `json:"count,omitempty"`
	Texts map[string]string `json:"texts,omitempty"`
}

func artifactID(n int) string { return fmt.Sprintf("a%d", n) }

// Preview returns a text of up to limit characters as it is. It keeps a longer
// one, and returns its start with a line on how to read on.
func (a *Artifacts) Preview(text string, limit int) string {
	if utf8.RuneCountInString(text) <= limit {
		return text
	}
	a.mu.Lock()
	defer a.mu.Unlock()
	if a.Count++; a.Texts == nil {
		a.Texts = map[string]string{}
	}
	id := artifactID(a.Count)
	a.Texts[id] = text
	delete(a.Texts, artifactID(a.Count-maxArtifacts))
	return page(id, []rune(text), 0, limit)
}

// Read returns up to limit characters from offset. Errors are worded for the model.
func (a *Artifacts) Read(id string, offset, limit int) (string, error) {
	a.mu.Lock()
	text, ok := a.Texts[id]
	a.mu.Unlock()
	if !ok {
		return "", fmt.Errorf("there is no artifact %q; only the latest %d are kept, so call its tool again", id, maxArtifacts)
	}
	runes := []rune(text)
	if offset < 0 || offset >= len(runes) {
		return "", fmt.Errorf("offset must be between 0 and %d", len(runes)-1)
	}
	return page(id, runes, offset, limit), nil
}

func page(id string, text []rune, offset, n int) string {
	end := offset + n
	if end >= len(text) {
		return string(text[offset:])
	}
	return fmt.Sprintf("%s\n[%d more characters: read_context_artifact(artifact_id=%q, offset=%d)]", string(text[offset:end]), len(text)-end, id, end)
}
