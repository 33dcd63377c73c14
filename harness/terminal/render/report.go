package render

import (
	"fmt"
	"strings"

	"free4chat-agent/harness/graph/response"
	"free4chat-agent/harness/graph/trace"
	"free4chat-agent/internal/plain"
)

// cardFiles is how many files a summary card names.
const cardFiles = 12

// Heading opens an answer. The status is empty while the answer grows.
func Heading(speaker string, status response.Status) Block {
	spans := []Span{(Cyan | Bold).Of("AGENT / " + speaker)}
	if status != "" {
		style := Yellow
		switch status {
		case response.Completed:
			style = Muted
		case response.Failed, response.Uncertain:
			style = Red
		}
		spans = append(spans, Muted.Of(" · "), style.Of(status.Label()))
	}
	return func(width int) []string { return []string{Line(width, spans...)} }
}

// Warning is something that a person should notice, or nil if text is empty.
func Warning(text string) Block {
	if text == "" {
		return nil
	}
	return Hang(Yellow.Of("! "), Text(Yellow.Of(text)))
}

// Verdict is what follows an answer: the summary card, the verification line,
// any warning and the usage. It comes from the run's receipts, never from a model.
func Verdict(res *response.Response) Block {
	var note, verification Block
	if res.Note != "" {
		note = Text(Muted.Of(res.Note))
	}
	if v := res.Verification; v != nil {
		style := map[string]Style{"passed": Green, "failed": Red, "uncertain": Red}[v.Status]
		if style == Plain {
			style = Yellow
		}
		verification = Text(style.Of(v.Line))
	}
	return Spaced(card(res), note, verification, Warning(res.Warning), usage(res.RunReport))
}

// usage is what a run took, or nil if no model was called.
func usage(r response.Report) Block {
	if r.InputTokens == 0 {
		return nil
	}
	line := fmt.Sprintf("%d tokens in (%d%% cached), %d out", r.InputTokens, 100*r.CachedTokens/r.InputTokens, r.OutputTokens)
	if r.Cost != nil {
		line += fmt.Sprintf(" · $%.4f", *r.Cost)
	}
	return Text(Muted.Of(line))
}

func card(res *response.Response) Block {
	review := res.ChangeReview
	if review == nil || len(review.Files) == 0 {
		return nil
	}
	title := fmt.Sprintf("%s changed, %s", Count(len(review.Files), "file"), Count(review.Edits, "edit"))
	rows := []Block{Text(append([]Span{(Cyan | Bold).Of(title)}, counts(review.Added, review.Removed)...)...)}
	for _, f := range review.Files[:min(len(review.Files), cardFiles)] {
		row := append([]Span{Bold.Of(plain.Line(f.Path))}, counts(f.Added, f.Removed)...)
		if f.Note != "" {
			row = append(row, Muted.Of(" ("+f.Note+")"))
		}
		rows = append(rows, Text(row...))
	}
	if more := len(review.Files) - cardFiles; more > 0 {
		rows = append(rows, Text(Muted.Of(fmt.Sprintf("and %d more", more))))
	}
	if res.Command == "" {
		rows = append(rows, Text(Muted.Of(res.Status.Label()+" · /diff to review · /undo to take back")))
	}
	return Indent(Cyan.Of("▎ "), Stack(rows...))
}

// Count returns "1 file" or "2 files".
func Count(n int, noun string) string {
	if n != 1 {
		noun += "s"
	}
	return fmt.Sprintf("%d %s", n, noun)
}

// Debug is the footer with a response's metadata.
func Debug(res *response.Response) Block {
	r := res.RunReport
	return Text(Muted.Of(fmt.Sprintf(
		"%s/%s · %.1f s · profile %s · roles %s\n%s, %s, %s, %s\nrun %s · /trace has the rest",
		res.Provider, res.Model, float64(res.ElapsedMS)/1000, r.Profile, strings.Join(r.Roles, ", "),
		Count(r.Steps, "step"), Count(r.ModelCalls, "model call"), Count(r.ToolCalls, "tool call"), Count(r.Repairs, "repair"),
		r.RunID)))
}

// Records is the trace and the timeline of a run, as the shell prints them.
func Records(res *response.Response) Block {
	section := func(title, text string) Block {
		return Stack(Text((Cyan | Bold).Of(title)), Exact(Muted.Of(strings.TrimRight(text, "\n"))))
	}
	return Spaced(section("AGENT TRACE", res.Trace), section("AGENT TIMELINE", trace.Timeline(res)))
}
