package graph

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/google/uuid"

	"free4chat-agent/harness/approval"
	"free4chat-agent/harness/config"
	"free4chat-agent/harness/graph/response"
	"free4chat-agent/harness/graph/task"
	"free4chat-agent/harness/graph/trace"
	"free4chat-agent/harness/history"
	"free4chat-agent/harness/model"
	"free4chat-agent/harness/verify"
	"free4chat-agent/harness/workspace"
	"free4chat-agent/internal/redact"
)

const questionWait = 300 * time.Second

// run is the work on one prompt. It lives on one goroutine.
type run struct {
	session  *Session
	req      Request
	front    Frontend
	settings settings
	config   *config.Config
	model    *model.Client
	project  *workspace.Project // with the secret files that people have revealed

	broker    approval.Broker
	budget    budget
	recorder  *trace.Recorder
	journal   journal
	secrets   *redact.Secrets
	narration redact.Stream
	res       response.Response
	warnings  []string
	cleanups  []func()
	awaiting  string // what a person is being asked for, while they are

	// The rest is for a task, not for a slash command.
	record     *task.Record
	artifacts  *history.Artifacts
	checks     []verify.Check
	planned    bool
	delivered  bool              // an output was published or a Room App used, before any plan or edit
	locked     bool              // the run holds the project's lock
	children   int               // assignments in this attempt
	continuing bool              // Coder is past its first window
	read       []string          // files that any role read
	revisions  map[string]string // of each file as Coder last saw it
	writes     []workspace.Checkpoint
	proposals  []string // diffs, applied or not
	receipts   []verify.Receipt
	toRepair   string // the output of the checks that the last attempt failed
	attempt    int    // index in receipts at which this attempt began
}

func (s *Session) newRun(req Request, front Frontend) *run {
	e := s.engine
	r := &run{session: s, req: req, front: front, project: s.project.Project, revisions: map[string]string{}}
	r.settings, r.warnings = readSettings(e.getenv)
	r.secrets = redact.New(redact.FromEnv(e.opts.Environ)...)
	r.narration.Secrets = r.secrets
	r.budget.limits = r.settings.limits
	r.res.RunReport.RunID = uuid.NewString()
	r.journal = journal{configDir: e.configDir, runID: r.res.RunReport.RunID, session: s.id}
	r.recorder = &trace.Recorder{RunID: r.res.RunReport.RunID, Start: time.Now(), Secrets: r.secrets, Limit: r.settings.liveEvents}
	if r.settings.stream {
		r.recorder.Live = front.Event
	}
	if r.settings.trace {
		if file, err := appendTo(e.configDir, "traces.jsonl"); err != nil {
			r.warn("The trace file cannot be written: %v.", err)
		} else {
			r.recorder.File = file
			r.cleanups = append(r.cleanups, func() { file.Close() })
		}
	}
	r.broker = approval.Broker{Mode: s.Mode(), Frontend: front, Requested: r.requested, Record: r.decided}
	if req.Room == nil { // the Runtime keeps a Room's timers
		r.broker.ApprovalWait, r.broker.QuestionWait = r.settings.approvalWait, questionWait
	}
	return r
}

func (r *run) release() {
	for _, cleanup := range slices.Backward(r.cleanups) {
		cleanup()
	}
}

func (r *run) loadConfig() (err error) {
	if r.config, err = config.Load(r.session.engine.configDir); err != nil {
		return err
	}
	r.secrets.Add(r.config.Secrets()...)
	return nil
}

// connect opens the model for the rest of the run.
func (r *run) connect(ctx context.Context) error {
	spec, err := r.session.engine.choose(ctx, r.config, r.settings)
	about := describe(spec)
	r.res.Provider, r.res.Model, r.res.RunReport.Profile = about.Provider, about.Model, string(spec.Profile)
	if err != nil {
		return err
	}
	r.secrets.Add(spec.APIKey)
	client, release, err := r.session.engine.connect(ctx, spec)
	if err != nil {
		return err
	}
	r.model, r.cleanups = client, append(r.cleanups, release)
	return nil
}

// lock takes the project's lock for the rest of the run.
func (r *run) lock(ctx context.Context) error {
	if r.locked {
		return nil
	}
	const waiting = "Waiting for another change to this project to finish"
	done := func(error) {}
	unlock, err := r.project.Lock(ctx, func() {
		r.emit("workflow.waiting", response.Task, task.Architect, waiting, waiting)
		done = r.front.Working("other", waiting)
	})
	done(err)
	if err == nil {
		r.locked, r.cleanups = true, append(r.cleanups, unlock)
	}
	return err
}

// emit records an event. An activity replaces the label of what is going on.
func (r *run) emit(typ string, kind response.Kind, role task.Role, activity, format string, args ...any) {
	r.recorder.Add(response.Event{
		Type: typ, Activity: activity,
		Step: response.Step{Kind: kind, Agent: string(role), Text: fmt.Sprintf(format, args...)},
	})
}

func (r *run) warn(format string, args ...any) {
	if text := fmt.Sprintf(format, args...); !slices.Contains(r.warnings, text) {
		r.warnings = append(r.warnings, text)
	}
}

// involve notes that a role took part in the run.
func (r *run) involve(role task.Role) {
	if report := &r.res.RunReport; !slices.Contains(report.Roles, string(role)) {
		report.Roles = append(report.Roles, string(role))
	}
}

func (r *run) activity(role task.Role) string {
	switch {
	case role == task.Coder && r.continuing:
		return "Coder continuing"
	case speaksToUser(role):
		return role.Title() + " thinking"
	}
	return role.Title() + " working"
}

func speaksToUser(role task.Role) bool { return role == task.Architect || role == task.Guide }

// narrate shows a model's text: to the user, or for a worker in the trace.
func (r *run) narrate(c *conversation, delta string) {
	if !speaksToUser(c.role) {
		r.recorder.Output(string(c.role), "text", delta)
	} else if safe := r.narration.Next(delta); safe != "" {
		r.front.Text(safe)
	}
}

func (r *run) clearNarration(c *conversation) {
	if speaksToUser(c.role) {
		r.narration.Flush()
		r.front.ClearText()
	}
}

// gate runs effect once a role's action is approved.
func (r *run) gate(ctx context.Context, role task.Role, a approval.Action, effect func() error) error {
	a.Title = r.secrets.String(a.Title)
	r.emit("action.requested", response.Action, role, "Preparing: "+a.Title, "%s", a.Title)
	r.emit("policy.evaluated", response.Policy, role, "", "allowed, subject to approval")
	return r.broker.Do(ctx, a, func() error {
		r.emit("action.started", response.Tool, role, "Executing: "+a.Title, "%s", a.Title)
		return effect()
	})
}

func (r *run) requested(req approval.Request, asking bool) {
	a := req.Action
	entry := response.ApprovalRequest{ID: req.ID, Fingerprint: req.Fingerprint, Kind: string(a.Kind), Title: a.Title}
	for _, d := range a.Diffs {
		if rel, err := r.project.Rel(d.Path); err == nil {
			entry.Paths = append(entry.Paths, rel)
		}
	}
	r.res.ApprovalRequests = append(r.res.ApprovalRequests, entry)
	var activity string
	if asking {
		activity, r.awaiting = "Awaiting approval: "+a.Title, "an approval"
	}
	r.emit("approval.requested", response.Approval, "broker", activity, "%s", a.Title)
}

func (r *run) decided(req approval.Request, d approval.Decision) error {
	entry := response.ApprovalDecision{RequestID: d.RequestID, Fingerprint: d.Fingerprint, Outcome: string(d.Outcome), DecidedBy: d.By}
	r.res.ApprovalDecisions = append(r.res.ApprovalDecisions, entry)
	if d.Outcome != approval.TimedOut {
		r.awaiting = ""
	}
	r.emit("approval.decided", response.Approval, "broker", "", "%s: %s, decided_by=%s", d.Outcome, req.Action.Title, d.By)
	return r.journal.add(journalEntry{Title: req.Action.Title, Decision: &entry})
}

// outOfTime is the cause of a context that reached its time limit.
type outOfTime struct {
	limit time.Duration
	hint  string
}

func (e *outOfTime) Error() string {
	return fmt.Sprintf("the run reached its time limit of %g s", e.limit.Seconds())
}

// failedAction is an approved action that could not be carried out.
type failedAction struct{ error }

// explain sorts the error that stopped a run, and words it for a person.
func (r *run) explain(ctx context.Context, err error) (response.Status, string) {
	late, timedOut := errors.AsType[*outOfTime](context.Cause(ctx))
	refusal, refused := errors.AsType[*approval.Refusal](err)
	switch {
	case timedOut && r.awaiting != "":
		r.emit("budget.exceeded", response.Budget, "graph", "", "%v while awaiting %s", late, r.awaiting)
		return response.Blocked, fmt.Sprintf("Stopped: %v while awaiting %s.%s", late, r.awaiting, late.hint)
	case timedOut:
		r.emit("budget.exceeded", response.Budget, "graph", "", "%v", late)
		return response.Blocked, fmt.Sprintf("Stopped: %v.%s", late, late.hint)
	case ctx.Err() != nil || refused && refusal.Outcome == approval.Canceled:
		return response.Canceled, "The run was canceled."
	case is[*exhausted](err):
		r.emit("budget.exceeded", response.Budget, "graph", "", "%v", err)
	case is[*task.Denial](err):
		r.emit("policy.denied", response.Policy, "graph", "", "%v", err)
	case !refused && !is[failedAction](err):
		r.emit("run.failed", response.Error, "graph", "", "%v", err)
		return response.Failed, sentence(err.Error())
	}
	return response.Blocked, sentence("Stopped: " + err.Error())
}

func is[E error](err error) bool {
	_, ok := errors.AsType[E](err)
	return ok
}

// sentence ends text with a full stop, unless it may end in a command to copy.
func sentence(text string) string {
	if strings.HasSuffix(text, ".") || strings.Contains(text, ". ") {
		return text
	}
	return text + "."
}

// respond completes the response with what every kind of prompt has.
func (r *run) respond(status response.Status, answer string) *response.Response {
	r.emit("run.finished", response.Task, "graph", "", "%s", status)
	res, used := &r.res, r.budget.used
	res.Status, res.Answer = status, strings.TrimSpace(answer)
	res.Warning = strings.Join(r.warnings, " ")
	res.RunContract.Mode = string(r.broker.Mode)
	report := &res.RunReport
	report.Steps, report.ToolCalls, report.ModelCalls = used.steps, used.toolCalls, used.modelCalls
	report.InputTokens, report.OutputTokens = used.inputTokens, used.outputTokens
	r.recorder.Finish(res)
	res.ElapsedMS = time.Since(r.recorder.Start).Milliseconds()
	res.Redact(r.secrets.String)
	return res
}
