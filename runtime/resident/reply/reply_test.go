package reply

import (
	"encoding/json"
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/google/go-cmp/cmp"

	"free4chat-agent/acp"
	"free4chat-agent/internal/redact"
	"free4chat-agent/room"
)

func TestOnlyAnExactLastLineIsAControl(t *testing.T) {
	for text, want := range map[string]Controls{
		"Done.\n[[free4chat:targets a,b.c:d_e-1,a]]\n":     {Targets: []string{"a", "b.c:d_e-1"}},
		"Done.\r\n[[free4chat:targets 1,2,3,4,5,6,7,8,9]]": {Targets: strings.Fields("1 2 3 4 5 6 7 8")},
		"Done.\n\n[[free4chat:lifecycle leave]]\r\n":       {Leave: true},
	} {
		if body, got := cutControls(text); body != "Done." || !cmp.Equal(got, want) {
			t.Errorf("%q gave %q, %+v", text, body, got)
		}
	}
	for _, text := range []string{
		"Done. [[free4chat:targets a]]", "[[free4chat:targets a]]\nDone.", "Done.\n [[free4chat:targets a]]",
		"[[free4chat:targets a, b]]", "[[free4chat:targets  a]]", "[[free4chat:targets a,]]", "[[free4chat:targets ]]",
		"[[free4chat:targets a,é]]", "[[free4chat:targets " + strings.Repeat("a", 65) + "]]", "[[free4chat:lifecycle Leave]]",
		"[[free4chat:targets a]]\n[[free4chat:lifecycle leave]]",
	} {
		if body, got := cutControls(text); body != text || got.Leave || got.Targets != nil {
			t.Errorf("%q gave %q, %+v", text, body, got)
		}
	}
}

func TestSplitKeepsACodeBlockWholeInEachPart(t *testing.T) {
	parts := Split("Look:\n```diff\n"+strings.Repeat("  a line\n", 30)+"```\nDone.", 200)
	if len(parts) != 2 || !strings.HasSuffix(parts[0], "a line\n```") || !strings.HasPrefix(parts[1], "```diff\n  a line") {
		t.Errorf("parts = %q", parts)
	}
}

func FuzzSplitLosesNothing(f *testing.F) {
	f.Add(strings.Repeat("😀", 300))
	f.Add(strings.Repeat("some words here\n\n", 40))
	f.Add("````go\n```\n" + strings.Repeat("x", 500))
	f.Add(strings.Repeat("~", 40) + "\n" + strings.Repeat(" ", 500) + "x")
	f.Fuzz(func(t *testing.T, text string) {
		if !utf8.ValidString(text) {
			t.Skip()
		}
		const limit = 200
		rest := strings.Join(strings.Fields(text), "")
		for _, part := range Split(text, limit) {
			if room.Length(part) > limit || !utf8.ValidString(part) || part == "" {
				t.Fatalf("bad part %q", part)
			}
			for _, r := range part { // fences may have been added
				rest = strings.TrimPrefix(rest, string(r))
			}
		}
		if rest != "" {
			t.Errorf("lost %q", rest)
		}
	})
}

func graph(fields map[string]any) acp.Meta {
	data, _ := json.Marshal(fields)
	return acp.Meta{"protoagent": data}
}

func TestTurnThatWasCutOffIsNotCompletedWhateverItClaims(t *testing.T) {
	r := Read(acp.Result{Stop: acp.StopMaxTokens, Meta: graph(map[string]any{"status": "completed"})}, "", nil)
	if r.Status != room.Failed || len(r.Notices) != 1 {
		t.Errorf("reply = %+v", r)
	}
}

func TestCommandHasNoReportAndAWarningIsShown(t *testing.T) {
	r := Read(acp.Result{Stop: acp.StopEndTurn, Meta: graph(map[string]any{"status": "completed", "command": "diff", "warning": "Not saved."})}, "", nil)
	if r.Report != nil || !cmp.Equal(r.Notices, []string{"Not saved."}) {
		t.Errorf("reply = %+v", r)
	}
}

func TestReportIsRedactedAndFitsTheRoom(t *testing.T) {
	const secret = "canary-0123456789"
	long := secret + strings.Repeat("語", 20_000)
	var files, steps []any
	for range 500 {
		files = append(files, map[string]any{"path": long[:2000], "note": long[:2000], "added": 1})
		steps = append(steps, map[string]any{"kind": long[:200], "agent": long[:200], "text": long[:2000]})
	}
	for _, size := range []int{maxDiffBytes - len(secret), maxDiffBytes} {
		r := Read(acp.Result{Text: secret, Meta: graph(map[string]any{
			"status": long, "trace": long, "diff": secret + strings.Repeat("x", size), "timeline": steps,
			"verification": map[string]any{"status": long, "line": long}, "change_review": map[string]any{"files": files},
		})}, "", redact.New(secret))

		added := 0
		for _, f := range r.Report.Files {
			added += f.Added
		}
		all, _ := json.Marshal(r)
		if r.Report.Size() > room.MaxReportBytes || added != 500 || len(r.Patch+r.Report.Diff) < size || strings.Contains(string(all), secret[:10]) {
			t.Errorf("size %d, %d lines added, in %.300s", r.Report.Size(), added, all)
		}
	}
}

func TestThePatchIsKeptExactlyOrSaidNotToBe(t *testing.T) {
	const secret = "canary-0123456789"
	read := func(diff, patch string) Reply {
		return Read(acp.Result{Stop: acp.StopEndTurn, Meta: graph(map[string]any{"status": "completed", "diff": diff, "patch": patch})}, "", redact.New(secret))
	}
	if r := read("shown\n", "exact\r\n\n"); r.Report.Diff != "shown\n" || r.Report.Patch != "exact\r\n\n" || r.Notices != nil {
		t.Errorf("report = %+v; notices %q", r.Report, r.Notices)
	}
	for _, patch := range []string{"", strings.Repeat("x", maxDiffBytes)} {
		if r := read("shown\n", patch); r.Patch != patch || r.Report.Diff != "shown\n" || !r.Report.NoPatch {
			t.Errorf("the diff stands in for a patch of %d bytes: %+v", len(patch), r.Report)
		}
	}
	if r := read("shown\n", "+"+secret); strings.Contains(r.Report.Patch, secret) || len(r.Notices) != 1 {
		t.Errorf("patch = %q; notices %q", r.Report.Patch, r.Notices)
	}
}

func TestAFailureNamesItsOneCause(t *testing.T) {
	const changed = `"change_review":{"files":[{"path":"a.go"}]}`
	for _, c := range []struct {
		result  string
		refusal room.Outcome
		want    string
	}{
		{`{"status":"blocked"}`, room.Rejected, "Not finished: a request for approval was rejected."},
		{`{"status":"blocked"}`, room.Expired, "Not finished: nobody decided on a request for approval in time."},
		{`{"status":"blocked"}`, "", "Not finished: the Agent's mode does not allow the change."},
		{`{"status":"blocked","run_report":{"cause":"Stopped: the run took over 1h."}}`, room.Rejected, "Not finished. Stopped: the run took over 1h."},
		{`{"status":"incomplete"}`, "", "Not finished: a change was meant, and none was made."},
		{`{"status":"incomplete",` + changed + `,"verification":{"status":"failed"}}`, "", "Not finished: the checks fail."},
		{`{"status":"incomplete",` + changed + `}`, "", "Not finished: only part of the change was made."},
	} {
		r := Read(acp.Result{Stop: acp.StopEndTurn, Meta: acp.Meta{"protoagent": []byte(c.result)}}, c.refusal, nil)
		if r.Status != room.Failed || r.Summary != c.want || r.Report.Cause != c.want {
			t.Errorf("%s after %q: %s, %q", c.result, c.refusal, r.Status, r.Summary)
		}
	}
}
