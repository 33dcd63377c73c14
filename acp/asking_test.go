package acp

import (
	"context"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/google/go-cmp/cmp"
)

func choose(kind string) func(context.Context, PermissionRequest) Decision {
	return func(_ context.Context, r PermissionRequest) Decision { return Decision{OptionID: r.OptionOfKind(kind)} }
}

var styles = []string{"", "claude", "codex", "opencode"}

func TestEveryAgentsRequestCarriesItsDiff(t *testing.T) {
	for _, style := range styles {
		t.Run(style, func(t *testing.T) {
			_, s := start(t, scripted(t, "--style", style))
			path := filepath.Join(s.Cwd, "a.txt")
			play(t, s, "edit a.txt one", Handler{Permission: choose(AllowOnce)})
			var asked PermissionRequest
			var last ToolCall
			result := play(t, s, "edit a.txt two", Handler{
				Tool: func(c ToolCall) { last = c },
				Permission: func(_ context.Context, r PermissionRequest) Decision {
					asked = r
					return Decision{OptionID: r.OptionOfKind(RejectOnce)}
				},
			})
			if diff := cmp.Diff([]Diff{{Path: path, Old: "one", New: "two"}}, asked.Call.Diffs); diff != "" || asked.Call.Kind != "edit" || asked.Title != "Edit "+path {
				t.Errorf("request = %+v\n%s", asked, diff)
			}
			if got := readFile(t, path); got != "one" || result.Stop != StopEndTurn {
				t.Errorf("after a rejection the file holds %q and the turn is %q", got, result.Stop)
			}
			if last.Status != ToolFailed && last.Status != ToolAbandoned {
				t.Errorf("the call was left %q", last.Status)
			}
		})
	}
}

func TestOnlyAnOfferedOptionGoesBack(t *testing.T) {
	_, s := start(t, scripted(t))
	for name, handler := range map[string]Handler{
		"no handler":  {},
		"not offered": {Permission: func(context.Context, PermissionRequest) Decision { return Decision{OptionID: "yes"} }},
	} {
		if got := play(t, s, "permit", handler).Text; got != "cancelled" {
			t.Errorf("%s: reply = %q", name, got)
		}
	}
	if got := play(t, s, `permit {"sessionId":"other"}`, Handler{Permission: choose(AllowOnce)}).Text; got != "cancelled" {
		t.Errorf("a request outside any turn: reply = %q", got)
	}
}

func TestOnlyAHarnessThatTakesReasonsIsGivenOne(t *testing.T) {
	_, s := start(t, scripted(t))
	for script, want := range map[string]string{
		"permit": "chose reject",
		`permit {"_meta":{"protoagent":{"takes_reason":true}}}`: `heard {"reason":"Not now.","unanswered":true} and chose reject`,
	} {
		reject := func(_ context.Context, r PermissionRequest) Decision {
			return Decision{OptionID: r.OptionOfKind(RejectOnce), Reason: "Not now.", Unanswered: true}
		}
		if got := play(t, s, script, Handler{Permission: reject}).Text; got != want {
			t.Errorf("%s: reply = %q", script, got)
		}
	}
}

func TestAnInterruptCancelsOpenRequestsWhateverTheyThenAnswer(t *testing.T) {
	_, s := start(t, scripted(t))
	ctx, interrupt := context.WithCancel(t.Context())
	var open sync.WaitGroup
	open.Add(2)
	go func() { open.Wait(); interrupt() }()
	result, err := s.Prompt(ctx, Prompt{Text: "both edit a 1 ;; edit b 2"}, Handler{
		Permission: func(ctx context.Context, r PermissionRequest) Decision {
			open.Done()
			<-ctx.Done()
			return Decision{OptionID: r.OptionOfKind(AllowOnce)}
		},
	})
	if files, _ := os.ReadDir(s.Cwd); err != nil || len(files) > 0 || strings.Count(result.Text, "cancelled") != 2 {
		t.Errorf("result = %+v, %v; files %v", result, err, files)
	}
}

func TestADroppedUpdateLeavesNoStaleDiffToApprove(t *testing.T) {
	var asked PermissionRequest
	turn := newTurn(t.Context(), Config{}, Handler{Permission: func(_ context.Context, r PermissionRequest) Decision {
		asked = r
		return Decision{}
	}})
	defer turn.interrupt(nil)
	turn.update(wireUpdate{Kind: "tool_call", wireToolCall: wireToolCall{ToolCallID: "c", Title: "Edit", Content: []byte(`[{"type":"diff","path":"a","newText":"first draft"}]`)}})
	turn.dropped("c", 2*maxLine)
	turn.permission(t.Context(), []byte(`{"toolCall":{"toolCallId":"c"}}`))
	if asked.Title != "Edit" || asked.Call.Diffs != nil {
		t.Errorf("request = %+v", asked)
	}
}

func TestWaitingForAPersonIsNotSilence(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		turn := newTurn(t.Context(), Config{SilenceTimeout: time.Minute}, Handler{})
		close(turn.cancelSent)
		if !turn.ask(t.Context(), func(context.Context) { time.Sleep(time.Hour) }) {
			t.Error("the turn timed out while a person was being asked")
		}
		time.Sleep(time.Minute)
		synctest.Wait()
		if turn.ctx.Err() == nil {
			t.Error("silence after the answer did not end the turn")
		}
	})
}

func TestEveryAgentsQuestionIsFreeTextWithSuggestions(t *testing.T) {
	for _, style := range styles {
		t.Run(style, func(t *testing.T) {
			_, s := start(t, scripted(t, "--style", style))
			for answer, want := range map[string]string{"Blue": "answer: Blue", "Teal, please": "answer: Teal, please", " ": "no answer: decline"} {
				result := play(t, s, "ask Which colour? | Red | Blue", Handler{Question: func(_ context.Context, q Question) Answer {
					if q.Text != "Which colour?" || len(q.Fields) != 1 || q.Fields[0].Type != FieldText || len(q.Fields[0].Choices) != 2 {
						t.Errorf("question = %+v", q)
					}
					return Answer{q.Fields[0].ID: {answer}}
				}})
				if result.Text != want {
					t.Errorf("reply = %q, want %q", result.Text, want)
				}
			}
		})
	}
}

func TestAFormKeepsItsOrderAndGetsTypedValues(t *testing.T) {
	_, s := start(t, scripted(t))
	const form = `form {"required":["size"],"properties":{"size":{"type":"integer","title":"Size"},"fast":{"type":"boolean"},` +
		`"os":{"type":"array","items":{"enum":["linux","mac"]}},"db":{"type":"string","enum":["pg"],"enumNames":["Postgres"]}}}`
	good := Answer{"size": {" 3"}, "fast": {"Yes"}, "os": {"mac", "linux"}, "db": {"postgres"}}
	result := play(t, s, form, Handler{Question: func(_ context.Context, q Question) Answer {
		var ids []string
		for _, f := range q.Fields {
			ids = append(ids, f.ID)
		}
		wantText(t, strings.Join(ids, " "), "size fast os db")
		for want, bad := range map[string]Answer{
			"Size is required": {"fast": {"no"}}, "Size must be a whole number": {"size": {"1.5"}},
			"among the choices": {"size": {"1"}, "os": {"plan9"}}, "yes or no": {"size": {"1"}, "fast": {"maybe"}},
		} {
			if err := q.Check(bad); err == nil || !strings.Contains(err.Error(), want) {
				t.Errorf("Check(%v) = %v, want %q", bad, err, want)
			}
		}
		return good
	}})
	if want := `{"action":"accept","content":{"db":"pg","fast":true,"os":["mac","linux"],"size":3}}`; result.Text != want {
		t.Errorf("reply = %s, want %s", result.Text, want)
	}
}
