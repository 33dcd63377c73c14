package media

import (
	"slices"
	"testing"

	"free4chat-agent/room"
)

func TestOnlyOwnGrantsThatCanBeServedCount(t *testing.T) {
	all := room.MediaState{
		MediaAvailable: true, AgentVoiceEnabledAt: 30, MeetingNotes: room.MeetingNotes{Active: true, StartedAt: 20},
		LiveTranscript: room.LiveTranscript{Active: true, ProducerRuntimeHostID: "ours", Epoch: 2},
	}
	off := all
	off.MediaAvailable = false
	for name, c := range map[string]struct{ got, want grants }{
		"all":            {granted(all, "ours"), grants{transcript: 2, notes: 20, voice: 30}},
		"another host's": {granted(all, "theirs"), grants{notes: 20, voice: 30}},
		"media off":      {granted(off, "ours"), grants{}},
		"no recogniser":  {granted(all, "ours").servable(room.Speech{TTS: true}), grants{voice: 30}},
		"no voice":       {granted(all, "ours").servable(room.Speech{STT: true}), grants{transcript: 2, notes: 20}},
	} {
		if c.got != c.want {
			t.Errorf("%s: got %+v, want %+v", name, c.got, c.want)
		}
	}
}

func TestWhatAChangeOfGrantsStartsAfresh(t *testing.T) {
	seat := new(ledger)
	before := newPlan(seat, grants{transcript: 1, voice: 30})
	for name, c := range map[string]struct {
		after                   plan
		line, hearing, speaking bool
	}{
		"nothing":            {after: newPlan(seat, grants{transcript: 1, voice: 30})},
		"transcript stopped": {after: newPlan(seat, grants{voice: 30}), hearing: true},
		"transcript's epoch": {after: newPlan(seat, grants{transcript: 2, voice: 30}), hearing: true},
		"voice's epoch":      {after: newPlan(seat, grants{transcript: 1, voice: 31}), line: true, speaking: true},
		"notes begun":        {after: newPlan(seat, grants{transcript: 1, notes: 5, voice: 30}), line: true, hearing: true},
		"another seat":       {after: newPlan(new(ledger), grants{transcript: 1, voice: 30}), line: true, hearing: true, speaking: true},
	} {
		got := []bool{c.after.line != before.line, c.after.hearing != before.hearing, c.after.speaking != before.speaking}
		if want := []bool{c.line, c.hearing, c.speaking}; !slices.Equal(got, want) {
			t.Errorf("%s: line, hearing and speaking changed: %v, want %v", name, got, want)
		}
	}
	if p := newPlan(seat, grants{}); p != (plan{}) {
		t.Errorf("with no grant: %+v", p)
	}
}

func TestMissingProviderIsExplainedOncePerEpoch(t *testing.T) {
	var e excuses
	var got []string
	for _, g := range []grants{{voice: 1}, {voice: 1}, {voice: 1, notes: 1}, {}, {voice: 2}} {
		got = append(got, e.due(g, room.Speech{})...)
	}
	if want := []string{noSynthesizer, noRecognizer, noSynthesizer}; !slices.Equal(got, want) {
		t.Errorf("got %q", got)
	}
}
