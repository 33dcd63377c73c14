package work_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"

	"free4chat-agent/harness/model/scripted"
	"free4chat-agent/internal/testenv"
	"free4chat-agent/room"
	"free4chat-agent/room/server/roomtest"
)

// task is a Task on a checkout, done in place, with the person who gave it and its model.
type task struct {
	checkout
	model *player
	ada   *roomtest.Human
	id    string
	since int64 // the sequence of Ada's latest request

	// decide is what Ada does with a card. At first she allows each.
	decide func(room.Approval)
	cards  []room.Approval // since her latest request
}

func startTask(tb testing.TB, request string) *task {
	tb.Helper()
	t := &task{checkout: newCheckout(tb), model: newPlayer(tb)}
	t.UseModel(scripted.Handler(t.model.script))
	up := t.Up("--in-place")
	t.ada = roomtest.Join(tb, up.OwnerURL, "Ada")
	t.decide = t.allow
	t.model.meanwhile = func() {
		if _, ended := t.attend(); ended {
			tb.Fatalf("the turn ended before the model had finished:\n%s", roomtest.Describe(t.ada.State()))
		}
	}
	t.id = t.ada.StartTask(up.ParticipantID, request)
	return t
}

func (t *task) allow(card room.Approval) { t.ada.Decide(card, room.AllowOnce) }

// say sends a follow-up.
func (t *task) say(text string) { t.since, t.cards = t.ada.SayInTask(t.id, text), nil }

// ending is what the Room shows of a turn that has ended.
type ending struct {
	room.Event // the Agent's reply
	state      room.TaskState
}

// attend decides the open cards, and reports whether the turn has ended.
func (t *task) attend() (ending, bool) {
	t.tb.Helper()
	s := t.ada.State()
	for _, card := range s.Approvals {
		t.cards = append(t.cards, card)
		t.decide(card)
	}
	now := s.Tasks[0]
	i := slices.IndexFunc(s.Events, func(e room.Event) bool {
		return e.Sequence > t.since && e.Participant.Kind == room.Agent && e.Type == room.TypeText && !e.Notice
	})
	if i < 0 || now.TurnSequence != 0 || now.State != room.TaskCompleted && now.State != room.TaskFailed {
		return ending{}, false
	}
	return ending{s.Events[i], now.State}, true
}

func (t *task) end() (end ending) {
	t.tb.Helper()
	testenv.Eventually(t.tb, "the turn to end", func() (ended bool) {
		t.model.wantSilence()
		end, ended = t.attend()
		return ended
	})
	return end
}

// facts is what people are told of a turn.
type facts struct {
	State                room.TaskState
	Status, Checks, Note string
	Answer               string
	Cards                []string // each a command, or a number of files
}

// want waits for the turn to end, and compares what the Room says of it. The
// files that it lists must be those in which git sees a change.
func (t *task) want(want facts) ending {
	t.tb.Helper()
	end := t.end()
	if end.Report == nil {
		t.tb.Fatalf("the reply has no report:\n%s", roomtest.Describe(t.ada.State()))
	}
	got := facts{State: end.state, Status: end.Report.Status, Checks: end.Report.Verification.Status, Note: end.Report.Note, Answer: end.Text, Cards: t.shown()}
	if diff := cmp.Diff(want, got); diff != "" {
		t.tb.Errorf("(-want +got):\n%s\n%s\n%s", diff, end.Report.Verification.Line, end.Report.Trace)
	}
	var files []string
	for _, f := range end.Report.Files {
		files = append(files, fmt.Sprintf("%d %d %s", f.Added, f.Removed, f.Path))
	}
	if diff := cmp.Diff(t.changes(), files, cmpopts.SortSlices(strings.Compare)); diff != "" {
		t.tb.Errorf("the changed files (-git +Room):\n%s", diff)
	}
	return end
}

func (t *task) shown() (cards []string) {
	for _, card := range t.cards {
		if card.Command != "" {
			cards = append(cards, card.Command)
		} else {
			cards = append(cards, fmt.Sprintf("%d files", len(card.Review.Files)))
		}
	}
	return cards
}

func (t *task) wantResult(want room.Result) {
	t.tb.Helper()
	t.ada.Wait(fmt.Sprintf("the result %+v", want), func(s room.State) bool { return s.Tasks[0].Result == want })
}
