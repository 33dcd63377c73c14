package proc

import (
	"bufio"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"go.uber.org/goleak"

	"free4chat-agent/internal/testenv"
)

// TestMain lets the test binary stand in for setsid(1), which macOS lacks, and
// for a program that starts a tree of its own.
func TestMain(m *testing.M) {
	if len(os.Args) < 3 || os.Args[1] != "detach" && os.Args[1] != "own" {
		goleak.VerifyTestMain(m) // exits
	}
	if os.Args[1] == "own" {
		spec := Spec{Argv: []string{"/bin/sleep", "600"}, Ledger: Ledger(os.Args[2])}
		if len(os.Args) > 3 {
			spec.Sandbox = fatal{}
		}
		tree, err := Start(spec)
		if err != nil {
			panic(err)
		}
		fmt.Println(tree.Pid())
		return
	}
	cmd := exec.Command("/bin/sleep", "600")
	cmd.SysProcAttr = &syscall.SysProcAttr{Setsid: true}
	if err := cmd.Start(); err != nil {
		panic(err)
	}
	fmt.Println(cmd.Process.Pid)
	if os.Args[2] == "stay" {
		_ = cmd.Wait()
	}
}

// fatal ends this process as soon as it has started a child.
type fatal struct{}

func (fatal) Start(cmd *exec.Cmd, _ time.Duration) (func() error, error) {
	if err := cmd.Start(); err != nil {
		return nil, err
	}
	fmt.Println(cmd.Process.Pid)
	return cmd.Wait, syscall.Kill(os.Getpid(), syscall.SIGKILL)
}

func shell(script string) Spec {
	return Spec{Argv: []string{"sh", "-c", script, os.Args[0]}, Env: os.Environ(), Grace: 50 * time.Millisecond}
}

// startScript runs a shell script, in which $0 is the test binary, and returns
// its tree and the pid that it prints.
func startScript(t *testing.T, script string, change ...func(*Spec)) (*Tree, int) {
	t.Helper()
	spec := shell(script)
	for _, apply := range change {
		apply(&spec)
	}
	peer, err := StartPeer(spec)
	if err != nil {
		t.Fatal(err)
	}
	defer peer.Stdin.Close()
	defer peer.Stdout.Close()
	t.Cleanup(peer.End)
	line, _ := bufio.NewReader(peer.Stdout).ReadString('\n')
	pid, err := strconv.Atoi(strings.TrimSpace(line))
	if err != nil || !Alive(pid) {
		t.Fatalf("the script printed %q, want a running pid", line)
	}
	return peer.Tree, pid
}

func TestEndLeavesNoSurvivor(t *testing.T) {
	for name, c := range map[string]struct {
		script    string
		rootExits bool
	}{
		"a child":                              {`sleep 600 & echo $!; wait`, false},
		"a child that ignores SIGTERM":         {`trap "" TERM; sleep 600 & echo $!; wait`, false},
		"an orphan in a new session":           {`"$0" detach exit`, true},
		"an orphan with no environment":        {`env -i /bin/sleep 600 & echo $!`, true},
		"a new session with no environment":    {`env -i "$0" detach stay`, false},
		"an inner tree with its own variables": {`"$0" own ""`, true},
	} {
		t.Run(name, func(t *testing.T) {
			tree, pid := startScript(t, c.script)
			if c.rootExits {
				<-tree.Done()
			}
			tree.End()
			if Alive(pid) || Alive(tree.Pid()) {
				t.Errorf("after End, descendant alive = %v, root alive = %v", Alive(pid), Alive(tree.Pid()))
			}
		})
	}
}

func TestEndSparesOtherTreesAndAllowsACleanExit(t *testing.T) {
	tree, _ := startScript(t, `trap "exit 7" TERM; echo $$; while :; do sleep 0.05; done`, func(s *Spec) { s.Grace = testenv.Patience })
	_, bystander := startScript(t, `sleep 600 & echo $!; wait`)
	tree.End()
	if exit, ok := errors.AsType[*exec.ExitError](tree.Wait()); !ok || exit.ExitCode() != 7 {
		t.Errorf("exit = %v, want status 7 from the trap", tree.Wait())
	}
	if !Alive(bystander) {
		t.Error("a process of another tree was ended")
	}
}

func TestAReusedPidIsNotSignalled(t *testing.T) {
	tree, pid := startScript(t, `sleep 600 & echo $!; wait`)
	earlier := family{Root: tree.family.Root, Marker: "ANOTHER", ours: true}
	earlier.Root.Start--
	if n := earlier.end(0); n != 0 || !Alive(pid) {
		t.Errorf("signalled %d processes of the pid's later owner", n)
	}
}

func TestUsageCountsTheTree(t *testing.T) {
	tree, _ := startScript(t, `sleep 600 & sleep 600 & echo $!; wait`)
	if u := tree.Usage(); u.Descendants != 2 || u.RSS == 0 {
		t.Errorf("usage = %+v, want 2 descendants and some memory", u)
	}
}

func TestFinishEndsEvenATidyTreeWithItsContext(t *testing.T) {
	tree, pid := startScript(t, `sleep 600 & echo $!; wait`, func(s *Spec) { s.Tidy = true })
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	if err := tree.Finish(ctx); !errors.Is(err, context.Canceled) || Alive(pid) || tree.ExitCode() >= 0 {
		t.Errorf("Finish = %v, alive = %v, exit code %d", err, Alive(pid), tree.ExitCode())
	}
}

func TestAProgramGetsOnlyTheEnvironmentOfItsSpec(t *testing.T) {
	var out strings.Builder
	if err := Run(t.Context(), Spec{Argv: []string{"/usr/bin/env"}, Stdout: &out}); err != nil || strings.Count(out.String(), "=") != 1 {
		t.Errorf("Run = %v; want only the marker in %q", err, &out)
	}
	if err := Run(t.Context(), Spec{Argv: []string{"env"}}); !errors.Is(err, exec.ErrNotFound) {
		t.Errorf("with no PATH in the Spec, Run = %v", err)
	}
}

func TestOutputKeepsBothEndsHoweverItIsWritten(t *testing.T) {
	var text string
	for i := range 100 {
		text += fmt.Sprintf("line %02d\n", i)
	}
	for _, size := range []int{1, 7, 64, len(text)} {
		out := Output{Head: 40, Tail: 40}
		for chunk := range slices.Chunk([]byte(text), size) {
			_, _ = out.Write(chunk)
		}
		if out.String() != text[:40]+text[760:] || out.Dropped() != 720 || out.LastLine() != "line 99" {
			t.Errorf("in writes of %d: kept %q, dropped %d", size, out.String(), out.Dropped())
		}
		if got, want := out.Ends(70), "line 00\nline 01\n[... 768 bytes left out ...]\nline 98\nline 99\n"; got != want {
			t.Errorf("in writes of %d: Ends = %q", size, got)
		}
	}
}

func BenchmarkRun(b *testing.B) {
	for _, tidy := range []bool{false, true} {
		b.Run(fmt.Sprint("tidy=", tidy), func(b *testing.B) {
			for b.Loop() {
				if err := Run(b.Context(), Spec{Argv: []string{"/usr/bin/true"}, Tidy: tidy}); err != nil {
					b.Fatal(err)
				}
			}
		})
	}
}

func TestSweepEndsOnlyTheTreesOfADeadOwner(t *testing.T) {
	ledger := Ledger(t.TempDir())
	crashed, leftover := startScript(t, `"$0" own '`+string(ledger)+`'`)
	<-crashed.Done()
	live, err := Start(Spec{Argv: []string{"/bin/sleep", "600"}, Ledger: ledger})
	if err != nil {
		t.Fatal(err)
	}
	defer live.End()

	if n, err := ledger.Sweep(0); n != 1 || err != nil || Alive(leftover) || !Alive(live.Pid()) {
		t.Errorf("Sweep = %d, %v; leftover alive = %v, live tree alive = %v", n, err, Alive(leftover), Alive(live.Pid()))
	}
	live.End()
	if files, _ := os.ReadDir(string(ledger)); len(files) != 0 {
		t.Errorf("the ledger still holds %v", files)
	}
}

func TestSweepEndsAChildWhoseOwnerWasKilledAsItStarted(t *testing.T) {
	ledger := Ledger(t.TempDir())
	killed, leftover := startScript(t, `"$0" own '`+string(ledger)+`' fatally`)
	<-killed.Done()
	if n, err := ledger.Sweep(0); n != 1 || err != nil || Alive(leftover) {
		t.Errorf("Sweep = %d, %v; leftover alive = %v", n, err, Alive(leftover))
	}
}

func TestSweepActsOnNoDoubtfulRecord(t *testing.T) {
	tree, pid := startScript(t, `sleep 600 & echo $!; wait`)
	dir := t.TempDir()
	rebooted, _ := json.Marshal(entry{Version: ledgerVersion, Boot: "earlier", family: tree.family})
	newer, _ := json.Marshal(entry{Version: ledgerVersion + 1, Boot: bootID(), family: tree.family})
	for name, data := range map[string][]byte{"rebooted.json": rebooted, "newer.json": newer, "torn.json": rebooted[:9]} {
		if err := os.WriteFile(filepath.Join(dir, name), data, 0o600); err != nil {
			t.Fatal(err)
		}
	}
	_, err := Ledger(dir).Sweep(0)
	if err == nil || !strings.Contains(err.Error(), "newer version") || !Alive(pid) {
		t.Errorf("Sweep error = %v, alive = %v", err, Alive(pid))
	}
	if files, _ := os.ReadDir(dir); len(files) != 1 || files[0].Name() != "newer.json" {
		t.Errorf("the ledger holds %v, want only the newer record", files)
	}
}

func TestLookPathUsesTheGivenPathAndDirectory(t *testing.T) {
	dir := t.TempDir()
	tool := filepath.Join(dir, "tool")
	if err := errors.Join(os.WriteFile(tool, nil, 0o700), os.WriteFile(tool+".txt", nil, 0o600)); err != nil {
		t.Fatal(err)
	}
	env := []string{"PATH=/bin", "PATH=.:" + dir}
	for name, want := range map[string]string{"tool": tool, "./tool": tool, tool: tool, "tool.txt": "", "sh": "", "": ""} {
		if got, found := LookPath(name, dir, env); got != want || found != (want != "") {
			t.Errorf("LookPath(%q) = %q, %v; want %q", name, got, found, want)
		}
	}
}
