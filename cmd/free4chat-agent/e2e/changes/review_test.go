package changes

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"free4chat-agent/acp/acptest"
	"free4chat-agent/room"
	"free4chat-agent/room/server/roomtest"
	"free4chat-agent/runtime/store"
)

func TestATaskBecomesAChangeThatIsAppliedAndReverted(t *testing.T) {
	w := start(t)
	w.WriteFile("b.txt", "the operator's own edit\n")
	c := w.work(`edit a.txt one\n2\nthree\n && exec cat b.txt && exec echo new > c.txt && exec git add -A; git -c user.name=A -c user.email=a@b commit -qm mine`)
	task := c.TaskRequestID
	if paths(c.Files) != "a.txt c.txt" || !c.Passed() || c.Checks[0].Output != "checked" || !c.Base.Uncommitted || c.Base.Branch != "main" {
		t.Fatalf("the Change is %+v", c.ChangeReport)
	}
	wantText(t, c.Summary, "the operator's own edit")
	if patch := w.ChangePatch(c); room.Digest([]byte(patch)) != c.Digest || patch != w.OK("change", "diff", c.ChangeID) {
		t.Errorf("the patch does not have the digest %s:\n%s", c.Digest, patch)
	}
	w.outcome(task, room.InReview, room.TaskWaiting)
	w.wantStatus(" M b.txt")

	w.land(c, room.DoApply, room.ChangeApplied)
	w.wantFile("a.txt", "one\n2\nthree\n")
	w.wantStatus(" M a.txt\n M b.txt\n?? c.txt")
	if !w.outcome(task, room.Applied, room.TaskCompleted).Verified {
		t.Error("the Task is not verified")
	}
	entries := audit(w.Machine)
	if len(entries) != 1 || entries[0].Who != "Ada" || entries[0].Fingerprint != c.Digest || entries[0].OptionID != "apply" {
		t.Errorf("the audit record is %+v", entries)
	}

	// The Task goes on, and its next Change holds only the new work.
	w.SayInTask(task, "edit d.txt more && prompt")
	next := w.WaitChange(task, room.ChangeOpen)
	if wantText(t, next.Summary, "Your last Change was applied"); paths(next.Files) != "d.txt" || next.ChangeID == c.ChangeID {
		t.Errorf("the next Change is %+v", next.ChangeReport)
	}
	w.land(next, room.DoDiscard, room.ChangeDiscarded)
	w.land(c, room.DoRevert, room.ChangeReverted)
	w.wantStatus(" M b.txt")
	w.outcome(task, room.Reverted, room.TaskCompleted)
	w.land(w.land(next, room.DoRestore, room.ChangeOpen), room.DoApply, room.ChangeApplied)
	w.wantFile("d.txt", "more")
}

func TestAQuestionLeavesNoChangeAndItsCopyFollowsTheProject(t *testing.T) {
	w := start(t)
	task := w.StartTask(w.agent, "exec cat b.txt")
	w.outcome(task, room.Answered, room.TaskCompleted)
	w.WriteFile("b.txt", "later\n")
	w.SayInTask(task, "exec cat b.txt")
	w.WaitText("later")

	// Work that is taken back leaves none either.
	w.SayInTask(task, "edit c.txt x")
	w.WaitChange(task, room.ChangeOpen)
	w.SayInTask(task, "exec rm c.txt")
	w.Wait("the Change to go", func(s room.State) bool { return len(s.Changes) == 0 })
	w.outcome(task, room.Answered, room.TaskCompleted)
}

func TestACommitTouchesNoFileAndIsPushed(t *testing.T) {
	m := newProject(t)
	remote := filepath.Join(m.Home, "remote.git")
	m.Git("init", "--bare", remote)
	m.Git("remote", "add", "origin", remote)
	hook := "#!/bin/sh\necho 'Open https://forge.invalid/pull/new'\n"
	if err := os.WriteFile(filepath.Join(remote, "hooks", "post-receive"), []byte(hook), 0o755); err != nil {
		t.Fatal(err)
	}
	w := open(t, m, "--push", "origin")
	w.WriteFile("b.txt", "not to be committed\n")
	c := w.work("edit c.txt sea")
	frame := roomtest.Decision(c, room.DoCommit)
	frame.Message = "Add the sea"
	w.Send(frame)
	c = w.WaitChange(c.TaskRequestID, room.ChangeCommitted)
	if c.Branch != "free4chat/add-the-sea" || !c.Pushes || !c.Pushed || c.Link != "https://forge.invalid/pull/new" {
		t.Fatalf("committed as %+v", c.ChangeReport)
	}
	want := "Operator\nAdd the sea\n\nRequested-by: Ada\nApproved-by: Ada\n\n\nc.txt"
	if got := w.Git("--git-dir", remote, "show", "--format=%an%n%B", "--name-only", c.Branch); got != want {
		t.Errorf("the remote has %q, want %q", got, want)
	}
	w.wantStatus(" M b.txt")

	// Further work builds on that commit, which the project's files lack.
	w.SayInTask(c.TaskRequestID, "exec cat c.txt c.txt > d.txt")
	next := w.land(w.WaitChange(c.TaskRequestID, room.ChangeOpen), room.DoCommit, room.ChangeCommitted)
	if !next.Stacked || next.Base != (room.Base{Branch: c.Branch, Commit: w.Git("rev-parse", c.Branch)}) {
		t.Errorf("the second Change says that it is from %+v", next.Base)
	}
	if w.Git("show", next.Branch+":d.txt") != "seasea" || w.Git("rev-parse", next.Branch+"^") != w.Git("rev-parse", c.Branch) {
		t.Errorf("the second commit is:\n%s", w.Git("log", "--stat", next.Branch))
	}
}

func TestFailingChecksGoBackToTheAgentTwiceAtMost(t *testing.T) {
	w := start(t)
	mended := w.work("edit c.txt BROKEN && then edit c.txt fine")
	if mended.Revision != 2 || !mended.Passed() {
		t.Errorf("after one repair: %+v", mended.ChangeReport)
	}
	told := w.work("edit c.txt BROKEN && then prompt")
	wantText(t, w.WaitText("These checks fail").Text, "$ sh check.sh", "c.txt")
	if told.Revision != 1 || told.Passed() {
		t.Errorf("after a repair that changed nothing: %+v", told.ChangeReport)
	}

	c := w.work("edit c.txt BROKEN && then edit c.txt BROKEN 2 && then edit c.txt BROKEN 3 && then edit c.txt fine")
	if c.Revision != 3 || c.Checks[0].Status != room.CheckFailed || c.Checks[0].FailedBefore {
		t.Fatalf("after two repairs: %+v", c.ChangeReport)
	}
	w.Choose(c, room.DoApply)
	w.noted(c, "a check fails")
	w.wantStatus("")
	force := roomtest.Decision(c, room.DoApply)
	force.Force = true
	w.Send(force)
	if w.outcome(c.TaskRequestID, room.Applied, room.TaskCompleted).Verified {
		t.Error("a Change that fails its check is verified")
	}

	// Now the project itself fails, which is not the next Change's doing.
	old := w.work("edit d.txt dee")
	if !old.Checks[0].FailedBefore {
		t.Errorf("the failure counts as new: %+v", old.Checks)
	}
	w.land(old, room.DoApply, room.ChangeApplied)
}

func TestChecksAreThoseOfTheCopysStartAndSeeOnlyTheRevision(t *testing.T) {
	w := start(t)
	c := w.work(`edit c.txt BROKEN && exec echo '{"checks":[{"id":"lint","argv":["true"]}]}' > .protoagent/project.json`)
	if c.Passed() || len(c.Touches) != 1 || c.Touches[0].Kind != room.TouchChecks {
		t.Errorf("the Change is %+v", c.ChangeReport)
	}
}

func TestChecksHaveThePackagesThatTheAgentInstalled(t *testing.T) {
	for _, flag := range []string{"--sandbox", "--no-sandbox", "--lanes=1"} { // the last has only its checks inside
		t.Run(flag, func(t *testing.T) {
			m := newProject(t)
			m.Commit(map[string]string{"package.json": "{}", "check.sh": "cat node_modules/old/a node_modules/new/b", "node_modules/old/a": "old "})
			w := open(t, m, flag)
			task := w.StartTask(w.agent, "exec mkdir node_modules/new; echo new > node_modules/new/b; echo >> package.json")
			if flag == "--no-sandbox" {
				w.Decide(w.WaitApproval(), room.AllowOnce)
			}
			if c := w.WaitChange(task, room.ChangeOpen); !c.Passed() || c.Checks[0].Output != "old new" {
				t.Errorf("the checks are %+v", c.Checks)
			}
			if _, err := os.Stat(filepath.Join(m.Project, "node_modules", "new")); err == nil {
				t.Error("the package is in the project")
			}
		})
	}
}

func TestTwoChangesThatPassAloneDoNotBothLandUnnoticed(t *testing.T) {
	w := start(t)
	changes := []room.Change{w.work("edit c.txt TAKEN\\n"), w.work("edit d.txt TAKEN\\n && then exec rm d.txt; echo free > e.txt")}
	w.land(changes[0], room.DoApply, room.ChangeApplied)
	w.Choose(changes[1], room.DoApply)
	if c := w.noted(changes[1], "merge with the project"); !c.Merged || !c.Forceable {
		t.Errorf("the second Change is %+v", c.ChangeReport)
	}
	w.wantStatus("?? c.txt")

	w.RequestChanges(changes[1], "Please mend that.")
	w.land(w.revised(changes[1]), room.DoApply, room.ChangeApplied)
	w.wantStatus("?? c.txt\n?? e.txt")
}

func TestAConflictWritesNothingAndTheAgentResolvesIt(t *testing.T) {
	w := start(t)
	c := w.work(`edit a.txt one\nAgent\nthree\n && edit c.txt sea && then exec grep -v '^[<=>|]\|two' a.txt > both; mv both a.txt`)
	w.WriteFile("a.txt", "one\noperator\nthree\n")
	if c = w.land(c, room.DoApply, room.ChangeConflict); !slices.Equal(c.Conflicts, []string{"a.txt"}) {
		t.Errorf("the conflicts are %q", c.Conflicts)
	}
	w.wantStatus(" M a.txt")
	w.Choose(c, room.DoResolve)
	w.land(w.revised(c), room.DoApply, room.ChangeApplied)
	if got := w.ReadFile("a.txt"); !strings.Contains(got, "operator\n") || !strings.Contains(got, "Agent\n") || strings.Contains(got, "<<<") {
		t.Errorf("a.txt holds %q", got)
	}
}

func TestAChangeShowsItsConflictAsSoonAsAnotherLands(t *testing.T) {
	w := start(t)
	first, second := w.work("edit b.txt first"), w.work("edit b.txt second")
	w.land(first, room.DoApply, room.ChangeApplied)
	w.WaitChange(second.TaskRequestID, room.ChangeConflict)
	w.land(first, room.DoRevert, room.ChangeReverted)
	w.land(w.WaitChange(second.TaskRequestID, room.ChangeOpen), room.DoApply, room.ChangeApplied)
}

func TestTheSecondApproverSeesTheFirstOnesCommitMessage(t *testing.T) {
	w := start(t, "--approvals", "2")
	c := w.work("edit c.txt sea")
	frame := roomtest.Decision(c, room.DoCommit)
	frame.Message = "Add the sea"
	w.Send(frame)
	bo := roomtest.Join(t, w.Send(roomtest.Frame{Type: room.FrameInviteCreate, Role: room.Approver}).Invite.URL, "Bo").Review()
	bo.Choose(bo.WaitFor("the message", func(c room.Change) bool { return c.Message == frame.Message }), room.DoCommit)
	wantText(t, w.Git("log", "-1", "--format=%B", w.WaitChange(c.TaskRequestID, room.ChangeCommitted).Branch), "Add the sea\n", "Approved-by: Ada\nApproved-by: Bo")
}

func TestFourTasksRunSideBySide(t *testing.T) {
	w := start(t, "--no-sandbox")
	var tasks []string
	for i := range 4 {
		tasks = append(tasks, w.StartTask(w.agent, fmt.Sprintf("edit a.txt task %d && run cat a.txt", i)))
	}
	cards := w.Wait("four cards", func(s room.State) bool { return len(s.Approvals) == 4 }).Approvals
	for _, card := range slices.Backward(cards) {
		w.Decide(card, room.AllowOnce)
		w.WaitText(fmt.Sprint("task ", slices.Index(tasks, card.TaskRequestID)))
	}
	w.wantStatus("")
}

func TestWithNoSandboxCommandsAndChecksNeedACardThatLeadsToTheChange(t *testing.T) {
	w := start(t, "--no-sandbox")
	task := w.StartTask(w.agent, "edit c.txt sea && run echo more > d.txt")
	card := w.WaitApproval()
	soFar := w.WaitFor("the Change so far", func(c room.Change) bool { return c.ChangeID == card.Review.ChangeID })
	if paths(soFar.Files) != "c.txt" || soFar.Busy == "" {
		t.Errorf("the card leads to %+v", soFar.ChangeReport)
	}
	w.Decide(card, room.AllowOnce)
	if card = w.WaitApproval(); card.Command != "sh check.sh" || card.Review.ChangeID != soFar.ChangeID {
		t.Fatalf("the second card is %+v", card)
	}
	w.Decide(card, room.RejectOnce)
	c := w.WaitChange(task, room.ChangeOpen)
	if c.Revision != 1 || paths(c.Files) != "c.txt d.txt" || !c.ChecksWait || c.Checks[0].Status != "unverified" {
		t.Fatalf("after Reject: %+v", c.ChangeReport)
	}
	w.Choose(c, room.DoCheck)
	w.WaitFor("the check to pass", func(c room.Change) bool { return c.State == room.ChangeOpen && c.Passed() })
}

func TestAWriteThatLeavesTheCopyIsACardThatSaysSo(t *testing.T) {
	w := start(t)
	task := w.StartTask(w.agent, "edit "+filepath.Join(w.Project, "b.txt")+" direct")
	card := w.WaitApproval()
	wantText(t, strings.Join(card.Review.Caveats, " "), "operator's own files")
	w.Decide(card, room.AllowOnce)
	w.outcome(task, room.Changed, room.TaskCompleted)

	for _, script := range []string{"exec ln -s " + w.Home + " out && edit out/x y", "edit .git/config x", "edit node_modules/x.js y", "edit .claude/settings.json {}"} {
		w.StartTask(w.agent, script)
		w.Decide(w.WaitApproval(), room.RejectOnce)
	}
}

func TestPrivateFilesAreNamedAndCanBeShared(t *testing.T) {
	m := newProject(t)
	m.Setenv("SERVICE_TOKEN", "a-known-credential")
	for name, content := range map[string]string{".env": "private", "sub/.env": "shared", "node_modules/x/index.js": "installed"} {
		m.WriteFile(name, content)
	}
	w := open(t, m, "--share", "sub/.env", "--agent-env", "SERVICE_TOKEN")
	c := w.work(`exec cat .env sub/.env node_modules/x/index.js 2>/dev/null; echo changed > node_modules/x/index.js; echo "$SERVICE_TOKEN" > c.txt`)
	if !strings.HasPrefix(c.Summary, "sharedinstalled") || paths(c.Files) != "c.txt" {
		t.Errorf("the Change is %+v", c.ChangeReport)
	}
	if patch := w.ChangePatch(c); strings.Contains(patch, "a-known-credential") || !c.Redacted {
		t.Errorf("the Room has the patch:\n%s", patch)
	}
	w.wantFile("node_modules/x/index.js", "installed")
	w.Wait("the private file to be named", func(s room.State) bool {
		return s.Tasks[0].Workplace != nil && slices.Equal(s.Tasks[0].Workplace.Private, []string{".env"})
	})
}

func TestAnApproverCanHaveOneTaskWorkInPlace(t *testing.T) {
	w := start(t)
	task := w.Send(roomtest.Frame{Type: room.FrameCollabRequest, TargetParticipantID: w.agent, Summary: "edit b.txt here", InPlace: true}).RequestID
	w.Decide(w.WaitApproval(), room.AllowOnce)
	w.outcome(task, room.Changed, room.TaskCompleted)
	w.wantFile("b.txt", "here")
}

func TestAHarnessThatActsUnaskedTakesWorkFromApproversOnly(t *testing.T) {
	w := start(t, "--agent-mode", "auto")
	guest := roomtest.Join(t, w.up.RoomURL, "Bo")
	wantText(t, guest.WaitTask(guest.StartTask(w.agent, "exec echo hi"), room.TaskFailed).Cause, "--trust-collaborators")
	w.up.Interrupt()

	w = open(t, w.Machine, "--agent-mode", "auto", "--trust-collaborators")
	guest = roomtest.Join(t, w.up.RoomURL, "Bo")
	guest.WaitTask(guest.StartTask(w.agent, "exec echo hi"), room.TaskCompleted)
}

func TestAWideModeThatAnApproverChoseIsNotForCollaborators(t *testing.T) {
	w := start(t)
	w.Send(roomtest.Frame{Type: room.FrameSetMode, TargetParticipantID: w.agent, ModeID: "auto"})
	guest := roomtest.Join(t, w.up.RoomURL, "Bo")
	wantText(t, guest.WaitTask(guest.StartTask(w.agent, "run echo hi"), room.TaskFailed).Cause, "--trust-collaborators")
}

func TestSeveralApprovalsMustBeOfDifferentPeopleAndOneRevision(t *testing.T) {
	w := start(t, "--approvals", "2")
	c := w.work("edit c.txt sea")
	approvals := func(n int) {
		t.Helper()
		w.WaitFor(fmt.Sprint(n, " approvals"), func(c room.Change) bool {
			return len(c.ApprovedBy) == n && c.Pending == nil && c.State == room.ChangeOpen
		})
		w.wantStatus("")
	}
	w.Choose(c, room.DoApply)
	approvals(1)
	roomtest.Join(t, w.up.OwnerURL, "Ada's phone").Review().Choose(c, room.DoApply)
	approvals(1)
	w.SayInTask(c.TaskRequestID, "edit c.txt ocean")
	c = w.revised(c)
	approvals(0)

	bo := roomtest.Join(t, w.up.RoomURL, "Bo")
	w.Send(roomtest.Frame{Type: room.FrameSetRole, TargetParticipantID: bo.ParticipantID, Role: room.Approver})
	bo.Review().Choose(c, room.DoApply)
	approvals(1)
	if c = w.land(c, room.DoApply, room.ChangeApplied); c.DecidedBy != "Bo and Ada" {
		t.Errorf("it was decided by %q", c.DecidedBy)
	}
	if n := len(slices.DeleteFunc(audit(w.Machine), func(d store.Decision) bool { return d.Kind != "change" })); n != 4 {
		t.Errorf("the audit record has %d of the 4 choices", n)
	}
}

func TestAHandOverCarriesTheChange(t *testing.T) {
	w := start(t)
	elsewhere := filepath.Join(w.Home, "clone")
	w.Git("clone", ".", elsewhere)
	var joined struct{ ParticipantID string }
	w.JSON(&joined, "room", "join", w.up.RoomURL, "--json", "--name", "Wren", "--agent-command", acptest.Agent(t), "--project", elsewhere)
	first := w.work("edit c.txt sea")

	w.Send(roomtest.Frame{Type: room.FrameHandOver, TaskRequestID: first.TaskRequestID, TargetParticipantID: joined.ParticipantID, Text: "Yours now.\nedit d.txt dee"})
	c := w.WaitFor("Wren's Change", func(c room.Change) bool { return c.Agent.ID == joined.ParticipantID && c.State == room.ChangeOpen })
	if paths(c.Files) != "c.txt d.txt" || len(w.Reviewer.State().Changes) != 1 {
		t.Errorf("the Room has %+v", w.Reviewer.State().Changes)
	}
	w.land(c, room.DoApply, room.ChangeApplied)
	w.outcome(c.TaskRequestID, room.Applied, room.TaskCompleted)
	if data, _ := os.ReadFile(filepath.Join(elsewhere, "c.txt")); string(data) != "sea" || listed(w.Machine)[0].State != room.ChangeDiscarded {
		t.Errorf("c.txt holds %q, and the daemon has %+v", data, listed(w.Machine))
	}
}

func TestAHostedRoomGetsThePatchAndACard(t *testing.T) {
	m := newProject(t)
	server := m.Serve("--strict", "--no-rate-limits", "--no-media")
	var created struct{ Invite room.Invite }
	m.JSON(&created, "create", "--name", "Wren", "--project", ".", "--agent-command", acptest.Agent(t), "--approval-timeout", "1h")
	ada := roomtest.Join(t, room.Link{Origin: server.URL, RoomID: created.Invite.RoomID}.String(), "Ada")
	choose := func(option string) room.Approval {
		t.Helper()
		var card room.Approval
		ada.Wait("a card with "+option, func(s room.State) bool {
			for _, card = range slices.Backward(s.Approvals) {
				return slices.ContainsFunc(card.Options, func(o room.Option) bool { return o.OptionID == option })
			}
			return false
		})
		ada.Send(roomtest.Frame{Type: room.FramePermissionResponse, RequestID: card.RequestID, SelectedOptionID: option})
		return card
	}
	task := ada.StartTask(ada.WaitAgent().ID, "edit c.txt sea")
	file := ada.WaitEvent("the patch", func(e room.Event) bool { return e.Attachment != nil }).Attachment
	card := choose("apply")
	wantText(t, card.Summary, file.FileName, "lint passed")
	wantText(t, string(ada.Download(file.ID)), "+sea")
	ada.WaitText("was applied by")
	if m.ReadFile("c.txt") != "sea" {
		t.Error("the Change is not in the project")
	}
	ada.SayInTask(task, "/review")
	choose("revert")
	ada.WaitText("was reverted by")
	if status := m.Git("status", "--short"); status != "" {
		t.Errorf("after Revert: %s", status)
	}
}

func TestInARoomWhoseIDCanBeGuessedOnlyKnownPeopleDecide(t *testing.T) {
	for _, profile := range []string{"--strict", "--no-media"} {
		t.Run(profile, func(t *testing.T) {
			m := newProject(t)
			server := m.Serve(profile, "--no-rate-limits")
			join := func(id string, flags ...string) (first, second *roomtest.Human) {
				m.OK(append([]string{"join", "--room", id, "--name", "Wren", "--project", ".", "--in-place", "--agent-command", acptest.Agent(t)}, flags...)...)
				link := room.Link{Origin: server.URL, RoomID: id}.String()
				first = roomtest.Join(t, link, "Ada")
				first.StartTask(first.WaitAgent().ID, "run echo ran >> "+id)
				first.WaitApproval()
				second = roomtest.Join(t, link, "Bo")
				second.Decide(second.WaitApproval(), room.AllowOnce)
				return first, second
			}
			ada, bo := join("standup")
			ada.WaitText("approvers add " + bo.ParticipantID)
			card := ada.WaitApproval()
			if _, err := os.Stat(filepath.Join(m.Project, "standup")); err == nil {
				t.Fatal("a stranger's click ran the command")
			}
			wantText(t, m.Run("approvers", "add", "nobody").Stderr, "peers")
			wantText(t, m.OK("approvers", "add", bo.ParticipantID), ada.ParticipantID, bo.ParticipantID)
			bo.Decide(card, room.AllowOnce)
			ada.WaitTask(card.TaskRequestID, room.TaskCompleted)

			ada, _ = join("open", "--approvers", "anyone")
			ada.WaitTask(ada.State().Tasks[0].RequestID, room.TaskCompleted)
			if m.ReadFile("standup")+m.ReadFile("open") != "ran\nran\n" {
				t.Error("a command did not run exactly once")
			}
		})
	}
}
