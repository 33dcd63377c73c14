package reply

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"free4chat-agent/acp"
	"free4chat-agent/internal/plain"
	"free4chat-agent/internal/redact"
	"free4chat-agent/room"
	"free4chat-agent/runtime/changes"
	"free4chat-agent/runtime/task"
)

// Reply is what a turn that came to its end has to say. All of it is redacted.
type Reply struct {
	Text string
	Controls
	Report *room.Report // the built-in Harness's, or what Show was given
	// Patch is the change, for git apply, if it is too large for the Report.
	Patch string

	task.Verdict
	Facts   task.Facts
	Notices []string // what people must know beside the text
}

// graphResult is the part of _meta.protoagent that a Room is shown.
type graphResult struct {
	Status       string
	Command      string
	Warning      string
	Note         string
	Diff         string
	Patch        string
	PatchNote    string `json:"patch_note"`
	Trace        string
	Verification room.Verification
	Review       *review                `json:"change_review"`
	Run          struct{ Cause string } `json:"run_report"`
	Timeline     []struct {
		Kind, Agent, Text string
		ElapsedMs         int64 `json:"elapsed_ms"`
	}
}

type review struct {
	Files []room.ChangedFile
	Edits int
}

// Read judges the result of a prompt. It is Completed only on the evidence of
// a turn that ran to its end. refusal is as in task.Facts.
func Read(result acp.Result, refusal room.Outcome, secrets *redact.Secrets) Reply {
	r := Reply{Verdict: task.Verdict{Status: room.Completed, Summary: "Finished."}, Facts: task.Facts{Refusal: refusal}, Notices: result.Dropped}
	r.Text, r.Controls = cutControls(secrets.String(result.Text))

	var graph graphResult
	result.Meta.Decode("protoagent", &graph)
	var cause string
	switch {
	case graph.Status != "" && graph.Status != "completed" && graph.Status != "unverified":
		cause = room.Cut(secrets.String(graph.cause(refusal)), room.MaxSummary)
		r.Status, r.Summary, r.Untried = room.Failed, cause, graph.Status == "ready"
	case result.Stop != acp.StopEndTurn:
		r.Status, r.Summary = room.Failed, stopSentence(acp.StopReason(secrets.String(string(result.Stop))))
		r.Notices = append(r.Notices, r.Summary)
	case graph.Status == "unverified":
		r.Summary = "Finished, but not verified."
	}
	if graph.Warning != "" {
		r.Notices = append(r.Notices, secrets.String(graph.Warning))
	}
	if r.Evidenced = graph.Status != ""; !r.Evidenced {
		return r
	}
	r.Facts.Complete = true // its checkpoints outlast a crash
	r.Facts.Passed = graph.Verification.Status == "passed"
	r.Facts.Checked = r.Facts.Passed || graph.Verification.Status == "failed"
	wrote := graph.Review != nil && (graph.Command == "" || graph.Command == "undo")
	if wrote {
		r.Facts.Files = filesAfter(graph.Review.Files)
	} else if graph.Status == "uncertain" {
		r.Facts.Files = task.Unknown
	}
	if graph.Command == "" || r.Facts.Files == task.Changed { // any other command's answer is all that it has to say
		r.show(graph, secrets)
		r.Report.Cause = cause
	}
	return r
}

func filesAfter(standing []room.ChangedFile) task.Files {
	if len(standing) == 0 {
		return task.Undone
	}
	return task.Changed
}

// Show gives the reply the Task's whole change, after a turn that has moved it.
func (r *Reply) Show(change changes.Summary, secrets *redact.Secrets) {
	if r.Facts.Files = filesAfter(change.Files); r.Facts.Files == task.Changed {
		r.show(graphResult{Diff: change.Diff, Patch: change.Patch, Review: &review{Files: change.Files}}, secrets)
	}
}

// LeftOut names the files that changed during the turn and do not count as its work.
func (r *Reply) LeftOut(found changes.Work, secrets *redact.Secrets) {
	var names []string
	for _, f := range found.Others {
		names = append(names, Code(plain.Line(secrets.String(f.Path))))
	}
	if names == nil {
		return
	}
	notice := "Changed while none of my steps ran, and so not counted as my work: " + plain.Some(names, 5) + "."
	if found.Stray {
		notice += " If nobody else did that, one of my commands left something running."
		r.Facts.Files = task.Unknown
	}
	r.Notices = append(r.Notices, notice)
}

// InCopy leaves to the Change all that a reply says of files and checks. strayed
// says that the Harness wrote to the project itself as well.
func (r *Reply) InCopy(strayed bool) {
	r.Facts, r.Patch = task.Facts{Refusal: r.Facts.Refusal}, ""
	r.Notices = slices.DeleteFunc(r.Notices, func(notice string) bool { return notice == redactedPatch })
	if report := r.Report; report != nil {
		r.Report = &room.Report{Status: report.Status, Cause: report.Cause, Trace: report.Trace, Timeline: report.Timeline}
	}
	if r.Status == room.Completed {
		r.Summary = "Finished."
	}
	if strayed {
		r.Facts.Files = task.Changed
		r.Notices = append(r.Notices, "My Harness also wrote to the operator's own files, outside its copy. Those writes are among its steps, and in no Change.")
	}
}

const redactedPatch = "Where the patch says `" + redact.Mark + "`, the files may hold a credential, and git cannot apply it exactly."

func (r *Reply) show(g graphResult, secrets *redact.Secrets) {
	r.Report, r.Patch = g.report(secrets)
	if strings.Contains(cmp.Or(r.Patch, r.Report.Patch, r.Report.Diff), redact.Mark) {
		r.Notices = append(r.Notices, redactedPatch)
	}
}

// cause returns the one reason why a run did not finish.
func (g graphResult) cause(refusal room.Outcome) string {
	why := "the run ended as " + Code(plain.Cut(g.Status, 40)) + "."
	switch blocked, incomplete := g.Status == "blocked", g.Status == "incomplete"; {
	case g.Status == "ready":
		return "Nothing was done, because no model is set up."
	case g.Status == "uncertain":
		why = "it is unknown whether the last action took effect."
	case g.Status == "canceled":
		why = "the run was stopped."
	case g.Status == "input_required":
		why = "a question got no answer."
	case g.Run.Cause != "":
		return "Not finished. " + plain.Line(strings.Join(strings.Fields(g.Run.Cause), " "))
	case g.Status == "failed":
		why = "the run failed."
	case blocked && refusal == room.Expired:
		why = "nobody decided on a request for approval in time."
	case blocked && refusal == room.Rejected:
		why = "a request for approval was rejected."
	case blocked:
		why = "the Agent's mode does not allow the change."
	case incomplete && g.Verification.Status == "failed" && g.Review != nil:
		why = "the checks fail."
	case incomplete && g.Review == nil:
		why = "a change was meant, and none was made."
	case incomplete:
		why = "only part of the change was made."
	}
	return "Not finished: " + why
}

func stopSentence(stop acp.StopReason) string {
	switch stop {
	case acp.StopMaxTokens:
		return "Not finished: the model reached its limit of tokens. Ask me to continue."
	case acp.StopMaxTurns:
		return "Not finished: the Harness reached its limit of steps. Ask me to continue."
	case acp.StopRefusal:
		return "Not finished: the model refused to go on."
	default:
		return "Not finished: the Harness ended its turn as " + Code(plain.Cut(string(stop), 40)) + "."
	}
}

// These keep the strings of a Report within room.MaxReportBytes.
const (
	maxDiffBytes = 256 << 10 // the diff and the patch together
	maxTrace     = 16_000
	maxListed    = 120 // files, and steps of the timeline
	maxLine      = 160
)

func (g graphResult) report(secrets *redact.Secrets) (report *room.Report, largePatch string) {
	g.Review = cmp.Or(g.Review, new(review))
	fit := func(text string, limit int) string { return room.Cut(secrets.String(text), limit) }
	report = &room.Report{
		Status:       fit(g.Status, 40),
		Verification: room.Verification{Status: fit(g.Verification.Status, 40), Line: fit(g.Verification.Line, room.MaxSummary)},
		Edits:        g.Review.Edits,
		Note:         fit(strings.TrimSpace(g.Note+" "+g.PatchNote), room.MaxSummary),
		Diff:         secrets.String(g.Diff),
		Trace:        fit(g.Trace, maxTrace),
	}
	switch patch := secrets.String(g.Patch); {
	case len(report.Diff) > maxDiffBytes:
		report.Diff, largePatch = "", cmp.Or(patch, report.Diff)
	case patch == report.Diff:
	case patch == "" || len(report.Diff)+len(patch) > maxDiffBytes:
		report.NoPatch, largePatch = true, patch
	default:
		report.Patch = patch
	}
	for i, f := range g.Review.Files {
		f.Path, f.Note = fit(f.Path, maxLine), fit(f.Note, maxLine/2)
		if i < maxListed {
			report.Files = append(report.Files, f)
			continue
		}
		rest := &report.Files[maxListed-1]
		*rest = room.ChangedFile{Path: fmt.Sprintf("%d more files", i-maxListed+2), Added: rest.Added + f.Added, Removed: rest.Removed + f.Removed}
	}
	steps := g.Timeline
	if skipped := len(steps) - maxListed; skipped > 0 {
		steps = steps[skipped:]
		report.Timeline = []room.TimelineEntry{{Kind: "TASK", Text: fmt.Sprintf("%d earlier steps are not shown", skipped)}}
	}
	for _, s := range steps {
		report.Timeline = append(report.Timeline, room.TimelineEntry{Kind: fit(s.Kind, 16), Agent: fit(s.Agent, 32), Text: fit(s.Text, maxLine), ElapsedMs: s.ElapsedMs})
	}
	return report, largePatch
}
