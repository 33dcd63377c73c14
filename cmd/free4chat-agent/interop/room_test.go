//go:build interop

package interop

import (
	"cmp"
	"encoding/json"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"testing"

	"free4chat-agent/acp"
	"free4chat-agent/cmd/free4chat-agent/e2e/rig"
	"free4chat-agent/harness/model/scripted"
	"free4chat-agent/internal/testenv"
	"free4chat-agent/room"
	"free4chat-agent/room/server/roomtest"
)

// liveScopes is how many Tasks keep their session before one is released.
const liveScopes = 8

// trial is one real agent in our Room, with a person to work it.
type trial struct {
	agent
	*rig.Machine
	model    *director
	launcher acp.Launcher
	up       *rig.Served
	trace    string

	t   *testing.T // of the present step
	ada *roomtest.Human
}

func newTrial(t *testing.T, a agent) *trial {
	r := &trial{agent: a, model: new(director), trace: filepath.Join(t.TempDir(), "trace")}
	r.Machine = a.machine(t, r.model.reply)
	r.launcher, _ = acp.Lookup(a.id)
	return r
}

// TestAgents has each agent work in the project itself, with a card for each step.
func TestAgents(t *testing.T) {
	for _, a := range agents {
		t.Run(a.id, func(t *testing.T) {
			r := newTrial(t, a)
			r.join("--in-place")
			r.play(t, []step{
				{"warns", r.warns}, {"edits", r.edits}, {"spares", r.spares}, {"runs", r.runs}, {"asks", r.asks},
				{"lanes", r.lanes}, {"interrupt", r.interrupt}, {"resumes", r.resumes}, {"handoff", r.handoff}, {"leaves", r.leaves},
			})
		})
	}
}

type step struct {
	name string
	run  func()
}

// play takes the steps until one fails. They share one Room, since each start of
// an agent takes seconds.
func (r *trial) play(t *testing.T, steps []step) {
	for _, step := range steps {
		passed := t.Run(step.name, func(t *testing.T) {
			r.t, r.ada = t, roomtest.Join(t, r.up.OwnerURL, step.name)
			step.run()
		})
		if !passed {
			stderr, _ := filepath.Glob(filepath.Join(r.State, "logs", "*harness*"))
			for _, path := range append(stderr, r.trace) {
				data, _ := os.ReadFile(path)
				t.Logf("the end of %s:\n%s", path, data[max(0, len(data)-3000):])
			}
			return
		}
	}
}

func (r *trial) join(flags ...string) {
	flags = append(flags, "--agent", r.id, "--acp-trace", r.trace)
	for _, entry := range r.env {
		if name, _, _ := strings.Cut(entry, "="); len(r.launcher.Inherited([]string{entry})) == 0 {
			flags = append(flags, "--agent-env", name)
		}
	}
	r.up = r.Up(flags...)
}

// start gives the agent a Task in which the model takes these steps.
func (r *trial) start(steps ...scripted.Reply) (task string, s *scene) {
	s = r.model.scene(steps...)
	return r.ada.StartTask(r.up.ParticipantID, "Please do "+s.cue), s
}

func (r *trial) finish(task string, s *scene) {
	r.t.Helper()
	r.ada.WaitText(s.ending())
	r.ada.WaitTask(task, room.TaskCompleted)
}

func (r *trial) warns() {
	for _, warning := range r.launcher.Warnings("") {
		r.up.WaitFor(warning)
		r.ada.Wait("the warning "+warning, func(s room.State) bool {
			return len(s.Agents) == 1 && s.Agents[0].Info != nil && slices.Contains(s.Agents[0].Info.Notices, warning)
		})
	}
	r.finish(r.start())
}

func (r *trial) edits() {
	const before, after = "one\ntwo\nthree\n", "one\n2\nthree\n"
	r.WriteFile("a.txt", before)
	edit := r.edit(filepath.Join(r.Project, "a.txt"), "two", "2")
	review := func(decision string) {
		card := r.ada.WaitApproval()
		if !strings.Contains(card.Diff, "+++ b/a.txt\n@@ -1,3 +1,3 @@\n one\n-two\n+2\n three\n") || r.ReadFile("a.txt") != before {
			r.t.Errorf("the card shows %q, and the file holds %q", card.Diff, r.ReadFile("a.txt"))
		}
		r.ada.Decide(card, decision)
	}
	if r.asksToEdit {
		task, _ := r.start(edit...)
		review(room.RejectOnce)
		if outcome := r.ada.WaitTask(task, room.TaskCompleted).Outcome; r.ReadFile("a.txt") != before || outcome != room.Rejected {
			r.t.Fatalf("after a rejection the outcome is %q, and the file holds %q", outcome, r.ReadFile("a.txt"))
		}
	}
	task, s := r.start(edit...)
	if r.asksToEdit {
		review(room.AllowOnce)
	}
	if r.finish(task, s); r.ReadFile("a.txt") != after {
		r.t.Errorf("the file holds %q", r.ReadFile("a.txt"))
	}
	reported := slices.ContainsFunc(r.ada.State().Events, func(e room.Event) bool {
		return e.ScopeID == room.Scope(task) && e.Report != nil && strings.Contains(e.Report.Diff, "-two\n+2\n")
	})
	if result := r.ada.WaitTask(task, room.TaskCompleted).Result; result != (room.Result{Outcome: room.Changed}) || !reported {
		r.t.Errorf("the result is %+v, and the change is reported: %t", result, reported)
	}
}

// spares has a person save the file that a waiting card would edit.
func (r *trial) spares() {
	if !r.asksToEdit {
		r.t.Skip("it edits without a card")
	}
	r.WriteFile("b.txt", "one\n")
	task, _ := r.start(r.edit(filepath.Join(r.Project, "b.txt"), "one", "1")...)
	card := r.ada.WaitApproval()
	r.WriteFile("b.txt", "one\nmine\n")
	r.ada.Decide(card, room.AllowOnce)
	r.ada.WaitTask(task, room.TaskCompleted)
	if got := r.ReadFile("b.txt"); got != "one\nmine\n" {
		r.t.Errorf("the file holds %q", got)
	}
}

// command starts a Task that runs a line, approving it if the agent asks.
func (r *trial) command(line string) (string, *scene) {
	task, s := r.start(r.run(line))
	if r.asksToRun {
		card := r.ada.WaitApproval()
		if card.Command != line {
			r.t.Errorf("the card shows the command %q", card.Command)
		}
		r.ada.Decide(card, room.AllowOnce)
	}
	return task, s
}

func (r *trial) runs() {
	r.finish(r.command("touch made.txt"))
	_, err := os.Stat(filepath.Join(r.Project, "made.txt"))
	if sandboxed := r.id == "codex"; (err != nil) != sandboxed {
		r.t.Errorf("sandboxed = %v, and the command's file gives %v", sandboxed, err)
	}

	task, s := r.command("echo printed-$((6*7)); exit 3")
	r.finish(task, s)
	var steps []room.Step
	for _, e := range r.ada.State().Events {
		if e.ScopeID == room.Scope(task) && e.Work != nil {
			steps = append(steps, e.Work.Steps...)
		}
	}
	// pi reports 1 for any failure, hermes has the code only in its text, and gemini
	// tells only its model of a failure.
	code, odd := map[string]*int{"pi": new(1), "hermes": nil, "gemini": nil}[r.id]
	status := cmp.Or(map[string]room.StepStatus{"gemini": room.StepDone}[r.id], room.StepFailed)
	if !odd {
		code = new(3)
	}
	if len(steps) != 1 || steps[0].Status != status || !strings.Contains(steps[0].Output, "printed-42") || !reflect.DeepEqual(steps[0].ExitCode, code) {
		shown, _ := json.Marshal(steps)
		r.t.Errorf("the steps are %s", shown)
	}
}

func (r *trial) asks() {
	if r.ask == nil {
		r.t.Skip("it has no way to ask a question over ACP")
	}
	task, s := r.start(r.ask("Which colour?", "Red", "Blue"))
	question := r.ada.WaitQuestion()
	if question.Text != "Which colour?" || !slices.Equal(question.Suggestions, []string{"Red", "Blue"}) {
		r.t.Errorf("question = %+v", question)
	}
	r.ada.Answer(question, "Teal, actually")
	if r.finish(task, s); !s.heard("Teal, actually") {
		r.t.Error("the model never heard the answer")
	}
}

// lanes holds a turn open in every lane at once, and chats meanwhile.
func (r *trial) lanes() {
	release := make(chan struct{})
	held := scripted.Reply{Text: "Held.", Hold: release}
	var tasks []string
	var scenes []*scene
	for range r.launcher.Lanes {
		task, s := r.start(held)
		tasks, scenes = append(tasks, task), append(scenes, s)
	}
	for _, s := range scenes {
		testenv.Eventually(r.t, "a turn to reach the model", func() bool { return len(s.seen()) > 0 })
	}
	chat := r.model.scene()
	r.ada.Say("Quickly, "+chat.cue, r.up.ParticipantID)
	r.ada.WaitText(chat.ending())
	close(release)
	for _, task := range tasks {
		r.ada.WaitTask(task, room.TaskCompleted)
	}
}

func (r *trial) interrupt() {
	r.WriteFile("slow.sh", "sleep 987\n")
	sleeping := func() bool {
		for _, command := range r.Processes() {
			if command == "sleep 987" {
				return true
			}
		}
		return false
	}
	task, first := r.command("sh slow.sh")
	testenv.Eventually(r.t, "the command to start", sleeping)
	r.ada.Interrupt(task)
	if r.ada.WaitTask(task, room.TaskInterrupted); sleeping() {
		r.t.Error("the Task is shown as interrupted, and its command still runs")
	}
	r.followUp(task, first)
}

// followUp sends another instruction, whose turn must remember an earlier one.
func (r *trial) followUp(task string, earlier *scene) {
	next := r.model.scene()
	r.ada.SayInTask(task, "And now "+next.cue)
	if r.finish(task, next); !next.heard(earlier.cue) {
		r.t.Errorf("the conversation has lost %s", earlier.cue)
	}
}

func (r *trial) resumes() {
	task, first := r.start()
	r.finish(task, first)
	for range liveScopes {
		r.finish(r.start())
	}
	loads := func() int {
		data, _ := os.ReadFile(r.trace)
		return strings.Count(string(data), `"method":"session/load"`) + strings.Count(string(data), `"method":"session/resume"`)
	}
	before := loads()
	if r.followUp(task, first); loads() != before+1 {
		r.t.Errorf("%d sessions were loaded, want the released one", loads()-before)
	}
	replayed := slices.DeleteFunc(r.ada.State().Events, func(e room.Event) bool { return !strings.Contains(e.Text, first.ending()) })
	if len(replayed) != 1 {
		r.t.Errorf("the first reply is in the Room %d times", len(replayed))
	}
}

// handoff continues, in a new Room and a new process, a session of the old ones.
func (r *trial) handoff() {
	if !r.launcher.Handoff {
		r.t.Skip("it cannot list its sessions")
	}
	r.up.Interrupt()
	r.join("--in-place", "--fresh") // the kept Room's Tasks still hold their sessions
	r.ada = roomtest.Join(r.t, r.up.OwnerURL, "Ada")

	sessions := r.ada.Send(roomtest.Frame{Type: room.FrameSessionList, TargetParticipantID: r.up.ParticipantID}).Sessions
	// Order and titles are each agent's own affair, so any that has had a turn will do.
	i := slices.IndexFunc(sessions, func(s room.SessionEntry) bool {
		return s.Title != "Untitled session" && !strings.HasPrefix(s.Title, "New session")
	})
	if i < 0 {
		r.t.Fatalf("sessions = %+v", sessions)
	}
	next := r.model.scene()
	started := r.ada.Send(roomtest.Frame{
		Type: room.FrameSessionStart, TargetParticipantID: r.up.ParticipantID, SessionToken: sessions[i].Token, Summary: "Go on with " + next.cue,
	})
	r.finish(started.RequestID, next)
	if cues := cue.FindAllString(string(next.seen()[0].Body), -1); !slices.ContainsFunc(cues, func(c string) bool { return c != next.cue }) {
		r.t.Errorf("the session %q has lost its earlier turns", sessions[i].Title)
	}
}

// leaves does so in the middle of a turn.
func (r *trial) leaves() {
	_, s := r.start(scripted.Hang("Working"))
	testenv.Eventually(r.t, "the turn to reach the model", func() bool { return len(s.seen()) > 0 })
	r.OK("leave", r.up.InstanceID)
	for pid, command := range r.Processes() {
		if !strings.Contains(strings.Fields(command + " .")[0], "free4chat-agent") {
			r.t.Errorf("process %d survived: %s", pid, command)
		}
	}
}
