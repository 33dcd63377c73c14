package workspace_test

import (
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/google/go-cmp/cmp"
	"golang.org/x/sys/unix"

	"free4chat-agent/harness/workspace"
	"free4chat-agent/harness/workspace/workspacetest"
	"free4chat-agent/internal/project/checks"
)

func TestEditChangesOnlyWhatItNames(t *testing.T) {
	for _, tt := range []struct{ name, file, old, replacement, want string }{
		{"CRLF", "a\r\nb\r\nc", "a\nb", "x\ny\nz", "x\r\ny\r\nz\r\nc"},
		{"CRLF in the request", "a\r\nb\r\n", "a\r\nb", "a\r\nc", "a\r\nc\r\n"},
		{"CRLF only in the request", "a\nb\n", "a\r\nb", "a\r\nc", "a\nc\n"},
		{"CRLF from a line end on", "a\r\nb\r\n", "\nb", "\nx\nb", "a\r\nx\r\nb\r\n"},
		{"CRLF after the last line", "a\r\nb", "b", "b\nc\n", "a\r\nb\r\nc\r\n"},
		{"mixed line ends", "a\r\nb\nc\r\nd\n", "a\nb\nc\nd", "a\nB\nc\nC\nd", "a\r\nB\nc\r\nC\r\nd\n"},
		{"byte order mark", "\ufeffa\n", "a", "b", "\ufeffb\n"},
		{"UTF-16LE", inUTF16("\ufeffé\r\n😀\r\n", false), "é\n", "ü\nß\n", inUTF16("\ufeffü\r\nß\r\n😀\r\n", false)},
		{"UTF-16BE", inUTF16("\ufeffa\nb\n", true), "b", "日本", inUTF16("\ufeffa\n日本\n", true)},
		{"CR line ends", "a\rb\rc", "a\nb", "x\ny\nz", "x\ry\rz\rc"},
		{"CR inside a line", "a\rb\nc\n", "a\rb", "a\rx", "a\rx\nc\n"},
		{"Latin-1", "caf\xe9 \x81\x93\n", "caf", "th", "th\xe9 \x81\x93\n"},
		{"Shift-JIS", "x = \"\x95\x5c\"\r\n", "\"\n", "!\"\ny\n", "x = \"\x95\x5c!\"\r\ny\r\n"},
		{"marked UTF-8 with a stray byte", "\ufeffé \xff\nb\n", "b", "ß", "\ufeffé \xff\nß\n"},
	} {
		t.Run(tt.name, func(t *testing.T) {
			f := setUp(t, files{"f": tt.file})
			f.edit("f", tt.old, tt.replacement)
			f.holds("f", tt.want)
			f.undo()
			f.holds("f", tt.file)
		})
	}
}

func TestReplaceKeepsTheMarkAndEachLinesEnd(t *testing.T) {
	f := setUp(t, files{"f": "\ufeffa\r\nb\nc\r\n"})
	receipt := f.apply(f.PrepareReplace(t.Context(), "f", "a\nb\nx\n", ""))
	f.holds("f", "\ufeffa\r\nb\nx\r\n")
	if e := receipt.Effects[0]; e.Added != 1 || e.Removed != 1 {
		t.Errorf("+%d -%d, want one line changed", e.Added, e.Removed)
	}
}

func TestTextThatAFileCannotHoldIsRejected(t *testing.T) {
	f := setUp(t, files{"latin": "caf\xe9\n", "stray": "é ü \xff\n", "binary": "\x00\x01\x02\x03"})
	ctx := t.Context()
	wantRejection(t, errOf(f.PrepareEdit(ctx, "latin", "caf", "日", "")), workspace.Unencodable, "ASCII", "日")
	wantRejection(t, errOf(f.PrepareReplace(ctx, "stray", "é ü \ufffd\n", "")), workspace.Unencodable, "edit_file")
	wantRejection(t, errOf(f.PrepareCreate(ctx, "new", "hidden from the diff\x00")), workspace.Unencodable, "NUL")
	wantRejection(t, errOf(f.PrepareEdit(ctx, "binary", "\x01", "x", "")), workspace.NotText)
	wantRejection(t, errOf(f.PrepareCreate(ctx, "new", strings.Repeat("x", 8<<20+1))), workspace.TooLarge)
}

func TestShiftJISFileGetsTheRightBytesOrARefusal(t *testing.T) {
	f := setUp(t, files{"f": "a = \"\x95\x5c\"\nb = \"C:\\\"\n"}) // 表 ends in the byte of a backslash
	wantRejection(t, errOf(f.PrepareEdit(t.Context(), "f", "C:", "it’s “ok”", "")), workspace.Unencodable, "not UTF-8", "’")
	wantRejection(t, errOf(f.Draft().Edit(t.Context(), "f", `\`, "/", "", true)), workspace.Unencodable, "half of it")
	f.edit("f", `C:\`, "it's ok")
	f.holds("f", "a = \"\x95\x5c\"\nb = \"it's ok\"\n")
}

func TestPreparedDiffIsWhatApplyDoes(t *testing.T) {
	start := files{"crlf": "\ufeffa\r\nb\r\nc", "gone": "x\n", "old name": "y\n"}
	ours, gits := setUp(t, start), setUp(t, start)
	ctx := t.Context()
	for _, prepare := range []func() (*workspace.Change, error){
		func() (*workspace.Change, error) { return ours.PrepareEdit(ctx, "crlf", "b\nc", "d\ne", "") },
		func() (*workspace.Change, error) { return ours.PrepareCreate(ctx, "new/dir/f", "z") },
		func() (*workspace.Change, error) { return ours.PrepareDelete("gone", "") },
		func() (*workspace.Change, error) { return ours.PrepareMove("old name", "sub/new name", "") },
	} {
		c, err := prepare()
		ours.ok(err)
		if d := cmp.Diff(everything(gits.Root()), everything(ours.Root())); d != "" {
			t.Fatalf("preparing had an effect:\n%s", d)
		}
		patch := filepath.Join(t.TempDir(), "patch")
		ours.ok(os.WriteFile(patch, []byte(c.Diff), 0o600))
		workspacetest.Git(t, gits.Project, "apply", patch)
		ours.apply(c, nil)
		if d := cmp.Diff(everything(gits.Root()), everything(ours.Root())); d != "" {
			t.Fatalf("%s differs from its diff:\n%s", c.Files[0].Kind, d)
		}
	}
}

func TestEditKeepsTheModeAndAttributes(t *testing.T) {
	for _, mode := range []fs.FileMode{0o755, 0o600, 0o444, 0o666, 0o750 | fs.ModeSetuid} {
		f := setUp(t, files{"run.sh": "echo a\n"})
		tagged := unix.Setxattr(f.path("run.sh"), "user.tag", []byte("kept"), 0) == nil
		f.ok(os.Chmod(f.path("run.sh"), mode))
		f.edit("run.sh", "a", "b")
		if got := f.mode("run.sh"); got != mode {
			t.Errorf("mode = %v, want %v", got, mode)
		}
		if n, err := unix.Getxattr(f.path("run.sh"), "user.tag", nil); tagged && n != len("kept") {
			t.Errorf("the extended attribute was lost: %v", err)
		}
	}
}

func TestNewFilesFollowTheUmask(t *testing.T) {
	f := setUp(t, nil)
	defer syscall.Umask(syscall.Umask(0o027))
	f.create("a/b/new", "x")
	if file, dir := f.mode("a/b/new"), f.mode("a/b").Perm(); file != 0o640 || dir != 0o750 {
		t.Errorf("file %v in directory %v, want 0640 in 0750", file, dir)
	}
}

func TestEditLeavesOtherHardLinksAloneAndSaysSo(t *testing.T) {
	f := setUp(t, files{"f": "a\n"})
	f.ok(os.Link(f.path("f"), f.path("twin")))
	c, err := f.PrepareEdit(t.Context(), "f", "a", "b", "")
	f.apply(c, err)
	f.holds("f", "b\n")
	f.holds("twin", "a\n")
	if !strings.Contains(c.Files[0].Note, "hard links") {
		t.Errorf("note = %q", c.Files[0].Note)
	}
}

func TestWritesStayInsideAndOffProtectedFiles(t *testing.T) {
	f, outside := setUp(t, files{"dir/real": "a\n", ".git/config": "", checks.File: "{}"}), setUp(t, files{"f": "a\n"})
	for link, target := range map[string]string{
		"checks": checks.File, "far": outside.path("f"), "loop": "loop", "out": outside.Root(), "broken": outside.path("absent"), "gitlink": ".git",
	} {
		f.ok(os.Symlink(target, f.path(link)))
	}
	for name, code := range map[string]workspace.Code{
		"../f":                     workspace.Outside,
		outside.path("f"):          workspace.Outside,
		"out/f":                    workspace.Outside,
		"dir/../dir/real":          workspace.InvalidPath,
		"":                         workspace.InvalidPath,
		"a\x00b":                   workspace.InvalidPath,
		"broken/f":                 workspace.Outside,
		"gitlink/config":           workspace.Protected,
		".git/hooks/pre-commit":    workspace.Protected,
		"sub/.GIT/config":          workspace.Protected,
		".ProtoAgent/Project.json": workspace.Protected,
		".protoagent":              workspace.Protected,
		checks.File:                workspace.Protected,
	} {
		t.Run(name, func(t *testing.T) {
			wantRejection(t, errOf(f.PrepareEdit(t.Context(), name, "a", "b", "")), code)
			wantRejection(t, errOf(f.PrepareCreate(t.Context(), name, "{}")), code)
			wantRejection(t, errOf(f.PrepareDelete(name, "")), code)
			wantRejection(t, errOf(f.PrepareMove("dir/real", name, "")), code)
			wantRejection(t, errOf(f.PrepareMove(name, "new", "")), code)
		})
	}

	for name, code := range map[string]workspace.Code{"checks": workspace.Protected, "far": workspace.Outside, "broken": workspace.Outside, "loop": workspace.SymbolicLink} {
		wantRejection(t, errOf(f.PrepareReplace(t.Context(), name, "{}\n", "")), code)
		wantRejection(t, errOf(f.PrepareCreate(t.Context(), name, "{}")), workspace.AlreadyExists)
	}
	for _, name := range []string{"loop/f", "dir/real/below"} {
		wantRejection(t, errOf(f.PrepareCreate(t.Context(), name, "")), workspace.InvalidPath, "not a directory")
		wantRejection(t, errOf(f.PrepareMove("dir/real", name, "")), workspace.InvalidPath)
		if c, err := f.PrepareDelete(name, ""); c != nil || err == nil {
			t.Errorf("deleting %s: %v", name, err)
		}
	}
}

func TestWriteThroughALinkEditsItsTarget(t *testing.T) {
	f := setUp(t, files{"AGENTS.md": "a\n", "dir/f": "a\n", ".env": "KEY=a\n"})
	f.sh("ln -s AGENTS.md CLAUDE.md; ln -s dir alias; ln -s .env settings")
	start := everything(f.Root())
	for name, target := range map[string]string{"CLAUDE.md": "AGENTS.md", f.path("alias/f"): "dir/f"} {
		if got := f.edit(name, "a", "b").Paths(); !cmp.Equal(got, []string{target}) {
			t.Errorf("editing %s changed %v", name, got)
		}
	}
	f.holds("CLAUDE.md", "b\n")
	if got := f.create("alias/new", "").Paths(); got[0] != "dir/new" {
		t.Errorf("created %v", got)
	}
	wantRejection(t, errOf(f.PrepareEdit(t.Context(), "settings", "a", "b", "")), workspace.SecretFile, ".env")

	f.apply(f.PrepareMove("CLAUDE.md", "GEMINI.md", ""))
	f.apply(f.PrepareDelete("GEMINI.md", f.Revision("GEMINI.md")))
	f.holds("AGENTS.md", "b\n")
	f.apply(f.PrepareUndo(session, workspace.All))
	f.is(start)
}

func TestConfigDirectoryInsideTheProjectIsOffLimits(t *testing.T) {
	dir := t.TempDir()
	p := workspacetest.Open(t, dir, filepath.Join(dir, "cfg"))
	workspacetest.Write(t, p, files{"cfg/config.json": `{"api_key":"k"}`})
	wantRejection(t, errOf(p.Draft().Create(t.Context(), "cfg/new", "")), workspace.Protected)
	wantRejection(t, errOf(p.Read(workspace.ReadRequest{Path: "cfg/config.json"})), workspace.SecretFile)
	if found, err := p.Search(t.Context(), workspace.Query{Pattern: "api_key"}); err != nil || len(found.Matches) > 0 {
		t.Errorf("Search = %v, %v", found, err)
	}
}

func TestEachToolNeedsTheRightKindOfFile(t *testing.T) {
	f := setUp(t, files{"a": "1", "dir/b": "2"})
	f.ok(unix.Mkfifo(f.path("pipe"), 0o600))
	wantRejection(t, errOf(f.PrepareCreate(t.Context(), "a", "x")), workspace.AlreadyExists)
	wantRejection(t, errOf(f.PrepareMove("a", "dir/b", "")), workspace.AlreadyExists)
	wantRejection(t, errOf(f.PrepareMove("a", "new/", "")), workspace.NotAFile)
	wantRejection(t, errOf(f.PrepareReplace(t.Context(), "absent", "x", "")), workspace.NotFound)
	wantRejection(t, errOf(f.PrepareDelete("dir", "")), workspace.NotAFile)
	wantRejection(t, errOf(f.PrepareDelete("pipe", "")), workspace.NotAFile)
}

func TestEditNeedsTheCurrentRevisionAndOneMatch(t *testing.T) {
	f := setUp(t, files{"f": "aaa\nb\nb\n"})
	edit := func(old, replacement, revision string) error {
		return errOf(f.PrepareEdit(t.Context(), "f", old, replacement, revision))
	}
	wantRejection(t, edit("", "x", ""), workspace.AmbiguousMatch, "empty")
	wantRejection(t, edit("zzz", "x", ""), workspace.AmbiguousMatch, "read the file again")
	wantRejection(t, edit("b", "x", ""), workspace.AmbiguousMatch, "lines 2, 3")
	wantRejection(t, edit("aa", "x", ""), workspace.AmbiguousMatch, "more than once")
	wantRejection(t, edit("aaa", "aaa", ""), workspace.Unchanged)

	first := f.Revision("f")
	receipt := f.apply(f.PrepareEdit(t.Context(), "f", "aaa", "c", first))
	wantRejection(t, edit("c", "d", first), workspace.StaleRevision)
	wantRejection(t, errOf(f.PrepareDelete("f", first)), workspace.StaleRevision)
	f.ok(edit("c", "d", receipt.Effects[0].After))
}

func TestNearMissShowsLinesThatThenMatch(t *testing.T) {
	const body = "\tif ready {  \n\t\tstart(engine)\n\t}"
	f := setUp(t, files{"f": strings.ReplaceAll("func a() {\n\tif ready {\n\t\tstop()\n\t}\n"+body+"\n}\n", "\n", "\r\n")})
	for old, hint := range map[string]string{
		"    if ready {\n        start(engine)\n    }\n": "only in white space from lines 5-7",
		"if ready {\n\tstart(engines)\n}":                "nearest text is at lines 5-7",
	} {
		_, err := f.PrepareEdit(t.Context(), "f", old, "x", "")
		wantRejection(t, err, workspace.AmbiguousMatch, hint)
		_, quoted, _ := strings.Cut(err.Error(), "\n")
		if _, err := f.PrepareEdit(t.Context(), "f", quoted, "x", ""); quoted != body || err != nil {
			t.Errorf("quoted %q, which gives %v", quoted, err)
		}
	}
}

func TestChangeMadeWhileAwaitingApprovalSurvives(t *testing.T) {
	edit := func(f *fixture) (*workspace.Change, error) { return f.PrepareEdit(f.t.Context(), "d/f", "a", "b", "") }
	byHand := func(rel string) func(*fixture) { return func(f *fixture) { f.write(files{rel: "by hand"}) } }
	for name, tt := range map[string]struct {
		prepare   func(*fixture) (*workspace.Change, error)
		meanwhile func(*fixture)
	}{
		"edited":           {edit, byHand("d/f")},
		"removed":          {edit, func(f *fixture) { f.ok(os.Remove(f.path("d/f"))) }},
		"mode changed":     {edit, func(f *fixture) { f.ok(os.Chmod(f.path("d/f"), 0o700)) }},
		"created first":    {func(f *fixture) (*workspace.Change, error) { return f.PrepareCreate(f.t.Context(), "new", "x") }, byHand("new")},
		"edited, not gone": {func(f *fixture) (*workspace.Change, error) { return f.PrepareDelete("d/f", "") }, byHand("d/f")},
		"target taken":     {func(f *fixture) (*workspace.Change, error) { return f.PrepareMove("d/f", "new", "") }, byHand("new")},
		"became a link": {edit, func(f *fixture) {
			f.ok(os.Rename(f.path("d"), f.path("e")))
			f.ok(os.Symlink("e", f.path("d")))
		}},
	} {
		t.Run(name, func(t *testing.T) {
			f := setUp(t, files{"d/f": "a"})
			c, err := tt.prepare(f)
			f.ok(err)
			tt.meanwhile(f)
			want := everything(f.Root())
			wantRejection(t, errOf(f.Apply(session, c)), workspace.Conflict)
			if d := cmp.Diff(want, everything(f.Root())); d != "" {
				t.Error(d)
			}
			if list, err := f.Checkpoints(""); err != nil || len(list) > 0 {
				t.Errorf("checkpoints = %v, %v", list, err)
			}
		})
	}
}

func TestNothingIsWrittenWithoutACheckpoint(t *testing.T) {
	f := setUp(t, files{"f": "a"})
	f.ok(os.WriteFile(filepath.Join(f.configDir, "recovery"), nil, 0o600))
	c, err := f.PrepareEdit(t.Context(), "f", "a", "b", "")
	f.ok(err)
	if _, err := f.Apply(session, c); err == nil || !strings.Contains(err.Error(), "unchanged") {
		t.Errorf("Apply: %v", err)
	}
	f.holds("f", "a")
}
