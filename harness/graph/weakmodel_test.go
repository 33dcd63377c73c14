package graph_test

import (
	"testing"

	"free4chat-agent/harness/graph/response"
)

func TestAnswerThatMayClaimAnEditInAnyLanguageSaysThatThereWasNone(t *testing.T) {
	r := newRig(t)
	r.architect(say("Ya lo he arreglado."), say("It subtracts."), say("Hello."))
	contains(t, r.expect(response.Completed, "¿Puedes arreglar la suma?").Footer(), "No file was edited")
	equal(t, "footer of an explanation", r.expect(response.Completed, "what does it do?").Footer(), "")
	equal(t, "footer of a greeting", r.expect(response.Completed, "hello").Footer(), "")
	r.scriptFix()
	lacks(t, r.expect(response.Completed, "arregla la suma").Footer(), "No file was edited")
}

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
	const record = "Objective: explain the sum\nCriterion: explain the sum\nWritable: the whole project\nChecks: unit"
	const labelled = "<task_record>\n" + record + "\n</task_record>"
	r := newRig(t)
	r.architect(say(record), say("It subtracts.\n"+labelled))
	equal(t, "answer", r.expect(response.Completed, "explain the sum").Answer, "It subtracts.")
	contains(t, r.heard("Architect", 1), "only repeats")

	r.architect(say(labelled), say(labelled), say(labelled))
	contains(t, r.expect(response.Failed, "explain the sum").Answer, "a more capable model")

	r.architect(delegate("coder"), check("verify"), say(labelled))
	r.coder(fix, done)
	equal(t, "answer", r.expect(response.Completed, "fix the sum").Answer, "The change is applied to calc.src.")
}
