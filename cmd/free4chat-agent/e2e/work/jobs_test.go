package work_test

import (
	"fmt"
	"strconv"
	"strings"

	"free4chat-agent/harness/model/scripted"
)

// This file has the jobs that several tests give the model. Each step works
// from what the one before it was told, and ends the test if that is not enough.

const (
	featureRequest = "Add a UniqueArgs validator that refuses a repeated argument, with a test and a line in the user guide."
	featureAnswer  = "UniqueArgs refuses a repeated argument. My first try missed the last one, which the test caught."

	wrongLoop = "for i := 0; i < len(list)-1; i++ {"
	rightLoop = "for i := range list {"

	helper = `func firstRepeat(list []string) (string, bool) {
	` + wrongLoop + `
		if stringInSlice(list[i], list[:i]) {
			return list[i], true
		}
	}
	return "", false
}

`
	validator = `// UniqueArgs returns an error if an arg is given twice.
func UniqueArgs(cmd *Command, args []string) error {
	if arg, found := firstRepeat(args); found {
		return fmt.Errorf("repeated argument %q for %q", arg, cmd.CommandPath())
	}
	return nil
}

`
	validatorTest = `package cobra

import "testing"

func TestUniqueArgs(t *testing.T) {
	output, err := executeCommand(getCommand(UniqueArgs, false), "a", "b")
	expectSuccess(output, err, t)
	if _, err := executeCommand(getCommand(UniqueArgs, false), "a", "b", "a"); err == nil {
		t.Error("the last argument repeats the first, and was accepted")
	}
}
`
)

// addFeature writes a feature over four files with an off-by-one in it, runs
// the tests, and mends what they show.
func (p *player) addFeature() {
	p.tb.Helper()
	var writes scripted.Reply
	for _, insert := range []struct{ before, text string }{
		{"func stringInSlice", helper},
		{"// ArbitraryArgs never", validator},
		{"- Content of the arguments", "- `UniqueArgs` - report an error if an arg is given twice.\n"},
	} {
		path, source := p.lookUp(insert.before)
		line := p.spot("("+insert.before+".*)", source)[0]
		writes = writes.And("edit_file", args{"path": path, "old": line, "new": insert.text + line})
	}
	p.do(writes.And("create_file", args{"path": "unique_args_test.go", "content": validatorTest}))

	failure := p.spot(`FAIL: TestUniqueArgs.*\s+(\S+):(\d+): the last argument`, p.shell("go test ./..."))
	p.spot(`"a", "b", "a"`, p.readAround(failure[0], failure[1]))
	path, source := p.lookUp("func firstRepeat")
	p.call("edit_file", args{"path": path, "old": p.spot(`(for i := .*-1.*)`, source)[0], "new": rightLoop})
	p.say(featureAnswer)
}

// lookUp finds the line that starts with text, and reads around it.
func (p *player) lookUp(text string) (path, source string) {
	p.tb.Helper()
	at := p.spot(`(?m)^(\S+):(\d+):`, p.call("search_regex", args{"pattern": "^" + text}))
	return at[0], p.readAround(at[0], at[1])
}

func (p *player) readAround(path, line string) string {
	p.tb.Helper()
	n, _ := strconv.Atoi(line) // it was matched as digits
	return p.call("read_file", args{"path": path, "start_line": max(n-5, 1), "end_line": n + 15})
}

const (
	oldName, newName = "AddCommand", "AddSubcommand"
	renameRequest    = "Rename " + oldName + " to " + newName + " everywhere."
	renameAnswer     = "It is " + newName + " now."
	renamedFiles     = 12
)

// renameByEdits reads each file that has the name, and edits all in one reply.
func (p *player) renameByEdits() {
	p.tb.Helper()
	var reads, edits scripted.Reply
	for _, path := range p.filesWith(oldName) {
		reads = reads.And("read_file", args{"path": path, "end_line": 40})
		edits = edits.And("edit_file", args{"path": path, "old": oldName, "new": newName, "replace_all": true})
	}
	p.do(reads)
	p.do(edits)
	p.endRename()
}

// renameBySed leaves the rename to one command, which it returns.
func (p *player) renameBySed() string {
	p.tb.Helper()
	// Only with a suffix is -i the same to GNU's sed and to that of macOS.
	line := fmt.Sprintf("for f in %s; do sed -i.old s/%s/%s/g $f && rm $f.old; done", strings.Join(p.filesWith(oldName), " "), oldName, newName)
	p.shell(line)
	p.endRename()
	return line
}

func (p *player) endRename() {
	p.tb.Helper()
	if left := p.filesWith(oldName); left != nil {
		p.tb.Fatalf("the old name is still in %q", left)
	}
	p.say(renameAnswer)
}

// survey reads the start of n Go files, one a reply, and says what package each is in.
func (p *player) survey(n int) (findings []string) {
	p.tb.Helper()
	files := p.filesWith(`^package (cobra|doc)$`)
	if len(files) < n {
		p.tb.Fatalf("the search found only %q", files)
	}
	for _, path := range files[:n] {
		source := p.call("read_file", args{"path": path, "end_line": 60})
		findings = append(findings, path+" is in package "+p.spot(`(?m)package (cobra|doc)$`, source)[0])
	}
	return findings
}
