package acp

import (
	"context"
	"encoding/json"
	"fmt"
	"strconv"
	"strings"
)

// readGoose gives a call of Goose's own tools the kind and the diff that it leaves out.
func (c *ToolCall) readGoose() {
	var meta struct {
		ToolCall struct{ ToolName, ExtensionName string }
	}
	if !c.Meta.Decode("goose", &meta) || meta.ToolCall.ExtensionName != "developer" {
		return
	}
	var input struct{ Path, Before, After, Content string }
	decode(c.Input, &input)
	switch tool := meta.ToolCall.ToolName; {
	case tool == "shell":
		c.Kind = "execute"
	case tool == "edit" && input.Path != "":
		c.Kind, c.Diffs = "edit", []Diff{{Path: input.Path, Old: input.Before, New: input.After}}
	case tool == "write" && input.Path != "":
		c.Kind, c.Diffs = "edit", []Diff{{Path: input.Path, New: input.Content, Created: true}}
	}
}

// readGemini takes a command line from the title, the only place where Gemini
// gives it, so that a card shows it whole.
func (c *ToolCall) readGemini() {
	if c.Kind == "execute" && c.Input == nil && c.Title != "" && strings.HasPrefix(c.ID, "run_shell_command") {
		c.Input, _ = json.Marshal(object{"command": c.Title})
	}
}

// readCopilot takes the exit code from the line with which Copilot ends a command's output.
func (c *ToolCall) readCopilot() {
	last := strings.LastIndexByte(c.Output, '\n') + 1
	var shell string
	var code int
	if _, err := fmt.Sscanf(c.Output[last:], "<shellId: %s completed with exit code %d>", &shell, &code); err == nil {
		c.Output, c.ExitCode = c.Output[:last], &code
	}
}

// qwenQuestion returns the question that Qwen has put as a request for permission.
func qwenQuestion(meta Meta) (q Question, ok bool) {
	var asked []struct {
		Question, Header string
		Options          []struct{ Label, Description string }
	}
	if meta.Decode("qwenQuestions", &asked); len(asked) == 0 {
		return q, false
	}
	q.Text = "Please answer these questions."
	for i, a := range asked {
		f := Field{ID: strconv.Itoa(i), Type: FieldText, Label: a.Header, Description: a.Question}
		for _, o := range a.Options {
			f.Choices = append(f.Choices, Choice{o.Label, o.Label, o.Description})
		}
		q.Fields = append(q.Fields, f)
	}
	if len(asked) == 1 {
		q.Text, q.Fields[0].Description = asked[0].Question, ""
	}
	return q, true
}

// answerQwen answers such a request. submit is the option that hands in answers.
func (t *turn) answerQwen(ctx context.Context, q Question, submit string) object {
	var answers object
	stands := t.ask(ctx, func(ctx context.Context) {
		if t.handler.Question != nil {
			answers, _ = q.content(t.handler.Question(ctx, q)) // any text will do
		}
	})
	if !stands || len(answers) == 0 {
		return cancelled()
	}
	reply := selected(submit)
	reply["answers"] = answers
	return reply
}
