package graph

import (
	"context"
	"fmt"
	"sync"

	"free4chat-agent/harness/approval"
	"free4chat-agent/harness/graph/response"
	"free4chat-agent/harness/graph/task"
	"free4chat-agent/harness/loop"
	"free4chat-agent/harness/workspace"
)

// gate is a run's way to people. It puts one thing to them at a time, and keeps
// each decision on record before it takes effect.
type gate struct {
	log     *log
	session *Session
	journal *journal
	project *workspace.Project

	mu       sync.Mutex // held while a person is asked; guards the fields below
	broker   approval.Broker
	branch   *string  // that the run works on, once it has done anything
	awaiting string   // what a person is being asked for, while they are
	refused  bool     // a person or their mode has said no
	reasons  []string // the refusals that came with words
}

// blockage is a reason for which a run cannot go on, and that is no fault.
type blockage struct{ error }

// narrow takes in what the operator has withdrawn since the run began. A wider
// mode waits for the next run.
func (g *gate) narrow() {
	if mode := g.session.Mode(); g.broker.Mode.Wider(mode) {
		g.broker.Mode = mode
	}
	g.broker.Grants = g.session.granted()
}

var errReadOnly = loop.Reject("read_only", "The user has chosen the mode read, which allows no edits and no commands. Say what you would do instead.")

// writable rejects edits and commands in the mode that forbids them.
func (g *gate) writable() error {
	if g.narrow(); g.broker.Mode != approval.ReadOnly {
		return nil
	}
	g.refused = true
	g.log.emit("policy.denied", response.Policy, task.Graph, "", "the mode read allows no edits and no commands")
	return errReadOnly
}

// do runs effect once a role's action is approved.
func (g *gate) do(ctx context.Context, role task.Role, a approval.Action, effect func() error) error {
	g.mu.Lock()
	defer g.mu.Unlock()
	if g.narrow(); g.branch == nil {
		if err := g.locate(ctx); err != nil {
			return err
		}
	}
	a.Title = g.log.secrets.String(a.Title)
	g.log.emit("action.requested", response.Action, role, "Preparing: "+a.Title, "%s", a.Title)
	g.log.emit("policy.evaluated", response.Policy, role, "", "allowed, subject to approval")
	return g.broker.Do(ctx, a, func() error {
		was := *g.branch
		if err := g.locate(ctx); err != nil {
			return err
		}
		if *g.branch != was {
			return loop.Stop(blockage{fmt.Errorf("the project was switched from %s to %s during the run, so %q was left undone; ask again to work there", was, *g.branch, a.Title)})
		}
		g.log.emit("action.started", response.Tool, role, "Executing: "+a.Title, "%s", a.Title)
		if a.Kind == approval.Execute {
			defer func() { g.branch = nil }() // a command of ours may switch it
		}
		return effect()
	})
}

// locate makes sure that edits and commands reach one and the same tree.
func (g *gate) locate(ctx context.Context) error {
	branch, err := g.project.Place(ctx)
	if err != nil {
		return loop.Stop(blockage{err})
	}
	g.branch = &branch
	return nil
}

// ask puts a question, and waits for what becomes of it.
func (g *gate) ask(ctx context.Context, role task.Role, q approval.Question) approval.Answer {
	g.mu.Lock()
	defer g.mu.Unlock()
	g.log.emit("user_input.requested", response.Question, role, "Awaiting your answer", "%s", q.Text)
	g.awaiting = "an answer"
	answer := g.broker.Ask(ctx, q)
	if ctx.Err() == nil {
		g.awaiting = ""
	}
	g.log.emit("user_input."+string(answer.Outcome), response.Question, role, "", "%s: %s", answer.Outcome, q.Text)
	return answer
}

func (g *gate) requested(req approval.Request, asking bool) {
	a := req.Action
	entry := response.ApprovalRequest{ID: req.ID, Fingerprint: req.Fingerprint, Kind: string(a.Kind), Title: a.Title}
	for _, d := range a.Diffs {
		if rel, err := g.project.Rel(d.Path); err == nil {
			entry.Paths = append(entry.Paths, rel)
		}
	}
	g.log.res.ApprovalRequests = append(g.log.res.ApprovalRequests, entry)
	var activity string
	if asking {
		activity, g.awaiting = "Awaiting approval: "+a.Title, "an approval"
	}
	g.log.emit("approval.requested", response.Approval, "broker", activity, "%s", a.Title)
}

func (g *gate) decided(req approval.Request, d approval.Decision) error {
	entry := response.ApprovalDecision{RequestID: d.RequestID, Fingerprint: d.Fingerprint, Outcome: string(d.Outcome), DecidedBy: d.By, Always: d.Always}
	g.log.res.ApprovalDecisions = append(g.log.res.ApprovalDecisions, entry)
	if d.Outcome != approval.TimedOut {
		g.awaiting = ""
	}
	if g.refused = g.refused || d.Outcome == approval.Denied; d.Reason != "" {
		g.reasons = append(g.reasons, fmt.Sprintf("On %q the reviewer said: %s", req.Action.Title, d.Reason))
	}
	g.log.emit("approval.decided", response.Approval, "broker", "", "%s: %s, decided_by=%s", d.Outcome, req.Action.Title, d.By)
	if err := g.journal.add(journalEntry{Title: req.Action.Title, Decision: &entry}); err != nil {
		return loop.Stop(err)
	}
	return nil
}
