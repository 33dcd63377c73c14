package adapter

import (
	"context"
	"encoding/json"
	"errors"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"free4chat-agent/internal/proc"
	"free4chat-agent/internal/testenv"
	"free4chat-agent/room"
)

func TestABrokenAdapterGetsAClearErrorAndANewProcess(t *testing.T) {
	for what, want := range map[string]string{
		"hang":    "timed out: no response within 2s",
		"flood":   "malformed: a line may have 65536 bytes",
		"crash":   "unavailable: the Adapter ended (exit status 1)",
		"rubbish": "print `Connecting to the device...` to stderr",
	} {
		t.Run(what, func(t *testing.T) {
			g := newRig(t)
			r := g.fickle("a")
			if what == "hang" {
				r.Timeout = 2 * time.Second
			}
			first := g.add(r)
			_, err := g.do(what)
			wantText(t, err, want)
			st := g.await(Running, 1)
			if wantText(t, st.LastError, want); proc.Alive(first.Pid) || g.observe("a") != "0" {
				t.Errorf("process %d was not replaced, or the call was made again", first.Pid)
			}
		})
	}
}

func TestASecondAnswerIsNeverTakenForTheNextOne(t *testing.T) {
	g := newRig(t)
	g.add(g.fickle("a"))
	if result, err := g.do("twice"); result != "1" {
		t.Fatalf("got %q, %v", result, err)
	}
	wantText(t, g.await(Running, 1).LastError, "each request gets one response")
	if result, err := g.do("next"); result != `"next"` {
		t.Errorf("got %q, %v", result, err)
	}
}

func TestARefusedResultLeavesTheProcessRunning(t *testing.T) {
	g := newRig(t)
	first := g.add(g.fickle("a"))
	for what, want := range map[string]error{"leak": ErrResultWithheld, "large": room.ErrPayloadTooLarge, "refuse": room.ErrInvalidArguments} {
		if result, err := g.do(what); !errors.Is(err, want) || result != "" || strings.Contains(err.Error(), "hunter2") {
			t.Errorf("%s: got %q, %v", what, result, err)
		}
	}
	_, err := g.do("chatter")
	g.must(err)
	testenv.Eventually(t, "the end of stderr", func() bool { return strings.HasSuffix(g.Statuses()[0].Stderr, "last words\n") })
	if st := g.Statuses()[0]; st.Pid != first.Pid || len(st.Stderr) > stderrTailBytes {
		t.Errorf("pid %d, was %d; %d bytes of stderr", st.Pid, first.Pid, len(st.Stderr))
	}
}

func TestOnlyACheckedAndRecordedCallReachesTheAdapter(t *testing.T) {
	g := newRig(t)
	_, err := g.do("x")
	wantText(t, err, "local capability unavailable")
	g.add(g.fickle("a"))
	for _, c := range [][4]string{
		{"b", "do", `{}`, "unknown capability"},
		{"a", "undo", `{}`, "unsupported action"},
		{"a", "do", `{"what":"` + strings.Repeat("x", 1024) + `"}`, "exceeds limit"},
		{"a", "do", `[]`, "invalid capability arguments"},
		{"a", "do", `{"what":null}`, `"what" must be a string`},
		{"a", "do", `{"how":"x"}`, `takes no "how"`},
		{"a", "do", `{"what":1,"what":"x"}`, "a key is repeated"},
	} {
		_, err := g.invoke(t.Context(), c[0], c[1], c[2])
		wantText(t, err, c[3])
	}
	_, err = g.Invoke(t.Context(), "a", "do", json.RawMessage(`{"what":"x"}`), func() error { return syscall.ENOSPC })
	if wantText(t, err, "audit record"); g.observe("a") != "0" {
		t.Error("the Adapter heard of a call")
	}
	if result, err := g.invoke(t.Context(), "a", "do", "{\n\"what\": \"x\"\n}"); result != `"x"` {
		t.Errorf("arguments on several lines gave %q, %v", result, err)
	}
}

func TestWaitingInLineUsesNoneOfACallsTime(t *testing.T) {
	g := newRig(t)
	r := g.fickle("a")
	r.Timeout = 3 * time.Second // eight naps take four
	g.add(r)
	var calls sync.WaitGroup
	for range maxWaitingCalls {
		calls.Go(func() {
			if _, err := g.do("nap"); err != nil {
				t.Error(err)
			}
		})
	}
	calls.Wait()
}

func TestAFullQueueIsBusyAndAbandonedCallsAreNotMade(t *testing.T) {
	g := newRig(t)
	g.add(g.fickle("a"))
	var first sync.WaitGroup
	first.Go(func() { _, _ = g.invoke(t.Context(), "a", "do", `{"what":"await","file":"go"}`) })
	testenv.Eventually(t, "the call to begin", func() bool {
		_, err := os.Stat(filepath.Join(g.dir, "go.begun"))
		return err == nil
	})
	abandoned, cancel := context.WithCancel(t.Context())
	cancel()
	for range maxWaitingCalls {
		_, err := g.invoke(abandoned, "a", "do", `{"what":"crash"}`)
		wantText(t, err, "canceled")
	}
	if _, err := g.do("x"); !errors.Is(err, ErrBusy) {
		t.Errorf("got %v", err)
	}
	g.write("go", "")
	first.Wait()
	testenv.Eventually(t, "the queue to drain", func() bool {
		state, _ := g.Observe(t.Context(), "a")
		return string(state) == "1"
	})
}

func TestAChangedScriptStartsAgainOnlyOnReload(t *testing.T) {
	g := newRig(t)
	g.write("state.json", "{}")
	r := g.fickle("a")
	r.Args = append(r.Args, "state.json")
	g.add(r)
	g.write("state.json", `{"free":"to change"}`)
	_, _ = g.do("crash")
	wantText(t, g.await(Running, 1).Stderr, "on fire")

	g.write("fickle.py", "open('ran', 'w')\n"+g.read("testdata/fickle.py"))
	wantText(t, g.Statuses()[0].ChangedFile, "fickle.py")
	_, _ = g.do("crash")
	g.await(Changed, 2)
	g.Close()
	g.open()
	_, err := g.do("x")
	wantText(t, err, "fickle.py has changed", "adapter reload --name a")
	if _, err := os.Stat(filepath.Join(g.dir, "ran")); err == nil || len(g.Running()) > 0 {
		t.Fatal("the changed script ran")
	}
	_, err = g.Reload("a")
	g.must(err)
	g.observe("a")
}

func TestAFailedRegistrationLeavesTheOldOne(t *testing.T) {
	g := newRig(t)
	first := g.add(g.fickle("a"))
	for want, words := range map[string][]string{
		"is not an executable file":     {"./fickle.py"},
		"name the program":              {" "},
		"at most 16 arguments":          strings.Fields(strings.Repeat("true ", 18)),
		"no NUL":                        {"true", "\x00"},
		"it last printed: no such port": {"sh", "-c", "echo no such port >&2; exit 3"},
		"exactly one capability":        {"sh", "-c", `read x; echo '{"protocolVersion":1,"id":"1","result":[]}'`},
	} {
		r := g.command(words...)
		r.Name = "a"
		_, err := g.Register(r)
		wantText(t, err, want)
	}
	_, err := g.Register(g.command("python3", "fickle.py", "a"))
	wantText(t, err, "Adapter a already offers a")
	g.saveErr = syscall.ENOSPC
	_, err = g.Register(g.fickle("a"))
	if wantText(t, err, "no space"); len(g.Statuses()) != 1 || g.Statuses()[0].Pid != first.Pid {
		t.Fatalf("now %+v", g.Statuses())
	}
	g.saveErr = nil
	if g.add(g.fickle("a")); proc.Alive(first.Pid) {
		t.Error("the replaced Adapter still runs")
	}
}

func TestAnAdapterSeesNoKeysAndLeavesNoProcess(t *testing.T) {
	g := newRig(t)
	g.add(g.fickle("a"))
	env, _ := g.do("env")
	if saved, _ := json.Marshal(g.saved); !strings.Contains(env, `"PATH"`) || strings.Contains(env+string(saved), "API_KEY") {
		t.Errorf("its variables are %s, and the record is %s", env, saved)
	}
	result, _ := g.do("spawn")
	child, err := strconv.Atoi(result)
	g.must(err)
	if found, err := g.Remove("a"); !found || err != nil || proc.Alive(child) || len(g.saved) > 0 {
		t.Errorf("found %t, %v; child alive: %t", found, err, proc.Alive(child))
	}
}

func TestWhichResidentExposesWhat(t *testing.T) {
	g := newRig(t)
	want := func(resident string, single bool, want string) {
		t.Helper()
		var got []string
		for _, d := range g.Exposed(resident, "id-of-"+resident, single) {
			got = append(got, d.CapabilityID)
		}
		if strings.Join(got, " ") != want {
			t.Errorf("%s (single: %t) exposes %q, want %q", resident, single, got, want)
		}
	}
	g.add(g.fickle("b"))
	g.add(g.fickle(DefaultName))
	want("Wren", true, "default")
	chosen := g.fickle("a")
	chosen.ChosenAt, chosen.Residents = time.Now(), []string{"wren", "id-of-Kit"}
	g.add(chosen)
	want("Wren", false, "a default b")
	want("Kit", true, "a")
	want("Lark", false, "default b")

	g.write("fickle.py", "")
	_, _ = g.do("crash")
	g.await(Changed, 1)
	want("Wren", true, "")
	want("Wren", false, "default b")
}

func TestClosingDoesNotWaitForAnAdapterThatNeverStarts(t *testing.T) {
	r, err := Registration{Command: "sleep", Args: []string{"3600"}, Env: os.Environ(), Timeout: maxTimeout}.pinned()
	if err != nil {
		t.Fatal(err)
	}
	set := Open([]Registration{r}, Options{OnChange: func() {}})
	s := (*set.members.Load())[0]
	if set.Close(); strings.Contains(s.status().LastError, "timed out") {
		t.Error("Close sat out the start")
	}
}

func TestImportReadsTheFileAsPeopleSaveIt(t *testing.T) {
	r, err := Import([]byte("{\r\n \"command\": \"sh\",\r\n \"args\": [\"--x\"]\r\n}\r\n"), "/", os.Environ())
	if err != nil || r.Name != DefaultName || r.Timeout != DefaultTimeout || len(r.Pins) != 1 || r.Args[0] != "--x" {
		t.Errorf("got %+v, %v", r, err)
	}
	for _, bad := range []string{"", "[]", "{}", `{"command":"sh","args":"x"}`} {
		if _, err := Import([]byte(bad), "/", os.Environ()); !errors.Is(err, errInvalid) {
			t.Errorf("%q gave %v", bad, err)
		}
	}
}
