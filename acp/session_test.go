package acp

import (
	"encoding/json"
	"testing"

	"github.com/google/go-cmp/cmp"
)

func TestCommandsAnnouncedBeforeTheSessionExistsAreKept(t *testing.T) {
	_, s := start(t, scripted(t))
	for text, want := range map[string]bool{"/status": true, " /status now": true, "/statuses": false, "see /status": false, "": false} {
		if got := s.Controls().IsCommand(text); got != want {
			t.Errorf("IsCommand(%q) = %v, want %v", text, got, want)
		}
	}
}

func TestALoadedSessionGoesOnWithoutItsReplay(t *testing.T) {
	c := scripted(t, "--sessions", t.TempDir())
	first, s := start(t, c)
	play(t, s, "say one", Handler{})
	first.Close()

	c.Mode = "auto"
	second, _ := start(t, c)
	listed, next, err := second.ListSessions(t.Context(), c.Dir, "")
	if err != nil || len(listed) != 1 || listed[0].ID != s.ID || listed[0].Title != "say one" || next != "" {
		t.Fatalf("ListSessions = %+v, %q, %v", listed, next, err)
	}
	loaded, err := second.LoadSession(t.Context(), s.ID, c.Dir)
	if err != nil {
		t.Fatal(err)
	}
	if got := play(t, loaded, "say NEW", Handler{}).Text; got != "NEW" {
		t.Errorf("reply = %q, want only NEW", got)
	}
	wantText(t, play(t, loaded, "session", Handler{}).Text, "turn=3 loaded=true mode=auto")
	_, err = second.LoadSession(t.Context(), "unknown", c.Dir)
	wantError(t, err, CodeRefused, "No such session")
}

func TestWhatAHarnessCannotDoIsNotSent(t *testing.T) {
	h, s := start(t, scripted(t))
	_, err := h.LoadSession(t.Context(), s.ID, s.Cwd)
	wantError(t, err, CodeUnsupported)
	_, _, err = h.ListSessions(t.Context(), "", "")
	wantError(t, err, CodeUnsupported)
	wantError(t, s.SetMode(t.Context(), "yolo"), CodeControl, `"yolo"`, "ask, auto")
	wantError(t, s.SetOption(t.Context(), "model", "huge"), CodeControl, "small, large")
}

func TestASessionOpensInTheAskingModeOrNotAtAll(t *testing.T) {
	c := scripted(t)
	c.Launcher.askMode, c.Model = "auto", "large"
	_, s := start(t, c)
	wantText(t, play(t, s, "session", Handler{}).Text, "mode=auto model=large")
	if got := s.Controls(); got.Mode != "auto" || got.Options[0].Current != "large" {
		t.Errorf("controls = %+v", got)
	}

	c.Launcher.askMode = "renamed"
	h, err := Start(t.Context(), c)
	if err != nil {
		t.Fatal(err)
	}
	defer h.Close()
	_, err = h.NewSession(t.Context(), c.Dir)
	wantError(t, err, CodeControl, "renamed")
}

func TestModesMayComeAsAnOptionWithGroups(t *testing.T) {
	var wire wireControls
	decode(json.RawMessage(`{"configOptions":[
		{"id":"fast","type":"boolean","currentValue":true},
		{"id":"agent","category":"mode","type":"select","currentValue":"plan","options":[
			{"group":"g","name":"Group","options":[{"value":"build"},{"value":"plan"}]}]}]}`), &wire)
	got := wire.controls(nil)
	if diff := cmp.Diff([]Choice{{Value: "build"}, {Value: "plan"}}, got.Modes); diff != "" || got.Mode != "plan" || got.modeOption != "agent" || len(got.Options) != 1 {
		t.Errorf("controls = %+v\n%s", got, diff)
	}
}
