package textfile_test

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"free4chat-agent/internal/textfile"
)

func TestAFileReadsTheSameHoweverItWasSaved(t *testing.T) {
	path := filepath.Join(t.TempDir(), "file")
	for saved, want := range map[string]string{
		"aé": "aé", "\xef\xbb\xbfaé": "aé", "\xff\xfea\x00\xe9\x00": "aé", "\xfe\xff\x00a\x00\xe9": "aé",
		"a\xe9": "save it as UTF-8", "a\x00b\x00": "save it as UTF-8", "\xef\xbb\xbf\r\n": "is empty",
		strings.Repeat("a", 1025): "larger than 1 KiB, which is the limit; make it smaller",
	} {
		if err := os.WriteFile(path, []byte(saved), 0o600); err != nil {
			t.Fatal(err)
		}
		if got, err := textfile.Read(path, 1024); string(got) != want && (err == nil || !strings.HasSuffix(err.Error(), want)) {
			t.Errorf("%.20q: got %q, %v; want %q", saved, got, err, want)
		}
	}
}
