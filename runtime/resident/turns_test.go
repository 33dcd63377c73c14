package resident_test

import (
	"encoding/json"
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"

	"free4chat-agent/acp"
	"free4chat-agent/room"
	"free4chat-agent/room/server/roomtest"
	"free4chat-agent/runtime/resident"
	"free4chat-agent/scope"
)

const bootstrap = "# You are in a shared Room"

func TestTaskBecomesAnApprovedChange(t *testing.T) {
	profiles(t, func(t *testing.T, g *rig) {
		task := g.start().task("edit note.txt hello")
		card := g.WaitApproval()
		if g.exists("note.txt") || card.TaskRequestID != task {
			t.Fatalf("before approval: file exists %v, card %+v", g.exists("note.txt"), card)
		}
		g.Decide(card, room.AllowOnce)
		g.WaitTask(task, room.TaskCompleted)

		if said := g.WaitText("edited"); said.ScopeID != room.Scope(task) || !g.exists("note.txt") {
			t.Errorf("reply %+v; file exists %v", said, g.exists("note.txt"))
		}
		g.want(g.steps(task), "accepted", "completed")
		meta := g.lastPrompt().Params.Meta.Free4chat
		g.want([]string{meta.Scope, meta.TaskRequestID, meta.InstanceID, meta.Author.Name}, room.Scope(task), task, g.config.InstanceID, "Ada")
		if audit, err := g.disk.Audit(); err != nil || len(audit) != 1 || audit[0].Who != "Ada" {
			t.Errorf("audit = %+v, %v", audit, err)
		}
	})
}

func TestAnswerToAQuestionStartsNoTurn(t *testing.T) {
	profiles(t, func(_ *testing.T, g *rig) {
		task := g.start().task("ask Which branch?")
		if g.strict {
			g.WaitEvent("the question", func(e room.Event) bool {
				return e.Collab != nil && e.Collab.TargetParticipantID == g.ParticipantID && e.Collab.Kind == room.Requested
			})
			g.WaitText("Reply here")
			g.SayInTask(task, "main")
		} else {
			g.Answer(g.WaitQuestion(), "main")
		}
		g.WaitText("answer: main")
		g.WaitTask(task, room.TaskCompleted)
		g.want(g.requests(), "ask Which branch?")
	})
}

func TestOnlyAddressedEventsStartTurnsAndScopesShareNothing(t *testing.T) {
	profiles(t, func(_ *testing.T, g *rig) {
		g.start().Say("@Wren the door code is amber")
		task := g.run("say birch")
		g.contains(g.lastPrompt().text(), bootstrap)
		g.lacks(g.lastPrompt().text(), "amber", g.keys.RoomID)

		g.ask("", "say first")
		first := g.lastPrompt()
		g.contains(first.text(), bootstrap, "amber")
		g.contains(first.Params.Meta.Free4chat.Context, "amber")
		g.lacks(first.text(), "birch", task)

		g.ask("", "say second")
		g.lacks(g.lastPrompt().text(), bootstrap, "amber", "say first")
		g.want(g.requests(), "say birch", "say first", "say second")
	})
}

func TestATurnCostsTwoCommits(t *testing.T) {
	g := ours(t).start()
	g.ask("", "say warm")
	g.idle()
	before := g.disk.commits.Load()
	for range 5 {
		g.ask("", "say again")
		g.idle()
	}
	if n := g.disk.commits.Load() - before; n != 10 {
		t.Errorf("5 turns took %d commits, want 10", n)
	}
}

func TestFullQueueRefusesVisibly(t *testing.T) {
	profiles(t, func(_ *testing.T, g *rig) {
		want := []string{"await go && say done"}
		task := g.start().task(want[0])
		for i := 1; i < scope.MaxQueue; i++ {
			want = append(want, fmt.Sprint("say step ", i))
			g.SayInTask(task, want[i])
		}
		g.SayInTask(task, "say one too many")
		g.contains(g.WaitText("I will not act on").Text, "say one too many", "8 messages")
		g.proceed()
		g.WaitTask(task, room.TaskCompleted)
		g.want(g.requests(), want...)
		g.want(g.steps(task), "accepted", "completed")
	})
}

func TestRoomChatDoesNotWaitBehindTasks(t *testing.T) {
	for _, isolated := range []bool{false, true} {
		t.Run(fmt.Sprint("a process per lane: ", isolated), func(t *testing.T) {
			g := ours(t)
			g.config.Lanes, g.config.Harness.Launcher.ProcessPerLane = 2, isolated
			g.start().task("touch a && block")
			second, third := g.task("touch b && block"), g.task("say third")
			g.reached("a")
			g.reached("b")
			g.waitTask(third, "the third Task to queue", func(t room.Task) bool { return t.Phase == room.PhaseQueued })
			g.ask("", "say here")

			pids := map[int]bool{}
			for _, lane := range g.agent.Diagnostics().Harness.Lanes {
				pids[lane.ProviderPid] = true
			}
			if len(pids) != map[bool]int{false: 1, true: 3}[isolated] {
				t.Errorf("processes: %v", pids)
			}
			g.Interrupt(second)
			g.WaitTask(third, room.TaskCompleted)
		})
	}
}

func TestAgentsThatAlwaysAddressEachOtherPause(t *testing.T) {
	profiles(t, func(_ *testing.T, g *rig) {
		peer := g.start().peer()
		poke := func(n int) {
			text := fmt.Sprintf(`say pong %d.\n[[free4chat:targets %s]]`, n, peer.Participant.ID)
			_, err := peer.SendText(g.t.Context(), room.TextArgs{Text: text, TargetParticipantIDs: []string{g.id}})
			must(g.t, err)
		}
		for n := range resident.DefaultMaxAgentTurns {
			poke(n)
			said := g.WaitEvent("a pong", func(e room.Event) bool { return e.Text == fmt.Sprintf("pong %d.", n) })
			g.want(said.Targets, peer.Participant.ID)
		}
		poke(8)
		g.want(g.WaitText("I have paused").Targets)
		poke(9)
		g.Say("carry on")
		poke(10)
		g.WaitEvent("the next pong", func(e room.Event) bool { return e.Text == "pong 10." })
		if n := len(g.requests()); n != 9 {
			g.t.Errorf("%d turns, want 8 before the pause and 1 after: %q", n, g.requests())
		}
	})
}

func TestAnAgentsRequestIsLeftToTheHarness(t *testing.T) {
	profiles(t, func(t *testing.T, g *rig) {
		peer := g.start().peer()
		sent, err := peer.SendCollab(t.Context(), room.CollabArgs{TargetParticipantID: g.id, Summary: "say looking"})
		must(t, err)
		g.WaitText("looking")
		g.idle()
		g.want(g.steps(sent.RequestID))
		g.contains(g.lastPrompt().text(), "collab respond --instance "+g.config.InstanceID)

		_, err = g.agent.Collab(t.Context(), room.CollabArgs{RequestID: sent.RequestID, Status: room.Completed, Summary: "done"})
		must(t, err)
		g.want(g.steps(sent.RequestID), "completed")
	})
}

func TestStatusFollowsTheHarnessesOwnReport(t *testing.T) {
	profiles(t, func(t *testing.T, g *rig) {
		g.start()
		for status, want := range map[string]room.TaskState{
			"completed": room.TaskCompleted, "unverified": room.TaskCompleted,
			"incomplete": room.TaskFailed, "blocked": room.TaskFailed, "ready": room.TaskFailed, "novel": room.TaskFailed,
		} {
			task := g.task(`say draft && result {"status":"` + status + `","answer":"It is ` + status + `.",` +
				`"verification":{"status":"failed","line":"go-tests failed"},"change_review":{"files":[{"path":"a.go","added":2,"removed":1}]}}`)
			g.WaitTask(task, want)
			said := g.WaitText("It is " + status)
			g.lacks(said.Text, "draft")
			if g.strict {
				g.contains(said.Text, "`a.go` +2 -1", "go-tests failed")
			} else if said.Report == nil || said.Report.Status != status || said.Report.Files[0].Added != 2 || said.Report.Verification.Line != "go-tests failed" {
				t.Errorf("report = %+v", said.Report)
			}
		}
		g.run(`result {"status":"completed","answer":"Hecho.","note":"No file was edited."}`)
		if said := g.WaitText("Hecho."); g.strict {
			g.contains(said.Text, "No file was edited.")
		} else {
			g.contains(said.Report.Note, "No file was edited.")
		}
		g.WaitTask(g.task("say half && stop max_tokens"), room.TaskFailed)
		g.WaitText("limit of tokens")
	})
}

func TestExpiredLoginIsNeverASuccess(t *testing.T) {
	profiles(t, func(_ *testing.T, g *rig) {
		scripts := []string{"silent", "error -32000 Authentication required", "error -32603 Please sign in again"}
		g.start()
		for _, script := range scripts {
			task := g.task(script)
			g.WaitTask(task, room.TaskFailed)
			g.WaitEvent("how to sign in", func(e room.Event) bool {
				return e.ScopeID == room.Scope(task) && strings.Contains(e.Text, "its machine, sign in")
			})
		}
		g.want(g.requests(), scripts...)
		g.contains(g.agent.Status().LastError, "not signed in")
		g.run("say back")
		g.want([]string{g.agent.Status().LastError}, "")
	})
}

func TestSlashCommandIsVerbatimAndKeepsTheTasksState(t *testing.T) {
	profiles(t, func(_ *testing.T, g *rig) {
		task := g.start().task("say no && stop refusal")
		g.WaitTask(task, room.TaskFailed)
		g.SayInTask(task, "/status now")
		g.WaitText("command: /status now")
		g.idle()
		g.want([]string{g.lastPrompt().text()}, "/status now")
		g.want(g.steps(task), "accepted", "failed")
		g.WaitTask(task, room.TaskFailed)

		// A command conveys neither the context nor the bootstrap, so both are still due.
		g.Say("the door code is amber")
		g.Say("/status chat", g.id)
		g.WaitText("command: /status chat")
		g.ask("", "say next")
		g.contains(g.lastPrompt().text(), bootstrap, "amber")
		g.run("/status alone")
	})
}

func TestOnlyApproversRunSlashCommands(t *testing.T) {
	g := ours(t).start()
	task := g.run("say first")
	bob := roomtest.Join(t, g.keys.RoomURL, "Bob")
	bob.SayInTask(task, "/status")
	g.contains(g.WaitText("I will not act on `/status` from `Bob`").Text, "owner or an approver", "report")
	_, err := g.peer().SendText(t.Context(), room.TextArgs{Text: "/status peer", TargetParticipantIDs: []string{g.id}})
	must(t, err)
	g.WaitText("I will not act on `/status peer`")
	bob.Say("/etc/hosts is no command", g.id)
	g.WaitTask(bob.StartTask(g.id, "/status alone"), room.TaskFailed)
	g.idle()
	g.want(g.requests(), "say first", "/etc/hosts is no command")
	g.WaitTask(task, room.TaskCompleted)
}

func TestAReviewIsNeverASlashCommand(t *testing.T) {
	g := ours(t).start()
	task := g.task("permit")
	g.Send(roomtest.Frame{Type: room.FrameRequestChanges, RequestID: g.WaitApproval().RequestID, Text: "/status is the wrong route"})
	g.WaitText("chose reject")
	g.WaitTask(task, room.TaskCompleted)
	g.idle()
	g.contains(g.lastPrompt().text(), "asked for changes", "/status is the wrong route")
}

func TestFollowUpReturnsATaskToWorking(t *testing.T) {
	g := ours(t).start()
	task := g.run("say one")
	g.SayInTask(task, "say two && stop refusal")
	g.WaitTask(task, room.TaskFailed)
	g.SayInTask(task, "touch three && say three")
	g.WaitTask(task, room.TaskCompleted)
	g.want(g.steps(task), "accepted", "completed", "accepted", "failed", "accepted", "completed")
}

func TestRequestForChangesGoesFirstAndKeepsTheTaskWorking(t *testing.T) {
	g := ours(t).start()
	task := g.task(`edit a.txt x && result {"status":"blocked","answer":"Refused."}`)
	card := g.WaitApproval()
	g.SayInTask(task, "say later")
	g.Send(roomtest.Frame{Type: room.FrameRequestChanges, RequestID: card.RequestID, Text: "touch tabs && say use tabs"})
	g.WaitTask(task, room.TaskCompleted)
	g.want(g.steps(task), "accepted", "completed")
	if asked := g.requests(); len(asked) != 3 || !strings.Contains(asked[1], "use tabs") || g.exists("a.txt") {
		t.Errorf("requests = %q; file exists %v", asked, g.exists("a.txt"))
	}
}

func TestLongRepliesArriveWhole(t *testing.T) {
	profiles(t, func(t *testing.T, g *rig) {
		task := g.start().run("chunks 5000")
		var got, want []string
		for _, e := range g.State().Events {
			if e.ScopeID == room.Scope(task) {
				got = append(got, strings.Fields(e.Text)...)
			}
		}
		for n := 1; n <= 5000; n++ {
			want = append(want, fmt.Sprint(n))
		}
		if !slices.Equal(got, want) {
			t.Errorf("got %d numbers, want 1 to 5000 in order", len(got))
		}

		g.run("huge 1")
		g.WaitText("The whole text is attached")
		size := 0
		for _, e := range g.State().Events {
			if e.Attachment != nil {
				size += len(g.Download(e.Attachment.ID))
			}
		}
		if size != 1<<20 {
			t.Errorf("the attachments hold %d bytes, want 1 MiB", size)
		}
	})
}

func TestAttachmentsReachTheHarness(t *testing.T) {
	profiles(t, func(t *testing.T, g *rig) {
		brief := "say " + strings.Repeat("long ", 1000) + "end"
		g.start().run(brief)
		g.want(g.requests(), brief)

		large := []byte(strings.Repeat("é", 100_000))
		g.Upload(room.Upload{FileName: "large.txt", MimeType: "text/plain", Data: large})
		g.Upload(room.Upload{FileName: "notes.md", MimeType: "text/markdown", Data: []byte("amber")})
		for range 3 {
			g.Upload(room.Upload{FileName: "shot.png", MimeType: "image/png", Data: []byte("\x89PNG\r\n\x1a\n")})
		}
		g.ask("", "say seen")
		g.contains(g.WaitText("The file").Text, "`large.txt` was too long", "`shot.png` could not be shown")
		sent := g.lastPrompt()
		g.contains(sent.text(), "amber", "Only its first")
		g.lacks(sent.text(), "\uFFFD")
		if len(sent.Params.Prompt) != 3 {
			t.Errorf("%d blocks, want the text and two images", len(sent.Params.Prompt))
		}
		files := sent.Params.Meta.Free4chat.Attachments
		if whole, err := os.ReadFile(strings.Split(files[len(files)-1].Note, `"`)[1]); err != nil || len(whole) != len(large) {
			t.Errorf("the saved file has %d bytes (%v)", len(whole), err)
		}
	})
}

func TestSecretsNeverReachTheRoomOrTheDisk(t *testing.T) {
	profiles(t, func(t *testing.T, g *rig) {
		const secret = "canary-0123456789"
		g.config.Harness.AgentEnv = []string{"CANARY=" + secret}
		g.start().task("env && await go")
		if !g.strict {
			g.Wait("progress", func(s room.State) bool { return strings.Contains(toJSON(s.Agents), "CANARY=[REDACTED]") })
		}
		g.proceed()
		g.WaitText("CANARY=[REDACTED]")
		_, err := g.agent.Collab(t.Context(), room.CollabArgs{TargetParticipantID: g.ParticipantID, Summary: secret, Details: map[string]string{"key": secret}})
		must(t, err)
		file, err := g.agent.Attach(t.Context(), room.AttachmentArgs{FileName: "env.txt", MimeType: "text/plain", DataBase64: "Y2FuYXJ5LTAxMjM0NTY3ODk="})
		must(t, err)
		work, err := g.disk.Load(g.config.InstanceID)
		must(t, err)
		g.lacks(toJSON(g.State())+string(g.Download(file.ID))+toJSON(work), secret)
	})
}

func toJSON(v any) string {
	data, _ := json.Marshal(v)
	return string(data)
}

func TestProgressShowsWorkButNoThoughts(t *testing.T) {
	g := ours(t).start()
	g.task("think private && plan Read | Write && say So far && await go")
	shown := toJSON(g.Wait("progress", func(s room.State) bool { return strings.Contains(toJSON(s.Agents), "So far") }).Agents)
	g.contains(shown, "Write", "working")
	g.lacks(shown, "private")
	g.proceed()
	g.Wait("the progress to clear", func(s room.State) bool {
		return !strings.Contains(toJSON(s.Agents), "So far") && !strings.Contains(toJSON(s.Agents), "working")
	})
}

func TestStepsShowWhileTheTurnRuns(t *testing.T) {
	g := ours(t).start()
	g.task("run echo so far; exit 3 && await go")
	g.Decide(g.WaitApproval(), room.AllowOnce)
	g.Wait("the command's end", func(s room.State) bool { return strings.Contains(toJSON(s.Agents), `"exitCode":3,"output":"so far"`) })
	g.proceed()
}

func TestADraftDoesNotOutlastTheCardThatItLedUpTo(t *testing.T) {
	g := ours(t).start()
	drafted := func(s room.State) bool { return strings.Contains(toJSON(s.Agents), "Proposing") }
	g.task("say Proposing && permit && await go")
	g.Wait("the draft", drafted)
	g.Decide(g.WaitApproval(), room.AllowOnce)
	g.Wait("the draft to go", func(s room.State) bool { return !drafted(s) })
	g.proceed()
	g.WaitText("Proposing")
}

func TestNoticesAreShownInEitherRoom(t *testing.T) {
	profiles(t, func(_ *testing.T, g *rig) {
		g.config.Notices = []string{"This is a demo."}
		g.with("--meta", `{"protoagent":{"provider":"p","model":"m","notice":"Add a model."}}`).start()
		g.want([]string{g.agent.Welcome().Model, g.agent.Welcome().Notice}, "p/m", "Add a model.")
		shown := toJSON(g.Wait("the notices", func(s room.State) bool { return strings.Contains(toJSON(s), "This is a demo.") }))
		g.contains(shown, "Add a model.", "custom Harness")
		g.lacks(shown, g.dir)
	})
}

func TestModeChangeIsAuditedAsAStandingGrant(t *testing.T) {
	g := ours(t).start()
	task := g.run("say ready")
	g.Send(roomtest.Frame{Type: room.FrameSetMode, TaskRequestID: task, ModeID: "auto"})
	g.waitTask(task, "the mode", func(t room.Task) bool { return t.ModeID == "auto" })
	if audit, err := g.disk.Audit(); err != nil || len(audit) != 1 || !audit[0].Standing || audit[0].Who != "Ada" || audit[0].TaskID != task {
		t.Errorf("audit = %+v, %v", audit, err)
	}
	g.contains(g.ask(task, "session"), "mode=auto")
	g.contains(g.ask("", "session"), "mode=ask")

	// What the session itself narrows is not widened again.
	g.ask(task, `raw {"jsonrpc":"2.0","method":"session/update","params":{"sessionId":"$SESSION","update":{"sessionUpdate":"current_mode_update","currentModeId":"ask"}}}`)
	g.ask(task, "say next")
	if n := len(g.received("session/set_mode")); n != 1 {
		t.Errorf("the mode was set %d times, want once", n)
	}
}

func TestBrokenHarnessLeavesNoTraceInTheRoom(t *testing.T) {
	g := ours(t).with("--fail", "login")
	if _, err := resident.Start(t.Context(), g.config); acp.CodeOf(err) != acp.CodeSignIn {
		t.Errorf("Start: %v, want advice to sign in", err)
	}
	if s := g.State(); len(s.Participants)+len(s.Away) != 1 {
		t.Errorf("participants: %+v, away: %+v", s.Participants, s.Away)
	}
}
