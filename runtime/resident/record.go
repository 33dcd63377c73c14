package resident

import (
	"encoding/json"
	"fmt"
	"slices"

	"free4chat-agent/acp"
	"free4chat-agent/room"
	"free4chat-agent/runtime/resident/link"
	"free4chat-agent/runtime/resident/outbox"
	"free4chat-agent/scope"
)

const maxFormerIDs = 8

// record is the state that survives a crash. Its JSON is part of the store's
// format.
type record struct {
	ParticipantID string   `json:"participantId"`
	FormerIDs     []string `json:"formerIds,omitempty"`
	Resumable     bool     `json:"resumable,omitempty"`
	Since         int64    `json:"since"`
	Capabilities  []string `json:"capabilities,omitempty"`
	Commands      []string `json:"commands,omitempty"` // that the Harness has advertised

	Scopes   *scope.Table `json:"scopes"`
	Chat     task         `json:"chat,omitzero"`   // Room chat, which is no Task but has settings too
	Tasks    []*task      `json:"tasks,omitempty"` // oldest first
	Refusals []*refusal   `json:"refusals,omitempty"`

	LastLetter uint64 `json:"lastLetter,omitempty"`
	LastSent   int64  `json:"lastSent,omitempty"` // the sequence of the last letter delivered
	LastNote   int64  `json:"lastNote,omitempty"` // of Meeting Notes
}

// load reads back what an earlier run committed. It returns nil if there is
// nothing to carry on from.
func (r *Resident) load() (*link.Past, error) {
	r.Capabilities = r.config.Capabilities
	if !r.config.Resume {
		return nil, nil
	}
	work, err := r.config.Store.Load(r.config.InstanceID)
	if err != nil || work.State == nil {
		return nil, err
	}
	err = json.Unmarshal(work.State, &r.record)
	for _, data := range work.Outbox {
		letter := outbox.Letter{MaybeSent: true, Inherited: true}
		if err == nil {
			err = json.Unmarshal(data, &letter)
		}
		r.unreleased = append(r.unreleased, letter)
	}
	if err != nil || r.Scopes == nil || r.Scopes.Find(scope.Room) == nil {
		return nil, fmt.Errorf("what was saved of this Agent is unreadable; run `free4chat-agent leave %s` and join again", r.config.InstanceID)
	}
	return &link.Past{Cursor: r.Scopes.Cursor, Resumable: r.Resumable}, nil
}

// recover owns up to the turns that a crash cut short.
func (r *Resident) recover() {
	for _, cut := range r.Scopes.Recover() {
		t, trigger := r.task(cut.Scope), decodeEvent(cut)
		r.log.Warn().Str("scope", scopeKey(cut.Scope)).Int64("sequence", cut.Seq).Msg("turn_cut_short")
		r.notify(t, fmt.Sprintf("My Runtime stopped while I was working on %s. %s", quote(trigger), unknownEffects))
		t.LastOutcome, t.HadSession = room.OutcomeInterrupted, true
		r.settle(t, trigger, verdict{status: room.Failed, summary: "Interrupted: the Runtime stopped. The effects are unknown.", interrupted: true})
	}
	if !r.loadable {
		for _, s := range r.Scopes.Live {
			r.sessionLost(s)
		}
	}
}

func (r *record) isSelf(participantID string) bool {
	return participantID == r.ParticipantID || slices.Contains(r.FormerIDs, participantID)
}

// learnCommands keeps the latest list that a session has advertised. A session
// that was just opened may not have got round to it.
func (r *Resident) learnCommands(controls acp.Controls) {
	if len(controls.Commands) > 0 {
		r.controls.Commands, r.Commands = controls.Commands, nil
		for _, c := range controls.Commands {
			r.Commands = append(r.Commands, c.Name)
		}
	}
}

// decodeEvent reads back the Room event that the resident put in e.
func decodeEvent(e scope.Event) room.Event {
	var event room.Event
	_ = json.Unmarshal(e.Body, &event)
	return event
}
