package graph

import (
	"context"
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"free4chat-agent/harness/approval"
	"free4chat-agent/harness/config"
	"free4chat-agent/harness/graph/contract"
	"free4chat-agent/harness/graph/response"
	"free4chat-agent/harness/graph/task"
	"free4chat-agent/harness/model"
	"free4chat-agent/harness/workspace"
	"free4chat-agent/internal/plain"
)

const (
	maxQuestion   = 2000
	maxSuggestion = 200

	packetFiles     = 8
	packetFileChars = 2000
	packetChars     = 6000
)

// architect returns Architect with the tools that the request leaves it.
func (r *run) architect() *conversation {
	c := &conversation{role: task.Architect}
	allowed := r.record.Contract()
	if allowed.Kind == contract.DirectAnswer {
		c.system = architectDirect
		return c
	}
	profile, solo := r.model.Spec().Profile, r.session.engine.opts.SingleAgent
	c.tools = []tool{r.readFile(task.Explorer), r.listDirectory(task.Explorer), r.searchRegex(task.Explorer)}
	switch {
	case !allowed.Writes:
		c.system = architectIntro + architectReadOnly + evidenceRule
	case solo:
		c.system = architectIntro + soloChange + evidenceRule
		c.tools = append([]tool{r.readFile(task.Coder)}, append(c.tools[1:], r.writeTools()...)...)
	default:
		c.system = systemPrompt(task.Architect, profile, architectIntro, architectChange)
		c.tools = append(c.tools, r.planTask(), r.delegation(c, task.Coder, "Have files edited, created, moved or deleted."))
		c.pushBack = func(reply string) string {
			hollow := r.record.IsChange() && contract.ClaimsWork(reply) || r.promisesEdit(reply)
			if hollow && !r.record.Closed() && !slices.Contains(r.res.RunReport.Roles, string(task.Coder)) {
				return "No file has changed: a reply edits nothing. Call coder(task) now, or say why nothing needs to change."
			}
			return ""
		}
	}
	if !solo {
		c.tools = append(c.tools, r.delegation(c, task.Explorer, "Have the project searched and summarised."))
		if allowed.Writes && r.config.Enabled(config.Tester) {
			c.tools = append(c.tools, r.delegation(c, task.Tester, "Get advice on test cases or a failure."))
		}
		if profile != model.Small {
			c.tools = append(c.tools, r.workerPacket())
		}
	}
	if allowed.Commands {
		c.tools = append(c.tools, r.runCheck(c), r.executeCommand(c))
	}
	c.tools = append(c.tools, r.askUser(), r.taskStatus(task.Architect), r.readArtifact(task.Architect))
	c.tools = slices.Concat(c.tools, r.scoutTools(), r.mcpTools(), r.roomTools(c))
	return c
}

// promisesEdit reports whether a reply takes a request such as "make it blue"
// for the change that it is, though no keyword said so.
func (r *run) promisesEdit(reply string) bool {
	allowed := r.record.Contract()
	return allowed.Writes && !allowed.Asks && !r.delivered && contract.ClaimsEdit(reply)
}

// becomeChange makes the task a change task, which has the project to itself.
func (r *run) becomeChange(ctx context.Context) error {
	if !r.locked {
		r.attempt = len(r.receipts) // checks run so far say nothing of the edits to come
	}
	r.record.BecomeChange()
	return r.lock(ctx)
}

func (r *run) planTask() tool {
	type args struct {
		Paths    []string `json:"paths" help:"files or folders that may change"`
		Criteria []string `json:"criteria" help:"what must be true afterwards"`
		CheckIDs []string `json:"check_ids,omitempty"`
	}
	return define(task.Architect, task.Manage, "plan_task", "Set the plan for a change.", func(ctx context.Context, a args) (string, error) {
		plan := task.Plan{Criteria: a.Criteria, CheckIDs: a.CheckIDs, NeedsRootTest: r.needsRootTest()}
		for _, name := range a.Paths {
			// The record rejects the empty path that stands for a bad one.
			rel, _ := r.project.Rel(strings.TrimSpace(name))
			if strings.TrimSpace(name) == "" {
				rel = ""
			}
			plan.Paths = append(plan.Paths, filepath.ToSlash(rel))
		}
		if err := r.record.Adopt(plan); err != nil {
			return "", err
		}
		r.planned = true
		r.showPlan(false)
		r.emit("task.planned", response.Task, task.Architect, "", "paths: %s", strings.Join(plan.Paths, ", "))
		return "The plan is set. Next, call coder.", r.becomeChange(ctx)
	})
}

func (r *run) showPlan(met bool) {
	var criteria []string
	for _, c := range r.record.View().Criteria {
		criteria = append(criteria, r.secrets.String(c))
	}
	r.front.Plan(criteria, met)
}

func (r *run) taskStatus(role task.Role) tool {
	return define(role, task.Manage, "task_status", "Show progress.", func(context.Context, struct{}) (string, error) {
		var text strings.Builder
		text.WriteString(r.status())
		for _, c := range r.evidence().Checks.Checks {
			fmt.Fprintf(&text, "Check %s: %s\n", c.ID, c.Status)
		}
		for _, c := range r.writes {
			fmt.Fprintf(&text, "Change %s: %s %s\n", c.ID, c.Kind, c.Path)
		}
		for _, report := range r.record.View().Reports {
			fmt.Fprintf(&text, "Report of %s: %s\n", report.Role, report.Status)
		}
		return text.String(), nil
	})
}

func (r *run) workerPacket() tool {
	type args struct {
		Role      string   `json:"role" enum:"explorer coder tester"`
		Objective string   `json:"objective"`
		Paths     []string `json:"paths"`
	}
	return define(task.Architect, task.Manage, "worker_packet", "Draft a worker's task with file excerpts. Runs nothing.", func(_ context.Context, a args) (string, error) {
		if len(a.Paths) > packetFiles {
			return "", task.Reject("invalid_paths", "Give at most %d paths.", packetFiles)
		}
		var text strings.Builder
		fmt.Fprintf(&text, "For %s: %s\n%s", a.Role, a.Objective, r.status())
		room := packetChars
		for _, name := range a.Paths {
			excerpt, err := r.project.Read(workspace.ReadRequest{Path: name, MaxChars: min(packetFileChars, max(room, 1))})
			switch {
			case err != nil:
				fmt.Fprintf(&text, "\n%v\n", err)
			case room <= 0:
				fmt.Fprintf(&text, "\n%s: no room for an excerpt\n", excerpt.Path)
			default:
				room -= len([]rune(excerpt.Content))
				fmt.Fprintf(&text, "\n%s, lines 1-%d of %d:\n%s\n", excerpt.Path, excerpt.EndLine, excerpt.TotalLines, excerpt.Content)
			}
		}
		return text.String(), nil
	}).selfPaged()
}

func (r *run) askUser() tool {
	type args struct {
		Question string   `json:"question"`
		Options  []string `json:"options,omitempty" help:"up to 3 suggestions"`
	}
	return define(task.Architect, task.Interact, "ask_user", "Ask for a missing requirement.", func(ctx context.Context, a args) (string, error) {
		q := approval.Question{Text: r.secrets.String(strings.TrimSpace(a.Question))}
		if q.Text == "" || len([]rune(q.Text)) > maxQuestion {
			return "", task.Reject("invalid_question", "Ask a question of 1 to %d characters.", maxQuestion)
		}
		for _, option := range a.Options {
			if option = plain.Cut(r.secrets.String(strings.TrimSpace(option)), maxSuggestion); option != "" && !slices.Contains(q.Suggestions, option) {
				q.Suggestions = append(q.Suggestions, option)
			}
		}
		r.emit("user_input.requested", response.Question, task.Architect, "Awaiting your answer", "%s", q.Text)
		r.awaiting = "an answer"
		answer := r.broker.Ask(ctx, q)
		r.emit("user_input."+string(answer.Outcome), response.Question, task.Architect, "", "%s: %s", answer.Outcome, q.Text)
		r.record.Answer(response.UserAnswer{Question: q.Text, Outcome: string(answer.Outcome), Answer: answer.Text})
		if ctx.Err() != nil {
			return "", ctx.Err()
		}
		r.awaiting = ""
		if answer.Outcome != approval.Answered {
			return fmt.Sprintf("No answer (%s). That is not consent. Go on if a safe choice is clear; otherwise reply with what you need.", answer.Outcome), nil
		}
		if e := r.evidence(); (len(e.Written) > 0 || e.RanFinal) && contract.Defers(q.Text, answer.Text) {
			r.emit("verification.deferred", response.Task, task.Architect, "", "the user will see to the checks")
			return "", errDeferred
		}
		return "The user answered: " + answer.Text, nil
	}).selfPaged()
}

func (r *run) readArtifact(role task.Role) tool {
	type args struct {
		ID       string `json:"artifact_id"`
		Offset   int    `json:"offset,omitempty"`
		MaxChars int    `json:"max_chars,omitempty"`
	}
	return define(role, task.Manage, "read_context_artifact", "Read on in a shortened result.", func(_ context.Context, a args) (string, error) {
		page, err := r.artifacts.Read(a.ID, a.Offset, a.MaxChars)
		if err != nil {
			return "", miss{err}
		}
		return page, nil
	}).selfPaged()
}
