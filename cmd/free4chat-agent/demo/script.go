package demo

import (
	"fmt"
	"slices"
	"strings"

	"free4chat-agent/harness/model/scripted"
)

const (
	task   = "Fix the failing test"
	source = "split.go"

	faultyLines = "\t\tshares[i] = total / people\n\t}"
	fixedLines  = "\t\tshares[i] = total / people\n\t\tif %s { // the %s few take the leftover cents\n\t\t\tshares[i]++\n\t\t}\n\t}"

	firstLine = "\tshares := make("
	guard     = "if people <= 0 {"

	onlyScripted = "I am a scripted model, and the only Task I know is **" + task + "**. " +
		"For anything else, run `free4chat-agent up` in a project of your own, with a real model."
)

type args = map[string]any

// reply is the model. It looks only at the request, as a real one must.
func reply(r scripted.Request) scripted.Reply {
	fixed := slices.ContainsFunc(r.Results("edit_file"), func(result string) bool { return !strings.HasPrefix(result, "Error: ") })
	switch request, current := r.Current(); {
	case strings.EqualFold(strings.Trim(request, " \n.!"), task):
		return fix(current)
	case fixed:
		return revise(current)
	}
	return scripted.Text(onlyScripted)
}

// revise answers whatever is said after the fix, such as a request for changes.
func revise(r scripted.Request) scripted.Reply {
	switch reads := r.Results("read_file"); {
	case len(reads) == 0:
		return scripted.Call("read_file", args{"path": source})
	case strings.Contains(reads[0], guard) || !strings.Contains(reads[0], "shares[i]++"):
		return scripted.Text(onlyScripted)
	case len(r.Results("edit_file")) == 0:
		return scripted.Call("edit_file", args{"path": source, "old": firstLine, "new": "\t" + guard + "\n\t\treturn nil\n\t}\n" + firstLine})
	}
	return scripted.Text("A real model would do what you asked. My script knows one revision: `Split` now returns no shares for no people. " +
		"The review page can show only what differs from the last revision.")
}

func fix(r scripted.Request) scripted.Reply {
	reads, answers := r.Results("read_file"), r.Results("ask_user")
	switch {
	case len(reads) == 0:
		return scripted.Call("read_file", args{"path": "split_test.go"})
	case len(reads) == 1:
		return scripted.Call("read_file", args{"path": source})
	case strings.Contains(reads[1], "shares[i]++"):
		return scripted.Text("`" + source + "` already has my fix. Revert it in the Task that made it, and then ask again.")
	case len(answers) == 0:
		return scripted.Call("ask_user", args{
			"question": "Split rounds every share down, so 1000 cents between 3 people comes to 999. Who should pay the leftover cents?",
			"options":  []string{"The first people in the list", "The last people in the list"},
		})
	}

	payers, condition := "first", "i < total%people"
	if strings.Contains(strings.ToLower(answers[0]), "last") {
		payers, condition = "last", "i >= people-total%people"
	}
	switch edits := r.Results("edit_file"); {
	case len(edits) == 0:
		return scripted.Call("edit_file", args{"path": source, "old": faultyLines, "new": fmt.Sprintf(fixedLines, condition, payers)})
	case strings.HasPrefix(edits[0], "Error: "):
		return scripted.Text("My edit was not made. A real model would try another way now, but that was the only one in my script.")
	}
	return scripted.Text("`Split` rounded every share down and lost the remainder. " +
		"It now gives one leftover cent each to the " + payers + " people in the list.")
}
