package main

import (
	"context"
	"os"
	"path/filepath"
	"testing"

	"free4chat-agent/acp"
	"free4chat-agent/internal/testenv"
)

func config(t *testing.T) acp.Config {
	t.Helper()
	return acp.Config{Launcher: acp.Custom(testenv.Build(t, "free4chat-agent/acp/example")), Dir: t.TempDir()}
}

func TestTheDoctorsCheckPassesAndChangesNothing(t *testing.T) {
	c := config(t)
	steps := acp.Check(t.Context(), c)
	if files, _ := os.ReadDir(c.Dir); len(steps) != 3 || !steps[2].OK || len(files) > 0 {
		t.Errorf("steps %+v, files %v", steps, files)
	}
}

func TestANoteIsAddedOnlyAsApproved(t *testing.T) {
	c := config(t)
	h, err := acp.Start(t.Context(), c)
	if err != nil {
		t.Fatal(err)
	}
	defer h.Close()
	s, err := h.NewSession(t.Context(), c.Dir)
	if err != nil {
		t.Fatal(err)
	}
	path := filepath.Join(c.Dir, "NOTES.md")
	for _, step := range []struct{ note, choice, byHand, want string }{
		{"milk", acp.AllowOnce, "", "- milk\n"},
		{"gin", acp.RejectOnce, "", "- milk\n"},
		{"eggs", acp.AllowOnce, "", "- milk\n- eggs\n"},
		{"tea", acp.AllowOnce, "mine\n", "mine\n"},
	} {
		prompt := acp.Prompt{Text: "Room context", Meta: object{"free4chat": object{"text": step.note}}}
		_, err := s.Prompt(t.Context(), prompt, acp.Handler{Permission: func(_ context.Context, r acp.PermissionRequest) acp.Decision {
			if step.byHand != "" {
				_ = os.WriteFile(path, []byte(step.byHand), 0o600) // checked below
			}
			return acp.Decision{OptionID: r.OptionOfKind(step.choice)}
		}})
		if got, _ := os.ReadFile(path); string(got) != step.want || (err != nil) != (step.byHand != "") {
			t.Errorf("%+v: the file holds %q; error %v", step, got, err)
		}
	}
}
