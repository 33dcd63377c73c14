package history_test

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"free4chat-agent/harness/history"
	"free4chat-agent/harness/model"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// turns returns n turns of four messages, each turn about 330 tokens.
func turns(n int) []model.Message {
	var messages []model.Message
	for i := range n {
		call := model.ToolCall{ID: fmt.Sprint(i), Name: "read", Args: json.RawMessage(`{"q":"a<b"}`)}
		messages = append(messages,
			model.Message{Role: model.User, Text: fmt.Sprint("request ", i)},
			model.Message{Role: model.Assistant, Calls: []model.ToolCall{call}},
			call.Result(strings.Repeat("x", 1050), false),
			model.Message{Role: model.Assistant, Text: "answer"})
	}
	return messages
}

func TestConversationsAreSavedListedAndRenamed(t *testing.T) {
	store, project := history.NewStore(t.TempDir()), t.TempDir()
	first := &history.Conversation{
		Info:     history.Info{ID: "first", Project: project + "/."},
		Messages: turns(2), Turns: []history.Turn{{Request: "Fix\n the \x1btest", Answer: "Done."}}, State: json.RawMessage(`{"n":1}`),
	}
	must(t, store.Save(first))
	must(t, store.Save(&history.Conversation{Info: history.Info{ID: "elsewhere", Project: t.TempDir()}}))
	must(t, store.Save(&history.Conversation{Info: history.Info{ID: "second", Project: project}}))

	loaded, err := store.Load("first")
	must(t, err)
	if diff := cmp.Diff(first, loaded); diff != "" || loaded.Title != `Fix the \x1btest` {
		t.Errorf("title %q: %s", loaded.Title, diff)
	}
	if list, err := store.List(project); err != nil || len(list) != 2 || list[0].ID != "second" {
		t.Errorf("List = %v, %v", list, err)
	}

	must(t, store.Rename("first", "Renamed"))
	must(t, store.Save(first)) // by a process that still has the old title
	if all, err := store.List(""); err != nil || len(all) != 3 || all[0].Title != "Renamed" {
		t.Errorf("List = %v, %v", all, err)
	}
}

func TestRunsThatOverlapOnOneSessionAreBothKept(t *testing.T) {
	store := history.NewStore(t.TempDir())
	first := &history.Conversation{Info: history.Info{ID: "shared"}}
	must(t, store.Save(first))
	second, err := store.Load("shared")
	must(t, err)
	for range 2 {
		for request, c := range map[string]*history.Conversation{"one": first, "two": second} {
			c.Turns = append(c.Turns, history.Turn{Request: request})
			must(t, store.Save(c))
		}
	}
	if list, _ := store.List(""); len(list) != 2 {
		t.Errorf("the sessions are %v", list)
	}
	for _, c := range []*history.Conversation{first, second} {
		saved, err := store.Load(c.ID)
		if must(t, err); !slices.Equal(saved.Turns, c.Turns) {
			t.Errorf("%s holds %v, want %v", c.ID, saved.Turns, c.Turns)
		}
	}
}

func TestUnknownNewerAndDamagedConversationsAreRefused(t *testing.T) {
	dir := t.TempDir()
	store := history.NewStore(dir)
	must(t, store.Save(&history.Conversation{Info: history.Info{ID: "good"}}))
	for _, id := range []string{"missing", "", "../sessions/good", "a/b"} {
		if _, err := store.Load(id); !errors.Is(err, history.ErrNotFound) {
			t.Errorf("Load(%q) = %v", id, err)
		}
	}
	for content, want := range map[string]string{`{"version":2}`: "upgrade", `{"vers`: "damaged"} {
		must(t, os.WriteFile(filepath.Join(dir, "sessions", "bad.jsonl"), []byte(content), 0o600))
		if _, err := store.Load("bad"); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: %v", content, err)
		}
		if list, err := store.List(""); err != nil || len(list) != 1 {
			t.Errorf("List = %v, %v", list, err)
		}
	}
}

func TestWindowAndReserve(t *testing.T) {
	got := []int{
		history.Window(model.Spec{Profile: model.Small}), history.Window(model.Spec{}), history.Window(model.Spec{Window: 5000}),
		history.Room(2048), history.Room(8192), history.Room(100_000),
	}
	if want := []int{8192, 32000, 5000, 1536, 7168, 87500}; !slices.Equal(got, want) {
		t.Errorf("got %v, want %v", got, want)
	}
}

func TestCompactionIsDeepAndKeepsTheBriefsALogAndTheLastStep(t *testing.T) {
	pasted := model.Message{Role: model.User, Label: history.Brief, Text: strings.Repeat("a rule\n", 300)}
	latest := model.Message{Role: model.User, Label: history.Brief, Text: "go on"}
	messages := []model.Message{history.Note("plan", "an old plan"), {Role: model.User, Label: history.Evidence, Text: "an excerpt"}, pasted, turns(1)[3], latest}
	for range 3 { // the log of one compaction goes into the next
		for range 40 {
			messages = append(messages, turns(1)[1:3]...)
		}
		given := slices.Clone(messages)
		got := history.Compact(messages, 8000)
		if diff := cmp.Diff(given, messages); diff != "" {
			t.Errorf("the caller's messages changed:\n%s", diff)
		}
		if diff := cmp.Diff([]model.Message{pasted, latest, turns(1)[1], turns(1)[2]}, slices.Concat(got[:2], got[len(got)-2:])); diff != "" {
			t.Error(diff)
		}
		if log := got[2].Text; history.Tokens(got) > 4000 || !strings.Contains(log, "called ") || strings.Count(log, "To save room") != 1 || got[3].Role != model.Assistant {
			t.Errorf("%d tokens, with the log %.300q", history.Tokens(got), log)
		}
		messages = got
	}
}

func TestCompactionShortensAHugeResultButNeverTheRequest(t *testing.T) {
	huge := strings.Repeat("世", 5000)
	messages := []model.Message{{Role: model.User, Label: history.Brief, Text: huge}, turns(1)[1], turns(1)[1].Calls[0].Result(huge+"the end", false)}
	if got := history.Compact(messages, 2000); len(got) != 3 || got[0].Text != huge || got[2].Tokens() > 1100 || !strings.HasSuffix(got[2].Text, "the end") {
		t.Errorf("%d messages, %d tokens", len(got), history.Tokens(got))
	}
}

func TestBudgetIsAClampedShareOfTheWindow(t *testing.T) {
	for _, c := range []struct {
		window int
		ratio  string
		want   int
	}{{10000, "", 7000}, {10000, "0.5", 5000}, {10000, "5", 9000}, {10000, "NaN", 7000}, {2048, "0", 1024}} {
		if got := history.Budget(c.window, func(string) string { return c.ratio }); got != c.want {
			t.Errorf("%+v: got %d", c, got)
		}
	}
}

type summarizer func(prompt string) (model.Reply, error)

func (s summarizer) Complete(_ context.Context, req model.Request) (model.Reply, error) {
	return s(req.Messages[0].Text)
}

func TestCompactionKeepsWholeRecentTurns(t *testing.T) {
	for _, c := range []struct {
		history.Compaction
		first string
	}{
		{history.Compaction{}, "To save room"},
		{history.Compaction{Strategy: "Tokens", Limit: 100_000}, "request 0"},
		{history.Compaction{Strategy: "recent"}, "request 25"},
		{history.Compaction{Strategy: "recent", Limit: 2}, "request 29"},
		{history.Compaction{Strategy: "recent", Limit: 500}, "request 0"},
	} {
		if got, err := c.Apply(t.Context(), turns(30)); err != nil || !strings.HasPrefix(got[0].Text, c.first) {
			t.Errorf("%+v starts at %q, %v; want %q", c.Compaction, got[0].Text, err, c.first)
		}
	}
	if _, err := (history.Compaction{Strategy: "zip"}).Apply(t.Context(), nil); err == nil {
		t.Error("an unknown strategy passed")
	}
}

func TestSummaryReadsEveryDroppedMessageWithinTheWindow(t *testing.T) {
	var read string
	parts := 0
	got, err := history.Compaction{Strategy: "summary", Window: 2048, Model: summarizer(func(prompt string) (model.Reply, error) {
		if model.Tokens(prompt) > history.Room(2048) || parts > 0 && !strings.Contains(prompt, fmt.Sprint("part ", parts)) {
			t.Errorf("request %d is too long, or lacks the summary so far: %.300s", parts, prompt)
		}
		read += prompt
		parts++
		return model.Reply{Message: model.Message{Text: fmt.Sprint("part ", parts)}}, nil
	})}.Apply(t.Context(), turns(10))
	must(t, err)
	if parts < 2 || strings.Count(read, "[user]: request") != 8 || !strings.HasSuffix(got[0].Text, fmt.Sprint("part ", parts)) {
		t.Errorf("%d parts, summary %q", parts, got[0].Text)
	}
	if diff := cmp.Diff(turns(10)[32:], got[2:]); diff != "" {
		t.Error(diff)
	}
}

func TestFailedSummaryIsAnErrorNotAShorterHistory(t *testing.T) {
	for _, m := range []summarizer{
		func(string) (model.Reply, error) { return model.Reply{}, errors.New("down") },
		func(string) (model.Reply, error) { return model.Reply{Malformed: "empty"}, nil },
		func(string) (model.Reply, error) { return model.Reply{Truncated: true}, nil },
	} {
		if got, err := (history.Compaction{Strategy: "summary", Window: 8192, Model: m}).Apply(t.Context(), turns(5)); err == nil {
			t.Errorf("got %d messages", len(got))
		}
	}
}

func TestLongResultsArePagedAndTheLatestKept(t *testing.T) {
	artifacts := new(history.Artifacts)
	fits := strings.Repeat("é", 3000)
	if artifacts.Preview(fits, 3000) != fits {
		t.Error("a result at the limit was cut")
	}
	if got := artifacts.Preview(fits+"the end", 3000); got != fits+"\n"+`[7 more characters: read_context_artifact(artifact_id="a1", offset=3000)]` {
		t.Errorf("preview ends %q", got[len(fits):])
	}
	if rest, err := artifacts.Read("a1", 3000, 100); err != nil || rest != "the end" {
		t.Errorf("Read = %q, %v", rest, err)
	}
	if _, err := artifacts.Read("a1", 3007, 0); err == nil {
		t.Error("read past the end")
	}
	for range 32 {
		artifacts.Preview(fits+"!", 3000)
	}
	_, oldest := artifacts.Read("a1", 0, 1)
	if _, next := artifacts.Read("a2", 0, 1); oldest == nil || next != nil {
		t.Errorf("a1: %v; a2: %v", oldest, next)
	}
}
