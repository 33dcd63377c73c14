package graph

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"free4chat-agent/harness/graph/contract"
	"free4chat-agent/harness/graph/response"
	"free4chat-agent/harness/graph/task"
	"free4chat-agent/harness/workspace"
)

// coderWindow is how many model calls Coder gets before it must show progress.
const coderWindow = maxTurns - 1

// delegation is the tool by which Architect hands a worker an assignment.
func (r *run) delegation(architect *conversation, role task.Role, description string) tool {
	type args struct {
		Task string `json:"task"`
	}
	return define(task.Architect, task.Delegate, string(role), description, func(ctx context.Context, a args) (string, error) {
		switch {
		case strings.TrimSpace(a.Task) == "":
			return "", task.Reject("invalid_arguments", "Say in task what %s should do.", role)
		case role == task.Coder && r.record.Closed():
			return "", task.Reject("editing_closed", "The final checks have begun, so nothing more can be edited. Reply, and say what is left to do.")
		case r.children == r.settings.maxChildren:
			return "", &exhausted{"assignments", r.children, "MAX_CHILDREN"}
		case role == task.Coder:
			if err := r.becomeChange(ctx); err != nil {
				return "", err
			}
		}
		r.children++
		r.involve(role)
		r.emit("worker.started", response.Send, task.Architect, role.Title()+" working", "to %s: %s", role, a.Task)
		w := r.newWorker(role, a.Task)
		if err := w.work(ctx); err != nil {
			return "", err
		}
		report := r.record.Report(w.report)
		r.emit("worker.finished", response.Return, role, "", "%s: %s", report.Status, report.Summary)
		if report.Code == task.TurnLimit {
			r.emit("workflow.work_yielded", response.Task, "graph", "", "Coder has more to do")
			architect.ended = true
		}
		return w.result(report), nil
	}).shownAs("think")
}

// worker is one assignment, in a conversation of its own.
type worker struct {
	conversation
	run    *run
	first  int // index in run.writes of its first write
	reply  string
	report response.WorkerReport
}

func (r *run) newWorker(role task.Role, assignment string) *worker {
	w := &worker{run: r, first: len(r.writes), report: response.WorkerReport{Role: string(role), Status: task.Done}}
	w.role = role
	prompt := explorerPrompt
	switch role {
	case task.Coder:
		prompt, w.tools = coderPrompt, append([]tool{r.readFile(role)}, r.writeTools()...)
		w.pushBack = func(reply string) string {
			if len(r.writes) == w.first && contract.ClaimsWork(reply) {
				return "No file has changed: a reply edits nothing. Call edit_file or create_file now, or call report_task to say why you cannot."
			}
			return ""
		}
	case task.Tester:
		prompt = testerPrompt
		fallthrough
	default:
		w.tools = []tool{r.readFile(role), r.listDirectory(role), r.searchRegex(role), r.gitStatus(role), r.contextPack(role)}
	}
	w.system = systemPrompt(role, r.model.Spec().Profile, prompt)
	w.tools = append(w.tools, w.reportTask(), r.taskStatus(role), r.readArtifact(role))
	// Architect's account of a failure is often thinner than the failure.
	w.say(section("check_results", r.toRepair) + strings.TrimSpace(section("assignment", assignment)))
	return w
}

func (w *worker) reportTask() tool {
	type args struct {
		Status       string   `json:"status" enum:"done needs_context blocked"`
		Summary      string   `json:"summary"`
		MissingPaths []string `json:"missing_paths,omitempty"`
	}
	return define(w.role, task.Manage, "report_task", "End the assignment.", func(_ context.Context, a args) (string, error) {
		w.report.Status, w.report.Summary, w.report.MissingPaths = a.Status, a.Summary, a.MissingPaths
		w.ended = true
		return "Reported.", nil
	})
}

// work runs the assignment to its report. An error is a stop, which never
// becomes a handoff.
func (w *worker) work(ctx context.Context) (err error) {
	if w.role == task.Coder {
		err = w.code(ctx)
	} else if w.reply, err = w.run.infer(ctx, &w.conversation, maxTurns); errors.Is(err, errOutOfTurns) {
		w.report.Status, w.report.Summary, err = task.NeedsContext, "Ran out of turns. Give a narrower task.", nil
	}
	w.report.Summary = cmp.Or(w.report.Summary, w.reply)
	return err
}

// code gives Coder one window after another, for as long as each one leaves
// new edits that are still in the files.
func (w *worker) code(ctx context.Context) (err error) {
	r := w.run
	defer func() { r.continuing = false }()
	for window := 1; ; window++ {
		before := len(r.writes)
		if w.reply, err = r.infer(ctx, &w.conversation, coderWindow); !errors.Is(err, errOutOfTurns) {
			return err
		}
		switch {
		case len(r.writes) == before || !r.intact(r.writes[w.first:]):
			w.report.Status, w.report.Code, w.report.Summary = task.Blocked, task.NoProgress, "It used its turns without making progress."
		case window == r.settings.coderWindows:
			w.report.Status, w.report.Code, w.report.Summary = task.NeedsContext, task.TurnLimit, "It used all of its turns, with work left."
		default:
			r.continuing = true
			r.emit("worker.continuing", response.Task, task.Coder, r.activity(task.Coder), "window %d of %d", window+1, r.settings.coderWindows)
			continue
		}
		r.emit("worker.handoff", response.Task, task.Coder, "", "%s/%s", w.report.Status, w.report.Code)
		return nil
	}
}

// intact reports whether every file is as the last of these writes left it.
func (r *run) intact(writes []workspace.Checkpoint) bool {
	for i, c := range writes {
		rewritten := slices.ContainsFunc(writes[i+1:], func(later workspace.Checkpoint) bool { return slices.Contains(later.Paths(), c.Path) })
		if !rewritten && !r.project.Current(c) {
			return false
		}
	}
	return true
}

// result is what Architect learns: the worker's word, and for Coder the receipts.
func (w *worker) result(report response.WorkerReport) string {
	var text strings.Builder
	fmt.Fprintf(&text, "%s reported %s: %s\n", w.role, strings.TrimSpace(report.Status+" "+report.Code), cmp.Or(w.reply, report.Summary))
	if len(report.MissingPaths) > 0 {
		fmt.Fprintf(&text, "It needs: %s\n", strings.Join(report.MissingPaths, ", "))
	}
	if w.role != task.Coder {
		return text.String()
	}
	writes := w.run.writes[w.first:]
	for _, c := range writes {
		fmt.Fprintf(&text, "Applied: %s %s (+%d -%d)\n", c.Kind, c.Path, c.Added, c.Removed)
	}
	if len(writes) == 0 {
		text.WriteString("No file was changed. To try again, give coder the path and the exact change.\n")
	}
	return text.String()
}
