package speed_test

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"free4chat-agent/acp"
	"free4chat-agent/acp/acptest"
	"free4chat-agent/cmd/free4chat-agent/e2e/rig"
	"free4chat-agent/harness/model/scripted"
	"free4chat-agent/room"
	"free4chat-agent/room/server/roomtest"
)

// timings gathers the times of named steps, and reports the median of each.
type timings map[string]samples

func (t timings) of(name string, step func()) {
	began := time.Now()
	step()
	t[name] = append(t[name], time.Since(began))
}

// atBothSizes runs a benchmark on a usual input, and on one ten times as large.
func atBothSizes(b *testing.B, usual int, run func(b *testing.B, size int, t timings)) {
	for _, size := range []int{usual, 10 * usual} {
		b.Run(fmt.Sprint(size), func(b *testing.B) {
			t := timings{}
			run(b, size, t)
			for name, times := range t {
				b.ReportMetric(times.ms(0.5), name+"-ms")
			}
			b.ReportMetric(0, "ns/op")
		})
	}
}

// BenchmarkSizeOfRoom has that many finished Tasks in a Room.
func BenchmarkSizeOfRoom(b *testing.B) {
	atBothSizes(b, 50, func(b *testing.B, tasks int, t timings) {
		s := newStage(b)
		task := func() {
			s.ada.StartTask(s.agent, "say "+strings.Repeat("a word ", 100))
			s.await(func(e room.Event) bool { return e.Collab != nil && e.Collab.Kind == room.Completed })
		}
		for range tasks {
			task()
		}
		for range 9 {
			t.of("api-task", task)
			t.of("api-state", func() { s.ada.State() })
			t.of("status", func() { s.OK("status") })
			t.of("context-read", func() { s.OK("context", "read") })
		}
	})
}

// BenchmarkSizeOfChange has a sandboxed Harness write that many files of 50 lines.
func BenchmarkSizeOfChange(b *testing.B) {
	atBothSizes(b, 100, func(b *testing.B, files int, t timings) {
		m := rig.New(b)
		m.Commit(map[string]string{".protoagent/project.json": `{"checks":[{"id":"lint","argv":["true"]}]}`})
		up := m.Up("--agent-command", acptest.Agent(b), "--sandbox")
		ada := roomtest.Join(b, up.OwnerURL, "Ada").Review()
		for round := range 3 {
			script := fmt.Sprintf(`exec awk 'BEGIN { for (f = 0; f < %d; f++) { for (n = 0; n < 50; n++) print %d, f, n > f ".txt"; close(f ".txt") } }'`, files, round)
			var c room.Change
			t.of("api-task-to-checked", func() { c = ada.WaitChange(ada.StartTask(up.ParticipantID, script), room.ChangeOpen) })
			t.of("api-patch", func() { ada.ChangePatch(c) })
			t.of("list", func() { m.OK("change", "list") })
			for _, command := range []string{"diff", "discard", "restore", "apply", "revert", "restore", "commit"} {
				t.of(command, func() { m.OK("change", command, c.ChangeID) })
			}
		}
	})
}

// BenchmarkSizeOfProject asks the built-in agent, whose model answers at once, a
// question about a project of that many files.
func BenchmarkSizeOfProject(b *testing.B) {
	atBothSizes(b, 1000, func(b *testing.B, files int, t timings) {
		m := rig.New(b)
		m.UseModel(scripted.Handler(func(scripted.Request) scripted.Reply { return scripted.Text("It adds.") }))
		sources := map[string]string{}
		for i := range files {
			sources[fmt.Sprintf("pkg%d/file%d.py", i/20, i)] = fmt.Sprintf("def add_%d(a, b):\n    return a + b\n", i) + strings.Repeat("# more\n", 100)
		}
		m.Commit(sources)
		proto, err := acp.Lookup(acp.ProtoID)
		must(b, err)
		const question = "What does add_77 do?"
		t.of("terminal-first-run", func() { m.OK("code", "run", question) })
		for range 5 {
			t.of("terminal-run", func() { m.OK("code", "run", "--new", question) })
			t.of("acp-start-to-reply", func() {
				harness, err := acp.Start(b.Context(), acp.Config{Launcher: proto, Self: m.Binary, Dir: m.Project, Environ: m.Env()})
				must(b, err)
				b.Cleanup(harness.Close)
				session, err := harness.NewSession(b.Context(), m.Project)
				must(b, err)
				_, err = session.Prompt(b.Context(), acp.Prompt{Text: question}, acp.Handler{})
				must(b, err)
			})
		}
	})
}
