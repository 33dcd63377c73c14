package task_test

import (
	"encoding/json"
	"flag"
	"fmt"
	"slices"
	"strings"
	"testing"

	"free4chat-agent/internal/plain"
	"free4chat-agent/internal/testenv"
	"free4chat-agent/room"
	"free4chat-agent/runtime/task"
)

var update = flag.Bool("update", false, "rewrite the effects in testdata")

// TestStories plays the stories in testdata. A line is an event, and the indented
// lines below it are its effects. A line that starts with # is a remark.
//
//	request human|agent        a new Task
//	stored JSON                a Task as the store has it
//	take-over STATE [OUTCOME] [remark]
//	turn WORD...               a whole turn; see turn for the words
//	report completed|failed    the Harness sends a result itself
//	cancel [busy] | inherit | replace-session | restart | leave [running] | refuse-app | displace
func TestStories(t *testing.T) {
	testenv.Stories(t, *update, func(t *testing.T) testenv.Player { return &player{t: t} })
}

type player struct {
	strings.Builder
	t     *testing.T
	task  *task.Task
	words []string
}

func (p *player) has(word string) bool { return slices.Contains(p.words, word) }

func (p *player) Play(line string) {
	if strings.HasPrefix(line, " ") {
		return
	}
	p.WriteString(line)
	if p.words = strings.Fields(line); len(p.words) == 0 || p.words[0] == "#" {
		return
	}
	switch t := p.task; p.words[0] {
	case "request":
		p.task = &task.Task{ID: "t"}
		p.task.Request("Fix it", room.Kind(p.words[1]))
	case "stored":
		p.load([]byte(strings.TrimPrefix(line, "stored")))
	case "take-over":
		over := &room.HandOver{State: room.TaskState(p.words[1]), Result: room.Result{Outcome: room.Outcome(append(p.words, "")[2])}}
		if p.has("remark") {
			over.Remark = "And the docs."
		}
		p.task = &task.Task{ID: "t"}
		p.show(p.task.TakeOver("Fix it", over))
	case "turn":
		p.turn()
	case "report":
		p.report(room.CollabKind(p.words[1]))
	case "cancel":
		p.show(t.Cancel([]task.Instruction{{Human: true, Quote: "`Fix it`"}}, "Ada", map[bool]string{true: "Wren"}[p.has("handed")], p.has("busy")))
	case "inherit":
		p.show(t.Inherit())
	case "replace-session":
		p.show(t.ReplaceSession(true))
	case "restart":
		p.restart()
		p.show(p.task.Resume())
	case "leave":
		p.show(t.Leave(p.has("running"), false))
	case "refuse-app":
		p.show(t.RefuseApp("too large", false))
	case "displace":
		p.show(t.Displace())
	default:
		p.t.Fatalf("unknown event %q", line)
	}
}

func (p *player) load(data []byte) {
	p.task = new(task.Task)
	if err := json.Unmarshal(data, p.task); err != nil {
		p.t.Fatal(err)
	}
}

func (p *player) restart() {
	data, _ := json.Marshal(p.task)
	p.load(data)
}

func (p *player) report(status room.CollabKind) {
	p.task.Report(room.CollabArgs{Status: status, Summary: "So says the Harness.", Result: p.task.Shown(task.Verdict{Status: status})})
}

// turn takes who asked (agent, command, more), the facts (changed, undone,
// unknown, wrote, passed, failing, rejected, expired), and how it ended if not well.
func (p *player) turn() {
	turn := task.Turn{Instruction: task.Instruction{Human: !p.has("agent"), Command: p.has("command"), Quote: "`Fix it`"}, More: p.has("more")}
	p.show(p.task.Begin(turn.Instruction))
	facts := task.Facts{Passed: p.has("passed"), Checked: p.has("passed") || p.has("failing"), Complete: p.has("built-in")}
	for _, word := range p.words {
		facts.Files += map[string]task.Files{"changed": task.Changed, "undone": task.Undone, "unknown": task.Unknown}[word]
		if word == "rejected" || word == "expired" {
			facts.Refusal = room.Outcome(word)
		}
	}
	if p.task.Wrote = p.has("wrote"); p.has("reports-failure") {
		p.report(room.Failed)
	}
	if p.task.Halted = p.has("halt"); !p.has("crash") {
		p.task.Learn(turn.Instruction, facts)
	}
	p.task.HadSession = p.task.HadSession || !p.has("unprompted")
	const cause = "The Harness exited."
	switch t := p.task; {
	case p.has("crash"), p.has("halt"):
		p.restart()
		p.show(p.task.Crash(turn))
	case p.has("stop"):
		p.show(t.Stop(turn))
	case p.has("error"):
		notice, effects := t.Fail(turn, cause, p.has("acted"))
		p.show(append([]task.Effect{task.Notice(notice)}, effects...))
	case p.has("abandon"):
		p.show(t.Abandon([]task.Instruction{turn.Instruction}, cause, room.NeedsAttention))
	case p.has("failing"):
		p.show(t.End(turn, task.Verdict{Status: room.Failed, Summary: "The checks fail."}))
	default:
		if p.has("app") {
			t.AppLetter = 1
		}
		p.show(t.End(turn, task.Verdict{Status: room.Completed, Summary: "Finished.", App: p.has("app"), Evidenced: p.has("built-in")}))
	}
}

func (p *player) show(effects []task.Effect) {
	for _, e := range effects {
		switch e := e.(type) {
		case task.Notice:
			fmt.Fprintf(p, "  notice: %s\n", strings.Join(strings.Fields(string(e)), " "))
		case task.Step:
			words := []string{string(e.Decision + e.Status), string(e.Result.Outcome)}
			for _, mark := range []struct {
				set  bool
				word string
			}{{e.Reopens, "again"}, {e.Interrupted, "interrupted"}, {e.Result.Verified, "verified"}, {e.News != "", "news"}} {
				if mark.set {
					words = append(words, mark.word)
				}
			}
			if e.Decision == room.Accepted {
				p.task.Acceptance = 1
			}
			fmt.Fprintf(p, "  %s\n", strings.TrimSuffix(strings.Join(plain.Distinct(words), ", ")+": "+e.Summary, ": "))
		}
	}
}
