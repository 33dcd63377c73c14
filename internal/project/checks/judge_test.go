package checks

import (
	"strings"
	"testing"
)

func TestVerdictNeverOverstates(t *testing.T) {
	p := project(t, nil)
	a, b := Check{ID: "a", Command: Command{Argv: []string{"a"}, TimeoutSeconds: 9}}, Check{ID: "b", Command: Command{Argv: []string{"b"}}}
	passed, failed := Result{}, Result{ExitCode: 1}
	lacking := Result{ExitCode: 1, clues: clues{lacks: []lack{{lackPythonModule, "dep"}}}}

	for _, tt := range []struct {
		a, b Result
		want string
	}{
		{passed, passed, "passed (a, b)"},
		{failed, passed, "failed (a exited with 1)"},
		{Result{Canceled: true}, passed, "not run (a was interrupted)"},
		{failed, Result{BudgetExceeded: true}, "failed (a exited with 1)"},
		{Result{TimedOut: true}, failed, "failed (a timed out after 9 s, b exited with 1)"},
		{Result{ExitCode: -9}, passed, "failed (a was ended by signal 9)"},
		{lacking, passed, "unavailable (missing dep)"},
		{lacking, failed, "failed (b exited with 1)"},
		{Result{clues: lacking.clues}, passed, "passed (a, b)"},
	} {
		v := Combine([]Outcome{p.Judge(a, tt.a, nil), p.Judge(b, tt.b, nil)})
		if want := "Verification: " + tt.want + ". Details: /trace."; v.Line() != want {
			t.Errorf("got %s, want %s", v.Line(), want)
		}
	}
	if v := Combine(nil); v.Status != NotRun || v.Code != NoChecks {
		t.Errorf("no checks: %+v", v)
	}
	if v := Combine([]Outcome{p.Judge(a, failed, nil), {Status: Stale}}); v.Status != Stale {
		t.Errorf("with a stale check: %+v", v)
	}
	if o := p.Judge(a, lacking, []string{"dep.py"}); o.Status != Failed {
		t.Errorf("a module that the run deleted is blamed on the set-up: %+v", o)
	}
}

func TestFailuresAreNamedByTheirRunner(t *testing.T) {
	for output, want := range map[string]string{
		"--- FAIL: TestA (0.0s)\n    --- FAIL: TestA/b (0.0s)\nFAIL\nFAIL\tm\t0.1s\nFAIL\tm/x [build failed]":    "TestA|TestA/b|m/x",
		"FAILED tests/a.py::T::test_b[x y] - assert 1 - 1\nERROR tests/c.py\nERROR in set-up":                    "tests/a.py::T::test_b[x y]|tests/c.py",
		"not ok 1 - adds\nnot ok 2 - later # TODO\n✖ adds (1.2ms)\n  ● Cart › is empty\n FAIL  a.test.ts > sums": "adds|Cart › is empty|a.test.ts > sums",
		"[ERROR] Tests run: 2, Failures: 1, Errors: 0, Skipped: 0, Time elapsed: 0.1 s <<< FAILURE! -- in AppTest\n" +
			"[ERROR] AppTest.adds -- Time elapsed: 0.01 s <<< FAILURE!\nsums(AppTest)  Time elapsed: 0 sec  <<< ERROR!": "AppTest.adds|sums(AppTest)",
		"> Task :app:test FAILED\nAppTest > adds() FAILED": "AppTest > adds()",
	} {
		var c clues
		for line := range strings.Lines(output) {
			c.read("stdout", line)
		}
		if got := strings.Join(c.failures, "|"); got != want {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}

func TestProgramThatCannotStartIsUnavailable(t *testing.T) {
	p := project(t, nil)
	check := Check{ID: "c", Command: prepared(t, p, "true")}
	check.Argv[0] = p.Root + "/removed"
	if v := judged(t, p, check); v.Status != Unavailable || v.Detail != "missing removed" {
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
		{[]string{"[INFO] No tests to run."}, true},
		{[]string{"[WARNING] Tests run: 2, Failures: 0, Errors: 0, Skipped: 2"}, true},
		{[]string{"[INFO] No tests to run.", "[INFO] Tests run: 2, Failures: 0, Errors: 0, Skipped: 1"}, false},
		{[]string{"> Task :test NO-SOURCE"}, true},
		{[]string{"> Task :test NO-SOURCE", "> Task :app:test"}, false},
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
