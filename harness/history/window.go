package history

import (
	"math"
	"strconv"
	"strings"

	"free4chat-agent/harness/model"
)

// Window returns the context window to plan for: the model's own if it is
// known, else a cautious guess.
func Window(spec model.Spec) int {
	switch {
	case spec.Window > 0:
		return spec.Window
	case spec.Profile == model.Small:
		return 8192
	}
	return 32000
}

// Room returns how many tokens of a window a request may take. The rest is
// kept for the reply and its reasoning.
func Room(window int) int { return window - min(max(window/8, 512), 32_000) }

// Tokens estimates the room that messages take.
func Tokens(messages []model.Message) int {
	return model.Request{Messages: messages}.Tokens()
}

// Budget returns how many tokens saved history may take before a run.
// PROTOAGENT_HISTORY_BUDGET_RATIO sets the share.
func Budget(window int, getenv func(string) string) int {
	ratio, err := strconv.ParseFloat(strings.TrimSpace(getenv("PROTOAGENT_HISTORY_BUDGET_RATIO")), 64)
	if err != nil || math.IsNaN(ratio) {
		ratio = 0.7
	}
	return max(1024, int(math.Round(min(max(ratio, 0.2), 0.9)*float64(window))))
}
