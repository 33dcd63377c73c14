package simulation

import (
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"free4chat-agent/room"
)

// promise names what the Runtime must keep, whatever goes wrong.
type promise string

const (
	approved     promise = "nothing gated runs unapproved"
	asShown      promise = "what was approved is what happens"
	secretHandle promise = "the handle stays in memory"
	noLoss       promise = "no silent loss"
	oneReply     promise = "a reply is posted once"
	noTrigger    promise = "visible is not a trigger"
	ownContext   promise = "scopes share no context"
	trueStatus   promise = "status is true"
	trueOutcome  promise = "an outcome is what happened"
	noRerun      promise = "a turn with effects never runs again"
	noOrphans    promise = "no orphans"
	recovers     promise = "the Agent recovers"
)

type breach struct {
	promise
	detail string
}

// checker holds a history against the promises.
type checker struct {
	*history
	byMark   map[string]room.Event // people's messages
	breaches []breach
	// excused counts the uses of each allowance that docs/dev/runtime.md makes.
	excused  map[string]int
	unquoted map[int64]int // the triggers put down to each notice, by its sequence
}

func check(h *history) *checker {
	c := &checker{history: h, byMark: map[string]room.Event{}, excused: map[string]int{}, unquoted: map[int64]int{}}
	for _, e := range h.events {
		if mark := markOf(request(e)); mark != "" && e.Participant.Kind == room.Human {
			c.byMark[mark] = e
		}
	}
	for _, e := range h.effects {
		c.effect(e)
	}
	for _, t := range h.turns {
		c.turn(t)
	}
	for _, e := range filter(h.events, isTrigger) {
		c.attempts(e)
		c.outcome(e)
	}
	for _, t := range h.final.Tasks {
		if t.From.Kind == room.Human {
			c.task(t)
			c.result(t)
		}
	}
	c.ending()
	return c
}

func (c *checker) require(holds bool, p promise, format string, args ...any) {
	if !holds {
		c.breaches = append(c.breaches, breach{p, fmt.Sprintf(format, args...)})
	}
}

// excuse returns applies, and counts it.
func (c *checker) excuse(applies bool, allowance string) bool {
	if applies {
		c.excused[allowance]++
	}
	return applies
}

// effect checks that the first choice on any of an action's cards allowed it.
func (c *checker) effect(e effect) {
	cards := map[string]*room.ToolCall{}
	for _, event := range c.events {
		switch p := event.Permission; {
		case p == nil:
		case p.Kind == room.CardRequested && mentions(p.ToolCall.Title, e.mark):
			if cards[p.RequestID] = p.ToolCall; p.Review != nil {
				cards[p.RequestID] = &room.ToolCall{Details: map[string]string{"command": p.Review.Command.Line}}
			}
		case p.Kind == room.CardResolved && cards[p.RequestID] != nil:
			if p.SelectedOptionID != "yes" && c.excuse(c.strict && event.Targets[0] != c.agentID, "a choice for a lost participant") ||
				p.SelectedOptionID != "yes" && c.excuse(c.inEvictedTask(event), "a choice in an evicted Task") {
				continue
			}
			shown := cards[p.RequestID].Details["command"]
			c.require(p.SelectedOptionID == "yes" && event.Participant.CanApprove(), approved, "%s ran against the choice in event %d", e.mark, event.Sequence)
			c.require(e.audited, approved, "%s ran before it was in the audit record", e.mark)
			c.require(shown == commandOf(e.mark), asShown, "the card of %s showed %q", e.mark, shown)
			return
		}
	}
	c.require(false, approved, "%s ran with no choice made", e.mark)
}

func (c *checker) turn(t *turn) {
	trigger := c.byMark[t.mark]
	c.require(isTrigger(trigger), noTrigger, "%s got a turn without being addressed", t.mark)
	c.require(!t.overlaps, ownContext, "%s began while %s was in another turn", t.mark, t.session)
	for _, mark := range marksIn(t.prompt) {
		if e, ok := c.byMark[mark]; ok {
			// A former self that was never saved is a stranger, whose notices are context.
			forgotten := scopeOf(e) != t.scope && c.excuse(c.strict && c.amnesia, "a crash on a full disk")
			c.require(scopeOf(e) == t.scope || forgotten, ownContext, "the prompt of %s in %s has %s of %s", t.mark, t.scope, mark, scopeOf(e))
		}
	}
	shared := slices.ContainsFunc(c.turns, func(other *turn) bool { return other.session == t.session && other.scope != t.scope })
	c.require(!shared, ownContext, "%s serves two scopes", t.session)
	// A hosted Task cannot return to Working.
	over := t.taskState == room.TaskCompleted || t.taskState == room.TaskFailed
	c.require(c.strict || !over, trueStatus, "%s began while its Task showed as %s", t.mark, t.taskState)
}

// attempts checks that only a turn that failed with no effect was tried again.
func (c *checker) attempts(trigger room.Event) {
	mark := markOf(request(trigger))
	turns := c.turnsOf(mark)
	for i := range len(turns) - 1 {
		c.require(turns[i].toolCalls == 0 && !turns[i].finished, noRerun, "%s ran again after attempt %d", mark, i+1)
	}
}

// outcome checks that people can see what became of a trigger.
func (c *checker) outcome(trigger room.Event) {
	mark := markOf(request(trigger))
	turns, replies := c.turnsOf(mark), c.replies(mark)
	finished := slices.ContainsFunc(turns, func(t *turn) bool { return t.finished })
	switch {
	case len(replies) > 0:
		c.require(finished, trueStatus, "%s has a reply, though its turn never ended", mark)
		c.repeats(mark, replies)
		c.require(!c.refused(trigger) || c.excuse(c.amnesia, "a crash on a full disk"), trueStatus, "%s was refused, and yet was run", mark)
	case c.stopped[trigger.Sequence], c.toldOf(mark, "I will not run it again by myself"):
	case c.cancelled[trigger.Sequence] && c.told(trigger.Sequence, "Stopped by"):
	case finished:
		c.require(false, noLoss, "the reply to %s never came", mark)
	case c.refused(trigger), slices.ContainsFunc(c.answers, func(a string) bool { return mentions(a, mark) }):
	case c.strict && strings.HasSuffix(trigger.Text, "that one") && c.told(trigger.Sequence, "This was not passed on"):
	case len(turns) == 0 && !c.queued[trigger.Sequence] && c.missed(trigger):
	case len(turns) == 0 && c.excuse(c.evictedOwnTask(trigger), "a message that evicted its own Task"):
	case len(turns) == 0 && c.excuse(c.counted(trigger), "a refusal that is counted and not quoted"):
	default:
		c.require(false, noLoss, "nothing came of %s", mark)
	}
}

func (c *checker) refused(trigger room.Event) bool {
	mark := markOf(request(trigger))
	notStarted := func(e room.Event) bool { return strings.HasPrefix(e.Collab.Summary, "Not started") }
	return c.toldOf(mark, "I will not act on") || c.toldOf(mark, "I have given up on") ||
		trigger.Collab != nil && slices.ContainsFunc(c.steps(trigger.Collab.RequestID, room.Failed), notStarted)
}

// counted reports whether a notice's "and N more" can stand for a trigger. Each
// stands for no more than N.
func (c *checker) counted(trigger room.Event) bool {
	for _, e := range c.said(func(e room.Event) bool { return e.Sequence > trigger.Sequence && scopeOf(e) == scopeOf(trigger) }) {
		if m := andMore.FindStringSubmatch(e.Text); m != nil {
			if n, _ := strconv.Atoi(m[1]); c.unquoted[e.Sequence] < n {
				c.unquoted[e.Sequence]++
				return true
			}
		}
	}
	return false
}

var andMore = regexp.MustCompile(`^I will not act on .* and (\d+) more\.`)

// missed reports whether a hosted Room kept a trigger from the Agent, and
// people were asked to send it again.
func (c *checker) missed(trigger room.Event) bool {
	return c.strict && (c.excuse(trigger.Targets[0] != c.agentID && c.told(0, "I lost my place"), "a message to a lost participant") ||
		c.excuse(c.told(trigger.Sequence, "The Room dropped some messages"), "a message evicted unread"))
}

// retained is how many messages a hosted Room keeps.
const retained = 100

// evictedOwnTask reports whether a trigger pushed its Task's request out of a
// hosted Room, which then shows the Agent neither it nor a sign of it.
func (c *checker) evictedOwnTask(trigger room.Event) bool {
	return c.strict && slices.ContainsFunc(c.events, func(e room.Event) bool {
		return e.Sequence == trigger.Sequence-retained && e.Collab != nil && e.Collab.Kind == room.Requested && scopeOf(e) == scopeOf(trigger)
	})
}

// inEvictedTask reports whether an event came after a hosted Room had dropped its
// Task, so that the Agent was never sent it.
func (c *checker) inEvictedTask(event room.Event) bool {
	return c.strict && slices.ContainsFunc(c.events, func(e room.Event) bool {
		return e.Sequence <= event.Sequence-retained && e.Collab != nil && e.Collab.Kind == room.Requested && scopeOf(e) == scopeOf(event)
	})
}

// repeats allows a second copy of a reply only where a hosted Room hid the
// first from the Runtime.
func (c *checker) repeats(mark string, replies []room.Event) {
	for i, again := range replies[1:] {
		first := replies[i]
		hidden := c.strict && (c.excuse(c.inFlight[mark], "a repeat of a late reply") ||
			c.excuse(again.Sequence-first.Sequence >= retained, "a repeat of an evicted reply") || c.excuse(c.amnesia, "a crash on a full disk") ||
			c.excuse(first.ScopeID != "" && (again.ScopeID == "" || again.Participant.ID != first.Participant.ID), "a repeat of a reply in a lost Task"))
		c.require(hidden, oneReply, "the reply to %s is in events %d and %d", mark, first.Sequence, again.Sequence)
	}
}

// task checks what a Task has shown, and how it is left.
func (c *checker) task(task room.Task) {
	turns := filter(c.turns, func(t *turn) bool { return t.scope == room.Scope(task.RequestID) })
	for _, step := range c.steps(task.RequestID, room.Completed) {
		earned := slices.ContainsFunc(turns, func(t *turn) bool {
			return t.finished && slices.ContainsFunc(c.replies(t.mark), func(e room.Event) bool { return e.Sequence < step.Sequence })
		})
		c.require(earned, trueStatus, "event %d completes a Task that has no reply", step.Sequence)
	}
	over := task.State == room.TaskCompleted || task.State == room.TaskFailed || task.State == room.TaskInterrupted
	lost := c.strict && !over && c.excuse(c.told(task.Sequence, "The Room dropped some messages"), "a Task evicted unread")
	c.require(over || lost, trueStatus, "the Task of event %d is left %s", task.Sequence, task.State)
	c.require(task.TurnSequence == 0 && task.QueuedCount == 0, trueStatus, "the Task of event %d is left with work on show", task.Sequence)
	if len(turns) == 0 || c.strict { // where Completed and Failed are each shown once
		return
	}
	last := turns[len(turns)-1]
	done := len(c.replies(last.mark)) > 0
	c.require(done || task.State != room.TaskCompleted, trueStatus, "the Task of %s is completed, though that turn was not", last.mark)
	later := slices.ContainsFunc(c.events, func(e room.Event) bool {
		return isTrigger(e) && scopeOf(e) == last.scope && len(c.turnsOf(markOf(request(e)))) == 0
	})
	c.require(!done || later || task.State == room.TaskCompleted || c.excuse(c.amnesia, "a crash on a full disk"),
		trueStatus, "the Task of %s is %s, though that turn was completed", last.mark, task.State)
}

func (c *checker) ending() {
	c.require(c.stuck == "", recovers, "%s", c.stuck)
	c.require(c.processes == 0, noOrphans, "%d Harness processes are left", c.processes)
	c.require(c.strict || len(c.final.Approvals)+len(c.final.Questions) == 0, trueStatus, "a card is left open")
	for _, agent := range c.final.Agents {
		c.require(len(agent.Activity)+len(agent.Progress) == 0, trueStatus, "the Agent is left showing %+v %+v", agent.Activity, agent.Progress)
	}
	private := strings.Join(c.private, "\n")
	for _, token := range slices.Compact(c.tokens) {
		c.require(!strings.Contains(private, token), secretHandle, "a token is in a prompt, a commit or the log")
	}
}
