package workspace_test

import (
	"crypto/sha256"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"golang.org/x/sys/unix"

	"free4chat-agent/harness/workspace"
	"free4chat-agent/harness/workspace/workspacetest"
)

func TestReadReturnsWholeLinesWithinItsLimits(t *testing.T) {
	for name, tt := range map[string]struct {
		file string
		req  workspace.ReadRequest
		want workspace.Excerpt
	}{
		"2000 lines by default": {strings.Repeat("x\n", 2010), workspace.ReadRequest{},
			workspace.Excerpt{Content: strings.Repeat("x\n", 2000), StartLine: 1, EndLine: 2000, TotalLines: 2010, Truncated: true, NextLine: 2001}},
		"fewer lines than asked for": {strings.Repeat("x\n", 130), workspace.ReadRequest{EndLine: 125, MaxLines: 120},
			workspace.Excerpt{Content: strings.Repeat("x\n", 120), StartLine: 1, EndLine: 120, TotalLines: 130, Truncated: true, NextLine: 121}},
		"numbered to the end": {"\ufeffa\r\nb\r\nc", workspace.ReadRequest{StartLine: 2, EndLine: 99, Numbered: true},
			workspace.Excerpt{Content: "2: b\n3: c", StartLine: 2, EndLine: 3, TotalLines: 3}},
		"stops between lines": {"éé\néé\néé\n", workspace.ReadRequest{MaxChars: 7},
			workspace.Excerpt{Content: "éé\néé\n", StartLine: 1, EndLine: 2, TotalLines: 3, Truncated: true, NextLine: 3}},
		"cuts one long line": {"x" + strings.Repeat("é", 40_000) + "\n\n", workspace.ReadRequest{MaxChars: 64 << 10},
			workspace.Excerpt{Content: "x" + strings.Repeat("é", 32_767), StartLine: 1, EndLine: 1, TotalLines: 2, Truncated: true, PartialLine: true, NextLine: 2}},
		"CR line ends": {"a\rb\rc", workspace.ReadRequest{StartLine: 2}, workspace.Excerpt{Content: "b\nc", StartLine: 2, EndLine: 3, TotalLines: 3}},
		"Latin-1":      {"caf\xe9\n", workspace.ReadRequest{}, workspace.Excerpt{Content: "caf\ufffd\n", StartLine: 1, EndLine: 1, TotalLines: 1}},
		"UTF-16":       {inUTF16("\ufeffé\r\n", false), workspace.ReadRequest{}, workspace.Excerpt{Content: "é\n", StartLine: 1, EndLine: 1, TotalLines: 1}},
		"empty":        {"", workspace.ReadRequest{}, workspace.Excerpt{StartLine: 1}},
	} {
		tt.req.Path, tt.want.Path, tt.want.Revision = "./f", "f", fmt.Sprintf("%x", sha256.Sum256([]byte(tt.file)))
		got, err := setUp(t, files{"f": tt.file}).Read(tt.req)
		if d := cmp.Diff(tt.want, got); err != nil || d != "" {
			t.Errorf("%s: %v\n%s", name, err, d)
		}
	}
}

func TestReadRefusesWhatIsNotTextInTheProject(t *testing.T) {
	f := setUp(t, files{"dir/f": "a\n", "binary": "\x7fELF\x02\x01\x00\x00", "huge": strings.Repeat("x", 8<<20+1)})
	outside := setUp(t, files{"f": "private"})
	f.ok(os.Symlink(outside.path("f"), f.path("out")))
	f.ok(os.Symlink("loop", f.path("loop")))
	f.ok(unix.Mkfifo(f.path("pipe"), 0o600))
	for name, code := range map[string]workspace.Code{
		"absent": workspace.NotFound, "dir": workspace.NotAFile, "pipe": workspace.NotAFile, "binary": workspace.NotText,
		"huge": workspace.TooLarge, "out": workspace.Outside, "dir/../../f": workspace.Outside, "loop": workspace.InvalidPath,
	} {
		wantRejection(t, errOf(f.Read(workspace.ReadRequest{Path: name})), code)
	}
	wantRejection(t, errOf(f.Read(workspace.ReadRequest{Path: "dir/f", StartLine: 5})), workspace.InvalidRequest, "has 1 line")
	wantRejection(t, errOf(f.List("pipe", 10)), workspace.InvalidPath, "not a directory")
}

func TestLinksThatStayInsideCanBeRead(t *testing.T) {
	f := setUp(t, files{"real": "a\n"})
	alias := filepath.Join(t.TempDir(), "alias")
	f.ok(os.Symlink(f.Root(), alias))
	f.ok(os.Symlink(f.path("real"), f.path("link")))
	p := workspacetest.Open(t, alias, f.configDir)
	if got, err := p.Read(workspace.ReadRequest{Path: alias + "/link"}); err != nil || got.Path != "real" || p.Key() != f.Key() {
		t.Errorf("got %+v, %v", got, err)
	}
}

func TestNameIsFoundHoweverItsAccentsAreComposed(t *testing.T) {
	const composed, decomposed = "r\u00e9sum\u00e9", "re\u0301sume\u0301"
	f := setUp(t, files{decomposed + "/" + decomposed: "a\n", composed + ".txt": "b\n", decomposed + ".json": "", ".gitignore": decomposed + ".json"})
	for asked, want := range map[string]string{composed + "/" + composed: decomposed + "/" + decomposed, decomposed + ".txt": composed + ".txt"} {
		if got, err := f.Read(workspace.ReadRequest{Path: asked}); err != nil || got.Path != want {
			t.Errorf("%+q is %+q, %v", asked, got.Path, err)
		}
	}
	wantRejection(t, errOf(f.Read(workspace.ReadRequest{Path: composed + ".json"})), workspace.SecretFile)
}

func TestResolveFollowsALinkToAFileYetToBeMade(t *testing.T) {
	f := setUp(t, nil)
	for link, target := range map[string]string{"CLAUDE.md": "docs/AGENTS.md", "docs": "manual", "out": "../absent", "knot": "absent/../knot/x"} {
		f.ok(os.Symlink(target, f.path(link)))
	}
	if got, err := f.Resolve("CLAUDE.md"); err != nil || got != "manual/AGENTS.md" {
		t.Errorf("got %q, %v", got, err)
	}
	wantRejection(t, errOf(f.Resolve("out")), workspace.Outside)
	wantRejection(t, errOf(f.Read(workspace.ReadRequest{Path: "knot"})), workspace.NotFound)
}

func TestListPutsDirectoriesFirst(t *testing.T) {
	f := setUp(t, files{".git/HEAD": "", ".env": "k", "z/f": "", "b": "12", "c": ""})
	f.ok(os.Symlink("b", f.path("a")))
	got, err := f.List("", 4)
	want := workspace.Listing{Path: ".", Truncated: true, Entries: []workspace.Entry{
		{Name: "z", Type: "directory"}, {Name: ".env", Type: "file", Size: 1}, {Name: "a", Type: "symlink"}, {Name: "b", Type: "file", Size: 2},
	}}
	if d := cmp.Diff(want, got); err != nil || d != "" {
		t.Errorf("%v\n%s", err, d)
	}
}

func TestSecretFilesNeedApprovalHoweverTheyAreReached(t *testing.T) {
	for _, rel := range []string{".env", "api/.ENV.local", "prod.env", "tls/server.pem", "id_ed25519", ".aws/config", "secrets.yaml", "server.key.bak", "ignored.json"} {
		t.Run(rel, func(t *testing.T) {
			f, ctx := setUp(t, files{rel: "token: hunter2\n", ".gitignore": "ignored.*"}), t.Context()
			f.ok(os.Symlink(rel, f.path("innocent")))
			for _, name := range []string{rel, "innocent"} {
				wantRejection(t, errOf(f.Read(workspace.ReadRequest{Path: name})), workspace.SecretFile)
				wantRejection(t, errOf(f.Search(ctx, workspace.Query{Pattern: "token", Path: name})), workspace.SecretFile)
			}
			wantRejection(t, errOf(f.PrepareEdit(ctx, rel, "token:  hunter", "", "")), workspace.SecretFile)
			wantRejection(t, errOf(f.PrepareMove(rel, "plain", "")), workspace.SecretFile)
			wantRejection(t, errOf(f.PrepareDelete(rel, "")), workspace.SecretFile)
			if found := f.search(workspace.Query{Pattern: "token", Path: filepath.Dir(rel)}); len(found) > 0 {
				t.Errorf("search found %v", found)
			}

			approved := f.Revealing(rel)
			f.ok(errOf(approved.Read(workspace.ReadRequest{Path: rel})))
			d := approved.Draft()
			f.ok(errOf(d.Delete(rel, "")))
			id := f.apply(d.Change(), nil).ID
			wantRejection(t, errOf(f.Preview(id)), workspace.SecretFile)
		})
	}
}

func TestLookalikesAreNotSecret(t *testing.T) {
	f := setUp(t, nil)
	for _, rel := range []string{".env.example", "id_rsa.pub", "secret.go", "credentials.py", "env.txt", "config"} {
		if f.Secret(f.path(rel)) {
			t.Errorf("%s is taken for a secret", rel)
		}
	}
	wantRejection(t, errOf(f.Read(workspace.ReadRequest{Path: ".env"})), workspace.NotFound)
}
