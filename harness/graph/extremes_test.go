package graph_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	acp "github.com/coder/acp-go-sdk"

	"free4chat-agent/harness/graph/response"
)

var chinese = strings.Repeat(strings.Repeat("规则", 20)+"\n", 1000)

func TestLongTextInAnyScriptFitsASmallWindow(t *testing.T) {
	r := newRig(t)
	r.window(8192)
	r.write("AGENTS.md", chinese)
	r.write("long.txt", chinese)
	r.architect(read("long.txt"), say("很长。"))
	res := r.begin(obj{"text": "请看 @calc.src，然后回答。", "attachments": []obj{{"fileName": "brief.txt", "text": chinese}}}, acp.TextBlock(bootstrap))()
	equal(t, "status: "+res.Answer, res.Status, response.Completed)
	contains(t, r.heard("Architect", 0), "Files tagged", "read_context_artifact", "<project_instructions>")
	contains(t, r.heard("Architect", 1), "next_line=")
}

func TestCompactionGoesAsDeepAsItMust(t *testing.T) {
	for name, test := range map[string]struct{ rules, request, written string }{
		"a call as large as the window": {"", "write it", strings.Repeat("some words\n", 2500)},
		"long rules and a long request": {strings.Repeat("rule ", 700), strings.Repeat("why? ", 2000), strings.Repeat("some words\n", 700)},
	} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t)
			r.window(8192)
			r.write("AGENTS.md", test.rules)
			r.architect(create("new.md", test.written), say("Written."))
			r.expect(response.Completed, test.request)
			last := r.sent("Architect")[1]
			equal(t, "kept", []bool{last.Mentions(strings.TrimSpace(test.request)), last.Mentions("conversation: new.md")}, []bool{true, true})
		})
	}
}

func TestCardForHugeFilesShowsTheChangedLinesOrSaysThatItCannot(t *testing.T) {
	r := newRig(t)
	r.write("lines.md", "old\n"+strings.Repeat("some line\n", 600_000)+"old\n")
	r.architect(call("edit_file", obj{"path": "lines.md", "old": "old", "new": "new", "replace_all": true}),
		shell("for n in 1 2 3; do yes $n$n$n$n$n$n$n$n$n | head -400000 > $n.md; done"), say("Done."))
	r.expect(response.Completed, "tidy")
	equal(t, "changed lines shown", strings.Count(r.shown()[0].Diff.NewText, "new\n"), 2)
	r.expect(response.Completed, "/undo")
	contains(t, r.shown()[2].Note, "3.md", "too large to show")
	equal(t, "undone", r.file("3.md"), "(absent)")
}

func TestResponseOfAVeryLongRunFitsOneMessage(t *testing.T) {
	r := newRig(t)
	r.setMode("auto")
	for n := range 20 { // JSON takes six bytes for each <
		r.architect(shell(fmt.Sprintf(": %d '%s'", n, strings.Repeat("<", 60_000))))
	}
	r.architect(fix, say("Fixed."))
	res := r.expect(response.Completed, "fix the sum")
	contains(t, res.Warning, "left out")
	contains(t, res.Patch, "+"+fixed)
	contains(t, r.expect(response.Completed, "/trace").Answer, "check.sh")
}

func TestCodeThatChangesDuringACheckIsCheckedAgain(t *testing.T) {
	r := newRig(t)
	r.write("lib.sh", "true\n")
	r.write("check.sh", "sh lib.sh && echo false > lib.sh")
	r.architect(fix, say("Fixed."), say("I cannot mend that."))
	r.expect(response.Incomplete, "fix the sum")
}

func TestChecksThatEachWriteALogDoNotMakeEachOtherStale(t *testing.T) {
	for ending, want := range map[string]response.Status{"0": response.Completed, "1": response.Incomplete} {
		r := newRig(t)
		r.write(".protoagent/project.json", `{"checks":[{"id":"a","argv":["/bin/sh","-c","echo >> a.log; exit `+ending+`"]},{"id":"b","argv":["/bin/sh","-c","echo >> b.log"]}]}`)
		r.architect(fix, say("Fixed."), say("I cannot mend that."))
		r.expect(want, "fix the sum")
		equal(t, "runs of b", len(slices.DeleteFunc(r.titles(), func(title string) bool { return title != "Final verification b" })), 1)
	}
}
