package reply

import (
	"cmp"
	"fmt"
	"strings"

	"free4chat-agent/acp"
	"free4chat-agent/internal/plain"
	"free4chat-agent/internal/redact"
	"free4chat-agent/room"
)

// Reply is what a turn that came to its end has to say. All of it is redacted.
type Reply struct {
	Text string
	Controls
	Report *room.Report // from the built-in Harness
	// Patch is the change, for git apply, if it is too large for the Report.
	Patch string

	Status  room.CollabKind // room.Completed or room.Failed
	Summary string          // one sentence to go with Status
	Notices []string        // what people must know beside the text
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
	Review       struct {
		Files []room.ChangedFile
		Edits int
	} `json:"change_review"`
	Timeline []struct {
		Kind, Agent, Text string
		ElapsedMs         int64 `json:"elapsed_ms"`
	}
}

// Read judges the result of a prompt. It is Completed only on the evidence of
// a turn that ran to its end.
func Read(result acp.Result, secrets *redact.Secrets) Reply {
	r := Reply{Status: room.Completed, Summary: "Finished.", Notices: result.Dropped}
	r.Text, r.Controls = cutControls(secrets.String(result.Text))

	var graph graphResult
	result.Meta.Decode("protoagent", &graph)
	switch {
	case graph.Status != "" && (result.Stop == acp.StopEndTurn || !Succeeded(graph.Status)):
		if r.Summary = StatusSentence(secrets.String(graph.Status)); !Succeeded(graph.Status) {
			r.Status = room.Failed
		}
	case result.Stop != acp.StopEndTurn:
		r.Status, r.Summary = room.Failed, stopSentence(acp.StopReason(secrets.String(string(result.Stop))))
		r.Notices = append(r.Notices, r.Summary)
	}
	if graph.Warning != "" {
		r.Notices = append(r.Notices, secrets.String(graph.Warning))
	}
	if graph.Status != "" && graph.Command == "" { // a command's answer is all that it has to say
		r.Report, r.Patch = graph.report(secrets)
		if strings.Contains(cmp.Or(r.Patch, r.Report.Patch, r.Report.Diff), redact.Mark) {
			r.Notices = append(r.Notices, "Where the patch says "+Code(redact.Mark)+", the files may hold a credential, and git cannot apply it exactly.")
		}
	}
	return r
}

// Succeeded reports whether a status of the built-in Harness completes a Task.
func Succeeded(status string) bool { return status == "completed" || status == "unverified" }

// StatusSentence words such a status.
func StatusSentence(status string) string {
	switch status {
	case "completed":
		return "Finished."
	case "unverified":
		return "Finished, but not verified."
	case "ready":
		return "Nothing was done, because no model is set up."
	case "uncertain":
		return "Not finished: it is unknown whether the last action took effect."
	case "canceled":
		return "Not finished: the run was stopped."
	case "blocked":
		return "Not finished: what it needed was refused, went unanswered or could not be done, or a budget ran out."
	case "input_required":
		return "Not finished: a question got no answer."
	case "incomplete":
		return "Not finished: the change is missing, or its checks did not pass."
	case "failed":
		return "Not finished: the run failed."
	default:
		return "Not finished: the run ended as " + Code(plain.Cut(status, 40)) + "."
	}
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
