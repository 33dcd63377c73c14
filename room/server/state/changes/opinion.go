package changes

import (
	"fmt"
	"regexp"
	"strconv"
	"strings"

	"free4chat-agent/room"
)

// PatchFile is the name under which a reviewing Agent gets the patch.
const PatchFile = "change.patch"

// Briefing asks an Agent for its opinion of c, which was made for request.
func (c *Change) Briefing(request string) string {
	var text strings.Builder
	fmt.Fprintf(&text, `Review a change that the Agent %q has made. It is the attached %s, and is not in your files. Change nothing.

Report only real faults and risks. Start each finding on a line of its own with its file and its line number in the new version, as in:

src/cart.go:42: An empty cart divides by zero here.

Those become comments on the change. Put a finding about any other file in a paragraph of its own. End with your overall opinion in a sentence or two.

## What was asked for

%s

## Checks
`, c.Agent.Name, PatchFile, request)
	if len(c.Report.Checks) == 0 {
		text.WriteString("\nNone has been run.\n")
	}
	for _, k := range c.Report.Checks {
		fmt.Fprintf(&text, "\n%s: %s. %s\n", k.Command, k.Status, strings.TrimPrefix(k.Detail, k.ID))
		if k.FailedBefore {
			text.WriteString("It fails without the change too.\n")
		}
		if k.Status != room.CheckPassed && k.Output != "" {
			fmt.Fprintf(&text, "\n    %s\n", strings.ReplaceAll(k.Output, "\n", "\n    "))
		}
	}
	return text.String()
}

// finding starts a line, as models write one: "- **`a.go:12-14`** — text".
var finding = regexp.MustCompile("^(?:[-*+#]+ +|\\d+[.)] +)?[*`]*([^*`]+?)[*`]*:L?(\\d{1,9})(?:[-–:,]\\d+)*[*`]*(?:[ :–—-]+[*]*|$)(.*)")

// Findings splits a reviewing Agent's reply into comments. A paragraph that starts
// with no file of c, and does not carry on from one that does, is on the whole
// Change, so none of the reply is lost.
func (c *Change) Findings(reply string) (comments []room.Comment) {
	var whole room.Comment
	current, blank, fenced := &whole, false, false
	for line := range strings.Lines(reply) {
		fence := strings.HasPrefix(strings.TrimSpace(line), "```")
		switch m := finding.FindStringSubmatch(strings.TrimRight(line, "\r\n")); {
		case fenced || fence:
		case m != nil && c.fileNamed(m[1]) != "":
			number, _ := strconv.Atoi(m[2])
			comments = append(comments, room.Comment{Path: c.fileNamed(m[1]), Line: number})
			current, line = &comments[len(comments)-1], strings.TrimLeft(m[3], " ")+"\n"
		case blank && strings.TrimSpace(current.Text) != "" && strings.TrimLeft(line, " \t\r\n") == line:
			current = &whole
		}
		current.Text += line
		blank, fenced = strings.TrimSpace(line) == "", fenced != fence
	}
	return append(comments, whole)
}

// fileNamed returns the only file of c whose path is, or ends in, name.
func (c *Change) fileNamed(name string) (path string) {
	for _, f := range c.Report.Files {
		switch {
		case f.Path == name || "b/"+f.Path == name || "./"+f.Path == name:
			return f.Path
		case strings.HasSuffix(f.Path, "/"+name) && path != "":
			return ""
		case strings.HasSuffix(f.Path, "/"+name):
			path = f.Path
		}
	}
	return path
}
