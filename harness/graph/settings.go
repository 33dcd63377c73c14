package graph

import (
	"cmp"
	"fmt"
	"math"
	"strconv"
	"strings"
	"time"
)

// settings are the PROTOAGENT_* variables that shape a run.
type settings struct {
	stream, trace, scaffold bool
	liveEvents              int
	approvalWait, runTime   time.Duration
	limits                  limits
	coderWindows            int
	contextChars            int // zero: by provider
}

// limits are a run's budgets. Zero leaves one to the profile.
type limits struct {
	steps, toolCalls, modelCalls, inputTokens, outputTokens, assignments int
}

// readSettings returns the settings, and a warning for each value that it had
// to ignore.
func readSettings(getenv func(string) string) (settings, []string) {
	env := variables{getenv: getenv}
	wait := env.seconds("AGENT_TIMEOUT", 0)
	s := settings{
		stream:       env.flag("STREAM", true),
		trace:        env.flag("TRACE", false),
		scaffold:     env.flag("SCAFFOLD", false),
		liveEvents:   max(env.count("STREAM_TRACE_LIMIT", 120), 20),
		approvalWait: cmp.Or(wait, 10*time.Minute),
		runTime:      env.seconds("RUN_MAX_SECONDS", max(wait, time.Hour)),
		limits: limits{
			steps:        env.count("RUN_MAX_STEPS", 0),
			toolCalls:    env.count("RUN_MAX_TOOL_CALLS", 0),
			modelCalls:   env.count("RUN_MAX_LLM_CALLS", 0),
			inputTokens:  env.count("RUN_MAX_INPUT_TOKENS", 0),
			outputTokens: env.count("RUN_MAX_OUTPUT_TOKENS", 0),
			assignments:  env.count("MAX_CHILDREN", 32),
		},
		coderWindows: min(env.clamped("CODER_MAX_WINDOWS", 3, 1), 3),
		contextChars: env.clamped("CONTEXT_CHARS", 0, 1000),
	}
	return s, env.warnings
}

type variables struct {
	getenv   func(string) string
	warnings []string
}

// read returns the variable as parsed, or fallback if it is unset or invalid.
func read[T any](v *variables, name string, fallback T, want string, parse func(string) (T, bool)) T {
	name = "PROTOAGENT_" + name
	text := strings.TrimSpace(v.getenv(name))
	if text == "" {
		return fallback
	}
	value, ok := parse(text)
	if !ok {
		v.warnings = append(v.warnings, fmt.Sprintf("%s=%q was ignored: it must be %s.", name, text, want))
		return fallback
	}
	return value
}

func (v *variables) flag(name string, fallback bool) bool {
	return read(v, name, fallback, "1 or 0", func(text string) (bool, bool) {
		switch strings.ToLower(text) {
		case "1", "true", "yes", "on":
			return true, true
		case "0", "false", "no", "off":
			return false, true
		}
		return false, false
	})
}

func (v *variables) count(name string, fallback int) int {
	return read(v, name, fallback, "a whole number above 0", func(text string) (int, bool) {
		n, err := strconv.Atoi(text)
		return n, err == nil && n > 0
	})
}

func (v *variables) clamped(name string, fallback, least int) int {
	return read(v, name, fallback, "a whole number", func(text string) (int, bool) {
		n, err := strconv.Atoi(text)
		return max(n, least), err == nil
	})
}

func (v *variables) seconds(name string, fallback time.Duration) time.Duration {
	return read(v, name, fallback, "a number of seconds above 0", func(text string) (time.Duration, bool) {
		n, err := strconv.ParseFloat(text, 64)
		return time.Duration(min(n, math.MaxInt32) * float64(time.Second)), err == nil && n > 0
	})
}
