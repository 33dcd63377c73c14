package testenv

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
)

// Player plays a story line by line, and writes it out again with its effects.
type Player interface {
	Play(line string)
	String() string
}

// Stories plays each testdata/*.txt with a new Player, which must give the file
// back. With update, the file becomes what it gives.
func Stories(t *testing.T, update bool, newPlayer func(*testing.T) Player) {
	files, _ := filepath.Glob("testdata/*.txt")
	if len(files) == 0 {
		t.Fatal("no stories")
	}
	for _, file := range files {
		t.Run(filepath.Base(file), func(t *testing.T) {
			want, err := os.ReadFile(file)
			p := newPlayer(t)
			for line := range strings.Lines(string(want)) {
				p.Play(line)
			}
			if diff := cmp.Diff(string(want), p.String()); diff != "" && update {
				err = os.WriteFile(file, []byte(p.String()), 0o644)
			} else if diff != "" {
				t.Errorf("(-want +got)\n%s", diff)
			}
			if err != nil {
				t.Fatal(err)
			}
		})
	}
}
