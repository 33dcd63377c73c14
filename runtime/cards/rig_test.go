package cards

import (
	"context"
	"slices"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"free4chat-agent/acp"
	"free4chat-agent/internal/redact"
	"free4chat-agent/room"
	"free4chat-agent/runtime/store"
)

const (
	secret  = "sk-very-secret"
	taskID  = "task-1"
	timeout = 10 * time.Minute
)

var (
	ada    = room.Author{ID: "ada", Name: "Ada", Kind: room.Human, Role: room.Approver}
	bob    = room.Author{ID: "bob", Name: "Bob", Kind: room.Human, Role: room.Owner}
	viewer = room.Author{ID: "vic", Name: "Vic", Kind: room.Human, Role: room.Viewer}
	robot  = room.Author{ID: "bot", Name: "Bot", Kind: room.Agent}
)

// rig is a Set in front of a Room that keeps what is posted, after checking it
// by the protocol's own rules. It runs in virtual time.
type rig struct {
	t     *testing.T
	open  *Set
	asker *Asker

	mu        sync.Mutex
	joined    room.Joined
	refusal   error // of every post
	diskError error
	sequence  int64
	cards     []room.PermissionRequest
	questions []room.QuestionRequest
	requests  []room.CollabArgs
	files     []room.AttachmentArgs
	withdrawn []string
	notices   []string
	waiting   []bool
	audit     []store.Decision
}

// inRoom runs a test in our own Room or a hosted one.
func inRoom(t *testing.T, hosted bool, test func(*testing.T, *rig)) {
	t.Helper()
	synctest.Test(t, func(t *testing.T) {
		r := &rig{t: t}
		if r.joined.Participant.ID = "agent-1"; !hosted {
			r.joined.Extensions = room.AllExtensions()
		}
		notice := func(text string) { r.set(func() { r.notices = append(r.notices, text) }) }
		r.open = New(Config{
			InstanceID: "instance", RoomID: "room", Timeout: timeout, Secrets: redact.New(secret),
			Seat: func() (_ Seat, joined room.Joined) {
				r.set(func() { joined = r.joined })
				return r, joined
			},
			Record: func(d store.Decision) (err error) {
				r.set(func() { r.audit, err = append(r.audit, d), r.diskError })
				return err
			},
			Refuse:  func(_, text string) { notice(text) },
			Notify:  func(_, text string) { notice(text) },
			Changed: func() { r.set(func() { r.waiting = append(r.waiting, r.open.Waiting(taskID)) }) },
		})
		r.asker = r.open.In(Conversation{TaskID: taskID, Project: "/no/such/project", Human: ada.ID})
		test(t, r)
	})
}

func inBothRooms(t *testing.T, test func(*testing.T, *rig)) {
	t.Helper()
	t.Run("ours", func(t *testing.T) { inRoom(t, false, test) })
	t.Run("hosted", func(t *testing.T) { inRoom(t, true, test) })
}

func (r *rig) set(change func()) {
	r.mu.Lock()
	defer r.mu.Unlock()
	change()
}

func (r *rig) hosted() bool { return r.joined.Extensions == nil }

func (r *rig) accept(invalid error, keep func()) (room.Posted, error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if invalid != nil {
		return room.Posted{}, invalid
	} else if r.refusal != nil {
		return room.Posted{}, r.refusal
	}
	keep()
	r.sequence++
	return room.Posted{Sequence: r.sequence}, nil
}

func (r *rig) RequestPermission(_ context.Context, p room.PermissionRequest) (room.Posted, error) {
	return r.accept(p.Clean(r.joined.Extensions), func() { r.cards = append(r.cards, p) })
}

func (r *rig) Ask(_ context.Context, q room.QuestionRequest) (room.Posted, error) {
	return r.accept(q.Clean(), func() { r.questions = append(r.questions, q) })
}

func (r *rig) Withdraw(_ context.Context, w room.Withdrawal) error {
	if r.hosted() {
		r.t.Error("a withdrawal was sent to a hosted Room")
	}
	_, err := r.accept(nil, func() { r.withdrawn = append(r.withdrawn, w.RequestID) })
	return err
}

func (r *rig) SendAttachment(_ context.Context, file room.AttachmentArgs) (room.Attachment, error) {
	_, err := r.accept(nil, func() { r.files = append(r.files, file) })
	return room.Attachment{}, err
}

func (r *rig) SendCollab(_ context.Context, c room.CollabArgs) (room.Sent, error) {
	posted, err := r.accept(nil, func() { r.requests = append(r.requests, c) })
	return room.Sent{Sequence: posted.Sequence}, err
}

// deliver hands the Set an addressed event and lets it act.
func (r *rig) deliver(by room.Author, event room.Event) (consumed bool) {
	r.set(func() { r.sequence++; event.Sequence = r.sequence })
	event.Participant, event.Addressed = by, true
	consumed = r.open.Consume(event)
	synctest.Wait()
	return consumed
}

func (r *rig) settle(by room.Author, p room.Permission) {
	r.t.Helper()
	if !r.deliver(by, room.Event{Type: room.TypeAction, ActionType: room.ActionPermission, Permission: &p}) {
		r.t.Error("a permission event was not consumed")
	}
}

func (r *rig) click(by room.Author, card room.PermissionRequest, optionID string) {
	r.t.Helper()
	r.settle(by, room.Permission{RequestID: card.RequestID, Kind: room.CardResolved, SelectedOptionID: optionID})
}

func (r *rig) write(by room.Author, task, text string) (consumed bool) {
	return r.deliver(by, room.Event{Type: room.TypeText, ScopeID: room.Scope(task), Text: text})
}

func (r *rig) wantNotice(part string) {
	r.t.Helper()
	if !slices.ContainsFunc(r.notices, func(n string) bool { return strings.Contains(n, part) }) {
		r.t.Errorf("no notice says %q: %q", part, r.notices)
	}
}

func last[T any](list []T) T { return list[len(list)-1] }

// pending is the result of a request that runs in the background.
type pending[T any] chan T

func background[T any](ask func() T) pending[T] {
	p := make(pending[T], 1)
	go func() { p <- ask() }()
	synctest.Wait()
	return p
}

func (p pending[T]) result(t *testing.T) T {
	t.Helper()
	synctest.Wait()
	if len(p) == 0 {
		t.Fatal("the request is still open")
	}
	return <-p
}

func (p pending[T]) wantOpen(t *testing.T) {
	t.Helper()
	synctest.Wait()
	if len(p) > 0 {
		t.Fatalf("the request was answered with %v", <-p)
	}
}

func (r *rig) permit(ctx context.Context, request acp.PermissionRequest) pending[string] {
	return background(func() string { return r.asker.Permission(ctx, request).OptionID })
}

func (r *rig) ask(q acp.Question) pending[acp.Answer] {
	return background(func() acp.Answer { return r.asker.Question(r.t.Context(), q) })
}
