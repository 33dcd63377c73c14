//go:build interop

package interop

import (
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"free4chat-agent/acp"
)

func TestASandboxedCodexFindsNoConversationOfAnotherProject(t *testing.T) {
	codex := agents[slices.IndexFunc(agents, func(a agent) bool { return a.id == "codex" })]
	r := review(t, codex, true)
	elsewhere := filepath.Dir(r.trace)
	h, err := acp.Start(t.Context(), acp.Config{
		Launcher: r.launcher, Dir: elsewhere, StateDir: r.State, Environ: r.Env(), PlainEnv: []string{"MOCK_KEY=dummy"},
	})
	defer must(h, err).Close()
	session := must(h.NewSession(t.Context(), elsewhere))
	must(session.Prompt(t.Context(), acp.Prompt{Text: "other-project " + r.model.scene().cue}, acp.Handler{}))
	h.Close()

	r.play(t, []step{{"searches", func() {
		task, _ := r.start(r.run("{ echo found:; grep -rla 'other-projec[t]' ~/.codex; } >c.txt"))
		c, _ := r.change(task, 1)
		if patch := r.ada.Review().ChangePatch(c); !strings.HasSuffix(patch, "+found:\n") {
			r.t.Errorf("the search gave:\n%s", patch)
		}
	}}})
}
