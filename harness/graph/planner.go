package graph

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"free4chat-agent/harness/approval"
	"free4chat-agent/harness/graph/response"
	"free4chat-agent/harness/graph/task"
	"free4chat-agent/harness/loop"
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

// errDeferred ends a run whose checks a person has taken over.
var errDeferred = errors.New("verification was left to the user")

// planner keeps the task record, and holds the tools that add to it or show it.
type planner struct {
	record   *task.Record
	log      *log
	gate     *gate
	changes  *changes
	verifier *verifier
	guided   bool // the model is small
}

// describe returns the task record. It changes seldom, since each change costs a message.
func (p *planner) describe() string {
	if p.gate.broker.Mode == approval.ReadOnly {
		return "Mode: read. No file may change and no command may run, until the user chooses another mode.\n"
	}
	return "Mode: files may change.\n" + p.verifier.describe(!p.guided) + p.record.Describe()
}

// recap returns what a model must still know after a compaction.
func (p *planner) recap() string {
	return "Files changed in this conversation: " + plain.Cut(task.List(touched(p.changes.standing()), "none"), 4000) + "\n" +
		p.record.DescribeAnswers() + strings.Join(p.gate.reasons, "\n")
}

func (p *planner) showPlan(met bool) {
	var criteria []string
	for _, c := range p.record.Criteria {
		criteria = append(criteria, p.log.secrets.String(c))
	}
	p.log.front.Plan(criteria, met)
}

func (p *planner) planTool() tool {
	return define(loop.Inline, "plan_task", "Show people a plan for a change, or widen it.", func(_ context.Context, plan task.Plan) (string, error) {
		for i, name := range plan.Paths {
			if name = strings.TrimSpace(name); name != "" {
				name, _ = p.changes.project.Resolve(name) // the record rejects the empty path that stands for a bad one
			}
			plan.Paths[i] = name
		}
		if all := p.verifier.found.All(); p.guided && len(all) == 1 && all[0].AwaitsTests() &&
			task.NeedsTest(plan.Paths) && !task.AllowsRootTest(slices.Concat(p.record.Paths, plan.Paths)) {
			return "", loop.Reject("regression_scope_missing", "The project has no tests yet. Add a new test_NAME.py in the project's root to paths.")
		}
		if err := p.record.Adopt(plan, p.verifier.ids()); err != nil {
			return "", err
		}
		p.showPlan(false)
		p.log.emit("task.planned", response.Task, task.Architect, "", "paths: %s", task.List(p.record.Paths, "all"))
		if p.guided {
			return "The plan is set. Next, call coder.", nil
		}
		return "The plan is set.", nil
	})
}

func (p *planner) statusTool() tool {
	return define(loop.Inline, "task_status", "Show progress.", func(ctx context.Context, _ struct{}) (string, error) {
		var text strings.Builder
		text.WriteString(p.describe() + p.record.DescribeAnswers())
		for _, c := range p.verifier.verdict(ctx, touched(p.changes.made), true).Checks {
			fmt.Fprintf(&text, "Check %s: %s\n", c.ID, c.Status)
		}
		for _, c := range p.changes.made {
			fmt.Fprintf(&text, "Change %s: %s\n", c.ID, listPaths(c.Paths()))
		}
		for _, report := range p.record.Reports {
			fmt.Fprintf(&text, "Report of %s: %s\n", report.Role, report.Status)
		}
		return text.String(), nil
	})
}

func (p *planner) packetTool() tool {
	type args struct {
		Role      string   `json:"role" enum:"explorer coder tester"`
		Objective string   `json:"objective"`
		Paths     []string `json:"paths"`
	}
	return define(loop.Inline, "worker_packet", "Draft a worker's task with file excerpts.", func(_ context.Context, a args) (string, error) {
		if len(a.Paths) > packetFiles {
			return "", loop.Reject("invalid_paths", "Give at most %d paths.", packetFiles)
		}
		var text strings.Builder
		fmt.Fprintf(&text, "For %s: %s\n%s%s", a.Role, a.Objective, p.describe(), p.record.DescribeAnswers())
		room := packetChars
		for _, name := range a.Paths {
			excerpt, err := p.changes.project.Read(workspace.ReadRequest{Path: name, MaxChars: min(packetFileChars, max(room, 1))})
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

func (p *planner) askTool() tool {
	type args struct {
		Question string   `json:"question"`
		Options  []string `json:"options,omitempty" help:"up to 3 suggestions"`
	}
	return define(loop.Serial, "ask_user", "Ask for a missing requirement.", func(ctx context.Context, a args) (string, error) {
		q := approval.Question{Text: p.log.secrets.String(strings.TrimSpace(a.Question))}
		if q.Text == "" || len([]rune(q.Text)) > maxQuestion {
			return "", loop.Reject("invalid_question", "Ask a question of 1 to %d characters.", maxQuestion)
		}
		for _, option := range a.Options {
			q.Suggestions = plain.Distinct(append(q.Suggestions, plain.Cut(p.log.secrets.String(option), maxSuggestion)))
		}
		answer := p.gate.ask(ctx, task.Architect, q)
		p.record.Answers = append(p.record.Answers, response.UserAnswer{Question: q.Text, Outcome: string(answer.Outcome), Answer: answer.Text})
		if answer.Outcome != approval.Answered {
			return fmt.Sprintf("No answer (%s). That is not consent. Carry on with the request as it stands if you safely can; otherwise reply with what you need.", answer.Outcome), nil
		}
		if len(p.changes.made)+len(p.verifier.latest) > 0 && task.Defers(q.Text, answer.Text) {
			p.log.emit("verification.deferred", response.Task, task.Architect, "", "the user will see to the checks")
			return "", loop.Stop(errDeferred)
		}
		return "The user answered: " + answer.Text, nil
	}).selfPaged()
}
