package model

import (
	"bytes"
	"cmp"
	"encoding/json"
	"fmt"
	"slices"
	"strings"
)

// Corrections for a reply that cannot be used.
const (
	fixEmpty  = "Your reply was empty. Call a tool or give your answer."
	fixCut    = "Your tool call was cut off by the output limit, so nothing ran. Send a shorter one."
	fixBroken = "Your reply was incomplete or not valid JSON, so nothing ran. Send it again as one whole object, with quotes and line breaks in strings escaped."
	fixWords  = "No tool can be used now, so nothing ran. Give your answer in words."
	fixArgs   = "The arguments of %s were not a JSON object, so nothing ran. Call it again with valid JSON."
)

// classify sorts a raw reply into an answer, calls, or a correction.
func classify(r Reply, tools []Tool, noCalls bool) Reply {
	r.Text, _ = afterThoughts(r.Text)
	broken := false
	if len(tools) > 0 {
		text, calls, ok := readActions(r.Text, tools)
		r.Text, broken = text, !ok && len(r.Calls) == 0
		if len(r.Calls) == 0 {
			r.Calls = calls
		}
	}
	switch {
	case noCalls && len(r.Calls) > 0: // not every server can be told
		if r.Calls = nil; strings.TrimSpace(r.Text) == "" {
			r.Malformed = fixWords
		}
	case r.Truncated && (broken || len(r.Calls) > 0):
		r.Malformed = fixCut
	case broken:
		r.Malformed = fixBroken
	case len(r.Calls) == 0 && strings.TrimSpace(r.Text) == "":
		r.Malformed = fixEmpty
	}
	for i, c := range r.Calls {
		args, ok := object(c.Args)
		if !ok && r.Malformed == "" {
			r.Malformed = fmt.Sprintf(fixArgs, c.Name)
		}
		r.Calls[i].Args = args
	}
	if r.Malformed != "" {
		// Providers refuse an empty message in the history.
		r.Text, r.Calls = cmp.Or(strings.TrimSpace(r.Text), "(unusable reply)"), nil
	}
	return r
}

// object returns arguments as a JSON object, as compact as storing them would
// leave it. Models also send nothing, null, or the object encoded once more as a
// string.
func object(args json.RawMessage) (json.RawMessage, bool) {
	var inner string
	if json.Unmarshal(args, &inner) == nil {
		args = json.RawMessage(inner)
	}
	if args = bytes.TrimSpace(args); len(args) == 0 {
		return json.RawMessage("{}"), true
	}
	var compact bytes.Buffer
	err := json.Compact(&compact, args)
	return compact.Bytes(), args[0] == '{' && err == nil
}

// afterThoughts drops the <think> block with which some models begin. settled
// is false while more text could change the result.
func afterThoughts(text string) (rest string, settled bool) {
	const begin, end = "<think>", "</think>"
	lead := skipSpace(text)
	if !strings.HasPrefix(lead, begin) {
		return text, !strings.HasPrefix(begin, lead)
	}
	_, rest, _ = strings.Cut(lead, end)
	rest = skipSpace(rest)
	return rest, rest != ""
}

func skipSpace(s string) string { return strings.TrimLeft(s, " \t\r\n") }

// wrappers are what models put around a tool request, longest first.
var wrappers = []string{"</tool_call>", "<tool_call>", "[TOOL_CALLS]", "<|python_tag|>", "```tool_call", "```json", "```", "[", "]", ","}

func unwrap(s string) string {
	for {
		s = skipSpace(s)
		i := slices.IndexFunc(wrappers, func(w string) bool { return strings.HasPrefix(s, w) })
		if i < 0 {
			return s
		}
		s = s[len(wrappers[i]):]
	}
}

// actionKeys are the keys with which a request in text may begin.
var actionKeys = []string{`"type"`, `"tool"`, `"name"`, `"function"`, `"tool_calls"`, `"args"`, `"arguments"`, `"agent"`, `"content"`}

// opening reports whether s begins as a request does. If it does not, undecided
// says whether more text could change that.
func opening(s string) (yes, undecided bool) {
	// A fence's language may still be arriving, so look before unwrapping it.
	unfinished := func(w string) bool { return len(s) < 64 && endsInPartOf(s, w) }
	if slices.ContainsFunc(wrappers, unfinished) {
		return false, true
	}
	body, ok := strings.CutPrefix(unwrap(s), "{")
	if !ok {
		return false, body == ""
	}
	body = skipSpace(body)
	for _, key := range actionKeys {
		yes = yes || strings.HasPrefix(body, key)
		undecided = undecided || strings.HasPrefix(key, body)
	}
	return yes, undecided && !yes
}

// endsInPartOf reports whether s is whole wrappers and then the start of w.
func endsInPartOf(s, w string) bool {
	for n := 1; n < len(w); n++ {
		if head, ok := strings.CutSuffix(s, w[:n]); ok && unwrap(head) == "" {
			return true
		}
	}
	return false
}

// candidate returns the first offset, from the given one, where a request
// could begin: the start of a line, or a tag. It is len(text) if there is none.
func candidate(text string, from int) int {
	for i := from; i < len(text); i++ {
		if i == 0 || text[i-1] == '\n' || text[i] == '<' {
			return i
		}
	}
	return len(text)
}

// maxCandidates bounds the work that a reply full of JSON can cause.
const maxCandidates = 64

// readActions finds the requests that make up, or end, a reply, and returns the
// text before them. A final answer in JSON becomes that answer, which is not
// read again. Text with no request comes back whole; ok is false if it tried
// to be one.
func readActions(text string, tools []Tool) (said string, calls []ToolCall, ok bool) {
	tried := 0
	for i := 0; i < len(text) && tried < maxCandidates; i = candidate(text, i+1) {
		if yes, _ := opening(text[i:min(len(text), i+256)]); !yes {
			continue
		}
		tried++
		before := strings.TrimSpace(text[:i])
		actions, rest, err := decodeActions(text[i:])
		if err != nil && declared(text[i:], tools) && (before == "" || strings.HasPrefix(skipSpace(text[i:]), "<tool_call>")) {
			return text, nil, false
		}
		if len(actions) == 0 || err != nil {
			continue
		}
		// A request in the middle of prose is an example. One that leads the
		// reply counts if it says what it is, whatever is made up after it.
		if rest != "" && (before != "" || !actions[0].typed()) {
			continue
		}
		if first := actions[0]; first.Type == "final" && first.Content != nil {
			var content string
			if json.Unmarshal(first.Content, &content) != nil {
				content = string(first.Content)
			}
			return content, nil, true
		}
		if calls := callsOf(actions, tools); calls != nil {
			return before, calls, true
		}
		if actions[0].typed() {
			return text, nil, false
		}
	}
	return text, nil, true
}

// declared reports whether text that failed to parse was meant as a request.
func declared(text string, tools []Tool) bool {
	head := strings.Join(strings.Fields(text[:min(len(text), 256)]), "")
	marks := []string{"<tool_call>", `"type":"tool_call"`, `"type":"agent_call"`, `"type":"final"`}
	for _, t := range tools {
		marks = append(marks, `"name":"`+t.Name+`"`, `"tool":"`+t.Name+`"`)
	}
	return slices.ContainsFunc(marks, func(m string) bool { return strings.Contains(head, m) })
}

// action is every shape in which models write a request.
type action struct {
	Type, Tool, Name, Agent, Prompt      string
	Args, Arguments, Parameters, Content json.RawMessage
	Description                          json.RawMessage // marks a tool's definition, not a call
	Function                             *action
	ToolCalls                            []action `json:"tool_calls"`
}

func (a action) typed() bool {
	return a.Type == "tool_call" || a.Type == "agent_call" || a.Type == "final"
}

func decodeActions(text string) (actions []action, rest string, err error) {
	for rest = unwrap(text); strings.HasPrefix(rest, "{"); {
		dec := json.NewDecoder(strings.NewReader(rest))
		var a action
		if err := dec.Decode(&a); err != nil {
			return nil, "", err
		}
		if len(a.ToolCalls) > 0 {
			actions = append(actions, a.ToolCalls...)
		} else {
			actions = append(actions, a)
		}
		rest = unwrap(rest[dec.InputOffset():])
	}
	return actions, rest, nil
}

// callsOf returns the calls that actions make, or nil if they are just JSON.
// An object that does not say it is a request must name an offered tool.
func callsOf(actions []action, tools []Tool) []ToolCall {
	var calls []ToolCall
	for _, a := range actions {
		if a.Function != nil {
			a = *a.Function
		}
		call := ToolCall{Name: cmp.Or(a.Tool, a.Name)}
		for _, args := range []json.RawMessage{a.Parameters, a.Arguments, a.Args} {
			if args != nil {
				call.Args = args
			}
		}
		if a.Type == "agent_call" && call.Name == "" {
			// A role is a tool that takes a task.
			call = ToolCall{Name: strings.ToLower(a.Agent), Args: encode(map[string]string{"task": a.Prompt})}
		}
		offered := slices.ContainsFunc(tools, func(t Tool) bool { return t.Name == call.Name })
		if call.Name == "" || !a.typed() && (!offered || call.Args == nil || a.Description != nil) {
			break
		}
		calls = append(calls, call)
	}
	return calls
}
