package acp

import (
	"encoding/json"
	"os"
	"path/filepath"
	"strings"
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

func TestASessionIsResumedWhereThatIsOffered(t *testing.T) {
	c := scripted(t, "--sessions", t.TempDir(), "--resumes")
	first, s := start(t, c)
	play(t, s, "say one", Handler{})
	first.Close()

	second, _ := start(t, c)
	resumed, err := second.LoadSession(t.Context(), s.ID, c.Dir)
	if err != nil {
		t.Fatal(err)
	}
	wantText(t, play(t, resumed, "session", Handler{}).Text, "turn=2 loaded=true")
}

func TestWithNoModelOptionTheModelIsSetByItsOwnMethod(t *testing.T) {
	c := scripted(t, "--set-model")
	c.Model = "large"
	_, s := start(t, c)
	before := s.Controls()
	wantText(t, play(t, s, `raw {"jsonrpc":"2.0","method":"session/update","params":{"sessionId":"$SESSION","update":{"sessionUpdate":"config_option_update","configOptions":[]}}}
		session`, Handler{}).Text, "model=large")
	wantError(t, s.SetOption(t.Context(), "model", "huge"), CodeControl, "small, large")
	if err := s.SetOption(t.Context(), "model", "small"); err != nil {
		t.Fatal(err)
	}
	if now := s.Controls().Options; len(now) != 1 || now[0].Current != "small" || before.Options[0].Current != "large" {
		t.Errorf("the options were %+v, and are %+v", before.Options, now)
	}
}

func TestATitleCountsUnlessItRepeatsThePrompt(t *testing.T) {
	_, s := start(t, scripted(t))
	for script, want := range map[string]string{"title Fix the parser && say done": "Fix the parser", "say done && title say  done…": "", "say done": ""} {
		if got := play(t, s, script, Handler{}).Title; got != want {
			t.Errorf("%s gave the title %q, want %q", script, got, want)
		}
	}
}

func TestAHarnessIsSignedInOnlyInAWayThatNeedsNobody(t *testing.T) {
	const browser, key = `{"id":"browser"}`, `{"id":"key","type":"env_var","vars":[{"name":"ITS_KEY"},{"name":"ITS_ORG","optional":true}]}`
	for name, tc := range map[string]struct {
		offered, variable string
		known             map[string]string
		want              string
	}{
		"its only way":            {offered: `{"id":"stored"}`, want: "stored"},
		"a key that is set":       {offered: browser + "," + key, variable: "ITS_KEY=dummy", want: "key"},
		"a key that is not":       {offered: browser + "," + key},
		"a terminal":              {offered: `{"id":"login","type":"terminal"}`},
		"the launcher's key":      {offered: browser + `,{"id":"api"}`, variable: "ITS_KEY=dummy", known: map[string]string{"api": "ITS_KEY"}, want: "api"},
		"the launcher's, not set": {offered: browser + `,{"id":"api"}`, known: map[string]string{"api": "ITS_KEY"}},
	} {
		t.Run(name, func(t *testing.T) {
			log := filepath.Join(t.TempDir(), "log")
			c := scripted(t, "--auth", "["+tc.offered+"]", "--log", log)
			c.Launcher.authenticates, c.PlainEnv = tc.known, strings.Fields(tc.variable)
			h, err := Start(t.Context(), c)
			if err != nil {
				t.Fatal(err)
			}
			defer h.Close()
			if _, err = h.NewSession(t.Context(), c.Dir); tc.want == "" {
				wantError(t, err, CodeSignIn, "Authentication required")
			} else if heard, _ := os.ReadFile(log); err != nil || !strings.Contains(string(heard), `"methodId":"`+tc.want+`"`) {
				t.Errorf("%v, after:\n%s", err, heard)
			}
		})
	}
}
