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
	"free4chat-agent/harness/graph/trace"
	"free4chat-agent/harness/history"
	"free4chat-agent/harness/model"
	"free4chat-agent/harness/verify"
	"free4chat-agent/harness/workspace"
	"free4chat-agent/internal/plain"
)

const (
	maxProposalChars = 120_000
	maxListedPaths   = 12
	rememberedChars  = 3000 // of a request's context, and of a refused diff
	maxSavedTurns    = 500
)

// evidence reads the receipts against the files as they are now.
func (r *run) evidence() task.Evidence {
	written := r.written()
	return task.Evidence{
		Written: written, Applied: r.applied(),
		Checks:      verify.Judge(r.project, r.selectedChecks(), r.receipts, written),
		RanFinal:    slices.ContainsFunc(r.receipts, func(c verify.Receipt) bool { return c.Phase == verify.Final }),
		RanCommands: len(r.res.RunReport.Commands) > 0,
	}
}

// written returns the paths that the run has changed, in order.
func (r *run) written() []string {
	var paths []string
	for _, c := range r.writes {
		for _, p := range c.Paths() {
			if !slices.Contains(paths, p) {
				paths = append(paths, p)
			}
		}
	}
	return paths
}

// applied reports whether some file is as the run left it, and not as the run
// found it.
func (r *run) applied() bool {
	found, left := map[string]string{}, map[string]string{}
	step := func(path, before, after string) {
		if _, seen := found[path]; !seen {
			found[path] = before
		}
		left[path] = after
	}
	for _, c := range r.writes {
		switch {
		case c.State != workspace.Applied:
		case c.Kind == workspace.Move:
			step(c.From, c.Before, "")
			step(c.Path, "", c.After)
		default:
			step(c.Path, c.Before, c.After)
		}
	}
	for path, revision := range left {
		if revision != found[path] && revision == r.project.Revision(path) {
			return true
		}
	}
	return false
}

// conclude turns the end of a task into its response.
func (r *run) conclude(ctx context.Context, reply string, err error) *response.Response {
	res, e := &r.res, r.evidence()
	scaffold := model.KindOf(err) == model.NoModel && ctx.Err() == nil
	switch {
	case errors.Is(err, errDeferred):
		e.Deferred = true
	case err != nil && !scaffold:
		e.Stop, res.RunReport.Cause = r.explain(ctx, err)
	}
	o, c := r.record.Judge(e), r.record.Contract()
	res.TaskRecord, res.RunReport.Repairs = r.record.View(), r.record.Repairs()
	res.RunContract = response.Contract{Kind: string(c.Kind), Writes: c.Writes, Commands: c.Commands, DocsOnly: o.DocsOnly}
	if scaffold {
		return r.respond(response.Ready, "There is no model, so nothing was done.\n\n"+err.Error())
	}
	res.CompletionValidation, res.Verification = o.Completion, o.Verification
	if r.record.IsChange() {
		r.review(r.writes, joinProposals(r.proposals))
	}
	// The request may have asked for a change, and the reply may claim one, in
	// words that no keyword knows.
	if c.Writes && !r.record.IsChange() && e.Stop == "" && !r.delivered && !contract.AsksToRead(r.req.Text) {
		res.Note = "No file was edited in this run."
	}
	if o.Completion.Satisfied && r.planned {
		r.showPlan(true)
	}
	return r.respond(o.Status, r.answer(o, e, reply))
}

// review puts the summary and the diffs of some changes in the response.
func (r *run) review(receipts []workspace.Checkpoint, proposals string) {
	review := r.project.Review(receipts)
	summary := &response.Review{Edits: review.Edits, Added: review.Added, Removed: review.Removed, Summary: review.Summary()}
	for _, f := range review.Files {
		summary.Files = append(summary.Files, response.FileChange(f))
	}
	r.res.ChangeReview, r.res.Diff, r.res.ProposalDiff = summary, review.Diff, proposals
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

// answer is Architect's reply where the evidence bears it out. Otherwise the
// graph says what happened.
func (r *run) answer(o task.Outcome, e task.Evidence, reply string) string {
	changed := listPaths(e.Written)
	switch {
	case o.Status == response.Completed:
		return cmp.Or(reply, "The change is applied to "+changed+".")
	case o.Status == response.Unverified && len(e.Written) > 0:
		return fmt.Sprintf("The change is applied to %s, but is not verified: %s. /diff shows it.", changed, o.Verification.Detail)
	case o.Status == response.Unverified && o.Verification.Status == string(verify.NotRun):
		return reply
	}
	parts := []string{cmp.Or(r.res.RunReport.Cause, r.shortfall(o, e))}
	switch {
	case o.Status == response.Uncertain:
		parts = append(parts, "An effect of this run is uncertain, so inspect it before you try again.")
	case len(e.Written) == 0 && r.record.IsChange():
		parts = append(parts, "No files were changed.")
	}
	if len(e.Written) > 0 {
		parts = append(parts, "These files were changed, possibly only in part: "+changed+". /diff shows the changes and /undo takes back the latest.")
	}
	text := strings.TrimSpace(strings.Join(parts, " "))
	if reply != "" {
		r.recorder.Output(string(task.Architect), "text", reply)
	}
	if reply != "" && len(e.Written) == 0 && e.Stop == "" && !contract.ClaimsWork(reply) {
		text += "\n\n" + reply
	}
	return text
}

// shortfall says why a run that nothing stopped is not complete.
func (r *run) shortfall(o task.Outcome, e task.Evidence) string {
	var parts []string
	if o.Status == response.InputRequired {
		parts = append(parts, "A question went unanswered.")
	}
	for _, report := range r.record.OpenReports() {
		parts = append(parts, fmt.Sprintf("%s did not finish (%s).", task.Role(report.Role).Title(), plain.Cut(strings.TrimRight(report.Summary, ". "), 300)))
	}
	if len(e.Written) > 0 && !e.Applied {
		parts = append(parts, "None of this run's changes is still in the files.")
	}
	switch v := o.Verification; {
	case v == nil || v.Status == string(verify.Passed) || o.DocsOnly && !e.RanFinal:
	case v.Code == verify.NoChecks:
		parts = append(parts, "The project has no check that could verify this: add one in "+workspace.ChecksFile+".")
	case v.Status == string(verify.Failed) && r.record.Repairs() > 0:
		parts = append(parts, fmt.Sprintf("The checks still fail after %d of %d repairs.", r.record.Repairs(), task.MaxRepairs))
	case v.Status == string(verify.Failed):
		parts = append(parts, "The checks failed.")
	case v.Status == string(verify.Stale):
		parts = append(parts, "Files changed after the checks ran, so run them again.")
	default:
		parts = append(parts, "The checks did not run.")
	}
	return strings.Join(parts, " ")
}

func listPaths(paths []string) string {
	if more := len(paths) - maxListedPaths; more > 0 {
		return fmt.Sprintf("%s and %d more", listPaths(paths[:maxListedPaths]), more)
	}
	return plain.Line(strings.Join(paths, ", "))
}

// remember saves the run. Architect keeps the request and the true outcome,
// not its tool calls: what they read may be out of date by the next run.
func (r *run) remember(res *response.Response) {
	s := r.session
	s.state.Trace, s.state.Timeline = res.Trace, trace.Timeline(res)
	if res.ChangeReview != nil {
		s.state.Receipts, s.state.Proposals = r.writes, res.ProposalDiff
	}
	if r.config != nil && r.config.History(r.project.Root()) {
		turns := append(s.saved.Turns, history.Turn{Request: r.secrets.String(r.req.Text), Answer: res.Answer})
		s.saved.Turns = turns[max(len(turns)-maxSavedTurns, 0):]
		if res.RunReport.ModelCalls > 0 {
			s.saved.Messages = append(s.saved.Messages,
				model.Message{Role: model.User, Text: r.secrets.String(requestMessage(plain.Cut(r.req.Context, rememberedChars), r.req.Text))},
				model.Message{Role: model.Assistant, Text: r.secrets.String(r.memory(res))})
		}
	}
	if err := errors.Join(s.save(), r.journal.add(journalEntry{Response: res})); err != nil {
		res.Warning = strings.TrimSpace(res.Warning + " This run could not be saved: " + plain.Line(err.Error()))
	}
}

// memory is the answer with what a follow-up may refer to: a review comment
// makes no sense without the diff that it turned down.
func (r *run) memory(res *response.Response) string {
	var text strings.Builder
	for _, a := range res.TaskRecord.Answers {
		fmt.Fprintf(&text, "I asked %q: %s %s\n", a.Question, a.Outcome, a.Answer)
	}
	text.WriteString(res.Answer)
	if len(r.proposals) > len(r.writes) {
		text.WriteString("\n\n" + section("not_applied", plain.Cut(r.proposals[len(r.proposals)-1], rememberedChars)))
	}
	return strings.TrimSpace(text.String())
}
