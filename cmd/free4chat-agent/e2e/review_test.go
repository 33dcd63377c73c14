package e2e_test

import (
	"flag"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/chromedp/chromedp/kb"

	"free4chat-agent/cmd/free4chat-agent/e2e/rig"
	"free4chat-agent/harness/model"
	"free4chat-agent/harness/model/scripted"
	"free4chat-agent/internal/browsertest"
	"free4chat-agent/room"
	"free4chat-agent/room/server/roomtest"
	"free4chat-agent/runtime/store"
)

var screenshots = flag.String("screenshots", "", "write pictures of the cards to this `folder`")

type args = map[string]any

const passingCheck = `{"checks":[{"id":"unit","argv":["/bin/sh","-c","true"]}]}`

func note(i int) string { return fmt.Sprintf("notes/%03d.txt", i) }

// reviser proposes a change of so many files in one reply: it edits all but
// three, and creates, deletes and moves one each. If that is rejected with the
// word Newer, it proposes the same with that word. It ends by repeating what
// it heard first.
func reviser(m *rig.Machine, files int) {
	m.WriteFile(".protoagent/project.json", passingCheck)
	for i := range files - 1 {
		m.WriteFile(note(i), fmt.Sprintf("title\nOld %03d\n", i))
	}
	// It keeps its own notes, since 200 files are more than its window holds.
	var mu sync.Mutex
	var reads int
	var word, heard string
	m.UseModel(scripted.Handler(func(r scripted.Request) (reply scripted.Reply) {
		mu.Lock()
		defer mu.Unlock()
		if edits := r.Results("edit_file"); heard == "" && len(edits) > 0 {
			heard = edits[0]
		}
		switch {
		case reads < files-1:
			for end := min(reads+10, files-1); reads < end; reads++ {
				reply = reply.And("read_file", args{"path": note(reads)})
			}
			return reply
		case word == "":
			word = "New"
		case word == "New" && strings.Contains(heard, "Newer"):
			word = "Newer"
		default:
			return scripted.Text("I heard:\n\n```\n" + heard + "\n```")
		}
		for i := 2; i < files-1; i++ {
			reply = reply.And("edit_file", args{"path": note(i), "old": "Old", "new": word})
		}
		return reply.And("delete_file", args{"path": note(0)}).And("move_file", args{"from": note(1), "to": "moved/kept.txt"}).
			And("create_file", args{"path": "made.txt", "content": "made\n"})
	}))
}

// wantWholeCard checks the open card of a reviser's change.
func wantWholeCard(t *testing.T, p *browsertest.Page, files int, word string) {
	t.Helper()
	p.Approval(fmt.Sprint(files, " files"))
	want := []string{"-title", "-Old 000", "+made"}
	for i := 2; i < files-1; i++ {
		want = append(want, fmt.Sprintf("-Old %03d", i), fmt.Sprintf("+%s %03d", word, i))
	}
	wantChanges(t, slices.Sorted(slices.Values(p.Changes())), slices.Sorted(slices.Values(want))...)
	for path, fate := range map[string]string{note(0): "Deleted", "made.txt": "New", note(1) + " → moved/kept.txt": "Moved"} {
		if heading := p.See(browsertest.OpenCard+" .file-head", path); !strings.Contains(heading, fate) {
			t.Errorf("%q is not marked %s", heading, fate)
		}
	}
	if p.Count(browsertest.OpenCard+" .many-files", "") > 0 { // a long list is folded
		p.Click(browsertest.OpenCard+" .many-files summary", "")
		p.See(browsertest.OpenCard+" .file-index li", "")
	}
	if n := p.Count(browsertest.OpenCard+" .file-index li", ""); n != files {
		t.Errorf("the card lists %d files, want %d", n, files)
	}
	if browsertest.Eval[bool](p, `() => [...document.querySelectorAll("html, #scroller")].some(e => e.scrollWidth > e.clientWidth)`) {
		t.Error("the card overflows sideways")
	}
	picture(t, p, word)
}

func picture(t *testing.T, p *browsertest.Page, name string) {
	if *screenshots != "" {
		p.Screenshot(filepath.Join(*screenshots, strings.ReplaceAll(t.Name(), "/", "-")+"-"+name+".png"))
	}
}

func TestChangesRequestedOnOneOfManyFilesAreMadeInTheSameRun(t *testing.T) {
	t.Parallel()
	for _, c := range []struct {
		width string
		files int
	}{{"desktop", 12}, {"phone", 12}, {"desktop", 200}, {"phone", 200}} {
		t.Run(fmt.Sprint(c.width, c.files), func(t *testing.T) {
			m := rig.New(t)
			reviser(m, c.files)
			up, ada := m.Up(), browsertest.Start(t).NewPage()
			if ada.Resize(1360, 860); c.width == "phone" {
				ada.Phone()
			}
			ada.Join(up.OwnerURL, "Ada")
			ada.StartTask("Rename it")
			wantWholeCard(t, ada, c.files, "New")
			last := c.files - 2
			ada.Comment(fmt.Sprintf("New %03d", last), "Call it Newer.")
			ada.RequestChanges()
			wantWholeCard(t, ada, c.files, "Newer")
			wantFile(t, "before any approval", filepath.Join(m.Project, note(last)), fmt.Sprintf("title\nOld %03d\n", last))
			ada.Allow()
			ada.Approval("unit")
			picture(t, ada, "check")
			ada.Allow()
			ada.WaitTask("completed")
			if summary := ada.Summary("Verification: passed"); strings.Count(summary, "+0 −0") > 1 {
				t.Errorf("only the moved file has no changed line, but the summary is %q", summary)
			}
			picture(t, ada, "summary")
			wantFile(t, "at the end", filepath.Join(m.Project, note(last)), fmt.Sprintf("title\nNewer %03d\n", last))
			wantFile(t, "at the end", filepath.Join(m.Project, "moved/kept.txt"), "title\nOld 001\n")
			if _, err := os.Stat(filepath.Join(m.Project, note(0))); err == nil {
				t.Error("the deleted file is still there")
			}

			var replies, steps []string
			for _, e := range roomtest.Join(t, up.OwnerURL, "Bob").State().Events {
				if e.Collab != nil {
					steps = append(steps, string(e.Collab.Kind))
				} else if e.Participant.Kind == room.Agent && e.Text != "" && e.ScopeID != "" {
					replies = append(replies, e.Text)
				}
			}
			if len(replies) != 1 || !slices.Equal(steps, []string{"request", "accepted", "completed"}) {
				t.Fatalf("want one turn; the steps are %q and the replies %q", steps, replies)
			}
			for _, part := range []string{"Ada", note(last) + ":2", "Call it Newer."} {
				if !strings.Contains(replies[0], part) {
					t.Errorf("the model did not hear %q: %s", part, replies[0])
				}
			}
		})
	}
}

func TestAStrictRoomShowsEveryFileAndPassesCommentsOn(t *testing.T) {
	t.Parallel()
	const files = 200
	m := rig.New(t)
	reviser(m, files)
	link := room.Link{Origin: m.Serve("--strict").URL, RoomID: "plain room"}.String()
	m.OK("room", "join", link, "--create", "--project", ".")
	ada := browsertest.Start(t).Join(link, "Ada")
	ada.StartTask("Rename it")
	wantWholeCard(t, ada, files, "New")
	ada.Comment("New 198", "Not this one.")
	ada.Click(`[data-decide="changes"]`, "")
	ada.Read("Ada also sent you a message")
}

// commander runs one command twice, and then repeats what it heard last.
func commander(line string) http.Handler {
	return scripted.Handler(func(r scripted.Request) scripted.Reply {
		if results := r.Results("execute_command"); len(results) == 2 {
			return scripted.Text("I heard: " + strings.Join(results, " Then: "))
		}
		return scripted.Call("execute_command", args{"command": line})
	})
}

func TestACommandIsAllowedForGoodOrRejectedWithWords(t *testing.T) {
	t.Parallel()
	const line = `echo 'two  words' | tr a-z A-Z`
	m := rig.New(t)
	m.UseModel(commander(line))
	ada := browsertest.Start(t).Join(m.Up().OwnerURL, "Ada")

	ada.StartTask("Shout")
	ada.See(browsertest.OpenCard+" .inherited", "HOME")
	if shown := browsertest.Eval[string](ada, `() => document.querySelector(".card .command").textContent`); shown != line {
		t.Errorf("the card shows %q", shown)
	}
	picture(t, ada, "command")
	ada.Click(browsertest.OpenCard+` [data-decide="allow_always"]`, "Standing grant")
	ada.WaitTask("completed")
	ada.See(".verdict", "Standing grant")
	ada.Read("TWO  WORDS")
	ada.Summary("Answered. No files changed.")
	var audit []store.Decision
	if m.JSON(&audit, "audit", "--json"); len(audit) != 1 || !audit[0].Standing || audit[0].What != line {
		t.Errorf("the audit record is %+v", audit)
	}

	ada.StartTask("Shout in another Task")
	ada.Type(".remark textarea", "Keep your voice down.")
	ada.Reject()
	ada.WaitTask("completed")
	ada.See(".message:has(.report)", "Keep your voice down.")
}

func TestACardThatNobodyAnswersEndsTheRunWithItsReply(t *testing.T) {
	t.Parallel()
	m := rig.New(t)
	m.UseModel(scripted.Handler(func(r scripted.Request) scripted.Reply {
		if len(r.Results("execute_command")) > 0 {
			return scripted.Text("I could not count them.")
		}
		return scripted.Call("execute_command", args{"command": "ls | wc -l"})
	}))
	said := failedTask(t, m.Up("--approval-timeout", "1s"))
	if !strings.Contains(said, "Nobody decided") || !strings.Contains(said, "I could not count them.") {
		t.Errorf("the Room says:\n%s", said)
	}
}

func TestModeReadAndTheModelAreChosenOnThePage(t *testing.T) {
	t.Parallel()
	m := rig.New(t)
	m.UseModel(scripted.Handler(func(r scripted.Request) scripted.Reply {
		if r.Last().Role == model.ToolResult {
			return scripted.Text(r.Model + " heard: " + r.Last().Text)
		}
		return scripted.Call("execute_command", args{"command": "echo it ran"})
	}))
	ada := browsertest.Start(t).Join(m.Up("--agent-mode", "read", "--model", "openai-compatible/other").OwnerURL, "Ada")
	if ada.Count(".agent-notice", "may edit files") > 0 {
		t.Error("mode read is flagged as one that acts unasked")
	}
	ada.StartTask("Run it as you are")
	ada.Read("read_only")
	ada.Visit("New Task")
	ada.Click(".task-options summary", "")
	ada.See(".task-options select", "openai-compatible/other")
	if menus := browsertest.Eval[[]string](ada, `() => [...document.querySelectorAll(".task-options select")].map(e => e.name)`); !slices.Equal(menus, []string{"projectToken", "sessionToken", "modeId", "config:model"}) {
		t.Errorf("the menus are %q", menus)
	}
	picture(t, ada, "options")
	ada.Click("label:has([name=modeId])", "")
	ada.Press(kb.ArrowDown)
	ada.Say("Run it")
	ada.Approval("echo it ran")
	ada.Allow()
	ada.Read("other heard: exit_code=0")

	ada.Click("#mode summary", "")
	ada.Click("#mode button", "Reads and answers only")
	ada.See("#mode .mode-name", "read")
	ada.Say("And now?")
	ada.Read("read_only")
	var audit []store.Decision
	if m.JSON(&audit, "audit", "--json"); len(audit) != 3 || slices.ContainsFunc(audit, func(d store.Decision) bool { return d.Standing }) {
		t.Errorf("the audit record is %+v", audit)
	}
}

func TestAWaitForTheProviderIsTheTasksActivity(t *testing.T) {
	t.Parallel()
	m := rig.New(t)
	m.UseModel(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Retry-After", "45")
		scripted.Handler(func(scripted.Request) scripted.Reply { return scripted.Fail(http.StatusTooManyRequests, "slow down") }).ServeHTTP(w, r)
	}))
	ada := browsertest.Start(t).Join(m.Up().OwnerURL, "Ada")
	ada.StartTask("Anything")
	ada.See(".doing", "Waiting 45 s")
	ada.WaitTask("working")

	run := m.Start("code", "run", "Anything")
	run.WaitFor("Waiting 45 s")
	if r := run.Interrupt(); r.Code != 130 {
		t.Errorf("after Ctrl-C: %+v", r)
	}
}
