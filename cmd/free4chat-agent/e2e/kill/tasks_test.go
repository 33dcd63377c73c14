package kill

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"free4chat-agent/acp/acptest"
	"free4chat-agent/internal/testenv"
	"free4chat-agent/room"
	"free4chat-agent/room/server/roomtest"
	"free4chat-agent/runtime/store"
)

// tally is an Adapter that writes down each call, and has a detached child.
const tally = `import json, subprocess, sys, time
subprocess.Popen(["sleep", "601"], start_new_session=True, stdout=subprocess.DEVNULL)
TALLY = {"capabilityId": "tally", "title": "Tally", "version": "1", "observe": True, "actions": [
    {"name": "add", "title": "Add", "input": {"type": "object", "properties": {"job": "string"}}}]}
for request in map(json.loads, sys.stdin):
    if request["method"] == "invoke":
        with open("invoked", "a") as file:
            print(request["args"]["job"], file=file)
        time.sleep(0.05)
    result = {"list": [TALLY], "describe": TALLY}.get(request["method"], True)
    print(json.dumps({"protocolVersion": 1, "id": request["id"], "result": result}), flush=True)
`

// A job leaves a line in a file when it begins, when it calls the Adapter, and
// when its gated command runs. Its name comes first, where notices quote it.
const jobScript = `tool JOB && exec echo JOB >> began && spawn` +
	` && exec "$FREE4CHAT_AGENT_BIN" capability invoke --id tally --action add --args '{"job":"JOB"}'` +
	` && run echo JOB >> gated && say finished JOB`

var jobs = []string{"job-a", "job-b", "job-c", "job-d", "job-e", "job-f"}

// rejected are the jobs whose commands Ada does not allow.
var rejected = jobs[:2]

// duringTasks strikes while the scripted agent works through Tasks and chat.
func duringTasks(strike func(*round)) func(*round) {
	return func(r *round) {
		testenv.Program(r.t, "python3", "apt-get install python3")
		for name, content := range map[string]string{"tally.py": tally, "began": "", "invoked": "", "gated": ""} {
			r.WriteFile(name, content)
		}
		r.OK("capability", "adapter", "register", "--timeout", "1m", "--exec", "python3", "--arg", "tally.py")
		r.seat("--agent-command", acptest.Agent(r.t), "--lanes", "2")
		agent := r.agent()
		for i, job := range jobs {
			if script := strings.ReplaceAll(jobScript, "JOB", job); i%3 == 0 {
				r.ada.Say(script, agent)
			} else {
				r.ada.StartTask(agent, script)
			}
		}
		if r.strict { // where a crash loses what the Runtime has not yet read
			r.ada.Wait("the last job to be queued", func(s room.State) bool {
				last := s.Tasks[len(s.Tasks)-1]
				return last.QueuedCount > 0 || last.TurnSequence > 0
			})
		}
		// Each job makes at least three more events.
		moment := int64(len(jobs) + r.dice.IntN(3*len(jobs)))
		r.work("the moment to strike", func(s room.State) bool { return s.Cursor > moment })
		time.Sleep(time.Duration(r.dice.IntN(20)) * time.Millisecond)
		strike(r)

		r.work("an outcome of every job", func(s room.State) bool {
			return !slices.ContainsFunc(jobs, func(job string) bool { return outcomes(s, job) == 0 })
		})
		r.ada.Say("say still here", r.agent())
		r.work("the Agent to come to rest", func(s room.State) bool { return said(s, "still here") > 0 && r.atRest(s) })
		r.checkJobs()
		testenv.Eventually(r.t, "the Adapter to work", func() bool { return r.Run("capability", "observe", "--id", "tally").Code == 0 })
	}
}

// work has Ada decide each card until done holds.
func (r *round) work(what string, done func(room.State) bool) {
	r.t.Helper()
	testenv.Eventually(r.t, what, func() bool {
		s := r.ada.State()
		if done(s) {
			return true
		}
		for _, card := range s.Approvals {
			kind := room.AllowOnce
			if slices.ContainsFunc(rejected, func(job string) bool { return strings.Contains(card.Command, job) }) {
				kind = room.RejectOnce
			}
			option := card.Options[slices.IndexFunc(card.Options, func(o room.Option) bool { return o.Kind == kind })]
			// It is refused if the card has just been withdrawn.
			_, _ = r.ada.Try(roomtest.Frame{Type: room.FramePermissionResponse, RequestID: card.RequestID, SelectedOptionID: option.OptionID})
		}
		return false
	})
}

// atRest reports whether the Room shows no work. The Tasks of a participant
// that a hosted Room has lost keep their last state.
func (r *round) atRest(s room.State) bool {
	open := func(t room.Task) bool {
		return t.HolderConnected && (t.State == room.TaskStarting || t.State == room.TaskWorking || t.State == room.TaskWaiting)
	}
	busy := func(a room.AgentState) bool { return len(a.Activity) > 0 }
	return !slices.ContainsFunc(s.Tasks, open) && !slices.ContainsFunc(s.Agents, busy) && (r.strict || len(s.Approvals) == 0)
}

// said counts the Agent's messages that have part.
func said(s room.State, part string) (n int) {
	for _, e := range s.Events {
		if e.Participant.Kind == room.Agent && strings.Contains(e.Text, part) {
			n++
		}
	}
	return n
}

// outcomes counts a job's replies, and the notices that it was interrupted.
func outcomes(s room.State, job string) int {
	return said(s, "finished "+job) + said(s, fmt.Sprintf("on `tool %s", job))
}

func (r *round) checkJobs() {
	s := r.ada.State()
	var audit []store.Decision
	r.JSON(&audit, "audit", "--json")
	for _, job := range jobs {
		times := func(file string) int { return strings.Count(r.ReadFile(file), job) }
		began, invoked, gated := times("began"), times("invoked"), times("gated")
		if began > 1 || invoked > 1 || gated > 1 {
			r.t.Errorf("%s began %d times, called the Adapter %d times and ran its command %d times", job, began, invoked, gated)
		}
		// A hosted Room hides from a new participant what the old one sent to a Task.
		mayRepeat := r.strict && said(s, "post in the Task `tool "+job) > 0
		if n := outcomes(s, job); n > 1 && !mayRepeat || n > 2 {
			r.t.Errorf("%s has %d outcomes in the Room", job, n)
		}
		allowed := !slices.Contains(rejected, job)
		audited := slices.ContainsFunc(audit, func(d store.Decision) bool { return d.Outcome == store.Allowed && strings.Contains(d.What, job) })
		if gated > 0 && (!allowed || !audited) {
			r.t.Errorf("the command of %s ran; allowed: %t, in the audit record: %t", job, allowed, audited)
		}
		finished := said(s, "finished "+job) > 0
		if finished && allowed && gated == 0 {
			r.t.Errorf("%s finished without its allowed command", job)
		}
		for _, t := range s.Tasks {
			if strings.Contains(t.Summary, job) && t.HolderConnected && finished != (t.State == room.TaskCompleted) {
				r.t.Errorf("the Task of %s is %s; finished: %t", job, t.State, finished)
			}
		}
	}
}
