package graph

import (
	"context"
	"slices"

	"free4chat-agent/harness/config"
	"free4chat-agent/harness/graph/response"
	"free4chat-agent/harness/graph/task"
	"free4chat-agent/harness/loop"
	"free4chat-agent/harness/model"
	"free4chat-agent/harness/workspace"
)

// guidedTurns is how many model calls a small Architect gets without a change.
const guidedTurns = 10

// team is the parts that the roles of one task share, and gives each role its
// prompt and its tools. Neither depends on the request or the mode, so both stay
// the same from one prompt to the next.
type team struct {
	*run
	record   *task.Record
	budget   *budget
	reader   *reader
	verifier *verifier
	planner  *planner

	evidence []model.Message // the excerpts that came with the request
	briefing string          // the output of failing checks, for Coder
	// unfinished is Coder's last report if that was not done, made when the run
	// had this many checkpoints.
	unfinished struct {
		code, summary string
		checkpoints   int
	}
}

func newTeam(ctx context.Context, r *run) (*team, error) {
	t := &team{run: r, record: new(task.Record), budget: newBudget(r)}
	t.record.Objective = r.req.Text
	t.reader = &reader{
		gate: r.gate, project: r.project.Project, index: r.project.index, artifacts: &r.session.state.Artifacts, sizes: r.sizes(),
		instructions: &instructions{project: r.project.Project, limit: r.sizes().room / 2, looked: map[string]bool{}},
	}
	shell := &shell{Shell: r.session.engine.shell(r.project.Root()), log: r.log, gate: r.gate, changes: r.changes}
	found, err := shell.Find(ctx)
	t.verifier = &verifier{shell: shell, record: t.record, found: found, change: r.change, latest: map[string]receipt{}, wrote: map[string]bool{}}
	t.planner = &planner{record: t.record, log: r.log, gate: r.gate, changes: r.changes, verifier: t.verifier, guided: r.small()}
	return t, err
}

// change returns the checkpoints that people review: in a Room all of the
// Task's, and elsewhere this run's.
func (r *run) change() []workspace.Checkpoint {
	if r.req.Room != nil {
		return r.changes.standing()
	}
	return r.changes.made
}

// agent returns a role with the tools that every role has. One that is given
// revisions to keep can also edit.
func (t *team) agent(role task.Role, system string, seen *revisions) *agent {
	a := &agent{role: role, system: system, run: t.run, budget: t.budget, activity: role.Title() + " working", recap: t.planner.recap}
	a.tools = append(t.reader.tools(role, seen), t.planner.statusTool(), t.reader.artifactTool())
	a.notes = func() []loop.Note {
		return append(t.reader.instructions.notes(), loop.Note{Name: "record", Text: section("task_record", t.planner.describe())})
	}
	if seen != nil {
		a.editor = &editor{role: role, reader: t.reader, changes: t.changes, record: t.record, seen: seen}
		a.tools, t.changes.readers = append(a.tools, a.editor.tools()...), append(t.changes.readers, seen)
	}
	return a
}

// architect works alone unless it chooses to delegate. A small model is guided
// instead: it must leave the edits to Coder.
func (t *team) architect() *agent {
	alone := t.session.engine.opts.SingleAgent
	var a *agent
	if t.small() && !alone {
		a = t.guidedArchitect()
	} else {
		a = t.agent(task.Architect, architectPrompt(alone), &t.session.state.Seen)
		a.tools = append(a.tools, t.reader.gitStatusTool())
	}
	a.activity = "Architect thinking"
	a.tools = slices.Concat(a.tools, t.verifier.tools(t.sizes().output), []tool{t.planner.askTool()})
	if !alone {
		a.tools = append(a.tools, t.planner.planTool(),
			t.delegation(task.Coder, "Have files edited, created, moved or deleted."),
			t.delegation(task.Explorer, "Have the project searched and summarised."))
		if t.config.Enabled(config.Tester) {
			a.tools = append(a.tools, t.delegation(task.Tester, "Get advice on test cases or a failure."))
		}
		if !t.small() {
			a.tools = append(a.tools, t.planner.packetTool())
		}
	}
	a.tools = slices.Concat(a.tools, scoutTools(t.run), mcpTools(t.run), roomTools(t.run))
	return a
}

func (t *team) guidedArchitect() *agent {
	a := t.agent(task.Architect, guidedArchitectPrompt, nil)
	for _, name := range editTools {
		a.tools = append(a.tools, tool{Tool: loop.Absent(name, "To change a file, call coder(task).")})
	}
	a.turns = &task.Meter{What: "turns for Architect", Limit: guidedTurns}
	checkpoints := 0
	a.pace = func(loop.Progress, *loop.Step) error {
		if made := len(t.changes.made); made > checkpoints {
			checkpoints, *a.turns = made, task.Meter{What: a.turns.What, Limit: guidedTurns}
		}
		return nil
	}
	a.object = func(string) string {
		assigned := slices.ContainsFunc(t.record.Reports, func(r response.WorkerReport) bool { return r.Role == string(task.Coder) })
		if (t.record.Planned() || t.req.ExpectChange || t.changes.meant) && !assigned && len(t.changes.made) == 0 && !t.gate.refused {
			return "No file has changed: a reply edits nothing. Call coder(task) now, or say why nothing needs to change."
		}
		return ""
	}
	return a
}
