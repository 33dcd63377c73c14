package review_test

import (
	"encoding/json"
	"flag"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"testing"

	"free4chat-agent/internal/testenv"
	"free4chat-agent/room"
	"free4chat-agent/runtime/review"
	"free4chat-agent/runtime/workcopy"
)

var update = flag.Bool("update", false, "rewrite what follows each event in testdata")

// TestStories plays the stories in testdata. A line is an event, and the indented
// line below it is the Change afterwards. A line that starts with # is a remark.
//
//	new [unsandboxed] [NEEDED]       a Change whose first turn is running
//	turn | repair                    a turn begins
//	read CONTENT                     the copy is read
//	end [cut]                        the turn ends
//	checked [STATUS [old]]           the checks have run
//	NAME ACTION [force] [on CONTENT] a decision; Cy is no approver
//	NAME commit as MESSAGE
//	landed | failed | conflict       the landing ends
//	restart
func TestStories(t *testing.T) {
	testenv.Stories(t, *update, func(t *testing.T) testenv.Player { return &player{t: t} })
}

type player struct {
	strings.Builder
	t         *testing.T
	change    review.Change
	sandboxed bool
	needed    int
}

func (p *player) Play(line string) {
	if strings.HasPrefix(line, " ") {
		return
	}
	p.WriteString(line)
	words := strings.Fields(line)
	if len(words) == 0 || words[0] == "#" {
		return
	}
	has := func(word string) bool { return slices.Contains(words, word) }
	switch c, last := &p.change, words[len(words)-1]; words[0] {
	case "new":
		p.needed, _ = strconv.Atoi(last)
		p.change, p.sandboxed = review.Change{Working: true}, !has("unsandboxed")
		return
	case "turn", "repair":
		c.Begin(has("repair"))
	case "read":
		c.Revise(workcopy.Revision{Digest: last, Tree: last})
	case "end":
		c.End("", has("cut"))
	case "checked":
		c.Checked(review.Verdict{Tree: c.Current.Tree, Checks: []room.Check{{Status: words[1], FailedBefore: has("old")}}}, true)
	case "landed":
		c.Landed(review.Ending{})
	case "failed":
		c.Failed("It failed.")
	case "conflict":
		c.Conflicted([]string{"a.go"})
	case "restart":
		data, _ := json.Marshal(c)
		if *c = (review.Change{}); json.Unmarshal(data, c) != nil {
			p.t.Fatalf("cannot read %s", data)
		}
		c.Recheck()
	default:
		p.decide(words, has)
	}
	p.show()
}

func (p *player) decide(words []string, has func(string) bool) {
	d := review.Decision{By: room.Author{ID: words[0], Name: words[0], Kind: room.Human}}
	d.Digest, d.Action, d.Force, d.Person = p.change.Current.Digest, room.ChangeAction(words[1]), has("force"), words[0]
	if has("on") {
		d.Digest = words[len(words)-1]
	}
	if has("as") {
		d.Message = words[len(words)-1]
	}
	if words[0] == "Cy" {
		d.By.Role = room.Collaborator
	}
	if err := p.change.Objection(d); err != nil {
		fmt.Fprintf(p, "  refused: %v\n", err)
		return
	}
	p.change.Decide(d, p.needed, "landing")
}

func (p *player) show() {
	c := &p.change
	r := c.Report()
	facts := []string{fmt.Sprintf("%s, revision %d", r.State, r.Revision)}
	add := func(when bool, fact string) {
		if when {
			facts = append(facts, fact)
		}
	}
	add(r.Busy != "", r.Busy)
	add(c.Result().Verified, "verified")
	add(c.Landing != nil && c.Landing.Force, "forced")
	add(r.Forceable, "force on offer")
	add(len(r.Approvals) > 0 && r.State.Waits(), fmt.Sprint(len(r.Approvals), " approved"))
	add(r.DecidedBy != "", "by "+r.DecidedBy)
	add(r.Note != "", r.Note)
	step := c.Next(p.sandboxed)
	add(step != review.Rest, "next: "+[]string{review.AskLeave: "ask leave", review.RunChecks: "run the checks", review.Land: "land"}[step])
	fmt.Fprintf(p, "  %s\n", strings.Join(facts, "; "))
}

func TestACommitMessageHasWholeWordsAndTheWholeRequest(t *testing.T) {
	for title, want := range map[string]string{
		"Add a flag (--dry-run) to sync": "Add a flag (--dry-run) to sync",
		"Add a flag (--dr…":              "Add a flag\n\nAdd a flag (--dry-run) to sync",
	} {
		c := review.Change{Title: title, Request: "Add a flag (--dry-run) to sync"}
		if got := c.Report().Message; got != want {
			t.Errorf("for %q the message is %q", title, got)
		}
	}
}

func TestTheSummaryStillTellsOfTheFirstRevision(t *testing.T) {
	var c review.Change
	for _, summary := range []string{"Added the flag.", "Renamed it."} {
		c.Begin(false)
		c.Revise(workcopy.Revision{Digest: summary})
		c.End(summary, false)
	}
	if want := "Added the flag.\n\n**Revision 2:** Renamed it."; c.Summary != want {
		t.Errorf("the summary is %q", c.Summary)
	}
}
