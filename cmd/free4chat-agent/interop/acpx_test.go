//go:build interop

package interop

import (
	"strings"
	"testing"

	"free4chat-agent/harness/model/scripted"
	"free4chat-agent/internal/proc"
	"free4chat-agent/internal/testenv"
)

// editingGraph has Architect hand one edit to Coder.
func editingGraph(r scripted.Request) scripted.Reply {
	coder := strings.HasPrefix(r.System, "You are Coder")
	switch {
	case coder && len(r.Results("read_file")) == 0:
		return scripted.Call("read_file", args{"path": "a.txt"})
	case coder && len(r.Results("edit_file")) == 0:
		return scripted.Call("edit_file", args{"path": "a.txt", "old": "two", "new": "2"})
	case !coder && len(r.Results("plan_task")) == 0:
		return scripted.Call("plan_task", args{"paths": []string{"a.txt"}, "criteria": []string{"It has a digit"}})
	case !coder && len(r.Results("coder")) == 0:
		return scripted.Call("coder", args{"task": "Replace two with 2 in a.txt"})
	}
	return scripted.Text("That is all.")
}

func TestAnotherClientDrivesTheBuiltInHarness(t *testing.T) {
	for policy, want := range map[string]string{"--approve-all": "one\n2\n", "--deny-all": "one\ntwo\n"} {
		t.Run(policy, func(t *testing.T) {
			m := proto.machine(t, editingGraph)
			m.WriteFile("a.txt", "one\ntwo\n")
			var output strings.Builder
			err := proc.Run(t.Context(), proc.Spec{
				Argv: []string{testenv.Program(t, "acpx", "make interop"), "--agent", m.Binary + " code acp", policy, "exec", "Change two to 2 in a.txt"},
				Dir:  m.Project, Env: m.Env(), Stdout: &output, Stderr: &output,
			})
			// acpx reports a denial in its exit status.
			if got := m.ReadFile("a.txt"); got != want || err != nil && policy == "--approve-all" || !strings.Contains(output.String(), "end_turn") {
				t.Errorf("the file holds %q; acpx ended with %v:\n%s", got, err, &output)
			}
		})
	}
}
