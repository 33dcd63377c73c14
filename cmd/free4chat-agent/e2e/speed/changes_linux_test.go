package speed_test

import (
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"free4chat-agent/acp/acptest"
	"free4chat-agent/cmd/free4chat-agent/e2e/rig"
	"free4chat-agent/room"
	"free4chat-agent/room/server/roomtest"
	"free4chat-agent/runtime/daemon"
	"free4chat-agent/runtime/daemon/statedir"
)

// bigProject is an instant Harness in the sandbox, on a git project of copies of
// Go's source tree, whose one check does nothing.
type bigProject struct {
	*rig.Machine
	roomtest.Reviewer
	b     *testing.B
	agent string
}

func newBigProject(b *testing.B, copies int) bigProject {
	m := rig.New(b)
	root, err := exec.Command("go", "env", "GOROOT").Output()
	must(b, err)
	for i := range copies {
		must(b, os.CopyFS(fmt.Sprint(m.Project, "/src", i), os.DirFS(strings.TrimSpace(string(root))+"/src")))
	}
	then := time.Now().Add(-time.Hour) // git reads again the files that are as new as its index
	must(b, filepath.WalkDir(m.Project, func(path string, _ fs.DirEntry, _ error) error { return os.Chtimes(path, then, then) }))
	m.Git("config", "--global", "gc.auto", "0")
	m.Commit(map[string]string{".protoagent/project.json": `{"checks":[{"id":"lint","argv":["true"]}]}`})
	m.Git("repack", "-adq", "--window=0")

	keys := roomtest.Create(b, m.Serve("--no-rate-limits").URL)
	join := m.Command("room", "join", keys.OwnerURL, "--project", ".", "--agent-command", acptest.Agent(b), "--sandbox")
	if out, err := join.CombinedOutput(); err != nil { // the first copy may outlast the rig's patience
		b.Fatalf("%v\n%s", err, out)
	}
	ada := roomtest.Join(b, keys.OwnerURL, "Ada")
	return bigProject{m, ada.Review(), b, ada.WaitAgent().ID}
}

// clock returns the time that the Harness gave in its reply to a Task.
func (p bigProject) clock(task string, after int64) time.Time {
	reply := p.WaitEvent("the reply", func(e room.Event) bool { return isReply(e) && room.TaskID(e.ScopeID) == task && e.Sequence > after })
	var nanoseconds int64
	_, err := fmt.Sscan(strings.TrimPrefix(reply.Text, "(no output)"), &nanoseconds)
	must(p.b, err)
	return time.Unix(0, nanoseconds)
}

// rest waits until the daemon has done what it does ahead of need, such as the
// next copy, and until that is on the disk.
func (p bigProject) rest() {
	info, err := daemon.Identify(p.b.Context(), statedir.Dir(p.State))
	must(p.b, err)
	for last := time.Duration(0); last != processorTime(p.b, info.Pid); time.Sleep(time.Second / 2) {
		last = processorTime(p.b, info.Pid)
	}
	must(p.b, exec.Command("sync").Run())
}

func (p bigProject) timeGit(args ...string) time.Duration {
	began := time.Now()
	p.Git(args...)
	return time.Since(began)
}

// BenchmarkNewTask runs from a new Task until a Harness has its prompt, in a copy
// and a sandbox of its own. The baseline is "git worktree add".
func BenchmarkNewTask(b *testing.B) {
	p := newBigProject(b, 1)
	var tasks, worktrees samples
	for n := range 5 {
		p.rest()
		began := time.Now()
		tasks = append(tasks, p.clock(p.StartTask(p.agent, "clock"), 0).Sub(began))
		p.rest()
		worktrees = append(worktrees, p.timeGit("worktree", "add", "--quiet", "--detach", fmt.Sprint("../worktree", n)))
	}
	report(b, "prompt", tasks, worktrees)
	b.ReportMetric(0, "ns/op")
}

// BenchmarkChange runs from the end of a turn that edits six files until the Room's
// state has the Change, beside "git status". It then runs from a click on Apply
// until the Room says so, beside "git status" and "git apply".
func BenchmarkChange(b *testing.B) {
	const script = "exec cd src0; for f in fmt/print io/io os/file net/http/server strings/strings sort/new; do echo // more >> $f.go; done && clock"
	for _, copies := range []int{1, 10} {
		b.Run(fmt.Sprint(copies, "x"), func(b *testing.B) {
			p := newBigProject(b, copies)
			task, patch := p.StartTask(p.agent, "clock"), filepath.Join(p.Home, "patch")
			p.clock(task, 0)
			var changes, statuses, applies, gitApplies samples
			for range 5 {
				p.rest()
				asked := p.SayInTask(task, script)
				p.WaitFor("the Change", func(c room.Change) bool { return c.State.Waits() && c.Patch != "" })
				seen := time.Now()
				changes = append(changes, seen.Sub(p.clock(task, asked)))
				c := p.WaitChange(task, room.ChangeOpen)

				p.rest()
				must(b, os.WriteFile(patch, []byte(p.ChangePatch(c)), 0o600))
				status := p.timeGit("status", "--short")
				statuses, gitApplies = append(statuses, status), append(gitApplies, status+p.timeGit("apply", patch))
				p.Git("apply", "--reverse", patch)
				began := time.Now()
				p.Choose(c, room.DoApply)
				p.WaitFor("the Change to be applied", func(now room.Change) bool { return now.ChangeID == c.ChangeID && now.State == room.ChangeApplied })
				applies = append(applies, time.Since(began))
			}
			report(b, "change", changes, statuses)
			report(b, "apply", applies, gitApplies)
			b.ReportMetric(0, "ns/op")
		})
	}
}
