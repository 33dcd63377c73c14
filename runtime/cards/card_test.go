package cards

import (
	"cmp"
	"encoding/base64"
	"encoding/json"
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	gocmp "github.com/google/go-cmp/cmp"
	"github.com/rogpeppe/go-internal/txtar"

	"free4chat-agent/acp"
	"free4chat-agent/internal/redact"
	"free4chat-agent/room"
	"free4chat-agent/runtime/hosted"
)

var update = flag.Bool("update", false, "rewrite the expected cards in testdata")

// TestCards reads each testdata/*.txtar: the project's files, then a tool call
// in which $PROJECT is the project, then the cards that both kinds of Room get.
func TestCards(t *testing.T) {
	paths, _ := filepath.Glob("testdata/*.txtar")
	if len(paths) == 0 {
		t.Fatal("no cases")
	}
	for _, path := range paths {
		t.Run(strings.TrimSuffix(filepath.Base(path), ".txtar"), func(t *testing.T) {
			archive, err := txtar.ParseFile(path)
			check(t, err)
			project, files := t.TempDir(), archive.Files
			call, want := files[len(files)-2], &files[len(files)-1]
			for _, f := range files[:len(files)-2] {
				check(t, os.WriteFile(filepath.Join(project, f.Name), f.Data, 0o600))
			}
			var asked struct {
				acp.ToolCall
				Summary string
			}
			check(t, json.Unmarshal([]byte(strings.ReplaceAll(string(call.Data), "$PROJECT", project)), &asked))
			r := proposal(asked.ToolCall)
			r.Summary = asked.Summary
			got := showCards(t, r, project)
			if *update {
				want.Data = []byte(got)
				check(t, os.WriteFile(path, txtar.Format(archive), 0o600))
			}
			if diff := gocmp.Diff(string(want.Data), got); diff != "" {
				t.Errorf("(-want +got, or run with -update)\n%s", diff)
			}
		})
	}
}

func TestCardQuotesNoPrivateFile(t *testing.T) {
	project := t.TempDir()
	check(t, os.WriteFile(filepath.Join(project, ".gitignore"), []byte("local.*\n"), 0o600))
	for name, quoted := range map[string]bool{"terraform.tfstate": false, "kubeconfig": false, "local.json": false, "secrets.go": true} {
		path := filepath.Join(project, name)
		check(t, os.WriteFile(path, []byte("DEBUG=0\nnext line\n"), 0o600))
		shown := showCards(t, proposal(acp.ToolCall{Kind: "edit", Diffs: []acp.Diff{{Path: path, Old: "DEBUG=0", New: "DEBUG=1"}}}), project)
		if strings.Contains(shown, "next line") != quoted {
			t.Errorf("%s:\n%s", name, shown)
		}
	}
}

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// cards returns what each kind of Room is sent, which must be valid there.
func cards(t *testing.T, r acp.PermissionRequest, project string) (ours, short room.PermissionRequest, files []room.AttachmentArgs) {
	t.Helper()
	turn, secrets := Conversation{Project: project}, redact.New(secret, "first \"line\"\nsecond line")
	ours = newApproval(r, turn, secrets, hosted.Of(room.AllExtensions())).card()
	short, files = hosted.Room{}.Card(newApproval(r, turn, secrets, hosted.Room{}).card())
	ours.RequestID, short.RequestID = "card", "card"
	check(t, cmp.Or(ours.Clean(room.AllExtensions()), short.Clean(nil)))
	return ours, short, files
}

func content(t *testing.T, file room.AttachmentArgs) string {
	t.Helper()
	data, err := base64.StdEncoding.DecodeString(file.DataBase64)
	check(t, err)
	return string(data)
}

func showCards(t *testing.T, r acp.PermissionRequest, project string) string {
	t.Helper()
	ours, short, files := cards(t, r, project)
	var out strings.Builder
	encoder := json.NewEncoder(&out)
	encoder.SetEscapeHTML(false)
	encoder.SetIndent("", "  ")
	check(t, encoder.Encode(map[string]any{"ours": []any{ours.ToolCall, ours.Review}, "hosted": short.ToolCall}))
	for _, file := range files {
		fmt.Fprintf(&out, "\nattached: %s\n%s", file.FileName, content(t, file))
	}
	return out.String()
}

func TestWhatIsTooLargeForACardIsNamed(t *testing.T) {
	lines := func(bytes int) string { return strings.Repeat("é long line of text, forty bytes long.\n", bytes/40) }
	call := acp.ToolCall{Title: "Edit", Kind: "edit", Diffs: []acp.Diff{{Path: "huge", New: lines(2 << 20)}, {Path: "large", New: lines(780 << 10)}}}
	for i := range room.MaxReviewFiles {
		call.Diffs = append(call.Diffs, acp.Diff{Path: fmt.Sprint("f", i), New: "x\n"})
	}
	ours, short, files := cards(t, proposal(call), t.TempDir())
	for _, shown := range []string{strings.Join(ours.Review.Caveats, " "), short.ToolCall.Summary} {
		if !strings.Contains(shown, "2 more files") || !strings.Contains(shown, "The diff of huge (+52428 -0) is too large") {
			t.Errorf("the card says %q", shown)
		}
	}
	if len(files) != 2 || !strings.HasPrefix(content(t, files[0])+content(t, files[1]), ours.Review.Files[1].Diff) ||
		len(content(t, files[0])) > room.MaxAttachmentBytes || !strings.Contains(short.ToolCall.Summary, files[1].FileName) {
		t.Errorf("%d files do not add up to the diff; summary %q", len(files), short.ToolCall.Summary)
	}

	input, _ := json.Marshal(map[string]string{"command": lines(2 << 20)})
	ours, _, _ = cards(t, proposal(acp.ToolCall{Title: lines(2 << 20), Kind: "execute", Input: input}), t.TempDir())
	if got := strings.Join(ours.Review.Caveats, " "); !strings.Contains(got, "The command is too long") {
		t.Errorf("the card says %q", got)
	}
}

func TestUnchangedLinesGiveWayBeforeAnyFileOfALargeChange(t *testing.T) {
	rename := func(files, places int) room.PermissionRequest {
		text := strings.Repeat(strings.Repeat("a line that stays just as it always was\n", 60)+"Old()\n", places)
		call := acp.ToolCall{Title: "Edit", Kind: "edit"}
		for i := range files {
			call.Diffs = append(call.Diffs, acp.Diff{Path: fmt.Sprint("f", i), Old: text, New: strings.ReplaceAll(text, "Old", "New")})
		}
		ours, _, _ := cards(t, proposal(call), t.TempDir())
		return ours
	}
	review := rename(200, 5).Review
	if len(review.Files) != 200 || len(review.Caveats) > 0 {
		t.Fatalf("%d files; caveats %q", len(review.Files), review.Caveats)
	}
	for _, f := range review.Files {
		if strings.Count(f.Diff, "+New()") != 5 {
			t.Fatalf("%s shows %q", f.Path, f.Diff)
		}
	}

	review = rename(room.MaxReviewFiles, 8).Review
	omitted := slices.DeleteFunc(review.Files, func(f room.FileChange) bool { return f.Diff != "" })
	if want := fmt.Sprint("The diffs of ", len(omitted)-10, " more files are left out"); !strings.Contains(last(review.Caveats), want) {
		t.Errorf("caveats = %q, want %q", review.Caveats, want)
	}
}
