package graph

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"free4chat-agent/docs"
	"free4chat-agent/harness/config"
	"free4chat-agent/harness/graph/task"
	"free4chat-agent/harness/loop"
	"free4chat-agent/harness/model"
)

const (
	guideTurns = 3
	guideTime  = 120 * time.Second
)

// helpCommand lists the commands, or has Guide answer a question. Guide has no
// tools, sees nothing of the project and leaves no history.
func (r slash) helpCommand(ctx context.Context, question string) (string, error) {
	if question == "" {
		return commandList(), nil
	}
	guideCtx, cancel := context.WithTimeout(ctx, guideTime)
	defer cancel()
	if err := r.connect(guideCtx); err != nil {
		return "", err
	}
	guide := &agent{
		role: task.Guide, system: paragraphs(guidePrompt, section("manual", docs.BuiltInAgent), section("commands", commandList())),
		run: r.run, budget: newBudget(r.run), activity: "Guide thinking",
		pace: func(p loop.Progress, _ *loop.Step) error {
			if p.Steps == guideTurns {
				return context.DeadlineExceeded
			}
			return nil
		},
	}
	answer, err := guide.work(guideCtx, loop.Resume(r.session.id+"-guide", "", nil), model.Message{Role: model.User, Text: paragraphs(section("settings", r.describeSettings()), question)})
	if errors.Is(err, context.DeadlineExceeded) {
		err = fmt.Errorf("there was no answer within %d steps and %g s; /help alone lists the commands", guideTurns, guideTime.Seconds())
	}
	return answer, err
}

func commandList() string {
	var text strings.Builder
	for _, c := range Commands() {
		fmt.Fprintf(&text, "- `%s`: %s\n", strings.TrimSpace("/"+c.Name+" "+c.Hint), c.Description)
	}
	return text.String()
}

// describeSettings names no key, address or path: a whole Room may read the answer.
func (r slash) describeSettings() string {
	spec := r.model.Spec()
	return fmt.Sprintf("model: %s\nprofile: %s\napproval mode: %s\nhistory: %t\ntester: %t\nscout: %t\nmcp: %t, with %d servers",
		spec.Label(), spec.Profile, r.gate.broker.Mode, r.config.History(r.project.Root()),
		r.config.Enabled(config.Tester), r.config.Enabled(config.Scout), r.config.Enabled(config.MCP), len(r.config.MCPServers))
}
