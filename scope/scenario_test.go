package scope_test

import (
	"encoding/json"
	"flag"
	"fmt"
	"strconv"
	"strings"
	"testing"

	"free4chat-agent/internal/testenv"
	"free4chat-agent/scope"
)

var update = flag.Bool("update", false, "rewrite the effects in testdata")

// TestScenarios plays the stories in testdata. A line is an input, and the
// indented lines below it are its effects. Events are numbered from 1.
//
//	config JSON            start with a new table
//	human|agent SCOPE      an addressed event
//	review SCOPE           an urgent one
//	chat SCOPE [N]         N unaddressed events from a Human
//	finish SCOPE OUTCOME
//	tasks NAME...          each of these Tasks runs one turn and is closed
//	adopt|wake SCOPE
//	interrupt SCOPE TURN
//	steer SCOPE TURN INSTRUCTION
//	cancel SCOPE THROUGH
//	absorb SCOPE INSTRUCTION
//	crash
func TestScenarios(t *testing.T) {
	testenv.Stories(t, *update, func(t *testing.T) testenv.Player { return &player{t: t} })
}

type player struct {
	strings.Builder
	t     *testing.T
	table *scope.Table
	quiet bool
}

func (p *player) say(format string, args ...any) {
	if !p.quiet {
		fmt.Fprintf(p, "  "+format+"\n", args...)
	}
}

func (p *player) Play(line string) {
	if strings.HasPrefix(line, " ") {
		return
	}
	p.WriteString(line)
	if words := strings.Fields(line); len(words) > 0 && words[0] != "#" {
		p.input(words[0], words[1:]...)
	}
}

func (p *player) input(verb string, args ...string) {
	number := func(i int) int64 {
		n, _ := strconv.ParseInt(append(args, "1")[i], 10, 64)
		return n
	}
	switch verb {
	case "config":
		p.table = scope.New(scope.Config{}, 0)
		if err := json.Unmarshal([]byte(args[0]), &p.table.Config); err != nil {
			p.t.Fatal(err)
		}
	case "human", "agent", "review":
		p.receive(scope.Event{Scope: args[0], Addressed: true, Human: verb != "agent", Urgent: verb == "review"})
	case "chat":
		for range number(1) {
			p.receive(scope.Event{Scope: args[0], Human: true})
		}
	case "finish":
		end := p.table.Finish(args[0], scope.Outcome(args[1]))
		p.say("%s, wait %s, dropped %v, delivered to %d", end.Fate, end.Delay, sequences(end.Dropped), p.table.Find(args[0]).Delivered)
	case "tasks":
		p.quiet = true
		for _, name := range args {
			p.input("human", name)
			p.input("finish", name, "read")
			p.table.SetClosed(name, true)
		}
		p.quiet = false
	case "adopt":
		p.table.Opened(args[0], "theirs", true)
	case "wake":
		p.table.Wake(args[0])
	case "interrupt":
		p.say("cancel: %v", p.table.Interrupt(args[0], number(1)))
	case "steer":
		p.say("cancel: %v", p.table.Steer(args[0], number(1), number(2)))
	case "cancel":
		dropped, cancel := p.table.Cancel(args[0], number(1))
		p.say("dropped %v, cancel: %v", sequences(dropped), cancel)
	case "absorb":
		p.table.Absorb(args[0], number(1))
	case "crash":
		p.table = reload(p.t, p.table)
		p.say("cut short %v", sequences(p.table.Recover()))
	default:
		p.t.Fatalf("unknown input %q", verb)
	}
	p.schedule()
}

func (p *player) receive(e scope.Event) {
	e.Seq, e.Body = p.table.Cursor+1, []byte("{}")
	a := p.table.Receive(e)
	if e.Addressed {
		p.say("%d: %s", e.Seq, a.Verdict)
	}
	if a.Released != nil {
		p.say("release %s", a.Released.Name)
	}
	if a.Forgotten != nil {
		p.say("forget %s", a.Forgotten.Name)
	}
}

func (p *player) schedule() {
	for _, turn := range p.table.Schedule() {
		name, session := turn.Event.Scope, "its session"
		if turn.Session.ID == "" {
			session = "a new session"
			p.table.Opened(name, "session of "+name, false)
		}
		if !turn.Session.Primed {
			session += " with the bootstrap"
		}
		context := fmt.Sprint(sequences(turn.Context))
		if turn.Omitted > 0 {
			context = fmt.Sprintf("%d events, %d omitted", len(turn.Context), turn.Omitted)
		}
		p.say("run %d of %s in lane %d, %s, context %s", turn.Event.Seq, name, turn.Lane, session, context)
	}
}

func sequences(events []scope.Event) (all []int64) {
	for _, e := range events {
		all = append(all, e.Seq)
	}
	return all
}

// reload returns what a restart would read back.
func reload(t interface{ Fatal(...any) }, table *scope.Table) *scope.Table {
	again := &scope.Table{Config: table.Config}
	data, err := json.Marshal(table)
	if err == nil {
		err = json.Unmarshal(data, again)
	}
	if err != nil {
		t.Fatal(err)
	}
	return again
}
