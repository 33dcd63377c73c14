package approval

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"testing"
	"testing/synctest"
	"time"
)

// person is a frontend that decides and answers as it is told.
type person struct {
	nobody
	decide func(ctx context.Context, r Request) Decision
	answer func(ctx context.Context, q Question) Answer
	asked  int
}

func (p *person) Decide(ctx context.Context, r Request) (Decision, error) {
	p.asked++
	return p.decide(ctx, r), nil
}

func (p *person) Ask(ctx context.Context, q Question) (Answer, error) { return p.answer(ctx, q), nil }

func allow(_ context.Context, r Request) Decision {
	return Decision{RequestID: r.ID, Fingerprint: r.Fingerprint, Outcome: Approved}
}

// try reports whether the broker let the action run.
func try(ctx context.Context, b *Broker, a Action) (ran bool, err error) {
	err = b.Do(ctx, a, func() error { ran = true; return nil })
	return ran, err
}

func TestWithNobodyToAskOnlyWhatTheModeAcceptsRuns(t *testing.T) {
	accepted := map[Mode]string{Ask: "", Edits: "edit delete move", Auto: "edit delete move execute"}
	for mode, kinds := range accepted {
		for _, kind := range []Kind{Edit, Delete, Move, Execute, Read, SwitchMode, Other} {
			var by string
			b := &Broker{Mode: mode, Frontend: nobody{}, Record: func(_ Request, d Decision) error { by = d.By; return nil }}
			ran, _ := try(t.Context(), b, Action{Kind: kind})
			if want := strings.Contains(kinds, string(kind)); ran != want || ran != (by == "protoagent-auto") {
				t.Errorf("%s in mode %s: ran = %v, decided by %q", kind, mode, ran, by)
			}
			if ran, _ := try(t.Context(), b, Action{Kind: kind, AlwaysAsk: true}); ran {
				t.Errorf("mode %s accepted a %s that must always ask", mode, kind)
			}
		}
	}
}

func TestDecisionForAnotherRequestShowsTheRequestAgain(t *testing.T) {
	p := &person{}
	p.decide = func(ctx context.Context, r Request) Decision {
		d := allow(ctx, r)
		switch p.asked {
		case 1:
			d.RequestID = "other"
		case 2:
			d.Fingerprint = "other"
		}
		return d
	}
	if ran, err := try(t.Context(), &Broker{Frontend: p}, Action{Kind: Edit}); !ran || p.asked != 3 {
		t.Errorf("ran = %v after %d showings: %v", ran, p.asked, err)
	}
	p.decide = func(context.Context, Request) Decision { return Decision{Outcome: Approved} }
	if ran, _ := try(t.Context(), &Broker{Frontend: p}, Action{Kind: Edit}); ran {
		t.Error("decisions that never matched approved the action")
	}
}

func TestLateApprovalApprovesNothing(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		p := &person{decide: func(ctx context.Context, r Request) Decision { <-ctx.Done(); return allow(ctx, r) }}
		ran, err := try(t.Context(), &Broker{Frontend: p, ApprovalWait: time.Minute}, Action{Kind: Edit})
		if refusal, ok := errors.AsType[*Refusal](err); ran || !ok || refusal.Outcome != TimedOut {
			t.Errorf("ran = %v, err = %v", ran, err)
		}
	})
}

func TestActionDoesNotRunIfItsDecisionCannotBeRecorded(t *testing.T) {
	full := errors.New("disk full")
	b := &Broker{Mode: Auto, Frontend: nobody{}, Record: func(Request, Decision) error { return full }}
	if ran, err := try(t.Context(), b, Action{Kind: Edit}); ran || !errors.Is(err, full) {
		t.Errorf("ran = %v, err = %v", ran, err)
	}
}

func TestFingerprintCoversAllThatAnActionDoes(t *testing.T) {
	seen := map[string]bool{}
	for _, a := range []Action{
		{Kind: Edit, Diffs: []Diff{{Path: "/a", Old: "x", New: "y"}}},
		{Kind: Edit, Diffs: []Diff{{Path: "/a", Old: "xy"}}},
		{Kind: Edit, Diffs: []Diff{{Path: "/b", Old: "xy"}}},
		{Kind: Delete, Diffs: []Diff{{Path: "/b", Old: "xy"}}},
		{Kind: Edit, Diffs: []Diff{{Path: "/a", New: "\xff"}}},
		{Kind: Edit, Diffs: []Diff{{Path: "/a", New: "\xfe"}}},
		{Kind: Execute, Input: []string{"ls"}},
		{Kind: Execute, Input: []string{"rm"}},
	} {
		sum, err := a.fingerprint()
		if err != nil || seen[sum] {
			t.Errorf("%+v has no fingerprint of its own: %v", a, err)
		}
		seen[sum] = true
	}
}

func TestQuestionIsBoundedInSuggestionsLengthAndTime(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		p := &person{answer: func(ctx context.Context, q Question) Answer {
			if q.Text == "slow" {
				<-ctx.Done()
			}
			return Answer{Answered, strings.Repeat(q.Text, 5000) + strings.Join(q.Suggestions, "")}
		}}
		b := &Broker{Frontend: p, QuestionWait: 300 * time.Second}
		for text, want := range map[string]Answer{
			"slow": {Outcome: TimedOut},
			" ":    {Outcome: Declined},
			"é":    {Answered, strings.Repeat("é", MaxAnswer-1) + "…"},
		} {
			if got := b.Ask(t.Context(), Question{Text: text}); got != want {
				t.Errorf("answer to %q = %.40v, want %.40v", text, got, want)
			}
		}
		if got := b.Ask(t.Context(), Question{Suggestions: []string{"a", "b", "c", "d"}}); got.Text != "abc" {
			t.Errorf("suggestions shown = %q", got.Text)
		}
	})
}

func TestDiffOfAHugeFileIsSentWithoutItsDistantLines(t *testing.T) {
	var before strings.Builder
	for i := range 100_000 {
		fmt.Fprintf(&before, "line %d\n", i+1)
	}
	after := strings.Replace(before.String(), "line 500\n", "changed\n", 1)
	items := content(Action{Diffs: []Diff{{Path: "/big", Old: before.String(), New: after}}})
	want := "line 497\nline 498\nline 499\nchanged\nline 501\nline 502\nline 503\n"
	if got := items[0].Diff.NewText; got != want || *items[0].Diff.OldText != strings.Replace(want, "changed", "line 500", 1) {
		t.Errorf("new text = %.200q", got)
	}
	if note := items[1].Content.Content.Text.Text; !strings.Contains(note, "line 497") {
		t.Errorf("note = %q", note)
	}
}

// nobody is the frontend of a run that no person attends.
type nobody struct{}

var errUnattended = errors.New("nobody is there to ask")

func (nobody) Show(context.Context, Request)                     {}
func (nobody) Started(context.Context, Request)                  {}
func (nobody) Ended(context.Context, Request, error)             {}
func (nobody) Decide(context.Context, Request) (Decision, error) { return Decision{}, errUnattended }
func (nobody) Ask(context.Context, Question) (Answer, error)     { return Answer{}, errUnattended }
