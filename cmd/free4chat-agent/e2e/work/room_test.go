package work_test

import (
	"slices"
	"strings"
	"testing"

	"free4chat-agent/room"
	"free4chat-agent/room/server/roomtest"
)

const (
	suite     = "go test ./..."
	noChanges = "Answered. No files changed."
)

func verified(answer string, cards ...string) facts {
	return facts{State: room.TaskCompleted, Status: "completed", Checks: "passed", Answer: answer, Cards: cards}
}

// verifiedAfterwards is for a model that leaves the check to the graph.
func verifiedAfterwards(answer string, cards ...string) facts {
	f := verified(answer, cards...)
	f.Note = "Checks ran after this reply was written."
	return f
}

func answered(answer string, cards ...string) facts {
	return facts{State: room.TaskCompleted, Status: "completed", Note: noChanges, Answer: answer, Cards: cards}
}

func (c checkout) wantUntouched(when string) {
	c.tb.Helper()
	if status := c.run("git", "status", "--porcelain", "--ignored"); status != "" {
		c.tb.Fatalf("%s git sees:\n%s", when, status)
	}
}

func (c checkout) wantFeature() {
	c.tb.Helper()
	want := []string{"8 0 args.go", "9 0 cobra.go", "1 0 site/content/user_guide.md", "11 0 unique_args_test.go"}
	if got := c.changes(); !slices.Equal(got, want) || !strings.Contains(c.ReadFile("cobra.go"), rightLoop) {
		c.tb.Fatalf("git sees %q, want %q with the loop mended", got, want)
	}
}

func (c checkout) wantRenamed() {
	c.tb.Helper()
	changed, renamed := c.run("git", "diff", "--name-only"), c.run("git", "grep", "--files-with-matches", newName)
	if changed != renamed || len(c.changes()) != renamedFiles || c.command("git", "grep", oldName).Run() == nil {
		c.tb.Fatalf("want only the new name, in %d files; git sees %q", renamedFiles, c.changes())
	}
}

func TestFeatureOverFourFilesWithAFailingTestToDebug(t *testing.T) {
	t.Parallel()
	task := startTask(t, featureRequest)
	task.decide = func(card room.Approval) {
		if len(task.cards) == 1 {
			task.wantUntouched("before the first decision")
		}
		task.allow(card)
	}
	task.model.addFeature()
	end := task.want(verifiedAfterwards(featureAnswer, "4 files", suite, "1 files", suite))
	task.wantFeature()

	task.apply(task.ada.Patch(end.Sequence), "--reverse")
	task.wantUntouched("with the patch taken back")
}

func TestRenameByEditsIsOneCardAndItsCheckAnother(t *testing.T) {
	t.Parallel()
	task := startTask(t, renameRequest)
	task.model.renameByEdits()
	task.want(verifiedAfterwards(renameAnswer, "12 files", suite))
	task.wantRenamed()
}

func TestRenameBySedHasADiffAPatchAndAnUndo(t *testing.T) {
	t.Parallel()
	task := startTask(t, renameRequest)
	sed := task.model.renameBySed()
	end := task.want(verifiedAfterwards(renameAnswer, sed, suite))
	task.wantRenamed()
	task.wantResult(room.Result{Outcome: room.Changed, Verified: true})
	if steps := end.Work.Steps; len(steps) != 2 || steps[0].Text != sed || *steps[1].ExitCode != 0 || !strings.Contains(steps[1].Output, "ok") {
		t.Errorf("the steps are %+v", steps)
	}

	task.say("/diff")
	if diff := task.end().Text; strings.Count(diff, "\n+++ ") != renamedFiles || !strings.Contains(diff, "+func (c *Command) "+newName) {
		t.Errorf("/diff shows:\n%s", diff)
	}

	patch := task.ada.Patch(end.Sequence)
	task.apply(patch, "--reverse")
	task.wantUntouched("with the patch taken back")
	task.apply(patch)

	task.say("/undo all")
	task.end()
	if cards := task.shown(); !slices.Equal(cards, []string{"12 files"}) {
		t.Errorf("the undo's cards are %q", cards)
	}
	task.wantUntouched("after the undo")
	task.wantResult(room.Result{Outcome: room.Reverted})
}

func TestQuestionThatTakes25Reads(t *testing.T) {
	t.Parallel()
	task := startTask(t, "Write a short summary of which package each file is in.")
	answer := strings.Join(task.model.survey(25), "\n")
	if held := len(task.model.hear().Results("read_file")); held != 25 {
		t.Errorf("the model answers from %d reads", held)
	}
	task.model.say(answer)
	task.want(answered(answer))
	task.wantUntouched("after a question")
}

func TestRejectedCommandIsFollowedByAnAnswerFromWhatWasRead(t *testing.T) {
	t.Parallel()
	const history, words = "git log -3 args.go > history.txt", "No history, the source will do."
	for name, reject := range map[string]func(*task, room.Approval){
		"Reject": func(task *task, card room.Approval) { task.ada.Decide(card, room.RejectOnce) },
		"Request changes": func(task *task, card room.Approval) {
			task.ada.Send(roomtest.Frame{Type: room.FrameRequestChanges, RequestID: card.RequestID, Text: words})
		},
	} {
		t.Run(name, func(t *testing.T) {
			task := startTask(t, "What replaces ExactValidArgs?")
			task.decide = func(card room.Approval) { reject(task, card) }
			m := task.model
			m.lookUp("func ExactValidArgs")
			if told := m.shell(history); name == "Request changes" {
				m.spot(words, told)
			}
			m.shell(history) // nobody is asked twice
			answer := m.spot(`Deprecated: use (.*) instead`, m.hear().Results("read_file")[0])[0]
			m.say(answer)
			task.want(answered(answer, history))
			task.wantUntouched("after the rejection")
		})
	}
}

func TestCommitOnABranch(t *testing.T) {
	t.Parallel()
	const commit = "git switch --create unique-args && git add . && git commit --message 'Add UniqueArgs'"
	task := startTask(t, featureRequest)
	task.model.addFeature()
	task.end()

	task.say("Create a branch and commit this")
	task.model.spot("unique_args_test.go", task.model.shell("git status --short"))
	answer := "Committed as " + task.model.spot(`\[unique-args (\w+)\]`, task.model.shell(commit))[0]
	task.model.say(answer)
	task.want(answered(answer, "git status --short", commit))

	task.wantUntouched("after the commit")
	const want = "Ada: Add UniqueArgs (HEAD -> unique-args)\nAda: Import cobra (main)"
	if log := task.run("git", "log", "--format=%an: %s%d"); log != want {
		t.Errorf("git log shows:\n%s", log)
	}
	task.say("/diff")
	if diff := task.end().Text; !strings.Contains(diff, "+func UniqueArgs") {
		t.Errorf("after the commit, /diff shows:\n%s", diff)
	}
}
