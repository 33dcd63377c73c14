package checks

import (
	"context"
	"fmt"
	"os"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"
	"unicode/utf8"

	"free4chat-agent/internal/env"
	"free4chat-agent/internal/proc"
)

func prepared(t *testing.T, p Shell, argv ...string) Command {
	t.Helper()
	c, err := p.Prepare(Command{Argv: argv})
	if err != nil {
		t.Fatal(err)
	}
	return c
}

var run = Shell{}.Run

func script(t *testing.T, text string) Command {
	t.Helper()
	return prepared(t, project(t, nil), "sh", "-c", text)
}

// output runs a shell line that must succeed.
func output(t *testing.T, p Shell, line string) string {
	t.Helper()
	r := p.Run(t.Context(), prepared(t, p, p.Line(line)...), nil)
	if r.ExitCode != 0 {
		t.Fatalf("%s: %+v", line, r)
	}
	return r.Stdout
}

func TestCommandGetsExactlyWhatWasPrepared(t *testing.T) {
	p := project(t, nil)
	c := prepared(t, p, "env")
	c.Env = map[string]string{"GIVEN": "1"}
	if got := strings.Fields(p.Run(t.Context(), c, nil).Stdout); len(got) != 2 || got[0] != "GIVEN=1" || !strings.HasPrefix(got[1], proc.MarkerVariable) {
		t.Errorf("environment = %q", got)
	}
	if r := p.Run(t.Context(), prepared(t, p, "echo", " $HOME", "*", ";"), nil); r.Stdout != " $HOME * ;\n" {
		t.Errorf("want the arguments as they are, leading space and all: %q", r.Stdout)
	}
	if r := p.Run(t.Context(), prepared(t, p, "sh", "-c", "cat; pwd; echo e >&2; exit 3"), nil); r.Stdout != p.Root+"\n" || r.Stderr != "e\n" || r.ExitCode != 3 {
		t.Errorf("got %+v", r)
	}
}

func TestTheProjectsToolsComeBeforeTheOperators(t *testing.T) {
	says := func(text string) string { return "#!/bin/sh\necho " + text }
	operator := project(t, files{"pytest": says("operator"), "own-tool": says("operator")})
	p := project(t, files{
		".venv/bin/python": says(""), ".venv/bin/pytest": says("project"),
		"node_modules/.bin/lint": says("root"), "web/node_modules/.bin/lint": says("web"),
	}, "PATH="+operator.Root+":/usr/bin:/bin")
	if got := output(t, p, "pytest; own-tool; lint"); got != "project\noperator\nroot\n" {
		t.Errorf("got %q", got)
	}
	if c, err := p.Prepare(Command{Argv: []string{"lint"}, Cwd: "web"}); err != nil || c.Argv[0] != p.Root+"/web/node_modules/.bin/lint" || c.String() != "lint" {
		t.Errorf("in web: %q, %v", c.Argv, err)
	}
}

func TestGitCommitsAsTheOperatorAndWaitsForNoEditor(t *testing.T) {
	home := project(t, files{".gitconfig": "[user]\nname = Ada\nemail = ada@example.com\n[core]\neditor = sleep 600; :\npager = sleep 600\n"})
	p := project(t, files{"a": ""})
	p.Environ = []string{"HOME=" + home.Root, "PATH=" + os.Getenv("PATH"), "GIT_EDITOR=sleep 600; :"}
	if got := output(t, p, "git init -q && git add a && git commit -qm first && git commit -q --amend && git -p log --format='%an %s'"); got != "Ada first\n" {
		t.Errorf("got %q", got)
	}
}

func TestCredentialsReachOnlyTheCommandsThatWereGivenThem(t *testing.T) {
	p := project(t, files{"leak": "provider-key\n"})
	p.Environ = []string{
		"OPENAI_API_KEY=provider-key", "GITHUB_TOKEN=unnamed-token", "FREE4CHAT_AGENT_BIN=/x", "PROTOAGENT_MODEL=m",
		env.SecretList + "=DB_PASSWORD,PIN,OPENAI_API_KEY", "DB_PASSWORD=named-password", "PIN=1234",
		env.PlainList + "=APP_ENV", "APP_ENV=development", "MYSQL_PWD=who-knows", "GOPROXY=https://me:proxy-password@proxy.invalid,direct",
	}
	line := `echo "$OPENAI_API_KEY$GITHUB_TOKEN$FREE4CHAT_AGENT_BIN$PROTOAGENT_MODEL|${#DB_PASSWORD} $DB_PASSWORD $APP_ENV $MYSQL_PWD"; cat leak`
	if got := output(t, p, line); got != "|14 [REDACTED] development who-knows\n[REDACTED]\n" {
		t.Errorf("got %q", got)
	}
	c, _ := p.Prepare(Command{Argv: []string{"true"}, Env: map[string]string{"TEST_TOKEN": "typed by the model"}})
	shown := p.Shown(c)
	const hidden = "(the operator's value)"
	for name, want := range map[string]string{
		"DB_PASSWORD": hidden, "PIN": hidden, "MYSQL_PWD": hidden, "OPENAI_API_KEY": "", "APP_ENV": "development",
		"GOPROXY": "https://[REDACTED]@proxy.invalid,direct", "TEST_TOKEN": "typed by the model", "PATH": c.Env["PATH"],
	} {
		if shown[name] != want {
			t.Errorf("the card shows %s=%s, want %s", name, shown[name], want)
		}
	}
}

func TestPrepareRejectsWhatCannotBeRun(t *testing.T) {
	p, sh := project(t, files{"file": ""}), []string{"sh"}
	if err := os.Symlink("/", p.Root+"/link"); err != nil {
		t.Fatal(err)
	}
	for _, tt := range []struct {
		command Command
		want    string
	}{
		{Command{}, "must name a program"},
		{Command{Argv: []string{"sh", "\x00"}}, "no NUL"},
		{Command{Argv: []string{"sh", strings.Repeat("x", 70_000)}}, "at most 65536 bytes"},
		{Command{Argv: sh, TimeoutSeconds: 3601}, "from 1 to 3600"},
		{Command{Argv: sh, MaxOutputBytes: MaxOutputBytes + 1}, "max_output_bytes"},
		{Command{Argv: sh, Env: map[string]string{"A=B": ""}}, "not the name of a variable"},
		{Command{Argv: sh, Cwd: "file"}, "not a directory"},
		{Command{Argv: sh, Cwd: "/"}, "outside the project"},
		{Command{Argv: sh, Cwd: "link"}, "outside the project"},
		{Command{Argv: []string{"ls -l"}}, "give a shell line as command"},
		{Command{Argv: []string{"./file"}}, "not a program"},
	} {
		if _, err := p.Prepare(tt.command); err == nil || !strings.Contains(err.Error(), tt.want) {
			t.Errorf("%.80s: got %v, want %s", tt.command, err, tt.want)
		}
	}
}

func TestOnlyTheVeryCommandRunsACheck(t *testing.T) {
	p := project(t, files{"go.mod": "", "package.json": `{"scripts":{"test":"jest"}}`, "sub/a": "", "node_modules/.bin/npm": "#!"})
	checks := discover(t, p)
	goTest := []string{"go", "test", "./..."}
	for _, tt := range []struct {
		command Command
		want    string
	}{
		{Command{Argv: goTest, TimeoutSeconds: 5}, "go-tests"},
		{checks[0].Command, "go-tests"},
		{Command{Argv: p.Line("go test ./... 2>&1")}, "go-tests"},
		{Command{Argv: p.Line("npm test")}, "npm-test"},
		{Command{Argv: p.Line("go test ./... | tail")}, ""},
		{Command{Argv: p.Line("go test ./... || true")}, ""},
		{Command{Argv: goTest[:2]}, ""},
		{Command{Argv: goTest, Cwd: "sub"}, ""},
		{Command{Argv: goTest, Env: map[string]string{"GOFLAGS": "-run=None"}}, ""},
	} {
		cmd, err := p.Prepare(tt.command)
		for _, c := range checks {
			if err != nil || c.RunBy(cmd) != (c.ID == tt.want) {
				t.Errorf("%s runs %s: %v (%v)", cmd, c.ID, c.RunBy(cmd), err)
			}
		}
	}
}

func TestCommandIsShownAsAShellWouldReadIt(t *testing.T) {
	c := prepared(t, project(t, nil), "printf", "[%s]", "", "a b", "it's", "$x", "*")
	if got := run(t.Context(), script(t, c.String()), nil).Stdout; got != "[][a b][it's][$x][*]" {
		t.Errorf("%s prints %s", c, got)
	}
}

func TestCommandNamesTheFilesInItsWords(t *testing.T) {
	p := project(t, files{".env": "", "tls/a.pem": "", "a.txt": "", "home/.ssh/id_rsa": ""})
	p.Environ = []string{"HOME=" + p.Root + "/home", "SSL_CERT_FILE=" + p.Root + "/tls/a.pem"}
	for line, want := range map[string]string{
		"cat absent.pem *":           "a.txt",
		"cat tls/../.env":            ".env",
		"run --env-file=.env":        ".env",
		`cat <.e*|head "tls/a.pem"`:  ".env tls/a.pem",
		"cat ~/.ssh/*":               "home/.ssh/id_rsa",
		"cat ${HOME}/.s*/id_???":     "home/.ssh/id_rsa",
		"cat */*.pem":                "tls/a.pem",
		"cd tls && cat a.pem":        "tls/a.pem",
		"cat $SSL_CERT_FILE {.env,}": ".env tls/a.pem",
	} {
		if got := strings.ReplaceAll(strings.Join(prepared(t, p, p.Line(line)...).Names(), " "), p.Root+"/", ""); got != want {
			t.Errorf("%s names %q, want %q", line, got, want)
		}
	}
}

func TestNothingOutlivesACommand(t *testing.T) {
	for name, tt := range map[string]struct {
		then    string
		timeout int
		cancel  bool
	}{"exit": {"exit 0", 600, false}, "timeout": {"wait", 3, false}, "cancel": {"wait", 600, true}} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			ctx, cancel := context.WithCancel(t.Context())
			defer cancel()
			c := script(t, "sleep 600 & echo $!; "+tt.then)
			c.TimeoutSeconds = tt.timeout
			r := run(ctx, c, func(string, string) {
				if tt.cancel {
					cancel()
				}
			})
			if pid, err := strconv.Atoi(strings.TrimSpace(r.Stdout)); err != nil || proc.Alive(pid) {
				t.Errorf("child %q survives", r.Stdout)
			}
			if r.TimedOut != (name == "timeout") || r.Canceled != tt.cancel || r.BudgetExceeded || name == "exit" && r.ExitCode != 0 {
				t.Errorf("got %+v", r)
			}
		})
	}
}

func TestSpentBudgetStartsNothing(t *testing.T) {
	ctx, cancel := context.WithDeadline(t.Context(), time.Time{})
	defer cancel()
	if r := run(ctx, script(t, "echo ran"), nil); !r.BudgetExceeded || r.Canceled || r.TimedOut || r.Stdout != "" || r.ExitCode == 0 {
		t.Errorf("got %+v", r)
	}
}

func TestLongOutputKeepsItsStartItsEndAndItsClues(t *testing.T) {
	r := run(t.Context(), script(t, "seq 20000; echo 'Ran 0 tests'; echo OK; seq 20001 40000; echo oops >&2"), nil)
	if !r.Truncated || len(r.Stdout)+len(r.Stderr) > DefaultOutputBytes || len(r.Stdout) < DefaultOutputBytes-200 || r.Stderr != "oops\n" ||
		!strings.HasPrefix(r.Stdout, "1\n2\n") || !strings.HasSuffix(r.Stdout, "\n40000\n") || !strings.Contains(r.Stdout, "bytes left out") {
		t.Errorf("got %+v", r)
	}
	if !r.clues.testedNothing() {
		t.Error("the part left out was not read")
	}
}

func TestOutputStreamsInWholeCharacters(t *testing.T) {
	var chunks []string
	c := newStream(100, nil, func(text string, _ []string) { chunks = append(chunks, text) })
	for _, b := range []byte("é😀\xff日") {
		if _, err := c.Write([]byte{b}); err != nil {
			t.Fatal(err)
		}
	}
	if chunks = slices.DeleteFunc(chunks, func(s string) bool { return s == "" }); !slices.Equal(chunks, []string{"é", "😀", "?", "日"}) || !utf8.ValidString(c.text(1)) {
		t.Errorf("chunks = %q", chunks)
	}
}

func BenchmarkRunWithMuchOutput(b *testing.B) {
	const line, size = "    parser_test.go:41: case 1234 gave the expected tokens", 16 << 20
	p := project(b, nil, "OPENAI_API_KEY=sk-provider-key")
	c, err := p.Prepare(Command{Argv: p.Line(fmt.Sprintf("yes '%s' | head -c %d", line, size))})
	if err != nil {
		b.Fatal(err)
	}
	b.SetBytes(size)
	for b.Loop() {
		if r := p.Run(b.Context(), c, nil); !r.Truncated {
			b.Fatalf("%+v", r)
		}
	}
}
