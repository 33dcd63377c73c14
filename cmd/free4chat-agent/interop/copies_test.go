//go:build interop

package interop

import (
	"cmp"
	"fmt"
	"os"
	"regexp"
	"slices"
	"strings"
	"testing"

	"free4chat-agent/harness/model/scripted"
	"free4chat-agent/internal/testenv"
	"free4chat-agent/room"
	"free4chat-agent/room/server/roomtest"
	"free4chat-agent/runtime/store"
)

const (
	editedFiles = 12
	commandsRun = 10
)

// reviewed is a trial in a git project, where each Task ends in a Change.
type reviewed struct {
	*trial
	sandboxed bool
}

// TestInCopies runs each agent as people have it, in the default way.
func TestInCopies(t *testing.T) {
	for _, a := range append([]agent{proto}, agents...) {
		t.Run(a.id, func(t *testing.T) {
			r := review(t, a.withItsChores(), true)
			r.play(t, []step{
				{"two Tasks", r.twoTasks}, {"one decision", r.oneDecision}, {"asks", r.asks},
				{"interrupt", r.interrupt}, {"restart", r.restart}, {"leaves", r.leaves},
			})
		})
	}
}

// TestInCopiesWithNoSandbox shows what macOS gets.
func TestInCopiesWithNoSandbox(t *testing.T) {
	for _, a := range append([]agent{proto}, agents...) {
		t.Run(a.id, func(t *testing.T) {
			r := review(t, a, false)
			r.play(t, []step{{"two Tasks", r.twoTasks}, {"restart", r.restart}})
		})
	}
}

func review(t *testing.T, a agent, sandboxed bool) reviewed {
	r := reviewed{newTrial(t, a), sandboxed}
	files := map[string]string{
		"a.txt": "old\n", "b.txt": "old\n", "c.txt": "old\n",
		"test.sh":                  `echo "$(cat *.txt | grep -c new) are new"` + "\n",
		".protoagent/project.json": `{"checks": [{"id": "test", "argv": ["sh", "test.sh"]}]}`,
	}
	for i := range editedFiles {
		files[fmt.Sprintf("file%d.txt", i)] = "old\n"
	}
	if r.Commit(files); sandboxed {
		r.asksToRun = false
	} else if a.escalate != nil {
		r.run, r.asksToRun = a.escalate, true
	}
	r.open()
	return r
}

func (r reviewed) open() { r.join(fmt.Sprint("--no-sandbox=", !r.sandboxed)) }

// workplace starts a Task that changes nothing, and returns it with the folder
// that the agent was given for it.
func (r reviewed) workplace() (task, dir string) {
	task, s := r.start()
	r.finish(task, s)
	trace, _ := os.ReadFile(r.trace)
	opened := regexp.MustCompile(`"session/new","params":{"cwd":"([^"]+)"`).FindAllSubmatch(trace, -1)
	return task, string(opened[len(opened)-1][1])
}

// change waits for a Task's Change. It allows each card of the Task on the way, and
// returns what they were for.
func (r reviewed) change(task string, revision int) (c room.Change, cards []string) {
	r.t.Helper()
	waits := func(c room.Change) bool {
		return c.TaskRequestID == task && c.Revision == revision && c.State == room.ChangeOpen && c.Busy == ""
	}
	asks := func(card room.Approval) bool { return card.TaskRequestID == task }
	for {
		s := r.ada.Wait("a Change or a card", func(s room.State) bool {
			if slices.ContainsFunc(s.Tasks, func(t room.Task) bool { return t.RequestID == task && t.State == room.TaskFailed }) {
				r.t.Fatalf("the Task has failed:\n%s", roomtest.Describe(s))
			}
			return slices.ContainsFunc(s.Changes, waits) || slices.ContainsFunc(s.Approvals, asks)
		})
		i := slices.IndexFunc(s.Approvals, asks)
		if i < 0 {
			return s.Changes[slices.IndexFunc(s.Changes, waits)], cards
		}
		card := s.Approvals[i]
		cards = append(cards, cmp.Or(card.Command, "no command: "+card.Title))
		r.ada.Decide(card, room.AllowOnce)
	}
}

func (r reviewed) land(c room.Change, action room.ChangeAction, want room.ChangeState) room.Change {
	r.t.Helper()
	r.ada.Review().Choose(c, action)
	return r.ada.Review().WaitChange(c.TaskRequestID, want)
}

func (r reviewed) wantStatus(want string) {
	r.t.Helper()
	if got := r.Git("status", "--short"); got != want {
		r.t.Fatalf("git status is %q, want %q", got, want)
	}
}

// twoTasks holds both turns open at once, each after its edit.
func (r reviewed) twoTasks() {
	const command = "sh test.sh >>"
	release := make(chan struct{})
	names := []string{"a.txt", "b.txt"}
	var tasks []string
	for _, name := range names {
		task, dir := r.workplace()
		held := r.run(command + name)
		held.Hold = release
		steps := append(r.edit(dir+"/"+name, "old", "new"), held)
		s := r.model.scene(steps...)
		r.ada.SayInTask(task, "And now "+s.cue)
		tasks = append(tasks, task)
		testenv.Eventually(r.t, "an edit that needs no card", func() bool {
			for _, card := range r.ada.State().Approvals {
				if !strings.HasPrefix(card.Command, command) { // some start on that before the reply has ended
					r.t.Fatalf("there is a card: %+v", card)
				}
			}
			return len(s.seen()) >= len(steps)
		})
	}
	close(release)

	var changes []room.Change
	for i, name := range names {
		var want []string
		if r.asksToRun {
			want = append(want, command+name)
		}
		if !r.sandboxed {
			want = append(want, "sh test.sh") // the check
		}
		c, cards := r.change(tasks[i], 1)
		patch := r.ada.Review().ChangePatch(c)
		if !slices.Equal(cards, want) || len(c.Files) != 1 || !strings.Contains(patch, "-old\n+new\n+1 are new\n") || !c.Passed() {
			r.t.Fatalf("after the cards %q, want %q, the checks are %+v and the patch is:\n%s", cards, want, c.Checks, patch)
		}
		changes = append(changes, c)
	}
	if place := r.ada.WaitTask(tasks[0], room.TaskWaiting).Workplace; place.Sandboxed != r.sandboxed {
		r.t.Errorf("the Task works in %+v", place)
	}
	r.wantStatus("")
	branch := r.land(changes[1], room.DoCommit, room.ChangeCommitted).Branch
	r.wantStatus("")
	r.land(changes[0], room.DoApply, room.ChangeApplied)
	r.wantStatus(" M a.txt")
	if got := r.ReadFile("a.txt") + r.Git("diff", "--name-only", "main", branch); got != "new\n1 are new\nb.txt" {
		r.t.Errorf("the project and the branch hold %q", got)
	}
	r.Git("restore", ".")
}

func (r reviewed) decisions() (entries []store.Decision) {
	r.JSON(&entries, "audit", "--json")
	return entries
}

func (r reviewed) oneDecision() {
	var steps []scripted.Reply
	for i := range editedFiles {
		steps = append(steps, r.edit(fmt.Sprintf("%s/file%d.txt", r.Project, i), "old", "new")...)
	}
	for i := range commandsRun - 1 {
		steps = append(steps, r.run(fmt.Sprintf("echo %d >>ran.log", i)))
	}
	before := len(r.decisions())
	task, s := r.start(append(steps, r.run("sh test.sh"))...)
	c, cards := r.change(task, 1)
	r.wantStatus("")
	r.land(c, room.DoApply, room.ChangeApplied)
	if len(c.Files) != editedFiles+1 || strings.Count(r.ReadFile("ran.log"), "\n") != commandsRun-1 || !s.heard("12 are new") || !c.Passed() {
		r.t.Errorf("the Change is %+v", c.ChangeReport)
	}
	decisions := len(r.decisions()) - before
	if r.t.Logf("%s: %d files edited, %d commands run, decisions: %d", r.id, editedFiles, commandsRun, decisions); decisions != 1 {
		r.t.Errorf("there were cards for %q", cards)
	}
}

// restart goes on with two conversations in the next run of up. One has a Change,
// and the other has given up its copy.
func (r reviewed) restart() {
	answered, answer := r.start()
	r.finish(answered, answer)
	task, first := r.start(r.run("echo new >c.txt"))
	r.change(task, 1)
	r.up.Interrupt()
	r.WaitForNoProcesses()
	r.open()
	r.ada = roomtest.Join(r.t, r.up.OwnerURL, "Ada")

	more := r.model.scene()
	r.ada.SayInTask(answered, "And now "+more.cue)
	if r.finish(answered, more); !more.remembers(answer) {
		r.t.Error("the conversation with no Change has lost its first turn")
	}
	next := r.model.scene(r.run("echo more >>c.txt"))
	r.ada.SayInTask(task, "And now "+next.cue)
	c, _ := r.change(task, 2)
	if r.land(c, room.DoApply, room.ChangeApplied); r.ReadFile("c.txt") != "new\nmore\n" || !next.remembers(first) {
		r.t.Errorf("the file holds %q, and the first turn is remembered: %t", r.ReadFile("c.txt"), next.remembers(first))
	}
	for _, d := range r.decisions() {
		if r.sandboxed && d.OptionID != string(room.DoApply) && d.OptionID != string(room.DoCommit) {
			r.t.Errorf("there has been a card: %+v", d)
		}
	}
}
