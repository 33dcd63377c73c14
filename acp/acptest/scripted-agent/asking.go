package main

import (
	"cmp"
	"crypto/rand"
	"encoding/json"
	"fmt"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
)

// The outcomes of a gated action.
const (
	allowed   = "allowed"
	rejected  = "rejected"
	cancelled = "cancelled"
)

// begin shows a tool call and returns its id, which it also puts in call.
func (t *turn) begin(call object) string {
	id := "call-" + rand.Text()[:8]
	call["toolCallId"] = id
	t.send("tool_call", maps.Clone(call))
	return id
}

func (t *turn) finish(id string, ok bool) {
	status := "failed"
	if ok {
		status = "completed"
	} else if t.style == "codex" {
		return // it gives a refused call no final status
	}
	t.send("tool_call_update", object{"toolCallId": id, "status": status})
}

// options returns an allow_once, an allow_always and a reject_once option,
// with the ids that the imitated agent uses.
func (t *turn) options() []object {
	ids := strings.Fields(cmp.Or(map[string]string{
		"claude":   "allow-once allow-with-updates reject",
		"codex":    "allow_once allow_for_session cancel",
		"opencode": "once always reject",
	}[t.style], "allow always reject"))
	return []object{
		{"optionId": ids[0], "name": "Allow", "kind": "allow_once"},
		{"optionId": ids[1], "name": "Always allow", "kind": "allow_always"},
		{"optionId": ids[2], "name": "Reject", "kind": "reject_once"},
	}
}

// request returns the id of the chosen option, or "" if cancelled.
func (t *turn) request(call, overrides object) string {
	params := object{"sessionId": t.session.ID, "toolCall": call, "options": t.options()}
	maps.Copy(params, overrides)
	var reply struct {
		Outcome struct{ OptionID string }
		Meta    struct{ Protoagent json.RawMessage } `json:"_meta"`
	}
	t.call("session/request_permission", params, &reply)
	if reply.Meta.Protoagent != nil {
		t.say(fmt.Sprintf("heard %s and ", reply.Meta.Protoagent))
	}
	return reply.Outcome.OptionID
}

// gate shows a call, asks about it, and does act if that is allowed.
func (t *turn) gate(call object, act func()) (outcome string) {
	id := t.begin(call)
	if t.style == "codex" {
		call = object{"toolCallId": id} // the rest is only in the earlier update
	}
	outcome = allowed
	if t.session.mode != "auto" {
		switch t.request(call, nil) {
		case "":
			outcome = cancelled
		case t.options()[2]["optionId"]:
			outcome = rejected
		}
	}
	if outcome == allowed {
		act()
	} else if t.style == "codex" {
		t.result["stopReason"] = cancelled
	}
	t.finish(id, outcome == allowed)
	return outcome
}

func (t *turn) edit(name, text string) {
	path := t.path(name)
	diff := object{"type": "diff", "path": path, "newText": text}
	if old, err := os.ReadFile(path); err == nil || t.style == "opencode" {
		diff["oldText"] = string(old)
	}
	call := object{"title": "Edit " + path, "kind": "edit", "content": []object{diff}, "locations": []object{{"path": path}}}
	outcome := t.gate(call, func() {
		if t.style == "opencode" { // it does this whether or not the client offers it
			t.call("fs/write_text_file", object{"sessionId": t.session.ID, "path": path, "content": text}, new(any))
		}
		must(os.MkdirAll(filepath.Dir(path), 0o755))
		must(os.WriteFile(path, []byte(text), 0o644))
	})
	t.say(strings.Replace(outcome, allowed, "edited", 1) + " " + name)
}

func (t *turn) run(command string) {
	call := object{"title": "Run a command", "kind": "execute", "rawInput": object{"command": command, "cwd": t.session.Cwd}}
	if outcome := t.gate(call, func() { t.report(call["toolCallId"], t.shell(command)) }); outcome != allowed {
		t.say(outcome)
	}
}

type ran struct {
	output string
	code   int
}

// report gives a command's result as the imitated agent does.
func (t *turn) report(id any, r ran) {
	update := object{"toolCallId": id}
	switch t.style {
	case "codex":
		for line := range strings.Lines(r.output) {
			t.send("tool_call_update", object{"toolCallId": id, "_meta": object{"terminal_output_delta": object{"data": line}}})
		}
		update["_meta"] = object{"terminal_exit": object{"exit_code": r.code}}
	case "opencode":
		update["rawOutput"] = object{"output": r.output, "metadata": object{"exit": r.code}}
	case "claude":
		if update["rawOutput"] = r.output; r.code != 0 {
			update["status"], update["rawOutput"] = "failed", fmt.Sprintf("Exit code %d\n%s", r.code, r.output)
		}
	default:
		update["rawOutput"] = object{"stdout": r.output, "exitCode": r.code}
	}
	t.send("tool_call_update", update)
}

func (t *turn) shell(command string) ran {
	cmd := exec.CommandContext(t.ctx, "/bin/sh", "-c", command)
	cmd.Dir, cmd.WaitDelay = t.session.Cwd, 100*pollInterval
	output, err := cmd.CombinedOutput()
	t.say(cmp.Or(string(output), "(no output)"))
	if err != nil {
		t.say(fmt.Sprint("\n", err))
	}
	return ran{string(output), cmd.ProcessState.ExitCode()}
}

func (t *turn) permit(overrides string) {
	var params object
	must(json.Unmarshal([]byte(cmp.Or(overrides, "{}")), &params))
	chosen := t.request(object{"toolCallId": rand.Text(), "title": "Do something", "kind": "other"}, params)
	if chosen == "" {
		t.say(cancelled)
	} else {
		t.say("chose " + chosen)
	}
}

func (t *turn) elicit(message string, schema any, reply any) {
	t.call("elicitation/create", object{"sessionId": t.session.ID, "mode": "form", "message": message, "requestedSchema": schema}, reply)
}

func (t *turn) form(schema string) {
	var reply json.RawMessage
	t.elicit("Please fill this in.", json.RawMessage(schema), &reply)
	t.say(string(reply))
}

// ask takes the question and then its suggestions.
func (t *turn) ask(parts []string) {
	message, suggestions := parts[0], parts[1:]
	var choices []object
	for _, s := range suggestions {
		choices = append(choices, object{"const": s, "title": s})
	}
	field, freeText := "answer", "answer"
	properties := object{field: object{"type": "string", "_meta": object{"suggestions": suggestions}}}
	required := []string{field}
	switch t.style {
	case "claude":
		field, freeText, required = "question_0", "question_0_custom", []string{}
		properties = object{field: object{"type": "string", "oneOf": choices}, freeText: object{"type": "string", "title": "Other"}}
	case "codex":
		freeText = "answer_note"
		choices = append(choices, object{"const": "None of the above", "title": "None of the above"})
		properties = object{field: object{"type": "string", "title": message, "oneOf": choices}, freeText: object{"type": "string"}}
		message = "Codex needs your input to continue."
	}
	var reply struct {
		Action  string
		Content map[string]string
	}
	t.elicit(message, object{"type": "object", "properties": properties, "required": required}, &reply)
	if reply.Action == "accept" {
		t.say("answer: " + cmp.Or(reply.Content[freeText], reply.Content[field]))
	} else {
		t.say("no answer: " + reply.Action)
	}
}
