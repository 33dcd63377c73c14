package simulation

import (
	"slices"
	"testing"

	"free4chat-agent/room"
)

// defect is a bug that is planted on purpose, at the edge of the real parts.
type defect string

const (
	forgedApproval     defect = "a rejection is heard as an approval"
	unsavedAudit       defect = "the audit record is not written"
	wrongCommandShown  defect = "a card shows another command"
	leakedToken        defect = "the token reaches a prompt"
	skippedEvent       defect = "an event is skipped"
	unsavedOutbox      defect = "unsent replies are not saved"
	noClientKey        defect = "a send has no key"
	chatterAddressed   defect = "chatter counts as addressed"
	scopeDropped       defect = "a follow-up loses its scope"
	failureAsSuccess   defect = "a failed turn counts as finished"
	hiddenToolCalls    defect = "tool calls are not counted"
	forgetfulDisk      defect = "commits do not last"
	unseenFiles        defect = "new files are not seen"
	unnamedWrites      defect = "turns side by side share their files"
	unsavedChange      defect = "a Task's earlier change is not saved"
	rejectedAsAnswered defect = "a rejection is reported as an answer"
	uncheckedTick      defect = "every change counts as verified"
	leakedHarness      defect = "the Harness is not ended"
)

// spoil applies the defects that lie in what the resident hears.
func (d defect) spoil(batch *room.Batch, h *history) {
	for i := range batch.Events {
		switch e := &batch.Events[i]; {
		case d == forgedApproval && e.Permission != nil:
			e.Permission.SelectedOptionID = "yes"
		case d == leakedToken && e.Text != "": // which the resident redacts, unlike a name
			h.edit(func() { e.Participant.Name = h.tokens[0] })
		case d == skippedEvent && e.Sequence%5 == 0:
			e.Sequence = 0
		case d == chatterAddressed:
			e.Addressed = true
		case d == scopeDropped && e.Collab == nil:
			e.ScopeID = ""
		}
	}
}

func TestCheckerCatchesPlantedDefects(t *testing.T) {
	for d, broken := range map[defect]promise{
		forgedApproval: approved, unsavedAudit: approved, wrongCommandShown: asShown, leakedToken: secretHandle,
		skippedEvent: noLoss, unsavedOutbox: noLoss, noClientKey: oneReply, chatterAddressed: noTrigger, scopeDropped: ownContext,
		failureAsSuccess: trueStatus, hiddenToolCalls: noRerun, forgetfulDisk: noRerun, leakedHarness: noOrphans,
		unseenFiles: trueOutcome, unnamedWrites: trueOutcome, unsavedChange: trueOutcome, rejectedAsAnswered: trueOutcome, uncheckedTick: trueOutcome,
	} {
		t.Run(string(d), func(t *testing.T) {
			t.Parallel()
			for seed := range uint64(ordinarySeeds) {
				p := stormyPlan(seed)
				p.defect = d
				h, _ := run(t, p)
				if slices.ContainsFunc(check(h).breaches, func(b breach) bool { return b.promise == broken }) {
					t.Logf("caught by seed %d", seed)
					return
				}
			}
			t.Errorf("no seed shows a breach of %q", broken)
		})
	}
}
