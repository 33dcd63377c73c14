package main

import (
	"context"
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"os/signal"
	"path/filepath"
	"strconv"
	"strings"
	"sync"
	"syscall"
	"time"
)

const pollInterval = 10 * time.Millisecond

// stubborn keeps the process from exiting when its stdin closes.
var stubborn sync.WaitGroup

type turn struct {
	*agent
	ctx     context.Context
	session session // as it was at the start
	trigger string
	prompt  string
	images  int
	meta    string

	messageID int
	result    object
	err       *rpcError
	exit      bool
	late      string
}

// newTurn is called with a.mu held.
func (a *agent) newTurn(s *session, p params) *turn {
	t := &turn{agent: a, meta: string(p.Meta), result: object{"stopReason": "end_turn"}}
	for _, block := range p.Prompt {
		if t.prompt += block.Text; block.Type == "image" {
			t.images++
		}
	}
	var meta struct{ Free4Chat struct{ Text string } }
	meta.Free4Chat.Text = t.prompt
	_ = json.Unmarshal(p.Meta, &meta) // there may be none
	t.trigger = meta.Free4Chat.Text
	t.ctx, s.cancel = context.WithCancel(context.Background())
	t.session = *s
	s.Triggers = append(s.Triggers, t.trigger)
	a.save(s)
	return t
}

func (t *turn) play(id json.RawMessage) {
	scripted := strings.HasPrefix(t.prompt, "/status")
	if scripted {
		t.say("command: " + t.prompt)
	}
	for line := range strings.Lines(strings.ReplaceAll(t.trigger, " && ", "\n")) {
		if t.ctx.Err() == nil && t.err == nil {
			scripted = t.do(line) || scripted
		}
	}
	if t.ctx.Err() != nil {
		t.result["stopReason"] = "cancelled"
	} else if !scripted && !t.do(t.deferred()) {
		t.say("You said: " + t.trigger)
	}
	t.reply(id, t.result, t.err)
	if t.late != "" {
		time.Sleep(5 * pollInterval)
		t.say(t.late)
	}
	if t.exit {
		os.Exit(0)
	}
}

// deferred returns what an earlier trigger's "then" directives leave for this turn.
func (t *turn) deferred() string {
	var lines []string
	for _, trigger := range t.session.Triggers {
		if more := strings.Split(strings.ReplaceAll(trigger, " && ", "\n"), "\nthen ")[1:]; len(more) > 0 {
			lines = more
		} else {
			lines = lines[min(1, len(lines)):]
		}
	}
	return append(lines, "")[0]
}

// do carries out a line, and reports whether it was a directive.
func (t *turn) do(line string) bool {
	name, raw, _ := strings.Cut(strings.TrimSpace(line), " ")
	arg := strings.ReplaceAll(raw, `\n`, "\n")
	first, rest, _ := strings.Cut(arg, " ")
	n, _ := strconv.Atoi(first)
	s := t.session
	directive, ok := map[string]func(){
		"then":    func() {},
		"say":     func() { t.say(arg) },
		"restart": func() { t.messageID++; t.say(arg) },
		"title":   func() { t.send("session_info_update", object{"title": arg}) },
		"think":   func() { t.send("agent_thought_chunk", object{"content": textBlock(arg)}) },
		"plan":    func() { t.plan(arg) },
		"tool":    func() { t.finish(t.begin(object{"title": arg, "kind": "read"}), true) },
		"prompt":  func() { t.say(fmt.Sprintf("%s\nimages=%d", t.prompt, t.images)) },
		"meta":    func() { t.say(t.meta) },
		"env":     func() { t.say(strings.Join(os.Environ(), "\n")) },
		"history": func() { t.say("history: " + strings.Join(s.Triggers, " | ")) },
		"session": func() {
			t.say(fmt.Sprintf("session=%s turn=%d loaded=%t mode=%s model=%s pid=%d cwd=%s",
				s.ID, len(s.Triggers)+1, s.loaded, s.mode, s.model, os.Getpid(), s.Cwd))
		},
		"edit":       func() { t.edit(first, rest) },
		"run":        func() { t.run(raw) },
		"exec":       func() { t.shell(raw) },
		"permit":     func() { t.permit(raw) },
		"ask":        func() { t.ask(strings.Split(arg, " | ")) },
		"form":       func() { t.form(raw) },
		"both":       func() { t.both(raw) },
		"touch":      func() { appendTo(t.path(arg), "") },
		"await":      func() { t.await(t.path(arg)) },
		"block":      func() { <-t.ctx.Done() },
		"stubborn":   func() { refuseToStop(t.path(arg)) },
		"spawn":      t.spawn,
		"crash":      crash,
		"crash-once": func() { crashOnce(t.path(arg)) },
		"exit":       func() { t.exit = true },
		"stderr":     func() { fmt.Fprintln(os.Stderr, arg) },
		"raw":        func() { t.write(strings.ReplaceAll(raw, "$SESSION", s.ID) + "\n") },
		"chunks":     func() { t.chunks(n) },
		"flood":      func() { t.flood(n) },
		"huge":       func() { t.say(strings.Repeat("x", n<<20)) },
		"error":      func() { t.err = &rpcError{n, rest} },
		"stop":       func() { t.result["stopReason"] = arg },
		"result":     func() { t.result["_meta"] = object{"protoagent": json.RawMessage(raw)} },
		"clock":      func() { t.say(fmt.Sprintf(" %d ", time.Now().UnixNano())) },
		"late":       func() { t.late = arg },
		"usage": func() {
			t.send("usage_update", object{"used": n, "size": 200_000, "cost": object{"amount": 0.25, "currency": "USD"}})
			t.result["usage"] = object{"inputTokens": n, "outputTokens": 10, "totalTokens": n + 10}
		},
		"silent": func() {},
	}[name]
	if ok {
		directive()
	}
	return ok
}

func (t *turn) path(name string) string {
	if filepath.IsAbs(name) {
		return name
	}
	return filepath.Join(t.session.Cwd, name)
}

func (t *turn) send(kind string, fields object) { t.write(update(t.session.ID, kind, fields)) }

func (t *turn) chunk(text string) string {
	return update(t.session.ID, "agent_message_chunk", object{"content": textBlock(text), "messageId": fmt.Sprint("m", t.messageID)})
}

func (t *turn) say(text string) { t.write(t.chunk(text)) }

func (t *turn) chunks(n int) {
	var all strings.Builder
	for i := range n {
		all.WriteString(t.chunk(fmt.Sprint(i+1, " ")))
	}
	t.write(all.String())
}

func (t *turn) plan(steps string) {
	var entries []object
	status := "in_progress"
	for step := range strings.SplitSeq(steps, " | ") {
		entries = append(entries, object{"content": step, "status": status, "priority": "medium"})
		status = "pending"
	}
	t.send("plan", object{"entries": entries})
}

func (t *turn) flood(n int) {
	id := t.begin(object{"title": "Flood", "kind": "other"})
	for i := range n {
		t.send("tool_call_update", object{"toolCallId": id, "title": fmt.Sprint("Step ", i+1), "status": "in_progress"})
	}
	t.finish(id, true)
}

func (t *turn) both(directives string) {
	var running sync.WaitGroup
	for line := range strings.SplitSeq(directives, " ;; ") {
		running.Go(func() { t.do(line) })
	}
	running.Wait()
}

func (t *turn) await(path string) {
	for _, err := os.Stat(path); err != nil && t.ctx.Err() == nil; _, err = os.Stat(path) {
		time.Sleep(pollInterval)
	}
}

func (t *turn) spawn() {
	child := exec.Command("/bin/sleep", "600")
	child.SysProcAttr = &syscall.SysProcAttr{Setsid: true}
	must(child.Start())
	t.say(fmt.Sprint("child=", child.Process.Pid))
}

func refuseToStop(path string) {
	signal.Ignore(syscall.SIGTERM, syscall.SIGPIPE)
	stubborn.Add(1)
	for range time.Tick(pollInterval) {
		appendTo(path, "still running\n")
	}
}

func crashOnce(path string) {
	if _, err := os.Stat(path); err != nil {
		appendTo(path, "")
		crash()
	}
}
