package resident_test

import (
	"cmp"
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"strings"
	"testing"
	"time"

	"free4chat-agent/internal/redact"
	"free4chat-agent/internal/testenv"
	"free4chat-agent/room"
	"free4chat-agent/room/server/roomtest"
	"free4chat-agent/runtime/changes"
	"free4chat-agent/runtime/store"
)

func (g *rig) write(name, text string) { must(g.t, os.WriteFile(g.path(name), []byte(text), 0o644)) }

func (g *rig) git(stdin string, args ...string) {
	g.t.Helper()
	cmd := exec.Command("git", args...)
	cmd.Dir, cmd.Stdin = g.dir, strings.NewReader(stdin)
	if out, err := cmd.CombinedOutput(); err != nil {
		g.t.Fatalf("git %q: %v\n%s\n%s", args, err, out, stdin)
	}
}

func (g *rig) decide(option string) {
	g.Send(roomtest.Frame{Type: room.FramePermissionResponse, RequestID: g.WaitApproval().RequestID, SelectedOptionID: option})
}

// shown is what a Task shows once the Agent has nothing left to do.
type shown struct {
	room.Collab // its last step
	room.Report // its last
	steps       []room.Step
	usage       room.Usage
	texts       string
}

func (g *rig) shown(taskID string) (s shown) {
	g.idle()
	for _, e := range g.State().Events {
		if room.TaskID(e.ScopeID) != taskID || e.Participant.Kind != room.Agent {
			continue
		}
		s.Collab, s.Report, s.texts = *cmp.Or(e.Collab, &s.Collab), *cmp.Or(e.Report, &s.Report), s.texts+e.Text+"\n"
		if e.Work != nil {
			s.steps, s.usage = append(s.steps, e.Work.Steps...), e.Work.Usage
		}
	}
	return s
}

func (s shown) files() (lines []string) {
	for _, f := range s.Files {
		lines = append(lines, strings.TrimSpace(fmt.Sprintf("%s +%d -%d %s", f.Path, f.Added, f.Removed, f.Note)))
	}
	return lines
}

func (g *rig) ends(taskID string, kind room.CollabKind, outcome room.Outcome) shown {
	g.t.Helper()
	s := g.shown(taskID)
	if s.Kind != kind || s.Result != (room.Result{Outcome: outcome}) {
		g.t.Errorf("the Task is %s with %+v, want %s and %q:\n%s", s.Kind, s.Result, kind, outcome, roomtest.Describe(g.State()))
	}
	return s
}

func TestARefusedEditIsNoSuccessInEitherRoom(t *testing.T) {
	profiles(t, func(t *testing.T, g *rig) {
		task := g.start().task("edit a.txt one")
		g.decide("reject")
		g.WaitTask(task, room.TaskCompleted)
		g.ask(task, "say you are welcome")
		if g.strict {
			g.contains(g.shown(task).texts, "Nothing changed: a request for approval was rejected.")
		} else if s := g.ends(task, room.Completed, room.Rejected); len(s.steps) != 1 || s.steps[0].Status != room.StepRefused {
			t.Errorf("steps = %+v", s.steps)
		}
	})
}

func TestACardThatNobodyAnswersExpiresItsTask(t *testing.T) {
	g := ours(t)
	g.config.ApprovalTimeout = time.Second
	g.ends(g.start().run("edit a.txt one"), room.Completed, room.Expired)
}

func TestThePatchCoversTheWholeTaskAndNobodyElsesEdits(t *testing.T) {
	g := ours(t)
	const before = "1\n2\n3\n4\n5\n6\n7\n8\n9\n"
	g.git("", "init", "-q")
	g.write("a.txt", before)
	g.write("old.txt", "gone\n")
	g.config.Harness.Mode = "auto"
	task := g.start().run(`run sed -i.bak s/1/one/ a.txt; rm old.txt a.txt.bak; printf '\0\377' > blob`)
	g.write("a.txt", "one\n2\n3\n4\n5\nADA\n7\n8\n9\n")
	g.write("ada.txt", "mine\n")
	g.idle()
	g.crash()
	g.start().ask(task, "run echo ten >> a.txt")
	s := g.ends(task, room.Completed, room.Changed)
	g.want(s.files(), "a.txt +2 -1", "blob +0 -0 new", "old.txt +0 -1 deleted")
	g.git(s.Patch, "apply", "--reverse")
	if text, _ := os.ReadFile(g.path("a.txt")); string(text) != strings.Replace(before, "6", "ADA", 1) || g.exists("blob") || !g.exists("old.txt") {
		t.Errorf("taking the patch back left %q", text)
	}
}

// known has the Harness pass for one that reports every call.
func (g *rig) known() *rig {
	g.config.Harness.Launcher.ID = "known"
	return g
}

func TestWhatPeopleEditDuringATurnIsNotItsWork(t *testing.T) {
	g := ours(t).known()
	g.write("a.txt", "1\n2\n3\n4\n5\n6\n7\n8\n9\n")
	g.write("old.txt", "gone\n")
	task := g.start().task("run sed -i.bak s/1/one/ a.txt; rm a.txt.bak && run echo ten >> a.txt")
	g.WaitApproval()
	g.write("a.txt", "1\n2\n3\n4\nADA\n6\n7\n8\n9\n")
	g.write("ada.txt", "mine\n")
	must(t, os.Remove(g.path("old.txt")))
	g.decide("allow")
	g.decide("allow")
	g.WaitTask(task, room.TaskCompleted)

	s := g.ends(task, room.Completed, room.Changed)
	g.want(s.files(), "a.txt +2 -1")
	g.contains(s.texts, "not counted as my work: `a.txt`, `ada.txt`, `old.txt`.")
	g.git(s.Diff, "apply", "--reverse")
	if text, _ := os.ReadFile(g.path("a.txt")); string(text) != "1\n2\n3\n4\nADA\n6\n7\n8\n9\n" || !g.exists("ada.txt") || g.exists("old.txt") {
		t.Errorf("taking the patch back left %q", text)
	}
}

func TestAnEditThatAPersonMakesInsteadLeavesTheTaskRejected(t *testing.T) {
	g := ours(t).known()
	task := g.start().task("run true && edit a.txt one")
	g.decide("allow")
	g.WaitApproval()
	g.write("a.txt", "my own way\n")
	g.decide("reject")
	g.WaitTask(task, room.TaskCompleted)
	g.ends(task, room.Completed, room.Rejected)
}

func TestAnAllowedEditNeverOverwritesWhatWasSavedWhileItsCardWaited(t *testing.T) {
	for name, before := range map[string]string{"edited": "one\n", "made": ""} {
		t.Run(name, func(t *testing.T) {
			g := ours(t).known()
			if before != "" {
				g.write("a.txt", before)
			}
			task := g.start().task("edit a.txt two")
			g.WaitApproval()
			g.write("a.txt", "one\nmine\n")
			g.decide("allow")
			g.WaitTask(task, room.TaskCompleted)
			g.contains(g.ends(task, room.Completed, room.Rejected).texts, "was not done: its file changed while the card waited")
			if text, _ := os.ReadFile(g.path("a.txt")); string(text) != "one\nmine\n" {
				t.Errorf("the file holds %q", text)
			}
		})
	}
}

func TestATaskWhoseCommandMayHaveLeftAWriterBehindClaimsNoOutcome(t *testing.T) {
	g := ours(t).known()
	task := g.start().task("run (until test -e ../go; do sleep 0.01; done; echo late > a.txt; touch ../done) >/dev/null 2>&1 & true && run true && await ../done")
	g.decide("allow")
	card := g.WaitApproval()
	g.write("../go", "")
	g.reached("../done")
	g.Decide(card, room.AllowOnce)
	g.WaitTask(task, room.TaskCompleted)
	g.contains(g.ends(task, room.Completed, "").texts, "`a.txt`. If nobody else did that, one of my commands left something running.")
}

func TestWhatAnUnknownHarnessMayHaveWrittenInSilenceIsListedAndMarked(t *testing.T) {
	g := ours(t)
	task := g.start().task("exec echo quiet > a.txt && edit b.txt asked")
	g.decide("allow")
	g.WaitTask(task, room.TaskCompleted)
	g.want(g.ends(task, room.Completed, room.Changed).files(), "a.txt +1 -0 new; may include another's edits", "b.txt +1 -0 new")
}

func TestTakingEverythingBackIsReverted(t *testing.T) {
	profiles(t, func(_ *testing.T, g *rig) {
		g.config.Harness.Mode = "auto"
		task := g.start().run("run echo one > a.txt")
		g.ask(task, "run rm a.txt")
		if !g.strict {
			g.ends(task, room.Completed, room.Reverted)
			return
		}
		g.contains(g.shown(task).texts, "Changed files:\n- `a.txt` +1 -0 (new)", "Its patch is attached as", "has been taken back")
	})
}

func TestPrivateFilesAreNamedAndNeverShown(t *testing.T) {
	g := ours(t)
	const key = "sk-a-known-credential"
	g.config.Harness.Secrets = redact.New(key)
	g.git("", "init", "-q")
	g.write(".gitignore", "local.conf\n")
	g.write("server.key", "hush-1\n")
	g.write(".env", "A=hush-2\n")
	g.write("main.go", "// "+key+"\n")
	g.config.Harness.Mode = "auto"
	task := g.start().run("run mv server.key notes.txt; echo B=1 >> .env; echo x >> main.go && edit local.conf x")
	g.ask(task, "run echo more >> notes.txt")
	s := g.ends(task, room.Completed, room.Changed)
	g.want(s.files(), ".env +0 -0 private, so not shown", "local.conf +0 -0 ignored by git, so not shown", "main.go +1 -0",
		"notes.txt +0 -0 new; private, so not shown", "server.key +0 -0 deleted; private, so not shown")
	g.lacks(s.Diff+s.Patch, "hush", key)
	stored, err := g.disk.LoadPart(g.config.InstanceID, store.Files(task))
	must(t, err)
	var change changes.Change
	must(t, json.Unmarshal(stored, &change))
	for _, f := range change {
		g.lacks(string(f.Before.Data)+string(f.After.Data), "hush", key)
	}
}

func TestTasksSideBySideKeepTheirOwnFiles(t *testing.T) {
	g := ours(t)
	g.config.Lanes = 3
	g.start()
	wait := "touch " + g.aside("began") + " && await " + g.aside("go")
	reader := g.task(wait + " && say read")
	g.reached("../began")
	editor := g.task("edit a.txt one")
	g.decide("allow")
	g.WaitTask(editor, room.TaskCompleted)
	runner := g.task("run echo two > b.txt")
	g.decide("allow")
	g.WaitTask(runner, room.TaskCompleted)
	g.write("../go", "")
	g.WaitTask(reader, room.TaskCompleted)
	g.ends(reader, room.Completed, room.Answered)
	g.want(g.shown(editor).files(), "a.txt +1 -0 new")
	g.want(g.shown(runner).files(), "b.txt +1 -0 new")
}

func TestThanksLeavesAFailureAndItsCause(t *testing.T) {
	g := ours(t).start()
	task := g.task(`result {"status":"incomplete","answer":"Tried.","change_review":{"files":[{"path":"a.go"}]},"verification":{"status":"failed"}}`)
	g.WaitTask(task, room.TaskFailed)
	g.ask(task, "say you are welcome")
	g.want([]string{g.ends(task, room.Failed, room.Changed).Summary}, "Not finished: the checks fail.")
}

func TestStepsHaveExitCodesAndOutputInEachAgentsStyle(t *testing.T) {
	for style, allow := range map[string]string{"": "allow", "claude": "allow-once", "codex": "allow_once", "opencode": "once"} {
		t.Run(style, func(t *testing.T) {
			g := ours(t).with("--style", style)
			g.write(".env", "A=hush\n")
			task := g.start().task("run seq 2000; exit 3 && edit src/a.txt one && run cat .env && usage 500")
			for range 3 {
				g.decide(allow)
			}
			g.WaitTask(task, room.TaskCompleted)
			g.ask(task, "usage 700")
			s := g.shown(task)
			if len(s.steps) != 3 {
				t.Fatalf("steps = %+v", s.steps)
			}
			ran := s.steps[0]
			if ran.Text != "seq 2000; exit 3" || ran.Status != room.StepFailed || ran.ExitCode == nil || *ran.ExitCode != 3 ||
				!strings.HasPrefix(ran.Output, "…") || !strings.HasSuffix(ran.Output, "1999\n2000") {
				t.Errorf("the command is %+v", ran)
			}
			if want := (room.Step{Kind: room.StepEdit, Text: "src/a.txt", Status: room.StepDone}); s.steps[1] != want {
				t.Errorf("the edit is %+v", s.steps[1])
			}
			g.lacks(s.steps[2].Output, "hush")
			if want := (room.Usage{InputTokens: 1200, OutputTokens: 20, ContextUsed: 700, ContextSize: 200_000, Cost: 0.25, Currency: "USD"}); s.usage != want {
				t.Errorf("usage = %+v", s.usage)
			}
		})
	}
}

func TestTextAfterThePromptsResultBelongsToItsTurn(t *testing.T) {
	g := ours(t).start()
	g.want([]string{g.ends(g.run("late only this"), room.Completed, room.Answered).texts}, "\nonly this\n\n")
	task := g.run("say first && late and then this")
	if e := g.WaitText("and then this"); room.TaskID(e.ScopeID) != task {
		t.Errorf("the text went to %q", e.ScopeID)
	}
}

func TestAQueuedTaskIsCancelledAndAStopIsOnRecord(t *testing.T) {
	g := ours(t).start()
	first := g.task("exec echo one > a.txt && touch began && block")
	g.reached("began")
	second := g.task("say never")
	g.waitTask(second, "the Task to be queued", func(t room.Task) bool { return t.Phase == room.PhaseQueued })
	g.Send(roomtest.Frame{Type: room.FrameInterrupt, TaskRequestID: second})
	g.stopped(second)
	running := g.waitTask(first, "a turn", func(t room.Task) bool { return t.TurnSequence > 0 })
	g.Send(roomtest.Frame{Type: room.FrameInterruptAndSend, TaskRequestID: first, TurnSequence: running.TurnSequence, Text: "say instead"})
	g.WaitTask(first, room.TaskCompleted)
	g.contains(g.ends(first, room.Completed, room.Changed).texts, "Stopped by Ada. These changes had already been applied.")
	g.contains(g.ends(second, room.Failed, room.Cancelled).texts, "Cancelled by Ada.")
	g.lacks(strings.Join(g.requests(), "\n"), "never")
}

func TestAHandOverCarriesTheConversationAndRepeatsNothing(t *testing.T) {
	g := ours(t).start()
	task := g.run("exec echo one > a.txt")
	g.ask(task, "say never touch prod.yaml")
	g.idle()
	config := g.config
	config.InstanceID, config.Name = "the-second-agent", "Finch"
	g.agent, g.id = g.seat(config)
	g.Send(roomtest.Frame{Type: room.FrameHandOver, TaskRequestID: task, TargetParticipantID: g.id})
	g.WaitText("I have taken this Task over")
	g.ends(task, room.Completed, room.Changed)
	if asked := g.requests(); len(asked) != 2 {
		t.Errorf("the Harnesses were asked %q", asked)
	}
	g.ask(task, "say more")
	g.contains(g.lastPrompt().text(), `taken this Task over from "Wren"`, "never touch prod.yaml", "+one")
	g.ask(task, "say again")
	g.lacks(g.lastPrompt().text(), "never touch prod.yaml")

	unfinished := g.task("stop refusal")
	g.WaitTask(unfinished, room.TaskFailed)
	config.InstanceID, config.Name = "the-third-agent", "Lark"
	g.agent, g.id = g.seat(config)
	g.Send(roomtest.Frame{Type: room.FrameHandOver, TaskRequestID: unfinished, TargetParticipantID: g.id, Text: "stop end_turn\nsay done"})
	g.WaitTask(unfinished, room.TaskCompleted)
	g.ends(unfinished, room.Completed, room.Answered)
}

func TestANewTaskStartsInTheAgentsMode(t *testing.T) {
	g := ours(t).start()
	earlier := g.run("say hello")
	g.Send(roomtest.Frame{Type: room.FrameSetMode, TargetParticipantID: g.id, ModeID: "auto"})
	g.contains(g.shown(g.run("session")).texts, "mode=auto")
	g.contains(g.ask(earlier, "session"), "mode=ask")
}

func TestStoppingTheRuntimeKeepsWhatItsTurnHadChanged(t *testing.T) {
	g := ours(t).start()
	task := g.task("exec echo one > a.txt && touch ../began && block")
	g.reached("../began")
	g.agent.Close()
	g.config.Resume = true
	g.start().WaitText("My Runtime stopped while")
	g.want(g.ends(task, room.Failed, room.Changed).files(), "a.txt +1 -0 new; may include another's edits")
}

func TestACrashKeepsTheOutcomeOfATurnThatHadWrittenAFile(t *testing.T) {
	g := ours(t).start()
	task := g.task("edit a.txt one && edit b.txt two")
	g.decide("allow")
	testenv.Eventually(t, "the edit to be on record", func() bool {
		work, _ := g.disk.Load(g.config.InstanceID)
		return strings.Contains(string(work.State), `"wrote"`)
	})
	g.crash()
	g.start().WaitText("My Runtime stopped while")
	g.ends(task, room.Failed, room.Changed)
}

func TestACallThatWasNotApprovedClaimsNoFileOfTheTaskBesideIt(t *testing.T) {
	for _, script := range []string{"edit a.txt never", "run touch a.txt"} {
		t.Run(script, func(t *testing.T) {
			g := ours(t)
			g.config.Lanes = 2
			refused := g.start().task(script)
			card := g.WaitApproval()
			writer := g.task("run echo one > a.txt")
			both := g.Wait("its card", func(s room.State) bool { return len(s.Approvals) == 2 }).Approvals
			g.Send(roomtest.Frame{Type: room.FramePermissionResponse, RequestID: both[1].RequestID, SelectedOptionID: "allow"})
			g.WaitTask(writer, room.TaskCompleted)
			g.Send(roomtest.Frame{Type: room.FramePermissionResponse, RequestID: card.RequestID, SelectedOptionID: "reject"})
			g.WaitTask(refused, room.TaskCompleted)
			g.ends(refused, room.Completed, room.Rejected)
			g.want(g.ends(writer, room.Completed, room.Changed).files(), "a.txt +1 -0 new")
		})
	}
}

func TestACommandOwnsItsChangeOfAFileThatTheTaskBesideItWroteEarlier(t *testing.T) {
	g := ours(t)
	g.config.Lanes = 2
	editor := g.start().task("edit a.txt one && edit b.txt one && touch ../began && await ../go")
	g.decide("allow")
	g.decide("allow")
	g.reached("../began")
	runner := g.task("run echo two > a.txt")
	g.decide("allow")
	g.WaitTask(runner, room.TaskCompleted)
	g.write("../go", "")
	g.WaitTask(editor, room.TaskCompleted)
	g.want(g.ends(runner, room.Completed, room.Changed).files(), "a.txt +1 -1")
	g.want(g.shown(editor).files(), "a.txt +1 -0 new", "b.txt +1 -0 new")
}

func TestAStepNeverShowsWhatItReadFromAPrivateFile(t *testing.T) {
	g := ours(t)
	g.git("", "init", "-q")
	g.write(".gitignore", "local.conf\n")
	g.write("local.conf", "pass hush\n")
	g.write(".env", "PASS=old\n")
	g.write("notes.txt", "public\n")
	g.git("", "add", ".env")
	g.write(".env", "PASS=hush\n")
	must(t, os.Symlink(".env", g.path("link")))
	g.config.Harness.Mode = "auto"
	hidden := []string{"cat local.conf", "cat link", "grep -rn PASS= .", "git diff", "head .e* n*"}
	steps := g.shown(g.start().run("run ls -A; grep -H public notes.txt && run " + strings.Join(hidden, " && run "))).steps
	if len(steps) != 1+len(hidden) {
		t.Fatalf("steps = %+v", steps)
	}
	g.contains(steps[0].Output, ".env", "notes.txt:public")
	for _, step := range steps[1:] {
		g.contains(step.Text+": "+step.Output, "(Not shown")
	}
}
