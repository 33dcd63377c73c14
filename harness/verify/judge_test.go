package verify

import (
	"fmt"
	"testing"

	"free4chat-agent/harness/workspace"
	"free4chat-agent/harness/workspace/workspacetest"
)

func TestVerdictNeverOverstates(t *testing.T) {
	p := workspacetest.New(t, nil)
	a, b := Check{ID: "a", Command: Command{Argv: []string{"a"}, TimeoutSeconds: 9}}, Check{ID: "b", Command: Command{Argv: []string{"b"}}}
	final := func(c Check, r Result) Receipt { return Receipt{Phase: Final, Command: c.Command, Result: r} }
	passed, failed := Result{}, Result{ExitCode: 1}
	lacking := Result{ExitCode: 1, clues: clues{lacks: []lack{{lackPythonModule, "dep"}}}}

	for _, tt := range []struct {
		receipts   []Receipt
		want       string
		repairable bool
	}{
		{[]Receipt{final(a, passed), final(b, passed)}, "passed (a, b)", false},
		{[]Receipt{final(a, failed), final(b, passed), final(a, passed)}, "passed (a, b)", false},
		{[]Receipt{final(a, passed), final(b, passed), final(a, failed)}, "failed (a exited with 1)", true},
		{[]Receipt{final(a, passed), {Phase: Baseline, Command: b.Command}}, "not run (b)", false},
		{[]Receipt{final(a, Result{Canceled: true}), final(b, passed)}, "not run (a was interrupted)", false},
		{[]Receipt{final(a, failed)}, "failed (a exited with 1)", false},
		{[]Receipt{final(a, Result{TimedOut: true}), final(b, failed)}, "failed (a timed out after 9 s, b exited with 1)", false},
		{[]Receipt{final(a, Result{ExitCode: -9}), final(b, passed)}, "failed (a was ended by signal 9)", true},
		{[]Receipt{final(a, lacking)}, "unavailable (missing dep)", false},
		{[]Receipt{final(a, lacking), final(b, failed)}, "failed (b exited with 1)", false},
		{[]Receipt{final(a, Result{clues: lacking.clues}), final(b, passed)}, "passed (a, b)", false},
		{[]Receipt{{Phase: Final, Command: a.Command, Result: lacking, Revisions: Revisions{"f": "old"}}}, "stale (f changed after a)", false},
	} {
		v := Judge(p, []Check{a, b}, tt.receipts, nil)
		if want := "Verification: " + tt.want + ". Details: /trace."; v.Line() != want || v.Repairable != tt.repairable {
			t.Errorf("got %s (repairable %v), want %s", v.Line(), v.Repairable, want)
		}
	}
	if v := Judge(p, nil, nil, nil); v.Status != NotRun || v.Code != NoChecks {
		t.Errorf("no checks: %+v", v)
	}

	receipt := final(a, lacking)
	receipt.Revisions = Revisions{"dep.py": ""}
	if v := Judge(p, []Check{a}, []Receipt{receipt}, []string{"dep.py"}); !v.Repairable {
		t.Errorf("a module that the run deleted is blamed on the set-up: %+v", v)
	}
}

func TestLaterChangeMakesAPassStale(t *testing.T) {
	for _, tt := range []struct {
		written string
		changed []string
		want    Status
	}{{"unrelated", nil, Passed}, {"read", nil, Stale}, {"dir/own", nil, Stale}, {"absent", nil, Stale}, {"late", []string{"late"}, Stale}} {
		p := workspacetest.New(t, files{"read": "", "dir/own": ""})
		check := Check{ID: "c", Command: prepared(t, p, "true"), Paths: []string{"dir", "absent"}}
		receipt := runFinal(t, p, check, "read")
		workspacetest.Write(t, p, files{tt.written: "new"})
		if v := Judge(p, []Check{check}, []Receipt{receipt}, tt.changed); v.Status != tt.want {
			t.Errorf("after writing %s: %+v", tt.written, v)
		}
	}
}

func TestTooManyFilesToTrackIsAnError(t *testing.T) {
	var touched []string
	for i := range 513 {
		touched = append(touched, fmt.Sprint(i))
	}
	if _, err := Snapshot(workspacetest.New(t, nil), Check{}, touched); !workspace.Rejected(err, workspace.TooLarge) {
		t.Errorf("got %v", err)
	}
}

func TestProgramThatCannotStartIsUnavailable(t *testing.T) {
	p := workspacetest.New(t, nil)
	check := Check{ID: "c", Command: prepared(t, p, "true")}
	check.Argv[0] = p.Root() + "/removed"
	if v := Judge(p, []Check{check}, []Receipt{runFinal(t, p, check)}, nil); v.Status != Unavailable || v.Detail != "missing removed" {
		t.Errorf("got %+v", v)
	}
}

func TestEmptySuiteCountsOnlyWhenNoOtherRan(t *testing.T) {
	for _, tt := range []struct {
		lines []string
		empty bool
	}{
		{[]string{"?   \tm\t[no test files]", "ok  \tm/a\t0.1s [no tests to run]"}, true},
		{[]string{"?   \tm\t[no test files]", "ok  \tm/a\t(cached)\tcoverage: 5.0% of statements"}, false},
		{[]string{"?   \tm\t[no test files]", "\x1b[32m=== 1 skipped, 2 passed in 0.1s ===\x1b[0m"}, false},
		{[]string{"Ran 0 tests in 0.000s", "", "OK", "Ran 2 tests in 0.1s", "", "OK (skipped=1)"}, false},
		{[]string{"No tests found, exiting with code 0"}, true},
		{[]string{"Tests:       2 skipped, 2 total"}, true},
		{[]string{"Tests:       2 skipped, 1 passed, 3 total"}, false},
		{[]string{"  0 passing (1ms)"}, true},
		{[]string{"  10 passing (1ms)"}, false},
		{[]string{"--- SKIP: TestA (0.00s)", "PASS", "ok  \tm\t0.1s"}, true},
		{[]string{"--- SKIP: TestA (0.00s)", "--- PASS: TestB (0.00s)", "PASS", "ok  \tm\t0.1s"}, false},
		{[]string{"compiled"}, false},
	} {
		var c clues
		for _, line := range tt.lines {
			c.read("stdout", line)
		}
		if c.testedNothing() != tt.empty {
			t.Errorf("%q: tested nothing = %v", tt.lines, !tt.empty)
		}
	}
}
