package redact

import (
	"strings"
	"testing"
)

func FuzzNoChunkingShowsASecret(f *testing.F) {
	f.Add("x ababababab abababc secret-ababababc", uint8(3))
	f.Fuzz(func(t *testing.T, text string, size uint8) {
		values := []string{"ababababc", "secret-abab"}
		stream, shown := Stream{Secrets: New(values...)}, ""
		for rest := text; rest != ""; {
			n := min(len(rest), 1+int(size))
			shown, rest = shown+stream.Next(rest[:n]), rest[n:]
		}
		shown += stream.Flush()
		if strings.Contains(shown, values[0]) || strings.Contains(shown, values[1]) || !strings.Contains(shown, Mark) && shown != text {
			t.Errorf("it became %q", shown)
		}
	})
}
