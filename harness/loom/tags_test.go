package loom

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"free4chat-agent/harness/workspace/workspacetest"
)

func TestTagsStartAWordAndDropPunctuation(t *testing.T) {
	got := tagNames(`@a.go, (see @dir/b.py). Is @"my notes.md" or @c? me@example.com @ @. @a.go`)
	if want := []string{"a.go", "dir/b.py", "my notes.md", "c", "."}; !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
}

func TestTagsInlineTheStartOfFilesAndDirectories(t *testing.T) {
	p := workspacetest.New(t, files{"long": strings.Repeat("x\n", 200), "dir/sub/f": ""})
	for i := range 90 {
		workspacetest.Write(t, p, files{fmt.Sprint("dir/f", i): ""})
	}
	tags := ResolveTags(p, "@long @absent @../out @dir @./long")
	if len(tags.Items) != 2 || len(tags.Warnings) != 2 {
		t.Fatalf("got %+v", tags)
	}
	if file := tags.Items[0]; !strings.HasSuffix(file.Text, "\n120: x\n") || !file.Truncated {
		t.Errorf("file = %+v", file)
	}
	if dir := tags.Items[1]; !strings.HasPrefix(dir.Text, "sub/\nf0\n") || strings.Count(dir.Text, "\n") != 80 || !dir.Truncated {
		t.Errorf("directory = %+v", dir)
	}
}

func TestTagsOverTheLimitsWarn(t *testing.T) {
	wide := strings.Repeat("é", 7000)
	p := workspacetest.New(t, files{"1": "", "2": "", "3": "", "4": "", "5": "", "6": "", "7": "", "a": wide, "b": wide, "c": wide})
	if tags := ResolveTags(p, "@1 @2 @3 @4 @5 @6 @7"); len(tags.Items) != 6 || len(tags.Warnings) != 1 {
		t.Errorf("got %+v", tags)
	}
	if tags := ResolveTags(p, "@a @b @c"); len(tags.Items) != 2 || len([]rune(tags.Items[1].Text)) != 6000 || len(tags.Warnings) != 1 {
		t.Errorf("got %d tags and %q", len(tags.Items), tags.Warnings)
	}
}

func TestTaggedPrivateFileWaitsForApproval(t *testing.T) {
	for _, rel := range []string{".env", "terraform.tfstate.backup", ".git/modules/lib/config", "secrets/db_password.txt", "ignored.json"} {
		p, request := workspacetest.New(t, files{rel: "KEY=hunter2", ".gitignore": "i*.json"}), "see @"+rel
		tags := ResolveTags(p, request)
		if text := Context(tags, packOf(t, p, request), 1000); strings.Contains(text, "hunter2") || !slices.Equal(tags.Secret, []string{rel}) {
			t.Fatalf("got %+v and %q", tags, text)
		}
		if tags = ResolveTags(p.Revealing(tags.Secret...), request); len(tags.Items) != 1 || len(tags.Warnings) > 0 {
			t.Errorf("once approved: %+v", tags)
		}
	}
}

func TestContextCutsThePackBeforeTheTags(t *testing.T) {
	tags := Tags{Items: []Tag{{Path: "a", Text: "tagged text"}}}
	pack := Pack{Items: []Item{{Path: "b", Snippet: strings.Repeat("é", 1600)}}}
	if text := Context(tags, pack, 1000); len([]rune(text)) != 1000 || !strings.Contains(text, "tagged text") || !strings.HasSuffix(text, "[cut to fit]") {
		t.Error(text)
	}
}
