package kill

import (
	"os"
	"slices"
	"strings"
	"syscall"
	"time"

	"free4chat-agent/harness/model/scripted"
	"free4chat-agent/internal/testenv"
	"free4chat-agent/room"
)

// editor is a model that changes the word "draft" in the file that a Task names.
func editor(r scripted.Request) scripted.Reply {
	path := "long.txt"
	if r.Mentions("Change short.txt") {
		path = "short.txt"
	}
	type args = map[string]any
	switch coder := strings.HasPrefix(r.System, "You are Coder"); {
	case !coder && len(r.Results("coder")) == 0:
		return scripted.Call("coder", args{"task": "Change " + path})
	case coder && len(r.Results("read_file")) == 0:
		return scripted.Call("read_file", args{"path": path})
	case coder && len(r.Results("edit_file")) == 0:
		return scripted.Call("edit_file", args{"path": path, "old": "draft", "new": "final"})
	}
	return scripted.Text("It now says final.")
}

// duringEdit strikes while the built-in Harness writes an approved change.
func duringEdit(strike func(*round)) func(*round) {
	return func(r *round) {
		body := strings.Repeat("A line that must stay as it is.\n", 12_000)
		r.WriteFile("long.txt", "draft\n"+body)
		r.WriteFile("short.txt", "draft\n")
		r.UseModel(scripted.Handler(editor))
		r.seat("--agent", "proto")
		task := r.ada.StartTask(r.agent(), "Change long.txt")
		card := r.ada.WaitApproval()
		harness := r.find(builtInCommand)[0]
		r.catchWriting(harness, func() { r.ada.Decide(card, room.AllowOnce) })
		strike(r)

		s := r.ada.Wait("the Task to end", r.atRest)
		changed := r.ReadFile("long.txt") == "final\n"+body
		if !changed && r.ReadFile("long.txt") != "draft\n"+body {
			r.t.Errorf("long.txt is torn: it has %d bytes", len(r.ReadFile("long.txt")))
		}
		if state := s.Tasks[0].State; state != room.TaskInterrupted && (state != room.TaskCompleted || !changed) {
			r.t.Errorf("the Task %s is %s; changed: %t", task, state, changed)
		}

		// The next change is not held up, and leaves the project tidy.
		next := r.ada.StartTask(r.agent(), "Change short.txt")
		r.ada.Decide(r.ada.WaitApproval(), room.AllowOnce)
		r.ada.WaitTask(next, room.TaskCompleted)
		if files := r.files(); !slices.Equal(files, []string{"long.txt", "short.txt"}) || r.ReadFile("short.txt") != "final\n" {
			r.t.Errorf("the project has %q, and short.txt has %q", files, r.ReadFile("short.txt"))
		}
	}
}

// catchWriting freezes the Harness in the middle of its write, if it can, or
// in some rounds at a random moment near it. It ends by being killed.
func (r *round) catchWriting(harness int, approve func()) {
	before, _ := os.Stat(r.Project)
	approve()
	deadline := time.Now().Add(testenv.Patience)
	if r.dice.IntN(3) == 0 {
		deadline = time.Now().Add(time.Duration(r.dice.IntN(30)) * time.Millisecond)
	}
	for len(r.files()) == 2 && time.Now().Before(deadline) {
		if now, _ := os.Stat(r.Project); !now.ModTime().Equal(before.ModTime()) {
			break // too late
		}
		time.Sleep(50 * time.Microsecond)
	}
	_ = syscall.Kill(harness, syscall.SIGSTOP)
	r.t.Logf("struck with %q in the project", r.files())
}

func (r *round) files() (names []string) {
	entries, _ := os.ReadDir(r.Project)
	for _, e := range entries {
		names = append(names, e.Name())
	}
	return names
}
