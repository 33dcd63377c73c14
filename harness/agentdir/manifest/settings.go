package manifest

import (
	"fmt"
	"math"
	"strconv"
	"strings"
	"time"

	"free4chat-agent/harness/model"
)

// Settings are the values of agent.yaml's configs.
type Settings struct {
	Sampling      model.Sampling
	MaxIterations int
	ContextWindow int // 0 for the model's own

	Summarize         bool // else old messages slide out
	MemoryMaxMessages int
	MemoryMaxTokens   int // 0 is off

	NoteBytes, NoteCount int
	NotesSection         string // "off", "above" or "below" the system prompt

	ToolTimeout, JobTimeout time.Duration
	ToolOutputBytes         int
}

var defaults = Settings{
	Sampling: model.Sampling{MaxTokens: 4096}, MaxIterations: 20,
	Summarize: true, MemoryMaxMessages: 20,
	NoteBytes: 4096, NoteCount: 64, NotesSection: "off",
	ToolTimeout: time.Minute, JobTimeout: time.Hour, ToolOutputBytes: 64 << 10,
}

// set applies one key. Those that it does not know are another program's.
func (s *Settings) set(key, value string) error {
	key, value = strings.ReplaceAll(key, "_", "-"), strings.ToLower(strings.TrimSpace(value))
	var err error
	whole := func(least, most int) int {
		n, parseErr := strconv.Atoi(value)
		if parseErr != nil || n < least || n > most {
			err = fmt.Errorf("%s must be a whole number from %d to %d, not %q", key, least, most, value)
		}
		return n
	}
	number := func() *float64 {
		f, parseErr := strconv.ParseFloat(value, 64)
		if parseErr != nil || math.IsNaN(f) || math.IsInf(f, 0) {
			err = fmt.Errorf("%s must be a number such as 0.5, not %q", key, value)
		}
		return &f
	}
	const day = 24 * 60 * 60
	switch key {
	case "max-tokens":
		s.Sampling.MaxTokens = whole(1, 1<<20)
	case "temperature":
		s.Sampling.Temperature = number()
	case "top-p":
		s.Sampling.TopP = number()
	case "top-k":
		s.Sampling.TopK = new(whole(0, 1<<20))
	case "presence-penalty":
		s.Sampling.PresencePenalty = number()
	case "frequency-penalty":
		s.Sampling.FrequencyPenalty = number()
	case "max-iterations":
		s.MaxIterations = whole(1, 1000)
	case "context-window":
		s.ContextWindow = whole(2048, 1<<21)
	case "memory-strategy":
		s.Summarize = value == "summarize" || value == "summarise"
	case "memory-max-messages":
		s.MemoryMaxMessages = whole(0, 10_000)
	case "memory-max-tokens":
		s.MemoryMaxTokens = whole(0, 1<<24)
	case "notes-max-bytes-per":
		s.NoteBytes = whole(1, 1<<20)
	case "notes-max-count":
		s.NoteCount = whole(1, 10_000)
	case "notes-prompt-section":
		if s.NotesSection = value; value != "off" && value != "above" && value != "below" {
			err = fmt.Errorf("%s must be off, above or below, not %q", key, value)
		}
	case "tool-timeout-seconds":
		s.ToolTimeout = time.Duration(whole(1, day)) * time.Second
	case "job-timeout-seconds":
		s.JobTimeout = time.Duration(whole(1, day)) * time.Second
	case "tool-max-output-bytes":
		s.ToolOutputBytes = whole(256, 1<<20)
	}
	return err
}
