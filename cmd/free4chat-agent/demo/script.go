package demo

import (
	"fmt"
	"slices"
	"strings"

	"free4chat-agent/harness/model"
	"free4chat-agent/harness/model/scripted"
)

const (
	task   = "Fix the failing test"
	source = "split.go"

	faultyLines = "\t\tshares[i] = total / people\n\t}"
	fixedLines  = "\t\tshares[i] = total / people\n\t\tif %s { // the %s few take the leftover cents\n\t\t\tshares[i]++\n\t\t}\n\t}"

	onlyScripted = "I am a scripted model, and the only Task I know is **" + task + "**. " +
		"For anything else, run `free4chat-agent up` in a project of your own, with a real model."
)

type args = map[string]any

// reply is the model. It looks only at the request, as a real one must.
func reply(r scripted.Request) scripted.Reply {
	r.Messages = currentTurn(r.Messages)
	switch {
	case len(r.Messages) == 0:
		return scripted.Text(onlyScripted)
	case strings.HasPrefix(r.System, "You are Coder"):
		return coder(r)
	case strings.HasPrefix(r.System, "You are Architect") && isTheTask(r.Messages[0].Text):
		return architect(r)
	default:
		return scripted.Text(onlyScripted)
	}
}

// currentTurn drops what came before the latest request.
func currentTurn(messages []model.Message) []model.Message {
	for i, m := range slices.Backward(messages) {
		if m.Role == model.User {
			return messages[i:]
		}
	}
	return nil
}

func isTheTask(message string) bool {
	_, request, _ := strings.Cut(message, "<request>")
	request, _, _ = strings.Cut(request, "</request>")
	return strings.EqualFold(strings.Trim(request, " \n.!"), task)
}

func architect(r scripted.Request) scripted.Reply {
	reads, answers := r.Results("read_file"), r.Results("ask_user")
	switch {
	case len(reads) == 0:
		return scripted.Call("read_file", args{"path": "split_test.go"})
	case len(reads) == 1:
		return scripted.Call("read_file", args{"path": source})
	case strings.Contains(reads[1], "shares[i]++"):
		return scripted.Text("`" + source + "` already has my fix. Send `/undo` in the Task that made it, and then ask again.")
	case len(answers) == 0:
		return scripted.Call("ask_user", args{
			"question": "Split rounds every share down, so 1000 cents between 3 people comes to 999. Who should pay the leftover cents?",
			"options":  []string{"The first people in the list", "The last people in the list"},
		})
	}

	answer, _, _ := strings.Cut(answers[0], "<task_record>")
	payers := whoPays(answer)
	switch {
	case len(r.Results("plan_task")) == 0:
		return scripted.Call("plan_task", args{"paths": []string{source}, "criteria": []string{"The shares add up to the total"}})
	case len(r.Results("coder")) == 0:
		return scripted.Call("coder", args{"task": "In " + source + ", give one leftover cent each to the " + payers + " people."})
	case len(r.Results("run_check")) == 0:
		return scripted.Call("run_check", args{"check_id": "go-tests", "phase": "verify"})
	default:
		return scripted.Text("`Split` rounded every share down and lost the remainder. " +
			"It now gives one leftover cent each to the " + payers + " people in the list.\n\n" +
			"Send `/diff` to see the change, or `/undo` to take it back.")
	}
}

func whoPays(text string) string {
	if strings.Contains(strings.ToLower(text), "last") {
		return "last"
	}
	return "first"
}

func coder(r scripted.Request) scripted.Reply {
	switch {
	case len(r.Results("read_file")) == 0:
		return scripted.Call("read_file", args{"path": source})
	case len(r.Results("edit_file")) > 0:
		return scripted.Text("That is the one edit in my script.")
	}
	fix := fmt.Sprintf(fixedLines, "i < total%people", "first")
	if r.Mentions("each to the last people") {
		fix = fmt.Sprintf(fixedLines, "i >= people-total%people", "last")
	}
	return scripted.Call("edit_file", args{"path": source, "old": faultyLines, "new": fix})
}
