package sandbox_test

import (
	"bufio"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"free4chat-agent/internal/proc"
	"free4chat-agent/internal/sandbox"
	"free4chat-agent/internal/testenv"
)

func TestInsideAProgramEndsAsItWouldOutside(t *testing.T) {
	t.Parallel()
	k := newMachine(t).task("a")
	for script, want := range map[string]int{"true": 0, "exit 7": 7, "exit 137": 137, "kill -KILL $$": -9, "kill -TERM $$": -15} {
		tree, err := proc.Start(k.spec(script))
		k.must(err)
		if got := tree.ExitCode(); got != want {
			t.Errorf("%s gave %d, want %d", script, got, want)
		}
		tree.End()
	}
	spec := k.spec("")
	spec.Argv = []string{"no-such-program"}
	if _, err := proc.Start(spec); !errors.Is(err, fs.ErrNotExist) || !strings.Contains(err.Error(), "no-such-program") {
		t.Errorf("a missing program gave %v", err)
	}
}

func TestInsideEachProcessHasItsGrace(t *testing.T) {
	t.Parallel()
	k := newMachine(t).task("a")
	spec := k.spec(`sh -c 'trap "while kill -0 $PPID; do :; done; echo tidied >left; exit" TERM; echo ready; while :; do sleep 1 & wait; done' & wait`)
	spec.Grace = testenv.Patience
	k.start(spec).End()
	if got := read(k.copy + "/left"); got != "tidied\n" {
		t.Errorf("a child that outlived the program wrote %q", got)
	}
}

const stubborn = `setsid env -i sh -c 'trap "" TERM; echo ready; exec sleep 600' & read _`

func waitGone(t *testing.T, pids []int) {
	t.Helper()
	if len(pids) < 3 {
		t.Fatalf("the tree had only %v", pids)
	}
	testenv.Eventually(t, "every process to end", func() bool { return !slices.ContainsFunc(pids, proc.Alive) })
}

func TestInsideNoProcessIsLeftBehind(t *testing.T) {
	t.Parallel()
	k := newMachine(t).task("a")
	peer := k.start(k.spec(stubborn))
	pids := peer.Pids()
	peer.Stdin.Close() // it exits, and nobody ends the tree
	waitGone(t, pids)
}

func TestInsideAllEndsWithAKilledOwner(t *testing.T) {
	if root := os.Getenv("OWNER_IN"); root != "" {
		t.Setenv("TMPDIR", root)
		k := newMachine(t).task("a")
		fmt.Println(strings.Trim(fmt.Sprint(k.start(k.spec(strings.Replace(stubborn, "read _", "wait", 1))).Pids()), "[]"))
		_, _ = io.ReadAll(os.Stdin)
		return
	}
	t.Parallel()
	m := newMachine(t)
	owner := exec.Command("/proc/self/exe", "-test.run", t.Name())
	owner.Env = append(os.Environ(), "OWNER_IN="+m.root)
	_, _ = owner.StdinPipe()
	out, _ := owner.StdoutPipe()
	m.must(owner.Start())
	line, _ := bufio.NewReader(out).ReadString('\n')
	m.must(owner.Process.Signal(syscall.SIGKILL))
	_ = owner.Wait()
	var pids []int
	for field := range strings.FieldsSeq(line) {
		pids = append(pids, 0)
		_, err := fmt.Sscan(field, &pids[len(pids)-1])
		m.must(err)
	}
	waitGone(t, pids)
}

func TestInsideOnlyAForwardedPortLeadsOut(t *testing.T) {
	t.Parallel()
	m := newMachine(t)
	serve := func() (port int) {
		server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, "outside") }))
		t.Cleanup(server.Close)
		return server.Listener.Addr().(*net.TCPAddr).Port
	}
	model, room := serve(), serve()
	m.Hosts = []string{fmt.Sprint("localhost:", model)}
	k := m.task("a")
	curl := testenv.Program(t, "/usr/bin/curl", "apt-get install curl") + " -fsS "
	ways := func(port int) []string {
		url := fmt.Sprint(" http://127.0.0.1:", port)
		return []string{curl + url, curl + "--noproxy ''" + url, curl + "--noproxy '' --proxytunnel" + url}
	}
	k.want(strings.Join(ways(model), ";"), "outsideoutsideoutside")
	k.refuses(ways(room)...)

	// Two Tasks, and the machine, each have a server of their own on one port.
	own := python(t, fmt.Sprintf(`
import http.server as h, subprocess, sys, threading
threading.Thread(target=h.HTTPServer(("127.0.0.1", %d), h.SimpleHTTPRequestHandler).serve_forever, daemon=True).start()
print(flush=True); sys.exit(subprocess.call(input(), shell=True))`, room))
	b := m.task("b")
	for _, peer := range []proc.Peer{k.start(k.spec(own)), b.start(b.spec(own))} {
		fmt.Fprintln(peer.Stdin, "("+strings.Join(ways(room), "/README;")+"/README) >got")
		m.must(peer.Wait())
	}
	if got := read(k.copy+"/got") + read(b.copy+"/got"); got != strings.Repeat("copied for a", 3)+strings.Repeat("copied for b", 3) {
		t.Errorf("their own servers gave %q", got)
	}

	out, _ := k.try(python(t, `import urllib.request as u; u.urlopen("https://packages.test/")`))
	if want := "The sandbox refused packages.test. The operator can allow it with --allow-host packages.test."; k.policy.Explain(out) != want {
		t.Errorf("a refused host gave:\n%s", out)
	}
}

func TestTheProbeSeesThatNamespacesAreForbidden(t *testing.T) {
	if os.Getenv("FORBIDDEN") != "" {
		why, ok := errors.AsType[*sandbox.Unavailable](sandbox.Probe(t.Context(), t.TempDir()))
		if !ok || why.Reason != "this system forbids user namespaces" || !strings.Contains(why.Cure, "max_user_namespaces") {
			t.Fatalf("the probe gave %#v", why)
		}
		return
	}
	newMachine(t)
	self, _ := os.Executable()
	cmd := exec.Command(self, "-test.run", t.Name(), "-test.timeout", time.Minute.String())
	cmd.Env = append(os.Environ(), "FORBIDDEN=1")
	testenv.ForbidNamespaces(cmd)
	if out, err := cmd.CombinedOutput(); err != nil {
		t.Fatalf("%v\n%s", err, out)
	}
}
