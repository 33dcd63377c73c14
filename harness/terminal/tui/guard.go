package tui

import "time"

const (
	// readingTime is how long a prompt is on the screen before a key can decide it.
	readingTime = 500 * time.Millisecond
	// typingPause is the gap that ends a spell of typing.
	typingPause = time.Second
)

// guard keeps keys that were meant for something else from deciding a prompt
// that appeared by itself.
type guard struct {
	shown time.Time // when the prompt appeared
	typed time.Time // the latest key that went to the draft
}

// typing reports whether keys still belong to the draft.
func (g guard) typing(now time.Time) bool { return now.Sub(g.typed) < typingPause }

// early reports whether a key was pressed before the prompt could be read.
func (g guard) early(now time.Time) bool { return now.Sub(g.shown) < readingTime }
