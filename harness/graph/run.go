package graph

import (
	"cmp"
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
	"free4chat-agent/harness/loom"
	"free4chat-agent/harness/model"
	"free4chat-agent/harness/workspace"
	"free4chat-agent/internal/plain"
	"free4chat-agent/internal/redact"
)

const (
	questionWait     = 300 * time.Second
	maxProposalChars = 120_000
	maxSavedTurns    = 500
)

// run is what any prompt needs, a task and a slash command alike, from its
// start until release.
type run struct {
	session  *Session
	req      Request
	settings settings
	log      *log
	gate     *gate
	changes  *changes

	config  *config.Config // these two after prepare
	project *project
	model   *model.Client // after connect

	cleanups []func()
}

func (s *Session) newRun(req Request, front Frontend) *run {
	e, id, mode := s.engine, uuid.NewString(), s.Mode()
	settings, warnings := readSettings(e.getenv)
	l := &log{
		front: front, secrets: s.secrets, warnings: warnings, narration: redact.Stream{Secrets: s.secrets},
		recorder: &trace.Recorder{RunID: id, Start: time.Now(), Secrets: s.secrets, Limit: settings.liveEvents},
	}
	l.res.RunReport.RunID = id
	l.res.RunContract = response.Contract{Kind: "repository-question", Writes: mode != approval.ReadOnly, Commands: mode != approval.ReadOnly, Mode: string(mode)}
	if settings.stream {
		l.recorder.Live = front.Event
	}
	g := &gate{log: l, session: s, journal: &journal{configDir: e.configDir, runID: id, session: s.id}}
	g.broker = approval.Broker{Mode: mode, Frontend: front, Requested: g.requested, Record: g.decided}
	if req.Room == nil { // the Runtime keeps a Room's timers
		g.broker.ApprovalWait, g.broker.QuestionWait = settings.approvalWait, questionWait
	}
	r := &run{session: s, req: req, settings: settings, log: l, gate: g, changes: &changes{log: l, gate: g, session: s.id}}
	r.cleanups = append(r.cleanups, r.changes.release)
	if settings.trace {
		if file, err := appendTo(e.configDir, "traces.jsonl"); err != nil {
			l.warn(fmt.Sprintf("The trace file cannot be written: %v.", err))
		} else {
			l.recorder.File, r.cleanups = file, append(r.cleanups, func() { file.Close() })
		}
	}
	return r
}

func (r *run) release() {
	for _, cleanup := range slices.Backward(r.cleanups) {
		cleanup()
	}
}

// prepare reads the config, and opens whatever is at the project's path now.
func (r *run) prepare(ctx context.Context) (err error) {
	e := r.session.engine
	if r.config, err = e.config(); cmp.Or(ctx.Err(), err) != nil {
		return cmp.Or(ctx.Err(), err)
	}
	r.log.secrets.Add(r.config.Secrets()...)
	if r.project, err = e.project(r.session.saved.Project); err != nil {
		return err
	}
	r.gate.project, r.changes.project = r.project.Project, r.project.Project
	return nil
}

func (r *run) choose(ctx context.Context) (model.Spec, error) {
	return r.session.engine.choose(ctx, r.config, r.session.Model())
}

// connect opens the model for the rest of the run.
func (r *run) connect(ctx context.Context) error {
	spec, err := r.choose(ctx)
	about, res := describe(spec), &r.log.res
	res.Provider, res.Model, res.RunReport.Profile = about.Provider, about.Model, string(spec.Profile)
	if err != nil {
		return err
	}
	r.log.secrets.Add(spec.APIKey)
	client, release, err := r.session.engine.connect(ctx, spec)
	if err == nil {
		r.model, r.cleanups = client, append(r.cleanups, release)
	}
	return err
}

func (r *run) small() bool { return r.model.Spec().Profile == model.Small }

func (r *run) sizes() sizes {
	if r.model == nil {
		return sizesFor(model.Spec{Local: true})
	}
	return sizesFor(r.model.Spec())
}

// gather returns excerpts of the files that the request tags and of those that
// it seems to be about, and the former apart. A follow-up gets only the
// tagged ones: by then the model knows its way around.
func (r *run) gather(ctx context.Context, project *workspace.Project) (evidence string, tagged []loom.Tag) {
	tags := loom.ResolveTags(project, r.req.Text)
	var pack loom.Pack
	if !r.config.History(project.Root()) || !slices.ContainsFunc(r.session.conversation.Messages(), func(m model.Message) bool { return m.Role == model.ToolResult }) || r.model != nil && r.small() {
		pack = r.project.index.Pack(ctx, r.req.Text)
		pack.Others = r.project.index.Beside(pack)
	}
	r.log.warn(append(tags.Warnings, pack.Warning)...)
	evidence = loom.Context(tags, pack, cmp.Or(r.settings.contextChars, r.sizes().evidence))
	if r.settings.contextChars == 0 && len(evidence) > r.sizes().room {
		evidence = loom.Context(tags, pack, charsIn(evidence, r.sizes().room))
	}
	r.log.emit("context.prepared", response.Context, "loom", "", "%d tagged and %d related files, %d characters", len(tags.Items), len(pack.Items), len(evidence))
	return evidence, tags.Items
}

// outOfTime is the cause of a context that reached the run's time limit.
type outOfTime time.Duration

func (e outOfTime) Error() string {
	return fmt.Sprintf("the run reached its time limit of %g s", time.Duration(e).Seconds())
}

// explain sorts the error that stopped a run, and words it for a person.
func (r *run) explain(ctx context.Context, err error) (response.Status, string) {
	late, timedOut := errors.AsType[outOfTime](context.Cause(ctx))
	refusal, refused := errors.AsType[*approval.Refusal](err)
	_, blocked := errors.AsType[blockage](err)
	switch {
	case timedOut:
		why := late.Error()
		if r.gate.awaiting != "" {
			why += " while awaiting " + r.gate.awaiting
		}
		r.log.emit("budget.exceeded", response.Budget, task.Graph, "", "%s", why)
		return response.Blocked, "Stopped: " + why + ". PROTOAGENT_RUN_MAX_SECONDS raises it."
	case ctx.Err() != nil || refused && refusal.Outcome == approval.Canceled:
		return response.Canceled, "The run was canceled."
	case refused || blocked:
		return response.Blocked, sentence("Stopped: " + err.Error())
	}
	r.log.emit("run.failed", response.Error, task.Graph, "", "%v", err)
	return response.Failed, sentence(err.Error())
}

// sentence ends text with a full stop, unless it may end in a command to copy.
func sentence(text string) string {
	if strings.HasSuffix(text, ".") || strings.Contains(text, ". ") {
		return text
	}
	return text + "."
}

// remember saves a task's run with its session, and returns its response.
func (r *run) remember(res *response.Response) *response.Response {
	s := r.session
	s.state.Trace, s.state.Timeline = res.Trace, trace.Timeline(res)
	if len(r.changes.made)+len(r.changes.proposals) > 0 {
		s.state.Receipts, s.state.Proposals = nil, res.ProposalDiff
		for _, c := range r.changes.made {
			s.state.Receipts = append(s.state.Receipts, receiptID{c.ID})
		}
	}
	if r.config != nil && r.config.History(s.saved.Project) {
		turns := append(s.saved.Turns, history.Turn{Request: r.log.secrets.String(r.req.Text), Answer: res.Answer})
		s.saved.Turns = turns[max(len(turns)-maxSavedTurns, 0):]
		asExpected := res.Status == response.Completed || res.Status == response.Unverified && r.req.reviewed()
		if len(s.conversation.Messages()) > 0 && !asExpected {
			// The model has yet to hear what came after its last reply.
			s.state.Meanwhile = paragraphs(s.state.Meanwhile, strings.TrimSpace(fmt.Sprintf("The last run ended as %s. %s", res.Status, res.RunReport.Cause)), res.Footer())
		}
	} else {
		s.state.Seen.Files, s.state.Artifacts.Texts = nil, nil
	}
	if err := errors.Join(s.save(), r.gate.journal.add(journalEntry{Response: res})); err != nil {
		res.Warning = strings.TrimSpace(res.Warning + " This run could not be saved: " + plain.Line(err.Error()))
	} else if s.saved.ID != s.id {
		res.Warning = strings.TrimSpace(res.Warning + " This session was also used elsewhere, so this run is saved in the session " + s.saved.ID + ".")
	}
	return res
}

// joinProposals joins whole diffs up to the limit, and says how many it left out.
func joinProposals(diffs []string) string {
	var text strings.Builder
	omitted := 0
	for _, d := range diffs {
		if text.Len()+len(d) > maxProposalChars {
			omitted++
			continue
		}
		text.WriteString(d)
	}
	if omitted > 0 {
		fmt.Fprintf(&text, "# Proposals too large to show here: %d\n", omitted)
	}
	return text.String()
}
