package verify

import (
	"context"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"
	"unicode/utf8"

	"free4chat-agent/harness/workspace"
	"free4chat-agent/harness/workspace/workspacetest"
	"free4chat-agent/internal/proc"
)

func prepared(t *testing.T, p *workspace.Project, argv ...string) Command {
	t.Helper()
	c, err := Prepare(p, Command{Argv: argv})
	if err != nil {
		t.Fatal(err)
	}
	return c
}

func script(t *testing.T, text string) Command {
	t.Helper()
	return prepared(t, workspacetest.New(t, nil), "sh", "-c", text)
}

func TestCommandGetsOnlyWhatWasShown(t *testing.T) {
	t.Setenv("CANARY", "1")
	p := workspacetest.New(t, nil)
	env := prepared(t, p, "env")
	env.Env["GIVEN"] = "1"
	if got := strings.Fields(Run(t.Context(), env, nil).Stdout); len(got) != 2 || got[0] != "GIVEN=1" || !strings.HasPrefix(got[1], proc.MarkerVariable) {
		t.Errorf("environment = %q", got)
	}
	if r := Run(t.Context(), prepared(t, p, "echo", "$HOME", "*", ";"), nil); r.Stdout != "$HOME * ;\n" {
		t.Errorf("a shell saw the arguments: %q", r.Stdout)
	}
	if r := Run(t.Context(), prepared(t, p, "sh", "-c", "cat; pwd; echo e >&2; exit 3"), nil); r.Stdout != p.Root()+"\n" || r.Stderr != "e\n" || r.ExitCode != 3 {
		t.Errorf("got %+v", r)
	}
}

func TestPrepareRejectsWhatCannotBeRun(t *testing.T) {
	p, sh := workspacetest.New(t, files{"file": ""}), []string{"sh"}
	for _, tt := range []struct {
		command Command
		code    workspace.Code
	}{
		{Command{}, InvalidCommand},
		{Command{Argv: []string{"sh", "\x00"}}, InvalidCommand},
		{Command{Argv: []string{"sh", strings.Repeat("x", 70_000)}}, InvalidCommand},
		{Command{Argv: sh, TimeoutSeconds: 601}, InvalidCommand},
		{Command{Argv: sh, MaxOutputBytes: 32_769}, InvalidCommand},
		{Command{Argv: sh, Env: map[string]string{"A=B": ""}}, InvalidCommand},
		{Command{Argv: sh, Cwd: "file"}, InvalidCommand},
		{Command{Argv: sh, Cwd: "/"}, workspace.Outside},
		{Command{Argv: []string{"ls -l"}}, ProgramNotFound},
		{Command{Argv: []string{"./file"}}, ProgramNotFound},
	} {
		if _, err := Prepare(p, tt.command); !workspace.Rejected(err, tt.code) {
			t.Errorf("%.80s: got %v, want %s", tt.command, err, tt.code)
		}
	}
}

func TestRetypedCheckIsTheSameCommand(t *testing.T) {
	p := workspacetest.New(t, files{"go.mod": ""})
	check := discover(t, p)[0]
	again, err := Prepare(p, check.Command)
	if err != nil || !again.Same(check.Command) || !prepared(t, p, "go", "test", "./...").Same(check.Command) || prepared(t, p, "go", "test").Same(check.Command) {
		t.Errorf("check = %+v, %v", check, err)
	}
}

func TestCommandIsShownAsAShellWouldReadIt(t *testing.T) {
	c := prepared(t, workspacetest.New(t, nil), "printf", "[%s]", "", "a b", "it's", "$x", "*")
	if got := Run(t.Context(), script(t, c.String()), nil).Stdout; got != "[][a b][it's][$x][*]" {
		t.Errorf("%s prints %s", c, got)
	}
}

func TestCommandThatNamesASecretFileIsFlagged(t *testing.T) {
	home := workspacetest.New(t, files{".ssh/id_rsa": ""})
	t.Setenv("HOME", home.Root())
	p := workspacetest.New(t, files{".env": "", "tls/a.pem": "", "a.txt": ""})
	for _, tt := range []struct{ argv, want []string }{
		{[]string{"cat", "a.txt", "absent.pem", "*"}, nil},
		{[]string{"cat", "tls/../.env"}, []string{".env"}},
		{[]string{"cat", "--env-file=.env"}, []string{".env"}},
		{[]string{"sh", "-c", `cat <.e*|head "tls/a.pem"`}, []string{".env", "tls/a.pem"}},
		{[]string{"sh", "-c", "cat ~/.ssh/*"}, []string{home.Root() + "/.ssh/id_rsa"}},
	} {
		if got := prepared(t, p, tt.argv...).SecretFiles(p); !slices.Equal(got, tt.want) {
			t.Errorf("%q names %q, want %q", tt.argv, got, tt.want)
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
			r := Run(ctx, c, func(string, string) {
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
	if r := Run(ctx, script(t, "echo ran"), nil); !r.BudgetExceeded || r.Canceled || r.TimedOut || r.Stdout != "" || r.ExitCode == 0 {
		t.Errorf("got %+v", r)
	}
}

func TestLongOutputKeepsItsStartItsEndAndItsClues(t *testing.T) {
	r := Run(t.Context(), script(t, "seq 20000; echo 'Ran 0 tests'; echo OK; seq 20001 40000; echo oops >&2"), nil)
	if !r.Truncated || len(r.Stdout)+len(r.Stderr) > 8192 || len(r.Stdout) < 8000 || r.Stderr != "oops\n" ||
		!strings.HasPrefix(r.Stdout, "1\n2\n") || !strings.HasSuffix(r.Stdout, "\n40000\n") || !strings.Contains(r.Stdout, "bytes left out") {
		t.Errorf("got %+v", r)
	}
	if !r.clues.testedNothing() {
		t.Error("the part left out was not read")
	}
}

func TestOutputStreamsInWholeCharacters(t *testing.T) {
	var chunks []string
	c := &capture{limit: 100, onLine: func(string) {}, onText: func(text string) { chunks = append(chunks, text) }}
	for _, b := range []byte("é😀\xff日") {
		if _, err := c.Write([]byte{b}); err != nil {
			t.Fatal(err)
		}
	}
	if !slices.Equal(chunks, []string{"é", "😀", "?", "日"}) || !utf8.ValidString(c.text(1)) {
		t.Errorf("chunks = %q", chunks)
	}
}
