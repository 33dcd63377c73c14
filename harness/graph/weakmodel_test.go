package graph_test

import (
	"testing"

	"free4chat-agent/harness/graph/response"
)

func TestModelIsToldOfRealFilesBeforeAndAfterAWrongGuess(t *testing.T) {
	r := newRig(t).empty()
	for _, name := range []string{"go.mod", "lib/other.go", "split.go", "split_test.go"} {
		r.write(name, "package split\n")
	}
	r.architect(read("src/split.go"), say("It is empty."))
	r.expect(response.Completed, "explain the failing test")
	contains(t, r.heard("Architect", 0), "### split_test.go", "by name only: split.go, go.mod, lib/other.go")
	contains(t, r.heard("Architect", 1), "not_found", "do exist: split.go, split_test.go")
}

func TestEchoOfTheTaskRecordIsNoAnswer(t *testing.T) {
	const record = "<task_record>\nChecks: unit\n</task_record>"
	r := newRig(t).small()
	r.architect(say(record), say("It subtracts.\n"+record))
	equal(t, "answer", r.expect(response.Completed, "explain the sum").Answer, "It subtracts.")
	contains(t, r.heard("Architect", 1), "only repeats")
}

func TestSmallCoderStartsWithTheExcerptsAndIsNotDoneBeforeAnEdit(t *testing.T) {
	r := newRig(t).small()
	r.architect(delegate("coder"), say("Fixed."))
	r.coder(done, fix, done)
	r.expect(response.Completed, "fix the sum in calc.src")
	contains(t, r.heard("Coder", 0), "sum = a - b", "Checks: unit\n")
	contains(t, r.heard("Coder", 1), "nothing_changed")
}
