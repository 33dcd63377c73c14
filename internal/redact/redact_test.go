package redact_test

import (
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"free4chat-agent/internal/redact"
)

func TestSecretsAreHiddenAndShortValuesAreNot(t *testing.T) {
	s := redact.New("sk-12345678", "sk-12345678-long", "true")
	got := s.String("true: sk-12345678-long and sk-12345678")
	if want := "true: [REDACTED] and [REDACTED]"; got != want {
		t.Errorf("got %q, want %q", got, want)
	}
}

func TestChunkingDoesNotChangeWhatIsShown(t *testing.T) {
	secrets := redact.New("sk-abcdefgh", "sk-abcdefgh-2", "tokenstok")
	piece := rapid.SampledFrom([]string{"sk-abcdefgh", "-2", "sk-", "tokenstok", "tok", " ", "x"})
	rapid.Check(t, func(t *rapid.T) {
		text := strings.Join(rapid.SliceOf(piece).Draw(t, "pieces"), "")
		stream := redact.Stream{Secrets: secrets}
		var shown strings.Builder
		for rest := text; rest != ""; {
			n := rapid.IntRange(1, len(rest)).Draw(t, "chunk")
			shown.WriteString(stream.Next(rest[:n]))
			rest = rest[n:]
		}
		shown.WriteString(stream.Flush())
		if want := secrets.String(text); shown.String() != want {
			t.Fatalf("streamed %q, want %q", shown.String(), want)
		}
	})
}

func TestLabelledCredentialsAreHidden(t *testing.T) {
	for text, want := range map[string]string{
		"Authorization: Bearer abc.def failed": "Authorization: Bearer [REDACTED] failed",
		`{"x-api-key":"abc"}`:                  `{"x-api-key":"[REDACTED]"}`,
		"access token=abc, retry":              "access token=[REDACTED], retry",
		"no secret here":                       "no secret here",
	} {
		if got := redact.Labelled(text); got != want {
			t.Errorf("Labelled(%q) = %q, want %q", text, got, want)
		}
	}
}

func TestCredentialsAreFoundByVariableName(t *testing.T) {
	got := redact.FromEnv([]string{"OPENAI_API_KEY=a", "HOME=/h", "GH_TOKEN=b=c", "MAX_TOKENS=9"})
	if want := []string{"a", "b=c"}; !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
}

func TestASecretIsFoundAnywhereInLongContent(t *testing.T) {
	const secret = "sk-12345678"
	s := redact.New(secret)
	for at := 64<<10 - len(secret); at <= 64<<10; at++ {
		for text, want := range map[string]bool{secret: true, secret[1:]: false} {
			if got, err := s.In(strings.NewReader(strings.Repeat("x", at) + text)); got != want || err != nil {
				t.Errorf("with %q at %d: %v, %v", text, at, got, err)
			}
		}
	}
}
