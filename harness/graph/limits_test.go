package graph_test

import (
	"context"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	acp "github.com/coder/acp-go-sdk"

	"free4chat-agent/harness/graph/response"
	"free4chat-agent/harness/model/scripted"
	"free4chat-agent/internal/proc"
	"free4chat-agent/internal/testenv"
)

func idle(turns int) replies { return slices.Repeat(replies{read("calc.src")}, turns) }

// window is nine turns of Coder's that start with a write.
func window(n int) replies { return append(replies{create(fmt.Sprint("part", n), "x")}, idle(8)...) }

func TestWithNobodyToAskEachBudgetLeavesOneLastReply(t *testing.T) {
	for _, variable := range []string{"RUN_MAX_STEPS", "RUN_MAX_TOOL_CALLS", "RUN_MAX_LLM_CALLS", "RUN_MAX_INPUT_TOKENS", "RUN_MAX_OUTPUT_TOKENS", "MAX_CHILDREN"} {
		t.Run(variable, func(t *testing.T) {
			r := newRig(t, "PROTOAGENT_"+variable+"=5")
			r.improvise = func(role string, req scripted.Request) scripted.Reply {
				if req.Mentions("The run must stop") {
					return say("So far, nothing.")
				}
				if role == "Architect" {
					return delegate("explorer")
				}
				return say("Nothing here.")
			}
			res := r.expect(response.Blocked, "where is it?")
			contains(t, res.Answer, "limit of 5", "PROTOAGENT_"+variable, "So far, nothing.")
			equal(t, "budget events", events(res, "budget.exceeded"), 1)
			if variable == "RUN_MAX_STEPS" {
				equal(t, "model calls of all roles", len(r.sent("Architect"))+len(r.sent("Explorer")), 5+1)
				equal(t, "warnings", events(res, "budget.warning"), 1)
			}
		})
	}
}

func TestInvalidVariableIsIgnoredWithAWarning(t *testing.T) {
	r := newRig(t, "PROTOAGENT_RUN_MAX_STEPS=lots", "PROTOAGENT_AGENT_TIMEOUT=-1")
	r.architect(say("Hello."))
	contains(t, r.expect(response.Completed, "hi").Warning, `PROTOAGENT_RUN_MAX_STEPS="lots" was ignored`, "PROTOAGENT_AGENT_TIMEOUT")
	contains(t, r.messages()[0], "Hello.", "was ignored")
}

func TestAtABudgetAPersonDecidesWhetherToGoOn(t *testing.T) {
	r := newRig(t, "PROTOAGENT_RUN_MAX_STEPS=3")
	answers := []string{"Go on", "ja, aber schnell", "No, that will do"}
	r.answer = func(_ context.Context, form *acp.CreateElicitationForm) (answer string) {
		contains(t, form.Message, fmt.Sprintf("limit of %d steps", 12-3*len(answers)))
		answer, answers = answers[0], answers[1:]
		return answer
	}
	r.architect(append(idle(9), say("It subtracts.").And("execute_command", obj{"command": "true"}))...)
	contains(t, r.expect(response.Blocked, "what does it do?").Answer, "limit of 9 steps", "It subtracts.")
	contains(t, r.heard("Architect", 6), "ja, aber schnell")
	equal(t, "cards", r.titles(), nil)
}

func TestCapableArchitectHasThreeHundredSteps(t *testing.T) {
	r := newRig(t)
	r.window(200_000)
	r.architect(append(idle(299), say("It subtracts."))...)
	equal(t, "model calls", r.expect(response.Completed, "what does it do?").RunReport.ModelCalls, 300)
}

func TestSmallArchitectAndExplorerHaveTenTurnsAndALastReply(t *testing.T) {
	r := newRig(t).small()
	r.architect(slices.Concat(replies{delegate("explorer")}, idle(9), replies{say("I found little.")})...)
	r.script("Explorer", append(idle(9), say("It may be in calc.src."))...)
	contains(t, r.expect(response.Blocked, "where is it?").Answer, "10 turns for Architect", "I found little.")
	contains(t, r.heard("Explorer", 9), "last turn")
	contains(t, r.heard("Architect", 1), "explorer reported needs_context: It may be in calc.src.")
}

func TestSameFailingCallThreeTimesIsAQuestionButDebuggingIsNot(t *testing.T) {
	r := newRig(t)
	r.architect(read("nope"), read("calc.src"), read("nope"), read("nope"), say("It is not there."))
	contains(t, r.expect(response.Blocked, "what is in it?").Answer, "read_file nope failed three times", "It is not there.")

	for i := range 4 {
		r.architect(create(fmt.Sprint("try", i), "x"), check("verify"))
	}
	r.scriptFix()
	equal(t, "questions", events(r.expect(response.Completed, "fix the sum"), "user_input.requested"), 0)
}

func TestOnlyUnusableRepliesInARowFailTheRun(t *testing.T) {
	r := newRig(t)
	unusable := replies{call("read_file", "{broken"), call("teleport", obj{})}
	r.architect(slices.Concat(unusable, idle(1), unusable, replies{call("read_file", obj{})})...)
	contains(t, r.expect(response.Failed, "fix the sum").Answer, "3 unusable replies", "path is missing")
}

func TestCallsAfterARejectedOneDoNotRun(t *testing.T) {
	r := newRig(t)
	r.architect(plan("../out").And("coder", obj{"task": "go"}), say("I cannot."))
	r.expect(response.Completed, "fix the sum")
	contains(t, r.heard("Architect", 1), "Not run")
}

func TestManyReadsInOneReplyDoNotOverfillASmallWindow(t *testing.T) {
	r := newRig(t)
	r.window(8192)
	r.write("long.txt", strings.Repeat(strings.Repeat("x", 79)+"\n", 100))
	r.architect(scripted.Reply{Calls: slices.Repeat(read("long.txt").Calls, 6)}, say("It is long."))
	r.expect(response.Completed, "what is there?")
	contains(t, r.heard("Architect", 1), "for lack of room")
}

func TestCoderKeepsItsHistoryAcrossWindowsWhileItWrites(t *testing.T) {
	r := newRig(t)
	r.opts.Terminal = true
	r.architect(delegate("coder"), say("Fixed."))
	r.coder(slices.Concat(window(1), window(2), replies{fix, done})...)
	res := r.expect(response.Completed, "fix the sum")
	equal(t, "further windows", events(res, "worker.continuing"), 2)
	equal(t, "messages in the third window", len(r.sent("Coder")[18].Messages), 38)
	contains(t, strings.Join(r.activities(), "\n"), "Coder continuing")
}

func TestCoderWithoutNewWritesHandsOffAndTheTaskIsIncomplete(t *testing.T) {
	r := newRig(t)
	r.architect(delegate("coder"), say("Fixed."))
	r.coder(slices.Concat(replies{fix}, idle(17))...)
	res := r.expect(response.Incomplete, "fix the sum")
	contains(t, r.heard("Architect", 1), "blocked worker_no_progress")
	contains(t, res.Trace, "worker.handoff")
	equal(t, "cards", r.titles(), []string{"Edit calc.src"})
}

func TestOnlyACapableCoderMaySpendAWindowReading(t *testing.T) {
	for small, want := range map[bool]int{false: 10, true: 9} {
		r := newRig(t)
		if small {
			r.small()
		}
		r.architect(delegate("coder"), say("Stuck."))
		r.coder(append(idle(9), report("blocked"))...)
		r.expect(response.Incomplete, "fix the sum")
		equal(t, "Coder's calls", len(r.sent("Coder")), want)
	}
}

func TestCoderAtItsTurnLimitIsContinuedTwiceWithoutAskingOrUsingARepair(t *testing.T) {
	r := newRig(t, "PROTOAGENT_CODER_MAX_WINDOWS=0")
	r.architect(delegate("coder"), say("Partly done."), delegate("coder"), say("Fixed."))
	r.coder(append(window(1), fix, done)...)
	res := r.expect(response.Completed, "fix the sum")
	contains(t, r.heard("Architect", 1), "needs_context worker_turn_limit", "only the work that remains")
	equal(t, "events", []int{events(res, "workflow.work_yielded"), events(res, "workflow.continuing"), res.RunReport.Repairs}, []int{1, 1, 0})

	r.architect(slices.Repeat(replies{delegate("coder"), say("Partly done.")}, 3)...)
	r.coder(slices.Concat(window(2), window(3), window(4))...)
	equal(t, "continuations", events(r.expect(response.Incomplete, "add the parts"), "workflow.continuing"), 2)
}

func TestRequestThatCannotFitTheWindowFailsPlainly(t *testing.T) {
	r := newRig(t)
	r.window(4096)
	contains(t, r.expect(response.Failed, strings.Repeat("why? ", 5000)).Answer, "context window")
}

// The deadline tests pass however slow the machine is: a run that reaches its
// deadline before the card is tried again with a longer one.
func untilAsked(t *testing.T, variable string, try func(r *rig, wait func(context.Context)) *response.Response) (*rig, *response.Response) {
	for seconds := 0.5; ; seconds *= 2 {
		r := newRig(t, "PROTOAGENT_RUN_MAX_SECONDS=600", fmt.Sprintf("PROTOAGENT_%s=%g", variable, seconds))
		withdrawn := make(chan struct{})
		res := try(r, func(ctx context.Context) { <-ctx.Done(); close(withdrawn) })
		if strings.Contains(res.Answer, "while awaiting") || strings.Contains(res.Answer, "in time") || seconds > 30 {
			select {
			case <-withdrawn:
				return r, res
			case <-time.After(testenv.Patience):
				t.Fatal("the prompt was not withdrawn: " + res.Answer)
			}
		}
	}
}

func TestUnansweredCardIsWithdrawnAndApprovesNothing(t *testing.T) {
	for variable, want := range map[string]string{"AGENT_TIMEOUT": "nobody approved", "RUN_MAX_SECONDS": "while awaiting an approval"} {
		r, res := untilAsked(t, variable, func(r *rig, wait func(context.Context)) *response.Response {
			r.decide = meanwhile("", wait)
			r.architect(fix, say("Nobody was there."))
			return r.expect(response.Blocked, "fix the sum")
		})
		contains(t, res.Answer, want)
		equal(t, "file", r.file("calc.src"), buggy)
	}
}

func TestCardThatNobodyInTheRoomAnsweredLeavesOneLastReply(t *testing.T) {
	r := newRig(t)
	r.decide, r.rejection = rejecting(""), obj{"unanswered": true}
	r.architect(together(fix, shell("true")), say("I wanted to add."))
	contains(t, r.expect(response.Blocked, "fix the sum").Answer, `nobody approved "Edit calc.src" in time`, "I wanted to add.")
	r.decide = nil
	r.scriptFix()
	r.expect(response.Completed, "ask again")
}

func TestRunThatExpiresAwaitingAnAnswerKeepsItsEditsOnRecord(t *testing.T) {
	_, res := untilAsked(t, "RUN_MAX_SECONDS", func(r *rig, wait func(context.Context)) *response.Response {
		r.setMode("edits")
		r.answer = func(ctx context.Context, _ *acp.CreateElicitationForm) string { wait(ctx); return "late" }
		r.architect(delegate("coder"), call("ask_user", obj{"question": "More?"}))
		r.coder(fix, done)
		return r.expect(response.Blocked, "fix the sum")
	})
	contains(t, res.Answer, "while awaiting an answer")
	contains(t, res.Footer(), "calc.src")
	equal(t, "timeouts", events(res, "user_input.timed_out"), 1)
}

// sleeper is a command with a child. Each writes its ID to pids.
const sleeper = `sh -c 'echo $$ >> pids; exec sleep 600' & echo $$ >> pids; exec sleep 600`

func (r *rig) sleepers() (pids []int) {
	testenv.Eventually(r.t, "the command to start", func() bool { return strings.Count(r.file("pids"), "\n") == 2 })
	for field := range strings.FieldsSeq(r.file("pids")) {
		pid, err := strconv.Atoi(field)
		r.must(err)
		pids = append(pids, pid)
	}
	return pids
}

func TestCancellationAtEveryStageStopsTheRunAndTheSessionGoesOn(t *testing.T) {
	asked := func(role string, n int) func(*rig) {
		return func(r *rig) { testenv.Eventually(r.t, role, func() bool { return len(r.sent(role)) == n }) }
	}
	carded := func(n int) func(*rig) {
		return func(r *rig) { testenv.Eventually(r.t, "the card", func() bool { return len(r.shown()) == n }) }
	}
	hang, block := scripted.Hang("Let me see"), func(ctx context.Context) { <-ctx.Done() }
	for name, stage := range map[string]struct {
		architect, coder replies
		card             string // the one that nobody decides
		reached          func(*rig)
		file             string
	}{
		"Architect streaming":  {architect: replies{hang}, reached: asked("Architect", 1), file: buggy},
		"half a proposal":      {replies{delegate("coder")}, replies{{Calls: fix.Calls, Hold: make(chan struct{})}}, "", asked("Coder", 1), buggy},
		"awaiting the edit":    {replies{delegate("coder")}, replies{fix}, "Edit", carded(1), buggy},
		"Coder after its edit": {replies{delegate("coder")}, replies{fix, hang}, "", asked("Coder", 2), fixed},
		"awaiting the check":   {replies{delegate("coder"), check("verify")}, replies{fix, done}, "Final", carded(2), fixed},
		"the last reply":       {replies{delegate("coder"), check("verify"), hang}, replies{fix, done}, "", asked("Architect", 3), fixed},
	} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t)
			r.architect(stage.architect...)
			r.coder(stage.coder...)
			if stage.card != "" {
				r.decide = meanwhile(stage.card, block)
			}
			wait := r.begin(nil, acp.TextBlock("fix the sum"))
			stage.reached(r)
			r.cancel()
			res := wait()
			equal(t, "status", res.Status, response.Canceled)
			equal(t, "file", r.file("calc.src"), stage.file)
			equal(t, "the facts name the file", strings.Contains(res.Footer(), "calc.src"), stage.file == fixed)
			r.architect(create("note.md", "x"))
			r.improvise = func(string, scripted.Request) scripted.Reply { return say("Noted.") }
			r.decide = nil
			equal(t, "files of a later run", len(r.prompt("add a note").ChangeReview.Files), 1)
			contains(t, string(r.sent("Architect")[len(r.sent("Architect"))-1].Body), "The last run ended as canceled")
		})
	}
}

func TestCancellationWhileAskingOrWaitingForTheProject(t *testing.T) {
	r := newRig(t)
	asking := make(chan struct{})
	r.answer = func(ctx context.Context, _ *acp.CreateElicitationForm) string { close(asking); <-ctx.Done(); return "" }
	r.architect(fix, call("ask_user", obj{"question": "Which?"}), fix)
	first, firstSession := r.begin(nil, acp.TextBlock("fix the sum")), r.session
	<-asking
	r.newSession()
	seen := len(r.received())
	second := r.begin(nil, acp.TextBlock("fix the sum"))
	testenv.Eventually(t, "the second run to wait", func() bool {
		return slices.ContainsFunc(r.received()[seen:], func(u acp.SessionUpdate) bool {
			return u.ToolCall != nil && strings.HasPrefix(u.ToolCall.Title, "Waiting")
		})
	})
	r.cancel()
	res := second()
	equal(t, "status", res.Status, response.Canceled)
	r.session = firstSession
	r.cancel()
	equal(t, "canceled questions", events(first(), "user_input.canceled"), 1)
}

func TestNoProcessOutlivesARunHoweverItEnds(t *testing.T) {
	for name, end := range map[string]func(*rig, func() *response.Response){
		"cancel": func(r *rig, wait func() *response.Response) {
			r.cancel()
			res := wait()
			equal(r.t, "status", []any{res.Status, res.Verification.Status}, []any{response.Canceled, "unverified"})
		},
		"close": func(r *rig, _ func() *response.Response) {
			_, err := r.conn.CloseSession(r.t.Context(), acp.CloseSessionRequest{SessionId: r.session})
			r.must(err)
		},
		"disconnect": func(r *rig, _ func() *response.Response) { r.hangUp() },
	} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t)
			r.write("check.sh", sleeper)
			r.scriptFix()
			wait := r.begin(nil, acp.TextBlock("fix the sum"))
			pids := r.sleepers()
			end(r, wait)
			if slices.ContainsFunc(pids, proc.Alive) {
				t.Errorf("one of %v is still running", pids)
			}
		})
	}
}
