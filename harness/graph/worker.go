package graph

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/google/uuid"

	"free4chat-agent/harness/graph/response"
	"free4chat-agent/harness/graph/task"
	"free4chat-agent/harness/history"
	"free4chat-agent/harness/loop"
	"free4chat-agent/harness/model"
)

const (
	// coderWindow is how many model calls Coder gets before it must show progress.
	coderWindow = 9
	// Explorer's and Tester's model calls, with a small model and with another.
	smallSurvey, survey = 10, 40
)

// errReported ends an assignment whose report is made.
var errReported = errors.New("reported")

// delegation is the tool by which Architect hands a worker an assignment.
func (t *team) delegation(role task.Role, description string) tool {
	type args struct {
		Task string `json:"task"`
	}
	return define(loop.Serial, string(role), description, func(ctx context.Context, a args) (string, error) {
		if strings.TrimSpace(a.Task) == "" {
			return "", loop.Reject("invalid_arguments", "Say in task what %s should do.", role)
		}
		if role == task.Coder {
			if err := t.changes.begin(ctx); err != nil {
				return "", err
			}
		}
		if err := t.budget.take(task.Architect, &t.budget.assignments); err != nil {
			return "", err
		}
		t.log.emit("worker.started", response.Send, task.Architect, role.Title()+" working", "to %s: %s", role, a.Task)
		return t.worker(role).carryOut(ctx, a.Task)
	}).shownAs("think")
}

// worker is one assignment, in a conversation of its own.
type worker struct {
	*agent
	team   *team
	report response.WorkerReport

	// How many checkpoints and refusals with words the run had when it began.
	checkpoints, reasons int
	progress             int // at the start of Coder's present window
	reminders            int
}

func (t *team) worker(role task.Role) *worker {
	w := &worker{team: t, report: response.WorkerReport{Role: string(role), Status: task.Done}, checkpoints: len(t.changes.made), reasons: len(t.gate.reasons)}
	if role == task.Coder {
		w.agent = t.agent(role, workerPrompt(role, t.small()), new(revisions))
		w.pace = w.window
		w.object = func(string) string { return w.reminder() }
		if !t.small() {
			w.tools = append(w.tools, t.verifier.tools(t.sizes().output)...)
		}
	} else {
		w.agent = t.agent(role, workerPrompt(role, t.small()), nil)
		w.pace, w.tools = w.countDown, append(w.tools, t.reader.gitStatusTool(), t.reader.relatedTool())
	}
	w.tools = append(w.tools, w.reportTool())
	return w
}

// reminder is for a Coder that would end as if done, with nothing changed and
// nothing refused.
func (w *worker) reminder() string {
	if w.role != task.Coder || w.reminders == maxObjections || w.team.gate.refused || len(w.team.changes.made) > w.checkpoints {
		return ""
	}
	w.reminders++
	return "No file has changed: a reply edits nothing. Call read_file, then edit_file or replace_file; or call report_task to say why you cannot."
}

func (w *worker) reportTool() tool {
	type args struct {
		Status       string   `json:"status" enum:"done needs_context blocked"`
		Summary      string   `json:"summary"`
		MissingPaths []string `json:"missing_paths,omitempty"`
	}
	return define(loop.Serial, "report_task", "End the assignment.", func(_ context.Context, a args) (string, error) {
		if reminder := w.reminder(); reminder != "" && a.Status == task.Done {
			return "", loop.Reject("nothing_changed", "%s", reminder)
		}
		w.report.Status, w.report.Summary, w.report.MissingPaths = a.Status, a.Summary, a.MissingPaths
		return "", loop.Stop(errReported)
	})
}

// countDown has Explorer or Tester reply with what it has, in its last turn.
func (w *worker) countDown(p loop.Progress, step *loop.Step) error {
	turns := survey
	if w.team.small() {
		turns = smallSurvey
	}
	if p.Steps == turns-1 {
		w.report.Status, step.Last, step.Say = task.NeedsContext, true, nextStep("This is your last turn. Reply now with what you have.")
	}
	return nil
}

// window gives Coder one window after another, for as long as each brings new
// edits. A capable model may also spend one on reading files that are new to it.
func (w *worker) window(p loop.Progress, _ *loop.Step) error {
	if p.Steps == 0 || p.Steps%coderWindow != 0 {
		return nil
	}
	t, used := w.team, p.Steps/coderWindow
	progress := len(t.changes.made) - w.checkpoints
	if !t.small() {
		progress += len(w.editor.seen.Files)
	}
	switch {
	case progress == w.progress:
		w.report.Status, w.report.Code, w.report.Summary = task.Blocked, task.NoProgress, "It used its turns without making progress."
	case used == t.settings.coderWindows:
		w.report.Status, w.report.Code, w.report.Summary = task.NeedsContext, task.TurnLimit, "It used all of its turns, with work left."
	default:
		w.progress, w.activity = progress, "Coder continuing"
		t.log.emit("worker.continuing", response.Task, task.Coder, w.activity, "window %d of %d", used+1, t.settings.coderWindows)
		return nil
	}
	t.log.emit("worker.handoff", response.Task, task.Coder, "", "%s/%s", w.report.Status, w.report.Code)
	return errReported
}

// carryOut runs the assignment, and returns what Architect learns of it: the
// worker's word, and for Coder the facts.
func (w *worker) carryOut(ctx context.Context, assignment string) (string, error) {
	t := w.team
	// Architect's account of a request or a failure is often thinner than the thing.
	brief := paragraphs(section("request", history.Abridge(t.req.Text, t.sizes().result)), t.record.DescribeAnswers(), t.briefing, section("assignment", assignment))
	say := []model.Message{{Role: model.User, Label: history.Brief, Text: brief}}
	if t.small() && len(t.changes.made) == 0 {
		say = slices.Concat(t.evidence, say) // without the code before it, a small model makes it up
	}
	reply, err := w.work(ctx, loop.Resume(uuid.NewString(), "", nil), say...)
	switch {
	case err != nil && errors.Is(err, t.budget.halted):
		w.report.Status, reply = task.Blocked, "It was stopped."
	case err != nil && !errors.Is(err, errReported):
		return "", loop.Stop(err)
	}
	said := cmp.Or(w.report.Summary, reply)
	w.report.Summary = said
	report := t.record.Report(w.report)
	t.log.emit("worker.finished", response.Return, w.role, "", "%s: %s", report.Status, report.Summary)

	lines := []string{fmt.Sprintf("%s reported %s: %s", w.role, strings.TrimSpace(report.Status+" "+report.Code), said)}
	if len(report.MissingPaths) > 0 {
		lines = append(lines, "It needs: "+task.List(report.MissingPaths, ""))
	}
	lines = append(lines, t.gate.reasons[w.reasons:]...)
	if w.role == task.Coder {
		lines = append(lines, w.handOver(report))
	}
	return strings.Join(lines, "\n"), nil
}

// handOver notes whether Coder left work undone, and says what it changed.
func (w *worker) handOver(report response.WorkerReport) string {
	t := w.team
	t.unfinished.code, t.unfinished.summary, t.unfinished.checkpoints = report.Code, "", len(t.changes.made)
	if report.Status != task.Done {
		t.unfinished.summary = cmp.Or(report.Summary, report.Status)
	}
	files := touched(t.changes.made[w.checkpoints:])
	switch {
	case len(files) == 0:
		return "No file was changed."
	case report.Code == task.TurnLimit:
		t.log.emit("workflow.work_yielded", response.Task, task.Graph, "", "Coder has more to do")
		return "Changed so far: " + listPaths(files) + ". Call coder with only the work that remains."
	}
	return "Changed: " + listPaths(files)
}
