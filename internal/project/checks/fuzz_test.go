package checks

import (
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"testing"
	"unicode/utf8"
)

func FuzzConfiguredChecksStayInTheProject(f *testing.F) {
	f.Add(checksFileExample)
	f.Add(`{"version":1,"checks":[{"id":"a","argv":["sh","-c","true"],"cwd":"sub/..","env":{"A":"b"},"paths":["sub"],"timeout_seconds":5}]}`)
	f.Add(`{"checks":[{"id":"a","argv":["true"],"cwd":"..","paths":["../x"]}]}`)
	p := project(f, files{"sub/a.txt": ""})
	f.Fuzz(func(t *testing.T, text string) {
		checks, _ := p.parseChecks(text)
		for _, c := range checks {
			cwd, _ := filepath.Rel(p.Root, c.Cwd)
			outside := slices.ContainsFunc(append(c.Paths, cwd), func(rel string) bool { return !filepath.IsLocal(rel) })
			if outside || c.ID == "" || len(c.Argv) == 0 || c.TimeoutSeconds <= 0 {
				t.Errorf("accepted %+v", c)
			}
		}
	})
}

func FuzzOutputReadsTheSameInAnyPieces(f *testing.F) {
	f.Add([]byte("Ran 2 tests in 0.1s\n\nOK (skipped=2)\n"), uint8(3))
	f.Add([]byte("\x1b[31mE   ModuleNotFoundError: No module named 'é'\x1b[0m\r\nok  \tapp\t0.1s\n\xff"), uint8(0))
	f.Fuzz(func(t *testing.T, output []byte, size uint8) {
		const limit = 64
		read := func(size int) (found clues, streamed, kept string) {
			var text strings.Builder
			c := newStream(limit, nil, func(s string, lines []string) {
				text.WriteString(s)
				for _, line := range lines {
					found.read("stdout", line)
				}
			})
			for piece := range slices.Chunk(output, size) {
				_, _ = c.Write(piece)
			}
			c.flush()
			return found, text.String(), c.text(limit)
		}
		wantFound, _, wantKept := read(len(output) + 1)
		found, streamed, kept := read(int(size) + 1)
		if !reflect.DeepEqual(found, wantFound) || kept != wantKept || len(kept) > limit {
			t.Errorf("found %+v and kept %q, want %+v and %q", found, kept, wantFound, wantKept)
		}
		if !utf8.ValidString(streamed) || utf8.Valid(output) && streamed != string(output) {
			t.Errorf("streamed %q", streamed)
		}
	})
}
