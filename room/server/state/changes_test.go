package state_test

import (
	"errors"
	"fmt"
	"strings"
	"testing"

	"free4chat-agent/internal/diff"
	"free4chat-agent/room"
	"free4chat-agent/room/server/roomtest"
	"free4chat-agent/room/server/state"
	"free4chat-agent/room/server/state/changes"
)

func patchOf(path, before, after string) string {
	lines := func(words string) string { return strings.ReplaceAll(words, " ", "\n") + "\n" }
	return diff.Unified(diff.Change{OldPath: path, NewPath: path, Old: lines(before), New: lines(after)}).Text
}

// patches are those that the scenarios name.
var patches = map[string]string{
	"one":   patchOf("a.go", "top old end", "top keep wrong end") + patchOf("b.go", "b", "B"),
	"two":   patchOf("a.go", "top old end", "new top keep right end") + patchOf("b.go", "b", "B"),
	"since": patchOf("a.go", "top keep wrong end", "new top keep right end"),
	"three": patchOf("a.go", "top old end", "new top keep right end"),
}

func (s *stage) report(agent state.Agent, verb, body string) error {
	a, err := agent.Reporter()
	switch {
	case err != nil:
		return err
	case verb == "unchange":
		return a.Withdraw(parse[room.ChangeWithdrawal](s, body))
	case verb == "comment":
		return a.Comment(parse[room.ChangeComment](s, body))
	case verb == "workplace":
		return a.SetWorkplace(parse[room.Workplace](s, body))
	}
	report := parse[room.ChangeReport](s, body)
	if verb == "patch" {
		p, err := a.ReadPatch(report.Digest)
		if err == nil {
			s.say("%d files", len(p.Files))
		}
		return err
	}
	receipt, err := a.Report(report)
	if len(receipt.Missing) == 0 {
		return err
	}
	for _, digest := range receipt.Missing {
		for name, text := range patches {
			if p := changes.ReadPatch([]byte(text)); p.Digest == digest {
				s.say("sends the patch %s", name)
				s.failed(a.AddPatch(p))
			}
		}
	}
	_, err = a.Report(report)
	return err
}

func (s *stage) showChanges(view room.State) {
	for _, c := range view.Changes {
		s.say("%s of %s is %s at revision %d, approved by %v, viewed %v", c.ChangeID, c.Agent.Name, c.State, c.Revision, c.ApprovedBy, c.Viewed)
		if c.Pending != nil {
			s.say("  %s chose %s", c.Pending.Name, c.Pending.Action)
		}
		for _, t := range c.Threads {
			s.say("  %s at %s:%d %q has %d%s%s", t.ID, t.Path, t.Line, t.Quote, len(t.Replies),
				unless(!t.Outdated, ", outdated"), unless(t.ResolvedBy == "", ", resolved by "+t.ResolvedBy))
		}
	}
	for _, t := range view.Tasks {
		if w := t.Workplace; w != nil {
			s.say("%s works from %s without %v", t.RequestID, w.Base.Branch, w.Private)
		}
	}
	for _, a := range view.Agents {
		if w := a.Workplace; w != nil {
			s.say("Room chat works from %s without %v", w.Base.Branch, w.Private)
		}
	}
}

func (s *stage) showChangeMarks(e room.Event) {
	switch {
	case e.Decision != nil && e.Decision.Person != "":
		s.say("  by the %s who is %s", e.Participant.Role, e.Decision.Person)
	case e.HandOver != nil && e.HandOver.Change != nil:
		s.say("  carrying %s", e.HandOver.Change.ChangeID)
	case e.Collab != nil && e.Collab.InPlace:
		s.say("  in place")
	}
}

// publish reports a Change in Room chat, whose patch is text.
func publish(a *auditor, id string, to room.ChangeState, text string) error {
	_, bot := a.cast()
	reporter, _ := bot.Reporter()
	p := changes.ReadPatch([]byte(text))
	if err := reporter.AddPatch(p); err != nil {
		return err
	}
	_, err := reporter.Report(room.ChangeReport{ChangeID: id, Revision: 1, Digest: p.Digest, State: to})
	return err
}

func TestAPatchIsWrittenOnceAndGoesWithItsChange(t *testing.T) {
	a := furnished(t)
	large := patchOf("a.go", "a", strings.Repeat("line ", 100_000))
	a.must(nil, publish(a, "large", room.ChangeChecking, large))
	if written := a.disk.save(a.room); written < len(large) || written > 2*len(large) {
		t.Errorf("a patch of %d bytes wrote %d", len(large), written)
	}
	a.must(nil, publish(a, "large", room.ChangeOpen, large))
	a.stage.play(`olga change-comment {changeId:"large", path:"a.go", line:7, text:"Why?"}`)
	if written := a.disk.save(a.room); written > 2000 {
		t.Errorf("a report and a comment wrote %d bytes", written)
	}
	a.play(`bot unchange {changeId:"large"}`)
	for key := range a.disk {
		if kind, _, _ := strings.Cut(key, "/"); kind == "patch" || kind == "change" || kind == "notes" {
			t.Errorf("%s is left", key)
		}
	}
}

func TestPatchesOfEndedChangesMakeWayForThoseThatWait(t *testing.T) {
	a := furnished(t)
	filler := strings.Repeat("x", room.MaxPatchBytes-1)
	const fit = changes.MaxPatchBytes / room.MaxPatchBytes
	a.must(nil, publish(a, "ended", room.ChangeApplied, filler+"e"))
	for i := range fit {
		a.must(nil, publish(a, fmt.Sprint("waits", i), room.ChangeOpen, fmt.Sprint(filler, i)))
	}
	if err := publish(a, "extra", room.ChangeOpen, "x"); !errors.Is(err, room.CodeOverBudget) {
		t.Errorf("one patch too many: %v", err)
	}
	olga, _ := a.cast()
	for i, c := range olga.State(room.Query{}).Changes {
		if lost := c.NoPatch != ""; lost != (i == 0) {
			t.Errorf("%s says %q of its patch", c.ChangeID, c.NoPatch)
		}
	}
}

func TestAWaitingChangeAndItsTaskOutlastRetention(t *testing.T) {
	a := furnished(t)
	a.stage.play(`olga collab-request {requestId:"kept", targetParticipantId:$bot, summary:"x"}`)
	a.stage.play(`bot change {changeId:"waits", taskRequestId:"kept", revision:1, digest:#one, state:"open"}`)
	a.stage.play(`bot failed {requestId:"kept", summary:"It crashed."}`)
	olga, bot := a.cast()
	for i := range 300 {
		id := send(t, olga, roomtest.Frame{Type: room.FrameCollabRequest, TargetParticipantID: bot.ID, Summary: "x"}).RequestID
		a.must(bot.Collab(room.Completed, room.CollabArgs{RequestID: id, Summary: "x"}))
		a.must(nil, publish(a, fmt.Sprint("ended", i), room.ChangeDiscarded, "x"))
	}
	view := olga.State(room.Query{})
	if view.TasksGone == 0 || view.Tasks[1].RequestID != "kept" || view.Changes[0].ChangeID != "waits" || len(view.Changes) != 257 {
		t.Errorf("%d Tasks made way; %s and %s are left, of %d Changes", view.TasksGone, view.Tasks[1].RequestID, view.Changes[0].ChangeID, len(view.Changes))
	}
}
