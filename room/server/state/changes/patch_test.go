package changes_test

import (
	"fmt"
	"os"
	"os/exec"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"free4chat-agent/internal/testenv"
	"free4chat-agent/room/server/state/changes"
)

func TestAPatchFromGitIsCutIntoItsFiles(t *testing.T) {
	testenv.Program(t, "git", "apt-get install git")
	script := exec.CommandContext(t.Context(), "sh", "-ec", `
		git init -q .
		seq 30 >moved; echo a >link; echo a >mode; echo a >gone; printf '%s\n' '-- a/x' b >tricky
		git add .; start=$(git write-tree)
		mv moved 'with space'; rm link gone; ln -s mode link; chmod +x mode; : >empty
		printf '\0\1' >binary; echo é >é; printf '%s\n' '++ b/x' 'diff --git a/x b/x' b >tricky
		git add -A; git diff --cached --binary -M $start`)
	script.Dir, script.Env = t.TempDir(), []string{"PATH=" + os.Getenv("PATH"), "GIT_CONFIG_NOSYSTEM=1"}
	patch, err := script.Output()
	if err != nil {
		t.Fatal(err)
	}
	var got []string
	for _, f := range changes.ReadPatch(patch).Files {
		got = append(got, fmt.Sprintf("%s>%s +%d -%d of %d %v", f.OldPath, f.NewPath, f.Added, f.Removed, f.Lines, f.Binary))
	}
	if diff := cmp.Diff([]string{
		">binary +0 -0 of 0 true", ">empty +0 -0 of 0 false", "gone> +0 -1 of 1 false", "link>link +1 -1 of 2 false", "mode>mode +0 -0 of 0 false",
		"tricky>tricky +2 -1 of 4 false", "moved>with space +0 -0 of 0 false", ">é +1 -0 of 1 false",
	}, got); diff != "" {
		t.Error(diff)
	}
}

func FuzzNoByteOfAPatchIsOutsideItsFiles(f *testing.F) {
	f.Add("prose\ndiff --git a/a b/a\n--- a/a\n+++ b/a\n@@ -1 +1 @@\n-a\n+b\ndiff --git a/a b/a\ndiff --git ")
	f.Fuzz(func(t *testing.T, patch string) {
		var joined strings.Builder
		for _, file := range changes.ReadPatch([]byte(patch)).Files {
			joined.WriteString(file.Text)
		}
		if joined.String() != patch {
			t.Errorf("the files are %q", &joined)
		}
	})
}
